//! Builds and verifies the [`Outcome`] of a plan.

mod prediction;

pub use prediction::{add_prediction, add_theory};
use ringleader_core::{algorithm::Kind, election::NodeState, sim::Simulation};
use ringleader_proto::{Failure, FailureKind, control::Summary, election_result::State};
use ringleader_report::outcome::{Counts, Node, Outcome, Settings, Timing, Trace};

use crate::{
    plan::Plan,
    verdict::{self, Expectation},
};

/// Returns the current time in RFC 3339 format, to the second.
pub fn format_current_time() -> String {
    humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string()
}

/// Sums the counts of `nodes` and verifies them. If `verdict` is `Err`, its errors are used and
/// verification is skipped.
pub fn from_nodes(
    plan: &Plan,
    placement: &'static str,
    mut nodes: Vec<Node>,
    verdict: Result<&Expectation, Vec<String>>,
) -> Outcome {
    for (position, node) in nodes.iter_mut().enumerate() {
        node.site = plan.sites.name(position).map(Into::into);
    }
    let unit_time_hops = verdict.as_ref().ok().and_then(|expectation| expectation.hops);
    let observed_hops = nodes.iter().map(|node| node.hops).max().unwrap_or(0);
    // A user's program may wait on either side, and a real run does not report whether it did.
    let can_race = plan.algorithm.kind().is_none_or(Kind::can_race);
    let errors = verdict.map_or_else(
        |errors| errors,
        |expectation| expectation.find_violations(&nodes, get_node_counts),
    );
    let leader = nodes.iter().find(|node| node.status == State::Elected);
    Outcome {
        algorithm: plan.algorithm.name(),
        leader: leader.filter(|_| errors.is_empty()).map(|node| node.id.clone()),
        counts: Counts {
            messages: nodes.iter().map(|node| node.sent).sum(),
            hops: unit_time_hops.unwrap_or(observed_hops),
            observed_hops,
            hops_depend_on_timing: can_race && unit_time_hops.is_none(),
            ..Counts::default()
        },
        verified: errors.is_empty(),
        errors,
        timing: Timing { traced: plan.trace, ..Timing::default() },
        n: plan.ring.ids.len(),
        order: plan.ring.order,
        seed: plan.ring.seed.or(plan.model.anonymous.then_some(plan.model.seed)),
        settings: Settings {
            version: env!("CARGO_PKG_VERSION"),
            placement,
            elect: plan.elect,
            delay_ns: plan.latency.delay.as_nanos() as u64,
            jitter_ns: plan.latency.jitter.as_nanos() as u64,
            sites: plan.sites.table.as_ref().map(|table| table.names.len()),
            arrange: plan.sites.arrange.name(),
            date: None,
            encrypted: false,
            program: plan.algorithm.program().map(String::from),
            model: plan.model.clone(),
        },
        nodes,
        ..Outcome::default()
    }
}

pub fn simulate_plan(plan: &Plan, kind: Kind) -> Outcome {
    let simulation = plan.to_scenario(kind).simulate(plan.schedule, plan.get_node_event_limit());
    from_simulation(plan, simulation, None)
}

/// Builds the outcome of `simulation`. If `failure` aborted it, verification is skipped.
pub fn from_simulation(plan: &Plan, simulation: Simulation, failure: Option<Failure>) -> Outcome {
    let first_fault =
        simulation.nodes.iter().find_map(NodeState::to_failure).filter(|_| failure.is_none());
    let mut nodes: Vec<_> =
        simulation.nodes.into_iter().map(|state| Node::from_state(&state)).collect();
    let unstarted_ids = plan.ring.ids[nodes.len()..].iter();
    nodes.extend(unstarted_ids.map(|id| Node::new(id.clone(), &Summary::default())));
    let expectation = Expectation::from_theory(plan);
    let verdict =
        failure.as_ref().map_or(Ok(&expectation), |failure| Err(vec![failure.cause.clone()]));
    let mut outcome = from_nodes(plan, "simulated", nodes, verdict);
    // A built-in algorithm fails only on duplicate IDs. The failed node is then undecided.
    outcome.errors.splice(0..0, first_fault.map(|fault| fault.cause));
    if failure.is_some_and(|failure| failure.kind == FailureKind::Deadlock) {
        outcome.blame_deadlocked_nodes();
    }
    outcome.counts.hops_depend_on_timing = expectation.can_race && plan.schedule != 0;
    outcome.counts.rounds = (plan.schedule == 0).then_some(outcome.counts.hops);
    outcome.environment.schedule = Some(plan.schedule);
    outcome.counts.add_phase_messages([&simulation.phase_messages]);
    outcome.trace = Trace::merge_records(simulation.records, plan.get_node_event_limit());
    let hop_ns = outcome.settings.get_added_latency_ns();
    let is_uniform = hop_ns > 0 && plan.sites.table.is_none();
    outcome.timing.predicted_ns =
        is_uniform.then(|| hop_ns.saturating_mul(outcome.counts.hops.into()));
    outcome
}

fn get_node_counts(node: &Node) -> verdict::Counts {
    verdict::Counts { sent: node.sent, received: node.received, hops: node.hops }
}
