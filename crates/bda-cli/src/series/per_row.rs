//! CSV with a line for each row of the data.

use std::ops::Range;

use anyhow::Result;
use bda_model::{Column, IndexColumns};

use crate::output::{CsvRow, Destination, distinct_name, write_header, write_lines};
use bda_data::Table;

/// The cells that lead a line, and say which row it is about.
pub(crate) struct RowLabels<'a> {
    /// The row of the file, counted from 1.
    pub(crate) row: usize,
    pub(crate) sequence: Option<&'a str>,
    pub(crate) time: Option<&'a str>,
}

impl RowLabels<'_> {
    /// The names of these cells, and then those of the `results`.
    pub(crate) fn header(index: &IndexColumns, results: Vec<String>) -> Vec<String> {
        let mut names = results;
        let labels = [index.sequence.as_deref(), index.time.as_deref()];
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

/// Writes a value of `column`, by its name if it is a symbol.
#[inline]
pub(crate) fn write_value(line: &mut CsvRow, column: &Column, value: f64) {
    match &column.symbols {
        Some(symbols) if !value.is_nan() => line.text(&symbols[value as usize]),
        _ => line.number(value),
    }
}

/// Writes a line for each row of a table, in the file's order.
pub(crate) struct PerRow<'a> {
    out: Destination,
    table: &'a Table,
    /// The table's row for each of the file's, if they differ, and the sequence of each.
    rows: Option<Vec<usize>>,
    sequences: Vec<u32>,
}

impl<'a> PerRow<'a> {
    pub(crate) fn new(out: Destination, table: &'a Table) -> Self {
        let mut sequences = Vec::new();
        for (sequence, rows) in
            table.ranges().enumerate().filter(|_| table.sequence_names().is_some())
        {
            sequences.resize(rows.end, sequence as u32);
        }
        Self { out, table, rows: table.rows_in_file_order(), sequences }
    }

    /// Whether the table's rows are in another order than the file's.
    pub(crate) fn is_reordered(&self) -> bool {
        self.rows.is_some()
    }

    /// Writes the lines of the next `file_rows`. `fill` adds the `results` of a row of the table.
    pub(crate) fn write(
        &mut self,
        file_rows: Range<usize>,
        results: Vec<String>,
        fill: impl Fn(usize, &mut CsvRow) + Sync,
    ) -> Result<()> {
        let Self { out, table, rows, sequences } = self;
        let header = RowLabels::header(&table.index_columns(), results);
        if file_rows.start == 0 && !file_rows.is_empty() {
            write_header(out, &header)?;
        }
        write_lines(out, header.len(), file_rows, &|file_row, line| {
            let row = rows.as_ref().map_or(file_row, |rows| rows[file_row]);
            let sequence = table.sequence_names().map(|names| names.get(sequences[row] as usize));
            RowLabels { row: file_row + 1, sequence, time: table.time(row).as_deref() }.write(line);
            fill(row, line);
        })
    }

    pub(crate) fn finish(self) -> Result<()> {
        self.out.finish()
    }
}

/// Writes all the lines of `table` at once, as [`PerRow::write`] does.
pub(crate) fn write_per_row(
    out: Destination,
    table: &Table,
    results: Vec<String>,
    fill: impl Fn(usize, &mut CsvRow) + Sync,
) -> Result<()> {
    let mut lines = PerRow::new(out, table);
    lines.write(0..table.len(), results, fill)?;
    lines.finish()
}
