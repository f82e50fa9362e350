//! Tests of user programs with the system model flags, and on the simulated network.

use serde_json::json;

use crate::{build_script, run_program, support::get_node_column};

const MODES: [&str; 2] = ["run", "run --simulate"];

/// Node 1 wins immediately, and wakes the others with one circuit of the ring.
const CIRCUIT: &str = r#"
    echo "$line" >&2
    decide 1
    if [ "$id" = 1 ]; then send next 0; receive; else receive; send next 0; fi"#;

#[test]
fn start_line_has_optional_fields_only_with_their_flags() {
    for mode in MODES {
        for (flags, first, second) in [
            ("", "", ""),
            ("--winner any", "", ""),
            ("--initiators 1", r#","initiator":true"#, r#","initiator":false"#),
            ("--wake 1@0", "", r#","woken":true"#),
            ("--known-size", r#","n":2"#, r#","n":2"#),
        ] {
            let format_start_line = |id, extra_fields| {
                format!(r#"{{"type":"start","id":{id},"elect":"min"{extra_fields}}}"#)
            };
            let output = run_program(&format!("{mode} --ids 1,2 {flags}"), &build_script(CIRCUIT))
                .assert_exit_code(0);
            output
                .assert_stderr_contains(&format_start_line(1, first))
                .assert_stderr_contains(&format_start_line(2, second));
        }
    }
}

#[test]
fn winner_any_flag_accepts_leader_without_best_identity() {
    for mode in MODES {
        let flags = format!("{mode} -n 3 --winner any --json");
        let result =
            run_program(&flags, &build_script("decide 2")).assert_exit_code(0).parse_json();
        assert_eq!(result["leader"], 2);
        run_program(&format!("{mode} -n 3"), &build_script("decide 2"))
            .assert_exit_code(1)
            .assert_stderr_contains("it should be 1");
        run_program(&flags, &build_script("decide $id"))
            .assert_exit_code(1)
            .assert_stdout_contains("3 nodes were elected");
        run_program(&flags, &build_script("decide 7"))
            .assert_exit_code(1)
            .assert_stdout_contains("no node was elected");
    }
}

#[test]
fn anonymous_programs_get_reproducible_seeds_and_cannot_specify_leader() {
    let program = build_script(r#"echo "$line" >&2; echo '{"type":"decide","elected":true}'"#);
    let get_start_lines = |mode, seed| {
        let output = run_program(&format!("{mode} -n 3 --anonymous --seed {seed}"), &program);
        let output = output
            .assert_exit_code(1)
            .assert_stderr_contains("3 nodes were elected")
            .assert_stderr_contains(r#""id":null"#);
        let mut lines: Vec<_> = output.stderr.lines().map(String::from).collect();
        lines.sort();
        lines
    };
    assert_eq!(get_start_lines(MODES[0], 1), get_start_lines(MODES[1], 1));
    assert_ne!(get_start_lines(MODES[1], 1), get_start_lines(MODES[1], 2));
    run_program("run -n 1 --anonymous", &build_script("decide 1"))
        .assert_exit_code(1)
        .assert_stderr_contains("the ring is anonymous");
}

#[test]
fn simulated_program_wakes_at_its_round_and_its_phases_are_counted() {
    let program =
        build_script(&format!(r#"echo '{{"type":"show","state":{{"phase":0}}}}'; {CIRCUIT}"#));
    let result = run_program("run --simulate --json --ids 1,2,3 --wake 1@4", &program)
        .assert_exit_code(0)
        .parse_json();
    assert_eq!(get_node_column(&result, "hops"), [7, 5, 6]);
    assert_eq!((&result["rounds"], &result["phase_messages"]), (&json!(7), &json!([3])));
    assert_eq!(
        run_program("run --json -n 3", &program).assert_exit_code(0).parse_json()["phase_messages"],
        json!([3])
    );
}

#[test]
fn simulated_program_has_no_prediction_with_latency_table() {
    let table = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/ibm-cloud-rtt.csv");
    let get_predicted_ns = |flags: &str| {
        let command = format!("run --simulate --json --ids 1,2,3 --delay 1ms {flags}");
        let output = run_program(&command, &build_script(CIRCUIT)).assert_exit_code(0);
        output.parse_json()["predicted_ns"].clone()
    };
    assert_eq!(get_predicted_ns(""), 3_000_000);
    assert_eq!(get_predicted_ns(&format!("--latency '{table}'")), json!(null));
}

#[test]
fn simulator_reports_cause_of_program_failure() {
    for (code, expected) in [
        ("exit 3", "exited with code 3"),
        ("receive", "no message is in flight"),
        ("send next 0; while receive; do send next 0; done", "the messages never stop"),
    ] {
        run_program("run --simulate -n 6", &build_script(code))
            .assert_exit_code(1)
            .assert_stderr_contains(expected);
    }
    run_program("run --simulate -n 1025", "true")
        .assert_exit_code(2)
        .assert_stderr_contains("at most 1024 nodes");
}
