//! Tests the termination of commands that use much memory, change their UID, or have children
//! outside their process group.

#![cfg(target_os = "linux")]

use std::fs;

use crate::{
    cluster::{Cluster, DETACHED_WORKER, RECORDER, TermRecord, format_large_command},
    support::{
        RunningProcess, Signal, hosts::create_shell_command, is_running, send_signal, wait_until,
    },
};

/// Starts a cluster whose command spawns a detached worker and then runs `script`.
fn start_with_detached_worker(member_count: usize, script: &str) -> (Cluster, TermRecord, u32) {
    let mut cluster = Cluster::new(member_count);
    cluster.set_command(&format!("{DETACHED_WORKER}{script}"));
    (1..=member_count).for_each(|id| cluster.start_member(id, ""));
    let record = cluster.wait_for_stable_term();
    let worker_pid =
        fs::read_to_string(cluster.get_path(&format!("stray-{}", record.term))).unwrap();
    (cluster, record, worker_pid.trim().parse().unwrap())
}

/// Counts the process groups that the kernel will kill when `watchdog_pid` exits, from /proc.
fn count_armed_groups(watchdog_pid: u32) -> usize {
    let files = fs::read_dir(format!("/proc/{watchdog_pid}/fdinfo")).unwrap().flatten();
    let parse_flags = |info: String| i32::from_str_radix(info.split_whitespace().nth(3)?, 8).ok();
    let all_flags = files.flat_map(|file| parse_flags(fs::read_to_string(file.path()).ok()?));
    all_flags.filter(|flags| flags & libc::O_ASYNC != 0).count() / 2
}

#[test]
fn detached_child_of_high_memory_command_is_killed_at_lease_expiry() {
    let (mut cluster, old, worker_pid) = start_with_detached_worker(3, &format_large_command(1024));
    wait_until("the command has allocated its memory", || {
        (get_resident_mb(old.command_pid) >= 1024).then_some(())
    });
    let followers: Vec<_> = (1..=3).filter(|&id| id != old.leader).collect();
    followers.iter().for_each(|&id| cluster.send_signal(id, Signal::STOP));
    cluster.node_mut(old.leader).wait_for_line("no majority");
    followers.iter().for_each(|&id| cluster.send_signal(id, Signal::CONT));
    cluster.wait_for_term_after(old.term);
    assert!(!is_running(worker_pid));
}

#[test]
fn detached_child_ends_when_watchdog_is_killed() {
    let (cluster, old, worker_pid) = start_with_detached_worker(3, "wait");
    send_signal(old.get_watchdog_pid(), Signal::KILL);
    cluster.wait_for_term_after(old.term);
    assert!(!is_running(worker_pid));
}

#[test]
fn detached_child_ends_when_node_and_watchdog_are_killed() {
    let (mut cluster, old, worker_pid) = start_with_detached_worker(3, "wait");
    let watchdog_pid = old.get_watchdog_pid();
    // The command's own group is counted twice: from its start, and from the descendant scan.
    wait_until("the watchdog has found the detached worker", || {
        (count_armed_groups(watchdog_pid) == 3).then_some(())
    });
    for fault in [Signal::STOP, Signal::KILL] {
        send_signal(watchdog_pid, fault);
        cluster.send_signal(old.leader, fault);
    }
    cluster.wait_for_term_after(old.term);
    assert!(!is_running(worker_pid));
}

/// Kills node and watchdog just after the command creates a new group, which then runs `script`.
fn start_with_orphan(script: &str) -> (Cluster, u32) {
    let mut cluster = Cluster::new(1);
    cluster.set_command(&format!(
        "[ -e once ] && exec sleep 600; touch once
        kill -STOP $PPID; setsid sh -c 'echo $$ > stray; kill -STOP $(cat node); kill -KILL '$PPID' $(cat node); {script}' > /dev/null 2>&1"
    ));
    cluster.start_member(1, "--lease 1s");
    let node = cluster.node_mut(1).pid();
    fs::write(cluster.get_path("node"), node.to_string()).unwrap();
    wait_until("the node is killed", || (!is_running(node)).then_some(()));
    let worker_pid = fs::read_to_string(cluster.get_path("stray")).unwrap().trim().parse().unwrap();
    (cluster, worker_pid)
}

