//! Linux-specific system calls.

use std::{
    fs, io,
    os::{
        fd::{AsRawFd, OwnedFd, RawFd},
        linux::net::SocketAddrExt,
        unix::{
            net::{SocketAddr, UnixStream},
            process::CommandExt,
        },
    },
    path::PathBuf,
    task::{Context, Poll, ready},
    time::Duration,
};

use ringleader_proto::control::Scheduling;
use rustix::{
    net::sockopt,
    process::{self, Pid, PidfdFlags, PidfdGetfdFlags, Resource, Signal, Uid, getrlimit},
    thread::{self, CapabilitySet, CpuSet, sched_getaffinity, sched_setaffinity},
    time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec},
};
use tokio::io::{Interest, unix::AsyncFd};

/// Wakes a task at an instant of [`now_ns`](super::now_ns). tokio's timers round up to 1 ms.
pub struct Alarm {
    timer: AsyncFd<OwnedFd>,
    deadline_ns: u64,
}

impl Alarm {
    #[allow(unsafe_code)]
    pub fn new() -> io::Result<Self> {
        let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
        let timer = time::timerfd_create(TimerfdClockId::Monotonic, flags)?;
        // SAFETY: `timer` is an `OwnedFd`, so its descriptor remains open and unchanged while the
        // `AsyncFd` owns it.
        let timer = unsafe { AsyncFd::register_with_interest(timer, Interest::READABLE) }?;
        Ok(Alarm { timer, deadline_ns: 0 })
    }

    pub fn set(&mut self, at_ns: u64) {
        if std::mem::replace(&mut self.deadline_ns, at_ns) != at_ns {
            let it_value = Timespec {
                tv_sec: (at_ns / 1_000_000_000) as _,
                tv_nsec: (at_ns % 1_000_000_000) as _,
            };
            let timer_spec = Itimerspec { it_value, it_interval: Timespec::default() };
            time::timerfd_settime(&self.timer, TimerfdTimerFlags::ABSTIME, &timer_spec)
                .expect("the timer is open and the instant is valid");
        }
    }

    /// Returns `Ready` once for each deadline that is set.
    #[inline]
    pub fn poll(&mut self, cx: &mut Context) -> Poll<()> {
        loop {
            // Setting the timer clears its expiration count, so it is never read.
            ready!(self.timer.poll_read_ready(cx)).expect("the runtime is running").clear_ready();
            if super::now_ns() >= self.deadline_ns {
                return Poll::Ready(());
            }
        }
    }
}

/// Returns the boot ID of the running kernel, which its containers share.
pub fn read_boot_id() -> Option<String> {
    Some(fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().into())
}

/// Returns this process's time namespace, which identifies its monotonic clock on this machine.
pub fn read_time_namespace() -> String {
    fs::read_link("/proc/self/ns/time").unwrap_or_default().display().to_string()
}

/// Returns the CPUs in this process's affinity mask.
pub fn get_allowed_cpus() -> Vec<u32> {
    let set = sched_getaffinity(None).unwrap_or_default();
    let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu));
    allowed.take(set.count() as usize).map(|cpu| cpu as u32).collect()
}

/// Applies `requested` as far as possible within the `allowed` CPUs, and returns what was applied.
pub fn apply_scheduling(requested: Scheduling, allowed: &[u32]) -> Scheduling {
    let cpu = requested.cpu.filter(|cpu| allowed.contains(cpu));
    let mut set = CpuSet::new();
    for &allowed in allowed.iter().filter(|&&allowed| cpu.is_none_or(|cpu| cpu == allowed)) {
        set.set(allowed as usize);
    }
    let pinned = sched_setaffinity(None, &set).is_ok();
    let (cpu, batch) =
        (cpu.filter(|_| pinned), set_batch_policy(requested.batch) && requested.batch);
    // Polling would exhaust a CPU quota, and the node would be throttled for the rest of the
    // period.
    let poll =
        requested.poll && cpu.is_some() && super::hardware::read_quota_millicores().is_none();
    Scheduling { cpu, batch, poll }
}

/// Switches between `SCHED_OTHER` and `SCHED_BATCH`. Any other policy was set by the user, and is
/// kept.
#[allow(unsafe_code)]
fn set_batch_policy(batch: bool) -> bool {
    let policy = if batch { libc::SCHED_BATCH } else { libc::SCHED_OTHER };
    // SAFETY: PID 0 selects the calling thread, and all zeros is a valid `sched_param`.
    unsafe {
        matches!(libc::sched_getscheduler(0), libc::SCHED_OTHER | libc::SCHED_BATCH)
            && libc::sched_setscheduler(0, policy, &std::mem::zeroed()) == 0
    }
}

/// Returns this user's process limit, or `None` if none applies.
pub fn get_process_limit() -> Option<u64> {
    getrlimit(Resource::Nproc).current.filter(|_| !process::getuid().is_root())
}

/// While `enabled`, orphaned descendants are reparented to this process.
pub fn set_child_subreaper(enabled: bool) {
    _ = process::set_child_subreaper(enabled.then(process::getpid));
}

