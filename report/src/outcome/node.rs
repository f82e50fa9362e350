//! The per-node result in an outcome.

use ringleader_core::{
    election::NodeState,
    properties::{NodeView, Observed},
};
use ringleader_proto::{
    Address, Id,
    control::Summary,
    election_result::{State, Status},
};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Node {
    pub id: Id,
    pub status: State,
    pub leader: Option<Id>,
    pub sent: u64,
    pub received: u64,
    pub hops: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Whether the node decided, even if it failed afterwards.
    #[serde(skip)]
    pub decided: bool,
    /// Whether this node caused the election to fail, as opposed to aborting in consequence.
    #[serde(skip)]
    pub blamed: bool,
    /// `None` for a node that was simulated, or never listened.
    #[serde(flatten)]
    pub process: Option<Box<Process>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Process {
    pub pid: u32,
    pub address: Address,
    pub host: String,
    /// `started_ns` and `decided_ns` are read from the node's own monotonic clock.
    pub started_ns: Option<u64>,
    pub decided_ns: Option<u64>,
}

impl Node {
    pub fn new(id: Id, summary: &Summary) -> Self {
        let Status { status, leader, sent, received, hops, error, .. } = Status::new(None, summary);
        let decided = summary.decision.is_some();
        let blamed = summary.failure.as_ref().is_some_and(|failure| failure.is_local());
        Node {
            id,
            status,
            leader,
            sent,
            received,
            hops,
            error,
            decided,
            blamed,
            site: None,
            process: None,
        }
    }

    pub fn from_state(state: &NodeState) -> Self {
        Node::new(state.id.clone(), &state.build_summary(state.to_failure()))
    }

    /// Whether the election failed because of this node.
    pub fn is_failure_cause(&self) -> bool {
        self.blamed || self.status == State::Died
    }
}

impl Observed for Node {
    fn to_view(&self) -> NodeView<'_> {
        let finished = matches!(self.status, State::Elected | State::NotElected);
        NodeView {
            id: &self.id,
            elected: finished.then_some(self.status == State::Elected),
            leader: self.leader.as_ref(),
            finished,
            fault: self.error.as_deref(),
            sent: self.sent,
        }
    }
}
