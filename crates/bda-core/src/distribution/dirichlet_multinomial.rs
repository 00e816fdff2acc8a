//! The Dirichlet-multinomial distribution.

use nalgebra::DMatrix;
use rand::Rng;
use rand_distr::Distribution;
use serde::Serialize;

use super::multinomial::ln_pdf_if_impossible;
use super::{BetaBinomial, Dirichlet, draw};
use crate::special::ln_beta_binomial;
use crate::{Result, require};

/// The count of each symbol in trials that share one Dirichlet draw of the probabilities.
///
/// P(k) = n! Γ(A) / Γ(n + A) · Π Γ(kᵢ + alphaᵢ) / (kᵢ! Γ(alphaᵢ)), for n trials and A = Σ alphaᵢ.
///
/// ```
/// use bda_core::distribution::DirichletMultinomial;
///
/// let counts = DirichletMultinomial::new(2, [1.0, 1.0, 1.0])?;
/// assert!((counts.ln_pdf(&[1.0, 0.0, 1.0]) + 6f64.ln()).abs() < 1e-14);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DirichletMultinomial {
    trials: u64,
    #[serde(rename = "alpha", serialize_with = "serialize_alpha")]
    probabilities: Dirichlet,
}

fn serialize_alpha<S: serde::Serializer>(of: &Dirichlet, to: S) -> Result<S::Ok, S::Error> {
    of.alpha().serialize(to)
}

deserialize_through_new!(DirichletMultinomial { trials: u64, alpha: Vec<f64> });

impl DirichletMultinomial {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless `alpha` suits a [`Dirichlet`], and `trials` is at most 2⁵³.
    pub fn new(trials: u64, alpha: impl Into<Vec<f64>>) -> Result<Self> {
        Ok(Self {
            trials: require::exact_count("trials", trials)?,
            probabilities: Dirichlet::new(alpha)?,
        })
    }

    /// The number of trials.
    pub fn trials(&self) -> u64 {
        self.trials
    }

    /// The Dirichlet's shapes.
    pub fn alpha(&self) -> &[f64] {
        self.probabilities.alpha()
    }

    /// The mean counts.
    pub fn mean(&self) -> Vec<f64> {
        self.probabilities.mean().into_iter().map(|p| p * self.trials as f64).collect()
    }

    /// The covariance of the counts.
    pub fn covariance(&self) -> DMatrix<f64> {
        let n = self.trials as f64;
        self.probabilities.covariance() * (n * (n + self.probabilities.total()))
    }

    /// The log-probability of `counts`, or NaN if there are too many or too few of them.
    pub fn ln_pdf(&self, counts: &[f64]) -> f64 {
        let alpha = self.alpha();
        ln_pdf_if_impossible(counts, alpha.len(), self.trials as f64).unwrap_or_else(|| {
            // Each count is beta-binomial, given the sum of it and those before it.
            let (mut sum, mut earlier_counts, mut earlier_alpha) = (0.0, counts[0], alpha[0]);
            for (&count, &shape) in counts.iter().zip(alpha).skip(1) {
                sum += ln_beta_binomial(count, earlier_counts, shape, earlier_alpha);
                earlier_counts += count;
                earlier_alpha += shape;
            }
            sum
        })
    }

    /// The distribution of one count, if there is such an element and another beside it.
    pub fn element(&self, index: usize) -> Option<BetaBinomial> {
        let p = self.probabilities.element(index)?;
        BetaBinomial::new(self.trials, p.a(), p.b()).ok()
    }
}

impl Distribution<Vec<f64>> for DirichletMultinomial {
    fn sample<R: Rng + ?Sized>(&self, mut rng: &mut R) -> Vec<f64> {
        let probabilities = self.probabilities.sample(rng);
        draw::multinomial(&mut rng, self.trials, &probabilities)
    }
}
