//! Fault injection. Each schedule uses a few random kinds of fault, which reaches deeper states
//! than a mix of all. Faults are limited only by the assumptions in `docs/standing.md`.

use Fault::*;
use ringleader_core::standing::Member;

use super::{
    network::NetworkFaults,
    service::HealthFault,
    world::{HOST_COUNT, LEASE_NS, NAME_COUNT, World},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Crash,
    Restart,
    CrashWhileSaving,
    Freeze,
    Terminate,
    ExitCommand,
    LoseFile,
    Replace,
    EditList,
    AdoptList,
    Partition,
    OneWayCut,
    Lag,
    UnreliableNetwork,
    ToggleDiskFull,
    /// A freeze that also stops the host's clock.
    Pause,
    SlowLookup,
    /// The command's memory grows, so it exits slowly.
    GrowCommand,
    ToggleCommand,
    ToggleExclusion,
    /// The health check starts to fail or hang, or passes again.
    ToggleHealth,
    ToggleHook,
    /// The leader promises its remaining lease to a client.
    Promise,
    Handover,
}

const FAULT_GROUPS: [&[Fault]; 20] = [
    &[Crash, Restart],
    &[Restart],
    &[CrashWhileSaving, ExitCommand],
    &[Freeze],
    &[Terminate, ExitCommand],
    &[LoseFile, ExitCommand],
    &[Replace],
    &[EditList, AdoptList, AdoptList, AdoptList, AdoptList],
    &[Partition],
    &[OneWayCut],
    &[Lag],
    &[UnreliableNetwork, ExitCommand],
    &[ToggleDiskFull, Restart, ExitCommand],
    &[Pause],
    &[SlowLookup],
    &[GrowCommand, GrowCommand, Freeze, Crash],
    &[ToggleCommand, ExitCommand],
    &[ToggleExclusion, Promise],
    &[ToggleHealth, ToggleHook, Restart, Handover],
    &[Promise, Promise, Handover, Terminate],
];

pub struct FaultInjector {
    faults: Vec<Fault>,
    /// The name that is on every list, since a list disjoint from the last is a different cluster.
    anchor: usize,
    /// Hosts that have lost their state files and have not yet rejoined.
    stateless_hosts: Vec<usize>,
}

fn choose_random<T: Copy>(world: &mut World, choices: &[T]) -> T {
    choices[world.random.sample_below(choices.len() as u64) as usize]
}

impl FaultInjector {
    pub fn new(world: &mut World) -> Self {
        let mut names: Vec<_> = (0..NAME_COUNT).collect();
        world.random.shuffle(&mut names);
        names.truncate(choose_random(world, &[1, 2, 3, 3, 3, 3, 3, 3, 4, 5, 5, 7]));
        let anchor = choose_random(world, &names);
        world.add_membership(names, LEASE_NS);
        let group_count = 1 + world.random.sample_below(5);
        let faults =
            (0..group_count).flat_map(|_| choose_random(world, &FAULT_GROUPS).to_vec()).collect();
        FaultInjector { faults, anchor, stateless_hosts: Vec::new() }
    }

    /// Injects a random sequence of faults, and returns their count.
    pub fn inject_faults(&mut self, world: &mut World) -> u64 {
        (0..HOST_COUNT).for_each(|host_index| world.start_host(host_index, 0, false));
        let warmup_ns = world.random.sample_below(4 * LEASE_NS);
        world.run_for(warmup_ns);
        let (faults, gap_ns) = (
            10 + world.random.sample_below(40),
            choose_random(world, &[1, 2, 4, 8]) * LEASE_NS / 2,
        );
        for _ in 0..faults {
            let fault = choose_random(world, &self.faults);
            self.inject_fault(world, fault);
            let pause_ns = world.random.sample_below(gap_ns) >> choose_random(world, &[0, 0, 2, 8]);
            world.run_for(pause_ns);
            self.stateless_hosts.retain(|&host_index| !world.hosts[host_index].has_joined());
            for host_index in 0..HOST_COUNT {
                if world.random.sample_below(2) == 0 {
                    world.start_host(host_index, world.hosts[host_index].membership, true);
                }
                // The replacement server's DNS record propagates to one host at a time.
                if !world.hosts[NAME_COUNT].retired && world.random.sample_below(3) == 0 {
                    let name = world.hosts[NAME_COUNT].name;
                    world.hosts[host_index].dns_table[name] = NAME_COUNT;
                }
            }
        }
        faults
    }

