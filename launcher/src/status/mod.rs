//! The leader and the members' status of a failover cluster, as reported by its members.

mod client;
mod query_result;
mod ring_status;

pub use client::StatusClient;
pub use query_result::QueryResult;
pub use ring_status::check_any_response;
