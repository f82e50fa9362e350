//! The actions that the state machines emit for the node to execute.

use ringleader_proto::standing::{ElectionId, Frame};

use super::eligibility::TermHistory;

/// An effect that the caller of a state machine must execute, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant explains its own fields")]
pub enum Action {
    /// Send a frame to the member with this index. Any frame may be lost or delayed. Any but a
    /// [`Frame::Election`] may be duplicated: a ring would forward every copy of that one.
    Send(usize, Frame),
    /// Persist this state before executing the next action.
    Save(HardState),
    /// Persist this history for the next start. Losing it does not affect safety.
    SaveHistory(TermHistory),
    /// Start or continue the leader's work for `term`, with the deadline `until_ns`.
    Lead { term: u64, until_ns: u64 },
    /// Stop the work gracefully, then call [`finish_term`](super::Member::finish_term).
    Stop,
    /// Kill the work, and call [`finish_term`](super::Member::finish_term) once all of it has
    /// exited.
    Kill,
    /// The known leader changed to `leader` at `at_ns`.
    LeaderChanged { leader: KnownLeader, at_ns: u64 },
    /// The member has won this election, and is requesting the lease.
    Won(ElectionId),
    /// While leading, the member detected a leader in a later `term`, so its clock was paused.
    Superseded { term: u64 },
}

/// The index and term of the known leader, which may be this member.
pub type KnownLeader = Option<(usize, u64)>;

/// The voter state that must survive a crash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct HardState {
    /// The highest term that the voter has granted, led in, or received in a join reply.
    pub term: u64,
    /// Whether every member has replied to its join under this list and lease, so that it may vote.
    pub joined: bool,
}
