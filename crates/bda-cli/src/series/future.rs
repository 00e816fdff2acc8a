//! What is given of the rows that are yet to come.

use std::path::Path;

use anyhow::{Error, Result, bail};
use bda_core::Rows;
use bda_core::nalgebra::DMatrix;
use bda_hmm::model::Model;

use super::data::columns_to_read;
use crate::common::Common;
use crate::failure::{listed, usage};
use crate::input::{Reader, Table};

/// The future values of the columns that a model is conditional on.
pub(crate) struct Future {
    table: Table,
    /// The model's columns, with its responses missing.
    rows: DMatrix<f64>,
}

impl Future {
    /// Reads them from `path`, which is needed just if the model has such columns.
    pub(crate) fn read(
        model: &Model,
        path: Option<&Path>,
        common: &Common,
    ) -> Result<Option<Self>> {
        let (responses, given): (Vec<_>, Vec<_>) =
            model.columns().into_iter().partition(|column| column.is_response);
        let given = columns_to_read(given);
        let names: Vec<_> = given.iter().map(|column| &column.name).collect();
        let path = match path {
            None if given.is_empty() => return Ok(None),
            None => bail!(
                "the model needs the future values of {}: give them in --future FILE",
                listed(&names)
            ),
            Some(_) if given.is_empty() => return Err(usage("the model takes no --future values")),
            Some(path) => path,
        };
        let table =
            Reader::open_for(path, &common.read.beside_data(), &given)?.load_series(&given)?;
        let rows =
            table.rows().as_matrix().into_owned().insert_columns(0, responses.len(), f64::NAN);
        Ok(Some(Self { table, rows }))
    }

    pub(crate) fn rows(&self) -> Rows<'_> {
        (&self.rows).into()
    }

    /// Restates an error in the terms of the file of `future` values if it is about those, and
    /// otherwise by `other`.
    pub(crate) fn explain(
        future: Option<&Self>,
        error: bda_hmm::Error,
        other: impl FnOnce(bda_hmm::Error) -> Error,
    ) -> Error {
        match (error, future) {
            (bda_hmm::Error::Future(error), Some(future)) => future.locate(*error),
            (error, _) => other(error),
        }
    }

    fn locate(&self, error: bda_hmm::Error) -> Error {
        let responses = self.rows.ncols() - self.table.rows().width();
        match error {
            bda_hmm::Error::Domain(bda_core::Error::Value { row, column, expected, .. })
                if column >= responses =>
            {
                self.table.bad_value(row, column - responses, expected)
            }
            other => Error::from(other).context(self.table.file().to_owned()),
        }
    }
}
