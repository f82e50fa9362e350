//! A failed `--listen` or `--http` reports its cause, in every mode that listens.

use std::fs;

use tempfile::TempDir;

use crate::support::{RunningProcess, hosts::Hosts, wait_until};

struct Fixture {
    hosts: Hosts,
    directory: TempDir,
}

impl Fixture {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("ring.txt"), "1 10.77.0.1:7000\n").unwrap();
        Fixture { hosts: Hosts::new(2), directory }
    }

    fn run_script(&self, script: &str) -> String {
        let command = format!("sh -ec {}", shlex::try_quote(script).unwrap());
        self.hosts.spawn_command(0, &command).wait_for_exit().assert_exit_code(0).stdout
    }

    fn format_member_arguments(&self) -> String {
        let directory = self.directory.path().display();
        format!("node --insecure --id 1 --members {directory}/ring.txt --state-dir {directory}")
    }

    fn start_member(&self, flags: &str) -> RunningProcess {
        self.hosts
            .spawn_command(0, &format!("$LAUNCHER {} {flags}", self.format_member_arguments()))
    }

    fn assert_cause(&self, address: &str, expected: &str) {
        let member = self.format_member_arguments();
        for arguments in [
            "node --insecure --id 1 --next 127.0.0.1:7001 --listen",
            "run --insecure -n 1 --listen",
            "serve --listen",
            &format!("{member} --listen"),
            &format!("{member} --http"),
        ] {
            self.hosts
                .spawn_command(0, &format!("$LAUNCHER {arguments} '{address}'"))
                .wait_for_line(expected);
        }
    }
}

#[test]
#[ignore = "needs root and ip"]
fn listen_failure_reports_cause() {
    let fixture = Fixture::new();
    fixture.run_script(
        "ip address add fe80::5/64 dev eth0 nodad
        ip link add eth1 up type veth peer name unplugged
        ip address add fd01::1/64 dev eth1
        ip address add fd77::2/64 dev eth0",
    );
    wait_until("duplicate address detection finds the other host", || {
        fixture.run_script("ip address show dadfailed").contains("fd77::2").then_some(())
    });
    for (address, expected) in [
        ("::1:7000", "needs brackets, as in [::1]:7000"),
        ("[fd09::1]:7000", "this host has no address fd09::1"),
        ("10.99.0.1:7000", "this host has no address 10.99.0.1"),
        ("[fe80::5]:7000", "needs its interface, as in [fe80::5%eth0]:7000"),
        ("[fe80::5%eth1]:7000", "fe80::5 is on another interface, eth0"),
        ("[fe80::5%eth9]:7000", "this host has no interface eth9"),
        ("[fd77::1%eth0]:7000", "only a link-local address takes a zone"),
        ("[fd01::1]:7000", "fd01::1 is tentative: eth1 has no carrier"),
        ("[fd77::2]:7000", "on eth0 found another host with fd77::2"),
        ("[ff02::1]:7000", "ff02::1 is a multicast address"),
    ] {
        fixture.assert_cause(address, expected);
    }
    fixture.start_member("--listen '[fe80::5%eth0]:7000'").wait_for_line("listening on [fe80::5%");
    let dial = "$LAUNCHER node --insecure --id 1 --listen '[::]:7000' --next '[fe80::5]:7000'";
    fixture.hosts.spawn_command(0, dial).wait_for_line("a link-local address needs its interface");

    fixture.run_script("echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6");
    fixture.assert_cause("[::1]:7000", "IPv6 is disabled");
}

#[test]
#[ignore = "needs root and ip"]
fn ipv6_wildcard_accepts_ipv4_and_another_ipv6_address_reports_mismatch() {
    let fixture = Fixture::new();
    fixture.start_member("--listen '[fd77::1]:7000'").wait_for_line("only one of them is IPv6");

    fixture.run_script("echo 1 > /proc/sys/net/ipv6/bindv6only");
    let mut member = fixture.start_member("--listen '[::]:7000'");
    member.wait_for_line("leading");
    let members_file = fixture.directory.path().join("ring.txt");
    let status = format!("$LAUNCHER status --insecure {}", members_file.display());
    fixture.hosts.spawn_command(1, &status).wait_for_exit().assert_stdout_contains("1 of 1 up");
}
