//! The prior for a normal whose mean and spread are both unknown.

use std::f64::consts::TAU;
use std::fmt::{self, Display, Formatter};

use bda_core::distribution::{InverseGamma, Normal, SquareRoot, StudentT};
use bda_core::family::Moments;
use bda_core::special::{ln_ratio, weighted_mean};
use bda_core::{Rows, Statistic, Univariate, require};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::checks::{boxed, require_all, require_response};
use super::lanes;
use super::series::{self, Noise, ordinary_rows};
use super::spread::{Spread, add_ln_students};
use super::weak::{WEAK_COUNT, count_within, pooled, require_rows};
use crate::display::{List, REFERENCE};
use crate::stored::stored_as;
use crate::{Conjugate, DefaultPrior, Error, Expected, Marginals, MeanField, Result};

/// normal-inverse-chi2(mean, count, df, sd), for a normal's `mean` and `sd`.
///
/// The variance is `df` × `sd`² over a chi-squared variable. Given it, the mean is as uncertain as
/// the average of `count` rows.
///
/// ```
/// use bda_conjugate::{Conjugate, NormalPrior};
/// use bda_core::Univariate;
///
/// let posterior = NormalPrior::reference().observe(&[1.5, 2.5, 3.5, 6.5])?;
/// assert_eq!(posterior.location()?.median(), 3.5);
/// assert!(posterior.predictive()?.sf(10.0) < 0.05);
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct NormalPrior {
    mean: f64,
    count: f64,
    spread: Spread,
}

impl NormalPrior {
    /// The prior with these arguments. It is improper unless the last three are above 0.
    ///
    /// # Errors
    /// Unless all are finite, `count` and `sd` are 0 or more, and `df` is −1 or more.
    pub fn new(mean: f64, count: f64, df: f64, sd: f64) -> Result<Self> {
        let (mean, count) =
            (require::finite("mean", mean)?, require::non_negative("count", count)?);
        Ok(Self { mean, count, spread: Spread::new(df, sd, 1)? })
    }

    /// The improper prior 1/σ², whose posterior is proper after two rows that differ.
    pub fn reference() -> Self {
        Self { mean: 0.0, count: 0.0, spread: Spread { df: -1.0, squares: 0.0 } }
    }

    /// The distribution of the mean.
    ///
    /// # Errors
    /// If the prior is improper.
    pub fn location(&self) -> Result<StudentT> {
        self.proper_spread()?.student(self.mean, self.count.recip())
    }

    /// The distribution of the sd. Its [`square`](SquareRoot::square) is that of the variance.
    ///
    /// # Errors
    /// If the prior is improper.
    pub fn sd(&self) -> Result<SquareRoot<InverseGamma>> {
        self.proper_spread()?.sd()
    }

    /// The distribution of a new row.
    ///
    /// # Errors
    /// If the prior is improper.
    pub fn predictive(&self) -> Result<StudentT> {
        self.proper_spread()?.student(self.mean, 1.0 + self.count.recip())
    }

    fn proper_spread(&self) -> Result<Spread> {
        self.require_proper().map(|()| self.spread)
    }
}

impl Conjugate for NormalPrior {
    type Family = Normal;

    fn family(&self) -> Normal {
        Normal::default()
    }

    fn posterior(&self, rows: &Moments) -> Self {
        if rows.weight == 0.0 {
            return *self;
        }
        let mut all = Moments { weight: self.count, mean: self.mean, squares: 0.0 };
        all.merge(rows);
        let spread =
            Spread { df: self.spread.df + rows.weight, squares: self.spread.squares + all.squares };
        Self { mean: all.mean, count: all.weight, spread }
    }

    fn require_proper(&self) -> Result<()> {
        let [rows, spread] = self.spread.needs();
        let finite = self.mean.is_finite() && (self.count + self.spread.squares).is_finite();
        require_all(
            self,
            finite,
            &[rows, spread, (self.count > 0.0, "it needs a row, or a count above 0")],
        )
    }

    fn ln_statistic_evidence(&self, rows: &Moments) -> Result<f64> {
        let after = self.posterior(rows);
        let residuals = self.proper_spread()?.ln_evidence(rows.weight, after.proper_spread()?);
        Ok(residuals + 0.5 * ln_ratio(self.count, after.count))
    }

    fn ln_pdf(&self, member: &Normal) -> f64 {
        let z = (member.mean() - self.mean) / member.sd();
        let normalizer = if self.count > 0.0 { 0.5 * (self.count / TAU).ln() } else { 0.0 };
        self.spread.ln_pdf(member.sd()) + normalizer - member.sd().ln() - 0.5 * self.count * z * z
    }

