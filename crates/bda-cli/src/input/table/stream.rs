//! Rows as they arrive, in constant memory.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use anyhow::{Error, Result, bail};
use bda_model::{IndexColumns, Transform};

use super::batch::{Batch, Joiner};
use super::index::Index;
use crate::failure::quoted;
use crate::input::layout::{Column, Head, Parser, Plan, Time, TimeFormat, Until, Wanted};
use crate::input::options::ReadOptions;
use crate::input::source::Source;

/// A file whose header has arrived. The rows that come with its first decide how all are read.
pub(crate) struct Stream {
    head: Head,
    columns: Vec<Column>,
    /// `None` until a row is asked for.
    plan: Option<Plan>,
    batch: Batch,
    joiner: Joiner,
    /// The rows of the batch that are yet to be handed on, and the number of its runs begun.
    rows: Range<usize>,
    runs_begun: usize,
    values: Vec<f64>,
}

/// The times of two consecutive rows of a sequence.
type Span = (Time, Time);

/// One row of a [`Stream`].
pub(crate) struct StreamRow<'a> {
    /// The values of the columns asked for.
    pub(crate) values: &'a mut [f64],
    /// Its label, under `--time`.
    pub(crate) time: Option<&'a str>,
    /// The name of its sequence, under `--sequence`.
    pub(crate) sequence: Option<&'a str>,
    /// Whether the next row has yet to arrive, so that answers should be flushed.
    pub(crate) is_latest: bool,
    row: usize,
    index: &'a Index,
    plan: &'a Plan,
}

impl Stream {
    /// Opens `path`, or standard input for `-`, to read numbers and known symbols.
    pub(crate) fn open(path: &Path, options: &ReadOptions, columns: &[Column]) -> Result<Self> {
        Self::new(Source::open(path, options)?, options, columns)
    }

    pub(in crate::input) fn new(
        source: Source,
        options: &ReadOptions,
        columns: &[Column],
    ) -> Result<Self> {
        let mut head = Head::read(source, options, Wanted::of(columns), Until::Header)?;
        head.follow_falling_dates();
        let IndexColumns { sequence, time, .. } = head.index_columns();
        let mut names = columns.iter().map(|column| &column.name).chain(&sequence).chain(&time);
        names.try_for_each(|name| head.source_of(name).map(drop))?;
        let (plan, batch, joiner, rows, runs_begun) = Default::default();
        let (values, columns) = (vec![0.0; columns.len()], columns.to_vec());
        Ok(Self { head, columns, plan, batch, joiner, rows, runs_begun, values })
    }

    /// Whether the file has the column `name`.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.head.source_of(name).is_ok()
    }

    /// Reads one more column, after the others. No row may have been read yet.
    pub(crate) fn add_column(&mut self, column: Column) -> Result<()> {
        self.head.source_of(&column.name)?;
        self.columns.push(column);
        self.values.push(0.0);
        Ok(())
    }

    /// The columns of `--sequence` and `--time`.
    pub(crate) fn index_columns(&self) -> IndexColumns {
        self.head.index_columns()
    }

    /// The next row, as soon as its line is whole.
    #[inline]
    pub(crate) fn next_row(&mut self) -> Result<Option<StreamRow<'_>>> {
        let row = loop {
            match self.rows.next() {
                Some(row) => break row,
                None if self.read_on()? => {}
                None => return Ok(None),
            }
        };
        let (columns, index) = (&self.batch.columns, &self.batch.index);
        self.values.iter_mut().zip(columns).for_each(|(value, column)| *value = column.values[row]);
        let next_run = index.runs.get(self.runs_begun);
        self.runs_begun += usize::from(next_run.is_some_and(|run| run.start as usize == row));
        let run = self.runs_begun.checked_sub(1).map(|run| index.runs[run]);
        Ok(self.plan.as_ref().map(|plan| StreamRow {
            values: &mut self.values,
            time: plan.time.map(|_| index.times.get(row)),
            sequence: run.map(|run| index.sequences.names().get(run.sequence as usize)),
            is_latest: self.rows.is_empty(),
            row,
            index,
            plan,
        }))
    }

    /// Waits for another block, and says whether there is one.
    fn read_on(&mut self) -> Result<bool> {
        let Self { head, batch, joiner, .. } = self;
        batch.fault.take().map_or(Ok(()), Err)?;
        let plan = match &mut self.plan {
            Some(plan) if !head.more => return joiner.finish(plan).map(|()| false),
            Some(plan) => {
                head.more = head.source.next(&mut batch.block, 1)?;
                plan
            }
            unplanned => {
                head.read_on(Until::FirstRow)?;
                let plan = Plan::new(head, &self.columns, true)?;
                batch.block = std::mem::take(&mut head.block);
                unplanned.insert(plan)
            }
        };
        batch.read(plan);
        joiner.join(plan, batch)?;
        joiner.require_no_sentinel(plan)?;
        (self.rows, self.runs_begun) = (0..batch.index.len, 0);
        Ok(true)
    }
}

