//! Weighing one hypothesis against another.

use bda_core::family::ln_likelihood;
use bda_core::special::{logistic, logit};
use bda_core::{Rows, require};

use crate::{Conjugate, Result};

/// How much more probable some data are under one hypothesis than under another.
///
/// ```
/// use bda_conjugate::{BayesFactor, BernoulliPrior};
/// use bda_core::family::Bernoulli;
///
/// let (any_coin, fair) = (BernoulliPrior::new(1.0, 1.0)?, Bernoulli::new(0.5)?);
/// let factor = BayesFactor::against_point(&any_coin, &fair, &[1.0; 7])?;
/// assert!((factor.ratio() - 16.0).abs() < 1e-12);
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BayesFactor {
    ln_ratio: f64,
}

impl BayesFactor {
    /// The factor for the first of two hypotheses, from the log evidence of each.
    ///
    /// # Errors
    /// If the data are impossible under both.
    pub fn from_ln_evidence(first: f64, second: f64) -> Result<Self> {
        let ln_ratio = first - second;
        require::that(
            !ln_ratio.is_nan(),
            "the first log evidence",
            first,
            "comparable with the second",
        )?;
        Ok(Self { ln_ratio })
    }

    /// The factor for `first` against `second`. Their families may differ.
    ///
    /// # Errors
    /// If either is improper, or cannot produce the rows.
    pub fn between<'a>(
        first: &impl Conjugate,
        second: &impl Conjugate,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Self> {
        let rows = rows.into();
        Self::from_ln_evidence(first.ln_evidence(rows)?, second.ln_evidence(rows)?)
    }

    /// The factor for `prior` against the hypothesis that the rows come from just `point`.
    ///
    /// # Errors
    /// As [`between`](Self::between).
    pub fn against_point<'a, P: Conjugate>(
        prior: &P,
        point: &P::Family,
        rows: impl Into<Rows<'a>>,
    ) -> Result<Self> {
        let rows = rows.into();
        Self::from_ln_evidence(prior.ln_evidence(rows)?, ln_likelihood(point, rows)?)
    }

    /// The factor.
    pub fn ratio(self) -> f64 {
        self.ln_ratio.exp()
    }

    /// Its log, which does not overflow.
    pub fn ln_ratio(self) -> f64 {
        self.ln_ratio
    }

    /// The probability of the first hypothesis, if it was `before` and one of the two holds.
    ///
    /// # Errors
    /// Unless `before` lies between 0 and 1.
    pub fn probability(self, before: f64) -> Result<f64> {
        Ok(logistic(logit(require::fraction("the prior probability", before)?) + self.ln_ratio))
    }
}
