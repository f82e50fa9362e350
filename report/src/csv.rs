//! CSV output of a benchmark: one row per sample, with the settings needed to reproduce it.

use ringleader_core::order::Order;
use ringleader_proto::{Elect, escape_unprintable};
use serde::Serialize;

use crate::{
    bench::{Results, Sample},
    outcome::Machine,
};

#[derive(Serialize)]
struct Row<'a> {
    algorithm: &'a str,
    n: usize,
    order: Option<Order>,
    seed: Option<u64>,
    run: usize,
    messages: u64,
    hops: u32,
    election_ns: Option<u64>,
    uncertainty_ns: Option<u64>,
    leader_ns: Option<u64>,
    start_skew_ns: Option<u64>,
    writes: u64,
    bytes: u64,
    elect: Elect,
    delay_ns: u64,
    jitter_ns: u64,
    placement: &'a str,
    encrypted: bool,
    pinned: bool,
    batch: bool,
    busy: bool,
    started_in_turn: usize,
    version: &'a str,
    hosts: &'a str,
    ids: &'a str,
    program: &'a str,
    observed_hops: u32,
    hops_depend_on_timing: bool,
    predicted_ns: Option<u64>,
    polling: bool,
    arrange: &'a str,
    sites: &'a str,
    date: Option<&'a str>,
    cpus: &'a str,
    kernels: &'a str,
    quota_millicores: Option<u64>,
}

pub fn serialize_samples(results: &Results) -> csv::Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    for (series, settings) in
        results.results.iter().filter_map(|series| Some((series, results.settings.as_ref()?)))
    {
        let hosts = join_distinct(series.links.iter().map(|link| &link.from_host), " ");
        let sites = join_distinct(series.links.iter().flat_map(|link| &link.from_site), "; ");
        let join_machine_field = |get_field: fn(&Machine) -> &String| {
            join_distinct(series.machines.iter().map(get_field), "; ")
        };
        let (cpus, kernels) = (
            join_machine_field(|machine| &machine.cpu),
            join_machine_field(|machine| &machine.kernel),
        );
        let ids: Vec<_> = series.ids.iter().flatten().map(ToString::to_string).collect();
        let program = settings.program.as_deref().filter(|_| series.is_program());
        let [ids, program] = [&ids.join(" "), program.unwrap_or_default()].map(escape_cell);
        for (
            run,
            &Sample {
                seed,
                messages,
                hops,
                observed_hops,
                timing,
                writes,
                bytes,
                pinned,
                batch,
                busy,
                started_in_turn,
                predicted_ns,
                polling,
            },
        ) in (1..).zip(&series.samples)
        {
            csv.serialize(Row {
                algorithm: series.algorithm,
                n: series.n,
                order: series.order,
                seed,
                run,
                messages,
                hops,
                election_ns: timing.map(|timing| timing.election_ns),
                uncertainty_ns: timing.map(|timing| timing.uncertainty_ns),
                leader_ns: timing.map(|timing| timing.leader_ns),
                start_skew_ns: timing.map(|timing| timing.start_skew_ns),
                writes,
                bytes,
                elect: settings.elect,
                delay_ns: series.delay_ns,
                jitter_ns: settings.jitter_ns,
                placement: settings.placement,
                encrypted: settings.encrypted,
                pinned,
                batch,
                busy,
                started_in_turn,
                version: settings.version,
                hosts: &hosts,
                ids: &ids,
                program: &program,
                observed_hops,
                hops_depend_on_timing: series.hops_depend_on_timing,
                predicted_ns,
                polling,
                arrange: settings.arrange,
                sites: &sites,
                date: settings.date.as_deref(),
                cpus: &cpus,
                kernels: &kernels,
                quota_millicores: series
                    .machines
                    .iter()
                    .filter_map(|machine| machine.quota_millicores)
                    .min(),
            })?;
        }
    }
    Ok(csv.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

/// Joins the distinct `texts` with `separator`, in order of first occurrence.
fn join_distinct<'a>(texts: impl Iterator<Item = &'a String>, separator: &str) -> String {
    let mut seen = std::collections::HashSet::new();
    let texts: Vec<_> = texts.map(String::as_str).filter(|text| seen.insert(*text)).collect();
    escape_cell(&texts.join(separator))
}

/// Escapes `text` so that a spreadsheet does not evaluate it as a formula.
fn escape_cell(text: &str) -> String {
    let prefix = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{prefix}{}", escape_unprintable(text))
}
