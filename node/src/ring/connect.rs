//! Establishes the two links: dials `next` and accepts `prev` concurrently.

use std::{
    cell::RefCell,
    future::{pending, poll_fn},
    net::IpAddr,
    time::Duration,
};

use ringleader_proto::{
    Address, Failure, FailureKind, Side, codec,
    hello::{Hello, HelloResponse, Neighbour, Purpose},
    link::LinkFrame,
};
use tokio::time::{Instant, sleep, sleep_until};

use super::links::{Link, Links};
use crate::{
    console, limits,
    net::{self, Acceptor, Incoming, NetError, Redial, Security},
};

/// The interval between heartbeats on the first link while the second is missing.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);

/// The parameters for linking a node with its neighbours.
pub struct Linking<'a> {
    /// The ring's name. Only nodes with the same name link.
    pub ring: &'a str,
    /// This node's identity and settings, as sent in its hello.
    pub me: Neighbour,
    /// The address to dial.
    pub next: &'a Address,
    /// If set, only the node that listens at this address is accepted as `prev`.
    pub prev: Option<&'a Address>,
    /// The key and the allowed addresses.
    pub security: &'a Security,
    /// The timeout for establishing both links.
    pub wait: Duration,
    /// The idle timeout of the established links.
    pub timeout: Duration,
    /// Whether the node was started manually, not by a launcher. If so, it logs its progress.
    pub by_hand: bool,
}

impl Linking<'_> {
    /// Dials `next` and accepts `prev`, and returns when both links are up.
    pub async fn connect(&self, acceptor: &mut Acceptor) -> Result<Links, Failure> {
        let mut links = [None, None];
        let result = self.establish_links(acceptor, &mut links).await;
        match (result, links) {
            (Ok(()), [Some(prev), Some(next)]) => {
                let mut ring = Links::new(self.me.id.clone(), [prev, next], self.timeout)?;
                ring.flush().await;
                Ok(ring)
            }
            (result, links) => {
                let failure = result.expect_err("`establish_links` succeeds only with both links");
                for mut link in links.into_iter().flatten() {
                    link.connection.queue(&LinkFrame::Failure { cause: failure.cause.clone() });
                    link.connection.close().await;
                }
                Err(failure)
            }
        }
    }

    async fn establish_links(
        &self,
        acceptor: &mut Acceptor,
        links: &mut [Option<Link>; 2],
    ) -> Result<(), Failure> {
        let [prev, next] = links;
        let started_at = Instant::now();
        let mut heartbeat_at = Instant::now() + HEARTBEAT_INTERVAL;
        let last_error = RefCell::new(NetError::Timeout.to_string());
        let mut dialling = Box::pin(self.dial_next(Duration::ZERO, &last_error));
        let mut last_logged = String::new();
        while prev.is_none() || next.is_none() {
            let wait = self.compute_link_timeout(next.is_some());
            let deadline = started_at + wait;
            tokio::select! {
                dialled = &mut dialling, if next.is_none() => {
                    dialling = Box::pin(self.dial_next(limits::MAX_REDIAL_BACKOFF, &last_error));
                    match dialled {
                        Ok(link) => {
                            *next = Some(self.log_link(Side::Next, link));
                            last_logged.clear();
                        }
                        // `prev` has accepted this configuration, so `next` is misconfigured:
                        // retry.
                        Err(error) if prev.is_some() && is_foreign_peer(&error) => {
                            last_error.replace(error.to_string());
                        }
                        Err(error) => {
                            let (own_id, next) = (&self.me.id, self.next);
                            return Err(Failure::from_node(FailureKind::Setup, own_id, format!("cannot link with {next}: {error}")));
                        }
                    }
                }
                incoming = acceptor.next() => {
                    if let Some(link) = self.handle_incoming(incoming, prev.as_ref()).await? {
                        *prev = Some(self.log_link(Side::Prev, link));
                        last_logged.clear();
                    }
                }
                result = wait_for_close(prev) => result?,
                result = wait_for_close(next) => result?,
                () = sleep_until(heartbeat_at.min(deadline)) => {
                    let missing = self.describe_missing_links(prev.is_none(), next.is_none(), &last_error.borrow());
                    if Instant::now() >= deadline {
                        let (own_id, wait) = (&self.me.id, console::format_duration(wait));
                        let hint = if next.is_none() { self.get_remediation_hint() } else { "" };
                        return Err(Failure::from_node(FailureKind::Setup, own_id, format!("waited {wait} for {missing}{hint}")));
                    }
                    if self.by_hand && missing != last_logged {
                        tracing::info!("node {}: waiting for {missing}", self.me.id);
                        last_logged = missing;
                    }
                    for link in [&mut *prev, &mut *next].into_iter().flatten() {
                        link.connection.queue(&LinkFrame::Alive);
                    }
                    heartbeat_at = Instant::now() + HEARTBEAT_INTERVAL;
                }
            }
        }
        Ok(())
    }

    /// Only the dialling node can diagnose a failed link, and a launcher stops at the first
    /// failure. So a node that lacks only `prev` doubles its timeout, to let `prev` report first.
    fn compute_link_timeout(&self, has_next: bool) -> Duration {
        if has_next && !self.by_hand { 2 * self.wait } else { self.wait }
    }

    /// A launcher assigns `next` only after it is listening, so a failure indicates a network
    /// problem.
    fn get_remediation_hint(&self) -> &'static str {
        let is_local = self.next.host().parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        if self.by_hand || is_local {
            return "";
        }
        "; if a firewall blocks the port, give the launcher --ports with a range that is open; \
         if the hosts share another network, give it --network"
    }

    async fn dial_next(
        &self,
        delay: Duration,
        last_error: &RefCell<String>,
    ) -> Result<Link, NetError> {
        if !delay.is_zero() {
            sleep(delay).await;
        }
        let hello = Hello { ring: self.ring.into(), purpose: Purpose::Link(self.me.clone()) };
        let redial = Redial { address: self.next, security: self.security, hello };
        match redial.dial_until_response(|error| _ = last_error.replace(error.to_string())).await? {
            (connection, HelloResponse::Linked(neighbour)) => Ok(Link::new(connection, neighbour)),
            _ => Err(NetError::UnexpectedFrame),
        }
    }

    /// Accepts `incoming` as the predecessor, or refuses it and returns `None`.
    async fn handle_incoming(
        &self,
        incoming: Incoming,
        prev: Option<&Link>,
    ) -> Result<Option<Link>, Failure> {
        let peer = match self.check_dialler(&incoming, prev).await {
            Ok(peer) => peer,
            Err(reason) => {
                incoming.refuse(reason).await;
                return Ok(None);
            }
        };
        if let Some(mismatch) = describe_mismatch(&peer, &self.me) {
            incoming.respond_and_close(&HelloResponse::ConfigMismatch(mismatch.clone())).await;
            return Err(Failure::setup(mismatch));
        }
        Ok(Some(Link::new(incoming.admit(&HelloResponse::Linked(self.me.id.clone())), peer.id)))
    }

    async fn check_dialler(
        &self,
        incoming: &Incoming,
        prev: Option<&Link>,
    ) -> Result<Neighbour, String> {
        let own_id = &self.me.id;
        let Purpose::Link(peer) = &incoming.hello.purpose else {
            return Err(format!("node {own_id} is waiting for a neighbour, and is not a launcher"));
        };
        if incoming.hello.ring != self.ring {
            return Err(format!(
                "node {own_id} has another ring name (--ring) than node {}",
                peer.id
            ));
        }
        if let Some(prev) = prev {
            return Err(describe_existing_predecessor(own_id, &prev.neighbour));
        }
        if let Some(expected) = self.prev {
            let from = incoming.peer_address.ip().to_canonical();
            let addresses = net::resolve(expected, &Security::Insecure).await.unwrap_or_default();
            // The kernel chooses the source address of a loopback connection.
            let is_host = |ip: IpAddr| ip == from || ip.is_loopback() && from.is_loopback();
            if peer.port != expected.port()
                || !addresses.iter().any(|address| is_host(address.ip()))
            {
                let actual = Address::from(std::net::SocketAddr::new(from, peer.port));
                return Err(format!(
                    "node {own_id} has --prev {expected}, and node {} is {actual}",
                    peer.id
                ));
            }
        }
        Ok(peer.clone())
    }

    fn log_link(&self, side: Side, link: Link) -> Link {
        if self.by_hand {
            tracing::info!("node {}: {side} is node {}", self.me.id, link.neighbour);
        }
        link
    }

    fn describe_missing_links(
        &self,
        lacks_prev: bool,
        lacks_next: bool,
        last_error: &str,
    ) -> String {
        let location = self.prev.map(|address| format!(" at {address}")).unwrap_or_default();
        let prev =
            lacks_prev.then(|| format!("prev{location} to connect to port {}", self.me.port));
        let next = lacks_next.then(|| format!("next at {} ({last_error})", self.next));
        prev.into_iter().chain(next).collect::<Vec<_>>().join(", and ")
    }
}

