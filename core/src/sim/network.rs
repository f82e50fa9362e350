//! A ring of nodes in memory. A [`Scheduler`] decides when each message arrives.

use std::collections::BTreeSet;

use ringleader_proto::{Elect, Id, Side, Waking};

use super::{Packet, Scheduler, trace_buffer::TraceBuffer};
use crate::{
    election::{Effects, Election, Envelope, Machine, Message, NodeState, count_in_phase},
    model::Model,
    trace::{Event, Record, TraceBudget},
};

/// Nodes that run the machine `S`, and the messages in flight between them.
///
/// A node is addressed by its position, which increases in the direction of `next`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Network<S: Machine, Q> {
    nodes: Vec<Election<S, S::Message>>,
    size: usize,
    pub(super) scheduler: Q,
    /// Each node's events, with their hops. It is empty unless the network is traced.
    events: Vec<TraceBuffer>,
    budget_per_node: TraceBudget,
    unread_bytes: usize,
    /// The `(round, position)` of each node that starts spontaneously in a given round.
    wake_timers: BTreeSet<(u32, usize)>,
    /// The next message to deliver, held back until the earlier wake timers have fired.
    next_packet: Option<Packet<S::Message>>,
    /// The message count of each phase, or `None` if counting is disabled.
    phase_counts: Option<Vec<u64>>,
}

impl<S: Machine, Q: Scheduler<S::Message>> Network<S, Q> {
    /// Creates a ring with `ids` in `next` order, in the standard model. No node is started.
    pub fn new(ids: &[Id], elect: Elect, scheduler: Q) -> Self
    where
        S: Default,
    {
        Network::from_model(&Model::default(), ids, elect, scheduler)
    }

    /// Like [`Self::new`], but in the given `model`.
    pub fn from_model(model: &Model, ids: &[Id], elect: Elect, scheduler: Q) -> Self
    where
        S: Default,
    {
        let mut network = Network::with_size(ids.len(), scheduler);
        for (position, id) in ids.iter().enumerate() {
            let node = Election::new(S::default(), id.clone(), elect);
            network.add_node(node.with_model(model.build_node_model(ids, position)));
        }
        network
    }

    /// Creates an empty ring. Call [`Self::add_node`] `size` times before any delivery.
    pub fn with_size(size: usize, scheduler: Q) -> Self {
        Network {
            nodes: Vec::with_capacity(size),
            size,
            scheduler,
            events: Vec::new(),
            budget_per_node: TraceBudget::default(),
            unread_bytes: 0,
            wake_timers: BTreeSet::new(),
            next_packet: None,
            phase_counts: None,
        }
    }

    /// Appends `node` at the first free position.
    pub fn add_node(&mut self, node: Election<S>) {
        if let Waking::AtRound(round) = node.state().model().waking {
            self.wake_timers.insert((round, self.nodes.len()));
        }
        self.nodes.push(node);
    }

    /// Enables the per-phase message counts of [`Simulation::phase_messages`].
    pub fn with_phase_counts(self) -> Self {
        Network { phase_counts: Some(Vec::new()), ..self }
    }

    /// Records each node's first events, within [`TraceBudget::for_events`]. Zero disables tracing.
    pub fn with_trace(self, events_per_node: usize) -> Self {
        self.with_trace_budget(TraceBudget::for_events(events_per_node))
    }

    /// Records each node's first events, within `budget_per_node`.
    pub fn with_trace_budget(self, budget_per_node: TraceBudget) -> Self {
        let buffer_count = if budget_per_node.is_exhausted() { 0 } else { self.size };
        let events = vec![TraceBuffer::new(budget_per_node); buffer_count];
        Network { events, budget_per_node, ..self }
    }

    /// Removes and returns the events of the node at `position`, and resets its budget. Returns
    /// `None` if that budget was exhausted, or if tracing is disabled.
    pub fn take_events(&mut self, position: usize) -> Option<Vec<(u32, Event)>> {
        let empty = TraceBuffer::new(self.budget_per_node);
        let mut buffer = std::mem::replace(self.events.get_mut(position)?, empty);
        buffer.try_borrow_events().map(std::mem::take)
    }

    /// The metered size of all messages that are in flight or queued at a node.
    pub fn unread_bytes(&self) -> usize {
        self.unread_bytes
    }

    /// The nodes, by position.
    pub fn nodes(&self) -> &[Election<S>] {
        &self.nodes
    }

    /// The nodes, for changes that send no message. [`Self::node_mut`] also returns a node's links.
    pub fn nodes_mut(&mut self) -> &mut [Election<S>] {
        &mut self.nodes
    }

    /// The scheduler, which holds the messages in flight.
    pub fn scheduler(&self) -> &Q {
        &self.scheduler
    }

    /// The number of messages sent so far.
    pub fn messages(&self) -> u64 {
        self.nodes.iter().map(|node| node.state().sent).sum()
    }

    /// The length of the longest causal chain of messages so far.
    pub fn hops(&self) -> u32 {
        self.nodes.iter().map(|node| node.state().hops).max().unwrap_or(0)
    }

