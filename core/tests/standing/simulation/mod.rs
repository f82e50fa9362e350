//! A seeded simulation of clusters of the real `Member`: fault injection, then recovery.
//!
//! `SCHEDULES=100000` runs more schedules, and `FIRST_SEED=N SCHEDULES=1 NARRATE=1` traces one.

mod fault_injector;
mod host;
mod liveness;
mod network;
mod operations;
mod safety_checker;
mod scenarios;
mod service;
mod world;

use fault_injector::FaultInjector;
use ringleader_core::standing::eligibility::Candidacy;
use world::{LEASE_NS, World};

use crate::read_env_number;

#[test]
fn leadership_is_exclusive_under_faults_and_recovers_after_them() {
    let (first_seed, schedule_count) =
        (read_env_number("FIRST_SEED", 0), read_env_number("SCHEDULES", 1000));
    let (mut term_count, mut fault_count, mut slowest_ns) = (0, 0, 0);
    for seed in first_seed..first_seed + schedule_count {
        let mut world = World::new(seed, read_env_number("NARRATE", 0) == 1);
        let mut injector = FaultInjector::new(&mut world);
        fault_count += injector.inject_faults(&mut world);
        injector.clear_faults(&mut world);
        slowest_ns = slowest_ns.max(wait_for_stable_leader(&mut world));
        assert_best_member_wins_failover(&mut world);
        term_count += world.safety_checker.term_count;
    }
    let slowest = std::time::Duration::from_nanos(slowest_ns);
    eprintln!(
        "{schedule_count} schedules, {fault_count} faults, {term_count} leaders; the slowest recovery took {slowest:.2?}"
    );
    assert!(
        schedule_count < 100 || term_count > 3 * schedule_count,
        "the injected faults caused too few leader changes"
    );
}

/// Runs until the leader is stable, and returns the time that its election took.
fn wait_for_stable_leader(world: &mut World) -> u64 {
    // A frozen leader ends its term as it wakes, which starts its preemption delay.
    world.run_for(LEASE_NS / 5);
    wait_until_eligible(world);
    let faults_cleared_ns = world.now_ns;
    // Allow the longest lease for each phase: before a join, the join, after it, and a handover.
    let longest_ns = world.memberships.iter().map(|membership| membership.lease_ns).max().unwrap();
    let deadline_ns = faults_cleared_ns + 6 * longest_ns;
    loop {
        world.run_for(LEASE_NS / 5);
        let (leader, term_count, since_ns) =
            (world.find_agreed_leader(), world.safety_checker.term_count, world.now_ns);
        if leader.is_some_and(|host_index| world.hosts[host_index].has_command)
            && (!world.options.preempt || leader == world.find_best_live_host())
        {
            world.run_for(2 * longest_ns);
            if (world.find_agreed_leader(), world.safety_checker.term_count) == (leader, term_count)
            {
                return since_ns - faults_cleared_ns;
            }
        }
        assert!(
            since_ns < deadline_ns,
            "seed {}: no stable leader after the faults ended",
            world.seed
        );
    }
}

/// Waits for each backoff and preemption delay, and for a hung health check to time out and pass.
fn wait_until_eligible(world: &mut World) {
    let deadline_ns = world.now_ns + 700 * LEASE_NS;
    let is_waiting = |world: &World, index: usize| {
        let (host, node) = (&world.hosts[index], world.hosts[index].node.as_ref().unwrap());
        let has_hung_check =
            node.health_probe.is_some_and(|probe| probe.due_ns > world.now_ns + 2 * LEASE_NS);
        has_hung_check
            || node.member.is_preemption_delayed(host.clock.to_local_ns(world.now_ns))
            || node.member.eligibility().evaluate(host.clock.to_local_ns(world.now_ns))
                != Candidacy::Eligible
    };
    while world.iter_live_hosts().any(|index| is_waiting(world, index)) {
        world.run_for(LEASE_NS / 5);
        assert!(world.now_ns < deadline_ns, "seed {}: a member stays ineligible", world.seed);
    }
}

fn assert_best_member_wins_failover(world: &mut World) {
    let leader = world.find_agreed_leader().unwrap();
    let membership = world.memberships[world.hosts[leader].membership].clone();
    if 2 * (world.iter_live_hosts().count() - 1) > membership.members.len() {
        world.crash_host(leader);
        // One lease on the slowest clock, plus the network delay.
        let expected = world.find_best_ranked();
        let term_count = world.safety_checker.term_count;
        world.run_for(membership.lease_ns * 112 / 100 + 20_000_000);
        if world.options.preempt && expected != world.find_best_live_host() {
            assert!(
                world.safety_checker.term_count > term_count,
                "seed {}: after a kill",
                world.seed
            );
            wait_for_stable_leader(world);
        } else {
            assert_eq!(world.find_agreed_leader(), expected, "seed {}: after a kill", world.seed);
        }
    }
}
