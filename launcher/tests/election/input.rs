//! Tests of the validation of command-line flags and identity files.

use tempfile::TempDir;

use crate::support::{
    CompletedProcess, RunningProcess, get_node_column, hosts::create_shell_command, run_launcher,
};

fn run_script(directory: &TempDir, script: &str) -> CompletedProcess {
    let mut command = create_shell_command(script);
    command.current_dir(directory);
    RunningProcess::spawn(command).wait_for_exit()
}

#[test]
fn invalid_arguments_are_rejected_before_start() {
    for (flags, cause) in [
        ("run", "specify a ring"),
        ("run -n 0", "1 to 8192 nodes, not 0"),
        ("run -n 8193", "--simulate"),
        ("run -n 99999999999 --simulate", "1 to 4000000 nodes"),
        ("run -n 100000 -a lelann --simulate", "the simulator stops at"),
        ("run --ids 1,2,1", "the identity 1 appears twice"),
        ("run --ids 9,1O,11", "1O is a name"),
        ("run --ids 1,2 -n 3", "-n disagrees"),
        ("run -n 2,3", "only `launcher bench` takes lists"),
        ("run -n 2 --delay 5", "with a unit"),
        ("run --ids-file /no/such/file", "cannot read /no/such/file"),
        ("bench -n 2 --runs 3 --rings 4", "at least as many --runs"),
        ("bench -n 2 --runs 2000000", "at most 1000000"),
        ("compose --standing -n 65", "at most 64 members, not 65"),
        ("node --id 1 --listen 7001 --next a:1", "is not host:port"),
    ] {
        assert_eq!(
            run_launcher(flags).assert_exit_code(2).assert_stderr_contains(cause).stdout,
            ""
        );
    }
}

#[test]
fn wrong_output_extension_is_rejected_before_start() {
    let directory = TempDir::new().unwrap();
    for (flags, expected_extension) in [
        ("run -n 2 --program 'touch ran' --report f.svg", ".html"),
        ("bench -n 2 --program 'touch ran' --report f.csv", ".html"),
        ("bench -n 2 --program 'touch ran' --csv f.xlsx", ".csv"),
        ("check --ids 1,2 --program 'touch ran' --report f.pdf", ".html"),
        ("compose -n 2 -o f.json", ".yml"),
    ] {
        run_script(&directory, &format!("\"$LAUNCHER\" {flags}"))
            .assert_exit_code(2)
            .assert_stderr_contains(expected_extension);
    }
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
    for name in ["f.HTM", "f"] {
        run_script(&directory, &format!("\"$LAUNCHER\" run -n 2 --report {name}"))
            .assert_exit_code(0);
    }
}

#[test]
fn failed_key_write_leaves_no_file() {
    let directory = TempDir::new().unwrap();
    // Simulate a full disk: a file can be created, but writes fail.
    let limit_file_size = "trap '' XFSZ; ulimit -f 0";
    let keygen = "\"$LAUNCHER\" keygen --if-missing ring.key";
    run_script(&directory, &format!("{limit_file_size}; {keygen}"))
        .assert_exit_code(2)
        .assert_stderr_contains("cannot write ring.key");
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
    run_script(&directory, &format!("{keygen}; {limit_file_size}; {keygen}; stat -c %a ring.key"))
        .assert_exit_code(0)
        .assert_stdout_contains("600");
}

#[test]
fn identity_file_accepts_bom_and_crlf_but_requires_utf8() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}# ring\r\n5;2\t \r\n\r\n\"8\", 1 # two\r\n9").unwrap();
    let result = run_launcher(&format!("run --ids-file {} --json", file.path().display()))
        .assert_exit_code(0)
        .parse_json();
    assert_eq!(get_node_column(&result, "id"), [5, 2, 8, 1, 9]);
    std::fs::write(&file, b"1\n2 # \xe9lu").unwrap();
    run_launcher(&format!("run --ids-file {}", file.path().display()))
        .assert_exit_code(2)
        .assert_stderr_contains("line 2 is not UTF-8");
}
