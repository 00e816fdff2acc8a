//! The normal-inverse-chi-squared prior, for a linear regression.

use std::f64::consts::TAU;

use bda_core::distribution::{InverseGamma, MultivariateT, SquareRoot, StudentT};
use bda_core::family::{Regression, Triangle};
use bda_core::{IntoMatrix, IntoVector, Univariate, require};
use nalgebra::{DMatrix, DVector};
use rand::Rng;

use crate::pair::checks::{boxed, require_all, require_response};
use crate::pair::lanes;
use crate::pair::pseudo_rows::{PseudoRows, standard_normals};
use crate::pair::spread::{Spread, add_ln_students};
use crate::{Conjugate, Error, Marginals, Result};

/// Residuals below this share of the response are only rounding.
pub(super) const EXACT_FIT: f64 = 1e-15;

/// A prior for a regression's `intercept`, `coefficients` and `sd`. A row is the response and then
/// the predictors.
///
/// The variance is scaled inverse chi-squared, and given it the line is normal. Updates work on a QR
/// factor of the centred columns, and never form XᵀX.
///
/// ```
/// use bda_conjugate::{Conjugate, RegressionPrior};
/// use bda_core::{Rows, Univariate};
///
/// let y_then_x = [1.0, 3.1, 4.9, 7.0, 0.0, 1.0, 2.0, 3.0];
/// let posterior = RegressionPrior::reference(1).observe(Rows::from_columns(&y_then_x, 2))?;
/// assert!((posterior.marginal("coefficients", 0)?.median() - 1.98).abs() < 1e-12);
/// assert!((posterior.predictive(&[4.0])?.median() - 8.95).abs() < 1e-12);
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct RegressionPrior {
    pub(super) rows: PseudoRows,
    pub(super) df: f64,
}

impl RegressionPrior {
    /// The prior under which the intercept and then the slopes have this `mean`, and the covariance
    /// σ² × `precision`⁻¹. The variance σ² is worth `df` residuals of size `sd`.
    ///
    /// # Errors
    /// Unless all are finite, `precision` is positive semidefinite and matches `mean`, `sd` is 0 or
    /// more, and `df` is no less than minus the length of `mean`.
    pub fn new(
        mean: impl IntoVector,
        precision: impl IntoMatrix,
        df: f64,
        sd: f64,
    ) -> Result<Self> {
        Self::from_precision(&mean.into_vector(), &precision.into_matrix()?, df, sd)
    }

    fn from_precision(
        mean: &DVector<f64>,
        precision: &DMatrix<f64>,
        df: f64,
        sd: f64,
    ) -> Result<Self> {
        let root = PseudoRows::from_scatter(0.0, mean.clone(), precision, "precision")?.factor;
        let (spread, last) = (Spread::new(df, sd, mean.len())?, mean.len() - 1);
        // The first row of the precision's factor is √count × (1, centre), and the rest is the design.
        let slopes = mean.rows(1, last);
        let centre =
            DVector::from_fn(
                last,
                |j, _| if root[0] > 0.0 { root[(0, j + 1)] / root[0] } else { 0.0 },
            );
        let design = root.view((1, 1), (last, last));
        let mut factor = design.resize(last + 1, last + 1, 0.0);
        factor.set_column(last, &(design * slopes).push(spread.squares.sqrt()));
        let mean = centre.push(mean[0] + centre.dot(&slopes));
        Ok(Self { rows: PseudoRows { count: root[0] * root[0], mean, factor }, df })
    }

    /// The improper prior 1/σ², whose posterior is centred on least squares.
    pub fn reference(predictors: usize) -> Self {
        Self { rows: PseudoRows::none(predictors + 1), df: -(predictors as f64 + 1.0) }
    }

    /// The joint distribution of the intercept and then the slopes.
    ///
    /// # Errors
    /// If the prior is improper, or their covariance is singular to working precision.
    pub fn line(&self) -> Result<MultivariateT> {
        let (spread, rows) = (self.proper_spread()?, &self.rows);
        let (slopes, inverse) = (rows.slopes(), rows.inverse_design());
        let of_intercept = -inverse.tr_mul(&DVector::from_column_slice(rows.centre()));
        let mut root = inverse.insert_row(0, 0.0);
        root.set_row(0, &of_intercept.transpose());
        let mut scale = &root * root.transpose();
        scale[0] += rows.count.recip();
        let location = slopes.clone().insert_row(0, rows.height(&slopes, &self.origin()));
        Ok(MultivariateT::new(self.df, location, scale * spread.scale().powi(2))?)
    }

    /// The distribution of the residuals' sd.
    ///
    /// # Errors
    /// If the prior is improper.
    pub fn sd(&self) -> Result<SquareRoot<InverseGamma>> {
        self.proper_spread()?.sd()
    }

    /// The distribution of the mean response at these `predictors`.
    ///
    /// # Errors
    /// If the prior is improper, or there is not one finite value per predictor.
    pub fn mean_at(&self, predictors: &[f64]) -> Result<StudentT> {
        self.student_at(predictors, 0.0)
    }

    /// The distribution of a new response at these `predictors`.
    ///
    /// # Errors
    /// As [`mean_at`](Self::mean_at).
    pub fn predictive(&self, predictors: &[f64]) -> Result<StudentT> {
        self.student_at(predictors, 1.0)
    }

