//! Scripted schedules that random fault injection is unlikely to generate.

use ringleader_core::{
    algorithm::Kind,
    standing::{Options, Reconfiguration},
};
use ringleader_proto::standing::{Frame, LeaseFrame, RequestId};

use super::{
    network::Packet,
    wait_for_stable_leader,
    world::{HOST_COUNT, LEASE_NS, NAME_COUNT, World, to_id},
};

/// Creates a stopped cluster in which only the first `informed_count` hosts have the latest term.
fn create_cluster_with_partly_replicated_term(member_count: usize, informed_count: usize) -> World {
    let mut world = World::new(0, false);
    world.add_membership((0..member_count).collect(), LEASE_NS);
    for live_count in [member_count, informed_count] {
        run_with_hosts(&mut world, &(0..live_count).collect::<Vec<_>>());
        wait_for_stable_leader(&mut world);
        run_with_hosts(&mut world, &[]);
    }
    world
}

/// Runs for three leases with only `live_hosts` started.
fn run_with_hosts(world: &mut World, live_hosts: &[usize]) {
    for host_index in 0..world.names_by_membership[0].len() {
        if live_hosts.contains(&host_index) {
            world.start_host(host_index, 0, false)
        } else {
            world.crash_host(host_index)
        }
    }
    world.run_for(3 * LEASE_NS);
}

/// Runs `hosts` for long enough to connect, but not to reply to a join.
fn run_hosts_briefly(world: &mut World, hosts: &[usize], membership: usize) {
    hosts.iter().for_each(|&host_index| world.start_host(host_index, membership, true));
    world.run_for(LEASE_NS / 2);
    hosts.iter().for_each(|&host_index| world.crash_host(host_index));
}

/// Disabling elections prevents a new term from masking the loss of an old one.
fn allow_elections(world: &mut World, is_allowed: bool) {
    for host_index in 0..HOST_COUNT {
        world.hosts[host_index].is_excluded = !is_allowed;
        world.update_eligibility(host_index);
    }
}

fn restart_hosts(world: &mut World, hosts: &[usize], membership: usize) {
    for &host_index in hosts {
        world.crash_host(host_index);
        world.start_host(host_index, membership, true);
    }
}

/// A quarter of the lease is the documented maximum round-trip time.
#[test]
fn every_algorithm_elects_leader_over_high_latency_links() {
    for &algorithm in Kind::ALL {
        let mut world = World::new(0, false);
        world.options = Options { algorithm, preempt: false, ..world.options };
        world.add_membership((0..NAME_COUNT).collect(), LEASE_NS);
        world.network.faults.latency_ns = [[LEASE_NS / 8; HOST_COUNT]; HOST_COUNT];
        (0..NAME_COUNT).for_each(|host_index| world.start_host(host_index, 0, false));
        world.run_for(20 * LEASE_NS);
        assert!(world.find_agreed_leader().is_some(), "{algorithm}");
        assert_eq!(world.safety_checker.term_count, 1, "{algorithm}");
    }
}

/// The link between any two members may fail permanently.
#[test]
fn election_succeeds_with_one_failed_link() {
    for (a, b) in (0..5).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let mut world = World::new(0, false);
        world.add_membership((0..5).collect(), LEASE_NS);
        run_with_hosts(&mut world, &[0, 1, 2, 3, 4]);
        let leader = world.find_agreed_leader().unwrap();
        world.network.faults.is_cut[a][b] = true;
        world.run_for(4 * LEASE_NS);
        assert_eq!(world.safety_checker.term_count, 1, "a cut from {a} to {b} deposed the leader");
        world.crash_host(leader);
        world.run_for(4 * LEASE_NS);
        assert_eq!(world.safety_checker.term_count, 2, "with a cut from {a} to {b}");
    }
}

#[test]
fn stale_join_reply_is_ignored() {
    let mut world = create_cluster_with_partly_replicated_term(3, 2);
    world.hosts[0].disk = None;
    run_with_hosts(&mut world, &[0, 2]);
    let stale = LeaseFrame::JoinReply { request: RequestId { incarnation: 1, number: 1 }, term: 0 };
    let packet = Packet { from: 1, to: 0, membership: 0, frame: Some(Frame::Lease(stale)) };
    world.network.schedule_delivery(world.now_ns, packet);
    run_with_hosts(&mut world, &[0, 2]);
    run_with_hosts(&mut world, &[0, 1, 2]);
    wait_for_stable_leader(&mut world);
}

