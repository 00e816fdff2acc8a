//! The multivariate Student-t distribution.

use nalgebra::{DMatrix, DVector};
use rand::Rng;
use rand_distr::Distribution;
use serde::Serialize;

use super::positive_definite::PositiveDefinite;
use super::{MultivariateNormal, StudentT, draw};
use crate::special::ln_rising;
use crate::{IntoMatrix, IntoVector, Result, require};

/// A multivariate normal whose covariance is `scale` times df / χ², for one shared χ² draw.
///
/// In d dimensions its density is ∝ (1 + (x − location)ᵀ scale⁻¹ (x − location) / df)^(−(df + d)/2).
///
/// ```
/// use bda_core::distribution::MultivariateT;
///
/// let pair = MultivariateT::new(4.0, [0.0, 5.0], [[1.0, 0.5], [0.5, 1.0]])?;
/// assert_eq!(pair.covariance().unwrap()[(0, 1)], 1.0);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct MultivariateT {
    df: f64,
    #[serde(with = "crate::lists::vector")]
    location: DVector<f64>,
    scale: PositiveDefinite,
}

deserialize_through_new!(MultivariateT {
    df: f64,
    #[serde(with = "crate::lists::vector")]
    location: DVector<f64>,
    #[serde(with = "crate::lists::matrix")]
    scale: DMatrix<f64>,
});

impl MultivariateT {
    /// The distribution with these parameters. `scale` is in squared units, like a covariance.
    ///
    /// # Errors
    /// Unless all are finite, `df` is positive, and `scale` is symmetric, positive definite and of
    /// the size of `location`.
    pub fn new(df: f64, location: impl IntoVector, scale: impl IntoMatrix) -> Result<Self> {
        let (location, scale) = (location.into_vector(), scale.into_matrix()?);
        let scale = PositiveDefinite::around(("location", &location), "scale", scale)?;
        Ok(Self { df: require::positive("df", df)?, location, scale })
    }

    /// The degrees of freedom.
    pub fn df(&self) -> f64 {
        self.df
    }

    /// The centre, which is the mode.
    pub fn location(&self) -> &DVector<f64> {
        &self.location
    }

    /// The scale matrix.
    pub fn scale(&self) -> &DMatrix<f64> {
        &self.scale.matrix
    }

    /// The normal whose covariance is the scale matrix.
    pub(crate) fn normal(&self) -> MultivariateNormal {
        MultivariateNormal::from_factored(self.location.clone(), self.scale.clone())
    }

    /// The length of a vector.
    pub fn dimension(&self) -> usize {
        self.location.len()
    }

    /// The mean, which exists for df > 1.
    pub fn mean(&self) -> Option<&DVector<f64>> {
        (self.df > 1.0).then_some(&self.location)
    }

    /// The covariance, which exists for df > 2.
    pub fn covariance(&self) -> Option<DMatrix<f64>> {
        (self.df > 2.0).then(|| self.scale() * (self.df / (self.df - 2.0)))
    }

    /// The log-density, or NaN if `x` has the wrong length.
    pub fn ln_pdf(&self, x: &[f64]) -> f64 {
        let (half_df, half_dimension) = (0.5 * self.df, 0.5 * self.dimension() as f64);
        let ln_volume = half_dimension * (self.df.ln() + std::f64::consts::PI.ln());
        let ln_peak =
            ln_rising(half_df, half_dimension) - ln_volume - 0.5 * self.scale.ln_determinant;
        let distance = self.scale.squared_distance(x, &self.location);
        ln_peak - (half_df + half_dimension) * (distance / self.df).ln_1p()
    }

    /// The distribution of one element, if there is such an element.
    pub fn element(&self, index: usize) -> Option<StudentT> {
        StudentT::new(self.df, *self.location.get(index)?, self.scale()[(index, index)].sqrt()).ok()
    }
}

impl Distribution<DVector<f64>> for MultivariateT {
    fn sample<R: Rng + ?Sized>(&self, mut rng: &mut R) -> DVector<f64> {
        let normal = &self.scale.factor * draw::normals(&mut rng, self.dimension());
        normal * draw::t_factor(&mut rng, self.df) + &self.location
    }
}
