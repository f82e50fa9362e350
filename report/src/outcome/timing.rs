//! The measured and the predicted duration of an election.

use serde::Serialize;

#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub setup_ns: Option<u64>,
    /// `None` if the election was simulated or did not finish.
    pub measured: Option<Measurement>,
    /// The election time predicted from the link latencies alone.
    pub predicted_ns: Option<u64>,
    /// The number of nodes that shared a core with `prev`, and so started on its first message.
    pub started_in_turn: usize,
    /// Whether any node recorded its events, which adds overhead.
    pub traced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Measurement {
    /// The time from the first node's start to the last node's decision.
    pub election_ns: u64,
    /// The maximum error in `election_ns` due to clock offsets between the hosts.
    pub uncertainty_ns: u64,
    /// The time from the leader's start to its finish, on its own clock.
    pub leader_ns: u64,
    /// The time between the earliest and the latest node start.
    pub start_skew_ns: u64,
}
