//! The voter role: grants the lease to one candidate at a time.

use ringleader_proto::standing::{LeaseFrame, RequestId};

use super::{Action, HardState, LeaseTiming, build_send_action};

/// Responds to the proposers' requests.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Voter {
    timing: LeaseTiming,
    hard_state: HardState,
    quiet_until_ns: u64,
    grant: Option<Grant>,
    /// The term last granted to a candidate, and that candidate's incarnation.
    voted_for: Option<(u64, u64)>,
    /// The latest request that could not be granted yet. [`Self::tick`] retries it.
    deferred_request: Option<LeaseRequest>,
    /// Each member's latest release.
    latest_releases: Vec<Option<RequestId>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Grant {
    request: RequestId,
    until_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct LeaseRequest {
    from: usize,
    request: RequestId,
    term: u64,
    renewal: bool,
    /// The request is discarded at this time, by which a live candidate has sent a new one.
    stale_at_ns: u64,
}

impl Voter {
    /// A grant from before this start may be valid until `prior_grant_expiry_ns`.
    pub fn new(
        timing: LeaseTiming,
        member_count: usize,
        hard_state: HardState,
        prior_grant_expiry_ns: u64,
    ) -> Self {
        // Rule quiet-after-start: grant nothing while a grant from before the restart may be valid.
        let quiet_until_ns = prior_grant_expiry_ns;
        let latest_releases = vec![None; member_count];
        Voter {
            timing,
            hard_state,
            quiet_until_ns,
            grant: None,
            voted_for: None,
            deferred_request: None,
            latest_releases,
        }
    }

    /// The state of the latest [`Action::Save`].
    pub fn hard_state(&self) -> HardState {
        self.hard_state
    }

    /// Returns whether `now_ns` is in the quiet period, during which the voter grants nothing.
    pub fn is_quiet(&self, now_ns: u64) -> bool {
        now_ns < self.quiet_until_ns
    }

    /// Saves `term`, if it is the highest so far.
    pub fn advance_term(&mut self, term: u64, actions: &mut Vec<Action>) {
        if term > self.hard_state.term {
            self.hard_state.term = term;
            actions.push(Action::Save(self.hard_state));
        }
    }

    /// Enables voting. `term` is the highest that any member has reported.
    pub fn complete_join(&mut self, now_ns: u64, term: u64, actions: &mut Vec<Action>) {
        self.hard_state = HardState { term: term.max(self.hard_state.term), joined: true };
        actions.push(Action::Save(self.hard_state));
        // Rule quiet-after-join: a server that this one replaces may have granted until now.
        self.quiet_until_ns = now_ns + self.timing.lease_ns;
    }

    /// Handles a `Request` or `Release` from proposer `from`, and ignores other frames.
    pub fn handle_frame(
        &mut self,
        now_ns: u64,
        from: usize,
        frame: LeaseFrame,
        actions: &mut Vec<Action>,
    ) {
        match frame {
            LeaseFrame::Request { request, term, renewal } => {
                let stale_at_ns = now_ns + 2 * self.timing.heartbeat_interval_ns();
                self.handle_request(
                    now_ns,
                    LeaseRequest { from, request, term, renewal, stale_at_ns },
                    actions,
                );
            }
            LeaseFrame::Release { request } => {
                self.grant.take_if(|grant| is_covered_by_release(request, grant.request));
                if !self.is_cancelled(from, request) {
                    self.latest_releases[from] = Some(request);
                }
                self.tick(now_ns, actions);
            }
            _ => {}
        }
    }

    /// Retries the deferred request, unless it is stale at `now_ns`.
    pub fn tick(&mut self, now_ns: u64, actions: &mut Vec<Action>) {
        if let Some(lease_request) =
            self.deferred_request.take().filter(|lease_request| now_ns < lease_request.stale_at_ns)
        {
            self.handle_request(now_ns, lease_request, actions);
        }
    }

    /// Returns when the deferred request can be granted, or `None` if there is none.
    pub fn poll_timeout_ns(&self) -> Option<u64> {
        let granted_until_ns = self.grant.map_or(0, |grant| grant.until_ns);
        self.deferred_request.map(|_| granted_until_ns.max(self.quiet_until_ns))
    }

    fn handle_request(
        &mut self,
        now_ns: u64,
        lease_request: LeaseRequest,
        actions: &mut Vec<Action>,
    ) {
        let LeaseRequest { from, request, term, renewal, .. } = lease_request;
        // Rule no-vote-before-join: it may have lost its term, or others may use another list.
        let has_joined = self.hard_state.joined;
        if !has_joined || self.is_cancelled(from, request) {
            return;
        }
        self.grant.take_if(|grant| grant.until_ns <= now_ns);
        // Rule one-grant-at-a-time: otherwise two candidates could each have a majority.
        let is_granted_to_other =
            self.grant.is_some_and(|grant| grant.request.incarnation != request.incarnation);
        if is_granted_to_other || self.is_quiet(now_ns) {
            self.deferred_request = Some(lease_request);
            return;
        }
        // A renewal starts no term, so a failed candidate's higher term cannot depose a leader.
        if !renewal {
            let vote = Some((term, request.incarnation));
            // Rule term-must-rise: each new leader has a higher term than all before it.
            let is_higher = term > self.hard_state.term;
            // Rule one-candidate-a-term: only the candidate that was granted `term` may request it
            // again.
            let is_same_candidate = vote == self.voted_for;
            let is_retry = is_same_candidate && term == self.hard_state.term;
            if !is_higher && !is_retry {
                return actions.push(build_send_action(
                    from,
                    LeaseFrame::Deny { request, term: self.hard_state.term },
                ));
            }
            self.voted_for = vote;
        }
        // Rule term-is-saved: a voter that restarts must not grant `term` again.
        self.advance_term(term, actions);
        // Rule grant-keeps-latest-request: after a late request, an old release must not free it.
        let latest = self.grant.map_or(request, |grant| grant.request.max(request));
        self.grant = Some(Grant { request: latest, until_ns: now_ns + self.timing.lease_ns });
        // Rule save-before-granting: the grant is sent only after the save above.
        actions.push(build_send_action(from, LeaseFrame::Grant { request }));
    }

    fn is_cancelled(&self, from: usize, request: RequestId) -> bool {
        self.latest_releases[from].is_some_and(|release| is_covered_by_release(release, request))
    }
}

fn is_covered_by_release(release: RequestId, request: RequestId) -> bool {
    // Rule release-names-incarnation: a release frees nothing of another member or another run.
    let is_same_incarnation = release.incarnation == request.incarnation;
    // Rule release-names-request: a late release does not free a newer grant.
    let is_covered = request.number <= release.number;
    is_same_incarnation && is_covered
}
