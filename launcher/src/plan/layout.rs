//! The identities of a ring, and their order.

use anyhow::{Context, ensure};
use ringleader_core::order::Order;
use ringleader_node::ring::AlgorithmSpec;
use ringleader_proto::{Elect, Id};

/// A ring's identities in `next` order, with the `order` and `seed` that reproduce them.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub ids: Vec<Id>,
    /// `None` if the identities were listed explicitly.
    pub order: Option<Order>,
    pub seed: Option<u64>,
}

impl Layout {
    pub fn from_ids(ids: Vec<Id>) -> Self {
        Layout { ids, order: None, seed: None }
    }

    pub fn from_order(
        order: Order,
        n: usize,
        seed: u64,
        algorithm: &AlgorithmSpec,
        elect: Elect,
    ) -> anyhow::Result<Self> {
        Layout::check_size(order, n, algorithm)?;
        let ids =
            order.build_ids(n.try_into()?, seed, algorithm.kind(), elect).with_context(|| {
                format!("a program's {order} order is not known: use another --order, or --ids")
            })?;
        Ok(Layout { ids, order: Some(order), seed: (order == Order::Random).then_some(seed) })
    }

    /// Rejects a ring of `n` nodes for which `order` would take too long to compute.
    pub fn check_size(order: Order, n: usize, algorithm: &AlgorithmSpec) -> anyhow::Result<()> {
        let Some(kind) = algorithm.kind() else { return Ok(()) };
        let max_size = kind.info().max_worst_order_nodes;
        ensure!(
            order != Order::Worst || n <= max_size,
            "the worst order for {kind} is known for up to {max_size} nodes, not {n}: use another --order"
        );
        Ok(())
    }
}
