//! Election failures, in machine-readable and human-readable form.

use serde::{Deserialize, Serialize};

use crate::{Id, escape_unprintable, truncate_text};

/// The error that prevented a node from finishing an election.
///
/// Code must match on `kind` and `nodes`. `cause` is only for display.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{}", escape_unprintable(.cause))]
pub struct Failure {
    /// The failure category.
    pub kind: FailureKind,
    /// The nodes to which `cause` attributes the failure. May be empty.
    pub nodes: Vec<Id>,
    /// One sentence, short enough to fit in a frame.
    pub cause: String,
}

/// The categories of [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    /// This node could not listen, link or start, or a signal stopped it.
    Setup,
    /// This node's algorithm or program violated the protocol, crashed or decided incorrectly.
    Fault,
    /// Undecided nodes are blocked, and no message is in flight. `nodes` lists up to five of them.
    Deadlock,
    /// The ring has exceeded the message limit for one election.
    Flood,
    /// The link to a neighbour was closed, or delivered an invalid frame.
    LostLink,
    /// A neighbour does not respond to a ping.
    Frozen,
    /// There was no progress within the timeout, although both neighbours respond to pings.
    Stalled,
    /// A neighbour or the launcher has reported a failure, or the launcher was lost.
    Aborted,
}

impl Failure {
    /// Creates a failure with empty `nodes`. `cause` is truncated to fit in a frame.
    pub fn new(kind: FailureKind, cause: impl ToString) -> Self {
        Failure { kind, nodes: Vec::new(), cause: truncate_text(cause.to_string()) }
    }

    /// Creates a failure at node `id`, with the cause `node {id} {description}`.
    pub fn from_node(kind: FailureKind, id: &Id, description: impl std::fmt::Display) -> Self {
        Failure {
            nodes: vec![id.clone()],
            ..Failure::new(kind, format!("node {id} {description}"))
        }
    }

    /// Creates a [`FailureKind::Setup`] failure with empty `nodes`.
    pub fn setup(cause: impl ToString) -> Self {
        Failure::new(FailureKind::Setup, cause)
    }

    /// Creates a [`FailureKind::Aborted`] failure with empty `nodes`.
    pub fn aborted(cause: impl ToString) -> Self {
        Failure::new(FailureKind::Aborted, cause)
    }

    /// Returns whether the failure originated at the reporting node.
    pub fn is_local(&self) -> bool {
        matches!(self.kind, FailureKind::Setup | FailureKind::Fault)
    }
}
