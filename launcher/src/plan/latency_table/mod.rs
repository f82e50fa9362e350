//! The table of `--latency`: round trips in milliseconds between sites.

mod cells;
mod headings;
mod long_form;
mod matrix;
mod unnamed;

use std::collections::HashMap;

use anyhow::{bail, ensure};
use cells::{Cell, Separator, has_content, normalize_name};
use ringleader_node::parse;
use ringleader_proto::escape_unprintable;

use crate::limits;

/// May contain empty and invalid cells. They are an error only if the ring uses them.
#[derive(Debug, Default)]
pub struct LatencyTable {
    pub names: Vec<String>,
    /// The keys come from `normalize_name`.
    index_by_name: HashMap<String, usize>,
    /// By row, then column, each with its line number. A row may be shorter than `names`.
    cells: Vec<Vec<(usize, Cell)>>,
}

impl LatencyTable {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let max_lines = limits::LATENCY_FILE_LINES;
        ensure!(parse::split_lines(text).nth(max_lines).is_none(), "it has over {max_lines} lines");
        parse::check_line_lengths(text)?;
        // This also skips the line of dashes under Markdown's headings.
        let lines: Vec<_> =
            parse::split_content_lines(text).filter(|(_, line)| has_content(line)).collect();
        for separator in Separator::ALL {
            if let Some(table) = long_form::parse_table(&lines, separator)? {
                return Ok(table);
            }
            let find_grid = |rows| headings::find_grid(text, rows, separator);
            if let Some(table) = matrix::parse_table(&lines, separator, find_grid)? {
                return Ok(table);
            }
        }
        // Try unnamed matrices last: with the wrong separator, headings can be parsed as their
        // title.
        for separator in Separator::ALL {
            let find_grid = |rows| unnamed::find_grid(rows, separator);
            if let Some(table) = matrix::parse_table(&lines, separator, find_grid)? {
                return Ok(table);
            }
        }
        bail!(
            "expected a row of site names, and then a row for each site: its name and round trips \
             in ms; or a square matrix of numbers with 0 on its diagonal; or lines of `from,to,rtt_ms`"
        )
    }

    /// Returns `None` if there is no valid value. The one-way delay is half of the result.
    pub fn find_round_trip_ns(&self, from: usize, to: usize) -> Option<u64> {
        match self.resolve_cell(from, to) {
            Cell::RoundTripNs(round_trip_ns) => Some(*round_trip_ns),
            Cell::Empty | Cell::Invalid(_) | Cell::Conflict(_) => None,
        }
    }

    /// Fails unless the sites `first` and `second` have a valid round trip in both directions.
    pub fn check_link(&self, first: usize, second: usize) -> anyhow::Result<()> {
        for (from, to) in [(first, second), (second, first)] {
            let (line, cell) = self.get_cell(from, to);
            let (from, to, max_ms) = (&self.names[from], &self.names[to], limits::ROUND_TRIP_MS);
            match cell {
                Cell::Invalid(text) => bail!(
                    "line {line}, {from} to {to}: {text:?} is not a number of ms from 0 to {max_ms}"
                ),
                Cell::Conflict(first_line) => {
                    bail!(
                        "lines {first_line} and {line} give different round trips from {from} to {to}"
                    )
                }
                Cell::Empty | Cell::RoundTripNs(_) => {}
            }
        }
        ensure!(
            self.find_round_trip_ns(first, second).is_some(),
            "there is no round trip between {} and {}, which are neighbours in the ring",
            self.names[first],
            self.names[second]
        );
        Ok(())
    }

    /// Serialises the table as a matrix that `parse` reads back unchanged.
    pub fn to_csv(&self) -> anyhow::Result<String> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.write_record(["ms"].into_iter().chain(self.names.iter().map(String::as_str)))?;
        for (from, name) in self.names.iter().enumerate() {
            let cells = (0..self.names.len()).map(|to| match self.resolve_cell(from, to) {
                Cell::RoundTripNs(round_trip_ns) => (*round_trip_ns as f64 / 1e6).to_string(),
                Cell::Empty => String::new(),
                Cell::Invalid(_) | Cell::Conflict(_) => "invalid".into(),
            });
            csv.write_record([name.clone()].into_iter().chain(cells))?;
        }
        Ok(String::from_utf8(csv.into_inner()?)?)
    }

    /// An empty cell takes the value of the other direction. So does a zero, since some tools
    /// fill the unused triangle with zeros.
    fn resolve_cell(&self, from: usize, to: usize) -> &Cell {
        match (self.get_cell(from, to).1, self.get_cell(to, from).1) {
            (Cell::Empty, _) if from == to => &Cell::RoundTripNs(0),
            (cell, Cell::Empty) => cell,
            (Cell::Empty | Cell::RoundTripNs(0), mirror) => mirror,
            (cell, _) => cell,
        }
    }

    fn get_cell(&self, from: usize, to: usize) -> (usize, &Cell) {
        self.cells[from].get(to).map_or((0, &Cell::Empty), |(line, cell)| (*line, cell))
    }

    fn set_cell(&mut self, from: usize, to: usize, line: usize, cell: Cell) {
        let row = &mut self.cells[from];
        row.resize(row.len().max(to + 1), (0, Cell::Empty));
        row[to] = (line, cell);
    }

    fn find_site(&self, name: &str) -> Option<usize> {
        self.index_by_name.get(&normalize_name(name)).copied()
    }

    /// Returns the index of the site, which is added if it is new.
    fn intern_site(&mut self, name: &str) -> anyhow::Result<usize> {
        if let Some(index) = self.find_site(name) {
            return Ok(index);
        }
        let index = self.names.len();
        ensure!(index < limits::SITES, "a table has at most {} sites", limits::SITES);
        ensure!(
            name.len() <= limits::LABEL_BYTES,
            "a site's name is over {} bytes",
            limits::LABEL_BYTES
        );
        ensure!(!name.is_empty() && escape_unprintable(name) == name, "{name:?} is not a name");
        self.index_by_name.insert(normalize_name(name), index);
        self.names.push(name.into());
        self.cells.push(Vec::new());
        Ok(index)
    }
}

#[cfg(test)]
mod tests;
