//! Election plans, which are validated before any node starts.

pub mod hosts;
pub mod id_list;
mod latency_table;
mod layout;
pub mod shortest_circuit;
mod sites;
mod spec;

use std::{collections::HashMap, time::Duration};

pub use latency_table::LatencyTable;
pub use layout::Layout;
use ringleader_core::{algorithm::Kind, model::Model, order::Order, sim::Scenario};
use ringleader_node::ring::AlgorithmSpec;
use ringleader_proto::{Elect, Id, Side, control::Latency, limits::MAX_TRACE_EVENTS};
pub use sites::{Arrange, Sites};
pub use spec::{ScenarioSpec, format_seeded_model_flags};

/// The parameters of one election.
#[derive(Clone, Debug)]
pub struct Plan {
    pub algorithm: AlgorithmSpec,
    pub elect: Elect,
    pub ring: Layout,
    pub latency: Latency,
    pub sites: Sites,
    pub timeout: Duration,
    pub trace: bool,
    pub model: Model,
    /// The seed of a simulation's schedule. Zero selects synchronous rounds.
    pub schedule: u64,
}

impl Plan {
    /// Returns the maximum idle time of a node in a healthy ring, which can span several circuits.
    pub fn compute_idle_timeout(&self) -> Duration {
        let circuits_time = 4 * self
            .sites
            .compute_circuit_time(Side::Prev)
            .max(self.sites.compute_circuit_time(Side::Next));
        self.latency.extend_timeout(self.timeout + circuits_time, self.ring.ids.len())
    }

    /// Returns the position of the node that must win, or of the best candidate if any may win.
    pub fn find_winner(&self) -> usize {
        self.model.find_best_candidate(&self.ring.ids, self.elect).unwrap_or_default()
    }

    /// Returns the maximum number of events that each node may record.
    pub fn get_node_event_limit(&self) -> usize {
        if self.trace { MAX_TRACE_EVENTS.div_ceil(self.ring.ids.len()) } else { 0 }
    }

    /// Converts the plan to the simulator's input for the algorithm `kind`.
    pub fn to_scenario(&self, kind: Kind) -> Scenario<'_> {
        Scenario { kind, ids: &self.ring.ids, elect: self.elect, model: &self.model }
    }
}

/// The elections that a command line specifies: each combination of algorithm, size and order.
#[derive(Clone, Debug)]
pub struct Rings {
    pub algorithms: Vec<AlgorithmSpec>,
    /// The identities from `--ids` or `--ids-file`.
    pub given_ids: Option<Vec<Id>>,
    pub sizes: Vec<usize>,
    pub orders: Vec<Order>,
    pub seed: u64,
    /// The model from the flags. An algorithm may imply additional settings.
    pub model: Model,
    pub elect: Elect,
    pub latency: Latency,
    /// Keyed by ring size.
    pub sites: HashMap<usize, Sites>,
    pub timeout: Duration,
}

impl Rings {
    /// Yields each combination of size and order. The order is `None` if `given_ids` is set.
    pub fn iter_shapes(&self) -> impl Iterator<Item = (usize, Option<Order>)> {
        let to_optional = |&order| self.given_ids.is_none().then_some(order);
        self.sizes
            .iter()
            .flat_map(move |&n| self.orders.iter().map(move |order| (n, to_optional(order))))
    }

    /// `ring_index` selects one of the random rings of size `n`.
    pub fn build_plan(
        &self,
        algorithm: &AlgorithmSpec,
        n: usize,
        order: Option<Order>,
        ring_index: u32,
    ) -> anyhow::Result<Plan> {
        let seed = self.seed.wrapping_add(ring_index.into());
        let model = Model { seed, ..self.model.clone() }.with_implied_assumptions(algorithm.kind());
        let ring = match order {
            // Anonymous nodes are labelled by position. The seed determines only their random
            // values.
            _ if model.anonymous => Layout {
                order,
                ..Layout::from_order(Order::Ascending, n, seed, algorithm, self.elect)?
            },
            Some(order) => Layout::from_order(order, n, seed, algorithm, self.elect)?,
            None => Layout::from_ids(self.given_ids.clone().unwrap_or_default()),
        };
        model.check_ring(&ring.ids, algorithm.kind())?;
        let Rings { elect, latency, timeout, .. } = *self;
        let sites = self.sites.get(&n).cloned().unwrap_or_default();
        Ok(Plan {
            algorithm: algorithm.clone(),
            elect,
            ring,
            latency,
            sites,
            timeout,
            trace: false,
            model,
            schedule: 0,
        })
    }

    /// Builds the plan of a single-election command. Fails if the flags specify more than one.
    pub fn build_single_plan(&self) -> anyhow::Result<Plan> {
        match (&self.algorithms[..], &self.iter_shapes().collect::<Vec<_>>()[..]) {
            ([algorithm], &[(n, order)]) => self.build_plan(algorithm, n, order, 0),
            _ => anyhow::bail!("only `launcher bench` takes lists of algorithms, sizes or orders"),
        }
    }
}
