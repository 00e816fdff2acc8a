//! The normal-inverse-Wishart prior, for a multivariate normal.

use std::f64::consts::{LN_2, PI, TAU};

use bda_core::distribution::{InverseWishart, MultivariateNormal, MultivariateT};
use bda_core::family::{Scatter, semidefinite_factor};
use bda_core::special::{ln_multivariate_gamma, ln_ratio, ln_rising};
use bda_core::{IntoMatrix, IntoVector, Univariate, require, simd};
use nalgebra::{DMatrix, DVector};
use rand::Rng;

use crate::pair::checks::{boxed, require_all, require_response};
use crate::pair::lanes;
use crate::pair::pseudo_rows::{PseudoRows, standard_normals};
use crate::pair::spread::Spread;
use crate::{Conjugate, Marginals, Result};

/// normal-inverse-wishart(mean, count, df, scale), for a multivariate normal's `mean` and
/// `covariance`.
///
/// The covariance is inverse Wishart. Given it, the mean is as uncertain as the average of `count`
/// rows. A partly missing row has no closed-form posterior, and is refused.
#[derive(Debug, Clone, PartialEq)]
pub struct MultivariateNormalPrior {
    /// Their scatter is the scale.
    pub(super) rows: PseudoRows,
    pub(super) df: f64,
}

impl MultivariateNormalPrior {
    /// The prior with these arguments. In d dimensions it is improper unless `count` is above 0, `df`
    /// is above d − 1 and `scale` is positive definite.
    ///
    /// # Errors
    /// Unless all are finite, `count` is 0 or more, `df` is −1 or more, and `scale` is d × d,
    /// symmetric and positive semidefinite.
    pub fn new(mean: impl IntoVector, count: f64, df: f64, scale: impl IntoMatrix) -> Result<Self> {
        let (mean, scale) = (mean.into_vector(), &scale.into_matrix()?);
        require::that(df >= -1.0 && df.is_finite(), "df", df, "finite, and −1 or more")?;
        Ok(Self { rows: PseudoRows::from_scatter(count, mean, scale, "scale")?, df })
    }

    /// Jeffreys's improper prior, whose posterior is proper once the rows span every direction.
    ///
    /// # Errors
    /// If `dimension` is 0.
    pub fn reference(dimension: usize) -> Result<Self> {
        Self::new(DVector::zeros(dimension), 0.0, -1.0, DMatrix::zeros(dimension, dimension))
    }

    /// The distribution of the mean.
    ///
    /// # Errors
    /// If the prior is improper.
    pub fn location(&self) -> Result<MultivariateT> {
        self.student(self.rows.count.recip())
    }

    /// The distribution of the covariance.
    ///
    /// # Errors
    /// If the prior is improper.
    pub fn covariance(&self) -> Result<InverseWishart> {
        self.require_proper()?;
        Ok(InverseWishart::new(self.df, self.rows.scatter())?)
    }

    /// The distribution of a new row.
    ///
    /// # Errors
    /// If the prior is improper.
    pub fn predictive(&self) -> Result<MultivariateT> {
        self.student(1.0 + self.rows.count.recip())
    }

    pub(super) fn dimension(&self) -> f64 {
        self.rows.width() as f64
    }

    /// The degrees of freedom of any one column.
    fn column_df(&self) -> f64 {
        self.df - self.dimension() + 1.0
    }

    fn student(&self, multiple: f64) -> Result<MultivariateT> {
        self.require_proper()?;
        let scale = self.rows.scatter() * (multiple / self.column_df());
        Ok(MultivariateT::new(self.column_df(), self.rows.mean.clone(), scale)?)
    }

    pub(super) fn column_spread(&self, column: usize) -> Spread {
        Spread { df: self.column_df(), squares: self.rows.factor.column(column).norm_squared() }
    }

    /// The spread of each column given those before it. These are independent, so the evidence, the
    /// draws and the expectations are all sums over them.
    pub(super) fn conditional_spreads(&self) -> impl Iterator<Item = Spread> {
        let squares =
            (0..self.rows.width()).map(|column| self.rows.factor[(column, column)].powi(2));
        (0..)
            .zip(squares)
            .map(|(column, squares)| Spread { df: self.column_df() + f64::from(column), squares })
    }

    /// The log evidence of rows of this weight, which lead to the posterior `after`.
    pub(super) fn ln_evidence(&self, after: &Self, seen: f64) -> f64 {
        let width = self.rows.width();
        let gammas: f64 =
            self.conditional_spreads().map(|each| ln_rising(0.5 * each.df, 0.5 * seen)).sum();
        let scales =
            self.df * self.rows.ln_determinant(width) - after.df * after.rows.ln_determinant(width);
        let per_column = ln_ratio(self.rows.count, after.rows.count) - seen * PI.ln();
        gammas + scales + 0.5 * self.dimension() * per_column
    }

    pub(super) fn member(&self, divisor: f64) -> Result<MultivariateNormal> {
        self.require_proper()?;
        robust_member(self.rows.mean.clone(), self.rows.scatter() / divisor)
    }
}

