//! A member's eligibility and rank. Only [`Eligibility::evaluate`] decides eligibility.

mod health;
mod history;

pub use health::{HEALTH_CHECK_INTERVAL_NS, Health, HealthCheck};
use history::STABLE_TERM_NS;
pub use history::{FailedTerm, TermFailure, TermHistory};
use ringleader_proto::limits;

use super::KnownLeader;

/// The conditions that the host program reports to its member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Conditions {
    /// The member must never lead, for example because it is a witness.
    pub is_excluded: bool,
    /// A process of an earlier term still exists, or the cleanup has not succeeded.
    pub is_cleanup_pending: bool,
    /// The latest run of the hook that configures its service has failed.
    pub has_failed_hook: bool,
    /// That hook may not have run for the last leader, so the service's data may be stale.
    pub has_missed_leader: bool,
}

/// The result of [`Eligibility::evaluate`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Candidacy {
    /// May start a term now.
    Eligible,
    /// May start a term once a new health check has passed.
    AwaitingHealthCheck,
    /// The first health check has not finished.
    HealthUnknown,
    /// Must not start a term, but may continue the current one.
    Ineligible,
    /// Must not start a term, and must hand over the current one.
    Disqualified,
}

/// All inputs of one member's eligibility.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Eligibility {
    conditions: Conditions,
    health: Option<Health>,
    history: TermHistory,
    backoff_until_ns: u64,
    preemption_delayed_until_ns: u64,
    leader: KnownLeader,
    leader_changed_at_ns: u64,
    own_term: Option<OwnTerm>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct OwnTerm {
    number: u64,
    started_ns: u64,
    has_failed: bool,
}

/// The initial inputs of an [`Eligibility`].
#[derive(Clone, Copy, Debug, Default)]
pub struct EligibilityOptions {
    /// How long failures before a term's first pass are ignored, or `None` with no health check.
    pub health_start_period_ns: Option<u64>,
    /// The history that the member's previous run saved.
    pub history: TermHistory,
    /// The time since `history` was saved, which counts towards its backoff.
    pub history_age_ns: u64,
}

impl Eligibility {
    /// Creates the state of a member that starts at `now_ns`.
    pub fn new(now_ns: u64, options: EligibilityOptions) -> Self {
        // Rule history-outlasts-restart: a supervisor restarts the node after each failure.
        let history = options.history;
        Eligibility {
            conditions: Conditions::default(),
            health: options.health_start_period_ns.map(Health::new),
            history,
            backoff_until_ns: now_ns
                + history.compute_backoff_ns().saturating_sub(options.history_age_ns),
            preemption_delayed_until_ns: now_ns + history.compute_preemption_delay_ns(),
            leader: None,
            leader_changed_at_ns: now_ns,
            own_term: None,
        }
    }

    /// Decides whether the member may start or continue a term at `now_ns`.
    pub fn evaluate(&self, now_ns: u64) -> Candidacy {
        let health = self.health.as_ref();
        // Rule pending-cleanup-is-ineligible: a process of its last term may still exist.
        let is_cleanup_pending = self.conditions.is_cleanup_pending;
        // Rule failed-hook-is-ineligible: its service may be configured for an earlier leader.
        let has_failed_hook = self.conditions.has_failed_hook;
        // Rule fresh-pass: its service may have failed since an earlier check.
        let needs_health_check =
            health.is_some_and(|health| !health.has_fresh_pass(now_ns, self.leader_changed_at_ns));

        if self.conditions.is_excluded
            || self.has_term_failed()
            || health.is_some_and(|health| health.is_known() && !health.is_healthy())
        {
            Candidacy::Disqualified
        } else if is_cleanup_pending
            || has_failed_hook
            || self.is_backing_off(now_ns)
            || health.is_some_and(Health::has_failed_latest_check)
        {
            Candidacy::Ineligible
        } else if health.is_some_and(|health| !health.is_known()) {
            Candidacy::HealthUnknown
        } else if needs_health_check {
            Candidacy::AwaitingHealthCheck
        } else {
            Candidacy::Eligible
        }
    }

