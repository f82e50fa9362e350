//! Tests which nodes have the `failed` or `deadlocked` state in a failed election's HTML report.

use crate::{build_script, run_program};

/// Returns the positions on the ring 5,2,8,1 that the report shows with `marker`.
fn list_marked_positions(command: &str, code: &str, marker: &str) -> Vec<usize> {
    let directory = tempfile::tempdir().unwrap();
    let report = directory.path().join("page.html");
    run_program(
        &format!("{command} --ids 5,2,8,1 --report {}", report.display()),
        &build_script(code),
    )
    .assert_exit_code(1);
    let report = std::fs::read_to_string(report).unwrap();
    (0..4).filter(|position| report.contains(&format!(r#"[{position},"{marker}"]"#))).collect()
}

#[test]
fn report_assigns_deadlocked_state_to_every_deadlocked_node() {
    for command in ["check", "run"] {
        let code = "case $id in 5|8) receive;; esac; decide 1";
        assert_eq!(list_marked_positions(command, code, "deadlocked"), [0, 2], "{command}");
    }
}

#[test]
fn report_assigns_failed_state_to_faulty_node_but_not_to_blocked_nodes() {
    for command in ["check", "run"] {
        assert_eq!(
            list_marked_positions(command, "[ $id = 8 ] || receive", "failed"),
            [2],
            "{command}"
        );
    }
}
