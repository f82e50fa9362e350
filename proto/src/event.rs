//! The trace events of a node in an election.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Id, Side, escape_unprintable};

/// One node's election result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Decision {
    /// Whether this node is the leader.
    pub elected: bool,
    /// The leader's identity. `None` if a user program decides without naming the leader.
    pub leader: Option<Id>,
}

/// The parts of a message that a diagram displays. Both are `None` for a user program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Label {
    /// The message type, such as `probe`, if the algorithm has several.
    pub kind: Option<Box<str>>,
    /// The identity that the message contains.
    pub id: Option<Id>,
}

/// One action of a node.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Event {
    /// The node runs its first turn.
    Started,
    /// The node sends a message.
    Sent {
        /// The receiving neighbour.
        to: Side,
        /// The message as text.
        message: String,
        /// The message's label in a diagram.
        label: Label,
    },
    /// The algorithm receives a message.
    Received {
        /// The sending neighbour.
        from: Side,
        /// The message as text.
        message: String,
    },
    /// An explanation of the algorithm's next action.
    Noted {
        /// The category of the note.
        note: Note,
        /// A verb phrase whose subject is the node.
        text: String,
    },
    /// The node decides.
    Decided(Decision),
    /// The algorithm terminates.
    Finished,
    /// A built-in algorithm has run a turn. Only HTML reports display this event.
    Ran {
        /// Bit `k` is set if the turn ran line `k` of the algorithm's pseudo-code.
        lines: u32,
        /// The algorithm's variables after the turn.
        variables: Variables,
    },
    /// A user program reports its state. A field that is `None` keeps its previous value.
    Showed {
        /// All of the program's variables.
        variables: Option<Variables>,
        /// Whether the node is no longer a candidate.
        passive: Option<bool>,
    },
    /// A user program prints a line.
    Printed {
        /// The printed line.
        text: String,
        /// Whether the node also logged the line, in which case the text trace omits it.
        in_log: bool,
    },
}

/// `(name, value)` pairs, with the values formatted as text.
pub type Variables = Vec<(String, String)>;

impl Event {
    /// Returns whether this is the first event of a turn.
    pub fn begins_turn(&self) -> bool {
        matches!(self, Event::Started | Event::Received { .. })
    }

    /// Returns the heap size of this event's text and variable list.
    pub fn count_heap_bytes(&self) -> usize {
        let variable_bytes =
            |(name, value): &(String, String)| 2 * size_of::<String>() + name.len() + value.len();
        match self {
            Event::Sent { message: text, .. }
            | Event::Received { message: text, .. }
            | Event::Noted { text, .. }
            | Event::Printed { text, .. } => text.len(),
            Event::Ran { variables, .. } | Event::Showed { variables: Some(variables), .. } => {
                variables.iter().map(variable_bytes).sum()
            }
            Event::Started | Event::Decided(_) | Event::Finished | Event::Showed { .. } => 0,
        }
    }

    /// Returns whether the text trace includes this event. An HTML report uses every event.
    pub fn is_in_trace(&self) -> bool {
        !matches!(self, Event::Ran { .. } | Event::Printed { in_log: true, .. })
    }
}

/// The category of a trace note.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Note {
    /// The note only explains a step.
    Reason,
    /// The node drops the message that it has just received.
    Dropped,
    /// The node is no longer a candidate.
    Passive,
    /// The node has won. It decides only after it has notified the other nodes.
    Won,
}

/// An event with its logical and physical timestamps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The length of the longest causal chain of messages before the event.
    pub hops: u32,
    /// The timestamp on the node's own clock, in nanoseconds.
    pub at_ns: u64,
    /// The recorded event.
    pub event: Event,
}

/// Formats a verb phrase that follows the node's ID: "node 5 sends 5 to next".
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Event::Started => f.write_str("starts"),
            Event::Sent { to, message, .. } => {
                write!(f, "sends {} to {to}", escape_unprintable(message))
            }
            Event::Received { from, message } => {
                write!(f, "receives {} from {from}", escape_unprintable(message))
            }
            Event::Noted { text, .. } => f.write_str(&escape_unprintable(text)),
            Event::Decided(Decision { elected: true, .. }) => f.write_str("is elected"),
            Event::Decided(Decision { leader: Some(leader), .. }) => {
                write!(f, "is not elected: the leader is {leader}")
            }
            Event::Decided(_) => f.write_str("is not elected"),
            Event::Finished => f.write_str("finishes"),
            Event::Ran { .. } => f.write_str("ends its turn"),
            Event::Showed { variables, passive } => {
                let pairs = variables.iter().flatten();
                let mut parts: Vec<_> =
                    pairs.map(|(name, value)| format!("{name} = {value}")).collect();
                let role = passive.map(|passive| if passive { "passive" } else { "active" });
                parts.extend(role.map(|role| format!("that it is {role}")));
                let description =
                    if parts.is_empty() { "nothing".into() } else { parts.join(", ") };
                write!(f, "shows {}", escape_unprintable(&description))
            }
            Event::Printed { text, .. } => write!(f, "logs: {}", escape_unprintable(text)),
        }
    }
}