#[test]
fn orphan_of_earlier_run_is_killed_before_member_is_eligible() {
    let (mut cluster, worker_pid) = start_with_orphan("exec sleep 600");
    assert!(is_running(worker_pid));
    cluster.start_member(1, "--lease 1s");
    cluster.node_mut(1).wait_for_line(r#""event":"leading""#);
    assert!(!is_running(worker_pid));
}

#[test]
#[ignore = "needs root and setpriv"]
fn failed_kill_is_reported_and_member_is_ineligible() {
    let (mut cluster, worker_pid) = start_with_orphan("exec setpriv --reuid 65534 sleep 600");
    let read_process_name = || fs::read_to_string(format!("/proc/{worker_pid}/comm")).unwrap();
    wait_until("the worker has changed its user", || {
        (read_process_name() == "sleep\n").then_some(())
    });
    let expected_error = format!("process {worker_pid} (sleep) of its last term cannot be killed");
    cluster.start_with_prefix("setpriv --bounding-set -kill", 1, "--lease 1s");
    cluster.node_mut(1).wait_for_line(&expected_error);
    wait_until("the member votes", || {
        (cluster.run_status("--json").parse_json()["members"][0]["up"] == true).then_some(())
    });
    cluster.run_status("").assert_exit_code(1).assert_stdout_contains(&expected_error);
    cluster.send_signal(1, Signal::TERM);
    let output = cluster
        .wait_for_exit(1)
        .assert_exit_code(1)
        .assert_stderr_contains(&format!("stopped, but {expected_error}"));
    assert!(!output.stdout.contains("leading"));
    send_signal(worker_pid, Signal::KILL);
}

#[test]
#[ignore = "needs root and setpriv"]
fn command_cannot_switch_to_uid_that_node_cannot_signal() {
    // The first case simulates `sudo`; the second, root in a container without CAP_KILL.
    for (node_prefix, command_prefix) in [
        ("setpriv --reuid 65534", "./setuid-setpriv --reuid 0"),
        ("setpriv --bounding-set -kill", "setpriv --reuid 65534"),
    ] {
        let mut cluster = Cluster::new(1);
        let directory = cluster.directory.path().display().to_string();
        let prepare = format!(
            "cd {directory}; chmod 777 .; cp $LAUNCHER .; install -m 4755 $(command -v setpriv) setuid-setpriv"
        );
        RunningProcess::spawn(create_shell_command(&prepare)).wait_for_exit().assert_exit_code(0);
        cluster.set_command(&format!("{command_prefix} true"));
        let node =
            format!("exec {node_prefix} {directory}/launcher {}", cluster.format_arguments(1, ""));
        cluster.nodes.insert(1, RunningProcess::spawn(create_shell_command(&node)));
        cluster
            .wait_for_exit(1)
            .assert_exit_code(127)
            .assert_stderr_contains("Operation not permitted");
    }
}

#[test]
#[ignore = "needs root and setpriv"]
fn command_with_changed_uid_is_killed_when_node_and_watchdog_are_killed() {
    let mut cluster = Cluster::new(1);
    let directory = cluster.directory.path().display().to_string();
    let prepare =
        format!("cd {directory}; chmod 777 .; cp $LAUNCHER .; install -m 666 /dev/null record");
    RunningProcess::spawn(create_shell_command(&prepare)).wait_for_exit().assert_exit_code(0);
    fs::write(cluster.get_path("recorder.sh"), RECORDER).unwrap();
    cluster.set_command("exec setpriv --reuid 65533 sh recorder.sh");
    // The node is not root, so the kernel's kill signal needs to be re-armed after a UID change.
    let capabilities = "--inh-caps +setuid,+kill --ambient-caps +setuid,+kill";
    let node = format!(
        "exec setpriv --reuid 65534 {capabilities} {directory}/launcher {}",
        cluster.format_arguments(1, "")
    );
    cluster.nodes.insert(1, RunningProcess::spawn(create_shell_command(&node)));
    let record = cluster.wait_for_stable_term();
    let watchdog_pid = record.get_watchdog_pid();
    wait_until("the watchdog has found the new user", || {
        (count_armed_groups(watchdog_pid) == 3).then_some(())
    });
    for fault in [Signal::STOP, Signal::KILL] {
        send_signal(watchdog_pid, fault);
        cluster.send_signal(1, fault);
    }
    wait_until("the command has exited", || (!record.is_running()).then_some(()));
}

#[test]
fn sigterm_to_watchdog_alone_is_followed_by_sigkill() {
    let mut cluster = Cluster::new(1);
    cluster.set_command(&RECORDER.replace("'kill -9 $!; exit'", "''"));
    cluster.start_member(1, "--grace 100ms");
    let old = cluster.wait_for_stable_term();
    send_signal(old.get_watchdog_pid(), Signal::TERM);
    cluster.wait_for_term_after(old.term);
}

#[test]
fn process_that_predates_node_is_not_killed() {
    let mut cluster = Cluster::new(1);
    let file = cluster.get_path("sidecar");
    let prefix =
        format!("sh -c 'sleep 600 > /dev/null 2>&1 & echo $! > {}; exec \"$@\"' -", file.display());
    cluster.start_with_prefix(&prefix, 1, "");
    let old = cluster.wait_for_stable_term();
    send_signal(old.get_watchdog_pid(), Signal::KILL);
    cluster.wait_for_term_after(old.term);
    let sidecar_pid = fs::read_to_string(file).unwrap().trim().parse().unwrap();
    assert!(is_running(sidecar_pid));
    send_signal(sidecar_pid, Signal::KILL);
}

fn get_resident_mb(pid: u32) -> u64 {
    let pages = fs::read_to_string(format!("/proc/{pid}/statm")).unwrap();
    pages.split(' ').nth(1).unwrap().parse::<u64>().unwrap() / 256
}

#[test]
#[ignore = "needs root and unshare"]
fn node_refuses_to_start_if_it_cannot_list_processes() {
    let mut cluster = Cluster::new(1);
    cluster.start_with_prefix("unshare --pid --kill-child", 1, "");
    cluster
        .wait_for_exit(1)
        .assert_exit_code(2)
        .assert_stderr_contains("Mount /proc for this PID namespace");
}

#[test]
#[ignore = "needs root and strace"]
fn unreaped_process_does_not_block_next_leader() {
    let (mut cluster, old, worker_pid) = start_with_detached_worker(3, "wait");
    // A traced process is not reaped until its tracer waits for it, and this tracer is stopped.
    let mut tracer = RunningProcess::spawn(create_shell_command(&format!(
        "exec strace -e none -o /dev/null -p {worker_pid}"
    )));
    tracer.wait_for_line("attached");
    send_signal(tracer.pid(), Signal::STOP);
    send_signal(old.get_watchdog_pid(), Signal::KILL);
    assert_ne!(cluster.wait_for_term_after(old.term).leader, old.leader);
    cluster
        .node_mut(old.leader)
        .wait_for_line(&format!("process {worker_pid} (sh) of its last term has not died"));
}
