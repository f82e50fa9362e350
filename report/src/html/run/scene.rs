//! The view model from which an election's figures are rendered.

use ringleader_core::trace::TraceBudget;
use ringleader_proto::Id;

use super::{
    labels::Labels,
    timeline::{NodeStyle, Timeline},
};
use crate::outcome::{Node, Outcome};

/// The maximum number of events in a replay. No built-in algorithm exceeds it on a ring of up to
/// `MAX_REPLAY_NODES` nodes.
pub const MAX_REPLAY_EVENTS: usize = 90_000;
/// The maximum size of the events in a replay.
pub const MAX_REPLAY_BYTES: usize = 16 << 20;

pub struct Scene<'a> {
    pub outcome: &'a Outcome,
    pub ids: Vec<Id>,
    pub timeline: Timeline<'a>,
    pub labels: Labels,
    /// For each position, whether that node caused the election to fail.
    pub failed: Vec<bool>,
    /// Whether `timeline` contains only a prefix of the events.
    pub is_truncated: bool,
}

impl<'a> Scene<'a> {
    pub fn new(outcome: &'a Outcome) -> Self {
        let records = &outcome.trace.records;
        let mut budget = TraceBudget { events: MAX_REPLAY_EVENTS, bytes: MAX_REPLAY_BYTES };
        let included =
            &records[..budget.charge_all(records.iter().map(|(_, record)| &record.event))];
        let ids: Vec<_> = outcome.nodes.iter().map(|node| node.id.clone()).collect();
        Scene {
            outcome,
            timeline: Timeline::new(ids.len(), included),
            labels: Labels::new(&ids, outcome.settings.elect),
            failed: outcome.nodes.iter().map(Node::is_failure_cause).collect(),
            is_truncated: outcome.trace.truncated || included.len() < records.len(),
            ids,
        }
    }

    /// Returns the final style of the nodes in `failed`.
    pub fn get_failure_style(&self) -> NodeStyle {
        if self.outcome.is_deadlocked { NodeStyle::Deadlocked } else { NodeStyle::Failed }
    }
}
