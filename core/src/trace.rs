//! Trace budgets, and the text and JSON representation of trace events.

use std::fmt;

pub use ringleader_proto::event::{Decision, Event, Label, Note, Record, Variables};
use ringleader_proto::{Id, Side, limits};
use serde::Serialize;

/// The remaining capacity of a trace, in events and in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TraceBudget {
    /// The number of events.
    pub events: usize,
    /// The sum of [`Event::count_heap_bytes`]. The last event may exceed it.
    pub bytes: usize,
}

impl TraceBudget {
    /// Creates a budget of `events` events, with [`limits::TRACE_BYTES_PER_EVENT`] for each.
    pub fn for_events(events: usize) -> Self {
        TraceBudget { events, bytes: events.saturating_mul(limits::TRACE_BYTES_PER_EVENT) }
    }

    /// Whether no further event fits.
    pub fn is_exhausted(&self) -> bool {
        self.events == 0 || self.bytes == 0
    }

    /// Deducts `event` and returns true, unless the budget is already exhausted.
    pub fn try_charge(&mut self, event: &Event) -> bool {
        if self.is_exhausted() {
            return false;
        }
        self.events -= 1;
        self.bytes = self.bytes.saturating_sub(event.count_heap_bytes());
        true
    }

    /// Deducts `events` in order, and returns how many of them fit.
    pub fn charge_all<'a>(&mut self, events: impl IntoIterator<Item = &'a Event>) -> usize {
        events.into_iter().take_while(|event| self.try_charge(event)).count()
    }
}

/// One line of a trace.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TraceLine<'a> {
    /// The node at which the event happened.
    pub node: &'a Id,
    /// The length of the longest causal chain of messages before the event.
    pub hops: u32,
    /// The time since the start of the election, in nanoseconds.
    pub at_ns: u64,
    /// The kind of event, such as `send` or `elected`.
    pub event: &'static str,
    /// The side on which the message was sent or received.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub side: Option<Side>,
    /// The message that was sent or received.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<&'a str>,
    /// The leader, if this is a decision that names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leader: Option<&'a Id>,
    /// The event as a sentence.
    pub text: String,
}

impl<'a> TraceLine<'a> {
    /// Creates the line for `record`. `started_ns` is the election's start on the record's clock.
    pub fn new(node: &'a Id, record: &'a Record, started_ns: u64) -> Self {
        let (event, side, message) = match &record.event {
            Event::Started => ("start", None, None),
            Event::Sent { to, message, .. } => ("send", Some(*to), Some(&**message)),
            Event::Received { from, message } => ("receive", Some(*from), Some(&**message)),
            Event::Noted { note: Note::Reason | Note::Won, .. }
            | Event::Printed { .. }
            | Event::Ran { .. } => ("reason", None, None),
            Event::Showed { .. } => ("show", None, None),
            Event::Noted { note: Note::Dropped, .. } => ("drop", None, None),
            Event::Noted { note: Note::Passive, .. } => ("passive", None, None),
            Event::Decided(decision) if decision.elected => ("elected", None, None),
            Event::Decided(_) => ("not-elected", None, None),
            Event::Finished => ("finish", None, None),
        };
        let leader = match &record.event {
            Event::Decided(decision) => decision.leader.as_ref(),
            _ => None,
        };
        let (hops, at_ns) = (record.hops, record.at_ns.saturating_sub(started_ns));
        let text = format!("node {node} {}", record.event);
        TraceLine { node, hops, at_ns, event, side, message, leader, text }
    }
}

impl fmt::Display for TraceLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hop {:<3} {}", self.hops, self.text)
    }
}
