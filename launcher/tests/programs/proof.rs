//! On small rings, `check` covers every schedule, and reports that coverage.

use std::{collections::BTreeSet, fs};

use serde_json::json;

use crate::{
    build_script, check_program, format_test_program, get_criterion, list_criteria, run_program,
    run_replay,
};

/// Returns every history of a node on a ring of three, for `relay` in
/// `examples/test_program/planted.rs`. Each side delivers the neighbour's identity and then the
/// other node's, in any interleaving.
fn list_histories() -> BTreeSet<String> {
    let mut histories = BTreeSet::new();
    for own_id in 1..=3 {
        for [prev, next] in
            [[own_id % 3 + 1, (own_id + 1) % 3 + 1], [(own_id + 1) % 3 + 1, own_id % 3 + 1]]
        {
            for order in ["ppnn", "pnpn", "pnnp", "nppn", "npnp", "nnpp"] {
                let mut pending_ids = [vec![next, prev], vec![prev, next]];
                let mut history = own_id.to_string();
                histories.insert(history.clone());
                for side in order.chars() {
                    history +=
                        &format!("{side}{}", pending_ids[usize::from(side == 'n')].pop().unwrap());
                    histories.insert(history.clone());
                }
            }
        }
    }
    histories
}

#[test]
fn check_covers_every_input_history_on_three_node_ring() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let report = check_program(
        "--up-to 3",
        &format_test_program(&format!("planted log={}", log.path().display())),
    );
    assert_eq!(report["exhaustive_up_to"], 3, "{report:#}");
    let log = fs::read_to_string(log).unwrap();
    let actual_histories: BTreeSet<_> = log.lines().map(String::from).collect();
    assert_eq!(list_histories().difference(&actual_histories).collect::<Vec<_>>(), [""; 0]);
}

#[track_caller]
fn assert_crash_detected(history: &str) -> serde_json::Value {
    let report =
        check_program("--up-to 3", &format_test_program(&format!("planted crash={history}")));
    let failure = &get_criterion(&report, "protocol")["failure"];
    let problem = failure["problem"]
        .as_str()
        .unwrap_or_else(|| panic!("the crash on {history} was not detected"));
    assert!(problem.contains(&format!("planted on {history}")), "{problem}");
    assert!(failure["ids"].as_array().unwrap().len() <= 3, "{failure}");
    failure.clone()
}

#[test]
#[ignore = "needs half a minute"]
fn crash_on_any_input_history_of_three_node_ring_is_detected() {
    assert_eq!(list_histories().len(), 111);
    list_histories().iter().for_each(|history| _ = assert_crash_detected(history));
}

#[test]
fn rare_crash_is_reported_with_shortest_run_and_replay() {
    // Node 2 must receive twice from next, so node 3 must first forward the identity of node 1.
    let failure = assert_crash_detected("2n3n1");
    assert_eq!((&failure["ids"], &failure["shortest"]), (&json!([1, 2, 3]), &json!(true)));
    assert_eq!(failure["schedule"], "n1,n2,n1");
    assert_eq!(failure["steps"][0], json!({"step": "start", "position": 0}));
    assert_eq!(failure["steps"][5], json!({"step": "deliver", "position": 1, "from": "next"}));
    run_replay(&failure).assert_exit_code(1).assert_stdout_contains("planted on 2n3n1");
}

#[test]
fn nondeterministic_program_is_sampled_and_not_reported_as_exhaustive() {
    // The PID is the source of nondeterminism, and appears only in the last turn.
    let program = build_script("send next $id; receive; send next $$; decide 1");
    let report = check_program("--up-to 3", &program);
    assert_eq!((&report["random"], &report["exhaustive_up_to"]), (&json!(true), &json!(0)));
    assert!(list_criteria(&report, "pass").contains(&"protocol"), "{report:#}");
}

#[test]
fn intermittent_crash_fails_program() {
    let directory = tempfile::tempdir().unwrap();
    // Several rings start concurrently, and `check` runs only the ring of node 1 twice.
    let marker = directory.path().join("crashed");
    let crash_once = format!("[ $id = 1 ] && mkdir {} 2> /dev/null && exit 3", marker.display());
    let report = check_program(
        "--up-to 1",
        &build_script(&format!("{crash_once}; send next $id; receive; decide $id")),
    );
    assert_eq!(report["random"], true);
    assert!(list_criteria(&report, "fail").contains(&"protocol"), "{report:#}");
}

#[test]
fn invalid_schedule_is_rejected() {
    run_program("check --ids 1,2 --schedule p0,n2", "true")
        .assert_exit_code(2)
        .assert_stderr_contains("0 to 1");
    run_program("check --ids 1,2 --schedule left", "true")
        .assert_exit_code(2)
        .assert_stderr_contains("p0,n2");
}