    /// Returns the rank. The eligible member with the lowest rank wins, and identity breaks a tie.
    pub fn compute_rank(&self) -> u64 {
        // Rule oldest-failure-first: members that have failed then rotate, so none starves.
        let failed_term = self.history.last_failed_term.map(|failed| failed.number);
        // Rule missed-leader-ranks-last: a hook usually succeeds trivially once there is no leader.
        let has_missed_leader = self.conditions.has_missed_leader;
        failed_term.unwrap_or(0).min(limits::MAX_TERM)
            + u64::from(has_missed_leader) * 2 * limits::MAX_TERM
    }

    /// Returns whether the preemption delay is still running at `now_ns`.
    pub fn is_preemption_delayed(&self, now_ns: u64) -> bool {
        now_ns < self.preemption_delayed_until_ns
    }

    /// Returns whether the backoff after a failed term is still running at `now_ns`.
    pub fn is_backing_off(&self, now_ns: u64) -> bool {
        self.has_term_failed() || now_ns < self.backoff_until_ns
    }

    /// The health state, or `None` if the member has no health check.
    pub fn health(&self) -> Option<&Health> {
        self.health.as_ref()
    }

    /// The outcomes of the member's recent terms.
    pub fn history(&self) -> TermHistory {
        self.history
    }

    /// Returns the history to persist. A running term counts as interrupted, because the node may
    /// crash before it records the term's end.
    pub fn compute_crash_history(&self) -> TermHistory {
        match self.own_term {
            Some(term) if !term.has_failed => self.history.with_interruption(term.number),
            _ => self.history,
        }
    }

    /// When the known leader last changed. Health checks that started earlier are ignored.
    pub fn leader_changed_at_ns(&self) -> u64 {
        self.leader_changed_at_ns
    }

    /// Replaces the reported `conditions`.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.conditions = conditions;
    }

    /// Records the known `leader` at `now_ns`, and clears the history once a term is stable.
    pub fn tick(&mut self, now_ns: u64, leader: KnownLeader) {
        if std::mem::replace(&mut self.leader, leader) != leader {
            self.leader_changed_at_ns = now_ns;
        }
        let is_stable =
            |term: OwnTerm| !term.has_failed && term.started_ns + STABLE_TERM_NS <= now_ns;
        if self.own_term.is_some_and(is_stable) {
            self.history = TermHistory::default();
        }
    }

    /// Records the result of a health check. A leader that becomes unhealthy has failed its term.
    pub fn record_health_check(&mut self, check: HealthCheck) {
        let is_current = check.leader_changed_at_ns == self.leader_changed_at_ns;
        if let Some(health) = self.health.as_mut().filter(|_| is_current) {
            health.record_check(check);
            if !health.is_healthy() {
                self.fail_term(TermFailure::Unhealthy);
            }
        }
    }

    /// Records that the member started to lead in term `number` at `now_ns`.
    pub fn begin_term(&mut self, now_ns: u64, number: u64) {
        self.own_term = Some(OwnTerm { number, started_ns: now_ns, has_failed: false });
        self.health.iter_mut().for_each(|health| health.begin_start_period(now_ns));
    }

    /// Marks the current term as failed with `cause`. Does nothing if the member does not lead.
    pub fn fail_term(&mut self, cause: TermFailure) {
        if let Some(term) = self.own_term.as_mut().filter(|term| !term.has_failed) {
            term.has_failed = true;
            self.history = self.history.with_failure(FailedTerm { number: term.number, cause });
        }
    }

    /// Returns whether the member leads, and its service has failed in this term.
    pub fn has_term_failed(&self) -> bool {
        self.own_term.is_some_and(|term| term.has_failed)
    }

    /// Ends the current term. If `is_handover` and the term did not fail, clears the history.
    pub fn end_term(&mut self, now_ns: u64, is_handover: bool) {
        let is_completed = is_handover && !self.has_term_failed() && !self.conditions.is_excluded;
        self.history =
            if is_completed { TermHistory::default() } else { self.compute_crash_history() };
        // Rule failure-backs-off: otherwise a service that fails everywhere restarts in a loop.
        let backoff_ns = self.history.compute_backoff_ns();
        self.backoff_until_ns = now_ns + backoff_ns;
        self.preemption_delayed_until_ns = now_ns + self.history.compute_preemption_delay_ns();
        self.own_term = None;
        self.health.iter_mut().for_each(Health::end_start_period);
    }
}
