//! The share of each link in an election's critical path.

use ringleader_proto::format_nanos;

use crate::{
    outcome::{CriticalPathShare, Link},
    table::{
        Align::{Left, Right},
        Table,
    },
};

/// A larger ring lists only the links with the most time on the critical path.
const MAX_ROWS: usize = 64;

/// Returns `None` if `links` is empty or any link has no critical-path data.
pub fn build_table(links: &[Link]) -> Option<Table> {
    let rows: Option<Vec<_>> = links.iter().map(|link| Some((link, link.critical?))).collect();
    let mut rows: Vec<(&Link, CriticalPathShare)> = rows.filter(|rows| !rows.is_empty())?;
    let total_ns = rows.iter().map(|(_, critical)| critical.ns).sum::<u64>().max(1);
    let footer = (rows.len() > MAX_ROWS).then(|| {
        rows.sort_by_key(|(_, critical)| std::cmp::Reverse(critical.ns));
        rows.truncate(MAX_ROWS);
        format!("These are the {MAX_ROWS} costliest of {} links.", links.len())
    });
    let compute_share = |critical: &CriticalPathShare| critical.ns as f64 / total_ns as f64;
    let format_location =
        |site: &Option<String>, host: &String| site.as_ref().unwrap_or(host).clone();
    let table = Table::new(
        rows.iter(),
        &[
            ("link", Left, &|(link, _)| format!("{} -> {}", link.from, link.to)),
            ("from", Left, &|(link, _)| format_location(&link.from_site, &link.from_host)),
            ("to", Left, &|(link, _)| format_location(&link.to_site, &link.to_host)),
            ("probed round trip", Right, &|(link, _)| format_nanos(link.round_trip_ns)),
            ("crossings", Right, &|(_, critical)| critical.crossings.to_string()),
            ("time", Right, &|(_, critical)| format_nanos(critical.ns)),
            ("share", Right, &|(_, critical)| format!("{:.1}%", 100.0 * compute_share(critical))),
            ("", Left, &|(_, critical)| {
                "█".repeat((40.0 * compute_share(critical)).round() as usize)
            }),
        ],
    );
    Some(Table { footer, ..table })
}
