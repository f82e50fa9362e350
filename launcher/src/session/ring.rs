//! The launcher's side of one ring: it links the nodes, times the links and starts each election.

use std::time::{Duration, Instant};

use ringleader_proto::{
    Side,
    control::{Assignment, Latency, Probed, Profile, Reply, Request, StartTrigger, Summary},
};
use ringleader_report::outcome::{Link, Measurement, Trace};

use super::{
    clocks::Clocks,
    control_client::{ControlClient, Interruption, match_reply},
    core_sharing::{Cores, MAX_LOCAL_ROUND_TRIP_NS},
};
use crate::plan::Plan;

/// A link within one clock needs only its round trip. A link across clocks also needs their offset.
const PROBES_ON_ONE_CLOCK: u32 = 3;
const PROBES_ACROSS_CLOCKS: u32 = 12;
/// Clock offsets are measured again once the last probe is older than this.
const MAX_PROBE_AGE: Duration = Duration::from_millis(100);
/// Added to the estimated delivery time of the start request to get the start time.
const START_MARGIN: Duration = Duration::from_micros(300);

/// Its lists are indexed by position. The `profiles` parameter of its methods is indexed by slot.
#[derive(Default)]
pub struct Ring {
    pub slots: Vec<usize>,
    /// The time to start and link the nodes. `None` until they are linked.
    pub setup: Option<Duration>,
    pub cores: Cores,
    probes: Probes,
}

/// The latest measurements of the links.
#[derive(Default)]
struct Probes {
    links: Vec<Probed>,
    clocks: Clocks,
    started_at: Option<Instant>,
}

impl Probes {
    fn age(&self) -> Duration {
        self.started_at.map_or(Duration::MAX, |started_at| started_at.elapsed())
    }
}

/// An election that every node finished.
pub struct FinishedElection {
    pub summaries: Vec<Summary>,
    pub timing: Measurement,
    pub started_in_turn: usize,
}

impl Ring {
    pub fn is_linked(&self) -> bool {
        self.setup.is_some()
    }

    /// Links the nodes and measures the links. The setup time is measured from `started_at`.
    pub async fn link_nodes(
        &mut self,
        client: &mut ControlClient,
        profiles: &[Profile],
        plan: &Plan,
        tune: bool,
        started_at: Instant,
    ) -> Result<(), Interruption> {
        let nodes = self.order_by_position(profiles);
        connect_nodes(client, &self.slots, &nodes, plan).await?;
        self.setup = Some(started_at.elapsed());
        self.cores = Cores::query_hardware(client, &self.slots, &nodes, plan).await?;
        self.cores.assign_cores(client, &self.slots, &nodes, plan, tune).await?;
        self.probe_links(client, &nodes, plan).await
    }

    pub async fn run_election(
        &mut self,
        client: &mut ControlClient,
        profiles: &[Profile],
        plan: &Plan,
        tune: bool,
    ) -> Result<FinishedElection, Interruption> {
        let (nodes, winner) = (self.order_by_position(profiles), plan.find_winner());
        client.reset_trace_budgets(plan.get_node_event_limit());
        if self.cores.is_stale(plan) {
            self.cores.assign_cores(client, &self.slots, &nodes, plan, tune).await?;
        }
        let (on_one_clock, timeout) = (self.is_on_one_clock(), plan.compute_idle_timeout());
        let prepare = |position| {
            let distances = plan.sites.get_link_delays(position);
            let latency = Latency { distances, has_shared_clock: on_one_clock, ..plan.latency };
            Request::Prepare(Assignment {
                latency,
                timeout,
                ..build_assignment(plan, position, winner)
            })
        };
        client.broadcast(&self.slots, plan, prepare, match_reply!(Reply::Prepared => ())).await?;
        if self.probes.clocks.has_offsets() && self.probes.age() > MAX_PROBE_AGE {
            self.probe_links(client, &nodes, plan).await?;
        }
        let Probes { links, clocks, .. } = &self.probes;
        let is_chained = self.cores.find_chained_starts(&nodes, links, plan);

        // The start time is based on the nodes' clocks, not the launcher's. This broadcast reads
        // them, and measures how long a request takes to reach all nodes.
        let requested_at = Instant::now();
        let reading = match_reply!(Reply::Clock { now_ns } => now_ns);
        let readings = client.broadcast(&self.slots, plan, |_| Request::Clock, reading).await?;
        let lead_time = 2 * requested_at.elapsed() + START_MARGIN;
        let readings =
            readings.into_iter().enumerate().map(|(position, ns)| clocks.to_common(position, ns));
        let common_ns = readings.max().unwrap_or(0) as u64 + lead_time.as_nanos() as u64;

        let start = |position: usize| match is_chained[position] {
            true => Request::Start(StartTrigger::FirstMessage),
            false => Request::Start(StartTrigger::At(clocks.to_local(position, common_ns))),
        };
        let summary = match_reply!(Reply::Done(summary) => summary);
        let summaries =
            client.broadcast_with_lead_time(lead_time, &self.slots, plan, start, summary).await?;
        let is_elected =
            |summary: &Summary| summary.decision.as_ref().is_some_and(|decision| decision.elected);
        let leader = summaries.iter().position(is_elected).unwrap_or(winner);
        let timing = clocks.compute_timing(&summaries, leader, self.probes.age());
        let started_in_turn = is_chained.iter().filter(|&&is_chained| is_chained).count();
        Ok(FinishedElection { summaries, timing, started_in_turn })
    }

