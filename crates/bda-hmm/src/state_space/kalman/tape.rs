//! The filter's results, played back from the last row to the first.
//!
//! Only one chunk of rows is on the tape at a time. A first pass notes where the filter stood at
//! the start of each chunk, and each is then filtered again while it is needed.

use std::ops::Range;

use bda_core::Rows;

use super::covariance::{Covariance, Gain};
use super::filter::{Filter, Recursion, Tally};
use super::padded::Vector;
use super::sensors::Gaps;
use crate::state_space::model::StateSpace;

/// Consecutive rows that share their covariances and gains.
pub(super) struct Stretch<const N: usize> {
    /// The rows, counted from the start of the chunk.
    pub(super) rows: Range<usize>,
    pub(super) gaps: Gaps,
    pub(super) predicted: Covariance<N>,
    pub(super) filtered: Covariance<N>,
    /// Where its gains begin on the tape.
    pub(super) gains: usize,
}

pub(super) struct Tape<const N: usize> {
    pub(super) filter: Filter<N>,
    pub(super) stretches: Vec<Stretch<N>>,
    pub(super) gains: Vec<Gain<N>>,
    /// Each row's predicted mean, and the shift from there to its filtered mean.
    pub(super) means: Vec<(Vector<N>, Vector<N>)>,
    /// A place for each column of each row, filled from the left.
    pub(super) innovations: Vec<f64>,
}

impl<const N: usize> Tape<N> {
    const CHUNK: usize = if N <= 4 { 2048 } else { 8192 / N };

    pub(super) fn new(model: &StateSpace) -> Self {
        let filter = Filter::new(model);
        Self { filter, stretches: vec![], gains: vec![], means: vec![], innovations: vec![] }
    }

    /// Filters a sequence, and calls `visit` with each chunk and its first row, last chunk first.
    pub(super) fn play_backwards(
        &mut self,
        rows: Rows,
        mut visit: impl FnMut(&mut Self, usize),
    ) -> Tally {
        let chunk = |first: usize| rows.slice(first..rows.len().min(first + Self::CHUNK));
        let (mut total, mut first, mut checkpoints) = (Tally::default(), 0, Vec::new());
        self.filter.restart();
        while first + Self::CHUNK < rows.len() {
            checkpoints.push(self.filter.position.clone());
            self.filter.run(chunk(first));
            first += Self::CHUNK;
        }
        loop {
            total += self.record(chunk(first));
            visit(self, first);
            let Some(position) = checkpoints.pop() else { return total };
            self.filter.position = position;
            first -= Self::CHUNK;
        }
    }

    fn record(&mut self, rows: Rows) -> Tally {
        self.stretches.clear();
        self.gains.clear();
        self.means.clear();
        self.innovations.clear();
        let mut total = Tally::default();
        for row in 0..rows.len() {
            let (tally, changed) = self.filter.step(rows, row);
            total += tally;
            let at = &self.filter.position;
            match self.stretches.last_mut() {
                Some(stretch) if !changed => stretch.rows.end = row + 1,
                _ => {
                    self.stretches.push(Stretch {
                        rows: row..row + 1,
                        gaps: at.gaps,
                        predicted: at.predicted.clone(),
                        filtered: at.filtered.clone(),
                        gains: self.gains.len(),
                    });
                    at.gains.iter().for_each(|gain| self.gains.push(*gain));
                }
            }
            self.means.push((at.predicted_mean, at.shift));
            // Rows are mostly narrow, and pushing a value or two beats a call to copy them.
            self.filter.innovations.iter().for_each(|error| self.innovations.push(*error));
        }
        total
    }
}
