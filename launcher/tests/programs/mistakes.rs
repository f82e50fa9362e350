//! `check` detects common student mistakes, on the smallest ring that reproduces them.

use serde_json::{Value, json};

use crate::{
    build_script, check_program, format_test_program, get_criterion, list_criteria, run_program,
    run_replay,
};

/// Asserts that exactly the criteria `failed` fail, the first with `problem` on the ring `ids`, and
/// that its replay command reproduces `problem`.
#[track_caller]
fn assert_detected(program: &str, failed: &[&str], ids: Value, problem: &str) -> Value {
    let report = check_program("", &format_test_program(program));
    assert_eq!(list_criteria(&report, "fail"), failed, "{report:#}");
    let failure = &get_criterion(&report, failed[0])["failure"];
    assert_eq!(failure["ids"], ids, "{report:#}");
    let actual_problem = failure["problem"].as_str().unwrap();
    assert!(actual_problem.contains(problem), "{actual_problem}");

    run_replay(failure)
        .assert_exit_code(1)
        .assert_stdout_contains(" starts\n")
        .assert_stdout_contains(problem);
    report
}

const NO_LEADER: [&str; 3] = ["one-leader", "right-leader", "agreement"];

#[test]
fn string_comparison_of_numbers_is_detected() {
    let problem = "node 1000 is elected, but the smallest identity is 300";
    let report = assert_detected("lelann as-text", &["right-leader"], json!([300, 1000]), problem);
    // In string order, 10 sorts before 9 but never before 1.
    assert!(report.to_string().contains("does it compare them as text"));
}

#[test]
fn zero_treated_as_none_is_detected() {
    assert_detected("lelann zero-is-none", &NO_LEADER, json!([0, 1]), "no node is elected");
}

#[test]
fn hard_coded_minimum_identity_is_detected() {
    assert_detected("lelann one-wins", &NO_LEADER, json!([0]), "no node is elected");
}

#[test]
fn electing_maximum_instead_of_minimum_is_detected() {
    let report =
        assert_detected("lelann largest", &["right-leader"], json!([1, 2]), "node 2 is elected");
    assert!(report.to_string().contains("is it meant for --elect max?"));
}

#[test]
fn dropping_awaited_identities_is_detected() {
    let problem = "node 2 waits, undecided, and no message is in flight. Did node 1 exit";
    let report = assert_detected("lelann drops-worse", &["termination"], json!([1, 2]), problem);
    assert_eq!(list_criteria(&report, "pass"), ["protocol", "one-leader", "right-leader"]);
}

#[test]
fn unforwarded_announcement_is_detected() {
    let failed = ["termination", "one-leader", "right-leader"];
    assert_detected("chang-roberts keeps-end", &failed, json!([1, 2]), "node 1 waits, undecided");
}

#[test]
fn infinitely_forwarded_announcement_fails_only_termination_criterion() {
    let problem = "the messages never stop";
    let report =
        assert_detected("chang-roberts endless-end", &["termination"], json!([1]), problem);
    assert_eq!(list_criteria(&report, "pass").len(), 4);
}

#[test]
fn deciding_on_first_better_identity_is_detected() {
    let problem = "node 1 names 1 as the leader, but node 3 names 2";
    assert_detected("chang-roberts names-the-first", &["agreement"], json!([1, 2, 3]), problem);
}

#[test]
fn bug_specific_to_two_node_ring_is_detected() {
    let program = "franklin-at-once same-neighbours-mean-alone";
    let report =
        assert_detected(program, &NO_LEADER, json!([1, 2]), "nodes 1 and 2 are both elected");
    let get_count = |field| get_criterion(&report, "one-leader")[field].as_u64().unwrap();
    assert!(get_count("held") > get_count("broken"), "{report:#}");
    for ids in ["1", "1,2,3", "1,3,2", "1,3,2,4"] {
        assert_eq!(
            check_program(&format!("--ids {ids}"), &format_test_program(program))["passed"],
            true
        );
    }
}

#[test]
fn schedule_dependent_bug_is_detected() {
    let program = format_test_program("lelann-both-ways leaves-early");
    let report = check_program("", &program);
    let failure = &get_criterion(&report, "termination")["failure"];
    let ids = failure["ids"].to_string().replace(['[', ']'], "");
    assert_eq!(ids.split(',').count(), 3, "{report:#}");
    assert_eq!(check_program(&format!("--ids {ids}"), &program)["passed"], true);

    assert_eq!(failure["shortest"], true);
    let schedule = failure["schedule"].as_str().unwrap();
    let replay = format!("check --timeout 1m --trace --ids {ids} --schedule {schedule}");
    let get_trace = || {
        let output = run_program(&replay, &program)
            .assert_exit_code(1)
            .assert_stdout_contains(failure["problem"].as_str().unwrap());
        output.stdout.lines().filter(|line| line.starts_with("hop")).collect::<Vec<_>>().join("\n")
    };
    assert!(get_trace().contains("receives"));
    assert_eq!(get_trace(), get_trace());
}

#[test]
fn program_that_fails_to_start_passes_no_criterion() {
    let report = check_program("--as lelann", "echo 'no such module' >&2; exit 1");
    assert_eq!(list_criteria(&report, "fail"), ["protocol"]);
    assert_eq!(list_criteria(&report, "untested").len(), 6);
    assert!(report.to_string().contains("Its stderr ends: no such module"));
    assert_eq!(list_criteria(&check_program("--as lelann", "true"), "pass").len(), 0);
}

#[test]
fn check_stops_after_three_timeouts() {
    let report =
        run_program("check --json --timeout 50ms", "sleep 1000").assert_exit_code(1).parse_json();
    assert_eq!(report["elections"], 3);
    assert_eq!(list_criteria(&report, "fail"), ["protocol"]);
    assert_eq!(list_criteria(&report, "pass").len(), 0);
}

#[test]
fn check_over_time_limit_passes_no_criterion() {
    let output = run_program("check --json --timeout 1m --time-limit 50ms", "sleep 1000")
        .assert_exit_code(1);
    assert_eq!(list_criteria(&output.parse_json(), "untested").len(), 5);
    output.assert_stdout_contains("too slow to check within the --time-limit, 50ms");
}

#[test]
fn replay_escapes_log_and_writes_html_report() {
    let directory = tempfile::tempdir().unwrap();
    let report = directory.path().join("replay.html");
    let program = build_script(r"printf '\033[2J<script>alert(1)\n' >&2; send next $id; receive");
    let output =
        run_program(&format!("check --ids 2,5 --trace --report {}", report.display()), &program)
            .assert_exit_code(1)
            .assert_stdout_contains(r"node 5 logs: \u{1b}[2J<script>")
            .assert_stdout_contains("node 2 exited without deciding, after receiving 5 from prev");
    assert!(!output.stdout.contains('\u{1b}'));
    let report = std::fs::read_to_string(report).unwrap();
    assert!(report.contains("alert(1)") && !report.contains("<script>alert"));
}

#[test]
fn printed_replay_of_multiline_program_runs() {
    let output = run_program("check --up-to 2 --timeout 1m", &build_script("decide $id"))
        .assert_exit_code(1);
    let command = output.stdout.lines().find_map(|line| line.strip_prefix("  To watch it: "));
    let replayed = run_replay(&serde_json::json!({ "replay": command.unwrap() }));
    replayed.assert_exit_code(1).assert_stdout_contains("nodes 1 and 2 are both elected");
}
