//! Runs one of the operator's shell commands: `--health`, `--cleanup` or `--on-change`.
//!
//! A hook may hang, print without bound or fail. It has a timeout and an output limit, and is
//! killed when this process exits.

use std::{
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::process::{CommandExt, ExitStatusExt},
    },
    process::{Command, ExitStatus, Stdio},
    time::Duration,
};

use ringleader_core::standing::membership::MemberEntry;
use ringleader_proto::{Id, escape_unprintable};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tokio::{
    net::unix::pipe,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{
    children::{self, Child},
    process_group::ProcessGroup,
};
use crate::{console, standing::leader_change, sys};

/// The output limit of one hook run. A hook that exceeds it is killed.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// The number of trailing output bytes kept for the log.
const OUTPUT_TAIL_BYTES: usize = 2000;
/// The delay before a failed `--cleanup` or `--on-change` is retried.
pub const RETRY_DELAY: Duration = Duration::from_secs(1);
/// The time that a daemon has to leave the hook's process group. After `setsid daemon &`, the shell
/// may exit before the daemon calls `setsid`.
pub const DETACH_TIMEOUT: Duration = Duration::from_millis(500);

/// Returns the environment variables of `--health` and `--on-change`.
pub fn get_leader_variables(
    own_id: &Id,
    leader: Option<&MemberEntry>,
    term: u64,
) -> [(&'static str, String); 4] {
    let (id, address) =
        leader.map(|entry| (entry.id.to_string(), entry.address.to_string())).unwrap_or_default();
    [
        (
            "RINGLEADER_ROLE",
            leader_change::get_role_name(own_id, leader.map(|entry| &entry.id)).into(),
        ),
        ("RINGLEADER_LEADER", id),
        ("RINGLEADER_LEADER_ADDRESS", address),
        ("RINGLEADER_TERM", term.to_string()),
    ]
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hook {
    /// The flag that configured the hook, for error messages.
    pub flag: String,
    pub script: String,
    pub timeout: Duration,
}

/// The result of one run of a hook.
#[derive(Default, Serialize, Deserialize)]
pub struct HookResult {
    /// The error message, which includes the hook's flag, or `None` on success.
    pub failure: Option<String>,
    output: Vec<u8>,
}

impl Hook {
    pub async fn run(&self, variables: &[(&str, String)]) -> HookResult {
        let mut result = HookResult::default();
        let description = match self.run_to_completion(variables, &mut result.output).await {
            Ok(HookOutcome::Exited(status)) if status.success() => return result,
            Ok(HookOutcome::Exited(status)) => sys::describe_exit(status),
            Ok(HookOutcome::OutputLimit) => {
                format!("printed over {MAX_OUTPUT_BYTES} bytes, and was killed")
            }
            Ok(HookOutcome::Timeout) => {
                format!(
                    "did not end within {}, and was killed",
                    console::format_duration(self.timeout)
                )
            }
            Err(error) => format!("could not be started with /bin/sh: {error}"),
        };
        let last_line =
            result.split_lines().pop().map(|line| format!(" ({line})")).unwrap_or_default();
        HookResult { failure: Some(format!("{} {description}{last_line}", self.flag)), ..result }
    }

    async fn run_to_completion(
        &self,
        variables: &[(&str, String)],
        output: &mut Vec<u8>,
    ) -> io::Result<HookOutcome> {
        let (reader, writer) = io::pipe()?;
        let reader = pipe::Receiver::from_owned_fd(reader.into())?;
        // Declared here, so that it is dropped after the kill and after the pipe's write end.
        let _drain_on_drop = DrainOnDrop(Some(reader.as_fd().try_clone_to_owned()?));
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &self.script]);
        // The watchdog has the command's variables. A daemon that inherited the marker would be
        // killed.
        for name in
            ["NOTIFY_SOCKET", "RINGLEADER_LEADER", "RINGLEADER_TERM", super::MARKER_VARIABLE]
        {
            command.env_remove(name);
        }
        command.envs(variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        let _kill_on_close = sys::KillOnClose::for_command(&mut command)?;
        let mut child = Child::spawn(&mut command)?;
        let _kill_on_drop = KillOnDrop(ProcessGroup(child.pid));

        // `command` holds the pipe's write end, so reads never return EOF.
        let (mut output_byte_count, mut buffer, mut status) = (0, [0; 4096], None);
        let deadline = Instant::now() + self.timeout;
        loop {
            tokio::select! {
                biased;
                wait_status = child.wait() => status = Some(ExitStatus::from_raw(wait_status.as_raw())),
                () = sleep_until(deadline) => return Ok(HookOutcome::Timeout),
                readable = reader.readable() => readable?,
            }
            while let Ok(read @ 1..) = read_nonblocking(&reader, &mut buffer, status.is_some()) {
                output.extend(&buffer[..read]);
                output.drain(..output.len().saturating_sub(OUTPUT_TAIL_BYTES));
                output_byte_count += read;
                if output_byte_count > MAX_OUTPUT_BYTES {
                    return Ok(HookOutcome::OutputLimit);
                }
            }
            if let Some(status) = status {
                _ = timeout(DETACH_TIMEOUT, wait_until_empty(ProcessGroup(child.pid))).await;
                return Ok(HookOutcome::Exited(status));
            }
        }
    }
}

enum HookOutcome {
    Exited(ExitStatus),
    OutputLimit,
    Timeout,
}

/// Polls until `group` is empty, because the kernel sends no event when a process leaves a group.
async fn wait_until_empty(group: ProcessGroup) {
    while !group.is_empty() {
        sleep(Duration::from_millis(1)).await;
        children::reap_exited().for_each(drop);
    }
}

/// Reads without blocking. If `has_exited`, bypasses tokio, whose readiness state may be stale.
fn read_nonblocking(
    reader: &pipe::Receiver,
    buffer: &mut [u8],
    has_exited: bool,
) -> io::Result<usize> {
    if has_exited { Ok(rustix::io::read(reader, buffer)?) } else { reader.try_read(buffer) }
}

impl HookResult {
    /// Logs the tail of the hook's output, and returns `failure`.
    pub fn log_output(self) -> Option<String> {
        let lines = self.split_lines();
        // The failure already quotes the last line.
        let line_count = lines.len().saturating_sub(usize::from(self.failure.is_some()));
        lines[..line_count].iter().for_each(|line| tracing::info!("{line}"));
        self.failure
    }

    fn split_lines(&self) -> Vec<String> {
        String::from_utf8_lossy(&self.output).trim().lines().map(escape_unprintable).collect()
    }
}

struct KillOnDrop(ProcessGroup);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        self.0.send_signal(Signal::KILL);
    }
}

/// The read end of a hook's output pipe. A daemon that the hook started may hold the write end, and
/// would get SIGPIPE without a reader. The reader must outlive this process, so it is a child
/// process.
struct DrainOnDrop(Option<OwnedFd>);

impl Drop for DrainOnDrop {
    fn drop(&mut self) {
        let has_writer = |reader: &OwnedFd| rustix::io::read(reader, &mut [0]) != Ok(0);
        if let Some(reader) = self.0.take().filter(has_writer) {
            _ = rustix::io::ioctl_fionbio(&reader, false);
            let mut command = Command::new("/bin/sh");
            command.args(["-c", "exec cat"]).env_clear().current_dir("/").process_group(0);
            _ = command.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        }
    }
}
