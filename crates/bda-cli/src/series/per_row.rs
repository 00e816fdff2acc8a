//! CSV with a line for each row of the data.

use anyhow::Result;
use bda_hmm::model::{Column, IndexColumns};

use crate::input::Table;
use crate::output::{CsvRow, Destination, distinct_name, write_table};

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

/// Writes a line for each row of `table`, in the file's order. `fill` adds the `results` of a row.
pub(crate) fn write_per_row(
    mut out: Destination,
    table: &Table,
    results: Vec<String>,
    fill: impl Fn(usize, &mut CsvRow) + Sync,
) -> Result<()> {
    let header = RowLabels::header(&table.index_columns(), results);
    let rows = table.rows_in_file_order();
    let mut sequences = Vec::new();
    for (sequence, rows) in table.ranges().enumerate().filter(|_| table.sequence_names().is_some())
    {
        sequences.resize(rows.end, sequence as u32);
    }
    write_table(&mut out, &header, table.len(), |file_row, line| {
        let row = rows.as_ref().map_or(file_row, |rows| rows[file_row]);
        let sequence = table.sequence_names().map(|names| names.get(sequences[row] as usize));
        RowLabels { row: file_row + 1, sequence, time: table.time(row) }.write(line);
        fill(row, line);
    })?;
    out.finish()
}
