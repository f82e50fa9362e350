//! Assigns CPU cores and scheduling policies to nodes.
//!
//! Waking a process on another core costs several times as much as a message. So a node with a
//! dedicated core polls instead of sleeping. If nodes outnumber cores, each core runs a contiguous
//! arc of the ring, and a woken node does not preempt its sender. Both perform badly under
//! contention from other programs, so a busy machine keeps the default scheduling.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use ringleader_proto::control::{Hardware, Probed, Profile, Reply, Request, Scheduling};
use ringleader_report::outcome::Machine;

use super::control_client::{ControlClient, Interruption, match_reply};
use crate::plan::Plan;

/// A longer round trip within one machine indicates injected latency, such as from netem.
pub const MAX_LOCAL_ROUND_TRIP_NS: u64 = 100_000;
/// The minimum interval between checks for other programs that use the cores.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);

/// How the nodes of a ring are scheduled.
#[derive(Default)]
pub struct Cores {
    pub machines: Vec<Machine>,
    /// What the system granted to each position.
    granted: Vec<Scheduling>,
    groups: Vec<Group>,
    /// The time of the last check for busy cores. `None` if scheduling is left to the system.
    checked_at: Option<Instant>,
    /// Whether the plan of the last assignment allowed polling.
    may_poll: bool,
}

/// The nodes that may use the same cores.
struct Group {
    positions: Vec<usize>,
    hardware: Hardware,
}

impl Cores {
    /// Queries the hardware of one node in each group. `slots` holds the slot of each of `nodes`.
    pub async fn query_hardware(
        client: &mut ControlClient,
        slots: &[usize],
        nodes: &[&Profile],
        plan: &Plan,
    ) -> Result<Self, Interruption> {
        let groups = group_by_cpu_set(nodes);
        let queried_slots: Vec<_> = groups.iter().map(|group| slots[group[0]]).collect();
        let described = match_reply!(Reply::Described(hardware) => hardware);
        let hardware =
            client.broadcast(&queried_slots, plan, |_| Request::Describe, described).await?;
        let group = |(positions, hardware)| Group { positions, hardware };
        Ok(Cores {
            groups: groups.into_iter().zip(hardware).map(group).collect(),
            ..Cores::default()
        })
    }

    /// Assigns cores to `nodes`. If `tune` is false, only fills in `machines`.
    pub async fn assign_cores(
        &mut self,
        client: &mut ControlClient,
        slots: &[usize],
        nodes: &[&Profile],
        plan: &Plan,
        tune: bool,
    ) -> Result<(), Interruption> {
        let (mut granted, mut busy) = (vec![Scheduling::default(); nodes.len()], Vec::new());
        if tune {
            let mut requested = plan_scheduling(nodes, &self.groups, is_polling_allowed(plan));
            granted = apply_scheduling(client, slots, plan, &requested).await?;
            busy = find_busy_positions(client, slots, nodes, plan, &granted).await?;
            if !busy.is_empty() {
                let groups = self.groups.iter().map(|group| &group.positions);
                let busy_groups =
                    groups.filter(|group| busy.iter().any(|position| group.contains(position)));
                busy_groups
                    .flatten()
                    .for_each(|&position| requested[position] = Scheduling::default());
                granted = apply_scheduling(client, slots, plan, &requested).await?;
            }
        }
        let describe = |Group { positions, hardware }: &Group| Machine {
            host: nodes[positions[0]].host.clone(),
            cpu: hardware.cpu.clone(),
            kernel: hardware.kernel.clone(),
            nodes: positions.len(),
            cores: nodes[positions[0]].cpus.len(),
            quota_millicores: hardware.quota_millicores,
            pinned: positions.iter().any(|&position| granted[position].cpu.is_some()),
            batch: positions.iter().any(|&position| granted[position].batch),
            polling: positions.iter().any(|&position| granted[position].poll),
            busy: busy.iter().any(|position| positions.contains(position)),
        };
        self.machines = self.groups.iter().map(describe).collect();
        (self.granted, self.checked_at, self.may_poll) =
            (granted, tune.then(Instant::now), is_polling_allowed(plan));
        Ok(())
    }

    pub fn is_stale(&self, plan: &Plan) -> bool {
        self.checked_at.is_some_and(|checked_at| {
            checked_at.elapsed() > CHECK_INTERVAL || self.may_poll != is_polling_allowed(plan)
        })
    }

    /// Returns, for each position, whether it starts right after its predecessor on the same core.
    ///
    /// A core starts its nodes sequentially, and ring order is the fastest. This requires an
    /// immediate first message: a built-in algorithm and no added latency.
    pub fn find_chained_starts(
        &self,
        nodes: &[&Profile],
        links: &[Probed],
        plan: &Plan,
    ) -> Vec<bool> {
        let is_immediate =
            plan.algorithm.kind().is_some() && plan.latency.is_zero() && plan.sites.table.is_none();
        // A sleeping or relay-only node sends no first message to trigger the start of `next`.
        let is_immediate = is_immediate && !plan.model.has_node_references();
        let core = |position: usize| (&nodes[position].machine, self.granted[position].cpu);
        let is_chained = |position: usize| {
            let Some(prev) = position.checked_sub(1).filter(|_| is_immediate) else { return false };
            let is_local_link = links[prev].round_trip_ns < MAX_LOCAL_ROUND_TRIP_NS;
            is_local_link && core(position).1.is_some() && core(position) == core(prev)
        };
        (0..nodes.len()).map(is_chained).collect()
    }
}

