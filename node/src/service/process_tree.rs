//! Finds and kills all descendants of a command, in any process group or session.

use std::{collections::HashSet, time::Duration};

use rustix::{
    io::Errno,
    process::{Pid, Signal, getpid, kill_process},
};
use tokio::time::{Instant, sleep_until};

use super::{children, process_group::ProcessGroup};
use crate::sys;

/// The time after SIGKILL at which a process that still exists is reported.
pub const KILL_TIMEOUT: Duration = Duration::from_secs(1);

/// The limit on sockets to reset. More could delay SIGKILL past the kernel timer's deadline.
const MAX_RESET_SOCKETS: usize = 2048;

/// Selects the root processes of a tree.
pub enum Roots {
    /// This process's children, except the given PIDs and running hooks. As a subreaper, this
    /// process inherits all orphans.
    ChildrenExcept(Vec<Pid>),
    /// The processes that have this `NAME=value` in their environment.
    WithVariable(String),
}

impl Roots {
    /// Lists the roots and all their descendants.
    pub fn list_processes(&self) -> Vec<Pid> {
        let mut pids = match self {
            Roots::ChildrenExcept(excluded) => sys::list_own_children()
                .into_iter()
                .filter(|&pid| !excluded.contains(&pid) && !children::is_awaited(pid))
                .collect(),
            Roots::WithVariable(variable) => sys::find_processes_by_environment(variable),
        };
        let mut seen = HashSet::from([getpid()]);
        pids.retain(|&pid| seen.insert(pid));
        let mut index = 0;
        while let Some(&parent) = pids.get(index) {
            pids.extend(sys::list_children(parent).into_iter().filter(|&pid| seen.insert(pid)));
            index += 1;
        }
        pids
    }
}

/// Kills a process tree, and waits until all its processes have exited.
pub struct TreeKiller {
    roots: Roots,
    /// The command's process group: the only target on systems that cannot list a process tree.
    group: Option<ProcessGroup>,
    started_at: Instant,
    next_attempt_at: Instant,
    /// A process found by the latest attempt, with the error if it could not be signalled.
    survivor: Option<(Pid, Option<Errno>)>,
}

impl TreeKiller {
    /// On return, SIGKILL has been sent to every process, but some may not have exited yet.
    pub fn start(roots: Roots, group: Option<ProcessGroup>) -> Self {
        let now = Instant::now();
        let mut killer =
            TreeKiller { roots, group, started_at: now, next_attempt_at: now, survivor: None };
        // Reset the sockets, or buffered data would be delivered in the next leader's term. SIGSTOP
        // comes first, so that the processes cannot execute during the reset.
        let stopped = killer.signal_all(Signal::STOP);
        sys::reset_connections_on_close(stopped.into_iter().map(|(pid, _)| pid), MAX_RESET_SOCKETS);
        killer.kill_all();
        killer
    }

    pub fn is_done(&self) -> bool {
        self.survivor.is_none()
    }

    /// Returns whether SIGKILL failed for some process, which may therefore still be executing.
    pub fn has_kill_error(&self) -> bool {
        matches!(self.survivor, Some((_, Some(_))))
    }

    /// Repeats the kill until all processes have exited. Cancel-safe.
    pub async fn wait_until_exited(&mut self) {
        while !self.is_done() {
            sleep_until(self.next_attempt_at).await;
            self.kill_all();
        }
    }

    /// Describes a process that cannot be killed or has exceeded [`KILL_TIMEOUT`], if there is one.
    pub fn describe_survivor(&self) -> Option<String> {
        let (pid, kill_error) = self.survivor?;
        let reason = match kill_error {
            Some(error) => format!("cannot be killed: {error}"),
            None if self.started_at.elapsed() > KILL_TIMEOUT => {
                "has not died of SIGKILL yet".into()
            }
            None => return None,
        };
        let name = sys::get_process_name(pid);
        Some(format!(
            "process {} ({}) of its last term {reason}",
            pid.as_raw_nonzero(),
            name.trim()
        ))
    }

    fn kill_all(&mut self) {
        let processes = self.signal_all(Signal::KILL);
        let unkillable = processes.iter().find(|(_, kill_error)| kill_error.is_some());
        let group_leader = self.group.map(|group| (group.0, None));
        self.survivor = unkillable.or(processes.first()).copied().or(group_leader);
        self.next_attempt_at = Instant::now() + KILL_TIMEOUT.min(self.started_at.elapsed() / 8);
    }

    /// Returns each process, with the error if the kernel refused the `signal`.
    fn signal_all(&mut self, signal: Signal) -> Vec<(Pid, Option<Errno>)> {
        children::reap_exited().for_each(drop);
        self.group.take_if(|group| group.is_empty());
        self.group.inspect(|group| group.send_signal(signal));
        // A process may fork just before the signal, so repeat until no new process appears.
        let (mut signaled, mut results, mut has_progress) = (HashSet::new(), Vec::new(), true);
        while std::mem::take(&mut has_progress) {
            for pid in self.roots.list_processes().into_iter().filter(|&pid| signaled.insert(pid)) {
                let kill_error =
                    kill_process(pid, signal).err().filter(|&error| error != Errno::SRCH);
                has_progress |= kill_error.is_none();
                results.push((pid, kill_error));
            }
        }
        results
    }
}
