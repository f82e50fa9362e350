//! Runs one election with sequential turns, so that it is reproducible.

use std::io;

use ringleader_core::{
    election::{NodeState, Wait},
    sim::{Network, Scheduler, Step},
    trace::TraceBudget,
};
use ringleader_node::program::Logging;
use ringleader_proto::{
    Id, Side,
    event::{Decision, Record},
    limits,
};

use super::{
    Check,
    cached_backend::CachedBackend,
    cases::Case,
    history::{Histories, RecordedProgram},
    scheduler::TrialScheduler,
};
use crate::{
    runner::{ProgramRunner, Spawner},
    verdict::Termination,
};

/// The observations from one election, before grading.
pub struct Trial {
    pub case: Case,
    /// The final node states, in ring order.
    pub nodes: Vec<NodeState>,
    pub termination: Termination,
    /// Whether the programs exited cleanly after the election. `None` if that was not checked.
    pub shutdown: Option<Result<(), String>>,
    /// The number of messages sent in rounds 0 and 1.
    pub sent_in_round: [u64; 2],
    /// For each side, a node that sent to it.
    pub sender: [Option<Id>; 2],
    /// Whether a node waited on either side while messages flowed in both directions. If false,
    /// each node receives the same message sequence under every schedule.
    pub could_race: bool,
    pub steps: Vec<Step>,
    /// Each node's events, if traced.
    pub records: Vec<Vec<Record>>,
}

/// The options of a trial.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Spawns a process for every node, even if all its responses are cached. If false, a process
    /// is spawned only on a cache miss.
    pub spawn_all: bool,
    /// Waits for the processes to exit, and records the result in `Trial::shutdown`.
    pub shutdown: bool,
}

impl Trial {
    /// Runs `case`. The result is invalid if `histories.is_random` becomes true during the run.
    pub async fn run_case(
        check: &Check,
        histories: &Histories,
        case: Case,
        Options { spawn_all, shutdown }: Options,
    ) -> io::Result<Trial> {
        let node_count = case.ids.len();
        let events_per_node =
            if check.trace { limits::MAX_TRACE_EVENTS.div_ceil(node_count) } else { 0 };
        let trace_budget = TraceBudget::for_events(events_per_node);
        let network = histories.build_network(
            &case,
            check.elect,
            TrialScheduler::new(node_count, &case.schedule),
        );
        let backend = CachedBackend {
            spawner: Spawner {
                command: &check.program,
                timeout: check.timeout,
                logging: Logging::Trace,
            },
            histories,
            spawn_all,
            trace_budget,
            processes: case.ids.iter().map(|_| None).collect(),
        };
        let mut runner =
            ProgramRunner { backend, network: network.with_trace_budget(trace_budget) };
        let mut steps = Vec::new();
        let is_complete = runner
            .run_election(&case.list_initial_positions(), |network, position| {
                // The step is a delivery, unless the node has just started spontaneously.
                let has_just_started = !network.nodes()[position].state().woken
                    && !steps.contains(&Step::Start(position));
                steps.push(match network.scheduler().last_from {
                    Some(from) if !has_just_started => Step::Deliver(position, from),
                    _ => Step::Start(position),
                });
            })
            .await?;

        let mut trial = Trial::from_network(case, &runner.network, is_complete);
        let has_succeeded =
            trial.is_fully_decided() && trial.nodes.iter().all(|node| node.fault.is_none());
        if shutdown && trial.termination.is_quiescent && has_succeeded {
            trial.shutdown = Some(runner.close_programs().await);
        }
        (trial.sent_in_round, trial.steps) = (runner.network.scheduler().sent_in_round, steps);
        Ok(Trial { records: runner.network.into_simulation().records, ..trial })
    }

    /// Captures the current state of `ring`. `is_complete` means that no node can take another
    /// turn.
    pub fn from_network(
        case: Case,
        ring: &Network<RecordedProgram, impl Scheduler<String>>,
        is_complete: bool,
    ) -> Self {
        let nodes = ring.nodes();
        let sender = Side::BOTH.map(|side| {
            nodes
                .iter()
                .find(|node| node.machine().has_sent(side))
                .map(|node| node.state().id.clone())
        });
        let waited_on_either =
            nodes.iter().flat_map(|node| node.machine().history.iter_prefixes()).any(|history| {
                history.response.get().is_some_and(|response| response.wait == Wait::Either)
            });
        Trial {
            case,
            nodes: nodes.iter().map(|node| node.state().clone()).collect(),
            termination: Termination::from_nodes::<CachedBackend>(nodes, is_complete),
            shutdown: None,
            sent_in_round: [0; 2],
            could_race: waited_on_either && sender.iter().all(Option::is_some),
            sender,
            steps: Vec::new(),
            records: Vec::new(),
        }
    }

    pub fn count_messages(&self) -> u64 {
        self.nodes.iter().map(|node| node.sent).sum()
    }

    /// Returns the ID and decision of each decided node, in ring order.
    pub fn iter_decisions(&self) -> impl Iterator<Item = (&Id, &Decision)> {
        self.nodes.iter().filter_map(|node| Some((&node.id, node.decision.as_ref()?)))
    }

    pub fn is_fully_decided(&self) -> bool {
        self.nodes.iter().all(|node| node.decision.is_some())
    }
}
