//! Runs every command of the lab sheet verbatim, and checks its documented output.

use std::{fs, os::unix::fs::MetadataExt};

use crate::{
    compose::{OWNER_UID, Project},
    support::wait_until,
};

/// For each command, in order: a fragment of it, its exit code, and a fragment of its output.
const EXPECTED: &[(&str, i32, &str)] = &[
    ("up -d playground", 0, ""),
    ("logs", 0, "http://127.0.0.1:8700/?token="),
    ("rm --stop", 0, ""),
    (" up ", 0, "messages  15"),
    ("run.html", 0, "node 5 drops 9"),
    ("--ids", 0, "best 23, mean 29.7, worst 44"),
    ("worst.html", 0, "messages  64"),
    ("times.html", 0, "750 verified elections"),
    ("latency.html", 0, "delay 5.00 ms"),
    ("-o slow.yml", 0, ""),
    ("up -d", 0, ""),
    ("logs", 0, "5 of 5"),
    ("kill node8", 0, ""),
    ("logs", 0, " died "),
    ("down", 0, ""),
    ("-o standing.yml", 0, ""),
    ("up -d", 0, ""),
    ("status", 0, "leader 1,"),
    ("kill node1", 0, ""),
    ("status", 0, "leader 2,"),
    ("pause node2", 0, ""),
    ("status", 0, "leader 5,"),
    ("kill node9", 0, ""),
    ("status", 2, "no majority: a leader needs 3 of 5"),
    ("start node1", 0, ""),
    ("unpause node2", 0, ""),
    ("status", 0, "4 of 5 up"),
    ("logs", 0, "node 5: leading"),
    ("down", 0, ""),
    ("cp ", 0, ""),
    ("check", 1, "On the ring 1,3,2"),
    ("mine.html", 0, "messages  25"),
    ("ascending", 0, "messages  44"),
    ("--initiators", 0, "messages  16"),
    ("--allow-duplicates", 1, "3 nodes were elected"),
    ("itai-rodeh", 0, "phases    2"),
    ("race.py", 0, "Passed"),
    ("--up-to 3", 1, "delivers 12 messages"),
    ("build", 0, ""),
    ("save", 0, ""),
    ("load", 0, "Loaded image: ringleader-lab"),
    ("grade.py", 0, "\n'=lelann,no,pass,pass,pass,pass,pass,pass,fail,"),
];

#[test]
#[ignore = "needs Docker"]
fn lab_sheet_commands_produce_documented_output() {
    let sheet = include_str!("../../../docs/lab.md");
    let blocks = sheet.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let commands: Vec<_> = blocks.flat_map(str::lines).collect();
    assert_eq!(commands.len(), EXPECTED.len());

    let project = Project::new();
    let submit_script = "mkdir submissions; cd examples/python
        cp lelann.py ../../submissions/=lelann.py; cp ring.py starter.py ../../submissions";
    // `cp` keeps the source's private mode, so it must run as the directory's owner.
    let wrap_as_owner = |script| {
        format!("setpriv --reuid {OWNER_UID} --regid {OWNER_UID} --clear-groups sh -ec '{script}'")
    };
    project.run_script(&wrap_as_owner(submit_script)).assert_exit_code(0);
    for (command, &(fragment, code, text)) in commands.iter().zip(EXPECTED) {
        assert!(command.contains(fragment), "{command}");
        let command = if fragment == "cp " { wrap_as_owner(command) } else { command.to_string() };
        let is_read_only = ["logs", "status"].contains(&fragment);
        let output = wait_until(&format!("`{command}` prints {text:?}"), || {
            let output = project.start_script(&command).with_build_timeout().wait_for_exit();
            let is_expected = output.stdout.contains(text) && output.code == Some(code);
            (is_expected || !is_read_only).then_some(output)
        });
        // The sheet shows the error of this failed election, and the result of every other command.
        match fragment {
            "--allow-duplicates" => output.assert_exit_code(code).assert_stderr_contains(text),
            _ => output.assert_exit_code(code).assert_stdout_contains(text),
        };
    }
    for file in ["run.html", "worst.html", "times.csv", "times.html", "latency.html", "mine.html"] {
        assert_eq!(fs::metadata(project.0.path().join(file)).unwrap().uid(), OWNER_UID, "{file}");
    }
}
