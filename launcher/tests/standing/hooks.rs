//! Tests of the `--cleanup`, `--health` and `--on-change` hooks, and of `--witness` members.

use std::fs;

use crate::{
    cluster::{Cluster, RECORDER},
    support::{self, Signal, send_signal, wait_until},
};

/// Starts a cluster whose command acquires a resource that only `--cleanup` releases, like a
/// floating address.
fn start_with_resource(cleanup_prefix: &str) -> Cluster {
    let mut cluster = Cluster::new(3);
    let directory = cluster.directory.path().display().to_string();
    cluster.set_command(&format!(
        "ls taken-* >> clashes 2> /dev/null; touch taken-$RINGLEADER_LEADER\n{RECORDER}"
    ));
    // `--lease 2s` allows 400 ms for `--cleanup`, which is sufficient under CPU load.
    cluster.start_all_members(|id| {
        format!("--lease 2s --cleanup 'cd {directory}; {cleanup_prefix} rm -f taken-{id}'")
    });
    cluster
}

#[test]
fn cleanup_finishes_before_next_command_after_any_fault() {
    let mut cluster = start_with_resource("");
    let old = cluster.wait_for_stable_term();
    send_signal(old.get_watchdog_pid(), Signal::KILL);
    let old = cluster.wait_for_term_after(old.term);
    cluster.send_signal(old.leader, Signal::STOP);
    let new = cluster.wait_for_term_after(old.term);
    cluster.send_signal(old.leader, Signal::CONT);
    cluster.run_status("--wait-ready").assert_exit_code(0);
    cluster.send_signal(new.leader, Signal::KILL);
    cluster.wait_for_term_after(new.term);
    assert_eq!(cluster.read_file("clashes"), "");
}

#[test]
fn handover_waits_for_cleanup_that_takes_longer_than_lease() {
    let cluster = start_with_resource("[ -e slow ] && sleep 3;");
    let old = cluster.wait_for_stable_term();
    fs::write(cluster.get_path("slow"), "").unwrap();
    cluster.run_handover("").assert_exit_code(0);
    cluster.wait_for_term_after(old.term);
    assert_eq!(cluster.read_file("clashes"), "");
}

#[test]
fn member_is_ineligible_while_cleanup_fails_hangs_or_exceeds_output_limit() {
    let mut cluster = Cluster::new(1);
    let script = cluster.get_path("cleanup.sh");
    fs::write(&script, "echo no such device; exit 4").unwrap();
    cluster.start_with_prefix(
        "",
        1,
        &format!("--hook-timeout 2s --cleanup 'sh {}'", script.display()),
    );
    for (expected_error, next_script) in [
        ("--cleanup exited with code 4 (no such device)", "sleep 600"),
        ("--cleanup did not end within 2s", "yes"),
        ("--cleanup printed over", "true"),
    ] {
        wait_until(expected_error, || {
            cluster.run_status("").assert_exit_code(1).stdout.contains(expected_error).then_some(())
        });
        assert_eq!(cluster.read_terms(), []);
        fs::write(&script, next_script).unwrap();
    }
    cluster.wait_for_term_after(0);
    fs::write(&script, "exit 5").unwrap();
    cluster.send_signal(1, Signal::TERM);
    cluster
        .wait_for_exit(1)
        .assert_exit_code(1)
        .assert_stderr_contains("stopped, but --cleanup exited with code 5");
}

#[test]
fn unhealthy_member_hands_over_and_votes_but_one_failed_check_is_tolerated() {
    let mut cluster = Cluster::new(2);
    let directory = cluster.directory.path().display().to_string();
    let format_health_flag = |id| {
        format!(
            "--health 'cd {directory}; echo $RINGLEADER_ROLE >> checks-{id}; ! rm blip-{id} 2> /dev/null && ! [ -e sick-{id} ]'"
        )
    };
    let first = cluster.start_all_members(format_health_flag);
    let (leader, other) = (first.leader, 3 - first.leader);
    let count_checks = || cluster.read_file(&format!("checks-{leader}")).lines().count();
    fs::write(cluster.get_path(&format!("blip-{leader}")), "").unwrap();
    let initial_count = count_checks();
    wait_until("five more health checks have run", || {
        (count_checks() > initial_count + 4).then_some(())
    });
    assert_eq!(cluster.read_terms(), [first]);
    assert!(cluster.read_file(&format!("checks-{leader}")).ends_with("leading\n"));

    // In a ring of two, the next leader needs the vote of the unhealthy member.
    fs::write(cluster.get_path(&format!("sick-{leader}")), "").unwrap();
    cluster.wait_for_term(|record| record.leader == other);
    cluster
        .run_status("--wait-ready")
        .assert_exit_code(0)
        .assert_stdout_contains("it is unhealthy")
        .assert_stdout_contains("no other member could take over");
    fs::write(cluster.get_path(&format!("sick-{other}")), "").unwrap();
    wait_until("status reports that no member is eligible", || {
        cluster.run_status("").stdout.contains("no member could take over").then_some(())
    });
    fs::remove_file(cluster.get_path(&format!("sick-{leader}"))).unwrap();
    cluster.wait_for_term(|record| record.leader == leader);
}

