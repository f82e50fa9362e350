//! Ring orders and the message count formulas that several algorithms share.
//!
//! A ring is a list of ranks in `next` order, and rank 0 wins.

use std::ops::RangeInclusive;

use ringleader_proto::{Elect, Id, Side};

/// The rank of a node that is not an initiator. Every candidate beats it.
pub const RELAY: u32 = u32::MAX;

/// Counts the ranks in `ring` that are not [`RELAY`].
pub fn count_candidates(ring: &[u32]) -> u64 {
    ring.iter().filter(|&&rank| rank != RELAY).count() as u64
}

/// Returns the rank of each identity in `ids`.
pub fn compute_ranks(ids: &[Id], elect: Elect) -> Vec<u32> {
    let mut sorted: Vec<(Id, usize)> = ids.iter().cloned().zip(0..).collect();
    sorted.sort_unstable_by(|a, b| elect.compare(&a.0, &b.0));
    let mut ranks = vec![0; ids.len()];
    for (rank, (_, position)) in (0..).zip(sorted) {
        ranks[position] = rank;
    }
    ranks
}

/// Builds the order in which ranks increase in the direction of `next`.
pub fn build_ascending(n: u32) -> Vec<u32> {
    (0..n).collect()
}

/// Builds the order in which ranks decrease in the direction of `next`.
pub fn build_descending(n: u32) -> Vec<u32> {
    (0..n).rev().collect()
}

/// Builds the order in which half of the candidates beat both their neighbours in every round.
pub fn build_halving(n: u32) -> Vec<u32> {
    if n <= 1 {
        return build_ascending(n);
    }
    let survivors = build_halving(n / 2).into_iter();
    let pairs = survivors.zip(n / 2..).flat_map(|(survivor, loser)| [survivor, loser]);
    pairs.chain(n / 2 * 2..n).collect()
}

/// Returns every order of `n` nodes up to rotation, with the winner at index 0.
pub fn all_orders(n: u32) -> Vec<Vec<u32>> {
    (1..n).fold(vec![vec![0]], |orders, rank| {
        let insert_rank =
            |order: &[u32], index| [&order[..index], &[rank], &order[index..]].concat();
        let insert_at_each_index =
            |order: Vec<u32>| (1..=order.len()).map(move |index| insert_rank(&order, index));
        orders.into_iter().flat_map(insert_at_each_index).collect()
    })
}

/// Returns, for each node, the hop count to the first better node on `side`. It is the ring size
/// for the winner, and 0 for a relay.
pub fn count_hops_until_dropped(ring: &[u32], side: Side) -> Vec<u64> {
    let n = ring.len();
    let position = |step: usize| if side == Side::Next { step % n } else { n - 1 - step % n };
    let mut hop_counts = vec![n as u64; n];
    let mut unbeaten: Vec<usize> = Vec::new();
    for step in 0..2 * n {
        let is_beaten = |earlier: &mut usize| ring[position(step)] < ring[position(*earlier)];
        while let Some(earlier) = unbeaten.pop_if(is_beaten) {
            hop_counts[position(earlier)] = (step - earlier) as u64;
        }
        if step < n {
            unbeaten.push(step);
        }
    }
    hop_counts
        .iter_mut()
        .zip(ring)
        .filter(|(_, rank)| **rank == RELAY)
        .for_each(|(hops, _)| *hops = 0);
    hop_counts
}

/// Counts 2n messages per round. Only candidates that beat both their neighbours survive a round,
/// and the last candidate runs one more round.
pub(super) fn count_knockout_messages(ring: &[u32]) -> RangeInclusive<u64> {
    let mut candidates: Vec<_> = ring.iter().copied().filter(|&rank| rank != RELAY).collect();
    let mut rounds = 1;
    while candidates.len() > 1 {
        let n = candidates.len();
        let survives = |&i: &usize| {
            Side::BOTH.iter().all(|side| candidates[i] < candidates[side.find_neighbour(i, n)])
        };
        candidates = (0..n).filter(survives).map(|i| candidates[i]).collect();
        rounds += 1;
    }
    build_exact_range(2 * ring.len() as u64 * rounds)
}

/// Returns the bounds of [`count_knockout_messages`] over all rings of `n` nodes.
pub(super) fn compute_knockout_bounds(n: u64) -> RangeInclusive<u64> {
    2 * n * n.min(2)..=2 * n * u64::from(n.ilog2() + 1)
}

pub(super) fn build_exact_range(count: u64) -> RangeInclusive<u64> {
    count..=count
}
