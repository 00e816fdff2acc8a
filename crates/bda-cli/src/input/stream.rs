//! Rows as they arrive, in constant memory.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Error, Result, bail};

use super::batch::Batch;
use super::cell;
use super::column::{Column, Kind, Parser, Plan};
use super::layout::Layout;
use super::options::ReadOptions;
use super::parse::{Parsed, unclosed_quote};
use super::text::{BLOCK_BYTES, Text};
use super::time::{FORMATS, TimeFormat};
use crate::failure::quoted;

/// A file whose header has arrived. It never waits for one line to make sense of another.
pub(crate) struct Stream {
    text: Text,
    plan: Plan,
    /// Text that has been read but not parsed, and its first line.
    pending: Vec<u8>,
    line: usize,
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
    line: usize,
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
            let Some(block) = has_room.then(|| text.block(1)).transpose()?.flatten() else {
                // No line has the names. The layout that the lines suggest shows which is lacking.
                break Layout::detect(&head, options, &wanted).map(|(layout, _)| layout);
            };
            head.extend(block);
            if let Some(layout) = Layout::of_stream(&head, options, &wanted, is_value).transpose() {
                break layout;
            }
        };
        let layout = layout.with_context(|| text.name.clone())?;
        let (start, line) = layout.start;
        let plan = Plan::new(&text.name, layout, &[], columns, options)?;
        Ok(Self { text, plan, pending: head.split_off(start), line })
    }

    /// Calls `visit` with each row, as soon as its line is whole.
    pub(crate) fn for_each(
        mut self,
        mut visit: impl FnMut(&StreamRow) -> Result<()>,
    ) -> Result<()> {
        let mut held_blank = None;
        loop {
            let Parsed { mut batch, next_line, unfinished, fault } =
                Parsed::new(&self.plan, &self.pending, self.line);
            self.plan.warn_of(&batch.left_out);
            if self.plan.blank_rows.is_none() {
                // A blank row is an error only once a row follows it.
                let rows = batch.len - batch.trailing_blanks;
                let clear =
                    if held_blank.is_some() { 0 } else { batch.first_blank.unwrap_or(rows) };
                held_blank = held_blank.or(batch.first_blank.map(|row| batch.lines.of(row)));
                batch.len = clear;
                self.visit_batch(&batch, &mut visit)?;
                if let Some(line) = held_blank.filter(|_| clear < rows) {
                    return Err(self.plan.ambiguous_blank(line));
                }
            } else {
                self.visit_batch(&batch, &mut visit)?;
            }
            if let Some(fault) = fault {
                return Err(fault);
            }
            (self.pending, self.line) = (unfinished, next_line);
            match self.text.block(1)? {
                Some(block) => self.pending.extend(block),
                None if self.pending.is_empty() => return Ok(()),
                None => return Err(unclosed_quote(&self.plan, self.line)),
            }
        }
    }

    fn visit_batch(
        &self,
        batch: &Batch,
        visit: &mut impl FnMut(&StreamRow) -> Result<()>,
    ) -> Result<()> {
        let mut values = vec![0.0; batch.values.len()];
        let mut runs_begun = 0;
        for row in 0..batch.len {
            values.iter_mut().zip(&batch.values).for_each(|(value, column)| *value = column[row]);
            runs_begun += usize::from(batch.run_starts.get(runs_begun) == Some(&row));
            visit(&StreamRow {
                values: &values,
                time: self.plan.time.map(|_| batch.times.get(row)),
                sequence: runs_begun.checked_sub(1).map(|run| batch.run_names.get(run)),
                is_latest: row + 1 == batch.len,
                line: batch.lines.of(row),
                plan: &self.plan,
            })?;
        }
        Ok(())
    }
}

impl StreamRow<'_> {
    /// The file and line, to lead a message.
    pub(crate) fn at(&self) -> String {
        self.plan.at_line(self.line)
    }

    /// An error that names the file, line, column and value, and says what the value must be.
    pub(crate) fn bad_value(&self, column: usize, expected: impl Display) -> Error {
        let symbols = match &self.plan.columns[column].1 {
            Parser::Known(symbols) => Some(symbols.names()),
            _ => None,
        };
        self.plan.bad_value(self.line, column, self.values[column], symbols, &expected)
    }
}

/// The latest time of one sequence in a stream, which cannot be put in order afterwards.
#[derive(Debug, Default)]
pub(crate) struct Clock {
    /// The latest key under each format that has read the times so far as running forwards.
    readings: Vec<(TimeFormat, f64)>,
}

impl Clock {
    /// Moves on to the time of `row`, and refuses one that runs backwards.
    pub(crate) fn advance(&mut self, row: &StreamRow) -> Result<()> {
        let (Some(time), Some(place)) = (row.time, row.plan.time) else { return Ok(()) };
        if self.readings.is_empty() {
            self.readings
                .extend(FORMATS.iter().filter_map(|format| Some((*format, format.key(time)?))));
            return Ok(());
        }
        let mut runs_backwards = false;
        self.readings.retain_mut(|(format, latest)| {
            let Some(key) = format.key(time) else { return false };
            runs_backwards |= key < *latest;
            key >= std::mem::replace(latest, key)
        });
        if runs_backwards && self.readings.is_empty() {
            bail!(
                "{}: {} is earlier than the row before, and a stream cannot be reordered; \
                 put the rows oldest first",
                row.plan.at_cell(row.line, place),
                quoted(time)
            );
        }
        Ok(())
    }
}
