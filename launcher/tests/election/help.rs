//! Shell completions, manual pages and the log level.

use std::{fs, process::Command};

use crate::support::{RunningProcess, create_launcher_command, run_launcher};

#[test]
fn bash_completes_commands_flags_and_algorithms() {
    let script = run_launcher("completions bash").assert_exit_code(0).stdout;
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("script"), script).unwrap();
    let complete_words = |words: &str| {
        let completion_script = format!(
            r#"source ./script; COMP_WORDS=(launcher {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _launcher launcher "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"
            echo "${{COMPREPLY[@]}}""#
        );
        let mut bash = Command::new("bash");
        bash.args(["-c", &completion_script]).current_dir(&directory);
        RunningProcess::spawn(bash).wait_for_exit().assert_exit_code(0).stdout
    };
    assert_eq!(complete_words("be").trim(), "bench");
    assert_eq!(complete_words("run --simu").trim(), "--simulate");
    assert_eq!(complete_words("run --algorithm lel").trim(), "lelann");
}

#[test]
fn zsh_and_fish_have_completions_and_other_shells_are_rejected() {
    run_launcher("completions zsh")
        .assert_exit_code(0)
        .assert_stdout_contains("#compdef launcher")
        .assert_stdout_contains("--simulate");
    run_launcher("completions fish")
        .assert_exit_code(0)
        .assert_stdout_contains("complete -c launcher")
        .assert_stdout_contains("-l simulate");
    run_launcher("completions csh").assert_exit_code(2).assert_stderr_contains("bash, zsh, fish");
}

#[test]
fn each_visible_command_has_manual_page() {
    let directory = tempfile::tempdir().unwrap();
    run_launcher(&format!("man {}/man1", directory.path().display())).assert_exit_code(0);
    let read_manual_page =
        |name: &str| fs::read_to_string(directory.path().join(format!("man1/{name}.1")));
    assert!(read_manual_page("launcher").unwrap().contains(".TH launcher 1"));
    assert!(read_manual_page("launcher-run").unwrap().contains(r"\-\-simulate"));
    assert!(read_manual_page("node").unwrap().contains(r"\-\-members"));
    assert!(read_manual_page("launcher-relay").is_err());
    run_launcher("man /dev/null/man1")
        .assert_exit_code(2)
        .assert_stderr_contains("cannot write the manual to /dev/null/man1");
}

#[test]
fn log_level_filters_diagnostics() {
    let get_stderr = |level: &str, flags: &str| {
        let mut command = create_launcher_command(flags);
        command.env("RINGLEADER_LOG", level);
        RunningProcess::spawn(command).wait_for_exit().stderr
    };
    assert_eq!(get_stderr("", "run -n 2"), "");
    assert_eq!(get_stderr("debug", "run -n 2").matches("request: Start").count(), 2);
    assert!(get_stderr("loud", "run -n 2").starts_with("RINGLEADER_LOG=\"loud\" is ignored"));

    let timeout_flags = "run -n 1 --listen 127.0.0.1:0 --wait 1ms";
    assert!(get_stderr("", timeout_flags).starts_with("listening on 127.0.0.1:"));
    assert_eq!(get_stderr("error", timeout_flags), "error: only 0 of 1 nodes joined in 1ms\n");
}