    fn inject_fault(&mut self, world: &mut World, fault: Fault) {
        let listed = world.names_by_membership[world.hosts[self.anchor].membership].clone();
        let random_host = choose_random(world, &listed);
        let random_host = world.hosts[NAME_COUNT].dns_table[random_host];
        let leader = world.safety_checker.latest_host().unwrap_or(random_host);
        let host_index = choose_random(world, &[random_host, leader]);
        let (now_ns, membership) = (world.now_ns, world.hosts[host_index].membership);
        let duration_ns = world.random.sample_below(3 * LEASE_NS);
        world.log_event(format_args!("{fault:?}, at host {host_index}"));
        let is_running = world.hosts[host_index]
            .node
            .as_ref()
            .is_some_and(|node| node.frozen_until_ns <= now_ns);
        match fault {
            Crash => world.crash_host(host_index),
            Restart => {
                world.crash_host(host_index);
                world.start_host(host_index, membership, true);
            }
            CrashWhileSaving => world.hosts[random_host]
                .node
                .iter_mut()
                .for_each(|node| node.crashes_on_save = true),
            Freeze if is_running => {
                world.hosts[host_index].node.as_mut().unwrap().frozen_until_ns =
                    now_ns + duration_ns
            }
            ToggleHealth => {
                let fault =
                    HealthFault { since_ns: now_ns, is_hang: duration_ns.is_multiple_of(2) };
                world.hosts[random_host].health_fault =
                    world.hosts[random_host].health_fault.xor(Some(fault));
            }
            ToggleHook if is_running => {
                world.hosts[host_index].has_failed_hook ^= true;
                world.update_eligibility(host_index);
            }
            ToggleExclusion if is_running => {
                world.hosts[host_index].is_excluded ^= true;
                world.update_eligibility(host_index);
            }
            Promise if is_running => world.issue_promise(host_index),
            Handover if is_running => {
                let to = Some(duration_ns as usize % HOST_COUNT).filter(|&to| to < listed.len());
                world.start_handover(host_index, to);
            }
            Pause if is_running => world.pause_host(host_index, duration_ns),
            ToggleDiskFull => world.hosts[random_host].disk_is_full ^= true,
            SlowLookup => {
                world.crash_host(host_index);
                world.start_host(host_index, membership, true);
                let ends_ns =
                    std::array::from_fn(|_| now_ns + world.random.sample_below(10 * LEASE_NS));
                world.network.faults.unresolved_until_ns[host_index] = ends_ns;
            }
            GrowCommand => {
                world.update_command(leader, |command| command.exit_delay_ns = duration_ns)
            }
            ToggleCommand if world.hosts[host_index].name != self.anchor => {
                world.crash_host(host_index);
                world.hosts[host_index].has_command ^= true;
                world.start_host(host_index, membership, true);
            }
            Terminate if is_running => {
                world.hosts[host_index].node.as_mut().unwrap().terminated = true;
                world.apply_input(host_index, Member::leave);
            }
            ExitCommand => {
                let is_unexpected_exit = world.random.sample_below(4) == 0;
                world.hosts[leader].respawns = duration_ns.is_multiple_of(2);
                world.update_command(leader, |command| {
                    (command.exits_ns, command.is_unexpected_exit) = (now_ns, is_unexpected_exit)
                });
            }
            LoseFile if self.may_lose_state_file(world, &listed) => {
                world.crash_host(host_index);
                world.hosts[host_index].disk = None;
                self.stateless_hosts.push(host_index);
                world.start_host(host_index, membership, false);
            }
            // The replaced server keeps running.
            Replace
                if world.hosts[NAME_COUNT].retired && self.may_lose_state_file(world, &listed) =>
            {
                (world.hosts[host_index].retired, world.hosts[NAME_COUNT].retired) = (true, false);
                (world.hosts[NAME_COUNT].name, world.hosts[NAME_COUNT].dns_table[host_index]) =
                    (host_index, NAME_COUNT);
                self.stateless_hosts.push(NAME_COUNT);
                self.faults.retain(|fault| ![EditList, AdoptList].contains(fault));
                world.start_host(NAME_COUNT, membership, false);
            }
            EditList => {
                let retention_quarters = choose_random(world, &[0, 2, 3, 4]);
                let mut names = vec![self.anchor];
                for name in (0..NAME_COUNT).filter(|&name| name != self.anchor) {
                    let probability_quarters = if listed.contains(&name) {
                        retention_quarters
                    } else {
                        retention_quarters % 3
                    };
                    names.extend(
                        (world.random.sample_below(4) < probability_quarters).then_some(name),
                    );
                }
                let lease_ns =
                    choose_random(world, &[LEASE_NS / 5, LEASE_NS, LEASE_NS, 2 * LEASE_NS]);
                world.add_membership(names, lease_ns);
            }
            // Some hosts restart with the newest list or an older one, with or without
            // `reconfigure`.
            AdoptList if self.stateless_hosts.is_empty() => {
                let (membership_count, newest) =
                    (world.memberships.len() as u64, world.memberships.len() - 1);
                let random_membership = world.random.sample_below(membership_count) as usize;
                let (membership, adoption_quarters) = (
                    choose_random(world, &[newest, newest, random_membership]),
                    choose_random(world, &[1, 2, 4]),
                );
                for host_index in world.names_by_membership[membership].clone() {
                    if world.hosts[host_index].membership != membership
                        && world.random.sample_below(4) < adoption_quarters
                    {
                        world.crash_host(host_index);
                        let reconfigure = world.random.sample_below(8) > 0;
                        world.start_host(host_index, membership, reconfigure);
                    }
                }
            }
            Partition => {
                let sides: Vec<_> =
                    (0..HOST_COUNT).map(|_| world.random.sample_below(3) == 0).collect();
                world.network.faults.is_cut =
                    build_link_matrix(|from, to| sides[from] != sides[to]);
            }
            OneWayCut => {
                world.network.faults.is_cut =
                    build_link_matrix(|_, _| world.random.sample_below(4) == 0)
            }
            Lag => {
                world.network.faults.latency_ns =
                    build_link_matrix(|_, _| world.random.sample_below(2) * duration_ns / 4)
            }
            UnreliableNetwork => {
                let [lost_percent, delayed_percent, duplicated_percent] =
                    [(); 3].map(|()| choose_random(world, &[0, 5, 20, 50]));
                let faults = &mut world.network.faults;
                *faults =
                    NetworkFaults { lost_percent, delayed_percent, duplicated_percent, ..*faults };
            }
            _ => {}
        }
    }

