//! The beta prior, for a probability of success.

use std::fmt::{self, Display, Formatter};

use bda_core::distribution::{Beta, BetaBinomial, BetaNegativeBinomial};
use bda_core::family::{Bernoulli, BinomialWithTrials, TrialTotals};
use bda_core::special::{digamma, ln_rising, x_ln_1p_y, x_ln_y};
use bda_core::{Rows, Univariate, require};
use rand::Rng;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use super::checks::{boxed, require_all, require_response};
use super::lanes;
use super::trial_families::TrialFamily;
use crate::conjugate::{ln_evidence_by_bayes_rule, statistic_of};
use crate::dirichlet::{EDGE, capped};
use crate::display::Short;
use crate::known::{KnownDispersion, KnownSuccesses};
use crate::rows::check;
use crate::stored::stored_as;
use crate::{
    Conjugate, DefaultPrior, DirichletPrior, Error, Expected, Marginals, MeanField, Result,
};

/// beta(a, b) for the probability of success `p` of the family `F`. A shape of 0 is improper.
///
/// Use it as [`BernoulliPrior`], [`BinomialPrior`], [`NegativeBinomialPrior`] or [`OverdispersedPrior`].
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "Fields", bound = "F: TrialFamily")]
pub struct BetaPrior<F> {
    a: f64,
    b: f64,
    family: F,
}

/// A [`BetaPrior`] for rows that are 0 or 1.
pub type BernoulliPrior = BetaPrior<Bernoulli>;
/// A [`BetaPrior`] for rows of successes and then trials.
pub type BinomialPrior = BetaPrior<BinomialWithTrials>;
/// A [`BetaPrior`] for counts of failures before the first success, which are geometric, or before
/// [a later one](NegativeBinomialPrior::with_successes).
pub type NegativeBinomialPrior = BetaPrior<KnownSuccesses>;
/// A [`BetaPrior`] for rows of a count and its exposure, whose dispersion is known. It serves for
/// change points, where [`for_series`](DefaultPrior::for_series) measures the dispersion.
pub type OverdispersedPrior = BetaPrior<KnownDispersion>;

impl<F: TrialFamily> BetaPrior<F> {
    /// beta(`a`, `b`).
    ///
    /// # Errors
    /// Unless both are finite, and 0 or more.
    pub fn new(a: f64, b: f64) -> Result<Self> {
        Fields { family: Name::Beta, a, b, successes: None }.try_into()
    }

    /// The shape that counts successes.
    pub fn a(&self) -> f64 {
        self.a
    }

    /// The shape that counts failures.
    pub fn b(&self) -> f64 {
        self.b
    }

    /// The distribution of the probability of success.
    ///
    /// # Errors
    /// If it is improper.
    pub fn p(&self) -> Result<Beta> {
        self.require_proper()?;
        Ok(Beta::new(self.a, self.b)?)
    }

    fn shapes(&self) -> Result<DirichletPrior> {
        self.require_proper()?;
        DirichletPrior::new([self.a, self.b])
    }

    /// The member with probability `p`, which rounding has not taken to 0 or 1.
    fn inner_member(&self, p: f64) -> Result<F> {
        Ok(self.family.with_parameters(&[p.clamp(f64::MIN_POSITIVE, 1f64.next_down())])?)
    }
}

impl BinomialPrior {
    /// The posterior, given `successes` in `trials`.
    ///
    /// # Errors
    /// If there are more successes than trials.
    pub fn observe_counts(&self, successes: u64, trials: u64) -> Result<Self> {
        if successes > trials {
            return Err(Error::Invalid(format!(
                "{successes} successes cannot come from {trials} trials"
            )));
        }
        self.observe_row(&[successes as f64, trials as f64])
    }

    /// The distribution of the successes in further `trials`.
    ///
    /// # Errors
    /// If the prior is improper.
    pub fn predictive(&self, trials: u64) -> Result<BetaBinomial> {
        self.require_proper()?;
        Ok(BetaBinomial::new(trials, self.a, self.b)?)
    }
}

impl OverdispersedPrior {
    /// The same prior, for counts of `r` successes per unit of exposure.
    ///
    /// # Errors
    /// Unless `r` is positive and finite.
    pub fn with_r(self, r: f64) -> Result<Self> {
        Ok(Self { family: KnownDispersion::waiting_for(Some(r))?, ..self })
    }

    /// The mean count per unit of exposure, which is infinite unless a is above 1.
    pub fn mean_count(&self) -> f64 {
        self.family.0.r() * self.b / (self.a - 1.0).max(0.0)
    }
}

impl NegativeBinomialPrior {
    /// The same prior, for rows that count the failures before so many `successes`.
    ///
    /// # Errors
    /// If `successes` is 0.
    pub fn with_successes(self, successes: u64) -> Result<Self> {
        Ok(Self { family: KnownSuccesses::new(successes, 0.5)?, ..self })
    }

    /// The distribution of a new row.
    ///
    /// # Errors
    /// If the prior is improper.
    pub fn predictive(&self) -> Result<BetaNegativeBinomial> {
        self.require_proper()?;
        Ok(BetaNegativeBinomial::new(self.family.successes(), self.a, self.b)?)
    }
}

impl<F: TrialFamily> Conjugate for BetaPrior<F> {
    type Family = F;

    fn family(&self) -> F {
        self.family.clone()
    }

