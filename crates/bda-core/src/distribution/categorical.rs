//! The categorical distribution.

use rand::{Rng, RngExt};
use rand_distr::Distribution;
use serde::Serialize;

use super::domain::{impossible, is_count};
use super::{Univariate, turning_points};
use crate::{Result, require};

/// A choice of one symbol, which is its index from 0.
///
/// P(k) = probabilities\[k\].
///
/// ```
/// use bda_core::{Univariate, distribution::Categorical};
///
/// let symbol = Categorical::from_weights(&[1.0, 3.0])?;
/// assert_eq!(symbol.cdf(0.0), 0.25);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Categorical {
    probabilities: Vec<f64>,
    #[serde(skip)]
    ln_probabilities: Vec<f64>,
    #[serde(skip)]
    cumulative: Vec<f64>,
}

deserialize_through_new!(Categorical { probabilities: Vec<f64> });

impl Categorical {
    /// The distribution with these probabilities, which are kept exactly as given.
    ///
    /// # Errors
    /// Unless they are 0 or more, and sum to 1 within 1e-6.
    pub fn new(probabilities: impl Into<Vec<f64>>) -> Result<Self> {
        let probabilities = probabilities.into();
        require::simplex("probabilities", &probabilities)?;
        let mut cumulative = probabilities.clone();
        (1..cumulative.len()).for_each(|index| cumulative[index] += cumulative[index - 1]);
        let ln_probabilities = probabilities.iter().map(|p| p.ln()).collect();
        Ok(Self { probabilities, ln_probabilities, cumulative })
    }

    /// The distribution with probabilities in proportion to `weights`.
    ///
    /// # Errors
    /// Unless they are 0 or more, with a positive and finite sum.
    pub fn from_weights(weights: &[f64]) -> Result<Self> {
        let total = require::positive("the sum of the weights", weights.iter().sum())?;
        Self::new(weights.iter().map(|weight| weight / total).collect::<Vec<_>>())
    }

    /// The probability of each symbol.
    #[inline]
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// The log of each symbol's probability.
    #[inline]
    #[doc(hidden)]
    pub fn ln_probabilities(&self) -> &[f64] {
        &self.ln_probabilities
    }

    /// The sum of the probabilities, which rounding may have kept from 1.
    pub(super) fn total(&self) -> f64 {
        self.cumulative[self.cumulative.len() - 1]
    }

    /// The number of symbols at or below `x`.
    fn count_up_to(&self, x: f64) -> usize {
        ((x.floor() + 1.0) as usize).min(self.probabilities.len())
    }

    pub(super) fn expectation(&self, f: impl Fn(f64) -> f64) -> f64 {
        let terms = self.probabilities.iter().enumerate().map(|(index, p)| p * f(index as f64));
        terms.sum::<f64>() / self.total()
    }
}

impl Univariate for Categorical {
    fn ln_pdf(&self, x: f64) -> f64 {
        let last = (self.probabilities.len() - 1) as f64;
        if is_count(x, last) { self.ln_probabilities[x as usize] } else { impossible(x) }
    }

    fn cdf(&self, x: f64) -> f64 {
        let mass = self.cumulative[..self.count_up_to(x)].last().unwrap_or(&0.0);
        if x.is_nan() { x } else { mass / self.total() }
    }

    fn sf(&self, x: f64) -> f64 {
        let mass = self.probabilities[self.count_up_to(x)..].iter().fold(0.0, |sum, p| sum + p);
        if x.is_nan() { x } else { mass / self.total() }
    }

    fn mean(&self) -> Option<f64> {
        Some(self.expectation(|x| x))
    }

    fn variance(&self) -> Option<f64> {
        self.mean().map(|mean| self.expectation(|x| (x - mean).powi(2)))
    }

    fn mode(&self) -> Option<f64> {
        turning_points::highest_point(self)
    }

    fn turning_points(&self) -> Vec<f64> {
        (0..self.probabilities.len()).map(|index| index as f64).collect()
    }

    fn support(&self) -> (f64, f64) {
        let first = self.probabilities.iter().position(|p| *p > 0.0).unwrap_or(0);
        let last = self.probabilities.iter().rposition(|p| *p > 0.0).unwrap_or(0);
        (first as f64, last as f64)
    }

    fn is_discrete(&self) -> bool {
        true
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.sample(rng) as f64
    }
}

impl Distribution<usize> for Categorical {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> usize {
        let target = (1.0 - rng.random::<f64>()) * self.total();
        self.cumulative.partition_point(|mass| *mass < target)
    }
}
