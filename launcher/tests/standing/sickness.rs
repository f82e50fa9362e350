//! Faulty or misconfigured members, while a majority is healthy.

use std::{
    io::Write,
    process::Stdio,
    time::{Duration, Instant},
};

use crate::{
    cluster::{Cluster, RECORDER},
    support::{self, RunningProcess, Signal, create_key_flag, wait_until},
};

#[test]
#[cfg(target_os = "linux")]
fn member_with_full_disk_never_starts_command() {
    let mut cluster = Cluster::new(3);
    let disk_full_path = cluster.get_path("full");
    let faulty_prefix =
        format!("env {} DISK_FULL={}", cluster.build_fault_injector(), disk_full_path.display());
    (1..=3).for_each(|id| cluster.start_member(id, ""));
    cluster.wait_for_stable_term();
    cluster.nodes.remove(&1);
    let healthy = cluster.wait_for_term(|record| record.leader != 1);

    // Fill the disk of member 1 after startup. It then wins the election, and cannot save its term.
    cluster.start_with_prefix(&faulty_prefix, 1, "");
    cluster.node_mut(1).wait_for_line("following");
    std::fs::write(disk_full_path, "").unwrap();
    support::send_signal(healthy.get_watchdog_pid(), Signal::KILL);
    cluster.wait_for_exit(1).assert_exit_code(1).assert_stderr_contains("No space left");
    for _ in 0..3 {
        cluster.start_with_prefix(&faulty_prefix, 1, "");
        let output =
            cluster.wait_for_exit(1).assert_exit_code(1).assert_stderr_contains("No space left");
        assert_eq!(output.stdout, "", "the member joined despite its full disk");
    }
    cluster.wait_for_term_after(healthy.term);
    assert!(
        cluster.read_terms().iter().all(|record| record.leader != 1 || record.term < healthy.term)
    );
}

#[test]
#[cfg(target_os = "linux")]
fn slow_disk_is_reported() {
    let mut cluster = Cluster::new(1);
    cluster.start_with_prefix(
        &format!("env {} SYNC_MS=400", cluster.build_fault_injector()),
        1,
        "",
    );
    let line = cluster.node_mut(1).wait_for_line("its disk took");
    assert!(line.contains("--lease above"), "{line}");
    wait_until("status reports the slow disk", || {
        cluster.run_status("").stdout.contains("its disk took").then_some(())
    });
}

#[test]
fn key_mismatch_and_stalled_member_are_not_reported_as_unreachable() {
    let ((key, _key_directory), (other_key, _other_key_directory)) =
        (create_key_flag(), create_key_flag());
    let mut cluster = Cluster::new(2);
    cluster.start_member(1, &key);
    cluster.start_member(2, &other_key);
    cluster
        .node_mut(1)
        .wait_for_line("before it votes, and cannot connect to 2 (its key is not the same");
    let status = cluster.run_status(&key).assert_stdout_contains("cannot connect to 2");
    assert!(!status.stdout.contains("cannot reach"));
    cluster.start_member(2, &key);
    cluster.wait_for_term_after(0);
    cluster.send_signal(2, Signal::STOP);
    cluster.node_mut(1).wait_for_line("is connected to 2 but receives no response");
}

#[test]
fn preemption_backs_off_while_command_keeps_failing() {
    let mut cluster = Cluster::new(3);
    cluster.set_command(&format!("[ $RINGLEADER_LEADER = 1 ] && exit 3\n{RECORDER}"));
    (1..=3).for_each(|id| cluster.start_member(id, "--preempt"));
    cluster.wait_for_exit(1).assert_exit_code(3);
    // Wait for a leader first, or member 1 would win an election without preempting.
    cluster.wait_for_stable_term();
    let started_at = Instant::now();
    cluster.start_member(1, "--preempt");
    cluster
        .wait_for_exit(1)
        .assert_exit_code(3)
        .assert_stderr_contains("it will not preempt for 2s");
    assert!(started_at.elapsed().as_secs() >= 2);
    cluster.wait_for_stable_term();
    cluster.start_with_prefix("", 1, "--preempt");
    cluster.node_mut(1).wait_for_line("it will not preempt for 4s");

    // Simulate an operator who fixes the command and restarts the node.
    cluster.set_command(RECORDER);
    cluster.send_signal(1, Signal::TERM);
    cluster.wait_for_exit(1).assert_exit_code(0);
    cluster.start_member(1, "--preempt");
    cluster.wait_for_term(|record| record.leader == 1);
    cluster.send_signal(1, Signal::TERM);
    assert!(!cluster.wait_for_exit(1).stderr.contains("will not preempt"));
}

