//! Aggregates the members' responses.

use std::io::ErrorKind;

use ringleader_core::standing::membership::MemberEntry;
use ringleader_node::{net::NetError, standing::leader_change};
use ringleader_proto::{escape_unprintable, standing::StatusReport};
use ringleader_report::status::{Reachability, RingStatus, Row};

use super::QueryResult;

pub(super) fn build_row(result: &QueryResult, MemberEntry { id, address }: MemberEntry) -> Row {
    let report = match result {
        QueryResult::Responded { report, .. } => report,
        QueryResult::Failed(error) => {
            let (reachability, status) = match error {
                NetError::Io(io_error) if io_error.kind() == ErrorKind::ConnectionRefused => {
                    (Reachability::NotRunning, "down")
                }
                NetError::Busy => (Reachability::Busy, "refused"),
                _ if error.is_permanent() => (Reachability::Refused, "refused"),
                _ => (Reachability::NoResponse, "down"),
            };
            let note = Some(error.to_string());
            return Row {
                id,
                address,
                up: false,
                eligible: false,
                status,
                leader: None,
                term: None,
                note,
                handover_error: None,
                is_handing_over: false,
                reachability,
            };
        }
    };
    let StatusReport {
        mut leader,
        term,
        is_voting: votes,
        is_eligible: stands,
        note,
        handover_error,
        ..
    } = report.clone();
    let (mut note, mut reachability) =
        (note.as_deref().map(escape_unprintable), Reachability::Responded);
    if leader.take_if(|leader| *leader == id && !result.holds_lease()).is_some() {
        (note, reachability) =
            (Some("its last answer is older than its lease".into()), Reachability::NoResponse);
    }
    let status = if votes || result.holds_lease() {
        leader_change::get_role_name(&id, leader.as_ref())
    } else {
        "not-voting"
    };
    Row {
        id,
        address,
        up: votes,
        eligible: stands,
        status,
        leader,
        term: Some(term),
        note,
        handover_error: handover_error.as_deref().map(escape_unprintable),
        is_handing_over: report.is_handing_over,
        reachability,
    }
}

pub(super) fn build_status(mut members: Vec<Row>) -> RingStatus {
    let is_leader = |row: &Row| row.leader.as_ref() == Some(&row.id);
    // Responses arrive at different times, so one may predate a handover.
    let latest_term = members.iter().filter_map(|row| row.leader.as_ref().and(row.term)).max();
    for row in members.iter_mut().filter(|row| is_leader(row) && row.term < latest_term) {
        (row.leader, row.status) = (None, leader_change::get_role_name(&row.id, None));
    }
    let leader = members.iter().find(|row| is_leader(row));
    let (leader, term) = (leader.map(|row| row.id.clone()), leader.and_then(|row| row.term));
    // A leader needs a majority, so it is ruled out if half of the members have none.
    let has_no_leader = |row: &&Row| match row.reachability {
        Reachability::Responded => row.leader.is_none(),
        reachability => reachability == Reachability::NotRunning,
    };
    let all_accounted_for = members
        .iter()
        .all(|row| matches!(row.reachability, Reachability::Responded | Reachability::NotRunning));
    let known = leader.is_some()
        || all_accounted_for
        || 2 * members.iter().filter(has_no_leader).count() >= members.len();
    RingStatus { leader, term, known, unix_ns: leader_change::read_unix_ns(), members }
}

/// Fails if a member refuses the client and none responds, since the leader is then unknown.
pub fn check_any_response(status: &RingStatus) -> anyhow::Result<()> {
    let is_refused =
        |row: &&Row| matches!(row.reachability, Reachability::Refused | Reachability::Busy);
    match status.members.iter().find(is_refused) {
        Some(Row { id, note: Some(note), .. })
            if status.members.iter().all(|row| row.term.is_none()) =>
        {
            anyhow::bail!("no member reports its status. Node {id} was queried, but {note}")
        }
        _ => Ok(()),
    }
}
