//! A user's algorithm: a child process that exchanges one JSON object per line, in turns.
//!
//! A turn is asynchronous, so that the node can serve its links meanwhile. [`Program`] returns
//! [`Wait::Pending`] for each input, and `election.rs` processes the output lines as they arrive.

pub mod deadlock;
mod election;
mod error_text;
mod log;
mod process;
mod protocol;
mod supervisor;
mod turn;

use std::{io, pin::Pin, time::Duration};

use process::Process;
use ringleader_core::election::{Machine, Turn, Wait};
use ringleader_proto::{Id, Side, escape_unprintable};
use tokio::time::{Sleep, sleep};

pub use election::ProgramElection;
pub use supervisor::run_supervisor_if_requested;

/// The destination of a program's stderr.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Logging {
    /// This process's log, line by line.
    Stderr,
    /// The election's events, if tracing is enabled.
    Trace,
}

/// The kinds of exit that a caller may need to distinguish from an ordinary fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExitKind {
    /// A normal exit, with or without a decision.
    Clean,
    /// A timeout or memory exhaustion, which is expensive to retry.
    ResourceExhausted,
}

/// A running program, as the state machine of an election.
pub struct Program {
    process: Process,
    language: error_text::Language,
    logging: Logging,
    timeout: Duration,
    timer: Pin<Box<Sleep>>,
    stage: TimeoutStage,
    /// The message that started this turn, or `None` in the first turn.
    input: Option<(Side, String)>,
    line_count: u64,
    turn_line_count: u32,
    turn_sent_bytes: usize,
    /// `(line_number, destination, body)` of the last sent message.
    last_send: Option<(u64, Side, String)>,
    exit_kind: Option<ExitKind>,
}

/// The state of a turn's timeout. The last two stages diagnose why it expired.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TimeoutStage {
    NotStarted,
    Running,
    StdinClosed,
    Interrupted,
}

impl Machine for Program {
    /// JSON text.
    type Message = String;

    fn start(&mut self, turn: &mut Turn<String>) -> Wait {
        self.process.write_line(&protocol::format_start(
            &turn.me(),
            turn.elect(),
            turn.model(),
            turn.is_woken(),
        ));
        Wait::Pending
    }

    fn receive(&mut self, from: Side, body: String, turn: &mut Turn<String>) -> Wait {
        if self.process.is_stdin_full() {
            return self.fail_turn(turn, "does not read its input, though it writes `wait`".into());
        }
        self.process.write_line(&protocol::format_message(from, &body));
        (self.input, self.turn_line_count, self.stage) =
            (Some((from, body)), 0, TimeoutStage::NotStarted);
        self.turn_sent_bytes = 0;
        Wait::Pending
    }
}

impl Program {
    /// Starts `command`. `timeout` applies to each turn.
    pub fn spawn(command: &str, timeout: Duration, logging: Logging) -> io::Result<Self> {
        Ok(Program {
            process: Process::spawn(command)?,
            language: error_text::Language::from_command(command),
            logging,
            timeout,
            timer: Box::pin(sleep(timeout)),
            stage: TimeoutStage::NotStarted,
            input: None,
            line_count: 0,
            turn_line_count: 0,
            turn_sent_bytes: 0,
            last_send: None,
            exit_kind: None,
        })
    }

    /// How the program exited, or `None` if it is running or had an ordinary fault.
    pub fn exit_kind(&self) -> Option<ExitKind> {
        self.exit_kind
    }

    /// Returns the new stderr lines for the trace, and also logs them under [`Logging::Stderr`].
    fn forward_log(&mut self, own_id: &Id) -> Vec<String> {
        let lines = self.process.log.take_lines();
        if self.logging == Logging::Stderr {
            lines.iter().for_each(|line| {
                tracing::info!("node {own_id} logs: {}", escape_unprintable(line))
            });
        }
        lines
    }

    fn describe_context(&self) -> String {
        match &self.input {
            Some((from, body)) => {
                format!("after receiving {} from {from}", error_text::truncate_excerpt(body))
            }
            None => "at its start".into(),
        }
    }

    /// Describes the last sent message, for an error message.
    pub fn describe_last_send(&self) -> String {
        let describe =
            |(line, to, body): &_| format!("{body} to {to} in line {line} of its output");
        self.last_send.as_ref().map(describe).unwrap_or_default()
    }

    fn fail_turn(&mut self, turn: &mut Turn<String>, fault: String) -> Wait {
        self.process.log.flush_partial_line();
        let separator = if fault.ends_with('?') { "" } else { "." };
        match self.process.log.format_tail().as_str() {
            "" => turn.fail(fault),
            tail => turn.fail(format_args!("{fault}{separator} Its stderr ends: {tail}")),
        }
    }
}
