//! The lease protocol. It guarantees at most one leader at a time, and a higher term for each new
//! one.
//!
//! Every member has a [`Voter`], which grants leases, and a [`Proposer`], which requests them. Both
//! are safe when frames are lost, duplicated, reordered or delayed without bound.

mod join;
mod proposer;
mod voter;

pub(super) use join::Join;
pub use proposer::Proposer;
use ringleader_proto::standing::{Frame, LeaseFrame};
pub use voter::Voter;

pub use super::action::HardState;
use super::{Action, LeaseTiming};

/// The settings that are constant during one run of a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemberConfig {
    /// This member's index in the member list.
    pub own_index: usize,
    /// The length of the member list.
    pub member_count: usize,
    /// A number that differs at each start of each member.
    pub incarnation: u64,
    /// The lease duration, and the intervals derived from it.
    pub timing: LeaseTiming,
}

fn build_send_action(to: usize, frame: LeaseFrame) -> Action {
    Action::Send(to, Frame::Lease(frame))
}
