//! Tests of DNS resolution for members that are listed by host name, on test hosts.

use std::fs;

use crate::{
    cluster::Cluster,
    support::{self, RunningProcess, Signal, create_key_flag, hosts::Hosts, wait_until},
    testbed::Testbed,
};

#[test]
#[ignore = "needs root, ip, nft and dnsmasq"]
fn unreachable_name_server_does_not_prevent_election() {
    let mut testbed = Testbed::new(3, "");
    (1..=3).for_each(|id| testbed.start_member(id));
    let mut record = testbed.wait_for_stable_term();
    for server_number in 1..=2 {
        testbed.block_name_server(server_number);
        testbed.drop_packets(&[1, 2, 3], &[1, 2, 3]);
        (1..=3)
            .for_each(|id| _ = testbed.cluster.node_mut(id).wait_for_line("and it cannot reach"));
        testbed.restore_network(1..=3);
        record = testbed.cluster.wait_for_term_after(record.term);
        if server_number == 1 {
            testbed
                .run_status("--wait-ready")
                .assert_exit_code(0)
                .assert_stdout_contains("3 of 3 up");
        }
    }
    testbed.cluster.node_mut(1).wait_for_line(
        "does not resolve: Temporary failure in name resolution; using its last address",
    );
}

#[test]
#[ignore = "needs root, ip, nft and dnsmasq"]
fn member_waits_for_own_host_name_to_resolve_and_reports_unresolved_names() {
    let mut testbed = Testbed::new(2, "");
    let resolver_config = fs::read_to_string(testbed.cluster.get_path("resolv.conf")).unwrap();
    // No name server listens on this address, so each lookup fails immediately.
    fs::write(testbed.cluster.get_path("resolv.conf"), "nameserver 127.0.0.1\n").unwrap();
    testbed.start_member(1);
    testbed
        .cluster
        .node_mut(1)
        .wait_for_line("waiting for its own address: the name node1.test does not resolve");
    testbed
        .run_status("")
        .assert_exit_code(2)
        .assert_stdout_contains("node2.test does not resolve")
        .assert_stdout_contains("leader unknown");
    fs::write(testbed.cluster.get_path("resolv.conf"), resolver_config).unwrap();
    testbed.start_member(2);
    testbed.wait_for_stable_term();
}

/// As in Compose: each node is PID 1, and a name resolves only while its container is up.
#[test]
#[ignore = "needs root, ip and unshare"]
fn host_names_can_resolve_after_startup_and_change_address() {
    let (hosts, (key, _key_directory)) = (Hosts::new(4), create_key_flag());
    let cluster = Cluster::from_addresses((1..=3).map(|id| format!("node{id}:7000")).collect());
    let directory = cluster.directory.path().display();
    fs::write(cluster.get_path("nsswitch.conf"), "hosts: files\n").unwrap();
    let write_hosts_files = |hosts_in_order: &[usize]| {
        let lines = (1..)
            .zip(hosts_in_order)
            .map(|(id, &host)| format!("{} node{id}\n", hosts.get_ip(host)));
        let names: String = lines.collect();
        fs::write(cluster.get_path("hosts"), &names).unwrap();
        // As on Debian, member 3 resolves its own name to loopback.
        fs::write(cluster.get_path("debian"), names.replace(&hosts.get_ip(2), "127.0.1.1"))
            .unwrap();
    };
    let start_member_with = |id: usize, host: usize, names: &str, listen: &str| -> RunningProcess {
        let node = cluster.format_arguments(id, &format!("{key} --preempt {listen}"));
        let script = format!(
            "mount --bind {directory}/{names} /etc/hosts
            mount --bind {directory}/nsswitch.conf /etc/nsswitch.conf
            exec $LAUNCHER {node}"
        );
        hosts.spawn_command(
            host,
            &format!("unshare --mount-proc --pid --kill-child sh -ec '{script}'"),
        )
    };
    let start_member = |id, host| start_member_with(id, host, "hosts", "--listen 0.0.0.0:7000");

    write_hosts_files(&[0, 1]);
    let (mut first, mut second) = (start_member(1, 0), start_member(2, 1));
    second.wait_for_line("has no address for 3 (the name node3 does not resolve");
    write_hosts_files(&[0, 1, 2]);
    let _third = start_member_with(3, 2, "debian", "");
    cluster.wait_for_term(|record| record.leader == 1);
    wait_until("all members have joined", || {
        (1..=3).all(|id| cluster.has_joined(id)).then_some(())
    });

    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", first.pid())).unwrap();
    support::send_signal(children.trim().parse().unwrap(), Signal::TERM);
    first.wait_for_exit().assert_exit_code(0);
    cluster.wait_for_term(|record| record.leader == 2);
    write_hosts_files(&[3, 1, 2]);
    first = start_member(1, 3);
    first.wait_for_line(r#""event":"leading""#);
    cluster.wait_for_term(|record| record.leader == 1);
}
