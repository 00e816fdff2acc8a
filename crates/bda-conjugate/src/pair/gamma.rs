//! The gamma prior, for a rate.

use std::fmt::{self, Display, Formatter};
use std::marker::PhantomData;

use bda_core::distribution::{Exponential, Gamma, Lomax, NegativeBinomial, Poisson};
use bda_core::family::{EventTotals, PoissonWithExposure};
use bda_core::simd::{self, f64x8, prelude::*};
use bda_core::special::{digamma, ln_ratio, ln_rising, x_ln_y};
use bda_core::{Rows, Univariate, require};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::checks::{boxed, require_all, require_response};
use super::lanes;
use super::rate_families::{RateFamily, events_in};
use super::series::{STRETCH, outlying_counts, without_rows};
use super::weak::{WEAK_SPREAD, pooled};
use crate::conjugate::{ln_evidence_by_bayes_rule, statistic_of};
use crate::dirichlet::shape_divergence;
use crate::display::Short;
use crate::stored::stored_as;
use crate::{Conjugate, DefaultPrior, Error, Expected, Marginals, MeanField, Result};

/// The least rate of a mode or a draw. Its reciprocal can still be squared.
const LEAST_RATE: f64 = 1e-150;

/// gamma(shape, rate) for the `rate` of the family `F`. It is improper if either is 0.
///
/// Use it as [`PoissonPrior`], [`ExposurePrior`] or [`ExponentialPrior`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields", bound = "F: RateFamily")]
pub struct GammaPrior<F> {
    shape: f64,
    rate: f64,
    family: PhantomData<F>,
}

/// A [`GammaPrior`] for counts.
pub type PoissonPrior = GammaPrior<Poisson>;
/// A [`GammaPrior`] for rows of a count and then its exposure.
///
/// ```
/// use bda_conjugate::{Conjugate, ExposurePrior};
///
/// let posterior = ExposurePrior::new(3.0, 5.0)?.observe_row(&[3.0, 2.0])?;
/// assert_eq!(posterior.to_string(), "gamma(6,7)");
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
pub type ExposurePrior = GammaPrior<PoissonWithExposure>;
/// A [`GammaPrior`] for waiting times.
pub type ExponentialPrior = GammaPrior<Exponential>;

impl<F: RateFamily> GammaPrior<F> {
    /// gamma(`shape`, `rate`), which is worth `shape` events in an exposure of `rate`.
    ///
    /// # Errors
    /// Unless both are finite, and 0 or more.
    pub fn new(shape: f64, rate: f64) -> Result<Self> {
        let shape = require::non_negative("shape", shape)?;
        Ok(Self { shape, rate: require::non_negative("rate", rate)?, family: PhantomData })
    }

    /// The gamma distribution's shape.
    pub fn shape(&self) -> f64 {
        self.shape
    }

    /// The gamma distribution's rate.
    pub fn exposure(&self) -> f64 {
        self.rate
    }

    /// The distribution of the family's rate.
    ///
    /// # Errors
    /// If it is improper.
    pub fn rate(&self) -> Result<Gamma> {
        self.require_proper()?;
        Ok(Gamma::new(self.shape, self.rate)?)
    }

    /// The distribution of the number of events in a further `exposure`.
    ///
    /// # Errors
    /// If the prior is improper, or `exposure` is negative.
    pub fn predictive_count(&self, exposure: f64) -> Result<NegativeBinomial> {
        self.require_proper()?;
        events_in(exposure, self.shape, self.rate)
    }

    /// The distribution of the wait for the next event.
    ///
    /// # Errors
    /// If the prior is improper.
    pub fn predictive_wait(&self) -> Result<Lomax> {
        self.require_proper()?;
        Ok(Lomax::new(self.shape, self.rate)?)
    }

    fn member(&self, rate: f64) -> Result<F> {
        self.require_proper()?;
        Ok(F::default().with_parameters(&[rate])?)
    }

    /// `rate`, or a tiny one in place of 0.
    fn positive_member(&self, rate: f64) -> Result<F> {
        self.member(if rate > 0.0 { rate.min(f64::MAX) } else { LEAST_RATE })
    }
}

/// KL(gamma(`shape`, `rate`) ‖ gamma(`before`)).
pub(super) fn gamma_divergence((shape, rate): (f64, f64), before: (f64, f64)) -> f64 {
    let by_rate = before.0 * ln_ratio(rate, before.1) + shape * ((before.1 - rate) / rate);
    shape_divergence(shape, before.0) + by_rate
}

/// ln E[λ^count exp(−λ exposure)], for λ ~ gamma(`shape`, `rate`).
pub(super) fn ln_gamma_evidence((shape, rate): (f64, f64), count: f64, exposure: f64) -> f64 {
    let growth =
        if exposure < rate { (exposure / rate).ln_1p() } else { ln_ratio(rate + exposure, rate) };
    ln_rising(shape, count) - shape * growth - count * (rate + exposure).ln()
}

/// Adds [`ln_gamma_evidence`] for each shape and rate.
fn add_ln_gamma_evidence([shapes, rates]: [&[f64]; 2], count: f64, exposure: f64, out: &mut [f64]) {
    lanes::add_ln_rising(1.0, shapes, count, out);
    lanes::add_pass!(out, [shapes, rates] => |[shape, rate]| {
        -shape * simd::ln_1p(f64x8::splat(rate.simd, exposure) / rate) - simd::ln(rate + exposure) * count
    });
}

impl<F: RateFamily> Conjugate for GammaPrior<F> {
    type Family = F;

    fn family(&self) -> F {
        F::default()
    }

