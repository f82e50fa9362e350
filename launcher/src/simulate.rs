//! `--simulate`: runs one election on the simulated network instead of in a session.

use anyhow::ensure;
use ringleader_core::{
    algorithm::Kind,
    sim::{Network, RandomDelays},
};
use ringleader_node::{program::Logging, ring::AlgorithmSpec};
use ringleader_proto::{Failure, FailureKind};
use ringleader_report::outcome::Outcome;

use crate::{
    fleet, limits, outcome,
    plan::Plan,
    runner::{ProcessBackend, ProgramRunner},
    verdict::Termination,
};

pub async fn run_election(plan: &Plan) -> anyhow::Result<Outcome> {
    check_limits(plan)?;
    match &plan.algorithm {
        AlgorithmSpec::BuiltIn(kind) => Ok(outcome::simulate_plan(plan, *kind)),
        AlgorithmSpec::Program(command) => simulate_program(command, plan).await,
    }
}

/// Returns an error if `plan` exceeds a simulator limit or a system resource limit.
pub fn check_limits(plan: &Plan) -> anyhow::Result<()> {
    if let Some(kind) = plan.algorithm.kind() {
        return check_message_limit(kind, plan);
    }
    let (n, max_nodes) = (plan.ring.ids.len(), limits::SIMULATED_PROGRAMS);
    ensure!(n <= max_nodes, "a simulated ring of programs has at most {max_nodes} nodes, not {n}");
    fleet::raise_limits_for_programs(n)
}

/// Whether any ring of `n` nodes exceeds the simulator's message limit.
pub fn may_exceed_message_limit(kind: Kind, n: usize) -> bool {
    // A randomized algorithm has no upper bound, and its mean is far below the limit.
    !kind.is_anonymous() && *(kind.info().bounds)(n as u64).end() > limits::SIMULATED_MESSAGES
}

/// Returns an error if `kind` would send more than `SIMULATED_MESSAGES` on the ring of `plan`.
fn check_message_limit(kind: Kind, plan: &Plan) -> anyhow::Result<()> {
    let (algorithm_info, ids, limit) = (kind.info(), &plan.ring.ids, limits::SIMULATED_MESSAGES);
    if may_exceed_message_limit(kind, ids.len()) {
        let messages = *(algorithm_info.messages)(&plan.model.compute_ranks(ids, plan.elect)).end();
        ensure!(
            messages <= limit,
            "{kind} sends {messages} messages on this ring of {}, and the simulator stops at {limit}",
            ids.len()
        );
    }
    Ok(())
}

async fn simulate_program(command: &str, plan: &Plan) -> anyhow::Result<Outcome> {
    let n = plan.ring.ids.len();
    let network = Network::with_size(n, RandomDelays::new(n, plan.schedule));
    let network = network.with_trace(plan.get_node_event_limit()).with_phase_counts();
    let backend = ProcessBackend::new(command, plan, Logging::Stderr);
    let mut runner = ProgramRunner { backend, network };
    let is_complete = runner.run_election(&Vec::from_iter(0..n), |_, _| {}).await?;
    let nodes = runner.network.nodes();
    let termination =
        Termination::from_nodes::<ProcessBackend<RandomDelays<_>>>(nodes, is_complete);
    let failure = match termination.into_failure() {
        None => {
            runner.close_programs().await.err().map(|cause| Failure::new(FailureKind::Fault, cause))
        }
        failure => failure,
    };
    Ok(outcome::from_simulation(plan, runner.network.into_simulation(), failure))
}
