//! Escaping and truncation of untrusted text.

use crate::limits;

/// Escapes the characters of `text` that could move a terminal's cursor or reorder its output.
pub fn escape_unprintable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Truncates `text` to [`limits::MAX_TEXT_BYTES`], so that it fits in a frame.
pub fn truncate_text(mut text: String) -> String {
    if text.len() > limits::MAX_TEXT_BYTES {
        text.truncate(text.floor_char_boundary(limits::MAX_TEXT_BYTES - 4));
        text.push('…');
        // A trace retains the result, so the excess capacity must be freed.
        text.shrink_to_fit();
    }
    text
}

/// Keeps the first `max_chars` characters of `text`, and appends `suffix` if it had more.
pub fn truncate_chars(text: &str, max_chars: usize, suffix: &str) -> String {
    text.char_indices()
        .nth(max_chars)
        .map_or_else(|| text.into(), |(end, _)| [&text[..end], suffix].concat())
}

/// Returns whether `character` is a control code, a zero-width character or a direction override.
pub(crate) fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}
