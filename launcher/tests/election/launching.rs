//! Failure handling in a launcher and its local nodes.

use std::fs;

use crate::support::{
    RunningProcess, Signal, get_node_column, hosts::create_shell_command, is_running, run_launcher,
    send_signal, start_launcher, wait_for_node_pids, wait_until,
};

/// Arguments for an election that outlasts any test.
const ENDLESS_ELECTION: &str = "run --ids 5,2,8,1,9 --delay 1h";

fn wait_until_exited(pids: &[u32]) {
    wait_until("the nodes have exited", || (!pids.iter().copied().any(is_running)).then_some(()));
}

#[test]
fn killed_node_is_distinguished_from_consequent_failures() {
    let launcher = start_launcher(&format!("{ENDLESS_ELECTION} --json"));
    let pids = wait_for_node_pids(&launcher, 5);
    send_signal(pids[2], Signal::KILL);
    let result = launcher
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stdout_contains("was killed by SIGKILL")
        .parse_json();
    for (pid, status) in
        get_node_column(&result, "pid").iter().zip(get_node_column(&result, "status"))
    {
        assert_eq!(status, if *pid == pids[2] { "died" } else { "failed" }, "{result}");
    }
    assert_eq!(result["verified"], false);
    assert!(!pids.into_iter().any(is_running));
}

#[test]
fn frozen_node_is_reported_and_killed_at_timeout() {
    let launcher = start_launcher("bench --ids 5,2,8,1,9 --runs 1000000 --timeout 500ms");
    let pids = wait_for_node_pids(&launcher, 5);
    send_signal(pids[0], Signal::STOP);
    launcher.wait_for_exit().assert_exit_code(1).assert_stderr_contains("is frozen");
    assert!(!pids.into_iter().any(is_running));
}

#[test]
fn nodes_exit_with_their_launcher_without_affecting_other_runs() {
    let other_launcher = start_launcher(ENDLESS_ELECTION);
    let other_pids = wait_for_node_pids(&other_launcher, 5);
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let launcher = start_launcher(ENDLESS_ELECTION);
        let pids = wait_for_node_pids(&launcher, 5);
        send_signal(launcher.pid(), signal);
        let output = launcher.wait_for_exit();
        if signal != Signal::KILL {
            output
                .assert_exit_code(1)
                .assert_stdout_contains("identity")
                .assert_stdout_contains("the launcher was stopped by SIG");
        }
        wait_until_exited(&pids);
    }
    assert!(other_pids.into_iter().all(is_running));
}

#[test]
fn twenty_concurrent_launchers_do_not_conflict() {
    let launchers: Vec<_> = (0..20).map(|_| start_launcher("run -n 8 -a franklin")).collect();
    launchers.into_iter().for_each(|launcher| _ = launcher.wait_for_exit().assert_exit_code(0));
}

#[test]
fn low_descriptor_limit_is_raised_or_reported() {
    let run_with_limit = |limit| {
        RunningProcess::spawn(create_shell_command(&format!(
            "ulimit {limit} 64; exec \"$LAUNCHER\" run -n 100"
        )))
        .wait_for_exit()
    };
    run_with_limit("-Sn").assert_exit_code(0);
    run_with_limit("-n").assert_exit_code(2).assert_stderr_contains("needs 132 file descriptors");
}

#[test]
fn closed_stdout_pipe_is_not_an_error() {
    let script =
        r#"{ "$LAUNCHER" run -n 50000 --simulate --full; echo "exit $?" >&2; } | head -n 1"#;
    assert_eq!(
        RunningProcess::spawn(create_shell_command(script)).wait_for_exit().stderr,
        "exit 0\n"
    );
}

#[test]
fn output_path_is_validated_first_and_existing_file_survives_failure() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("times.csv");
    let missing = directory.path().join("no/such.csv");
    run_launcher(&format!("bench -n 3 --delay 1h --csv {}", missing.display()))
        .assert_exit_code(2)
        .assert_stderr_contains("cannot write");

    fs::write(&path, "older").unwrap();
    let launcher = start_launcher(&format!("bench -n 3 --delay 1h --csv {}", path.display()));
    wait_for_node_pids(&launcher, 3);
    send_signal(launcher.pid(), Signal::INT);
    launcher.wait_for_exit().assert_exit_code(1);
    assert_eq!(fs::read_to_string(path).unwrap(), "older");
}

#[test]
fn nodes_use_only_specified_ports() {
    let result =
        run_launcher("run -n 4 --ports 19000-19099 --json").assert_exit_code(0).parse_json();
    assert!(
        get_node_column(&result, "address")
            .iter()
            .all(|address| address.as_str().unwrap().contains(":190"))
    );
    run_launcher("run -n 4 --ports 19000-19002")
        .assert_exit_code(2)
        .assert_stderr_contains("too few for 4 nodes");
}

#[test]
fn key_file_is_private_and_never_overwritten_or_printed() {
    use std::os::unix::fs::PermissionsExt;

    let (flag, directory) = crate::support::create_key_flag();
    let path = directory.path().join("ring.key");
    let key = fs::read_to_string(&path).unwrap();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    run_launcher(&format!("keygen {}", path.display()))
        .assert_exit_code(2)
        .assert_stderr_contains("already exists");
    assert_eq!(fs::read_to_string(&path).unwrap(), key);
    let output = run_launcher(&format!("run -n 3 {flag} --json --trace")).assert_exit_code(0);
    assert_eq!(output.parse_json()["encrypted"], true);
    assert!(!format!("{output:?}").contains(key.trim()));
}

#[test]
fn output_never_overwrites_input_file_log_file_or_other_file_type() {
    let directory = tempfile::tempdir().unwrap();
    let run_in_directory = |line: &str| {
        let mut command = create_shell_command(&format!("\"$LAUNCHER\" {line}"));
        command.current_dir(&directory);
        RunningProcess::spawn(command).wait_for_exit()
    };
    let files = ["mine.py", "ids.csv", "log"].map(|name| directory.path().join(name));
    files.iter().for_each(|file| fs::write(file, "1\n").unwrap());
    run_in_directory("run -n 2 --report mine.py")
        .assert_exit_code(2)
        .assert_stderr_contains("is not a .html file");
    run_in_directory("compose -n 2 -o mine.py")
        .assert_exit_code(2)
        .assert_stderr_contains("is not a .yml file");
    run_in_directory("bench --ids-file ids.csv --csv ./ids.csv")
        .assert_exit_code(2)
        .assert_stderr_contains("this command reads it");
    run_in_directory("bench -n 2 --runs 1 --csv /dev/stdout >>log").assert_exit_code(0);
    let [program, ids, log] = files.map(|file| fs::read_to_string(file).unwrap());
    assert_eq!([program, ids], ["1\n"; 2]);
    assert!(log.starts_with("1\nalgorithm,n,") && log.contains("1 verified election"), "{log}");
    for _ in ["new", "an earlier output"] {
        run_in_directory("bench -n 2 --runs 1 --csv times").assert_exit_code(0);
    }
}

#[test]
fn launcher_handles_sigterm_while_stdout_is_blocked() {
    let mut command = crate::support::create_launcher_command("run -n 50 -a lelann --trace");
    let mut launcher = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(launcher.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    send_signal(launcher.id(), Signal::TERM);
    assert_eq!(wait_until("the launcher exits", || launcher.try_wait().unwrap()).code(), Some(1));
    launcher.wait().unwrap();
}
