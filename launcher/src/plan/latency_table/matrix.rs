//! A table with a row and a column for each site, or one triangle of it.

use std::collections::HashSet;

use anyhow::{bail, ensure};

use super::{
    LatencyTable,
    cells::{Line, Row, Separator, check_unit, is_aggregate, normalize_name, restore_empty_cells},
};
use crate::limits;

/// The cells of a matrix, before they are read as numbers.
pub struct Grid {
    /// The cells of the title, and the corner cell.
    pub captions: Vec<String>,
    pub columns: Vec<String>,
    /// The first cell of each row is its name.
    pub rows: Vec<Row>,
}

/// Returns `None` if `lines` are not a matrix with this separator.
pub fn parse_table(
    lines: &[Line],
    separator: Separator,
    find_grid: impl FnOnce(Vec<Row>) -> anyhow::Result<Option<Grid>>,
) -> anyhow::Result<Option<LatencyTable>> {
    let max_rows = 2 * limits::SITES;
    let rows: Vec<_> = separator.split_rows(lines).take(max_rows).collect();
    let is_truncated = rows.len() == max_rows;
    let Some(Grid { captions, columns, mut rows }) = find_grid(rows)? else {
        return Ok(None);
    };
    ensure!(!is_truncated, "a table has at most {} sites", limits::SITES);
    check_unit(captions.iter())?;
    // A row with no column is a site, unless it is a total or a footnote.
    rows.retain(|Row { cells, .. }| {
        columns.contains(&cells[0]) || cells.len() > 1 && !is_aggregate(&cells[0])
    });
    if separator.is_space() {
        restore_empty_cells(&mut rows, columns.len())?;
    }
    let row_names: Vec<_> = rows.iter().map(|row| &row.cells[0]).collect();
    // A column with no row is a site too, unless it is a total or has no numbers.
    let is_site = |&(index, name): &(usize, &String)| {
        let mut cells = rows.iter().flat_map(|row| row.cells.get(index + 1));
        row_names.contains(&name)
            || !is_aggregate(name) && cells.any(|cell| separator.parse_number(cell).is_some())
    };
    let column_names: Vec<_> =
        columns.iter().enumerate().filter(is_site).map(|(_, name)| name).collect();
    for names in [&column_names, &row_names] {
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(normalize_name(name))) {
            bail!("the site {name:?} is named twice");
        }
    }
    let mut table = LatencyTable::default();
    // A triangular matrix may omit its first row or its first column.
    let has_first_row = column_names.first().is_some_and(|name| row_names.contains(name));
    let names =
        if has_first_row { [&row_names, &column_names] } else { [&column_names, &row_names] };
    for name in names.into_iter().flatten() {
        table.intern_site(name)?;
    }
    for Row { line, cells } in &rows {
        let site_count = columns.len();
        ensure!(
            cells.len() <= site_count + 1,
            "line {line} has too many values for {site_count} sites"
        );
        let from = table.intern_site(&cells[0])?;
        for (column, text) in columns.iter().zip(&cells[1..]) {
            if let Some(to) = table.find_site(column) {
                table.set_cell(from, to, *line, separator.parse_cell(text));
            }
        }
    }
    check_spelling(&table, &row_names, &column_names)?;
    Ok(Some(table).filter(|table| !table.names.is_empty()))
}

/// Rejects a row and a column that intersect on the diagonal but have different names, since they
/// would count as two sites.
fn check_spelling(
    table: &LatencyTable,
    rows: &[&String],
    columns: &[&String],
) -> anyhow::Result<()> {
    let unmatched_rows: Vec<_> = rows.iter().filter(|name| !columns.contains(name)).collect();
    let unmatched_columns: Vec<_> = columns.iter().filter(|name| !rows.contains(name)).collect();
    let ([row, ..], [column, ..]) = (&unmatched_rows[..], &unmatched_columns[..]) else {
        return Ok(());
    };
    let aligned_count = rows.iter().zip(columns).filter(|(row, column)| row == column).count();
    let is_aligned = rows.len() == columns.len()
        && aligned_count > 0
        && aligned_count + unmatched_rows.len() == rows.len();
    let indexes = table.find_site(row).zip(table.find_site(column));
    let round_trip_ns = indexes.and_then(|(from, to)| table.find_round_trip_ns(from, to));
    let is_only_pair = unmatched_rows.len() + unmatched_columns.len() == 2;
    let is_diagonal = is_aligned || is_only_pair && round_trip_ns.unwrap_or(0) == 0;
    ensure!(
        !is_diagonal,
        "the row {row:?} has no column, and the column {column:?} has no row: give each site one name"
    );
    Ok(())
}
