//! `launcher serve`: runs the playground's HTTP server.

use std::time::Duration;

use anyhow::{anyhow, ensure};
use clap::{Parser, builder::NonEmptyStringValueParser};
use ringleader_core::algorithm::Kind;
use ringleader_node::{cli, console, model_args::ModelArgs, parse};
use ringleader_proto::{Address, Elect};

use super::ring::RingArgs;
use crate::{
    limits,
    plan::ScenarioSpec,
    playground::{Query, ScenarioOptions, serve_playground},
};

const SCENARIO_HEADING: &str = "The scenario that the printed address opens";

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on; a non-loopback address requires a token [default: 127.0.0.1:8700]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Address>,

    /// The shell command that runs one node's algorithm, such as "python3 mine.py"
    #[arg(long, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    program: Option<String>,

    /// Timeout for the program's response to one input
    #[arg(long, value_name = "D", value_parser = parse::parse_timeout)]
    #[arg(default_value = limits::CHECK_TIMEOUT)]
    timeout: Duration,

    /// The algorithm [default: the program, or chang-roberts]
    #[arg(short, long, value_parser = cli::AlgorithmParser, help_heading = SCENARIO_HEADING)]
    algorithm: Option<Kind>,

    /// The identities, in `next` order [default: 5,2,8,1,9]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, help_heading = SCENARIO_HEADING)]
    ids: Option<String>,

    /// Number of nodes, instead of --ids
    #[arg(short, long, value_name = "N", help_heading = SCENARIO_HEADING)]
    nodes: Option<usize>,

    /// Seed for the random order, or for the random values on an anonymous ring
    #[arg(long, help_heading = SCENARIO_HEADING)]
    seed: Option<u64>,

    /// Which identity must win [default: min]
    #[arg(long, value_name = "min|max", help_heading = SCENARIO_HEADING)]
    elect: Option<Elect>,

    /// The steps already taken, as `launcher check` prints them: w0.w1.p1
    #[arg(long, value_name = "LIST", help_heading = SCENARIO_HEADING)]
    steps: Option<String>,

    #[command(flatten)]
    model: ModelArgs,
}

pub fn run_command(args: Args) -> anyhow::Result<u8> {
    let initial_query = Query::default()
        .with_field("algorithm", args.algorithm)
        .with_field("ids", args.ids)
        .with_field("nodes", args.nodes)
        .with_field("seed", args.seed)
        .with_field("elect", args.elect)
        .with_field("steps", args.steps)
        .with_flags(&args.model.build_model(None, 0)?.format_flags());
    let options = ScenarioOptions { program: args.program, timeout: args.timeout, parse_flags };
    console::block_on(serve_playground(args.listen, options, initial_query))
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct RingFlags {
    #[command(flatten)]
    ring: RingArgs,
}

fn parse_flags(flags: Vec<String>) -> anyhow::Result<ScenarioSpec> {
    let parsed = RingFlags::try_parse_from(flags).map_err(|error| {
        // Keep only the first line: the rest of clap's message is usage text for a terminal.
        let text = error.to_string();
        anyhow!("{}", text.lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    // Check the size before `build_rings` too, to avoid allocating an oversized ring.
    let check_sizes = |sizes: &[usize]| {
        let max_nodes = limits::PLAYGROUND_NODES;
        ensure!(
            sizes.iter().all(|&n| n <= max_nodes),
            "the playground has at most {max_nodes} nodes"
        );
        Ok(())
    };
    check_sizes(&parsed.ring.nodes)?;
    let rings = parsed.ring.build_rings(true, None)?;
    check_sizes(&rings.sizes)?;
    rings.build_single_plan().map(ScenarioSpec::from_plan)
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, option, prelude::*, sample, test_runner::RngSeed};
    use ringleader_core::model::Model;
    use ringleader_node::ring::AlgorithmSpec;
    use ringleader_proto::Id;

    use super::*;
    use crate::playground::Scenario;

    const PROGRAM: &str = "python3 'my program.py' --mode=a,b";

    prop_compose! {
        fn generate_spec()(
            kind in option::of(sample::select(Kind::IN_ANY_MODEL.to_vec())),
            names in sample::select(vec![["5", "-2", "8", "0"], ["b", "a", "é", "c&d=e"]]),
            node_count in 1..=4usize,
            elect in sample::select(vec![Elect::Min, Elect::Max]),
            initiator_count in option::of(1..=4usize),
            wake_rounds in option::of(vec(0..9u32, 1..=4)),
            [any_winner, known_size, anonymous, allow_duplicates] in any::<[bool; 4]>(),
            seed: u64,
        ) -> ScenarioSpec {
            let anonymous = kind.map_or(anonymous, Kind::is_anonymous);
            let names = if anonymous { ["1", "2", "3", "4"] } else { names };
            let ids: Vec<Id> = names[..node_count].iter().map(|name| name.parse().unwrap()).collect();
            let model = Model {
                initiators: initiator_count.map(|count| ids.iter().take(count).cloned().collect()),
                wake: wake_rounds.map(|rounds| ids.iter().cloned().zip(rounds).collect()),
                any_winner,
                known_size,
                anonymous,
                seed: if anonymous { seed } else { 0 },
                allow_duplicates: allow_duplicates && !anonymous,
            };
            let algorithm = kind.map_or(AlgorithmSpec::Program(PROGRAM.into()), AlgorithmSpec::BuiltIn);
            ScenarioSpec { algorithm, ids, elect, model: model.with_implied_assumptions(kind) }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

        #[test]
        fn spec_round_trips_through_flags_and_url(spec in generate_spec()) {
            prop_assert_eq!(&parse_flags(spec.to_flags()).unwrap(), &spec);

            let options =
                ScenarioOptions { program: Some(PROGRAM.into()), timeout: Duration::ZERO, parse_flags };
            let mut url = Query::default().with_flags(&spec.to_flags()).to_string();
            // The second iteration parses the URL that the playground itself writes.
            for _ in 0..2 {
                prop_assert!(!url.contains("python3"), "{}", url);
                let scenario = Scenario::new(&Query::parse(&url), &options).unwrap();
                url = scenario.ring.to_string();
                prop_assert_eq!(&ScenarioSpec::from_plan(scenario.plan), &spec);
            }
        }
    }
}
