//! Size limits. Each launcher runs under a memory limit, and aborts if it exceeds it.

use std::{fs::File, process::Stdio};

use crate::{
    build_script, create_program_command, format_test_program, get_criterion,
    support::{CompletedProcess, RunningProcess, limit_memory},
};

/// Defines `$large`, a body of 16,000 bytes, and `burst COUNT`, which sends it COUNT times.
const LARGE_MESSAGES: &str = r#"
    large=\"$(printf '%016000d' 0)\"
    burst() { yes "$(send next "$large")" | head -n "$1"; }
"#;
/// Defines `show_many`, which writes 990 `show` lines of 2.5 KB.
const LARGE_STATES: &str = r#"
    value=$(printf '%0150d' 0)
    for name in a b c d e f g h; do state="$state,\"$name$value\":\"$value\""; done
    show_many() { yes "{\"type\":\"show\",\"state\":{${state#,}}}" | head -n 990; }
"#;

fn build_program(code: &str) -> String {
    build_script(&format!("{LARGE_MESSAGES}{LARGE_STATES}{code}"))
}

fn run_limited(arguments: &str, program: &str, mebibytes: u32) -> CompletedProcess {
    let command = create_program_command(&format!("{arguments} --timeout 1m"), program);
    RunningProcess::spawn(limit_memory(&command, mebibytes)).wait_for_exit()
}

#[test]
fn output_of_one_turn_has_size_limit() {
    let program = build_program("while :; do burst 990; receive; done");
    let message = "sent over 4 MiB of messages with no";
    for command in ["run --simulate -n 128", "run -n 2"] {
        run_limited(command, &program, 100).assert_exit_code(1).assert_stderr_contains(message);
    }
    run_limited("check --ids 1,2", &program, 100)
        .assert_exit_code(1)
        .assert_stdout_contains(message);
}

#[test]
fn unread_messages_of_simulated_ring_have_size_limit() {
    let program = build_program("while :; do burst 250; receive; done");
    let output = run_limited("run --simulate -n 128", &program, 150);
    output
        .assert_exit_code(1)
        .assert_stderr_contains("the ring holds over 64 MiB of unread messages");
}

#[test]
fn unread_messages_of_one_node_have_size_limit() {
    // Node 2 sends 32 MB to node 3, which never reads from `prev`.
    let program = build_program(
        r#"case $id in
            1) yes "$(send next 0)" | head -n 8;;
            2) while receive; do burst 250; done;;
        esac
        echo '{"type":"wait","from":"next"}'; read -r line"#,
    );
    for command in ["run --simulate", "run"] {
        let output = run_limited(&format!("{command} -n 12 --order ascending"), &program, 100);
        output
            .assert_exit_code(1)
            .assert_stdout_contains("node 3 left 16 MiB of messages from prev unread");
    }
}

#[test]
fn infinite_stream_of_large_messages_fails_termination_criterion() {
    let output = run_limited("check --json --up-to 4", &format_test_program("large endless"), 400)
        .assert_exit_code(1);
    let report = output.parse_json();
    let problem = get_criterion(&report, "termination")["failure"]["problem"].as_str().unwrap();
    assert!(problem.contains("over 2 MiB, the limit for a ring of 1"), "{problem}");
    assert!(report["stopped"].is_null(), "{report}");
}

#[test]
fn correct_program_with_large_messages_passes_check_within_history_size_limit() {
    let report = run_limited("check --json --up-to 8", &format_test_program("large lelann"), 300)
        .assert_exit_code(0)
        .parse_json();
    assert_eq!(report["exhaustive_up_to"], 0, "full histories allow no proof: {report}");
}

#[test]
fn trace_has_size_limit() {
    // This program writes 330 MB of `show` lines.
    let program =
        build_program("for turn in $(seq 120); do show_many; send next 0; receive; done; decide 1");
    for command in ["run --simulate", "run", "check"] {
        let directory = tempfile::tempdir().unwrap();
        let [log, report_path] = ["stderr", "page.html"].map(|name| directory.path().join(name));
        let flags = format!("--ids 1 --timeout 1m --trace --report {}", report_path.display());
        let mut command =
            limit_memory(&create_program_command(&format!("{command} {flags}"), &program), 450);
        command.stdout(Stdio::null()).stderr(File::create(&log).unwrap());
        let exit_code = RunningProcess::spawn_without_capture(command).wait_for_exit_code();
        let log = std::fs::read_to_string(log).unwrap();
        assert_eq!(exit_code, Some(0), "{log}");
        assert!(log.contains("the trace was truncated"), "{log}");
        assert!(
            std::fs::read_to_string(report_path).unwrap().contains("too many events to replay")
        );
    }
}

#[test]
fn check_without_trace_discards_show_lines() {
    let program =
        build_program("for turn in $(seq 30); do show_many; send next 0; receive; done; decide 1");
    run_limited("check --ids 1", &program, 60).assert_exit_code(0);
}

#[test]
fn excessive_long_log_lines_are_discarded() {
    let program = build_program(r#"yes "$large" | head -n 12000 >&2; decide 1"#);
    let output = run_limited("run --simulate -n 1", &program, 60).assert_exit_code(0);
    assert!(output.stderr.len() < 2_100_000, "{} bytes of log", output.stderr.len());
}
