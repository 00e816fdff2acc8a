//! What is known of rows besides their values: their lines, times and sequences.

use crate::input::layout::{Labels, Symbols};

/// Consecutive rows of one sequence. The limit on values keeps both numbers small.
#[derive(Debug, Clone, Copy)]
pub(super) struct Run {
    pub(super) start: u32,
    pub(super) sequence: u32,
}

/// The index of consecutive rows, in the file's order.
#[derive(Debug, Default)]
pub(super) struct Index {
    pub(super) len: usize,
    pub(super) times: Labels,
    /// The names of the sequences, in order of appearance.
    pub(super) sequences: Symbols,
    pub(super) runs: Vec<Run>,
    /// The row and its line, wherever the line is not one more than that of the row before.
    jumps: Vec<(usize, usize)>,
    /// How many rows at the end came from blank lines.
    pub(super) trailing_blanks: usize,
}

impl Index {
    /// Forgets all rows, and keeps the room of those lists that may have an entry for each.
    pub(super) fn clear(&mut self) {
        let Self { mut times, mut runs, .. } = std::mem::take(self);
        times.truncate(0);
        runs.clear();
        (self.times, self.runs) = (times, runs);
    }

    /// Counts in `rows` that are on consecutive lines.
    #[inline]
    pub(super) fn add_rows(&mut self, first_line: usize, rows: usize) {
        self.note_line(self.len, first_line);
        self.len += rows;
    }

    pub(super) fn line(&self, row: usize) -> usize {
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
    pub(super) fn note_run(&mut self, start: usize, sequence: usize) {
        if self.runs.last().is_none_or(|run| run.sequence as usize != sequence) {
            self.runs.push(Run { start: start as u32, sequence: sequence as u32 });
        }
    }

    /// Adds the rows of `other`.
    pub(super) fn append(&mut self, other: &Self) {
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
    }

    /// Drops the blank rows at the end, which are not steps of a series.
    pub(super) fn trim(&mut self) {
        self.len -= std::mem::take(&mut self.trailing_blanks);
        self.times.truncate(self.times.len().min(self.len));
    }
}
