//! Leader selection when the service fails on some members.

use std::{fs, time::Instant};

use crate::{
    cluster::{Cluster, RECORDER},
    http::try_request,
    support::{self, Signal, TIMEOUT, wait_until},
};

/// Writes one line to the record, as [`RECORDER`] does.
const RECORD_ONCE: &str = "echo $RINGLEADER_TERM $RINGLEADER_LEADER $$ >> record";

fn list_leaders(cluster: &Cluster) -> Vec<usize> {
    cluster.read_terms().iter().map(|record| record.leader).collect()
}

/// Returns `flag` with a `script` that runs in the cluster's directory.
fn format_hook(cluster: &Cluster, flag: &str, script: &str) -> String {
    format!("{flag} 'cd {}; {script}'", cluster.directory.path().display())
}

#[test]
fn healthy_member_leads_after_other_members_restart_from_command_crashes() {
    let mut cluster = Cluster::new(3);
    cluster.set_command(&format!(
        "if [ $RINGLEADER_LEADER != 3 ]; then
            {RECORD_ONCE}; until rm crash 2> /dev/null; do sleep 0.01; done; exit 7
        fi{RECORDER}"
    ));
    let http_address = support::allocate_address();
    let get_flags = |id| if id == 1 { format!("--http {http_address}") } else { String::new() };
    let first_term = cluster.start_all_members(get_flags).term;
    for id in [1, 2] {
        fs::write(cluster.get_path("crash"), "").unwrap();
        cluster.wait_for_exit(id).assert_exit_code(7);
        cluster.start_member(id, &get_flags(id));
        cluster.run_status("--wait-ready").assert_exit_code(0);
        // After the backoff expires, only its lower rank prevents the election of member `id`.
        let note = cluster.wait_for_note(id, "ranks after");
        assert!(note.contains("(the command has exited with code 7)"), "{note}");
    }
    cluster.wait_for_term(|record| record.leader == 3);
    assert_eq!(list_leaders(&cluster), [1, 2, 3]);

    let metrics = try_request(http_address, "GET /metrics", TIMEOUT).unwrap().1;
    let expected = format!(r#"last_failed_term{{reason="exited",exit_code="7"}} {first_term}"#);
    assert!(metrics.contains(&expected) && metrics.contains("_failed_terms 1\n"), "{metrics}");
}

#[test]
fn healthy_member_leads_after_other_members_fail_health_checks_as_leaders() {
    let mut cluster = Cluster::new(3);
    // The first check of each term passes, which ends the start period.
    let script = "[ $RINGLEADER_ROLE != leading ] || [ $RINGLEADER_LEADER = 3 ] \
        || [ ! -e armed ] || mkdir passed-$RINGLEADER_TERM";
    let health = format_hook(&cluster, "--health", script);
    cluster.start_all_members(|_| health.clone());
    fs::write(cluster.get_path("armed"), "").unwrap();
    cluster.wait_for_term(|record| record.leader == 3);
    let mut leaders = list_leaders(&cluster);
    assert_eq!(leaders.pop(), Some(3));
    assert!(leaders.len() <= 2 && leaders.first() != leaders.get(1), "{leaders:?}");
    cluster.wait_for_note(leaders[0], "(the health check failed)");
}

#[test]
fn with_respawn_node_outlives_its_command_and_backs_off() {
    let mut cluster = Cluster::new(1);
    cluster.set_command(&format!("[ -e fixed ] || {{ {RECORD_ONCE}; kill -SEGV $$; }}{RECORDER}"));
    let started_at = Instant::now();
    cluster.start_member(1, "--respawn");
    cluster.wait_for_note(1, "(the command was killed by signal 11), so it backs off for 4s");
    assert!(started_at.elapsed().as_secs() >= 3, "backoffs of 1 s and 2 s came first");
    assert_eq!(cluster.run_status("--json").parse_json()["members"][0]["up"], true);
    assert!(cluster.get_last_failed_term(1).is_some());
    fs::write(cluster.get_path("fixed"), "").unwrap();
    cluster.wait_for_stable_term();
    cluster.send_signal(1, Signal::TERM);
    cluster.wait_for_exit(1).assert_exit_code(0);

    // A term that ends in a handover clears the history.
    assert!(cluster.has_joined(1) && cluster.get_last_failed_term(1).is_none());
}

#[test]
fn exit_of_command_is_reported_before_its_cleanup_has_ended() {
    let mut cluster = Cluster::new(1);
    cluster.set_command("touch blocked; exit 7");
    let cleanup = format_hook(&cluster, "--cleanup", "while [ -e blocked ]; do sleep 0.01; done");
    cluster.start_member(1, &format!("--respawn --hook-timeout 1h {cleanup}"));
    cluster.wait_for_note(1, "(the command has exited with code 7)");
    fs::remove_file(cluster.get_path("blocked")).unwrap();
}

#[test]
fn slow_service_starts_and_failed_service_is_stopped_after_start_period() {
    // The service is up after six failed checks, which is twice the threshold.
    let script = "[ $RINGLEADER_ROLE != leading ] \
        || { echo >> checks-$RINGLEADER_TERM; [ $(wc -l < checks-$RINGLEADER_TERM) -gt 6 ]; }";
    let mut cluster = Cluster::new(1);
    let health = format_hook(&cluster, "--health", script);
    let record = cluster.start_all_members(|_| health.clone());
    cluster.wait_for_note(1, "its service is starting");
    let checks_file = format!("checks-{}", record.term);
    wait_until("checks pass", || (cluster.read_file(&checks_file).len() > 7).then_some(()));
    assert_eq!(cluster.read_terms(), [record]);

    cluster.start_member(1, &format!("{health} --health-start-period 100ms"));
    cluster.wait_for_note(1, "(the health check failed)");
}

#[test]
fn follower_with_newly_failing_or_hanging_health_check_is_not_promoted() {
    for fault in ["exit 1", "sleep 600"] {
        let mut cluster = Cluster::new(3);
        let script = format!("if [ -e faulty ]; then {fault}; fi");
        let health = format_hook(&cluster, "--health", &script);
        let old =
            cluster.start_all_members(|id| if id == 2 { health.clone() } else { String::new() });
        wait_until("member 2 is eligible", || {
            (cluster.run_status("--json").parse_json()["members"][1]["eligible"] == true)
                .then_some(())
        });
        fs::write(cluster.get_path("faulty"), "").unwrap();
        cluster.nodes.remove(&old.leader);
        assert_eq!(cluster.wait_for_term_after(old.term).leader, 3, "{fault}");
    }
}

#[test]
fn health_check_receives_leader_environment_variables() {
    let mut cluster = Cluster::new(2);
    let script = "echo $RINGLEADER_ROLE $RINGLEADER_LEADER $RINGLEADER_LEADER_ADDRESS \
        $RINGLEADER_TERM >> variables";
    let health = format_hook(&cluster, "--health", script);
    let record =
        cluster.start_all_members(|id| if id == 2 { health.clone() } else { String::new() });
    let expected = format!("following 1 {} {}\n", cluster.addresses[0], record.term);
    wait_until(&expected, || cluster.read_file("variables").contains(&expected).then_some(()));
}

#[test]
fn failed_on_change_hook_is_retried_and_member_is_ineligible_until_it_succeeds() {
    let mut cluster = Cluster::new(3);
    // The `--on-change` script is a no-op while `RINGLEADER_ROLE` is `no-leader`.
    let script = "[ $RINGLEADER_ROLE = no-leader ] \
        || { [ -e repaired ] && echo $RINGLEADER_ROLE $RINGLEADER_LEADER >> applied; }";
    let hook = format_hook(&cluster, "--on-change", script);
    let old = cluster.start_all_members(|id| if id == 2 { hook.clone() } else { String::new() });
    cluster.wait_for_note(2, "--on-change exited with code 1; it is not eligible until a retry");
    cluster.nodes.remove(&old.leader);
    assert_eq!(cluster.wait_for_term_after(old.term).leader, 3);

    cluster.wait_for_event(2, r#""following","leader":3"#);
    fs::write(cluster.get_path("repaired"), "").unwrap();
    wait_until("the retry succeeds", || {
        cluster.read_file("applied").ends_with("following 3\n").then_some(())
    });
    wait_until("member 2 takes over", || {
        (cluster.run_handover("--to 2").code == Some(0)).then_some(())
    });
}

#[test]
fn ineffective_flag_is_rejected() {
    let cluster = Cluster::new(1);
    let run_without_command = |flags: &str| {
        support::run_launcher(cluster.format_arguments(1, flags).split(" -- ").next().unwrap())
            .assert_exit_code(2)
    };
    for flags in ["--respawn", "--stop-signal INT", "--grace 1s"] {
        run_without_command(flags).assert_stderr_contains("<COMMAND>");
        run_without_command(&format!("--witness {flags}"))
            .assert_stderr_contains("cannot be used with");
    }
    run_without_command("--health-start-period 1s").assert_stderr_contains("--health <CMD>");
    support::run_launcher(&cluster.format_arguments(1, "--stop-signal STOP"))
        .assert_exit_code(2)
        .assert_stderr_contains("expected one of SIGHUP");
}
