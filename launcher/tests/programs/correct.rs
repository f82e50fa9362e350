//! `check` passes correct programs, and distinguishes the algorithms.

use ringleader_core::algorithm::Kind;

use crate::{check_program, format_test_program, list_criteria, run_program, support};

#[test]
fn each_algorithm_passes_check_with_matching_as_flag() {
    for (&kind, elect) in Kind::ALL.iter().zip(["min", "max"].iter().cycle()) {
        let report = check_program(
            &format!("--as {kind} --elect {elect}"),
            &format_test_program(&kind.to_string()),
        );
        assert_eq!(list_criteria(&report, "pass").len(), 7, "{report:#}");
        assert_eq!(report["announcement"], kind.info().announces_leader);
        assert_eq!(report["variant"], kind.info().name);
        // Schedules are searched only where they can affect the result.
        let (up_to, states) = (&report["exhaustive_up_to"], &report["coverage"][2]["states"]);
        assert!(up_to == 4 || (up_to == 3 && states != 0), "{report:#}");
        assert!(states != 0 || !kind.info().depends_on_timing, "{kind}");
    }
}

#[test]
fn each_algorithm_fails_check_with_mismatched_as_flag() {
    for &kind in Kind::ALL {
        // Concurrent Franklin is also a variant of Franklin.
        let is_variant = |other| (kind, other) == (Kind::FranklinConcurrent, Kind::Franklin);
        for other in Kind::ALL.iter().filter(|&&other| other != kind && !is_variant(other)) {
            // One of the rings of a full check is enough to show that it fails.
            let ids: Vec<_> = (1..=32).map(|id| id.to_string()).collect();
            let flags = format!("--as {other} --ids {}", ids.join(","));
            let report = check_program(&flags, &format_test_program(&kind.to_string()));
            let failed = list_criteria(&report, "fail");
            assert!(!failed.is_empty(), "{kind} passed as {other}");
            assert!(
                failed.iter().all(|name| ["direction", "messages"].contains(name)),
                "{failed:?}"
            );
        }
    }
}

#[test]
fn leader_announcement_is_optional() {
    for (program, kind, announces) in [
        ("lelann announces", "lelann", true),
        ("chang-roberts remembers", "chang-roberts", true),
        ("chang-roberts silent", "chang-roberts", false),
        ("franklin-at-once none", "franklin", true),
    ] {
        let report = check_program(&format!("--as {kind}"), &format_test_program(program));
        assert_eq!(report["passed"], true, "{report:#}");
        assert_eq!(report["announcement"], announces);

        let other = if announces { "no" } else { "yes" };
        let flags = format!("--as {kind} --announcement {other} --ids 2,1,3");
        assert_eq!(
            list_criteria(&check_program(&flags, &format_test_program(program)), "fail"),
            ["messages"]
        );
    }
}

#[test]
fn unlisted_variants_pass_correctness_but_fail_algorithm_criteria() {
    for (program, kind, failed) in [
        ("lelann backwards", "lelann", &["direction"][..]),
        ("lelann-both-ways none", "lelann", &["direction", "messages"]),
        ("lelann announces-if-odd", "lelann", &["messages"]),
    ] {
        let report = check_program(&format!("--as {kind}"), &format_test_program(program));
        assert_eq!(list_criteria(&report, "fail"), failed, "{program}");
        assert_eq!(list_criteria(&report, "pass").len(), 7 - failed.len(), "{program}");
    }
}

#[test]
fn check_without_as_flag_prints_five_criteria() {
    run_program("check --timeout 1m", &format_test_program("lelann backwards"))
        .assert_exit_code(0)
        .assert_stdout_contains("right-leader  pass")
        .assert_stdout_contains("Passed: 5 of 5 criteria are met.");
}

#[test]
fn invalid_arguments_are_rejected() {
    support::run_launcher("check").assert_exit_code(2).assert_stderr_contains("--program");
    run_program("check --as bully", "true")
        .assert_exit_code(2)
        .assert_stderr_contains("chang-roberts");
    run_program("check --trace", "true").assert_exit_code(2).assert_stderr_contains("--ids");
    run_program("check --ids 1,2,1", "true")
        .assert_exit_code(2)
        .assert_stderr_contains("appears twice");
}
