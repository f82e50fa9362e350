//! `check --as` accepts and identifies each published variant.

use serde_json::json;

use crate::{check_program, format_test_program, get_criterion, list_criteria, run_program};

/// `program` is an algorithm and its options in `examples/test_program/variants.rs`.
#[track_caller]
fn assert_variant(program: &str, variant: &str) {
    let algorithm = program.split(' ').next().unwrap();
    let report = check_program(
        &format!("--as {algorithm} --budget 0"),
        &format_test_program(&format!("variant {program}")),
    );
    assert_eq!(report["passed"], true, "{program}: {report:#}");
    assert_eq!(report["variant"], variant, "{program}");
    assert_eq!(report["announcement"], program.contains("announces"), "{program}");
}

#[track_caller]
fn assert_variant_with_and_without_announcement(program: &str, variant: &str) {
    assert_variant(program, variant);
    assert_variant(&format!("{program},announces"), variant);
}

#[test]
fn peterson_variant_may_elect_last_active_node() {
    assert_variant_with_and_without_announcement("peterson carrier", "peterson-carrier");
    assert_variant("peterson carrier,full-round,announces", "peterson-carrier-full-round");
    let lynch = format_test_program("variant peterson carrier,full-round");
    let report = check_program("--as peterson --announcement no", &lynch);
    assert_eq!(report["variant"], "peterson-carrier-full-round", "{report:#}");
}

#[test]
fn peterson_variant_may_terminate_when_node_receives_own_identity() {
    assert_variant_with_and_without_announcement("peterson early-end", "peterson-early-end");
}

#[test]
fn peterson_variant_may_notify_winner_by_handover_or_full_round() {
    assert_variant_with_and_without_announcement("peterson handover", "peterson-handover");
    assert_variant("peterson full-round,announces", "peterson-full-round");
}

#[test]
fn franklin_may_send_sequentially_or_concurrently() {
    assert_variant_with_and_without_announcement("franklin in-turn", "franklin");
    assert_variant_with_and_without_announcement("franklin concurrent", "franklin-concurrent");
    assert_variant("franklin concurrent,hasty,announces", "franklin-concurrent");
}

#[test]
fn hirschberg_sinclair_may_drop_probe_or_refuse_it() {
    assert_variant("hirschberg-sinclair drops", "hirschberg-sinclair");
    assert_variant("hirschberg-sinclair gives-up,announces", "hirschberg-sinclair");
    assert_variant("hirschberg-sinclair refusals,announces", "hirschberg-sinclair-refusals");
    assert_variant("hirschberg-sinclair refusals,gives-up", "hirschberg-sinclair-refusals");
}

#[test]
fn chang_roberts_may_keep_participant_flag_if_it_sets_it() {
    assert_variant_with_and_without_announcement("chang-roberts flag", "chang-roberts");
    let program = format_test_program("variant chang-roberts forgets-flag,announces");
    let report = check_program("--as chang-roberts", &program);
    assert_eq!(
        (list_criteria(&report, "fail"), &report["variant"]),
        (vec!["messages"], &json!(null))
    );
}

#[test]
fn variant_fails_as_other_algorithm_or_with_conflicting_flags() {
    for (program, flags) in [
        ("variant peterson early-end,announces", "--as chang-roberts"),
        ("variant peterson carrier,announces", "--as peterson --announcement no"),
        ("variant franklin concurrent", "--as hirschberg-sinclair"),
        ("variant franklin in-turn", "--as franklin --variant franklin-concurrent"),
        ("variant hirschberg-sinclair drops", "--as hirschberg-sinclair --announcement yes"),
        ("hirschberg-sinclair", "--as hirschberg-sinclair --announcement no"),
        ("franklin", "--as franklin --announcement yes"),
        ("peterson", "--as peterson --announcement no"),
        ("chang-roberts", "--as peterson"),
    ] {
        let report = check_program(flags, &format_test_program(program));
        assert_eq!(list_criteria(&report, "fail"), ["messages"], "{program} {flags}");
    }
}

#[test]
fn program_must_match_same_variant_on_every_ring() {
    let program = format_test_program("variant peterson carrier-from-300,announces");
    let report = check_program("--as peterson", &program);
    assert_eq!(
        (list_criteria(&report, "fail"), &report["variant"]),
        (vec!["right-leader"], &json!(null))
    );
    let replay = get_criterion(&report, "right-leader")["failure"]["replay"].as_str().unwrap();
    assert!(replay.contains("--as peterson --variant peterson --announcement yes"), "{replay}");
}

#[test]
fn electing_last_active_node_passes_check_only_with_as_peterson_flag() {
    let program = format_test_program("variant peterson carrier,announces");
    run_program("check --timeout 1m", &program)
        .assert_exit_code(1)
        .assert_stdout_contains("which --as peterson accepts");
    let directory = tempfile::tempdir().unwrap();
    let report_path = directory.path().join("replay.html");
    run_program(
        &format!("check --as peterson --ids 1,2 --report {}", report_path.display()),
        &program,
    )
    .assert_exit_code(0)
    .assert_stdout_contains("with 8 messages and")
    .assert_stdout_contains("The variant is peterson-carrier, with an announcement.");
    assert!(std::fs::read_to_string(report_path).unwrap().contains("leader 2, verified"));
    run_program("check --as peterson --variant franklin", "true")
        .assert_exit_code(2)
        .assert_stderr_contains("peterson-early-end");
}
