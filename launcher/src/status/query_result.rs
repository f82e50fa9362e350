//! The result of querying one member.

use ringleader_node::{net::NetError, sys};
use ringleader_proto::standing::StatusReport;

pub enum QueryResult {
    Responded { report: StatusReport, requested_at_ns: u64 },
    Failed(NetError),
}

impl QueryResult {
    /// Whether the reported lease is still valid. It is measured from `requested_at_ns`, so a
    /// delayed response cannot extend it.
    pub fn holds_lease(&self) -> bool {
        matches!(self, QueryResult::Responded { report, requested_at_ns } if report.lease_remaining_ns > 0
            && sys::read_boot_time_ns() < requested_at_ns.saturating_add(report.lease_remaining_ns))
    }
}
