//! Human-readable output of a benchmark's statistics.

use ringleader_core::order::Order;
use ringleader_proto::format_nanos;

use super::{notes, run};
use crate::{
    bench::{Results, Series, Times},
    format_count, format_mean,
    outcome::Settings,
    table::{
        Align::{Left, Right},
        Table,
    },
};

pub fn format_results(results: &Results) -> String {
    let notes: Vec<_> = build_notes(results)
        .into_iter()
        .map(|(label, note)| format!("{label:<10}{note}"))
        .collect();
    [
        format_heading(results),
        build_statistics_table(&results.results).to_string(),
        notes.join("\n"),
    ]
    .join("\n\n")
}

pub fn format_heading(results: &Results) -> String {
    let election_count: usize = results.results.iter().map(|series| series.samples.len()).sum();
    let mut parts = vec![format_count(election_count, "verified election")];
    // In a delay sweep, the delay is a table column and is omitted from the heading.
    let get_common_delay =
        |settings: &Settings| if is_delay_sweep(&results.results) { 0 } else { settings.delay_ns };
    let format_common_settings = |settings: &Settings| {
        run::format_settings(&Settings { delay_ns: get_common_delay(settings), ..settings.clone() })
    };
    parts.extend(results.settings.as_ref().map(format_common_settings));
    if results.results.iter().any(|series| series.order == Some(Order::Random)) {
        parts.push(format!("--seed {}", results.seed));
    }
    parts.join(", ")
}

pub fn is_delay_sweep(rows: &[Series]) -> bool {
    rows.iter().any(|row| row.delay_ns != rows[0].delay_ns)
}

pub fn build_statistics_table(rows: &[Series]) -> Table {
    let format_time = |row: &Series, get_statistic: fn(Times) -> u64| {
        row.times.map(get_statistic).map(format_nanos).unwrap_or_default()
    };
    let has_delays = is_delay_sweep(rows);
    Table::new(
        rows.iter(),
        &[
            ("algorithm", Left, &|row| row.algorithm.into()),
            ("n", Right, &|row| row.n.to_string()),
            ("order", Left, &|row| row.order.map(|order| order.to_string()).unwrap_or_default()),
            ("delay", Right, &|row| {
                if has_delays { format_nanos(row.delay_ns) } else { String::new() }
            }),
            ("median", Right, &|row| format_time(row, |times| times.median_ns)),
            ("95% interval", Right, &format_interval),
            ("min", Right, &|row| format_time(row, |times| times.min_ns)),
            ("p95", Right, &|row| format_time(row, |times| times.p95_ns)),
            ("max", Right, &|row| format_time(row, |times| times.max_ns)),
            ("predicted", Right, &|row| row.predicted_ns.map(format_nanos).unwrap_or_default()),
            ("messages", Right, &format_messages),
            ("theory", Right, &format_theory),
            ("hops", Right, &|row| format_mean(row.hops)),
            ("a hop", Right, &|row| format_time(row, |times| times.hop_ns)),
            ("scheduling", Left, &describe_scheduling),
        ],
    )
}

/// Returns an empty string if all samples in `row` used the same scheduling.
fn describe_scheduling(row: &Series) -> String {
    if !row.mixed_scheduling {
        return String::new();
    }
    format!("mixed: {} of {} pinned", row.pinned_samples, row.samples.len())
}

fn has_low_confidence(row: &Series) -> bool {
    row.times.is_some_and(|times| times.median_interval_ns.confidence < 0.95)
}

fn format_interval(row: &Series) -> String {
    let Some(Times { median_interval_ns: interval, .. }) = row.times else { return String::new() };
    let marker = if has_low_confidence(row) { "*" } else { "" };
    format!("{marker}{} - {}", format_nanos(interval.low), format_nanos(interval.high))
}

fn format_messages(row: &Series) -> String {
    match row.messages_interval.filter(|interval| interval.high > interval.low) {
        Some(interval) => {
            format!(
                "{} +/- {}",
                format_mean(row.messages),
                format_mean(interval.high - row.messages)
            )
        }
        None => format_mean(row.messages),
    }
}

/// Formats the theoretical message count for `row.order`, or an empty string if there is none.
fn format_theory(row: &Series) -> String {
    match (row.theory, row.order) {
        (Some(theory), Some(Order::Random)) => {
            format!("{}{}", if theory.mean_is_exact { "" } else { "~" }, format_mean(theory.mean))
        }
        (Some(theory), _) if theory.depends_on_timing => format!("<= {}", theory.worst),
        (Some(theory), Some(Order::Best)) => theory.best.to_string(),
        (Some(theory), Some(Order::Worst)) => theory.worst.to_string(),
        _ => String::new(),
    }
}

/// Returns the labelled lines that follow the statistics table.
pub fn build_notes(results: &Results) -> Vec<(&'static str, String)> {
    let rows = &results.results;
    let Some(largest) = rows.iter().max_by_key(|row| row.n) else { return Vec::new() };
    let links = notes::describe_link_latency(&largest.links)
        .map(|links| ("links", format!("at n = {}, {links}", largest.n)));
    let ring_counts =
        rows.iter().filter(|row| row.order == Some(Order::Random)).map(|row| row.rings);
    let rings = ring_counts
        .clone()
        .min()
        .zip(ring_counts.max().filter(|&max| max > 1))
        .map(|(min, max)| if min == max { min.to_string() } else { format!("{min} to {max}") });
    let samples = rows.iter().flat_map(|row| &row.samples);
    let (busy_count, sample_count) =
        (samples.clone().filter(|sample| sample.busy).count(), samples.count());
    let warnings = [
        rings.map(|rings| {
            format!("random orders: means and intervals are across {rings} rings of each size")
        }),
        rows.iter()
            .any(has_low_confidence)
            .then(|| "* is the range only: 95% needs 6 rings, or 6 runs of one ring".into()),
        rows.iter().any(|row| row.hops_depend_on_timing).then(|| notes::PROGRAM_HOPS_NOTE.into()),
        rows.iter().flat_map(|row| row.times).find_map(|times| {
            notes::describe_clock_uncertainty(times.median_ns, times.uncertainty_ns)
        }),
        notes::describe_oversubscription(&largest.machines),
        notes::describe_cpu_quota(&largest.machines),
        (busy_count > 0).then(|| format!(
            "other programs were on the cores for {busy_count} of {sample_count} elections, which ran unpinned: measure again when it is quiet"
        )),
        (!results.verified).then(|| "the bench ended early; this is what it had measured".into()),
    ];
    let provenance = results
        .settings
        .iter()
        .flat_map(|settings| notes::describe_provenance(settings, &largest.machines));
    links
        .into_iter()
        .chain(provenance)
        .chain(warnings.into_iter().flatten().map(|warning| ("note", warning)))
        .collect()
}
