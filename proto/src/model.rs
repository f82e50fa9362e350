//! The per-node parameters of a ring's system model.

use serde::{Deserialize, Serialize};

/// A node's initial knowledge and start condition. The default is the standard model, in which
/// every node is a candidate, starts spontaneously and has only its own identity as input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NodeModel {
    /// Whether the node is a candidate, or `None` if all nodes are.
    pub initiator: Option<bool>,
    /// The condition on which the node runs its first turn.
    pub waking: Waking,
    /// The ring size, if it is known to the nodes.
    pub size: Option<u32>,
    /// The node's random seed, which replaces its identity on an anonymous ring.
    pub seed: Option<u32>,
}

/// The condition on which a node runs its first turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Waking {
    /// Spontaneously, before any message arrives.
    #[default]
    Immediate,
    /// In this round, or on the first message if that arrives earlier.
    AtRound(u32),
    /// On its first message.
    OnMessage,
}
