//! One member of a failover cluster: its state and its inputs.

mod handover;
mod heartbeat;
mod queries;
mod transitions;

pub use handover::{HandoverError, SuccessorError};
use ringleader_proto::{
    Elect,
    standing::{Frame, Heartbeat, LeaseFrame, MemberSet, Role},
};

use super::{
    Action, KnownLeader, SavedState,
    candidate::{ElectionStarter, FailureDetector, RingElection},
    eligibility::{
        Candidacy, Conditions, Eligibility, EligibilityOptions, HealthCheck, TermFailure,
        TermHistory,
    },
    lease::{Join, MemberConfig, Proposer, Voter},
};
use crate::{algorithm::Kind, election::Envelope, random::SeededRng};

/// A member's election settings.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The election algorithm, which must be the same on all members.
    pub algorithm: Kind,
    /// Which identity wins, which must be the same on all members.
    pub elect: Elect,
    /// Whether the member preempts a leader with a worse identity.
    pub preempt: bool,
    /// The members known to have a command, including this one. If it is not empty, only they lead.
    pub with_command: MemberSet,
    /// The health check settings and the term history from before this start.
    pub eligibility: EligibilityOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Voter,
    /// Its candidacy timed out, so it backs off until `until_ns`.
    BackingOff {
        until_ns: u64,
    },
    Candidate {
        until_ns: u64,
    },
    /// During a handover, it renews the lease until its work has ended.
    Leader {
        until_ns: u64,
        is_handing_over: bool,
    },
    /// It has lost the lease, and is ineligible until its work has ended.
    Deposed,
    /// Its work has ended, but it has promised clients that no other member leads before
    /// `until_ns`.
    Promised {
        until_ns: u64,
    },
}

/// The state machine that combines candidate selection with the lease protocol.
///
/// Each input takes the current time, `now_ns`, and appends its effects to `actions`.
pub struct Member {
    config: MemberConfig,
    /// The indices of all members, with the best identity first.
    indices_best_first: Vec<usize>,
    state: State,
    /// Whether it preempts a leader with a worse identity.
    preempts: bool,
    tentative: bool,
    eligibility: Eligibility,
    saved_history: TermHistory,
    is_leaving: bool,
    /// The index of the handover's target, and the deadline for it to become the leader.
    successor: Option<(usize, u64)>,

    detector: FailureDetector,
    election_starter: ElectionStarter,
    election: RingElection,

    join: Join,
    voter: Voter,
    proposer: Proposer,

    next_heartbeat_ns: u64,
    heartbeat_count: usize,
    next_retransmit_ns: u64,
    last_heartbeat: Heartbeat,
    last_announced: Option<KnownLeader>,
    random: SeededRng,
}

impl Member {
    /// `incarnation` must differ at each start of each member.
    pub fn new(now_ns: u64, saved: &SavedState, options: Options, incarnation: u64) -> Self {
        let Options { algorithm, elect, preempt, with_command, eligibility } = options;
        let (members, timing) = (&saved.membership.members, saved.membership.timing());
        let config = MemberConfig {
            own_index: saved.index(),
            member_count: members.len(),
            incarnation,
            timing,
        };
        let mut indices_best_first: Vec<_> = (0..members.len()).collect();
        indices_best_first.sort_by(|&a, &b| elect.compare(&members[a].id, &members[b].id));
        let id_position =
            indices_best_first.iter().take_while(|&&index| index != config.own_index).count();
        let prior_grant_expiry_ns = now_ns + saved.find_max_lease_ns();
        Member {
            config,
            indices_best_first,
            state: State::Voter,
            preempts: preempt,
            tentative: saved.tentative,
            eligibility: Eligibility::new(now_ns, eligibility),
            saved_history: eligibility.history,
            is_leaving: false,
            successor: None,
            next_retransmit_ns: now_ns,
            detector: FailureDetector::new(config, with_command),
            election_starter: ElectionStarter::default(),
            election: RingElection::new(config.own_index, id_position, algorithm),
            join: Join::new(config, prior_grant_expiry_ns),
            voter: Voter::new(timing, config.member_count, saved.hard_state, prior_grant_expiry_ns),
            proposer: Proposer::new(config),
            next_heartbeat_ns: now_ns,
            heartbeat_count: 0,
            last_heartbeat: Heartbeat::default(),
            last_announced: None,
            random: SeededRng::new(incarnation),
        }
    }

