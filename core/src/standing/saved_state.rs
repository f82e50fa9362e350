//! A member's persistent state, and the validation of membership changes.

use ringleader_proto::{Id, standing::MemberSet};

use super::{
    lease::HardState,
    membership::{self, Membership},
};

/// The contents of a member's state file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavedState {
    /// The member's identity.
    pub id: Id,
    /// The current member list and lease.
    pub membership: Membership,
    /// Its term, and whether it may vote.
    pub hard_state: HardState,
    /// The memberships replaced since the last join. Other members may still vote under them.
    pub former: Vec<Membership>,
    /// Whether `membership` is not yet on disk.
    pub tentative: bool,
}

/// The membership changes that the operator permits at this start.
#[derive(Clone, Debug, Default)]
pub struct Reconfiguration {
    /// The list and the lease may differ from the last run's.
    pub reconfigure: bool,
    /// The members that are permanently down, or never ran, at the addresses that the new list
    /// drops.
    pub retired: Vec<Id>,
}

/// The increment to the term when a majority is retired. It must exceed the number of terms that
/// can elapse while one member is down.
const TERMS_TO_SKIP: u64 = 1_000_000;

/// Why a member refuses to start with a new list or lease.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChangeError {
    /// The membership differs, but `reconfigure` is not set.
    #[error(
        "it was written for {0}. To change the members or the lease, or to correct a change, \
         restart every member with the new ones and --reconfigure; do not delete the file, which holds the term. \
         If this is another cluster, give it its own --ring NAME or --state-dir"
    )]
    NotRequested(&'static str),
    /// These dropped members could elect a leader of their own.
    #[error(
        "the new list drops or moves {0}, which could go on as a majority of an earlier list and \
         elect a second leader. If they still run, change the list in steps, and drop at most \
         half of it in each. If they are off for good at those addresses, or never ran there, \
         add --retired {list}",
        list = .0.replace(", ", ",")
    )]
    LeavesMajority(String),
}

impl SavedState {
    /// Creates the state of a member that has no state file. `id` must be in `membership`.
    pub fn new(id: Id, membership: Membership) -> Self {
        SavedState {
            id,
            membership,
            hard_state: HardState::default(),
            former: Vec::new(),
            tentative: true,
        }
    }

    /// Restarts under `membership`. If that has changed, the member keeps its term and must rejoin.
    pub fn resume(
        mut self,
        membership: Membership,
        reconfiguration: &Reconfiguration,
    ) -> Result<Self, ChangeError> {
        if membership == self.membership {
            return Ok(self);
        }
        if !reconfiguration.reconfigure {
            let same_list = membership.members == self.membership.members;
            let difference = if same_list { "another lease" } else { "another member list" };
            return Err(ChangeError::NotRequested(difference));
        }
        // Rule remember-unfinished-changes: others may still vote under any list replaced since a
        // join.
        self.former.push(std::mem::replace(&mut self.membership, membership));
        self.former.retain(|former| *former != self.membership);
        for former in &self.former {
            let dropped = self.find_dropped_members(former);
            let may_run =
                |&index: &usize| !reconfiguration.retired.contains(&former.members[index].id);
            let left_running: MemberSet = dropped.iter().filter(may_run).collect();
            // Rule no-majority-left-behind: it could elect a second leader under the old list.
            let leaves_majority = left_running.is_majority_of(former.members.len());
            if leaves_majority {
                let ids = membership::format_ids(&former.members, dropped.iter());
                return Err(ChangeError::LeavesMajority(ids));
            }
            if dropped.is_majority_of(former.members.len()) {
                // Rule retiring-skips-terms: only the retired members may know the latest terms.
                self.hard_state.term += TERMS_TO_SKIP;
            }
        }
        // Rule new-list-keeps-term: terms must keep increasing across the change.
        let term = self.hard_state.term;
        // Rule new-list-needs-join: a join under the old list is not valid for the new one.
        let joined = false;
        Ok(SavedState { hard_state: HardState { term, joined }, tentative: true, ..self })
    }

    /// Returns the members of `former` that a join under the current list would not contact.
    fn find_dropped_members(&self, former: &Membership) -> MemberSet {
        let is_retained = |old: &membership::MemberEntry| {
            old.id == self.id || self.membership.members.contains(old)
        };
        (0..former.members.len()).filter(|&index| !is_retained(&former.members[index])).collect()
    }

    /// Records `hard_state` from an [`Action::Save`](super::Action::Save).
    pub fn record_hard_state(&mut self, hard_state: HardState) {
        (self.hard_state, self.tentative) = (hard_state, false);
        if hard_state.joined {
            self.former.clear();
        }
    }

    /// Returns the member's index in its list.
    pub fn index(&self) -> usize {
        membership::find_index(&self.membership.members, &self.id)
            .expect("a member is on its own list")
    }

    /// Returns the maximum duration of a grant from before this start.
    pub fn find_max_lease_ns(&self) -> u64 {
        // Rule wait-out-the-old-lease: a grant from before the restart may have a longer lease.
        let longest_former_ns = self.former.iter().map(|former| former.lease_ns).max();
        self.membership.lease_ns.max(longest_former_ns.unwrap_or(0))
    }
}
