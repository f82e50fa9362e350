//! The `node` binary's layer around its member: runs the user's command only while the member
//! leads.
//!
//! The node starts a watchdog for each term, and the watchdog starts the command. If either is
//! killed or stopped, the other kills the command before the grants expire.

mod children;
mod command_runner;
mod graceful_stop;
mod health;
mod hook;
mod http;
mod on_change;
mod process_group;
mod process_tree;
mod signals;
mod stray_groups;
mod watchdog;
mod watchdog_client;

use std::{
    env,
    ffi::OsString,
    future::pending,
    io,
    os::unix::net::{SocketAddr, UnixDatagram},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::ensure;
use command_runner::CommandRunner;
pub(crate) use hook::Hook;
use ringleader_proto::{Address, Id, escape_unprintable};
use rustix::{
    fs::{Access, access},
    process::Signal,
};
pub(crate) use signals::StopRequests;
pub use watchdog::run_watchdog_if_requested;

use crate::{
    console,
    standing::{self, Changes, Config, Handle},
    sys,
};

/// The environment variable that identifies the processes of a node's earlier runs.
const MARKER_VARIABLE: &str = "RINGLEADER_MEMBER";

/// The service settings. `docs/standing-reference.md` documents each field under its flag.
pub(crate) struct Service {
    pub id: Id,
    /// The program and its arguments, or empty if there is no command.
    pub command: Vec<OsString>,
    pub stop_signal: Signal,
    /// The time between `stop_signal` and SIGKILL.
    pub grace: Duration,
    pub respawn: bool,
    pub cleanup: Option<Hook>,
    pub health: Option<Hook>,
    pub on_change: Option<Hook>,
    pub witness: bool,
    pub http: Option<Address>,
    pub json: bool,
}

impl Service {
    /// Runs a member until it has left, and returns the exit code. An error means invalid input.
    pub async fn run(self, mut config: Config, stop_requests: StopRequests) -> anyhow::Result<u8> {
        if let Some(program) = self.command.first() {
            check_command(program.as_ref())?;
        }
        config.has_command = !self.command.is_empty();
        config.ineligible = Some("it is starting".into());
        let (member, changes) = standing::start(config.clone())?;
        let result = self.run_member(Arc::new(member), changes, &config, &stop_requests).await;
        Ok(result.unwrap_or_else(|error| {
            tracing::error!("{}", escape_unprintable(&format!("{error:#}")));
            console::FAILED
        }))
    }

    async fn run_member(
        &self,
        member: Arc<Handle>,
        changes: Changes,
        config: &Config,
        stop_requests: &StopRequests,
    ) -> anyhow::Result<u8> {
        if let Some(address) = &self.http {
            http::serve_in_background(address, self.id.clone(), member.clone())?;
        }
        member.update_service_state(|state| {
            state.pending_cleanup = state.exclusion.take();
            state.has_missed_leader = self.on_change.is_some();
            state.exclusion = self.witness.then(|| "it is a witness".into());
        });
        let command_runner =
            CommandRunner::new(self, &member, stop_requests, config.timing(), config.preempt)?;

        let check_health = async {
            if let Some(hook) = &self.health {
                health::run_health_checks(hook, &self.id, &member).await;
            }
        };
        let notify_systemd = async {
            if member.wait_until_ready().await {
                _ = notify_systemd_of_readiness()
                    .inspect_err(|error| tracing::warn!("cannot write to NOTIFY_SOCKET: {error}"));
            }
        };
        let leave_on_stop_request = async {
            stop_requests.wait_for_count(1).await;
            member.leave();
        };
        let background = async {
            tokio::join!(check_health, notify_systemd, leave_on_stop_request);
            pending().await
        };
        let mut reports = std::pin::pin!(self.report_changes(changes, &member));
        let mut command_runner = std::pin::pin!(command_runner.run());
        tokio::select! {
            result = &mut command_runner => {
                // Allow time for a running hook to finish, and for one more run with the last
                // change.
                let report_timeout = self.on_change.as_ref().map_or(Duration::from_millis(100), |hook| 2 * hook.timeout);
                _ = tokio::time::timeout(report_timeout, reports).await;
                result
            }
            () = &mut reports => command_runner.await,
            never = background => never,
        }
    }

    /// Prints each change immediately, and runs `--on-change` for the changes sequentially.
    async fn report_changes(&self, mut changes: Changes, member: &Handle) {
        let (sender, receiver) = Changes::channel();
        let has_stopped = &std::cell::Cell::new(false);
        let print = async move {
            while let Some(change) = changes.next().await {
                _ = console::print(console::format_line(&change, self.json));
                _ = sender.send(change);
            }
            has_stopped.set(true);
        };
        let run_hook = async {
            if let Some(hook) = &self.on_change {
                on_change::run_hook_on_changes(hook, receiver, member, has_stopped).await;
            }
        };
        tokio::join!(print, run_hook);
    }

    fn needs_watchdog(&self) -> bool {
        !self.command.is_empty() || self.cleanup.is_some()
    }
}

fn notify_systemd_of_readiness() -> io::Result<()> {
    let Some(name) = env::var_os("NOTIFY_SOCKET") else { return Ok(()) };
    let address = match name.as_encoded_bytes().strip_prefix(b"@") {
        Some(abstract_name) => sys::get_abstract_address(abstract_name)?,
        None => SocketAddr::from_pathname(name)?,
    };
    UnixDatagram::unbound()?.send_to_addr(b"READY=1\n", &address).map(drop)
}

/// Checks at startup that `program` is executable. A follower would otherwise fail only at
/// failover.
fn check_command(program: &Path) -> anyhow::Result<()> {
    let is_executable = |path: &Path| path.is_file() && access(path, Access::EXEC_OK).is_ok();
    let is_found = match env::var_os("PATH") {
        _ if program.as_os_str().as_encoded_bytes().contains(&b'/') => is_executable(program),
        Some(directories) => {
            env::split_paths(&directories).any(|directory| is_executable(&directory.join(program)))
        }
        None => true,
    };
    ensure!(is_found, "the command {} is not found, or is not executable", program.display());
    ensure!(
        sys::can_list_children(),
        "/proc does not list this process's children, so the node could not kill all that the \
         command starts. Mount /proc for this PID namespace, as `unshare --mount-proc` does"
    );
    Ok(())
}
