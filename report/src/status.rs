//! The status of a failover cluster, and its text. `status --json` prints `RingStatus`.

use std::fmt;

use ringleader_proto::{Address, Id, standing::compute_quorum};
use serde::Serialize;

use crate::table::{self, Align};

#[derive(Serialize)]
pub struct RingStatus {
    pub leader: Option<Id>,
    pub term: Option<u64>,
    /// False if a member that did not respond could be the leader.
    pub known: bool,
    pub unix_ns: u64,
    pub members: Vec<Row>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Row {
    pub id: Id,
    pub address: Address,
    /// Whether its vote counts.
    pub up: bool,
    /// Whether the member can be a candidate in an election.
    pub eligible: bool,
    pub status: &'static str,
    pub leader: Option<Id>,
    pub term: Option<u64>,
    pub note: Option<String>,
    /// The reason that the member keeps its lease, if its handover is blocked.
    #[serde(skip)]
    pub handover_error: Option<String>,
    #[serde(skip)]
    pub is_handing_over: bool,
    #[serde(skip)]
    pub reachability: Reachability,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reachability {
    Responded,
    /// The connection was refused: no process listens on the member's port.
    NotRunning,
    Refused,
    /// The member has reached its limit on watchers.
    Busy,
    NoResponse,
}

impl RingStatus {
    /// Whether all members vote, and agree on a leader that is not handing over.
    pub fn is_ready(&self) -> bool {
        let is_settled = |row: &Row| row.up && row.leader == self.leader && !row.is_handing_over;
        self.leader.is_some() && self.members.iter().all(is_settled)
    }

    /// Whether every member refuses the client, so that retrying is pointless.
    pub fn is_refused_by_all(&self) -> bool {
        self.members.iter().all(|row| row.reachability == Reachability::Refused)
    }

    /// Returns the first member that has reached its limit on watchers.
    pub fn find_busy_member(&self) -> Option<&Row> {
        self.members.iter().find(|row| row.reachability == Reachability::Busy)
    }
}

impl fmt::Display for RingStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn format_cell(value: &Option<impl ToString>) -> String {
            value.as_ref().map(ToString::to_string).unwrap_or_default()
        }
        let table = table::format_table(
            self.members.iter(),
            &[
                ("identity", Align::Left, &|row| row.id.to_string()),
                ("address", Align::Left, &|row| row.address.to_string()),
                ("status", Align::Left, &|row| row.status.into()),
                ("leader", Align::Left, &|row| format_cell(&row.leader)),
                ("term", Align::Right, &|row| format_cell(&row.term)),
                ("note", Align::Left, &|row| format_cell(&row.note)),
            ],
        );
        let (up_count, member_count) =
            (self.members.iter().filter(|row| row.up).count(), self.members.len());
        match self.leader.as_ref().zip(self.term) {
            Some((id, term)) => {
                write!(f, "{table}\n\nleader {id}, term {term}; {up_count} of {member_count} up")?;
                let has_successor =
                    self.members.iter().any(|row| row.up && row.eligible && row.id != *id);
                f.write_str(if self.members.iter().any(|row| row.handover_error.is_some()) {
                    "; its handover is blocked, so the command runs nowhere"
                } else if has_successor || member_count == 1 {
                    ""
                } else {
                    "; no other member could take over"
                })
            }
            None if self.known
                && up_count >= compute_quorum(member_count)
                && !self.members.iter().any(|row| row.eligible) =>
            {
                write!(
                    f,
                    "{table}\n\nno leader; {up_count} of {member_count} up; no member could take over"
                )
            }
            None if !self.known => {
                write!(
                    f,
                    "{table}\n\nleader unknown: too few members say who leads; {up_count} of {member_count} up"
                )
            }
            None => write!(f, "{table}\n\nno leader; {up_count} of {member_count} up"),
        }
    }
}
