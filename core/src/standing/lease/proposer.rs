//! The proposer role: requests the lease and tracks its expiry.

use ringleader_proto::standing::{LeaseFrame, MemberSet, RequestId};

use super::{Action, MemberConfig, build_send_action};

/// Requests the lease from the voters, and counts their grants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Proposer {
    config: MemberConfig,
    /// The sequence number of the latest request.
    request_number: u64,
    term: u64,
    /// The requests whose grants could still count.
    pending_requests: Vec<PendingRequest>,
    until_ns: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct PendingRequest {
    number: u64,
    /// The lease expiry if a majority grants this request.
    until_ns: u64,
    granted: MemberSet,
}

impl Proposer {
    /// Creates a proposer with no requests and no lease.
    pub fn new(config: MemberConfig) -> Self {
        Proposer {
            config,
            request_number: 0,
            term: 0,
            pending_requests: Vec::new(),
            until_ns: None,
        }
    }

    /// The requested term, or the current one if the member leads.
    pub fn term(&self) -> u64 {
        self.term
    }

    /// The lease expiry, or `None` before acquisition and after release.
    pub fn until_ns(&self) -> Option<u64> {
        self.until_ns
    }

    /// Returns whether the lease is valid at `now_ns`.
    pub fn is_lease_valid(&self, now_ns: u64) -> bool {
        self.until_ns.is_some_and(|until_ns| now_ns < until_ns)
    }

    /// Requests a term above `highest_term` and above every term requested before.
    pub fn start_campaign(&mut self, now_ns: u64, highest_term: u64, actions: &mut Vec<Action>) {
        self.term = self.term.max(highest_term).saturating_add(1);
        self.pending_requests.clear();
        self.request_lease(now_ns, actions);
    }

    /// Broadcasts a new request to acquire or renew the lease.
    pub fn request_lease(&mut self, now_ns: u64, actions: &mut Vec<Action>) {
        // Rule margin: expire early, because the local clock may be slower than a voter's.
        let margin_ns = self.config.timing.margin_ns();
        let until_ns = now_ns + self.config.timing.lease_ns - margin_ns;
        self.request_number += 1;
        self.pending_requests.retain(|pending| now_ns < pending.until_ns);
        self.pending_requests.push(PendingRequest {
            number: self.request_number,
            until_ns,
            granted: MemberSet::default(),
        });
        self.broadcast_frame(self.build_latest_request(), actions);
    }

    /// Builds the latest request. Retransmission is safe: the lease counts from the first send.
    pub fn build_latest_request(&self) -> LeaseFrame {
        LeaseFrame::Request {
            request: self.latest_request_id(),
            term: self.term,
            renewal: self.until_ns.is_some(),
        }
    }

    /// The voters that have granted the latest request.
    pub fn granted_voters(&self) -> MemberSet {
        self.pending_requests.last().map_or(MemberSet::default(), |pending| pending.granted)
    }

    /// Handles a `Grant` or `Deny` from voter `from`, and ignores other frames.
    pub fn handle_frame(
        &mut self,
        now_ns: u64,
        from: usize,
        frame: LeaseFrame,
        actions: &mut Vec<Action>,
    ) {
        match frame {
            LeaseFrame::Grant { request } => self.record_grant(now_ns, from, request),
            LeaseFrame::Deny { request, term }
                if self.until_ns.is_none() && self.find_pending_request(request).is_some() =>
            {
                self.start_campaign(now_ns, term, actions);
            }
            _ => {}
        }
    }

    /// Releases the lease, or cancels the pending requests. The leader's work must have ended.
    pub fn release(&mut self, actions: &mut Vec<Action>) {
        self.until_ns = None;
        // Rule release-voids-late-grants: a grant that is still in flight must not count.
        self.pending_requests = Vec::new();
        self.broadcast_frame(LeaseFrame::Release { request: self.latest_request_id() }, actions);
    }

    fn record_grant(&mut self, now_ns: u64, from: usize, request: RequestId) {
        let config = self.config;
        // Rule no-renewal-after-a-gap: another member may have led during the gap.
        let has_expired = self.until_ns.is_some() && !self.is_lease_valid(now_ns);
        let Some(pending) = self.find_pending_request(request) else { return };
        pending.granted = pending.granted.with(from);
        // Rule majority: any two majorities share a voter.
        let has_majority = pending.granted.is_majority_of(config.member_count);
        // Rule late-majority-is-void: the first of these grants may already have expired.
        let is_in_time = now_ns < pending.until_ns;
        if has_majority && is_in_time && !has_expired {
            // Rule count-from-request: the lease then expires before any of its grants.
            let until_ns = pending.until_ns;
            self.until_ns = self.until_ns.max(Some(until_ns));
        }
    }

    fn find_pending_request(&mut self, request: RequestId) -> Option<&mut PendingRequest> {
        // Rule grant-names-incarnation: a reply to an earlier run of this member does not count.
        let is_same_incarnation = request.incarnation == self.config.incarnation;
        // Rule grant-names-request: a reply counts only for the request whose ID it carries.
        let number = request.number;
        self.pending_requests
            .iter_mut()
            .find(|pending| is_same_incarnation && pending.number == number)
    }

    fn latest_request_id(&self) -> RequestId {
        RequestId { incarnation: self.config.incarnation, number: self.request_number }
    }

    fn broadcast_frame(&self, frame: LeaseFrame, actions: &mut Vec<Action>) {
        actions.extend((0..self.config.member_count).map(|to| build_send_action(to, frame)));
    }
}
