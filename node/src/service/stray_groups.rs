//! Tracks the process groups that a command's descendants create, as `timeout` and `setsid` do.
//!
//! The watchdog scans for them periodically, and has the kernel kill them if the watchdog exits. It
//! also tracks UID changes, since the kernel sends that signal with one user's permissions.

use std::{
    collections::HashMap,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Uid, geteuid};

use super::{process_group::ProcessGroup, process_tree::Roots};
use crate::sys::{self, KillOnClose};

/// The limit on tracked groups. Each needs two file descriptors, and `RLIMIT_NOFILE` is usually
/// 1,024.
const MAX_GROUPS: usize = 256;
/// A scan reads one file per thread of the command. This factor limits scans to 1% of the time.
const SCAN_INTERVAL_FACTOR: u32 = 100;
/// A command usually forks and changes its UID at startup, so the first scans are more frequent.
const INITIAL_SCAN_INTERVAL: Duration = Duration::from_millis(1);
const MIN_SCAN_INTERVAL: Duration = Duration::from_millis(100);
const MAX_SCAN_INTERVAL: Duration = Duration::from_secs(5);

/// Scans on its own thread, so that a large process tree cannot delay the watchdog's deadline.
pub struct GroupScanner {
    stop_on_drop: mpsc::Sender<()>,
    thread: thread::JoinHandle<()>,
}

impl GroupScanner {
    pub fn start() -> std::io::Result<Self> {
        let (stop_on_drop, stop) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || {
            let (mut groups, mut interval, started_at) =
                (HashMap::new(), INITIAL_SCAN_INTERVAL, Instant::now());
            while stop.recv_timeout(interval) == Err(mpsc::RecvTimeoutError::Timeout) {
                let scan_started_at = Instant::now();
                scan_groups(&mut groups);
                interval = (SCAN_INTERVAL_FACTOR * scan_started_at.elapsed())
                    .clamp(MIN_SCAN_INTERVAL, MAX_SCAN_INTERVAL);
                interval = interval.min(started_at.elapsed() / 4 + INITIAL_SCAN_INTERVAL);
            }
        })?;
        Ok(GroupScanner { stop_on_drop, thread })
    }

    /// Stops scanning, and kills the groups found so far. Groups created later are not affected.
    pub fn finish(self) {
        drop(self.stop_on_drop);
        _ = self.thread.join();
    }
}

fn scan_groups(groups: &mut HashMap<(ProcessGroup, Uid), KillOnClose>) {
    groups.retain(|(group, _), _| !group.is_empty());
    for pid in Roots::ChildrenExcept(Vec::new()).list_processes() {
        let Some(group) = ProcessGroup::from_descendant(pid) else { continue };
        for uid in [Some(geteuid()), sys::get_process_uid(pid)].into_iter().flatten() {
            if groups.len() < MAX_GROUPS
                && !groups.contains_key(&(group, uid))
                && let Ok(kill_on_close) = KillOnClose::new(group.0, uid)
            {
                groups.insert((group, uid), kill_on_close);
            }
        }
    }
}
