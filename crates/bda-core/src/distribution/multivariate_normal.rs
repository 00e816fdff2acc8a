//! The multivariate normal distribution.

use nalgebra::{DMatrix, DVector};
use rand::Rng;
use rand_distr::Distribution;
use serde::Serialize;

use super::positive_definite::PositiveDefinite;
use super::{Normal, draw};
use crate::special::LN_SQRT_TAU;
use crate::{IntoMatrix, IntoVector, Result};

/// The normal distribution of a vector, with density ∝ exp(−(x − mean)ᵀ covariance⁻¹ (x − mean) / 2).
///
/// ```
/// use bda_core::distribution::MultivariateNormal;
///
/// let pair = MultivariateNormal::new([0.0, 5.0], [[1.0, 0.8], [0.8, 1.0]])?;
/// assert!(pair.ln_pdf(&[1.0, 6.0]) > pair.ln_pdf(&[1.0, 4.0]));
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct MultivariateNormal {
    #[serde(with = "crate::lists::vector")]
    mean: DVector<f64>,
    covariance: PositiveDefinite,
    /// The rows of the Cholesky factor's inverse, as columns.
    #[serde(skip)]
    whitening: DMatrix<f64>,
}

deserialize_through_new!(MultivariateNormal {
    #[serde(with = "crate::lists::vector")]
    mean: DVector<f64>,
    #[serde(with = "crate::lists::matrix")]
    covariance: DMatrix<f64>,
});

impl MultivariateNormal {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless they are finite and of one size, and `covariance` is symmetric and positive definite.
    pub fn new(mean: impl IntoVector, covariance: impl IntoMatrix) -> Result<Self> {
        Self::from_matrix(mean.into_vector(), covariance.into_matrix()?)
    }

    fn from_matrix(mean: DVector<f64>, covariance: DMatrix<f64>) -> Result<Self> {
        let covariance = PositiveDefinite::around(("mean", &mean), "covariance", covariance)?;
        Ok(Self::from_factored(mean, covariance))
    }

    pub(super) fn from_factored(mean: DVector<f64>, covariance: PositiveDefinite) -> Self {
        let identity = DMatrix::identity(mean.len(), mean.len());
        let whitening = covariance.factor.solve_lower_triangular_unchecked(&identity).transpose();
        Self { mean, covariance, whitening }
    }

    /// The mean, which is also the mode.
    pub fn mean(&self) -> &DVector<f64> {
        &self.mean
    }

    /// The covariance.
    pub fn covariance(&self) -> &DMatrix<f64> {
        &self.covariance.matrix
    }

    /// The lower-triangular L with L Lᵀ = covariance.
    #[doc(hidden)]
    pub fn cholesky(&self) -> &DMatrix<f64> {
        &self.covariance.factor
    }

    /// The log of the covariance's determinant.
    #[doc(hidden)]
    pub fn ln_determinant(&self) -> f64 {
        self.covariance.ln_determinant
    }

    /// The length of a vector.
    pub fn dimension(&self) -> usize {
        self.mean.len()
    }

    /// The log-density, or NaN if `x` has the wrong length.
    pub fn ln_pdf(&self, x: &[f64]) -> f64 {
        self.ln_peak() - 0.5 * self.covariance.squared_distance(x, &self.mean)
    }

    /// A row of W = L⁻¹, which turns x − mean into standard normals. It is 0 past its own place.
    #[inline]
    pub(crate) fn whitening(&self, row: usize) -> &[f64] {
        &self.whitening.as_slice()[row * self.dimension()..][..self.dimension()]
    }

    /// The log-density at the mean.
    #[inline]
    pub(crate) fn ln_peak(&self) -> f64 {
        -0.5 * self.ln_determinant() - self.dimension() as f64 * LN_SQRT_TAU
    }

    /// The distribution of one element, if there is such an element.
    pub fn element(&self, index: usize) -> Option<Normal> {
        Normal::new(*self.mean.get(index)?, self.covariance()[(index, index)].sqrt()).ok()
    }
}

impl Distribution<DVector<f64>> for MultivariateNormal {
    fn sample<R: Rng + ?Sized>(&self, mut rng: &mut R) -> DVector<f64> {
        self.cholesky() * draw::normals(&mut rng, self.dimension()) + &self.mean
    }
}
