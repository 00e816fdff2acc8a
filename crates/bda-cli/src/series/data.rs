//! Data in the columns that a model takes.

use anyhow::{Error, Result, anyhow};
use bda_hmm::Sequences;
use bda_hmm::model;

use crate::failure::quoted;
use crate::input::{Column, Kind, Reader, Table};

/// A model's columns, as the reader should read them.
pub(crate) fn columns_to_read(columns: Vec<model::Column>) -> Vec<Column> {
    let kind = |symbols: Option<_>| symbols.map_or(Kind::Number, Kind::Known);
    columns.into_iter().map(|column| Column::new(column.name, kind(column.symbols))).collect()
}

/// Sequences of rows, with any weights and known states.
pub(crate) struct Series {
    /// The model's columns.
    pub(crate) table: Table,
    /// The weight of each row, which is that of its sequence.
    weights: Option<Vec<f64>>,
    /// Whether each row is a sequence of its own.
    lone_rows: bool,
    /// The state of each row, or NaN.
    pub(crate) labels: Option<Vec<f64>>,
}

impl Series {
    /// Reads `columns` and any column of `weights`. If the rows are `independent` and not divided
    /// into sequences, each may have a weight of its own.
    pub(crate) fn load(
        reader: Reader,
        mut columns: Vec<Column>,
        weights: Option<&str>,
        independent: bool,
    ) -> Result<Self> {
        columns.extend(weights.map(Column::number));
        let mut table = reader.load_series(&columns)?;
        let lone_rows = weights.is_some() && independent && table.sequence_names().is_none();
        if weights.is_some() {
            check_weights(&table, columns.len() - 1, lone_rows)?;
        }
        let weights = weights.map(|_| table.pop_column().0);
        Ok(Self { table, weights, lone_rows, labels: None })
    }

    /// Calls a library on the data, and restates any error in the file's terms.
    pub(crate) fn run<T>(&self, call: impl FnOnce(&Sequences) -> bda_hmm::Result<T>) -> Result<T> {
        self.sequences().and_then(|data| call(&data)).map_err(|error| locate(&self.table, error))
    }

    fn sequences(&self) -> bda_hmm::Result<Sequences<'_>> {
        let mut data = Sequences::new(self.table.rows());
        data = match self.lone_rows {
            true => data.with_lengths(&vec![1; self.table.len()])?,
            false => data.with_lengths(self.table.lengths())?,
        };
        if let Some(weights) = &self.weights {
            let weights: Vec<_> = data.ranges().map(|rows| weights[rows.start]).collect();
            data = data.with_weights(&weights)?;
        }
        match &self.labels {
            Some(labels) => data.with_labels(labels),
            None => Ok(data),
        }
    }
}

fn check_weights(table: &Table, column: usize, lone_rows: bool) -> Result<()> {
    let weights = table.column(column);
    if let Some(row) = weights.iter().position(|weight| weight.is_nan() || *weight < 0.0) {
        return Err(table.bad_value(row, column, "a weight of 0 or more"));
    }
    for rows in table.ranges().filter(|_| !lone_rows) {
        let first = weights[rows.start];
        if let Some(row) = rows.into_iter().find(|row| weights[*row] != first) {
            return Err(table.bad_value(
                row,
                column,
                format!("{first}, as in the rest of its --sequence"),
            ));
        }
    }
    Ok(())
}

fn locate(table: &Table, error: bda_hmm::Error) -> Error {
    use bda_hmm::Error::{Column, Domain};
    match error {
        Domain(error) => table.locate(error),
        Column { column, cause } if column < table.rows().width() => {
            anyhow!("{}: column {} {cause}", table.file(), quoted(table.name(column)))
        }
        other => match other.row().filter(|row| *row < table.len()) {
            Some(row) => explain(other, table.at_row(row), table.file_row(row) + 1),
            None => other.into(),
        },
    }
}

/// Restates an error about the `row`, counted from 1, that is `at` a line of a file.
pub(crate) fn explain(error: bda_hmm::Error, at: String, row: usize) -> Error {
    Error::from(error.relocated(|_| row, |column| column)).context(at)
}
