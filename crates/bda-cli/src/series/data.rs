//! Data in the columns that a model takes.

use anyhow::{Error, Result, anyhow, bail};
use bda_core::report::number;
use bda_hmm::Sequences;
use bda_model::{self as model, Pace, Spacing, TimeScale};

use super::pace::{NEEDS_TIME, interval};
use crate::failure::{note, quoted, usage, warn};
use crate::input::{Column, Kind, ReadOptions, Table};

/// A model's columns, as the reader should read them.
pub(crate) fn columns_to_read(columns: Vec<model::Column>) -> Vec<Column> {
    let kind = |symbols: Option<Vec<_>>| match symbols {
        None => Kind::Number,
        Some(symbols) if symbols.is_empty() => Kind::Symbol,
        Some(symbols) => Kind::Known(symbols),
    };
    columns.into_iter().map(|column| Column::new(column.name, kind(column.symbols))).collect()
}

/// The state that a `value` in a column of labels names, unless it is missing.
pub(crate) fn label(value: f64) -> Option<u32> {
    (!value.is_nan()).then_some(value as u32)
}

/// Sequences of rows.
pub(crate) struct Series {
    pub(crate) table: Table,
    pub(super) pace: Pace,
    spacing: Spacing,
    /// The time from the row before to each row, unless each is one step.
    elapsed: Option<Vec<f64>>,
    /// Each row's state, where it is known.
    labels: Option<Vec<Option<u32>>>,
}

impl Series {
    /// The rows of `table`, for a model that counts time on this `scale`.
    pub(crate) fn new(mut table: Table, scale: TimeScale, options: &ReadOptions) -> Result<Self> {
        let (spacing, mut intervals) = (options.spacing()?, Vec::new());
        let is_continuous = scale == TimeScale::Continuous;
        if is_continuous && table.time_name().is_none() {
            return Err(usage(NEEDS_TIME));
        }
        let is_timed = is_continuous
            || matches!(scale, TimeScale::Steps(_))
                && !spacing.skips_gaps
                && table.time_name().is_some();
        'rows: for rows in table.ranges().filter(|_| is_timed) {
            let mut earlier = None;
            for row in rows {
                let Some(time) = table.instant(row) else {
                    if is_continuous {
                        bail!("{}: {NEEDS_TIME}", table.at_row(row));
                    }
                    intervals.clear();
                    break 'rows;
                };
                intervals.extend(earlier.replace(time).map(|earlier| interval((earlier, time))));
            }
        }
        let pace = Pace::of(&intervals, scale, &spacing);
        let has_dates = table.instant(0).is_some_and(|time| time.local.is_some());
        if let Some(ratio) = pace.step().zip(spacing.step).map(|(found, known)| found / known)
            && (ratio - 1.0).abs() > 0.2
        {
            warn(format!(
                "these rows are {} times as far apart as the model's were, yet each counts as one step",
                number(ratio)
            ));
        }
        let spacing = pace.spacing(spacing, has_dates);
        if pace == Pace::Uneven {
            note(Pace::UNEVEN);
        }
        let elapsed = pace.elapsed_by_row(&intervals, table.lengths());
        if let Some(steps) = elapsed.as_ref().filter(|_| !is_continuous) {
            table.transform(|row| steps[row] > 1.0)?;
            table.holes = holes(steps);
        }
        Ok(Self { table, pace, spacing, elapsed, labels: None })
    }

    /// Takes the last column out of the table, as the labels of the rows.
    pub(super) fn labelled_by_last_column(mut self) -> Self {
        self.labels = Some(self.table.pop_column().0.into_iter().map(label).collect());
        self
    }

    /// The time from the row before to each row, unless each is one step.
    pub(crate) fn elapsed(&self) -> Option<&[f64]> {
        self.elapsed.as_deref()
    }

    /// Whether a day may pass with no step.
    pub(crate) fn has_holidays(&self) -> bool {
        matches!(self.pace, Pace::TradingDays(_) | Pace::Rows)
    }

    /// What was read, for a report, with what was made of its times.
    pub(crate) fn describe(&self) -> String {
        self.pace.describe(self.table.describe(), self.elapsed.as_deref())
    }

    /// Calls a library on the data, and restates any error in the file's terms.
    pub(crate) fn run<T>(&self, call: impl FnOnce(&Sequences) -> bda_hmm::Result<T>) -> Result<T> {
        let data = Sequences::new(self.table.rows()).with_lengths(self.table.lengths());
        let data =
            self.elapsed.iter().fold(data, |data, elapsed| data?.with_elapsed(elapsed.clone()));
        let data = self.labels.iter().fold(data, |data, labels| data?.with_labels(labels));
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
        model::Dataset {
            columns,
            sequences: rows.clone(),
            index: model::IndexColumns {
                spacing: self.spacing.clone(),
                ..self.table.index_columns()
            },
        }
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
            bda_hmm::Error::Simultaneous { row } => {
                anyhow!(
                    "{} is at the same time as {}, and they cannot both hold",
                    table.at_row(row),
                    table.at_row(row - 1)
                )
            }
            other => match other.row().filter(|row| *row < table.len()) {
                Some(row) => explain(other, table.at_row(row), table.file_row(row) + 1),
                None => other.into(),
            },
        }
    }
}

/// See [`Table::holes`]. No hole is drawn wider than all the rows together.
fn holes(elapsed: &[f64]) -> Vec<(usize, f64)> {
    let holes = elapsed.iter().enumerate().filter(|(_, steps)| **steps > 1.0);
    let running = holes.scan(0.0, |sum, (row, steps)| {
        *sum += (steps - 1.0).min(elapsed.len() as f64);
        Some((row, *sum))
    });
    running.collect()
}

/// Restates an error about the `row`, counted from 1, that is `at` a line of a file.
pub(crate) fn explain(error: bda_hmm::Error, at: String, row: usize) -> Error {
    Error::from(error.relocated(|_| row, |column| column)).context(at)
}
