//! A node's two links, and the protocols that run over them.

mod algorithm_spec;
mod blocking_read;
mod connect;
mod deadlock_monitor;
mod delay;
mod driver;
mod link_timing;
mod links;
mod outbox;
mod polling;
mod roll_call;
mod stall_detector;
mod termination;

pub use algorithm_spec::AlgorithmSpec;
pub use connect::Linking;
pub(crate) use connect::refuse_further_connections;
pub use driver::{Driver, Start};
pub(crate) use link_timing::probe_link;
pub use links::Links;
pub(crate) use roll_call::run_roll_call;
