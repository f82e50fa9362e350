//! `launcher check`: tests whether a user's program is a correct election algorithm.

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use anyhow::ensure;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use ringleader_core::{algorithm::Kind, model::Model, sim::Schedule};
use ringleader_node::{cli, console, model_args::ModelArgs, parse};
use ringleader_proto::{Elect, Id};
use ringleader_report::{check::Criterion, html, text::check::format_scorecard};

use super::{ring::parse_ids_flag, run::print_trace, to_exit_code};
use crate::{
    check::{Check, Variant, build_serve_command},
    limits, output_file,
};

const INITIATORS_HELP: &str = "Test many sets of candidates; with --ids, list them: 5,8";
const WAKE_HELP: &str = "Test many wake-up schedules; with --ids, list nodes and rounds: 5@0,8@3";

#[derive(clap::Args)]
#[command(mut_arg("initiators", |arg| arg.num_args(0..=1).help(INITIATORS_HELP)))]
#[command(mut_arg("wake", |arg| arg.num_args(0..=1).help(WAKE_HELP)))]
#[command(mut_arg("allow_duplicates", |arg| arg.hide(true)))]
pub struct Args {
    /// The shell command that runs one node's algorithm, such as "python3 mine.py"
    #[arg(long, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    program: String,

    /// Also require the direction and message count of a published variant of this algorithm
    #[arg(long = "as", alias = "algorithm", short_alias = 'a', value_name = "ALGORITHM", value_parser = cli::AlgorithmParser)]
    kind: Option<Kind>,

    /// With --as: the variant that it must match, such as peterson-carrier [default: any]
    #[arg(long, value_name = "NAME", requires = "kind")]
    variant: Option<String>,

    /// With --as: whether it must end with a circuit that announces the leader [default: either]
    #[arg(long, value_name = "yes|no", requires = "kind", hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(["yes", "no"]).map(|value| value == "yes"))]
    announcement: Option<bool>,

    /// Optional criteria that must be met too; otherwise they are only reported
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = build_criterion_parser())]
    require: Vec<Criterion>,

    /// Which identity must win
    #[arg(long, value_name = "min|max", default_value = "min")]
    elect: Elect,

    /// Timeout for the program's response to one input
    #[arg(long, value_name = "D", value_parser = parse::parse_timeout)]
    #[arg(default_value = limits::CHECK_TIMEOUT)]
    timeout: Duration,

    /// Time limit for the whole check
    #[arg(long, value_name = "D", value_parser = parse::parse_timeout)]
    #[arg(default_value = limits::CHECK_TIME_LIMIT)]
    time_limit: Duration,

    /// Skip the rings of more than N nodes, to save time
    #[arg(long, value_name = "N", conflicts_with = "ids")]
    up_to: Option<NonZeroUsize>,

    /// Maximum number of additional elections to cover every schedule on rings of four
    #[arg(long, value_name = "N", default_value_t = limits::CHECK_BUDGET)]
    budget: usize,

    /// Print the verdicts as one JSON object; with --trace, a line for each event comes first
    #[arg(long)]
    json: bool,

    /// Test only this ring, in `next` order: 5,2,8,1,9
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, help_heading = "Replay")]
    ids: Option<String>,

    /// The message delivery order: 0 is uniform, another number seeds random delays, and p0,n2 lists deliveries
    #[arg(long, value_name = "N|LIST", default_value = "0", requires = "ids")]
    #[arg(help_heading = "Replay")]
    schedule: Schedule,

    /// Print every event, and what the program logs
    #[arg(long, requires = "ids", help_heading = "Replay")]
    trace: bool,

    /// Write an HTML report that replays the election
    #[arg(long, value_name = "FILE.html", requires = "ids", help_heading = "Replay")]
    report: Option<PathBuf>,

    /// On an anonymous ring: the seed from which the nodes' seeds are derived
    #[arg(long, value_name = "N", default_value = "0", requires = "ids", help_heading = "Replay")]
    seed: u64,

    #[command(flatten)]
    model: ModelArgs,
}

