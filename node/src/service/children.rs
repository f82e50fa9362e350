//! Reaps child processes. Adopted orphans are children too, so a single module waits for all of
//! them and stores the exit statuses that callers await.

use std::{cell::RefCell, collections::HashMap, io, process::Command};

use rustix::process::{self, Pid, WaitOptions, WaitStatus};
use tokio::signal::unix::{Signal, SignalKind, signal};

thread_local! {
    /// The exit status of each [`Child`], or `None` while it runs.
    static AWAITED: RefCell<HashMap<Pid, Option<WaitStatus>>> = RefCell::default();
}

/// A child process whose exit status is stored for [`Child::wait`].
pub struct Child {
    pub pid: Pid,
    exits: Signal,
}

impl Child {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let exits = subscribe_to_exits()?;
        let pid = Pid::from_child(&command.spawn()?);
        AWAITED.with_borrow_mut(|awaited| awaited.insert(pid, None));
        Ok(Child { pid, exits })
    }

    /// Waits for the process to exit. Cancel-safe.
    pub async fn wait(&mut self) -> WaitStatus {
        loop {
            reap_exited().for_each(drop);
            if let Some(status) = AWAITED.with_borrow(|awaited| awaited[&self.pid]) {
                return status;
            }
            self.exits.recv().await;
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        AWAITED.with_borrow_mut(|awaited| awaited.remove(&self.pid));
    }
}

/// Returns whether a [`Child`] of this thread refers to `pid`.
pub fn is_awaited(pid: Pid) -> bool {
    AWAITED.with_borrow(|awaited| awaited.contains_key(&pid))
}

/// Returns a stream of SIGCHLD notifications.
pub fn subscribe_to_exits() -> io::Result<Signal> {
    signal(SignalKind::child())
}

/// Reaps each child that has exited, without blocking.
pub fn reap_exited() -> impl Iterator<Item = (Pid, WaitStatus)> {
    std::iter::from_fn(|| process::wait(WaitOptions::NOHANG).ok().flatten()).inspect(
        |&(pid, status)| {
            AWAITED.with_borrow_mut(|awaited| {
                _ = awaited.entry(pid).and_modify(|entry| *entry = Some(status))
            });
        },
    )
}

/// Makes this process a subreaper, and spawns a task that reaps every child that exits.
pub fn reap_in_background() -> io::Result<()> {
    crate::sys::set_child_subreaper(true);
    let mut exits = subscribe_to_exits()?;
    tokio::spawn(async move {
        while exits.recv().await.is_some() {
            reap_exited().for_each(drop);
        }
    });
    Ok(())
}
