//! `scripts/grade.py`, with a Docker stub that runs the command in an empty directory.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::Path,
    process::Command,
};

use tempfile::TempDir;

use crate::support::{CompletedProcess, LAUNCHER, RunningProcess};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const LELANN: &str = include_str!("../../../examples/python/lelann.py");
const DOCKER_STUB: &str = r#"#!/bin/sh
while [ "$1" != ringleader-lab ]; do shift; done
shift
cd "$(mktemp -d)" && exec sh "$@"
"#;

struct GradingFixture(TempDir);

impl GradingFixture {
    fn new() -> Self {
        let fixture = GradingFixture(TempDir::new().unwrap());
        let docker = fixture.0.path().join("docker");
        fs::write(&docker, DOCKER_STUB).unwrap();
        fs::set_permissions(docker, fs::Permissions::from_mode(0o755)).unwrap();
        symlink(LAUNCHER, fixture.0.path().join("launcher")).unwrap();
        fixture
    }

    fn add_submission(&self, name: impl AsRef<Path>, content: &str) {
        let path = self.0.path().join("submissions").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Grades on one small ring, since other tests cover the verdicts.
    fn run_grader(&self, flags: &str) -> CompletedProcess {
        let directory = self.0.path();
        let mut command = Command::new("python3");
        command.arg(format!("{REPOSITORY}/scripts/grade.py")).arg(directory.join("submissions"));
        command.args("--ids 2,1,3 --timeout 1m".split(' ')).args(flags.split(' '));
        self.run_command(command, [])
    }

    fn run_command<const N: usize>(
        &self,
        mut command: Command,
        arguments: [&str; N],
    ) -> CompletedProcess {
        let directory = self.0.path();
        command
            .args(arguments)
            .env("PATH", format!("{}:/usr/bin:/bin", directory.display()))
            .env("TMPDIR", directory);
        command.env("PYTHONDONTWRITEBYTECODE", "1");
        RunningProcess::spawn(command).wait_for_exit()
    }
}

/// Returns the first two cells of each row, such as `kim: yes`.
fn parse_verdicts(output: &CompletedProcess) -> Vec<String> {
    let rows = csv::Reader::from_reader(output.stdout.as_bytes()).into_records();
    rows.map(Result::unwrap).map(|row| format!("{}: {}", &row[0], &row[1])).collect()
}

#[test]
#[ignore = "needs python3"]
fn every_submission_is_graded_or_skipped_with_reason() {
    let fixture = GradingFixture::new();
    for name in ["MIA.PY", "json.py", "kim.py", "two/a.py", "two/b.py", ".draft.py", "ring.py"] {
        fixture.add_submission(name, LELANN);
    }
    fixture.add_submission("helpers.py", "def nothing(): pass");
    fixture.add_submission("kim.zip", "");
    fixture.add_submission("lee/mine.py", "import election");
    fixture.add_submission("lee/election.py", LELANN);
    fixture.add_submission("noa/week 3/it's $(exit).py", LELANN);
    symlink("kim.py", fixture.0.path().join("submissions/link.py")).unwrap();

    let output = fixture.run_grader("--as lelann").assert_exit_code(0);
    assert_eq!(
        parse_verdicts(&output),
        [
            "MIA: yes",
            "helpers: no",
            "json: yes",
            "kim.py: yes",
            "kim.zip: not graded",
            "lee: yes",
            "link: not graded",
            "noa: yes",
            "two: not graded",
        ]
    );
    output
        .assert_stderr_contains("several programs (a.py, b.py)")
        .assert_stderr_contains("skipping '.draft.py'")
        .assert_stderr_contains("'ring.py'");
}

#[test]
#[ignore = "needs python3"]
fn special_characters_in_names_are_escaped() {
    let fixture = GradingFixture::new();
    for name in [&b"=1+1.py"[..], b"a,\"b\"\n\x1b[2J.py", b"caf\xe9.py"] {
        fixture.add_submission(OsStr::from_bytes(name), LELANN);
    }
    assert_eq!(
        parse_verdicts(&fixture.run_grader("--as lelann").assert_exit_code(0)),
        ["'=1+1: yes", r#"a,"b"\n\x1b[2J: yes"#, r"caf\udce9: yes"]
    );
}

#[test]
#[ignore = "needs python3"]
fn flags_are_forwarded_to_check() {
    let fixture = GradingFixture::new();
    fixture.add_submission("kim.py", &format!("{LELANN}receive(PREV)\n"));
    assert_eq!(
        parse_verdicts(&fixture.run_grader("--require names-leader").assert_exit_code(0)),
        ["kim: yes"]
    );
    assert_eq!(
        parse_verdicts(
            &fixture
                .run_grader("--require halts")
                .assert_exit_code(0)
                .assert_stdout_contains("still waits")
        ),
        ["kim: no"]
    );
    assert_eq!(
        fixture
            .run_grader("--require speed")
            .assert_exit_code(1)
            .assert_stderr_contains("large-ids")
            .stdout,
        ""
    );
}

/// Returns the column `name` of the CSV on stdout.
fn get_csv_column(output: &CompletedProcess, name: &str) -> Vec<String> {
    let rows = csv::Reader::from_reader(output.stdout.as_bytes()).into_deserialize();
    rows.map(|row: Result<HashMap<String, String>, _>| row.unwrap()[name].clone()).collect()
}

#[test]
#[ignore = "needs python3, gcc, Java and Node.js"]
fn each_starter_is_built_and_graded_and_its_failure_replays() {
    let fixture = GradingFixture::new();
    fixture.add_submission("c.c", include_str!("../../../examples/c/starter.c"));
    fixture.add_submission("java.java", include_str!("../../../examples/java/Starter.java"));
    fixture
        .add_submission("js/starter.js", include_str!("../../../examples/javascript/starter.js"));
    fixture.add_submission("typo.c", "int main(void) { return nothing; }");

    let output = fixture.run_grader("--elect min").assert_exit_code(0);
    assert_eq!(get_csv_column(&output, "score"), ["40", "40", "40", "0"], "{output:?}");
    assert!(get_csv_column(&output, "problem")[3].contains("the build failed: ./mine.c"));
    for replay in &get_csv_column(&output, "replay")[..3] {
        let output = fixture.run_command(Command::new("sh"), ["-c", replay]).assert_exit_code(1);
        output
            .assert_stdout_contains("node 2 logs: the node before me is 3")
            .assert_stdout_contains("are both elected");
    }
}

#[test]
#[ignore = "needs python3"]
fn build_timeout_fails_only_its_own_submission() {
    let fixture = GradingFixture::new();
    fixture.add_submission("ada/build", "sleep 1000");
    fixture.add_submission("kim/build", "printf 'python3 solution.py' >start; chmod +x start");
    fixture.add_submission("kim/solution.py", LELANN);
    let output = fixture
        .run_grader("--build ./build --program ./start --build-seconds 3")
        .assert_exit_code(0);
    assert_eq!(get_csv_column(&output, "score"), ["0", "100"]);
    output.assert_stdout_contains("the build took over 3 s");
}
