//! Runs the command in each of this member's terms, and ensures that none of its processes remains.

use std::{fs, os::unix::fs::MetadataExt, time::Duration};

use anyhow::{Context, bail, ensure};
use ringleader_core::standing::{
    LeaseTiming,
    eligibility::{TermFailure, TermHistory},
};
use tokio::time::{sleep, timeout};

use super::{
    MARKER_VARIABLE, Service, StopRequests, children, hook,
    process_tree::{Roots, TreeKiller},
    watchdog_client::{WatchdogClient, WatchdogProgress},
};
use crate::{
    console,
    standing::{Handle, Leadership, history_file},
};

/// The interval between status updates about a process that has not exited.
const REPORT_INTERVAL: Duration = Duration::from_millis(100);

pub struct CommandRunner<'a> {
    service: &'a Service,
    member: &'a Handle,
    stop_requests: &'a StopRequests,
    timing: LeaseTiming,
    /// The value of [`MARKER_VARIABLE`], which is unique to this member on this machine.
    marker: String,
    preempts: bool,
    exit_code: u8,
}

impl<'a> CommandRunner<'a> {
    pub fn new(
        service: &'a Service,
        member: &'a Handle,
        stop_requests: &'a StopRequests,
        timing: LeaseTiming,
        preempts: bool,
    ) -> anyhow::Result<Self> {
        children::reap_in_background()?;
        let lock = fs::metadata(member.state_file().with_extension("lock"))?;
        let marker = format!("{}:{}", lock.dev(), lock.ino());
        Ok(CommandRunner { service, member, stop_requests, timing, marker, preempts, exit_code: 0 })
    }

    /// Runs until the member has left, and returns the exit code.
    pub async fn run(mut self) -> anyhow::Result<u8> {
        let result = self.run_terms().await;
        // After an error or a second signal, allow the member one lease to release its grants.
        self.member.leave();
        _ = timeout(Duration::from_nanos(self.timing.lease_ns), self.member.elected()).await;
        // An operator restarts the node after repairing the service, and expects it to preempt.
        if self.preempts && self.stop_requests.count() > 0 {
            history_file::write_history(self.member.state_file(), TermHistory::default());
        }
        result.map(|()| self.exit_code)
    }

    async fn run_terms(&mut self) -> anyhow::Result<()> {
        let mut leftovers = TreeKiller::start(
            Roots::WithVariable(format!("{MARKER_VARIABLE}={}", self.marker)),
            None,
        );
        if !leftovers.is_done() {
            tracing::warn!(
                "node {}: killing the remaining processes of its last term",
                self.service.id
            );
        }
        self.wait_for_processes(&mut leftovers, None).await?;
        self.retry_cleanup_until_success(self.run_cleanup().await).await?;
        loop {
            let leadership = tokio::select! {
                elected = self.member.elected() => elected?,
                () = self.stop_requests.wait_for_count(2) => None,
            };
            match leadership {
                None => return Ok(()),
                Some(mut leadership) if !self.service.needs_watchdog() => leadership.ending().await,
                Some(leadership) => self.run_term(leadership).await?,
            }
        }
    }

    async fn run_term(&mut self, mut leadership: Leadership) -> anyhow::Result<()> {
        let id = &self.service.id;
        let environment = [
            ("RINGLEADER_LEADER", id.to_string()),
            ("RINGLEADER_TERM", leadership.term().to_string()),
            (MARKER_VARIABLE, self.marker.clone()),
        ];
        let mut watchdog = WatchdogClient::start(self.service, &environment, self.timing)
            .context("cannot start the command's watchdog")?;
        watchdog.update_lease(leadership.lease());
        let mut has_command_exited = false;
        let outcome = loop {
            tokio::select! {
                progress = watchdog.wait_for_progress() => match progress {
                    WatchdogProgress::CommandExited(cause) => {
                        has_command_exited = true;
                        self.handle_command_exit(leadership.term(), cause);
                    }
                    WatchdogProgress::Ended(outcome) => break outcome,
                },
                () = leadership.wait_for_lease_change() => watchdog.update_lease(leadership.lease()),
                () = self.stop_requests.wait_for_count(2), if !watchdog.is_killing() => watchdog.kill(),
            }
        };

        let (mut remaining_processes, mut failure) =
            (outcome.remaining_processes, outcome.cleanup.and_then(|result| result.log_output()));
        if let Some(remaining_processes) = &mut remaining_processes {
            // Keep the lease while a process can still execute. One that has received SIGKILL
            // cannot, so it only makes this member ineligible.
            self.wait_for_processes(remaining_processes, Some(&leadership)).await?;
            failure = self.run_cleanup().await;
        }
        // After a failure of the service, a cleanup that keeps failing must not prevent a failover.
        let has_successor = self.member.members().len() > 1;
        if leadership.lease().is_handover_planned && !has_command_exited && has_successor {
            failure = self.block_handover_until_clean(failure, &leadership).await?;
        }
        if failure.is_some() {
            self.set_pending_cleanup(failure.clone(), false);
        }
        drop(leadership);
        if let Some(remaining_processes) = &mut remaining_processes {
            self.wait_for_processes(remaining_processes, None).await?;
        }
        self.retry_cleanup_until_success(failure).await
    }

