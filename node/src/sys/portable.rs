//! Fallbacks for `linux.rs` on other systems: coarser timers, and no scheduling control.

use std::{
    io,
    os::unix::net::SocketAddr,
    path::PathBuf,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use ringleader_proto::control::Scheduling;
use rustix::process::{Pid, Uid};
use tokio::time::{Instant, Sleep, sleep};

pub struct Alarm(Pin<Box<Sleep>>);

impl Alarm {
    pub fn new() -> io::Result<Self> {
        Ok(Alarm(Box::pin(sleep(Duration::ZERO))))
    }

    pub fn set(&mut self, at_ns: u64) {
        let remaining = Duration::from_nanos(at_ns.saturating_sub(super::now_ns()));
        self.0.as_mut().reset(Instant::now() + remaining);
    }

    pub fn poll(&mut self, cx: &mut Context) -> Poll<()> {
        self.0.as_mut().poll(cx)
    }
}

pub fn read_boot_id() -> Option<String> {
    None
}

pub fn read_time_namespace() -> String {
    String::new()
}

/// Returns one CPU index for each unit of available parallelism.
pub fn get_allowed_cpus() -> Vec<u32> {
    (0..std::thread::available_parallelism().map_or(1, usize::from) as u32).collect()
}

pub fn apply_scheduling(_requested: Scheduling, _allowed: &[u32]) -> Scheduling {
    Scheduling::default()
}

/// Returns `None`: the process limit is not queried on these systems.
pub fn get_process_limit() -> Option<u64> {
    None
}

/// Does nothing: only Linux has child subreapers.
pub fn set_child_subreaper(_enabled: bool) {}

pub fn set_parent_death_signal() {}

pub fn list_children(_parent: Pid) -> Vec<Pid> {
    Vec::new()
}

/// Always `true`: these systems kill only the command's own process group.
pub fn can_list_children() -> bool {
    true
}

pub fn find_processes_by_environment(_variable: &str) -> Vec<Pid> {
    Vec::new()
}

pub fn list_own_children() -> Vec<Pid> {
    Vec::new()
}

pub fn get_process_name(_pid: Pid) -> String {
    String::new()
}

pub fn get_process_uid(_pid: Pid) -> Option<Uid> {
    None
}

pub fn reset_connections_on_close(_processes: impl Iterator<Item = Pid>, _max_count: usize) {}

pub fn get_abstract_address(_name: &[u8]) -> io::Result<SocketAddr> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Falls back to the monotonic clock, which may stop while the machine is suspended.
pub fn read_boot_time_ns() -> u64 {
    super::now_ns()
}

pub struct KillTimer;

impl KillTimer {
    pub fn new() -> io::Result<Self> {
        Ok(KillTimer)
    }

    pub fn set(&self, _at_ns: u64) -> io::Result<()> {
        Ok(())
    }
}

pub struct KillOnClose;

impl KillOnClose {
    pub fn new(_group: Pid, _uid: Uid) -> io::Result<Self> {
        Ok(KillOnClose)
    }

    pub fn for_command(_command: &mut std::process::Command) -> io::Result<Self> {
        Ok(KillOnClose)
    }
}

pub fn forbid_user_change(_command: &mut std::process::Command) {}

/// Returns the path of the running executable.
pub fn get_executable_path() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn prepare_name_lookup() {}

pub fn set_tcp_user_timeout(_socket: &socket2::Socket, _timeout: Duration) -> io::Result<()> {
    Ok(())
}
