//! The minimum, mean and maximum message counts over all rings of one size.

use serde::Serialize;

use crate::{
    algorithm::{Kind, ring_orders},
    random::SeededRng,
};

/// Up to this ring size, a mean without a formula is computed over every order.
const MAX_ENUMERATED_SIZE: usize = 7;
/// For larger rings, the mean is sampled from random rings with about this many nodes in total.
const SAMPLED_NODES: usize = 16_384;

/// The message counts of one algorithm on rings of one size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Theory {
    /// The minimum over all orders.
    pub best: u64,
    /// The mean over all orders.
    pub mean: f64,
    /// The maximum over all orders.
    pub worst: u64,
    /// Whether the mean is exact, and not an estimate.
    pub mean_is_exact: bool,
    /// Whether the count depends on the schedule. If so, `best` and `worst` are only bounds.
    pub depends_on_timing: bool,
}

impl Theory {
    /// Computes the message counts of `kind` on rings of `n` nodes.
    pub fn compute(kind: Kind, n: usize) -> Self {
        let info = kind.info();
        let (best, worst) = (info.bounds)(n as u64).into_inner();
        let count_max_messages = |ring: &[u32]| *(info.messages)(ring).end() as f64;
        let mean = match info.mean {
            Some(formula) => formula(n as u64),
            None if n <= MAX_ENUMERATED_SIZE => compute_mean(
                ring_orders::all_orders(n as u32).iter().map(|ring| count_max_messages(ring)),
            ),
            None => {
                let (mut ring, mut random) =
                    (ring_orders::build_ascending(n as u32), SeededRng::new(0));
                compute_mean((0..SAMPLED_NODES.div_ceil(n).max(8)).map(|_| {
                    random.shuffle(&mut ring);
                    count_max_messages(&ring)
                }))
            }
        };
        let mean_is_exact =
            !info.depends_on_timing && (info.mean.is_some() || n <= MAX_ENUMERATED_SIZE);
        Theory { best, mean, worst, mean_is_exact, depends_on_timing: info.depends_on_timing }
    }
}

fn compute_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len();
    values.sum::<f64>() / count as f64
}
