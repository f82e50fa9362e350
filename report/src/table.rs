//! Tables of aligned text columns.

use std::fmt;

use ringleader_proto::escape_unprintable;
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

/// A column's heading, its alignment, and the function that formats its cell for a row.
pub type Column<'a, Row> = (&'a str, Align, &'a dyn Fn(&Row) -> String);

/// Formatted cells, for terminal or HTML output.
pub struct Table {
    pub alignments: Vec<Align>,
    /// `rows[0]` contains the headings.
    pub rows: Vec<Vec<String>>,
    /// A line printed below the last row.
    pub footer: Option<String>,
}

impl Table {
    /// Omits columns whose cells are all empty. Escapes unprintable characters, since cells may
    /// contain untrusted text.
    pub fn new<'r, Row: 'r>(
        rows: impl Iterator<Item = &'r Row> + Clone,
        columns: &[Column<Row>],
    ) -> Self {
        let empty_rows = vec![Vec::new(); rows.clone().count() + 1];
        let mut table = Table { alignments: Vec::new(), rows: empty_rows, footer: None };
        for (heading, align, format_cell) in columns {
            let cells: Vec<_> =
                rows.clone().map(|row| escape_unprintable(&format_cell(row))).collect();
            if cells.iter().any(|cell| !cell.is_empty()) {
                table.alignments.push(*align);
                let texts = std::iter::once(heading.to_string()).chain(cells);
                table.rows.iter_mut().zip(texts).for_each(|(row, text)| row.push(text));
            }
        }
        table
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![String::new(); self.rows.len()];
        for (column, align) in self.alignments.iter().enumerate() {
            let texts = self.rows.iter().map(|row| row[column].as_str());
            let max_width = texts.clone().map(str::width).max().unwrap_or(0);
            for (line, text) in lines.iter_mut().zip(texts) {
                let padding = " ".repeat(max_width - text.width());
                line.extend(if *align == Align::Left {
                    [text, &padding, "  "]
                } else {
                    [&padding, text, "  "]
                });
            }
        }
        let lines = lines.iter().chain(&self.footer).filter(|line| !line.is_empty());
        f.write_str(&lines.map(|line| line.trim_end()).collect::<Vec<_>>().join("\n"))
    }
}

pub fn format_table<'r, Row: 'r>(
    rows: impl Iterator<Item = &'r Row> + Clone,
    columns: &[Column<Row>],
) -> String {
    Table::new(rows, columns).to_string()
}
