//! The causes of a failed `bind`. The kernel reports most of them with the same two error codes.

use std::{
    fs,
    io::{self, ErrorKind},
    net::{Ipv6Addr, SocketAddr, SocketAddrV6},
};

/// Linux's IPv6 address flags `IFA_F_DADFAILED` and `IFA_F_TENTATIVE`.
const DUPLICATE_FLAG: u32 = 0x08;
const TENTATIVE_FLAG: u32 = 0x40;

/// A row of /proc/net/if_inet6. Unlike `getifaddrs`, that file has the flags.
struct InterfaceAddress {
    ip: Ipv6Addr,
    interface_index: u32,
    flags: u32,
    interface_name: String,
}

/// Returns the cause of `error`, which came from creating or binding a socket for `address`.
pub(super) fn explain_bind_error(address: SocketAddr, error: &io::Error) -> String {
    let ip = address.ip().to_canonical();
    let cause = match (address, error.kind()) {
        (_, ErrorKind::AddrInUse) => Some("the port is already in use".into()),
        (_, ErrorKind::PermissionDenied) if address.port() < 1024 => {
            Some("a port below 1024 needs root or CAP_NET_BIND_SERVICE".into())
        }
        (SocketAddr::V6(_), _) if error.raw_os_error() == Some(libc::EAFNOSUPPORT) => {
            Some("IPv6 is not available to this process; use an IPv4 address".into())
        }
        _ if ip.is_multicast() => Some(format!("{ip} is a multicast address")),
        (SocketAddr::V6(address), ErrorKind::AddrNotAvailable | ErrorKind::InvalidInput)
            if ip.is_ipv6() =>
        {
            explain_ipv6_address(address)
        }
        (_, ErrorKind::AddrNotAvailable) => Some(format!("this host has no address {ip}")),
        _ => None,
    };
    cause.unwrap_or_else(|| error.to_string())
}

/// Returns an error message if `address` is link-local and has no zone ID.
pub(super) fn explain_missing_zone(address: SocketAddrV6, example_zone: &str) -> Option<String> {
    let (ip, port) = (address.ip(), address.port());
    (ip.is_unicast_link_local() && address.scope_id() == 0).then(|| {
        format!("a link-local address needs its interface, as in [{ip}%{example_zone}]:{port}")
    })
}

fn explain_ipv6_address(address: SocketAddrV6) -> Option<String> {
    let (ip, zone) = (*address.ip(), address.scope_id());
    let Some(rows) = read_ipv6_addresses() else { return explain_missing_zone(address, "en0") };
    if rows.is_empty() {
        return Some(
            "this host has no IPv6 address at all: IPv6 is disabled, or no link is up".into(),
        );
    }
    let matching_rows = rows.iter().filter(|row| row.ip == ip);
    let Some(row) = matching_rows.max_by_key(|row| row.interface_index == zone) else {
        return Some(format!("this host has no address {ip}"));
    };
    let name = &row.interface_name;
    if ip.is_unicast_link_local() && row.interface_index != zone {
        explain_missing_zone(address, name)
            .or_else(|| Some(format!("{ip} is on another interface, {name}")))
    } else if row.flags & DUPLICATE_FLAG != 0 {
        Some(format!("duplicate address detection on {name} found another host with {ip}"))
    } else if row.flags & TENTATIVE_FLAG != 0 {
        Some(format!(
            "{ip} is tentative: {name} has no carrier, or has not finished duplicate address detection"
        ))
    } else {
        None
    }
}

/// Parses /proc/net/if_inet6. Returns `None` on a system other than Linux.
fn read_ipv6_addresses() -> Option<Vec<InterfaceAddress>> {
    let parse_row = |line: &str| {
        let [ip, index, _, _, flags, name] = *line.split_whitespace().collect::<Vec<_>>() else {
            return None;
        };
        Some(InterfaceAddress {
            ip: u128::from_str_radix(ip, 16).ok()?.into(),
            interface_index: u32::from_str_radix(index, 16).ok()?,
            flags: u32::from_str_radix(flags, 16).ok()?,
            interface_name: name.into(),
        })
    };
    fs::read_to_string("/proc/net/if_inet6").ok()?.lines().map(parse_row).collect()
}
