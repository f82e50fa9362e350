//! Nodes started manually or joined, on hosts with their own addresses.

use std::{
    fs,
    time::{Duration, Instant},
};

use crate::{
    CORE_ALGORITHMS,
    support::{RunningProcess, create_key_flag, get_node_column, hosts::Hosts},
};

/// Starts the launcher with the `hosts` file in `hosts_directory` as its only name source.
fn start_launcher(
    hosts: &Hosts,
    host: usize,
    hosts_directory: &tempfile::TempDir,
    arguments: &str,
) -> RunningProcess {
    let directory = hosts_directory.path().display();
    fs::write(format!("{directory}/nsswitch{host}"), "hosts: files\n").unwrap();
    let mounts = format!(
        "mount --bind {directory}/hosts /etc/hosts; mount --bind {directory}/nsswitch{host} /etc/nsswitch.conf"
    );
    hosts.spawn_command(host, &format!("sh -ec '{mounts}; exec \"$LAUNCHER\" {arguments}'"))
}

fn start_node(
    hosts: &Hosts,
    host: usize,
    hosts_directory: &tempfile::TempDir,
    flags: &str,
) -> RunningProcess {
    start_launcher(hosts, host, hosts_directory, &format!("node {flags}"))
}

fn create_hosts_file(text: &str) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("hosts"), text).unwrap();
    directory
}

#[test]
#[ignore = "needs root"]
fn every_algorithm_runs_with_ipv4_ipv6_and_host_name_addresses() {
    let (hosts, hosts_directory, (key, _key_directory)) =
        (Hosts::new(3), create_hosts_file("10.77.0.1 first\n"), create_key_flag());
    for (algorithm, sent) in CORE_ALGORITHMS.iter().zip([[3, 3, 3], [2, 3, 4], [4, 4, 4]]) {
        let nodes = [
            (0, "--id 1 --listen 0.0.0.0:7000 --next 10.77.0.2:7000"),
            (1, "--id 2 --listen 10.77.0.2:7000 --next [fd77::3]:7000 --prev first:7000"),
            (2, "--id 3 --listen [::]:7000 --next first:7000"),
        ]
        .map(|(host, flags)| {
            start_node(
                &hosts,
                host,
                &hosts_directory,
                &format!("{flags} -a {algorithm} {key} --json"),
            )
        });
        assert_eq!(
            nodes.map(|node| node.wait_for_exit().assert_exit_code(0).parse_json()["sent"].clone()),
            sent
        );
    }
}

#[test]
#[ignore = "needs root"]
fn host_name_is_resolved_again_and_all_addresses_are_tried() {
    let (hosts, hosts_directory) = (Hosts::new(2), create_hosts_file(""));
    let write_hosts_file = |text| fs::write(hosts_directory.path().join("hosts"), text).unwrap();
    let mut first = start_node(
        &hosts,
        0,
        &hosts_directory,
        "--id 1 --listen 0.0.0.0:7000 --next later:7001 --insecure",
    );
    let second = start_node(
        &hosts,
        1,
        &hosts_directory,
        "--id 2 --listen 0.0.0.0:7001 --next 10.77.0.1:7000 --insecure",
    );
    first.wait_for_line("the name later does not resolve");
    write_hosts_file("10.77.0.1 later\n");
    first.wait_for_line("Connection refused");
    write_hosts_file("fd77::2 later\n10.77.0.2 later\n");
    first.wait_for_exit().assert_exit_code(0);
    second.wait_for_exit().assert_exit_code(0);
}

#[test]
#[ignore = "needs root"]
fn tcp_self_connection_releases_port() {
    let (hosts, hosts_directory) = (Hosts::new(1), create_hosts_file(""));
    let set_ephemeral_ports = |range| {
        let command = format!("sh -c 'echo {range} >/proc/sys/net/ipv4/ip_local_port_range'");
        hosts.spawn_command(0, &command).wait_for_exit().assert_exit_code(0)
    };
    set_ephemeral_ports("40000 40000");
    let mut first = start_node(
        &hosts,
        0,
        &hosts_directory,
        "--id 1 --listen 127.0.0.1:7000 --next 127.0.0.1:40000",
    );
    first.wait_for_line("next at 127.0.0.1:40000 (connection refused)");
    let mut owner = start_node(
        &hosts,
        0,
        &hosts_directory,
        "--id 2 --listen 127.0.0.1:40000 --next 127.0.0.1:7000",
    );
    owner.wait_for_line("listening");
    set_ephemeral_ports("40000 50000");
    owner.wait_for_exit().assert_exit_code(0);
    first.wait_for_exit().assert_exit_code(0);
}

