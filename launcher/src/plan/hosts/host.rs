//! The `Host` type, and the parsers for fields common to all host file formats.

use anyhow::{Context, ensure};
use ringleader_proto::{Address, escape_unprintable};

use crate::limits;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Host {
    /// The name used in results and error messages.
    pub name: String,
    /// The ssh destination: `host` or `user@host`.
    pub destination: String,
    pub ssh_options: Vec<String>,
    /// Whether it is the launcher's own machine, which needs no ssh.
    pub is_local: bool,
    /// The host's weight in the distribution of nodes.
    pub slots: usize,
    /// The maximum number of nodes on this host.
    pub max_slots: Option<usize>,
    /// The address that other hosts connect to.
    pub address: Option<String>,
}

pub fn format_destination(user: Option<&str>, host: &str) -> anyhow::Result<String> {
    let Some(user) = user else { return Ok(host.into()) };
    ensure!(user.len() <= limits::LABEL_BYTES, "a user name is over {} bytes", limits::LABEL_BYTES);
    // ssh would parse a leading `-` as an option.
    let is_invalid = user.is_empty() || user.starts_with('-') || escape_unprintable(user) != user;
    ensure!(!is_invalid, "{user:?} is not a user name");
    Ok(format!("{user}@{host}"))
}

pub fn parse_host_name(text: &str) -> anyhow::Result<String> {
    ensure!(!text.starts_with('-'), "{text:?} starts with `-`, which ssh would take for an option");
    // The resolver would read `4` as the address 0.0.0.4.
    ensure!(text.parse::<u64>().is_err(), "{text:?} is a number, not a host");
    let unbracketed = strip_brackets(text).unwrap_or(text);
    Ok(Address::new(unbracketed, 0).map_err(anyhow::Error::msg)?.host().into())
}

pub fn strip_brackets(text: &str) -> Option<&str> {
    text.strip_prefix('[')?.strip_suffix(']')
}

pub fn is_ipv6(text: &str) -> bool {
    let unbracketed = strip_brackets(text).unwrap_or(text);
    unbracketed.contains(':') && Address::new(unbracketed, 0).is_ok()
}

pub fn parse_slot_count(text: &str) -> anyhow::Result<usize> {
    let count = text.parse().ok().filter(|count| (1..=limits::MAX_NODES).contains(count));
    count.with_context(|| {
        format!("{text:?} is not a count of nodes from 1 to {}", limits::MAX_NODES)
    })
}

pub fn parse_port(text: &str) -> anyhow::Result<u16> {
    let port = text.parse().ok().filter(|&port| port > 0);
    port.with_context(|| format!("{text:?} is not a port from 1 to 65535"))
}

pub fn build_port_option(port: u16) -> Vec<String> {
    vec!["-o".into(), format!("Port={port}")]
}
