//! A schedule that the caller chooses, one step at a time.

use ringleader_proto::{Side, Waking};

use super::{Network, Packet, Scheduler, Step};
use crate::election::Machine;

/// Holds each message until the caller [takes](Network::take) the step that delivers it.
///
/// To backtrack, clone the network, or replay the earlier steps on a new one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Manual<M> {
    /// Sorted by link, so that states do not differ by the send order of different nodes.
    in_flight: Vec<Packet<M>>,
    counts_hops: bool,
}

impl<M> Default for Manual<M> {
    fn default() -> Self {
        Manual { in_flight: Vec::new(), counts_hops: true }
    }
}

impl<M> Manual<M> {
    /// Creates a scheduler that keeps all hop counts at 0. States that differ only in their history
    /// are then equal, so [`explore`](super::explore) visits far fewer.
    pub fn without_hops() -> Self {
        Manual { counts_hops: false, ..Manual::default() }
    }

    /// The messages in flight, grouped by link, in FIFO order within each link.
    pub fn in_flight(&self) -> &[Packet<M>] {
        &self.in_flight
    }

    fn find_oldest_packet(&self, position: usize, from: Side) -> Option<usize> {
        self.in_flight
            .iter()
            .position(|packet| packet.receiver as usize == position && packet.from == from)
    }
}

impl<M> Scheduler<M> for Manual<M> {
    fn push(&mut self, mut packet: Packet<M>) {
        if !self.counts_hops {
            packet.envelope.hops = 0;
        }
        let link_key = |packet: &Packet<M>| (packet.receiver, packet.from == Side::Next);
        let index = self.in_flight.partition_point(|other| link_key(other) <= link_key(&packet));
        self.in_flight.insert(index, packet);
    }

    fn pop(&mut self) -> Option<Packet<M>> {
        (!self.in_flight.is_empty()).then(|| self.in_flight.remove(0))
    }
}

impl<S: Machine> Network<S, Manual<S::Message>> {
    /// Returns the enabled steps. The list is empty when the election has terminated.
    pub fn steps(&self) -> Vec<Step> {
        let list_node_steps = |position| {
            [
                Step::Start(position),
                Step::Deliver(position, Side::Prev),
                Step::Deliver(position, Side::Next),
            ]
        };
        (0..self.nodes().len())
            .flat_map(list_node_steps)
            .filter(|&step| self.is_enabled(step))
            .collect()
    }

    /// Executes `step`. Returns `false` and has no effect if it is not in [`steps`](Self::steps).
    pub fn take(&mut self, step: Step) -> bool {
        if !self.is_enabled(step) {
            return false;
        }
        match step {
            Step::Start(position) => self.start_node(position),
            Step::Deliver(position, from) => {
                let index =
                    self.scheduler.find_oldest_packet(position, from).expect("the step is enabled");
                let packet = self.scheduler.in_flight.remove(index);
                self.deliver(packet);
            }
        }
        true
    }

    /// A node starts once, at any time. It receives only after its start, unless a message may wake
    /// it.
    fn is_enabled(&self, step: Step) -> bool {
        let position = step.position();
        let Some(node) = self.nodes().get(position) else { return false };
        let (has_started, waking) = (node.state().wait.is_some(), node.state().model().waking);
        match step {
            Step::Start(_) => !has_started && waking != Waking::OnMessage,
            Step::Deliver(_, from) => {
                (has_started || waking != Waking::Immediate)
                    && self.scheduler.find_oldest_packet(position, from).is_some()
            }
        }
    }
}
