//! `--hosts` with jump hosts, slow links, firewalls, and unusual shells and homes.

use std::fs;

use crate::{
    REPOSITORY,
    cluster::Cluster,
    support::{LAUNCHER, Signal, get_node_column},
};

#[test]
#[ignore = "needs root and sshd"]
fn hundred_hosts_share_one_jump_host_without_throttling() {
    let mut cluster = Cluster::new();
    cluster.start_launcher("beta\ngamma", "run").wait_for_exit().assert_exit_code(0);
    let [beta, gamma] = [2, 3].map(|host| cluster.hosts.get_ip(host));
    cluster.prepend_ssh_config(&format!(
        "Host b-*\nHostName {beta}\nProxyJump alpha\nHost g-*\nHostName {gamma}\nProxyJump alpha"
    ));
    let file: String = (0..50).map(|index| format!("b-{index}\ng-{index}\n")).collect();
    let result = cluster
        .start_launcher(&file, "run --json")
        .wait_for_exit()
        .assert_exit_code(0)
        .parse_json();
    assert_eq!(get_node_column(&result, "host").len(), 100);

    let jump_host = cluster.sshd.remove(0);
    crate::support::send_signal(jump_host.pid(), Signal::KILL);
    let log = jump_host.wait_for_exit().stderr;
    assert_eq!(log.matches("Accepted publickey").count(), 100);
    assert!(!log.contains("MaxStartups"), "{log}");
}

#[test]
#[ignore = "needs root and sshd"]
fn connection_closed_before_ssh_banner_is_retried() {
    let cluster = Cluster::new();
    let directory = cluster.get_directory();
    let proxy = format!(
        "if mkdir {directory}/tried 2>/dev/null; then read -r greeting; \
         else exec ssh -F {directory}/ssh_config -W \"$1\" alpha; fi"
    );
    cluster.prepend_ssh_config(&format!(
        "Host beta\nProxyCommand sh {} %h:%p",
        cluster.write_file("proxy", &proxy)
    ));
    cluster.start_launcher("beta", "run").wait_for_exit().assert_exit_code(0);
}

#[test]
#[ignore = "needs root and sshd"]
fn jump_host_that_would_prompt_is_reported() {
    for (setting, cause) in [
        ("StrictHostKeyChecking ask", "Host key verification failed"),
        ("PubkeyAuthentication no", "Permission denied"),
    ] {
        let cluster = Cluster::new();
        cluster.prepend_ssh_config(&format!(
            "Host beta gamma\nProxyJump alpha\nHost alpha\n{setting}"
        ));
        let output = cluster
            .start_launcher_in_terminal("beta\ngamma", "run")
            .wait_for_exit()
            .assert_exit_code(1);
        // A terminal has one stream, which arrives on stdout.
        output
            .assert_stdout_contains("the jump host alpha did not connect us")
            .assert_stdout_contains(cause);
    }
}

#[test]
#[ignore = "needs root and sshd"]
fn failure_behind_jump_host_reports_both_hosts() {
    let cluster = Cluster::new();
    cluster.prepend_ssh_config("Host beta gamma\nProxyJump alpha\nHost gamma\nPort 1");
    let run_launcher =
        |file| cluster.start_launcher(file, "run").wait_for_exit().assert_exit_code(1);
    run_launcher("beta\ngamma")
        .assert_stderr_contains("host gamma: the jump host alpha")
        .assert_stderr_contains("stdio forwarding failed");
    run_launcher("nobody@beta")
        .assert_stderr_contains("host nobody@beta: through the jump host alpha: ");
}

#[test]
#[ignore = "needs root and sshd"]
fn user_connect_timeout_applies_to_host_and_jump_host() {
    let cluster = Cluster::new();
    cluster.prepend_ssh_config("Host alpha\nConnectTimeout 60\nHost beta\nProxyJump alpha");
    cluster.signal_all_processes(1, Signal::STOP);
    let mut launcher = cluster.start_launcher("alpha\nbeta\ngamma", "run");
    // These lines are 5 s apart, so the third follows the default timeout of 10 s.
    for _ in 0..3 {
        launcher.wait_for_line("hosts are ready; waiting for alpha, beta");
    }
    cluster.signal_all_processes(1, Signal::CONT);
    launcher.wait_for_exit().assert_exit_code(0);
}

