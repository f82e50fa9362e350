//! The node's side of its connection to a watchdog.

use std::{
    future::pending,
    io,
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::Command,
    time::Duration,
};

use ringleader_core::standing::{LeaseTiming, eligibility::TermFailure};
use rustix::process::{Pid, Signal};
use tokio::{
    net::UnixStream,
    time::{Instant, sleep_until},
};

use super::{
    Service,
    hook::{self, HookResult},
    process_group::ProcessGroup,
    process_tree::{KILL_TIMEOUT, Roots, TreeKiller},
    watchdog::{self, WatchdogEvent, WatchdogRequest},
};
use crate::{console, net::Connection, standing::Lease, sys};

/// A connection to one watchdog, which runs the command once.
pub struct WatchdogClient {
    connection: Connection<UnixStream>,
    timing: LeaseTiming,
    stop_signal: Signal,
    grace: Duration,
    /// The maximum time that the watchdog takes to kill the command and run the cleanup.
    shutdown_timeout: Duration,
    stage: Stage,
    group: Option<ProcessGroup>,
    cleanup: Option<HookResult>,
    /// Children that the node had before the watchdog, as after `sidecar & exec node`.
    other_children: Vec<Pid>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Running,
    Stopping {
        kill_at: Instant,
    },
    /// A watchdog that has not finished by `deadline` counts as unresponsive.
    Killing {
        deadline: Instant,
    },
}

pub enum WatchdogProgress {
    /// The command has exited without a stop request.
    CommandExited(TermFailure),
    /// The watchdog has finished or failed.
    Ended(CommandOutcome),
}

/// The outcome of one run of the command.
pub struct CommandOutcome {
    /// `Some` if the watchdog did not confirm that all the command's processes have exited.
    pub remaining_processes: Option<TreeKiller>,
    /// `Some` if the watchdog has run `--cleanup`.
    pub cleanup: Option<HookResult>,
}

impl WatchdogClient {
    /// Spawns the watchdog. The command starts at the first call of [`Self::update_lease`].
    pub fn start(
        service: &Service,
        variables: &[(&str, String)],
        timing: LeaseTiming,
    ) -> io::Result<Self> {
        let (node_socket, watchdog_socket) = std::os::unix::net::UnixStream::pair()?;
        node_socket.set_nonblocking(true)?;
        let mut connection = Connection::new(UnixStream::from_std(node_socket)?);
        connection.queue(&WatchdogRequest::Prepare { cleanup: service.cleanup.clone() });
        let other_children = sys::list_own_children();
        Command::new(sys::get_executable_path()?)
            .arg(watchdog::FLAG)
            .args(&service.command)
            .envs(variables.iter().cloned())
            .env_remove("NOTIFY_SOCKET")
            .stdin(OwnedFd::from(watchdog_socket))
            // A separate process group, so that Ctrl-Z suspends only the node.
            .process_group(0)
            .spawn()?;
        let (grace, stage) = (service.grace, Stage::Running);
        let cleanup_timeout =
            service.cleanup.as_ref().map(|hook| hook.timeout + hook::DETACH_TIMEOUT);
        let shutdown_timeout = 2 * KILL_TIMEOUT + cleanup_timeout.unwrap_or_default();
        Ok(WatchdogClient {
            connection,
            timing,
            stop_signal: service.stop_signal,
            grace,
            shutdown_timeout,
            stage,
            group: None,
            cleanup: None,
            other_children,
        })
    }

    /// Forwards a changed lease to the watchdog.
    pub fn update_lease(&mut self, Lease { until_ns, is_handing_over, .. }: Lease) {
        if until_ns == 0 {
            return self.kill();
        }
        self.send_request(&WatchdogRequest::Run {
            until_ns,
            kill_timer_ns: until_ns + self.timing.kill_timer_ns(),
        });
        if is_handing_over {
            self.request_stop();
        }
    }

    pub fn kill(&mut self) {
        self.start_shutdown_timeout();
        self.send_request(&WatchdogRequest::Kill);
    }

    pub fn is_killing(&self) -> bool {
        matches!(self.stage, Stage::Killing { .. })
    }

    /// Waits until the command exits or the watchdog finishes. Cancel-safe.
    pub async fn wait_for_progress(&mut self) -> WatchdogProgress {
        let have_all_exited = loop {
            let stage = self.stage;
            let stage_timeout = async {
                match stage {
                    Stage::Running => pending().await,
                    Stage::Stopping { kill_at: deadline } | Stage::Killing { deadline } => {
                        sleep_until(deadline).await
                    }
                }
            };
            tokio::select! {
                event = self.connection.receive() => match event {
                    Ok(WatchdogEvent::Started { pid }) => self.group = ProcessGroup::from_leader_pid(pid),
                    Ok(WatchdogEvent::Failed { error }) => tracing::error!("{error}"),
                    Ok(WatchdogEvent::Exited(cause)) => {
                        self.start_shutdown_timeout();
                        if stage == Stage::Running {
                            return WatchdogProgress::CommandExited(cause);
                        }
                    }
                    Ok(WatchdogEvent::StopRequested) => self.request_stop(),
                    Ok(WatchdogEvent::OtherGroupsSignaled) => {
                        if let Stage::Stopping { kill_at } = &mut self.stage {
                            *kill_at = Instant::now() + self.grace;
                        }
                    }
                    Ok(WatchdogEvent::CleaningUp) => self.start_shutdown_timeout(),
                    Ok(WatchdogEvent::CleanedUp(result)) => self.cleanup = Some(result),
                    Ok(WatchdogEvent::AllExited) => break true,
                    Ok(WatchdogEvent::KillTimedOut) => break false,
                    Err(_) => {
                        tracing::warn!("the command's watchdog has died, so the command is being killed");
                        break false;
                    }
                },
                () = stage_timeout => {
                    if self.is_killing() {
                        tracing::warn!("the command's watchdog does not respond, so it is being killed");
                        break false;
                    }
                    let grace = console::format_duration(self.grace);
                    tracing::warn!("the command is still running after {grace}: killing it");
                    self.kill();
                }
            }
        };
        let roots = Roots::ChildrenExcept(std::mem::take(&mut self.other_children));
        WatchdogProgress::Ended(CommandOutcome {
            cleanup: self.cleanup.take(),
            remaining_processes: (!have_all_exited).then(|| TreeKiller::start(roots, self.group)),
        })
    }

    fn start_shutdown_timeout(&mut self) {
        if !self.is_killing() {
            self.stage = Stage::Killing { deadline: Instant::now() + self.shutdown_timeout };
        }
    }

    /// Requests the stop signal now, and schedules SIGKILL after `grace`.
    fn request_stop(&mut self) {
        if self.stage == Stage::Running {
            self.stage = Stage::Stopping { kill_at: Instant::now() + self.grace };
            self.send_request(&WatchdogRequest::Stop {
                signal: self.stop_signal.as_raw(),
                grace: self.grace,
            });
        }
    }

    fn send_request(&mut self, request: &WatchdogRequest) {
        self.connection.queue(request);
        self.connection.flush_now();
    }
}