fn build_criterion_parser() -> impl TypedValueParser<Value = Criterion> {
    PossibleValuesParser::new(Criterion::OPTIONAL.map(Criterion::name)).try_map(|name| {
        Criterion::OPTIONAL
            .into_iter()
            .find(|criterion| criterion.name() == name)
            .ok_or("no such criterion")
    })
}

impl Args {
    /// Returns the variants that match `--as`, `--variant`, `--announcement` and `--initiators`.
    fn select_variants(&self) -> anyhow::Result<Vec<Variant>> {
        let Some(kind) = self.kind else { return Ok(Vec::new()) };
        let mut variants: Vec<_> = Variant::list_for_kind(kind).collect();
        if let Some(name) = &self.variant {
            let mut names: Vec<_> = variants.iter().map(|variant| variant.name()).collect();
            names.dedup();
            ensure!(names.contains(name), "the variants of {kind} are: {}", names.join(", "));
            variants.retain(|variant| variant.name() == *name);
        }
        variants.retain(|variant| {
            self.announcement.is_none_or(|required| required == variant.announces)
        });
        ensure!(!variants.is_empty(), "that variant always has an announcement");
        variants.retain(|variant| variant.allows_initiators() || self.model.initiators.is_none());
        ensure!(!variants.is_empty(), "that variant has no count for a ring with --initiators");
        Ok(variants)
    }

    /// Builds the model for the ring `ids`, or for all rings of a full check if `ids` is `None`.
    fn build_model(&self, ids: Option<&[Id]>) -> anyhow::Result<Model> {
        let model = self.model.build_model(self.kind, self.seed)?;
        ensure!(!model.allow_duplicates, "--allow-duplicates is for `launcher run --simulate`");
        let initiators = model.initiators.as_ref().map(|list| ("--initiators", list.is_empty()));
        let wake = model.wake.as_ref().map(|list| ("--wake", list.is_empty()));
        for (flag, is_empty) in initiators.into_iter().chain(wake) {
            ensure!(
                is_empty || ids.is_some(),
                "{flag} takes a list only with --ids; without a list, it tries many"
            );
            ensure!(!is_empty || ids.is_none(), "with --ids, {flag} needs a list");
        }
        match ids {
            Some(ids) => model.check_ring(ids, self.kind)?,
            None => Model { initiators: None, wake: None, ..model.clone() }
                .check_ring(&[], self.kind)?,
        }
        Ok(model)
    }
}

pub fn run_command(args: Args) -> anyhow::Result<u8> {
    let variants = args.select_variants()?;
    let report = output_file::HTML.prepare_output(args.report.as_deref(), &[])?;
    let ids =
        args.ids.as_ref().map(|list| parse_ids_flag(list, limits::CHECK_NODES)).transpose()?;
    if let Some(ids) = &ids {
        let is_in_range =
            args.schedule.deliveries().iter().all(|&(position, _)| position < ids.len());
        ensure!(is_in_range, "--schedule: the positions on this ring are 0 to {}", ids.len() - 1);
    }
    let check = Check {
        model: args.build_model(ids.as_deref())?,
        max_ring_size: args.up_to.map_or(usize::MAX, NonZeroUsize::get),
        program: args.program,
        elect: args.elect,
        variants,
        require: args.require,
        timeout: args.timeout,
        time_limit: args.time_limit,
        budget: args.budget,
        single_case: ids.map(|ids| (ids, args.schedule)),
        trace: args.trace || report.is_some(),
    };
    let scorecard = console::block_on(check.clone().grade_program())?;

    let mut write_result = None;
    if let Some(outcome) = &scorecard.replayed {
        write_result =
            report.map(|file| file.write(html::run::render_report(outcome, false).as_bytes()));
        if args.trace {
            print_trace(outcome, args.json)?;
        }
    }
    let json = serde_json::to_string(&scorecard)?;
    console::print(if args.json {
        json
    } else {
        format_scorecard(&scorecard, &|failures| build_serve_command(&check, failures))
    })?;
    super::log_errors(scorecard.stopped.as_slice());
    write_result.transpose()?;
    Ok(to_exit_code(scorecard.passed))
}
