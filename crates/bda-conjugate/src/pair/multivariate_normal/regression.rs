//! The matrix-normal-inverse-Wishart prior, for a regression of several responses.

use std::f64::consts::TAU;
use std::fmt::{self, Display, Formatter};

use bda_core::distribution::MultivariateNormal;
use bda_core::family::{MultivariateRegression, Residuals};
use bda_core::{Univariate, lists, require};
use nalgebra::{DMatrix, DMatrixView, DVector};
use rand::Rng;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::MultivariateNormalPrior;
use crate::display::{List, Short};
use crate::pair::checks::{boxed, require_response};
use crate::pair::pseudo_rows::{PseudoRows, standard_normals};
use crate::pair::weak::{WEAK_COUNT, WEAK_SPREAD, count_within, require_rows};
use crate::stored::stored_as;
use crate::{Conjugate, DefaultPrior, Error, Expected, Marginals, MeanField, Result};

/// A predictor is collinear with those before it if they leave less than this share of it.
const COLLINEAR: f64 = 1e-7;

/// A prior for the `intercept`, `coefficients` and `covariance` of a [`MultivariateRegression`], such as a
/// vector autoregression. A row is the responses and then the predictors.
///
/// The covariance is inverse Wishart, and given it the lines are matrix normal. A row that lacks only
/// some responses has no closed-form posterior, and is refused.
#[derive(Debug, Clone, PartialEq)]
pub struct MultivariateRegressionPrior {
    /// Their columns are the predictors and then the responses.
    rows: PseudoRows,
    predictors: usize,
    df: f64,
}

impl MultivariateRegressionPrior {
    /// The prior under which the intercepts and the covariance are as `at_zero` has a mean and a covariance.
    /// The slopes on each predictor are centred on 0, with that covariance over their one of the `counts`.
    ///
    /// # Errors
    /// Unless each count is finite, and 0 or more.
    pub fn new(at_zero: &MultivariateNormalPrior, counts: &[f64]) -> Result<Self> {
        let predictors = counts.len();
        let mut factor = at_zero
            .rows
            .factor
            .clone()
            .insert_rows(0, predictors, 0.0)
            .insert_columns(0, predictors, 0.0);
        for (predictor, &count) in counts.iter().enumerate() {
            factor[(predictor, predictor)] = require::non_negative("a count", count)?.sqrt();
        }
        let mean = at_zero.rows.mean.clone().insert_rows(0, predictors, 0.0);
        Ok(Self {
            rows: PseudoRows { count: at_zero.rows.count, mean, factor },
            predictors,
            df: at_zero.df,
        })
    }

    /// The same, with each slope worth as many rows as the intercepts are.
    pub(crate) fn like(at_zero: &MultivariateNormalPrior, predictors: usize) -> Result<Self> {
        Self::new(at_zero, &vec![at_zero.rows.count; predictors])
    }

    fn responses(&self) -> usize {
        self.rows.width() - self.predictors
    }

    fn centre(&self) -> &[f64] {
        &self.rows.mean.as_slice()[..self.predictors]
    }

