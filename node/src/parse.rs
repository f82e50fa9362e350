//! Parsers for user input: durations, key files and line-based files.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::bail;
use ringleader_proto::Key;

use crate::{console, limits};

/// Why the file at a path cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// An operating system error.
    #[error("cannot read {0}: {1}")]
    Io(PathBuf, io::Error),
    /// The file has more than this many bytes.
    #[error("{0} is over the limit of {size}", size = format_size(*.1))]
    TooLarge(PathBuf, u64),
    /// The line with this number is not UTF-8.
    #[error("{0}: line {1} is not UTF-8 text; save the file as UTF-8")]
    NotUtf8(PathBuf, usize),
    /// The file does not contain a key.
    #[error("{0} is not a key: `launcher keygen FILE` makes one")]
    NotKey(PathBuf),
}

/// Reads a UTF-8 file of up to [`limits::FILE_BYTES`], without its byte-order mark.
pub fn read_text(path: &Path) -> Result<String, ReadError> {
    read_with_limit(path, limits::FILE_BYTES)
}

/// Reads a UTF-8 file of up to `max_bytes`, without its byte-order mark.
pub fn read_with_limit(path: &Path, max_bytes: u64) -> Result<String, ReadError> {
    let io_error = |error| ReadError::Io(path.into(), error);
    let check_size = |byte_count: u64| {
        if byte_count > max_bytes {
            Err(ReadError::TooLarge(path.into(), max_bytes))
        } else {
            Ok(())
        }
    };
    let file = File::open(path).map_err(io_error)?;
    let reported_size = file.metadata().map_err(io_error)?.len();
    check_size(reported_size)?;
    // A pipe or a device reports a size of 0, so the read is limited too.
    let mut bytes = Vec::with_capacity(reported_size as usize);
    file.take(max_bytes + 1).read_to_end(&mut bytes).map_err(io_error)?;
    check_size(bytes.len() as u64)?;
    let mut text = String::from_utf8(bytes).map_err(|error| {
        let valid_bytes = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid_bytes.split(|&byte| byte == b'\n').count();
        ReadError::NotUtf8(path.into(), line)
    })?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

/// Formats `byte_count`, which must be a whole number of KiB or MiB.
pub fn format_size(byte_count: u64) -> String {
    match byte_count >> 20 {
        0 => format!("{} KiB", byte_count >> 10),
        mebibytes => format!("{mebibytes} MiB"),
    }
}

/// Returns each line of `text` with its number, for any style of line ending.
pub fn split_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.split('\r')))
}

/// Returns each non-blank line of `text` with its number, trimmed and without its `#` comment.
pub fn split_content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    split_lines(text)
        .map(|(number, line)| (number, line.split('#').next().unwrap_or_default().trim()))
        .filter(|(_, line)| !line.is_empty())
}

/// Rejects a line over [`limits::FILE_LINE_BYTES`]. Call it before collecting a line's fields,
/// which use many times the memory of their text.
pub fn check_line_lengths(text: &str) -> anyhow::Result<()> {
    let max_bytes = limits::FILE_LINE_BYTES;
    match split_lines(text).find(|(_, line)| line.len() > max_bytes) {
        Some((number, _)) => {
            bail!("line {number} is over the limit of {}", format_size(max_bytes as u64))
        }
        None => Ok(()),
    }
}

/// Removes the double quotes that a spreadsheet puts around a field.
pub fn strip_quotes(field: &str) -> &str {
    field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(field)
}

/// Reads a key file.
pub fn read_key(path: &Path) -> Result<Key, ReadError> {
    Key::from_hex(read_with_limit(path, limits::KEY_FILE_BYTES)?.trim())
        .ok_or_else(|| ReadError::NotKey(path.into()))
}

/// Parses a duration with a unit, such as `5ms`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(duration) if duration <= limits::MAX_DURATION => Ok(duration),
        Ok(_) => Err(format!(
            "the longest duration is {}",
            console::format_duration(limits::MAX_DURATION)
        )),
        Err(_) => Err("expected a number with a unit, such as 250us, 5ms or 30s".into()),
    }
}

/// Parses a non-zero duration.
pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?)
        .filter(|timeout| !timeout.is_zero())
        .ok_or("it must be above zero".into())
}
