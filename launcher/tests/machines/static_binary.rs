//! Tests name lookups of the static binary on a host whose NSS modules crash a static glibc.

use std::{
    env,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
};

use crate::{
    compose::Project,
    support::{
        RunningProcess,
        hosts::{Hosts, create_shell_command},
    },
};

/// Whether a loaded module crashes depends on the module, so none may be loaded.
#[track_caller]
fn assert_no_module_is_loaded(process: &RunningProcess) {
    let mappings = fs::read_to_string(format!("/proc/{}/maps", process.pid())).unwrap();
    assert!(mappings.contains("/launcher") && !mappings.contains("libnss"), "{mappings}");
}

/// `STATIC_LAUNCHER=PATH` tests that binary, instead of the one in the Docker image.
#[test]
#[ignore = "needs root, ip, Docker and libnss-systemd"]
fn static_binary_looks_up_users_and_hosts_without_crashing() {
    let (hosts, temporary_directory) = (Hosts::new(1), tempfile::tempdir().unwrap());
    fs::set_permissions(&temporary_directory, Permissions::from_mode(0o777)).unwrap();
    let directory = temporary_directory.path().display();
    match env::var_os("STATIC_LAUNCHER") {
        Some(path) => _ = fs::copy(path, format!("{directory}/launcher")).unwrap(),
        None => {
            let extract = format!(
                "container=$(docker create --pull never ringleader)
                trap 'docker rm $container' EXIT
                docker cp $container:/launcher {directory}/"
            );
            Project::new().run_script(&extract).assert_exit_code(0);
        }
    }
    // User 61001 is in /etc/passwd, only the systemd module knows 61002, and 61003 has no entry.
    let prepare = format!(
        r#"cd {directory}
        echo 1 127.0.0.1:7000 > ring.txt
        printf '%s\n' 'passwd: files systemd' 'hosts: systemd files' > nsswitch.conf
        echo local:x:61001:61001::{directory}/local:/bin/sh > passwd
        mkdir userdb
        echo '{{"userName":"remote","uid":61002,"gid":61002,"homeDirectory":"{directory}/remote"}}' > userdb/remote.user
        ln -s remote.user userdb/61002.user
        chmod -R a+rX ."#
    );
    RunningProcess::spawn(create_shell_command(&prepare)).wait_for_exit().assert_exit_code(0);
    let start_as_user = |uid: u32, arguments: &str| {
        let script = format!(
            "cd {directory}
            mount --bind nsswitch.conf /etc/nsswitch.conf
            mount --bind passwd /etc/passwd
            mount -t tmpfs tmpfs /run
            mount -t tmpfs tmpfs /var/lib
            cp -a userdb /run/
            exec setpriv --reuid {uid} --regid {uid} --clear-groups env -i ./launcher {arguments}"
        );
        hosts.spawn_command(0, &format!("sh -ec {}", shlex::try_quote(&script).unwrap()))
    };

    for (uid, flags, expected) in [
        (61001, "", format!("{directory}/local/.local/state/ringleader")),
        (61002, "", format!("{directory}/remote/.local/state/ringleader")),
        (61003, "", "/var/lib/ringleader".into()),
        (61003, "--state-dir explicit --http localhost:8000", "explicit".into()),
    ] {
        let mut node = start_as_user(uid, &format!("node --id 1 --members ring.txt {flags}"));
        node.wait_for_line(&format!("{expected}/node-1.json"));
        node.wait_for_line("leading");
        assert_no_module_is_loaded(&node);
    }
    let mut playground = start_as_user(61003, "serve --listen localhost:8700");
    playground.wait_for_line("http://");
    assert_no_module_is_loaded(&playground);
    start_as_user(61003, "node --id 1 --listen localhost:7000 --next localhost:7000")
        .wait_for_exit()
        .assert_exit_code(0);
}
