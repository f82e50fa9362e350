//! `launcher run`: runs and verifies one election.

use std::{fmt, path::PathBuf};

use ringleader_node::console;
use ringleader_report::{html, outcome::Outcome, text};

use super::{placement::PlacementArgs, ring::RingArgs, to_exit_code};
use crate::{
    outcome,
    output_file::{self, OutputFile},
    plan::Plan,
    simulate,
};

#[derive(clap::Args)]
pub struct Args {
    /// Run on a simulated network, in synchronous rounds
    #[arg(long, conflicts_with_all = ["hosts", "listen", "ports", "network"])]
    simulate: bool,

    /// With --simulate: the seed for random message delays; 0 is synchronous rounds
    #[arg(long, value_name = "N", requires = "simulate")]
    schedule: Option<u64>,

    /// Print every event, in causal order
    #[arg(long)]
    trace: bool,

    /// Write a self-contained HTML report that replays the election
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,

    /// Print a row for every node, however large the ring
    #[arg(long)]
    full: bool,

    /// Print the result as one JSON object; with --trace, a line for each event comes first
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    ring: RingArgs,

    #[command(flatten)]
    placement: PlacementArgs,
}

pub fn run_command(args: Args) -> anyhow::Result<u8> {
    let report = output_file::HTML
        .prepare_output(args.report.as_deref(), &args.placement.list_input_files(&args.ring))?;
    if args.simulate {
        let plan = args.configure_trace(args.ring.build_rings(true, None)?.build_single_plan()?);
        let plan = Plan { schedule: args.schedule.unwrap_or(0), ..plan };
        return args.write_output(
            &outcome::add_theory(console::block_on(simulate::run_election(&plan))?, &plan),
            report,
        );
    }
    console::block_on(async {
        let (rings, mut session) = args.placement.create_session(&args.ring).await?;
        let outcome =
            match session.form_ring(&args.configure_trace(rings.build_single_plan()?)).await {
                Ok(mut ring) => outcome::add_theory(ring.run_election().await, &ring.plan),
                Err(failed) => *failed,
            };
        session
            .close_after_output(outcome.verified, move || args.write_output(&outcome, report))
            .await
    })
}

impl Args {
    fn configure_trace(&self, plan: Plan) -> Plan {
        let is_replayed = self.report.is_some() && html::run::has_replay(plan.ring.ids.len());
        Plan { trace: self.trace || is_replayed, ..plan }
    }

    /// A failure to write one output does not prevent the others from being written.
    fn write_output(&self, outcome: &Outcome, report: Option<OutputFile>) -> anyhow::Result<u8> {
        let write_result =
            report.map(|file| file.write(html::run::render_report(outcome, self.full).as_bytes()));
        if self.trace {
            print_trace(outcome, self.json)?;
        }
        if self.json {
            console::print(outcome.to_json()?)?;
        } else if !outcome.nodes.is_empty() {
            console::print(text::run::format_outcome(outcome, self.full))?;
        }
        super::log_errors(&outcome.errors);
        write_result.transpose()?;
        Ok(to_exit_code(outcome.verified))
    }
}

pub(super) fn print_trace(outcome: &Outcome, json: bool) -> std::io::Result<()> {
    if !outcome.trace.records.is_empty() {
        console::print(TraceText { outcome, json })?;
        if outcome.trace.truncated {
            tracing::warn!("note: the trace was truncated at its limit; a smaller ring will fit");
        }
    }
    Ok(())
}

/// Formats line by line, because the full text can be several times as large as the trace.
struct TraceText<'a> {
    outcome: &'a Outcome,
    json: bool,
}

/// Unless `json` is set, an empty line follows each hop.
impl fmt::Display for TraceText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = self.outcome.iter_trace_lines().peekable();
        while let Some(line) = lines.next() {
            f.write_str(&console::format_line(&line, self.json))?;
            let next_hops = lines.peek().map(|next| next.hops);
            if !self.json && next_hops != Some(line.hops) {
                writeln!(f)?;
            }
            if next_hops.is_some() {
                writeln!(f)?;
            }
        }
        Ok(())
    }
}
