//! What is given of the rows that are yet to come.

use std::fmt::Display;
use std::ops::Range;

use bda_core::report::quoted;

use super::{Series, Upcoming};
use crate::error::{Error, Result, ensure, invalid};
use crate::{Column, ReadOptions, Reader, Source, Table, Time, TimeScale, Transform};

/// The future values of some columns.
#[derive(Debug)]
#[doc(hidden)]
pub struct Future {
    /// All that its source holds of them.
    pub table: Table,
    /// The place in the table of each column that was asked for, if the source has it.
    places: Vec<Option<usize>>,
    /// The row of the table for each step.
    steps: Vec<usize>,
    /// Whether their times chose them.
    is_aligned: bool,
}

impl Future {
    /// Reads `columns` with the `options` of the data, for a model that counts time on this `scale`. The source
    /// may lack those that are not `needed`. If the rows follow some `data`, those of other sequences than
    /// their last are left out.
    ///
    /// # Errors
    /// As [`Reader::load_series`].
    pub fn read(
        source: Source,
        options: &ReadOptions,
        scale: TimeScale,
        data: Option<&Series>,
        columns: &[Column],
        needed: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let wanted = Vec::from_iter(
            (0..columns.len()).filter(|place| needed(*place)).map(|place| columns[place].clone()),
        );
        let mut options = options.beside_data();
        if let Some(Series { table, .. }) = data {
            options.usual_dates = table.date_parts();
            options.remembered.sequence =
                table.index_columns().sequence.or(options.remembered.sequence);
        }
        let reader = Reader::open(source, &options, &wanted)?;
        let has_any = columns.iter().any(|column| reader.has(&column.name));
        let mut read = Vec::new();
        let place = |(place, column): (usize, &Column)| {
            (needed(place) || !has_any || reader.has(&column.name)).then(|| {
                read.push(column.clone());
                read.len() - 1
            })
        };
        let places = columns.iter().enumerate().map(place).collect();
        // Only a lag or a difference cares about the holes between the rows.
        let has_memory =
            |column: &Column| Transform::parse(&column.name).is_some_and(|made| made.memory() > 0);
        let has_holes =
            data.is_none() && matches!(scale, TimeScale::Steps(_)) && read.iter().any(has_memory);
        let table =
            reader.load_series(&read, if has_holes { scale } else { TimeScale::Ignored })?.table;
        let steps =
            data.map_or(Ok(0..table.len()), |data| rows_following(&table, &data.table))?.collect();
        Ok(Self { steps, table, places, is_aligned: false })
    }

    /// Its rows that have times later than `last`, unless their times do not compare with that.
    fn later_than(&self, last: Option<Time>) -> Option<Vec<(usize, Time)>> {
        let last = last?;
        let time = |row| Some((row, self.table.instant(row).filter(|time| time.is_like(last))?));
        let mut all: Vec<_> = self.steps.iter().copied().map(time).collect::<Option<_>>()?;
        all.retain(|(_, time)| time.since(last) > 0.0);
        Some(all)
    }

    /// The number of its rows that come after the `data`.
    pub fn rows_after(&self, data: &Series) -> usize {
        let last = data.table.instant(data.table.len() - 1);
        self.later_than(last).map_or(self.steps.len(), |rows| rows.len().max(1))
    }

    /// If it has times, keeps the row for each of the times `ahead` of the `data`. Where there may be
    /// holidays, or no times are known ahead, its rows after the data are the steps.
    ///
    /// # Errors
    /// If it has no row for a step.
    pub fn align(&mut self, data: &Series, ahead: Option<&[Upcoming]>) -> Result<()> {
        let last = data.table.instant(data.table.len() - 1);
        let Some((last, later)) = last.zip(self.later_than(last)) else { return Ok(()) };
        let Some(ahead) = ahead else {
            self.is_aligned = !later.is_empty();
            self.steps.retain(|row| later.first().is_none_or(|(first, _)| row >= first));
            return Ok(());
        };
        let holidays = data.has_holidays();
        let tolerance = ahead.first().map_or(0.0, |first| 0.25 * first.time.since(last));
        let row_at = |(step, Upcoming { time, label }): (usize, &Upcoming)| {
            let place = if holidays {
                step
            } else {
                later.partition_point(|own| own.1.since(*time) < -tolerance)
            };
            let found = later.get(place).filter(|own| holidays || own.1.since(*time) <= tolerance);
            let absent = || {
                invalid!(
                    "{} has no row for {label}, which is step {} of the forecast",
                    self.table.file(),
                    step + 1
                )
            };
            found.map(|own| own.0).ok_or_else(absent)
        };
        self.steps = ahead.iter().enumerate().map(row_at).collect::<Result<_>>()?;
        self.is_aligned = true;
        Ok(())
    }

    /// Leaves out the first rows of each sequence, which serve only to start the lags and differences.
    pub fn skip_memory(&mut self) {
        let memory =
            self.table.originals().iter().map(|original| original.transform.memory()).max();
        self.steps = self.table.ranges().flat_map(|rows| rows.skip(memory.unwrap_or(0))).collect();
    }

    /// The number of steps that it has values for.
    pub fn steps(&self) -> usize {
        self.steps.len()
    }

    /// The times of the steps as it spells them, once they are aligned.
    pub fn times(&self) -> Option<Vec<String>> {
        self.steps
            .iter()
            .map(|row| self.table.time(*row).filter(|_| self.is_aligned).map(String::from))
            .collect()
    }

    /// The value of a `column` at each step, if the source has it.
    pub fn values(&self, column: usize) -> Option<Vec<f64>> {
        Some(self.at_steps(self.table.column(self.places[column]?)))
    }

    /// The same before its transform, if it has one.
    pub fn originals(&self, column: usize) -> Option<Vec<f64>> {
        let original =
            self.table.originals().iter().find(|each| Some(each.column) == self.places[column])?;
        Some(self.at_steps(&original.values))
    }

    fn at_steps(&self, values: &[f64]) -> Vec<f64> {
        self.steps.iter().map(|row| values[*row]).collect()
    }

    /// The error for the value of a `column` at a `step`, if that came from the source.
    pub fn bad_value(&self, step: usize, column: usize, expected: impl Display) -> Option<Error> {
        Some(self.table.bad_value(*self.steps.get(step)?, (*self.places.get(column)?)?, expected))
    }
}

/// The rows of `future` that belong to the last sequence of `data`.
fn rows_following(future: &Table, data: &Table) -> Result<Range<usize>> {
    let Some(names) = future.sequence_names() else { return Ok(0..future.len()) };
    let Some(last) = data.sequence_names().and_then(|names| names.iter().last()) else {
        ensure!(
            future.lengths().len() == 1,
            "{} has several sequences, and the data do not say which they are",
            future.file()
        );
        return Ok(0..future.len());
    };
    let found = names.iter().zip(future.ranges()).find(|(name, _)| *name == last);
    found.map(|(_, rows)| rows).ok_or_else(|| {
        invalid!(
            "{} has no rows for {}, the last sequence, which the forecast follows",
            future.file(),
            quoted(last)
        )
    })
}