    fn mode(&self) -> Result<Normal> {
        Ok(Normal::new(self.mean, self.proper_spread()?.mode(1))?)
    }

    fn mean(&self) -> Result<Normal> {
        Ok(Normal::new(self.mean, self.proper_spread()?.mean())?)
    }

    fn draw(&self, rng: &mut dyn Rng) -> Result<Normal> {
        let sd = self.proper_spread()?.draw(rng)?;
        Ok(Normal::new(Normal::new(self.mean, sd / self.count.sqrt())?.draw(rng), sd)?)
    }

    fn predictive_of(&self, response: usize, _: &[f64]) -> Result<Box<dyn Univariate>> {
        require_response(response, 1)?;
        boxed(self.predictive())
    }

    fn marginals(&self) -> Result<Marginals> {
        Ok(vec![Some(boxed(self.location())?), Some(boxed(self.sd())?)])
    }

    fn predict_and_update(beliefs: &mut [Self], row: &[f64], ln_predictives: &mut [f64]) {
        let value = row[0];
        let step = |Self { mean, count, spread }: &mut Self| {
            let (gap, certainty, before) = (value - *mean, *count / (*count + 1.0), *spread);
            let added = certainty * gap * gap;
            (*mean, *count) = (weighted_mean((*mean, *count), (value, 1.0)), *count + 1.0);
            *spread = Spread { df: before.df + 1.0, squares: before.squares + added };
            [before.df, before.squares, added, certainty]
        };
        lanes::step_and_score(beliefs, ln_predictives, step, add_ln_students);
    }
}

/// A hundredth of a row at the pooled mean, and one residual of a fifth of the pooled sd.
impl DefaultPrior for NormalPrior {
    fn weak(_: &Normal, pooled: &Moments) -> Result<Self> {
        require_rows(pooled.weight)?;
        let prior = Self { mean: pooled.mean, count: WEAK_COUNT, spread: Spread::weak(pooled) };
        prior.require_proper().map(|()| prior)
    }

    fn for_states(states: &[(&Normal, &Moments)]) -> Result<Self> {
        let (Moments { mean, .. }, members) = (pooled(states)?, || states.iter().map(|of| of.0));
        let count = count_within(members().map(|own| ((own.mean() - mean) / own.sd()).powi(2)));
        Self::new(mean, count, 1.0, members().map(Normal::sd).fold(f64::INFINITY, f64::min))
    }

    fn outliers(rows: Rows) -> Vec<usize> {
        series::outliers(rows.column(0))
    }

    fn for_series(family: &Normal, rows: Rows) -> Result<Self> {
        let rows = &ordinary_rows::<Self>(family, rows)?;
        let rows = Rows::from(rows);
        let Self { mean, spread, .. } = Self::weak_for(family, rows)?;
        let noise = Noise::of(rows.column(0), spread);
        let (df, squares) = (spread.df + noise.residuals, spread.squares * noise.stretch().powi(2));
        let prior = Self { mean, count: noise.count(), spread: Spread { df, squares } };
        prior.require_proper().map(|()| prior)
    }
}

impl MeanField for NormalPrior {
    fn expected(&self) -> Result<Expected<Normal>> {
        let spread = self.proper_spread()?;
        let constant = spread.expected_ln_shortfall() - 0.5 / self.count;
        Ok(Expected::new(Normal::new(self.mean, spread.scale())?, constant))
    }

    fn kl_divergence(&self, prior: &Self) -> Result<f64> {
        let (spread, share) = (self.proper_spread()?, prior.count / self.count);
        let z = (self.mean - prior.mean) / spread.scale();
        let of_mean = 0.5 * (share - 1.0 - share.ln() + prior.count * z * z);
        Ok(spread.kl_divergence(prior.proper_spread()?) + of_mean)
    }
}

impl Display for NormalPrior {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        if *self == Self::reference() {
            return to.write_str(REFERENCE);
        }
        let arguments = [self.mean, self.count, self.spread.df, self.spread.scale()];
        write!(to, "normal-inverse-chi2({})", List(&arguments))
    }
}

stored_as! {
    NormalInverseChi2 { mean: f64, count: f64, df: f64, sd: f64 }
}

impl From<NormalPrior> for Fields {
    fn from(NormalPrior { mean, count, spread }: NormalPrior) -> Self {
        Self {
            family: Name::NormalInverseChi2,
            mean,
            count,
            df: spread.df,
            sd: spread.typed_scale(),
        }
    }
}

impl TryFrom<Fields> for NormalPrior {
    type Error = Error;

    fn try_from(Fields { mean, count, df, sd, .. }: Fields) -> Result<Self> {
        Self::new(mean, count, df, sd)
    }
}
