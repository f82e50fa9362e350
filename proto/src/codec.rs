//! Frame encoding and decoding. A frame is a two-byte big-endian length, followed by the payload.
//!
//! This is the only module that uses bincode.

use bincode::config::{self, Config};
use serde::{Deserialize, Serialize};

use crate::limits;

/// The size of a frame's length prefix.
pub const HEADER_BYTES: usize = 2;

/// An error in decoding a frame.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodecError {
    /// The length prefix exceeds the reader's limit.
    #[error("a frame of {size} bytes is over the limit of {limit}")]
    Oversized {
        /// The value of the length prefix.
        size: usize,
        /// The maximum payload size that the reader accepts.
        limit: usize,
    },
    /// This many bytes remain after the decoded value.
    #[error("a frame has {0} trailing bytes")]
    Trailing(usize),
    /// The bytes do not encode a value of the expected type.
    #[error("a frame is malformed ({0})")]
    Malformed(String),
}

fn build_bincode_config() -> impl Config {
    // Without a limit, bincode allocates the length in any string's prefix. It counts a one-byte
    // integer as up to eight bytes towards the limit.
    config::standard().with_limit::<{ 8 * limits::FRAME_BYTES }>()
}

/// Appends the encoding of `value` to `out`, without a length prefix.
#[inline]
pub fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    bincode::serde::encode_into_std_write(value, out, build_bincode_config())
        .expect("wire types always serialise, and writing to a Vec cannot fail");
}

/// Decodes a value that must consume all of `bytes`.
#[inline]
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, CodecError> {
    match bincode::serde::borrow_decode_from_slice(bytes, build_bincode_config()) {
        Ok((value, consumed)) if consumed == bytes.len() => Ok(value),
        Ok((_, consumed)) => Err(CodecError::Trailing(bytes.len() - consumed)),
        Err(error) => Err(CodecError::Malformed(error.to_string())),
    }
}

/// Appends `value` to `out` as one frame.
///
/// # Panics
/// If the payload exceeds `u16::MAX` bytes. Callers truncate text and limit user messages first.
#[inline]
pub fn frame(value: &impl Serialize, out: &mut Vec<u8>) {
    write_frame_with(out, |out| encode(value, out));
}

/// Appends one frame to `out`. `write` appends its payload.
#[inline]
pub fn write_frame_with(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let header_offset = out.len();
    out.extend_from_slice(&[0; HEADER_BYTES]);
    write(out);
    let size = u16::try_from(out.len() - header_offset - HEADER_BYTES)
        .expect("the payload size fits in u16");
    out[header_offset..header_offset + HEADER_BYTES].copy_from_slice(&size.to_be_bytes());
}

/// Returns the payload of the first frame in `bytes`, or `None` if that frame is incomplete.
#[inline]
pub fn first_payload(bytes: &[u8], limit: usize) -> Result<Option<&[u8]>, CodecError> {
    let Some((header, rest)) = bytes.split_first_chunk::<HEADER_BYTES>() else { return Ok(None) };
    match usize::from(u16::from_be_bytes(*header)) {
        size if size > limit => Err(CodecError::Oversized { size, limit }),
        size => Ok(rest.get(..size)),
    }
}
