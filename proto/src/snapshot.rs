//! The global state of a ring of user programs, collected in one circuit to detect a deadlock or a
//! message flood.

use serde::{Deserialize, Serialize};

use crate::{Id, Side};

/// The totals over the nodes that the snapshot has visited.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The number of visited nodes.
    pub nodes: u32,
    /// The number of messages that those nodes have sent.
    pub sent: u64,
    /// The number of messages that have arrived at those nodes.
    pub arrived: u64,
    /// Whether any program has an incomplete turn.
    pub has_pending_turn: bool,
    /// The nodes that are still running and have not decided.
    pub undecided: NodeSample,
    /// The nodes whose programs have exited.
    pub exited: NodeSample,
    /// An undecided node that has a queued message from this side, but is blocked on the other
    /// side.
    pub unread: Option<(Id, Side)>,
    /// The maximum number of messages that one node has sent, and a description of that node.
    pub top_sender: (u64, String),
}

/// The size of a set of nodes, and the first few identities in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeSample {
    /// The total number of nodes.
    pub count: u32,
    /// The identities of the first five nodes.
    pub ids: Vec<Id>,
}

impl NodeSample {
    const MAX_IDS: usize = 5;

    /// Increments `count`, and stores `id` unless `ids` is full.
    pub fn add(&mut self, id: &Id) {
        self.count = self.count.saturating_add(1);
        if self.ids.len() < NodeSample::MAX_IDS {
            self.ids.push(id.clone());
        }
    }
}

impl<'a> FromIterator<&'a Id> for NodeSample {
    fn from_iter<I: IntoIterator<Item = &'a Id>>(ids: I) -> Self {
        let mut sample = NodeSample::default();
        ids.into_iter().for_each(|id| sample.add(id));
        sample
    }
}

/// Formats as `node 2`, `nodes 2 and 5` or `nodes 1, 2, 3, 4, 5 and 27 more`.
impl std::fmt::Display for NodeSample {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut names: Vec<_> = self.ids.iter().map(Id::to_string).collect();
        let omitted_count = (self.count as usize).saturating_sub(names.len());
        names.extend((omitted_count > 0).then(|| format!("{omitted_count} more")));
        match &names[..] {
            [] => f.write_str("no node"),
            [only] => write!(f, "node {only}"),
            [others @ .., last] => write!(f, "nodes {} and {last}", others.join(", ")),
        }
    }
}
