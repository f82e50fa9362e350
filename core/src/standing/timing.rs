//! The intervals and timeouts derived from the lease duration.

/// Every interval in the cluster is a fraction of `lease_ns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LeaseTiming {
    /// The duration of a grant.
    pub lease_ns: u64,
}

impl LeaseTiming {
    /// The time between two heartbeats, and between two renewals.
    pub fn heartbeat_interval_ns(self) -> u64 {
        self.lease_ns / 5
    }

    /// The interval after which a leader retransmits an unacknowledged renewal.
    pub fn retransmit_interval_ns(self) -> u64 {
        self.heartbeat_interval_ns() / 4
    }

    /// A leader stops this much early, because killing a command takes time, and each clock may
    /// run 10% fast or slow. chrony slews a clock by up to 8.3%.
    pub fn margin_ns(self) -> u64 {
        self.lease_ns / 4
    }

    /// Returns how much of `remaining_ns` a leader may promise to a client, whose clock may run
    /// slow while the leader's runs fast.
    pub fn compute_promise_ns(remaining_ns: u64) -> u64 {
        remaining_ns / 5 * 4
    }

    /// The delay past its deadline after which the kernel kills a watchdog.
    pub fn kill_timer_ns(self) -> u64 {
        self.lease_ns / 20
    }

    /// The time without frames after which a member counts as failed. That leaves two heartbeat
    /// intervals for an election before its grants expire.
    pub fn failure_timeout_ns(self) -> u64 {
        3 * self.heartbeat_interval_ns()
    }
}
