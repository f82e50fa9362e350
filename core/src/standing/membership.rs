//! The settings that all members must share: the member list and the lease duration.

use ringleader_proto::{Address, Id};
use serde::{Deserialize, Serialize};

use super::LeaseTiming;

/// The member list and the lease. The state file holds it in this form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Membership {
    /// The members, in ring order.
    pub members: Vec<MemberEntry>,
    /// The duration of a grant.
    pub lease_ns: u64,
}

/// One line of a members file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MemberEntry {
    /// The member's identity.
    pub id: Id,
    /// The address that the other members dial.
    pub address: Address,
}

impl Membership {
    /// Returns the intervals derived from `lease_ns`.
    pub fn timing(&self) -> LeaseTiming {
        LeaseTiming { lease_ns: self.lease_ns }
    }
}

/// Returns the index of `id` in `members`.
pub fn find_index(members: &[MemberEntry], id: &Id) -> Option<usize> {
    members.iter().position(|member| member.id == *id)
}

/// Formats the identities at `indices` as a comma-separated list.
pub fn format_ids(members: &[MemberEntry], indices: impl IntoIterator<Item = usize>) -> String {
    let ids: Vec<_> = indices.into_iter().map(|index| members[index].id.to_string()).collect();
    ids.join(", ")
}
