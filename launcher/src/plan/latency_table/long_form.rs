//! A table with one line for each pair of sites: `from,to,rtt_ms`.

use anyhow::{Context, bail, ensure};

use super::{
    LatencyTable,
    cells::{Cell, Line, Row, Separator, check_unit, is_aggregate},
};
use crate::limits;

const FROM_WORDS: [&str; 4] = ["from", "source", "src", "origin"];
const TO_WORDS: [&str; 5] = ["to", "destination", "dest", "dst", "target"];
/// Keywords that identify the round-trip column. The second set breaks ties.
const VALUE_WORDS: [&[&str]; 2] =
    [&["rtt", "ms", "latency", "ping", "trip"], &["avg", "average", "mean", "median", "p50"]];
/// Keywords that identify a column with another unit or quantity than round trips in ms.
const OTHER_QUANTITY_WORDS: [&str; 7] = ["s", "sec", "secs", "way", "oneway", "jitter", "loss"];

/// The index of the first data row, and the indexes of the columns.
struct Layout {
    first_row: usize,
    from: usize,
    to: usize,
    value: usize,
    column_count: usize,
}

/// Returns `None` if `lines` are not in long form with this separator.
pub fn parse_table(lines: &[Line], separator: Separator) -> anyhow::Result<Option<LatencyTable>> {
    let first_rows: Vec<_> = separator.split_rows(lines).take(limits::TITLE_LINES + 3).collect();
    let layout = find_header(&first_rows, separator)?;
    let Some(layout) = layout.or_else(|| find_unlabelled_pairs(&first_rows, separator)) else {
        return Ok(None);
    };
    let header = first_rows[..layout.first_row].split_last();
    if let Some((header, titles)) = header {
        let heading = header.cells.get(layout.value).or(header.cells.last());
        check_unit(titles.iter().flat_map(|row| &row.cells).chain(heading))?;
        if let Some(heading) = heading.filter(|text| has_word(text, &OTHER_QUANTITY_WORDS)) {
            bail!("line {}: the column {heading:?} must hold round trips in ms", header.line);
        }
    }
    let mut table = LatencyTable::default();
    for row in separator.split_rows(lines).skip(layout.first_row) {
        // Concatenated files repeat their header.
        let is_header = header.is_some_and(|(header, _)| header.cells == row.cells);
        let filled_cells = || row.cells.iter().filter(|cell| !cell.is_empty());
        let is_unit_row = row.cells[0].is_empty()
            && filled_cells().count() == 1
            && filled_cells().all(|cell| separator.is_text(cell));
        if is_unit_row {
            check_unit(filled_cells())?;
        } else if !is_header && !is_aggregate(&row.cells[0]) {
            add_pair(&mut table, &row, &layout, separator)
                .with_context(|| format!("line {}", row.line))?;
        }
    }
    Ok(Some(table).filter(|table| !table.names.is_empty()))
}

fn add_pair(
    table: &mut LatencyTable,
    row: &Row,
    layout: &Layout,
    separator: Separator,
) -> anyhow::Result<()> {
    let (cell_count, expected) = (row.cells.len(), layout.column_count);
    ensure!(
        (layout.from.max(layout.to) + 1..=expected).contains(&cell_count),
        "expected {expected} cells, and found {cell_count}"
    );
    let from = table.intern_site(&row.cells[layout.from])?;
    let to = table.intern_site(&row.cells[layout.to])?;
    let cell = row.cells.get(layout.value).map_or(Cell::Empty, |text| separator.parse_cell(text));
    match table.get_cell(from, to) {
        (_, Cell::Empty) => table.set_cell(from, to, row.line, cell),
        (_, Cell::Conflict(_)) => {}
        (_, existing) if cell == *existing || cell == Cell::Empty => {}
        (first_line, _) => table.set_cell(from, to, row.line, Cell::Conflict(first_line)),
    }
    Ok(())
}

/// Finds a row that names a column of sources and a column of destinations.
fn find_header(rows: &[Row], separator: Separator) -> anyhow::Result<Option<Layout>> {
    for (index, (header, next_row)) in rows.iter().zip(rows.iter().skip(1)).enumerate() {
        let headings = &header.cells;
        let find_column = |words: &[&str], other_words: &[&str]| {
            headings.iter().position(|text| has_word(text, words) && !has_word(text, other_words))
        };
        let (Some(from), Some(to)) =
            (find_column(&FROM_WORDS, &TO_WORDS), find_column(&TO_WORDS, &FROM_WORDS))
        else {
            continue;
        };
        // The title or the site names of a matrix may have these words too.
        let has_number = next_row.cells.iter().any(|cell| separator.parse_number(cell).is_some());
        let has_two_names =
            |row: &Row| row.cells.iter().filter(|cell| separator.is_text(cell)).count() > 1;
        let is_title = !has_number && !rows.get(index + 2).is_some_and(has_two_names);
        let names_rows = rows[index + 1..].iter().any(|row| {
            headings.iter().any(|heading| heading.eq_ignore_ascii_case(&row.cells[0]))
                && row.cells != *headings
        });
        let is_sentence = separator.is_space() && from.abs_diff(to) > 1;
        if headings.len() < 3 || is_title || is_sentence || names_rows {
            continue;
        }
        let mut candidates: Vec<_> =
            (0..headings.len()).filter(|column| ![from, to].contains(column)).collect();
        for words in VALUE_WORDS {
            let is_match = |&column: &usize| has_word(&headings[column], words);
            if candidates.iter().any(is_match) {
                candidates.retain(is_match);
            }
        }
        let [value] = candidates[..] else {
            let names: Vec<_> = candidates.iter().map(|&column| &headings[column]).collect();
            bail!(
                "line {}: any of {names:?} could hold the round trips; keep only one",
                header.line
            );
        };
        return Ok(Some(Layout {
            first_row: index + 1,
            from,
            to,
            value,
            column_count: headings.len(),
        }));
    }
    Ok(None)
}

/// Finds rows of two names and a number, below any other header or none.
fn find_unlabelled_pairs(rows: &[Row], separator: Separator) -> Option<Layout> {
    let is_pair = |row: &Row| {
        matches!(&row.cells[..], [from, to, value]
            if separator.is_text(from) && separator.is_text(to) && separator.parse_number(value).is_some())
    };
    let first_row = rows.iter().position(is_pair)?;
    // One such row may be a title, or a row of a matrix with a word on its diagonal.
    let is_long_form = rows.len() == 1 || rows.get(first_row + 1).is_some_and(is_pair);
    // In a matrix, the headings repeat the names of the rows.
    let has_headings =
        rows[..first_row].iter().any(|row| row.cells.contains(&rows[first_row].cells[0]));
    (is_long_form && !has_headings).then_some(Layout {
        first_row,
        from: 0,
        to: 1,
        value: 2,
        column_count: 3,
    })
}

fn has_word(heading: &str, words: &[&str]) -> bool {
    let mut heading_words = heading.split(|c: char| !c.is_alphanumeric());
    heading_words.any(|found| words.iter().any(|word| word.eq_ignore_ascii_case(found)))
}