#[test]
#[ignore = "needs root and nftables"]
fn node_behind_port_mapping_is_reached_at_advertised_address() {
    let (hosts, hosts_directory, (key, _key_directory)) =
        (Hosts::new(3), create_hosts_file(""), create_key_flag());
    let rule = "chain in { type nat hook prerouting priority 0; tcp dport 9000 redirect to 7000; }";
    hosts
        .spawn_command(2, &format!("nft 'table ip mapping {{ {rule}; }}'"))
        .wait_for_exit()
        .assert_exit_code(0);
    let launcher = hosts
        .spawn_command(0, &format!("\"$LAUNCHER\" run -n 2 --listen 0.0.0.0:7100 {key} --json"));
    let mapped = "--listen 0.0.0.0:7000 --advertise 10.88.0.3:9000";
    let _nodes = [(1, ""), (2, mapped)].map(|(host, flags)| {
        start_node(&hosts, host, &hosts_directory, &format!("--join 10.77.0.1:7100 {flags} {key}"))
    });
    assert!(
        get_node_column(&launcher.wait_for_exit().assert_exit_code(0).parse_json(), "address")
            .contains(&"10.88.0.3:9000".into())
    );
}

#[test]
#[ignore = "needs root, and waits 40 s"]
fn launcher_and_nodes_time_out_after_partition() {
    let (hosts, hosts_directory) = (Hosts::new(2), create_hosts_file(""));
    let start_listening = |flags| {
        start_launcher(&hosts, 0, &hosts_directory, &format!("run -n 2 --insecure {flags}"))
    };
    let start_joining = |port| {
        start_node(
            &hosts,
            1,
            &hosts_directory,
            &format!("--join 10.77.0.1:{port} --insecure --trace"),
        )
    };
    let mut waiting = start_listening("--listen 0.0.0.0:7100");
    let early_node = start_joining(7100);
    waiting.wait_for_line("1 of 2");
    // These nodes keep reporting after the partition, so they have unacknowledged data.
    let _electing = start_listening("--listen 0.0.0.0:7101 --delay 3s");
    let [mut first, second] = [start_joining(7101), start_joining(7101)];
    first.wait_for_line("sends");

    let bridge = 2;
    hosts.spawn_command(bridge, "ip link set port0 nomaster").wait_for_exit().assert_exit_code(0);
    let partitioned_at = Instant::now();
    for node in [early_node, first, second] {
        node.wait_for_exit().assert_exit_code(1).assert_stdout_contains("the launcher was lost");
    }
    assert!(partitioned_at.elapsed() < Duration::from_secs(35));
    waiting.wait_for_line("left: ");
}

#[test]
#[ignore = "needs root"]
fn host_that_maps_its_own_name_to_loopback_is_reached_by_that_name() {
    let (hosts, (key, _key_directory)) = (Hosts::new(2), create_key_flag());
    let hosts_directories = [
        create_hosts_file("127.0.1.1 alpha\n10.77.0.2 beta\n"),
        create_hosts_file("127.0.1.1 beta\n10.77.0.1 alpha\n"),
    ];
    let manual = [
        (0, "node --id 1 --listen alpha:7000 --next beta:7000"),
        (1, "node --id 2 --listen beta:7000 --next alpha:7000"),
    ];
    let joined = [
        (0, "run -n 2 --listen alpha:7100"),
        (0, "node --join alpha:7100 --listen alpha:7000"),
        (1, "node --join alpha:7100 --listen beta:7000"),
    ];
    for security in [&key, "--insecure"] {
        for ring in [&manual[..], &joined] {
            let start_process = |&(host, command): &(usize, &str)| {
                start_launcher(
                    &hosts,
                    host,
                    &hosts_directories[host],
                    &format!("{command} {security} --wait 20s"),
                )
            };
            let processes: Vec<_> = ring.iter().map(start_process).collect();
            processes
                .into_iter()
                .for_each(|process| _ = process.wait_for_exit().assert_exit_code(0));
        }
    }
}

#[test]
#[ignore = "needs root"]
fn host_name_binds_loopback_if_it_is_localhost_or_no_key_is_set() {
    let hosts = Hosts::new(1);
    let hosts_directory =
        create_hosts_file("127.0.0.1 localhost localhost.localdomain\n127.0.1.1 alpha\n");
    for flags in
        ["localhost:7000 --insecure", "localhost.localdomain:7000 --insecure", "alpha:7000"]
    {
        let mut waiting =
            start_launcher(&hosts, 0, &hosts_directory, &format!("run -n 1 --listen {flags}"));
        assert!(waiting.wait_for_line("listening on").contains("on 127.0."), "{flags}");
    }
}
