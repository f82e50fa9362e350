//! The settings of one member.

use std::{env, path::PathBuf, time::Duration};

use ringleader_core::{
    algorithm::Kind,
    standing::{LeaseTiming, Reconfiguration, membership::MemberEntry},
};
use ringleader_proto::{Address, Elect, Id};

use crate::{net::Security, sys};

/// The settings of one member. `members`, `ring`, `lease`, `algorithm` and `elect` must be the same
/// on all members. `docs/standing-reference.md` documents each field under its flag.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// This member's identity.
    pub id: Id,
    /// All members, in ring order.
    pub members: Vec<MemberEntry>,
    /// The cluster name. Members connect only to members with the same name.
    pub ring: String,
    /// The lease duration, which bounds the failover delay after a leader crashes.
    pub lease: Duration,
    /// The election algorithm that selects a candidate.
    pub algorithm: Kind,
    /// Which identity wins.
    pub elect: Elect,
    /// The transport security. Non-loopback addresses require a key.
    pub security: Security,
    /// The address to listen on, or `None` for the listed address.
    pub listen: Option<Address>,
    /// The directory of the state file, which must persist across reboots.
    pub state_dir: PathBuf,
    /// Whether a list or lease that differs from the last run's is accepted.
    pub reconfiguration: Reconfiguration,
    /// Whether to preempt a leader with a worse identity.
    pub preempt: bool,
    /// Whether this member has work to run as the leader. If any member has, only such members
    /// lead.
    pub has_command: bool,
    /// The initial reason for [`Handle::set_ineligible`](super::Handle::set_ineligible).
    pub ineligible: Option<String>,
    /// `Some` if the program runs health checks.
    pub(crate) health_start_period: Option<Duration>,
}

impl Config {
    /// Creates a config with the `node` binary's defaults, and with `has_command` set.
    pub fn new(id: Id, members: Vec<MemberEntry>) -> Self {
        Config {
            id,
            members,
            ring: String::new(),
            lease: Duration::from_millis(500),
            algorithm: Kind::ChangRoberts,
            elect: Elect::Min,
            security: Security::LoopbackOnly,
            listen: None,
            state_dir: find_default_state_dir(),
            reconfiguration: Reconfiguration::default(),
            preempt: false,
            has_command: true,
            ineligible: None,
            health_start_period: None,
        }
    }

    pub(crate) fn timing(&self) -> LeaseTiming {
        LeaseTiming { lease_ns: self.lease.as_nanos() as u64 }
    }
}

/// Returns a directory that persists across reboots, unlike /tmp and /run.
fn find_default_state_dir() -> PathBuf {
    let read_absolute_path =
        |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let home = || {
        Some(
            sys::find_home_directory().filter(|home| home.parent().is_some())?.join(".local/state"),
        )
    };
    read_absolute_path("XDG_STATE_HOME")
        .or_else(home)
        .unwrap_or("/var/lib".into())
        .join("ringleader")
}
