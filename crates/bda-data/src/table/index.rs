//! What is known of rows besides their values: their lines, times and sequences.

use std::borrow::Cow;

use crate::layout::{Among, Labels, Symbols, is_missing};
use crate::time::{Counted, NO_COUNT, Time, TimeFormat};

/// Consecutive rows of one sequence. The limit on values keeps both numbers small.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Run {
    pub(crate) start: u32,
    pub(crate) sequence: u32,
}

/// The index of consecutive rows, in the file's order.
#[derive(Debug, Default)]
pub(crate) struct Index {
    pub(crate) len: usize,
    pub(crate) times: Times,
    /// The names of the sequences, in order of appearance.
    pub(crate) sequences: Symbols,
    pub(crate) runs: Vec<Run>,
    /// The row and its line, wherever the line is not one more than that of the row before.
    jumps: Vec<(usize, usize)>,
    /// How many rows at the end came from blank lines.
    pub(crate) trailing_blanks: usize,
    /// Under `--wide`, the rows that the source has.
    pub(crate) wide_rows: usize,
}

impl Index {
    /// Forgets all rows, and keeps the room of those lists that may have an entry for each.
    pub(crate) fn clear(&mut self) {
        let Self { mut times, mut runs, .. } = std::mem::take(self);
        times.truncate(0);
        runs.clear();
        (self.times, self.runs) = (times, runs);
    }

    /// Counts in `rows` that are on consecutive lines.
    #[inline]
    pub(crate) fn add_rows(&mut self, first_line: usize, rows: usize) {
        self.note_line(self.len, first_line);
        self.len += rows;
    }

    pub(crate) fn line(&self, row: usize) -> usize {
        let jump = self.jumps.partition_point(|(first, _)| *first <= row) - 1;
        let (first_row, first_line) = self.jumps[jump];
        first_line + row - first_row
    }

    #[inline]
    fn note_line(&mut self, row: usize, line: usize) {
        let jumps = |(first_row, first_line): &(usize, usize)| line + first_row != row + first_line;
        if self.jumps.last().is_none_or(jumps) {
            self.jumps.push((row, line));
        }
    }

    /// Says that the rows from `start` on belong to `sequence`.
    #[inline]
    pub(crate) fn note_run(&mut self, start: usize, sequence: usize) {
        if self.runs.last().is_none_or(|run| run.sequence as usize != sequence) {
            self.runs.push(Run { start: start as u32, sequence: sequence as u32 });
        }
    }

    /// Adds the rows of `other`.
    pub(crate) fn append(&mut self, other: &Self) {
        self.times.append(&other.times);
        let names = other.sequences.names().iter();
        let sequences: Vec<_> = names.map(|name| self.sequences.intern(name)).collect();
        for run in &other.runs {
            self.note_run(self.len + run.start as usize, sequences[run.sequence as usize]);
        }
        for (row, line) in &other.jumps {
            self.note_line(self.len + row, *line);
        }
        let all_blank = other.trailing_blanks == other.len;
        self.trailing_blanks =
            other.trailing_blanks + if all_blank { self.trailing_blanks } else { 0 };
        self.len += other.len;
        self.wide_rows += other.wide_rows;
    }

    /// Drops the blank rows at the end, which are not steps of a series.
    pub(crate) fn trim(&mut self) {
        self.len -= std::mem::take(&mut self.trailing_blanks);
        self.times.truncate(self.len);
    }
}

/// The time of each row.
#[derive(Debug, Clone)]
pub(crate) enum Times {
    Text(Labels),
    Counted(Vec<i64>, Counted),
}

impl Default for Times {
    fn default() -> Self {
        Self::Text(Labels::default())
    }
}

impl Times {
    #[inline]
    pub(crate) fn label(&self, row: usize) -> Cow<'_, str> {
        match self {
            Self::Text(labels) => labels.get(row).into(),
            Self::Counted(counts, counted) => counted.label(counts[row]).into(),
        }
    }

    pub(crate) fn is_missing(&self, row: usize) -> bool {
        match self {
            Self::Text(labels) => is_missing(labels.get(row), Among::Symbols),
            Self::Counted(counts, _) => counts[row] == NO_COUNT,
        }
    }

    /// The time of a row, if `format` reads it.
    #[inline]
    pub(crate) fn read(&self, row: usize, format: TimeFormat) -> Option<Time> {
        match self {
            Self::Text(labels) => format.read(labels.get(row)),
            Self::Counted(counts, counted) => counted.time(counts[row]),
        }
    }

    /// Their labels, which they are from now on.
    pub(crate) fn spell_out(&mut self) -> &mut Labels {
        if let Self::Counted(counts, counted) = self {
            let mut labels = Labels::default();
            for count in counts {
                match counted {
                    Counted::Units if *count != NO_COUNT => {
                        labels.push(itoa::Buffer::new().format(*count))
                    }
                    _ => labels.push(&counted.label(*count)),
                }
            }
            *self = Self::Text(labels);
        }
        let Self::Text(labels) = self else { unreachable!("they have just been spelt") };
        labels
    }

    fn truncate(&mut self, len: usize) {
        match self {
            Self::Text(labels) => labels.truncate(labels.len().min(len)),
            Self::Counted(counts, _) => counts.truncate(len),
        }
    }

    /// The files of a folder may count their times differently, and then meet as text.
    fn append(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Text(labels), Self::Text(more)) => labels.append(more),
            (Self::Text(labels), _) if labels.is_empty() => self.clone_from(other),
            (Self::Counted(counts, own), Self::Counted(more, counted)) if own == counted => {
                counts.extend(more)
            }
            _ => self.spell_out().append(other.clone().spell_out()),
        }
    }
}
