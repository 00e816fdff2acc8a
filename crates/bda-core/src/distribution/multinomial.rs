//! The multinomial distribution.

use nalgebra::DMatrix;
use rand::Rng;
use rand_distr::Distribution;
use serde::Serialize;

use super::dirichlet::one_trial_covariance;
use super::domain::is_count;
use super::{Binomial, draw};
use crate::special::ln_poisson;
use crate::{Result, require};

/// The count of each symbol in independent categorical trials.
///
/// P(k) = n! Π pᵢ^kᵢ / kᵢ!, for n trials.
///
/// ```
/// use bda_core::distribution::Multinomial;
///
/// let counts = Multinomial::new(2, [0.5, 0.25, 0.25])?;
/// assert!((counts.ln_pdf(&[1.0, 1.0, 0.0]).exp() - 0.25).abs() < 1e-14);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Multinomial {
    trials: u64,
    probabilities: Vec<f64>,
}

deserialize_through_new!(Multinomial { trials: u64, probabilities: Vec<f64> });

impl Multinomial {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless the probabilities are 0 or more and sum to 1, and `trials` is at most 2⁵³.
    pub fn new(trials: u64, probabilities: impl Into<Vec<f64>>) -> Result<Self> {
        let probabilities = probabilities.into();
        require::simplex("probabilities", &probabilities)?;
        Ok(Self { trials: require::exact_count("trials", trials)?, probabilities })
    }

    /// The number of trials.
    pub fn trials(&self) -> u64 {
        self.trials
    }

    /// The probability of each symbol in one trial.
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// The mean counts.
    pub fn mean(&self) -> Vec<f64> {
        self.probabilities.iter().map(|p| p * self.trials as f64).collect()
    }

    /// The covariance of the counts.
    pub fn covariance(&self) -> DMatrix<f64> {
        one_trial_covariance(&self.probabilities) * self.trials as f64
    }

    /// The log-probability of `counts`, or NaN if there are too many or too few of them.
    pub fn ln_pdf(&self, counts: &[f64]) -> f64 {
        let n = self.trials as f64;
        ln_pdf_if_impossible(counts, self.probabilities.len(), n).unwrap_or_else(|| {
            // Independent Poisson counts given their sum, so that large counts keep their digits.
            let terms = counts.iter().zip(&self.probabilities).map(|(k, p)| ln_poisson(*k, n * p));
            terms.sum::<f64>() - ln_poisson(n, n * self.probabilities.iter().sum::<f64>())
        })
    }

    /// The distribution of one count, if there is such an element.
    pub fn element(&self, index: usize) -> Option<Binomial> {
        Binomial::new(self.trials, self.probabilities.get(index)?.min(1.0)).ok()
    }
}

impl Distribution<Vec<f64>> for Multinomial {
    fn sample<R: Rng + ?Sized>(&self, mut rng: &mut R) -> Vec<f64> {
        draw::multinomial(&mut rng, self.trials, &self.probabilities)
    }
}

/// The log-probability of anything but `len` counts that sum to `trials`.
pub(super) fn ln_pdf_if_impossible(counts: &[f64], len: usize, trials: f64) -> Option<f64> {
    if counts.len() != len || counts.iter().any(|count| count.is_nan()) {
        return Some(f64::NAN);
    }
    let are_counts = counts.iter().all(|count| is_count(*count, trials));
    (!are_counts || counts.iter().sum::<f64>() != trials).then_some(f64::NEG_INFINITY)
}
