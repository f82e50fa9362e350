//! Tests of the leader, readiness and metrics endpoints that a member serves with `--http`.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    support::{self, Signal, wait_until},
};

/// Returns the status code and the body, or `None` on an error or after `timeout`.
pub fn try_request(
    address: SocketAddr,
    request_line: &str,
    timeout: Duration,
) -> Option<(u16, String)> {
    let mut stream = TcpStream::connect_timeout(&address, timeout).ok()?;
    stream.set_read_timeout(Some(timeout)).ok()?;
    stream.write_all(format!("{request_line} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
    let mut response = String::new();
    stream.read_to_string(&mut response).ok()?;
    Some((response.get(9..12)?.parse().ok()?, response.split_once("\r\n\r\n")?.1.into()))
}

fn send_request(address: SocketAddr, request_line: &str) -> (u16, String) {
    try_request(address, request_line, support::TIMEOUT).expect("no HTTP response")
}

fn query_leader(address: SocketAddr) -> (u16, Value) {
    let (code, body) = send_request(address, "GET /leader");
    (code, serde_json::from_str(&body).unwrap())
}

fn start_cluster(flags: &str) -> (Cluster, [SocketAddr; 3]) {
    let (mut cluster, http_addresses) =
        (Cluster::new(3), [(); 3].map(|()| support::allocate_address()));
    assert_eq!(
        cluster.start_all_members(|id| format!("{flags} --http {}", http_addresses[id - 1])).leader,
        1
    );
    (cluster, http_addresses)
}

#[test]
fn endpoints_report_leader_readiness_and_metrics() {
    let (mut cluster, http_addresses) = start_cluster("");
    let (term, address) = (cluster.wait_for_stable_term().term, cluster.addresses[0].clone());
    let (code, leader_body) = query_leader(http_addresses[0]);
    assert_eq!(
        (code, &leader_body["role"], &leader_body["leader"]),
        (200, &json!("leading"), &json!(1))
    );
    assert!((1..=300).contains(&leader_body["valid_ms"].as_u64().unwrap()), "{leader_body}");
    let expected = json!({"id": 2, "role": "following", "leader": 1, "leader_address": address, "term": term, "valid_ms": 0});
    assert_eq!(query_leader(http_addresses[1]), (503, expected));

    let metrics = send_request(http_addresses[0], "GET /metrics").1;
    for line in [
        "is_leader 1",
        "is_serving 1",
        &format!("term {term}"),
        "leader_changes_total 1",
        "voters 3",
    ] {
        assert!(metrics.contains(&format!("\nringleader_{line}\n")), "{metrics}");
    }
    let codes = ["GET /ready", "OPTIONS /leader", "POST /leader", "GET /"]
        .map(|line| send_request(http_addresses[0], line).0);
    assert_eq!(codes, [200, 200, 405, 404]);

    cluster.nodes.clear();
    std::fs::remove_file(cluster.get_path("node-2.json")).unwrap();
    cluster.start_with_prefix("", 2, &format!("--http {}", http_addresses[1]));
    cluster.node_mut(2).wait_for_line("serving HTTP");
    assert_eq!(send_request(http_addresses[1], "GET /ready").0, 503);
    support::run_launcher(&cluster.format_arguments(3, &format!("--http {}", http_addresses[1])))
        .assert_exit_code(1)
        .assert_stderr_contains("for --http");
}

#[test]
fn port_without_host_binds_loopback() {
    let mut cluster = Cluster::new(1);
    cluster.start_with_prefix("", 1, "--http 0");
    cluster.node_mut(1).wait_for_line("serving HTTP on 127.0.0.1:");
}

#[test]
fn successor_waits_for_valid_ms_to_expire_on_handover() {
    let (mut cluster, http_addresses) = start_cluster("--lease 2s");
    let requested_at = Instant::now();
    let validity =
        Duration::from_millis(query_leader(http_addresses[0]).1["valid_ms"].as_u64().unwrap());
    assert!(!validity.is_zero());
    cluster.send_signal(1, Signal::TERM);
    wait_until("the next member leads", || {
        (query_leader(http_addresses[1]).0 == 200).then_some(())
    });
    assert!(requested_at.elapsed() > validity);
}

#[test]
fn stalled_clients_do_not_block_other_requests() {
    let (cluster, http_addresses) = start_cluster("");
    let record = cluster.wait_for_stable_term();
    let connect_stalled = |_| {
        let mut stream = TcpStream::connect(http_addresses[0]).unwrap();
        stream.write_all(b"GET /lea").unwrap();
        stream
    };
    let _stalled: Vec<_> = (0..400).map(connect_stalled).collect();
    assert_eq!(query_leader(http_addresses[0]).0, 200);
    assert_eq!(cluster.read_terms(), [record]);
}

#[test]
fn leader_is_not_serving_while_its_service_starts_or_stops() {
    let (mut cluster, address) = (Cluster::new(1), support::allocate_address());
    cluster.set_command(&crate::cluster::RECORDER.replace("kill -9 $!; exit", ""));
    let health =
        format!("[ $RINGLEADER_ROLE != leading ] || [ -e {} ]", cluster.get_path("up").display());
    cluster.start_all_members(|_| format!("--http {address} --grace 1h --health '{health}'"));
    let has_metric = |line: &str| {
        let metrics = try_request(address, "GET /metrics", support::TIMEOUT).unwrap().1;
        (metrics.contains("\nringleader_is_leader 1\n")
            && metrics.contains(&format!("\nringleader_{line}\n")))
        .then_some(())
    };
    wait_until("the service is starting", || has_metric("is_serving 0"));
    std::fs::write(cluster.get_path("up"), "").unwrap();
    wait_until("the service is up", || has_metric("is_serving 1"));
    cluster.send_signal(1, Signal::TERM);
    wait_until("the service is stopping", || has_metric("is_serving 0"));
}
