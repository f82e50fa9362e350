//! Name resolution. Every non-loopback listen or dial is checked here.
//!
//! A lookup can take many seconds, as when the first name server is unresponsive. So each one runs
//! to completion on its own thread, at most one per name, and the last successful result is cached.

use std::{
    collections::BTreeMap,
    net::{Ipv6Addr, SocketAddr, ToSocketAddrs},
    sync::Mutex,
    time::Duration,
};

use ringleader_proto::Address;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

use super::{NetError, Security};
use crate::sys;

/// The minimum interval between lookups of a host name, and the time after which a pending lookup
/// falls back to the cached addresses.
const LOOKUP_INTERVAL: Duration = Duration::from_millis(100);

static CACHE: Mutex<BTreeMap<String, watch::Sender<CacheEntry>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct CacheEntry {
    addresses: Vec<SocketAddr>,
    /// The resolver's error message, if the latest lookup failed.
    failure: Option<String>,
    is_running: bool,
    stale_at: Option<Instant>,
}

/// Resolves `address` to the IP addresses that `security` allows. The result is never empty.
pub async fn resolve(address: &Address, security: &Security) -> Result<Vec<SocketAddr>, NetError> {
    let mut addresses = match address.host().parse() {
        Ok(ip) => vec![SocketAddr::new(ip, 0)],
        Err(_) => look_up_host(address.host()).await?,
    };
    addresses.retain(|resolved| security.allows_ip(resolved.ip()));
    addresses.iter_mut().for_each(|resolved| resolved.set_port(address.port()));
    if addresses.is_empty() { Err(NetError::NeedsKey(address.to_string())) } else { Ok(addresses) }
}

/// Fails early if `security` forbids `address`. A name that does not resolve yet is accepted.
pub async fn check_address_allowed(address: &Address, security: &Security) -> Result<(), NetError> {
    if let Security::LoopbackOnly = security
        && let Err(error @ NetError::NeedsKey(_)) = resolve(address, security).await
    {
        return Err(error);
    }
    Ok(())
}

/// Returns an error if a lookup of `address` has started and none has succeeded yet.
pub fn get_resolution_error(address: &Address) -> Option<NetError> {
    let sender = get_cache_entry(address.host());
    let entry = sender.borrow();
    (entry.stale_at.is_some() && entry.addresses.is_empty()).then(|| entry.to_error(address.host()))
}

async fn look_up_host(host: &str) -> Result<Vec<SocketAddr>, NetError> {
    let sender = get_cache_entry(host);
    if sender.send_if_modified(CacheEntry::start_lookup_if_due) {
        let (host, sender) = (host.to_owned(), sender.clone());
        tokio::task::spawn_blocking(move || refresh_cache_entry(&host, &sender));
    }
    let mut changes = sender.subscribe();
    let finished = async { _ = changes.wait_for(|entry| !entry.is_running).await };
    let deadline = sender.borrow().deadline();
    match deadline {
        Some(instant) => _ = timeout_at(instant, finished).await,
        None => finished.await,
    }
    let entry = sender.borrow();
    if entry.addresses.is_empty() { Err(entry.to_error(host)) } else { Ok(entry.addresses.clone()) }
}

fn refresh_cache_entry(host: &str, sender: &watch::Sender<CacheEntry>) {
    let result = query_resolver(host, 0);
    sender.send_modify(|entry| {
        entry.is_running = false;
        match result {
            Ok(found) => (entry.addresses, entry.failure) = (found, None),
            Err(cause) => {
                let is_first_failure = entry.failure.replace(cause).is_none();
                if let Some(last) = entry.addresses.first().filter(|_| is_first_failure) {
                    tracing::warn!(
                        "{}; using its last address, {}",
                        entry.to_error(host),
                        last.ip()
                    );
                }
            }
        }
    });
}

/// Resolves `address` on the calling thread, with no cache and no [`Security`] check.
pub(super) fn resolve_blocking(address: &Address) -> Result<Vec<SocketAddr>, NetError> {
    query_resolver(address.host(), address.port())
        .map_err(|cause| NetError::Unresolved { name: address.host().into(), cause })
}

/// Resolves `host` with `getaddrinfo`, or returns the error message. This is the only call site,
/// because a static binary must call [`sys::prepare_name_lookup`] first.
fn query_resolver(host: &str, port: u16) -> Result<Vec<SocketAddr>, String> {
    sys::prepare_name_lookup();
    let is_link_local = |ip: &str| ip.parse().is_ok_and(|ip: Ipv6Addr| ip.is_unicast_link_local());
    (host, port).to_socket_addrs().map(Iterator::collect).map_err(|error| {
        match host.split_once('%') {
            Some((ip, zone)) if is_link_local(ip) => format!("this host has no interface {zone}"),
            Some((_, zone)) => format!("only a link-local address takes a zone, so remove %{zone}"),
            None => error.to_string().replace("failed to lookup address information: ", ""),
        }
    })
}

fn get_cache_entry(host: &str) -> watch::Sender<CacheEntry> {
    CACHE.lock().expect("the mutex is not poisoned").entry(host.into()).or_default().clone()
}

impl CacheEntry {
    fn start_lookup_if_due(&mut self) -> bool {
        let now = Instant::now();
        let is_due = !self.is_running && self.stale_at.is_none_or(|stale_at| stale_at <= now);
        if is_due {
            (self.is_running, self.stale_at) = (true, Some(now + LOOKUP_INTERVAL));
        }
        is_due
    }

    /// Returns when to fall back to the cached addresses, or `None` if there are none.
    fn deadline(&self) -> Option<Instant> {
        self.stale_at.filter(|_| !self.addresses.is_empty())
    }

    fn to_error(&self, host: &str) -> NetError {
        let cause = self.failure.as_deref().unwrap_or("no name server has responded yet");
        NetError::Unresolved { name: host.into(), cause: cause.into() }
    }
}
