//! The complete result of one election.

mod counts;
mod environment;
mod json;
mod node;
mod settings;
mod timing;
mod trace;

pub use counts::Counts;
pub use environment::{CriticalPathShare, Environment, Link, Machine};
pub use node::{Node, Process};
use ringleader_core::{order::Order, trace::TraceLine};
use ringleader_proto::Id;
pub use settings::Settings;
pub use timing::{Measurement, Timing};
pub use trace::Trace;

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub algorithm: &'static str,
    pub n: usize,
    pub order: Option<Order>,
    pub seed: Option<u64>,
    pub settings: Settings,
    pub verified: bool,
    /// `None` unless the election was verified.
    pub leader: Option<Id>,
    /// The reasons why `verified` is false, root cause first.
    pub errors: Vec<String>,
    /// Whether the `blamed` nodes block indefinitely although no node has a fault.
    pub is_deadlocked: bool,
    pub counts: Counts,
    pub timing: Timing,
    pub environment: Environment,
    /// The per-node results, in ring order.
    pub nodes: Vec<Node>,
    pub trace: Trace,
}

impl Outcome {
    /// Records a deadlock by marking the undecided nodes as `blamed`, unless some node has a fault.
    pub fn blame_deadlocked_nodes(&mut self) {
        if !self.nodes.iter().any(Node::is_failure_cause) {
            self.is_deadlocked = true;
            self.nodes.iter_mut().for_each(|node| node.blamed = !node.decided);
        }
    }

    pub fn iter_trace_lines(&self) -> impl Iterator<Item = TraceLine<'_>> {
        self.trace
            .records
            .iter()
            .filter(|(_, record)| record.event.is_in_trace())
            .map(|(position, record)| TraceLine::new(&self.nodes[*position].id, record, 0))
    }
}
