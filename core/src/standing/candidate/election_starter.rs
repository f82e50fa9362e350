//! Decides when to start an election, and with which participants. The pre-candidate or candidate
//! with the lowest index is the initiator.

use ringleader_proto::standing::{MemberSet, Role};

use super::{FailureDetector, RingElection};
use crate::standing::lease::MemberConfig;

#[derive(Default)]
pub struct ElectionStarter {
    /// The participants of the last election that this member started.
    participants: MemberSet,
    /// The inactivity timeout of that election, after which it is retried.
    timeout_ns: u64,
    retry_at_ns: u64,
    /// The deadline for members that have not yet detected the loss of the leader.
    wait_deadline_ns: Option<u64>,
}

impl ElectionStarter {
    /// Returns the participants of a new election, or `None` if none should start at `now_ns`.
    pub fn poll_election(
        &mut self,
        now_ns: u64,
        config: MemberConfig,
        own_role: Role,
        detector: &FailureDetector,
        ring: &RingElection,
    ) -> Option<MemberSet> {
        let is_contender = |role| matches!(role, Role::PreCandidate | Role::Candidate);
        let contenders = detector.find_connected(|heartbeat| is_contender(heartbeat.role));
        if !is_contender(own_role) || contenders.iter().any(|other| other < config.own_index) {
            *self = ElectionStarter::default();
            return None;
        }
        // Exclude members that are not connected to all others, since they could break the ring.
        let add_if_connected = |ring, other| {
            if detector.is_connected_to_all(other, ring) { ring.with(other) } else { ring }
        };
        let participants =
            contenders.iter().fold(MemberSet::default().with(config.own_index), add_if_connected);

        let candidates = detector.find_connected(|heartbeat| heartbeat.role == Role::Candidate);
        // Ignore a candidate from an earlier, smaller ring: a better member may have connected
        // since.
        let has_winner =
            ring.has_decided() && (own_role == Role::Candidate || candidates.count() > 0);
        if participants == self.participants && (has_winner || now_ns < self.retry_at_ns) {
            self.wait_deadline_ns = None;
            return None;
        }
        let heartbeat_ns = config.timing.heartbeat_interval_ns();
        let unready = detector.find_connected(|heartbeat| {
            matches!(heartbeat.role, Role::Waiting | Role::Checking | Role::Following { .. })
        });
        if unready.count() > 0
            && now_ns < *self.wait_deadline_ns.get_or_insert(now_ns + heartbeat_ns)
        {
            return None;
        }
        // The election may only be slow, so double the timeout on each retry, up to two heartbeat
        // intervals per participant.
        let max_timeout_ns = 2 * heartbeat_ns * participants.count() as u64;
        let timeout_ns = if participants == self.participants {
            max_timeout_ns.min(2 * self.timeout_ns)
        } else {
            2 * heartbeat_ns
        };
        *self = ElectionStarter {
            participants,
            timeout_ns,
            retry_at_ns: now_ns + timeout_ns,
            wait_deadline_ns: None,
        };
        Some(participants)
    }

    /// Restarts the retry timeout after an election message has arrived.
    pub fn record_progress(&mut self, now_ns: u64) {
        self.retry_at_ns = now_ns + self.timeout_ns;
    }

    pub fn poll_timeout_ns(&self) -> Option<u64> {
        self.wait_deadline_ns
    }
}
