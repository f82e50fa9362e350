//! Selects the listen address of a node under a launcher, and builds the [`Profile`] it reports.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::Context;
use ringleader_proto::{
    Address, Id,
    control::{AddressPolicy, Listen, Profile},
};

use crate::{
    net::{self, Acceptor, Security},
    random, sys,
};

/// Settings from the node's own command line. A launcher's child process has none.
#[derive(Default)]
pub struct Overrides {
    pub id: Option<Id>,
    pub listen: Option<Address>,
    pub advertise: Option<Address>,
    pub next: Option<Address>,
    pub prev: Option<Address>,
    pub program: Option<String>,
    pub traces: bool,
    /// The local address of the connection to the launcher, or of the ssh connection.
    pub connection_ip: Option<IpAddr>,
}

pub async fn bind_listener(
    request: &Listen,
    overrides: &Overrides,
    security: &Security,
) -> anyhow::Result<(Acceptor, Profile)> {
    let (ip, host) = choose_bind_address(&request.address_policy, overrides, security).await?;
    let listener = match (&overrides.listen, &overrides.advertise) {
        (Some(listen), _) => net::listen(listen, security).await?,
        // Only the port is known to be mapped, so bind the wildcard address.
        (None, Some(advertise)) => {
            let ip = if security.allows_ip(to_unspecified(ip)) { to_unspecified(ip) } else { ip };
            net::listen(&SocketAddr::new(ip, advertise.port()).into(), security).await?
        }
        (None, None) => net::listen_on_free_port(ip, request.ports, request.slot, security)?,
    };
    let acceptor = Acceptor::new(listener, security);
    let bound_address = acceptor.address();
    let address = match &overrides.advertise {
        Some(advertise) => advertise.clone(),
        None if overrides.listen.is_some() && !bound_address.ip().is_unspecified() => {
            bound_address.into()
        }
        None => Address::new(&host, bound_address.port()).map_err(anyhow::Error::msg)?,
    };
    let machine = sys::read_boot_id().unwrap_or_else(|| random::generate_u64().to_string());
    let profile = Profile {
        address,
        pid: std::process::id(),
        host: sys::get_host_name(),
        clock: format!("{machine} {}", sys::read_time_namespace()),
        machine,
        cpus: sys::get_allowed_cpus(),
        id: overrides.id.clone(),
        has_next: overrides.next.is_some(),
        has_program: overrides.program.is_some(),
        has_trace: overrides.traces,
    };
    Ok((acceptor, profile))
}

/// Returns the IP address to bind, and the host that other nodes should dial.
async fn choose_bind_address(
    reach: &AddressPolicy,
    overrides: &Overrides,
    security: &Security,
) -> anyhow::Result<(IpAddr, String)> {
    let loopback = IpAddr::from(Ipv4Addr::LOCALHOST);
    let ip = match reach {
        AddressPolicy::Loopback => {
            overrides.connection_ip.filter(IpAddr::is_loopback).unwrap_or(loopback)
        }
        AddressPolicy::AsConnected => match overrides.connection_ip {
            Some(ip) if !ip.is_loopback() || !security.allows_ip(to_unspecified(ip)) => ip,
            // Other hosts cannot reach a loopback address, so prefer a non-loopback one.
            _ => {
                let external_ip = net::list_local_ips()?.into_iter().find(|ip| !ip.is_loopback());
                return Ok((
                    to_unspecified(external_ip.unwrap_or(loopback)),
                    external_ip.unwrap_or(loopback).to_string(),
                ));
            }
        },
        AddressPolicy::Network(network) => {
            let local_ips = net::list_local_ips()?;
            *local_ips.iter().find(|ip| network.contains(*ip)).with_context(|| {
                let local_ips: Vec<_> = local_ips.iter().map(IpAddr::to_string).collect();
                format!("its host has no address in {network}, only {}", local_ips.join(", "))
            })?
        }
        AddressPolicy::Host(host) => {
            let address = Address::new(host, 0).map_err(anyhow::Error::msg)?;
            let candidates = net::resolve(&address, security).await.unwrap_or_default();
            let local_ips = net::list_local_ips()?;
            let first_ip = candidates.first().map_or(loopback, SocketAddr::ip);
            // A name may resolve differently on other hosts, and an address may be behind NAT.
            let is_local = host.parse() == Ok(first_ip)
                && (local_ips.contains(&first_ip) || first_ip.is_loopback());
            return Ok((if is_local { first_ip } else { to_unspecified(first_ip) }, host.clone()));
        }
    };
    Ok((ip, ip.to_string()))
}

/// Returns the wildcard address of the family of `ip`.
fn to_unspecified(ip: IpAddr) -> IpAddr {
    if ip.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() }
}
