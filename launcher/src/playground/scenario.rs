//! A scenario is a ring and a sequence of steps. The URL encodes all of it.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use clap::ValueEnum;
use ringleader_core::{algorithm::Kind, model::Model, order::Order, sim::Step};
use ringleader_node::{random, ring::AlgorithmSpec};
use ringleader_proto::{Elect, Id};

use super::Query;
use crate::{
    limits,
    plan::{Layout, Plan, ScenarioSpec},
};

const DEFAULT_IDS: &str = "5,2,8,1,9";

pub struct ScenarioOptions {
    /// The only command that the playground ever runs as a node's algorithm.
    pub program: Option<String>,
    /// The timeout for one turn of `program`.
    pub timeout: Duration,
    /// Parses the flags of `run`, so that a URL and a command line have the same semantics.
    pub parse_flags: fn(Vec<String>) -> anyhow::Result<ScenarioSpec>,
}

/// How the election continues after the listed steps.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Continuation {
    Stop,
    Round,
    End,
}

pub struct Scenario {
    pub plan: Plan,
    /// The query parameters that reproduce this ring.
    pub ring: Query,
    pub steps: Vec<Step>,
    /// The steps that the user has undone, and may redo.
    pub undone: Vec<Step>,
    pub continuation: Continuation,
}

impl Scenario {
    pub fn new(query: &Query, options: &ScenarioOptions) -> anyhow::Result<Self> {
        if let Some(name) = query.find_unknown_field() {
            bail!("the URL has no field called {name:?}");
        }
        let mut steps = parse_steps(query.get("steps").unwrap_or_default())?;
        let step_index =
            query.get("at").map(str::parse).transpose().context("`at` must be a number")?;
        let undone = steps.split_off(step_index.unwrap_or(usize::MAX).min(steps.len()));
        let continuation =
            parse_field(query, "then", |text| Continuation::from_str(text, false).ok())?
                .unwrap_or(Continuation::Stop);

        let flags = apply_defaults(query, options).to_flags(options.program.as_deref())?;
        let mut spec = (options.parse_flags)(flags)?;
        if let Some(order) =
            parse_field(query, "order", Order::from_name)?.filter(|_| !spec.model.anonymous)
        {
            spec.ids = arrange_ids(&spec, order)?;
        }
        // Omit what only the algorithm implies, so that it does not apply to the next one selected.
        let implied_model = Model::default().with_implied_assumptions(spec.algorithm.kind());
        let implied = Query::default().with_flags(&implied_model.format_flags());
        let ring = Query::default()
            .with_flags(&spec.to_flags())
            .filter_fields(|name| implied.get(name).is_none() || query.get(name).is_some());
        let plan = spec.into_plan(options.timeout, true);
        Ok(Scenario { plan, ring, steps, undone, continuation })
    }
}

/// Adds the default algorithm and ring to `query`, and removes the form fields that do not apply.
fn apply_defaults(query: &Query, options: &ScenarioOptions) -> Query {
    let mut ring = query.clone();
    if ring.get("algorithm").is_none() && options.program.is_some() {
        ring = ring.with_field("algorithm", Some(AlgorithmSpec::PROGRAM));
    }
    if ring.get("ids").or(ring.get("nodes")).is_none() {
        ring = ring.with_field("ids", Some(DEFAULT_IDS));
    }
    let kind = ring.get("algorithm").and_then(|name| name.parse().ok());
    if ring.get("anonymous").is_some() || kind.is_some_and(Kind::is_anonymous) {
        // An anonymous ring uses only the ID count, and a shuffle selects a new seed.
        let size =
            ring.get("ids").map(|ids| ids.split([',', ' ']).filter(|id| !id.is_empty()).count());
        let size = size.map(|size| size.to_string()).or(ring.get("nodes").map(String::from));
        let seed = query.get("seed").filter(|_| query.get("order").is_none());
        ring.with_field("ids", None::<u8>).with_field("nodes", size).with_field("seed", seed)
    } else {
        let has_ids = ring.get("ids").is_some();
        ring.filter_fields(|name| name != "seed" || !has_ids)
    }
}

fn parse_field<T>(
    query: &Query,
    name: &str,
    from_name: fn(&str) -> Option<T>,
) -> anyhow::Result<Option<T>> {
    let parse = |text| from_name(text).ok_or_else(|| anyhow!("`{name}` cannot be {text:?}"));
    query.get(name).map(parse).transpose()
}

/// Returns the IDs of `spec`, rearranged in `order`.
fn arrange_ids(spec: &ScenarioSpec, order: Order) -> anyhow::Result<Vec<Id>> {
    let mut ids = spec.ids.clone();
    ids.sort_by(|a, b| Elect::Min.compare(a, b));
    let numbers =
        Layout::from_order(order, ids.len(), random::generate_u64(), &spec.algorithm, spec.elect)?
            .ids;
    let rank =
        |number| numbers.iter().filter(|other| Elect::Min.compare(other, number).is_lt()).count();
    Ok(numbers.iter().map(|number| ids[rank(number)].clone()).collect())
}

pub fn format_steps(steps: &[Step]) -> String {
    steps.iter().map(Step::to_string).collect::<Vec<_>>().join(".")
}

fn parse_steps(text: &str) -> anyhow::Result<Vec<Step>> {
    let (names, max_steps) = (text.split_terminator('.'), limits::PLAYGROUND_STEPS);
    ensure!(names.clone().count() <= max_steps, "a scenario has at most {max_steps} steps");
    let hint = "a step is w, p or n and then a position, as in w0.p1";
    names
        .map(|name| {
            Step::from_name(name).with_context(|| format!("{name:?} is not a valid step: {hint}"))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

        #[test]
        fn steps_and_query_values_round_trip_through_url(
            names in vec("[wpn][1-9][0-9]?", 0..9),
            text in "x(%2C|[&=+,#]|.){0,9}",
        ) {
            let steps = parse_steps(&names.join(".")).unwrap();
            prop_assert_eq!(format_steps(&steps), names.join("."));
            prop_assert!(parse_steps(&["é", &text].concat()).is_err());
            let query = Query::parse(&Query::default().with_field("ids", Some(&text)).to_string());
            prop_assert_eq!(query.get("ids"), Some(text.as_str()));
        }
    }
}
