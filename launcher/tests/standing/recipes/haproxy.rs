//! Tests that the HAProxy recipe (`haproxy.cfg`) routes requests only to the leader, and loses none
//! during a handover.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::JoinHandle,
};

use ringleader_node::console::eprint;

use super::{
    Failover, RECIPES, TimedResponse, install_recipe, send_get, set_recorded_command, spawn_poller,
    wait_until_all_eligible,
};
use crate::{
    cluster::TermRecord,
    support::{RunningProcess, Signal, create_key_flag, wait_until},
    testbed::Testbed,
};

const PROXY_HOST: usize = 4;
/// An absolute path, because a wrapper on `PATH`, such as pyenv's, can use several seconds of the
/// 10 s for which HAProxy holds a request.
const PYTHON: &str = "/usr/bin/python3";
const SERVICE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/standing/recipes/http_service.py");

fn start_haproxy(testbed: &Testbed, flags: &str) -> RunningProcess {
    testbed.spawn_on_host(
        PROXY_HOST,
        &format!("haproxy -f {} {flags}", install_recipe(testbed, "haproxy.cfg")),
    )
}

/// The service responds with its term.
fn start_cluster() -> (Testbed, RunningProcess) {
    let mut testbed =
        Testbed::new(3, "--http 0.0.0.0:8000 --lease 1500ms --respawn --stop-signal SIGWINCH");
    set_recorded_command(
        &testbed,
        &format!("{RECIPES}/drain.sh {PYTHON} {SERVICE} $RINGLEADER_TERM"),
    );
    (1..=3).for_each(|id| testbed.start_member(id));
    let haproxy = start_haproxy(&testbed, "");
    (testbed, haproxy)
}

fn wait_for_body(testbed: &Testbed, expected: impl ToString) {
    let expected = Some((200, expected.to_string()));
    wait_until("HAProxy reaches the leader", || {
        (send_get(testbed, PROXY_HOST, 80, "/") == expected).then_some(())
    });
}

fn wait_until_served(testbed: &Testbed) -> TermRecord {
    let record = testbed.wait_for_stable_term();
    wait_for_body(testbed, record.term);
    record
}

/// Starts four polling clients, which keeps connections queued in the service's listen backlog.
fn start_clients(testbed: &Testbed, stop: &Arc<AtomicBool>) -> Vec<JoinHandle<Vec<TimedResponse>>> {
    (0..4).map(|_| spawn_poller(testbed, PROXY_HOST, 80, "/", stop)).collect()
}

fn stop_clients(
    clients: Vec<JoinHandle<Vec<TimedResponse>>>,
    stop: &AtomicBool,
) -> Vec<TimedResponse> {
    stop.store(true, Relaxed);
    clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
}

#[test]
#[ignore = "needs root, ip, nft, dnsmasq, Python and HAProxy"]
fn haproxy_follows_every_failover_and_handover_loses_no_request() {
    let (mut testbed, _haproxy) = start_cluster();
    for failover in Failover::ALL.into_iter().chain([Failover::Handover; 2]) {
        wait_until_all_eligible(&testbed);
        let (old, stop) = (wait_until_served(&testbed), Arc::default());
        let clients = start_clients(&testbed, &stop);
        failover.inject_fault(&mut testbed, old.leader);
        wait_for_body(&testbed, testbed.cluster.wait_for_term_after(old.term).term);
        let responses = stop_clients(clients, &stop);
        let failure_count = responses.iter().filter(|response| response.body.is_none()).count();
        let max_latency =
            responses.iter().map(|response| response.received_at - response.requested_at).max();
        eprint(format_args!(
            "{failover:?}: {failure_count} of {} requests failed; the slowest took {:?}",
            responses.len(),
            max_latency.unwrap()
        ));
        if let Failover::Handover = failover {
            assert_eq!(failure_count, 0);
        }
        failover.repair_fault(&mut testbed, old.leader);
    }
}

#[test]
#[ignore = "needs root, ip, dnsmasq, Python and HAProxy"]
fn request_that_crashes_service_is_not_replayed() {
    let (testbed, _haproxy) = start_cluster();
    let old = wait_until_served(&testbed);
    let (status_code, _) = send_get(&testbed, PROXY_HOST, 80, "/crash").unwrap();
    assert_eq!(testbed.cluster.read_file("crashes"), format!("{}\n", old.term));
    assert_eq!(status_code, 502);
    wait_for_body(&testbed, testbed.cluster.wait_for_term_after(old.term).term);
}

#[test]
#[ignore = "needs root, ip, dnsmasq, Python and HAProxy"]
fn followers_get_no_request_after_start_or_reload() {
    // Like a database replica, this service also listens on followers. It responds with its ID.
    let mut testbed = Testbed::new(3, "--http 0.0.0.0:8000 --lease 2s");
    let mut services: Vec<_> =
        (1..=3).map(|id| testbed.spawn_on_host(id, &format!("{PYTHON} {SERVICE} {id}"))).collect();
    services.iter_mut().for_each(|service| _ = service.wait_for_line("listening"));
    (1..=3).for_each(|id| testbed.start_member(id));
    let (leader, stop) = (testbed.wait_for_stable_term().leader, Arc::default());
    let clients = start_clients(&testbed, &stop);
    let mut haproxy = start_haproxy(&testbed, "");
    wait_for_body(&testbed, leader);
    for _ in 0..5 {
        // A reload is a new process, which makes the old one finish its requests and exit.
        let successor = start_haproxy(&testbed, &format!("-sf {}", haproxy.pid()));
        std::mem::replace(&mut haproxy, successor).wait_for_exit().assert_exit_code(0);
        wait_for_body(&testbed, leader);
    }
    let mut bodies: Vec<_> =
        stop_clients(clients, &stop).into_iter().filter_map(|response| response.body).collect();
    bodies.dedup();
    assert_eq!(bodies, [leader.to_string()]);
}

#[test]
#[ignore = "needs root, ip, dnsmasq, Python and HAProxy"]
fn haproxy_follows_leader_through_rolling_restarts_that_change_key() {
    let (mut testbed, _haproxy) = start_cluster();
    let (mut record, stop) = (wait_until_served(&testbed), Arc::default());
    let client = spawn_poller(&testbed, PROXY_HOST, 80, "/", &stop);

    let (old_key, (new_key, _key_directory)) = (testbed.key.clone(), create_key_flag());
    for keys in [format!("{old_key} {new_key}"), format!("{new_key} {old_key}"), new_key] {
        testbed.key = keys;
        for id in
            (1..=3).filter(|&id| id != record.leader).chain([record.leader]).collect::<Vec<_>>()
        {
            testbed.cluster.send_signal(id, Signal::TERM);
            testbed.cluster.wait_for_exit(id).assert_exit_code(0);
            testbed.start_member(id);
            testbed.run_status("--wait-ready").assert_exit_code(0);
            if id == record.leader {
                record = wait_until_served(&testbed);
            }
        }
    }
    stop.store(true, Relaxed);
    let responses = client.join().unwrap();
    let failure_count = responses.iter().filter(|response| response.body.is_none()).count();
    let max_latency = responses
        .iter()
        .map(|response| response.received_at - response.requested_at)
        .max()
        .unwrap();
    eprint(format_args!(
        "{failure_count} of {} requests failed; the slowest took {max_latency:?}",
        responses.len()
    ));
    assert_eq!(failure_count, 0);
    assert_eq!(testbed.cluster.read_terms().len(), 4);
}
