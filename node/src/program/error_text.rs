//! Error messages about a user's program. Each is printed after the node's ID.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus, time::Duration};

use ringleader_proto::truncate_chars;

use super::supervisor;
use crate::{console, limits, sys};

/// The maximum number of characters quoted from one line.
const EXCERPT_CHARS: usize = 160;

/// A program's language, inferred from its command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    Java,
    JavaScript,
    /// For example a compiled program or a wrapper script.
    Unknown,
}

impl Language {
    pub fn from_command(command: &str) -> Language {
        let detect_language = |word: &str| {
            let name = word.trim_matches(['"', '\'']).rsplit('/').next()?;
            let name = name
                .trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
            match name.rsplit('.').next()? {
                "python" | "pypy" | "py" => Some(Language::Python),
                "java" | "jar" => Some(Language::Java),
                "node" | "nodejs" | "js" | "mjs" => Some(Language::JavaScript),
                _ => None,
            }
        };
        command.split_whitespace().find_map(detect_language).unwrap_or(Language::Unknown)
    }

    fn get_flush_hint(self) -> &'static str {
        match self {
            Language::Python => "in Python, print(..., flush=True)",
            Language::Java => "in Java, call flush() on your writer",
            Language::JavaScript => "in JavaScript, write with fs.writeSync(1, ...)",
            Language::Unknown => "flush it after each turn, as fflush(stdout) does in C",
        }
    }
}

pub fn truncate_excerpt(text: &str) -> String {
    truncate_chars(text.trim(), EXCERPT_CHARS, "…")
}

/// `problem` is a predicate, such as "is not JSON".
pub fn describe_bad_line(line_number: u64, line: &[u8], problem: &str) -> String {
    let line = truncate_excerpt(&String::from_utf8_lossy(line));
    format!("broke the protocol: line {line_number} of its output, `{line}`, {problem}")
}

/// Returns whether the wait `status` or the stderr `log` indicates memory exhaustion.
pub fn is_out_of_memory(status: i32, log: &str) -> bool {
    let log = log.to_lowercase();
    let patterns =
        ["memoryerror", "out of memory", "bad_alloc", "cannot allocate", "allocation of"];
    ExitStatus::from_raw(status).signal() == Some(libc::SIGKILL)
        || patterns.iter().any(|pattern| log.contains(pattern))
}

/// `context` is a phrase such as "after receiving 5 from prev".
pub fn describe_crash(status: i32, context: &str, out_of_memory: bool) -> String {
    let status = ExitStatus::from_raw(status);
    let cause = match status.code() {
        Some(127) => ". The command was not found. For a file of your own, put its interpreter or ./ before its name".into(),
        Some(126) => ". The file cannot be run: put its interpreter before its name".into(),
        _ if out_of_memory => format!(
            ". It may have run out of memory: the limit is {} MiB",
            supervisor::get_memory_limit() >> 20
        ),
        _ if status.signal() == Some(libc::SIGSEGV) => {
            ". That is often a bad pointer or index, or endless recursion".into()
        }
        _ => String::new(),
    };
    format!("crashed {context}: its program {}{cause}", sys::describe_exit(status))
}

/// The diagnosed reason why a program did not end its turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HangCause {
    /// It wrote an incomplete line.
    NoNewline,
    /// Its output arrived only after its stdin was closed.
    NoFlush,
    /// It exited when its stdin was closed, so it was blocked on a read.
    NoWait,
    Busy,
}

pub fn describe_hang(
    hang_cause: HangCause,
    timeout: Duration,
    context: &str,
    line_count: u64,
    language: Language,
) -> String {
    let cause = match hang_cause {
        HangCause::NoNewline => "Its last line has no newline, or was not flushed whole",
        HangCause::NoFlush => &format!(
            "It seems not to flush stdout, since its lines came only after its stdin was closed: {}",
            language.get_flush_hint()
        ),
        HangCause::NoWait => {
            r#"It seems to read its next input without first writing {"type":"wait"}"#
        }
        HangCause::Busy => "It may be in an endless loop, or asleep, or need a longer --timeout",
    };
    let (timeout, line) = (console::format_duration(timeout), line_count + 1);
    format!("hung {context}: line {line} of its output did not come within {timeout}. {cause}")
}

pub fn describe_flood(context: &str, line_number: u64, line: &[u8]) -> String {
    format!(
        "floods the ring {context}: it wrote over {} lines with no `wait`, up to line {line_number} of its \
         output, `{}`. Is there a loop that sends and never receives?",
        limits::PROGRAM_TURN_LINES,
        truncate_excerpt(&String::from_utf8_lossy(line)),
    )
}

pub fn describe_oversized_turn(context: &str, line_number: u64) -> String {
    format!(
        "floods the ring {context}: it sent over {} MiB of messages with no `wait`, up to line \
         {line_number} of its output. Is there a loop that sends and never receives?",
        limits::PROGRAM_TURN_BYTES >> 20,
    )
}

pub fn describe_congested_ring(context: &str, line_number: u64) -> String {
    format!(
        "floods the ring {context}: with line {line_number} of its output, the ring holds over {} MiB \
         of unread messages. Do the nodes send more messages than they receive?",
        limits::SIMULATED_UNREAD_BYTES >> 20,
    )
}

pub fn describe_orphan(name: &str) -> String {
    format!(
        "left a child process behind, `{}`, which has been killed. A program must wait for the \
         processes that it starts",
        truncate_excerpt(name)
    )
}

pub fn describe_exit_timeout(timeout: Duration) -> String {
    format!(
        "did not exit within {} of the end of the election. A program must exit when its stdin \
         closes",
        console::format_duration(timeout)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn language_is_detected_from_command() {
        for (command, language) in [
            ("/usr/bin/python3.11 -u mine", Language::Python),
            ("cd week3 && './my ring.py'", Language::Python),
            ("java -cp python Mine", Language::Java),
            ("node mine.js", Language::JavaScript),
            ("./python/mine", Language::Unknown),
        ] {
            assert_eq!(Language::from_command(command), language, "{command}");
        }
    }
}
