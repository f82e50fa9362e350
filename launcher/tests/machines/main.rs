//! Rings across test hosts and containers. These tests need root and real servers, so they are
//! ignored by default; `.ci/run` installs their dependencies and runs them.

mod by_hand;
mod cluster;
mod compose;
mod install;
mod lab;
mod listen_errors;
mod schedulers;
mod ssh;
mod ssh_clients;
mod ssh_faults;
mod static_binary;
#[path = "../support/mod.rs"]
mod support;

const CORE_ALGORITHMS: [&str; 3] = ["lelann", "chang-roberts", "franklin"];
const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
