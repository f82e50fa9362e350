//! Starts nodes locally or over ssh, or accepts nodes that join. It is independent of elections.
//!
//! Every placement yields slots, which accept requests and emit events.

pub mod fork_server;
mod joined;
mod local;
mod placement;
pub mod relay;
mod slots;
mod ssh;

pub use joined::JoinListener;
pub use local::{raise_limits, raise_limits_for_nodes, raise_limits_for_programs};
pub use placement::Placement;
pub use slots::Fleet;
pub use ssh::Ssh;
