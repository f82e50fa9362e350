//! Tests of the system model flags, such as `--initiators`, with built-in algorithms.

use ringleader_core::algorithm::Kind;
use serde_json::{Value, json};

use crate::{
    peer::{RingAddresses, start_ring},
    support::{get_node_column, run_launcher},
};

fn run_json(flags: &str) -> Value {
    run_launcher(&format!("run --json {flags}")).assert_exit_code(0).parse_json()
}

#[test]
fn real_and_simulated_message_counts_match_in_every_model() {
    for kind in Kind::ALL {
        for (flags, leader) in
            [("--initiators 5,8", 5), ("--wake 8@0", 1), ("--initiators 9,2 --wake 9@0", 2)]
        {
            let flags = format!("--ids 5,2,8,1,9 -a {kind} {flags}");
            let [real, simulated] = [run_json(&flags), run_json(&format!("{flags} --simulate"))];
            assert_eq!([&real["leader"], &simulated["leader"]], [leader, leader], "{flags}");
            if !kind.info().depends_on_timing {
                assert_eq!(
                    get_node_column(&real, "sent"),
                    get_node_column(&simulated, "sent"),
                    "{flags}"
                );
                assert_eq!(real["phase_messages"], simulated["phase_messages"], "{flags}");
            }
        }
    }
}

#[test]
fn results_include_rounds_and_phases() {
    let flags = "--ids 5,2,8,1,9 -a franklin --initiators 5,8 --simulate";
    let fields = ["messages", "rounds", "phases", "phase_messages", "theory"];
    let result = run_json(flags);
    assert_eq!(json!(fields.map(|field| &result[field])), json!([20, 14, 2, [10, 10], null]));
    run_launcher(&format!("run {flags}"))
        .assert_stdout_contains("rounds    14")
        .assert_stdout_contains("2 (messages in each: 10, 10)");
    assert_eq!(run_json(&format!("{flags} --schedule 3"))["rounds"], Value::Null);
}

#[test]
fn schedule_number_determines_simulated_run() {
    let simulate_nodes = |number| {
        run_json(&format!("-n 9 --seed 1 -a hs --simulate --schedule {number}"))["nodes"].clone()
    };
    let runs: Vec<_> = (1..6).map(simulate_nodes).collect();
    assert_eq!(runs, (1..6).map(simulate_nodes).collect::<Vec<_>>());
    assert!(runs.iter().any(|nodes| *nodes != runs[0]));
}

#[test]
fn itai_rodeh_is_reproducible_from_seed_in_every_mode() {
    let mut leaders = Vec::new();
    for seed in 0..4 {
        let flags = format!("-a itai-rodeh --seed {seed}");
        let simulated = run_json(&format!("-n 4 {flags} --simulate"));
        let manual_nodes = start_ring(&["1", "2", "3", "4"], &format!("{flags} --json"));
        let manual_nodes: Vec<_> = manual_nodes
            .into_iter()
            .map(|node| node.wait_for_exit().assert_exit_code(0).parse_json())
            .collect();
        for other in [run_json(&format!("-n 4 {flags}")), json!({ "nodes": manual_nodes })] {
            for field in ["status", "sent"] {
                assert_eq!(
                    get_node_column(&other, field),
                    get_node_column(&simulated, field),
                    "{flags}"
                );
            }
        }
        leaders.push(simulated["leader"].clone());
    }
    assert!(leaders.iter().any(|leader| *leader != leaders[0]));
}

#[test]
fn manually_started_nodes_must_agree_on_initiators() {
    for node in start_ring(&["5", "2", "8"], "--initiators 5,8 --wake 8@0 --json") {
        assert_eq!(node.wait_for_exit().assert_exit_code(0).parse_json()["leader"], 5);
    }
    let addresses = RingAddresses::new(2);
    let _other = addresses.start_node(1, "2", "--initiators 2");
    addresses
        .start_node(0, "1", "--initiators 1")
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stdout_contains("--initiators=2");
}

