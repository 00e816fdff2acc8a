//! CSV with a line for each row of the data.

use anyhow::Result;

use crate::input::{ReadOptions, Table};
use crate::output::{CsvRow, Destination, distinct_name, write_header, write_rows};

/// The cells that lead a line, and say which row it is about.
pub(crate) struct RowLabels<'a> {
    /// The row of the file, counted from 1.
    pub(crate) row: usize,
    pub(crate) sequence: Option<&'a str>,
    pub(crate) time: Option<&'a str>,
}

impl RowLabels<'_> {
    /// The names of these cells, and then those of the `results`.
    pub(crate) fn header(options: &ReadOptions, results: Vec<String>) -> Vec<String> {
        let mut names = results;
        let labels = [options.sequence.as_deref(), options.time.as_deref()];
        for (place, name) in ["row"].into_iter().chain(labels.into_iter().flatten()).enumerate() {
            names.insert(place, distinct_name(name, &names));
        }
        names
    }

    pub(crate) fn write(&self, line: &mut CsvRow) {
        line.count(self.row);
        self.sequence.into_iter().chain(self.time).for_each(|label| line.text(label));
    }
}

/// Writes a line for each row of `table`, in the file's order. `fill` adds the `results` of a row.
pub(crate) fn write_per_row(
    mut out: Destination,
    table: &Table,
    options: &ReadOptions,
    results: Vec<String>,
    fill: impl Fn(usize, &mut CsvRow) + Sync,
) -> Result<()> {
    let header = RowLabels::header(options, results);
    let rows = table.rows_in_file_order();
    let ends: Vec<_> = table.ranges().map(|rows| rows.end).collect();
    write_header(&mut out, &header)?;
    write_rows(&mut out, table.len(), header.len(), |file_row, line| {
        let row = rows.as_ref().map_or(file_row, |rows| rows[file_row]);
        let sequence =
            table.sequence_names().map(|names| names.get(ends.partition_point(|end| *end <= row)));
        RowLabels { row: file_row + 1, sequence, time: table.time(row) }.write(line);
        fill(row, line);
    })?;
    out.finish()
}
