//! Parses lists of identities from a flag or a file.

use std::collections::HashSet;

use anyhow::{anyhow, bail, ensure};
use ringleader_node::parse;
use ringleader_proto::{Id, RingError, check_ring};

/// The constraints on a list. A `usize` converts to that `limit`, with no duplicates.
#[derive(Clone, Copy)]
pub struct Rules {
    pub limit: usize,
    pub allow_duplicates: bool,
}

impl From<usize> for Rules {
    fn from(limit: usize) -> Self {
        Rules { limit, allow_duplicates: false }
    }
}

/// Parses identities separated by commas, semicolons or whitespace.
pub fn parse_ids(text: &str, rules: impl Into<Rules>) -> anyhow::Result<Vec<Id>> {
    parse_list(text, rules.into(), |line_number| format!("line {line_number}: "))
}

/// Like [`parse_ids`], for the value of a flag. Errors omit the prefix "line 1".
pub fn parse_flag(text: &str, rules: impl Into<Rules>) -> anyhow::Result<Vec<Id>> {
    parse_list(text, rules.into(), |line_number| {
        if line_number == 1 { String::new() } else { format!("line {line_number}: ") }
    })
}

/// `format_prefix` returns the error message prefix for a line number.
fn parse_list(
    text: &str,
    rules: Rules,
    format_prefix: fn(usize) -> String,
) -> anyhow::Result<Vec<Id>> {
    let Rules { limit, allow_duplicates } = rules;
    let (mut ids, mut lines) = (Vec::<Id>::new(), Vec::new());
    for (line_number, line) in parse::split_content_lines(text) {
        let words = line.split(|c: char| c.is_whitespace() || c == ',' || c == ';');
        for word in words.filter(|word| !word.is_empty()) {
            ensure!(
                ids.len() < limit,
                "{}a ring has at most {limit} nodes",
                format_prefix(line_number)
            );
            ids.push(
                parse::strip_quotes(word)
                    .parse()
                    .map_err(|error| anyhow!("{}{error}", format_prefix(line_number)))?,
            );
            lines.push(line_number);
        }
    }
    if ids.is_empty() {
        bail!("there are no identities");
    }
    if allow_duplicates {
        let mut seen = HashSet::new();
        let first_occurrences = ids.iter().zip(lines).filter(|(id, _)| seen.insert(*id));
        let (distinct, lines): (Vec<_>, Vec<_>) =
            first_occurrences.map(|(id, line)| (id.clone(), line)).unzip();
        check_ids(&distinct, &lines, format_prefix)?;
    } else {
        check_ids(&ids, &lines, format_prefix)?;
    }
    Ok(ids)
}

/// `lines` holds the line number of each identity.
fn check_ids(
    ids: &[Id],
    lines: &[usize],
    format_prefix: fn(usize) -> String,
) -> anyhow::Result<()> {
    check_ring(ids).map_err(|error| match error {
        RingError::Duplicate { first_index, index, .. } if lines[first_index] != lines[index] => {
            anyhow!("{}{error}, first on line {}", format_prefix(lines[index]), lines[first_index])
        }
        // The name is the more likely error: a column heading or a typo.
        RingError::Mixed { .. } if ids[0].is_name() => {
            anyhow!("{}{error}", format_prefix(lines[0]))
        }
        RingError::Duplicate { index, .. } | RingError::Mixed { index, .. } => {
            anyhow!("{}{error}", format_prefix(lines[index]))
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn invalid_identity_error_includes_line_number() {
        let error = |text| format!("{:#}", parse_ids(text, 3).unwrap_err());
        assert_eq!(error("1\n\n2\n1"), "line 4: the identity 1 appears twice, first on line 1");
        assert!(error("id\n1\n2").starts_with("line 1: the ring mixes"));
        assert!(error("1\n2.5").starts_with("line 2: 2.5 is not a whole number"));
        assert_eq!(error("1 2\n3 4"), "line 2: a ring has at most 3 nodes");
        assert_eq!(error("# none"), "there are no identities");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

        #[test]
        fn parsed_identities_are_independent_of_separators(
            numbers in collection::hash_set(any::<i64>(), 1..9),
            separators in collection::vec("([ \t,;\n]|\r\n| # [a-z1-9, ]{0,5}\n){1,3}", 9),
        ) {
            let text: String = numbers.iter().zip(separators).map(|(number, separator)| format!("{separator}{number}")).collect();
            prop_assert_eq!(parse_ids(&text, 9).unwrap(), numbers.into_iter().map(Id::from).collect::<Vec<_>>());
        }
    }
}
