//! One step of a manual schedule, and its text encoding.

use std::fmt;

use ringleader_proto::Side;

/// One transition of a network. Nodes are addressed by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The node runs its first turn.
    Start(usize),
    /// The oldest in-flight message to the node from this side is delivered.
    Deliver(usize, Side),
}

impl Step {
    /// The position of the node that the step applies to.
    pub fn position(self) -> usize {
        let (Step::Start(position) | Step::Deliver(position, _)) = self;
        position
    }

    /// Parses the [`Display`](fmt::Display) form of a step. Returns `None` if `name` is invalid.
    pub fn from_name(name: &str) -> Option<Self> {
        let (letter, position) = name.split_at_checked(1)?;
        match (letter, position.parse().ok()?) {
            ("w", position) => Some(Step::Start(position)),
            ("p", position) => Some(Step::Deliver(position, Side::Prev)),
            ("n", position) => Some(Step::Deliver(position, Side::Next)),
            _ => None,
        }
    }
}

/// `w2` wakes the node at position 2. `p2` and `n2` deliver to it from `prev` and from `next`.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Step::Start(position) => write!(f, "w{position}"),
            Step::Deliver(position, Side::Prev) => write!(f, "p{position}"),
            Step::Deliver(position, Side::Next) => write!(f, "n{position}"),
        }
    }
}