/// Without a join timeout, host 0 would query each informed host just after it lost its state.
#[test]
fn term_stays_monotonic_after_sequential_loss_of_state_files() {
    let mut world = create_cluster_with_partly_replicated_term(5, 3);
    (world.hosts[0].disk, world.hosts[1].disk) = (None, None);
    allow_elections(&mut world, false);
    run_with_hosts(&mut world, &[0, 1, 3, 4]);
    run_hosts_briefly(&mut world, &[2], 0);
    world.network.faults.is_cut[2][0] = true;
    run_with_hosts(&mut world, &[0, 1, 2]);
    // A third state file may be lost only after one of the first two hosts has rejoined.
    if world.hosts[1].has_joined() {
        run_with_hosts(&mut world, &[0]);
        world.hosts[2].disk = None;
    }
    world.network.clear_faults();
    run_with_hosts(&mut world, &[0, 2]);
    run_hosts_briefly(&mut world, &[1, 3, 4], 0);
    run_with_hosts(&mut world, &[0]);
    allow_elections(&mut world, true);
    run_with_hosts(&mut world, &[0, 3, 4]);
    run_with_hosts(&mut world, &[0, 1, 2, 3, 4]);
    wait_for_stable_leader(&mut world);
}

#[test]
fn best_ranked_member_is_first_leader_in_any_start_order() {
    for seed in 0..crate::read_env_number("SCHEDULES", 1000) {
        let mut world = World::new(seed, false);
        world.options.preempt = false;
        let mut names: Vec<_> = (0..[3, 3, 5][seed as usize % 3]).collect();
        world.random.shuffle(&mut names);
        world.add_membership(names.clone(), LEASE_NS);
        world.random.shuffle(&mut names);
        // With equal clocks and close start times, members join within one network delay of each
        // other.
        world.hosts.iter_mut().for_each(|host| host.clock.percent = 100);
        for host_index in names {
            world.start_host(host_index, 0, false);
            let gap_ns = world.random.sample_below(LEASE_NS) >> world.random.sample_below(14);
            world.run_for(gap_ns);
        }
        world.run_for(4 * LEASE_NS);
        assert_eq!(
            (world.find_agreed_leader(), world.safety_checker.term_count),
            (world.find_best_live_host(), 1),
            "seed {seed}"
        );
    }
}

#[test]
fn term_increases_after_a_majority_with_newer_terms_is_retired() {
    let mut world = create_cluster_with_partly_replicated_term(3, 2);
    let single_member = world.add_membership(vec![2], LEASE_NS);
    world.start_host(2, single_member, true);
    assert_eq!(world.iter_live_hosts().count(), 0);
    world.start_host_with_reconfiguration(
        2,
        single_member,
        &Reconfiguration { reconfigure: true, retired: vec![to_id(0), to_id(1)] },
    );
    wait_for_stable_leader(&mut world);
}

/// Creates a cluster with a stable leader and no preemption. Returns it with the leader's index.
pub fn create_stable_cluster(seed: u64, member_count: usize) -> (World, usize) {
    let mut world = World::new(seed, false);
    world.options.preempt = false;
    world.add_membership((0..member_count).collect(), LEASE_NS);
    run_with_hosts(&mut world, &(0..member_count).collect::<Vec<_>>());
    wait_for_stable_leader(&mut world);
    let leader = world.find_agreed_leader().unwrap();
    (world, leader)
}

#[test]
fn lease_is_safe_when_a_candidate_freezes_before_its_last_grant() {
    for seed in 0..20 {
        // The first run finds the time at which the candidate would start to lead.
        let ((mut first, leader), (mut second, _)) =
            (create_stable_cluster(seed, 5), create_stable_cluster(seed, 5));
        let (term_count, step_ns) = (first.safety_checker.term_count, 5_000);
        [&mut first, &mut second].into_iter().for_each(|world| world.crash_host(leader));
        while first.safety_checker.term_count == term_count {
            first.run_for(step_ns);
        }
        second.run_for(first.now_ns - second.now_ns - step_ns);
        let candidate = first.safety_checker.latest_host().unwrap();
        second.hosts[candidate].node.as_mut().unwrap().frozen_until_ns =
            second.now_ns + 4 * LEASE_NS;
        second.run_for(5 * LEASE_NS);
        wait_for_stable_leader(&mut second);
    }
}