    /// Returns whether another state file may be lost: only on a minority, and not during a
    /// reconfiguration.
    fn may_lose_state_file(&self, world: &World, listed: &[usize]) -> bool {
        let membership = world.hosts[self.anchor].membership;
        let is_stable = |host_index: usize| {
            let saved = world.hosts[host_index].disk.as_ref().map(|saved| &saved.membership);
            let member = world.hosts[host_index].has_joined()
                && saved == Some(&world.memberships[membership]);
            world.hosts[host_index].membership == membership
                && (member || self.stateless_hosts.contains(&host_index))
        };
        listed.iter().all(|&name| is_stable(world.hosts[NAME_COUNT].dns_table[name]))
            && 2 * (self.stateless_hosts.len() + 1) <= listed.len()
    }

    /// Clears every fault, and moves all hosts to one list. In a stable cluster, a minority may
    /// stay down.
    pub fn clear_faults(&mut self, world: &mut World) {
        let last_pause_ends_ns = world.hosts.iter().map(|host| host.resumes_ns).max().unwrap();
        world.run_for(last_pause_ends_ns.saturating_sub(world.now_ns));
        world.log_event(format_args!("all faults are cleared"));
        world.network.clear_faults();
        let mut membership = world.hosts[self.anchor].membership;
        let listed = world.names_by_membership[membership].clone();
        let is_stable = self.stateless_hosts.is_empty() && self.may_lose_state_file(world, &listed);
        if !is_stable && world.memberships.len() > 1 {
            // Every member accepts a list that drops no member.
            membership = world.add_membership((0..NAME_COUNT).collect(), LEASE_NS);
        }
        let all_can_lead = world.hosts.iter().all(|host| host.has_command);
        let mut may_stay_down = if is_stable && all_can_lead { (listed.len() - 1) / 2 } else { 0 };
        for host_index in 0..HOST_COUNT {
            world.hosts[host_index].dns_table = world.hosts[NAME_COUNT].dns_table.clone();
            let (host, now_ns) = (&mut world.hosts[host_index], world.now_ns);
            (host.disk_is_full, host.is_excluded, host.leftover) = (false, false, None);
            (host.has_failed_hook, host.health_fault) = (false, None);
            let is_exiting = host.node.as_mut().is_some_and(|node| {
                (node.frozen_until_ns, node.crashes_on_save) = (now_ns, false);
                node.command.iter_mut().for_each(|command| command.exit_delay_ns = 0);
                node.terminated || node.command.is_some_and(|command| command.is_unexpected_exit)
            });
            if is_exiting || host.retired || host.membership != membership {
                world.crash_host(host_index);
            }
            if world.hosts[host_index].node.is_none()
                && may_stay_down > 0
                && world.random.sample_below(2) == 0
            {
                may_stay_down -= 1;
            } else {
                world.start_host(host_index, membership, true);
                world.update_eligibility(host_index);
            }
        }
    }
}

fn build_link_matrix<T>(mut cell: impl FnMut(usize, usize) -> T) -> [[T; HOST_COUNT]; HOST_COUNT] {
    std::array::from_fn(|from| std::array::from_fn(|to| cell(from, to)))
}
