//! Runs `--on-change` for each change of leader, and retries it until it succeeds.

use std::cell::Cell;

use tokio::time::timeout;

use super::{Hook, hook};
use crate::standing::{Changes, Handle};

/// Runs `hook` for each of `changes`, and returns after the last change. Once `has_stopped` is set,
/// skips to the last change.
pub async fn run_hook_on_changes(
    hook: &Hook,
    mut changes: Changes,
    member: &Handle,
    has_stopped: &Cell<bool>,
) {
    let (mut next_change, mut previous_error) = (changes.next().await, None);
    let mut has_missed_leader = false;
    while let Some(mut change) = next_change {
        while has_stopped.get()
            && let Some(newer_change) = changes.next().await
        {
            tracing::warn!("node {}: it is exiting, so {} skips: {change}", change.id, hook.flag);
            change = newer_change;
        }
        let leader =
            member.members().iter().find(|entry| Some(&entry.id) == change.leader.as_ref());
        let result = hook.run(&hook::get_leader_variables(&change.id, leader, change.term)).await;
        let error = result.failure.clone();
        // A retry that fails in the same way is not logged again.
        if (error.is_none() || error != previous_error)
            && let Some(error) = result.log_output()
        {
            tracing::warn!("node {}: {error}", change.id);
        }
        if leader.is_some() {
            has_missed_leader = error.is_some();
        }
        member.update_service_state(|state| {
            (state.hook_error, state.has_missed_leader) = (error.clone(), has_missed_leader);
        });
        next_change = match error {
            None => changes.next().await,
            Some(_) => timeout(hook::RETRY_DELAY, changes.next()).await.unwrap_or(Some(change)),
        };
        previous_error = error;
    }
}