#[test]
fn join_recovers_the_term_after_a_state_file_is_lost() {
    let mut world = create_cluster_with_partly_replicated_term(3, 2);
    world.hosts[0].disk = None;
    allow_elections(&mut world, false);
    run_with_hosts(&mut world, &[0, 1, 2]);
    run_with_hosts(&mut world, &[]);
    allow_elections(&mut world, true);
    run_with_hosts(&mut world, &[0, 2]);
    wait_for_stable_leader(&mut world);
}

#[test]
fn majority_of_new_membership_cannot_elect_leader_while_old_majority_is_running() {
    let (mut world, _) = create_stable_cluster(0, 5);
    let three = world.add_membership(vec![0, 1, 2], LEASE_NS);
    restart_hosts(&mut world, &[0, 1], three);
    world.run_for(6 * LEASE_NS);
    assert!(world.safety_checker.latest_host() >= Some(2));
}

#[test]
fn second_reconfiguration_is_refused_while_the_first_is_incomplete() {
    let (mut world, _) = create_stable_cluster(0, 5);
    let [three, two] = [3, 2].map(|n| world.add_membership((0..n).collect(), LEASE_NS));
    restart_hosts(&mut world, &[0, 1], three);
    world.run_for(2 * LEASE_NS);
    world.crash_host(2);
    run_hosts_briefly(&mut world, &[2], three);
    restart_hosts(&mut world, &[2], 0);
    restart_hosts(&mut world, &[0, 1], two);
    world.run_for(6 * LEASE_NS);
    assert_eq!(world.iter_live_hosts().collect::<Vec<_>>(), [2, 3, 4]);
}

#[test]
fn members_cannot_lead_under_old_membership_after_replying_to_join_requests() {
    let (mut world, _) = create_stable_cluster(0, 3);
    run_with_hosts(&mut world, &[]);
    world.hosts.iter_mut().for_each(|host| host.clock.percent = 100);
    let five = world.add_membership((0..5).collect(), LEASE_NS);
    // With these start times, hosts 0 and 1 stop before their join requests reach host 4.
    for (hosts, wait_ms) in [(&[2, 3][..], 80), (&[0, 1], 10), (&[4], 550)] {
        restart_hosts(&mut world, hosts, five);
        world.run_for(wait_ms * 1_000_000);
    }
    restart_hosts(&mut world, &[0, 1], 0);
    world.run_for(6 * LEASE_NS);
    assert!(world.safety_checker.latest_host() >= Some(2));
}

/// The leader's lease rests on a grant from the replaced server, which the new one does not know.
#[test]
fn replacement_server_does_not_vote_until_grants_of_replaced_server_expire() {
    for seed in 0..20 {
        let (mut world, leader) = create_stable_cluster(seed, 3);
        let (replaced, isolated, replacement) = ((leader + 1) % 3, (leader + 2) % 3, NAME_COUNT);
        world.network.faults.is_cut[leader][isolated] = true;
        let host = &mut world.hosts[replacement];
        (host.name, host.retired) = (replaced, false);
        for index in [replacement, isolated] {
            world.hosts[index].dns_table[replaced] = replacement;
        }
        world.start_host(replacement, 0, false);
        world.run_for(3 * LEASE_NS);

        world.hosts[leader].dns_table[replaced] = replacement;
        let deadline_ns = world.now_ns + LEASE_NS;
        while !world.hosts[replacement].has_joined() {
            world.run_for(LEASE_NS / 5000);
            assert!(world.now_ns < deadline_ns, "seed {seed}: the replacement did not join");
        }
        let term_count = world.safety_checker.term_count;
        world.crash_host(leader);
        world.run_for(4 * LEASE_NS);
        assert!(world.safety_checker.term_count > term_count, "seed {seed}");
    }
}
