//! A node's final status, as text or JSON.

use std::fmt;

use serde::Serialize;

use crate::{Id, control::Summary, escape_unprintable, format_nanos};

/// How an election ended for one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum State {
    /// The node decided that it is the leader.
    Elected,
    /// The node decided that it is not the leader.
    NotElected,
    /// The node stopped and reported an error.
    Failed,
    /// The node exited or froze without reporting. Only a launcher can detect this.
    Died,
}

impl From<State> for &str {
    fn from(state: State) -> Self {
        match state {
            State::Elected => "elected",
            State::NotElected => "not-elected",
            State::Failed => "failed",
            State::Died => "died",
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad((*self).into())
    }
}

/// The last line that a node prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    /// `None` if a joining node failed before the launcher assigned its ID.
    pub id: Option<Id>,
    /// The node's final state.
    pub status: State,
    /// The leader in the node's decision.
    pub leader: Option<Id>,
    /// The number of algorithm messages sent.
    pub sent: u64,
    /// The number of algorithm messages received.
    pub received: u64,
    /// The length of the longest causal chain that reached the node.
    pub hops: u32,
    /// The time from the node's start to its finish.
    pub elapsed_ns: u64,
    /// The cause of the failure, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Status {
    /// Builds the status of node `id` from its `summary`.
    pub fn new(id: Option<Id>, summary: &Summary) -> Self {
        let decision = summary.decision.as_ref().filter(|_| summary.failure.is_none());
        Status {
            id,
            status: match decision {
                Some(decision) if decision.elected => State::Elected,
                Some(_) => State::NotElected,
                None => State::Failed,
            },
            leader: decision.and_then(|decision| decision.leader.clone()),
            sent: summary.sent,
            received: summary.received,
            hops: summary.hops,
            elapsed_ns: summary.finished_ns.saturating_sub(summary.started_ns),
            error: summary.failure.as_ref().map(|failure| failure.cause.clone()),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Status { status, sent, received, .. } = self;
        match &self.id {
            Some(id) => write!(f, "node {id}: {status}")?,
            None => write!(f, "node: {status}")?,
        }
        if let Some(error) = &self.error {
            return write!(f, ": {}", escape_unprintable(error));
        }
        if let Some(leader) = &self.leader {
            write!(f, ", the leader is {leader}")?;
        }
        let elapsed = format_nanos(self.elapsed_ns);
        write!(f, " (sent {sent}, received {received}, in {elapsed})")
    }
}
