//! Rows as they arrive, in constant memory.

mod cells;
mod clock;
mod pace;

use std::fmt::Display;
use std::ops::Range;

pub use self::cells::CellReader;
pub use self::pace::{Past, StreamPace};
use crate::error::{Error, Result};
use crate::layout::{Head, Parser, Plan, Until};
use crate::source::Input;
use crate::table::{Batch, Index, Joiner, Times};
use crate::time::TimeFormat;
use crate::{Column, IndexColumns, Labels, ReadOptions, Source, Time, TimeScale, Transform};

/// A file whose header has arrived. The rows that come with its first decide how all are read.
pub struct Stream {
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
    /// The rows of empty cells that are steps only if a row follows them, and those that are now due.
    held_outages: usize,
    due_outages: usize,
    scale: TimeScale,
    /// The number of warnings that have been handed on.
    warned: usize,
}

/// The times of two consecutive rows of a sequence.
type Span = (Time, Time);

/// One row of a [`Stream`].
pub struct StreamRow<'a> {
    /// The values of the columns asked for.
    pub values: &'a mut [f64],
    /// Its label, under `--time`.
    pub time: Option<&'a str>,
    /// The name of its sequence, under `--sequence`.
    pub sequence: Option<&'a str>,
    /// Whether the next row has yet to arrive, so that answers should be flushed.
    pub is_latest: bool,
    row: usize,
    index: &'a Index,
    plan: &'a Plan,
}

impl Stream {
    /// Opens `source` to read numbers and known symbols, for a model that counts time on this `scale`.
    ///
    /// # Errors
    /// If it cannot be read, or lacks a column.
    pub fn open(
        source: impl Into<Source>,
        options: &ReadOptions,
        columns: &[Column],
        scale: TimeScale,
    ) -> Result<Self> {
        Self::new(Input::open(source.into(), options)?, options, columns, scale)
    }

    pub(crate) fn new(
        input: Input,
        options: &ReadOptions,
        columns: &[Column],
        scale: TimeScale,
    ) -> Result<Self> {
        let mut head = Head::read(input, options, columns, Until::Header)?;
        head.arrange(columns, scale)?;
        let IndexColumns { sequence, time, .. } = head.index_columns();
        let mut names = columns.iter().map(|column| &column.name).chain(&sequence).chain(&time);
        names.try_for_each(|name| head.source_of(name).map(drop))?;
        let (plan, batch, joiner, rows, runs_begun) = Default::default();
        let (values, columns) = (vec![0.0; columns.len()], columns.to_vec());
        Ok(Self {
            head,
            columns,
            plan,
            batch,
            joiner,
            rows,
            runs_begun,
            values,
            held_outages: 0,
            due_outages: 0,
            scale,
            warned: 0,
        })
    }

    /// What will count the time between its rows.
    ///
    /// # Errors
    /// If the options ask for another unit than the model's.
    #[doc(hidden)]
    pub fn pace(&self) -> Result<StreamPace> {
        Ok(StreamPace::new(self.scale, self.head.given.spacing()?))
    }

    /// The warnings that have arisen since the last call.
    pub fn warnings(&mut self) -> Vec<String> {
        let new = self.head.source.warnings.since(self.warned);
        self.warned += new.len();
        new
    }

    /// Whether the file has the column `name`.
    pub fn has(&self, name: &str) -> bool {
        self.head.source_of(name).is_ok()
    }

    /// Reads one more column, after the others. No row may have been read yet.
    ///
    /// # Errors
    /// If there is no such column.
    #[doc(hidden)]
    pub fn add_column(&mut self, column: Column) -> Result<()> {
        self.head.source_of(&column.name)?;
        self.columns.push(column);
        self.values.push(0.0);
        Ok(())
    }

    /// The columns of `--sequence` and `--time`.
    #[doc(hidden)]
    pub fn index_columns(&self) -> IndexColumns {
        let index = self.head.index_columns();
        let headings = self.head.layout.wide.as_ref().map(|_| crate::layout::WIDE[1].to_owned());
        IndexColumns { time: index.time.or(headings), ..index }
    }

