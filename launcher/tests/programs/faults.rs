//! A faulty program on a real ring is reported with its node and cause, and leaks no process.

use crate::{
    build_script, check_program, create_program_command, list_criteria, run_program,
    running::start_nodes_manually,
    support::{RunningProcess, Signal, is_running, send_signal, wait_until},
};

/// Returns a script in which node 5 runs `code` after it receives node 2's message.
fn build_faulty_script(code: &str) -> String {
    build_script(&format!("send next $id; receive; if [ $id = 5 ]; then {code}; fi; decide 2"))
}

#[test]
fn each_fault_reports_node_and_cause() {
    for (code, expected) in [
        (
            "echo oops >&2; printf 'at line 9' >&2; exit 3",
            "node 5 crashed after receiving 2 from prev: its program exited with code 3. \
             Its stderr ends: oops | at line 9",
        ),
        (
            "kill -SEGV $$",
            "node 5 crashed after receiving 2 from prev: its program was killed by SIGSEGV",
        ),
        ("exec no-such-interpreter", "The command was not found"),
        ("exit 0", "node 5 exited without deciding, after receiving 2 from prev"),
        ("decide 5", "node 5 decided twice: first that it is elected, then that it is not"),
        (r"printf 'got \033[2J\n'", r"line 3 of its output, `got \u{1b}[2J`, is not a JSON object"),
        (r"printf '\377\n'", "is not UTF-8"),
        ("send left 1", r#"has a "to" that is neither "prev" nor "next""#),
        ("while :; do printf xxxxxxxxxxxxxxxx; done", "is over 16 KiB long"),
        (r#"printf '{"type":"wait"}\n{"type":"wait"}\n'"#, "line 4 of its output"),
        ("while :; do send next 1; done", "node 5 floods the ring after receiving 2 from prev"),
        ("while :; do echo; done", "over 1000 lines with no `wait`"),
        ("receive", "node 5 waits, undecided, and no message is in flight. Did node 2 exit"),
    ] {
        // Each of these faults must be detected without the timeout.
        let output = run_program("run --ids 2,5 --timeout 1h", &build_faulty_script(code))
            .assert_exit_code(1);
        assert!(output.stderr.contains(expected), "{code}:\n{}", output.stderr);
        assert!(!(output.stdout + &output.stderr).contains('\u{1b}'));
    }
}

#[test]
fn endlessly_forwarded_messages_are_stopped() {
    for relay in ["send next $body", "send next $body; send next $body"] {
        let program =
            build_script(&format!("decide 1; send next 7; while receive; do {relay}; done"));
        run_program("run -n 3 --timeout 1h", &program)
            .assert_exit_code(1)
            .assert_stdout_contains("the messages never stop: there have been over 400")
            .assert_stderr_contains("most recently 7 to next in line");
    }
}

#[test]
fn deadlock_is_reported_by_all_manually_started_nodes() {
    for node in start_nodes_manually(&build_script("send prev $id; receive")) {
        node.wait_for_exit()
            .assert_exit_code(1)
            .assert_stdout_contains(
                "nodes 2 and 5 both wait, undecided, and no message is in flight",
            )
            .assert_stdout_contains("Node 2 waits on prev, while a message from next is unread");
    }
}

#[test]
fn hung_program_is_reported_with_likely_cause_and_not_as_unresponsive_node() {
    let cases = [
        ("read -r line; decide 2; exit", "It seems not to flush stdout"),
        ("read -r line; exit", r#"without first writing {"type":"wait"}"#),
        (r#"printf '{"type":"wait"}'; read -r line"#, "has no newline"),
        ("sleep 1000", "It may be in an endless loop, or asleep"),
    ];
    let start_program = |code| {
        RunningProcess::spawn(create_program_command(
            "run --ids 2,5 --timeout 3s",
            &build_faulty_script(code),
        ))
    };
    for (process, expected) in cases.map(|(code, expected)| (start_program(code), expected)) {
        let output = process.wait_for_exit().assert_exit_code(1).assert_stderr_contains(expected);
        let hang = "node 5 hung after receiving 2 from prev: line 3 of its output did not come";
        assert!(output.stderr.contains(hang) && !output.stderr.contains("frozen"), "{output:?}");
    }
}

#[test]
fn program_must_exit_when_stdin_closes() {
    let program = build_script(r#"decide 1; echo '{"type":"wait"}'; sleep 1000"#);
    run_program("run -n 1 --timeout 3s", &program)
        .assert_exit_code(1)
        .assert_stdout_contains("node 1 did not exit within 3s");
}

#[test]
fn excessive_logging_is_truncated() {
    let output = run_program("run -n 1", &build_script("yes | head -n 300000 >&2; decide 1"))
        .assert_exit_code(0);
    assert_eq!(output.stderr.matches("node 1 logs: y\n").count(), 1000);
    output.assert_stderr_contains("the log is cut after 1000 lines");
}

#[test]
fn program_memory_limit_is_enforced() {
    let output =
        run_program("run -n 1", &build_script("ulimit -d >&2; decide 1")).assert_exit_code(0);
    let limit_kib = output.stderr.trim().strip_prefix("node 1 logs: ").unwrap().parse::<u64>();
    assert!(limit_kib.is_ok_and(|kib| kib >= 1 << 20), "{output:?}");
}

/// Starts a child in a new session and a grandchild, and logs their PIDs, its own and its parent's.
const SPAWN_DESCENDANTS: &str = r#"setsid sleep 1000 & child=$!
    grandchild=$(sleep 1000 >/dev/null & echo $!); echo "pids $$ $child $grandchild $PPID" >&2"#;

fn parse_pids(line: &str) -> Vec<u32> {
    let pids = line.split_once("pids ").unwrap().1.split(' ');
    pids.map(|pid| pid.parse().unwrap()).collect()
}

fn wait_until_exited(pids: &[u32]) {
    wait_until("all the processes have exited", || {
        (!pids.iter().any(|&pid| is_running(pid))).then_some(())
    });
}

#[test]
fn leaked_child_processes_are_reported_and_killed() {
    let program = build_script(&format!("{SPAWN_DESCENDANTS}; decide 1"));
    let output = run_program("run -n 1", &program)
        .assert_exit_code(1)
        .assert_stdout_contains("node 1 left a child process behind");
    assert!(!parse_pids(output.stderr.lines().next().unwrap()).into_iter().any(is_running));
    assert_eq!(list_criteria(&check_program("--ids 1", &program), "fail"), ["protocol"]);
}

#[test]
fn descendants_exit_when_launcher_gets_any_stop_signal() {
    let program = build_script(&format!("trap '' INT TERM HUP; {SPAWN_DESCENDANTS}; sleep 1000"));
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let mut launcher =
            RunningProcess::spawn(create_program_command("run -n 2 --timeout 1h", &program));
        let pids = [(); 2].map(|()| parse_pids(&launcher.wait_for_line("pids "))).concat();
        assert!(pids.iter().all(|&pid| is_running(pid)));
        send_signal(launcher.pid(), signal);
        assert!(!launcher.wait_for_exit().stderr.contains("frozen"));
        wait_until_exited(&pids);
    }
}

#[test]
fn descendants_exit_when_node_is_killed() {
    let [mut killed_node, other] = start_nodes_manually(&build_script(&format!(
        "send next 1; receive; {SPAWN_DESCENDANTS}; sleep 1000"
    )));
    let pids = parse_pids(&killed_node.wait_for_line("pids "));
    send_signal(killed_node.pid(), Signal::KILL);
    wait_until_exited(&pids);
    other.wait_for_exit().assert_exit_code(1);
}

#[test]
fn descendants_exit_when_check_is_killed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let program = build_script(&format!(
        "{{ {SPAWN_DESCENDANTS}; }} 2>{}; sleep 1000",
        file.path().display()
    ));
    let checker =
        RunningProcess::spawn(create_program_command("check --ids 1 --timeout 1h", &program));
    let pids = wait_until("the program has logged its PIDs", || {
        Some(parse_pids(std::fs::read_to_string(file.path()).ok()?.strip_suffix('\n')?))
    });
    send_signal(checker.pid(), Signal::KILL);
    wait_until_exited(&pids);
}
