//! Planned changes: `launcher handover`, stopping members, and changing the key.

use std::os::unix::net::UnixDatagram;

use crate::{
    cluster::{Cluster, RECORDER},
    support::{self, Signal, create_key_flag},
};

/// Returns a script that takes three leases to exit after SIGTERM, and then creates `finished`.
fn build_slow_exit_script() -> String {
    RECORDER
        .replace("'kill -9 $!; exit'", "'job=$!; sleep 1.5; touch finished; kill -9 $job; exit'")
}

#[test]
fn handover_selects_target_or_best_other_member() {
    let mut cluster = Cluster::new(4);
    cluster.start_all_members(|_| String::new());
    for (flags, expected_leader) in [("--to 4", 4), ("--to 4", 4), ("--to 3", 3), ("", 1), ("", 2)]
    {
        cluster
            .run_handover(flags)
            .assert_exit_code(0)
            .assert_stdout_contains(&format!("leader {expected_leader}, term"));
        cluster.wait_for_term(|record| record.leader == expected_leader);
        cluster.run_status("--wait-ready").assert_exit_code(0);
    }
    let leaders: Vec<_> = cluster.read_terms().iter().map(|record| record.leader).collect();
    assert_eq!(leaders, [1, 4, 3, 1, 2]);
}

#[test]
fn handover_is_refused_when_target_is_ineligible() {
    let mut cluster = Cluster::new(5);
    let flags = ["", "--preempt", "--health false", "", ""];
    let record = cluster.start_all_members(|id| flags[id - 1].into());
    cluster.nodes.remove(&5);
    cluster.wait_for_stable_term();
    cluster.run_handover("--to 3").assert_exit_code(1).assert_stderr_contains(
        "node 3 cannot lead now: it is not eligible (it is unhealthy: --health exited",
    );
    cluster
        .run_handover("--to 5")
        .assert_exit_code(1)
        .assert_stderr_contains("node 5 cannot lead now: the leader is not connected");
    cluster
        .run_handover("--to 4")
        .assert_exit_code(1)
        .assert_stderr_contains("node 2 has --preempt");
    cluster
        .run_handover("--to 9")
        .assert_exit_code(2)
        .assert_stderr_contains("does not list node 9");
    assert!(record.is_running());
    assert_eq!(cluster.read_terms(), [record]);
}

#[test]
fn handover_without_successor_reports_each_cause_and_logs_have_timestamps() {
    let mut cluster = Cluster::new(3);
    cluster.start_all_members(|id| {
        if id == 1 { String::new() } else { format!("--health 'exit {id}'") }
    });
    let line = cluster.node_mut(2).wait_for_line("it is unhealthy");
    let (timestamp, message) = line.split_once(' ').unwrap();
    assert!(
        humantime::parse_rfc3339(timestamp).is_ok() && message.starts_with("node 2:"),
        "{line}"
    );
    cluster.wait_for_note(3, "it is unhealthy");
    let output = cluster.run_handover("").assert_exit_code(1);
    for id in [2, 3] {
        let expected = format!("(node {id}: it is unhealthy: --health exited with code {id})");
        assert!(output.stderr.contains(&expected), "{}", output.stderr);
    }
}

#[test]
fn key_rotation_has_no_outage_and_handover_requires_key() {
    let ((old_key, _old_key_directory), (new_key, _new_key_directory)) =
        (create_key_flag(), create_key_flag());
    let mut cluster = Cluster::start_with_flags(3, &old_key);
    cluster.run_status(&format!("--wait-ready {old_key}")).assert_exit_code(0);
    cluster.run_handover("").assert_exit_code(1).assert_stderr_contains("it needs a key");
    cluster
        .run_handover(&new_key)
        .assert_exit_code(1)
        .assert_stderr_contains("its key is not the same");
    let mut handover_count = 0;
    for (keys, shared_key) in [
        (format!("{old_key} {new_key}"), &old_key),
        (format!("{new_key} {old_key}"), &new_key),
        (new_key.clone(), &new_key),
    ] {
        for id in 1..=3 {
            let record = cluster
                .wait_for_stable_term_with(|| cluster.run_status(&format!("--json {shared_key}")));
            handover_count += usize::from(record.leader == id);
            cluster.send_signal(id, Signal::TERM);
            cluster.wait_for_exit(id).assert_exit_code(0);
            cluster.start_member(id, &keys);
            cluster.run_status(&format!("--wait-ready {shared_key}")).assert_exit_code(0);
        }
    }
    cluster.wait_for_stable_term_with(|| cluster.run_status(&format!("--json {new_key}")));
    assert_eq!(cluster.read_terms().len(), 1 + handover_count);
    cluster
        .run_status(&old_key)
        .assert_exit_code(2)
        .assert_stderr_contains("its key is not the same");
    cluster
        .run_status(&format!("{old_key} {new_key} {old_key}"))
        .assert_exit_code(2)
        .assert_stderr_contains("at most twice");
}

