//! `--hosts` with Debian's ssh client, and with the recent one at `$RINGLEADER_NEW_SSH`.

use std::fs;

use crate::{
    cluster::Cluster,
    support::{RunningProcess, Signal, send_signal},
};

fn list_clients() -> [String; 2] {
    let new_client = std::env::var("RINGLEADER_NEW_SSH");
    ["ssh".into(), new_client.expect("RINGLEADER_NEW_SSH is the path of OpenSSH 9.5 or later")]
}

/// Starts a second sshd on alpha, at port 2222, that drops all but one unauthenticated connection.
fn start_limited_sshd(cluster: &Cluster) -> RunningProcess {
    let config = format!("{}/alpha", cluster.get_directory());
    let command = format!("/usr/sbin/sshd -D -e -f {config} -p 2222 -o MaxStartups=1");
    let mut sshd = cluster.hosts.spawn_command(1, &command);
    sshd.wait_for_line("Server listening");
    sshd
}

#[test]
#[ignore = "needs root, sshd and RINGLEADER_NEW_SSH"]
fn connection_dropped_by_max_startups_is_retried_with_any_client_and_log_level() {
    let mut cluster = Cluster::new();
    cluster.prepend_ssh_config("Host alpha\nPort 2222\nHost beta\nProxyJump alpha");
    for client in list_clients() {
        for (host, log_level) in [("alpha", "INFO"), ("alpha", "QUIET"), ("beta", "INFO")] {
            cluster.ssh_command = client.clone();
            cluster.prepend_ssh_config(&format!("Host *\nLogLevel {log_level}"));
            let mut sshd = start_limited_sshd(&cluster);
            let ip = cluster.hosts.get_ip(1);
            let hold = format!("bash -c 'exec 3<>/dev/tcp/{ip}/2222; exec cat <&3'");
            let mut idle_connection = cluster.hosts.spawn_command(0, &hold);
            idle_connection.wait_for_line("SSH-2.0");

            let launcher = cluster.start_launcher(host, "run");
            sshd.wait_for_line("past MaxStartups");
            drop(idle_connection);
            let stderr = launcher.wait_for_exit().assert_exit_code(0).stderr;
            assert!(!stderr.contains("kex"), "{stderr}");
        }
    }
}

#[test]
#[ignore = "needs root, sshd and RINGLEADER_NEW_SSH"]
fn closed_connection_is_retried_only_before_ssh_banner() {
    let mut cluster = Cluster::new();
    let directory = cluster.get_directory();
    for client in list_clients() {
        cluster.ssh_command = client;
        // A real sshd may reset the connection instead, so this server reads before it closes.
        for (reply, expected_count) in [(":", 5), ("echo SSH-2.0-test", 1)] {
            let log = cluster.write_file("connections", "");
            let script = format!("echo >>{directory}/connections; read -r greeting; {reply}");
            let proxy = cluster.write_file("proxy", &script);
            cluster.prepend_ssh_config(&format!("Host alpha\nProxyCommand sh {proxy}"));
            cluster.start_launcher("alpha", "run").wait_for_exit().assert_exit_code(1);
            assert_eq!(fs::read_to_string(log).unwrap().lines().count(), expected_count, "{reply}");
        }
    }
}

#[test]
#[ignore = "needs root, sshd and RINGLEADER_NEW_SSH"]
fn refused_login_is_not_retried() {
    let mut cluster = Cluster::new();
    cluster.prepend_ssh_config("Host beta\nProxyJump alpha\nHost alpha\nUser nobody-here");
    for client in list_clients() {
        cluster.ssh_command = client;
        for host in ["alpha", "beta"] {
            cluster
                .start_launcher(host, "run")
                .wait_for_exit()
                .assert_exit_code(1)
                .assert_stderr_contains("Permission denied");
        }
    }
    let sshd = cluster.sshd.remove(0);
    send_signal(sshd.pid(), Signal::KILL);
    let log = sshd.wait_for_exit().stderr;
    assert_eq!(log.matches("Invalid user nobody-here").count(), 4, "{log}");
}

#[test]
#[ignore = "needs root, sshd and RINGLEADER_NEW_SSH"]
fn server_alive_interval_has_default_unless_user_sets_it() {
    let mut cluster = Cluster::new();
    cluster.prepend_ssh_config(
        "Host beta\nBatchMode yes\nHost gamma\nBatchMode yes\nServerAliveInterval 300",
    );
    for client in list_clients() {
        // This records the settings that the client derives from the real command line.
        let log = cluster.write_file("settings", "");
        let script = format!(
            "case \" $* \" in *' -G '*) ;; *) {client} -G \"$@\" >{log} ;; esac; exec {client} \"$@\""
        );
        let wrapper = cluster.write_file("wrapper", &script);
        for (host, options, expected_seconds) in [
            ("alpha", "", 10),
            ("alpha", "-o BatchMode=yes", 10),
            ("alpha", "-o ServerAliveInterval=45", 45),
            ("beta", "", 10),
            ("gamma", "", 300),
        ] {
            cluster.ssh_command = format!("sh {wrapper} {options}");
            cluster.start_launcher(host, "run").wait_for_exit().assert_exit_code(0);
            let settings = fs::read_to_string(&log).unwrap();
            for expected in [&format!("serveraliveinterval {expected_seconds}"), "batchmode yes"] {
                assert!(
                    settings.lines().any(|line| line == expected),
                    "{host} {options}\n{settings}"
                );
            }
        }
    }
}