#[test]
fn member_without_command_ranks_below_members_with_command() {
    let mut cluster = Cluster::new(3);
    let start_without_command = |cluster: &Cluster, id| {
        support::start_launcher(
            cluster.format_arguments(id, "--preempt").split(" -- ").next().unwrap(),
        )
    };
    cluster.nodes.insert(1, start_without_command(&cluster, 1));
    (2..=3).for_each(|id| cluster.start_member(id, ""));
    let leader = cluster.wait_for_event(1, r#""leader":"#);
    let first = wait_until("there is a leader", || {
        Some(cluster.wait_for_event(1, "event")).filter(|event| !event["leader"].is_null())
    });
    assert_eq!((&leader["event"], &first["event"]), (&"no-leader".into(), &"following".into()));
    cluster.nodes.remove(&2);
    cluster.wait_for_term(|record| record.leader == 3);

    // If no running member has a command, `status` must report a failure.
    cluster.nodes.remove(&3);
    cluster.nodes.insert(2, start_without_command(&cluster, 2));
    cluster.node_mut(2).wait_for_line("it has no command, and waits for a member that has one: 3");
    cluster.run_status("").assert_exit_code(1);
    cluster.nodes.clear();
    (1..=2).for_each(|id| _ = cluster.nodes.insert(id, start_without_command(&cluster, id)));
    cluster.node_mut(1).wait_for_line("waits for a member that has one: 3");
}

#[test]
fn blocked_output_does_not_block_member() {
    let cluster = Cluster::new(1);
    let (_reader, mut writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    while writer.write(&[b'\n'; 4096]).is_ok() {}
    rustix::io::ioctl_fionbio(&writer, false).unwrap();

    let mut command = support::create_launcher_command(&cluster.format_arguments(1, ""));
    command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer);
    let mut node = RunningProcess::spawn_without_capture(command);
    cluster.wait_for_term_after(0);
    cluster.run_status("").assert_exit_code(0);
    support::send_signal(node.pid(), Signal::TERM);
    assert_eq!(node.wait_for_exit_code(), Some(0));
}

#[test]
fn sighup_does_not_stop_member_that_has_no_terminal() {
    let mut cluster = Cluster::new(1);
    // Under `nohup`, the node would inherit an ignored SIGHUP and never report it.
    cluster.start_with_prefix("env --default-signal=HUP", 1, "");
    let record = cluster.wait_for_stable_term();
    cluster.send_signal(1, Signal::HUP);
    cluster.node_mut(1).wait_for_line("SIGHUP is ignored");
    assert!(record.is_running());
}

#[test]
#[ignore = "needs both cores to itself"]
fn sixty_four_members_with_key_elect_keep_their_leader_and_fail_over() {
    let ((key, _key_directory), mut cluster) = (create_key_flag(), Cluster::new(64));
    let started_at = Instant::now();
    (1..=64).for_each(|id| cluster.start_with_prefix("", id, &key));
    cluster.wait_for_term_after(0);
    ringleader_node::console::eprint(format_args!("a leader after {:?}", started_at.elapsed()));
    cluster
        .run_status(&format!("--wait-ready {key}"))
        .assert_exit_code(0)
        .assert_stdout_contains("64 of 64 up");

    // `IDLE_SECONDS` sets how long the leader must remain stable.
    let wait_for_stable_term = |cluster: &Cluster| {
        cluster.wait_for_stable_term_with(|| cluster.run_status(&format!("--json {key}")))
    };
    let record = wait_for_stable_term(&cluster);
    std::thread::sleep(Duration::from_secs(crate::faults::read_env_number("IDLE_SECONDS", 10)));
    assert_eq!(wait_for_stable_term(&cluster), record);

    let killed_at = Instant::now();
    cluster.nodes.remove(&record.leader);
    cluster.wait_for_term_after(record.term);
    ringleader_node::console::eprint(format_args!("a failover in {:?}", killed_at.elapsed()));
    wait_for_stable_term(&cluster);
}
