//! The results of a member's health checks.

/// The interval between the end of one health check and the start of the next.
pub const HEALTH_CHECK_INTERVAL_NS: u64 = 500_000_000;
/// The consecutive failures that make a member unhealthy. A single failure must not end a term.
const FAILURE_THRESHOLD: u32 = 3;
/// The consecutive passes that make a member healthy again.
const SUCCESS_THRESHOLD: u32 = 2;

/// One finished run of the health check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HealthCheck {
    /// The value of [`leader_changed_at_ns`](super::Eligibility::leader_changed_at_ns) when the
    /// check started.
    pub leader_changed_at_ns: u64,
    /// The start time.
    pub started_ns: u64,
    /// The end time.
    pub finished_ns: u64,
    /// Whether the check passed.
    pub has_passed: bool,
}

/// A member's health state, derived from its checks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Health {
    start_period_ns: u64,
    ignores_failures_until_ns: u64,
    is_healthy: bool,
    /// Consecutive results that contradict `is_healthy`.
    consecutive_mismatch_count: u32,
    latest_check: Option<HealthCheck>,
}

impl Health {
    pub(super) fn new(start_period_ns: u64) -> Self {
        Health {
            start_period_ns,
            ignores_failures_until_ns: 0,
            is_healthy: false,
            consecutive_mismatch_count: 0,
            latest_check: None,
        }
    }

    /// Returns whether any check has finished.
    pub fn is_known(&self) -> bool {
        self.latest_check.is_some()
    }

    /// Returns `false` until the first pass. The value changes only after several equal results.
    pub fn is_healthy(&self) -> bool {
        self.is_healthy
    }

    /// Returns whether the member leads, no check has passed in this term, and failures are still
    /// ignored.
    pub fn is_in_start_period(&self, now_ns: u64) -> bool {
        now_ns < self.ignores_failures_until_ns
    }

    /// Returns whether the latest recorded check failed.
    pub fn has_failed_latest_check(&self) -> bool {
        self.latest_check.is_some_and(|check| !check.has_passed)
    }

    /// Returns whether the latest check passed under the current leader, and the next is not
    /// overdue. The next check is allowed the duration of the latest plus one interval.
    pub(super) fn has_fresh_pass(&self, now_ns: u64, leader_changed_at_ns: u64) -> bool {
        self.latest_check.is_some_and(|check| {
            let duration_ns = check.finished_ns - check.started_ns;
            let expires_ns = check.finished_ns + duration_ns + 2 * HEALTH_CHECK_INTERVAL_NS;
            check.has_passed
                && check.leader_changed_at_ns == leader_changed_at_ns
                && now_ns < expires_ns
        })
    }

    pub(super) fn begin_start_period(&mut self, now_ns: u64) {
        // Rule start-period: a service that starts slowly would otherwise fail every term.
        self.ignores_failures_until_ns = now_ns + self.start_period_ns;
    }

    pub(super) fn end_start_period(&mut self) {
        self.ignores_failures_until_ns = 0;
    }

    pub(super) fn record_check(&mut self, check: HealthCheck) {
        if check.has_passed {
            self.end_start_period();
        } else if self.is_in_start_period(check.finished_ns) {
            return;
        }
        let threshold = match self.latest_check.replace(check) {
            None => 1,
            Some(_) if self.is_healthy => FAILURE_THRESHOLD,
            Some(_) => SUCCESS_THRESHOLD,
        };
        let is_mismatch = check.has_passed != self.is_healthy;
        self.consecutive_mismatch_count =
            if is_mismatch { self.consecutive_mismatch_count + 1 } else { 0 };
        if self.consecutive_mismatch_count >= threshold {
            (self.is_healthy, self.consecutive_mismatch_count) = (check.has_passed, 0);
        }
    }
}
