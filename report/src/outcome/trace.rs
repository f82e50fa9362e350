//! The events recorded during a traced election.

use ringleader_core::trace::TraceBudget;
use ringleader_proto::event::Record;

#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// `(position, record)` in causal order, with `at_ns` counted from the election's start.
    pub records: Vec<(usize, Record)>,
    /// Whether any node exhausted its event or byte budget.
    pub truncated: bool,
}

impl Trace {
    /// Merges `records_by_node` and sorts by hop count. That is a causal order, since a receive
    /// event has a higher hop count than its send event. `node_event_limit` is 0 if untraced.
    pub fn merge_records(records_by_node: Vec<Vec<Record>>, node_event_limit: usize) -> Self {
        let exhausts_budget = |records: &Vec<Record>| {
            let mut budget = TraceBudget::for_events(node_event_limit);
            budget.charge_all(records.iter().map(|record| &record.event));
            budget.is_exhausted()
        };
        let truncated = node_event_limit > 0 && records_by_node.iter().any(exhausts_budget);
        let tag_with_position = |(position, node_records): (usize, Vec<Record>)| {
            node_records.into_iter().map(move |record| (position, record))
        };
        let mut records: Vec<_> =
            records_by_node.into_iter().enumerate().flat_map(tag_with_position).collect();
        records.sort_by_key(|(_, record)| record.hops);
        Trace { records, truncated }
    }
}
