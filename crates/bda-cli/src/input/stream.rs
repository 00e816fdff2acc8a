//! Rows as they arrive, in constant memory.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Error, Result, ensure};
use bda_hmm::model::IndexColumns;

use super::batch::Batch;
use super::cell;
use super::column::{Column, Kind};
use super::index::Index;
use super::layout::Layout;
use super::options::ReadOptions;
use super::plan::{Parser, Plan};
use super::sample::{self, SAMPLE_ROWS};
use super::text::{BLOCK_BYTES, Text};
use crate::limits;

/// A file whose header has arrived. It never waits for one line to make sense of another.
pub(crate) struct Stream {
    text: Text,
    plan: Plan,
    block: Vec<u8>,
    batch: Batch,
    /// The rows of the batch that are yet to be handed on, and the number of its runs begun.
    rows: Range<usize>,
    runs_begun: usize,
    /// The line of a blank row that is an error if any row follows it.
    held_blank: Option<usize>,
    values: Vec<f64>,
}

/// One row of a [`Stream`].
pub(crate) struct StreamRow<'a> {
    /// The values of the columns asked for.
    pub(crate) values: &'a [f64],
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
        Self::new(Text::open(path, options)?, options, columns)
    }

    pub(super) fn new(mut text: Text, options: &ReadOptions, columns: &[Column]) -> Result<Self> {
        const MOST_TITLES: usize = 100;
        let mut wanted: Vec<&str> = Vec::new();
        for column in columns {
            if !wanted.contains(&column.name.as_str()) {
                wanted.push(&column.name);
            }
        }
        let is_symbol = |text: &str| {
            let holds = |kind: &Kind| matches!(kind, Kind::Known(names) if names.iter().any(|name| name == text));
            columns.iter().any(|column| holds(&column.kind))
        };
        let is_value = |text: &str| cell::is_number(text) || text == "NA" || is_symbol(text);
        let mut head = Vec::new();
        let layout = loop {
            let lines = memchr::memchr2_iter(b'\n', b'\r', &head).count();
            let has_room = lines < 2 * MOST_TITLES && head.len() < BLOCK_BYTES;
            if !has_room || text.has_ended() {
                // No line has the names. The layout that the lines suggest shows which is lacking.
                break Layout::detect(&head, options, &wanted).map(|(layout, _)| layout);
            }
            text.append_block(&mut head, 1)?;
            if let Some(layout) = Layout::of_stream(&head, options, &wanted, is_value).transpose() {
                break layout;
            }
        };
        let layout = layout.with_context(|| text.name.clone())?;
        let options = &options.resolved(|name| layout.position(name).is_ok());
        let (start, line) = layout.start;
        let mut plan = Plan::new(&text.name, layout, &[], columns, options)?;
        // Rows that are already here may raise a doubt, but never decide how others are read.
        let delimiter = plan.layout.delimiter;
        let rows = sample::rows(&head[start..], delimiter, SAMPLE_ROWS);
        for (place, parser) in &mut plan.columns {
            if let Parser::Number(format) = parser {
                let judged = sample::number_format(&rows, *place, delimiter, options.decimal);
                format.doubts_point = judged.doubts_point;
            }
        }
        let mut stream = Self {
            text,
            plan,
            block: head.split_off(start),
            batch: Batch::default(),
            rows: 0..0,
            runs_begun: 0,
            held_blank: None,
            values: vec![0.0; columns.len()],
        };
        stream.parse(line);
        Ok(stream)
    }

    /// The columns of `--sequence` and `--time`.
    pub(crate) fn index_columns(&self) -> IndexColumns {
        self.plan.index_columns()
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
        self.values.iter_mut().zip(columns).for_each(|(value, column)| *value = column[row]);
        let next_run = index.runs.get(self.runs_begun);
        self.runs_begun += usize::from(next_run.is_some_and(|run| run.start as usize == row));
        let run = self.runs_begun.checked_sub(1).map(|run| index.runs[run]);
        Ok(Some(StreamRow {
            values: &self.values,
            time: self.plan.time.map(|_| index.times.get(row)),
            sequence: run.map(|run| index.sequences.names().get(run.sequence as usize)),
            is_latest: self.rows.is_empty(),
            row,
            index,
            plan: &self.plan,
        }))
    }

    /// Waits for more lines, and says whether there are any.
    fn read_on(&mut self) -> Result<bool> {
        let Batch { fault, unfinished, next_line, .. } = &mut self.batch;
        if let Some(fault) = fault.take() {
            return Err(fault);
        }
        if self.text.has_ended() {
            ensure!(unfinished.is_empty(), self.plan.unclosed_quote(*next_line));
            return Ok(false);
        }
        self.text.read_block(&mut self.block, 1)?;
        if !unfinished.is_empty() {
            unfinished.extend(&self.block);
            if !self.block.contains(&b'"') && unfinished.len() <= limits::LINE_BYTES {
                return Ok(true);
            }
            self.block = std::mem::take(unfinished);
        }
        self.parse(self.batch.next_line);
        Ok(true)
    }

    fn parse(&mut self, line: usize) {
        self.batch.parse(&self.plan, &self.block, line);
        let index = &self.batch.index;
        self.plan.warn_of(&index.left_out);
        (self.rows, self.runs_begun) = (0..index.len, 0);
        if self.plan.blank_rows.is_none() {
            let before_blank = index.first_blank.unwrap_or(index.len);
            self.rows.end = if self.held_blank.is_some() { 0 } else { before_blank };
            self.held_blank = self.held_blank.or(index.first_blank.map(|row| index.line(row)));
            let is_followed = self.rows.end < index.len - index.trailing_blanks;
            if let Some(line) = self.held_blank.filter(|_| is_followed) {
                self.batch.fault = Some(self.plan.ambiguous_blank(line));
            }
        }
    }
}

impl StreamRow<'_> {
    /// The file and line, to lead a message.
    pub(crate) fn at(&self) -> String {
        self.plan.at_line(self.index.line(self.row))
    }

    /// The same, with the column of any `--time`.
    pub(super) fn at_time(&self) -> String {
        let line = self.index.line(self.row);
        self.plan.time.map_or_else(|| self.at(), |place| self.plan.at_cell(line, place))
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
