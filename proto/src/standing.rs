//! The frames between the members of a failover cluster, and their responses to `launcher status`.
//!
//! A member is identified by its **index** in the member list, which all members share.

use serde::{Deserialize, Serialize};

use crate::{Elect, Id, Side};

/// A set of members, as one bit for each index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MemberSet(u64);

impl MemberSet {
    /// Returns this set with member `index` added.
    pub fn with(self, index: usize) -> Self {
        MemberSet(self.0 | 1 << index)
    }

    /// Returns this set with member `index` removed.
    pub fn without(self, index: usize) -> Self {
        MemberSet(self.0 & !(1 << index))
    }

    /// Returns whether member `index` is in the set.
    pub fn contains(self, index: usize) -> bool {
        self.0 >> index & 1 == 1
    }

    /// Returns the number of members in the set.
    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Returns whether the set contains more than half of `member_count` members.
    pub fn is_majority_of(self, member_count: usize) -> bool {
        self.count() >= compute_quorum(member_count)
    }

    /// Iterates over the indices in ring order.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..(u64::BITS - self.0.leading_zeros()) as usize)
            .filter(move |&index| self.contains(index))
    }
}

/// Returns the size of the smallest majority of `member_count` members.
#[inline]
pub fn compute_quorum(member_count: usize) -> usize {
    member_count / 2 + 1
}

impl FromIterator<usize> for MemberSet {
    fn from_iter<I: IntoIterator<Item = usize>>(indices: I) -> Self {
        indices.into_iter().fold(MemberSet::default(), MemberSet::with)
    }
}

/// The member that a connection is addressed to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Callee {
    /// The SHA-256 of the member list.
    pub list_hash: [u8; 32],
    /// Its index in that list.
    pub index: u8,
}

/// A member that dials another, and the settings on which both must agree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    /// Its index in the member list.
    pub index: u8,
    /// A random number, generated at each start of the member.
    pub incarnation: u64,
    /// The lease duration.
    pub lease_ns: u64,
    /// The name of the election algorithm.
    pub algorithm: String,
    /// Which identity wins.
    pub elect: Elect,
    /// A new random key for the datagrams that duplicate this connection's frames.
    pub datagram_key: [u8; 32],
}

/// A frame on a member's outbound connection, where a sequence number precedes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Frame {
    /// The sender's liveness signal and current state.
    Heartbeat(Heartbeat),
    /// A message of the election algorithm.
    Election {
        /// The election that it belongs to.
        id: ElectionId,
        /// The side of the receiver on which it arrives.
        from: Side,
        /// The length of the causal chain that ends with this message.
        hops: u32,
        /// The algorithm's own message, encoded.
        body: Vec<u8>,
    },
    /// A message of the lease protocol.
    Lease(LeaseFrame),
}

/// Sent five times per lease, less often between two followers, and immediately when the sender's
/// role changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heartbeat {
    /// The sender's role.
    pub role: Role,
    /// The members whose heartbeats the sender receives.
    pub live_peers: MemberSet,
    /// The highest term known to the sender.
    pub term: u64,
    /// The highest election number known to the sender.
    pub election: u64,
    /// The highest term known to have had a leader.
    pub leader_term: u64,
    /// The members known to have a command.
    pub with_command: MemberSet,
    /// Whether the sender's vote currently counts.
    pub is_voting: bool,
    /// Whether the sender is eligible for election.
    pub is_eligible: bool,
    /// The lower rank wins an election. Zero for a member with no failed term.
    pub rank: u64,
    /// The index of the target of the sender's handover.
    pub successor: Option<u8>,
    /// From a leader: the leaving members whose votes its majority does not need.
    pub may_leave: MemberSet,
}

/// A member's role, as announced in its heartbeats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Has not joined yet.
    #[default]
    Absent,
    /// Receives heartbeats from a leader.
    Following {
        /// Whether it preempts a leader with a worse identity.
        preempts: bool,
    },
    /// Has no leader, and is not ready for an election.
    Waiting,
    /// Has no leader, and is connected to a majority that has none.
    PreCandidate,
    /// Has won an election, and is requesting the lease.
    Candidate,
    /// Holds the lease.
    Leading {
        /// The term in which it leads.
        term: u64,
    },
    /// Has no leader. Votes, but does not enter elections.
    Abstaining,
    /// Is stopping. Votes until its leader has a majority without it.
    Leaving,
    /// Has no leader, and becomes a pre-candidate once its health check passes.
    Checking,
}

impl Role {
    /// Returns whether the member has a leader, and is neither joining nor leaving.
    pub fn is_following(self) -> bool {
        matches!(self, Role::Following { .. })
    }

    /// Returns whether the member's vote is available to a leader, now or within one lease.
    pub fn is_active(self) -> bool {
        !matches!(self, Role::Absent | Role::Leaving)
    }
}

/// Identifies one election attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ElectionId {
    /// A later attempt has a higher number.
    pub number: u64,
    /// The members on the election's ring. The lowest index is the initiator.
    pub participants: MemberSet,
}

/// Identifies one request of one run of a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RequestId {
    /// A random number, generated at each start of the member.
    pub incarnation: u64,
    /// The request's sequence number within `incarnation`.
    pub number: u64,
}

/// A message of the lease protocol. A reply carries the ID of its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant explains its own fields")]
pub enum LeaseFrame {
    /// A candidate requests a lease in `term`, or a leader requests its `renewal`.
    Request { request: RequestId, term: u64, renewal: bool },
    /// The sender grants to no other member for one lease duration.
    Grant { request: RequestId },
    /// The candidate must request a term above `term`.
    Deny { request: RequestId, term: u64 },
    /// Cancels the sender's requests up to `request`, which frees their grants.
    Release { request: RequestId },
    /// A member that has not joined requests the receiver's highest term.
    JoinRequest { request: RequestId },
    /// Carries the sender's highest `term`.
    JoinReply { request: RequestId, term: u64 },
}

/// A request from a launcher to a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClientRequest {
    /// The response is a [`StatusReport`].
    Status,
    /// The response is a `Result<Id, String>`: the successor, or the reason for the refusal.
    Handover {
        /// The term to end. The request is refused unless this is the current term.
        term: u64,
        /// The successor's index. With `None`, the leader selects the best eligible member.
        to: Option<u8>,
    },
}

/// A member's view of the cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatusReport {
    /// The known leader, which may be the reporting member.
    pub leader: Option<Id>,
    /// The term of `leader`, or the last known term if `leader` is `None`.
    pub term: u64,
    /// If the member leads, a lower bound on its remaining lease, measured from the request.
    pub lease_remaining_ns: u64,
    /// Whether the member's vote currently counts.
    pub is_voting: bool,
    /// Whether the member is eligible for election.
    pub is_eligible: bool,
    /// A description of the member's problems, such as why it has no leader.
    pub note: Option<String>,
    /// Whether the member leads, and has begun a handover.
    pub is_handing_over: bool,
    /// The error of the failed cleanup or kill that blocks a handover, if any.
    pub handover_error: Option<String>,
}
