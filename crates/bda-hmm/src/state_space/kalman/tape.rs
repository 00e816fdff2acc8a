//! What the filter notes of a chunk of rows, for a pass back over them.

use std::ops::Range;

use super::padded::Vector;

#[derive(Clone, Default)]
pub(super) struct Tape<const N: usize> {
    /// Runs of rows that share a step: its slot, and the rows, counted from the start of the chunk.
    stretches: Vec<(usize, Range<usize>)>,
    /// Each row's predicted mean, and the shift from there to its filtered mean.
    pub(super) means: Vec<(Vector<N>, Vector<N>)>,
    /// By how much each sensor's reading exceeded its prediction. There is a place for each column
    /// of each row, filled from the left.
    pub(super) innovations: Vec<f64>,
}

impl<const N: usize> Tape<N> {
    /// The most rows of a chunk. Their covariances take about 5 MB at most.
    pub(super) const ROWS: usize = if N <= 8 { 4096 } else { (1 << 18) / (N * N) };

    /// Makes ready for so many rows, of `width` columns.
    pub(super) fn rewind(&mut self, rows: usize, width: usize) {
        self.stretches.clear();
        self.means.clear();
        self.innovations.resize(rows * width, 0.0);
    }

    #[inline(always)]
    pub(super) fn push(&mut self, slot: usize, predicted: Vector<N>, shift: Vector<N>) {
        let row = self.means.len();
        match self.stretches.last_mut() {
            Some((latest, rows)) if *latest == slot => rows.end = row + 1,
            _ => self.stretches.push((slot, row..row + 1)),
        }
        self.means.push((predicted, shift));
    }

    #[inline(always)]
    pub(super) fn stretches(&self) -> impl DoubleEndedIterator<Item = (usize, Range<usize>)> {
        self.stretches.iter().cloned()
    }
}
