//! The flags that select the ring and the algorithm.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use ringleader_core::{algorithm::Kind, order::Order};
use ringleader_node::{
    cli::{self, ElectionArgs},
    model_args::ModelArgs,
    parse, random,
    ring::AlgorithmSpec,
};
use ringleader_proto::Id;

use crate::{
    limits,
    plan::{Arrange, LatencyTable, Layout, Rings, Sites, id_list},
};

pub const MISSING_DISTANCES_ERROR: &str = "--arrange shortest needs distances: give --latency FILE, or measure them with --hosts or --listen";

#[derive(clap::Args)]
#[command(next_help_heading = "The ring")]
pub struct RingArgs {
    /// Number of nodes; their identities are 1 to N
    #[arg(short, long, value_name = "N", value_delimiter = ',')]
    pub nodes: Vec<usize>,

    /// The order of the identities in the ring [default: random]
    #[arg(long, value_delimiter = ',', conflicts_with = "given")]
    #[arg(value_parser = create_order_parser())]
    order: Vec<Order>,

    /// Seed for the random order, or for the random values on an anonymous ring
    #[arg(long, conflicts_with = "given")]
    seed: Option<u64>,

    /// The identities, in `next` order: 5,2,8,1,9
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, group = "given")]
    ids: Option<String>,

    /// Read the identities from a file
    #[arg(long, value_name = "FILE", group = "given")]
    ids_file: Option<PathBuf>,

    /// The algorithm [default: chang-roberts]
    #[arg(short, long, value_delimiter = ',', value_parser = cli::AlgorithmParser)]
    pub algorithm: Vec<Kind>,

    /// Add the latencies of a wide-area network: a table of round trips in ms between sites
    #[arg(long, value_name = "FILE")]
    pub latency: Option<PathBuf>,

    /// The order in which the ring visits the sites, or the hosts
    #[arg(long, default_value = "given")]
    pub arrange: Arrange,

    #[command(flatten)]
    pub election: ElectionArgs,

    #[command(flatten)]
    pub model: ModelArgs,
}

impl RingArgs {
    /// `default_size` applies if the flags specify neither a size nor identities.
    pub fn build_rings(
        &self,
        simulated: bool,
        default_size: Option<usize>,
    ) -> anyhow::Result<Rings> {
        let limit = if simulated { limits::SIMULATED_NODES } else { limits::MAX_NODES };
        if !simulated {
            self.model.check_real_network_support()?;
        }
        let rules = id_list::Rules { limit, allow_duplicates: self.model.allow_duplicates };
        let given_ids = self.read_given_ids(rules, simulated)?;
        self.check_anonymous()?;
        let table = self.read_latency_table()?;
        let default_size = table.as_ref().map(|table| table.names.len()).or(default_size);
        let is_arranged = self.arrange == Arrange::Given || table.is_some();
        ensure!(is_arranged || !simulated, MISSING_DISTANCES_ERROR);
        let sizes = match (&given_ids, &self.nodes[..]) {
            (Some(ids), sizes) => {
                let count = ids.len();
                ensure!(
                    sizes.iter().all(|&n| n == count),
                    "-n disagrees with the {count} identities given"
                );
                vec![count]
            }
            (None, []) => {
                vec![default_size.context("specify a ring: -n N, --ids LIST or --ids-file FILE")?]
            }
            (None, sizes) => sizes.to_vec(),
        };
        for &n in &sizes {
            let hint =
                if simulated || n == 0 { "" } else { "; `run --simulate` takes larger ones" };
            ensure!((1..=limit).contains(&n), "a ring has 1 to {limit} nodes, not {n}{hint}");
        }
        let kinds =
            if self.algorithm.is_empty() { &[Kind::ChangRoberts] } else { &self.algorithm[..] };
        // Only `bench` accepts both `-a` and `--program`. A program replaces the default algorithm.
        let kinds = if self.election.program.is_some() { &self.algorithm[..] } else { kinds };
        let program = self.election.program.clone().map(AlgorithmSpec::Program);
        let sites = sizes.iter().map(|&n| {
            let sites = Sites::new(table.clone(), self.arrange, n).context("--latency")?;
            Ok((n, sites))
        });
        let rings = Rings {
            algorithms: kinds.iter().copied().map(AlgorithmSpec::BuiltIn).chain(program).collect(),
            sites: sites.collect::<anyhow::Result<_>>()?,
            given_ids,
            sizes,
            orders: if self.order.is_empty() { vec![Order::Random] } else { self.order.clone() },
            // Six digits are easy to type, and every JSON parser represents them exactly.
            seed: self.seed.unwrap_or_else(|| random::generate_u64() % 1_000_000),
            model: self.model.build_model(None, 0)?,
            elect: self.election.elect,
            latency: self.election.to_latency(),
            timeout: self.election.timeout,
        };
        for algorithm in &rings.algorithms {
            self.check_model(&rings, algorithm)?;
            for &order in &rings.orders {
                Layout::from_order(order, 1, 0, algorithm, rings.elect)?;
                rings.sizes.iter().try_for_each(|&n| Layout::check_size(order, n, algorithm))?;
            }
        }
        Ok(rings)
    }