    fn posterior(&self, totals: &TrialTotals) -> Self {
        Self { a: self.a + totals.successes, b: self.b + totals.failures, family: self.family() }
    }

    fn require_proper(&self) -> Result<()> {
        let needs = [
            (self.a > 0.0, "it needs a success, or a prior with a above 0"),
            (self.b > 0.0, "it needs a failure, or a prior with b above 0"),
        ];
        require_all(self, (self.a + self.b).is_finite(), &needs)
    }

    fn ln_statistic_evidence(&self, totals: &TrialTotals) -> Result<f64> {
        self.require_proper()?;
        let TrialTotals { successes, failures, ln_constant } = *totals;
        let outcomes = ln_rising(self.a, successes) + ln_rising(self.b, failures);
        Ok(outcomes - ln_rising(self.a + self.b, successes + failures) + ln_constant)
    }

    fn ln_evidence<'a>(&self, rows: impl Into<Rows<'a>>) -> Result<f64> {
        ln_evidence_by_bayes_rule(self, rows.into())
    }

    fn ln_pdf(&self, member: &F) -> f64 {
        let most = if self.b < 1.0 { 1.0 - EDGE } else { 1.0 };
        let p = capped(self.a, member.probability()).min(most);
        match Beta::new(self.a, self.b) {
            Ok(beta) => beta.ln_pdf(p),
            Err(_) => x_ln_y(self.a - 1.0, p) + x_ln_1p_y(self.b - 1.0, -p),
        }
    }

    fn mode(&self) -> Result<F> {
        let mode = self.shapes()?.mode();
        let most = if mode[1] > 0.0 { 1.0 - EDGE } else { 1.0 };
        Ok(self.family.with_parameters(&[mode[0].min(most)])?)
    }

    fn mean(&self) -> Result<F> {
        self.require_proper()?;
        self.inner_member(self.a / (self.a + self.b))
    }

    fn draw(&self, rng: &mut dyn Rng) -> Result<F> {
        self.inner_member(self.p()?.draw(rng))
    }

    fn predictive_of(&self, response: usize, row: &[f64]) -> Result<Box<dyn Univariate>> {
        require_response(response, 1)?;
        self.require_proper()?;
        self.family.predictive(self.a, self.b, row)
    }

    fn marginals(&self) -> Result<Marginals> {
        Ok(vec![Some(boxed(self.p())?)])
    }

    fn predict_and_update(beliefs: &mut [Self], row: &[f64], ln_predictives: &mut [f64]) {
        let Some(first) = beliefs.first() else { return };
        let TrialTotals { successes, failures, ln_constant } = statistic_of(&first.family, row);
        let step = |belief: &mut Self| {
            let before = [belief.a, belief.b, belief.a + belief.b];
            (belief.a, belief.b) = (belief.a + successes, belief.b + failures);
            before
        };
        lanes::step_and_score(beliefs, ln_predictives, step, |[a, b, total], out| {
            out.fill(ln_constant);
            lanes::add_ln_rising(1.0, a, successes, out);
            lanes::add_ln_rising(1.0, b, failures, out);
            lanes::add_ln_rising(-1.0, total, successes + failures, out);
        });
    }
}

/// The uniform prior: a probability has no units.
impl<F: TrialFamily> DefaultPrior for BetaPrior<F> {
    fn weak(family: &F, _: &TrialTotals) -> Result<Self> {
        Ok(Self { a: 1.0, b: 1.0, family: family.clone() })
    }

    fn for_series(family: &F, rows: Rows) -> Result<Self> {
        check(family, rows, false)?;
        let (a, b, family) = family.for_series(rows)?;
        Ok(Self { a, b, family })
    }
}

impl<F: TrialFamily> MeanField for BetaPrior<F> {
    fn expected(&self) -> Result<Expected<F>> {
        let member = self.mean()?;
        let (p, whole) = (member.probability(), digamma(self.a + self.b));
        let (constant, slopes) =
            member.linear(digamma(self.a) - whole - p.ln(), digamma(self.b) - whole - (-p).ln_1p());
        Ok(Expected::new(member, constant).with_slopes(slopes))
    }

    fn kl_divergence(&self, prior: &Self) -> Result<f64> {
        Ok(self.shapes()?.kl_divergence(&prior.shapes()?))
    }
}

impl<F> Display for BetaPrior<F> {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        write!(to, "beta({},{})", Short(self.a), Short(self.b))
    }
}

stored_as! {
    Beta { a: f64, b: f64, successes: Option<f64> }
}

impl<F: TrialFamily> Serialize for BetaPrior<F> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        // Only a format that names its fields can leave one out.
        let successes = self.family.awaited();
        let has_successes = successes.is_some() || !to.is_human_readable();
        let mut fields = to.serialize_struct("Fields", 3 + usize::from(has_successes))?;
        fields.serialize_field("family", &Name::Beta)?;
        fields.serialize_field("a", &self.a)?;
        fields.serialize_field("b", &self.b)?;
        if has_successes {
            fields.serialize_field("successes", &successes)?;
        }
        fields.end()
    }
}

impl<F: TrialFamily> TryFrom<Fields> for BetaPrior<F> {
    type Error = Error;

    fn try_from(Fields { a, b, successes, .. }: Fields) -> Result<Self> {
        let (a, b) = (require::non_negative("a", a)?, require::non_negative("b", b)?);
        Ok(Self { a, b, family: F::waiting_for(successes)? })
    }
}
