//! Expands host patterns: Slurm's `node[01-04,07]` and Ansible's `node[01:04]`.

use anyhow::{Context, bail, ensure};
use ringleader_proto::limits;

use super::host::{is_ipv6, parse_host_name};

/// Maximum host references in one file, including duplicates. It bounds the parsing time.
const MAX_REFERENCES: usize = 1_000_000;
/// The longest name that DNS allows.
const MAX_NAME_BYTES: usize = 253;

/// Expands the patterns of one file.
#[derive(Default)]
pub struct Expander {
    reference_count: usize,
}

impl Expander {
    pub fn expand(&mut self, pattern: &str) -> anyhow::Result<Vec<String>> {
        let names = if is_ipv6(pattern) { vec![pattern.into()] } else { expand_pattern(pattern)? };
        self.count_references(names.len())?;
        names.iter().map(|name| parse_host_name(name)).collect()
    }

    /// A reference to a child group counts too, since it expands to hosts.
    pub fn count_references(&mut self, count: usize) -> anyhow::Result<()> {
        self.reference_count += count;
        ensure!(
            self.reference_count <= MAX_REFERENCES,
            "the file mentions hosts over {MAX_REFERENCES} times"
        );
        Ok(())
    }
}

/// Splits `host:4` at its colon. The colons of an IPv6 address or of a range do not count.
pub fn split_suffix(word: &str) -> (&str, Option<&str>) {
    match word.rsplit_once(':') {
        Some((host, suffix)) if !is_ipv6(word) && !suffix.contains(']') => (host, Some(suffix)),
        _ => (word, None),
    }
}

/// Splits `a[1,2],b` at the commas that are outside brackets.
pub fn split_commas(word: &str) -> impl Iterator<Item = &str> {
    let mut is_in_brackets = false;
    word.split(move |c| {
        is_in_brackets = c == '[' || is_in_brackets && c != ']';
        c == ',' && !is_in_brackets
    })
}

fn expand_pattern(pattern: &str) -> anyhow::Result<Vec<String>> {
    let (mut names, mut rest) = (vec![String::new()], pattern);
    while !rest.is_empty() {
        let parts;
        (parts, rest) = match rest.strip_prefix('[') {
            Some(opened) => {
                let (range, after) = opened.split_once(']').context("a `[` is not closed")?;
                (expand_range(range).with_context(|| format!("the range [{range}]"))?, after)
            }
            None => {
                let (text, after) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
                (vec![text.into()], after)
            }
        };
        ensure!(
            names.len() * parts.len() <= limits::MAX_NODES,
            "more than {} hosts",
            limits::MAX_NODES
        );
        ensure!(names[0].len() + parts[0].len() <= MAX_NAME_BYTES, "the host's name is too long");
        let extend = |name| parts.iter().map(move |part| format!("{name}{part}"));
        names = names.iter().flat_map(extend).collect();
    }
    Ok(names)
}

/// Expands `range`, the text between two brackets. The result is never empty.
fn expand_range(range: &str) -> anyhow::Result<Vec<String>> {
    let mut values = Vec::new();
    for part in range.split(',') {
        let (first, last, step) = match part.splitn(3, ':').collect::<Vec<_>>()[..] {
            [first, last, step] => (first, last, step),
            [first, last] => (first, last, "1"),
            _ => part.split_once('-').map_or((part, part, "1"), |(first, last)| (first, last, "1")),
        };
        let step =
            step.parse().ok().filter(|&step| step > 0).context("its step must be 1 or more")?;
        // Leading zeros set the width of every number.
        let width = first.len();
        ensure!(width <= MAX_NAME_BYTES, "the host's name is too long");
        let (previous_len, capacity) = (values.len(), limits::MAX_NODES + 1 - values.len());
        if let (Ok(first), Ok(last)) = (first.parse::<u64>(), last.parse()) {
            values.extend(
                (first..=last).step_by(step).take(capacity).map(|n| format!("{n:0width$}")),
            );
        } else if let (Some(first), Some(last)) = (parse_letter(first), parse_letter(last)) {
            values.extend((first..=last).step_by(step).map(String::from));
        } else {
            bail!("expected numbers or letters, as in [01-04,07], [01:04] or [a:d]");
        }
        ensure!(values.len() > previous_len, "its start is greater than its end");
        ensure!(values.len() <= limits::MAX_NODES, "more than {} hosts", limits::MAX_NODES);
    }
    Ok(values)
}

fn parse_letter(text: &str) -> Option<char> {
    text.parse().ok().filter(char::is_ascii_alphabetic)
}
