//! The control flow shared by all placements: get each node's address, assign the neighbours, wait
//! for the links, start the election, and collect the results.
//!
//! A *slot* is a node's index in the fleet. A *position* is its index in the ring.

mod clocks;
mod control_client;
mod core_sharing;
mod diagnose;
mod host_order;
mod registry;
mod ring;
mod ring_order;

use std::time::{Duration, Instant};

use control_client::{ControlClient, Interruption};
use host_order::HostDistances;
pub use registry::ListenOptions;
use registry::NodeRegistry;
use ring::Ring;
use ringleader_node::console;
use ringleader_report::outcome::{Node, Outcome, Process, Trace};

use crate::{
    fleet::Placement,
    limits, outcome,
    plan::{Arrange, Plan},
    verdict::Expectation,
};

pub struct Options {
    pub placement: Placement,
    /// The size of the largest ring in the session.
    pub nodes: usize,
    pub listen_options: ListenOptions,
    /// Whether nodes may be pinned to cores, and may poll.
    pub tune: bool,
    /// The shell command of `--program`, for plans that use it.
    pub program: Option<String>,
}

/// A fleet of nodes that can form rings, one after another.
pub struct Session {
    client: ControlClient,
    /// `Some` until the first call of `form_ring` starts the nodes.
    pending_options: Option<Options>,
    placement: &'static str,
    tune: bool,
    has_program: bool,
    registry: NodeRegistry,
    /// Kept between plans, since a ring of the same size needs no new links.
    ring: Ring,
}

/// A connected ring that is ready to run elections.
pub struct FormedRing<'a> {
    session: &'a mut Session,
    /// The effective plan. Joined nodes may override the identities and the program.
    pub plan: Plan,
    expectation: Expectation,
}

impl FormedRing<'_> {
    /// Runs one election. After a failed election, the session can only be closed.
    pub async fn run_election(&mut self) -> Outcome {
        let FormedRing { session, plan, expectation } = self;
        let (ring, profiles) = (&mut session.ring, &session.registry.profiles);
        let election = match ring
            .run_election(&mut session.client, profiles, plan, session.tune)
            .await
        {
            Ok(election) => election,
            Err(interruption) => return session.build_failure_outcome(plan, interruption).await,
        };
        let summaries = &election.summaries;
        let nodes =
            plan.ring.ids.iter().zip(summaries).map(|(id, summary)| Node::new(id.clone(), summary));
        let mut outcome = session.build_outcome(plan, nodes.collect(), Ok(expectation));
        outcome.timing.measured = Some(election.timing);
        outcome.timing.started_in_turn = election.started_in_turn;
        outcome.timing.traced |=
            session.ring.slots.iter().any(|&slot| session.registry.profiles[slot].has_trace);
        outcome.counts.add_phase_messages(summaries.iter().map(|node| &node.phase_messages));
        outcome.counts.writes = summaries.iter().map(|node| node.writes).sum();
        outcome.counts.bytes = summaries.iter().map(|node| node.bytes).sum();
        outcome
    }
}

/// Runs `write_output`, but abandons it `OUTPUT_TIMEOUT` after `stop_signal`, so that a blocked
/// stdout cannot disable Ctrl-C.
pub async fn write_output_until_stopped(
    write_output: impl FnOnce() -> anyhow::Result<u8> + Send + 'static,
    stop_signal: impl Future,
) -> anyhow::Result<u8> {
    let mut output_task = tokio::task::spawn_blocking(write_output);
    let result = tokio::select! {
        result = &mut output_task => Ok(result),
        _ = stop_signal => tokio::time::timeout(limits::OUTPUT_TIMEOUT, output_task).await,
    };
    result.map_or(Ok(console::FAILED), |result| result?)
}

impl Session {
    pub fn new(options: Options) -> std::io::Result<Self> {
        Ok(Session {
            client: ControlClient::new()?,
            placement: options.placement.name(),
            tune: options.tune,
            has_program: options.program.is_some(),
            pending_options: Some(options),
            registry: NodeRegistry::default(),
            ring: Ring::default(),
        })
    }

