//! Data in the columns that a model takes.

use anyhow::{Error, Result, anyhow};
use bda_hmm::Sequences;
use bda_hmm::model;

use crate::failure::quoted;
use crate::input::{Column, Kind, Table};

/// A model's columns, as the reader should read them.
pub(crate) fn columns_to_read(columns: Vec<model::Column>) -> Vec<Column> {
    let kind = |symbols: Option<Vec<_>>| match symbols {
        None => Kind::Number,
        Some(symbols) if symbols.is_empty() => Kind::Symbol,
        Some(symbols) => Kind::Known(symbols),
    };
    columns.into_iter().map(|column| Column::new(column.name, kind(column.symbols))).collect()
}

/// Sequences of rows.
pub(crate) struct Series {
    pub(crate) table: Table,
}

impl Series {
    /// Calls a library on the data, and restates any error in the file's terms.
    pub(crate) fn run<T>(&self, call: impl FnOnce(&Sequences) -> bda_hmm::Result<T>) -> Result<T> {
        let data = Sequences::new(self.table.rows()).with_lengths(self.table.lengths());
        data.and_then(|data| call(&data)).map_err(|error| self.locate(error))
    }

    /// The `rows` of the table under the names of `columns`, with the symbols that they turned out to have.
    pub(crate) fn dataset<'a>(
        &self,
        mut columns: Vec<model::Column>,
        rows: &Sequences<'a>,
    ) -> model::Dataset<'a> {
        for (index, column) in columns.iter_mut().enumerate() {
            column.symbols = self.table.symbols(index).map(<[_]>::to_vec);
        }
        model::Dataset { columns, sequences: rows.clone(), index: self.table.index_columns() }
    }

    /// Restates an error about the data in the file's terms.
    pub(crate) fn locate(&self, error: bda_hmm::Error) -> Error {
        use bda_hmm::Error::{Column, Domain};
        let table = &self.table;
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
}

/// Restates an error about the `row`, counted from 1, that is `at` a line of a file.
pub(crate) fn explain(error: bda_hmm::Error, at: String, row: usize) -> Error {
    Error::from(error.relocated(|_| row, |column| column)).context(at)
}
