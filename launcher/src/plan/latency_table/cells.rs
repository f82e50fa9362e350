//! Splits the lines of a table into cells, and reads the value of a cell.

use std::io::{Cursor, SeekFrom};

use anyhow::bail;

use crate::limits;

/// A name, a value per site, a total, and one extra cell to detect an overlong row.
const MAX_CELLS: usize = limits::SITES + 3;
/// Characters of an invalid cell that are kept for its error message.
const QUOTED_CHARS: usize = 32;
const EMPTY_MARKERS: [&str; 11] =
    ["", "-", "--", "–", "—", "n/a", "na", "x", "nan", "null", "none"];

/// A line's number, and its text.
pub type Line<'a> = (usize, &'a str);

#[derive(Clone, Copy, PartialEq)]
pub struct Separator(&'static str);

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Empty,
    RoundTripNs(u64),
    Invalid(Box<str>),
    /// The number of an earlier line with a different value for the same pair of sites.
    Conflict(usize),
}

#[derive(Clone)]
pub struct Row {
    pub line: usize,
    /// Has at least one cell, and the last cell is not empty.
    pub cells: Vec<String>,
}

impl Separator {
    /// In the order in which they are tried: a name or a number may contain the later ones.
    pub const ALL: [Self; 6] = [Self("\t"), Self(";"), Self("|"), Self(","), Self("  "), Self(" ")];

    pub fn is_space(self) -> bool {
        self.0.starts_with(' ')
    }

    pub fn split_rows(self, lines: &[Line]) -> impl Iterator<Item = Row> {
        // Columns that are aligned with several spaces may have one space inside a name.
        let delimiter = if self.0 == "  " { "\t" } else { self.0 };
        // Building a reader costs far more than reading a line, so all lines share one.
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter.as_bytes()[0])
            .from_reader(Cursor::new(String::new()));
        let mut record = csv::StringRecord::new();
        lines.iter().filter_map(move |&(line, text)| {
            let text = text.strip_prefix('|').unwrap_or(text);
            *reader.get_mut() = Cursor::new(text.replace(self.0, delimiter));
            reader.seek_raw(SeekFrom::Start(0), csv::Position::new()).ok()?;
            reader.read_record(&mut record).ok()?;
            let cells = record.iter().map(|cell| self.strip_markup(cell));
            let mut cells: Vec<_> =
                cells.filter(|cell| !cell.is_empty() || !self.is_space()).collect();
            let last_index = cells.iter().rposition(|cell| !cell.is_empty())?;
            cells.truncate(MAX_CELLS.min(last_index + 1));
            Some(Row { line, cells: cells.into_iter().map(String::from).collect() })
        })
    }

    /// Removes quotes, and Markdown's marks for bold, italics and code.
    fn strip_markup(self, cell: &str) -> &str {
        let mut cell = cell.trim().trim_matches('"');
        let strip_pair = |cell, mark| str::strip_prefix(cell, mark)?.strip_suffix(mark);
        while self.0 == "|"
            && let Some(inner) = ['*', '_', '`'].into_iter().find_map(|mark| strip_pair(cell, mark))
        {
            cell = inner;
        }
        cell
    }

    pub fn parse_cell(self, text: &str) -> Cell {
        match self.parse_number(text) {
            Some(ms) if (0.0..=limits::ROUND_TRIP_MS).contains(&ms) => {
                Cell::RoundTripNs((ms * 1e6).round() as u64)
            }
            _ if is_empty_marker(text) => Cell::Empty,
            _ => Cell::Invalid(text.chars().take(QUOTED_CHARS).collect()),
        }
    }

    pub fn parse_number(self, text: &str) -> Option<f64> {
        let number = text.trim_end_matches("ms").trim();
        // Where commas do not separate cells, a comma is a decimal point.
        let number = if self.0 == "," { number.parse() } else { number.replace(',', ".").parse() };
        number.ok().filter(|number: &f64| number.is_finite())
    }

    /// Whether `cell` can only be a label: it is neither a number nor an empty marker.
    pub fn is_text(self, cell: &str) -> bool {
        // Splitting `0; 70` at spaces leaves `0;`.
        let cell = cell.trim_matches([',', ';', '|']);
        self.parse_number(cell).is_none() && !is_empty_marker(cell)
    }
}

/// Returns a lookup key for `name` that ignores case and treats a no-break space as a space.
pub fn normalize_name(name: &str) -> String {
    name.to_lowercase().replace('\u{a0}', " ")
}

pub fn has_content(text: &str) -> bool {
    text.chars().any(char::is_alphanumeric)
}

fn is_empty_marker(text: &str) -> bool {
    EMPTY_MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text))
}

/// Whether `label` names a summary row or column, such as a total.
pub fn is_aggregate(label: &str) -> bool {
    let aggregates =
        ["total", "totals", "grand total", "sum", "average", "avg", "mean", "median", "min", "max"];
    aggregates.iter().any(|aggregate| aggregate.eq_ignore_ascii_case(label.trim_end_matches(':')))
}

/// Whether `cells` are consecutive integers that start at 0 or 1.
pub fn is_sequence(cells: &[String]) -> bool {
    let counts_from =
        |first: usize| (first..).zip(cells).all(|(number, cell)| *cell == number.to_string());
    counts_from(0) || counts_from(1)
}

/// Space separators cannot represent an empty cell, so short `rows` must form a triangle or omit
/// the diagonal. The first cell of each row is its name.
pub fn restore_empty_cells(rows: &mut [Row], column_count: usize) -> anyhow::Result<()> {
    let counts: Vec<_> = rows.iter().map(|row| row.cells.len() - 1).collect();
    let is_full = counts.iter().all(|&count| count >= column_count);
    let is_lower = counts.array_windows().all(|&[count, next]| count + 1 == next);
    if is_full || is_lower {
        return Ok(());
    }
    let is_upper =
        counts[0] <= column_count && counts.array_windows().all(|&[count, next]| count == next + 1);
    let lacks_diagonal =
        counts.len() == column_count && counts.iter().all(|count| count + 1 == column_count);
    for (index, Row { line, cells }) in rows.iter_mut().enumerate() {
        if is_upper {
            cells.splice(1..1, vec![String::new(); column_count - counts[index]]);
        } else if lacks_diagonal {
            cells.insert(index + 1, String::new());
        } else if counts[index] < column_count {
            bail!("line {line} is short, and spaces do not show where: write - in each empty cell");
        }
    }
    Ok(())
}

/// Rejects `captions` that name a unit other than ms, since the values would be misinterpreted.
pub fn check_unit<'a>(captions: impl Iterator<Item = &'a String> + Clone) -> anyhow::Result<()> {
    let is_boundary = |c: char| !c.is_alphanumeric() && c != '-';
    let find_unit = |units: &[&str]| {
        captions.clone().flat_map(|cell| cell.split(is_boundary)).find(|word| units.contains(word))
    };
    let other_unit =
        find_unit(&["us", "µs", "μs", "usec", "microseconds", "ns", "nanoseconds", "seconds"]);
    if let Some(unit) = other_unit.filter(|_| find_unit(&["ms", "milliseconds"]).is_none()) {
        bail!("its heading has the unit {unit:?}, but the round trips must be in ms");
    }
    Ok(())
}
