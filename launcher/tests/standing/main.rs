//! Failover clusters of real processes.

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod cluster;
mod command;
#[cfg(target_os = "linux")]
mod databases;
mod eligibility;
#[cfg(target_os = "linux")]
mod faults;
mod handover;
mod hooks;
mod http;
mod leading;
mod library;
mod membership;
#[cfg(target_os = "linux")]
mod names;
mod processes;
#[cfg(target_os = "linux")]
mod recipes;
mod sickness;
mod status;
mod stopping;
#[path = "../support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
mod testbed;
