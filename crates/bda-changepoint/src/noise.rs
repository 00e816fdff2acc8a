//! Autoregressive noise within segments.
//!
//! Given the coefficients φ, a row less what the rows before it foretell, over 1 − Σφ, is independent
//! of those and has the segment's mean. So the same conjugate prior serves for such *whitened* rows,
//! and its sd is then the long-run one. A segment's first rows have fewer rows before them, and are
//! whitened by those alone.

use std::ops::Range;

use bda_core::Rows;
use nalgebra::{DMatrix, DVector};

use super::filter::is_missing;

/// The most earlier rows that the noise remembers.
const MOST_LAGS: usize = 3;
/// Rows further apart than this are taken to be uncorrelated.
const LONGEST_MEMORY: usize = 2000;
/// The largest size of a partial autocorrelation.
const STRONGEST: f64 = 0.999;

/// The noise of one column.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Autoregression {
    pub(super) coefficients: Vec<f64>,
    /// At each lag from 1. It is empty for white noise.
    autocorrelations: Vec<f64>,
}

impl Autoregression {
    /// Burg's estimate from `runs` of consecutive residuals, with its order chosen by BIC. Noise that
    /// tends to undo itself makes no false changes, and is taken for white.
    pub(super) fn fit(runs: &[Vec<f64>]) -> Self {
        let count = runs.iter().map(Vec::len).sum::<usize>() as f64;
        let mut errors: Vec<_> = runs.iter().map(|run| (run.clone(), run.clone())).collect();
        let mut partial = Vec::new();
        let (mut gain, mut best) = (0.0, (0.0, 0));
        for order in 1..=MOST_LAGS {
            errors.retain(|(forward, _)| forward.len() > 1);
            for (forward, backward) in &mut errors {
                forward.remove(0);
                backward.pop();
            }
            let pairs =
                || errors.iter().flat_map(|(forward, backward)| forward.iter().zip(backward));
            let squares: f64 = pairs().map(|(f, b)| f * f + b * b).sum();
            let correlation = 2.0 * pairs().map(|(f, b)| f * b).sum::<f64>() / squares;
            if !correlation.is_finite() {
                break;
            }
            let correlation = correlation.clamp(-STRONGEST, STRONGEST);
            for (f, b) in
                errors.iter_mut().flat_map(|(forward, backward)| forward.iter_mut().zip(backward))
            {
                (*f, *b) = (*f - correlation * *b, *b - correlation * *f);
            }
            partial.push(correlation);
            gain -= count * (1.0 - correlation * correlation).ln() + count.ln();
            if gain > best.0 {
                best = (gain, order);
            }
        }
        let fitted = Self::of_partial_autocorrelations(&partial[..best.1]);
        if fitted.coefficients.iter().sum::<f64>() > 0.0 { fitted } else { Self::default() }
    }

    /// By the Durbin-Levinson recursion.
    fn of_partial_autocorrelations(partial: &[f64]) -> Self {
        let mut coefficients = Vec::<f64>::new();
        let mut all = vec![1.0];
        let mut variance = 1.0;
        let foretold = |coefficients: &[f64], all: &[f64]| -> f64 {
            coefficients.iter().zip(all.iter().rev()).map(|(a, b)| a * b).sum()
        };
        for &last in partial {
            all.push(foretold(&coefficients, &all) + last * variance);
            let pairs = coefficients.iter().zip(coefficients.iter().rev());
            coefficients = pairs.map(|(a, b)| a - last * b).chain([last]).collect();
            variance *= 1.0 - last * last;
        }
        while !partial.is_empty() && all.len() <= LONGEST_MEMORY {
            all.push(foretold(&coefficients, &all));
        }
        Self { coefficients, autocorrelations: all.split_off(1) }
    }

