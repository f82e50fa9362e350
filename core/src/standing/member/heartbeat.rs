//! Builds and schedules a member's heartbeats.

use ringleader_proto::standing::{Frame, Heartbeat, MemberSet, Role};

use super::{Action, Candidacy, Member, State};

impl Member {
    /// Sends the heartbeat if it is due or has changed. Lease and join requests use the same
    /// interval.
    pub(super) fn send_heartbeat(&mut self, now_ns: u64, actions: &mut Vec<Action>) {
        let is_interval_over = now_ns >= self.next_heartbeat_ns;
        if is_interval_over {
            self.next_heartbeat_ns = now_ns + self.config.timing.heartbeat_interval_ns();
            self.heartbeat_count += 1;
            if matches!(self.state, State::Candidate { .. } | State::Leader { .. }) {
                self.proposer.request_lease(now_ns, actions);
                self.next_retransmit_ns = now_ns + self.config.timing.retransmit_interval_ns();
            } else if !self.has_joined() {
                self.join.send_requests(now_ns, actions);
            }
        }
        let current = Heartbeat {
            role: self.compute_role(now_ns),
            live_peers: self.detector.iter_live_peers().map(|(index, _)| index).collect(),
            term: self.find_highest_term(),
            election: self.find_highest_election(),
            leader_term: self.detector.leader_term(),
            with_command: self.detector.with_command(),
            is_voting: self.is_voting(now_ns),
            is_eligible: self.is_eligible(now_ns),
            rank: self.eligibility.compute_rank(),
            successor: self.successor.map(|(index, _)| index as u8),
            may_leave: self.find_removable_members(now_ns),
        };
        let previous = std::mem::replace(&mut self.last_heartbeat, current);
        let urgent_fields = |heartbeat: Heartbeat| {
            (
                heartbeat.role,
                heartbeat.is_voting,
                heartbeat.is_eligible,
                heartbeat.successor,
                heartbeat.may_leave,
            )
        };
        let is_broadcast = urgent_fields(current) != urgent_fields(previous);
        self.detector.set_own_role(now_ns, current.role);
        let (own_index, member_count) = (self.config.own_index, self.config.member_count);
        let round_robin_index =
            (own_index + 1 + self.heartbeat_count % (member_count - 1).max(1)) % member_count;
        let is_due = |to| {
            is_interval_over && (to == round_robin_index || !self.detector.is_peer_follower(to))
        };
        // A change in `live_peers` is sent immediately only to the affected member. With a
        // broadcast, starting n members would take n³ frames.
        let is_recipient = |&to: &usize| {
            is_broadcast
                || is_due(to)
                || current.live_peers.contains(to) != previous.live_peers.contains(to)
        };
        let others = (0..member_count).filter(|&other| other != own_index);
        actions.extend(
            others.filter(is_recipient).map(|to| Action::Send(to, Frame::Heartbeat(current))),
        );
    }

    /// Retransmits a leader's renewal to the voters that have not granted it, in case of packet
    /// loss.
    pub(super) fn retransmit_renewal(&mut self, now_ns: u64, actions: &mut Vec<Action>) {
        if self.poll_retransmit_timeout_ns().is_some_and(|due_ns| due_ns <= now_ns) {
            self.next_retransmit_ns = now_ns + self.config.timing.retransmit_interval_ns();
            for to in self.find_pending_voters().iter() {
                actions.push(Action::Send(to, Frame::Lease(self.proposer.build_latest_request())));
                actions.push(Action::Send(to, Frame::Heartbeat(self.last_heartbeat)));
            }
        }
    }

    pub(super) fn poll_retransmit_timeout_ns(&self) -> Option<u64> {
        let is_leader = matches!(self.state, State::Leader { .. });
        (is_leader && self.find_pending_voters().count() > 0).then_some(self.next_retransmit_ns)
    }

    fn find_pending_voters(&self) -> MemberSet {
        let voters = self
            .detector
            .iter_live_peers()
            .filter(|(_, heartbeat)| heartbeat.is_voting)
            .map(|(index, _)| index);
        voters.filter(|&index| !self.proposer.granted_voters().contains(index)).collect()
    }

    pub(super) fn compute_role(&self, now_ns: u64) -> Role {
        match self.state {
            State::Leader { .. } => Role::Leading { term: self.proposer.term() },
            State::Candidate { .. } => Role::Candidate,
            _ if !self.has_joined() => Role::Absent,
            _ if self.is_leaving => Role::Leaving,
            _ if self.detector.find_leader().is_some() => {
                let may_preempt = self.preempts && !self.is_preemption_delayed(now_ns);
                Role::Following {
                    preempts: may_preempt
                        && self.is_eligible(now_ns)
                        && !self.voter.is_quiet(now_ns),
                }
            }
            _ if self.is_waiting_for_successor() => Role::Abstaining,
            _ => match self.evaluate_candidacy(now_ns) {
                Candidacy::Ineligible | Candidacy::Disqualified => Role::Abstaining,
                Candidacy::AwaitingHealthCheck | Candidacy::HealthUnknown => Role::Checking,
                Candidacy::Eligible if self.is_ready_for_election() => Role::PreCandidate,
                Candidacy::Eligible => Role::Waiting,
            },
        }
    }

    fn is_ready_for_election(&self) -> bool {
        let own_rank = self.eligibility.compute_rank();
        // Rule wait-for-slow-check: a member whose service works may have the slowest health check.
        let checking = self
            .detector
            .find_connected(|other| other.role == Role::Checking && other.rank < own_rank);
        self.state == State::Voter
            && self.detector.has_leaderless_majority()
            && checking.count() == 0
    }

    pub(super) fn find_highest_term(&self) -> u64 {
        self.voter.hard_state().term.max(self.detector.leader_term())
    }

    pub(super) fn find_highest_election(&self) -> u64 {
        let numbers = self.detector.iter_live_peers().map(|(_, heartbeat)| heartbeat.election);
        numbers.fold(self.election.attempt().number, u64::max)
    }
}
