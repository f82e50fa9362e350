//! The watchdog: a process that runs the command, and kills it when the lease expires or the node
//! exits.
//!
//! It then runs `--cleanup`, even if the node has crashed or is suspended. If the watchdog stalls
//! past its deadline, a kernel timer kills it. When it exits, the kernel kills the command's
//! process groups.

use std::{
    ffi::OsString,
    io::{self, ErrorKind},
    os::{fd::AsFd, unix::process::CommandExt},
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::Context;
use ringleader_core::standing::eligibility::TermFailure;
use rustix::process::{Pid, Signal, WaitStatus};
use serde::{Deserialize, Serialize};
use tokio::{
    net::UnixStream,
    time::{sleep, timeout},
};

use super::{
    children,
    graceful_stop::GracefulStop,
    hook::{Hook, HookResult},
    process_group::ProcessGroup,
    process_tree::{KILL_TIMEOUT, Roots, TreeKiller},
    stray_groups,
};
use crate::{console, net::Connection, sys};

pub(super) const FLAG: &str = "--watchdog";

/// A message from the node to the watchdog. Times are on the clock of [`sys::read_boot_time_ns`].
#[derive(Serialize, Deserialize)]
pub enum WatchdogRequest {
    /// The first request, which supplies the `cleanup` hook.
    Prepare {
        cleanup: Option<Hook>,
    },
    Run {
        until_ns: u64,
        kill_timer_ns: u64,
    },
    Stop {
        signal: i32,
        grace: Duration,
    },
    Kill,
}

/// A message from the watchdog to the node.
#[derive(Serialize, Deserialize)]
pub enum WatchdogEvent {
    Started {
        pid: u32,
    },
    /// The command has exited without a stop request.
    Exited(TermFailure),
    /// The command could not be started.
    Failed {
        error: String,
    },
    /// The watchdog has received SIGTERM.
    StopRequested,
    /// The stop signal was sent to more process groups, so the grace period restarts.
    OtherGroupsSignaled,
    /// The command has ended, so the grace period no longer applies.
    CleaningUp,
    CleanedUp(HookResult),
    AllExited,
    /// A process still exists after SIGKILL. The watchdog exits, and the node takes over killing
    /// it.
    KillTimedOut,
}

struct Watchdog {
    node: Connection<UnixStream>,
    until_ns: u64,
}

/// Runs the watchdog and exits if the first argument is `FLAG`. Call it before parsing arguments.
pub fn run_watchdog_if_requested() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|argument| argument == FLAG) {
        console::exit(console::block_on(run_watchdog(&arguments.collect::<Vec<_>>())));
    }
}

/// The watchdog's main function. Its standard input is a socket to the node.
async fn run_watchdog(command: &[OsString]) -> anyhow::Result<u8> {
    let node = std::os::unix::net::UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    node.peer_addr()
        .and_then(|_| node.set_nonblocking(true))
        .context("only a node starts a watchdog")?;
    let node = Connection::new(UnixStream::from_std(node)?);
    let mut watchdog = Watchdog { node, until_ns: 0 };
    let Ok(WatchdogRequest::Prepare { cleanup }) = watchdog.node.receive().await else {
        return Ok(0);
    };
    let have_all_exited = watchdog.run_command(command).await.unwrap_or_else(|error| {
        let program =
            command.first().map_or("the watchdog".into(), |program| program.to_string_lossy());
        watchdog
            .send_event(&WatchdogEvent::Failed { error: format!("cannot run {program}: {error}") });
        // As in a shell, 127 means that the command was not found, and 126 that it is not
        // executable.
        let code = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
        watchdog.send_event(&WatchdogEvent::Exited(TermFailure::Exited(code)));
        true
    });
    if let Some(cleanup) = cleanup {
        watchdog.send_event(&WatchdogEvent::CleaningUp);
        watchdog.send_event(&WatchdogEvent::CleanedUp(cleanup.run(&[]).await));
    }
    watchdog.send_event(if have_all_exited {
        &WatchdogEvent::AllExited
    } else {
        &WatchdogEvent::KillTimedOut
    });
    Ok(0)
}

