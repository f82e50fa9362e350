//! Outgoing connections, with retries for a peer that is not listening yet.

use std::{io, net::SocketAddr, time::Duration};

use ringleader_proto::{
    Address,
    hello::{Hello, HelloResponse},
};
use tokio::{
    net::TcpStream,
    time::{sleep, timeout},
};

use super::{
    Backoff, Connection, NetError, Security, get_resolution_error, handshake, resolve, socket,
};
use crate::limits;

/// The interval between attempts in [`connect_with_fast_retry`].
const FAST_RETRY_INTERVAL: Duration = Duration::from_millis(40);

/// Resolves `address`, and tries each of its IP addresses once.
pub async fn dial(
    address: &Address,
    security: &Security,
    hello: &Hello,
) -> Result<(Connection, HelloResponse), NetError> {
    dial_with(address, security, hello, socket::connect).await
}

/// Connects promptly after a network outage, where TCP would retransmit only after a second or
/// more. The first attempt stays open, in case the peer only has a high latency.
pub async fn connect_with_fast_retry(address: SocketAddr) -> io::Result<TcpStream> {
    let retries = async {
        sleep(FAST_RETRY_INTERVAL).await;
        loop {
            if let Ok(result) = timeout(FAST_RETRY_INTERVAL, socket::connect(address)).await {
                return result;
            }
        }
    };
    tokio::select! {
        result = socket::connect(address) => result,
        result = retries => result,
    }
}

/// Like [`dial`], but opens each TCP connection with `connect`.
pub async fn dial_with<F: Future<Output = io::Result<TcpStream>>>(
    address: &Address,
    security: &Security,
    hello: &Hello,
    connect: impl Fn(SocketAddr) -> F,
) -> Result<(Connection, HelloResponse), NetError> {
    let mut best_error = NetError::Timeout;
    for resolved in resolve(address, security).await? {
        let attempt = async {
            let mut connection = Connection::new(connect(resolved).await?);
            let response = handshake::run_initiator(&mut connection, security.key(), hello).await?;
            Ok((connection, response))
        };
        match timeout(limits::HANDSHAKE_TIMEOUT, attempt).await {
            Ok(Ok(result)) => return Ok(result),
            // Keep a permanent error: it is more informative than a failure at another address.
            Ok(Err(error)) if !best_error.is_permanent() => best_error = error,
            _ => {}
        }
    }
    Err(best_error)
}

/// Dials repeatedly, with exponential backoff.
pub struct Redial<'a> {
    pub address: &'a Address,
    pub security: &'a Security,
    pub hello: Hello,
}

impl Redial<'_> {
    /// Retries until the peer accepts or the error is permanent. Calls `on_error` after each
    /// transient failure.
    pub async fn dial_until_response(
        &self,
        mut on_error: impl FnMut(NetError),
    ) -> Result<(Connection, HelloResponse), NetError> {
        let mut backoff = Backoff::default();
        loop {
            match dial(self.address, self.security, &self.hello).await {
                Err(error) if !error.is_permanent() => {
                    tracing::debug!("cannot reach {} yet: {error}", self.address);
                    on_error(error);
                }
                result => return result,
            }
            sleep(backoff.record_failure(limits::MAX_REDIAL_BACKOFF)).await;
        }
    }

    /// Like `dial_until_response`, but returns the last attempt's error after `total_timeout`.
    pub async fn dial_with_timeout(
        &self,
        total_timeout: Duration,
    ) -> Result<(Connection, HelloResponse), NetError> {
        let mut last_error = NetError::Timeout;
        let result =
            timeout(total_timeout, self.dial_until_response(|error| last_error = error)).await;
        result.unwrap_or_else(|_| Err(get_resolution_error(self.address).unwrap_or(last_error)))
    }
}
