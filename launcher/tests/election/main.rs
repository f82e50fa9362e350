//! One-shot elections among real processes, on loopback.

mod bench;
mod by_hand;
mod file_limits;
mod help;
mod host_files;
mod input;
mod joined;
mod launching;
mod links;
mod models;
mod networks;
mod peer;
mod run;
#[path = "../support/mod.rs"]
mod support;
