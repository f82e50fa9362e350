//! A member's connections: one to and one from each of the others, and those of `launcher status`.
//!
//! A member sends only to listed addresses. So a second process with the same identity at another
//! address receives no frames, and can neither vote nor lead.

mod admission;
mod connections;
mod peer;
mod status_clients;

use std::{
    future::poll_fn,
    rc::Rc,
    task::{Context, Poll},
};

pub use admission::Admission;
use admission::Client;
use connections::{Inbound, MAX_DATAGRAM_BYTES};
use peer::{Dialler, Peer};
use ringleader_proto::{
    hello::HelloResponse,
    standing::{ClientRequest, Frame, MemberSet},
};
use serde::{Serialize, de::DeserializeOwned};
use status_clients::StatusClients;
use tokio::{io::ReadBuf, net::UdpSocket};

use crate::net::{self, Acceptor, Connection, Incoming, NetError, Security};

pub enum LinkEvent {
    Frame(usize, Frame),
    Connected(usize),
    Disconnected(usize),
    /// A request from the client with this index, which needs a [`Links::send_response`].
    Request(usize, ClientRequest),
}

/// Why a member is disconnected.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum DisconnectCause {
    Refused(String),
    NoAddress(String),
    /// The TCP connection was accepted, but the member does not respond.
    Unresponsive,
    Unreachable,
}

pub struct Links {
    acceptor: Acceptor,
    dialler: Dialler,
    peers: Vec<Peer>,
    udp: Option<UdpSocket>,
    leader: Option<usize>,
    clients: StatusClients,
}

impl Links {
    pub async fn new(acceptor: Acceptor, admission: Admission, security: Security) -> Self {
        let address = acceptor.address();
        let udp = UdpSocket::bind(address).await.inspect_err(|error| {
            tracing::warn!(
                "cannot use UDP on {address}, so lost packets may change the leader: {error}"
            );
        });
        let peers = (0..admission.members().len()).map(|_| Peer::default()).collect();
        let dialler = Dialler { admission, security: Rc::new(security), is_eager: false };
        Links {
            acceptor,
            udp: udp.ok(),
            dialler,
            peers,
            leader: None,
            clients: StatusClients::default(),
        }
    }

    /// Queues `frame` for member `to`, or drops it if there is no connection. Only frames to and
    /// from the leader also use UDP: an election needs TCP, so UDP alone must not make a member
    /// appear live.
    pub fn queue_frame(&mut self, to: usize, frame: &Frame) {
        let use_udp = [Some(to), Some(self.dialler.admission.own_index())].contains(&self.leader);
        if let Some(outbound) = &mut self.peers[to].outbound {
            outbound.queue_frame(frame, use_udp);
        }
    }

    pub fn flush(&mut self) {
        for outbound in self.peers.iter_mut().flat_map(|peer| &mut peer.outbound) {
            outbound.connection.flush_now();
            if let Some((datagram, udp)) =
                outbound.take_datagram(self.dialler.admission.own_index()).zip(self.udp.as_ref())
            {
                _ = udp.try_send_to(&datagram, outbound.address);
            }
        }
    }

    /// Responds to a [`LinkEvent::Request`]. Call this before the next [`Self::receive_events`].
    pub fn send_response(&mut self, client: usize, response: &impl Serialize) {
        self.clients.send_response(client, response);
    }

    pub fn diagnose_peer(&self, index: usize) -> DisconnectCause {
        let peer = &self.peers[index];
        if let Some(reason) = &peer.refusal {
            DisconnectCause::Refused(reason.clone())
        } else if peer.accepted.get() {
            DisconnectCause::Unresponsive
        } else if let Some(error) =
            net::get_resolution_error(&self.dialler.admission.members()[index].address)
        {
            DisconnectCause::NoAddress(error.to_string())
        } else {
            DisconnectCause::Unreachable
        }
    }

    /// Returns the members whose lease frames arrive on TCP but not on UDP.
    pub fn find_blocked_udp_senders(&self) -> MemberSet {
        let is_blocked = |&index: &usize| {
            self.peers[index].inbound.as_ref().is_some_and(Inbound::is_udp_blocked)
        };
        (0..self.peers.len()).filter(is_blocked).filter(|_| self.leader.is_some()).collect()
    }

    /// Sets the known `leader`. A new leader redials each member that is not in `live_peers`, since
    /// TCP's retransmission backoff on an old connection may last seconds.
    pub fn set_leader(&mut self, leader: Option<usize>, live_peers: MemberSet) {
        self.leader = leader;
        for inbound in self.peers.iter_mut().flat_map(|peer| &mut peer.inbound) {
            inbound.missed_datagram_count = 0;
        }
        let is_leader = leader == Some(self.dialler.admission.own_index());
        if !std::mem::replace(&mut self.dialler.is_eager, is_leader) && is_leader {
            for (_, peer) in
                self.peers.iter_mut().enumerate().filter(|(index, _)| !live_peers.contains(*index))
            {
                peer.outbound = None;
                peer.redial();
            }
        }
    }

