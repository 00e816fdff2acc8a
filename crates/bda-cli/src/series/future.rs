//! What is given of the rows that are yet to come.

use std::path::Path;

use anyhow::{Context, Error, Result, bail};
use bda_core::Rows;
use bda_core::nalgebra::DMatrix;

use super::data::columns_to_read;
use super::saved::Applied;
use crate::common::Common;
use crate::failure::{listed, usage};
use crate::input::{Reader, Table, Time};

/// The future values of the columns that a model is conditional on.
pub(crate) struct Future {
    table: Table,
    /// The model's columns, with its responses missing.
    rows: DMatrix<f64>,
    /// The row of the table for each step, if their times chose them.
    chosen: Option<Vec<usize>>,
}

impl Future {
    /// Reads them from `path`, which is needed just if the model has such columns.
    pub(crate) fn read(
        Applied { model, index, .. }: &Applied,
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
        let table = Reader::open_for(path, &common.read.remembering(index).beside_data(), &given)?
            .load_series(&given)?;
        let rows =
            table.rows().as_matrix().into_owned().insert_columns(0, responses.len(), f64::NAN);
        Ok(Some(Self { table, rows, chosen: None }))
    }

    /// Its rows that have times later than `last`, unless their times do not compare with that.
    fn later_than(&self, last: Option<Time>) -> Option<Vec<(usize, Time)>> {
        let time = |row| {
            Some((
                row,
                self.table.instant(row).filter(|time| {
                    Some(time.local.is_some()) == last.map(|last| last.local.is_some())
                })?,
            ))
        };
        let all: Vec<_> = (0..self.table.len()).map(time).collect::<Option<_>>()?;
        Some(
            all.into_iter()
                .filter(|(_, time)| last.is_some_and(|last| time.since(last) > 0.0))
                .collect(),
        )
    }

    /// The number of its rows that come after the data, which end at `last`.
    pub(crate) fn rows_after(&self, last: Option<Time>) -> usize {
        self.later_than(last).map_or(self.table.len(), |rows| rows.len().max(1))
    }

    /// If it has times, keeps the row for each of the times `ahead`. With `holidays` those are only a
    /// guess, and its rows after `last` are the steps.
    pub(crate) fn align(
        &mut self,
        last: Time,
        ahead: &[(Time, String)],
        holidays: bool,
    ) -> Result<()> {
        let Some(later) = self.later_than(Some(last)) else { return Ok(()) };
        let tolerance = ahead.first().map_or(0.0, |first| 0.25 * first.0.since(last));
        let row_at = |(step, (time, name)): (usize, &(Time, String))| {
            let place = if holidays {
                step
            } else {
                later.partition_point(|own| own.1.since(*time) < -tolerance)
            };
            let found = later.get(place).filter(|own| holidays || own.1.since(*time) <= tolerance);
            let file = self.table.file();
            found.map(|own| own.0).with_context(|| {
                format!("{file} has no row for {name}, which is step {} of the forecast", step + 1)
            })
        };
        let chosen: Vec<_> = ahead.iter().enumerate().map(row_at).collect::<Result<_>>()?;
        (self.rows, self.chosen) = (self.rows.select_rows(&chosen), Some(chosen));
        Ok(())
    }

    /// The times of the steps as it spells them, once it is aligned.
    pub(crate) fn times(&self) -> Option<Vec<String>> {
        self.chosen.as_ref()?.iter().map(|&row| self.table.time(row).map(String::from)).collect()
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
                self.table.bad_value(
                    self.chosen.as_ref().map_or(row, |rows| rows[row]),
                    column - responses,
                    expected,
                )
            }
            other => Error::from(other).context(self.table.file().to_owned()),
        }
    }
}
