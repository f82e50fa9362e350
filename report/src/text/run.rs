//! Human-readable output of one election.

use ringleader_core::{algorithm::Kind, theory::Theory};
use ringleader_proto::{election_result::State, format_nanos, truncate_chars};

use super::notes;
use crate::{
    format_count, format_mean,
    outcome::{Counts, Environment, Node, Outcome, Settings},
    table::{
        Align::{Left, Right},
        Table,
    },
};

/// A larger ring lists only its leader and the nodes that died, unless `full` is set.
const MAX_ROWS: usize = 32;
/// The errors below the table contain the first causes in full.
const MAX_CAUSE_CHARS: usize = 72;

pub fn format_outcome(outcome: &Outcome, full: bool) -> String {
    let summary =
        build_summary(outcome).into_iter().map(|(label, value)| format!("{label:<10}{value}"));
    let nodes = build_node_table(outcome, full).to_string();
    [format_heading(outcome), nodes, summary.collect::<Vec<_>>().join("\n")].join("\n\n")
}

/// Formats the algorithm, the ring size, the settings and the flags that reproduce the run.
pub fn format_heading(outcome: &Outcome) -> String {
    let title = get_algorithm_title(outcome.algorithm);
    let mut parts = vec![format!("{title} on {}", format_count(outcome.n, "node"))];
    parts.extend(
        outcome
            .order
            .filter(|_| !outcome.settings.model.anonymous)
            .map(|order| format!("{order} order")),
    );
    parts.extend(outcome.seed.map(|seed| format!("--seed {seed}")));
    parts.push(format_settings(&outcome.settings));
    parts.extend(
        outcome
            .environment
            .schedule
            .filter(|&index| index > 0)
            .map(|index| format!("--schedule {index}")),
    );
    parts.join(", ")
}

pub fn get_algorithm_title(algorithm: &str) -> &'static str {
    algorithm.parse().map_or("Your program", |kind: Kind| kind.info().title)
}