    /// Handles `frame` from the member with index `from`.
    pub fn handle_frame(
        &mut self,
        now_ns: u64,
        from: usize,
        frame: Frame,
        actions: &mut Vec<Action>,
    ) {
        self.detector.record_frame(now_ns, from);
        self.dispatch_frame(now_ns, from, frame, actions);
        self.tick(now_ns, actions);
    }

    /// Sends the latest heartbeat on a new connection to member `to`.
    pub fn handle_connect(&self, to: usize, actions: &mut Vec<Action>) {
        actions.push(Action::Send(to, Frame::Heartbeat(self.last_heartbeat)));
    }

    /// Handles the close of the connection from member `from`.
    pub fn handle_disconnect(&mut self, now_ns: u64, from: usize, actions: &mut Vec<Action>) {
        // Rule disconnect-is-not-release: the member may be alive, so any grant to it stays valid.
        self.detector.remove_peer(from);
        self.tick(now_ns, actions);
    }

    /// Ends the term once the leader's work has exited. The lease is released at
    /// `promised_until_ns`, the expiry of the latest promise to a client.
    pub fn finish_term(&mut self, now_ns: u64, promised_until_ns: u64, actions: &mut Vec<Action>) {
        if let State::Leader { until_ns, .. } = self.state {
            self.announce_leader(None, until_ns.min(now_ns), actions);
        }
        self.eligibility.end_term(now_ns, self.is_handing_over());
        // Rule promise-outlasts-handover: a client may rely on the promise until it expires.
        let until_ns = promised_until_ns;
        self.state = State::Promised { until_ns };
        if let Some((_, wait_until_ns)) = &mut self.successor {
            *wait_until_ns = now_ns + 2 * self.config.timing.lease_ns;
        }
        self.tick(now_ns, actions);
    }

    /// Replaces the reported `conditions`. An ineligible member still votes.
    pub fn set_conditions(
        &mut self,
        now_ns: u64,
        conditions: Conditions,
        actions: &mut Vec<Action>,
    ) {
        self.eligibility.set_conditions(conditions);
        self.tick(now_ns, actions);
    }

    /// Records a finished health check. The caller must start a new one whenever
    /// [`Eligibility::leader_changed_at_ns`] changes, since earlier ones no longer count.
    pub fn record_health_check(
        &mut self,
        now_ns: u64,
        check: HealthCheck,
        actions: &mut Vec<Action>,
    ) {
        // A service that is being stopped is expected to fail its check.
        if !self.is_handing_over() {
            self.eligibility.record_health_check(check);
        }
        self.tick(now_ns, actions);
    }

    /// Marks the current term as failed with `cause`. Call this before [`Self::finish_term`].
    pub fn fail_term(&mut self, now_ns: u64, cause: TermFailure, actions: &mut Vec<Action>) {
        self.eligibility.fail_term(cause);
        self.tick(now_ns, actions);
    }

    /// Starts a graceful exit, with a handover if the member leads. Wait for [`Self::has_left`].
    pub fn leave(&mut self, now_ns: u64, actions: &mut Vec<Action>) {
        self.is_leaving = true;
        self.tick(now_ns, actions);
    }

    /// Prepares an immediate exit after a failed save. Releases a candidate's grants, so that the
    /// other members need not wait for them to expire. Call this only if no leader's work is
    /// running.
    pub fn abort_candidacy(&mut self, actions: &mut Vec<Action>) {
        // Rule promise-outlasts-failed-save: the grants back the promise, so they must expire
        // unreleased.
        let is_promised = matches!(self.state, State::Promised { .. });
        if !is_promised {
            self.proposer.release(actions);
        }
    }