    /// Whether all nodes share one clock, and no link has measurable network latency.
    pub fn is_on_one_clock(&self) -> bool {
        let Probes { links, clocks, .. } = &self.probes;
        !clocks.has_offsets()
            && links.iter().all(|link| link.round_trip_ns < MAX_LOCAL_ROUND_TRIP_NS)
    }

    /// Returns the measured links, for the outcome.
    pub fn describe_links(&self, profiles: &[Profile], plan: &Plan) -> Vec<Link> {
        let link = |(position, probed): (usize, &Probed)| {
            let ends = [position, Side::Next.find_neighbour(position, self.slots.len())];
            let [from, to] = ends.map(|end| plan.ring.ids[end].clone());
            let [from_host, to_host] = ends.map(|end| profiles[self.slots[end]].host.clone());
            let [from_site, to_site] = ends.map(|end| plan.sites.name(end).map(String::from));
            let round_trip_ns = probed.round_trip_ns;
            Link { from, to, from_host, to_host, from_site, to_site, round_trip_ns, critical: None }
        };
        self.probes.links.iter().enumerate().map(link).collect()
    }

    /// Converts the timestamps in `trace` to the common timeline, with the first event at zero.
    pub fn normalize_timestamps(&self, mut trace: Trace) -> Trace {
        let common_ns = |position, at_ns| self.probes.clocks.to_common(position, at_ns);
        let origin_ns =
            trace.records.iter().map(|(position, record)| common_ns(*position, record.at_ns)).min();
        for (position, record) in &mut trace.records {
            record.at_ns = common_ns(*position, record.at_ns).abs_diff(origin_ns.unwrap_or(0));
        }
        trace
    }

    async fn probe_links(
        &mut self,
        client: &mut ControlClient,
        nodes: &[&Profile],
        plan: &Plan,
    ) -> Result<(), Interruption> {
        let probe = |position: usize| {
            let [prev, next] =
                Side::BOTH.map(|side| nodes[side.find_neighbour(position, nodes.len())]);
            let on_one_clock = next.clock == nodes[position].clock;
            Request::Probe {
                count: if on_one_clock { PROBES_ON_ONE_CLOCK } else { PROBES_ACROSS_CLOCKS },
                immediate: position == 0 || prev.machine != nodes[position].machine,
                timeout: plan.timeout,
            }
        };
        let started_at = Some(Instant::now());
        let links = client
            .broadcast(&self.slots, plan, probe, match_reply!(Reply::Probed(link) => link))
            .await?;
        let names: Vec<_> = nodes.iter().map(|profile| profile.clock.as_str()).collect();
        self.probes = Probes { clocks: Clocks::new(&names, &links), links, started_at };
        Ok(())
    }

    fn order_by_position<'a>(&self, profiles: &'a [Profile]) -> Vec<&'a Profile> {
        self.slots.iter().map(|&slot| &profiles[slot]).collect()
    }
}

/// Requests each of `nodes` to connect to its successor. `slots` holds the slot of each node.
pub async fn connect_nodes(
    client: &mut ControlClient,
    slots: &[usize],
    nodes: &[&Profile],
    plan: &Plan,
) -> Result<(), Interruption> {
    let winner = plan.find_winner();
    let link = |position| Request::Link {
        next: nodes[Side::Next.find_neighbour(position, nodes.len())].address.clone(),
        assignment: build_assignment(plan, position, winner),
    };
    client.broadcast(slots, plan, link, match_reply!(Reply::Linked => ())).await.map(drop)
}

fn build_assignment(plan: &Plan, position: usize, winner: usize) -> Assignment {
    let ids = &plan.ring.ids;
    Assignment {
        id: ids[position].clone(),
        neighbours: Side::BOTH.map(|side| ids[side.find_neighbour(position, ids.len())].clone()),
        algorithm: plan.algorithm.name().into(),
        elect: plan.elect,
        // The winner is the last to finish, or nearly, so detecting termination delays nobody.
        detects_termination: position == winner,
        latency: plan.latency,
        timeout: plan.timeout,
        model: plan.model.build_node_model(ids, position),
        trace_events: plan.get_node_event_limit() as u32,
    }
}
