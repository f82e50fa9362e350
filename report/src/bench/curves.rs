//! Theoretical message counts at and between a benchmark's ring sizes, for its charts.

use ringleader_core::{
    algorithm::{Kind, ring_orders},
    order::Order,
    theory::Theory,
};
use ringleader_proto::{Elect, Id};

use super::Series;

/// The approximate number of ring sizes on a curve, in addition to the measured ones.
const CURVE_POINTS: u32 = 24;

/// `(n, message_count)` points, sorted by `n`.
pub type Curve = Vec<(usize, f64)>;

/// The theoretical curves for one algorithm and ID order.
pub struct MessageCurves {
    pub algorithm: &'static str,
    pub order: Option<Order>,
    /// The curve of `algorithm` itself. Empty for a user's program.
    pub own: Curve,
    /// Named reference curves to compare with `own`.
    pub comparisons: Vec<(&'static str, Curve)>,
}

impl MessageCurves {
    /// Returns the curves for each distinct algorithm and order in `rows`.
    pub fn from_rows(rows: &[Series], elect: Elect) -> Vec<Self> {
        let mut all_curves: Vec<Self> = Vec::new();
        for row in rows {
            let key = (row.algorithm, row.order);
            if !all_curves.iter().any(|curves| (curves.algorithm, curves.order) == key) {
                let matching_rows =
                    rows.iter().filter(|other| (other.algorithm, other.order) == key);
                all_curves.push(Self::new(
                    row,
                    &interpolate_sizes(matching_rows.map(|row| row.n).collect()),
                    elect,
                ));
            }
        }
        all_curves
    }

    fn new(row: &Series, sizes: &[usize], elect: Elect) -> Self {
        let Series { algorithm, order, .. } = *row;
        let build_curve = |kind, order: Option<Order>| -> Curve {
            let count_at_size = |n| match order {
                Some(order) => compute_expected_messages(kind, order, n, elect),
                None => Some(compute_max_messages(kind, row.ids.as_ref()?, elect)),
            };
            sizes.iter().filter_map(|&n| Some((n, count_at_size(n)?))).collect()
        };
        let kind = algorithm.parse().ok();
        if kind.is_some() && row.theory.is_none() {
            // The formulas are for the standard model.
            return MessageCurves { algorithm, order, own: Vec::new(), comparisons: Vec::new() };
        }
        let comparisons = match kind {
            Some(kind) if order == Some(Order::Random) => vec![
                ("best", build_curve(kind, Some(Order::Best))),
                ("worst", build_curve(kind, Some(Order::Worst))),
            ],
            Some(_) => Vec::new(),
            // A program has no formula, so plot every built-in algorithm to show which it
            // resembles.
            None => Kind::ALL
                .iter()
                .map(|&kind| (kind.info().title, build_curve(kind, order)))
                .collect(),
        };
        let own = kind.map(|kind| build_curve(kind, order)).unwrap_or_default();
        MessageCurves { algorithm, order, own, comparisons }
    }
}

/// Returns the theoretical message count, or its upper bound if it depends on timing.
fn compute_expected_messages(kind: Kind, order: Order, n: usize, elect: Elect) -> Option<f64> {
    if order == Order::Random {
        return Some(Theory::compute(kind, n).mean);
    }
    if order == Order::Worst && n > kind.info().max_worst_order_nodes {
        return None;
    }
    let ids = order.build_ids(n.try_into().ok()?, 0, Some(kind), elect)?;
    Some(compute_max_messages(kind, &ids, elect))
}

fn compute_max_messages(kind: Kind, ids: &[Id], elect: Elect) -> f64 {
    *(kind.info().messages)(&ring_orders::compute_ranks(ids, elect)).end() as f64
}

/// Returns `sizes` plus geometrically spaced intermediate sizes, in ascending order.
fn interpolate_sizes(mut sizes: Vec<usize>) -> Vec<usize> {
    sizes.sort_unstable();
    let (min_size, max_size) = (sizes[0] as f64, sizes[sizes.len() - 1] as f64);
    let interpolate =
        |step| min_size * (max_size / min_size).powf(f64::from(step) / f64::from(CURVE_POINTS));
    sizes.extend((1..CURVE_POINTS).map(|step| interpolate(step).round() as usize));
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}
