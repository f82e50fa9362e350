//! In-memory tests of the election algorithms.

mod costs;
mod memory;
mod model_check;
mod models;
mod pseudo_code;
mod registry;

use ringleader_core::Id;

fn build_ids(ring: &[u32]) -> Vec<Id> {
    ring.iter().map(|&id| Id::from(u64::from(id))).collect()
}
