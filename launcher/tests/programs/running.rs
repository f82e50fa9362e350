//! Tests of correct user programs on rings of real processes.

use ringleader_core::algorithm::Kind;
use serde_json::json;

use crate::{
    build_script, create_program_command, format_test_program, run_program,
    support::{self, RunningProcess},
};

#[test]
fn program_message_counts_match_built_in_algorithm() {
    for kind in Kind::ALL.iter().filter(|kind| !kind.can_race()) {
        for ids in ["7", "2,1", "5,2,8,1,9"] {
            let program_result = run_program(
                &format!("run --json --ids {ids}"),
                &format_test_program(&kind.to_string()),
            );
            let program_result = program_result.assert_exit_code(0).parse_json();
            let built_in_result =
                support::run_launcher(&format!("run --json --simulate --ids {ids} -a {kind}"))
                    .parse_json();
            for field in ["leader", "messages", "hops"] {
                assert_eq!(
                    program_result[field], built_in_result[field],
                    "{field} of {kind} on {ids}"
                );
            }
        }
    }
}

#[test]
fn program_hop_count_is_reported_as_timing_dependent_and_check_reports_unit_time() {
    let (program, ring) = (format_test_program("hirschberg-sinclair"), "--ids 5,2,8,1,9");
    for command in ["run", "bench --runs 1"] {
        run_program(&format!("{command} {ring}"), &program)
            .assert_exit_code(0)
            .assert_stdout_contains("hops can depend on timing");
    }
    assert_eq!(
        run_program(&format!("run --json {ring}"), &program).parse_json()["hops_depend_on_timing"],
        true
    );
    let report = crate::check_program(ring, &program);
    let built_in_result =
        support::run_launcher(&format!("run --json --simulate {ring} -a hirschberg-sinclair"))
            .parse_json();
    assert_eq!(
        [&report["messages"], &report["hops"]],
        [&built_in_result["messages"], &built_in_result["hops"]]
    );
}

#[test]
fn identities_of_every_type_round_trip() {
    for (ids, elect, leader) in [
        ("18446744073709551614,18446744073709551615,3", "max", json!(u64::MAX)),
        ("-9223372036854775807,-9223372036854775808", "min", json!(i64::MIN)),
        ("zoë,a\\\\b,<b>", "max", json!("zoë")),
    ] {
        let flags = format!("run --json --ids {ids} --elect {elect}");
        assert_eq!(
            run_program(&flags, &format_test_program("hirschberg-sinclair"))
                .assert_exit_code(0)
                .parse_json()["leader"],
            leader
        );
    }
}

#[test]
fn message_body_is_delivered_verbatim() {
    let body = "[123456789012345678901234567890.10,1e999,null]";
    let program =
        build_script(&format!(r#"send next '{body}'; receive; echo "$body" >&2; decide 1"#));
    run_program("run -n 2", &program)
        .assert_exit_code(0)
        .assert_stderr_contains(&format!("node 2 logs: {body}\n"));
}

#[test]
fn stdin_closes_only_when_no_message_is_in_flight() {
    // All nodes decide immediately; a token then makes 60 hops, across several snapshots.
    let program = build_script(
        r#"decide 1; trap 'echo "closed after $body" >&2; exit 3' EXIT; [ $id = 1 ] && send next 1
        while receive; do [ $body = 60 ] || send next $((body + 1)); done"#,
    );
    let output = run_program("run --json --ids 1,2,3 --delay 5ms", &program).assert_exit_code(0);
    assert_eq!(output.parse_json()["messages"], 60);
    output.assert_stderr_contains("node 1 logs: closed after 60");
}

#[test]
fn non_leader_can_report_leader_later() {
    let program =
        build_script(r#"[ $id = 1 ] || echo '{"type":"decide","elected":false}'; decide 1"#);
    assert_eq!(
        run_program("run --json --ids 1,2", &program).assert_exit_code(0).parse_json()["nodes"][1]
            ["leader"],
        1
    );
}

#[test]
fn startup_is_excluded_from_election_time() {
    let result = run_program("run --json -n 2", &build_script("sleep 2; decide 1"))
        .assert_exit_code(0)
        .parse_json();
    assert!(result["election_ns"].as_u64().unwrap() < 2_000_000_000);
}

#[test]
fn slow_ring_is_not_reported_as_frozen_or_deadlocked() {
    // Node 1 receives no message for 6.4 s, which exceeds its timeout on an idle ring.
    let program = build_script(
        "if [ $id = 1 ]; then send next 1; receive; else receive; sleep 0.4; send next 1; fi
        decide 1",
    );
    run_program("run -n 17 --order ascending --timeout 3s", &program).assert_exit_code(0);
}

#[test]
fn bench_restarts_program_for_each_election() {
    let results = run_program("bench --json -n 3,4 --runs 5", &format_test_program("lelann"))
        .assert_exit_code(0)
        .parse_json();
    let samples = results["results"][1]["samples"].as_array().unwrap();
    assert_eq!(samples.iter().map(|sample| &sample["messages"]).collect::<Vec<_>>(), [16; 5]);
}

/// Starts nodes 2 and 5 with `program`, without a launcher.
pub fn start_nodes_manually(program: &str) -> [RunningProcess; 2] {
    let [first_address, second_address] =
        [support::allocate_address(), support::allocate_address()];
    [(2, first_address, second_address), (5, second_address, first_address)].map(
        |(id, listen, next)| {
            let flags = format!("node --id {id} --listen {listen} --next {next} --timeout 1m");
            RunningProcess::spawn(create_program_command(&flags, program))
        },
    )
}

#[test]
fn manually_started_nodes_run_program() {
    for node in start_nodes_manually(&format_test_program("franklin")) {
        node.wait_for_exit()
            .assert_exit_code(0)
            .assert_stdout_contains("the leader is 2 (sent 4, received 4");
    }
}

#[test]
fn manually_started_node_starts_program_before_listening() {
    let [listen, next] = [support::allocate_address(), support::allocate_address()];
    let flags = format!("node --id 1 --listen {listen} --next {next} --timeout 1m");
    let program = build_script("sleep 0.1; echo warm >&2; receive");
    let mut node = RunningProcess::spawn(create_program_command(&flags, &program));
    assert_eq!(node.wait_for_line("node 1"), "node 1 logs: warm");
    node.wait_for_line("listening");
}

#[test]
fn bench_runs_program_together_with_built_in_algorithms() {
    let flags = "bench -a franklin --ids 5,2,8,1,9 --runs 2 --warmup 0 --json";
    let results =
        run_program(flags, &format_test_program("lelann")).assert_exit_code(0).parse_json();
    let rows = [0, 1].map(|row| &results["results"][row]);
    assert_eq!(rows.map(|row| &row["algorithm"]), ["franklin", "program"]);
    assert_eq!(rows.map(|row| &row["messages"]), [30.0, 25.0]);
}