    /// The predictors' part of the factor. Its square is the slopes' precision.
    fn design(&self) -> DMatrixView<'_, f64> {
        self.rows.factor.view((0, 0), (self.predictors, self.predictors))
    }

    /// The design times the slopes.
    fn projection(&self) -> DMatrixView<'_, f64> {
        self.rows.factor.view((0, self.predictors), (self.predictors, self.responses()))
    }

    /// The mean slopes, with a column for each response.
    fn slopes(&self) -> DMatrix<f64> {
        self.design().solve_upper_triangular_unchecked(&self.projection())
    }

    fn inverse_design(&self) -> DMatrix<f64> {
        self.design()
            .solve_upper_triangular_unchecked(&DMatrix::identity(self.predictors, self.predictors))
    }

    /// The distribution of the covariance, and of the responses' mean at the centre of the predictors.
    fn at_centre(&self) -> MultivariateNormalPrior {
        let (first, size) = (self.predictors, self.responses());
        let factor = self.rows.factor.view((first, first), (size, size)).into_owned();
        let mean = self.rows.mean.rows(first, size).into_owned();
        MultivariateNormalPrior {
            rows: PseudoRows { count: self.rows.count, mean, factor },
            df: self.df,
        }
    }

    /// The same at these `predictors`.
    fn at(&self, predictors: &[f64]) -> MultivariateNormalPrior {
        let offset =
            DVector::from_column_slice(predictors) - DVector::from_column_slice(self.centre());
        let leverage = self.rows.count.recip()
            + self.design().tr_solve_upper_triangular_unchecked(&offset).norm_squared();
        let mut at = self.at_centre();
        at.rows.mean += self.slopes().tr_mul(&offset);
        at.rows.count = leverage.recip();
        at
    }

    /// The member with these `slopes` that is `normal` at the centre.
    fn member(
        &self,
        slopes: &DMatrix<f64>,
        normal: MultivariateNormal,
    ) -> Result<MultivariateRegression> {
        let intercept = normal.mean() - slopes.tr_mul(&DVector::from_column_slice(self.centre()));
        Ok(MultivariateRegression::new(
            intercept.as_slice(),
            lists::matrix::to_rows(&slopes.transpose()),
            normal,
        )?)
    }

    /// The member with the mean lines, whose covariance is the scale over `divisor`.
    fn central_member(&self, divisor: f64) -> Result<MultivariateRegression> {
        self.require_proper()?;
        self.member(&self.slopes(), self.at_centre().member(divisor)?)
    }

    /// How far the slopes of `member` are from the mean ones, in its own sds, squared.
    fn misfit(&self, member: &MultivariateRegression) -> f64 {
        let gaps = self.design() * member.coefficients().transpose() - self.projection();
        member.noise().cholesky().solve_lower_triangular_unchecked(&gaps.transpose()).norm_squared()
    }

    /// The same for its height at the centre.
    fn distance(&self, member: &MultivariateRegression) -> f64 {
        let gap = member.predict(self.centre()) - self.at_centre().rows.mean;
        self.rows.count
            * member.noise().cholesky().solve_lower_triangular_unchecked(&gap).norm_squared()
    }

    /// The prior that is worth `count` rows on these lines, and one residual of these `sds` in each direction.
    fn thinned(mut self, count: f64, sds: &DVector<f64>) -> Result<Self> {
        self.rows.factor *= (count / self.rows.count).sqrt();
        self.rows
            .factor
            .view_mut((self.predictors, self.predictors), (sds.len(), sds.len()))
            .copy_from(&DMatrix::from_diagonal(sds));
        self.rows.count = count;
        self.df = sds.len() as f64;
        self.require_proper().map(|()| self)
    }

    fn of_rows(member: &MultivariateRegression, seen: &Residuals) -> Self {
        let (count, mean, factor) = seen.of_rows();
        Self {
            rows: PseudoRows { count, mean, factor },
            predictors: member.coefficients().ncols(),
            df: count,
        }
    }
}

impl Conjugate for MultivariateRegressionPrior {
    type Family = MultivariateRegression;

    const NEEDS_WHOLE_ROWS: bool = true;

    fn family(&self) -> MultivariateRegression {
        MultivariateRegression::standard(self.responses(), self.predictors)
            .expect("there is a response")
    }

    fn posterior(&self, seen: &Residuals) -> Self {
        let (count, mean, factor) = seen.of_rows();
        Self {
            rows: self.rows.and(&PseudoRows { count, mean, factor }),
            df: self.df + count,
            ..*self
        }
    }

    fn require_proper(&self) -> Result<()> {
        match (0..self.predictors).find(|&column| self.rows.explains(column, COLLINEAR)) {
            Some(predictor) if self.rows.is_finite() => Err(Error::Collinear { predictor }),
            _ => self.at_centre().require_proper(),
        }
    }

    fn ln_statistic_evidence(&self, seen: &Residuals) -> Result<f64> {
        let after = self.posterior(seen);
        self.require_proper().and(after.require_proper())?;
        let narrowing =
            after.rows.ln_determinant(self.predictors) - self.rows.ln_determinant(self.predictors);
        Ok(self.at_centre().ln_evidence(&after.at_centre(), seen.of_rows().0)
            - self.responses() as f64 * narrowing)
    }

    fn ln_pdf(&self, member: &MultivariateRegression) -> f64 {
        let noise = member.noise();
        let Ok(at_centre) =
            MultivariateNormal::new(member.predict(self.centre()), noise.covariance().clone())
        else {
            return f64::NEG_INFINITY;
        };
        let slopes = self.predictors as f64;
        let normalizer = self.responses() as f64
            * (self.rows.ln_determinant(self.predictors) - 0.5 * slopes * TAU.ln());
        let normalizer = if normalizer.is_finite() { normalizer } else { 0.0 };
        self.at_centre().ln_pdf(&at_centre) + normalizer
            - 0.5 * (slopes * noise.ln_determinant() + self.misfit(member))
    }

    fn mode(&self) -> Result<MultivariateRegression> {
        self.central_member(self.df + self.rows.width() as f64 + 2.0)
    }

    fn mean(&self) -> Result<MultivariateRegression> {
        self.require_proper()?;
        self.member(&self.slopes(), self.at_centre().mean()?)
    }

    fn draw(&self, rng: &mut dyn Rng) -> Result<MultivariateRegression> {
        self.require_proper()?;
        let normal = self.at_centre().draw(rng)?;
        let noise = standard_normals(rng, self.predictors, self.responses())
            * normal.cholesky().transpose();
        self.member(
            &(self.slopes() + self.design().solve_upper_triangular_unchecked(&noise)),
            normal,
        )
    }

    fn predictive_of(&self, response: usize, row: &[f64]) -> Result<Box<dyn Univariate>> {
        require_response(response, self.responses())?;
        self.require_proper()?;
        let predictors = row.get(self.responses()..self.rows.width());
        let predictors =
            predictors.ok_or_else(|| Error::Invalid("the row lacks its predictors".into()))?;
        self.at(predictors).predictive_of(response, &[])
    }