    fn handle_command_exit(&mut self, term: u64, cause: TermFailure) {
        self.member.update_service_state(|state| state.command_exit = Some((term, cause)));
        let id = &self.service.id;
        if self.service.respawn {
            tracing::warn!("node {id}: {cause}, so its term ends");
        } else {
            tracing::warn!("node {id}: {cause}, so the node exits too");
            self.exit_code = cause.to_exit_code().unwrap_or(console::FAILED);
            self.member.leave();
        }
    }

    /// Runs `--cleanup` once, and returns its error message, if any.
    async fn run_cleanup(&self) -> Option<String> {
        self.service.cleanup.as_ref()?.run(&[]).await.log_output()
    }

    /// Reruns `--cleanup` without logging its output, which usually repeats that of the first
    /// failure. Returns the error message, if any.
    async fn retry_cleanup(&self) -> Option<String> {
        self.service.cleanup.as_ref()?.run(&[]).await.failure
    }

    /// Keeps the lease until a cleanup succeeds. If the lease is lost first, returns the `failure`.
    async fn block_handover_until_clean(
        &self,
        mut failure: Option<String>,
        leadership: &Leadership,
    ) -> anyhow::Result<Option<String>> {
        while let Some(reason) = failure.as_ref().filter(|_| !leadership.valid_for().is_zero()) {
            let description = format!("it keeps the lease until a retry succeeds, since {reason}");
            self.set_pending_cleanup(Some(description), true);
            tokio::select! {
                () = sleep(hook::RETRY_DELAY) => failure = self.retry_cleanup().await,
                () = self.stop_requests.wait_for_count(2) => bail!("stopped, but {reason}"),
            }
        }
        Ok(failure)
    }

    /// Retries the cleanup until it succeeds. The member is ineligible until then.
    async fn retry_cleanup_until_success(&self, mut failure: Option<String>) -> anyhow::Result<()> {
        while let Some(reason) = failure {
            self.set_pending_cleanup(Some(format!("it is not eligible, since {reason}")), false);
            tokio::select! {
                () = sleep(hook::RETRY_DELAY) => {}
                elected = self.member.elected() => ensure!(elected?.is_some(), "stopped, but {reason}"),
            }
            failure = self.retry_cleanup().await;
        }
        self.set_pending_cleanup(None, false);
        Ok(())
    }

    /// Waits until `processes` have exited. With a `leadership`, delivery of SIGKILL is sufficient.
    async fn wait_for_processes(
        &self,
        processes: &mut TreeKiller,
        leadership: Option<&Leadership>,
    ) -> anyhow::Result<()> {
        while timeout(REPORT_INTERVAL, processes.wait_until_exited()).await.is_err() {
            let Some(description) = processes.describe_survivor() else { continue };
            let keeps_lease = leadership.is_some() && processes.has_kill_error();
            self.set_pending_cleanup(Some(description.clone()), keeps_lease);
            if leadership.is_some() && !keeps_lease {
                break;
            }
            // A leader exits only on a second signal, since its lease prevents a second instance.
            let is_leader = leadership.is_some_and(|leadership| !leadership.valid_for().is_zero());
            ensure!(
                self.stop_requests.count() <= u32::from(is_leader),
                "stopped, but {description}"
            );
        }
        Ok(())
    }

    fn set_pending_cleanup(&self, description: Option<String>, is_handover_blocked: bool) {
        self.member.update_service_state(|state| {
            (state.pending_cleanup, state.is_handover_blocked) = (description, is_handover_blocked);
        });
    }
}
