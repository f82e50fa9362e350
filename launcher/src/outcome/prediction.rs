//! Adds the theoretical message counts and the predicted election time to an outcome.

use ringleader_core::theory::Theory;
use ringleader_proto::Side;
use ringleader_report::outcome::{CriticalPathShare, Outcome};

use crate::plan::Plan;

/// Sets `theory` and `predicted_ns`. This requires a simulation, so a benchmark calls it only
/// once per ring.
pub fn add_theory(mut outcome: Outcome, plan: &Plan) -> Outcome {
    let Some(kind) = plan.algorithm.kind() else { return outcome };
    outcome.counts.theory =
        plan.model.has_standard_costs().then(|| Theory::compute(kind, outcome.n));
    add_prediction(outcome, plan)
}

/// Sets only `predicted_ns` and each link's share of the critical path.
pub fn add_prediction(mut outcome: Outcome, plan: &Plan) -> Outcome {
    let Some(kind) = plan.algorithm.kind() else { return outcome };
    let has_sites = plan.sites.table.is_some();
    if !outcome.verified || (outcome.timing.measured.is_none() && !has_sites) {
        return outcome;
    }
    let scenario = plan.to_scenario(kind);
    let latencies_ns: Vec<_> =
        (0..outcome.n).map(|from| compute_latencies_ns(&outcome, plan, from)).collect();
    outcome.timing.predicted_ns = Some(scenario.predict_duration_ns(&latencies_ns));
    let is_distributed =
        has_sites || outcome.environment.links.iter().any(|link| link.from_host != link.to_host);
    if is_distributed
        && !outcome.environment.links.is_empty()
        && outcome.counts.messages <= crate::limits::CRITICAL_PATH_MESSAGES
    {
        let mut shares = vec![CriticalPathShare::default(); outcome.n];
        for (from, to) in scenario.find_critical_path(&latencies_ns) {
            let share = &mut shares[get_link_index(from, to, outcome.n)];
            share.crossings += 1;
            share.ns += latencies_ns[from][to];
        }
        outcome
            .environment
            .links
            .iter_mut()
            .zip(shares)
            .for_each(|(link, share)| link.critical = Some(share));
    }
    outcome
}

/// Returns the message latency from position `from` to each of its neighbours.
fn compute_latencies_ns(outcome: &Outcome, plan: &Plan, from: usize) -> [u64; 2] {
    let distances = plan.sites.get_link_delays(from);
    Side::BOTH.map(|to| {
        let added_ns = outcome.settings.get_added_latency_ns() + distances[to].as_nanos() as u64;
        let link = outcome.environment.links.get(get_link_index(from, to, outcome.n));
        let real_ns = link.map_or(0, |link| link.round_trip_ns / 2);
        // With a shared clock, the real link latency overlaps up to half of the injected delay.
        added_ns + real_ns
            - if outcome.environment.has_shared_clock { real_ns.min(added_ns / 2) } else { 0 }
    })
}

fn get_link_index(from: usize, to: Side, node_count: usize) -> usize {
    if to == Side::Next { from } else { to.find_neighbour(from, node_count) }
}
