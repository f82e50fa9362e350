//! The limits that both ends of a connection must share. `docs/limits.md` lists them for users.

use std::time::Duration;

/// The maximum size of a name identity, and of a ring name.
pub const MAX_NAME_BYTES: usize = 64;
/// The maximum number of nodes in a ring of real processes.
pub const MAX_NODES: usize = 8192;
/// The maximum number of events in a trace, over all nodes.
pub const MAX_TRACE_EVENTS: usize = 1_000_000;
/// A trace's byte budget for each event of its event budget.
pub const TRACE_BYTES_PER_EVENT: usize = 128;
/// The maximum size of a frame or an encrypted record, given its two-byte length prefix.
pub const FRAME_BYTES: usize = u16::MAX as usize;
/// The maximum size of a frame from a peer that has not completed the handshake.
pub const HANDSHAKE_FRAME_BYTES: usize = 1024;
/// The maximum size of text that is sent to a peer: a failure cause, or a traced message.
pub const MAX_TEXT_BYTES: usize = 2000;
/// The maximum number of messages queued at one node, in an inbox or for an added delay.
pub const MAX_QUEUED_MESSAGES: usize = 16_384;
/// The maximum total size of the queued messages, per side.
pub const MAX_QUEUED_BYTES: usize = 16 << 20;
/// Returns the message limit for one election among `node_count` user programs. It is several times
/// the worst case of the textbook algorithms.
pub const fn compute_program_message_limit(node_count: u64) -> u64 {
    node_count.saturating_pow(2).saturating_add(16).saturating_mul(16)
}
/// The timeout for one TCP connect, and for the subsequent handshake.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// The timeout for a node's response to a ping.
pub const RESPONSE_TIMEOUT: Duration = Duration::from_secs(1);
/// The idle time after which the connection to a remote launcher is considered lost.
pub const CONTROL_IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The maximum number of members in a failover cluster.
pub const MAX_MEMBERS: usize = 64;
/// The maximum term in a state file. Every JSON parser represents integers up to it exactly.
pub const MAX_TERM: u64 = 1 << 53;
