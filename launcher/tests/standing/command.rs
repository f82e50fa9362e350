//! Tests that the node and its watchdog terminate the leader's command after a fault or a signal.

use std::fs;

use crate::{
    cluster::{Cluster, RECORDER},
    support::{Signal, send_signal, wait_until},
};

/// Sends `node_signal` to the leader's node and `watchdog_signal` to its watchdog, where set.
fn assert_group_exits_before_next_term(
    node_signal: Option<Signal>,
    watchdog_signal: Option<Signal>,
) {
    let mut cluster = Cluster::start_with_flags(3, "");
    let old = cluster.wait_for_stable_term();
    assert!(old.is_running());
    let targets = [
        (cluster.node_mut(old.leader).pid(), node_signal),
        (old.get_watchdog_pid(), watchdog_signal),
    ];
    // Send SIGSTOP to all `targets` first, so that neither can react to the other's exit.
    for (pid, _) in targets.iter().filter(|target| target.1.is_some()) {
        send_signal(*pid, Signal::STOP);
    }
    for (pid, fault) in targets.into_iter().rev() {
        fault.inspect(|&fault| send_signal(pid, fault));
    }
    cluster.wait_for_term_after(old.term);
    assert!(!old.is_running());
}

#[test]
fn command_ends_when_its_node_is_killed() {
    assert_group_exits_before_next_term(Some(Signal::KILL), None);
}

#[test]
fn command_ends_when_its_node_is_stopped() {
    assert_group_exits_before_next_term(Some(Signal::STOP), None);
}

#[test]
fn command_ends_when_its_watchdog_is_killed() {
    assert_group_exits_before_next_term(None, Some(Signal::KILL));
}

#[test]
#[cfg(target_os = "linux")]
fn command_ends_when_its_watchdog_is_stopped() {
    assert_group_exits_before_next_term(None, Some(Signal::STOP));
}

#[test]
#[cfg(target_os = "linux")]
fn command_ends_when_node_and_watchdog_are_killed() {
    assert_group_exits_before_next_term(Some(Signal::KILL), Some(Signal::KILL));
}

#[test]
#[cfg(target_os = "linux")]
fn command_ends_when_node_and_watchdog_are_stopped() {
    assert_group_exits_before_next_term(Some(Signal::STOP), Some(Signal::STOP));
}

#[test]
fn lease_is_held_until_wrapped_command_exits() {
    let mut cluster = Cluster::new(3);
    // The wrapper exits immediately on SIGTERM. Its child takes 1.5 s, which exceeds the lease.
    cluster.set_command(
        r#"note() { echo $RINGLEADER_TERM $RINGLEADER_LEADER $$ >> record; }
        (trap 'sleep 1.5; note; touch finished; exit' TERM; note; while :; do sleep 0.05; done) &
        wait"#,
    );
    (1..=3).for_each(|id| cluster.start_member(id, "--lease 700ms"));
    let old = cluster.wait_for_stable_term();
    cluster.send_signal(old.leader, Signal::TERM);
    cluster.wait_for_term_after(old.term);
    assert!(cluster.get_path("finished").exists());
    cluster.wait_for_exit(old.leader).assert_exit_code(0);
}

#[test]
fn command_is_killed_after_grace_period() {
    let mut cluster = Cluster::new(1);
    cluster.set_command(&RECORDER.replace("'kill -9 $!; exit'", "''"));
    cluster.start_member(1, "--grace 100ms");
    let record = cluster.wait_for_stable_term();
    cluster.send_signal(1, Signal::INT);
    cluster
        .wait_for_exit(1)
        .assert_exit_code(0)
        .assert_stderr_contains("still running after 100ms");
    assert!(!record.is_running());
}

#[test]
fn command_is_killed_on_second_signal() {
    let mut cluster = Cluster::new(1);
    cluster.set_command(&RECORDER.replace("'kill -9 $!; exit'", "'echo not yet; wait'"));
    cluster.start_member(1, "--grace 1h");
    let record = cluster.wait_for_stable_term();
    cluster.send_signal(1, Signal::INT);
    cluster.node_mut(1).wait_for_line("not yet");
    cluster.send_signal(1, Signal::INT);
    cluster.wait_for_exit(1).assert_exit_code(0);
    assert!(!record.is_running());
}

#[test]
fn command_exit_terminates_node_and_children() {
    let mut cluster = Cluster::new(3);
    cluster.set_command(
        &RECORDER.replace("wait", "until rm code 2> /dev/null; do sleep 0.01; done; exit 7"),
    );
    (1..=3).for_each(|id| cluster.start_member(id, ""));
    let old = cluster.wait_for_stable_term();
    fs::write(cluster.get_path("code"), "").unwrap();
    cluster
        .wait_for_exit(old.leader)
        .assert_exit_code(7)
        .assert_stderr_contains("the command has exited with code 7");
    assert!(!old.is_running());

    let new = cluster.wait_for_term_after(old.term);
    send_signal(new.command_pid, Signal::KILL);
    cluster.wait_for_exit(new.leader).assert_exit_code(128 + 9);
}

#[test]
fn node_exits_when_command_cannot_start() {
    let mut cluster = Cluster::new(1);
    let program = cluster.get_path("program");
    std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
    cluster.start_member(1, &format!("--lease 1s -- {}", program.display()));
    fs::remove_file(program).unwrap();
    cluster.wait_for_exit(1).assert_exit_code(127).assert_stderr_contains("cannot run");
}

#[test]
fn command_does_not_start_if_term_cannot_be_saved() {
    let mut cluster = Cluster::start_with_flags(1, "");
    let old = cluster.wait_for_stable_term();
    fs::create_dir(cluster.get_path("node-1.draft")).unwrap();
    send_signal(old.get_watchdog_pid(), Signal::KILL);
    cluster.wait_for_exit(1).assert_exit_code(1).assert_stderr_contains("cannot write");
    wait_until("the command has exited", || (!old.is_running()).then_some(()));
    assert_eq!(cluster.read_terms().pop(), Some(old), "the command ran in an unsaved term");
}

#[test]
#[cfg(target_os = "linux")]
fn child_outside_process_group_is_killed_at_end_of_term() {
    let mut cluster = Cluster::new(1);
    // The detached child has its own child in the command's group, which it never reaps.
    let detached_child = "exec setsid sh -c 'echo \"stray $$\" >&2; exec sleep 600'";
    cluster.set_command(&format!("(sleep 600 & {detached_child}) & wait"));
    cluster.start_member(1, "--grace 50ms");
    let line = cluster.node_mut(1).wait_for_line("stray ");
    cluster.send_signal(1, Signal::TERM);
    cluster.wait_for_exit(1).assert_exit_code(0);
    assert!(!crate::support::is_running(line["stray ".len()..].parse().unwrap()));
}
