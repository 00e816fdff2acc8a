//! Means from a normal population. A member is (mean, variance), measured from the most precise
//! estimate in units of its standard error.

use std::fmt;

use bda_core::Univariate;
use bda_core::distribution::Normal;

use super::model::{Bounds, Group, Member, Model, ln_half_cauchy_density, require_each};
use crate::display::{List, Short};
use crate::{Error, Result};

/// How many of the least standard errors the data may span, so that their squares stay in range.
const WIDEST_SPAN: f64 = 1e100;

#[derive(Debug, Clone)]
pub(super) struct Means {
    origin: f64,
    unit: f64,
    bounds: Bounds,
    /// That of the population's mean. Its sd is also the scale of τ.
    prior: Option<Normal>,
    /// What every standard error is multiplied by.
    inflation: f64,
}

pub(super) fn check(groups: &[Group]) -> Result<()> {
    require_each(groups, 0, "finite", |[estimate, _]| estimate.is_finite())?;
    require_each(groups, 1, "positive and finite", |[_, error]| error > 0.0 && error.is_finite())
}

/// Two estimates of one mean, as one.
pub(super) fn combine([first, first_error]: Group, [second, second_error]: Group) -> Group {
    let both = first_error.hypot(second_error);
    [first + (second - first) * (first_error / both).powi(2), first_error / both * second_error]
}

impl Means {
    pub(super) fn new(groups: &[Group], prior: Option<Normal>) -> Result<Self> {
        // The likelihood falls as τ^(1 − groups), which must be faster than 1/τ.
        if groups.len() < 3 && prior.is_none() {
            return Err(Error::improper(
                &"the posterior under a flat prior on (μ, τ)",
                "it needs at least 3 groups, or a proper prior",
            ));
        }
        let [origin, unit] = groups
            .iter()
            .fold(groups[0], |best, each| if each[1] < best[1] { *each } else { best });
        let reach = |[estimate, error]: Group| ((estimate - origin).abs() + error) / unit;
        require_each(
            groups,
            0,
            "within 1e100 of the least standard errors of the rest",
            |group| reach(group) < WIDEST_SPAN,
        )?;
        let all = || groups.iter().copied().chain(prior.map(|prior| [prior.mean(), prior.sd()]));
        let span = all().map(reach).fold(0.0, f64::max);
        let precision: f64 = all().map(|[_, error]| (unit / error).powi(2)).sum();
        Ok(Self {
            origin,
            unit,
            prior,
            inflation: 1.0,
            bounds: Bounds {
                location: 0.0,
                loosest: -2.0 * span.ln() - 4.0,
                pooled: precision.ln(),
            },
        })
    }

    pub(super) fn inflated(&self, inflation: f64) -> Self {
        Self { inflation, ..*self }
    }

    fn likelihood(&self, [estimate, error]: Group) -> Member {
        [(estimate - self.origin) / self.unit, (self.inflation * error / self.unit).powi(2)]
    }
}

impl fmt::Display for Means {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("mean ~ normal(μ,τ), with ")?;
        match self.prior {
            None => f.write_str("a flat hyperprior on (μ, τ)"),
            Some(mean) => write!(
                f,
                "μ ~ normal({}) and τ half-Cauchy of scale {}",
                List(&[mean.mean(), mean.sd()]),
                Short(mean.sd())
            ),
        }
    }
}

impl Model for Means {
    fn bounds(&self) -> Bounds {
        self.bounds
    }

    fn ln_hyperprior(&self, location: f64, pooling: f64) -> f64 {
        let Some(prior) = self.prior else { return -0.5 * pooling };
        let (centre, scale) = ((prior.mean() - self.origin) / self.unit, prior.sd() / self.unit);
        ln_half_cauchy_density(pooling + 2.0 * scale.ln())
            - 0.5 * ((location - centre) / scale).powi(2)
    }

    fn population(&self, location: f64, pooling: f64) -> Member {
        [location, (-pooling).exp()]
    }

    fn ln_evidence(&self, [mean, between]: Member, group: Group) -> f64 {
        let [estimate, within] = self.likelihood(group);
        -0.5 * ((estimate - mean).powi(2) / (between + within) + (between + within).ln())
    }

    fn posterior(&self, [mean, between]: Member, group: Group) -> Member {
        let [estimate, within] = self.likelihood(group);
        let (trust, shrinkage) = (between / (between + within), within / (between + within));
        [trust * estimate + shrinkage * mean, trust * within]
    }

    fn moments(&self, member: Member) -> [f64; 2] {
        member
    }

    fn with_moments(&self, moments: [f64; 2]) -> Member {
        moments
    }

    fn third_moment(&self, _: [f64; 2]) -> f64 {
        0.0
    }

    fn distribution(&self, [mean, variance]: Member) -> Result<Box<dyn Univariate>> {
        Ok(Box::new(Normal::new(self.mean(mean), self.unit * variance.sqrt())?))
    }

    fn mean(&self, location: f64) -> f64 {
        self.origin + self.unit * location
    }

    fn spread(&self, pooling: f64) -> f64 {
        self.unit * (-0.5 * pooling).exp()
    }

    fn resolution(&self, [_, variance]: Member) -> f64 {
        variance.sqrt()
    }

    fn is_normal(&self) -> bool {
        true
    }
}
