//! The state machines of a failover cluster. `docs/standing-design.md` explains them.
//!
//! There are two layers. An election selects a candidate, and may select a wrong one or two. The
//! [`lease`] makes at most one candidate the leader. A [`Member`] combines both layers.
//!
//! Nothing here does I/O or reads a clock. So the model check and the simulation run the same code
//! as a real node. Each safety rule has a comment that starts with `Rule`, and
//! `scripts/mutate_standing.py` checks that the tests fail without it.

mod action;
mod candidate;
pub mod eligibility;
pub mod lease;
mod member;
pub mod membership;
mod saved_state;
mod timing;

pub use action::{Action, KnownLeader};
pub use candidate::FailureDetector;
pub use member::{HandoverError, Member, Options, SuccessorError};
pub use saved_state::{ChangeError, Reconfiguration, SavedState};
pub use timing::LeaseTiming;