/// Requests SIGKILL for this process when its parent thread exits. Safe between fork and exec.
pub fn set_parent_death_signal() {
    _ = process::set_parent_process_death_signal(Some(Signal::KILL));
}

/// Returns the children of `parent`, including reparented ones.
pub fn list_children(parent: Pid) -> Vec<Pid> {
    let threads = list_proc_directory(&format!("{}/task", parent.as_raw_nonzero()));
    let lists: String =
        threads.flat_map(|thread| fs::read_to_string(thread.join("children"))).collect();
    lists.split_whitespace().filter_map(parse_pid).collect()
}

pub fn list_own_children() -> Vec<Pid> {
    list_children(process::getpid())
}

/// Returns whether [`list_children`] works, which requires the `/proc` of this PID namespace.
pub fn can_list_children() -> bool {
    list_proc_directory("self/task").any(|thread| thread.join("children").exists())
}

/// Returns the processes whose initial environment contains `variable`, given as `NAME=value`.
pub fn find_processes_by_environment(variable: &str) -> Vec<Pid> {
    let match_process = |directory: PathBuf| {
        let pid = parse_pid(directory.file_name()?.to_str()?)?;
        let environment = fs::read(directory.join("environ")).ok()?;
        environment
            .split(|&byte| byte == 0)
            .any(|entry| entry == variable.as_bytes())
            .then_some(pid)
    };
    list_proc_directory("").filter_map(match_process).collect()
}

/// Lists `/proc/{name}`. Empty if `/proc` belongs to another PID namespace, whose PIDs differ.
fn list_proc_directory(name: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let own_pid = fs::read_link("/proc/self").ok().and_then(|link| parse_pid(link.to_str()?));
    let directory =
        fs::read_dir(format!("/proc/{name}")).ok().filter(|_| own_pid == Some(process::getpid()));
    directory.into_iter().flatten().flatten().map(|entry| entry.path())
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

pub fn get_process_name(pid: Pid) -> String {
    fs::read_to_string(format!("/proc/{}/comm", pid.as_raw_nonzero())).unwrap_or_default()
}

/// Returns the real user ID of process `pid`.
pub fn get_process_uid(pid: Pid) -> Option<Uid> {
    let status = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero())).ok()?;
    let uids = status.lines().find_map(|line| line.strip_prefix("Uid:"))?;
    uids.split_whitespace().next()?.parse().ok().map(Uid::from_raw)
}

/// Makes up to `max_count` sockets of the `processes` discard their unsent data when they close.
/// Requires ptrace permission, and skips a process for which the kernel denies it.
pub fn reset_connections_on_close(processes: impl Iterator<Item = Pid>, max_count: usize) {
    let sockets = processes.flat_map(|pid| {
        let pidfd = process::pidfd_open(pid, PidfdFlags::empty()).ok();
        list_proc_directory(&format!("{}/fd", pid.as_raw_nonzero())).filter_map(move |path| {
            fs::read_link(&path).ok()?.to_str()?.strip_prefix("socket:")?;
            let descriptor = path.file_name()?.to_str()?.parse().ok()?;
            Some(process::pidfd_getfd(pidfd.as_ref()?, descriptor, PidfdGetfdFlags::empty()))
        })
    });
    // A listening socket may outlive the command, and new connections would inherit the option.
    let is_connection = |socket: &OwnedFd| sockopt::socket_acceptconn(socket) == Ok(false);
    for socket in sockets.take(max_count).flatten().filter(is_connection) {
        _ = sockopt::set_socket_linger(socket, Some(Duration::ZERO));
    }
}

/// Returns the address of the Unix socket `name` in the abstract namespace.
pub fn get_abstract_address(name: &[u8]) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(name)
}

/// Reads `CLOCK_BOOTTIME`, which advances while the machine is suspended.
#[allow(unsafe_code)]
pub fn read_boot_time_ns() -> u64 {
    // Call through libc, so that a test can freeze this clock to simulate a paused machine.
    // SAFETY: all zeros is a valid `timespec`, and the pointer outlives the call.
    let now = unsafe {
        let mut now: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut now);
        now
    };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// A kernel timer that kills this process at a [`read_boot_time_ns`] deadline, even if it is
/// stopped.
pub struct KillTimer(libc::timer_t);

#[allow(unsafe_code)]
impl KillTimer {
    pub fn new() -> io::Result<Self> {
        let mut timer = std::ptr::null_mut();
        // SAFETY: all zeros is a valid `sigevent`, and both pointers outlive the call.
        check_os_result(unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGKILL);
            libc::timer_create(libc::CLOCK_BOOTTIME, &mut event, &mut timer)
        })?;
        Ok(KillTimer(timer))
    }

    pub fn set(&self, at_ns: u64) -> io::Result<()> {
        // SAFETY: all zeros is a valid `itimerspec`, and the timer lives as long as `self`.
        check_os_result(unsafe {
            let mut timer_spec: libc::itimerspec = std::mem::zeroed();
            timer_spec.it_value.tv_sec = (at_ns / 1_000_000_000) as _;
            timer_spec.it_value.tv_nsec = (at_ns % 1_000_000_000) as _;
            libc::timer_settime(self.0, libc::TIMER_ABSTIME, &timer_spec, std::ptr::null_mut())
        })
    }
}

