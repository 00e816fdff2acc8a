//! The probability of data, and their residuals.

use nalgebra::DMatrix;
use rand::Rng;

use super::chain::MarkovChain;
use super::windows::{MISSING, Packing, Windows, read_symbols};
use crate::residuals::randomised_residual;
use crate::{Result, Score, Sequences};

impl MarkovChain {
    /// The log-probability of the data, given the first `order` rows of each sequence.
    ///
    /// # Errors
    /// As for [`score`](Self::score).
    pub fn ln_likelihood(&self, data: &Sequences) -> Result<f64> {
        Ok(self.score(data, 0)?.ln_likelihood)
    }

    /// The log-probability of each sequence, given its first `condition_on` rows or its first
    /// `order` if that is more. A row counts if it and its whole context are observed.
    ///
    /// # Errors
    /// Unless the data are one column of the chain's symbols.
    pub fn score(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        let symbols = read_symbols(data.rows(), self.n_symbols())?;
        let windows = Windows::new(self.order(), condition_on);
        let (packing, length) = (Packing::new(self.n_symbols()), windows.length());
        let ln_probability = |window: &[u32]| self.table.ln_probability(window);
        let Some(size) = packing.table_size(length, 4 * data.len()) else {
            return Ok(sum_over_windows(data, &symbols, windows, ln_probability));
        };
        // Each window's log-probability is worked out when it is first met.
        let mut known = vec![f64::NAN; size];
        Ok(sum_over_windows(data, &symbols, windows, |window| {
            let known = &mut known[packing.pack(window) as usize];
            if known.is_nan() {
                *known = ln_probability(window);
            }
            *known
        }))
    }

    /// Randomised quantile residuals, with the symbols in the order of their indices. If the chain
    /// is right they are independent standard normal draws. They are NaN at rows that do not count.
    ///
    /// # Errors
    /// Unless the data are one column of the chain's symbols.
    pub fn residuals(&self, data: &Sequences, rng: &mut impl Rng) -> Result<DMatrix<f64>> {
        let (table, order) = (&self.table, self.order());
        let symbols = read_symbols(data.rows(), self.n_symbols())?;
        let base_below: Vec<f64> = (0..self.n_symbols() as u32)
            .scan(0.0, |sum, symbol| Some(std::mem::replace(sum, *sum + table.base(symbol))))
            .collect();
        let mut residuals = DMatrix::repeat(data.len(), 1, f64::NAN);
        for row in data.ranges().flat_map(|range| range.skip(order)) {
            if symbols[row - order..=row].contains(&MISSING) {
                continue;
            }
            let (seen, symbol) = (table.find(&symbols[row - order..row]), symbols[row]);
            let below = seen.map_or(base_below[symbol as usize], |seen| {
                let prior = table.prior_total * base_below[symbol as usize];
                (table.count_below(seen, symbol) + prior) / (seen.total + table.prior_total)
            });
            let own = table.probability(seen, symbol);
            let above = (1.0 - below - own).max(0.0);
            residuals[row] =
                randomised_residual([below, below + own], || [above, above + own], rng);
        }
        Ok(residuals)
    }
}

fn sum_over_windows(
    data: &Sequences,
    symbols: &[u32],
    windows: Windows,
    mut ln_probability: impl FnMut(&[u32]) -> f64,
) -> Score {
    let mut add = |(sum, rows): (f64, f64), window| (sum + ln_probability(window), rows + 1.0);
    Score::of(
        data,
        data.ranges().map(|range| windows.of(symbols, range).fold((0.0, 0.0), &mut add)),
    )
}
