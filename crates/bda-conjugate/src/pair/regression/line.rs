//! The least-squares line through rows whose columns are the predictors and then the response.

use bda_core::family::Triangle;
use nalgebra::{DMatrix, DMatrixView, DVector, DVectorView};

use crate::pair::pseudo_rows::PseudoRows;
use crate::{Error, Result};

/// A predictor is collinear with those before it if they leave less than this share of it.
const COLLINEAR: f64 = 1e-11;

impl From<&Triangle> for PseudoRows {
    fn from(rows: &Triangle) -> Self {
        Self { count: rows.weight(), mean: rows.mean(), factor: rows.factor() }
    }
}

impl PseudoRows {
    pub(super) fn predictors(&self) -> usize {
        self.width() - 1
    }

    /// The predictors' part of the factor. Its square is the slopes' precision.
    pub(super) fn design(&self) -> DMatrixView<'_, f64> {
        self.factor.view((0, 0), (self.predictors(), self.predictors()))
    }

    /// The predictors' means.
    pub(super) fn centre(&self) -> &[f64] {
        &self.mean.as_slice()[..self.predictors()]
    }

    /// The response's mean, which the line takes at the centre.
    pub(super) fn level(&self) -> f64 {
        self.mean[self.predictors()]
    }

    /// The design times the slopes.
    fn projection(&self) -> DVectorView<'_, f64> {
        let (start, len) = (self.predictors() * self.width(), self.predictors());
        DVectorView::from_slice(&self.factor.as_slice()[start..][..len], len)
    }

    /// The root of the residuals' sum of squares.
    pub(super) fn residual(&self) -> f64 {
        self.factor[(self.predictors(), self.predictors())]
    }

    pub(super) fn require_independent_predictors(&self) -> Result<()> {
        let collinear = (0..self.predictors()).find(|&column| self.explains(column, COLLINEAR));
        collinear.map_or(Ok(()), |predictor| Err(Error::Collinear { predictor }))
    }

    pub(super) fn slopes(&self) -> DVector<f64> {
        self.design().solve_upper_triangular_unchecked(&self.projection())
    }

    /// The inverse of the design. Its product with its transpose is the slopes' covariance, for a
    /// residual variance of 1.
    pub(super) fn inverse_design(&self) -> DMatrix<f64> {
        self.design().solve_upper_triangular_unchecked(&DMatrix::identity(
            self.predictors(),
            self.predictors(),
        ))
    }

    fn offset(&self, at: &[f64]) -> DVector<f64> {
        DVector::from_iterator(at.len(), at.iter().zip(self.centre()).map(|(x, centre)| x - centre))
    }

    /// The height `at` some predictors of the line with these `slopes` through the means.
    pub(super) fn height(&self, slopes: &DVector<f64>, at: &[f64]) -> f64 {
        self.level() + slopes.dot(&self.offset(at))
    }

    /// The variance of that height, for a residual variance of 1.
    pub(super) fn leverage(&self, at: &[f64]) -> f64 {
        self.count.recip()
            + self.design().tr_solve_upper_triangular_unchecked(&self.offset(at)).norm_squared()
    }

    /// How much larger the sum of squares is for a line of another `level` and `slopes`.
    pub(super) fn misfit(&self, level: f64, slopes: &DVector<f64>) -> f64 {
        self.count * (level - self.level()).powi(2)
            + (self.design() * slopes - self.projection()).norm_squared()
    }

    /// Half the log-determinant of the precision of the intercept and the slopes together.
    pub(super) fn ln_root_precision(&self) -> f64 {
        0.5 * self.count.ln() + self.ln_determinant(self.predictors())
    }
}
