//! A listening port. Handshakes run concurrently, so a slow client cannot block a member.

use std::{
    cell::{Cell, RefCell},
    collections::{HashSet, VecDeque},
    net::SocketAddr,
};

use ringleader_proto::{
    Key, escape_unprintable,
    hello::{Hello, HelloResponse},
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};

use super::{Connection, NetError, Security, handshake};
use crate::limits;

/// Accepts connections on one port, and runs their handshakes.
pub struct Acceptor {
    listener: TcpListener,
    keys: Vec<Key>,
    handshakes: JoinSet<Option<Incoming>>,
    abort_handles: VecDeque<AbortHandle>,
}

/// A peer with a valid version and key, which is waiting for the response to its hello.
pub struct Incoming {
    /// The peer's request.
    pub hello: Hello,
    /// The peer's source address.
    pub peer_address: SocketAddr,
    connection: Connection,
}

impl Acceptor {
    /// Wraps a `listener` from [`listen`](super::listen).
    pub fn new(listener: TcpListener, security: &Security) -> Self {
        let keys = security.accepted_keys().to_vec();
        Acceptor { listener, keys, handshakes: JoinSet::new(), abort_handles: VecDeque::new() }
    }

    /// Returns the bound address.
    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr().expect("a listening socket has an address")
    }

    /// Returns the next peer that completes the handshake. Cancel-safe.
    pub async fn next(&mut self) -> Incoming {
        loop {
            tokio::select! {
                biased;
                Some(result) = self.handshakes.join_next() => {
                    if let Ok(Some(incoming)) = result {
                        return incoming;
                    }
                }
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, peer_address)) => self.begin_handshake(stream, peer_address),
                    // Probably out of file descriptors; finished handshakes will release some.
                    Err(_) => sleep(limits::MAX_REDIAL_BACKOFF).await,
                },
            }
        }
    }

    fn begin_handshake(&mut self, stream: TcpStream, peer_address: SocketAddr) {
        self.abort_handles.retain(|handshake| !handshake.is_finished());
        if self.abort_handles.len() >= limits::HANDSHAKES
            && let Some(oldest) = self.abort_handles.pop_front()
        {
            oldest.abort();
        }
        let handshake =
            self.handshakes.spawn(run_handshake(stream, peer_address, self.keys.clone()));
        self.abort_handles.push_back(handshake);
    }
}

async fn run_handshake(
    stream: TcpStream,
    peer_address: SocketAddr,
    keys: Vec<Key>,
) -> Option<Incoming> {
    stream.set_nodelay(true).ok()?;
    let mut connection = Connection::new(stream);
    let handshake_future = handshake::run_responder(&mut connection, &keys);
    match timeout(limits::HANDSHAKE_TIMEOUT, handshake_future)
        .await
        .unwrap_or(Err(NetError::Timeout))
    {
        Ok(hello) => return Some(Incoming { hello, peer_address, connection }),
        Err(error) if error.is_permanent() || matches!(error, NetError::Tampered) => {
            log_refusal(peer_address, &error.to_string());
            connection.close().await;
        }
        Err(error @ (NetError::UnknownProtocol | NetError::Truncated | NetError::Timeout)) => {
            log_dropped(peer_address, &error);
        }
        // A port scanner or a cancelled dial only connects and disconnects.
        Err(_) => {}
    }
    None
}

impl Incoming {
    /// Queues `response` for the connection's next write, and returns the connection.
    pub fn admit(mut self, response: &HelloResponse) -> Connection {
        self.connection.queue(response);
        self.connection
    }

    /// Sends `response` and closes the connection. A new socket has buffer space, so this is fast.
    pub async fn respond_and_close(mut self, response: &HelloResponse) {
        _ = self.connection.send(response).await;
    }

    /// Logs `reason`, sends it to the peer, and closes the connection.
    pub async fn refuse(self, reason: String) {
        log_refusal(self.peer_address, &reason);
        self.respond_and_close(&HelloResponse::Refused(reason)).await;
    }
}

/// Suppresses consecutive duplicate lines, because a refused peer may redial repeatedly.
fn log_refusal(peer_address: SocketAddr, reason: &str) {
    thread_local!(static LAST_LINE: Cell<String> = Cell::default());
    let line =
        format!("refused {}: {}", peer_address.ip().to_canonical(), escape_unprintable(reason));
    if LAST_LINE.replace(line.clone()) != line {
        tracing::warn!("{line}");
    }
}

/// Logs each `cause` only once, because health checks repeat indefinitely from many addresses.
fn log_dropped(peer_address: SocketAddr, cause: &NetError) {
    thread_local!(static LOGGED: RefCell<HashSet<String>> = RefCell::default());
    if LOGGED.with_borrow_mut(|logged| logged.insert(cause.to_string())) {
        let peer_ip = peer_address.ip().to_canonical();
        tracing::warn!(
            "dropped a client at {peer_ip}: {cause} (others like it will not be logged)"
        );
    }
}
