//! The prior for the spread of a normal whose mean is known.

use std::fmt::{self, Display, Formatter};

use bda_core::distribution::{InverseGamma, SquareRoot, StudentT};
use bda_core::family::Moments;
use bda_core::{Univariate, require};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::checks::{boxed, require_all, require_response};
use super::lanes;
use super::spread::{Spread, add_ln_students};
use super::weak::require_rows;
use crate::display::List;
use crate::known::KnownMean;
use crate::stored::stored_as;
use crate::{Conjugate, DefaultPrior, Error, Expected, Marginals, MeanField, Result};

/// inverse-chi2(df, sd), for the `sd` of rows whose mean is known. The variance is `df` × `sd`² over
/// a chi-squared variable.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct NormalVariancePrior {
    spread: Spread,
    known_mean: f64,
}

impl NormalVariancePrior {
    /// The prior worth `df` rows at a distance `sd` from `known_mean`. With `df` 0 it is 1/σ².
    ///
    /// # Errors
    /// Unless all are finite, and the first two are 0 or more.
    pub fn new(df: f64, sd: f64, known_mean: f64) -> Result<Self> {
        let known_mean = require::finite("the known mean", known_mean)?;
        Ok(Self { spread: Spread::new(df, sd, 0)?, known_mean })
    }

    /// The distribution of the sd. Its [`square`](SquareRoot::square) is that of the variance.
    ///
    /// # Errors
    /// If it is improper.
    pub fn sd(&self) -> Result<SquareRoot<InverseGamma>> {
        self.proper_spread()?.sd()
    }

    /// The distribution of a new row.
    ///
    /// # Errors
    /// If the prior is improper.
    pub fn predictive(&self) -> Result<StudentT> {
        self.proper_spread()?.student(self.known_mean, 1.0)
    }

    fn proper_spread(&self) -> Result<Spread> {
        self.require_proper().map(|()| self.spread)
    }

    fn member(&self, sd: f64) -> Result<KnownMean> {
        Ok(KnownMean::new(self.known_mean, sd)?)
    }
}

impl Conjugate for NormalVariancePrior {
    type Family = KnownMean;

    fn family(&self) -> KnownMean {
        self.member(1.0).expect("the mean was checked")
    }

    fn posterior(&self, rows: &Moments) -> Self {
        let squares = self.spread.squares + rows.squares_about(self.known_mean);
        Self { spread: Spread { df: self.spread.df + rows.weight, squares }, ..*self }
    }

    fn require_proper(&self) -> Result<()> {
        require_all(self, self.spread.squares.is_finite(), &self.spread.needs())
    }

    fn ln_statistic_evidence(&self, rows: &Moments) -> Result<f64> {
        Ok(self.proper_spread()?.ln_evidence(rows.weight, self.posterior(rows).proper_spread()?))
    }

    fn ln_pdf(&self, member: &KnownMean) -> f64 {
        self.spread.ln_pdf(member.normal().sd())
    }

    fn mode(&self) -> Result<KnownMean> {
        self.member(self.proper_spread()?.mode(0))
    }

    fn mean(&self) -> Result<KnownMean> {
        self.member(self.proper_spread()?.mean())
    }

    fn draw(&self, rng: &mut dyn Rng) -> Result<KnownMean> {
        self.member(self.proper_spread()?.draw(rng)?)
    }

    fn predictive_of(&self, response: usize, _: &[f64]) -> Result<Box<dyn Univariate>> {
        require_response(response, 1)?;
        boxed(self.predictive())
    }

    fn marginals(&self) -> Result<Marginals> {
        Ok(vec![Some(boxed(self.sd())?)])
    }

    fn predict_and_update(beliefs: &mut [Self], row: &[f64], ln_predictives: &mut [f64]) {
        let step = |Self { spread, known_mean }: &mut Self| {
            let (added, before) = ((row[0] - *known_mean).powi(2), *spread);
            *spread = Spread { df: before.df + 1.0, squares: before.squares + added };
            [before.df, before.squares, added, 1.0]
        };
        lanes::step_and_score(beliefs, ln_predictives, step, add_ln_students);
    }
}

/// One residual, of a fifth of the rows' distance from the mean.
impl DefaultPrior for NormalVariancePrior {
    fn weak(family: &KnownMean, pooled: &Moments) -> Result<Self> {
        require_rows(pooled.weight)?;
        let known_mean = family.normal().mean();
        let spread =
            Spread::weak(&Moments { squares: pooled.squares_about(known_mean), ..*pooled });
        let prior = Self { spread, known_mean };
        prior.require_proper().map(|()| prior)
    }
}

impl MeanField for NormalVariancePrior {
    fn expected(&self) -> Result<Expected<KnownMean>> {
        let spread = self.proper_spread()?;
        Ok(Expected::new(self.member(spread.scale())?, spread.expected_ln_shortfall()))
    }

    fn kl_divergence(&self, prior: &Self) -> Result<f64> {
        Ok(self.proper_spread()?.kl_divergence(prior.proper_spread()?))
    }
}

impl Display for NormalVariancePrior {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        write!(to, "inverse-chi2({})", List(&[self.spread.df, self.spread.scale()]))
    }
}

stored_as! {
    InverseChi2 { df: f64, sd: f64, known_mean: f64 }
}

impl From<NormalVariancePrior> for Fields {
    fn from(NormalVariancePrior { spread, known_mean }: NormalVariancePrior) -> Self {
        Self { family: Name::InverseChi2, df: spread.df, sd: spread.typed_scale(), known_mean }
    }
}

impl TryFrom<Fields> for NormalVariancePrior {
    type Error = Error;

    fn try_from(Fields { df, sd, known_mean, .. }: Fields) -> Result<Self> {
        Self::new(df, sd, known_mean)
    }
}
