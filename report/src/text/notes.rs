//! Notes on the conditions that affect the accuracy of a measured time.

use ringleader_proto::{escape_unprintable, format_nanos};

use crate::{
    bench::stats,
    format_count,
    outcome::{Link, Machine, Outcome, Settings},
};

pub const PROGRAM_HOPS_NOTE: &str = "a program's hops can depend on timing, and `launcher check --ids` gives them at one unit a message";

pub fn describe_oversubscription(machines: &[Machine]) -> Option<String> {
    let most_loaded = machines
        .iter()
        .filter(|machine| machine.nodes > machine.cores)
        .max_by_key(|machine| machine.nodes / machine.cores.max(1))?;
    let settings = match (most_loaded.pinned, most_loaded.batch) {
        (true, true) => " (pinned in arcs, SCHED_BATCH)",
        (true, false) => " (pinned in arcs)",
        (false, true) => " (SCHED_BATCH)",
        (false, false) if most_loaded.busy => " with other programs",
        (false, false) => "",
    };
    Some(format!(
        "{} nodes share {}{settings}: apart from any added delay, this is CPU time more than network time",
        most_loaded.nodes,
        format_count(most_loaded.cores, "core"),
    ))
}

/// Ignores oversubscribed machines, which [`describe_oversubscription`] covers.
pub fn describe_cpu_contention(machines: &[Machine]) -> Option<String> {
    let is_contended = |machine: &Machine| machine.busy && machine.nodes <= machine.cores;
    machines
        .iter()
        .any(is_contended)
        .then(|| "other programs were on the cores: measure again when it is quiet".into())
}

pub fn describe_cpu_quota(machines: &[Machine]) -> Option<String> {
    let min_millicores = machines.iter().filter_map(|machine| machine.quota_millicores).min()?;
    Some(format!(
        "nodes run under a CPU quota of {} cores: they do not poll, and may be paused in an election",
        min_millicores as f64 / 1000.0
    ))
}

/// Returns labelled lines for the machines and the date of a measurement. Machines with the same
/// description share a line.
pub fn describe_provenance(
    settings: &Settings,
    machines: &[Machine],
) -> Vec<(&'static str, String)> {
    let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
    for machine in machines {
        let Machine { host, cpu, kernel, .. } = machine;
        let (nodes, cores) =
            (format_count(machine.nodes, "node"), format_count(machine.cores, "core"));
        let polling = if machine.polling { ", polling" } else { "" };
        let description = format!("{nodes} on {cores}{polling}; {cpu}; {kernel}");
        match groups.iter_mut().find(|(existing, _)| *existing == description) {
            Some((_, hosts)) => hosts.push(host),
            None => groups.push((description, vec![host])),
        }
    }
    let format_line = |(description, hosts): (String, Vec<&str>)| {
        ("machine", escape_unprintable(&format!("{}: {description}", hosts.join(", "))))
    };
    groups
        .into_iter()
        .map(format_line)
        .chain(settings.date.clone().map(|date| ("date", date)))
        .collect()
}

pub fn describe_tracing_overhead(outcome: &Outcome) -> Option<String> {
    (outcome.timing.measured.is_some() && outcome.timing.traced)
        .then(|| "this time includes tracing: measure with `launcher bench`".into())
}

pub fn describe_clock_uncertainty(election_ns: u64, uncertainty_ns: u64) -> Option<String> {
    (uncertainty_ns > election_ns / 20).then(|| {
        format!(
            "the hosts' clocks leave the time uncertain by {}, which is over 5% of it; \
             the leader's own time needs no second clock",
            format_nanos(uncertainty_ns),
        )
    })
}

/// Describes the median and maximum round-trip times. Returns `None` if `links` is empty.
pub fn describe_link_latency(links: &[Link]) -> Option<String> {
    let slowest = links.iter().max_by_key(|link| link.round_trip_ns)?;
    let median =
        stats::compute_median(&stats::sort_values(links.iter().map(|link| link.round_trip_ns)));
    let Link { from, to, from_host, to_host, round_trip_ns, .. } = slowest;
    let hosts = if from_host == to_host {
        String::new()
    } else {
        escape_unprintable(&format!(", {from_host} to {to_host}"))
    };
    Some(format!(
        "median round trip {}; slowest {} ({from} -> {to}{hosts})",
        format_nanos(median),
        format_nanos(*round_trip_ns)
    ))
}
