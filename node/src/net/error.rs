//! Connection errors.

use std::io;

use ringleader_proto::{codec::CodecError, escape_unprintable, hello::VERSION};

use crate::limits;

/// A connection error. In its messages, "it" is the peer.
#[derive(Debug, thiserror::Error)]
pub enum NetError {
    /// An operating system error.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The peer sent an invalid frame.
    #[error(transparent)]
    Codec(#[from] CodecError),
    /// A host name could not be resolved.
    #[error("the name {name} does not resolve: {cause}")]
    Unresolved {
        /// The host name.
        name: String,
        /// The resolver's error message.
        cause: String,
    },
    /// The peer has reached its limit of status connections.
    #[error("it already has {} connections from `launcher status`", limits::STATUS_CONNECTIONS)]
    Busy,
    /// The peer closed the connection between two frames.
    #[error("it closed the connection")]
    Closed,
    /// The peer closed the connection in the middle of a frame.
    #[error("it closed the connection in the middle of a frame")]
    Truncated,
    /// The unsent or unread data exceeded [`limits::BACKLOG_BYTES`].
    #[error("too much data is buffered on the connection")]
    Backlog,
    /// The peer did not respond before the timeout.
    #[error("it did not respond in time")]
    Timeout,
    /// The peer uses a different protocol.
    #[error("it does not speak the Ringleader protocol")]
    UnknownProtocol,
    /// The peer sent a frame that is invalid in the current state.
    #[error("it sent an unexpected frame")]
    UnexpectedFrame,
    /// An encrypted record failed authentication.
    #[error("a record was altered or replayed in transit")]
    Tampered,
    /// The peer uses this incompatible protocol version.
    #[error("it speaks protocol version {0}, and we speak version {VERSION}")]
    Version(u8),
    /// Only the peer has a key.
    #[error("it needs a key, and we have none: pass its key with --key-file")]
    KeyRequired,
    /// Only this node has a key.
    #[error("it has no key, and we have one: give both the same --key-file")]
    KeyMissing,
    /// The two keys differ.
    #[error("its key is not the same as ours")]
    WrongKey,
    /// The peer refused the connection for this reason.
    #[error("it refused us: {}", escape_unprintable(.0))]
    Refused(String),
    /// The peer belongs to the same ring, but its configuration differs.
    #[error("{}", escape_unprintable(.0))]
    ConfigMismatch(String),
    /// This address is not loopback, and no key is configured.
    #[error(
        "{0} is beyond loopback, which needs a key: make one with `launcher keygen ring.key` and \
         pass it to every node with --key-file, or pass --insecure on a network that you trust"
    )]
    NeedsKey(String),
}

impl NetError {
    /// Returns whether redialling the same peer would fail with the same error.
    pub fn is_permanent(&self) -> bool {
        use NetError::*;
        matches!(
            self,
            Version(_)
                | Busy
                | KeyRequired
                | KeyMissing
                | WrongKey
                | Refused(_)
                | ConfigMismatch(_)
                | NeedsKey(_)
        )
    }
}
