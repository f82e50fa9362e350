//! Tests of the failover cluster's state machines, without sockets.

#![allow(clippy::print_stderr, reason = "long runs report their totals")]

mod eligibility_model;
mod model;
mod simulation;

/// Reads the integer in environment variable `name`, or returns `default` if it is unset.
fn read_env_number(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"))
}