async fn apply_scheduling(
    client: &mut ControlClient,
    slots: &[usize],
    plan: &Plan,
    requested: &[Scheduling],
) -> Result<Vec<Scheduling>, Interruption> {
    let request = |position| Request::Schedule(requested[position]);
    client.broadcast(slots, plan, request, match_reply!(Reply::Scheduled(granted) => granted)).await
}

/// Returns the positions whose core runs another program. Queries one node per core while the
/// others are idle.
async fn find_busy_positions(
    client: &mut ControlClient,
    slots: &[usize],
    nodes: &[&Profile],
    plan: &Plan,
    granted: &[Scheduling],
) -> Result<Vec<usize>, Interruption> {
    let tuned = (0..nodes.len()).filter(|&position| granted[position] != Scheduling::default());
    let by_core: HashMap<_, _> = tuned
        .map(|position| ((&nodes[position].machine, granted[position].cpu), position))
        .collect();
    let (positions, slots): (Vec<_>, Vec<_>) =
        by_core.into_values().map(|position| (position, slots[position])).unzip();
    let is_busy = match_reply!(Reply::CoreChecked { busy } => busy);
    let busy = client.broadcast(&slots, plan, |_| Request::CheckCore, is_busy).await?;
    Ok(positions
        .into_iter()
        .zip(busy)
        .filter_map(|(position, busy)| busy.then_some(position))
        .collect())
}

/// Groups the positions in `ring` by machine and CPU set, in order of first appearance.
fn group_by_cpu_set(ring: &[&Profile]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut index_by_cpu_set = HashMap::new();
    for (position, node) in ring.iter().enumerate() {
        let index = *index_by_cpu_set.entry((&node.machine, &node.cpus)).or_insert(groups.len());
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(position);
    }
    groups
}

/// A program needs the core while its node waits, and a traced node must report events.
fn is_polling_allowed(plan: &Plan) -> bool {
    plan.algorithm.kind().is_some() && !plan.trace
}

/// Returns the scheduling to request for each position.
fn plan_scheduling(ring: &[&Profile], groups: &[Group], may_poll: bool) -> Vec<Scheduling> {
    let mut requested = vec![Scheduling::default(); ring.len()];
    for Group { positions, hardware } in groups {
        let profile = ring[positions[0]];
        let overlaps = |other: &Group| {
            let other = ring[other.positions[0]];
            other.machine == profile.machine
                && other.cpus != profile.cpus
                && other.cpus.iter().any(|cpu| profile.cpus.contains(cpu))
        };
        let polls = may_poll
            && positions.len() <= hardware.cores.len()
            && hardware.quota_millicores.is_none()
            && !positions.iter().any(|&position| ring[position].has_trace)
            && !groups.iter().any(overlaps);
        for (index, &position) in positions.iter().enumerate() {
            // A node that polls is batched too, because the check for a busy core depends on that.
            if polls {
                let cpu = Some(hardware.cores[index]);
                requested[position] = Scheduling { cpu, batch: true, poll: true };
            } else if positions.len() > profile.cpus.len() {
                let cpu = profile.cpus.get(index * profile.cpus.len() / positions.len()).copied();
                requested[position] = Scheduling { cpu, batch: true, poll: false };
            }
        }
    }
    requested
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_profile(machine: &str, cpus: &[u32]) -> Profile {
        Profile {
            address: "localhost:1".parse().unwrap(),
            pid: 1,
            host: machine.into(),
            machine: machine.into(),
            clock: machine.into(),
            cpus: cpus.into(),
            id: None,
            has_next: false,
            has_program: false,
            has_trace: false,
        }
    }

    /// Returns the CPU of each node, and whether it polls.
    fn compute_assignment(
        ring: &[&Profile],
        modify_hardware: fn(&mut Hardware),
    ) -> Vec<(Option<u32>, bool)> {
        let group = |positions: Vec<usize>| {
            let mut hardware =
                Hardware { cores: ring[positions[0]].cpus.clone(), ..<_>::default() };
            modify_hardware(&mut hardware);
            Group { positions, hardware }
        };
        let groups: Vec<_> = group_by_cpu_set(ring).into_iter().map(group).collect();
        plan_scheduling(ring, &groups, true)
            .iter()
            .map(|requested| (requested.cpu, requested.poll))
            .collect()
    }

    #[test]
    fn oversubscribed_cores_are_pinned_in_arcs_and_dedicated_cores_poll() {
        let (oversubscribed, dedicated) =
            (build_profile("a", &[3, 7]), build_profile("b", &[0, 1]));
        let ring = [
            &oversubscribed,
            &oversubscribed,
            &dedicated,
            &oversubscribed,
            &oversubscribed,
            &oversubscribed,
            &dedicated,
        ];
        let (cpus, polls): (Vec<_>, Vec<_>) = compute_assignment(&ring, |_| {}).into_iter().unzip();
        assert_eq!(cpus, [3, 3, 0, 3, 7, 7, 1].map(Some));
        assert_eq!(polls, [false, false, true, false, false, false, true]);
    }

    #[test]
    fn polling_is_disabled_on_shared_cores() {
        let (both, one, default_scheduling) =
            (build_profile("a", &[0, 1]), build_profile("a", &[1]), [(None, false); 2]);
        assert_eq!(compute_assignment(&[&both, &one], |_| {}), default_scheduling);
        assert_eq!(
            compute_assignment(&[&both, &both], |hardware| hardware.quota_millicores = Some(100)),
            default_scheduling
        );
        // The two CPUs are threads of one core.
        assert_eq!(
            compute_assignment(&[&both, &both], |hardware| hardware.cores.truncate(1)),
            default_scheduling
        );
    }
}