    /// Runs the timers. Call this at [`Self::poll_timeout_ns`], unless another input comes first.
    pub fn tick(&mut self, now_ns: u64, actions: &mut Vec<Action>) {
        self.detector.remove_expired_peers(now_ns);
        self.voter.tick(now_ns, actions);
        let own_index = self.config.own_index;
        loop {
            self.apply_lease(now_ns, actions);
            self.eligibility.tick(now_ns, self.find_leader());
            self.election.set_rank(self.eligibility.compute_rank());
            self.update_state(now_ns, actions);
            self.send_heartbeat(now_ns, actions);
            self.retransmit_renewal(now_ns, actions);
            self.start_election(now_ns, actions);
            // Frames that the member sends to itself bypass the network.
            let loopback_index = actions
                .iter()
                .position(|action| matches!(action, Action::Send(to, _) if *to == own_index));
            let Some(Action::Send(_, frame)) = loopback_index.map(|index| actions.remove(index))
            else {
                break;
            };
            self.dispatch_frame(now_ns, own_index, frame, actions);
        }
        self.announce_leader(self.find_leader(), now_ns, actions);
        let history = self.eligibility.compute_crash_history();
        if std::mem::replace(&mut self.saved_history, history) != history {
            actions.push(Action::SaveHistory(history));
        }
    }

    /// Returns the time at which [`Self::tick`] must next be called.
    pub fn poll_timeout_ns(&self) -> u64 {
        let state = match self.state {
            State::BackingOff { until_ns }
            | State::Candidate { until_ns }
            | State::Promised { until_ns }
            | State::Leader { until_ns, .. } => Some(until_ns),
            State::Voter | State::Deposed => None,
        };
        let timers = [
            state,
            self.poll_retransmit_timeout_ns(),
            self.detector.poll_timeout_ns(),
            self.election_starter.poll_timeout_ns(),
            self.voter.poll_timeout_ns(),
        ];
        timers.into_iter().flatten().fold(self.next_heartbeat_ns, u64::min)
    }

    /// Evaluates the eligibility at `now_ns`, unless the protocol state rules out a new term.
    fn evaluate_candidacy(&self, now_ns: u64) -> Candidacy {
        let is_ending_a_term = matches!(self.state, State::Deposed | State::Promised { .. });
        if self.is_leaving || self.lacks_command() || is_ending_a_term {
            return Candidacy::Disqualified;
        }
        self.eligibility.evaluate(now_ns)
    }

    fn dispatch_frame(
        &mut self,
        now_ns: u64,
        from: usize,
        frame: Frame,
        actions: &mut Vec<Action>,
    ) {
        match frame {
            Frame::Heartbeat(heartbeat) => self.detector.record_heartbeat(now_ns, from, heartbeat),
            Frame::Lease(LeaseFrame::JoinRequest { .. }) if !self.may_reply_to_join(from) => {}
            Frame::Lease(frame) => {
                self.join.handle_frame(now_ns, from, frame, &mut self.voter, actions);
                self.tentative &= !actions.iter().any(|action| matches!(action, Action::Save(_)));
                self.voter.handle_frame(now_ns, from, frame, actions);
                self.proposer.handle_frame(now_ns, from, frame, actions);
            }
            Frame::Election { id, .. }
                if id.participants.iter().any(|index| index >= self.config.member_count) => {}
            Frame::Election { id, from, hops, body } => {
                self.election_starter.record_progress(now_ns);
                let has_won = self.election.handle_message(
                    id,
                    from,
                    Envelope { hops, message: &body },
                    actions,
                );
                match (has_won, self.compute_role(now_ns)) {
                    (Some(true), Role::PreCandidate) => self.become_candidate(now_ns, actions),
                    (Some(false), Role::Candidate) => self.step_down(State::Voter, actions),
                    _ => {}
                }
            }
        }
    }

    /// A join reply commits this member to its list. A new list may be wrong and must remain
    /// revertible, so the member replies only once it is connected to every member on it.
    fn may_reply_to_join(&self, from: usize) -> bool {
        !self.tentative
            || from == self.config.own_index
            || self.detector.find_connected(|_| true).count() == self.config.member_count - 1
    }

    fn announce_leader(&mut self, leader: KnownLeader, at_ns: u64, actions: &mut Vec<Action>) {
        if self.last_announced.replace(leader) != Some(leader) {
            actions.push(Action::LeaderChanged { leader, at_ns });
        }
    }
}
