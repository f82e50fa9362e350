//! Planned changes: when a leader hands over and to which member, and when a follower may leave.

use ringleader_proto::standing::{MemberSet, Role};

use super::{Action, Candidacy, Member, State};

/// The reason for a refused handover. Each `usize` is a member index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandoverError {
    /// The member does not lead in the requested term, or is already handing over.
    NotLeading,
    /// This member cannot be the successor.
    CannotLead(usize, SuccessorError),
    /// No other member is a valid successor.
    NoSuccessor,
    /// This member would immediately preempt the successor.
    WouldPreempt(usize),
}

/// Why a member cannot be the successor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SuccessorError {
    /// It is not connected to the leader in both directions.
    Unreachable,
    /// It is not voting yet.
    NotVoting,
    /// It is not eligible.
    Ineligible,
    /// It is not connected to every voter, so it might not win the election.
    PartlyConnected,
}

impl Member {
    /// Starts a handover of `term` to member `to`, or to the best valid successor if `to` is
    /// `None`. Returns the successor's index. An error leaves the state unchanged.
    pub fn start_handover(
        &mut self,
        now_ns: u64,
        term: u64,
        to: Option<usize>,
        actions: &mut Vec<Action>,
    ) -> Result<usize, HandoverError> {
        self.tick(now_ns, actions);
        let is_leader = matches!(self.state, State::Leader { is_handing_over: false, .. });
        if !is_leader || term != self.proposer.term() {
            return Err(HandoverError::NotLeading);
        }
        let successor = match to {
            Some(to) => {
                self.check_successor(to).map_err(|error| HandoverError::CannotLead(to, error))?;
                to
            }
            None => (self.indices_best_first.iter().copied())
                .filter(|&index| self.check_successor(index).is_ok())
                .min_by_key(|&index| {
                    self.detector.get_heartbeat(index).map(|heartbeat| heartbeat.rank)
                })
                .ok_or(HandoverError::NoSuccessor)?,
        };
        let preempts = |&index: &usize| {
            self.find_preempting_members().contains(index)
                || (index == self.config.own_index && self.preempts)
        };
        if let Some(better) = self.iter_better_members(successor).find(preempts) {
            return Err(HandoverError::WouldPreempt(better));
        }
        self.successor = Some((successor, u64::MAX));
        self.tick(now_ns, actions);
        Ok(successor)
    }

    pub(super) fn must_hand_over(&self, now_ns: u64) -> bool {
        // Leaving members still vote, so the work can stop gracefully before the majority is lost.
        let active = self
            .detector
            .find_connected(|heartbeat| heartbeat.role.is_active())
            .with(self.config.own_index);
        let loses_majority = self.find_leaving_members().count() > 0
            && !active.is_majority_of(self.config.member_count);
        self.evaluate_candidacy(now_ns) == Candidacy::Disqualified
            || self.successor.is_some()
            || self.find_preemptor().is_some()
            || loses_majority
    }

    /// Returns the best member that preempts this one and is a valid successor.
    pub(super) fn find_preemptor(&self) -> Option<usize> {
        let preempting = self.find_preempting_members();
        self.iter_better_members(self.config.own_index)
            .find(|&index| preempting.contains(index) && self.check_successor(index).is_ok())
    }

    /// Clears `successor` once there is a leader or its deadline has passed.
    pub(super) fn update_successor(&mut self, now_ns: u64) {
        if let Some((index, until_ns)) = &mut self.successor
            && self
                .detector
                .get_heartbeat(*index)
                .is_some_and(|heartbeat| heartbeat.role == Role::Checking)
        {
            // The hook's timeout bounds this wait.
            *until_ns = (*until_ns).max(now_ns + 2 * self.config.timing.lease_ns);
        }
        self.successor
            .take_if(|(_, until_ns)| *until_ns <= now_ns || self.detector.find_leader().is_some());
    }

    /// Returns whether a designated successor is eligible, in which case all other members abstain.
    pub(super) fn is_waiting_for_successor(&self) -> bool {
        let designated = self
            .detector
            .iter_live_peers()
            .find_map(|(_, heartbeat)| heartbeat.successor)
            .map(usize::from);
        let designated = self.successor.map(|(index, _)| index).or(designated);
        designated
            .and_then(|index| self.detector.get_heartbeat(index))
            .is_some_and(|heartbeat| heartbeat.is_eligible)
    }

    /// Returns the leaving members, if this member leads and has a majority without them.
    pub(super) fn find_removable_members(&self, now_ns: u64) -> MemberSet {
        let is_leader = matches!(self.state, State::Leader { .. });
        if is_leader && self.has_voting_majority(now_ns) {
            self.find_leaving_members()
        } else {
            MemberSet::default()
        }
    }

    pub(super) fn is_needed_by_leader(&self) -> bool {
        let (own_index, leader) = (self.config.own_index, self.detector.find_leader());
        let heartbeat = leader.and_then(|(index, _)| self.detector.get_heartbeat(index));
        // Rule leaver-waits-for-leader: without this vote, the leader's work might be killed.
        let is_needed = heartbeat.is_some_and(|heartbeat| {
            heartbeat.live_peers.contains(own_index) && !heartbeat.may_leave.contains(own_index)
        });
        is_needed && self.has_joined()
    }

    fn find_leaving_members(&self) -> MemberSet {
        self.detector.find_connected(|heartbeat| heartbeat.role == Role::Leaving)
    }

    fn find_preempting_members(&self) -> MemberSet {
        self.detector
            .find_connected(|heartbeat| heartbeat.role == Role::Following { preempts: true })
    }

    fn iter_better_members(&self, index: usize) -> impl Iterator<Item = usize> {
        self.indices_best_first.iter().copied().take_while(move |&other| other != index)
    }

    fn check_successor(&self, index: usize) -> Result<(), SuccessorError> {
        let heartbeat = self.detector.get_heartbeat(index);
        let voters = self.detector.find_connected(|heartbeat| heartbeat.role.is_active());
        match heartbeat.filter(|heartbeat| heartbeat.live_peers.contains(self.config.own_index)) {
            None => Err(SuccessorError::Unreachable),
            Some(heartbeat) if !heartbeat.is_voting => Err(SuccessorError::NotVoting),
            Some(heartbeat) if !heartbeat.is_eligible => Err(SuccessorError::Ineligible),
            _ if !self.detector.is_connected_to_all(index, voters) => {
                Err(SuccessorError::PartlyConnected)
            }
            _ => Ok(()),
        }
    }
}
