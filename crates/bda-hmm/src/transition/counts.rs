//! What an E-step learns of a chain.

use nalgebra::{DMatrix, DVector};

use super::Chain;
use crate::emission::BlockGradient;
use crate::engine::{Collector, Smoothed};

/// How often the chain is expected to have started in each state, made each move and ended.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ExpectedCounts {
    /// Σ γ(z₁) over the sequences. In a mixture, every row counts as a start.
    pub starts: DVector<f64>,
    /// Σ ξ(zₙ₋₁, zₙ), from row to column, with the steps within holes. In a mixture, it is 0.
    pub moves: DMatrix<f64>,
    /// Σ γ at the last rows, if the chain has [ends](Chain::ends). Otherwise it is empty.
    pub ends: DVector<f64>,
}

impl ExpectedCounts {
    pub(crate) fn zeros(chain: &Chain) -> Self {
        let states = chain.states();
        let ends = DVector::zeros(chain.ends().map_or(0, DVector::len));
        Self { starts: DVector::zeros(states), moves: DMatrix::zeros(states, states), ends }
    }

    /// The counts that go with [`Chain::outcomes`].
    pub(crate) fn outcomes(&self) -> DMatrix<f64> {
        super::ending::beside(&self.moves, self.ends.as_slice())
    }

    pub(crate) fn with_outcomes(starts: DVector<f64>, outcomes: DMatrix<f64>) -> Self {
        let ends = DVector::from_column_slice(&outcomes.as_slice()[starts.len().pow(2)..]);
        Self { moves: outcomes.resize_horizontally(starts.len(), 0.0), starts, ends }
    }

    /// The expected number of rows in each state.
    pub(crate) fn occupancy(&self) -> DVector<f64> {
        &self.starts + self.moves.row_sum_tr()
    }

    pub(crate) fn merged(self, other: &Self) -> Self {
        Self {
            starts: self.starts + &other.starts,
            moves: self.moves + &other.moves,
            ends: self.ends + &other.ends,
        }
    }
}

/// Tables of sufficient statistics, whose meaning is known only to the part that fills them.
#[derive(Debug, Default)]
pub(super) struct Sums {
    pub(super) tables: Vec<DMatrix<f64>>,
    /// Whether they are for the gradient, and not for an M-step.
    pub(super) is_for_gradient: bool,
}

impl Sums {
    /// The sum with this index, which begins as zeros. They must first be asked for in order.
    pub(super) fn at(&mut self, index: usize, rows: usize, columns: usize) -> &mut DMatrix<f64> {
        if index == self.tables.len() {
            self.tables.push(DMatrix::zeros(rows, columns));
        }
        &mut self.tables[index]
    }

    fn merged(mut self, other: &Self) -> Self {
        for (index, part) in other.tables.iter().enumerate() {
            *self.at(index, part.nrows(), part.ncols()) += part;
        }
        self
    }
}

/// What the parts of a chain need of an E-step, beyond the [`ExpectedCounts`].
#[derive(Default)]
pub(crate) struct ChainSums {
    pub(super) moves: Sums,
    /// The number of moves from each state that came before a first row.
    pub(super) presample: Sums,
    /// For each state, a row for each age: how many stays reached it, and how many were censored there.
    pub(super) ages: Sums,
    /// If the stays have predictors, the statistics of their lengths instead.
    pub(super) lengths: Option<BlockGradient>,
}

impl ChainSums {
    pub(crate) fn merged(mut self, other: Self) -> Self {
        match (&mut self.lengths, other.lengths) {
            (Some(sum), Some(part)) => sum.merge(&part),
            (sum, part) => *sum = sum.take().or(part),
        }
        Self {
            moves: self.moves.merged(&other.moves),
            presample: self.presample.merged(&other.presample),
            ages: self.ages.merged(&other.ages),
            lengths: self.lengths,
        }
    }

    pub(super) fn presampled(&self, from: usize) -> f64 {
        self.presample.tables.first().map_or(0.0, |moves| moves[from])
    }
}

/// The E-step of a chain alone.
pub(crate) struct ChainStatistic<'a> {
    chain: &'a Chain,
    pub(crate) counts: ExpectedCounts,
    pub(crate) sums: ChainSums,
}

impl<'a> ChainStatistic<'a> {
    pub(crate) fn new(chain: &'a Chain) -> Self {
        Self { chain, counts: ExpectedCounts::zeros(chain), sums: ChainSums::default() }
    }

    pub(crate) fn for_gradient(chain: &'a Chain) -> Self {
        let mut statistic = Self::new(chain);
        statistic.sums.moves.is_for_gradient = true;
        statistic
    }

    pub(crate) fn merged(self, other: Self) -> Self {
        Self {
            counts: self.counts.merged(&other.counts),
            sums: self.sums.merged(other.sums),
            ..self
        }
    }
}

impl Collector for ChainStatistic<'_> {
    const MOVES: bool = true;
    const WEIGHTED: bool = true;

    fn restart(&mut self) {
        *self = if self.sums.moves.is_for_gradient {
            Self::for_gradient(self.chain)
        } else {
            Self::new(self.chain)
        };
    }

    fn collect(&mut self, chunk: &Smoothed) {
        self.chain.accumulate(chunk, &mut self.counts, &mut self.sums);
    }
}
