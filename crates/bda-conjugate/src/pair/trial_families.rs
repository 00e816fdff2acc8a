//! The families whose one parameter is a probability of success.

use std::fmt::Debug;

use bda_core::distribution::{BetaBinomial, BetaNegativeBinomial};
use bda_core::family::{Bernoulli, BinomialWithTrials, TrialTotals};
use bda_core::{Family, Univariate, require};

use super::checks::{boxed, condition};
use crate::Result;
use crate::known::KnownSuccesses;

/// What a beta prior needs to know of its family, beyond [`Family`].
pub trait TrialFamily: Family<Statistic = TrialTotals> + Debug {
    /// A member, given the number of successes that a row waits for, if it does.
    fn waiting_for(successes: Option<u64>) -> Result<Self>;

    /// The number of successes that a row waits for, if it does.
    fn awaited(&self) -> Option<u64> {
        None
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
    fn waiting_for(_: Option<u64>) -> Result<Self> {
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
    fn waiting_for(_: Option<u64>) -> Result<Self> {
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
    fn waiting_for(successes: Option<u64>) -> Result<Self> {
        Ok(Self::new(successes.unwrap_or(1), 0.5)?)
    }

    fn awaited(&self) -> Option<u64> {
        Some(self.successes())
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

/// A number of trials that a row gives.
pub(super) fn whole_trials(trials: f64) -> Result<u64> {
    let is_count = (0.0..=2f64.powi(53)).contains(&trials) && trials.fract() == 0.0;
    Ok(require::that(is_count, "trials", trials, "a whole number from 0 to 2^53")? as u64)
}
