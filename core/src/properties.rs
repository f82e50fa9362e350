//! The correctness properties that real runs, `launcher check` and the model checker all verify.

use std::ops::RangeInclusive;

use ringleader_proto::Id;

use crate::election::{Election, Machine, NodeState};

/// A correctness property of an election.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    /// No node faults or violates the model, for example by deciding twice.
    NoFault,
    /// Exactly one node is elected.
    OneLeader,
    /// The expected leader is elected, and no other node is.
    CorrectLeader,
    /// Every node decides.
    AllDecide,
    /// The nodes that name a leader all name the same one, and some node is elected.
    Agreement,
    /// The nodes that name a leader name the expected one.
    CorrectNames,
    /// Every node that decides also names the expected leader.
    AllNameLeader,
    /// Every node terminates without intervention.
    AllFinish,
    /// The message count is in the expected range.
    Messages,
}

/// A violation of a [`Property`], with the nodes involved.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's error message documents it and its fields")]
pub enum Violation {
    #[error("node {node} {fault}")]
    Fault { node: Id, fault: String },
    #[error("no node was elected")]
    NoLeader,
    #[error("{} nodes were elected, among them {} and {}", .nodes.len(), .nodes[0], .nodes[1])]
    SeveralLeaders { nodes: Vec<Id> },
    #[error("node {node} was elected, and it should be {expected}")]
    WrongLeader { node: Id, expected: Id },
    #[error("node {node} was not elected, and it should be")]
    LeaderNotElected { node: Id },
    #[error("node {node} did not decide")]
    Undecided { node: Id },
    #[error("node {} names {} as the leader, but node {} names {}", .nodes[0], .named[0], .nodes[1], .named[1])]
    Disagreement { nodes: [Id; 2], named: [Id; 2] },
    #[error("node {node} names {named} as the leader, but no such node is elected")]
    NamedNotElected { node: Id, named: Id },
    #[error("node {node} names {named} as the leader, and it should be {expected}")]
    WrongName { node: Id, named: Id, expected: Id },
    #[error("node {node} names no leader")]
    NoName { node: Id },
    #[error("node {node} never finishes")]
    Unfinished { node: Id },
    #[error("{sent} messages were sent, and theory gives {}", format_range(.expected))]
    MessageCount { sent: u64, expected: RangeInclusive<u64> },
}

/// The expected result of an election.
#[derive(Clone, Debug)]
pub struct Expected {
    /// The node that must win. If `None`, any node may win, and the others must name that node.
    pub leader: Option<Id>,
    /// The range of the total message count, if it is known.
    pub messages: Option<RangeInclusive<u64>>,
}

/// The state of one node that the properties depend on.
#[derive(Clone, Copy, Debug)]
pub struct NodeView<'a> {
    /// The node's identity.
    pub id: &'a Id,
    /// Whether the node is elected, or `None` while it is undecided.
    pub elected: Option<bool>,
    /// The leader in the node's decision, if any.
    pub leader: Option<&'a Id>,
    /// Whether the node has terminated.
    pub finished: bool,
    /// The fault that stopped the node, if any.
    pub fault: Option<&'a str>,
    /// The number of messages sent.
    pub sent: u64,
}

/// A node, or a record of one, whose election can be checked.
pub trait Observed {
    /// Returns a view of the node's current state.
    fn to_view(&self) -> NodeView<'_>;
}

impl Observed for NodeState {
    fn to_view(&self) -> NodeView<'_> {
        NodeView {
            id: &self.id,
            elected: self.decision.as_ref().map(|decision| decision.elected),
            leader: self.decision.as_ref().and_then(|decision| decision.leader.as_ref()),
            finished: self.is_finished(),
            fault: self.fault.as_deref(),
            sent: self.sent,
        }
    }
}

impl<S: Machine> Observed for Election<S> {
    fn to_view(&self) -> NodeView<'_> {
        self.state().to_view()
    }
}

