//! The handshake between members: builds this member's hello, and validates incoming ones.

use std::{collections::VecDeque, time::Duration};

use ringleader_core::standing::{Options, SavedState, membership::MemberEntry};
use ringleader_proto::{
    escape_unprintable,
    hello::{Hello, HelloResponse, Purpose},
    limits,
    standing::{Callee, Caller},
};

use crate::{
    console,
    net::{Incoming, NetError},
    standing::members_file,
};

pub struct Admission {
    ring: String,
    members: Vec<MemberEntry>,
    list_hash: [u8; 32],
    own_caller: Caller,
    /// Recently logged warnings, for deduplication: a misconfigured member redials indefinitely.
    recent_warnings: VecDeque<String>,
}

/// The kind of client on an accepted connection.
pub enum Client {
    Member { index: usize, incarnation: u64, datagram_key: [u8; 32] },
    Status { is_persistent: bool },
}

impl Admission {
    pub fn new(ring: &str, saved: &SavedState, options: Options, incarnation: u64) -> Self {
        let members = saved.membership.members.clone();
        let own_caller = Caller {
            index: saved.index() as u8,
            incarnation,
            lease_ns: saved.membership.lease_ns,
            algorithm: options.algorithm.to_string(),
            elect: options.elect,
            datagram_key: [0; 32],
        };
        let list_hash = members_file::compute_fingerprint(&members);
        Admission {
            ring: ring.into(),
            members,
            list_hash,
            own_caller,
            recent_warnings: VecDeque::new(),
        }
    }

    pub fn members(&self) -> &[MemberEntry] {
        &self.members
    }

    pub fn own_index(&self) -> usize {
        self.own_caller.index.into()
    }

    pub fn incarnation(&self) -> u64 {
        self.own_caller.incarnation
    }

    pub fn build_hello(&self, to: usize, datagram_key: [u8; 32]) -> Hello {
        let callee = Callee { list_hash: self.list_hash, index: to as u8 };
        Hello {
            ring: self.ring.clone(),
            purpose: Purpose::Member(callee, Caller { datagram_key, ..self.own_caller.clone() }),
        }
    }

    /// Validates the hello of `incoming`. Returns the client, or the reason for the refusal.
    pub fn check_hello(&self, incoming: &Incoming) -> Result<Client, String> {
        let (callee, caller) = match &incoming.hello.purpose {
            Purpose::Member(callee, caller) => (callee, Some(caller)),
            Purpose::Status(callee) | Purpose::Watch(callee) => (callee, None),
            _ => return Err("this port belongs to a failover cluster".into()),
        };
        ensure_equal(
            "ring names",
            format!("{:?}", incoming.hello.ring),
            format!("{:?}", self.ring),
        )?;
        if callee.list_hash != self.list_hash {
            return Err("the member lists differ".into());
        }
        if callee.index != self.own_caller.index {
            return Err(format!(
                "that address leads to node {}",
                self.members[self.own_index()].id
            ));
        }
        let Some(caller) = caller else {
            return Ok(Client::Status {
                is_persistent: matches!(incoming.hello.purpose, Purpose::Watch(_)),
            });
        };
        let format_lease = |caller: &Caller| {
            console::format_duration(Duration::from_nanos(caller.lease_ns)).to_string()
        };
        ensure_equal("leases", format_lease(caller), format_lease(&self.own_caller))?;
        ensure_equal("algorithms", &caller.algorithm, &self.own_caller.algorithm)?;
        ensure_equal("values of --elect", caller.elect, self.own_caller.elect)?;

        let index = usize::from(caller.index);
        self.members.get(index).ok_or("there is no such member")?;
        if index == self.own_index() {
            return Err(self.describe_duplicate_member(index));
        }
        Ok(Client::Member {
            index,
            incarnation: caller.incarnation,
            datagram_key: caller.datagram_key,
        })
    }

    pub fn describe_duplicate_member(&self, index: usize) -> String {
        let MemberEntry { id, address } = &self.members[index];
        format!("another process is node {id}, at {address}")
    }

    pub fn refuse_connection(&mut self, incoming: Incoming, reason: String) {
        self.log_warning_once(format!(
            "refused a connection from {}: {reason}",
            incoming.peer_address.ip()
        ));
        incoming.admit(&HelloResponse::Refused(reason)).flush_now();
    }

    /// Logs the `error` of a dial to member `index`, unless the member is only down.
    pub fn log_dial_error(&mut self, index: usize, error: &NetError) {
        if error.is_permanent() || matches!(error, NetError::Unresolved { .. }) {
            let MemberEntry { id, address } = &self.members[index];
            self.log_warning_once(format!("cannot connect to node {id} at {address}: {error}"));
        }
    }

    fn log_warning_once(&mut self, warning: String) {
        if !self.recent_warnings.contains(&warning) {
            tracing::warn!(
                "node {}: {}",
                self.members[self.own_index()].id,
                escape_unprintable(&warning)
            );
            self.recent_warnings.push_front(warning);
            self.recent_warnings.truncate(2 * limits::MAX_MEMBERS);
        }
    }
}

fn ensure_equal<T: PartialEq + std::fmt::Display>(
    setting: &str,
    remote: T,
    local: T,
) -> Result<(), String> {
    if remote == local {
        Ok(())
    } else {
        Err(format!("the {setting} differ: the dialler has {remote}, and the listener has {local}"))
    }
}
