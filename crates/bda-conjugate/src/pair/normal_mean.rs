//! The prior for the mean of a normal whose sd is known.

use std::f64::consts::TAU;
use std::fmt::{self, Display, Formatter};

use bda_core::distribution::Normal;
use bda_core::family::Moments;
use bda_core::special::{ln_ratio, weighted_mean};
use bda_core::{Rows, Statistic, Univariate, require, simd};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::checks::{boxed, require_all, require_response};
use super::lanes;
use super::series;
use super::weak::{WEAK_COUNT, require_rows};
use crate::display::List;
use crate::known::KnownSd;
use crate::stored::stored_as;
use crate::{Conjugate, DefaultPrior, Error, Expected, Marginals, MeanField, Result};

/// normal(mean, sd), for the `mean` of rows whose sd is known.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct NormalMeanPrior {
    mean: f64,
    /// The rows that the prior is worth.
    count: f64,
    known_sd: f64,
}

impl NormalMeanPrior {
    /// normal(`mean`, `sd`), for rows of `known_sd`. An infinite `sd` is the flat, improper prior.
    ///
    /// # Errors
    /// Unless both sds are positive, and the other two arguments are finite.
    pub fn new(mean: f64, sd: f64, known_sd: f64) -> Result<Self> {
        let count = (require::positive("the known sd", known_sd)? / sd).powi(2);
        require::that(
            sd > 0.0 && count.is_finite(),
            "sd",
            sd,
            "positive, and not vanishingly small",
        )?;
        Ok(Self { mean: require::finite("mean", mean)?, count, known_sd })
    }

    /// The distribution of the mean.
    ///
    /// # Errors
    /// If it is improper.
    pub fn location(&self) -> Result<Normal> {
        self.require_proper()?;
        Ok(Normal::new(self.mean, self.sd())?)
    }

    /// The distribution of a new row.
    ///
    /// # Errors
    /// If the prior is improper.
    pub fn predictive(&self) -> Result<Normal> {
        Ok(Normal::new(self.mean, self.location()?.sd().hypot(self.known_sd))?)
    }

    fn sd(&self) -> f64 {
        self.known_sd / self.count.sqrt()
    }

    /// The prior's imagined rows and `rows` together.
    fn pooled_with(&self, rows: &Moments) -> Moments {
        let mut all = Moments { weight: self.count, mean: self.mean, squares: 0.0 };
        all.merge(rows);
        all
    }
}

impl Conjugate for NormalMeanPrior {
    type Family = KnownSd;

    fn family(&self) -> KnownSd {
        KnownSd::new(0.0, self.known_sd).expect("the sd was checked")
    }

    fn posterior(&self, rows: &Moments) -> Self {
        let all = self.pooled_with(rows);
        Self { mean: all.mean, count: all.weight, ..*self }
    }

    fn require_proper(&self) -> Result<()> {
        require_all(
            self,
            self.mean.is_finite(),
            &[(self.count > 0.0, "it needs a row, or a finite sd")],
        )
    }

    fn ln_statistic_evidence(&self, rows: &Moments) -> Result<f64> {
        self.require_proper()?;
        let (all, sd) = (self.pooled_with(rows), self.known_sd);
        let peaks = rows.weight * (sd.ln() + 0.5 * TAU.ln());
        Ok(0.5 * (ln_ratio(self.count, all.weight) - all.squares / sd / sd) - peaks)
    }

    fn ln_pdf(&self, member: &KnownSd) -> f64 {
        self.location().map_or(0.0, |location| location.ln_pdf(member.normal().mean()))
    }

    fn mode(&self) -> Result<KnownSd> {
        self.mean()
    }

    fn mean(&self) -> Result<KnownSd> {
        Ok(KnownSd::new(self.location()?.mean(), self.known_sd)?)
    }

    fn draw(&self, rng: &mut dyn Rng) -> Result<KnownSd> {
        Ok(KnownSd::new(self.location()?.draw(rng), self.known_sd)?)
    }

    fn predictive_of(&self, response: usize, _: &[f64]) -> Result<Box<dyn Univariate>> {
        require_response(response, 1)?;
        boxed(self.predictive())
    }

    fn marginals(&self) -> Result<Marginals> {
        Ok(vec![Some(boxed(self.location())?)])
    }

    fn predict_and_update(beliefs: &mut [Self], row: &[f64], ln_predictives: &mut [f64]) {
        let Some(sd) = beliefs.first().map(|belief| belief.known_sd) else { return };
        let (value, ln_peak) = (row[0], -sd.ln() - 0.5 * TAU.ln());
        let step = |Self { mean, count, .. }: &mut Self| {
            let before = [value - *mean, *count];
            (*mean, *count) = (weighted_mean((*mean, *count), (value, 1.0)), *count + 1.0);
            before
        };
        lanes::step_and_score(beliefs, ln_predictives, step, |columns, out| {
            lanes::add_pass!(out, columns => |[gap, count]| {
                let (z, certainty) = (gap / sd, count / (count + 1.0));
                (simd::ln(certainty) - certainty * z * z) * 0.5 + ln_peak
            });
        });
    }
}

/// Centred on the pooled mean, and ten times as wide as the rows.
impl DefaultPrior for NormalMeanPrior {
    fn weak(family: &KnownSd, pooled: &Moments) -> Result<Self> {
        require_rows(pooled.weight)?;
        let known_sd = family.normal().sd();
        let spread = (pooled.squares / pooled.weight).sqrt().max(known_sd);
        let prior = Self::new(pooled.mean, spread / WEAK_COUNT.sqrt(), known_sd)?;
        prior.require_proper().map(|()| prior)
    }

    fn outliers(rows: Rows) -> Vec<usize> {
        series::outliers(rows.column(0))
    }
}

impl MeanField for NormalMeanPrior {
    fn expected(&self) -> Result<Expected<KnownSd>> {
        Ok(Expected::new(self.mean()?, -0.5 / self.count))
    }

    fn kl_divergence(&self, prior: &Self) -> Result<f64> {
        let (own, before) = (self.location()?, prior.location()?);
        let (ratio, z) = (own.sd() / before.sd(), (own.mean() - before.mean()) / before.sd());
        Ok(0.5 * (ratio * ratio - 1.0 + z * z) - ratio.ln())
    }
}

impl Display for NormalMeanPrior {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        write!(to, "normal({})", List(&[self.mean, self.sd()]))
    }
}

stored_as! {
    /// The flat prior has no `sd`.
    Normal { mean: f64, sd: Option<f64>, known_sd: f64 }
}

impl From<NormalMeanPrior> for Fields {
    fn from(prior: NormalMeanPrior) -> Self {
        let sd = Some(prior.sd()).filter(|sd| sd.is_finite());
        Self { family: Name::Normal, mean: prior.mean, sd, known_sd: prior.known_sd }
    }
}

impl TryFrom<Fields> for NormalMeanPrior {
    type Error = Error;

    fn try_from(Fields { mean, sd, known_sd, .. }: Fields) -> Result<Self> {
        Self::new(mean, sd.unwrap_or(f64::INFINITY), known_sd)
    }
}
