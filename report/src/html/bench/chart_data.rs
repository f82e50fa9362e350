//! The data of each chart: measured points and theoretical curves.

use ringleader_core::order::Order;
use ringleader_proto::format_nanos;

use crate::{
    bench::{Curve, MessageCurves, Series},
    text::run::get_algorithm_title,
};

/// With more lines than this, each order is plotted in separate charts.
pub const MAX_LINES: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quantity {
    Time,
    Messages,
    Hops,
}

pub struct Plot {
    pub quantity: Quantity,
    /// The ring order of all lines, or `None` if they differ.
    pub order: Option<Order>,
    /// Whether the x-axis is the delay in nanoseconds instead of the ring size.
    pub by_delay: bool,
    /// Strictly increasing.
    pub x_values: Vec<usize>,
    pub lines: Vec<Line>,
}

/// The data of one algorithm with one ring order.
pub struct Line {
    pub name: String,
    /// Sorted by `x`.
    pub points: Vec<DataPoint>,
    pub theory: Curve,
    /// Named theoretical curves for comparison. Empty unless this is the plot's only line.
    pub reference_curves: Vec<(String, Curve)>,
}

#[derive(Debug, PartialEq)]
pub struct DataPoint {
    pub x: usize,
    pub value: f64,
    /// The minimum sample and the maximum, or the 95th percentile for times.
    pub range: [f64; 2],
    /// The 95% confidence interval of `value`.
    pub interval: Option<[f64; 2]>,
}

pub fn build_plots(rows: &[Series], curves: &[MessageCurves]) -> Vec<Plot> {
    let is_split_by_order = group_by_key(rows, |row| (row.algorithm, row.order)).len() > MAX_LINES;
    let charts = group_by_key(rows, |row| row.order.filter(|_| is_split_by_order));
    charts.iter().flat_map(|rows| build_quantity_plots(rows, curves)).collect()
}

/// Builds one plot for each quantity that `rows` contain.
pub fn build_quantity_plots(rows: &[&Series], curves: &[MessageCurves]) -> Vec<Plot> {
    let quantities = [Quantity::Time, Quantity::Messages, Quantity::Hops].into_iter();
    let available =
        quantities.filter(|&quantity| quantity != Quantity::Time || rows[0].times.is_some());
    available.map(|quantity| Plot::new(rows, quantity, curves)).collect()
}

impl Plot {
    fn new(rows: &[&Series], quantity: Quantity, curves: &[MessageCurves]) -> Self {
        // The delay affects only the time, so the other charts use only the rows with the first
        // delay.
        let is_shown =
            |row: &&Series| quantity == Quantity::Time || row.delay_ns == rows[0].delay_ns;
        let rows: Vec<_> = rows.iter().copied().filter(is_shown).collect();
        let has_delays = rows.iter().any(|row| row.delay_ns != rows[0].delay_ns);
        let by_delay = has_delays && rows.iter().all(|row| row.n == rows[0].n);
        let has_common_order = rows.iter().all(|row| row.order == rows[0].order);
        let get_x = |row: &Series| if by_delay { row.delay_ns as usize } else { row.n };
        let mut x_values: Vec<_> = rows.iter().map(|row| get_x(row)).collect();
        x_values.sort_unstable();
        x_values.dedup();

        let get_label_delay = |row: &Series| (has_delays && !by_delay).then_some(row.delay_ns);
        let lines = group_by_key(&rows, |row| (row.algorithm, row.order, get_label_delay(row)));
        let build_line = |rows: &Vec<&&Series>| {
            let points = rows.iter().map(|&&row| (get_x(row), row)).collect();
            let mut line = Line::new(points, quantity, curves, lines.len() == 1);
            line.name.extend(
                rows[0].order.filter(|_| !has_common_order).map(|order| format!(", {order}")),
            );
            line.name.extend(get_label_delay(rows[0]).map(|ns| format!(", {}", format_nanos(ns))));
            line
        };
        let order = rows[0].order.filter(|_| has_common_order);
        Plot { quantity, order, by_delay, x_values, lines: lines.iter().map(build_line).collect() }
    }
}

/// Groups `items` by `key`, in order of first occurrence.
fn group_by_key<T, K: PartialEq>(items: &[T], key: impl Fn(&T) -> K) -> Vec<Vec<&T>> {
    let mut groups: Vec<Vec<&T>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| key(group[0]) == key(item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

impl Line {
    /// `rows` pairs each series with its x-value.
    fn new(
        mut rows: Vec<(usize, &Series)>,
        quantity: Quantity,
        curves: &[MessageCurves],
        is_only_line: bool,
    ) -> Self {
        rows.sort_by_key(|(x, _)| *x);
        let first = rows[0].1;
        let (theory, reference_curves) = match quantity {
            Quantity::Time => {
                let get_predicted_point =
                    |(x, row): &(usize, &Series)| Some((*x, row.predicted_ns? as f64));
                (rows.iter().filter_map(get_predicted_point).collect(), Vec::new())
            }
            Quantity::Hops => <_>::default(),
            Quantity::Messages => curves
                .iter()
                .find(|curves| (curves.algorithm, curves.order) == (first.algorithm, first.order))
                .map(|curves| {
                    (
                        curves.own.clone(),
                        if is_only_line { merge_reference_curves(curves) } else { Vec::new() },
                    )
                })
                .unwrap_or_default(),
        };
        let points = rows.iter().map(|&(x, row)| DataPoint::new(x, row, quantity)).collect();
        Line { name: get_algorithm_title(first.algorithm).into(), points, theory, reference_curves }
    }
}

/// Merges identical curves and joins their names. Omits any that equals `curves.own`.
fn merge_reference_curves(curves: &MessageCurves) -> Vec<(String, Curve)> {
    let merge_group = |group: Vec<&(&str, Curve)>| {
        (group.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "), group[0].1.clone())
    };
    let merged =
        group_by_key(&curves.comparisons, |(_, curve)| curve.clone()).into_iter().map(merge_group);
    merged.filter(|(_, curve)| *curve != curves.own).collect()
}

impl DataPoint {
    fn new(x: usize, row: &Series, quantity: Quantity) -> Self {
        if let Some(times) = row.times.filter(|_| quantity == Quantity::Time) {
            let median = times.median_interval_ns;
            return DataPoint {
                x,
                value: times.median_ns as f64,
                range: [times.min_ns as f64, times.p95_ns as f64],
                interval: (median.confidence >= 0.95)
                    .then_some([median.low as f64, median.high as f64]),
            };
        }
        let is_hops = quantity == Quantity::Hops;
        let counts = row
            .samples
            .iter()
            .map(|sample| if is_hops { sample.hops.into() } else { sample.messages });
        let range = [counts.clone().min(), counts.max()].map(|end| end.unwrap_or(0) as f64);
        DataPoint { x, value: if is_hops { row.hops } else { row.messages }, range, interval: None }
    }
}
