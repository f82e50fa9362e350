//! Candidate selection: detects the live members, and runs an election on a ring of them.
//!
//! An error here affects liveness but never safety, because only the lease confers leadership.

mod election_starter;
mod failure_detector;
mod ring_election;

pub use election_starter::ElectionStarter;
pub use failure_detector::FailureDetector;
pub use ring_election::RingElection;