#[test]
fn bench_accepts_model_flags_and_mixes_itai_rodeh_with_other_algorithms() {
    let run_bench = |flags| {
        run_launcher(&format!("bench --json --runs 2 {flags}")).assert_exit_code(0).parse_json()
    };
    assert_eq!(run_bench("-n 6 --initiators 3")["results"][0]["messages"], 12.0);
    let mixed = run_bench("-n 6 -a itai-rodeh,lelann");
    assert_eq!((&mixed["results"][1]["messages"], &mixed["model"]), (&json!(36.0), &Value::Null));
}

#[test]
fn verdict_reports_violations_caused_by_duplicate_identities() {
    let run_with_duplicates =
        |flags| run_launcher(&format!("run --simulate --allow-duplicates {flags}"));
    run_with_duplicates("--ids 1,2,1,3")
        .assert_exit_code(1)
        .assert_stderr_contains("2 nodes were elected");
    run_with_duplicates("--ids 1,2,3,2 -a lelann")
        .assert_exit_code(1)
        .assert_stderr_contains("did not decide");
    run_with_duplicates("--ids 2,1,2,3")
        .assert_exit_code(1)
        .assert_stdout_contains("node 1 received `end` before any better identity");
    run_with_duplicates("--ids 1,2 -a franklin").assert_exit_code(0);
}

#[test]
fn invalid_flag_combination_is_rejected_with_reason() {
    for (command, reason) in [
        ("run -n 3 --wake 1@2", "a real network has no rounds"),
        ("run -n 3 --wake 1", "as in 5@0"),
        ("run -n 3 --wake 1@0,1@0", "names 1 twice"),
        ("run -n 3 --wake 4@0", "4 cannot wake"),
        ("bench -n 8,3 --initiators 4", "4 cannot be an initiator"),
        ("run -n 3 --initiators 1 --wake 2@0", "no candidate starts by itself"),
        ("run -n 3 --initiators 1 --order worst", "every node is an initiator"),
        ("run -n 3 --anonymous -a franklin", "franklin compares identities"),
        ("run --ids 1,2 -a itai-rodeh", "no identities to list"),
        ("run -n 3 -a itai-rodeh --winner best", "no node is the best"),
        ("run --ids 1,1 --allow-duplicates", "needs --simulate"),
        ("run --ids 1,1 --simulate", "appears twice"),
        ("run --ids 1,1,a --simulate --allow-duplicates", "mixes"),
        ("run -n 3 --schedule 1", "--simulate"),
        ("compose -n 3 --standing -a itai-rodeh", "elects by identity"),
        ("compose -n 3 --standing --initiators 1", "cannot be used with"),
        ("node --join 127.0.0.1:1 --known-size", "cannot be used with"),
    ] {
        run_launcher(command).assert_exit_code(2).assert_stderr_contains(reason);
    }
}

#[test]
fn algorithm_aliases_are_accepted_and_typo_gets_suggestion() {
    for (alias, name) in [
        ("lcr", "chang-roberts"),
        ("HS", "hirschberg-sinclair"),
        ("dkr", "peterson"),
        ("Chang_Roberts", "chang-roberts"),
    ] {
        assert_eq!(run_json(&format!("-n 2 --simulate -a {alias}"))["algorithm"], name);
    }
    run_launcher("run -n 2 -a petersen")
        .assert_exit_code(2)
        .assert_stderr_contains("a similar value exists: 'peterson'");
}

#[test]
fn compose_file_passes_model_flags_to_launcher() {
    run_launcher("compose --ids 5,2,8 --initiators 8,5")
        .assert_exit_code(0)
        .assert_stdout_contains("--initiators '5,8' --ids '5,2,8'");
    run_launcher("compose -n 3 -a itai-rodeh --seed 7")
        .assert_exit_code(0)
        .assert_stdout_contains("--anonymous --seed 7");
}
