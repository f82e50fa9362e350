//! Runs `--health`, and reports each result to the member.

use std::time::Duration;

use ringleader_core::standing::eligibility::{HEALTH_CHECK_INTERVAL_NS, HealthCheck};
use ringleader_proto::Id;
use tokio::time::sleep;

use super::{Hook, hook};
use crate::{standing::Handle, sys};

/// Runs `hook` periodically, reports each result to `member`, and never returns. A leader change
/// makes a running check obsolete, so a new check starts immediately.
pub async fn run_health_checks(hook: &Hook, own_id: &Id, member: &Handle) {
    loop {
        let status = member.status();
        let leader = status.leader.map(|index| &member.members()[index]);
        let variables = hook::get_leader_variables(own_id, leader, status.term);
        let check_and_pause = async {
            let started_ns = sys::read_boot_time_ns();
            let error = hook.run(&variables).await.failure;
            let check = HealthCheck {
                leader_changed_at_ns: status.leader_changed_at_ns,
                started_ns,
                finished_ns: sys::read_boot_time_ns(),
                has_passed: error.is_none(),
            };
            member.update_service_state(|state| {
                state.health_check = Some(check);
                state.health_error = error.or(state.health_error.take());
            });
            sleep(Duration::from_nanos(HEALTH_CHECK_INTERVAL_NS)).await;
        };
        tokio::select! {
            () = check_and_pause => {}
            () = member.wait_for_leader_change(&status) => {}
        }
    }
}
