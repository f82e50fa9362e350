//! The members file: one identity and one address a line.

use std::{collections::HashSet, net::IpAddr, path::Path};

use ring::digest::{SHA256, digest};
use ringleader_core::standing::membership::MemberEntry;
use ringleader_proto::{Address, RingError, check_ring, codec};

use super::{MemberLineError, MembersError};
use crate::{limits, parse};

/// Reads the members file at `path`. An error includes the path and the line number.
pub fn read_members(path: &Path) -> Result<Vec<MemberEntry>, MembersError> {
    let text = parse::read_with_limit(path, limits::MEMBERS_FILE_BYTES)?;
    parse_members(&text).map_err(|error| MembersError::File(path.into(), error.into()))
}

/// Parses one `ID HOST:PORT` or `ID HOST PORT` per line.
pub fn parse_members(text: &str) -> Result<Vec<MemberEntry>, MembersError> {
    let (mut members, mut lines, mut addresses) = (Vec::new(), Vec::new(), HashSet::new());
    let mut rows = parse::split_content_lines(text)
        .map(|(number, line)| (number, split_fields(line)))
        .filter(|(_, fields)| !fields.is_empty())
        .peekable();
    rows.next_if(|(_, fields)| is_header(fields));
    for (number, fields) in rows {
        let line_error = |error| MembersError::Line(number, error);
        if members.len() >= limits::MAX_MEMBERS {
            return Err(line_error(MemberLineError::TooManyMembers));
        }
        let member = parse_member(&fields).map_err(line_error)?;
        if !addresses.insert(member.address.clone()) {
            return Err(line_error(MemberLineError::DuplicateAddress(member.address)));
        }
        members.push(member);
        lines.push(number);
    }
    if members.is_empty() {
        return Err(MembersError::Empty);
    }
    let ids: Vec<_> = members.iter().map(|member| member.id.clone()).collect();
    check_ring(&ids).map_err(|error| {
        let (RingError::Duplicate { index, .. } | RingError::Mixed { index, .. }) = error;
        MembersError::Line(lines[index], MemberLineError::Identities(error))
    })?;
    Ok(members)
}

/// Returns at most one field more than a member has. No field can contain a separator or a quote.
fn split_fields(line: &str) -> Vec<&str> {
    let fields = line.split(|c: char| c.is_whitespace() || c == ',' || c == ';');
    fields.map(parse::strip_quotes).filter(|field| !field.is_empty()).take(4).collect()
}

/// Detects `id host port` and `id address`. Neither can be a member, which has a numeric port.
fn is_header(fields: &[&str]) -> bool {
    match fields {
        [_, address] => address.eq_ignore_ascii_case("address"),
        [_, _, port] => port.eq_ignore_ascii_case("port"),
        _ => false,
    }
}

fn parse_member(fields: &[&str]) -> Result<MemberEntry, MemberLineError> {
    let (id, address) = match *fields {
        [id, address] if address.contains(':') => (id, address.to_string()),
        [id, host, port] if !port.contains(':') => {
            if host.parse::<Address>().is_ok() {
                return Err(MemberLineError::TwoPorts(host.into(), port.into()));
            }
            let is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
            (id, if is_bare_ipv6 { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
        }
        _ => return Err(MemberLineError::Syntax),
    };
    // Host names are case-insensitive, so normalise them to get the same list on every member.
    let (host, zone) = address.split_at(address.find('%').unwrap_or(address.len()));
    let address: Address =
        (host.to_lowercase() + zone).parse().map_err(MemberLineError::Address)?;
    // The resolver would read `7000`, from `1 7000 2`, as an IPv4 address.
    if fields.len() == 3 && address.host().parse::<u64>().is_ok() {
        return Err(MemberLineError::NumericHost(address.host().into()));
    }
    let is_unspecified = address.host().parse().is_ok_and(|ip: IpAddr| ip.is_unspecified());
    if is_unspecified || address.port() == 0 {
        return Err(MemberLineError::Undialable(address));
    }
    Ok(MemberEntry { id: id.parse()?, address })
}

/// Returns the SHA-256 of `members`. The handshake compares it, since the list itself does not fit.
pub fn compute_fingerprint(members: &[MemberEntry]) -> [u8; 32] {
    let mut bytes = Vec::new();
    codec::encode(&members, &mut bytes);
    digest(&SHA256, &bytes).as_ref().try_into().expect("SHA-256 gives 32 bytes")
}
