//! Parsing and formatting of addresses and port ranges.

use std::{
    fmt,
    net::{Ipv6Addr, SocketAddr},
    str::FromStr,
};

use serde::{Deserialize, Serialize};

/// `host:port` or `[v6]:port`. A host name is stored unresolved, so each dial resolves it again.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    host: String,
    port: u16,
}

impl Address {
    /// `host` is a host name, or an IP address without brackets.
    pub fn new(host: &str, port: u16) -> Result<Self, String> {
        let is_valid_name = |text: &str| {
            (1..=253).contains(&text.len())
                && !text.starts_with('-')
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        let is_ipv6 = |text: &str| text.parse::<Ipv6Addr>().is_ok();
        let is_scoped_ipv6 =
            host.split_once('%').is_some_and(|(ip, zone)| is_ipv6(ip) && is_valid_name(zone));
        if is_valid_name(host) || is_ipv6(host) || is_scoped_ipv6 {
            Ok(Address { host: host.into(), port })
        } else {
            Err(format!("{host:?} is not a host name or an IP address"))
        }
    }

    /// The host name, or the IP address without brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The TCP port.
    pub fn port(&self) -> u16 {
        self.port
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Address { host: address.ip().to_canonical().to_string(), port: address.port() }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let build_syntax_error =
            || format!("{text:?} is not host:port or [v6]:port{}", explain_ipv6_syntax(text));
        let (host, port) = text.rsplit_once(':').ok_or_else(build_syntax_error)?;
        let host = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(v6) => v6,
            None if host.contains(':') => return Err(build_syntax_error()),
            None => host,
        };
        let port = port.parse().map_err(|_| format!("{port:?} is not a port, 0 to 65535"))?;
        Address::new(host, port)
    }
}

/// Returns an error message suffix if `text` is an IPv6 address without brackets or port, and an
/// empty string otherwise.
fn explain_ipv6_syntax(text: &str) -> String {
    let is_ipv6 = |host: &str| host.contains(':') && Address::new(host, 0).is_ok();
    let without_brackets = text.trim_start_matches('[').trim_end_matches(']');
    match text.rsplit_once(':') {
        Some((host, port)) if is_ipv6(host) && port.parse::<u16>().is_ok() => {
            format!(": an IPv6 address needs brackets, as in [{host}]:{port}")
        }
        _ if is_ipv6(without_brackets) => {
            format!(": it needs a port, as in [{without_brackets}]:7000")
        }
        _ => String::new(),
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Address { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// The ports that a node may bind: a range such as `7000-7099`, or a single port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortRange {
    /// The lowest port.
    pub first: u16,
    /// The highest port, inclusive.
    pub last: u16,
}

impl FromStr for PortRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        match (first.parse(), last.parse()) {
            (Ok(first @ 1..), Ok(last)) if first <= last => Ok(PortRange { first, last }),
            _ => Err("expected a range of ports from 1 to 65535, such as 7000-7099".into()),
        }
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}
