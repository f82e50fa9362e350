//! Oversized and malformed input files, read under a memory limit.

use std::fs::{self, File};

use tempfile::NamedTempFile;

use crate::support::{CompletedProcess, RunningProcess, hosts::create_shell_command};

const LATENCY: &str = "run --simulate --latency";
const HOSTS: &str = "run --ssh-command false --hosts";

/// Runs the launcher with `path` as its last argument, and at most 200 MiB of data memory.
fn run_with_memory_limit(arguments: &str, path: &str) -> CompletedProcess {
    let script = format!("ulimit -d {}; exec \"$LAUNCHER\" {arguments} {path}", 200 << 10);
    RunningProcess::spawn(create_shell_command(&script)).wait_for_exit()
}

fn run_on_text(arguments: &str, text: &str) -> CompletedProcess {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    run_with_memory_limit(arguments, file.path().to_str().unwrap())
}

#[test]
fn every_input_file_has_size_limit() {
    let file = NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    // The file is sparse, so it takes no disk space.
    File::create(path).unwrap().set_len(300 << 20).unwrap();
    for (arguments, limit) in [
        (LATENCY, "32 MiB"),
        (HOSTS, "16 MiB"),
        ("run --ids-file", "16 MiB"),
        ("status", "1 MiB"),
        ("run -n 1 --key-file", "4 KiB"),
    ] {
        // A device has no size to check in advance.
        for path in [path, "/dev/zero"] {
            let expected = format!("{path} is over the limit of {limit}");
            run_with_memory_limit(arguments, path)
                .assert_exit_code(2)
                .assert_stderr_contains(&expected);
        }
    }
    run_with_memory_limit("run --simulate --ids-file", path)
        .assert_exit_code(2)
        .assert_stderr_contains("limit of 256 MiB");
}

#[test]
fn oversized_content_is_rejected_within_memory_limit() {
    let one_line = "1,".repeat(7 << 20);
    let wide_rows = format!("{}\n", "1,".repeat(20_000)).repeat(200);
    let inherited_arguments =
        format!("[g]\nn[1:8000]\n[g:vars]\nansible_ssh_args={}", "a ".repeat(100_000));
    let inherited_user = format!("[g]\nn[1:8000]\n[g:vars]\nansible_user={}", "a".repeat(100_000));
    for (arguments, text, expected) in [
        (LATENCY, &one_line, "line 1 is over the limit of 1 MiB"),
        (LATENCY, &"1\n".repeat(15 << 20), "over 1000000 lines"),
        (LATENCY, &wide_rows, "at most 500 sites"),
        (HOSTS, &one_line, "line 1 is over the limit of 1 MiB"),
        (HOSTS, &inherited_arguments, "ssh arguments of all hosts are over the limit of 4 MiB"),
        (HOSTS, &inherited_user, "user name is over 256 bytes"),
        ("run --ids-file", &one_line, "at most 8192 nodes"),
    ] {
        run_on_text(arguments, text).assert_exit_code(2).assert_stderr_contains(expected);
    }
}

#[test]
fn yaml_aliases_and_nesting_are_bounded() {
    let (mut in_variables, mut in_groups) =
        ("all:\n vars:\n  v0: &v0 [x]\n".to_string(), "v0: &v0 {hosts: {a: }}\n".to_string());
    for level in 1..12 {
        let alias = format!("*v{}", level - 1);
        let children: Vec<_> = (0..9).map(|index| format!("g{level}_{index}: {alias}")).collect();
        in_variables += &format!("  v{level}: &v{level} [{}]\n", vec![alias; 9].join(","));
        in_groups += &format!("v{level}: &v{level} {{children: {{{}}}}}\n", children.join(", "));
    }
    let hosts: String = (0..8000).map(|index| format!("  n{index}: {{address: *s}}\n")).collect();
    let long_scalar = format!("all:\n vars:\n  s: &s {}\n hosts:\n{hosts}", "a".repeat(500_000));
    let deep = "{children: {g: ".repeat(10_000);
    let many_nodes = format!("all:\n hosts:\n{}", "  a:\n".repeat(3_000_000));
    for text in [in_variables, in_groups, long_scalar, format!("all: {deep}"), many_nodes] {
        run_on_text(HOSTS, &text)
            .assert_exit_code(2)
            .assert_stderr_contains("too large or too deep");
    }
}

#[test]
fn maximum_size_latency_table_is_parsed_in_long_format() {
    let format_pair = |index| format!("site-{},site-{},20\n", index / 500, index % 500);
    let pairs: String = (0..500 * 500).map(format_pair).collect();
    let arguments = "run --simulate -a lelann --json --latency";
    let result = run_on_text(arguments, &format!("from,to,rtt_ms\n{pairs}"))
        .assert_exit_code(0)
        .parse_json();
    let predicted_ms = (result["predicted_ns"].as_f64().unwrap() / 1e6).round();
    assert_eq!(predicted_ms, 500.0 * 10.0);
}
