//! The values of consecutive rows, and joining such batches.

use super::labels::Labels;
use super::symbols::Symbols;

/// The line of each row, stored only where it is not one more than the line before.
#[derive(Debug, Default)]
pub(super) struct Lines(Vec<(usize, usize)>);

impl Lines {
    #[inline]
    pub(super) fn push(&mut self, row: usize, line: usize) {
        if self.0.last().is_none_or(|(first_row, first_line)| line + first_row != row + first_line)
        {
            self.0.push((row, line));
        }
    }

    pub(super) fn of(&self, row: usize) -> usize {
        let (first_row, first_line) =
            self.0[self.0.partition_point(|(first, _)| *first <= row) - 1];
        first_line + row - first_row
    }
}

/// The values of consecutive rows, in the file's order.
#[derive(Debug, Default)]
pub(super) struct Batch {
    pub(super) len: usize,
    pub(super) values: Vec<Vec<f64>>,
    /// For each column of open symbols, those that its values index.
    pub(super) symbols: Vec<Symbols>,
    pub(super) times: Labels,
    /// The name and the first row of each run of rows from one sequence.
    pub(super) run_names: Labels,
    pub(super) run_starts: Vec<usize>,
    pub(super) lines: Lines,
    /// The first row that came from a blank line, and how many such rows end the batch.
    pub(super) first_blank: Option<usize>,
    pub(super) trailing_blanks: usize,
    /// The first line of each kind that was left out although it looks like a row, and that kind.
    pub(super) left_out: Vec<(usize, &'static str)>,
}

impl Batch {
    pub(super) fn new(width: usize) -> Self {
        let symbols = vec![Symbols::default(); width];
        Self { values: vec![Vec::new(); width], symbols, ..Self::default() }
    }

    /// Adds the rows of `other`, whose line numbers are short by `line_offset`.
    pub(super) fn append(&mut self, other: &Self, line_offset: usize) {
        for (column, values) in self.values.iter_mut().enumerate() {
            let symbols = &mut self.symbols[column];
            let places: Vec<_> =
                other.symbols[column].names().iter().map(|name| symbols.intern(name)).collect();
            let start = values.len();
            values.extend_from_slice(&other.values[column]);
            renumber(&mut values[start..], &places);
        }
        self.times.extend(other.times.iter());
        for (name, start) in other.run_names.iter().zip(&other.run_starts) {
            self.continue_run(name, self.len + start);
        }
        for (row, line) in &other.lines.0 {
            self.lines.push(self.len + row, line + line_offset);
        }
        self.first_blank = self.first_blank.or(other.first_blank.map(|row| self.len + row));
        let all_blank = other.trailing_blanks == other.len;
        self.trailing_blanks =
            other.trailing_blanks + if all_blank { self.trailing_blanks } else { 0 };
        other.left_out.iter().for_each(|(line, what)| self.leave_out(line + line_offset, what));
        self.len += other.len;
    }

    /// Drops the blank rows at the end, which are not steps of a series.
    pub(super) fn trim(&mut self) {
        self.len -= std::mem::take(&mut self.trailing_blanks);
        self.values.iter_mut().for_each(|values| values.truncate(self.len));
        self.times.truncate(self.times.len().min(self.len));
        self.first_blank = self.first_blank.filter(|row| *row < self.len);
    }

    pub(super) fn leave_out(&mut self, line: usize, what: &'static str) {
        if self.left_out.iter().all(|(_, known)| *known != what) {
            self.left_out.push((line, what));
        }
    }

    pub(super) fn continue_run(&mut self, name: &str, row: usize) {
        if self.run_names.last() != Some(name) {
            self.run_names.push(name);
            self.run_starts.push(row);
        }
    }
}

/// Replaces each symbol's index with its entry in `places`. Numbers have no places.
pub(super) fn renumber(values: &mut [f64], places: &[usize]) {
    if places.iter().enumerate().any(|(index, place)| index != *place) {
        for value in values.iter_mut().filter(|value| !value.is_nan()) {
            *value = places[*value as usize] as f64;
        }
    }
}
