//! Tests of installation from the tarball and by `cargo install`, outside the checkout.

use crate::{
    REPOSITORY,
    support::{CompletedProcess, RunningProcess, hosts::create_shell_command},
};

fn run_in_temporary_directory(script: &str) -> CompletedProcess {
    let directory = tempfile::tempdir().unwrap();
    let mut command = create_shell_command(script);
    command.current_dir(&directory).env("REPOSITORY", REPOSITORY);
    RunningProcess::spawn(command).with_build_timeout().wait_for_exit()
}

#[test]
#[ignore = "makes a release build, and needs root"]
fn tarball_runs_without_shared_libraries() {
    let script = r#"tar -xzf "$("$REPOSITORY/scripts/package.sh")"
        ./ringleader-*/launcher run -n 5
        for file in man/man1/launcher.1 man/man1/node.1 completions/launcher.bash \
            completions/_launcher completions/launcher.fish; do
            test -s ringleader-*/"$file" || exit 1
        done
        tar -C / -c dev/random dev/urandom | tar -x -C ringleader-*/
        chroot ringleader-*/ /node --id 7 --listen 127.0.0.1:19100 --next 127.0.0.1:19100"#;
    run_in_temporary_directory(script)
        .assert_exit_code(0)
        .assert_stdout_contains("1 (verified)")
        .assert_stdout_contains("node 7: elected");
}

#[test]
#[ignore = "makes a release build"]
fn cargo_install_of_launcher_alone_is_sufficient() {
    let script = r#"cargo install --locked --root . --git "file://$REPOSITORY" ringleader-launcher
        test "$(ls bin)" = launcher
        bin/launcher run -n 5"#;
    run_in_temporary_directory(script).assert_exit_code(0).assert_stdout_contains("1 (verified)");
}