#[test]
fn follower_needed_for_majority_exits_after_command_finishes() {
    let mut cluster = Cluster::new(3);
    cluster.set_command(&build_slow_exit_script());
    let record = cluster.start_all_members(|_| String::new());
    let followers: Vec<_> = (1..=3).filter(|&id| id != record.leader).collect();
    followers.iter().for_each(|&id| cluster.send_signal(id, Signal::TERM));
    followers.iter().for_each(|&id| _ = cluster.wait_for_exit(id).assert_exit_code(0));
    assert!(cluster.get_path("finished").exists());
    assert!(!record.is_running());
}

#[test]
fn status_reports_handover_in_progress() {
    let mut cluster = Cluster::new(2);
    cluster.set_command(&RECORDER.replace("kill -9 $!; exit", ""));
    cluster.start_all_members(|_| "--lease 1s --grace 1h".into());
    cluster
        .run_handover("--wait 1ms")
        .assert_exit_code(1)
        .assert_stderr_contains("the handover has begun");
    cluster.run_status("").assert_exit_code(0).assert_stdout_contains("it is handing over");
    cluster
        .run_handover("")
        .assert_exit_code(1)
        .assert_stderr_contains("already handing over, so this request has changed nothing");
}

#[test]
fn systemd_is_notified_when_node_votes() {
    let mut cluster = Cluster::new(1);
    cluster.set_command(&format!("echo \"[$NOTIFY_SOCKET]\" > seen\n{RECORDER}"));
    let systemd = UnixDatagram::bind(cluster.get_path("notify")).unwrap();
    systemd.set_read_timeout(Some(support::TIMEOUT)).unwrap();
    cluster.start_with_prefix(
        &format!("env NOTIFY_SOCKET={}", cluster.get_path("notify").display()),
        1,
        "",
    );
    let mut message = [0; 64];
    let length = systemd.recv(&mut message).unwrap();
    assert_eq!(&message[..length], b"READY=1\n");
    cluster.run_status("").assert_stdout_contains("1 of 1 up");
    cluster.wait_for_stable_term();
    assert_eq!(cluster.read_file("seen"), "[]\n");
}

#[test]
#[cfg(target_os = "linux")]
fn restarted_member_is_ready_only_when_connected_to_majority() {
    use std::os::{linux::net::SocketAddrExt, unix::net::SocketAddr};

    let mut cluster = Cluster::new(3);
    cluster.start_all_members(|_| String::new());
    cluster.nodes.clear();
    let (http_address, name) =
        (support::allocate_address(), cluster.get_path("abstract").display().to_string());
    let systemd = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let get_readiness = || crate::http::try_request(http_address, "GET /ready", support::TIMEOUT);
    cluster.start_with_prefix(
        &format!("env NOTIFY_SOCKET=@{name}"),
        1,
        &format!("--http {http_address}"),
    );
    support::wait_until("the member votes", || {
        get_readiness().filter(|(_, body)| body != "not voting\n")
    });
    assert_eq!(get_readiness(), Some((503, "not in touch with a majority\n".into())));
    systemd.set_nonblocking(true).unwrap();
    let mut message = [0; 64];
    assert!(systemd.recv(&mut message).is_err());

    cluster.start_member(2, "");
    let length = support::wait_until("systemd is notified", || systemd.recv(&mut message).ok());
    assert_eq!(&message[..length], b"READY=1\n");
    assert_eq!(get_readiness(), Some((200, "ready\n".into())));
}