#[allow(unsafe_code)]
impl Drop for KillTimer {
    fn drop(&mut self) {
        // SAFETY: the timer was created by `new`, and is deleted only here.
        unsafe { libc::timer_delete(self.0) };
    }
}

/// Makes the kernel kill a process group when this value is dropped or this process dies.
///
/// It holds both ends of a socket pair. When one end closes, the other sends its `O_ASYNC` signal
/// to its owner. That signal is set to SIGKILL, and the owner to the group.
pub struct KillOnClose([UnixStream; 2]);

#[allow(unsafe_code)]
impl KillOnClose {
    /// Targets the processes of `group` that run as `uid`.
    pub fn new(group: Pid, uid: Uid) -> io::Result<Self> {
        let ends: [UnixStream; 2] = UnixStream::pair()?.into();
        let descriptors = ends.each_ref().map(AsRawFd::as_raw_fd);
        // The kernel records the user that sets the owner, and ignores its capabilities. A change
        // of user affects only the calling thread, so it is done in a temporary thread.
        let set_owner_as_user = move || {
            thread::set_thread_res_uid(None, uid, None)?;
            Self::arm_kill_signal(descriptors, group)
        };
        std::thread::Builder::new()
            .spawn(set_owner_as_user)?
            .join()
            .expect("the thread does not panic")?;
        Ok(KillOnClose(ends))
    }

    /// Targets the process group that `command` will lead. Takes effect before `exec`.
    pub fn for_command(command: &mut std::process::Command) -> io::Result<Self> {
        let kill_on_close = KillOnClose(UnixStream::pair()?.into());
        let ends = kill_on_close.0.each_ref().map(AsRawFd::as_raw_fd);
        // SAFETY: the child calls only `getpid` and `fcntl`, which are async-signal-safe.
        unsafe { command.pre_exec(move || Self::arm_kill_signal(ends, process::getpid())) };
        Ok(kill_on_close)
    }

    fn arm_kill_signal(ends: [RawFd; 2], group: Pid) -> io::Result<()> {
        const F_SETSIG: libc::c_int = 10;
        // SAFETY: these `fcntl` calls take only integer arguments, and modify only the sockets in
        // `ends`.
        ends.into_iter().try_for_each(|end| unsafe {
            check_os_result(libc::fcntl(end, libc::F_SETOWN, -group.as_raw_nonzero().get()))?;
            check_os_result(libc::fcntl(end, F_SETSIG, libc::SIGKILL))?;
            check_os_result(libc::fcntl(end, libc::F_SETFL, libc::O_ASYNC))
        })
    }
}

/// Prevents `command` and its descendants from switching to a user that this process cannot signal.
#[allow(unsafe_code)]
pub fn forbid_user_change(command: &mut std::process::Command) {
    // SAFETY: the child makes only plain system calls, which are async-signal-safe.
    unsafe { command.pre_exec(drop_setuid_privileges) };
}

fn drop_setuid_privileges() -> io::Result<()> {
    thread::set_no_new_privs(true)?;
    let mut capabilities = thread::capabilities(None)?;
    if capabilities.permitted.contains(CapabilitySet::SETUID)
        && !capabilities.effective.contains(CapabilitySet::KILL)
    {
        capabilities.permitted.remove(CapabilitySet::SETUID);
        capabilities.effective.remove(CapabilitySet::SETUID);
        thread::set_capabilities(None, capabilities)?;
    }
    Ok(())
}

fn check_os_result(result: libc::c_int) -> io::Result<()> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Returns the path of the running executable, even if its file has since been replaced.
pub fn get_executable_path() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(if path.exists() { path } else { "/proc/self/exe".into() })
}

/// Restricts NSS to glibc's built-in services: `files dns` for `hosts`, and `files` for `passwd`. A
/// statically linked glibc can crash when it loads the host's NSS modules. Call this before each
/// lookup of a host name or a passwd entry.
#[allow(unsafe_code)]
pub fn prepare_name_lookup() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        unsafe extern "C" {
            fn __nss_configure_lookup(
                database: *const libc::c_char,
                services: *const libc::c_char,
            ) -> libc::c_int;
        }
        static ONCE: std::sync::Once = std::sync::Once::new();
        ONCE.call_once(|| {
            for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
                // SAFETY: both strings end in NUL, and `Once` blocks every lookup until it returns.
                _ = unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
            }
        });
    }
}

/// Makes `socket` fail when sent data is not acknowledged within `timeout`.
pub fn set_tcp_user_timeout(socket: &socket2::Socket, timeout: Duration) -> io::Result<()> {
    socket.set_tcp_user_timeout(Some(timeout))
}