    /// The next row, as soon as its line is whole.
    ///
    /// # Errors
    /// If it cannot be read.
    #[inline]
    pub fn next_row(&mut self) -> Result<Option<StreamRow<'_>>> {
        while self.rows.is_empty() {
            if !self.read_on()? {
                return Ok(None);
            }
        }
        let (row, index) = (self.rows.start, &self.batch.index);
        if self.due_outages > 0 {
            self.due_outages -= 1;
            self.values.fill(f64::NAN);
        } else {
            self.rows.start += 1;
            self.values
                .iter_mut()
                .zip(&self.batch.columns)
                .for_each(|(value, column)| *value = column.values[row]);
        }
        let next_run = index.runs.get(self.runs_begun);
        self.runs_begun += usize::from(next_run.is_some_and(|run| run.start as usize == row));
        let run = self.runs_begun.checked_sub(1).map(|run| index.runs[run]);
        Ok(self.plan.as_ref().map(|plan| StreamRow {
            values: &mut self.values,
            time: plan.time.and(labels(index)).map(|labels| labels.get(row)),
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
        batch.index.times.spell_out();
        let held =
            if plan.has_outages { batch.index.trailing_blanks.min(batch.index.len) } else { 0 };
        (self.rows, self.runs_begun) = (0..batch.index.len - held, 0);
        if !self.rows.is_empty() {
            self.due_outages = std::mem::take(&mut self.held_outages);
        }
        self.held_outages += held;
        Ok(true)
    }
}

/// The labels of the times of a stream, which are always spelt out.
fn labels(index: &Index) -> Option<&Labels> {
    if let Times::Text(labels) = &index.times { Some(labels) } else { None }
}

impl StreamRow<'_> {
    /// Transforms the columns that ask for it, in a row that comes so many `steps` after the last. The
    /// `transforms` are kept for the row's sequence, and start empty.
    fn transform(&mut self, transforms: &mut Vec<Option<Transform>>, steps: f64) -> Result<()> {
        if transforms.is_empty() {
            transforms.clone_from(&self.plan.transforms);
        }
        for (column, transform) in transforms.iter_mut().enumerate() {
            if let Some(transform) = transform {
                transform.cross(steps);
                let made = transform.apply(self.values[column]);
                self.values[column] =
                    made.ok_or_else(|| self.bad_value(column, transform.expected()))?;
            }
        }
        Ok(())
    }

    /// If it is the first of the rows that arrived together, each format that reads their times as
    /// running forwards, with up to `most` pairs of consecutive times.
    fn readings_ahead(&self, most: usize) -> Option<Vec<(TimeFormat, Vec<Span>)>> {
        self.time.filter(|_| self.row == 0)?;
        let labels: Vec<_> = labels(self.index)?.iter().take(most).collect();
        let sequence = |row: usize| {
            let run = self.index.runs.partition_point(|run| run.start as usize <= row);
            run.checked_sub(1).map(|run| self.index.runs[run].sequence)
        };
        let read = |format: TimeFormat| {
            let (mut latest, mut pairs) = (foldhash::HashMap::default(), Vec::new());
            for (row, label) in
                labels.iter().enumerate().filter(|(row, _)| !self.index.times.is_missing(*row))
            {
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
    fn came_alone(&self) -> bool {
        self.index.len == 1
    }

    /// Stands for the row so many before it, which arrived with it and starts with these `values`,
    /// so that a message can point there.
    #[doc(hidden)]
    pub fn go_back(&mut self, rows: usize, values: &[f64]) {
        self.row = self.row.saturating_sub(rows);
        self.values.copy_from_slice(&values[..self.values.len()]);
    }

    /// The file and line, to lead a message.
    pub fn at(&self) -> String {
        self.plan.at_line(self.index.line(self.row))
    }

    /// An error that names the file, line, column and value, and says what the value must be.
    #[doc(hidden)]
    pub fn bad_value(&self, column: usize, expected: impl Display) -> Error {
        let (line, value) = (self.index.line(self.row), self.values[column]);
        let symbol = match &self.plan.columns[column].1 {
            Parser::Known(symbols) => symbols.names().iter().nth(value as usize),
            _ => None,
        };
        self.plan.bad_value(line, column, value, symbol, &expected)
    }
}