    /// Starts every node, then delivers messages until none is left.
    pub fn run(mut self) -> Self {
        (0..self.size).for_each(|position| self.start_node_if_immediate(position));
        while self.deliver_next().is_some() {}
        self
    }

    /// Runs the first turn of the node at `position`.
    pub fn start_node(&mut self, position: usize) {
        let (node, mut links) = self.node_mut(position);
        node.start(&mut links);
    }

    /// Runs the first turn of the node at `position`, unless it waits for a round or a message.
    pub fn start_node_if_immediate(&mut self, position: usize) {
        if self.nodes[position].state().model().waking == Waking::Immediate {
            self.start_node(position);
        }
    }

    /// Delivers the scheduler's next message, or first starts a node whose wake timer is due.
    /// Returns the position of that node, or `None` if no message or timer remains.
    #[inline]
    pub fn deliver_next(&mut self) -> Option<usize> {
        if self.wake_timers.is_empty() && self.next_packet.is_none() {
            return self.scheduler.pop().map(|packet| self.deliver(packet));
        }
        self.fire_timer_or_deliver()
    }

    #[cold]
    fn fire_timer_or_deliver(&mut self) -> Option<usize> {
        self.next_packet = self.next_packet.take().or_else(|| self.scheduler.pop());
        while let Some(&(round, position)) = self.wake_timers.first()
            && self.next_packet.as_ref().is_none_or(|packet| round <= packet.envelope.hops)
        {
            self.wake_timers.pop_first();
            let (node, mut links) = self.node_mut(position);
            if node.state().wait.is_none() {
                node.start_in_round(round, &mut links);
                return Some(position);
            }
        }
        self.next_packet.take().map(|packet| self.deliver(packet))
    }

    #[inline]
    pub(super) fn deliver(&mut self, packet: Packet<S::Message>) -> usize {
        let (node, mut links) = self.node_mut(packet.receiver as usize);
        node.deliver(packet.from, packet.envelope, &mut links);
        packet.receiver as usize
    }

    /// Returns the node at `position` and its links, so that the caller can
    /// [resume](Election::resume) its turn.
    #[inline]
    pub fn node_mut(&mut self, position: usize) -> (&mut Election<S>, impl Effects<S::Message>) {
        let Network { nodes, size, scheduler, events, unread_bytes, phase_counts, .. } = self;
        let events = events.get_mut(position);
        (
            &mut nodes[position],
            NodeLinks { position, size: *size, scheduler, events, unread_bytes, phase_counts },
        )
    }

    /// Converts the network into a result that does not depend on the algorithm's type.
    pub fn into_simulation(self) -> Simulation {
        let to_record = |(hops, event)| Record { hops, at_ns: 0, event };
        let events = self.events.into_iter().map(TraceBuffer::into_events);
        let records = events.map(|node_events| node_events.into_iter().map(to_record).collect());
        let nodes = self.nodes.into_iter().map(Election::into_state).collect();
        Simulation {
            nodes,
            records: records.collect(),
            phase_messages: self.phase_counts.unwrap_or_default(),
        }
    }
}

/// The result of running a [`Network`].
pub struct Simulation {
    /// Each node's counts and decision, by position.
    pub nodes: Vec<NodeState>,
    /// Each node's events, by position. It is empty unless the network was traced.
    pub records: Vec<Vec<Record>>,
    /// The message count of each phase. Empty unless counting was enabled and there are phases.
    pub phase_messages: Vec<u64>,
}

/// The [`Effects`] of the node at `position`.
struct NodeLinks<'a, Q> {
    position: usize,
    size: usize,
    scheduler: &'a mut Q,
    events: Option<&'a mut TraceBuffer>,
    unread_bytes: &'a mut usize,
    phase_counts: &'a mut Option<Vec<u64>>,
}

impl<M: Message, Q: Scheduler<M>> Effects<M> for NodeLinks<'_, Q> {
    #[inline]
    fn send(&mut self, to: Side, envelope: Envelope<M>) {
        *self.unread_bytes += envelope.message.count_metered_bytes();
        let receiver = to.find_neighbour(self.position, self.size) as u32;
        self.scheduler.push(Packet { receiver, from: to.opposite(), envelope });
    }

    #[inline]
    fn events(&mut self) -> Option<&mut Vec<(u32, Event)>> {
        self.events.as_deref_mut()?.try_borrow_events()
    }

    #[inline]
    fn release_bytes(&mut self, bytes: usize) {
        // A caller may inject a message, which was never added to `unread_bytes`.
        *self.unread_bytes = self.unread_bytes.saturating_sub(bytes);
    }

    fn unread_bytes(&self) -> Option<usize> {
        Some(*self.unread_bytes)
    }

    #[inline]
    fn count_in_phase(&mut self, phase: u32) {
        if let Some(phase_counts) = self.phase_counts {
            count_in_phase(phase_counts, phase);
        }
    }
}
