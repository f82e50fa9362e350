//! Converts timestamps from different clocks to a common timeline, and bounds the error.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    time::Duration,
};

use ringleader_proto::{
    Side,
    control::{Probed, Summary},
};
use ringleader_report::outcome::Measurement;

/// Two clocks are assumed to drift apart by at most one part in `DRIFT_DIVISOR`.
const DRIFT_DIVISOR: u64 = 10_000;

/// The offset of each position's clock from that of position 0.
#[derive(Clone, Debug, Default)]
pub struct Clocks {
    /// `None` for a position that shares the clock of position 0.
    offsets: Vec<Option<Offset>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Offset {
    error_ns: u64,
    ahead_ns: i64,
}

impl Clocks {
    /// Nodes with equal `names` share a clock. `links[i]` leads from position `i` to the next.
    pub fn new(names: &[&str], links: &[Probed]) -> Self {
        let n = names.len();
        let next = |position| Side::Next.find_neighbour(position, n);
        // Machines cloned from one snapshot have one name and different clocks.
        let are_names_ambiguous = (0..n).any(|i| {
            names[i] == names[next(i)]
                && !(links[i].offset_ns.0..=links[i].offset_ns.1).contains(&0)
        });
        let mut first_position_by_name = HashMap::new();
        let clock_by_position: Vec<_> = (0..n)
            .map(|i| {
                if are_names_ambiguous {
                    i
                } else {
                    *first_position_by_name.entry(names[i]).or_insert(i)
                }
            })
            .collect();

        let mut edges = vec![Vec::new(); n];
        for (i, Probed { offset_ns: (low, high), .. }) in links.iter().enumerate() {
            let (error_ns, ahead_ns) = (low.abs_diff(*high).div_ceil(2), low.midpoint(*high));
            edges[clock_by_position[i]]
                .push((clock_by_position[next(i)], Offset { error_ns, ahead_ns }));
            edges[clock_by_position[next(i)]].push((
                clock_by_position[i],
                Offset { error_ns, ahead_ns: ahead_ns.wrapping_neg() },
            ));
        }
        // Errors accumulate along a path, so use Dijkstra's algorithm to minimise them.
        let mut best = vec![None; n];
        let mut frontier = BinaryHeap::from([Reverse((Offset::default(), 0))]);
        while let Some(Reverse((offset, clock))) = frontier.pop() {
            if best[clock].is_none() {
                best[clock] = Some(offset);
                frontier.extend(edges[clock].iter().map(|&(other, step)| {
                    let error_ns = offset.error_ns.saturating_add(step.error_ns);
                    Reverse((
                        Offset { error_ns, ahead_ns: offset.ahead_ns.wrapping_add(step.ahead_ns) },
                        other,
                    ))
                }));
            }
        }
        Clocks {
            offsets: clock_by_position
                .into_iter()
                .map(|clock| best[clock].filter(|_| clock != 0))
                .collect(),
        }
    }

    pub fn has_offsets(&self) -> bool {
        self.offsets.iter().any(Option::is_some)
    }

    /// Converts `common_ns` to the local clock of `position`.
    pub fn to_local(&self, position: usize, common_ns: u64) -> u64 {
        common_ns.wrapping_add_signed(self.ahead_ns(position))
    }

    /// Converts `local_ns` to the common timeline. The result may be negative: clocks start at
    /// boot.
    pub fn to_common(&self, position: usize, local_ns: u64) -> i64 {
        (local_ns as i64).wrapping_sub(self.ahead_ns(position))
    }

    /// `age` is the time from the probes to the election's end.
    pub fn compute_timing(
        &self,
        summaries: &[Summary],
        leader: usize,
        age: Duration,
    ) -> Measurement {
        let drift_ns = age.as_nanos() as u64 / DRIFT_DIVISOR;
        // Each timestamp, shifted by `sign` times its maximum error.
        let instants = |instant: fn(&Summary) -> u64, sign: i128| {
            summaries.iter().enumerate().map(move |(position, summary)| {
                let error_ns = self.offsets[position]
                    .map_or(0, |offset| offset.error_ns.saturating_add(drift_ns));
                i128::from(self.to_common(position, instant(summary))) + sign * i128::from(error_ns)
            })
        };
        let span = |until: fn(&Summary) -> u64, sign: i128| {
            let first_start = instants(|node| node.started_ns, -sign).min().unwrap_or(0);
            (instants(until, sign).max().unwrap_or(0) - first_start).max(0) as u64
        };
        let [shortest, election_ns, longest] =
            [-1, 0, 1].map(|sign| span(|node| node.decided_ns, sign));
        Measurement {
            election_ns,
            uncertainty_ns: longest.abs_diff(election_ns).max(shortest.abs_diff(election_ns)),
            leader_ns: summaries[leader].finished_ns.saturating_sub(summaries[leader].started_ns),
            start_skew_ns: span(|node| node.started_ns, 0),
        }
    }

    fn ahead_ns(&self, position: usize) -> i64 {
        self.offsets.get(position).copied().flatten().unwrap_or_default().ahead_ns
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    /// Generates each node's clock, both latencies of its `next` link, and its start and decision
    /// times.
    fn generate_nodes() -> impl Strategy<Value = Vec<(usize, [i64; 2], [u64; 2])>> {
        vec((0..3usize, [1..50_000i64, 1..50_000], [0..9_000u64, 9_000..900_000]), 1..9)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

        #[test]
        fn election_time_error_is_within_uncertainty(nodes in generate_nodes(), ahead in [0..1u64 << 50, 0..1u64 << 50, 0..1u64 << 50]) {
            let names: Vec<_> = nodes.iter().map(|node| ["a", "b", "c"][node.0]).collect();
            let links: Vec<_> = nodes.iter().zip(nodes.iter().cycle().skip(1)).map(|(&(clock, [out, back], _), next)| {
                let offset = ahead[next.0] as i64 - ahead[clock] as i64;
                Probed { round_trip_ns: (out + back) as u64, offset_ns: (offset - back, offset + out) }
            }).collect();
            let summaries: Vec<_> = nodes.iter().map(|&(clock, _, [started, decided])| {
                Summary { started_ns: ahead[clock] + started, decided_ns: ahead[clock] + decided, ..Summary::default() }
            }).collect();

            let timing = Clocks::new(&names, &links).compute_timing(&summaries, 0, Duration::ZERO);
            let instants = |index: usize| nodes.iter().map(move |node| node.2[index]);
            let actual_ns = instants(1).max().unwrap() - instants(0).min().unwrap();
            prop_assert!(timing.election_ns.abs_diff(actual_ns) <= timing.uncertainty_ns);
            prop_assert!(names.iter().any(|name| *name != names[0]) || timing.uncertainty_ns == 0);
        }
    }
}
