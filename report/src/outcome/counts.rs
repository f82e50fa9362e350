//! The cost of an election, in messages, hops and bytes.

use ringleader_core::theory::Theory;

#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub messages: u64,
    /// The length of the longest message chain under unit delays, or `observed_hops` if unknown.
    pub hops: u32,
    /// The length of the longest message chain in this run.
    pub observed_hops: u32,
    /// Whether `hops` is an observed value that may differ between runs.
    pub hops_depend_on_timing: bool,
    /// Equal to `hops` if the election was simulated in synchronous rounds, otherwise `None`.
    pub rounds: Option<u32>,
    /// Empty if the algorithm has no phases.
    pub phase_messages: Vec<u64>,
    pub writes: u64,
    pub bytes: u64,
    pub theory: Option<Theory>,
}

impl Counts {
    /// Adds each per-phase message count in `counts` to `phase_messages`.
    pub fn add_phase_messages<'a>(&mut self, counts: impl IntoIterator<Item = &'a Vec<u64>>) {
        let totals = &mut self.phase_messages;
        for counts in counts {
            totals.resize(totals.len().max(counts.len()), 0);
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
        // A program may number its phases from 0 or from 1.
        totals.drain(..totals.iter().take_while(|&&total| total == 0).count());
    }

    /// Returns `None` if the algorithm has no phases.
    pub fn count_phases(&self) -> Option<usize> {
        (!self.phase_messages.is_empty()).then_some(self.phase_messages.len())
    }
}
