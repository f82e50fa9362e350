//! Finds a matrix that names only its rows, only its columns, or neither.

use anyhow::ensure;

use super::{
    cells::{Row, Separator, is_sequence, restore_empty_cells},
    matrix::Grid,
};
use crate::limits;

/// Sites that have no names are numbered from 1. Returns `None` if `rows` are not a matrix.
pub fn find_grid(rows: Vec<Row>, separator: Separator) -> anyhow::Result<Option<Grid>> {
    let is_data = |Row { cells, .. }: &Row| {
        let values = &cells[usize::from(cells.len() > 1)..];
        !values.iter().any(|cell| separator.is_text(cell))
    };
    let Some(first_index) = rows.iter().take(limits::TITLE_LINES + 2).position(is_data) else {
        return Ok(None);
    };
    let mut titles = rows;
    let mut rows = titles.split_off(first_index);
    let has_row_names = rows.iter().all(|row| separator.is_text(&row.cells[0]));
    let value_count = |row: &Row| row.cells.len() - usize::from(has_row_names);
    let width = rows.iter().map(value_count).max().unwrap_or(0);
    ensure!(width <= limits::SITES, "a table has at most {} sites", limits::SITES);
    // Data frames are saved with the headings 0, 1, 2.
    if rows.len() == width + 1 && rows[0].cells.len() == width && is_sequence(&rows[0].cells) {
        titles.push(rows.remove(0));
    }
    let is_square = rows.len() == width && rows.iter().all(|row| value_count(row) == width);
    // With an empty diagonal, the last row of an upper triangle has no content.
    let lacks_last_row = !has_row_names && rows.len() + 1 == width;
    if width < 2 || rows.len() != width && !lacks_last_row {
        return Ok(None);
    }
    let columns: Vec<_> = if has_row_names {
        rows.iter().map(|row| row.cells[0].clone()).collect()
    } else {
        // With spaces as separators, the words of a title could be parsed as names.
        let heading = titles.pop_if(|row| row.cells.len() == width && !separator.is_space());
        let names = heading.map_or_else(
            || (1..=width).map(|number| number.to_string()).collect(),
            |row| row.cells,
        );
        rows.iter_mut().zip(&names).for_each(|(row, name)| row.cells.insert(0, name.clone()));
        names
    };
    if separator.is_space() && restore_empty_cells(&mut rows, width).is_err() {
        return Ok(None);
    }
    // Only the diagonal confirms that the columns are complete and in the order of the rows.
    let has_diagonal = rows.iter().enumerate().all(|(index, row)| {
        let values: Vec<_> =
            row.cells[1..].iter().map(|cell| separator.parse_number(cell)).collect();
        let diagonal = values.get(index).copied().flatten().unwrap_or(0.0);
        diagonal == 0.0
            || is_square && values.iter().flatten().filter(|&&value| value <= diagonal).count() == 1
    });
    let captions = titles.into_iter().flat_map(|row| row.cells).collect();
    Ok(has_diagonal.then_some(Grid { captions, columns, rows }))
}
