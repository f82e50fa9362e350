//! Queries all members of a failover cluster concurrently for their status.

use std::{sync::Arc, time::Duration};

use ringleader_core::standing::membership::MemberEntry;
use ringleader_node::{
    net::{self, Connection, NetError, Security},
    standing::members_file,
    sys,
};
use ringleader_proto::{
    Id,
    hello::{Hello, Purpose},
    standing::{Callee, ClientRequest},
};
use ringleader_report::status::{RingStatus, Row};
use serde::de::DeserializeOwned;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

use super::{
    query_result::QueryResult,
    ring_status::{build_row, build_status},
};
use crate::limits;

#[derive(Clone)]
pub struct StatusClient {
    pub members: Vec<MemberEntry>,
    fingerprint: [u8; 32],
    ring: String,
    security: Security,
    /// Whether the client polls indefinitely, as with `--watch`.
    is_watcher: bool,
}

/// Yields the cluster's initial status, and then each change.
pub struct StatusUpdates {
    client: Arc<StatusClient>,
    receiver: mpsc::Receiver<(usize, QueryResult)>,
    results: Vec<Option<QueryResult>>,
    previous_rows: Vec<Row>,
}

impl StatusClient {
    pub fn new(
        members: Vec<MemberEntry>,
        ring: String,
        security: Security,
        is_watcher: bool,
    ) -> Self {
        StatusClient {
            fingerprint: members_file::compute_fingerprint(&members),
            members,
            ring,
            security,
            is_watcher,
        }
    }

    pub async fn query_member(&self, index: usize) -> QueryResult {
        self.query_status(index, &mut None).await
    }

    pub fn start_polling(self) -> StatusUpdates {
        let (client, (sender, receiver)) = (Arc::new(self), mpsc::channel(1));
        for index in 0..client.members.len() {
            let (client, sender, mut connection) = (client.clone(), sender.clone(), None);
            tokio::spawn(async move {
                loop {
                    let result = client.query_status(index, &mut connection).await;
                    let delay = match &result {
                        // Poll a short lease again before it appears to have expired.
                        QueryResult::Responded { report, .. } if result.holds_lease() => {
                            limits::WATCH_INTERVAL
                                .min(Duration::from_nanos(report.lease_remaining_ns / 3))
                        }
                        QueryResult::Responded { .. } => limits::WATCH_INTERVAL,
                        // Back off: the member logs every refused attempt.
                        QueryResult::Failed(error) if error.is_permanent() => {
                            limits::MAX_REFUSED_BACKOFF
                        }
                        QueryResult::Failed(_) => limits::MAX_REDIAL_BACKOFF,
                    };
                    let Ok(()) = sender.send((index, result)).await else { return };
                    sleep(delay).await;
                }
            });
        }
        let results = client.members.iter().map(|_| None).collect();
        StatusUpdates { client, receiver, results, previous_rows: Vec::new() }
    }

    /// Sends a handover request to `leader`. Returns the successor, or the reason for the
    /// rejection.
    pub async fn request_handover(
        &self,
        leader: usize,
        term: u64,
        to: Option<usize>,
    ) -> Result<Result<Id, String>, NetError> {
        let request = ClientRequest::Handover { term, to: to.map(|index| index as u8) };
        Ok(self.send_request(leader, &mut None, request).await?.0)
    }

    async fn query_status(&self, index: usize, connection: &mut Option<Connection>) -> QueryResult {
        match self.send_request(index, connection, ClientRequest::Status).await {
            Ok((report, requested_at_ns)) => QueryResult::Responded { report, requested_at_ns },
            Err(error) => QueryResult::Failed(error),
        }
    }

    /// Reuses `cached_connection`, or dials and caches a new one. Returns the response and the time
    /// at which `request` was sent, in nanoseconds since boot.
    async fn send_request<T: DeserializeOwned>(
        &self,
        index: usize,
        cached_connection: &mut Option<Connection>,
        request: ClientRequest,
    ) -> Result<(T, u64), NetError> {
        let address = &self.members[index].address;
        if cached_connection.is_none() {
            // Resolve first, so that slow DNS does not count against the response timeout.
            net::resolve(address, &self.security).await?;
        }
        let exchange = async {
            let callee = Callee { list_hash: self.fingerprint, index: index as u8 };
            let purpose =
                if self.is_watcher { Purpose::Watch(callee) } else { Purpose::Status(callee) };
            let hello = Hello { ring: self.ring.clone(), purpose };
            let mut connection = match cached_connection.take() {
                Some(connection) => connection,
                None => net::dial(address, &self.security, &hello).await?.0,
            };
            let requested_at_ns = sys::read_boot_time_ns();
            connection.queue(&request);
            let response = connection.receive().await?;
            *cached_connection = Some(connection);
            Ok((response, requested_at_ns))
        };
        timeout(limits::RESPONSE_TIMEOUT, exchange).await.unwrap_or(Err(NetError::Timeout))
    }
}

impl StatusUpdates {
    /// Waits until every member has responded or failed, and the rows differ from `previous_rows`.
    pub async fn next(&mut self) -> RingStatus {
        loop {
            let (index, result) =
                self.receiver.recv().await.expect("the polling tasks outlive the receiver");
            self.results[index] = Some(result);
            let members = self.client.members.iter().cloned();
            let rows = self
                .results
                .iter()
                .zip(members)
                .map(|(result, member)| Some(build_row(result.as_ref()?, member)));
            if let Some(rows) =
                rows.collect::<Option<Vec<_>>>().filter(|rows| *rows != self.previous_rows)
            {
                self.previous_rows = rows.clone();
                return build_status(rows);
            }
        }
    }
}