impl Property {
    /// Every property.
    pub const ALL: [Property; 9] = [
        Property::NoFault,
        Property::OneLeader,
        Property::CorrectLeader,
        Property::AllDecide,
        Property::Agreement,
        Property::CorrectNames,
        Property::AllNameLeader,
        Property::AllFinish,
        Property::Messages,
    ];

    /// Checks this property on `nodes`. `is_terminal` means that `nodes` is the whole ring and that
    /// no further step is possible. If it is false, only irreversible violations are reported.
    pub fn check(
        self,
        nodes: &[impl Observed],
        expected: &Expected,
        is_terminal: bool,
    ) -> Result<(), Violation> {
        let mut nodes = nodes.iter().map(Observed::to_view);
        let mut elected =
            nodes.clone().filter(|node| node.elected == Some(true)).map(|node| node.id);
        let leader = expected.leader.as_ref().or_else(|| elected.clone().next());
        let violation = match self {
            Property::NoFault => nodes.find_map(|node| {
                node.fault
                    .map(|fault| Violation::Fault { node: node.id.clone(), fault: fault.into() })
            }),
            Property::OneLeader => match elected.clone().count() {
                0 if is_terminal => Some(Violation::NoLeader),
                0 | 1 => None,
                _ => Some(Violation::SeveralLeaders { nodes: elected.cloned().collect() }),
            },
            Property::CorrectLeader => {
                leader.and_then(|leader| match elected.find(|&id| id != leader) {
                    Some(id) => {
                        Some(Violation::WrongLeader { node: id.clone(), expected: leader.clone() })
                    }
                    None => nodes
                        .find(|node| {
                            node.id == leader
                                && node.elected.map_or(is_terminal, |is_elected| !is_elected)
                        })
                        .map(|node| Violation::LeaderNotElected { node: node.id.clone() }),
                })
            }
            Property::AllDecide => nodes
                .find(|node| is_terminal && node.elected.is_none())
                .map(|node| Violation::Undecided { node: node.id.clone() }),
            Property::Agreement => {
                find_disagreement(nodes, is_terminal && elected.next().is_none())
            }
            Property::CorrectNames => nodes.find_map(|node| find_wrong_name(node, leader)),
            Property::AllNameLeader => nodes.find_map(|node| match (node.elected, node.leader) {
                (Some(_), None) if is_terminal => Some(Violation::NoName { node: node.id.clone() }),
                _ => find_wrong_name(node, leader),
            }),
            Property::AllFinish => nodes
                .find(|node| is_terminal && !node.finished)
                .map(|node| Violation::Unfinished { node: node.id.clone() }),
            Property::Messages => expected.messages.clone().and_then(|expected| {
                let sent = nodes.map(|node| node.sent).sum();
                (sent > *expected.end() || is_terminal && sent < *expected.start())
                    .then_some(Violation::MessageCount { sent, expected })
            }),
        };
        violation.map_or(Ok(()), Err)
    }
}

fn find_disagreement<'a>(
    nodes: impl Iterator<Item = NodeView<'a>>,
    has_no_leader: bool,
) -> Option<Violation> {
    let mut names = nodes.filter_map(|node| Some((node.id.clone(), node.leader?.clone())));
    let (node, named) = names.next()?;
    match names.find(|(_, other)| *other != named) {
        Some((second, other)) => {
            Some(Violation::Disagreement { nodes: [node, second], named: [named, other] })
        }
        None => has_no_leader.then_some(Violation::NamedNotElected { node, named }),
    }
}

fn find_wrong_name(node: NodeView, leader: Option<&Id>) -> Option<Violation> {
    let leader = leader?;
    let named = node.leader.filter(|&named| named != leader)?.clone();
    Some(Violation::WrongName { node: node.id.clone(), named, expected: leader.clone() })
}

/// Formats `range` as `30`, `46 to 52` or `at least 9`.
pub fn format_range(range: &RangeInclusive<u64>) -> String {
    let (min, max) = (range.start(), range.end());
    match *max {
        u64::MAX => format!("at least {min}"),
        max if max == *min => format!("{max}"),
        max => format!("{min} to {max}"),
    }
}