pub fn format_settings(settings: &Settings) -> String {
    let format_delay = |flag, ns| (ns > 0).then(|| format!("{flag} {}", format_nanos(ns)));
    let parts = [
        Some(settings.placement.to_string()),
        settings.encrypted.then(|| "encrypted".into()),
        (settings.elect == ringleader_proto::Elect::Max).then(|| "the largest wins".into()),
        format_delay("delay", settings.delay_ns),
        format_delay("jitter", settings.jitter_ns),
        settings.sites.map(|sites| format!("latencies of {}", format_count(sites, "site"))),
        (settings.arrange == "shortest").then(|| "shortest lap".into()),
        (!settings.model.is_standard()).then(|| settings.model.format_flags().join(" ")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn build_node_table(outcome: &Outcome, full: bool) -> Table {
    let is_notable = |node: &Node| matches!(node.status, State::Elected | State::Died);
    let mut rows: Vec<_> = outcome.nodes.iter().enumerate().collect();
    if !full && rows.len() > MAX_ROWS {
        rows.retain(|(_, node)| is_notable(node));
        rows.truncate(MAX_ROWS);
    }
    let is_remote = matches!(outcome.settings.placement, "ssh" | "joined");
    let get_remote_process = |node: &Node| node.process.clone().filter(|_| is_remote);
    let format_counter = |node: &Node, count: u64| {
        if node.status == State::Died { "-".into() } else { count.to_string() }
    };
    let get_link =
        |position: usize| outcome.environment.links.get(position).filter(|_| is_remote || full);
    let table = Table::new(
        rows.iter(),
        &[
            (
                if outcome.settings.model.anonymous { "position" } else { "identity" },
                Left,
                &|(_, node)| node.id.to_string(),
            ),
            ("status", Left, &|(_, node)| node.status.to_string()),
            ("leader", Left, &|(_, node)| {
                node.leader.as_ref().map_or("-".into(), ToString::to_string)
            }),
            ("sent", Right, &|(_, node)| format_counter(node, node.sent)),
            ("received", Right, &|(_, node)| format_counter(node, node.received)),
            ("site", Left, &|(_, node)| node.site.as_deref().unwrap_or_default().into()),
            ("host", Left, &|(_, node)| {
                get_remote_process(node).map(|process| process.host).unwrap_or_default()
            }),
            ("address", Left, &|(_, node)| {
                get_remote_process(node).map(|process| process.address.into()).unwrap_or_default()
            }),
            ("round trip", Right, &|(position, _)| {
                get_link(*position).map(|link| format_nanos(link.round_trip_ns)).unwrap_or_default()
            }),
            ("cause", Left, &|(_, node)| {
                truncate_chars(node.error.as_deref().unwrap_or_default(), MAX_CAUSE_CHARS, "...")
            }),
        ],
    );
    if rows.len() == outcome.nodes.len() {
        return table;
    }
    let state_counts = [State::Elected, State::NotElected, State::Failed, State::Died]
        .into_iter()
        .filter_map(|state| {
            let count = outcome.nodes.iter().filter(|node| node.status == state).count();
            (count > 0).then(|| format!("{count} {state}"))
        });
    let state_counts = state_counts.collect::<Vec<_>>().join(", ");
    Table { footer: Some(format!("... in all, {state_counts} (--full lists every node)")), ..table }
}

/// Returns the labelled lines that follow the node table.
pub fn build_summary(outcome: &Outcome) -> Vec<(&'static str, String)> {
    let Some(leader) = &outcome.leader else {
        return vec![("leader", "none: the election failed".into())];
    };
    let Environment { links, machines, .. } = &outcome.environment;
    let mut summary =
        vec![("leader", format!("{leader} (verified)")), ("messages", format_messages(outcome))];
    summary.push(("hops", format_hops(outcome)));
    summary.extend(outcome.counts.rounds.map(|rounds| ("rounds", rounds.to_string())));
    summary.extend(
        outcome
            .counts
            .count_phases()
            .map(|count| ("phases", format_phases(count, &outcome.counts.phase_messages))),
    );
    summary.extend(outcome.timing.setup_ns.map(|setup_ns| ("set-up", format_nanos(setup_ns))));
    if let Some(timing) = outcome.timing.measured {
        let uncertainty = if timing.uncertainty_ns > 0 {
            format!(" +/- {}", format_nanos(timing.uncertainty_ns))
        } else {
            String::new()
        };
        let [election, leader, skew] =
            [timing.election_ns, timing.leader_ns, timing.start_skew_ns].map(format_nanos);
        summary.push((
            "election",
            format!(
                "{election}{uncertainty} ({leader} on the leader's clock; starts within {skew})"
            ),
        ));
    }
    summary.extend(
        outcome
            .timing
            .predicted_ns
            .map(|ns| ("predicted", format!("{} from the links' latencies", format_nanos(ns)))),
    );
    let Settings { delay_ns, jitter_ns, sites, .. } = outcome.settings;
    let is_delayed = delay_ns > 0 || jitter_ns > 0 || sites.is_some();
    let delay_suffix = if is_delayed { ", before the added delay" } else { "" };
    summary
        .extend(notes::describe_link_latency(links).map(|links| ("links", links + delay_suffix)));
    summary.extend(notes::describe_provenance(&outcome.settings, machines));
    let uncertainty_note = outcome.timing.measured.and_then(|timing| {
        notes::describe_clock_uncertainty(timing.election_ns, timing.uncertainty_ns)
    });
    let warnings = [
        notes::describe_tracing_overhead(outcome),
        uncertainty_note,
        notes::describe_oversubscription(machines),
        notes::describe_cpu_contention(machines),
        notes::describe_cpu_quota(machines),
    ];
    summary.extend(warnings.into_iter().flatten().map(|note| ("note", note)));
    summary
}

fn format_hops(outcome: &Outcome) -> String {
    let Counts { hops, observed_hops, .. } = outcome.counts;
    if outcome.counts.hops_depend_on_timing && outcome.environment.schedule.is_some() {
        format!("{hops} under this schedule")
    } else if outcome.counts.hops_depend_on_timing {
        format!("{hops} in this run; {}", notes::PROGRAM_HOPS_NOTE)
    } else if hops != observed_hops {
        format!("{hops} (this run's longest chain was {observed_hops}, which depends on timing)")
    } else {
        hops.to_string()
    }
}

fn format_phases(count: usize, messages: &[u64]) -> String {
    let counts: Vec<_> = messages.iter().map(u64::to_string).collect();
    format!("{count} (messages in each: {})", counts.join(", "))
}

fn format_messages(outcome: &Outcome) -> String {
    let Some(theory) = outcome.counts.theory else { return outcome.counts.messages.to_string() };
    let timing_suffix = if theory.depends_on_timing { ", which depends on timing" } else { "" };
    format!(
        "{}{timing_suffix} ({})",
        outcome.counts.messages,
        format_theoretical_messages(theory, outcome.n)
    )
}

/// Formats the theoretical best, mean and worst message counts for rings of `node_count` nodes.
pub fn format_theoretical_messages(theory: Theory, node_count: usize) -> String {
    let qualifier = if theory.mean_is_exact { "" } else { "about " };
    let (best, mean, worst) = (theory.best, format_mean(theory.mean), theory.worst);
    if theory.depends_on_timing {
        format!("for n = {node_count}: at least {best}, mean {qualifier}{mean}, at most {worst}")
    } else {
        format!("for n = {node_count}: best {best}, mean {qualifier}{mean}, worst {worst}")
    }
}
