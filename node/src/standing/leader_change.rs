//! The leader changes that one member observes.

use std::{
    fmt,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use ringleader_proto::Id;
use serde::Serialize;
use tokio::sync::broadcast::{self, error::RecvError};

use crate::sys;

/// A receiver that lags by more than this misses the oldest changes.
const CHANNEL_CAPACITY: usize = 256;

/// A member has a new leader, or has lost its leader. As JSON, this is a line of `node --json`.
///
/// A change may be stale. To act only while leading, use a [`Leadership`](super::Leadership).
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// `leading`, `following` or `no-leader`.
    #[serde(rename = "event")]
    pub role: &'static str,
    /// The leader, which may be this member.
    pub leader: Option<Id>,
    /// The leader's term, or the last known term if `leader` is `None`.
    pub term: u64,
    /// The time of the change, even if a suspended member reports it later.
    pub unix_ns: u64,
    /// The member that observed the change.
    pub id: Id,
}

/// A member's changes, in order.
pub struct Changes(broadcast::Receiver<Change>);

impl Changes {
    pub(crate) fn channel() -> (broadcast::Sender<Change>, Self) {
        let (sender, receiver) = broadcast::channel(CHANNEL_CAPACITY);
        (sender, Changes(receiver))
    }

    /// Waits for the next change. Returns `None` once the member has stopped. Cancel-safe.
    pub async fn next(&mut self) -> Option<Change> {
        loop {
            match self.0.recv().await {
                Err(RecvError::Lagged(missed)) => tracing::warn!(
                    "{missed} changes of leader were not read in time, and are skipped"
                ),
                received => return received.ok(),
            }
        }
    }
}

impl Change {
    /// `at_ns` is on the clock of [`sys::read_boot_time_ns`].
    pub(super) fn new(id: Id, leader: Option<Id>, term: u64, at_ns: u64) -> Self {
        let unix_ns = read_unix_ns().saturating_sub(sys::read_boot_time_ns().saturating_sub(at_ns));
        Change { role: get_role_name(&id, leader.as_ref()), leader, term, unix_ns, id }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Change { id, term, .. } = self;
        write!(f, "{} node {id}: ", format_timestamp(self.unix_ns))?;
        match &self.leader {
            Some(leader) if leader == id => write!(f, "leading, term {term}"),
            Some(leader) => write!(f, "following {leader}, term {term}"),
            None => write!(f, "no leader"),
        }
    }
}

/// Returns the role name of member `id`, given its known `leader`.
pub fn get_role_name(id: &Id, leader: Option<&Id>) -> &'static str {
    match leader {
        Some(leader) if leader == id => "leading",
        Some(_) => "following",
        None => "no-leader",
    }
}

/// Returns the wall-clock time in nanoseconds since the Unix epoch.
pub fn read_unix_ns() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

/// Formats `unix_ns` as an RFC 3339 timestamp with milliseconds.
pub fn format_timestamp(unix_ns: u64) -> impl fmt::Display {
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_nanos(unix_ns))
}