    fn posterior(&self, statistic: &F::Statistic) -> Self {
        let EventTotals { count, exposure, .. } = F::totals(statistic);
        Self { shape: self.shape + count, rate: self.rate + exposure, family: PhantomData }
    }

    fn require_proper(&self) -> Result<()> {
        let needs = [
            (self.shape > 0.0, "it needs an event, or a prior with a shape above 0"),
            (self.rate > 0.0, "it needs some exposure, or a prior with a rate above 0"),
        ];
        require_all(self, (self.shape + self.rate).is_finite(), &needs)
    }

    fn ln_statistic_evidence(&self, statistic: &F::Statistic) -> Result<f64> {
        self.require_proper()?;
        let EventTotals { count, exposure, ln_constant } = F::totals(statistic);
        Ok(ln_gamma_evidence((self.shape, self.rate), count, exposure) + ln_constant)
    }

    fn ln_evidence<'a>(&self, rows: impl Into<Rows<'a>>) -> Result<f64> {
        ln_evidence_by_bayes_rule(self, rows.into())
    }

    fn ln_pdf(&self, member: &F) -> f64 {
        let rate = member.value().max(if self.shape < 1.0 { LEAST_RATE } else { 0.0 });
        match Gamma::new(self.shape, self.rate) {
            Ok(gamma) => gamma.ln_pdf(rate),
            Err(_) => x_ln_y(self.shape - 1.0, rate) - self.rate * rate,
        }
    }

    fn mode(&self) -> Result<F> {
        let mode = (self.shape - 1.0) / self.rate;
        if self.shape < 1.0 || F::WAITS { self.positive_member(mode) } else { self.member(mode) }
    }

    fn mean(&self) -> Result<F> {
        self.positive_member(self.shape / self.rate)
    }

    fn draw(&self, rng: &mut dyn Rng) -> Result<F> {
        let least = LEAST_RATE.min(self.shape / self.rate);
        self.positive_member(self.rate()?.draw(rng).max(least))
    }

    fn predictive_of(&self, response: usize, row: &[f64]) -> Result<Box<dyn Univariate>> {
        require_response(response, 1)?;
        self.require_proper()?;
        F::predictive(self.shape, self.rate, row)
    }

    fn marginals(&self) -> Result<Marginals> {
        Ok(vec![Some(boxed(self.rate())?)])
    }

    fn predict_and_update(beliefs: &mut [Self], row: &[f64], ln_predictives: &mut [f64]) {
        let EventTotals { count, exposure, ln_constant } =
            F::totals(&statistic_of(&F::default(), row));
        let step = |belief: &mut Self| {
            let before = [belief.shape, belief.rate];
            (belief.shape, belief.rate) = (belief.shape + count, belief.rate + exposure);
            before
        };
        lanes::step_and_score(beliefs, ln_predictives, step, |[shapes, rates], out| {
            out.fill(ln_constant);
            add_ln_gamma_evidence([shapes, rates], count, exposure, out);
        });
    }
}

/// One event, in an exposure scaled to the data.
impl<F: RateFamily> DefaultPrior for GammaPrior<F> {
    fn weak(_: &F, pooled: &F::Statistic) -> Result<Self> {
        let pooled = F::totals(pooled);
        if pooled.exposure > 0.0 {
            return Self::new(1.0, F::weak_exposure(&pooled));
        }
        Err(Error::Invalid("the observed rows have no exposure to scale a default prior to".into()))
    }

    fn for_states(states: &[(&F, &F::Statistic)]) -> Result<Self> {
        let pooled = pooled(states)?;
        let Self { shape, rate, .. } = Self::weak(states[0].0, &pooled)?;
        Self::new(shape, states.iter().map(|(own, _)| own.value().recip()).fold(rate, f64::min))
    }

    fn for_series(family: &F, rows: Rows) -> Result<Self> {
        let pooled = Self::weak_for(family, rows)?;
        if !F::WAITS {
            return Self::weak_for(family, &without_rows(rows, &outlying_counts(rows)));
        }
        // The prior's wait is added to every segment's, so it must not swamp the briskest one.
        let waits: Vec<f64> = rows.column(0).iter().copied().filter(|&wait| wait > 0.0).collect();
        let weak_wait = |some: &[f64]| WEAK_SPREAD * some.iter().sum::<f64>() / some.len() as f64;
        Self::new(
            pooled.shape,
            waits.chunks_exact(STRETCH).map(weak_wait).fold(pooled.rate, f64::min),
        )
    }
}

impl<F: RateFamily> MeanField for GammaPrior<F> {
    fn expected(&self) -> Result<Expected<F>> {
        let (member, per_event) = (self.mean()?, digamma(self.shape) - self.shape.ln());
        if F::WAITS {
            return Ok(Expected::new(member, per_event));
        }
        Ok(Expected::new(member, 0.0).with_slopes([per_event]))
    }

    fn kl_divergence(&self, prior: &Self) -> Result<f64> {
        self.require_proper().and(prior.require_proper())?;
        Ok(gamma_divergence((self.shape, self.rate), (prior.shape, prior.rate)))
    }
}

impl<F> Display for GammaPrior<F> {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        write!(to, "gamma({},{})", Short(self.shape), Short(self.rate))
    }
}

stored_as! {
    Gamma { shape: f64, rate: f64 }
}

impl<F> From<GammaPrior<F>> for Fields {
    fn from(prior: GammaPrior<F>) -> Self {
        Self { family: Name::Gamma, shape: prior.shape, rate: prior.rate }
    }
}

impl<F: RateFamily> TryFrom<Fields> for GammaPrior<F> {
    type Error = Error;

    fn try_from(Fields { shape, rate, .. }: Fields) -> Result<Self> {
        Self::new(shape, rate)
    }
}