#[test]
fn witness_votes_and_never_leads() {
    let mut cluster = Cluster::new(3);
    let witness = cluster.format_arguments(1, "--witness");
    support::run_launcher(&witness)
        .assert_exit_code(2)
        .assert_stderr_contains("cannot be used with");
    cluster.nodes.insert(1, support::start_launcher(witness.split(" -- ").next().unwrap()));
    (2..=3).for_each(|id| cluster.start_member(id, ""));
    cluster
        .run_status("--wait-ready")
        .assert_exit_code(0)
        .assert_stdout_contains("it is a witness")
        .assert_stdout_contains("leader 2");
    cluster.nodes.remove(&2);
    cluster.wait_for_term(|record| record.leader == 3);
}

#[test]
fn on_change_hook_runs_in_order_and_does_not_block_leadership() {
    let mut cluster = Cluster::new(3);
    let (directory, addresses) =
        (cluster.directory.path().display().to_string(), cluster.addresses.clone());
    let hook = format!(
        "--hook-timeout 100s --on-change 'cd {directory}; until [ -e go ]; do sleep 0.01; done
        echo $RINGLEADER_ROLE $RINGLEADER_LEADER $RINGLEADER_LEADER_ADDRESS $RINGLEADER_TERM >> changes'"
    );
    let first =
        cluster.start_all_members(|id| if id == 3 { hook.clone() } else { String::new() }).term;
    cluster.run_handover("--to 3").assert_exit_code(0);
    let second = cluster.wait_for_term_after(first).term;
    fs::write(cluster.get_path("go"), "").unwrap();
    wait_until("the hook has processed all changes", || {
        cluster.read_file("changes").contains("leading").then_some(())
    });
    cluster.send_signal(3, Signal::TERM);
    cluster.wait_for_exit(3).assert_exit_code(0);
    let expected = format!(
        "no-leader 0\nfollowing 1 {} {first}\nno-leader {first}\nleading 3 {} {second}\nno-leader {second}\n",
        addresses[0], addresses[2]
    );
    assert_eq!(cluster.read_file("changes"), expected);
}

#[test]
fn exiting_node_runs_on_change_hook_for_last_change_and_logs_skipped_changes() {
    let mut cluster = Cluster::new(1);
    let directory = cluster.directory.path().display().to_string();
    let hook = format!(
        "cd {directory}; until [ -e go ]; do sleep 0.01; done; echo $RINGLEADER_ROLE >> changes"
    );
    let record = cluster.start_all_members(|_| format!("--hook-timeout 100s --on-change '{hook}'"));
    cluster.send_signal(1, Signal::TERM);
    let threads = format!("/proc/{}/task", cluster.node_mut(1).pid());
    let is_member = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("comm")).is_ok_and(|name| name == "member\n")
    };
    wait_until("the member has stopped", || {
        (!record.is_running() && !fs::read_dir(&threads).unwrap().flatten().any(is_member))
            .then_some(())
    });
    fs::write(cluster.get_path("go"), "").unwrap();
    cluster.wait_for_exit(1).assert_exit_code(0).assert_stderr_contains("--on-change skips");
    assert_eq!(cluster.read_file("changes"), "no-leader\nno-leader\n");
}

#[test]
#[cfg(target_os = "linux")]
fn daemon_that_cleanup_starts_outlives_watchdog_and_restart() {
    let mut cluster = Cluster::new(1);
    let directory = cluster.directory.path().display().to_string();
    let daemon = r#"setsid sh -c "echo \$\$ > daemon; exec sleep 600" > /dev/null 2>&1 &
        until [ -s daemon ]; do sleep 0.01; done"#;
    let flags = format!("--cleanup 'cd {directory}; if rm armed; then {daemon}; fi'");
    let record = cluster.start_all_members(|_| flags.clone());
    fs::write(cluster.get_path("armed"), "").unwrap();
    cluster.send_signal(1, Signal::TERM);
    cluster.wait_for_exit(1).assert_exit_code(0);
    cluster.start_member(1, &flags);
    cluster.wait_for_term_after(record.term);
    let daemon = cluster.read_file("daemon").trim().parse().unwrap();
    assert!(support::is_running(daemon));
    send_signal(daemon, Signal::KILL);
}

#[test]
#[cfg(target_os = "linux")]
fn watchdog_frozen_during_cleanup_does_not_block_handover() {
    let mut cluster = Cluster::new(2);
    let trigger_file = cluster.get_path("armed");
    let flags = format!(
        "--hook-timeout 2s --cleanup 'if rm {}; then kill -STOP $PPID; fi'",
        trigger_file.display()
    );
    cluster.start_all_members(|_| flags.clone());
    fs::write(&trigger_file, "").unwrap();
    cluster.run_handover("").assert_exit_code(0);
    assert!(!trigger_file.exists());
}
