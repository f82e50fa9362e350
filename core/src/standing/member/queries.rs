//! Read-only queries of a member's state.

use ringleader_proto::standing::compute_quorum;

use super::{Candidacy, Eligibility, FailureDetector, KnownLeader, Member, State};

impl Member {
    /// Whether it leads, and its service is neither starting nor stopping.
    pub fn is_serving(&self, now_ns: u64) -> bool {
        let is_starting =
            self.eligibility.health().is_some_and(|health| health.is_in_start_period(now_ns));
        self.compute_remaining_lease_ns(now_ns) > 0 && !self.is_handing_over() && !is_starting
    }

    /// Returns whether the member is leaving and can exit without affecting the cluster's
    /// availability.
    pub fn has_left(&self) -> bool {
        self.is_leaving && self.state == State::Voter && !self.is_needed_by_leader()
    }

    /// Returns whether every member has replied to its join under the current list and lease.
    pub fn has_joined(&self) -> bool {
        self.voter.hard_state().joined
    }

    /// Returns whether the member grants leases at `now_ns`, and is connected to its leader, if
    /// any.
    pub fn is_voting(&self, now_ns: u64) -> bool {
        let is_connected = |(leader, _)| self.detector.find_connected(|_| true).contains(leader);
        self.has_joined()
            && !self.is_leaving
            && !self.voter.is_quiet(now_ns)
            && self.detector.find_leader().is_none_or(is_connected)
    }

    /// Returns whether `now_ns` is in the quiet period after a start or a join, during which it
    /// does not vote.
    pub fn is_quiet(&self, now_ns: u64) -> bool {
        self.voter.is_quiet(now_ns)
    }

    /// Returns whether the member is voting and is connected to a majority of voters.
    pub fn is_ready(&self, now_ns: u64) -> bool {
        self.is_voting(now_ns) && self.has_voting_majority(now_ns)
    }

    pub(super) fn has_voting_majority(&self, now_ns: u64) -> bool {
        self.count_voters(now_ns) >= compute_quorum(self.config.member_count)
    }

    /// Returns whether the member is eligible for election, assuming that its next health check
    /// passes.
    pub fn is_eligible(&self, now_ns: u64) -> bool {
        matches!(
            self.evaluate_candidacy(now_ns),
            Candidacy::Eligible | Candidacy::AwaitingHealthCheck
        )
    }

    /// Returns whether preemption is enabled but still delayed at `now_ns`.
    pub fn is_preemption_delayed(&self, now_ns: u64) -> bool {
        self.preempts && self.eligibility.is_preemption_delayed(now_ns)
    }

    /// The inputs of its eligibility.
    pub fn eligibility(&self) -> &Eligibility {
        &self.eligibility
    }

    /// Returns whether the member leads and is waiting for its work to end.
    pub fn is_handing_over(&self) -> bool {
        matches!(self.state, State::Leader { is_handing_over: true, .. })
    }

    /// Counts the connected voters at `now_ns`, including this member.
    pub fn count_voters(&self, now_ns: u64) -> usize {
        let own_vote = self.has_joined() && !self.voter.is_quiet(now_ns);
        self.detector.find_connected(|heartbeat| heartbeat.is_voting).count()
            + usize::from(own_vote)
    }

    /// Returns whether the membership is not yet on disk, so that a restart can revert a change of
    /// it.
    pub fn is_tentative(&self) -> bool {
        self.tentative
    }

    /// Returns whether the member is ineligible because it has no command while another member has
    /// one.
    pub fn lacks_command(&self) -> bool {
        let with_command = self.detector.with_command();
        with_command.count() > 0 && !with_command.contains(self.config.own_index)
    }

    /// Returns the known leader, which may be this member.
    pub fn find_leader(&self) -> KnownLeader {
        match self.state {
            State::Leader { .. } => Some((self.config.own_index, self.proposer.term())),
            _ => self.detector.find_leader(),
        }
    }

    /// Returns the member's remaining lease at `now_ns`, or 0 if it does not lead.
    pub fn compute_remaining_lease_ns(&self, now_ns: u64) -> u64 {
        let State::Leader { until_ns, .. } = self.state else { return 0 };
        until_ns.saturating_sub(now_ns)
    }

    /// The failure detector, which holds the state of the other members.
    pub fn detector(&self) -> &FailureDetector {
        &self.detector
    }
}
