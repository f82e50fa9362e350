//! `launcher bench`: runs many elections and reports their statistics.

use std::path::PathBuf;

use anyhow::ensure;
use clap::builder::Resettable;
use ringleader_node::{console, sys::StopSignals};
use ringleader_report::{bench::Results, csv::serialize_samples, html, text};

use super::{placement::PlacementArgs, ring::RingArgs, to_exit_code};
use crate::{
    bench::{Backend, Sweep},
    limits,
    output_file::{self, OutputFile},
    session::write_output_until_stopped,
};

const DEFAULT_RUNS: u32 = 50;
const DEFAULT_RINGS: u32 = 10;

#[derive(clap::Args)]
#[command(after_help = "-a, -n, --order and --delay take lists: -a lelann,franklin -n 8,64,256")]
#[command(mut_arg("delay", |delay| delay.value_delimiter(',')))]
#[command(mut_arg("program", |program| program.conflicts_with(Resettable::Reset).help("Run this shell command as an algorithm, beside any that -a names")))]
pub struct Args {
    /// Count messages and hops in memory, once for each ring, without timing
    #[arg(long, conflicts_with_all = ["hosts", "listen", "ports", "network", "runs", "warmup"])]
    simulate: bool,

    /// Timed elections for each algorithm, size and order [default: 50, or one a ring if more]
    #[arg(long, value_name = "R", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,

    /// Number of random rings to distribute the runs over [default: 10, or one a run if fewer]
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..))]
    #[arg(conflicts_with = "given")]
    rings: Option<u32>,

    /// Untimed elections before those of each algorithm on each ring
    #[arg(long, value_name = "W", default_value_t = 2)]
    warmup: u16,

    /// Write every sample to this file
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// Write an HTML report with charts of time, messages and hops; a .svg file gets only the first chart
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,

    /// Print the statistics and every sample as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    ring: RingArgs,

    #[command(flatten)]
    placement: PlacementArgs,
}

pub fn run_command(args: Args) -> anyhow::Result<u8> {
    let inputs = args.placement.list_input_files(&args.ring);
    let csv = output_file::CSV.prepare_output(args.csv.as_deref(), &inputs)?;
    let format = if args.is_svg_report() { output_file::SVG } else { output_file::HTML_OR_SVG };
    let report = format.prepare_output(args.report.as_deref(), &inputs)?;
    let to_absolute = |path: &Option<PathBuf>| std::path::absolute(path.as_ref()?).ok();
    ensure!(
        csv.is_none() || to_absolute(&args.csv) != to_absolute(&args.report),
        "--csv and --report name the same file"
    );
    console::block_on(async {
        let (rings, session) = if args.simulate {
            (args.ring.build_rings(true, None)?, None)
        } else {
            let (rings, session) = args.placement.create_session(&args.ring).await?;
            (rings, Some(session))
        };
        let delays = &args.ring.election.delay;
        let delays = if delays.is_empty() { vec![rings.latency.delay] } else { delays.clone() };
        let draws = args.rings.unwrap_or(DEFAULT_RINGS.min(args.runs.unwrap_or(u32::MAX)));
        let runs = args.runs.unwrap_or(DEFAULT_RUNS.max(draws));
        ensure!(draws <= runs, "--rings {draws} needs at least as many --runs, which they share");
        let warm_up = if args.simulate { 0 } else { args.warmup.into() };
        let mut command: Vec<_> =
            std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect();
        if args.ring.has_generated_seed(&rings) {
            command.extend(["--seed".into(), rings.seed.to_string()]);
        }
        let sweep =
            Sweep { rings, delays, runs, draws, warm_up, simulated: args.simulate, command };
        let (election_count, max_count) = (sweep.count_elections(), limits::SAMPLES);
        ensure!(
            election_count <= max_count,
            "that is {election_count} elections, and a bench runs at most {max_count}"
        );

        let mut backend = match session {
            Some(session) => Backend::Real(Box::new(session)),
            None => {
                sweep.check_simulator_limits()?;
                Backend::Simulated(StopSignals::new()?)
            }
        };
        let results = sweep.run_elections(&mut backend).await?;
        let (verified, write_output) =
            (results.verified, move || args.write_output(&results, csv, report));
        match backend {
            Backend::Real(session) => session.close_after_output(verified, write_output).await,
            Backend::Simulated(mut stop) => {
                write_output_until_stopped(write_output, stop.next()).await
            }
        }
    })
}

impl Args {
    fn is_svg_report(&self) -> bool {
        let extension = self.report.as_ref().and_then(|path| path.extension());
        extension.is_some_and(|extension| extension.eq_ignore_ascii_case("svg"))
    }

    /// A failure to write one output does not prevent the others from being written.
    fn write_output(
        &self,
        results: &Results,
        csv: Option<OutputFile>,
        report: Option<OutputFile>,
    ) -> anyhow::Result<u8> {
        let mut write_results = Vec::new();
        if !results.results.is_empty() {
            write_results.extend(csv.map(|file| file.write(&serialize_samples(results)?)));
            let render = if self.is_svg_report() {
                html::bench::render_svg
            } else {
                html::bench::render_report
            };
            write_results.extend(report.map(|file| file.write(render(results).as_bytes())));
        } else if csv.is_some() || report.is_some() {
            tracing::warn!("note: nothing was measured, so no file is written");
        }
        if self.json {
            console::print(serde_json::to_string(results)?)?;
        } else if !results.results.is_empty() {
            console::print(text::bench::format_results(results))?;
        }
        super::log_errors(&results.errors);
        write_results.into_iter().collect::<anyhow::Result<()>>()?;
        Ok(to_exit_code(results.verified))
    }
}
