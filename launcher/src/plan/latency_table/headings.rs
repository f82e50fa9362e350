//! Finds the row of headings in a matrix that names both its rows and its columns.

use std::collections::HashSet;

use anyhow::ensure;
use ringleader_node::parse;

use super::{
    cells::{Cell, Row, Separator, has_content, is_sequence, normalize_name},
    matrix::Grid,
};
use crate::limits;

/// `rows` are the split lines of `text`. Returns `None` if there is no heading row.
pub fn find_grid(
    text: &str,
    mut rows: Vec<Row>,
    separator: Separator,
) -> anyhow::Result<Option<Grid>> {
    // A table in a spreadsheet may not start in the first column.
    let margin =
        rows.iter().flat_map(|row| row.cells.iter().position(|cell| !cell.is_empty())).min();
    let has_names = rows.iter().any(|row| row.cells.iter().any(|cell| separator.is_text(cell)));
    for row in rows.iter_mut().filter(|_| has_names) {
        row.cells.drain(..margin.unwrap_or(0).min(row.cells.len() - 1));
    }
    let candidates = 0..rows.len().min(limits::TITLE_LINES + 1);
    // The headings are the first row that names the most sites. A title may name some too.
    let count_sites = |index: usize| find_row_names(&rows[index], &rows[index + 1..]).len();
    let best_index = candidates.rev().max_by_key(|&index| count_sites(index));
    let heading_index = best_index.filter(|&index| {
        count_sites(index) > 0 && rows[index + 1..].iter().any(|row| row.cells.len() > 1)
    });
    if let Some(index) = heading_index
        && find_row_names(&rows[index], &rows[index + 1..])
            .iter()
            .any(|name| separator.is_text(name))
    {
        return Ok(Some(split_at_heading(rows, index)));
    }
    if let Some((index, heading)) = find_commented_heading(text, &rows, separator) {
        rows.insert(index, heading);
        return Ok(Some(split_at_heading(rows, index)));
    }
    if let Some(index) = heading_index
        && has_numeric_names(&rows[index], &rows[index + 1..], separator)?
    {
        return Ok(Some(split_at_heading(rows, index)));
    }
    Ok(None)
}

/// Returns the cells of `heading` that are also the first cell of a row in `body`, ignoring case.
fn find_row_names<'a>(heading: &'a Row, body: &[Row]) -> Vec<&'a String> {
    let names: HashSet<_> = body.iter().map(|row| normalize_name(&row.cells[0])).collect();
    heading
        .cells
        .iter()
        .filter(|cell| !cell.is_empty() && names.contains(&normalize_name(cell)))
        .collect()
}

fn split_at_heading(mut rows: Vec<Row>, heading_index: usize) -> Grid {
    let mut body = rows.split_off(heading_index + 1);
    let heading = &mut rows[heading_index].cells;
    // A long table may repeat its headings.
    body.retain(|row| row.cells != *heading);
    let row_names: Vec<_> =
        body.iter().map(|row| (normalize_name(&row.cells[0]), &row.cells[0])).collect();
    let find_row_name = |cell: &str| {
        let cell = normalize_name(cell);
        row_names.iter().find(|(normalized, _)| *normalized == cell).map(|&(_, name)| name.clone())
    };
    let has_corner = heading[0].is_empty() || find_row_name(&heading[0]).is_none();
    let columns = heading.split_off(has_corner.into());
    let columns = columns.into_iter().map(|cell| find_row_name(&cell).unwrap_or(cell)).collect();
    Grid { captions: rows.into_iter().flat_map(|row| row.cells).collect(), columns, rows: body }
}

/// Finds headings that look like a comment, because the corner cell starts with `#`.
/// Returns them with the index of the row that follows them.
fn find_commented_heading(text: &str, rows: &[Row], separator: Separator) -> Option<(usize, Row)> {
    let mut lines = parse::split_lines(text);
    let mut candidates = rows.iter().take(limits::TITLE_LINES + 1).enumerate();
    candidates.find_map(|(index, row)| {
        let skipped = lines.by_ref().take_while(|&(number, _)| number < row.line);
        let (number, comment) = skipped.filter(|(_, line)| has_content(line)).last()?;
        let comment = comment.trim().replacen('#', "", 1);
        let heading = separator.split_rows(&[(number, &comment)]).next()?;
        let (name_count, body) = (find_row_names(&heading, &rows[index..]).len(), &rows[index..]);
        // A comment may name some sites. Headings name all except the corner and one site of a
        // triangle.
        let is_heading = name_count > 0
            && name_count + 2 >= heading.cells.len()
            && name_count + 2 >= body.len()
            && body.iter().map(|row| row.cells.len() - 1).max()? <= heading.cells.len()
            && heading.cells.last().is_some_and(|cell| {
                separator.is_text(cell)
                    || is_sequence(&heading.cells[heading.cells.len() - name_count..])
            });
        is_heading.then_some((index, heading))
    })
}

/// Whether the numeric `heading` holds site names. Comparing it with the first column is not
/// sufficient, since they are equal in any symmetric matrix.
fn has_numeric_names(heading: &Row, body: &[Row], separator: Separator) -> anyhow::Result<bool> {
    let row_names = || body.iter().map(|row| &row.cells[0]);
    let has_no_corner = heading.cells.iter().eq(row_names());
    let (corner, columns) = if has_no_corner {
        ("", &heading.cells[..])
    } else {
        (&*heading.cells[0], &heading.cells[1..])
    };
    let is_symmetric = columns.iter().eq(row_names());
    let is_numbered = is_symmetric && is_sequence(columns);
    let are_integers = columns.iter().all(|cell| cell.parse::<u64>().is_ok());
    // In a matrix with no names, the corner is a cell of the diagonal like any other.
    let is_on_diagonal = (1..)
        .zip(body)
        .all(|(index, row)| row.cells.get(index).map_or("", String::as_str) == corner);
    let is_blank = separator.parse_cell(corner) == Cell::Empty;
    let is_ambiguous = match corner {
        "ms" => return Ok(true),
        _ if is_blank && (row_names().any(String::is_empty) || !are_integers) => false,
        _ if is_blank && (is_numbered || !is_on_diagonal) => return Ok(true),
        _ if is_blank => is_symmetric,
        _ if separator.is_text(corner) && !is_on_diagonal && are_integers => return Ok(true),
        _ if separator.is_text(corner) => !is_on_diagonal,
        _ => is_numbered && corner == "0" && columns.len() > 1,
    };
    ensure!(
        !is_ambiguous,
        "line {} could be site names or round trips: write `ms` in its first cell for names, \
         or 0.0 for round trips",
        heading.line
    );
    Ok(false)
}
