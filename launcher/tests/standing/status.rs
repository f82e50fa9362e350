//! Tests of `launcher status`: member states, watch mode, authentication and unresponsive members.

use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    support::{self, Signal, create_key_flag, wait_until},
};

#[test]
fn status_lists_leader_and_member_states() {
    let mut cluster = Cluster::start_with_flags(3, "--preempt");
    cluster.wait_for_term(|record| record.leader == 1);
    cluster.wait_for_stable_term();
    cluster.nodes.remove(&3);
    let term = cluster.wait_for_stable_term().term;

    let table = cluster
        .run_status("")
        .assert_exit_code(0)
        .assert_stdout_contains(&format!("leader 1, term {term}; 2 of 3 up"));
    let rows: Vec<Vec<_>> =
        table.stdout.lines().map(|row| row.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["identity", "address", "status", "leader", "term", "note"]);
    assert_eq!(rows[2], ["2", &cluster.addresses[1], "following", "1", &term.to_string()]);
    assert_eq!(rows[3][..3], ["3", &cluster.addresses[2], "down"]);

    let status = cluster.run_status("--json").assert_exit_code(0).parse_json();
    assert_eq!((&status["leader"], &status["term"]), (&json!(1), &json!(term)));
    let address = &cluster.addresses[0];
    let first = json!({"id": 1, "address": address, "up": true, "eligible": true, "status": "leading", "leader": 1, "term": term, "note": null});
    assert_eq!(status["members"][0], first);

    assert_eq!(cluster.run_status("--is-leader 1").assert_exit_code(0).stdout, "");
    cluster.run_status("--is-leader 2").assert_exit_code(1);
    cluster
        .run_status("--is-leader 3")
        .assert_exit_code(1)
        .assert_stderr_contains("cannot query node 3");
    cluster
        .run_status("--is-leader 4")
        .assert_exit_code(2)
        .assert_stderr_contains("does not list node 4");
}

#[test]
fn ineffective_flags_are_rejected() {
    let cluster = Cluster::new(1);
    for flags in [
        "--is-leader 1 --wait 1s",
        "--is-leader 1 --wait-ready",
        "--is-leader 1 --watch",
        "--is-leader 1 --json",
        "--watch --wait 1s",
        "--watch --wait-ready",
    ] {
        cluster.run_status(flags).assert_exit_code(2).assert_stderr_contains("cannot be used with");
    }
    cluster.run_status("--wait 1s").assert_exit_code(2).assert_stderr_contains("--wait-ready");
}

#[test]
fn watch_shows_failover_from_frozen_leader() {
    let mut cluster = Cluster::start_with_flags(3, "");
    let old = cluster.wait_for_stable_term();
    let mut watch = support::start_launcher(&cluster.format_status_arguments("--watch --json"));
    watch.wait_for_line(&format!(r#"{{"leader":{},"term":{},"#, old.leader, old.term));
    cluster.send_signal(old.leader, Signal::STOP);
    wait_until("status shows the next leader, and the old one as down", || {
        let status: Value = serde_json::from_str(&watch.wait_for_line("members")).unwrap();
        let is_down = status["members"][old.leader - 1]["up"] == false;
        (is_down && status["term"].as_u64() > Some(old.term)).then_some(())
    });
    support::send_signal(watch.pid(), Signal::INT);
    watch.wait_for_exit().assert_exit_code(0);
}

#[test]
fn status_requires_key() {
    let ((key, _key_directory), (other_key, _other_key_directory)) =
        (create_key_flag(), create_key_flag());
    let cluster = Cluster::start_with_flags(1, &key);
    cluster.wait_for_term_after(0);
    cluster.run_status(&key).assert_exit_code(0).assert_stdout_contains("leader 1");
    cluster.run_status("").assert_exit_code(2).assert_stderr_contains("it needs a key");
    cluster
        .run_status("--is-leader 1")
        .assert_exit_code(2)
        .assert_stderr_contains("it needs a key");
    cluster
        .run_status(&other_key)
        .assert_exit_code(2)
        .assert_stderr_contains("its key is not the same as ours");
    cluster
        .run_status(&format!("{key} --ring other"))
        .assert_exit_code(2)
        .assert_stderr_contains("the ring names differ");
}

#[test]
fn rolling_restart_gated_on_status_keeps_leader() {
    let mut cluster = Cluster::start_with_flags(3, "--lease 1s");
    cluster.run_status("--wait-ready").assert_exit_code(0).assert_stdout_contains("3 of 3 up");
    let record = cluster.wait_for_term_after(0);
    let followers: Vec<_> = (1..=3).filter(|&id| id != record.leader).collect();
    for (restart_index, &id) in followers.iter().cycle().take(4).enumerate() {
        cluster.start_member(id, "--lease 1s");
        if restart_index < 2 {
            let get_member_status =
                || cluster.run_status("--json").parse_json()["members"][id - 1].clone();
            let row = wait_until("the member follows the leader", || {
                Some(get_member_status()).filter(|row| row["status"] == "following")
            });
            assert_eq!(row["up"], true);
        } else {
            cluster.run_status("--wait-ready").assert_exit_code(0);
        }
    }
    assert_eq!(cluster.read_terms(), [record]);
    assert!(record.is_running());
}

#[test]
fn member_that_cannot_vote_is_not_counted_as_up() {
    let mut cluster = Cluster::new(2);
    cluster.start_member(1, "");
    cluster
        .run_status("")
        .assert_exit_code(1)
        .assert_stdout_contains("not-voting")
        .assert_stdout_contains("0 of 2 up");
    cluster
        .run_status("--wait-ready --wait 100ms")
        .assert_exit_code(1)
        .assert_stderr_contains("not ready after 100ms");
}

#[test]
fn newly_started_member_reports_why_it_does_not_vote() {
    let cluster = Cluster::start_with_flags(1, "--lease 1m");
    cluster
        .run_status("")
        .assert_exit_code(1)
        .assert_stdout_contains("not-voting")
        .assert_stdout_contains("it has just started");
}

#[test]
fn excess_status_watchers_are_refused_without_evicting_existing_watchers() {
    let cluster = Cluster::start_with_flags(1, "--lease 2s");
    cluster.wait_for_stable_term();
    let watch = || support::start_launcher(&cluster.format_status_arguments("--watch"));
    let mut watchers: Vec<_> = (0..64).map(|_| watch()).collect();
    watchers.iter_mut().for_each(|watcher| _ = watcher.wait_for_line("leader 1, term"));
    watch()
        .wait_for_exit()
        .assert_exit_code(2)
        .assert_stderr_contains("already has 64 connections");
    cluster.run_status("--is-leader 1").assert_exit_code(0);
    for watcher in watchers {
        support::send_signal(watcher.pid(), Signal::INT);
        assert!(!watcher.wait_for_exit().assert_exit_code(0).stdout.contains("down"));
    }
}

#[test]
fn missing_response_is_not_reported_as_no_leader() {
    let mut cluster = Cluster::start_with_flags(1, "");
    cluster.send_signal(1, Signal::STOP);
    assert!(
        !cluster
            .run_status("")
            .assert_exit_code(2)
            .assert_stdout_contains("leader unknown")
            .stdout
            .contains("no leader")
    );
    assert_eq!(cluster.run_status("--json").parse_json()["known"], false);
}
