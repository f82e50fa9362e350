//! The deterministic set of rings and schedules on which a program is tested.

use ringleader_core::{
    algorithm::{Kind, ring_orders},
    model::{Model, Waking},
    random::SeededRng,
    sim::Schedule,
};
use ringleader_proto::{Elect, Id};

/// A 64-bit float, as in JavaScript, represents every integer up to this value exactly.
const MAX_SAFE_INTEGER: i64 = 1 << 53;
/// Rings up to this size are tested in every order.
pub const MAX_EXHAUSTIVE_SIZE: u32 = 4;
/// Ring sizes that are tested in each algorithm's best-case and worst-case order.
const EXTREME_ORDER_SIZES: [u32; 3] = [5, 8, 32];
/// Ring sizes that are tested in a random order.
const SHUFFLED_SIZES: [(u32, IdStyle); 7] = [
    (5, IdStyle::Sparse),
    (6, IdStyle::Plain),
    (7, IdStyle::Large),
    (9, IdStyle::Plain),
    (12, IdStyle::Sparse),
    (16, IdStyle::Plain),
    (21, IdStyle::Plain),
];

/// A test case: a ring, its model and its message delivery order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case {
    pub ids: Vec<Id>,
    pub style: IdStyle,
    pub model: Model,
    pub schedule: Schedule,
}

/// How IDs are generated. Each style except `Plain` detects a class of bugs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IdStyle {
    /// The IDs 1 to n.
    Plain,
    /// Detects the use of 0 as a sentinel for "none".
    FromZero,
    /// Detects comparing numbers as strings or with Python's `is`, and assuming that ID 1 wins.
    Sparse,
    /// Detects floats, 32-bit integers and a finite sentinel for infinity. The IDs fit an `i64`.
    Large,
}

impl Case {
    fn new(ring: &[u32], style: IdStyle, elect: Elect) -> Self {
        let max_rank = ring.len() as u64 - 1;
        let to_id = |&rank: &u32| {
            let offset = if elect == Elect::Min { rank.into() } else { max_rank - u64::from(rank) };
            Id::from(match style {
                IdStyle::Plain => offset + 1,
                IdStyle::FromZero => offset,
                IdStyle::Sparse => 300 + 700 * offset.pow(3),
                IdStyle::Large => i64::MAX as u64 - max_rank + offset,
            })
        };
        Case {
            ids: ring.iter().map(to_id).collect(),
            style,
            model: Model::default(),
            schedule: Schedule::SYNCHRONOUS,
        }
    }

    /// Whether every message has the same delay.
    pub fn is_synchronous(&self) -> bool {
        self.schedule == Schedule::SYNCHRONOUS
    }

    /// Returns the positions of the nodes that start before any message is delivered.
    pub fn list_initial_positions(&self) -> Vec<usize> {
        let waking = |position| self.model.build_node_model(&self.ids, position).waking;
        let starts_initially =
            |&position: &usize| matches!(waking(position), Waking::Immediate | Waking::AtRound(0));
        (0..self.ids.len()).filter(starts_initially).collect()
    }

    /// Whether the check attempts to cover every schedule of this ring.
    pub fn is_explored(&self) -> bool {
        // An anonymous ring has too many seeds to enumerate.
        self.style == IdStyle::Plain
            && self.ids.len() <= MAX_EXHAUSTIVE_SIZE as usize
            && !self.model.anonymous
    }

    pub fn has_large_ids(&self) -> bool {
        let safe_range = Id::from(-MAX_SAFE_INTEGER)..=Id::from(MAX_SAFE_INTEGER);
        self.ids.iter().any(|id| !id.is_name() && !safe_range.contains(id))
    }

    /// Returns a sort key. Among failing cases, the one with the lowest key is reported.
    pub fn get_complexity(&self) -> impl Ord + use<> {
        (self.ids.len(), self.style, !self.is_synchronous())
    }
}

/// Returns the distinct test rings, simplest first.
pub fn generate_rings(elect: Elect) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add_case = |ring: &[u32], style| {
        let case = Case::new(ring, style, elect);
        if !cases.contains(&case) {
            cases.push(case);
        }
    };
    for ring in (1..=MAX_EXHAUSTIVE_SIZE).flat_map(ring_orders::all_orders) {
        let styles = [IdStyle::Plain, IdStyle::Sparse, IdStyle::FromZero, IdStyle::Large];
        let count = if ring.len() < MAX_EXHAUSTIVE_SIZE as usize { styles.len() } else { 2 };
        styles[..count].iter().for_each(|&style| add_case(&ring, style));
    }
    for info in Kind::ALL.iter().map(|kind| kind.info()) {
        for n in EXTREME_ORDER_SIZES {
            add_case(&(info.best_order)(n), IdStyle::Plain);
            add_case(&(info.worst_order)(n), IdStyle::Plain);
        }
    }
    for (n, style) in SHUFFLED_SIZES {
        let mut ring = ring_orders::build_ascending(n);
        SeededRng::new(n.into()).shuffle(&mut ring);
        add_case(&ring, style);
    }
    cases.sort_by_key(Case::get_complexity);
    cases
}

/// Returns the `Plain` cases of `rings` under distinct random schedules. Small rings get the most
/// schedules, since they are cheap and expose most races.
pub fn generate_schedules(rings: &[Case]) -> Vec<Case> {
    let mut seeds = (1..).map(Schedule::Numbered);
    let mut cases = Vec::new();
    for ring in rings.iter().filter(|ring| ring.style == IdStyle::Plain) {
        let count = match ring.ids.len() {
            1 => 4,
            2 => 20,
            3 => 12,
            4 => 5,
            5 | 6 => 4,
            7..=9 => 2,
            10..=16 => 1,
            _ => 0,
        };
        // If `initiators` or `wake` varies, `rings` already has many cases per order.
        let model_varies = ring.model.initiators.is_some() || ring.model.wake.is_some();
        let count = if model_varies { count.min(1) } else { count };
        cases.extend(seeds.by_ref().take(count).map(|schedule| Case { schedule, ..ring.clone() }));
    }
    cases
}

#[cfg(test)]
mod tests {
    use ringleader_proto::check_ring;

    use super::*;

    #[test]
    fn rings_include_all_small_and_worst_case_orders_for_min_and_max() {
        for elect in [Elect::Min, Elect::Max] {
            let cases = generate_rings(elect);
            cases.iter().for_each(|case| check_ring(&case.ids).unwrap());
            let tested_orders: Vec<_> =
                cases.iter().map(|case| ring_orders::compute_ranks(&case.ids, elect)).collect();
            let worst_orders = Kind::ALL.iter().map(|kind| (kind.info().worst_order)(32));
            for ring in (1..=4).flat_map(ring_orders::all_orders).chain(worst_orders) {
                assert!(tested_orders.contains(&ring), "{ring:?}");
            }
        }
    }
}