/// The member with this covariance, lifted by a hair if rounding has left it singular.
fn robust_member(mean: DVector<f64>, mut covariance: DMatrix<f64>) -> Result<MultivariateNormal> {
    MultivariateNormal::new(mean.clone(), covariance.clone()).or_else(|_| {
        covariance.set_diagonal(&(covariance.diagonal() * (1.0 + 1e-10)));
        Ok(MultivariateNormal::new(mean, covariance)?)
    })
}

impl Conjugate for MultivariateNormalPrior {
    type Family = MultivariateNormal;

    const NEEDS_WHOLE_ROWS: bool = true;

    fn family(&self) -> MultivariateNormal {
        MultivariateNormal::standard(self.rows.width()).expect("the dimension was checked")
    }

    fn posterior(&self, rows: &Scatter) -> Self {
        let factor = semidefinite_factor(&rows.scatter());
        let seen = PseudoRows { count: rows.weight(), mean: rows.mean(), factor };
        Self { rows: self.rows.and(&seen), df: self.df + seen.count }
    }

    fn require_proper(&self) -> Result<()> {
        let spans = !(0..self.rows.width()).any(|column| self.rows.explains(column, 0.0));
        let needs = [
            (
                self.column_df() > 0.0 && self.rows.count > 0.0,
                "it needs more rows, or a proper prior",
            ),
            (spans, "a column is constant or a combination of others, so it needs a proper prior"),
        ];
        require_all(self, self.rows.is_finite(), &needs)
    }

    fn ln_statistic_evidence(&self, rows: &Scatter) -> Result<f64> {
        let after = self.posterior(rows);
        self.require_proper().and(after.require_proper())?;
        Ok(self.ln_evidence(&after, rows.weight()))
    }

    fn ln_pdf(&self, member: &MultivariateNormal) -> f64 {
        let (rows, dimension, lower) = (&self.rows, self.dimension(), member.cholesky());
        let trace = lower.solve_lower_triangular_unchecked(&rows.factor.transpose()).norm_squared();
        let distance =
            lower.solve_lower_triangular_unchecked(&(member.mean() - &rows.mean)).norm_squared();
        let kernel = -0.5
            * ((self.df + dimension + 2.0) * member.ln_determinant()
                + trace
                + rows.count * distance);
        if self.require_proper().is_err() {
            return kernel;
        }
        let per_column = (rows.count / TAU).ln() - self.df * LN_2;
        kernel + self.df * rows.ln_determinant(rows.width()) + 0.5 * dimension * per_column
            - ln_multivariate_gamma(rows.width(), 0.5 * self.df)
    }

    fn mode(&self) -> Result<MultivariateNormal> {
        self.member(self.df + self.dimension() + 2.0)
    }

    fn mean(&self) -> Result<MultivariateNormal> {
        let divisor = self.df - self.dimension() - 1.0;
        self.member(if divisor > 0.0 { divisor } else { self.df })
    }

    /// By Bartlett's decomposition, on the factor that is already at hand.
    fn draw(&self, rng: &mut dyn Rng) -> Result<MultivariateNormal> {
        self.require_proper()?;
        let width = self.rows.width();
        let mut bartlett = standard_normals(rng, width, width);
        for (column, spread) in self.conditional_spreads().enumerate() {
            bartlett[(column, column)] = Spread { squares: 1.0, ..spread }.draw(rng)?.recip();
        }
        let root = bartlett.solve_upper_triangular_unchecked(&self.rows.factor);
        let offset = root.tr_mul(&standard_normals(rng, width, 1)) / self.rows.count.sqrt();
        robust_member(&self.rows.mean + offset, root.tr_mul(&root))
    }

    fn predictive_of(&self, response: usize, _: &[f64]) -> Result<Box<dyn Univariate>> {
        require_response(response, self.rows.width())?;
        self.require_proper()?;
        boxed(
            self.column_spread(response)
                .student(self.rows.mean[response], 1.0 + self.rows.count.recip()),
        )
    }

    fn marginals(&self) -> Result<Marginals> {
        self.require_proper()?;
        let width = self.rows.width();
        let mut marginals: Marginals = (0..width * (width + 1)).map(|_| None).collect();
        for column in 0..width {
            let spread = self.column_spread(column);
            marginals[column] =
                Some(boxed(spread.student(self.rows.mean[column], self.rows.count.recip()))?);
            marginals[width + column * (width + 1)] = Some(boxed(spread.variance())?);
        }
        Ok(marginals)
    }

    fn predict_and_update(beliefs: &mut [Self], row: &[f64], ln_predictives: &mut [f64]) {
        let (width, half) = (row.len(), 0.5 * row.len() as f64);
        let mut scratch = vec![0.0; width];
        let step = |belief: &mut Self| {
            let (shape, df, count) = (0.5 * belief.column_df(), belief.df, belief.rows.count);
            let growth = belief.rows.add(1.0, row, &mut scratch, width);
            belief.df += 1.0;
            [shape, df, count, growth, belief.rows.ln_determinant(width)]
        };
        lanes::step_and_score(beliefs, ln_predictives, step, |[shapes, rest @ ..], out| {
            lanes::add_ln_rising(1.0, shapes, half, out);
            lanes::add_pass!(out, rest => |[df, count, growth, after]| {
                simd::ln(count / ((count + 1.0) * PI)) * half - after - df * simd::ln(growth)
            });
        });
    }
}
