//! A process group, which can be signalled as a unit.

use rustix::{
    io::Errno,
    process::{self, Pid, Signal},
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ProcessGroup(pub Pid);

impl ProcessGroup {
    pub fn from_leader_pid(pid: u32) -> Option<Self> {
        // `kill` interprets group 1 as every process.
        Pid::from_raw(pid.try_into().ok().filter(|&pid| pid > 1)?).map(ProcessGroup)
    }

    /// Returns the group of descendant `pid`, or `None` if it is this process's own group.
    pub fn from_descendant(pid: Pid) -> Option<Self> {
        process::getpgid(Some(pid))
            .ok()
            .filter(|&group| group != process::getpgrp())
            .map(ProcessGroup)
    }

    pub fn send_signal(self, signal: Signal) {
        _ = process::kill_process_group(self.0, signal);
    }

    pub fn is_empty(self) -> bool {
        process::test_kill_process_group(self.0) == Err(Errno::SRCH)
    }
}
