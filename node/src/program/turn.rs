//! One turn of a program: the handling of each output line, and of the turn's timeout.

use std::task::{Context, Poll, ready};

use ringleader_core::election::{Message, Turn, Wait};
use ringleader_proto::event::Event;
use tokio::time::Instant;

use super::{
    ExitKind, Logging, Program, TimeoutStage,
    error_text::{self, HangCause},
    process::Received,
    protocol::{self, Output},
    supervisor::Notice,
};
use crate::limits;

impl Program {
    /// Handles one output line or the timeout. Returns the resulting wait state.
    pub(super) fn poll_step(&mut self, cx: &mut Context, turn: &mut Turn<String>) -> Poll<Wait> {
        let received = self.process.poll_output(cx);
        if let Poll::Ready(Received::Notice(_) | Received::End) = received {
            self.process.log.flush_partial_line();
        }
        for text in self.forward_log(&turn.me()) {
            turn.record_event(|| Event::Printed { text, in_log: self.logging == Logging::Stderr });
        }
        let hang_cause = match (received, self.stage) {
            (Poll::Pending, _) => ready!(self.poll_timer(cx)),
            (Poll::Ready(received), TimeoutStage::NotStarted | TimeoutStage::Running) => {
                let wait = self.handle_output(received, turn);
                return Poll::Ready(wait.unwrap_or_else(|fault| self.fail_turn(turn, fault)));
            }
            // Skip the empty line that the supervisor writes before a notice.
            (Poll::Ready(Received::Line(line)), _) if line.is_empty() && self.try_count_line() => {
                return Poll::Ready(Wait::Pending);
            }
            (Poll::Ready(Received::Notice(_)), TimeoutStage::StdinClosed) => HangCause::NoWait,
            (Poll::Ready(_), TimeoutStage::StdinClosed) => HangCause::NoFlush,
            (Poll::Ready(_), TimeoutStage::Interrupted) => HangCause::Busy,
        };
        self.exit_kind = Some(ExitKind::ResourceExhausted);
        let fault = error_text::describe_hang(
            hang_cause,
            self.timeout,
            &self.describe_context(),
            self.line_count,
            self.language,
        );
        Poll::Ready(self.fail_turn(turn, fault))
    }

    /// After the timeout, closes stdin to test whether the program was blocked on a read. If it was
    /// not, sends SIGINT, which makes many interpreters print the current source line.
    fn poll_timer(&mut self, cx: &mut Context) -> Poll<HangCause> {
        while self.stage == TimeoutStage::NotStarted || self.timer.as_mut().poll(cx).is_ready() {
            let (stage, duration) = match self.stage {
                TimeoutStage::NotStarted => (TimeoutStage::Running, self.timeout),
                TimeoutStage::Running if !self.process.stdout_buffer().is_empty() => {
                    return Poll::Ready(HangCause::NoNewline);
                }
                TimeoutStage::Running => {
                    self.process.close_stdin();
                    (TimeoutStage::StdinClosed, limits::PROGRAM_DIAGNOSIS_TIMEOUT)
                }
                TimeoutStage::StdinClosed => {
                    self.process.interrupt();
                    (TimeoutStage::Interrupted, limits::PROGRAM_DIAGNOSIS_TIMEOUT)
                }
                TimeoutStage::Interrupted => return Poll::Ready(HangCause::Busy),
            };
            self.stage = stage;
            self.timer.as_mut().reset(Instant::now() + duration);
        }
        Poll::Pending
    }

    fn handle_output(
        &mut self,
        received: Received,
        turn: &mut Turn<String>,
    ) -> Result<Wait, String> {
        let line_number = self.line_count + 1;
        let line = match received {
            Received::Line(line) => line,
            Received::TooLong(prefix) => {
                let problem = format!("is over {} KiB long", limits::PROGRAM_LINE_BYTES >> 10);
                return Err(error_text::describe_bad_line(line_number, &prefix, &problem));
            }
            Received::Notice(Notice::Exited(0)) => return self.handle_clean_exit(turn),
            Received::Notice(Notice::Exited(status)) => return Err(self.handle_crash(status)),
            // Only SIGKILL prevents the supervisor from reporting the exit status first.
            Received::Notice(Notice::Orphan(_)) | Received::End => {
                return Err(self.handle_crash(libc::SIGKILL));
            }
        };
        self.line_count = line_number;
        if !self.try_count_line() {
            return Err(error_text::describe_flood(&self.describe_context(), line_number, &line));
        }
        if line.trim_ascii().is_empty() {
            return Ok(Wait::Pending);
        }
        match protocol::parse_line(&line, &turn.me(), turn.model().seed.is_some()) {
            Err(problem) => {
                return Err(error_text::describe_bad_line(line_number, &line, &problem));
            }
            Ok(Output::Send { to, body }) => {
                self.last_send = Some((line_number, to, error_text::truncate_excerpt(&body)));
                self.turn_sent_bytes += body.count_metered_bytes();
                turn.send(to, body);
                self.check_sent_bytes(turn)?;
            }
            Ok(Output::Decide(decision)) => turn.record_decision(decision),
            Ok(Output::Show { variables, passive, phase }) => {
                if let Some(phase) = phase {
                    // A program may number phases from 0, but phase 0 means no phase here.
                    turn.enter_phase(phase + 1);
                }
                turn.record_event(|| Event::Showed { variables, passive });
            }
            Ok(Output::Finish) => return self.handle_clean_exit(turn),
            Ok(Output::Wait(from)) => {
                return self
                    .check_no_output_after_wait()
                    .map(|()| from.map_or(Wait::Either, Wait::On));
            }
        }
        Ok(Wait::Pending)
    }

    fn check_sent_bytes(&self, turn: &Turn<String>) -> Result<(), String> {
        if self.turn_sent_bytes > limits::PROGRAM_TURN_BYTES {
            Err(error_text::describe_oversized_turn(&self.describe_context(), self.line_count))
        } else if turn.unread_bytes().is_some_and(|bytes| bytes > limits::SIMULATED_UNREAD_BYTES) {
            Err(error_text::describe_congested_ring(&self.describe_context(), self.line_count))
        } else {
            Ok(())
        }
    }

    fn handle_clean_exit(&mut self, turn: &Turn<String>) -> Result<Wait, String> {
        self.exit_kind = Some(ExitKind::Clean);
        let undecided = || format!("exited without deciding, {}", self.describe_context());
        turn.has_decided().then_some(Wait::Finished).ok_or_else(undecided)
    }

    fn handle_crash(&mut self, status: i32) -> String {
        let out_of_memory = error_text::is_out_of_memory(status, &self.process.log.format_tail());
        self.exit_kind = out_of_memory.then_some(ExitKind::ResourceExhausted);
        error_text::describe_crash(status, &self.describe_context(), out_of_memory)
    }

    /// Output after a `wait` would be misread as the response to the next input.
    fn check_no_output_after_wait(&self) -> Result<(), String> {
        let mut remaining_lines =
            (self.line_count + 1..).zip(self.process.stdout_buffer().split(|&byte| byte == b'\n'));
        // A NUL starts a supervisor notice, which the next turn handles.
        match remaining_lines.find(|(_, line)| !matches!(line.trim_ascii(), [] | [0, ..])) {
            None => Ok(()),
            Some((line_number, line)) => {
                let problem = "follows a `wait`. After one `wait`, a program must read a line";
                Err(error_text::describe_bad_line(line_number, line, problem))
            }
        }
    }

    fn try_count_line(&mut self) -> bool {
        self.turn_line_count += 1;
        self.turn_line_count <= limits::PROGRAM_TURN_LINES
    }
}
