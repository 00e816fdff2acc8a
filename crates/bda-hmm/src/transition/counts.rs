//! What an E-step learns of a chain.

use nalgebra::{DMatrix, DVector};

use super::Chain;
use crate::engine::{Collector, Smoothed};

/// How often the chain is expected to have started in each state, and made each move.
#[derive(Debug, Clone, PartialEq)]
pub struct ExpectedCounts {
    /// Σ γ(z₁) over the sequences. In a mixture, every row counts as a start.
    pub starts: DVector<f64>,
    /// Σ ξ(zₙ₋₁, zₙ), from row to column, with the steps within holes. In a mixture, it is 0.
    pub moves: DMatrix<f64>,
}

impl ExpectedCounts {
    pub(crate) fn zeros(states: usize) -> Self {
        Self { starts: DVector::zeros(states), moves: DMatrix::zeros(states, states) }
    }

    /// The expected number of rows in each state.
    pub(crate) fn occupancy(&self) -> DVector<f64> {
        &self.starts + self.moves.row_sum_tr()
    }

    pub(crate) fn merged(self, other: &Self) -> Self {
        Self { starts: self.starts + &other.starts, moves: self.moves + &other.moves }
    }
}

/// The further sums that a kind of transitions needs for its M-step. Their meaning is its own.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sums(pub(super) Vec<DMatrix<f64>>);

impl Sums {
    /// The sum with this index, which begins as zeros. They must first be asked for in order.
    pub(super) fn at(&mut self, index: usize, rows: usize, columns: usize) -> &mut DMatrix<f64> {
        if index == self.0.len() {
            self.0.push(DMatrix::zeros(rows, columns));
        }
        &mut self.0[index]
    }

    pub(crate) fn merged(mut self, other: &Self) -> Self {
        for (index, part) in other.0.iter().enumerate() {
            *self.at(index, part.nrows(), part.ncols()) += part;
        }
        self
    }
}

/// The E-step of a chain alone.
pub(crate) struct ChainStatistic<'a> {
    chain: &'a Chain,
    pub(crate) counts: ExpectedCounts,
    pub(crate) sums: Sums,
}

impl<'a> ChainStatistic<'a> {
    pub(crate) fn new(chain: &'a Chain) -> Self {
        Self { chain, counts: ExpectedCounts::zeros(chain.states()), sums: Sums::default() }
    }

    pub(crate) fn merged(self, other: Self) -> Self {
        Self {
            counts: self.counts.merged(&other.counts),
            sums: self.sums.merged(&other.sums),
            ..self
        }
    }
}

impl Collector for ChainStatistic<'_> {
    const MOVES: bool = true;
    const WEIGHTED: bool = true;

    fn restart(&mut self) {
        *self = Self::new(self.chain);
    }

    fn collect(&mut self, chunk: &Smoothed) {
        self.chain.accumulate(chunk, &mut self.counts, &mut self.sums);
    }
}
