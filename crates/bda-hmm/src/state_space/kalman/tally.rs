//! Sums of log-densities.

use std::ops::AddAssign;

/// The log-density of some rows, in parts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    /// The log-density if every value had been just as predicted.
    pub(crate) ln_peak: f64,
    /// The sum of the squared standardised errors of prediction.
    pub(crate) squares: f64,
    /// The number of rows that have a density.
    pub(crate) rows: f64,
}

impl Tally {
    /// −∞ for impossible rows, and NaN if the state overflowed.
    pub(crate) fn ln_density(&self) -> f64 {
        self.ln_peak - 0.5 * self.squares
    }

    pub(crate) fn times(self, weight: f64) -> Self {
        let Self { ln_peak, squares, rows } = self;
        Self { ln_peak: weight * ln_peak, squares: weight * squares, rows: weight * rows }
    }
}

impl AddAssign for Tally {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.ln_peak += other.ln_peak;
        self.squares += other.squares;
        self.rows += other.rows;
    }
}
