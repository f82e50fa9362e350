//! Drives one node's algorithm, with its inboxes, counters and events. No I/O, clock or runtime.
//!
//! TCP, the simulator and the model checker all drive this same type.

mod inboxes;
mod turn;

use std::fmt;

use inboxes::Inboxes;
use ringleader_proto::{
    Elect, Failure, FailureKind, Id, NodeModel, Side, Waking,
    control::Summary,
    event::{Decision, Event, Label},
    limits, truncate_text,
};
use serde::{Serialize, de::DeserializeOwned};
pub use turn::Turn;

/// The message type of an algorithm. A trace formats it with `Display`.
pub trait Message: Clone + fmt::Display + Serialize + DeserializeOwned {
    /// Returns the message's kind and identity, for diagrams.
    fn to_label(&self) -> Label {
        Label::default()
    }

    /// The message's phase, or `None` to use the sender's phase.
    fn phase(&self) -> Option<u32> {
        None
    }

    /// Returns the size that counts towards the byte limits. The default of 0 suits a fixed-size
    /// message, since the limits on the message count already bound its memory.
    #[inline]
    fn count_metered_bytes(&self) -> usize {
        0
    }
}

impl Message for Id {
    fn to_label(&self) -> Label {
        Label { kind: None, id: Some(self.clone()) }
    }
}

impl Message for String {
    fn count_metered_bytes(&self) -> usize {
        // Without a per-entry overhead, millions of empty messages would count as 0 bytes.
        const QUEUE_ENTRY_BYTES: usize = 64;
        self.len() + QUEUE_ENTRY_BYTES
    }
}

/// One node's algorithm, which runs one turn at the start and one for each message.
pub trait Machine {
    /// The algorithm's message type.
    type Message: Message;

    /// Runs the first turn.
    fn start(&mut self, turn: &mut Turn<Self::Message>) -> Wait;

    /// Runs a turn for `message`, which arrived on a side that the node was waiting on.
    fn receive(
        &mut self,
        from: Side,
        message: Self::Message,
        turn: &mut Turn<Self::Message>,
    ) -> Wait;

    /// The variables for an HTML report, by their pseudo-code names. An unset variable is `None`.
    fn variables(&self) -> Vec<(&'static str, Option<String>)> {
        Vec::new()
    }
}

/// The node's state at the end of a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wait {
    /// The node waits for a message from this side. Messages from the other side stay queued.
    On(Side),
    /// The node waits for a message from either side.
    Either,
    /// The turn continues in [`Election::resume`]. Only a user program has asynchronous turns.
    Pending,
    /// The node has decided, and runs no more turns.
    Finished,
}

/// A message, and the length of the causal chain that it ends.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Envelope<M> {
    /// The length of the longest causal chain that ends with this message.
    pub hops: u32,
    /// The algorithm's payload.
    pub message: M,
}

/// The sink for an election's messages and events.
pub trait Effects<M> {
    /// Sends `envelope` to the neighbour on side `to`.
    fn send(&mut self, to: Side, envelope: Envelope<M>);

    /// Returns the buffer for `(hops, event)` entries, or `None` if tracing is disabled.
    fn events(&mut self) -> Option<&mut Vec<(u32, Event)>>;

    /// Counts one sent message in a phase. Phases are numbered from 1.
    fn count_in_phase(&mut self, _phase: u32) {}

    /// Reports that a message with this [`Message::count_metered_bytes`] was read or discarded.
    #[inline]
    fn release_bytes(&mut self, _bytes: usize) {}

    /// The metered size of all unread messages in the ring, or `None` unless one process holds
    /// them.
    fn unread_bytes(&self) -> Option<usize> {
        None
    }
}

/// Increments the entry of `counts` for `phase`, which is numbered from 1.
#[inline]
pub fn count_in_phase(counts: &mut Vec<u64>, phase: u32) {
    if counts.len() < phase as usize {
        counts.resize(phase as usize, 0);
    }
    counts[phase as usize - 1] += 1;
}

/// The algorithm-independent state of a node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeState {
    /// The node's identity.
    pub id: Id,
    /// Whether the smallest or the largest identity wins.
    pub elect: Elect,
    /// What the node waits for. It is `None` before the start.
    pub wait: Option<Wait>,
    /// The node's decision, or `None` while it is undecided.
    pub decision: Option<Decision>,
    /// The fault that stopped the node, as a verb phrase that follows its ID.
    pub fault: Option<Box<str>>,
    /// The number of messages sent.
    pub sent: u64,
    /// The number of messages passed to the algorithm. It excludes queued and discarded messages.
    pub received: u64,
    /// The length of the longest causal chain of messages that has reached the node.
    pub hops: u32,
    /// The current phase, from 1. It stays 0 if the algorithm has no phases.
    pub phase: u32,
    /// Whether a message woke the node before its spontaneous start.
    pub woken: bool,
    /// `None` in the standard model, to reduce the memory use of large rings.
    model: Option<Box<NodeModel>>,
}

impl NodeState {
    /// The node's initial knowledge and start condition.
    #[inline]
    pub fn model(&self) -> NodeModel {
        self.model.as_deref().copied().unwrap_or_default()
    }

    /// Returns whether the node runs no more turns.
    pub fn is_finished(&self) -> bool {
        self.wait == Some(Wait::Finished)
    }

    /// Converts `fault` to a [`Failure`] at this node.
    pub fn to_failure(&self) -> Option<Failure> {
        self.fault.as_ref().map(|fault| Failure::from_node(FailureKind::Fault, &self.id, fault))
    }

