//! The join protocol: a new member, or a member whose membership has changed, contacts every member
//! before it votes.
//!
//! The replies prove that no member still votes under another membership, and recover the highest
//! term. Members with different member lists or lease durations exchange no frames, since their
//! handshake fails.

use ringleader_proto::standing::{LeaseFrame, MemberSet, RequestId};

use super::{Action, MemberConfig, Voter, build_send_action};

#[derive(Clone, Debug)]
pub struct Join {
    config: MemberConfig,
    starts_at_ns: u64,
    attempt: u64,
    attempt_deadline_ns: u64,
    responders: MemberSet,
    highest_term: u64,
}

impl Join {
    /// A grant from before this start may be valid until `prior_grant_expiry_ns`.
    pub fn new(config: MemberConfig, prior_grant_expiry_ns: u64) -> Self {
        // Rule quiet-before-join: wait for those grants to expire, or the join may miss a new term.
        let starts_at_ns = prior_grant_expiry_ns;
        let responders = MemberSet::default();
        Join {
            config,
            starts_at_ns,
            attempt: 0,
            attempt_deadline_ns: 0,
            responders,
            highest_term: 0,
        }
    }

    /// Sends a join request to each member that has not replied.
    pub fn send_requests(&mut self, now_ns: u64, actions: &mut Vec<Action>) {
        if now_ns < self.starts_at_ns {
            return;
        }
        if now_ns >= self.attempt_deadline_ns {
            self.attempt += 1;
            // Rule join-within-a-lease: all replies must arrive within one lease, so that no member
            // can vote under another list in between.
            let deadline_ns = now_ns + self.config.timing.lease_ns;
            (self.attempt_deadline_ns, self.responders) = (deadline_ns, MemberSet::default());
        }
        let missing =
            (0..self.config.member_count).filter(|&index| !self.responders.contains(index));
        actions.extend(missing.map(|to| {
            build_send_action(to, LeaseFrame::JoinRequest { request: self.latest_request_id() })
        }));
    }

    pub fn handle_frame(
        &mut self,
        now_ns: u64,
        from: usize,
        frame: LeaseFrame,
        voter: &mut Voter,
        actions: &mut Vec<Action>,
    ) {
        match frame {
            LeaseFrame::JoinRequest { request } if now_ns >= self.starts_at_ns => {
                if from != self.config.own_index {
                    // Rule save-before-join-reply: a restart must not undo a change of list that
                    // another member relies on.
                    actions.push(Action::Save(voter.hard_state()));
                }
                actions.push(build_send_action(
                    from,
                    LeaseFrame::JoinReply { request, term: voter.hard_state().term },
                ));
            }
            LeaseFrame::JoinReply { request, term } if self.is_request_pending(now_ns, request) => {
                self.responders = self.responders.with(from);
                // Rule join-recovers-term: this member may have lost the terms that it granted.
                self.highest_term = self.highest_term.max(term);
                // Rule join-needs-everyone: an old and a new majority may share no member.
                let has_all_replies = self.responders.count() == self.config.member_count;
                if has_all_replies && !voter.hard_state().joined {
                    voter.complete_join(now_ns, self.highest_term, actions);
                }
            }
            _ => {}
        }
    }

    fn is_request_pending(&self, now_ns: u64, request: RequestId) -> bool {
        // Rule reply-names-join: a reply to an earlier attempt may carry a stale term.
        let is_current = request == self.latest_request_id();
        is_current && now_ns < self.attempt_deadline_ns
    }

    fn latest_request_id(&self) -> RequestId {
        RequestId { incarnation: self.config.incarnation, number: self.attempt }
    }
}
