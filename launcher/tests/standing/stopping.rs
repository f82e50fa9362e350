//! The old service exits before its successor starts.

#![cfg(target_os = "linux")]

use std::{
    fs,
    io::{ErrorKind, Read},
    net::TcpListener,
};

use crate::{
    cluster::{Cluster, RECORDER},
    support::{self, Signal, TIMEOUT, is_running, send_signal, wait_until},
};

#[test]
fn descendant_in_another_session_gets_stop_signal_and_grace_period() {
    // The signal kills the first wrapper. The second waits for its worker, without forwarding it.
    for wrapper in ["wait", "trap : USR1; until wait; do :; done"] {
        let mut cluster = Cluster::new(2);
        cluster.set_command(&format!(
            r#"setsid sh -c 'record() {{ echo $RINGLEADER_TERM $RINGLEADER_LEADER $0 >> record; }}
                trap "sleep 1; record; touch finished; exit" USR1
                record; while :; do sleep 0.05; done' $$ &
            {wrapper}"#
        ));
        let old = cluster.start_all_members(|_| "--stop-signal usr1 --grace 6s".into());
        cluster.run_handover("").assert_exit_code(0);
        assert!(cluster.get_path("finished").exists(), "{wrapper}");
        cluster.wait_for_term_after(old.term);
    }
}

#[test]
fn descendant_that_ignores_stop_signal_is_killed_after_grace_period() {
    let mut cluster = Cluster::new(1);
    cluster
        .set_command(r#"setsid sh -c 'trap "" TERM; echo worker $$ >&2; exec sleep 600' & wait"#);
    cluster.start_member(1, "--grace 200ms");
    let worker_pid =
        cluster.node_mut(1).wait_for_line("worker ")["worker ".len()..].parse().unwrap();
    cluster.send_signal(1, Signal::TERM);
    cluster
        .wait_for_exit(1)
        .assert_exit_code(0)
        .assert_stderr_contains("still running after 200ms");
    assert!(!is_running(worker_pid));
}

/// Starts a cluster led by member 1, whose cleanup runs `fault` while the file `broken` exists.
fn start_with_broken_cleanup(fault: &str) -> Cluster {
    let mut cluster = Cluster::new(3);
    let directory = cluster.directory.path().display().to_string();
    let flags = format!(
        "--respawn --hook-timeout 1s --cleanup 'if [ -e {directory}/broken ]; then {fault}; fi'"
    );
    let record =
        cluster.start_all_members(|id| if id == 1 { flags.clone() } else { String::new() });
    if record.leader != 1 {
        wait_until("member 1 takes over", || {
            (cluster.run_handover("--to 1").code == Some(0)).then_some(())
        });
        cluster.wait_for_term(|record| record.leader == 1);
    }
    fs::write(cluster.get_path("broken"), "").unwrap();
    cluster
}

#[test]
fn handover_waits_for_cleanup_that_succeeds() {
    for (fault, cause) in [
        ("echo cannot demote; exit 3", "--cleanup exited with code 3 (cannot demote)"),
        ("sleep 600", "--cleanup did not end within 1s"),
    ] {
        let cluster = start_with_broken_cleanup(fault);
        let old = cluster.wait_for_stable_term();
        cluster
            .run_handover("--to 3")
            .assert_exit_code(1)
            .assert_stderr_contains("node 3 cannot start yet")
            .assert_stderr_contains(cause);
        cluster
            .run_status("")
            .assert_exit_code(0)
            .assert_stdout_contains("leader 1")
            .assert_stdout_contains("its handover is blocked");
        cluster.run_status("--wait-ready --wait 1ms").assert_exit_code(1);
        cluster.run_handover("--to 1").assert_exit_code(1).assert_stderr_contains(cause);
        assert_eq!(cluster.read_terms().pop(), Some(old));
        fs::remove_file(cluster.get_path("broken")).unwrap();
        assert_eq!(cluster.wait_for_term_after(old.term).leader, 3);
    }
}

#[test]
fn leader_whose_cleanup_fails_exits_only_at_second_signal() {
    let mut cluster = start_with_broken_cleanup("exit 3");
    let old = cluster.wait_for_stable_term();
    cluster.send_signal(1, Signal::TERM);
    cluster.node_mut(1).wait_for_line("it keeps the lease until a retry succeeds");
    assert_eq!(cluster.read_terms().pop(), Some(old));
    cluster.send_signal(1, Signal::TERM);
    cluster
        .wait_for_exit(1)
        .assert_exit_code(1)
        .assert_stderr_contains("stopped, but --cleanup exited with code 3");
    cluster.wait_for_term_after(old.term);
}

#[test]
fn failing_cleanup_does_not_prevent_failover_from_crashed_service() {
    let cluster = start_with_broken_cleanup("exit 3");
    let old = cluster.wait_for_stable_term();
    send_signal(old.command_pid, Signal::KILL);
    assert_eq!(cluster.wait_for_term_after(old.term).leader, 2);
    cluster.wait_for_note(1, "it is not eligible, since --cleanup exited with code 3");
}

#[test]
fn daemon_started_by_hook_can_write_output_after_node_exits() {
    let mut cluster = Cluster::new(1);
    let daemon_script = "echo $$ > daemon
        for _ in $(seq 12000); do [ -e print ] && break; sleep 0.01; done
        head -c 1000000 /dev/zero && echo more >&2 && touch printed";
    fs::write(cluster.get_path("daemon.sh"), daemon_script).unwrap();
    let directory = cluster.directory.path().display().to_string();
    let hook = format!("cd {directory}; if mkdir started; then setsid sh daemon.sh & fi");
    cluster.start_all_members(|_| format!("--on-change '{hook}'"));
    cluster.send_signal(1, Signal::TERM);
    cluster.wait_for_exit(1).assert_exit_code(0);
    let daemon_pid =
        wait_until("the daemon starts", || cluster.read_file("daemon").trim().parse().ok());
    fs::write(cluster.get_path("print"), "").unwrap();
    wait_until("the daemon exits", || (!is_running(daemon_pid)).then_some(()));
    assert!(cluster.get_path("printed").exists());
}

#[test]
#[ignore = "needs bash, and the permission to trace a child"]
fn unsent_data_of_killed_command_is_discarded() {
    let (listener, mut cluster) =
        (TcpListener::bind(support::allocate_address()).unwrap(), Cluster::new(1));
    let address = listener.local_addr().unwrap();
    // The receiver does not read, so data waits in the sender's kernel, as it does in a partition.
    cluster.set_command(&format!(
        "bash -c 'exec 3<> /dev/tcp/{}/{}; timeout 1 cat /dev/zero >&3; touch written; sleep 600' &{RECORDER}",
        address.ip(),
        address.port()
    ));
    let record = cluster.start_all_members(|_| String::new());
    let (mut connection, _) = listener.accept().unwrap();
    wait_until("the send buffer is full", || cluster.get_path("written").exists().then_some(()));
    let watchdog_pid = record.get_watchdog_pid();
    cluster.nodes.clear();
    wait_until("the watchdog has finished", || (!is_running(watchdog_pid)).then_some(()));
    connection.set_read_timeout(Some(TIMEOUT)).unwrap();
    let result = connection.read_to_end(&mut Vec::new());
    assert_eq!(result.map_err(|error| error.kind()), Err(ErrorKind::ConnectionReset));
}
