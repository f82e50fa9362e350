//! Creates listening and outgoing TCP sockets, and sets their options.

use std::{
    io::{self, ErrorKind},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use ringleader_proto::{Address, PortRange, limits};
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::{
    NetError, Security,
    bind_error::{explain_bind_error, explain_missing_zone},
    lookup::resolve_blocking,
    resolve,
};
use crate::sys;

/// Listens on the first IP address of `address` that is local.
///
/// Debian maps the host's own name to loopback, which other hosts cannot reach. Such a name binds
/// the wildcard address, if `security` allows it.
pub async fn listen(address: &Address, security: &Security) -> Result<TcpListener, NetError> {
    let mut candidates = resolve(address, security).await?;
    let has_ipv4 = candidates.iter().any(SocketAddr::is_ipv4);
    let wildcard: IpAddr =
        if has_ipv4 { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    if candidates.iter().any(|resolved| resolved.ip().is_loopback())
        && is_non_loopback_hostname(address.host())
        && security.allows_ip(wildcard)
    {
        candidates = vec![SocketAddr::new(wildcard, address.port())];
    }
    let listener = bind_first_available(&candidates)
        .map_err(|cause| io::Error::other(format!("cannot listen on {address}: {cause}")))?;
    Ok(TcpListener::from_std(listener)?)
}

/// Listens for [`http::serve`](super::http::serve), which needs no key on any address. This blocks
/// during a name lookup. The error is only the cause, without `address`.
pub fn listen_for_http(address: &Address) -> Result<std::net::TcpListener, NetError> {
    Ok(bind_first_available(&resolve_blocking(address)?).map_err(io::Error::other)?)
}

/// On failure, returns the cause for each of the `candidates` that was tried.
fn bind_first_available(candidates: &[SocketAddr]) -> Result<std::net::TcpListener, String> {
    let mut causes = Vec::new();
    for &candidate in candidates {
        let error = match bind_listener(candidate) {
            Ok(listener) => return Ok(listener),
            Err(error) => error,
        };
        let cause = explain_bind_error(candidate, &error);
        // Clients of the name could reach the process that owns the port, so do not try another IP.
        if error.kind() == ErrorKind::AddrInUse {
            return Err(cause);
        }
        causes.push(cause);
    }
    causes.dedup();
    Err(causes.join("; "))
}

/// Warns if a socket on `listen` cannot accept connections to `listed`, because only one of them
/// is IPv6. It is not an error, since a proxy or a port mapping may translate between them.
pub fn warn_on_family_mismatch(listen: &Address, listed: &Address) {
    let parse_ip = |address: &Address| address.host().split('%').next()?.parse::<IpAddr>().ok();
    if let Some((listen_ip, listed_ip)) = parse_ip(listen).zip(parse_ip(listed))
        && listen_ip != Ipv6Addr::UNSPECIFIED
        && listen_ip.to_canonical().is_ipv6() != listed_ip.to_canonical().is_ipv6()
    {
        tracing::warn!(
            "--listen {listen} cannot accept connections to the listed address {listed}, because \
             only one of them is IPv6; --listen [::]:{} accepts both IPv4 and IPv6",
            listen.port()
        );
    }
}

/// Returns `false` for an IP address in any notation, such as `127.1`, and for the usual loopback
/// names, such as `localhost.localdomain` and `ip6-loopback`.
fn is_non_loopback_hostname(host: &str) -> bool {
    let host = host.to_lowercase();
    let is_address = host.contains(':') || host.split('.').all(is_number);
    !is_address && !host.contains("localhost") && !host.contains("loopback")
}

fn is_number(text: &str) -> bool {
    text.starts_with("0x") || text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Listens on a free port in `ports`, or on any port if it is `None`. Nodes that share a host pass
/// different values of `start_offset`.
pub fn listen_on_free_port(
    ip: IpAddr,
    ports: Option<PortRange>,
    start_offset: u32,
    security: &Security,
) -> Result<TcpListener, NetError> {
    if !security.allows_ip(ip) {
        return Err(NetError::NeedsKey(ip.to_string()));
    }
    let PortRange { first, last } = ports.unwrap_or(PortRange { first: 0, last: 0 });
    let port_count = u32::from(last.saturating_sub(first)) + 1;
    for port in
        (0..port_count).map(|step| first + ((start_offset % port_count + step) % port_count) as u16)
    {
        let address = SocketAddr::new(ip, port);
        match bind_listener(address) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            Err(error) => {
                let message =
                    format!("cannot listen on {ip}: {}", explain_bind_error(address, &error));
                return Err(io::Error::new(error.kind(), message).into());
            }
            Ok(listener) => return Ok(TcpListener::from_std(listener)?),
        }
    }
    let range_text = ports.map(|ports| format!(" among {ports}")).unwrap_or_default();
    Err(io::Error::other(format!("no port{range_text} is free on {ip}")).into())
}

/// Returns a non-blocking listener.
fn bind_listener(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    if address.is_ipv6() {
        // `[::]` must accept IPv4 too, whatever the host's default is (net.ipv6.bindv6only).
        socket.set_only_v6(false)?;
    }
    socket.bind(&address.into())?;
    socket.listen(4096)?;
    Ok(socket.into())
}

/// Opens a TCP connection, with no handshake.
pub async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    if let SocketAddr::V6(address) = address
        && let Some(cause) = explain_missing_zone(address, "eth0")
    {
        return Err(io::Error::new(ErrorKind::InvalidInput, cause));
    }
    let stream = create_reusable_socket(address)?.connect(address).await?;
    // TCP self-connection: the kernel may pick the dialled port as the source port if it is
    // unbound.
    if stream.local_addr()? == stream.peer_addr()? {
        stream.set_zero_linger()?;
        return Err(ErrorKind::ConnectionRefused.into());
    }
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Sets `SO_REUSEADDR` on an outgoing socket, so that a listener can still bind its source port.
fn create_reusable_socket(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    Ok(socket)
}

/// Enables TCP keepalive, so that `stream` fails when the remote host is unreachable.
pub fn enable_keepalive(stream: &TcpStream) -> io::Result<()> {
    let probes = TcpKeepalive::new()
        .with_time(limits::CONTROL_IDLE_TIMEOUT / 2)
        .with_interval(Duration::max(limits::CONTROL_IDLE_TIMEOUT / 6, Duration::from_secs(1)))
        .with_retries(3);
    let socket = SockRef::from(stream);
    socket.set_tcp_keepalive(&probes)?;
    // The kernel sends no keepalive probes while data is unacknowledged.
    sys::set_tcp_user_timeout(&socket, limits::CONTROL_IDLE_TIMEOUT)
}

/// Returns the local IP addresses: those of active interfaces first, and IPv4 before IPv6.
pub fn list_local_ips() -> io::Result<Vec<IpAddr>> {
    let mut interfaces = if_addrs::get_if_addrs()?;
    interfaces.retain(|interface| !interface.is_link_local());
    interfaces.sort_by_key(|interface| (!interface.is_oper_up(), interface.ip().is_ipv6()));
    Ok(interfaces.iter().map(|interface| interface.ip()).collect())
}
