//! A member's state transitions between voter, candidate and leader.

use ringleader_proto::standing::ElectionId;

use super::{Action, Candidacy, Member, State};

impl Member {
    pub(super) fn start_election(&mut self, now_ns: u64, actions: &mut Vec<Action>) {
        let Member { config, election_starter, detector, election, last_heartbeat, .. } = self;
        let next = election_starter.poll_election(
            now_ns,
            *config,
            last_heartbeat.role,
            detector,
            election,
        );
        if let Some(participants) = next {
            let number = self.find_highest_election().saturating_add(1);
            self.election.enter_election(ElectionId { number, participants }, actions);
        }
    }

    pub(super) fn become_candidate(&mut self, now_ns: u64, actions: &mut Vec<Action>) {
        // The timeout outlasts all earlier grants. The jitter breaks a tie between two candidates.
        let until_ns = now_ns + self.config.timing.lease_ns + self.sample_backoff_ns();
        self.state = State::Candidate { until_ns };
        // The designated successor did not become the leader. Keeping it would trigger another
        // handover.
        self.successor = None;
        actions.push(Action::Won(self.election.attempt()));
        let terms = self.detector.iter_live_peers().map(|(_, heartbeat)| heartbeat.term);
        self.proposer.start_campaign(
            now_ns,
            terms.fold(self.find_highest_term(), u64::max),
            actions,
        );
    }

    pub(super) fn step_down(&mut self, state: State, actions: &mut Vec<Action>) {
        self.state = state;
        self.proposer.release(actions);
    }

    /// Starts, extends or ends this member's term according to the lease.
    pub(super) fn apply_lease(&mut self, now_ns: u64, actions: &mut Vec<Action>) {
        let Some(until_ns) = self.proposer.until_ns() else { return };
        // Rule later-leader-stops-it: on a machine that was paused, an expired lease still appears
        // valid.
        let is_superseded = self.detector.leader_term() > self.proposer.term();
        let is_handing_over = match self.state {
            State::Leader { .. } if is_superseded || !self.proposer.is_lease_valid(now_ns) => {
                self.state = State::Deposed;
                actions.push(Action::Kill);
                if self.proposer.is_lease_valid(now_ns) {
                    actions.push(Action::Superseded { term: self.detector.leader_term() });
                }
                // After a freeze, report the lease expiry as the end of the term, not `now_ns`.
                return self.announce_leader(None, until_ns.min(now_ns), actions);
            }
            State::Candidate { .. } if is_superseded || !self.can_start_term(now_ns) => {
                return self.step_down(State::Voter, actions);
            }
            State::Leader { until_ns: known_ns, is_handing_over } if known_ns < until_ns => {
                is_handing_over
            }
            State::Candidate { .. } => {
                self.eligibility.begin_term(now_ns, self.proposer.term());
                false
            }
            _ => return,
        };
        self.state = State::Leader { until_ns, is_handing_over };
        let term = self.proposer.term();
        // Rule save-before-leading: it may have won without its own vote, and its disk may be full.
        self.voter.advance_term(term, actions);
        self.detector.record_leader_term(term);
        self.announce_leader(self.find_leader(), now_ns, actions);
        actions.push(Action::Lead { term, until_ns });
    }

    /// Performs the state transitions that do not depend on the lease.
    pub(super) fn update_state(&mut self, now_ns: u64, actions: &mut Vec<Action>) {
        self.update_successor(now_ns);
        match self.state {
            State::Promised { until_ns } if until_ns <= now_ns => {
                self.step_down(State::Voter, actions)
            }
            State::BackingOff { until_ns } if until_ns <= now_ns || self.is_leaving => {
                self.state = State::Voter
            }
            State::Candidate { .. }
                if !self.can_start_term(now_ns) || self.detector.find_leader().is_some() =>
            {
                self.step_down(State::Voter, actions);
            }
            State::Candidate { until_ns } if until_ns <= now_ns => {
                let until_ns = now_ns + self.sample_backoff_ns();
                self.step_down(State::BackingOff { until_ns }, actions);
            }
            State::Leader { until_ns, is_handing_over: false } if self.must_hand_over(now_ns) => {
                // A preempting member may have a worse rank, so it wins only as the designated
                // successor.
                self.successor =
                    self.successor.or(self.find_preemptor().map(|index| (index, u64::MAX)));
                // Rule release-after-work: it keeps the lease until its work has ended.
                self.state = State::Leader { until_ns, is_handing_over: true };
                actions.push(Action::Stop);
            }
            _ => {}
        }
    }

    fn can_start_term(&self, now_ns: u64) -> bool {
        self.evaluate_candidacy(now_ns) == Candidacy::Eligible
    }

    /// Returns a random delay of two to four heartbeat intervals.
    fn sample_backoff_ns(&mut self) -> u64 {
        let two_heartbeats_ns = 2 * self.config.timing.heartbeat_interval_ns();
        two_heartbeats_ns + self.random.sample_below(two_heartbeats_ns)
    }
}
