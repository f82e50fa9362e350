//! Converts a trace to steps, the messages between them, and the longest causal chain.

use std::collections::{HashMap, VecDeque};

use ringleader_proto::{
    Side,
    event::{Event, Label, Note, Record, Variables},
};
use serde::Serialize;

pub struct Timeline<'a> {
    /// In causal order. A trace sorts them by hop, and the playground preserves the user's order.
    pub steps: Vec<Step<'a>>,
    /// In send order.
    pub messages: Vec<Message<'a>>,
}

/// One turn of one node: its start or one received message, and all its events until it blocks
/// again.
pub struct Step<'a> {
    pub node: usize,
    pub hop: u32,
    /// The protocol events. Debugging output is in `lines`, `variables` and `printed`.
    pub events: Vec<&'a Event>,
    /// A bit mask of the pseudo-code lines that the step executed.
    pub lines: u32,
    /// The node's variables after the step, or `None` if it reported none.
    pub variables: Option<&'a Variables>,
    pub printed: Vec<&'a str>,
    /// The index of the received message. It may be `None` if the sender was killed before it
    /// reported the send.
    pub cause: Option<usize>,
    /// The node's style before and after the step.
    pub styles: [NodeStyle; 2],
}

pub struct Message<'a> {
    pub text: &'a str,
    pub label: &'a Label,
    pub to: Side,
    /// `sent` and `received` are indices into `Timeline::steps`.
    pub sent: usize,
    pub received: Option<usize>,
    pub critical: bool,
}

/// The visual style of a node, which reflects its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum NodeStyle {
    Asleep,
    Active,
    Passive,
    NotElected,
    Elected,
    Failed,
    Deadlocked,
}

/// Returns the CSS class name.
impl From<NodeStyle> for &str {
    fn from(style: NodeStyle) -> Self {
        match style {
            NodeStyle::Asleep => "asleep",
            NodeStyle::Active => "active",
            NodeStyle::Passive => "passive",
            NodeStyle::NotElected => "not-elected",
            NodeStyle::Elected => "elected",
            NodeStyle::Failed => "failed",
            NodeStyle::Deadlocked => "deadlocked",
        }
    }
}

impl Step<'_> {
    pub fn has_drop_event(&self) -> bool {
        self.events.iter().any(|event| matches!(event, Event::Noted { note: Note::Dropped, .. }))
    }
}

impl<'a> Timeline<'a> {
    /// `records` must be in causal order, as in a trace.
    pub fn new(node_count: usize, records: &'a [(usize, Record)]) -> Self {
        let mut timeline = Timeline { steps: Vec::new(), messages: Vec::new() };
        let mut styles = vec![NodeStyle::Asleep; node_count];
        // Links are FIFO, so a receive event matches the oldest message on its link.
        let mut in_flight = vec![[VecDeque::new(), VecDeque::new()]; node_count];
        for turn in records
            .chunk_by(|(node, _), (next_node, next)| node == next_node && !next.event.begins_turn())
        {
            let (node, hop, index) = (turn[0].0, turn[0].1.hops, timeline.steps.len());
            let mut events: Vec<_> = turn.iter().map(|(_, record)| &record.event).collect();
            let (mut lines, mut variables, mut printed) = (0, None, Vec::new());
            let (before, mut cause) = (styles[node], None);
            for &event in &events {
                match event {
                    Event::Started => styles[node] = NodeStyle::Active,
                    Event::Received { from, .. } => cause = in_flight[node][*from].pop_front(),
                    Event::Sent { to, message, label } => {
                        let link =
                            &mut in_flight[to.find_neighbour(node, node_count)][to.opposite()];
                        link.push_back(timeline.messages.len());
                        let (text, to, sent) = (message, *to, index);
                        timeline.messages.push(Message {
                            text,
                            label,
                            to,
                            sent,
                            received: None,
                            critical: false,
                        });
                    }
                    Event::Noted { note: Note::Passive, .. } => styles[node] = NodeStyle::Passive,
                    Event::Noted { note: Note::Won, .. } => styles[node] = NodeStyle::Elected,
                    Event::Ran { lines: executed_lines, variables: new_variables } => {
                        (lines, variables) = (*executed_lines, Some(new_variables));
                    }
                    Event::Showed { variables: new_variables, passive } => {
                        variables = new_variables.as_ref().or(variables);
                        styles[node] = match (styles[node], passive) {
                            (NodeStyle::Active, Some(true)) => NodeStyle::Passive,
                            (NodeStyle::Passive, Some(false)) => NodeStyle::Active,
                            (style, _) => style,
                        };
                    }
                    Event::Printed { text, .. } => printed.push(text.as_str()),
                    Event::Decided(decision) if decision.elected => {
                        styles[node] = NodeStyle::Elected
                    }
                    Event::Decided(_) => styles[node] = NodeStyle::NotElected,
                    Event::Noted { .. } | Event::Finished => {}
                }
            }
            if let Some(message) = cause {
                timeline.messages[message].received = Some(index);
            }
            events.retain(|event| {
                !matches!(event, Event::Ran { .. } | Event::Showed { .. } | Event::Printed { .. })
            });
            let styles = [before, styles[node]];
            timeline.steps.push(Step {
                node,
                hop,
                events,
                lines,
                variables,
                printed,
                cause,
                styles,
            });
        }
        timeline.mark_critical_path();
        timeline
    }

    pub fn count_hops(&self) -> u32 {
        self.steps.iter().map(|step| step.hop).max().unwrap_or(0)
    }

    /// Returns the critical path in causal order. Each message is sent by the receiver of the
    /// previous one.
    pub fn iter_critical_path(&self) -> impl Iterator<Item = &Message<'a>> {
        self.messages.iter().filter(|message| message.critical)
    }

    /// Traverses the chain backwards. A node's critical message at a hop is the `cause` of its
    /// first step at that hop.
    fn mark_critical_path(&mut self) {
        let mut arrivals = HashMap::new();
        for step in self.steps.iter().filter(|step| step.hop > 0) {
            if let Some(cause) = step.cause {
                arrivals.entry((step.node, step.hop)).or_insert(cause);
            }
        }
        let find_arrival = |index: usize| {
            let Step { node, hop, .. } = self.steps[index];
            arrivals.get(&(node, hop)).copied()
        };
        let hops = self.count_hops();
        // If several chains have the maximum length, prefer the one that ends at the leader.
        let last_hop = (0..self.steps.len()).filter(|&index| self.steps[index].hop == hops);
        let end = last_hop.max_by_key(|&index| self.steps[index].styles[1] == NodeStyle::Elected);
        let mut current = end.and_then(find_arrival);
        while let Some(message) = current.filter(|&message| !self.messages[message].critical) {
            self.messages[message].critical = true;
            current = find_arrival(self.messages[message].sent);
        }
    }
}
