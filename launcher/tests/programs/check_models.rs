//! Tests of `launcher check` with `--initiators`, `--wake`, `--winner` and `--anonymous`.

use serde_json::json;

use crate::{
    build_script, check_program, format_test_program, get_criterion, list_criteria, run_program,
    run_replay,
};

#[test]
fn every_initiator_set_and_wake_set_is_covered() {
    for (flags, kind, expected_count) in [
        ("--initiators", "lelann", 2 * 7),
        ("--initiators", "peterson", 2 * 7),
        ("--wake", "franklin-concurrent", 2 * 7),
        // Of the 49 pairs of sets, 37 have an initiator that wakes spontaneously.
        ("--initiators --wake", "chang-roberts", 2 * 37),
    ] {
        let report =
            check_program(&format!("{flags} --as {kind} --up-to 3"), &format_test_program(kind));
        assert_eq!(list_criteria(&report, "pass").len(), 7, "{report:#}");
        assert_eq!(report["coverage"][2]["covered"], expected_count, "{report:#}");
    }
}

#[test]
fn program_that_ignores_initiator_flag_fails_with_replayable_model() {
    let report =
        check_program("--initiators --up-to 3", &format_test_program("chang-roberts none"));
    let failure = &get_criterion(&report, "right-leader")["failure"];
    assert_eq!(failure["model"], json!(["--initiators=2"]), "{report:#}");
    run_replay(failure)
        .assert_exit_code(1)
        .assert_stdout_contains("the smallest initiator's identity is 2");
}

#[test]
fn check_explores_start_by_message_as_distinct_input_history() {
    let program = build_script("case $line in *woken*) exit 3;; esac; send next $id; decide 1");
    let report = check_program("--wake --up-to 2", &program);
    assert_eq!(get_criterion(&report, "protocol")["failure"]["model"], json!(["--wake=2@0"]));
    assert_eq!(report["random"], false);
}

#[test]
fn winner_any_accepts_any_single_leader() {
    let report = check_program("--winner any --up-to 4", &format_test_program("lelann largest"));
    assert_eq!(
        list_criteria(&report, "pass"),
        ["protocol", "termination", "one-leader", "agreement"]
    );
}

#[test]
fn anonymous_ring_requires_randomness_and_is_only_sampled() {
    let report = check_program("--as itai-rodeh --up-to 5", &format_test_program("itai-rodeh"));
    assert_eq!((&report["passed"], &report["exhaustive_up_to"]), (&json!(true), &json!(0)));
    let always_elected = build_script(r#"echo '{"type":"decide","elected":true}'"#);
    assert_eq!(
        list_criteria(&check_program("--anonymous --up-to 2", &always_elected), "fail")[0],
        "one-leader"
    );
}

#[test]
fn invalid_model_is_rejected() {
    run_program("check --initiators 1,2", "true")
        .assert_exit_code(2)
        .assert_stderr_contains("only with --ids");
    run_program("check --ids 1,2 --wake", "true")
        .assert_exit_code(2)
        .assert_stderr_contains("needs a list");
    run_program("check --ids 1,2 --initiators 3", "true")
        .assert_exit_code(2)
        .assert_stderr_contains("not in the ring");
    run_program("check --anonymous --as franklin", "true")
        .assert_exit_code(2)
        .assert_stderr_contains("compares identities");
}
