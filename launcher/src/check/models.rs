//! Generates the initiators, wake rounds and seeds for each ring.

use std::collections::BTreeSet;

use ringleader_core::{model::Model, random::SeededRng};
use ringleader_proto::Id;

use super::cases::{Case, IdStyle};

/// Returns the cases for `ring` under `model`. An empty `initiators` or `wake` list is a wildcard:
/// an explored ring gets one case per subset of nodes, and any other ring one random subset.
pub fn apply_model(model: &Model, mut ring: Case, seed: u64) -> Vec<Case> {
    ring.model = Model { seed, ..model.clone() };
    if model.anonymous {
        (ring.ids, ring.style) =
            ((1..=ring.ids.len() as u64).map(Id::from).collect(), IdStyle::Plain);
    }
    let mut random = SeededRng::new(seed);
    let mut cases = vec![ring.clone()];
    if model.initiators.as_ref().is_some_and(BTreeSet::is_empty) {
        let with_initiators = |ids| Model { initiators: Some(ids), ..ring.model.clone() };
        cases = generate_subsets(&ring)
            .into_iter()
            .map(|ids| Case { model: with_initiators(ids), ..ring.clone() })
            .collect();
    }
    if model.wake.as_ref().is_some_and(|rounds| rounds.is_empty()) {
        // A late start is equivalent to an early one with delayed messages, which the search
        // covers.
        let rounds = if ring.is_explored() { 1 } else { ring.ids.len() as u64 };
        let mut wake_cases = Vec::new();
        for case in &cases {
            for ids in generate_subsets(&ring) {
                let wake =
                    ids.into_iter().map(|id| (id, random.sample_below(rounds) as u32)).collect();
                let model = Model { wake: Some(wake), ..case.model.clone() };
                wake_cases.push(Case { model, ..ring.clone() });
            }
        }
        cases = wake_cases;
    }
    cases.retain(|case| case.model.check_ring(&case.ids, None).is_ok());
    if !ring.is_explored() {
        random.shuffle(&mut cases);
        cases.truncate(1);
    }
    cases
}

/// Returns non-empty subsets of the IDs: all of them if `ring` is explored, else one per size.
fn generate_subsets(ring: &Case) -> Vec<BTreeSet<Id>> {
    let (mut ids, n) = (ring.ids.clone(), ring.ids.len());
    if !ring.is_explored() {
        SeededRng::new(ring.model.seed).shuffle(&mut ids);
        return (1..=n).map(|size| ids[..size].iter().cloned().collect()).collect();
    }
    let list_members = |mask: u32| (0..n).filter(move |position| mask >> position & 1 == 1);
    (1..1 << n)
        .rev()
        .map(|mask| list_members(mask).map(|position| ids[position].clone()).collect())
        .collect()
}
