//! Short labels for nodes and messages, since space in the figures is limited.

use std::collections::HashMap;

use ringleader_core::algorithm::ring_orders;
use ringleader_proto::{Elect, Id, escape_unprintable, event::Label};
use serde_json::Value;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// In a sentence, an ID with more bytes than this is replaced with its rank.
const MAX_INLINE_ID_BYTES: usize = 12;

pub struct Labels {
    /// In ring order.
    pub nodes: Vec<String>,
    /// Maps each ID to its rank label. Empty unless some ID exceeds the node label's width limit.
    ranks: HashMap<String, String>,
}

/// Maximum label widths, in display columns.
struct WidthLimits {
    node: usize,
    /// The kind of a wider message is abbreviated to one letter.
    unabbreviated: usize,
    message: usize,
}

impl WidthLimits {
    fn from_node_count(node_count: usize) -> Self {
        match node_count {
            ..=6 => WidthLimits { node: 7, unabbreviated: 12, message: 12 },
            7..=8 => WidthLimits { node: 7, unabbreviated: 5, message: 9 },
            9..=16 => WidthLimits { node: 5, unabbreviated: 5, message: 8 },
            _ => WidthLimits { node: 3, unabbreviated: 3, message: 5 },
        }
    }
}

impl Labels {
    pub fn new(ids: &[Id], elect: Elect) -> Self {
        let names: Vec<_> = ids.iter().map(Id::to_string).collect();
        if names.iter().all(|name| name.width() <= WidthLimits::from_node_count(ids.len()).node) {
            return Labels { nodes: names, ranks: HashMap::new() };
        }
        // An ID cannot contain `#`, so a rank label is unambiguous.
        let nodes: Vec<_> = ring_orders::compute_ranks(ids, elect)
            .iter()
            .map(|rank| format!("#{}", rank + 1))
            .collect();
        Labels { ranks: names.into_iter().zip(nodes.clone()).collect(), nodes }
    }

    /// Returns the width of the widest node label, in display columns.
    pub fn compute_max_width(&self) -> usize {
        self.nodes.iter().map(|name| name.width()).fold(1, usize::max)
    }

    pub fn has_ranks(&self) -> bool {
        !self.ranks.is_empty()
    }

    /// Formats `id` in full, followed by its rank if nodes are labelled by rank.
    pub fn format_id(&self, id: &Id) -> String {
        let name = id.to_string();
        self.ranks.get(&name).map(|rank| format!("{name} ({rank})")).unwrap_or(name)
    }

    /// Replaces long IDs in `phrase`, such as UUIDs, with their ranks for readability.
    pub fn abbreviate_ids(&self, phrase: &str) -> String {
        let words = phrase.split_inclusive([' ', ',']).map(|token| {
            let word = token.trim_end_matches([' ', ',']);
            let rank = self.ranks.get(word).filter(|_| word.len() > MAX_INLINE_ID_BYTES);
            rank.map_or(token.into(), |rank| token.replacen(word, rank, 1))
        });
        words.collect()
    }

    /// Formats a message's kind and ID as `probe 12`, or as `p12` if that is too wide. A message
    /// from a user's program has an empty `label`, so the JSON values in `text` are used.
    pub fn format_message(&self, text: &str, label: &Label) -> String {
        let kind = label.kind.as_deref().map(String::from);
        let mut words: Vec<_> =
            kind.into_iter().chain(label.id.as_ref().map(Id::to_string)).collect();
        let is_program = words.is_empty();
        if is_program {
            collect_json_values(
                &serde_json::from_str(text).unwrap_or_else(|_| text.into()),
                &mut words,
            );
        }
        for word in &mut words {
            // In a program's message, a small number may be a count instead of an ID.
            let rank = self.ranks.get(word).filter(|_| !is_program || word.len() > 2);
            *word = rank.cloned().unwrap_or_else(|| escape_unprintable(word));
        }
        let (full_label, limits) =
            (words.join(" "), WidthLimits::from_node_count(self.nodes.len()));
        let label = match &words[..] {
            [] => text.into(),
            [kind, first, ..] if full_label.width() > limits.unabbreviated && is_word(kind) => {
                let separator = if is_word(first) { " " } else { "" };
                format!("{}{separator}{}", abbreviate_kind(kind), words[1..].join(" "))
            }
            _ => full_label,
        };
        truncate_text(&label, limits.message)
    }
}

/// Returns the first letter of `kind`, in a form that cannot be misread as a digit of the following
/// ID.
fn abbreviate_kind(kind: &str) -> &str {
    match &kind[..1] {
        "l" => "L",
        "I" => "i",
        "o" | "O" => "o:",
        initial => initial,
    }
}

fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
}

/// Appends the scalars in `value` to `words`. An object's strings come first, because one of them
/// is usually the message kind.
fn collect_json_values(value: &Value, words: &mut Vec<String>) {
    match value {
        Value::String(text) => words.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| collect_json_values(item, words)),
        Value::Object(fields) => {
            // In `{"leader": 5}`, the key names the kind.
            if fields.len() == 1 {
                words.extend(fields.keys().cloned());
            }
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, value)| (!value.is_string(), *key != "id"));
            fields.into_iter().for_each(|(_, value)| collect_json_values(value, words));
        }
        other => words.push(other.to_string()),
    }
}

/// Truncates `text` to `max_width` display columns, ending with an ellipsis if it was truncated.
pub fn truncate_text(text: &str, max_width: usize) -> String {
    if text.width() <= max_width {
        return text.into();
    }
    let mut used_width = 0;
    let fits = |character: &char| {
        used_width += character.width().unwrap_or(0).max(1);
        used_width < max_width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
