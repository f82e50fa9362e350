//! Fault injection on test hosts, verified against the commands' `record` file.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use Fault::*;
use ringleader_core::random::SeededRng;

use crate::{
    cluster::{DETACHED_WORKER, RECORDER, format_large_command},
    support::{self, Signal, wait_until},
    testbed::Testbed,
};

const MEMBER_COUNT: usize = 5;
/// The writers of `record` hold this lock, so even the shortest overlap is detected.
const LOCK: &str = "exec 9> lock; flock -n 9 || echo two commands at once >> record\n";

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill,
    Freeze,
    Partition,
    DropInbound,
    DropOutbound,
    Restart,
    Handover,
    NamedHandover,
    KillWatchdog,
    /// The leader is killed, and the disk of its likely successor is full.
    FullDisk,
    /// A partition, while the first name server is unreachable.
    SlowLookups,
    /// The leader's host is paused, including its clock.
    Pause,
}

const FAULTS: [Fault; 11] = [
    Kill,
    Freeze,
    Partition,
    DropInbound,
    DropOutbound,
    Restart,
    Handover,
    KillWatchdog,
    FullDisk,
    SlowLookups,
    Pause,
];

/// Parses the environment variable `name`, or returns `default` if it is unset.
pub fn read_env_number(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// `FAULTS` sets the fault count, and `SEED` the random seed.
#[test]
#[ignore = "needs root, ip, nft, dnsmasq and flock"]
fn commands_never_overlap() {
    let (fault_count, mut random) =
        (read_env_number("FAULTS", 44), SeededRng::new(read_env_number("SEED", 1)));
    let mut testbed = Testbed::new(MEMBER_COUNT, "--grace 100ms");
    // In even terms, the command is large and has a detached worker. A process keeps its locks
    // until its memory is freed, so the large one does not hold the lock.
    let large_command = format!("{DETACHED_WORKER}{} 9>&-", format_large_command(512));
    testbed.cluster.set_command(&format!(
        "{LOCK}if [ $((RINGLEADER_TERM % 2)) = 0 ]; then {large_command}; fi{RECORDER}"
    ));
    (1..=MEMBER_COUNT).for_each(|id| testbed.start_member(id));
    for fault in FAULTS.into_iter().cycle().take(fault_count as usize) {
        inject_fault(&mut testbed, fault, &mut random);
    }
    testbed.wait_for_stable_term();
    let term_count = testbed.cluster.read_terms().len();
    ringleader_node::console::eprint(format_args!(
        "{fault_count} faults, {term_count} terms, no overlap"
    ));
    assert!(term_count as u64 > fault_count / 2);
}

/// Injects `fault` on the leader, and then repairs it.
pub fn inject_fault(testbed: &mut Testbed, fault: Fault, random: &mut SeededRng) {
    let member_count = testbed.member_count;
    if let Pause = fault {
        (1..=member_count).for_each(|id| testbed.start_pausable(id));
    }
    let old = testbed.wait_for_stable_term();
    let (leader, mut unaffected) = (old.leader, (1..=member_count).collect::<Vec<_>>());
    unaffected.retain(|&id| id != leader);
    let successor =
        *unaffected.iter().min_by_key(|&&id| testbed.cluster.get_last_failed_term(id)).unwrap();
    random.shuffle(&mut unaffected);
    // The fault may also affect followers, provided that a majority remains.
    let mut affected = unaffected
        .split_off(unaffected.len() - random.sample_below(member_count as u64 / 2) as usize);
    affected.push(leader);
    let mut paused = None;
    match fault {
        Kill => testbed.cluster.nodes.retain(|id, _| !affected.contains(id)),
        Freeze => affected.iter().for_each(|&id| testbed.cluster.send_signal(id, Signal::STOP)),
        Partition | SlowLookups => {
            if let SlowLookups = fault {
                testbed.block_name_server(1);
            }
            testbed.drop_packets(&affected, &unaffected);
            testbed.drop_packets(&unaffected, &affected);
        }
        DropInbound => testbed.drop_packets(&affected, &unaffected),
        DropOutbound => testbed.drop_packets(&unaffected, &affected),
        Restart => {
            affected
                .extend(&unaffected[..random.sample_below(unaffected.len() as u64 + 1) as usize]);
            affected.iter().for_each(|&id| testbed.start_member(id));
        }
        Handover => testbed.cluster.send_signal(leader, Signal::TERM),
        NamedHandover => {
            testbed.run_status("--wait-ready").assert_exit_code(0);
            wait_until("the handover is accepted", || {
                (testbed.run_handover(unaffected[0]).code == Some(0)).then_some(())
            });
        }
        KillWatchdog => support::send_signal(old.get_watchdog_pid(), Signal::KILL),
        FullDisk => {
            fs::write(testbed.get_disk_full_path(successor), "").unwrap();
            testbed.cluster.nodes.remove(&leader);
        }
        Pause => paused = Some(testbed.pause_host(old)),
    }
    // End some faults near the lease expiry, where races are most likely.
    if random.sample_below(3) == 0 && !matches!(fault, FullDisk | Pause) {
        sleep(Duration::from_millis(250 + random.sample_below(300)));
    } else {
        testbed.cluster.wait_for_term_after(old.term);
    }
    match fault {
        Kill => affected.iter().for_each(|&id| testbed.start_member(id)),
        Freeze => affected.iter().for_each(|&id| testbed.cluster.send_signal(id, Signal::CONT)),
        Partition | DropInbound | DropOutbound => testbed.restore_network(1..=member_count),
        SlowLookups => {
            testbed.restore_network(1..=member_count);
            testbed.wait_for_stable_term();
            testbed.restore_network([member_count + 1]);
        }
        Handover => {
            testbed.cluster.wait_for_exit(leader).assert_exit_code(0);
            testbed.start_member(leader);
        }
        FullDisk => {
            testbed
                .cluster
                .wait_for_exit(successor)
                .assert_exit_code(1)
                .assert_stderr_contains("No space left");
            assert!(
                testbed
                    .cluster
                    .read_terms()
                    .iter()
                    .all(|record| record.term <= old.term || record.leader != successor)
            );
            fs::remove_file(testbed.get_disk_full_path(successor)).unwrap();
            [leader, successor].into_iter().for_each(|id| testbed.start_member(id));
        }
        Pause => {
            testbed.resume_host(paused.unwrap());
            testbed.restore_network([leader]);
            wait_until("the paused command has exited", || (!old.is_running()).then_some(()));
            (1..=member_count).for_each(|id| testbed.start_member(id));
        }
        Restart | NamedHandover | KillWatchdog => {}
    }
}

#[test]
#[ignore = "needs root, ip, nft and dnsmasq"]
fn paused_leader_stops_on_seeing_later_term_before_lease_expiry() {
    let mut testbed = Testbed::new(3, "--lease 5s");
    (1..=3).for_each(|id| testbed.start_pausable(id));
    let old = testbed.wait_for_stable_term();
    let paused = testbed.pause_host(old);
    let new = testbed.cluster.wait_for_term_after(old.term);
    testbed.resume_host(paused);
    let started_at = Instant::now();
    testbed.restore_network([old.leader]);
    wait_until("the paused command has exited", || (!old.is_running()).then_some(()));
    ringleader_node::console::eprint(format_args!(
        "the command stopped {:?} after the network repair started",
        started_at.elapsed()
    ));
    testbed
        .cluster
        .node_mut(old.leader)
        .wait_for_line(&format!("another member has led in term {}", new.term));
}

#[test]
#[ignore = "needs root, ip, nft and dnsmasq"]
fn member_reachable_only_by_udp_does_not_block_election() {
    let mut testbed = Testbed::new(3, "");
    (1..=3).for_each(|id| testbed.start_member(id));
    let old = testbed.wait_for_stable_term();
    let rule = "chain input { type filter hook input priority 0; meta l4proto tcp drop; }";
    testbed
        .spawn_on_host(old.leader % 3 + 1, &format!("nft 'table ip cut {{ {rule}; }}'"))
        .wait_for_exit()
        .assert_exit_code(0);
    support::send_signal(old.get_watchdog_pid(), Signal::KILL);
    testbed.cluster.wait_for_term_after(old.term);
}

#[test]
#[ignore = "needs root, ip, nft and dnsmasq"]
fn blocked_udp_port_is_reported_until_it_is_open() {
    let mut testbed = Testbed::new(3, "");
    (1..=3).for_each(|id| testbed.start_member(id));
    let leader = testbed.wait_for_stable_term().leader;
    let follower = leader % 3 + 1;
    let rule = "chain input { type filter hook input priority 0; udp dport 7000 drop; }";
    testbed
        .spawn_on_host(follower, &format!("nft 'table ip cut {{ {rule}; }}'"))
        .wait_for_exit()
        .assert_exit_code(0);
    testbed.cluster.node_mut(follower).wait_for_line("no UDP arrives from");
    wait_until("status reports the blocked port", || {
        (testbed.run_status("").stdout.matches("no UDP").count() == 1).then_some(())
    });
    testbed.restore_network([follower]);
    wait_until("the note is cleared", || {
        (!testbed.run_status("").stdout.contains("no UDP")).then_some(())
    });
}
