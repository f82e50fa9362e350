//! The outcomes of a member's recent terms, persisted across restarts.

use std::fmt;

use serde::{Deserialize, Serialize};

const SECOND_NS: u64 = 1_000_000_000;
const FIRST_BACKOFF_NS: u64 = SECOND_NS;
const MAX_BACKOFF_NS: u64 = 30 * SECOND_NS;
const FIRST_PREEMPTION_DELAY_NS: u64 = 2 * SECOND_NS;
const MAX_PREEMPTION_DELAY_NS: u64 = 300 * SECOND_NS;
/// A term of this duration counts as successful, and clears the history.
pub(super) const STABLE_TERM_NS: u64 = 600 * SECOND_NS;
/// This many consecutive interruptions count as a failure. A single one is rarely due to the
/// service.
const INTERRUPTION_THRESHOLD: u32 = 3;

/// The terms of a member since its last successful one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TermHistory {
    /// The latest failed term.
    pub last_failed_term: Option<FailedTerm>,
    /// The number of terms that ended because the service failed.
    pub failure_count: u32,
    /// The number of interrupted terms since the last service failure.
    pub interruption_count: u32,
}

/// A term that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FailedTerm {
    /// The term number.
    pub number: u64,
    /// The cause of the failure.
    pub cause: TermFailure,
}

/// Why a term failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TermFailure {
    /// The command exited unexpectedly with this code.
    Exited(u8),
    /// This signal killed the command.
    Signaled(u8),
    /// The health check failed.
    Unhealthy,
    /// Several consecutive terms ended without a handover: the node crashed or lost its lease.
    Interrupted,
}

impl TermHistory {
    /// Returns how long the member is ineligible after the latest term. It doubles with each
    /// failure.
    pub fn compute_backoff_ns(self) -> u64 {
        let failure_count = if self.interruption_count == 0 { self.failure_count } else { 0 };
        compute_exponential_delay_ns(failure_count, FIRST_BACKOFF_NS, MAX_BACKOFF_NS)
    }

    /// Returns how long preemption is disabled after the latest term, so that a repeatedly failing
    /// service does not depose a healthy leader after each backoff.
    pub fn compute_preemption_delay_ns(self) -> u64 {
        let term_count = self.failure_count.saturating_add(self.interruption_count);
        compute_exponential_delay_ns(term_count, FIRST_PREEMPTION_DELAY_NS, MAX_PREEMPTION_DELAY_NS)
    }

    pub(super) fn with_failure(self, term: FailedTerm) -> Self {
        TermHistory {
            last_failed_term: Some(term),
            failure_count: self.failure_count.saturating_add(1),
            interruption_count: 0,
        }
    }

    pub(super) fn with_interruption(mut self, number: u64) -> Self {
        self.interruption_count = self.interruption_count.saturating_add(1);
        // Rule interruptions-are-failures: the service may be what kills its node.
        let is_failure = self.interruption_count >= INTERRUPTION_THRESHOLD;
        if is_failure {
            self.last_failed_term = Some(FailedTerm { number, cause: TermFailure::Interrupted });
        }
        self
    }
}

fn compute_exponential_delay_ns(term_count: u32, first_ns: u64, max_ns: u64) -> u64 {
    let Some(doubling_count) = term_count.checked_sub(1) else { return 0 };
    first_ns.saturating_mul(2u64.saturating_pow(doubling_count)).min(max_ns)
}

impl TermFailure {
    /// Returns the exit code as a shell reports it, or `None` if the command did not exit.
    pub fn to_exit_code(self) -> Option<u8> {
        match self {
            TermFailure::Exited(code) => Some(code),
            TermFailure::Signaled(signal) => Some(signal.saturating_add(128)),
            TermFailure::Unhealthy | TermFailure::Interrupted => None,
        }
    }
}

impl fmt::Display for TermFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            TermFailure::Exited(code) => write!(f, "the command has exited with code {code}"),
            TermFailure::Signaled(signal) => write!(f, "the command was killed by signal {signal}"),
            TermFailure::Unhealthy => write!(f, "the health check failed"),
            TermFailure::Interrupted => write!(
                f,
                "{INTERRUPTION_THRESHOLD} or more consecutive terms ended with no handover"
            ),
        }
    }
}
