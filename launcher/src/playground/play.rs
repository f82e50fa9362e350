//! Executes a scenario's steps on core's in-memory network, from the initial state each time.

use std::{marker::PhantomData, pin::Pin};

use anyhow::{Context, ensure};
use ringleader_core::{
    algorithm::{Algorithm, Visitor},
    election::{Election, Machine},
    sim::{Manual, Network, Step},
    trace::{Event, Record, TraceBudget},
};
use ringleader_node::{program::Logging, ring::AlgorithmSpec};
use ringleader_proto::Waking;
use ringleader_report::{
    html::run::MAX_REPLAY_BYTES,
    outcome::{Node, Outcome},
};

use super::scenario::{Continuation, Scenario};
use crate::{
    limits, outcome,
    plan::Plan,
    runner::{Backend, BuiltInBackend, ProcessBackend, ProgramRunner, Ring},
    verdict::{self, Expectation},
};

/// The state of an election after `steps`.
pub struct Playback {
    /// Verified only once `choices` is empty.
    pub outcome: Outcome,
    pub expectation: Expectation,
    pub steps: Vec<Step>,
    /// The cumulative number of node turns after each step.
    pub turns: Vec<usize>,
    /// The steps that are enabled next.
    pub choices: Vec<Step>,
}

pub async fn play_scenario(scenario: &Scenario) -> anyhow::Result<Playback> {
    let plan = &scenario.plan;
    let command = match &plan.algorithm {
        AlgorithmSpec::BuiltIn(kind) => return kind.visit(scenario).await,
        AlgorithmSpec::Program(command) => command,
    };
    let mut network = Network::with_size(plan.ring.ids.len(), Manual::default());
    let backend = ProcessBackend::new(command, plan, Logging::Trace);
    for _ in &plan.ring.ids {
        backend.add_node(&mut network).context("cannot start the program")?;
    }
    Player::new(scenario, backend, network).play_steps().await
}

impl<'a> Visitor for &'a Scenario {
    type Output = Pin<Box<dyn Future<Output = anyhow::Result<Playback>> + 'a>>;

    fn visit<A: Algorithm>(self) -> Self::Output {
        let Plan { model, ring, elect, .. } = &self.plan;
        let network = Network::<A, _>::from_model(model, &ring.ids, *elect, Manual::default());
        Box::pin(Player::new(self, BuiltInBackend::<A>(PhantomData), network).play_steps())
    }
}

struct Player<'a, B: Backend> {
    scenario: &'a Scenario,
    expectation: Expectation,
    runner: ProgramRunner<B>,
    steps: Vec<Step>,
    turns: Vec<usize>,
    records: Vec<(usize, Record)>,
    /// The sum of [`Event::count_heap_bytes`] over `records`.
    record_bytes: usize,
    /// The first error. The election stops there, so that the playground displays that state.
    first_error: Option<String>,
}

impl<'a, S: Machine, B: Backend<Machine = S, Scheduler = Manual<S::Message>>> Player<'a, B> {
    fn new(scenario: &'a Scenario, backend: B, network: Ring<B>) -> Self {
        let network = network.with_trace_budget(TraceBudget {
            events: limits::PLAYGROUND_TURN_EVENTS,
            bytes: limits::PLAYGROUND_TURN_BYTES,
        });
        Player {
            scenario,
            expectation: Expectation::from_theory(&scenario.plan),
            runner: ProgramRunner { backend, network },
            steps: Vec::new(),
            turns: Vec::new(),
            records: Vec::new(),
            record_bytes: 0,
            first_error: None,
        }
    }

    async fn play_steps(mut self) -> anyhow::Result<Playback> {
        for &step in &self.scenario.steps {
            self.apply_step(step).await?;
        }
        match self.scenario.continuation {
            Continuation::Stop => {}
            Continuation::Round => self.play_round().await?,
            Continuation::End => {
                while !self.list_enabled_steps().is_empty() {
                    self.play_round().await?;
                }
            }
        }
        Ok(self.into_playback())
    }

    /// Returns the enabled steps. A delivery is enabled only while its receiver waits for it, so no
    /// step is a no-op.
    fn list_enabled_steps(&self) -> Vec<Step> {
        if self.first_error.is_none() { self.runner.network.list_turns() } else { Vec::new() }
    }

    /// Returns the `Start` steps due in the next round. If no delivery is enabled, skips ahead to
    /// the earliest round with a start.
    fn list_due_starts(&self) -> Vec<Step> {
        let (mut starts, deliveries): (Vec<_>, Vec<_>) =
            self.list_enabled_steps().into_iter().partition(|step| matches!(step, Step::Start(_)));
        let get_start_round =
            |step: &Step| match self.runner.network.nodes()[step.position()].state().model().waking
            {
                Waking::AtRound(round) => round,
                _ => 0,
            };
        let earliest_round = starts.iter().map(get_start_round).min().unwrap_or(0);
        let next_round =
            if deliveries.is_empty() { earliest_round } else { self.runner.network.hops() + 1 };
        starts.retain(|step| get_start_round(step) <= next_round);
        starts
    }

