//! A process between a node and its program, which ensures that no descendant outlives either.
//!
//! It runs this same executable and shares the program's stdout. That pipe loses its reader when
//! the node exits, even by SIGKILL. The supervisor also writes its [`Notice`]s to it.

use std::{
    ffi::{OsStr, OsString},
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
    process::{self, Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, WaitOptions},
};
use serde::{Deserialize, Serialize};

use crate::{console, limits, sys};

const SUPERVISOR_FLAG: &str = "--supervise";
/// The prefix of each supervisor line. No JSON text starts with it.
const NOTICE_PREFIX: &str = "\0";
/// These signals are meant for the program. The supervisor exits when the program or the node does.
const IGNORED_SIGNALS: [libc::c_int; 6] =
    [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// A message from the supervisor to the node.
#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    /// The program exited with this `waitpid` status.
    Exited(i32),
    /// The program left a process with this name running.
    Orphan(String),
}

impl Notice {
    pub fn parse(line: &[u8]) -> Option<Notice> {
        serde_json::from_slice(line.strip_prefix(NOTICE_PREFIX.as_bytes())?).ok()
    }

    fn send(&self) {
        // The program's own last line may lack its newline.
        let line = format!("\n{NOTICE_PREFIX}{}\n", serde_json::json!(self));
        _ = io::stdout().write_all(line.as_bytes());
    }
}

/// A handle to a supervisor process. Drop the program's stdout first, which stops the supervisor.
pub struct Supervisor(Child);

impl Supervisor {
    pub fn spawn(command: &str) -> io::Result<(Supervisor, ChildStdin, ChildStdout, ChildStderr)> {
        let mut supervisor = Command::new(sys::get_executable_path()?);
        supervisor.args([SUPERVISOR_FLAG, command]).process_group(0);
        supervisor.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = supervisor.spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.expect("all three are piped");
        Ok((Supervisor(child), stdin, stdout, stderr))
    }

    /// Sends `signal` to the program's process group.
    pub fn send_signal(&self, signal: Signal) {
        _ = process::kill_process_group(Pid::from_child(&self.0), signal);
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.send_signal(Signal::CONT);
        // The process group ID cannot be reused until the supervisor is reaped, so SIGKILL is safe.
        let wait_options = WaitIdOptions::EXITED | WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT;
        let supervisor = || WaitId::Pid(Pid::from_child(&self.0));
        _ = rustix::io::retry_on_intr(|| process::waitid(supervisor(), wait_options));
        self.send_signal(Signal::KILL);
        _ = self.0.wait();
    }
}

/// Never returns if this process was started as a supervisor. Call it before parsing arguments.
pub fn run_supervisor_if_requested() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|argument| argument == SUPERVISOR_FLAG)
        && let Some(command) = arguments.next()
    {
        if let Err(error) = supervise_command(&command) {
            console::eprint(format_args!("cannot run sh: {error}"));
            Notice::Exited(1 << 8).send();
        }
        kill_all_and_exit();
    }
}

fn supervise_command(command: &OsStr) -> io::Result<()> {
    sys::set_child_subreaper(true);
    let program = Pid::from_child(&spawn_program(command)?);
    thread::Builder::new().spawn(|| {
        let stdout = io::stdout();
        _ = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&stdout, PollFlags::HUP)], None));
        kill_all_and_exit();
    })?;
    let status = loop {
        if let Some((pid, status)) = process::wait(WaitOptions::empty())?
            && pid == program
        {
            break status.as_raw();
        }
    };
    Notice::Exited(status).send();

    // Allow time for helper processes that exit with the program, such as `tee`.
    let deadline = Instant::now() + limits::LINGER_TIME;
    while has_children() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(1));
    }
    if let Some(&orphan) = sys::list_own_children().first() {
        Notice::Orphan(sys::get_process_name(orphan)).send();
    }
    Ok(())
}

/// Returns the data limit in bytes for each process of a program.
#[allow(unsafe_code)]
pub fn get_memory_limit() -> u64 {
    // SAFETY: `sysconf` only reads a setting.
    let read = |name| u64::try_from(unsafe { libc::sysconf(name) }).unwrap_or(0);
    limits::compute_program_memory_limit(read(libc::_SC_PHYS_PAGES) * read(libc::_SC_PAGESIZE))
}

#[allow(unsafe_code)]
fn spawn_program(command: &OsStr) -> io::Result<Child> {
    let set_signals = |handler| {
        for signal in IGNORED_SIGNALS {
            // SAFETY: the handler is `SIG_IGN` or `SIG_DFL`, so no code of ours runs in one.
            unsafe { libc::signal(signal, handler) };
        }
    };
    let memory = get_memory_limit();
    let pre_exec = move || {
        set_signals(libc::SIG_DFL);
        sys::set_parent_death_signal();
        // Limit data, not address space: Go, Java and JavaScript reserve far more than they use.
        let Rlimit { current, maximum } = process::getrlimit(Resource::Data);
        let current = Some(current.unwrap_or(u64::MAX).min(memory));
        _ = process::setrlimit(Resource::Data, Rlimit { current, maximum });
        Ok(())
    };
    set_signals(libc::SIG_IGN);
    let mut shell = Command::new("sh");
    // SAFETY: the closure makes only system calls, and this process has one thread so far.
    unsafe { shell.arg("-c").arg(build_shell_script(command)).pre_exec(pre_exec) }.spawn()
}

/// Prefixes a simple `command` with `exec`, because the shell would hide a terminating signal.
fn build_shell_script(command: &OsStr) -> OsString {
    let text = command.to_string_lossy();
    let first_word = text.split_whitespace().next().unwrap_or_default();
    let is_simple = !text.contains([';', '&', '|', '(', '\n'])
        && !first_word.contains('=')
        && !["exec", "exit", "eval", "command", "time", ".", ":", "!"].contains(&first_word);
    [OsStr::new(if is_simple { "exec " } else { "" }), command].into_iter().collect()
}

/// Reaps exited children, and returns whether any remain.
fn has_children() -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Kills every descendant, and then the supervisor.
fn kill_all_and_exit() -> ! {
    // Both supervisor threads may call this, and one must not reap a child that the other signals.
    static EXIT_LOCK: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _exit_guard = EXIT_LOCK.lock();
    // The children of a killed process are reparented to this one, even from another session.
    let kill = |&child: &Pid| process::kill_process(child, Signal::KILL).is_ok();
    while has_children() && sys::list_own_children().into_iter().filter(kill).count() > 0 {
        thread::sleep(Duration::from_micros(200));
    }
    // For systems on which a process cannot list its children.
    _ = process::kill_process_group(process::getpid(), Signal::KILL);
    std::process::exit(0)
}
