//! The handshake that opens every TCP connection.

use serde::{Deserialize, Serialize};

use crate::{
    Elect, Id,
    standing::{Callee, Caller},
};

/// The first bytes that each side sends.
pub const MAGIC: [u8; 4] = *b"RING";
/// The protocol version. Increment it whenever a frame's encoding or semantics change.
pub const VERSION: u8 = 3;

/// The first frame in each direction, unencrypted. Its layout is the same in every version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preamble {
    /// Always [`MAGIC`].
    pub magic: [u8; 4],
    /// The sender's [`VERSION`].
    pub version: u8,
    /// Whether the sender has a key, and therefore encrypts the subsequent frames.
    pub keyed: bool,
}

impl Preamble {
    /// Creates a preamble with the current [`VERSION`].
    pub fn new(keyed: bool) -> Self {
        Preamble { magic: MAGIC, version: VERSION, keyed }
    }
}

/// The dialler's handshake request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// The ring's name, which may be empty.
    pub ring: String,
    /// The purpose of the connection.
    pub purpose: Purpose,
}

/// The purpose of a connection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// Link as the listener's predecessor.
    Link(Neighbour),
    /// Join a launcher's fleet, and receive its requests.
    Join {
        /// The dialler's host name.
        host: String,
        /// Its `--id`, if it has one.
        id: Option<Id>,
    },
    /// Query the listener's slot in the launcher's fleet.
    SlotRequest,
    /// Connect to a peer in a failover cluster.
    Member(Callee, Caller),
    /// Query a failover cluster member for the current leader.
    Status(Callee),
    /// Query the current leader repeatedly on one connection.
    Watch(Callee),
}

/// The parameters that a node sends to `next` in the handshake.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Neighbour {
    /// The dialler's identity.
    pub id: Id,
    /// The algorithm's name, or `program`. It must match the listener's.
    pub algorithm: String,
    /// Which identity wins. It must match the listener's.
    pub elect: Elect,
    /// The dialler's listening port, for `--prev`.
    pub port: u16,
}

/// The listener's response to a [`Hello`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HelloResponse {
    /// The dialler is not an expected peer. The listener continues to accept connections.
    Refused(String),
    /// The dialler is the expected peer, but its configuration differs. Both nodes stop.
    ConfigMismatch(String),
    /// The listener, which has this identity, accepts the dialler as its `prev`.
    Linked(Id),
    /// The launcher has added the dialler to its fleet.
    Joined,
    /// The listener's slot in the launcher's fleet.
    Slot(u32),
    /// The incarnation number, which identifies this run of a failover cluster member.
    Incarnation(u64),
    /// The member has reached its limit on `status` connections.
    Busy,
}