impl StreamRow<'_> {
    /// Transforms the columns that ask for it. `own` is kept for the row's sequence, and starts empty.
    pub(crate) fn transform(&mut self, own: &mut Vec<Option<Transform>>) -> Result<()> {
        if own.is_empty() {
            own.clone_from(&self.plan.transforms);
        }
        for (column, transform) in own.iter_mut().enumerate() {
            if let Some(made) =
                transform.as_mut().map(|transform| transform.apply(self.values[column]))
            {
                self.values[column] =
                    made.ok_or_else(|| self.bad_value(column, Transform::EXPECTED))?;
            }
        }
        Ok(())
    }

    /// If it is the first of the rows that arrived together, each format that reads their times as
    /// running forwards, with up to `most` pairs of consecutive times.
    pub(crate) fn readings_ahead(&self, most: usize) -> Option<Vec<(TimeFormat, Vec<Span>)>> {
        self.time.filter(|_| self.row == 0)?;
        let labels: Vec<_> = self.index.times.iter().take(most).collect();
        let sequence = |row: usize| {
            let run = self.index.runs.partition_point(|run| run.start as usize <= row);
            run.checked_sub(1).map(|run| self.index.runs[run].sequence)
        };
        let read = |format: TimeFormat| {
            let (mut latest, mut pairs) = (foldhash::HashMap::default(), Vec::new());
            for (row, label) in labels.iter().enumerate() {
                let time = format.read(label)?;
                pairs.extend(latest.insert(sequence(row), time).map(|earlier| (earlier, time)));
            }
            pairs.iter().all(|(earlier, later)| later.follows(*earlier)).then_some((format, pairs))
        };
        Some(
            TimeFormat::candidates(&labels, self.plan.date_order)
                .into_iter()
                .filter_map(read)
                .collect(),
        )
    }

    /// Whether no other row arrived with it.
    pub(crate) fn came_alone(&self) -> bool {
        self.index.len == 1
    }

    /// Stands for the row so many before it, which arrived with it and starts with these `values`,
    /// so that a message can point there.
    pub(crate) fn go_back(&mut self, rows: usize, values: &[f64]) {
        self.row -= rows;
        self.values.copy_from_slice(&values[..self.values.len()]);
    }

    /// The file and line, to lead a message.
    pub(crate) fn at(&self) -> String {
        self.plan.at_line(self.index.line(self.row))
    }

    /// An error that names the file, line, column and value, and says what the value must be.
    pub(crate) fn bad_value(&self, column: usize, expected: impl Display) -> Error {
        let (line, value) = (self.index.line(self.row), self.values[column]);
        let symbol = match &self.plan.columns[column].1 {
            Parser::Known(symbols) => symbols.names().iter().nth(value as usize),
            _ => None,
        };
        self.plan.bad_value(line, column, value, symbol, &expected)
    }
}

/// The latest time of one sequence in a stream, which cannot be put in order afterwards.
#[derive(Debug, Default)]
pub(crate) struct Clock {
    /// The latest time and any before it, under each format that has read the labels so far as
    /// running forwards.
    readings: Vec<(TimeFormat, Time, Option<Time>)>,
}

impl Clock {
    /// Whether the latest label was read as a time.
    pub(crate) fn is_running(&self) -> bool {
        !self.readings.is_empty()
    }

    /// Whether `format` has read all its times as running forwards.
    pub(crate) fn allows(&self, format: TimeFormat) -> bool {
        self.readings.iter().any(|(own, ..)| *own == format)
    }

    /// The last two times, as the `preferred` format reads them if it does.
    pub(crate) fn interval(&self, preferred: Option<TimeFormat>) -> Option<Span> {
        let reading = self.readings.iter().find(|(format, ..)| Some(*format) == preferred);
        let &(_, latest, before) = reading.or(self.readings.first())?;
        Some((before?, latest))
    }

    /// Moves on to the time of `row`, and refuses one that runs backwards.
    pub(crate) fn advance(&mut self, row: &StreamRow) -> Result<()> {
        let (Some(label), Some(place)) = (row.time, row.plan.time) else { return Ok(()) };
        if self.readings.is_empty() {
            let formats = TimeFormat::candidates(&[label], row.plan.date_order).into_iter();
            self.readings
                .extend(formats.filter_map(|format| Some((format, format.read(label)?, None))));
            return Ok(());
        }
        let mut runs_backwards = false;
        self.readings.retain_mut(|(format, latest, before)| {
            let Some(time) = format.read(label) else { return false };
            let follows = time.follows(*before.insert(std::mem::replace(latest, time)));
            runs_backwards |= !follows && !format.is_far_fetched(label);
            follows
        });
        if runs_backwards && self.readings.is_empty() {
            bail!(
                "{}: {} is earlier than the row before, and a stream cannot be reordered; \
                 put the rows oldest first, or pass --time '' to take them as they come",
                row.plan.at_cell(row.index.line(row.row), place),
                quoted(label)
            );
        }
        Ok(())
    }
}
