//! Buffers a program's stderr: the lines to forward, and the last few to quote in a failure.

use std::collections::VecDeque;

use super::error_text::truncate_excerpt;
use crate::limits;

/// Enough for the location, source line and error at the end of a Python traceback.
const QUOTED_LINES: usize = 3;

#[derive(Default)]
pub struct Log {
    partial: Vec<u8>,
    line_count: usize,
    pending_lines: Vec<String>,
    recent_lines: VecDeque<String>,
}

impl Log {
    pub fn append_bytes(&mut self, bytes: &[u8]) {
        for chunk in bytes.split_inclusive(|&byte| byte == b'\n') {
            let remaining_bytes = limits::MAX_TEXT_BYTES.saturating_sub(self.partial.len());
            self.partial.extend_from_slice(&chunk[..chunk.len().min(remaining_bytes)]);
            if chunk.ends_with(b"\n") {
                self.flush_partial_line();
            }
        }
    }

    /// Treats the buffered bytes as a complete line, even without a newline.
    pub fn flush_partial_line(&mut self) {
        let line = String::from_utf8_lossy(&self.partial).trim_end().replace('\t', "    ");
        self.partial.clear();
        // Requiring an alphanumeric character skips the caret lines of a traceback.
        if line.chars().any(char::is_alphanumeric) && !self.is_outer_frame(&line) {
            if self.recent_lines.len() == QUOTED_LINES {
                self.recent_lines.pop_front();
            }
            self.recent_lines.push_back(truncate_excerpt(&line));
        }
        if line.is_empty() || self.line_count > limits::PROGRAM_LOG_LINES {
            return;
        }
        self.line_count += 1;
        self.pending_lines.push(if self.line_count > limits::PROGRAM_LOG_LINES {
            format!("(the log is cut after {} lines)", limits::PROGRAM_LOG_LINES)
        } else {
            line
        });
    }

    /// Java and JavaScript print the error, then the stack from the innermost frame. Only the
    /// innermost frame outside the runtime and the helper library is quoted.
    fn is_outer_frame(&self, line: &str) -> bool {
        let is_frame = |line: &str| line.starts_with("at ") && line.contains(':');
        let libraries = ["java.base/", "Ring.java:", "node:", "/ring.js:"];
        let follows_frame = self.recent_lines.back().is_some_and(|previous| is_frame(previous));
        let is_in_library = libraries.iter().any(|library| line.contains(library));
        line.starts_with("Node.js v")
            || line.starts_with(' ') && is_frame(line.trim()) && (follows_frame || is_in_library)
    }

    /// Returns the lines added since the last call.
    pub fn take_lines(&mut self) -> Vec<String> {
        std::mem::take(&mut self.pending_lines)
    }

    /// Joins the most recent lines. Returns an empty string if there are none.
    pub fn format_tail(&self) -> String {
        self.recent_lines.iter().map(String::as_str).collect::<Vec<_>>().join(" | ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn log_tail_keeps_error_message_and_innermost_user_stack_frame() {
        let mut log = Log::default();
        log.append_bytes(b"Exception: no\n\tat java.base/java.util.List.get(List.java:1)\n");
        log.append_bytes(
            b"\tat Mine.c(Mine.java:9)\n\tat Mine.b(Mine.java:5)\n\tat Mine.a(Mine.java:2)\n",
        );
        assert_eq!(log.format_tail(), "Exception: no | at Mine.c(Mine.java:9)");
    }

    #[test]
    fn tail_is_kept_after_log_is_truncated() {
        let mut log = Log::default();
        log.append_bytes(&b"noise\n".repeat(5000));
        log.append_bytes(&[b'x'; 1 << 20]);
        log.append_bytes(b"\n  File \"a.py\", line 3\n    1 / 0\n    ~~^~~\nZeroDiv");
        log.append_bytes(b"isionError\r\n");
        assert_eq!(log.take_lines().len(), limits::PROGRAM_LOG_LINES + 1);
        assert_eq!(log.format_tail(), "File \"a.py\", line 3 | 1 / 0 | ZeroDivisionError");
    }
}
