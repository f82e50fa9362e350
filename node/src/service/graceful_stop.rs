//! Sends the stop signal to every process group of a command.
//!
//! The command's own group is signalled first. A server such as PostgreSQL stops its children in a
//! required order, so the other groups are signalled when it exits, or after half of `grace`.

use std::{collections::HashSet, future::pending, time::Duration};

use rustix::process::Signal;
use tokio::time::{Instant, sleep_until};

use super::{process_group::ProcessGroup, process_tree::Roots};
use crate::sys;

pub struct GracefulStop {
    signal: Signal,
    command_group: Option<ProcessGroup>,
    /// The process groups that existed when the stop began. Groups created later belong to the
    /// command's own shutdown.
    unsignaled_groups: HashSet<ProcessGroup>,
    signal_others_at: Instant,
}

impl GracefulStop {
    pub fn begin(command_group: Option<ProcessGroup>, signal: Signal, grace: Duration) -> Self {
        let processes = Roots::ChildrenExcept(Vec::new()).list_processes();
        let groups = processes.into_iter().filter_map(ProcessGroup::from_descendant);
        let unsignaled_groups = groups.filter(|&group| Some(group) != command_group).collect();
        command_group.inspect(|group| group.send_signal(signal));
        let signal_others_at = Instant::now() + grace / 2;
        GracefulStop { signal, command_group, unsignaled_groups, signal_others_at }
    }

    /// Waits until [`Self::signal_other_groups`] is due. Never completes if `stop` is `None`.
    pub async fn wait_for_signal_delay(stop: Option<&Self>) {
        match stop.filter(|stop| !stop.unsignaled_groups.is_empty()) {
            Some(stop) => sleep_until(stop.signal_others_at).await,
            None => pending().await,
        }
    }

    /// Returns whether any group was signalled.
    pub fn signal_other_groups(&mut self) -> bool {
        self.unsignaled_groups.retain(|group| !group.is_empty());
        self.unsignaled_groups.drain().map(|group| group.send_signal(self.signal)).count() > 0
    }

    /// Returns whether all of the command's processes have exited. The watchdog is a subreaper, so
    /// it has a child while any descendant exists.
    pub fn is_complete(&self) -> bool {
        self.command_group.is_none_or(ProcessGroup::is_empty) && sys::list_own_children().is_empty()
    }
}
