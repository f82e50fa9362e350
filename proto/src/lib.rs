//! The values and frames that Ringleader's nodes send to each other and to a launcher.
//!
//! This crate does no I/O and depends on no algorithm. `docs/wire-format.md` specifies the
//! encoding.
//!
//! # Tutorial
//!
//! Each node has an [`Id`], which is an integer or a name. [`Elect`] selects the winner.
//!
//! ```
//! use ringleader_proto::{Elect, Id, check_ring};
//!
//! let ids: Vec<Id> = vec!["5".parse()?, "2".parse()?, "10".parse()?];
//! check_ring(&ids)?;
//! assert_eq!(Elect::Max.winner(&ids), Some(&Id::from(10u64)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Neighbours exchange [`link::LinkFrame`]s. [`codec`] encodes a value as a frame, and extracts a
//! complete frame from a receive buffer.
//!
//! ```
//! use ringleader_proto::{codec, limits::FRAME_BYTES, link::LinkFrame};
//!
//! let message = LinkFrame::Message { hops: 1, body: b"hello" };
//! let mut bytes = Vec::new();
//! codec::frame(&message, &mut bytes);
//!
//! assert_eq!(codec::first_payload(&bytes[..4], FRAME_BYTES)?, None);
//! let payload = codec::first_payload(&bytes, FRAME_BYTES)?.expect("the frame is complete");
//! assert_eq!(codec::decode::<LinkFrame>(payload)?, message);
//! # Ok::<(), codec::CodecError>(())
//! ```
//!
//! Every connection starts with the frames of [`hello`]. A launcher controls its nodes with those
//! of [`control`], and a node that cannot finish reports a [`Failure`].

#![deny(missing_docs)]

mod address;
pub mod codec;
pub mod control;
mod duration;
pub mod election_result;
mod escape;
pub mod event;
mod failure;
pub mod hello;
mod id;
mod key;
pub mod limits;
pub mod link;
mod model;
mod side;
pub mod snapshot;
pub mod standing;

pub use address::{Address, PortRange};
pub use duration::format_nanos;
pub use escape::{escape_unprintable, truncate_chars, truncate_text};
pub use failure::{Failure, FailureKind};
pub use id::{Elect, Id, IdError, RingError, check_ring};
pub use key::Key;
pub use model::{NodeModel, Waking};
pub use side::Side;