    fn marginals(&self) -> Result<Marginals> {
        self.require_proper()?;
        let at_zero = self.at(&vec![0.0; self.predictors]);
        let mut marginals = at_zero.marginals()?;
        let of_covariance = marginals.split_off(self.responses());
        let inverse = self.inverse_design();
        for (response, slopes) in self.slopes().column_iter().enumerate() {
            for (&slope, root) in slopes.iter().zip(inverse.row_iter()) {
                marginals.push(Some(boxed(
                    at_zero.column_spread(response).student(slope, root.norm_squared()),
                )?));
            }
        }
        marginals.extend(of_covariance);
        Ok(marginals)
    }
}

impl MeanField for MultivariateRegressionPrior {
    fn expected(&self) -> Result<Expected<MultivariateRegression>> {
        let expected =
            Expected::new(self.central_member(self.df)?, self.at_centre().expected_shortfall());
        let inverse = self.inverse_design() * (self.responses() as f64).sqrt();
        let forms = (0..self.predictors)
            .map(|column| inverse.column(column).as_slice()[..=column].to_vec());
        Ok(expected.with_squares(self.centre().to_vec(), forms.collect()))
    }

    fn kl_divergence(&self, prior: &Self) -> Result<f64> {
        if (prior.predictors, prior.responses()) != (self.predictors, self.responses()) {
            return Err(Error::Invalid("the two regressions differ in their columns".into()));
        }
        prior.require_proper()?;
        // The heights at the prior's centre have a divergence of their own, but for their correlation with the slopes.
        let at_centre = self.at(prior.centre());
        let of_heights = at_centre.kl_divergence(&prior.at_centre())?;
        let narrowing = self.rows.ln_determinant(self.predictors)
            - prior.rows.ln_determinant(self.predictors)
            + 0.5 * (self.rows.count / at_centre.rows.count).ln();
        let trace = (prior.design() * self.inverse_design()).norm_squared();
        let of_spread =
            self.responses() as f64 * (narrowing + 0.5 * (trace - self.predictors as f64));
        Ok(of_heights + of_spread + 0.5 * prior.misfit(&self.central_member(self.df)?))
    }
}

/// A hundredth of a row on the pooled lines, and uncorrelated residuals of a fifth of the pooled ones.
impl DefaultPrior for MultivariateRegressionPrior {
    fn weak(family: &MultivariateRegression, pooled: &Residuals) -> Result<Self> {
        let pooled = Self::of_rows(family, pooled);
        require_rows(pooled.rows.count)?;
        let sds = pooled
            .at_centre()
            .rows
            .scatter()
            .diagonal()
            .map(|squares| WEAK_SPREAD * (squares / pooled.rows.count).sqrt());
        pooled.thinned(WEAK_COUNT, &sds)
    }

    fn for_states(states: &[(&MultivariateRegression, &Residuals)]) -> Result<Self> {
        require_rows(states.len() as f64)?;
        let pooled = states[1..]
            .iter()
            .fold(Self::of_rows(states[0].0, states[0].1), |pooled, (_, seen)| {
                pooled.posterior(seen)
            });
        require_rows(pooled.rows.count)?;
        let distances = states.iter().map(|(member, _)| {
            (pooled.distance(member) + pooled.misfit(member)) / pooled.rows.count
        });
        let count = count_within(distances);
        pooled.thinned(
            count,
            &super::default::narrowest_sds(states.iter().map(|(member, _)| member.noise())),
        )
    }
}

impl Display for MultivariateRegressionPrior {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        let scale = self.at_centre().rows.scatter();
        let [count, df] = [self.rows.count, self.df].map(Short);
        write!(
            to,
            "matrix-normal-inverse-wishart(count={count},df={df},scale=[{}])",
            List(scale.as_slice())
        )
    }
}

stored_as! {
    /// The rows that the prior is worth: the `means` of their predictors and responses, and the upper
    /// triangular `factor` of their scatter.
    MultivariateRegression {
        predictors: usize,
        count: f64,
        df: f64,
        #[serde(with = "lists::vector")]
        means: DVector<f64>,
        #[serde(with = "lists::matrix")]
        factor: DMatrix<f64>,
    }
}

impl Serialize for MultivariateRegressionPrior {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self { rows: PseudoRows { count, mean: means, factor }, predictors, df } = self.clone();
        Fields { family: Name::MultivariateRegression, predictors, count, df, means, factor }
            .serialize(to)
    }
}

impl<'de> Deserialize<'de> for MultivariateRegressionPrior {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Fields { predictors, count, df, means, factor, .. } = Fields::deserialize(from)?;
        let rows = PseudoRows::stored(count, means, factor).map_err(de::Error::custom)?;
        if predictors >= rows.width() || !df.is_finite() {
            return Err(de::Error::custom(
                "there must be more means than predictors, and df must be finite",
            ));
        }
        Ok(Self { rows, predictors, df })
    }
}
