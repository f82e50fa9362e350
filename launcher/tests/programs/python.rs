//! The Python helper, starter and worked example, as a student would use them.

use serde_json::json;

use crate::{
    create_program_command, get_criterion, list_criteria,
    support::{CompletedProcess, RunningProcess},
};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/python");

fn run_python_file(arguments: &str, file: &str) -> CompletedProcess {
    // Prefer Debian's Python, since a version manager's shim is slow to start.
    let path = format!("/usr/bin:{}", std::env::var("PATH").unwrap());
    let mut command = create_program_command(arguments, &format!("python3 {file}"));
    command.current_dir(EXAMPLES).env("PATH", path).env("PYTHONPATH", EXAMPLES);
    command.env_remove("PYTHONUNBUFFERED").env("PYTHONDONTWRITEBYTECODE", "1");
    RunningProcess::spawn(command).wait_for_exit()
}

fn run_python_code(arguments: &str, code: &str) -> CompletedProcess {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, code).unwrap();
    run_python_file(arguments, file.path().to_str().unwrap())
}

#[test]
#[ignore = "needs python3"]
fn python_example_passes_check_as_lelann() {
    run_python_file("check --as lelann --timeout 1m", "lelann.py").assert_exit_code(0);
    let result = run_python_file("run --json --ids a,zoë,m --elect max", "lelann.py")
        .assert_exit_code(0)
        .parse_json();
    assert_eq!((&result["leader"], &result["messages"]), (&json!("zoë"), &json!(9)));
}

#[test]
#[ignore = "needs python3"]
fn python_starter_program_behaves_as_documented() {
    run_python_file("run --ids 2,1", "starter.py")
        .assert_exit_code(0)
        .assert_stderr_contains("node 2 logs: the node before me is 1");
    let report =
        run_python_file("check --json --timeout 1m", "starter.py").assert_exit_code(1).parse_json();
    assert_eq!(list_criteria(&report, "pass"), ["protocol", "termination"]);
    assert_eq!(get_criterion(&report, "one-leader")["failure"]["ids"], json!([1, 3, 2]));
}

#[test]
#[ignore = "needs python3"]
fn race_is_detected_only_under_uneven_schedule() {
    run_python_file("check --ids 1,3,2 --timeout 1m", "race.py").assert_exit_code(0);
    let output = run_python_file("check --up-to 3 --timeout 1m", "race.py").assert_exit_code(1);
    output
        .assert_stdout_contains("On the ring 1,3,2, when some messages are slower")
        .assert_stdout_contains("The shortest run");
}

#[test]
#[ignore = "needs python3"]
fn helper_relays_after_deciding_and_redirects_prints_to_log() {
    let code = "print('before the import')
import os
from ring import *
os.system('echo from a child')
decide(me if me == 1 else None)
if me == 1:
    send(PREV, 2**100)
while True:
    side, body = receive_any()
    print(side, body == 2**100)
    if me != 1:
        send(opposite(side), body)
";
    let output = run_python_code("run -n 3", code)
        .assert_exit_code(0)
        .assert_stderr_contains("node 1 logs: next True");
    output
        .assert_stderr_contains("logs: from a child")
        .assert_stderr_contains("logs: before the import");
}

#[test]
#[ignore = "needs python3"]
fn errors_report_line_in_user_program() {
    for (code, expected) in [
        ("send('left', me)", "line 2, in <module> | send('left', me) | ValueError: a side is"),
        ("send(NEXT, {1, 2})", "line 2, in <module> | send(NEXT, {1, 2}) | TypeError"),
        ("decide(me); 1 / 0", "ZeroDivisionError"),
        (
            "import resource; bytearray(resource.getrlimit(resource.RLIMIT_DATA)[0])",
            "It may have run out of memory",
        ),
        ("while True: pass", "line 2, in <module> | while True: pass | KeyboardInterrupt"),
    ] {
        run_python_code("run -n 1 --timeout 3s", &format!("from ring import *\n{code}\n"))
            .assert_exit_code(1)
            .assert_stderr_contains(expected);
    }
}

#[test]
#[ignore = "needs python3"]
fn missing_flush_is_diagnosed() {
    let code = "import sys\nfor line in sys.stdin:\n    print('{\"type\": \"wait\"}')\n";
    run_python_code("run -n 1 --timeout 3s", code)
        .assert_exit_code(1)
        .assert_stderr_contains("flush=True");
}

#[test]
#[ignore = "needs python3"]
fn anonymous_example_elects_same_node_over_tcp_and_simulated() {
    let [real, simulated] = ["", "--simulate --schedule 2"].map(|mode| {
        let flags = format!("run --json -n 4 --anonymous --known-size --seed 1 {mode}");
        let result = run_python_file(&flags, "itai_rodeh.py").assert_exit_code(0).parse_json();
        [result["leader"].clone(), result["phase_messages"].clone()]
    });
    assert_eq!(real, simulated);
}
