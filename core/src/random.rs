//! Reproducible, seeded random numbers.

use rand_chacha::{
    ChaCha8Rng,
    rand_core::{Rng, SeedableRng},
};

/// A generator whose output for a seed must never change, since users store seeds. It uses only the
/// library's raw ChaCha stream, because sampling and shuffling change between library versions.
#[derive(Clone)]
pub struct SeededRng(ChaCha8Rng);

impl SeededRng {
    /// Creates a generator from `seed`.
    pub fn new(seed: u64) -> Self {
        SeededRng(ChaCha8Rng::seed_from_u64(seed))
    }

    /// Returns a number in `0..bound`, or 0 if `bound` is 0.
    pub fn sample_below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.0.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    /// Shuffles `items` uniformly (Fisher-Yates).
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.sample_below(last as u64 + 1) as usize);
        }
    }
}

/// Returns the number in `0..bound` that a node with `seed` draws in `phase`.
pub fn draw_number(seed: u32, phase: u32, bound: u64) -> u64 {
    SeededRng::new(u64::from(seed) << 32 | u64::from(phase)).sample_below(bound)
}

/// Derives the seed of the node at `position`. Seeds are unique within a ring, since two nodes with
/// the same seed would tie in every phase.
pub(crate) fn derive_node_seed(ring_seed: u64, position: u32) -> u32 {
    let base_seed = SeededRng::new(ring_seed).sample_below(1 << 32) as u32;
    // Simple generators produce correlated output for similar seeds, so the bits are mixed. Each
    // step is a bijection, so distinct seeds remain distinct.
    let mix = |bits: u32, odd_multiplier: u32| (bits ^ bits >> 16).wrapping_mul(odd_multiplier);
    [0x85eb_ca6b, 0xc2b2_ae35, 1].into_iter().fold(base_seed.wrapping_add(position), mix)
}
