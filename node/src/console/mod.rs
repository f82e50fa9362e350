//! Standard output, standard error and the exit code, for both binaries.

mod log;
mod queue;

use std::{
    fmt::Display,
    io::{self, Write},
    sync::OnceLock,
    time::Duration,
};

pub use log::init_logging;
use queue::Queue;

use crate::limits;

/// The queues of stdout and stderr. Set by [`enable_nonblocking_output`].
static QUEUES: OnceLock<[Queue; 2]> = OnceLock::new();

/// The exit code for a failed or incorrect election.
pub const FAILED: u8 = 1;
/// The exit code for invalid usage or input.
pub const BAD_INPUT: u8 = 2;

/// Makes [`eprint()`] and [`print()`] non-blocking, even if the reader of the stream stalls.
pub fn enable_nonblocking_output() -> io::Result<()> {
    _ = QUEUES.set([Queue::spawn(io::stdout())?, Queue::spawn(io::stderr())?]);
    Ok(())
}

/// Writes `line` to stderr in a single write. Diagnostics use `tracing` instead.
pub fn eprint(line: impl Display) {
    let line = format!("{line}\n");
    match QUEUES.get() {
        Some([_, stderr]) => stderr.push(line),
        // A failed write to stderr cannot be reported.
        None => _ = io::stderr().write_all(line.as_bytes()),
    }
}

/// Writes `text` to stdout. Ignores a broken pipe, as caused by `head`.
pub fn print(text: impl Display) -> io::Result<()> {
    if let Some([stdout, _]) = QUEUES.get() {
        stdout.push(format!("{text}\n"));
        return Ok(());
    }
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    match writeln!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => {
            result.map_err(|error| io::Error::new(error.kind(), format!("cannot print: {error}")))
        }
    }
}

/// Formats `value` as one line of JSON if `json` is set, and otherwise as text.
pub fn format_line(value: &(impl serde::Serialize + Display), json: bool) -> String {
    if json {
        serde_json::to_string(value).expect("plain data always serialises")
    } else {
        value.to_string()
    }
}

/// Exits the process with the exit code in `result`. An `Err` maps to [`BAD_INPUT`]: a failed
/// election is an `Ok` result and has already been printed.
pub fn exit(result: anyhow::Result<u8>) -> ! {
    let code = result.unwrap_or_else(|error| {
        eprint(format_args!(
            "error: {}",
            ringleader_proto::escape_unprintable(&format!("{error:#}"))
        ));
        BAD_INPUT
    });
    QUEUES.get().into_iter().flatten().for_each(|queue| queue.drain(limits::LINGER_TIME));
    std::process::exit(code.into())
}

/// Runs `future` on a single-threaded runtime.
pub fn block_on<T>(future: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    run_on_new_runtime(future)?
}

/// Like [`block_on`], for any output. The error is that of creating the runtime.
pub(crate) fn run_on_new_runtime<T>(future: impl Future<Output = T>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let output = runtime.block_on(future);
    // A blocked name lookup must not delay the exit.
    runtime.shutdown_background();
    Ok(output)
}

/// Formats `duration` in command-line syntax: `10s`.
pub fn format_duration(duration: Duration) -> impl Display {
    humantime::format_duration(duration)
}