    /// Returns the paths of `--ids-file` and `--latency`.
    pub fn list_input_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.ids_file.iter().chain(&self.latency)
    }

    fn read_latency_table(&self) -> anyhow::Result<Option<Arc<LatencyTable>>> {
        let Some(path) = &self.latency else { return Ok(None) };
        let table = LatencyTable::parse(&parse::read_with_limit(path, limits::LATENCY_FILE_BYTES)?);
        Ok(Some(table.with_context(|| path.display().to_string())?.into()))
    }

    /// Rejects `--order`, `--ids` and `--ids-file` for an anonymous ring.
    fn check_anonymous(&self) -> anyhow::Result<()> {
        let cause = match self.algorithm.iter().find(|kind| kind.is_anonymous()) {
            Some(kind) => format!("-a {kind}"),
            None if self.model.anonymous => "--anonymous".into(),
            None => return Ok(()),
        };
        if let Some(order) = self.order.iter().find(|&&order| order != Order::Random) {
            bail!(
                "--order {order} cannot go with {cause}: an anonymous ring has no identities to order"
            );
        }
        let flag = if self.ids.is_some() { "--ids" } else { "--ids-file" };
        ensure!(
            self.ids.is_none() && self.ids_file.is_none(),
            "{flag} cannot go with {cause}: an anonymous ring has no identities to list; give its size with -n"
        );
        Ok(())
    }

    /// Whether any of `rings` depends on a seed that was generated because `--seed` is absent.
    pub fn has_generated_seed(&self, rings: &Rings) -> bool {
        self.seed.is_none() && rings.iter_shapes().any(|(_, order)| order == Some(Order::Random))
    }

    /// Rejects a model that is invalid for `algorithm` or for any of `rings`.
    fn check_model(&self, rings: &Rings, algorithm: &AlgorithmSpec) -> anyhow::Result<()> {
        let model = self.model.build_model(algorithm.kind(), 0)?;
        model.check_algorithm(algorithm.kind())?;
        ensure!(
            model.initiators.is_none()
                || !self.order.iter().any(|order| matches!(order, Order::Best | Order::Worst)),
            "the best and worst orders are those of rings on which every node is an initiator"
        );
        // Checking the smallest ring suffices: larger rings contain all of its identities.
        if let Some((n, order)) =
            rings.iter_shapes().min_by_key(|(n, _)| *n).filter(|_| model.has_node_references())
        {
            rings.build_plan(algorithm, n, order, 0)?;
        }
        Ok(())
    }

    fn read_given_ids(
        &self,
        rules: id_list::Rules,
        simulated: bool,
    ) -> anyhow::Result<Option<Vec<Id>>> {
        if let Some(path) = &self.ids_file {
            let max_bytes =
                if simulated { limits::SIMULATED_IDS_FILE_BYTES } else { limits::FILE_BYTES };
            let ids = id_list::parse_ids(&parse::read_with_limit(path, max_bytes)?, rules);
            return ids.map(Some).with_context(|| path.display().to_string());
        }
        self.ids.as_deref().map(|list| parse_ids_flag(list, rules)).transpose()
    }
}

/// Parses the value of `--ids`.
pub(super) fn parse_ids_flag(
    list: &str,
    rules: impl Into<id_list::Rules>,
) -> anyhow::Result<Vec<Id>> {
    ensure!(!list.contains('#'), "--ids: an identity cannot contain '#'");
    id_list::parse_flag(list, rules).context("--ids")
}

fn create_order_parser() -> impl TypedValueParser<Value = Order> {
    let values = Order::ALL.map(|order| match order {
        Order::Best => PossibleValue::new("best").help("The fewest messages for the algorithm"),
        Order::Worst => PossibleValue::new("worst").help("The most messages for the algorithm"),
        _ => PossibleValue::new(order.name()),
    });
    PossibleValuesParser::new(values).try_map(|name| Order::from_name(&name).ok_or("unknown order"))
}
