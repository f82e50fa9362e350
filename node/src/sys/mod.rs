//! The operating system interface. Linux-specific calls are in `linux.rs`, and `portable.rs`
//! provides fallbacks for other systems.

mod hardware;
mod home_directory;
#[cfg_attr(all(target_os = "linux", not(portable_sys)), path = "linux.rs")]
#[cfg_attr(any(not(target_os = "linux"), portable_sys), path = "portable.rs")]
mod os;

use std::{
    io,
    os::{
        fd::{AsRawFd, BorrowedFd},
        unix::process::ExitStatusExt,
    },
    process::ExitStatus,
    task::{Context, Poll},
    time::Duration,
};

pub(crate) use hardware::describe_hardware;
pub(crate) use home_directory::find_home_directory;
pub(crate) use os::*;
pub use os::{
    get_allowed_cpus, get_executable_path, get_process_limit, read_boot_time_ns,
    set_child_subreaper,
};
use rustix::{
    process,
    time::{ClockId, clock_gettime},
};
use tokio::signal::unix::{Signal, SignalKind, signal};

impl Alarm {
    /// Returns `Ready` once the clock has reached `at_ns`.
    pub fn poll_until(&mut self, cx: &mut Context, at_ns: u64) -> Poll<()> {
        if now_ns() >= at_ns {
            return Poll::Ready(());
        }
        self.set(at_ns);
        self.poll(cx)
    }
}

/// Returns the monotonic clock in nanoseconds, which is comparable across processes.
#[inline]
pub(crate) fn now_ns() -> u64 {
    read_clock_ns(ClockId::Monotonic)
}

#[inline]
fn read_clock_ns(clock: ClockId) -> u64 {
    let now = clock_gettime(clock);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Blocks until one of the `sockets` is readable, and returns which are. Returns `[false; 2]` after
/// `timeout`, a signal or an error.
#[allow(unsafe_code)]
#[inline]
pub(crate) fn wait_readable(sockets: [BorrowedFd; 2], timeout: Duration) -> [bool; 2] {
    let mut poll_fds = sockets.map(|socket| libc::pollfd {
        fd: socket.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    });
    // SAFETY: the array has two entries, and their sockets are borrowed for the whole call.
    unsafe { libc::poll(poll_fds.as_mut_ptr(), 2, timeout.as_millis() as libc::c_int) };
    poll_fds.map(|poll_fd| poll_fd.revents != 0)
}

/// Returns this machine's host name.
pub fn get_host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Handlers for the termination signals, which PID 1 of a container would otherwise ignore.
pub struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
    hang_up: Option<Signal>,
}

impl StopSignals {
    /// Starts listening for SIGINT, SIGTERM and, unless under `nohup`, SIGHUP.
    pub fn new() -> io::Result<Self> {
        Ok(StopSignals {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hang_up: (!is_under_nohup()).then(|| signal(SignalKind::hangup())).transpose()?,
        })
    }

    /// Waits for the next signal, and returns its name.
    pub async fn next(&mut self) -> &'static str {
        tokio::select! {
            _ = self.interrupt.recv() => "SIGINT",
            _ = self.terminate.recv() => "SIGTERM",
            Some(()) = async { self.hang_up.as_mut()?.recv().await } => "SIGHUP",
        }
    }
}

/// Installs the handlers, and returns a future that resolves to the first signal's name.
pub fn listen_for_stop_signal() -> io::Result<impl Future<Output = &'static str>> {
    let mut signals = StopSignals::new()?;
    Ok(async move { signals.next().await })
}

#[allow(unsafe_code)]
fn is_under_nohup() -> bool {
    // SAFETY: with a null `act`, `sigaction` only writes to `current`, for which all zeros is a
    // valid value.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}

/// The signals that have a name in messages and in `--stop-signal`.
pub(crate) const SIGNALS: [(&str, process::Signal); 10] = [
    ("SIGHUP", process::Signal::HUP),
    ("SIGINT", process::Signal::INT),
    ("SIGQUIT", process::Signal::QUIT),
    ("SIGABRT", process::Signal::ABORT),
    ("SIGKILL", process::Signal::KILL),
    ("SIGUSR1", process::Signal::USR1),
    ("SIGSEGV", process::Signal::SEGV),
    ("SIGUSR2", process::Signal::USR2),
    ("SIGTERM", process::Signal::TERM),
    ("SIGWINCH", process::Signal::WINCH),
];

/// Describes `status` as a phrase that follows the process name.
pub fn describe_exit(status: ExitStatus) -> String {
    let Some(number) = status.signal() else {
        return format!("exited with code {}", status.code().unwrap_or_default());
    };
    match SIGNALS.iter().find(|(_, signal)| signal.as_raw() == number) {
        Some((name, _)) => format!("was killed by {name}"),
        None => format!("was killed by signal {number}"),
    }
}
