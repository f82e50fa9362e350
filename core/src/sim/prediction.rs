//! Predicts the duration of an election from the link latencies, assuming zero processing time.
//!
//! A message adds its link's latency to the hop count, so the longest causal chain measures time.

use std::collections::{BTreeMap, HashMap};

use ringleader_proto::Side;

use super::{Network, Packet, Rounds, Scenario, Scheduler};
use crate::algorithm::{Algorithm, Visitor};

/// Hop counts are `u32`, so time is measured in ticks. With this total for all links, 256 circuits
/// fit.
const TOTAL_LINK_TICKS: u64 = 1 << 24;

impl Scenario<'_> {
    /// Returns the duration, where `latencies_ns[i][side]` is the latency from position `i` to
    /// `side`.
    pub fn predict_duration_ns(self, latencies_ns: &[[u64; 2]]) -> u64 {
        let (tick_ns, latency_ticks) = convert_to_ticks(latencies_ns);
        let (_, end) = self.kind.visit(TimedRun { scenario: self, latency_ticks, causes: None });
        u64::from(end) * tick_ns
    }

    /// Returns the causal chain that determines the duration, as `(sender, side)` for each message.
    pub fn find_critical_path(self, latencies_ns: &[[u64; 2]]) -> Vec<(usize, Side)> {
        // Each latency is at least 1 tick, so that time strictly decreases along the reversed
        // chain.
        let latency_ticks = convert_to_ticks(latencies_ns)
            .1
            .iter()
            .map(|sides| sides.map(|ticks| ticks.max(1)))
            .collect();
        let mut causes = Causes::new();
        let run = TimedRun { scenario: self, latency_ticks, causes: Some(&mut causes) };
        let (mut node_time, mut path) = (self.kind.visit(run), Vec::new());
        while let Some(&(sent, to)) = causes.get(&node_time) {
            path.push((sent.0, to));
            node_time = sent;
        }
        path.reverse();
        path
    }
}

fn convert_to_ticks(latencies_ns: &[[u64; 2]]) -> (u64, Vec<[u32; 2]>) {
    let total_ns: u128 = latencies_ns.iter().flatten().map(|&ns| u128::from(ns)).sum();
    let tick_ns = (total_ns / u128::from(TOTAL_LINK_TICKS)) as u64 + 1;
    let to_ticks = |ns: u64| ((ns + tick_ns / 2) / tick_ns) as u32;
    (tick_ns, latencies_ns.iter().map(|sides| sides.map(to_ticks)).collect())
}

/// `(position, time in ticks)`.
type NodeTime = (usize, u32);
/// Maps each arrival to the position and time of its send, and the side that it was sent to.
type Causes = HashMap<NodeTime, (NodeTime, Side)>;

struct TimedRun<'a> {
    scenario: Scenario<'a>,
    latency_ticks: Vec<[u32; 2]>,
    causes: Option<&'a mut Causes>,
}

impl Visitor for TimedRun<'_> {
    /// The position and finish time of the last node to finish.
    type Output = NodeTime;

    fn visit<A: Algorithm>(self) -> NodeTime {
        let Scenario { kind, ids, elect, model } = self.scenario;
        let by_arrival = kind.can_race().then(BTreeMap::new);
        let links = TimedLinks { run: self, sent: 0, by_arrival, by_send_order: Rounds::new() };
        let nodes =
            Network::<A, _>::from_model(model, ids, elect, links).run().into_simulation().nodes;
        let finish_times = nodes.iter().map(|node| node.hops).enumerate();
        finish_times.max_by_key(|&(_, time)| time).unwrap_or_default()
    }
}

struct TimedLinks<'a, M> {
    run: TimedRun<'a>,
    sent: u64,
    /// `Some` only if a node can wait on both sides. Otherwise order is irrelevant, and a FIFO is
    /// faster.
    by_arrival: Option<BTreeMap<(u32, u64), Packet<M>>>,
    by_send_order: Rounds<M>,
}

impl<M> Scheduler<M> for TimedLinks<'_, M> {
    fn push(&mut self, mut packet: Packet<M>) {
        let (sender, to) =
            (packet.find_sender(self.run.latency_ticks.len()), packet.from.opposite());
        let departure = packet.envelope.hops - 1;
        let arrival = departure.saturating_add(self.run.latency_ticks[sender][to]);
        packet.envelope.hops = arrival;
        if let Some(causes) = self.run.causes.as_mut().filter(|_| arrival > departure) {
            causes.insert((packet.receiver as usize, arrival), ((sender, departure), to));
        }
        self.sent += 1;
        match &mut self.by_arrival {
            Some(packets) => _ = packets.insert((arrival, self.sent), packet),
            None => self.by_send_order.push(packet),
        }
    }

    fn pop(&mut self) -> Option<Packet<M>> {
        match &mut self.by_arrival {
            Some(packets) => packets.pop_first().map(|(_, packet)| packet),
            None => self.by_send_order.pop(),
        }
    }
}

#[cfg(test)]
mod tests {
    use ringleader_proto::{Elect, Id};

    use super::*;
    use crate::algorithm::Kind;

    #[test]
    fn critical_path_is_contiguous_and_sums_to_predicted_duration() {
        let ids = [5u64, 2, 8, 1, 9].map(Id::from);
        let latencies = [[3, 70], [60, 5], [1, 20], [25, 9], [8, 2]];
        for &kind in Kind::ALL {
            let scenario = Scenario { kind, ids: &ids, elect: Elect::Min, model: &<_>::default() };
            let path = scenario.find_critical_path(&latencies);
            assert!(
                path.array_windows()
                    .all(|&[(sender, to), (next_sender, _)]| to.find_neighbour(sender, 5)
                        == next_sender),
                "{kind}"
            );
            let time: u64 = path.iter().map(|&(sender, to)| latencies[sender][to]).sum();
            assert_eq!(time, scenario.predict_duration_ns(&latencies), "{kind}");
        }
    }
}
