//! The started nodes. Each has a slot, which accepts requests and emits events.

use std::time::Duration;

use ringleader_node::net::{Connection, NetError, Stream};
use ringleader_proto::{
    Key,
    control::{AddressPolicy, Request, SlotEvent},
};
use tokio::{
    sync::mpsc::{self, UnboundedReceiver, UnboundedSender},
    task::JoinSet,
    time::{Instant, sleep_until},
};

pub struct Fleet {
    pub slots: Vec<Slot>,
    /// The key to send to the nodes, if the launcher starts them.
    pub key: Option<Key>,
    pub encrypted: bool,
    /// The time spent waiting for nodes to join, which is excluded from the setup time.
    pub join_wait_time: Duration,
    events: UnboundedReceiver<(usize, SlotEvent)>,
    pub(super) event_sender: EventSender,
    pub(super) tasks: JoinSet<()>,
}

pub struct Slot {
    /// The host's sort key in the ring order, and its name from the host file.
    pub host: Option<(usize, String)>,
    pub reach: AddressPolicy,
    pub(super) requests: UnboundedSender<(usize, Request)>,
}

// A slot has at most one request outstanding, and a limited trace, so these queues are bounded.
pub(super) type Requests = UnboundedReceiver<(usize, Request)>;
pub(super) type EventSender = UnboundedSender<(usize, SlotEvent)>;

impl Default for Fleet {
    fn default() -> Self {
        let (event_sender, events) = mpsc::unbounded_channel();
        Fleet {
            slots: Vec::new(),
            key: None,
            encrypted: false,
            join_wait_time: Duration::ZERO,
            events,
            event_sender,
            tasks: JoinSet::new(),
        }
    }
}

impl Fleet {
    /// Ignores a closed `slot`, since an event reports its termination.
    pub fn send(&self, slot: usize, request: Request) {
        _ = self.slots[slot].requests.send((slot, request));
    }

    pub async fn next_event(&mut self) -> (usize, SlotEvent) {
        self.events.recv().await.expect("the fleet itself holds a sender")
    }

    /// Sends a shutdown request to every node, and waits for the launcher's own nodes to exit.
    pub async fn shut_down(mut self, success: bool) {
        for slot in 0..self.slots.len() {
            self.send(slot, Request::Dismiss { success });
        }
        self.slots.clear();
        self.tasks.join_all().await;
    }

    pub(super) fn add_slot(&mut self, reach: AddressPolicy) -> (usize, Requests) {
        let (requests, receiver) = mpsc::unbounded_channel();
        self.slots.push(Slot { host: None, reach, requests });
        (self.slots.len() - 1, receiver)
    }
}

/// Forwards one node's requests and replies until its connection fails or the fleet shuts down.
///
/// A heartbeat is sent only after `heartbeat_interval` without a request, so it does not disturb a
/// shorter election.
pub(super) async fn forward_frames<S: Stream>(
    slot: usize,
    mut control: Connection<S>,
    mut requests: Requests,
    event_sender: &EventSender,
    heartbeat_interval: Option<Duration>,
) -> Result<(), NetError> {
    let mut last_sent = Instant::now();
    loop {
        let heartbeat_due = last_sent + heartbeat_interval.unwrap_or_default();
        let request = tokio::select! {
            biased;
            request = requests.recv() => match request {
                Some((_, request)) => request,
                None => break,
            },
            () = sleep_until(heartbeat_due), if heartbeat_interval.is_some() => Request::Heartbeat,
            reply = control.receive() => {
                _ = event_sender.send((slot, SlotEvent::Reply(reply?)));
                continue;
            }
        };
        control.queue(&request);
        last_sent = Instant::now();
    }
    control.close().await;
    Ok(())
}
