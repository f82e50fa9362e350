//! The service that a host's command runs, and the health check that probes it.

use ringleader_core::standing::eligibility::{HEALTH_CHECK_INTERVAL_NS, HealthCheck};

use super::world::{LEASE_NS, World};

pub const START_PERIOD_NS: u64 = 10 * LEASE_NS;
const HOOK_TIMEOUT_NS: u64 = 10 * LEASE_NS;

/// How the service behaves in each term. A duration counts from the start of the term.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    StartsIn(u64),
    ExitsAfter(u64),
    UnhealthyAfter(u64),
    KillsNodeAfter(u64),
}

/// A fault that makes every health check fail, whatever the member's role.
#[derive(Clone, Copy)]
pub struct HealthFault {
    pub since_ns: u64,
    pub is_hang: bool,
}

/// The next or the current run of a health check. Times are on the global clock.
#[derive(Clone, Copy, Default)]
pub struct HealthProbe {
    /// The member's `leader_changed_at_ns` when this run was scheduled.
    leader_changed_at_ns: u64,
    started_ns: u64,
    pub due_ns: u64,
}

impl World {
    /// Starts a new health check if the host's leader has changed, as a node does.
    pub fn restart_obsolete_health_check(&mut self, index: usize) {
        let Some(node) = &self.hosts[index].node else { return };
        let changed_at_ns = node.member.eligibility().leader_changed_at_ns();
        if node.health_probe.is_some_and(|probe| probe.leader_changed_at_ns != changed_at_ns) {
            self.schedule_health_check(index, self.now_ns);
        }
    }

    /// Reports the health check that is due, if any. The result reflects the service at
    /// `started_ns`.
    pub fn finish_health_check(&mut self, index: usize) {
        let (host, now_ns) = (&self.hosts[index], self.now_ns);
        let Some(node) = &host.node else { return };
        let Some(probe) = node.health_probe.filter(|probe| probe.due_ns <= now_ns) else { return };
        let fault = host.health_fault.filter(|fault| fault.since_ns <= probe.started_ns);
        if fault.is_some_and(|fault| fault.is_hang) && now_ns < probe.started_ns + HOOK_TIMEOUT_NS {
            let probe = HealthProbe { due_ns: probe.started_ns + HOOK_TIMEOUT_NS, ..probe };
            self.hosts[index].node.as_mut().unwrap().health_probe = Some(probe);
            return;
        }
        let is_leader = node.leader.is_some_and(|(leader, _)| leader == node.saved.index());
        let is_service_up = node.command.filter(|_| is_leader).is_none_or(|command| {
            let age_ns = probe.started_ns.saturating_sub(command.started_ns);
            match host.service {
                Service::StartsIn(delay_ns) => age_ns >= delay_ns,
                Service::UnhealthyAfter(delay_ns) => age_ns < delay_ns,
                Service::ExitsAfter(_) | Service::KillsNodeAfter(_) => true,
            }
        });
        let check = HealthCheck {
            leader_changed_at_ns: probe.leader_changed_at_ns,
            started_ns: host.clock.to_local_ns(probe.started_ns),
            finished_ns: host.clock.to_local_ns(now_ns),
            has_passed: is_service_up && fault.is_none(),
        };
        self.schedule_health_check(index, now_ns + HEALTH_CHECK_INTERVAL_NS);
        self.apply_input(index, |member, now_ns, actions| {
            member.record_health_check(now_ns, check, actions)
        });
    }

    /// Returns an error if host `index` must not start a term now, without using the member's
    /// state.
    pub fn check_may_start_term(&self, index: usize) -> Result<(), String> {
        let host = &self.hosts[index];
        let node = host.node.as_ref().unwrap();
        let is_fault_older = |fault: HealthFault| fault.since_ns < node.leader_lost_ns;
        if host.has_failed_hook {
            Err(format!("host {index} leads although its hook has failed"))
        } else if node.health_probe.is_some() && host.health_fault.is_some_and(is_fault_older) {
            Err(format!("host {index} leads with no fresh pass of its health check"))
        } else {
            Ok(())
        }
    }

    fn schedule_health_check(&mut self, index: usize, started_ns: u64) {
        let due_ns = started_ns
            + 1
            + self.hosts[index].health_check_ns
            + self.random.sample_below(LEASE_NS / 100);
        let node = self.hosts[index].node.as_mut().unwrap();
        let leader_changed_at_ns = node.member.eligibility().leader_changed_at_ns();
        node.health_probe = Some(HealthProbe { leader_changed_at_ns, started_ns, due_ns });
    }
}
