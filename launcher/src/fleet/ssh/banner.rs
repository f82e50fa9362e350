//! Detects a server that closes the connection before sending its banner, as a busy sshd does.
//!
//! OpenSSH 9.5 and later log that event only at `LogLevel VERBOSE`. Their default message also
//! follows a failed login, which must not be retried. So tracing is enabled for the one function in
//! ssh that reads the banner.

/// Makes OpenSSH 8.5 and later log that function at any `LogLevel`.
pub const TRACE_OPTION: &str = "LogVerbose=kex.c:kex_exchange_identification():*";
const TRACE_PREFIX: &str = "kex.c:kex_exchange_identification():";
/// Follows `kex` or `ssh` at the start of the error. Older clients print it without tracing.
pub const NO_BANNER: &str = "_exchange_identification";

/// Converts a line of ssh's stderr to its untraced form. Returns `None` for a debug trace.
pub fn normalize_line(line: String) -> Option<String> {
    let without_level = line.strip_prefix("debug1: ");
    let trace = without_level.unwrap_or(&line).strip_prefix(TRACE_PREFIX);
    let Some((_, message)) = trace.and_then(|trace| trace.split_once("): ")) else {
        return Some(line);
    };
    if starts_with_any(message, &["Connection closed", "read: ", "write: "]) {
        Some(format!("kex{NO_BANNER}: {message}"))
    } else {
        without_level.is_none().then(|| message.into())
    }
}

/// A jump host that refuses the login prints its reason first. A busy server prints none.
pub fn is_server_busy<'a>(stderr_lines: impl IntoIterator<Item = &'a str>) -> bool {
    let notices =
        ["debug", "Warning: Permanently added", "Connection closed by ", "Connection reset by "];
    let first_error = stderr_lines.into_iter().find(|line| !starts_with_any(line, &notices));
    let function = first_error.and_then(|line| line.split(':').next());
    function.is_some_and(|function| function.ends_with(NO_BANNER))
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}