    /// Starts the nodes that are due, and delivers the messages that were already in flight.
    async fn play_round(&mut self) -> anyhow::Result<()> {
        let in_flight = self.runner.network.scheduler().in_flight().iter();
        let mut due_steps: Vec<_> =
            in_flight.map(|packet| Step::Deliver(packet.receiver as usize, packet.from)).collect();
        due_steps.extend(self.list_due_starts());
        loop {
            let ready_steps: Vec<_> = self
                .list_enabled_steps()
                .into_iter()
                .filter(|step| due_steps.contains(step))
                .collect();
            if ready_steps.is_empty() {
                return Ok(());
            }
            // Take one step per node, since a step can change the side that the node waits on.
            for node_steps in ready_steps.chunk_by(|a, b| a.position() == b.position()) {
                due_steps.swap_remove(
                    due_steps
                        .iter()
                        .position(|step| *step == node_steps[0])
                        .expect("a ready step is in `due_steps`"),
                );
                self.apply_step(node_steps[0]).await?;
            }
        }
    }

    async fn apply_step(&mut self, step: Step) -> anyhow::Result<()> {
        if self.first_error.is_some() {
            return Ok(());
        }
        let (step_number, position) = (self.steps.len() + 1, step.position());
        let is_enabled = self.runner.take_step(step).await?;
        ensure!(is_enabled, "step {step_number}, {step}, cannot happen on this ring");
        let events = self.runner.network.take_events(position);
        self.steps.push(step);
        self.record_turn(position, events);
        Ok(())
    }

    /// Records the turn at `position` and checks the safety properties. `events` is `None` if the
    /// turn exceeded its trace budget.
    fn record_turn(&mut self, position: usize, events: Option<Vec<(u32, Event)>>) {
        let bytes = events.iter().flatten().map(|(_, event)| event.count_heap_bytes());
        self.record_bytes += bytes.sum::<usize>();
        let events = events.filter(|_| self.record_bytes < MAX_REPLAY_BYTES);
        let exceeds_limits = events.is_none()
            || self.steps.len() >= limits::PLAYGROUND_STEPS
            || self.records.len() >= limits::PLAYGROUND_EVENTS;
        let events = events.unwrap_or_default();
        let turns = events.iter().filter(|(_, event)| event.begins_turn()).count();
        self.turns.push(self.turns.last().unwrap_or(&0) + turns);
        // Only a decision or a fault can violate a property before termination.
        let nodes = self.runner.network.nodes();
        if nodes[position].state().decision.is_some() || nodes[position].state().fault.is_some() {
            self.first_error = self.expectation.find_safety_violation(nodes);
        }
        if exceeds_limits && self.first_error.is_none() {
            let cause =
                "there is more than the playground can show. Is a message forwarded indefinitely?";
            self.first_error = Some(cause.into());
        }
        let to_record = |(hops, event)| (position, Record { hops, at_ns: 0, event });
        self.records.extend(events.into_iter().map(to_record));
    }

    /// Describes the undecided nodes, or returns `None` if there are none. Requires that no step is
    /// enabled.
    fn describe_deadlock(&self) -> Option<String> {
        let nodes = self.runner.network.nodes();
        // In the playground, a message stays in flight while its receiver waits on the other side.
        let unread = self.runner.network.scheduler().in_flight().iter().find_map(|packet| {
            let receiver = nodes[packet.receiver as usize].state();
            receiver.decision.is_none().then(|| (receiver.id.clone(), packet.from))
        });
        verdict::describe_deadlock::<B>(nodes, unread)
    }

    fn into_playback(self) -> Playback {
        let (plan, choices) = (&self.scenario.plan, self.list_enabled_steps());
        let states = || self.runner.network.nodes().iter().map(Election::state);
        let mut nodes: Vec<_> = states().map(Node::from_state).collect();
        let is_quiescent = choices.is_empty() && self.first_error.is_none();
        let faulty_position =
            self.first_error.as_ref().and(self.steps.last()).map(|step| step.position());
        for (position, node) in nodes.iter_mut().enumerate() {
            node.blamed = faulty_position == Some(position);
        }
        let deadlock = is_quiescent.then(|| self.describe_deadlock()).flatten();
        let verdict = if is_quiescent {
            Ok(&self.expectation)
        } else {
            Err(Vec::from_iter(self.first_error))
        };
        let mut outcome =
            outcome::add_theory(outcome::from_nodes(plan, "simulated", nodes, verdict), plan);
        if let Some(cause) = deadlock {
            outcome.errors.insert(0, cause);
            outcome.blame_deadlocked_nodes();
        }
        outcome.trace.records = self.records;
        let Player { expectation, steps, turns, .. } = self;
        Playback { outcome, expectation, steps, turns, choices }
    }
}
