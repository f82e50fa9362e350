//! The orders of the identities 1 to n in a ring.

use std::fmt;

use ringleader_proto::{Elect, Id};
use serde::Serialize;

use crate::{
    algorithm::{Kind, ring_orders},
    random::SeededRng,
};

/// The order of a ring's identities, in the direction of `next`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// Shuffled with a seed.
    Random,
    /// From 1 to n.
    Ascending,
    /// From n to 1.
    Descending,
    /// The fewest messages for the algorithm.
    Best,
    /// The most messages for the algorithm.
    Worst,
}

impl Order {
    /// Every order.
    pub const ALL: [Order; 5] =
        [Order::Random, Order::Ascending, Order::Descending, Order::Best, Order::Worst];

    /// The name in flags and results.
    pub fn name(self) -> &'static str {
        match self {
            Order::Random => "random",
            Order::Ascending => "ascending",
            Order::Descending => "descending",
            Order::Best => "best",
            Order::Worst => "worst",
        }
    }

    /// The inverse of [`Order::name`].
    pub fn from_name(name: &str) -> Option<Self> {
        Order::ALL.into_iter().find(|order| order.name() == name)
    }

    /// Returns the identities 1 to `n` in this order. Returns `None` if the order depends on the
    /// algorithm and `kind` is `None`.
    pub fn build_ids(self, n: u32, seed: u64, kind: Option<Kind>, elect: Elect) -> Option<Vec<Id>> {
        let numbers = match self {
            Order::Ascending => ring_orders::build_ascending(n),
            Order::Descending => ring_orders::build_descending(n),
            Order::Random => {
                let mut numbers = ring_orders::build_ascending(n);
                SeededRng::new(seed).shuffle(&mut numbers);
                numbers
            }
            Order::Best | Order::Worst => {
                let info = kind?.info();
                let order = if self == Order::Best { info.best_order } else { info.worst_order };
                let number = |rank| if elect == Elect::Min { rank } else { n - 1 - rank };
                order(n).into_iter().map(number).collect()
            }
        };
        Some(numbers.into_iter().map(|number| Id::from(u64::from(number) + 1)).collect())
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
