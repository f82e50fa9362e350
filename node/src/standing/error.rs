//! The errors of a member, its members file and its state file. Each message includes its cause.

use std::{fs::TryLockError, io, path::PathBuf};

use ringleader_core::{algorithm::Kind, standing::ChangeError};
use ringleader_proto::{Address, Id, IdError, RingError};

use super::state_file::VERSION;
use crate::{limits, net::NetError, parse::ReadError};

/// Why a member cannot start, or has stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The algorithm is for anonymous rings.
    #[error("a failover cluster elects by identity, so it cannot use {0}")]
    AnonymousAlgorithm(Kind),
    /// The members' identities repeat, or mix numbers and names.
    #[error(transparent)]
    Identities(#[from] RingError),
    /// The member's own identity is not in the list.
    #[error("the member list does not have node {0}")]
    NotListed(Id),
    /// The list exceeds [`limits::MAX_MEMBERS`].
    #[error("a failover cluster has at most {} members", limits::MAX_MEMBERS)]
    TooManyMembers,
    /// The lease is too short or too long.
    #[error("the lease must be within {:?}", limits::MIN_LEASE..=limits::MAX_DURATION)]
    LeaseOutOfRange,
    /// The member's thread cannot be spawned.
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    /// The member's async runtime cannot be created.
    #[error(transparent)]
    Runtime(io::Error),
    /// The member cannot listen on its address.
    #[error(transparent)]
    Listen(#[from] NetError),
    /// The state file cannot be opened or saved.
    #[error(transparent)]
    StateFile(#[from] StateFileError),
}

/// Why a member list cannot be read or parsed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MembersError {
    /// The file cannot be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The file at this path has invalid contents.
    #[error("{0}: {1}")]
    File(PathBuf, Box<MembersError>),
    /// The line with this number is invalid.
    #[error("line {0}: {1}")]
    Line(usize, MemberLineError),
    /// The list has no members.
    #[error("there are no members: write one `ID ADDRESS` a line")]
    Empty,
}

/// Why one line of a member list is invalid.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MemberLineError {
    /// The line's member exceeds [`limits::MAX_MEMBERS`].
    #[error("{}", Error::TooManyMembers)]
    TooManyMembers,
    /// The fields are neither `ID HOST:PORT` nor `ID HOST PORT`.
    #[error("expected an identity and an address, such as `1 alpha:7000` or `1 alpha 7000`")]
    Syntax,
    /// The identity is invalid.
    #[error(transparent)]
    Id(#[from] IdError),
    /// The identity repeats an earlier one, or mixes numbers and names.
    #[error(transparent)]
    Identities(RingError),
    /// The address is invalid for this reason.
    #[error("{0}")]
    Address(String),
    /// A port field follows a host field that has a port.
    #[error("{0:?} has a port, and {1:?} follows it")]
    TwoPorts(String, String),
    /// The host is a number.
    #[error("{0:?} is a number, not a host")]
    NumericHost(String),
    /// The IP address is unspecified, or the port is 0.
    #[error("the others cannot dial {0}")]
    Undialable(Address),
    /// An earlier line has the same address.
    #[error("{0} appears twice")]
    DuplicateAddress(Address),
}

/// Why a state file cannot be opened or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateFileError {
    /// The file's path cannot be resolved.
    #[error(transparent)]
    Path(io::Error),
    /// This directory, or the lock file in it, cannot be created.
    #[error("cannot keep state in {0}: see --state-dir: {1}")]
    Directory(PathBuf, io::Error),
    /// Another process holds the lock.
    #[error("node {0} is already running: another process holds {1}")]
    AlreadyRunning(Id, PathBuf),
    /// Locking failed for another reason.
    #[error("cannot lock {0}: {1}")]
    Lock(PathBuf, TryLockError),
    /// The file's directory cannot be synced.
    #[error("cannot sync {0}: {1}")]
    Sync(PathBuf, io::Error),
    /// The file cannot be replaced.
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
    /// The file exists, but cannot be loaded.
    #[error("cannot use {0}: {1}")]
    Load(PathBuf, StateLoadError),
    /// The members or the lease differ from those in the file, and the change is refused.
    #[error("{0}: {1}")]
    Change(PathBuf, ChangeError),
    /// `--reconfigure` has been used for a change already, as the file at this path records.
    #[error(
        "--reconfigure has expired, because it has been on since the last change. If you mean to \
         change the members or the lease again, delete {0} and restart"
    )]
    ReconfigureExpired(PathBuf),
}

const DAMAGED: &str = "it is damaged. Delete it, and this node will rejoin once all members are up";

/// Why an existing state file cannot be loaded. In its messages, "it" is the file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateLoadError {
    /// The file cannot be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The file is not the expected JSON object.
    #[error("{DAMAGED}: {0}")]
    Malformed(serde_json::Error),
    /// A term, a lease or a member count exceeds its limit.
    #[error("{DAMAGED}")]
    OutOfRange,
    /// The file has this unsupported format version.
    #[error("its format is version {0}, and we read version {VERSION}")]
    Version(u32),
    /// The file belongs to this other member.
    #[error("it belongs to node {0}")]
    WrongOwner(Id),
}
