//! Self-contained HTML reports: the replay of one election, or a benchmark's charts.

pub mod bench;
pub mod markup;
pub mod page;
pub mod run;

/// Simulates a traced election of `ids`, for the tests of both reports.
#[cfg(test)]
fn simulate_election(algorithm: &str, ids: &[ringleader_proto::Id]) -> crate::outcome::Outcome {
    use ringleader_core::{algorithm::Kind, sim, theory::Theory};
    use ringleader_proto::{Elect, limits::MAX_TRACE_EVENTS};

    use crate::outcome::{Node, Outcome};

    let (kind, n): (Kind, _) = (algorithm.parse().unwrap(), ids.len());
    let max_events = MAX_TRACE_EVENTS.div_ceil(n);
    let simulation = sim::simulate(kind, ids, Elect::Min, max_events);
    let mut outcome = Outcome {
        algorithm: kind.info().name,
        n,
        verified: true,
        leader: Elect::Min.winner(ids).cloned(),
        nodes: simulation.nodes.iter().map(Node::from_state).collect(),
        trace: crate::outcome::Trace::merge_records(simulation.records, max_events),
        ..Outcome::default()
    };
    let counts = &mut outcome.counts;
    counts.messages = outcome.nodes.iter().map(|node| node.sent).sum();
    counts.hops = outcome.nodes.iter().map(|node| node.hops).max().unwrap();
    (counts.observed_hops, counts.theory) = (counts.hops, Some(Theory::compute(kind, n)));
    outcome
}