impl Watchdog {
    /// Runs `command`, and returns whether all its processes have exited. On error, none was
    /// started.
    async fn run_command(&mut self, command: &[OsString]) -> io::Result<bool> {
        sys::set_child_subreaper(true);
        let (timer, exits, stop) = (
            sys::KillTimer::new()?,
            children::subscribe_to_exits()?,
            sys::listen_for_stop_signal()?,
        );
        let Ok(WatchdogRequest::Run { until_ns, kill_timer_ns }) = self.node.receive().await else {
            return Ok(true);
        };
        self.until_ns = until_ns;
        if until_ns <= sys::read_boot_time_ns() {
            return Ok(true);
        }
        timer.set(kill_timer_ns)?;
        let started = command
            .split_first()
            .map(|(program, arguments)| spawn_command(Command::new(program).args(arguments)));
        let (group, _kill_on_close) = started.transpose()?.unzip();
        if let Some(group) = group {
            self.send_event(&WatchdogEvent::Started { pid: group.0.as_raw_nonzero().get() as u32 });
        }
        // If the scanner fails to start, the node still kills stray groups when the watchdog exits.
        let scanner = stray_groups::GroupScanner::start();
        self.supervise_command(group, &timer, exits, stop).await;

        let mut killer = TreeKiller::start(Roots::ChildrenExcept(Vec::new()), group);
        // The command no longer executes, but a large process is slow to free its memory.
        drop(timer);
        let have_all_exited = timeout(KILL_TIMEOUT, killer.wait_until_exited()).await.is_ok();
        scanner.into_iter().for_each(stray_groups::GroupScanner::finish);
        Ok(have_all_exited)
    }

    /// Returns when the command's remaining processes must be killed.
    async fn supervise_command(
        &mut self,
        group: Option<ProcessGroup>,
        timer: &sys::KillTimer,
        mut exits: tokio::signal::unix::Signal,
        stop: impl Future,
    ) {
        let mut stop = std::pin::pin!(stop);
        let (mut is_stop_requested, mut graceful_stop) = (false, None::<GracefulStop>);
        while let Some(remaining_ns @ 1..) = self.until_ns.checked_sub(sys::read_boot_time_ns()) {
            let mut is_signal_delay_over = false;
            tokio::select! {
                request = self.node.receive() => match request {
                    Ok(WatchdogRequest::Run { until_ns, kill_timer_ns }) if timer.set(kill_timer_ns).is_ok() => {
                        self.until_ns = until_ns;
                    }
                    Ok(WatchdogRequest::Stop { signal, grace }) => {
                        let signal = Signal::from_named_raw(signal).unwrap_or(Signal::TERM);
                        graceful_stop = Some(GracefulStop::begin(group, signal, grace));
                    }
                    Ok(_) | Err(_) => return,
                },
                _ = &mut stop, if !is_stop_requested => {
                    is_stop_requested = true;
                    self.send_event(&WatchdogEvent::StopRequested);
                }
                () = GracefulStop::wait_for_signal_delay(graceful_stop.as_ref()) => {
                    is_signal_delay_over = true;
                }
                _ = exits.recv() => {}
                () = sleep(Duration::from_nanos(remaining_ns)) => {}
            }
            let exit =
                children::reap_exited().filter(|&(pid, _)| Some(ProcessGroup(pid)) == group).last();
            match (&mut graceful_stop, exit) {
                (Some(stop), _) if stop.is_complete() => return,
                // A wrapper script exits on the signal immediately, but its children keep their
                // grace period.
                (Some(stop), _) if exit.is_some() || is_signal_delay_over => {
                    if stop.signal_other_groups() {
                        self.send_event(&WatchdogEvent::OtherGroupsSignaled);
                    }
                }
                (None, Some((_, status))) => {
                    return self.send_event(&WatchdogEvent::Exited(to_failure(status)));
                }
                _ => {}
            }
        }
    }

    fn send_event(&mut self, event: &WatchdogEvent) {
        self.node.queue(event);
        self.node.flush_now();
    }
}

fn spawn_command(command: &mut Command) -> io::Result<(ProcessGroup, sys::KillOnClose)> {
    sys::forbid_user_change(command);
    let kill_on_close = sys::KillOnClose::for_command(command)?;
    let child = command.stdin(Stdio::null()).process_group(0).spawn()?;
    Ok((ProcessGroup(Pid::from_child(&child)), kill_on_close))
}

fn to_failure(status: WaitStatus) -> TermFailure {
    match status.terminating_signal() {
        Some(signal) => TermFailure::Signaled(signal as u8),
        None => TermFailure::Exited(status.exit_status().unwrap_or(1) as u8),
    }
}
