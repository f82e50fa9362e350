//! User programs under `run`, `bench` and `check`.

mod check_models;
mod correct;
mod deadlock_page;
mod faults;
mod grading;
mod memory;
mod mistakes;
mod models;
mod optional;
mod proof;
mod python;
mod released_interface;
mod running;
#[path = "../support/mod.rs"]
mod support;
mod variants;

use std::{path::Path, process::Command};

use serde_json::Value;
use support::{
    CompletedProcess, LAUNCHER, RunningProcess, create_launcher_command,
    hosts::create_shell_command,
};

/// Returns the command line that runs `examples/test_program` with `arguments`.
fn format_test_program(arguments: &str) -> String {
    let path = Path::new(LAUNCHER).with_file_name("examples/test_program");
    assert!(path.exists(), "to run these tests alone, first run `cargo build --examples`");
    format!("{} {arguments}", shlex::try_quote(path.to_str().unwrap()).unwrap())
}

fn create_program_command(arguments: &str, program: &str) -> Command {
    let mut command = create_launcher_command(arguments);
    command.args(["--program", program]);
    command
}

fn run_program(arguments: &str, program: &str) -> CompletedProcess {
    RunningProcess::spawn(create_program_command(arguments, program)).wait_for_exit()
}

/// Returns the report of `check --json`. Only a hung program reaches the timeout.
fn check_program(flags: &str, program: &str) -> Value {
    let output = run_program(&format!("check --json --timeout 1m {flags}"), program);
    let report = output.parse_json();
    output.assert_exit_code(if report["passed"] == true { 0 } else { 1 });
    report
}

/// Returns the names of the required criteria that have `verdict`.
fn list_criteria<'a>(report: &'a Value, verdict: &str) -> Vec<&'a str> {
    let criteria = report["criteria"].as_array().unwrap().iter();
    let criteria = criteria.filter(|criterion| criterion["required"] != false);
    criteria
        .filter(|criterion| criterion["verdict"] == verdict)
        .map(|criterion| criterion["name"].as_str().unwrap())
        .collect()
}

fn get_criterion<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["criteria"]
        .as_array()
        .unwrap()
        .iter()
        .find(|criterion| criterion["name"] == name)
        .unwrap()
}

/// Runs the `replay` command of `failure`.
fn run_replay(failure: &Value) -> CompletedProcess {
    RunningProcess::spawn(create_shell_command(failure["replay"].as_str().unwrap())).wait_for_exit()
}

/// Prefixes `code` with a shell library that reads the start line and defines `$id`, `send SIDE
/// BODY`, `receive` (which sets `$body`) and `decide ID`.
fn build_script(code: &str) -> String {
    let library = r#"
        read -r line; id=${line#*'"id":'}; id=${id%%,*}
        send() { printf '{"type":"send","to":"%s","body":%s}\n' "$1" "$2"; }
        decide() { printf '{"type":"decide","leader":%s}\n' "$1"; }
        receive() {
            echo '{"type":"wait","from":"prev"}'
            read -r line || exit 0; body=${line#*'"body":'}; body=${body%?}
        }
    "#;
    format!("{library}{code}")
}
