//! The frames that neighbours exchange after the handshake.

use serde::{Deserialize, Serialize};

use crate::{Id, snapshot::Snapshot};

/// A frame between two neighbours.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LinkFrame<'a> {
    /// An algorithm's message. It is the only frame that is counted.
    Message {
        /// The length of the longest chain of messages that ends with this one.
        hops: u32,
        /// The message, as the algorithm encodes it.
        body: &'a [u8],
    },
    /// One node's entry in the roll call, which makes one circuit of the ring.
    Roll {
        /// The node's identity.
        id: Id,
        /// A random number that distinguishes two nodes with the same identity.
        tag: u64,
    },
    /// The termination detection token. It circulates after the decisions to count in-flight
    /// messages.
    Tally(Tally),
    /// All nodes have decided, and no message is in flight.
    Over,
    /// Requests an `Echo`, to measure the round-trip time and the clock offset.
    Probe {
        /// Whether this is the sender's last probe.
        last: bool,
    },
    /// The response to a `Probe`.
    Echo {
        /// The sender's monotonic clock.
        now_ns: u64,
    },
    /// Requests an `Alive`, after a timeout without progress.
    Ping,
    /// Confirms that the sender is running.
    Alive,
    /// The ring has failed.
    Failure {
        /// The human-readable cause.
        cause: String,
    },
    /// Circulates among user programs, to detect a deadlock or a message flood.
    Snapshot(Box<Snapshot>),
    /// The subsequent messages were sent later than their added delay required.
    Overdue {
        /// The extra time, in nanoseconds.
        by_ns: u64,
    },
    /// Replaces `Overdue` when all nodes share one clock.
    Due {
        /// The scheduled arrival time of the subsequent messages.
        at_ns: u64,
    },
}

/// The totals over the nodes that the termination detection token has visited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// The number of messages that those nodes have sent.
    pub sent: u64,
    /// The number of messages that have arrived at those nodes.
    pub arrived: u64,
    /// Whether all of those nodes have finished, and so cannot send again.
    pub all_finished: bool,
}
