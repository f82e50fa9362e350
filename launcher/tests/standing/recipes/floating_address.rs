//! Tests that the floating IP recipe (`floating-address.sh`) moves the address to each new leader,
//! and never assigns it to two hosts at once.

use std::{
    collections::BTreeMap,
    net::{IpAddr, UdpSocket},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use ringleader_core::random::SeededRng;
use ringleader_node::console::eprint;
use serde_json::Value;

use super::{
    Failover, RECIPES, TimedResponse, list_followers, set_recorded_command, spawn_poller,
    wait_until_all_eligible,
};
use crate::{
    cluster::RECORDER,
    faults::{Fault::*, inject_fault, read_env_number},
    support::{RunningProcess, Signal, hosts::create_shell_command, send_signal, wait_until},
    testbed::Testbed,
};

const FLOATING_IP: &str = "10.77.0.200";
/// The host that is a client of the floating address.
const NEIGHBOUR: usize = 4;
const PROBE_PORT: u16 = 9000;

/// Starts a cluster whose command first appends to `clashes` if any host still has the address.
fn start_cluster(lease_ms: u64) -> Testbed {
    let format_command =
        |action| format!("{RECIPES}/floating-address.sh {action} {FLOATING_IP}/24 eth0");
    let flags = format!(
        "--lease {lease_ms}ms --grace 100ms --http 8000 --cleanup '{}'",
        format_command("drop")
    );
    let mut testbed = Testbed::new(3, &flags);
    let conflict_checks = (0..3).map(|host| {
        format!(
            "ip -n {} -o address show to {FLOATING_IP} >> clashes &\n",
            testbed.hosts.get_namespace(host)
        )
    });
    testbed.cluster.set_command(&format!(
        "{}wait\n{} &{RECORDER}",
        conflict_checks.collect::<String>(),
        format_command("hold")
    ));
    (1..=3).for_each(|id| testbed.start_member(id));
    testbed
}

fn has_address(testbed: &Testbed, id: usize) -> bool {
    testbed.spawn_on_host(id, "ip -o address").wait_for_exit().stdout.contains(FLOATING_IP)
}

/// `FAULTS=200 LEASE_MS=500` runs longer, at the default lease. That allows only 100 ms for the
/// cleanup, so the machine must be otherwise idle.
#[test]
#[ignore = "needs root, ip, nft, dnsmasq and arping"]
fn floating_address_is_never_on_two_hosts_and_leases_never_overlap() {
    let (fault_count, mut random) =
        (read_env_number("FAULTS", 9), SeededRng::new(read_env_number("SEED", 1)));
    let (mut testbed, stop) = (start_cluster(read_env_number("LEASE_MS", 1500)), Arc::default());
    let clients: Vec<_> =
        (1..=3).map(|id| spawn_poller(&testbed, id, 8000, "/leader", &stop)).collect();
    let faults = [
        Kill,
        Freeze,
        Partition,
        DropInbound,
        DropOutbound,
        Restart,
        Handover,
        NamedHandover,
        KillWatchdog,
    ];
    for fault in faults.into_iter().cycle().take(fault_count as usize) {
        let leader = testbed.wait_for_stable_term().leader;
        wait_until("the leader has the address", || has_address(&testbed, leader).then_some(()));
        inject_fault(&mut testbed, fault, &mut random);
        assert_eq!(testbed.cluster.read_file("clashes"), "", "after {fault:?}");
    }
    testbed.wait_for_stable_term();
    stop.store(true, Relaxed);

    // For each term: when its first response arrived, and when its last `valid_ms` expired.
    let (mut terms, mut response_count) = (BTreeMap::new(), 0);
    for TimedResponse { requested_at, received_at, body } in
        clients.into_iter().flat_map(|client| client.join().unwrap())
    {
        let Some(response) = body.map(|body| serde_json::from_str::<Value>(&body).unwrap()) else {
            continue;
        };
        let expires_at =
            requested_at + Duration::from_millis(response["valid_ms"].as_u64().unwrap());
        let span =
            terms.entry(response["term"].as_u64().unwrap()).or_insert((received_at, expires_at));
        (*span, response_count) =
            ((received_at.min(span.0), expires_at.max(span.1)), response_count + 1);
    }
    assert!(terms.len() as u64 > fault_count / 2);
    assert!(terms.values().is_sorted_by(|earlier, later| earlier.1 <= later.0), "{terms:?}");
    assert_eq!(testbed.cluster.read_file("clashes"), "");
    eprint(format_args!(
        "{fault_count} faults, {} terms, {response_count} responses, no overlap",
        terms.len()
    ));
}

#[test]
#[ignore = "needs root, ip, nft, dnsmasq and arping"]
fn floating_address_expires_when_node_and_watchdog_are_killed() {
    let mut testbed = start_cluster(500);
    let old = testbed.wait_for_stable_term();
    wait_until("the leader has the address", || has_address(&testbed, old.leader).then_some(()));
    let (pids, started_at) =
        ([old.get_watchdog_pid(), testbed.cluster.node_mut(old.leader).pid()], Instant::now());
    for fault in [Signal::STOP, Signal::KILL] {
        pids.iter().for_each(|&pid| send_signal(pid, fault));
    }
    wait_until("the address has expired", || (!has_address(&testbed, old.leader)).then_some(()));
    eprint(format_args!("the address stayed for {:?}", started_at.elapsed()));
    let new = testbed.cluster.wait_for_term_after(old.term);
    wait_until("the next leader has the address", || {
        has_address(&testbed, new.leader).then_some(())
    });
}

/// A cluster whose floating address is on `eth1`. The members communicate on `eth0`.
struct ServiceNetwork {
    testbed: Testbed,
    floating_ip: IpAddr,
    /// One socket per member, followed by the neighbour host's socket.
    sockets: Vec<UdpSocket>,
}

impl ServiceNetwork {
    /// Host N gets the address `{prefix}N`, and the floating one is `{prefix}200`.
    fn new(prefix: &str, prefix_length: u8) -> Self {
        let format_command = |action| {
            format!("{RECIPES}/floating-address.sh {action} {prefix}200/{prefix_length} eth1")
        };
        let (check, drop) = (format_command("check"), format_command("drop"));
        let lease_ms = read_env_number("LEASE_MS", 1500);
        let flags = format!("--lease {lease_ms}ms --respawn --health '{check}' --cleanup '{drop}'");
        let mut testbed = Testbed::new(3, &flags);
        let floating_ip: IpAddr = format!("{prefix}200").parse().unwrap();
        let (family, nodad) = if floating_ip.is_ipv6() { ("ipv6", "nodad") } else { ("ipv4", "") };
        let switch = testbed.hosts.get_namespace(testbed.member_count + 2);
        let mut script = format!("ip -n {switch} link add service up type bridge");
        for id in 1..=NEIGHBOUR {
            let host = testbed.hosts.get_namespace(id - 1);
            script += &format!(
                "
                ip -n {switch} link add service{id} type veth peer name eth1 netns {host}
                ip -n {switch} link set service{id} master service up
                ip -n {host} address add {prefix}{id}/{prefix_length} dev eth1 {nodad}
                ip -n {host} link set eth1 up"
            );
        }
        // The neighbour cache entry outlives the test, so only an address announcement updates it.
        script += &format!(
            "
            ip netns exec {} sh -ec 'cd /proc/sys/net/{family}/neigh/eth1
                echo 3600000 > base_reachable_time_ms; echo 3600 > delay_first_probe_time'",
            testbed.hosts.get_namespace(NEIGHBOUR - 1)
        );
        RunningProcess::spawn(create_shell_command(&script)).wait_for_exit().assert_exit_code(0);
        let bind_socket = |id| {
            let bind = || UdpSocket::bind(("::", PROBE_PORT)).unwrap();
            let socket = testbed.spawn_thread_on(id, bind).join().unwrap();
            socket.set_nonblocking(true).unwrap();
            socket
        };
        let sockets = (1..=NEIGHBOUR).map(bind_socket).collect();
        set_recorded_command(&testbed, &format_command("hold"));
        (1..=3).for_each(|id| testbed.start_member(id));
        ServiceNetwork { testbed, floating_ip, sockets }
    }

    /// Waits until a new datagram from the neighbour to the floating address reaches one of `ids`.
    fn wait_for_delivery(&self, ids: &[usize]) -> usize {
        let receive = |id: usize| self.sockets[id - 1].recv(&mut [0]).is_ok();
        ids.iter().for_each(|&id| while receive(id) {});
        wait_until("the neighbour reaches the floating address", || {
            _ = self.sockets[NEIGHBOUR - 1].send_to(&[0], (self.floating_ip, PROBE_PORT));
            ids.iter().copied().find(|&id| receive(id))
        })
    }

    fn run_ip(&self, host_index: usize, arguments: &str) -> String {
        self.testbed
            .hosts
            .spawn_command(host_index, &format!("ip {arguments}"))
            .wait_for_exit()
            .assert_exit_code(0)
            .stdout
    }

    fn set_link(&self, id: usize, state: &str) {
        self.run_ip(id - 1, &format!("link set eth1 {state}"));
    }

    /// Sets the switch port of host `id`'s service link to `state`.
    fn set_carrier(&self, id: usize, state: &str) {
        self.run_ip(self.testbed.member_count + 2, &format!("link set service{id} {state}"));
    }

    /// Runs `inject` on the leader, waits until the address has moved, and returns the old leader.
    fn assert_address_moves(
        &mut self,
        label: &str,
        inject: impl FnOnce(&mut Self, usize),
    ) -> usize {
        let leader = wait_until_all_eligible(&self.testbed).leader;
        self.wait_for_delivery(&[leader]);
        let started_at = Instant::now();
        inject(self, leader);
        self.wait_for_delivery(&list_followers(&self.testbed, leader));
        eprint(format_args!("{}, {label}: moved in {:?}", self.floating_ip, started_at.elapsed()));
        wait_until("the old leader has dropped the address", || {
            let show = format!("address show to {}", self.floating_ip);
            self.run_ip(leader - 1, &show).is_empty().then_some(())
        });
        leader
    }

    fn assert_address_survives_every_fault(&mut self) {
        for failover in Failover::ALL {
            let inject =
                |network: &mut Self, leader| failover.inject_fault(&mut network.testbed, leader);
            let old_leader = self.assert_address_moves(&format!("{failover:?}"), inject);
            failover.repair_fault(&mut self.testbed, old_leader);
        }
        let old_leader =
            self.assert_address_moves("no carrier", |network, id| network.set_carrier(id, "down"));
        self.set_carrier(old_leader, "up");
        let old_leader =
            self.assert_address_moves("link down", |network, id| network.set_link(id, "down"));
        self.set_link(old_leader, "up");
        self.assert_address_moves("device deleted", |network, id| {
            _ = network.run_ip(id - 1, "link delete eth1")
        });
    }
}

#[test]
#[ignore = "needs root, ip, nft, dnsmasq and arping"]
fn neighbour_follows_ipv4_address_through_every_fault() {
    ServiceNetwork::new("10.99.0.", 24).assert_address_survives_every_fault();
}

#[test]
#[ignore = "needs root, ip, nft, dnsmasq and Python"]
fn neighbour_follows_ipv6_address_through_every_fault() {
    let mut network = ServiceNetwork::new("fd99::", 64);
    let leader = network.wait_for_delivery(&[1, 2, 3]);
    let route = network.run_ip(leader - 1, "route get fd99::4");
    assert!(route.contains(&format!("src fd99::{leader} ")), "{route}");
    network.assert_address_survives_every_fault();
}

#[test]
#[ignore = "needs root, ip, dnsmasq and arping"]
fn member_whose_service_link_is_down_is_not_candidate() {
    let network = ServiceNetwork::new("10.99.0.", 24);
    let old = wait_until_all_eligible(&network.testbed);
    let [best_follower, other_follower] = list_followers(&network.testbed, old.leader)[..] else {
        panic!("expected two followers")
    };
    network.set_carrier(best_follower, "down");
    network.set_carrier(old.leader, "down");
    network.wait_for_delivery(&[other_follower]);
    wait_until("status reports the cause", || {
        let note = network.testbed.run_status("--json").parse_json()["members"][best_follower - 1]
            ["note"]
            .clone();
        note.as_str()?.contains("has no carrier").then_some(())
    });
    // The node's log shows a term even if its command exits before it records anything.
    let ServiceNetwork { mut testbed, .. } = network;
    testbed.cluster.send_signal(best_follower, Signal::TERM);
    let events = testbed.cluster.wait_for_exit(best_follower).assert_exit_code(0).stdout;
    let mut events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(
        events.find(|event| event["event"] == "leading" && event["term"].as_u64() > Some(old.term)),
        None
    );
}
