//! Describes a step and its reason in one sentence, built from the text of its trace events.

use ringleader_proto::{Id, escape_unprintable, event::Event};

use super::{
    labels::{Labels, truncate_text},
    timeline::{NodeStyle, Step},
};

/// Limits the sentence length: a user's program may send any number of messages in one turn.
const MAX_CLAUSES: usize = 7;
const MAX_MESSAGE_WIDTH: usize = 100;
/// The text of a longer message is not repeated when it is forwarded.
const MAX_REPEATED_BYTES: usize = 12;

pub fn describe_step(id: &Id, step: &Step, labels: &Labels) -> String {
    let format_clause = |event| labels.abbreviate_ids(&describe_event(event, step));
    let mut events = &step.events[..];
    let last_clause = match events.len() {
        0 => return format!("Node {} goes on.", labels.format_id(id)),
        1 => "sends nothing".into(),
        count if count > MAX_CLAUSES => {
            events = &events[..MAX_CLAUSES - 1];
            format!("does {} more things", count - events.len())
        }
        count => {
            events = &events[..count - 1];
            format_clause(step.events[count - 1])
        }
    };
    let leading_clauses: Vec<_> =
        events.iter().map(|event| parenthesize_reason(event, format_clause(event))).collect();
    // The algorithm records no reason when a passive node forwards a message.
    let is_relay = step.styles[0] == NodeStyle::Passive
        && matches!(step.events[..], [Event::Received { .. }, Event::Sent { .. }]);
    let reason = if is_relay { ": it is passive, so it only relays" } else { "" };
    format!(
        "Node {} {} and {last_clause}{reason}.",
        labels.format_id(id),
        leading_clauses.join(", ")
    )
}

fn describe_event(event: &Event, step: &Step) -> String {
    let truncate_message =
        |message: &str| truncate_text(&escape_unprintable(message), MAX_MESSAGE_WIDTH);
    let sends = step.events.iter().filter(|event| matches!(event, Event::Sent { .. }));
    match (event, step.events[0]) {
        (Event::Sent { to, message, .. }, Event::Received { from, message: received })
            if *to == from.opposite() && message == received && sends.count() == 1 =>
        {
            let object = if message.len() > MAX_REPEATED_BYTES {
                "it".into()
            } else {
                truncate_message(message)
            };
            format!("passes {object} on to {to}")
        }
        (Event::Sent { to, message, label }, _) => {
            Event::Sent { to: *to, message: truncate_message(message), label: label.clone() }
                .to_string()
        }
        (Event::Received { from, message }, _) => {
            Event::Received { from: *from, message: truncate_message(message) }.to_string()
        }
        _ => event.to_string(),
    }
}

/// Rewrites "drops 8, since 5 beats 8" as "drops 8 (since 5 beats 8)", for use in a list of
/// clauses.
fn parenthesize_reason(event: &Event, clause: String) -> String {
    let has_reason = matches!(event, Event::Noted { .. } | Event::Decided(_));
    match clause.split_once(", ").or(clause.split_once(": ")).filter(|_| has_reason) {
        Some((action, reason)) => format!("{action} ({reason})"),
        None => clause,
    }
}
