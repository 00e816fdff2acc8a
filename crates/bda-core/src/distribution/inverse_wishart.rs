//! The inverse Wishart distribution.

use std::cmp::Ordering;
use std::f64::consts::LN_2;

use nalgebra::DMatrix;
use rand::Rng;
use rand_distr::Distribution;
use serde::Serialize;

use super::positive_definite::PositiveDefinite;
use super::{InverseGamma, draw};
use crate::special::ln_multivariate_gamma;
use crate::{IntoMatrix, Result, require};

/// A distribution of d × d covariance matrices, with density ∝ |X|^(−(df + d + 1)/2) exp(−tr(scale X⁻¹)/2).
///
/// ```
/// use bda_core::distribution::InverseWishart;
///
/// let covariance = InverseWishart::new(5.0, [[4.0, 1.0], [1.0, 2.0]])?;
/// assert_eq!(covariance.mean().unwrap()[(0, 1)], 0.5);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct InverseWishart {
    df: f64,
    scale: PositiveDefinite,
}

deserialize_through_new!(InverseWishart {
    df: f64,
    #[serde(with = "crate::lists::matrix")]
    scale: DMatrix<f64>,
});

impl InverseWishart {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless both are finite, df > d − 1, and `scale` is symmetric and positive definite.
    pub fn new(df: f64, scale: impl IntoMatrix) -> Result<Self> {
        let scale = PositiveDefinite::new("scale", scale.into_matrix()?)?;
        let is_proper = df.is_finite() && df > (scale.matrix.nrows() - 1) as f64;
        require::that(is_proper, "df", df, "finite, and above the dimension less 1")?;
        Ok(Self { df, scale })
    }

    /// The degrees of freedom.
    pub fn df(&self) -> f64 {
        self.df
    }

    /// The scale matrix, which is like a sum of squares.
    pub fn scale(&self) -> &DMatrix<f64> {
        &self.scale.matrix
    }

    /// The number of rows in a matrix.
    pub fn dimension(&self) -> usize {
        self.scale().nrows()
    }

    /// The mean, which exists for df > d + 1.
    pub fn mean(&self) -> Option<DMatrix<f64>> {
        let divisor = self.df - self.dimension() as f64 - 1.0;
        (divisor > 0.0).then(|| self.scale() / divisor)
    }

    /// The matrix of highest density.
    pub fn mode(&self) -> DMatrix<f64> {
        self.scale() / (self.df + self.dimension() as f64 + 1.0)
    }

    /// The log-density: −∞ unless `x` is positive definite, and NaN if it has the wrong size.
    pub fn ln_pdf(&self, x: impl IntoMatrix) -> f64 {
        let Ok(x) = x.into_matrix() else { return f64::NAN };
        if x.shape() != self.scale().shape() || x.iter().any(|entry| entry.is_nan()) {
            return f64::NAN;
        }
        let Ok(x) = PositiveDefinite::new("matrix", x) else { return f64::NEG_INFINITY };
        let dimension = self.dimension() as f64;
        let trace = x.factor.solve_lower_triangular_unchecked(&self.scale.factor).norm_squared();
        let powers = self.df * (self.scale.ln_determinant - dimension * LN_2)
            - (self.df + dimension + 1.0) * x.ln_determinant;
        0.5 * (powers - trace) - ln_multivariate_gamma(self.dimension(), 0.5 * self.df)
    }

    /// The distribution of one diagonal element, if there is such an element.
    pub fn diagonal_element(&self, index: usize) -> Option<InverseGamma> {
        let shape = 0.5 * (self.df - (self.dimension() - 1) as f64);
        InverseGamma::new(shape, 0.5 * self.scale().get((index, index))?).ok()
    }
}

impl Distribution<DMatrix<f64>> for InverseWishart {
    /// By Bartlett's decomposition: with A Aᵀ standard Wishart, X = L (A Aᵀ)⁻¹ Lᵀ.
    fn sample<R: Rng + ?Sized>(&self, mut rng: &mut R) -> DMatrix<f64> {
        let entry = |row: usize, column: usize| match row.cmp(&column) {
            Ordering::Less => 0.0,
            Ordering::Equal => {
                let chi_squared = 2.0 * draw::gamma(&mut rng, 0.5 * (self.df - row as f64));
                chi_squared.max(f64::MIN_POSITIVE).sqrt()
            }
            Ordering::Greater => draw::normal(&mut rng),
        };
        let bartlett = DMatrix::from_fn(self.dimension(), self.dimension(), entry);
        let root = bartlett.solve_lower_triangular_unchecked(&self.scale.factor.transpose());
        root.tr_mul(&root)
    }
}