    /// Connects a ring for `plan`, or reuses the last one if it has the same size.
    pub async fn form_ring(&mut self, plan: &Plan) -> Result<FormedRing<'_>, Box<Outcome>> {
        let started_at = Instant::now();
        let (plan, formed) = match self.assign_positions(plan).await {
            Ok((plan, join_wait_time)) => {
                let connected = self.connect_ring(&plan, started_at + join_wait_time).await;
                (plan, connected)
            }
            Err(interruption) => (plan.clone(), Err(interruption)),
        };
        match formed {
            Ok(()) => {
                Ok(FormedRing { session: self, expectation: Expectation::from_plan(&plan), plan })
            }
            Err(interruption) => Err(Box::new(outcome::add_theory(
                self.build_failure_outcome(&plan, interruption).await,
                &plan,
            ))),
        }
    }

    /// Runs `write_output` before shutting down the nodes: under Compose, the first node to exit
    /// stops the launcher.
    pub async fn close_after_output(
        mut self,
        success: bool,
        write_output: impl FnOnce() -> anyhow::Result<u8> + Send + 'static,
    ) -> anyhow::Result<u8> {
        let exit_code =
            write_output_until_stopped(write_output, self.client.wait_for_stop_signal()).await;
        self.client.fleet.shut_down(success).await;
        exit_code
    }

    /// Assigns each node a position. Returns `plan` with the nodes' overrides applied, and the time
    /// spent waiting for nodes to join, which is excluded from the setup time.
    async fn assign_positions(&mut self, plan: &Plan) -> Result<(Plan, Duration), Interruption> {
        let (size, mut join_wait_time) = (plan.ring.ids.len(), Duration::ZERO);
        if let Some(Options { placement, nodes, listen_options, program, .. }) =
            self.pending_options.take()
        {
            self.client.start_nodes(placement, nodes, program.as_deref()).await?;
            join_wait_time = self.client.fleet.join_wait_time;
            // Until the nodes have positions, a failure lists them in the order of their hosts.
            self.ring.slots = (0..size).collect();
            let slots = &self.client.fleet.slots;
            self.ring
                .slots
                .sort_by_key(|&slot| slots[slot].host.as_ref().map(|(sort_key, _)| *sort_key));
            self.registry =
                NodeRegistry::open_listeners(&mut self.client, listen_options, plan).await?;
            if self.registry.profiles.iter().any(|profile| profile.has_next) {
                self.ring.slots.clear();
                self.registry.find_fixed_neighbours(&mut self.client, plan).await?;
            }
            if plan.sites.arrange == Arrange::Shortest && plan.sites.table.is_none() {
                let measurement =
                    HostDistances::measure(&mut self.client, &self.registry.profiles, plan);
                self.registry.distances = Some(measurement.await?);
            }
        }
        if !self.ring.is_linked() || self.ring.slots.len() != size {
            // Reset first, so that the outcome has no positions if ordering fails.
            self.ring = Ring::default();
            self.ring.slots = self.registry.order_slots(&self.client.fleet, plan)?;
        }
        let plan = self.registry.apply_overrides(plan, &self.ring.slots, self.has_program);
        Ok((plan.inspect_err(|_| self.ring = Ring::default())?, join_wait_time))
    }

    async fn connect_ring(&mut self, plan: &Plan, started_at: Instant) -> Result<(), Interruption> {
        let checked = self.registry.check_programs(&self.client.fleet, plan, &self.ring.slots);
        checked.inspect_err(|_| self.ring = Ring::default())?;
        if self.ring.is_linked() {
            return Ok(());
        }
        self.ring
            .link_nodes(&mut self.client, &self.registry.profiles, plan, self.tune, started_at)
            .await
    }

    /// Aborts every node, and builds an outcome with the causes of `interruption`.
    async fn build_failure_outcome(&mut self, plan: &Plan, interruption: Interruption) -> Outcome {
        let (client, slots) = (&mut self.client, &self.ring.slots);
        let diagnosis =
            diagnose::diagnose_failure(client, &self.registry, slots, plan, interruption).await;
        let mut outcome = self.build_outcome(plan, diagnosis.nodes, Err(diagnosis.errors));
        if diagnosis.is_deadlock {
            outcome.blame_deadlocked_nodes();
        }
        outcome
    }

    /// Builds the outcome from `nodes`, adding process, link, machine and trace data.
    fn build_outcome(
        &mut self,
        plan: &Plan,
        mut nodes: Vec<Node>,
        verdict: Result<&Expectation, Vec<String>>,
    ) -> Outcome {
        let Session { client, registry, ring, .. } = self;
        for (node, &slot) in nodes.iter_mut().zip(&ring.slots) {
            let summary = client.states[slot].summary().filter(|summary| summary.failure.is_none());
            node.process = registry.profiles.get(slot).map(|profile| {
                Box::new(Process {
                    pid: profile.pid,
                    address: profile.address.clone(),
                    host: profile.host.clone(),
                    started_ns: summary.map(|summary| summary.started_ns),
                    decided_ns: summary.map(|summary| summary.decided_ns),
                })
            });
        }
        let mut outcome = outcome::from_nodes(plan, self.placement, nodes, verdict);
        outcome.timing.setup_ns = ring.setup.map(|setup| setup.as_nanos() as u64);
        outcome.settings.encrypted = client.fleet.encrypted;
        outcome.settings.date = Some(outcome::format_current_time());
        outcome.environment.has_shared_clock = ring.is_on_one_clock();
        outcome.environment.machines = ring.cores.machines.clone();
        outcome.environment.links = ring.describe_links(&registry.profiles, plan);
        let records = ring.slots.iter().map(|&slot| std::mem::take(&mut client.records[slot]));
        outcome.trace = ring.normalize_timestamps(Trace::merge_records(
            records.collect(),
            plan.get_node_event_limit(),
        ));
        outcome
    }
}
