//! Buffers one simulated node's trace events, up to a size limit.

use crate::trace::{Event, TraceBudget};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TraceBuffer {
    /// `(hops, event)`.
    events: Vec<(u32, Event)>,
    /// The number of `events` already deducted from `budget`.
    charged_count: usize,
    budget: TraceBudget,
}

impl TraceBuffer {
    pub fn new(budget: TraceBudget) -> Self {
        TraceBuffer { events: Vec::new(), charged_count: 0, budget }
    }

    /// Returns the buffer to push one event to, or `None` once `budget` is exhausted.
    pub fn try_borrow_events(&mut self) -> Option<&mut Vec<(u32, Event)>> {
        self.budget.charge_all(self.events.iter().skip(self.charged_count).map(|(_, event)| event));
        self.charged_count = self.events.len();
        (!self.budget.is_exhausted()).then_some(&mut self.events)
    }

    pub fn into_events(self) -> Vec<(u32, Event)> {
        self.events
    }
}
