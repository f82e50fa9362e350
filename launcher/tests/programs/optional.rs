//! Tests of the optional criteria, which affect the verdict only with `check --require`.

use serde_json::json;

use crate::{
    check_program, format_test_program, get_criterion, list_criteria, run_program, run_replay,
};

#[test]
fn failure_with_large_identities_fails_only_large_ids_criterion() {
    let program = format_test_program("lelann as-floats");
    let report = check_program("--as lelann", &program);
    assert_eq!((&report["passed"], &report["variant"]), (&json!(true), &json!("lelann")));
    let criterion = get_criterion(&report, "large-ids");
    assert_eq!((&criterion["verdict"], &criterion["required"]), (&json!("fail"), &json!(false)));
    assert_eq!(criterion["failure"]["ids"], json!([i64::MAX - 1, i64::MAX]));
    assert!(
        criterion["failure"]["problem"].as_str().unwrap().contains("does it hold them in floats")
    );

    run_replay(&criterion["failure"])
        .assert_exit_code(1)
        .assert_stdout_contains("are both elected");
    assert_eq!(
        list_criteria(&check_program("--require large-ids", &program), "fail"),
        ["large-ids"]
    );
}

#[test]
fn large_ids_criterion_passes_when_only_messages_criterion_fails() {
    let report = check_program(
        "--as chang-roberts --require large-ids",
        &format_test_program("lelann none"),
    );
    assert_eq!(list_criteria(&report, "fail"), ["messages"]);
    assert_eq!(get_criterion(&report, "large-ids")["verdict"], "pass");
}

#[test]
fn names_leader_and_halts_criteria_affect_verdict_only_with_require_flag() {
    let silent_program = format_test_program("chang-roberts silent");
    run_program("check --ids 2,1", &silent_program)
        .assert_exit_code(0)
        .assert_stdout_contains("names-leader (optional): node 2 does not name the leader, 1")
        .assert_stdout_contains("halts (optional): node 2 still waits");
    for name in ["names-leader", "halts"] {
        assert_eq!(
            list_criteria(
                &check_program(&format!("--ids 2,1 --require {name}"), &silent_program),
                "fail"
            ),
            [name]
        );
    }
    let report =
        check_program("--require large-ids,names-leader,halts", &format_test_program("lelann"));
    assert_eq!(list_criteria(&report, "pass").len(), 8, "{report:#}");
    run_program("check --require speed", "true")
        .assert_exit_code(2)
        .assert_stderr_contains("names-leader");
}

#[test]
#[ignore = "needs Node.js"]
fn javascript_program_with_float_identities_passes_required_criteria() {
    let code = r#"
        const write = (line) => process.stdout.write(JSON.stringify(line) + "\n");
        let me, best;
        require("readline").createInterface(process.stdin).on("line", (text) => {
            const { type, id, body } = JSON.parse(text);
            if (type === "start") me = best = id;
            if (body === me) {
                write({ type: "decide", leader: best });
            } else {
                best = Math.min(best, body ?? me);
                write({ type: "send", to: "next", body: body ?? me });
            }
            write({ type: "wait" });
        });"#;
    let report = check_program("--as lelann", &format!("node -e '{code}'"));
    assert_eq!(list_criteria(&report, "pass").len(), 7, "{report:#}");
    assert_eq!(get_criterion(&report, "large-ids")["verdict"], "fail");
}
