//! Liveness: if a majority is connected and one member's service works, that member eventually
//! leads.

use ringleader_core::standing::eligibility::{FailedTerm, TermFailure, TermHistory};

use super::{
    scenarios::create_stable_cluster,
    service::{HealthFault, START_PERIOD_NS, Service},
    world::{LEASE_NS, World},
};
use crate::read_env_number;

const SECOND_NS: u64 = 1_000_000_000;

/// Creates a cluster with health checks and no preemption, without starting its members.
fn create_cluster(seed: u64, member_count: usize) -> World {
    let mut world = World::new(seed, read_env_number("NARRATE", 0) == 1);
    world.options.preempt = false;
    world.options.eligibility.health_start_period_ns = Some(START_PERIOD_NS);
    world.add_membership((0..member_count).collect(), LEASE_NS);
    world
}

/// Runs for `duration_ns`, and restarts each node that exits, as a supervisor does.
fn run_supervised(world: &mut World, duration_ns: u64) {
    let end_ns = world.now_ns + duration_ns;
    while world.now_ns < end_ns {
        (0..world.names_by_membership[0].len()).for_each(|index| world.start_host(index, 0, false));
        world.run_for(LEASE_NS / 5);
    }
}

#[test]
fn only_member_with_a_working_service_eventually_leads() {
    let first_seed = read_env_number("FIRST_SEED", 0);
    for seed in first_seed..first_seed + read_env_number("SCHEDULES", 1000) / 10 {
        let member_count = 2 + seed as usize % 4;
        let mut world = create_cluster(seed, member_count);
        let working_index = world.random.sample_below(member_count as u64) as usize;
        for index in 0..member_count {
            let (host, delay_ns) =
                (&mut world.hosts[index], world.random.sample_below(4 * SECOND_NS));
            host.respawns = world.random.sample_below(2) == 0;
            match world.random.sample_below(6) {
                _ if index == working_index => {
                    host.service = Service::StartsIn(delay_ns);
                    host.health_check_ns =
                        world.random.sample_below(4 * SECOND_NS) >> world.random.sample_below(8);
                }
                0 => host.service = Service::ExitsAfter(delay_ns),
                1 => host.service = Service::UnhealthyAfter(delay_ns),
                2 => host.service = Service::KillsNodeAfter(delay_ns),
                3 => host.service = Service::StartsIn(u64::MAX),
                4 => host.health_fault = Some(HealthFault { since_ns: 0, is_hang: seed % 2 == 0 }),
                _ => host.has_failed_hook = true,
            }
        }
        // The working member may have failed once, and so start with the worst rank.
        if world.random.sample_below(2) == 0 {
            let last_failed_term = Some(FailedTerm { number: 1, cause: TermFailure::Unhealthy });
            let history = TermHistory { last_failed_term, failure_count: 1, interruption_count: 0 };
            world.hosts[working_index].history = (history, 0);
        }
        // Each other member has at most three terms, and two more may occur during the backoff.
        let max_term_count = 3 * member_count as u64;
        while world.safety_checker.latest_host() != Some(working_index) {
            run_supervised(&mut world, LEASE_NS / 5);
            assert!(
                world.safety_checker.term_count <= max_term_count && world.now_ns < 120 * SECOND_NS,
                "invariant violated: the working member does not lead, with seed {seed}"
            );
        }
        let term_count = world.safety_checker.term_count;
        run_supervised(&mut world, 2 * START_PERIOD_NS);
        assert!(
            (world.find_agreed_leader(), world.safety_checker.term_count)
                == (Some(working_index), term_count),
            "invariant violated: the working member does not stay the leader, with seed {seed}"
        );
    }
}

#[test]
fn members_with_failing_services_rotate_and_back_off() {
    for respawns in [false, true] {
        let mut world = create_cluster(0, 3);
        for host in &mut world.hosts {
            (host.service, host.respawns) = (Service::ExitsAfter(0), respawns);
        }
        // Backoffs of 1, 2, 4 and 8 s fit in 25 s, and one more of 16 s does not.
        run_supervised(&mut world, 25 * SECOND_NS);
        let term_count = world.safety_checker.term_count;
        assert!(term_count <= 15, "invariant violated: {term_count} failed terms with no backoff");
        assert!(world.hosts[..3].iter().all(|host| host.history.0.failure_count == 5));
    }
}

#[test]
fn member_that_missed_last_leader_change_leads_only_if_no_other_is_eligible() {
    let (mut world, leader) = create_stable_cluster(0, 3);
    world.crash_host(leader);
    let stale_index = world.find_best_live_host().unwrap();
    let other_index = 3 - leader - stale_index;
    world.hosts[stale_index].has_missed_leader = true;
    world.update_eligibility(stale_index);
    world.hosts[other_index].is_excluded = true;
    world.update_eligibility(other_index);
    world.run_for(3 * LEASE_NS);
    assert_eq!(world.find_agreed_leader(), Some(stale_index));

    world.hosts[other_index].is_excluded = false;
    world.update_eligibility(other_index);
    let now_ns = world.now_ns;
    world.update_command(stale_index, |command| command.exits_ns = now_ns + LEASE_NS / 5);
    world.run_for(3 * LEASE_NS);
    assert_eq!(
        world.find_agreed_leader(),
        Some(other_index),
        "invariant violated: stale data leads"
    );
}

#[test]
fn handover_waits_for_target_health_check_that_exceeds_lease_duration() {
    let mut world = create_cluster(0, 3);
    run_supervised(&mut world, 6 * LEASE_NS);
    let (leader, term_count) =
        (world.find_agreed_leader().unwrap(), world.safety_checker.term_count);
    let successor = (leader + 1) % 3;
    assert_eq!(world.start_handover(leader, Some(successor)), Some(successor));
    world.hosts[successor].health_fault = Some(HealthFault { since_ns: 0, is_hang: true });
    world.run_for(6 * LEASE_NS);
    assert_eq!(world.safety_checker.term_count, term_count, "another member did not wait");
    world.hosts[successor].health_fault = None;
    world.run_for(6 * LEASE_NS);
    assert_eq!(world.find_agreed_leader(), Some(successor));
}

#[test]
fn idle_traffic_grows_linearly_with_the_member_count() {
    for member_count in 3..=7 {
        let (mut world, _) = create_stable_cluster(0, member_count);
        let sent_before = world.network.sent_count();
        world.run_for(20 * LEASE_NS);
        // In each interval, a follower has a renewal, a grant, and at most three heartbeats.
        let max_count = 5 * (member_count as u64 - 1) * 112;
        let sent_count = world.network.sent_count() - sent_before;
        assert!(sent_count <= max_count, "{member_count} members sent {sent_count} frames");
    }
}
