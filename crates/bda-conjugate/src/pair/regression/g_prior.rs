//! Zellner's g-prior.

use std::f64::consts::PI;
use std::fmt::{self, Display, Formatter};

use bda_core::special::ln_gamma;
use bda_core::{Rows, require};
use serde::{Deserialize, Serialize};

use super::RegressionPrior;
use crate::display::Short;
use crate::pair::pseudo_rows::PseudoRows;
use crate::stored::stored_as;
use crate::{Conjugate, Error, Result};

/// g-prior(g): slopes that are centred on 0, with `g` times the covariance of least squares.
///
/// It shrinks each slope by g / (1 + g). The intercept and the variance have the prior 1/σ², which
/// is the same for any predictors, so the evidence compares sets of predictors for one response.
/// As it depends on the predictors, it takes all the rows at once.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct GPrior {
    g: f64,
}

impl GPrior {
    /// The prior that is worth 1 / `g` of the data. A usual `g` is the number of rows.
    ///
    /// # Errors
    /// Unless `g` is positive and finite.
    pub fn new(g: f64) -> Result<Self> {
        Ok(Self { g: require::positive("g", g)? })
    }

    /// The posterior, given `rows` of the response and then the predictors.
    ///
    /// # Errors
    /// If a value is infinite, the predictors are collinear, or the response is constant.
    pub fn observe<'a>(&self, rows: impl Into<Rows<'a>>) -> Result<RegressionPrior> {
        let rows = rows.into();
        let predictors = rows.width().saturating_sub(1);
        let seen = RegressionPrior::reference(predictors).statistic(rows)?;
        let mut factor = seen.factor() / self.g.sqrt();
        factor.column_mut(predictors).fill(0.0);
        let rows = PseudoRows { factor, ..PseudoRows::none(predictors + 1) };
        let posterior = RegressionPrior { rows, df: -1.0 }.posterior(&seen);
        posterior.require_proper().map(|()| posterior)
    }

    /// ln p(responses | predictors), taking the density of the intercept and the variance to be
    /// exactly 1/σ². Only differences between sets of predictors mean anything.
    ///
    /// # Errors
    /// As [`observe`](Self::observe).
    pub fn ln_evidence<'a>(&self, rows: impl Into<Rows<'a>>) -> Result<f64> {
        let posterior = self.observe(rows)?;
        let (rows, half_df) = (&posterior.rows, 0.5 * posterior.df);
        let occam = rows.count.ln() + rows.predictors() as f64 * self.g.ln_1p();
        Ok(ln_gamma(half_df) - half_df * (PI.ln() + 2.0 * rows.residual().ln()) - 0.5 * occam)
    }
}

impl Display for GPrior {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        write!(to, "g-prior({})", Short(self.g))
    }
}

stored_as! {
    GPrior { g: f64 }
}

impl From<GPrior> for Fields {
    fn from(GPrior { g }: GPrior) -> Self {
        Self { family: Name::GPrior, g }
    }
}

impl TryFrom<Fields> for GPrior {
    type Error = Error;

    fn try_from(Fields { g, .. }: Fields) -> Result<Self> {
        Self::new(g)
    }
}
