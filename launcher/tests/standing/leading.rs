//! Leader election, and the events that members report.

use ringleader_core::algorithm::Kind;

use crate::{
    cluster::Cluster,
    support::{self, Signal, run_launcher, wait_until},
};

#[test]
fn every_algorithm_elects_best_ranked_member_and_fails_over_in_rank_order() {
    // With `--preempt`, the result does not depend on the start order.
    let format_flags = |kind| format!("-a {kind} --elect max --preempt");
    let mut clusters: Vec<_> =
        Kind::ALL.iter().map(|kind| Cluster::start_with_flags(4, &format_flags(kind))).collect();
    for cluster in &mut clusters {
        cluster.wait_for_term(|record| record.leader == 4);
        cluster.wait_for_stable_term();
        cluster.nodes.remove(&4);
    }
    for cluster in &mut clusters {
        let term = cluster.wait_for_term(|record| record.leader == 3).term;
        cluster
            .node_mut(3)
            .wait_for_line(&format!(r#""event":"leading","leader":3,"term":{term},"unix_ns":"#));
        cluster
            .node_mut(1)
            .wait_for_line(&format!(r#""event":"following","leader":3,"term":{term},"#));
    }
}

#[test]
fn restarted_higher_ranked_member_stays_follower_unless_preempt_is_set() {
    let mut cluster = Cluster::start_with_flags(3, "");
    cluster.wait_for_stable_term();
    cluster.nodes.remove(&1);
    let interim = cluster.wait_for_term(|record| record.leader != 1);
    cluster.start_member(1, "");
    assert_ne!(cluster.wait_for_event(1, "following")["leader"], 1);
    cluster.start_member(1, "--preempt");
    assert!(cluster.wait_for_term(|record| record.leader == 1).term > interim.term);
}

#[test]
fn loss_of_majority_ends_term_and_is_reported() {
    let mut cluster = Cluster::start_with_flags(3, "");
    let record = cluster.wait_for_stable_term();
    cluster.nodes.retain(|&id, _| id == record.leader);
    cluster.node_mut(record.leader).wait_for_line("no majority: a leader needs 2 of 3");
    assert!(!record.is_running());
    cluster
        .run_status("")
        .assert_exit_code(1)
        .assert_stdout_contains("no leader; 1 of 3 up")
        .assert_stdout_contains("no majority");
    cluster.start_member(record.leader % 3 + 1, "");
    cluster.wait_for_term_after(record.term);
}

#[test]
fn resumed_leader_reports_when_its_term_ended() {
    let mut cluster = Cluster::start_with_flags(3, "");
    let old = cluster.wait_for_stable_term();
    cluster
        .node_mut(old.leader)
        .wait_for_line(&format!(r#""leading","leader":{},"term":{},"#, old.leader, old.term));
    cluster.send_signal(old.leader, Signal::STOP);
    let new = cluster.wait_for_term_after(old.term);
    let start_event = cluster
        .wait_for_event(new.leader, &format!(r#""leader":{},"term":{},"#, new.leader, new.term));

    // The query is queued in the frozen leader's socket, and is handled first after SIGCONT.
    let query = support::start_launcher(
        &cluster.format_status_arguments(&format!("--is-leader {}", old.leader)),
    );
    let fd_directory = format!("/proc/{}/fd", query.pid());
    wait_until("the query has connected", || {
        let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
        let mut descriptors = std::fs::read_dir(&fd_directory)
            .ok()?
            .flatten()
            .flat_map(|entry| entry.path().read_link());
        let is_tcp = |file: std::path::PathBuf| {
            let inode =
                file.to_str().and_then(|link| link.strip_prefix("socket:[")?.strip_suffix(']'));
            inode.is_some_and(|inode| sockets.contains(&format!(" {inode} ")))
        };
        (descriptors.any(is_tcp) || !support::is_running(query.pid())).then_some(())
    });
    cluster.send_signal(old.leader, Signal::CONT);
    query.wait_for_exit().assert_exit_code(1);
    let end_event = cluster.wait_for_event(old.leader, "event");
    assert_eq!(end_event["event"], "no-leader");
    assert!(end_event["unix_ns"].as_u64() < start_event["unix_ns"].as_u64());
    cluster.node_mut(old.leader).wait_for_line("following");
}

#[test]
fn algorithm_for_anonymous_rings_is_refused() {
    let cluster = Cluster::new(1);
    support::run_launcher(&cluster.format_arguments(1, "-a itai-rodeh"))
        .assert_exit_code(2)
        .assert_stderr_contains("elects by identity");
}

#[test]
fn single_member_needs_no_command_and_saves_term_in_home_directory() {
    let cluster = Cluster::new(1);
    for term in 1..=2 {
        let members = cluster.get_path("ring.txt");
        let mut command = support::create_launcher_command(&format!(
            "node --id 1 --members {}",
            members.display()
        ));
        command.env("HOME", cluster.get_path("home")).env_remove("XDG_STATE_HOME");
        let mut node = support::RunningProcess::spawn(command);
        let line = node.wait_for_line("node 1: leading, term ");
        assert!(line.rsplit(' ').next().unwrap().parse::<u64>().unwrap() >= term, "{line}");
        support::send_signal(node.pid(), Signal::TERM);
        assert!(node.wait_for_exit().assert_exit_code(0).stdout.ends_with("node 1: no leader\n"));
    }
    assert!(cluster.get_path("home/.local/state/ringleader/node-1.json").exists());
}

#[test]
fn invalid_arguments_are_rejected_before_start() {
    let cluster = Cluster::new(2);
    run_launcher(&cluster.format_arguments(3, ""))
        .assert_exit_code(2)
        .assert_stderr_contains("does not list node 3");
    run_launcher(&cluster.format_arguments(1, "--lease 1ms"))
        .assert_exit_code(2)
        .assert_stderr_contains("the shortest lease is 50ms");
    run_launcher(&cluster.format_arguments(1, "--next localhost:1"))
        .assert_exit_code(2)
        .assert_stderr_contains("cannot be used with");
    run_launcher(&cluster.format_arguments(1, "--state-dir /dev/null/x"))
        .assert_exit_code(2)
        .assert_stderr_contains("cannot keep state in");
    run_launcher(&cluster.format_arguments(1, "--listen 0.0.0.0:0"))
        .assert_exit_code(2)
        .assert_stderr_contains("needs a key");
    run_launcher(&cluster.format_arguments(1, "-- no-such-program"))
        .assert_exit_code(2)
        .assert_stderr_contains("no-such-program is not found");
    run_launcher("node --id 1 --preempt").assert_exit_code(2).assert_stderr_contains("--members");
}
