//! Shell quoting for the commands that the launcher prints.

use crate::html::markup::escape_for_xml;

/// Quotes `word` for a POSIX shell. The result is a single line that terminal escaping and HTML
/// escaping of unprintable characters leave unchanged.
pub fn quote_word(word: &str) -> String {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "-_.,/:=".contains(character);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    if escape_for_xml(word) == word
        && let Ok(quoted) = shlex::try_quote(word)
    {
        return quoted.into_owned();
    }
    // dash has no `$'...'`. Command substitution strips trailing newlines, which do not affect a
    // command.
    format!(r#""$(printf %b '{}')""#, word.chars().map(escape_for_printf).collect::<String>())
}

fn escape_for_printf(character: char) -> String {
    let text = character.to_string();
    match character {
        '\n' => r"\n".into(),
        '\t' => r"\t".into(),
        '\\' => r"\\".into(),
        // An interactive bash can expand `!` inside the double quotes.
        _ if "'!".contains(character) || escape_for_xml(&text) != text => {
            text.bytes().map(|byte| format!(r"\0{byte:03o}")).collect()
        }
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn quoted_word_round_trips_through_shell() {
        for word in ["", "a=1,2", "it's $x", "a\n\tb 'c' \"$(d)\" \\n\\c %s!1\r\u{1b}7\u{ffff}é"] {
            let quoted = quote_word(word);
            assert_eq!(escape_for_xml(&quoted), quoted);
            let script = format!("printf '[%s]' {quoted}");
            let output = Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stdout), format!("[{word}]"));
        }
    }
}
