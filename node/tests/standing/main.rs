//! Tests of the failover cluster's files.

mod members_file;
mod state_file;
