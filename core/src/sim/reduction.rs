//! Partial-order reduction: selects the steps that an [`Explorer`](super::Explorer) must explore.

use ringleader_proto::Side;

use super::{Manual, Network, Step};
use crate::election::{Machine, Wait};

impl<S: Machine> Network<S, Manual<S::Message>> {
    /// Returns the enabled steps that make a node run a turn. Any other delivery can be deferred
    /// until the node waits on that side, with no observable difference.
    pub fn list_turns(&self) -> Vec<Step> {
        let mut steps = self.steps();
        steps.retain(|&step| match step {
            Step::Start(_) => true,
            Step::Deliver(position, from) => self.can_read(position, from),
        });
        steps
    }

    /// Returns a subset of [`list_turns`](Self::list_turns) that reaches every terminal state, and
    /// preserves every message order that a node can observe.
    ///
    /// Turns of different nodes commute. So it is sufficient to explore the turns of one group of
    /// nodes, if no node outside the group can enable another turn in it. This is a persistent set.
    pub fn list_persistent_turns(&self) -> Vec<Step> {
        let turns = self.list_turns();
        let list_group_turns = |first: &Step| {
            let group = self.build_dependency_group(first.position(), &turns);
            turns
                .iter()
                .copied()
                .filter(|step| group.contains(&step.position()))
                .collect::<Vec<_>>()
        };
        turns.iter().map(list_group_turns).min_by_key(Vec::len).unwrap_or_default()
    }

    /// Returns `first` and, transitively, each neighbour on whose next message a group member is
    /// blocked.
    fn build_dependency_group(&self, first: usize, turns: &[Step]) -> Vec<usize> {
        let (mut group, mut processed_count) = (vec![first], 0);
        while let Some(&position) = group.get(processed_count) {
            for side in Side::BOTH {
                let neighbour = side.find_neighbour(position, self.nodes().len());
                if self.can_read(position, side)
                    && !turns.contains(&Step::Deliver(position, side))
                    && !group.contains(&neighbour)
                {
                    group.push(neighbour);
                }
            }
            processed_count += 1;
        }
        group
    }

    fn can_read(&self, position: usize, from: Side) -> bool {
        let wait = self.nodes()[position].state().wait;
        wait.is_none_or(|wait| wait == Wait::Either || wait == Wait::On(from))
    }
}