    /// Closes the connections to members that have not been in `connected` for `timeout_ns`. After
    /// a partition, TCP's retransmission backoff would delay recovery.
    pub fn close_stale_connections(&mut self, now_ns: u64, connected: MemberSet, timeout_ns: u64) {
        for (index, peer) in self.peers.iter_mut().enumerate() {
            if connected.contains(index) || peer.last_connected_ns.is_none() {
                peer.last_connected_ns = Some(now_ns);
            } else if peer.last_connected_ns.is_some_and(|at_ns| now_ns > at_ns + timeout_ns) {
                (peer.inbound, peer.outbound) = (None, None);
            }
        }
    }

    /// Closes all connections to members, which discards their unread frames.
    pub fn close_peer_connections(&mut self) {
        self.peers.fill_with(Peer::default);
    }

    /// Waits for at least one event, and returns all that are ready. Cancel-safe.
    pub async fn receive_events(&mut self) -> Vec<LinkEvent> {
        // The reads below bypass tokio's cooperative budget, so yield to the runtime here.
        tokio::task::coop::consume_budget().await;
        loop {
            let Links { acceptor, udp, dialler, peers, clients, .. } = self;
            let events = poll_fn(|cx| {
                let (own_index, mut events) = (dialler.admission.own_index(), Vec::new());
                for (index, peer) in
                    peers.iter_mut().enumerate().filter(|(index, _)| *index != own_index)
                {
                    peer.poll(cx, index, dialler, &mut events);
                }
                udp.iter().for_each(|udp| poll_datagrams(cx, udp, peers, &mut events));
                clients.poll(cx, &mut events);
                if events.is_empty() { Poll::Pending } else { Poll::Ready(events) }
            });
            tokio::select! {
                // tokio forces a task to yield after 128 reads, which would starve the last
                // members.
                events = tokio::task::unconstrained(events) => return events,
                incoming = acceptor.next() => {
                    if let Some(event) = self.handle_incoming(incoming) {
                        return vec![event];
                    }
                }
            }
        }
    }

    fn handle_incoming(&mut self, incoming: Incoming) -> Option<LinkEvent> {
        let admission = &mut self.dialler.admission;
        let acceptance = HelloResponse::Incarnation(admission.incarnation());
        match admission.check_hello(&incoming) {
            Ok(Client::Member { index, incarnation, datagram_key }) => {
                let peer = &mut self.peers[index];
                if peer.outbound.as_ref().is_some_and(|listed| listed.incarnation != incarnation) {
                    let reason = admission.describe_duplicate_member(index);
                    admission.refuse_connection(incoming, reason);
                    // The member may have restarted undetected. Sending a heartbeat will detect
                    // that.
                    return Some(LinkEvent::Connected(index));
                }
                peer.set_inbound(Inbound::new(
                    incoming.admit(&acceptance),
                    incarnation,
                    &datagram_key,
                ));
            }
            Ok(Client::Status { is_persistent }) if self.clients.has_capacity(is_persistent) => {
                self.clients.add_client(incoming.admit(&acceptance));
            }
            Ok(Client::Status { .. }) => incoming.admit(&HelloResponse::Busy).flush_now(),
            Err(reason) => admission.refuse_connection(incoming, reason),
        }
        None
    }
}

/// Reads a bounded number of datagrams, so that a flood cannot stall the member.
fn poll_datagrams(
    cx: &mut Context,
    udp: &UdpSocket,
    peers: &mut [Peer],
    events: &mut Vec<LinkEvent>,
) {
    let mut bytes = [0; MAX_DATAGRAM_BYTES];
    for _ in 0..peers.len() + 1 {
        let mut datagram = ReadBuf::new(&mut bytes);
        let Poll::Ready(_) = udp.poll_recv_from(cx, &mut datagram) else { return };
        let Some(from) = datagram.filled().first().map(|&byte| usize::from(byte)) else { continue };
        if let Some(inbound) = peers.get_mut(from).and_then(|peer| peer.inbound.as_mut()) {
            let frames = inbound.accept_datagram(datagram.filled_mut());
            events.extend(frames.into_iter().map(|frame| LinkEvent::Frame(from, frame)));
        }
    }
    cx.waker().wake_by_ref();
}

fn poll_frame<T: DeserializeOwned>(
    connection: &mut Connection,
    cx: &mut Context,
) -> Poll<Result<T, NetError>> {
    std::pin::pin!(connection.receive()).poll(cx)
}