fn is_foreign_peer(error: &NetError) -> bool {
    error.is_permanent() && !matches!(error, NetError::ConfigMismatch(_) | NetError::NeedsKey(_))
}

fn describe_mismatch(a: &Neighbour, b: &Neighbour) -> Option<String> {
    let (flag, value_a, value_b) = if a.algorithm != b.algorithm {
        ("the algorithm", a.algorithm.clone(), b.algorithm.clone())
    } else if a.elect != b.elect {
        ("--elect", a.elect.to_string(), b.elect.to_string())
    } else {
        return None;
    };
    Some(format!(
        "neighbours differ in {flag}: node {} has {value_a} and node {} has {value_b}",
        a.id, b.id
    ))
}

fn describe_existing_predecessor(
    own_id: &impl std::fmt::Display,
    prev: &impl std::fmt::Display,
) -> String {
    format!("node {own_id} already has a predecessor, node {prev}")
}

/// Waits for the link in `slot` to close, then clears `slot`, because the neighbour may restart.
/// Returns an error if the neighbour sent a `Failure` frame.
async fn wait_for_close(slot: &mut Option<Link>) -> Result<(), Failure> {
    let Some(Link { connection, neighbour, .. }) = slot else { return pending().await };
    loop {
        match poll_fn(|cx| connection.poll_exchange(cx)).await {
            Ok(()) => {}
            Err(NetError::Closed | NetError::Truncated | NetError::Io(_)) => break,
            Err(error) => {
                return Err(Failure::from_node(
                    FailureKind::LostLink,
                    neighbour,
                    format!("was lost: {error}"),
                ));
            }
        }
    }
    while let Ok(Some(payload)) = connection.take_frame() {
        if let Ok(LinkFrame::Failure { cause }) = codec::decode(payload) {
            return Err(Failure::aborted(cause));
        }
    }
    *slot = None;
    Ok(())
}

/// Spawns a task that refuses every connection made after the ring has formed.
pub fn refuse_further_connections(mut acceptor: Acceptor, ring: &Links) {
    let reason = describe_existing_predecessor(&ring.own_id, &ring.links[Side::Prev].neighbour);
    tokio::spawn(async move {
        loop {
            acceptor.next().await.refuse(reason.clone()).await;
        }
    });
}
