//! A running program's three pipes. All I/O is non-blocking, and all buffers are bounded.

use std::{
    io,
    task::{Context, Poll, ready},
};

use rustix::process::Signal;
use tokio::net::unix::pipe::{Receiver, Sender};

use super::{
    log::Log,
    supervisor::{Notice, Supervisor},
};
use crate::limits;

const READ_BYTES: usize = 4096;
/// The number of reads that drain a full pipe.
const READS_PER_PIPE: usize = 16;

pub enum Received {
    Line(Vec<u8>),
    /// The prefix of a line that exceeds [`limits::PROGRAM_LINE_BYTES`].
    TooLong(Vec<u8>),
    Notice(Notice),
    /// The supervisor and all processes of the program have exited.
    End,
}

pub struct Process {
    stdout: Receiver,
    /// Dropped after `stdout`, whose closing stops the supervisor, and before `stdin`, whose
    /// closing the program would observe.
    supervisor: Supervisor,
    stdin: Option<Sender>,
    stderr: Receiver,
    stdin_buffer: Vec<u8>,
    stdout_buffer: Vec<u8>,
    pub log: Log,
}

impl Process {
    pub fn spawn(command: &str) -> io::Result<Self> {
        // An early return drops these in reverse order, so `stdout` is again dropped first.
        let (supervisor, stdin, stdout, stderr) = Supervisor::spawn(command)?;
        Ok(Process {
            stdout: Receiver::from_owned_fd(stdout.into())?,
            stdin: Some(Sender::from_owned_fd(stdin.into())?),
            stderr: Receiver::from_owned_fd(stderr.into())?,
            supervisor,
            stdin_buffer: Vec::new(),
            stdout_buffer: Vec::new(),
            log: Log::default(),
        })
    }

    pub fn write_line(&mut self, line: &str) {
        self.stdin_buffer.extend_from_slice(line.as_bytes());
        // Write directly: tokio may not have registered a new pipe as writable yet.
        if let Some(Ok(written)) =
            self.stdin.as_ref().map(|stdin| rustix::io::write(stdin, &self.stdin_buffer))
        {
            self.stdin_buffer.drain(..written);
        }
    }

    /// Returns whether the stdin pipe is full of unread input.
    pub fn is_stdin_full(&self) -> bool {
        !self.stdin_buffer.is_empty()
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Sends SIGINT to the program.
    pub fn interrupt(&self) {
        self.supervisor.send_signal(Signal::INT);
    }

    /// The stdout bytes after the last returned line.
    pub fn stdout_buffer(&self) -> &[u8] {
        &self.stdout_buffer
    }

    /// Polls for the next stdout line. All stderr output that preceded it is in `log` on return.
    pub fn poll_output(&mut self, cx: &mut Context) -> Poll<Received> {
        loop {
            let end = self.stdout_buffer.iter().position(|&byte| byte == b'\n');
            if end.unwrap_or(self.stdout_buffer.len()) > limits::PROGRAM_LINE_BYTES {
                return Poll::Ready(Received::TooLong(std::mem::take(&mut self.stdout_buffer)));
            }
            if let Some(end) = end {
                let mut line: Vec<u8> = self.stdout_buffer.drain(..=end).collect();
                line.pop();
                return Poll::Ready(
                    Notice::parse(&line).map_or(Received::Line(line), Received::Notice),
                );
            }
            self.poll_write(cx);
            let mut bytes = [0; READ_BYTES];
            let Poll::Ready(byte_count) = poll_read(&self.stdout, cx, &mut bytes) else {
                // Read once per poll, so that excessive logging cannot starve the node.
                if let Poll::Ready(byte_count @ 1..) = poll_read(&self.stderr, cx, &mut bytes) {
                    self.log.append_bytes(&bytes[..byte_count]);
                    cx.waker().wake_by_ref();
                }
                return Poll::Pending;
            };
            self.stdout_buffer.extend_from_slice(&bytes[..byte_count]);
            for _ in 0..READS_PER_PIPE {
                let Ok(byte_count @ 1..) = rustix::io::read(&self.stderr, &mut bytes) else {
                    break;
                };
                self.log.append_bytes(&bytes[..byte_count]);
            }
            if byte_count == 0 {
                return Poll::Ready(Received::End);
            }
        }
    }

    fn poll_write(&mut self, cx: &mut Context) {
        while let Some(stdin) = self.stdin.as_ref().filter(|_| !self.stdin_buffer.is_empty())
            && stdin.poll_write_ready(cx).is_ready()
        {
            match stdin.try_write(&self.stdin_buffer) {
                Ok(written) => _ = self.stdin_buffer.drain(..written),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(_) => self.stdin_buffer.clear(),
            }
        }
    }
}

/// Returns 0 if `pipe` is closed.
fn poll_read(pipe: &Receiver, cx: &mut Context, bytes: &mut [u8]) -> Poll<usize> {
    loop {
        match ready!(pipe.poll_read_ready(cx)).and_then(|()| pipe.try_read(bytes)) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            result => return Poll::Ready(result.unwrap_or(0)),
        }
    }
}
