//! The service state that the host program reports to its member, with a message for each problem.

use ringleader_core::standing::eligibility::{Conditions, HealthCheck, TermFailure};

#[derive(Clone, Debug, Default)]
pub(crate) struct ServiceState {
    /// Why the member must not lead at all.
    pub exclusion: Option<String>,
    /// A description of an earlier term's remaining processes or failed cleanup.
    pub pending_cleanup: Option<String>,
    /// Whether the leader keeps its lease because of `pending_cleanup`.
    pub is_handover_blocked: bool,
    /// Why the latest run of `--on-change` failed.
    pub hook_error: Option<String>,
    /// Whether `--on-change` has yet to succeed, or its last run that named a leader failed.
    pub has_missed_leader: bool,
    /// The latest health check.
    pub health_check: Option<HealthCheck>,
    /// The error of the latest health check that failed.
    pub health_error: Option<String>,
    /// The latest term whose command exited without a stop request, and the cause.
    pub command_exit: Option<(u64, TermFailure)>,
}

impl ServiceState {
    pub fn to_conditions(&self) -> Conditions {
        Conditions {
            is_excluded: self.exclusion.is_some(),
            is_cleanup_pending: self.pending_cleanup.is_some(),
            has_failed_hook: self.hook_error.is_some(),
            has_missed_leader: self.has_missed_leader,
        }
    }
}
