//! The connections of `launcher status` and `launcher handover` at one member.

use std::task::{Context, Poll};

use serde::Serialize;
use tokio::time::Instant;

use super::{LinkEvent, poll_frame};
use crate::{limits, net::Connection};

#[derive(Default)]
pub struct StatusClients(Vec<StatusClient>);

struct StatusClient {
    connection: Connection,
    last_request_at: Instant,
}

impl StatusClients {
    /// Returns whether another client fits. One-shot clients have a higher limit than persistent
    /// ones.
    pub fn has_capacity(&mut self, is_persistent: bool) -> bool {
        let max_count =
            if is_persistent { limits::STATUS_CONNECTIONS } else { 2 * limits::STATUS_CONNECTIONS };
        if self.0.len() >= max_count {
            // Evict idle clients, which are suspended or disconnected.
            self.0.retain(|client| client.last_request_at.elapsed() < limits::HANDSHAKE_TIMEOUT);
        }
        self.0.len() < max_count
    }

    pub fn add_client(&mut self, connection: Connection) {
        self.0.push(StatusClient { connection, last_request_at: Instant::now() });
    }

    /// Reads one request from each client that has sent one.
    pub fn poll(&mut self, cx: &mut Context, events: &mut Vec<LinkEvent>) {
        let mut index = 0;
        self.0.retain_mut(|client| {
            match poll_frame(&mut client.connection, cx) {
                Poll::Ready(Err(_)) => return false,
                Poll::Ready(Ok(request)) => {
                    client.last_request_at = Instant::now();
                    events.push(LinkEvent::Request(index, request));
                }
                Poll::Pending => {}
            }
            index += 1;
            true
        });
    }

    pub fn send_response(&mut self, client: usize, response: &impl Serialize) {
        let connection = &mut self.0[client].connection;
        connection.queue(response);
        connection.flush_now();
    }
}
