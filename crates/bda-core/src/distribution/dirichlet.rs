//! The Dirichlet distribution.

use nalgebra::DMatrix;
use rand::Rng;
use rand_distr::Distribution;
use serde::Serialize;

use super::{Beta, draw};
use crate::log_space::softmax;
use crate::special::{ln_gamma, ln_gamma_kernel, x_ln_y};
use crate::{Error, Result, require};

/// A distribution of probabilities that sum to 1, with density ∝ Π xᵢ^(alphaᵢ − 1).
///
/// ```
/// use bda_core::distribution::Dirichlet;
///
/// let shares = Dirichlet::new([2.0, 1.0, 1.0])?;
/// assert_eq!(shares.mean(), [0.5, 0.25, 0.25]);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Dirichlet {
    alpha: Vec<f64>,
}

deserialize_through_new!(Dirichlet { alpha: Vec<f64> });

impl Dirichlet {
    /// The distribution with these shapes.
    ///
    /// # Errors
    /// Unless there is at least one, and they are positive with a finite sum.
    pub fn new(alpha: impl Into<Vec<f64>>) -> Result<Self> {
        let alpha = alpha.into();
        if alpha.is_empty() {
            return Err(Error::Shape("alpha is empty, but needs a value for each symbol".into()));
        }
        alpha.iter().try_for_each(|shape| require::positive("alpha", *shape).map(drop))?;
        require::finite("the sum of alpha", alpha.iter().sum())?;
        Ok(Self { alpha })
    }

    /// The shapes, which count each symbol.
    pub fn alpha(&self) -> &[f64] {
        &self.alpha
    }

    /// The sum of the shapes.
    pub fn total(&self) -> f64 {
        self.alpha.iter().sum()
    }

    /// The mean.
    pub fn mean(&self) -> Vec<f64> {
        let total = self.total();
        self.alpha.iter().map(|shape| shape / total).collect()
    }

    /// The covariance.
    pub fn covariance(&self) -> DMatrix<f64> {
        one_trial_covariance(&self.mean()) / (self.total() + 1.0)
    }

    /// The point of highest density, unless the density is flat or unbounded.
    pub fn mode(&self) -> Option<Vec<f64>> {
        let total: f64 = self.alpha.iter().map(|shape| shape - 1.0).sum();
        let exists = total > 0.0 && self.alpha.iter().all(|shape| *shape >= 1.0);
        exists.then(|| self.alpha.iter().map(|shape| (shape - 1.0) / total).collect())
    }

    /// The log-density: −∞ unless `x` holds probabilities that sum to 1, and NaN if it has the wrong
    /// length.
    pub fn ln_pdf(&self, x: &[f64]) -> f64 {
        if x.len() != self.alpha.len() || x.iter().any(|p| p.is_nan()) {
            return f64::NAN;
        }
        if require::simplex("probabilities", x).is_err() {
            return f64::NEG_INFINITY;
        }
        // Independent gamma variables given their sum, so that large shapes keep their digits.
        let total = self.total();
        let term = |(&shape, &p): (&f64, &f64)| match p {
            0.0 => x_ln_y(shape - 1.0, 0.0) + shape * total.ln() - ln_gamma(shape),
            _ => ln_gamma_kernel(shape, total, p) - p.ln(),
        };
        let joint: f64 = self.alpha.iter().zip(x).map(term).sum();
        // A corner where one factor is 0 and another unbounded counts as 0.
        joint.max(f64::NEG_INFINITY) - ln_gamma_kernel(total, total, 1.0)
    }

    /// The distribution of one probability, if there is such an element and another beside it.
    pub fn element(&self, index: usize) -> Option<Beta> {
        let (before, rest) = self.alpha.split_at_checked(index)?;
        let (own, after) = rest.split_first()?;
        Beta::new(*own, before.iter().chain(after).sum()).ok()
    }
}

impl Distribution<Vec<f64>> for Dirichlet {
    fn sample<R: Rng + ?Sized>(&self, mut rng: &mut R) -> Vec<f64> {
        let mut draws: Vec<f64> =
            self.alpha.iter().map(|shape| draw::ln_gamma(&mut rng, *shape)).collect();
        softmax(&mut draws);
        draws
    }
}

/// diag(p) − p pᵀ.
pub(super) fn one_trial_covariance(p: &[f64]) -> DMatrix<f64> {
    DMatrix::from_fn(p.len(), p.len(), |row, column| {
        p[row] * (f64::from(row == column) - p[column])
    })
}
