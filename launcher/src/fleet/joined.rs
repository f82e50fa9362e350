//! Externally started nodes that connect to the launcher with `node --join`.

use std::{
    net::IpAddr,
    task::{Context, Poll, Waker},
    time::Duration,
};

use anyhow::bail;
use ringleader_node::{
    console,
    net::{self, Acceptor, Connection, Security},
};
use ringleader_proto::{
    Address,
    control::{AddressPolicy, Request, SlotEvent},
    escape_unprintable,
    hello::{HelloResponse, Purpose},
    limits,
};
use tokio::time::{Instant, interval};

use super::slots::{Fleet, forward_frames};

/// Interval between checks for joined nodes that have disconnected.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// Maximum time between frames to a node. The node times out after three intervals.
const HEARTBEAT_INTERVAL: Duration =
    Duration::from_secs(limits::CONTROL_IDLE_TIMEOUT.as_secs() / 3);

pub struct JoinListener {
    acceptor: Acceptor,
    encrypted: bool,
    timeout: Duration,
}

struct JoinedNode {
    control: Connection,
    name: String,
    from: IpAddr,
}

impl JoinListener {
    pub async fn open(
        address: &Address,
        security: &Security,
        timeout: Duration,
    ) -> anyhow::Result<Self> {
        let acceptor = Acceptor::new(net::listen(address, security).await?, security);
        Ok(JoinListener { acceptor, encrypted: security.key().is_some(), timeout })
    }

    pub(super) async fn start_nodes(
        mut self,
        fleet: &mut Fleet,
        nodes: usize,
    ) -> anyhow::Result<()> {
        let opened_at = Instant::now();
        tracing::info!(
            "listening on {}: waiting for {nodes} nodes to join",
            self.acceptor.address()
        );
        let joined = self.accept_nodes(nodes, opened_at + self.timeout).await?;
        (fleet.join_wait_time, fleet.encrypted) = (opened_at.elapsed(), self.encrypted);

        let are_all_local = joined.iter().all(|node| node.from.is_loopback());
        for JoinedNode { control, .. } in joined {
            let (slot, requests) = fleet.add_slot(if are_all_local {
                AddressPolicy::Loopback
            } else {
                AddressPolicy::AsConnected
            });
            let event_sender = fleet.event_sender.clone();
            fleet.tasks.spawn(async move {
                if let Err(error) =
                    forward_frames(slot, control, requests, &event_sender, Some(HEARTBEAT_INTERVAL))
                        .await
                {
                    _ = event_sender.send((
                        slot,
                        SlotEvent::Disconnected(format!("was lost to the launcher: {error}")),
                    ));
                }
            });
        }
        tokio::spawn(async move {
            loop {
                self.acceptor
                    .next()
                    .await
                    .refuse(format!("the run already has its {nodes} nodes"))
                    .await;
            }
        });
        Ok(())
    }

    async fn accept_nodes(
        &mut self,
        nodes: usize,
        deadline: Instant,
    ) -> anyhow::Result<Vec<JoinedNode>> {
        let mut joined = Vec::new();
        let mut check_timer = interval(CHECK_INTERVAL);
        let mut heartbeat = interval(HEARTBEAT_INTERVAL);
        loop {
            tokio::select! {
                incoming = self.acceptor.next() => {
                    let Purpose::Join { host, id } = &incoming.hello.purpose else {
                        incoming.refuse("it is a launcher: reach it with --join".into()).await;
                        continue;
                    };
                    let from = incoming.peer_address.ip().to_canonical();
                    let node = id.as_ref().map(|id| format!("node {id} on ")).unwrap_or_default();
                    let name = format!("{node}{} ({from})", escape_unprintable(host));
                    let mut control = incoming.admit(&HelloResponse::Joined);
                    if control.flush().await.is_ok() && net::enable_keepalive(control.stream()).is_ok() {
                        tracing::info!("joined: {name}, {} of {nodes}", joined.len() + 1);
                        joined.push(JoinedNode { control, name, from });
                    }
                    if joined.len() < nodes {
                        continue;
                    }
                }
                _ = check_timer.tick() => {}
                _ = heartbeat.tick() => {
                    for node in &mut joined {
                        node.control.queue(&Request::Heartbeat);
                        node.control.flush_now();
                    }
                }
            }
            joined.retain_mut(JoinedNode::is_connected);
            if joined.len() == nodes {
                return Ok(joined);
            } else if Instant::now() >= deadline {
                bail!(
                    "only {} of {nodes} nodes joined in {}",
                    joined.len(),
                    console::format_duration(self.timeout)
                );
            }
        }
    }
}

impl JoinedNode {
    fn is_connected(&mut self) -> bool {
        let polled = self.control.poll_exchange(&mut Context::from_waker(Waker::noop()));
        let is_disconnected = matches!(polled, Poll::Ready(Err(_)));
        if is_disconnected {
            tracing::info!("left: {}", self.name);
        }
        !is_disconnected
    }
}
