//! Maps each node to a site of a latency table.

use std::{sync::Arc, time::Duration};

use clap::ValueEnum;
use ringleader_proto::Side;

use super::{LatencyTable, shortest_circuit};
use crate::limits;

/// The cost of a link with no round trip. It exceeds that of any circuit without such a link.
const MISSING_LINK_COST_NS: u64 =
    (limits::SITES as u64 + 1) * limits::ROUND_TRIP_MS as u64 * 1_000_000;

/// The order in which a ring visits its sites or hosts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Arrange {
    /// As the file lists them
    #[default]
    Given,
    /// For the shortest circuit
    Shortest,
}

impl Arrange {
    pub fn name(self) -> &'static str {
        if self == Arrange::Given { "given" } else { "shortest" }
    }
}

/// The site of each node in one ring. If `table` is `None`, no latency is added.
#[derive(Clone, Debug, Default)]
pub struct Sites {
    pub table: Option<Arc<LatencyTable>>,
    pub arrange: Arrange,
    /// For each position, its row of the table.
    rows: Arc<[usize]>,
}

impl Sites {
    /// Assigns `n` nodes to the sites in contiguous blocks. With fewer nodes than sites, uses the
    /// first `n` sites. Fails if `table` has no valid round trip for a link of this ring.
    pub fn new(
        table: Option<Arc<LatencyTable>>,
        arrange: Arrange,
        n: usize,
    ) -> anyhow::Result<Self> {
        let Some(latencies) = &table else { return Ok(Sites { arrange, ..Sites::default() }) };
        let site_count = latencies.names.len().min(n);
        let mut rows: Vec<_> = (0..n).map(|position| position * site_count / n).collect();
        if arrange == Arrange::Shortest {
            let get_cost = |from, to| {
                let forward_ns = latencies.find_round_trip_ns(from, to);
                latencies
                    .find_round_trip_ns(to, from)
                    .and(forward_ns)
                    .unwrap_or(MISSING_LINK_COST_NS)
            };
            let costs =
                (0..site_count).map(|from| (0..site_count).map(|to| get_cost(from, to)).collect());
            let circuit = shortest_circuit::find_shortest_circuit(&costs.collect::<Vec<_>>());
            rows.sort_by_cached_key(|row| circuit.iter().position(|site| site == row));
        }
        for (&from, &to) in rows.iter().zip(rows.iter().cycle().skip(1)) {
            latencies.check_link(from, to)?;
        }
        Ok(Sites { table, arrange, rows: rows.into() })
    }

    pub fn name(&self, position: usize) -> Option<&str> {
        Some(&self.table.as_ref()?.names[*self.rows.get(position)?])
    }

    /// Returns the one-way delay from `position` to its neighbour on each side.
    pub fn get_link_delays(&self, position: usize) -> [Duration; 2] {
        let Some(table) = &self.table else { return [Duration::ZERO; 2] };
        Side::BOTH.map(|side| {
            let [from, to] = [position, side.find_neighbour(position, self.rows.len())]
                .map(|end| self.rows[end]);
            let round_trip_ns = table.find_round_trip_ns(from, to);
            Duration::from_nanos(round_trip_ns.expect("`new` checked every link") / 2)
        })
    }

    /// Returns the total delay of one circuit of the ring, towards `side`.
    pub fn compute_circuit_time(&self, side: Side) -> Duration {
        (0..self.rows.len()).map(|position| self.get_link_delays(position)[side]).sum()
    }
}
