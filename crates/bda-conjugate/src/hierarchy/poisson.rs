//! Rates from a gamma population. A member is (shape, rate), in units of the pooled rate.

use std::fmt;

use bda_core::special::{ln_gamma_kernel, ln_poisson};
use bda_core::{Univariate, distribution::Gamma, require};

use super::model::{
    Bounds, Group, Member, Model, ln_half_cauchy_density, ln_logistic_density, require_counts,
    require_each, totals,
};
use crate::Result;
use crate::display::List;

#[derive(Debug, Clone)]
pub(super) struct Rates {
    /// All the counts, and the prior's or a half.
    count: f64,
    /// That, over all the exposure.
    pub(super) unit: f64,
    /// That of the population's mean.
    pub(super) prior: Option<Gamma>,
}

pub(super) fn check(groups: &[Group]) -> Result<()> {
    require_counts(groups, 0)?;
    require_each(groups, 1, "finite, and 0 or more", |[_, exposure]| {
        exposure >= 0.0 && exposure.is_finite()
    })?;
    require_each(groups, 1, "positive where there is a count", |[count, exposure]| {
        exposure > 0.0 || count == 0.0
    })
}

impl Rates {
    pub(super) fn new(groups: &[Group], prior: Option<Gamma>) -> Result<Self> {
        let [count, exposure] = totals(groups);
        let (shape, rate) = prior.map_or((0.5, 0.0), |prior| (prior.shape(), prior.rate()));
        let unit = (count + shape) / require::positive("the total exposure", exposure + rate)?;
        Ok(Self { count: count + shape, unit: require::positive("the pooled rate", unit)?, prior })
    }
}

impl fmt::Display for Rates {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("rate ~ gamma, with sd/mean half-Cauchy and ")?;
        match self.prior {
            None => write!(f, "mean/(mean + {:.3e}) uniform", self.unit),
            Some(mean) => write!(f, "mean ~ gamma({})", List(&[mean.shape(), mean.rate()])),
        }
    }
}

impl Model for Rates {
    fn bounds(&self) -> Bounds {
        Bounds { location: 0.0, loosest: -6.0, pooled: self.count.ln_1p() }
    }

    fn ln_hyperprior(&self, location: f64, pooling: f64) -> f64 {
        let of_mean = match self.prior {
            None => ln_logistic_density(location),
            Some(mean) => ln_gamma_kernel(mean.shape(), mean.rate(), self.mean(location)),
        };
        of_mean + ln_half_cauchy_density(pooling)
    }

    fn population(&self, location: f64, pooling: f64) -> Member {
        [pooling.exp(), (pooling - location).exp()]
    }

    /// Likelihood × prior / posterior, at the posterior mean, where nothing cancels.
    fn ln_evidence(&self, [shape, rate]: Member, group: Group) -> f64 {
        let [shape_after, rate_after] = self.posterior([shape, rate], group);
        let mean = shape_after / rate_after;
        let update =
            ln_gamma_kernel(shape, rate, mean) - ln_gamma_kernel(shape_after, rate_after, mean);
        ln_poisson(group[0], group[1] * self.unit * mean) + update
    }

    fn posterior(&self, [shape, rate]: Member, [count, exposure]: Group) -> Member {
        [shape + count, rate + exposure * self.unit]
    }

    fn moments(&self, [shape, rate]: Member) -> [f64; 2] {
        [shape / rate, shape / rate / rate]
    }

    fn with_moments(&self, [mean, variance]: [f64; 2]) -> Member {
        [mean * (mean / variance), mean / variance]
    }

    fn third_moment(&self, [mean, variance]: [f64; 2]) -> f64 {
        2.0 * variance * (variance / mean)
    }

    fn distribution(&self, [shape, rate]: Member) -> Result<Box<dyn Univariate>> {
        Ok(Box::new(Gamma::new(shape, rate / self.unit)?))
    }

    fn mean(&self, location: f64) -> f64 {
        self.unit * location.exp()
    }

    fn resolution(&self, [shape, _]: Member) -> f64 {
        shape.sqrt().recip()
    }
}
