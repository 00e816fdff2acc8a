//! The families whose one parameter is a probability of success.

use std::fmt::Debug;

use bda_core::distribution::{Beta, BetaBinomial, BetaNegativeBinomial, NegativeBinomial};
use bda_core::family::{Bernoulli, BinomialWithTrials, TrialTotals};
use bda_core::{Family, Rows, Univariate, require};

use super::checks::{boxed, condition};
use super::series::{STRETCH, outlying_counts, without_rows};
use super::weak::WEAK_SPREAD;
use crate::known::{KnownDispersion, KnownSuccesses};
use crate::{DensityPrior, Overdispersion, Result};

/// What a beta prior needs to know of its family, beyond [`Family`].
pub trait TrialFamily: Family<Statistic = TrialTotals> + Debug {
    /// A member, given the number of successes that a row waits for, if it does.
    fn waiting_for(successes: Option<f64>) -> Result<Self>;

    /// The number of successes that a row waits for, if it does.
    fn awaited(&self) -> Option<f64> {
        None
    }

    /// The default prior's two shapes for the segments of a series, and the member that it is for.
    fn for_series(&self, _rows: Rows) -> Result<(f64, f64, Self)> {
        Ok((1.0, 1.0, self.clone()))
    }

    /// The probability of success.
    fn probability(&self) -> f64;

    /// The response's distribution when that probability is beta(a, b).
    fn predictive(&self, a: f64, b: f64, row: &[f64]) -> Result<Box<dyn Univariate>>;

    /// A row's successes × `per_success` + failures × `per_failure`, as a constant and a slope for
    /// each column.
    fn linear(&self, per_success: f64, per_failure: f64) -> (f64, Vec<f64>);
}

impl TrialFamily for Bernoulli {
    fn waiting_for(_: Option<f64>) -> Result<Self> {
        Ok(Self::default())
    }

    fn probability(&self) -> f64 {
        self.p()
    }

    fn predictive(&self, a: f64, b: f64, _: &[f64]) -> Result<Box<dyn Univariate>> {
        boxed(BetaBinomial::new(1, a, b))
    }

    fn linear(&self, per_success: f64, per_failure: f64) -> (f64, Vec<f64>) {
        (per_failure, vec![per_success - per_failure])
    }
}

impl TrialFamily for BinomialWithTrials {
    fn waiting_for(_: Option<f64>) -> Result<Self> {
        Ok(Self::default())
    }

    fn probability(&self) -> f64 {
        self.p()
    }

    fn predictive(&self, a: f64, b: f64, row: &[f64]) -> Result<Box<dyn Univariate>> {
        boxed(BetaBinomial::new(whole_trials(condition(row, 1))?, a, b))
    }

    fn linear(&self, per_success: f64, per_failure: f64) -> (f64, Vec<f64>) {
        (0.0, vec![per_success - per_failure, per_failure])
    }
}

impl TrialFamily for KnownSuccesses {
    fn waiting_for(successes: Option<f64>) -> Result<Self> {
        Ok(NegativeBinomial::new(successes.unwrap_or(1.0), 0.5)?.try_into()?)
    }

    fn awaited(&self) -> Option<f64> {
        Some(self.successes() as f64)
    }

    fn probability(&self) -> f64 {
        self.p()
    }

    fn predictive(&self, a: f64, b: f64, _: &[f64]) -> Result<Box<dyn Univariate>> {
        boxed(BetaNegativeBinomial::new(self.successes(), a, b))
    }

    fn linear(&self, per_success: f64, per_failure: f64) -> (f64, Vec<f64>) {
        (self.successes() as f64 * per_success, vec![per_failure])
    }
}

impl TrialFamily for KnownDispersion {
    fn waiting_for(successes: Option<f64>) -> Result<Self> {
        Ok(Self(NegativeBinomial::new(successes.unwrap_or(1.0), 0.5)?))
    }

    fn awaited(&self) -> Option<f64> {
        Some(self.0.r())
    }

    /// The dispersion is measured between neighbouring rows. The prior of the mean, r b / a at its
    /// centre, reaches from the quietest stretch of the series to beyond its overall rate.
    fn for_series(&self, rows: Rows) -> Result<(f64, f64, Self)> {
        let ordinary = without_rows(rows, &outlying_counts(rows));
        let pairs = ordinary.row_iter().map(|row| [row[0], row[1]]);
        let observed: Vec<[f64; 2]> =
            pairs.filter(|[count, exposure]| *count >= 0.0 && *exposure > 0.0).collect();
        let rate = |some: &[[f64; 2]]| {
            let total = |column: usize| some.iter().map(|row| row[column]).sum::<f64>();
            total(0).max(1.0) / total(1)
        };
        let overall = require::positive("the rate of the observed rows", rate(&observed))?;
        let quietest = observed.chunks_exact(STRETCH).map(rate).fold(overall, f64::min);
        let r = overall / (Overdispersion::in_series(rows).variance_ratio - 1.0);
        Ok((1.0 + r / overall, 1.0 + WEAK_SPREAD * quietest / r, Self::waiting_for(Some(r))?))
    }

    fn probability(&self) -> f64 {
        self.0.p()
    }

    fn predictive(&self, a: f64, b: f64, row: &[f64]) -> Result<Box<dyn Univariate>> {
        let (family, exposure) = (*self, condition(row, 1));
        let given = move |p| family.with_parameters(&[p])?.count_in(exposure);
        boxed(DensityPrior::from_distribution(Beta::new(a, b)?).predictive(given))
    }

    fn linear(&self, per_success: f64, per_failure: f64) -> (f64, Vec<f64>) {
        (0.0, vec![per_failure, self.0.r() * per_success])
    }
}

/// A number of trials that a row gives.
pub(super) fn whole_trials(trials: f64) -> Result<u64> {
    let is_count = (0.0..=2f64.powi(53)).contains(&trials) && trials.fract() == 0.0;
    Ok(require::that(is_count, "trials", trials, "a whole number from 0 to 2^53")? as u64)
}
