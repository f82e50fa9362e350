//! Process helpers for integration tests. Every wait is for an event, and has a timeout.

#![allow(dead_code, reason = "each test binary uses a subset of this module")]

pub mod golden;
pub mod hosts;

use std::{
    io::{BufRead, BufReader, Read},
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{
        atomic::{AtomicU16, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::{Duration, Instant},
};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use serde_json::Value;

pub const LAUNCHER: &str = env!("CARGO_BIN_EXE_launcher");
/// The timeout of every wait. Only a hung process should reach it.
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// Returns a launcher command, with `arguments` split by shell quoting rules.
pub fn create_launcher_command(arguments: &str) -> Command {
    let mut command = Command::new(LAUNCHER);
    command.args(shlex::split(arguments).expect("balanced quotes"));
    command
}

/// Wraps `command` in a shell that limits each process to `mebibytes` of data memory.
pub fn limit_memory(command: &Command, mebibytes: u32) -> Command {
    let mut shell = Command::new("sh");
    let script = format!(r#"ulimit -d {} && exec "$@""#, mebibytes << 10);
    shell.args(["-c", &script, "sh"]).arg(command.get_program()).args(command.get_args());
    shell
}

pub fn start_launcher(arguments: &str) -> RunningProcess {
    RunningProcess::spawn(create_launcher_command(arguments))
}

pub fn run_launcher(arguments: &str) -> CompletedProcess {
    start_launcher(arguments).wait_for_exit()
}

/// Returns an address that no other test uses, for a node whose port must be known in advance. Each
/// test process has its own loopback address, and the ports are below the ephemeral range.
pub fn allocate_address() -> SocketAddr {
    static PORT: AtomicU16 = AtomicU16::new(20_000);
    let ip = Ipv4Addr::from_bits((127 << 24) + (1 << 23) + std::process::id());
    SocketAddr::from((ip, PORT.fetch_add(1, Ordering::Relaxed)))
}

/// After SIGSTOP, waits until every thread has stopped, since the others run on for a moment.
pub fn send_signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
    if signal == Signal::STOP {
        wait_until("the process has stopped", || {
            let threads =
                std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
            let mut states = threads.filter_map(|thread| read_process_state(&thread.path()));
            states.all(|state| "TtZX".contains(state)).then_some(())
        });
    }
}

fn read_process_state(proc_directory: &Path) -> Option<char> {
    let stat = std::fs::read_to_string(proc_directory.join("stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

pub fn is_running(pid: u32) -> bool {
    read_process_state(format!("/proc/{pid}").as_ref()).is_some_and(|state| !"ZX".contains(state))
}

/// Polls `condition` until it returns `Some`. Panics with `description` after `TIMEOUT`.
pub fn wait_until<T>(description: &str, mut condition: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(value) = condition() {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out waiting until {description}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// A child process that is killed on drop.
pub struct RunningProcess {
    child: Child,
    timeout: Duration,
    lines: Receiver<(bool, String)>,
    stdout: String,
    stderr: String,
}

#[derive(Debug)]
pub struct CompletedProcess {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl RunningProcess {
    pub fn spawn(mut command: Command) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let (sender, lines) = mpsc::channel();
        forward_lines(child.stdout.take().unwrap(), true, sender.clone());
        forward_lines(child.stderr.take().unwrap(), false, sender);
        RunningProcess {
            child,
            timeout: TIMEOUT,
            lines,
            stdout: String::new(),
            stderr: String::new(),
        }
    }

    /// Spawns a `command` whose standard streams the caller has configured.
    pub fn spawn_without_capture(mut command: Command) -> Self {
        let (child, lines) = (command.spawn().unwrap(), mpsc::channel().1);
        RunningProcess {
            child,
            timeout: TIMEOUT,
            lines,
            stdout: String::new(),
            stderr: String::new(),
        }
    }

    pub fn wait_for_exit_code(&mut self) -> Option<i32> {
        wait_until("the process exits", || self.child.try_wait().unwrap()).code()
    }

    pub fn with_build_timeout(mut self) -> Self {
        self.timeout = 10 * TIMEOUT;
        self
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Reads stdout and stderr up to the next line that contains `text`, and returns that line.
    pub fn wait_for_line(&mut self, text: &str) -> String {
        let deadline = Instant::now() + self.timeout;
        let matching_line =
            std::iter::from_fn(|| self.read_line(deadline)).find(|line| line.contains(text));
        matching_line.unwrap_or_else(|| {
            panic!("no output line contains {text:?}:\n{}{}", self.stdout, self.stderr)
        })
    }

    /// Waits for the process to exit, and for its descendants to close stdout and stderr.
    pub fn wait_for_exit(mut self) -> CompletedProcess {
        let deadline = Instant::now() + self.timeout;
        while self.read_line(deadline).is_some() {}
        let code = self.child.wait().unwrap().code();
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        CompletedProcess { code, stdout: self.stdout.clone(), stderr: self.stderr.clone() }
    }

    fn read_line(&mut self, deadline: Instant) -> Option<String> {
        match self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok((is_stdout, line)) => {
                let stream = if is_stdout { &mut self.stdout } else { &mut self.stderr };
                stream.extend([&line, "\n"]);
                Some(line)
            }
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => {
                panic!("timed out waiting for output:\n{}{}", self.stdout, self.stderr)
            }
        }
    }
}

impl Drop for RunningProcess {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn forward_lines(
    stream: impl Read + Send + 'static,
    is_stdout: bool,
    lines: Sender<(bool, String)>,
) {
    thread::spawn(move || {
        for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
            _ = lines.send((is_stdout, String::from_utf8_lossy(&line).into()));
        }
    });
}

impl CompletedProcess {
    #[track_caller]
    pub fn assert_exit_code(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn assert_stdout_contains(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "stdout lacks {text:?}:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn assert_stderr_contains(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "stderr lacks {text:?}:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Parses the last line of stdout.
    #[track_caller]
    pub fn parse_json(&self) -> Value {
        let line = self.stdout.lines().last().unwrap_or_default();
        serde_json::from_str(line)
            .unwrap_or_else(|error| panic!("{error}:\n{}{}", self.stdout, self.stderr))
    }
}

/// Returns `field` of every node in a `run --json` result, in ring order.
pub fn get_node_column(result: &Value, field: &str) -> Vec<Value> {
    result["nodes"].as_array().unwrap().iter().map(|node| node[field].clone()).collect()
}

/// Generates a key. Returns its `--key-file` flag and the temporary directory that contains it.
pub fn create_key_flag() -> (String, tempfile::TempDir) {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("ring.key");
    run_launcher(&format!("keygen {}", file.display())).assert_exit_code(0);
    (format!("--key-file {}", file.display()), directory)
}

/// Waits until `launcher` has `node_count` linked local nodes, and returns their PIDs.
pub fn wait_for_node_pids(launcher: &RunningProcess, node_count: usize) -> Vec<u32> {
    let children_path = format!("/proc/{0}/task/{0}/children", launcher.pid());
    let read_child_pids = || -> Vec<u32> {
        let pids = std::fs::read_to_string(&children_path).unwrap();
        pids.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
    };
    wait_until("the nodes are linked", || {
        Some(read_child_pids())
            .filter(|pids| pids.len() == node_count && pids.iter().all(is_linked))
    })
}

/// Checks for a timerfd, which a linked node has. Its parent process and a relay have none.
pub fn is_linked(pid: &u32) -> bool {
    let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    descriptors
        .flat_map(|file| file.path().read_link())
        .any(|target| target.ends_with("anon_inode:[timerfd]"))
}
