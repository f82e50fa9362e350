//! The schedulers that determine the delivery order automatically.

use std::collections::{BTreeMap, VecDeque};

use ringleader_proto::Side;

use crate::{election::Envelope, random::SeededRng};

/// A message in flight.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Packet<M> {
    /// The position of the receiving node.
    pub receiver: u32,
    /// The side on which the receiver gets the message.
    pub from: Side,
    /// The message and its hops.
    pub envelope: Envelope<M>,
}

impl<M> Packet<M> {
    /// Returns the sender's position, in a ring of `size` nodes.
    pub fn find_sender(&self, size: usize) -> usize {
        self.from.find_neighbour(self.receiver as usize, size)
    }
}

/// Holds the messages in flight. Each link must be FIFO.
pub trait Scheduler<M> {
    /// Enqueues a `packet` that has just been sent.
    fn push(&mut self, packet: Packet<M>);

    /// Dequeues the packet that arrives next, or returns `None` if none is in flight.
    fn pop(&mut self) -> Option<Packet<M>>;
}

/// Synchronous rounds: a message sent in one round arrives in the next. A FIFO queue implements
/// this.
pub type Rounds<M> = VecDeque<Packet<M>>;

impl<M> Scheduler<M> for Rounds<M> {
    #[inline]
    fn push(&mut self, packet: Packet<M>) {
        self.push_back(packet);
    }

    #[inline]
    fn pop(&mut self) -> Option<Packet<M>> {
        self.pop_front()
    }
}

/// Random delays, seeded by a schedule number. Users store those numbers, so the delays for a
/// number must never change.
///
/// Schedule 0 is synchronous rounds. Any other number assigns a delay scale to each direction of
/// each link, and a delay to each message. The delays differ by orders of magnitude, so that a full
/// circuit of messages can overtake a single message.
pub struct RandomDelays<M> {
    random: Option<SeededRng>,
    /// Indexed by the sender's position, then by the side that it sends to.
    links: Vec<[LinkTiming; 2]>,
    now: u64,
    sent: u64,
    /// Keyed by arrival time, then by send sequence number.
    in_flight: BTreeMap<(u64, u64), Packet<M>>,
}

struct LinkTiming {
    delay_exponent: u64,
    last_arrival: u64,
}

impl<M> RandomDelays<M> {
    /// Creates schedule number `schedule` for a ring of `size` nodes.
    pub fn new(size: usize, schedule: u64) -> Self {
        let mut random = (schedule > 0).then(|| SeededRng::new(schedule));
        let mut build_link_timing = |_| {
            let delay_exponent = random.as_mut().map_or(0, |random| random.sample_below(4));
            LinkTiming { delay_exponent, last_arrival: 0 }
        };
        let links = (0..size).map(|_| Side::BOTH.map(&mut build_link_timing)).collect();
        RandomDelays { random, links, now: 0, sent: 0, in_flight: BTreeMap::new() }
    }
}

impl<M> Scheduler<M> for RandomDelays<M> {
    fn push(&mut self, packet: Packet<M>) {
        let sender = packet.find_sender(self.links.len());
        let link = &mut self.links[sender][packet.from.opposite()];
        let delay = self.random.as_mut().map_or(0, |random| {
            let delay_bound = 4 << (2 * (link.delay_exponent + random.sample_below(4)));
            random.sample_below(delay_bound)
        });
        // Keep the link FIFO.
        link.last_arrival = link.last_arrival.max(self.now + 1 + delay);
        self.in_flight.insert((link.last_arrival, self.sent), packet);
        self.sent += 1;
    }

    fn pop(&mut self) -> Option<Packet<M>> {
        let ((arrival, _), packet) = self.in_flight.pop_first()?;
        self.now = arrival;
        Some(packet)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// Returns the arrival order of two messages on each of the two links into node 1.
    fn collect_arrival_order(schedule: u64) -> String {
        let mut scheduler = RandomDelays::new(3, schedule);
        for (from, message) in Side::BOTH.into_iter().cycle().zip("axby".chars()) {
            scheduler.push(Packet { receiver: 1, from, envelope: Envelope { hops: 1, message } });
        }
        std::iter::from_fn(|| scheduler.pop()).map(|packet| packet.envelope.message).collect()
    }

    #[test]
    fn schedules_are_deterministic_and_produce_exactly_the_fifo_interleavings() {
        assert_eq!(collect_arrival_order(0), "axby");
        let orders: HashSet<_> = (1..200).map(collect_arrival_order).collect();
        assert_eq!(
            orders,
            ["abxy", "axby", "axyb", "xaby", "xayb", "xyab"].map(String::from).into()
        );
        assert!(
            (1..200)
                .all(|schedule| collect_arrival_order(schedule) == collect_arrival_order(schedule))
        );
    }
}