    /// Builds a summary of the counters, the decision and `failure`. Its timestamps are 0.
    pub fn build_summary(&self, failure: Option<Failure>) -> Summary {
        let NodeState { sent, received, hops, .. } = *self;
        Summary {
            decision: self.decision.clone(),
            failure,
            sent,
            received,
            hops,
            ..Summary::default()
        }
    }
}

/// One node's instance of an election.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Election<S, M = <S as Machine>::Message> {
    machine: S,
    state: NodeState,
    inboxes: Inboxes<M>,
}

impl<S: Machine> Election<S> {
    /// Creates a node that has not started.
    pub fn new(machine: S, id: Id, elect: Elect) -> Self {
        let state = NodeState {
            id,
            elect,
            wait: None,
            decision: None,
            fault: None,
            sent: 0,
            received: 0,
            hops: 0,
            phase: 0,
            woken: false,
            model: None,
        };
        Election { machine, state, inboxes: Inboxes::new() }
    }

    /// Sets the node's `model`.
    pub fn with_model(mut self, model: NodeModel) -> Self {
        self.state.model = (model != NodeModel::default()).then(|| Box::new(model));
        self
    }

    /// The node's counts and decision so far.
    pub fn state(&self) -> &NodeState {
        &self.state
    }

    pub(crate) fn into_state(self) -> NodeState {
        self.state
    }

    /// The algorithm's own state.
    pub fn machine(&self) -> &S {
        &self.machine
    }

    /// The algorithm's own state, for modification between turns.
    pub fn machine_mut(&mut self) -> &mut S {
        &mut self.machine
    }

    /// Returns the number of messages queued from side `from`.
    pub fn queue_len(&self, from: Side) -> usize {
        self.inboxes.len(from)
    }

    /// Runs the node's first turn.
    pub fn start(&mut self, effects: &mut impl Effects<S::Message>) {
        self.resume(effects, |machine, turn| {
            turn.record_event(|| Event::Started);
            machine.start(turn)
        });
    }

    /// Runs the node's first turn in `round`, which becomes its initial hop count.
    pub fn start_in_round(&mut self, round: u32, effects: &mut impl Effects<S::Message>) {
        self.state.hops = round;
        self.start(effects);
    }

    /// Runs the first turn with `woken` set. The caller must then deliver the waking message.
    pub fn start_woken(&mut self, effects: &mut impl Effects<S::Message>) {
        self.state.woken = true;
        self.start(effects);
    }

    /// Runs `continuation` to continue a turn that returned [`Wait::Pending`].
    pub fn resume(
        &mut self,
        effects: &mut impl Effects<S::Message>,
        continuation: impl FnOnce(&mut S, &mut Turn<S::Message>) -> Wait,
    ) {
        let mut turn = Turn::new(&mut self.state, effects);
        let wait = continuation(&mut self.machine, &mut turn);
        turn.finish(wait, &self.machine);
        self.drain_inboxes(effects);
    }

    /// Delivers `envelope`, and runs the algorithm until it blocks again.
    #[inline]
    pub fn deliver(
        &mut self,
        from: Side,
        envelope: Envelope<S::Message>,
        effects: &mut impl Effects<S::Message>,
    ) {
        if self.is_waiting_on(from) {
            self.receive_message(from, envelope, effects);
            self.drain_inboxes(effects);
        } else if self.state.is_finished() {
            // A finished node discards all messages.
            effects.release_bytes(envelope.message.count_metered_bytes());
        } else if self.state.wait.is_none() && self.state.model().waking != Waking::Immediate {
            let round = envelope.hops;
            self.inboxes.push(from, envelope);
            self.state.woken = true;
            self.start_in_round(round, effects);
        } else if self.queue_len(from) < limits::MAX_QUEUED_MESSAGES
            && self.inboxes.byte_len(from) < limits::MAX_QUEUED_BYTES
        {
            self.inboxes.push(from, envelope);
        } else {
            effects.release_bytes(envelope.message.count_metered_bytes());
            let unread = match self.queue_len(from) {
                count @ limits::MAX_QUEUED_MESSAGES.. => count.to_string(),
                _ => format!("{} MiB of", limits::MAX_QUEUED_BYTES >> 20),
            };
            self.state.fault = Some(format!("left {unread} messages from {from} unread").into());
            self.state.wait = Some(Wait::Finished);
        }
    }

    fn is_waiting_on(&self, side: Side) -> bool {
        self.state.wait == Some(Wait::On(side)) || self.state.wait == Some(Wait::Either)
    }

    fn drain_inboxes(&mut self, effects: &mut impl Effects<S::Message>) {
        while let Some(from) = Side::BOTH
            .into_iter()
            .find(|&side| self.queue_len(side) > 0 && self.is_waiting_on(side))
            && let Some(envelope) = self.inboxes.pop(from)
        {
            self.receive_message(from, envelope, effects);
        }
    }

    #[inline]
    fn receive_message(
        &mut self,
        from: Side,
        Envelope { hops, message }: Envelope<S::Message>,
        effects: &mut impl Effects<S::Message>,
    ) {
        effects.release_bytes(message.count_metered_bytes());
        self.state.received += 1;
        self.state.hops = self.state.hops.max(hops);
        let mut turn = Turn::new(&mut self.state, effects);
        turn.record_event(|| Event::Received { from, message: truncate_text(message.to_string()) });
        let wait = self.machine.receive(from, message, &mut turn);
        turn.finish(wait, &self.machine);
    }
}
