//! One ssh process: started so that it cannot prompt, and killed when it is dropped.

use std::process::Stdio;

use anyhow::Context;
use ringleader_node::sys;
use ringleader_proto::escape_unprintable;
use rustix::process::{Pid, Signal, kill_process_group, setsid};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    sync::watch,
    task::JoinHandle,
    time::timeout,
};

use super::banner;
use crate::limits;

/// Lines of ssh's stderr that an error quotes. Each jump host adds two after the root cause.
const QUOTED_LINES: usize = 8;
/// Separates the quoted lines in an error message.
pub const LINE_SEPARATOR: &str = " / ";

pub struct SshProcess {
    child: Child,
    /// Once set to a host name, stderr lines are logged with that prefix.
    log_prefix: watch::Sender<Option<String>>,
    last_lines: JoinHandle<Vec<String>>,
}

impl SshProcess {
    /// `arguments` holds the program, followed by its arguments.
    pub fn start(
        arguments: &[String],
    ) -> anyhow::Result<(Self, ChildStdin, BufReader<ChildStdout>)> {
        let mut command = Command::new(&arguments[0]);
        command
            .args(&arguments[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        disable_prompts(&mut command);
        let mut child = command.spawn().with_context(|| format!("cannot run {}", arguments[0]))?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three were piped")
        };
        let (log_prefix, name) = watch::channel(None);
        let last_lines = tokio::spawn(read_stderr(stderr, name));
        Ok((SshProcess { child, log_prefix, last_lines }, stdin, BufReader::new(stdout)))
    }

    /// Logs subsequent stderr lines, which come from the nodes, with the prefix `host`.
    pub fn set_log_prefix(&self, host: &str) {
        self.log_prefix.send_replace(Some(host.into()));
    }

    /// Waits for ssh to exit, with a timeout. Returns its last stderr lines, or else its exit
    /// status.
    pub async fn wait_for_exit_message(mut self) -> String {
        let Ok(Ok(status)) = timeout(2 * limits::RESPONSE_TIMEOUT, self.child.wait()).await else {
            return "ssh stopped responding".into();
        };
        match timeout(limits::LINGER_TIME, &mut self.last_lines).await {
            Ok(Ok(lines)) if !lines.is_empty() => lines.join(LINE_SEPARATOR),
            _ => format!("ssh {}", sys::describe_exit(status)),
        }
    }
}

impl Drop for SshProcess {
    /// Also kills what ssh, or a wrapper such as `oarsh`, has started.
    fn drop(&mut self) {
        // `id` returns `None` once the child is reaped, so the PID cannot have been reused.
        if let Some(pid) = self.child.id().and_then(|pid| Pid::from_raw(pid as i32)) {
            _ = kill_process_group(pid, Signal::KILL);
        }
    }
}

/// ssh starts a second ssh for a jump host, without `BatchMode`. In a new session, that process has
/// no controlling terminal, so a prompt fails immediately.
#[allow(unsafe_code)]
fn disable_prompts(command: &mut Command) {
    // SAFETY: `setsid` is one system call, which takes no lock and allocates nothing.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
    // Without a terminal, ssh would open an askpass dialog for each host.
    if std::env::var_os("SSH_ASKPASS_REQUIRE").is_none() {
        command.env("SSH_ASKPASS_REQUIRE", "never");
    }
}

async fn read_stderr(stderr: ChildStderr, host: watch::Receiver<Option<String>>) -> Vec<String> {
    let mut stderr = BufReader::new(stderr);
    let mut last_lines = Vec::new();
    while let Some(line) = read_line(&mut stderr).await {
        let Some(line) = banner::normalize_line(line) else { continue };
        if let Some(host) = &*host.borrow() {
            tracing::warn!("{host}: {}", escape_unprintable(&line));
        }
        last_lines.extend((!line.is_empty()).then_some(line));
        last_lines.drain(..last_lines.len().saturating_sub(QUOTED_LINES));
    }
    last_lines
}

pub async fn read_line(stream: &mut BufReader<impl AsyncRead + Unpin>) -> Option<String> {
    let mut line = Vec::new();
    stream.take(limits::MAX_TEXT_BYTES as u64).read_until(b'\n', &mut line).await.ok()?;
    (!line.is_empty()).then(|| String::from_utf8_lossy(&line).trim_end().into())
}
