//! Routine operations: handovers, planned stops, and packet loss.

use ringleader_core::standing::Member;

use super::{scenarios::create_stable_cluster, world::LEASE_NS};

#[test]
fn handover_elects_the_target_or_has_no_effect() {
    for (seed, to) in (0..40).flat_map(|seed| (0..5).map(move |to| (seed, to))) {
        let (mut world, leader) = create_stable_cluster(seed, 5);
        let (unhealthy, term_count) = ((leader + 1) % 5, world.safety_checker.term_count);
        world.hosts[unhealthy].is_excluded = true;
        world.update_eligibility(unhealthy);
        world.run_for(LEASE_NS / 100);
        if seed % 2 == 0 {
            world.issue_promise(leader);
        }
        let is_accepted = to != leader && to != unhealthy;
        assert_eq!(world.start_handover(leader, Some(to)), is_accepted.then_some(to));
        world.run_for(4 * LEASE_NS);
        let expected =
            if is_accepted { (Some(to), term_count + 1) } else { (Some(leader), term_count) };
        assert_eq!(
            (world.find_agreed_leader(), world.safety_checker.term_count),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn one_stable_leader_is_elected_when_the_successor_crashes() {
    for seed in 0..20 {
        let (mut world, leader) = create_stable_cluster(seed, 3);
        let (successor, term_count) = ((leader + 1) % 3, world.safety_checker.term_count);
        assert_eq!(world.start_handover(leader, Some(successor)), Some(successor));
        world.crash_host(successor);
        world.run_for(6 * LEASE_NS);
        assert!(world.find_agreed_leader().is_some(), "seed {seed}");
        assert_eq!(world.safety_checker.term_count, term_count + 1, "seed {seed}");
    }
}

#[test]
fn failed_state_save_does_not_shorten_reported_lease_validity() {
    for seed in 0..20 {
        let (mut world, leader) = create_stable_cluster(seed, 3);
        let now_ns = world.now_ns;
        world.issue_promise(leader);
        world.update_command(leader, |command| command.exits_ns = now_ns);
        world.run_for(LEASE_NS / 100);
        world.apply_input(leader, |member, _, actions| member.abort_candidacy(actions));
        world.crash_host(leader);
        world.run_for(3 * LEASE_NS);
        assert!(world.find_agreed_leader().is_some_and(|next| next != leader), "seed {seed}");
    }
}

#[test]
fn planned_stops_never_kill_the_command() {
    for seed in 0..200 {
        let member_count = 2 + seed as usize % 4;
        let (mut world, _) = create_stable_cluster(seed, member_count);
        let mut order: Vec<_> = (0..member_count).collect();
        world.random.shuffle(&mut order);
        for host_index in order {
            world.apply_input(host_index, Member::leave);
            let gap_ns = world.random.sample_below(2 * LEASE_NS) >> world.random.sample_below(14);
            world.run_for(gap_ns);
        }
        world.run_for(4 * LEASE_NS);
        assert_eq!(
            world.kill_count, 0,
            "invariant violated: a planned stop killed a command, with seed {seed}"
        );
        assert_eq!(world.iter_live_hosts().count(), 0, "seed {seed}");
    }
}

#[test]
fn leader_is_stable_under_20_percent_frame_loss_for_ten_minutes() {
    let (mut world, leader) = create_stable_cluster(0, 3);
    let term_count = world.safety_checker.term_count;
    world.network.faults.lost_percent = 20;
    world.run_for(1200 * LEASE_NS);
    assert_eq!(
        (world.safety_checker.latest_host(), world.safety_checker.term_count),
        (Some(leader), term_count)
    );
}