#[test]
#[ignore = "needs root, sshd and tc"]
fn ready_hosts_wait_for_slow_launcher_copy() {
    let cluster = Cluster::new();
    // A relay has an idle timeout of 30 s, so the copy must take longer than that.
    let bits_per_second = 8 * fs::metadata(LAUNCHER).unwrap().len() / 34;
    let rate_limit_command =
        format!("tc qdisc add dev port2 root tbf rate {bits_per_second} burst 128k latency 1s");
    cluster.hosts.spawn_command(4, &rate_limit_command).wait_for_exit().assert_exit_code(0);
    let output = cluster.start_launcher("alpha\nbeta", "run").wait_for_exit().assert_exit_code(0);
    output
        .assert_stderr_contains("1 of 2 hosts are ready; waiting for beta (")
        .assert_stderr_contains("% copied)");
}

#[test]
#[ignore = "needs root, sshd and nftables"]
fn blocked_link_is_reported_by_dialler_with_suggested_flag() {
    let cluster = Cluster::new();
    let run_launcher = |flags| {
        cluster
            .start_launcher("alpha\nbeta\ngamma", &format!("run --ids 1,2,3 --timeout 2s {flags}"))
            .wait_for_exit()
    };
    let rules = "table inet firewall {
        chain input {
            type filter hook input priority 0
            tcp flags == syn tcp dport != { 22, 7000 } reject with tcp reset
        }
    }\n";
    cluster.run_on_host(2, &format!("nft -f {}", cluster.write_file("rules", rules)));
    let rejected = run_launcher("")
        .assert_exit_code(1)
        .assert_stderr_contains("node 1 waited 2s for next at 10.77.0.3:");
    let rejected =
        rejected.assert_stderr_contains("Connection refused").assert_stderr_contains("--ports");
    assert!(!rejected.stderr.contains("for prev"), "{}", rejected.stderr);
    run_launcher("--ports 7000").assert_exit_code(0);

    cluster.run_on_host(1, "ip route add unreachable 10.88.0.3");
    run_launcher("--ports 7000 --network 10.88.0.0/24")
        .assert_exit_code(1)
        .assert_stderr_contains("No route to host")
        .assert_stderr_contains("--network");
}

#[test]
#[ignore = "needs root, sshd, tcsh and Python"]
fn program_text_is_preserved_by_every_login_shell() {
    let cluster = Cluster::new();
    let directory = cluster.get_directory();
    let text = "hi! !! !$ 'one' \"two\" `three` $HOME \\ \\\\ \\041 %s\n\t~ * {a,b} é";
    let program = format!(
        "cat >{directory}/arrived <<'END'\n{text}\nEND\n\
         cd {REPOSITORY}/examples/python && exec /usr/bin/python3 -B lelann.py"
    );
    let arguments = format!("run --program {}", shlex::try_quote(&program).unwrap());
    for shell in ["tcsh", "dash", "bash --norc"] {
        // This is how sshd runs a command in a login shell.
        cluster.write_file(
            "home of alpha/.bashrc",
            &format!("exec {shell} -c \"$SSH_ORIGINAL_COMMAND\""),
        );
        let received_path = cluster.write_file("arrived", "");
        cluster.start_launcher("alpha", &arguments).wait_for_exit().assert_exit_code(0);
        assert_eq!(fs::read_to_string(received_path).unwrap(), format!("{text}\n"), "{shell}");
    }
}

#[test]
#[ignore = "needs root and sshd"]
fn unusable_home_directory_is_not_reported_as_architecture_mismatch() {
    let cluster = Cluster::new();
    let directory = cluster.get_directory();
    for (options, cause) in
        [("noexec", "mounted noexec"), ("size=64k", "No space left"), ("ro", "Read-only")]
    {
        cluster.run_on_host(
            1,
            &format!("mount -t tmpfs -o {options} home '{directory}/home of alpha'"),
        );
        let output = cluster
            .start_launcher("alpha", "run")
            .wait_for_exit()
            .assert_exit_code(1)
            .assert_stderr_contains(cause);
        let output = output.assert_stderr_contains("XDG_CACHE_HOME");
        assert!(!output.stderr.contains("built for"), "{}", output.stderr);
    }
}

#[test]
#[ignore = "needs root and sshd"]
fn local_host_shares_ring_with_remote_hosts() {
    let cluster = Cluster::new();
    let inventory =
        "all:\n  hosts:\n    localhost: {ansible_connection: local}\n    alpha:\n    beta:";
    let result = cluster
        .start_launcher(inventory, "run --json")
        .wait_for_exit()
        .assert_exit_code(0)
        .parse_json();
    assert_eq!(get_node_column(&result, "host"), ["localhost", "alpha", "beta"]);
    assert!(
        get_node_column(&result, "address")[0]
            .as_str()
            .unwrap()
            .starts_with(&cluster.hosts.get_ip(0))
    );
}