    /// The means of the predictors, where the line is best known.
    pub fn centre(&self) -> &[f64] {
        self.rows.centre()
    }

    fn student_at(&self, at: &[f64], noise: f64) -> Result<StudentT> {
        let (given, taken) = (at.len(), self.rows.predictors());
        if given != taken {
            return Err(Error::Invalid(format!(
                "{given} values were given for {taken} predictors"
            )));
        }
        at.iter().try_for_each(|&value| require::finite("a predictor", value).map(drop))?;
        let spread = self.proper_spread()?;
        spread.student(self.rows.height(&self.rows.slopes(), at), noise + self.rows.leverage(at))
    }

    pub(super) fn spread(&self) -> Spread {
        Spread { df: self.df, squares: self.rows.residual().powi(2) }
    }

    pub(super) fn proper_spread(&self) -> Result<Spread> {
        self.require_proper().map(|()| self.spread())
    }

    pub(super) fn origin(&self) -> Vec<f64> {
        vec![0.0; self.rows.predictors()]
    }

    /// The member with these `slopes` that passes `lift` above the means.
    fn member(&self, slopes: &DVector<f64>, lift: f64, sd: f64) -> Result<Regression> {
        Ok(Regression::new(self.rows.height(slopes, &self.origin()) + lift, slopes.as_slice(), sd)?)
    }

    pub(super) fn central_member(&self, sd: f64) -> Result<Regression> {
        self.member(&self.rows.slopes(), 0.0, sd)
    }
}

impl Conjugate for RegressionPrior {
    type Family = Regression;

    fn family(&self) -> Regression {
        Regression::standard(self.rows.predictors())
    }

    fn posterior(&self, rows: &Triangle) -> Self {
        Self { rows: self.rows.and(&rows.into()), df: self.df + rows.weight() }
    }

    fn require_proper(&self) -> Result<()> {
        let [(enough, more_rows), (_, no_spread)] = self.spread().needs();
        let finite = self.rows.is_finite() && self.spread().squares.is_finite();
        require_all(self, finite, &[(enough && self.rows.count > 0.0, more_rows)])?;
        self.rows.require_independent_predictors()?;
        require_all(
            self,
            finite,
            &[(!self.rows.explains(self.rows.predictors(), EXACT_FIT), no_spread)],
        )
    }

    fn ln_statistic_evidence(&self, rows: &Triangle) -> Result<f64> {
        let after = self.posterior(rows);
        let residuals = self.proper_spread()?.ln_evidence(rows.weight(), after.proper_spread()?);
        Ok(residuals + self.rows.ln_root_precision() - after.rows.ln_root_precision())
    }

    fn ln_pdf(&self, member: &Regression) -> f64 {
        let (rows, sd, terms) = (&self.rows, member.sd(), self.rows.width() as f64);
        let misfit = rows.misfit(
            member.predict(rows.centre()),
            &DVector::from_column_slice(member.coefficients()),
        );
        let normalizer =
            Some(rows.ln_root_precision() - 0.5 * terms * TAU.ln()).filter(|ln| ln.is_finite());
        self.spread().ln_pdf(sd) + normalizer.unwrap_or(0.0)
            - terms * sd.ln()
            - 0.5 * misfit / (sd * sd)
    }

    fn mode(&self) -> Result<Regression> {
        self.central_member(self.proper_spread()?.mode(self.rows.width()))
    }

    fn mean(&self) -> Result<Regression> {
        self.central_member(self.proper_spread()?.mean())
    }

    fn draw(&self, rng: &mut dyn Rng) -> Result<Regression> {
        let (sd, rows) = (self.proper_spread()?.draw(rng)?, &self.rows);
        let noise = standard_normals(rng, rows.width(), 1) * sd;
        let tilt =
            rows.design().solve_upper_triangular_unchecked(&noise.rows(1, rows.predictors()));
        self.member(&(rows.slopes() + tilt), noise[0] / rows.count.sqrt(), sd)
    }

    fn predictive_of(&self, response: usize, row: &[f64]) -> Result<Box<dyn Univariate>> {
        require_response(response, 1)?;
        boxed(self.predictive(row.get(1..).unwrap_or_default()))
    }

    fn marginals(&self) -> Result<Marginals> {
        let spread = self.proper_spread()?;
        let mut marginals = vec![Some(boxed(self.mean_at(&self.origin()))?)];
        for (&slope, root) in self.rows.slopes().iter().zip(self.rows.inverse_design().row_iter()) {
            marginals.push(Some(boxed(spread.student(slope, root.norm_squared()))?));
        }
        marginals.push(Some(boxed(spread.sd())?));
        Ok(marginals)
    }

    fn predict_and_update(beliefs: &mut [Self], row: &[f64], ln_predictives: &mut [f64]) {
        let (mut point, mut scratch, last) = (row.to_vec(), row.to_vec(), row.len() - 1);
        point.rotate_left(1);
        let step = |belief: &mut Self| {
            let (before, count) = (belief.spread(), belief.rows.count);
            let growth = belief.rows.add(1.0, &point, &mut scratch, last);
            belief.df += 1.0;
            // The rotations leave the new residual in the last place.
            [
                before.df,
                before.squares,
                scratch[last].powi(2),
                count / ((count + 1.0) * growth * growth),
            ]
        };
        lanes::step_and_score(beliefs, ln_predictives, step, add_ln_students);
    }
}