    /// The weights that best foretell a row from those at some `lags`.
    fn weights(&self, lags: &[f64]) -> DVector<f64> {
        let at = |lag: f64| match lag as usize {
            0 => 1.0,
            lag => self.autocorrelations.get(lag - 1).copied().unwrap_or(0.0),
        };
        let among = DMatrix::from_fn(lags.len(), lags.len(), |a, b| at((lags[a] - lags[b]).abs()));
        let solved =
            among.lu().solve(&DVector::from_iterator(lags.len(), lags.iter().map(|&lag| at(lag))));
        // Weights that sum to 1 would leave nothing of the mean.
        solved
            .filter(|weights| weights.sum() < 1.0 - 1e-9)
            .unwrap_or_else(|| DVector::zeros(lags.len()))
    }
}

/// The noise of each response. Any predictors are whitened as the one response is.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Noise(pub(super) Vec<Autoregression>);

impl Noise {
    pub(super) fn order(&self) -> usize {
        self.0.iter().map(|each| each.coefficients.len()).max().unwrap_or(0)
    }

    /// What BIC charges, in nats, for fitting its coefficients to so many `rows`.
    pub(super) fn cost(&self, rows: usize) -> f64 {
        let count: usize = self.0.iter().map(|each| each.coefficients.len()).sum();
        0.5 * count as f64 * (rows as f64).ln()
    }

    /// One sequence's `rows` at every depth, unless the noise is white.
    pub(super) fn whiten(&self, rows: Rows, elapsed: Option<&[f64]>) -> Option<Whitened> {
        let order = Some(self.order()).filter(|&order| order > 0)?;
        let mut row = Vec::new();
        let is_observed = |&index: &usize| {
            row.clear();
            row.extend(rows.row(index));
            !is_missing(&row, self.0.len())
        };
        let observed: Vec<_> = (0..rows.len()).filter(is_observed).collect();
        let steps = |between: Range<usize>| match elapsed {
            Some(elapsed) => elapsed[between.start + 1..=between.end].iter().sum(),
            None => between.len() as f64,
        };
        let at_depth = |depth: usize| {
            let mut values = rows.as_matrix().into_owned();
            let mut ln_jacobians = vec![0.0; rows.len()];
            let (mut lags, mut weights) = (Vec::new(), Vec::new());
            for (rank, &index) in observed.iter().enumerate().skip(1) {
                let earlier = || observed[rank.saturating_sub(depth)..rank].iter().rev();
                let present = earlier().map(|&earlier| steps(earlier..index));
                if !present.clone().eq(lags.iter().copied()) {
                    lags = present.collect();
                    weights = self.0.iter().map(|each| each.weights(&lags)).collect();
                }
                for column in 0..rows.width() {
                    let weights: &DVector<f64> = &weights[column.min(self.0.len() - 1)];
                    let raw = rows.column(column);
                    let foretold: f64 =
                        earlier().zip(weights).map(|(&at, weight)| weight * raw[at]).sum();
                    let left = 1.0 - weights.sum();
                    values[(index, column)] = (raw[index] - foretold) / left;
                    ln_jacobians[index] -= if column < self.0.len() { left.ln() } else { 0.0 };
                }
            }
            (values, ln_jacobians)
        };
        Some(Whitened { depths: (1..=order).map(at_depth).collect(), observed })
    }
}

/// A sequence's rows, whitened by each number of the rows before them.
#[derive(Debug, Clone)]
pub(super) struct Whitened {
    /// From a depth of 1: the rows, and what the change of variable adds to each one's log-density.
    pub(super) depths: Vec<(DMatrix<f64>, Vec<f64>)>,
    /// The rows that are not missing.
    pub(super) observed: Vec<usize>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partial_autocorrelations_give_the_yule_walker_equations() {
        // With φ = (1.3, −0.5), the first autocorrelation is 1.3 / 1.5.
        let noise = Autoregression::of_partial_autocorrelations(&[1.3 / 1.5, -0.5]);
        assert!((noise.weights(&[1.0, 2.0]) - DVector::from([1.3, -0.5].to_vec())).amax() < 1e-12);
        assert!((noise.coefficients[0] - 1.3).abs() < 1e-12);
        let first_order = Autoregression::of_partial_autocorrelations(&[0.8]);
        assert!((first_order.weights(&[3.0])[0] - 0.512).abs() < 1e-12);
    }
}
