//! Proportions from a beta population. A member is (a, b).

use std::fmt;

use bda_core::Univariate;
use bda_core::distribution::Beta;
use bda_core::log_space::ln_1p_exp;
use bda_core::special::{ln_beta_binomial, logistic};

use super::model::{
    Bounds, Group, Member, Model, ln_logistic_density, require_counts, require_each, totals,
};
use crate::display::List;
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct Proportions {
    successes: f64,
    failures: f64,
    /// That of the population's mean.
    prior: Option<Beta>,
}

pub(super) fn check(groups: &[Group]) -> Result<()> {
    require_counts(groups, 0)?;
    require_counts(groups, 1)?;
    require_each(groups, 0, "at most the number of trials", |[successes, trials]| {
        successes <= trials
    })
}

impl Proportions {
    pub(super) fn new(groups: &[Group], prior: Option<Beta>) -> Result<Self> {
        // Otherwise nothing holds a + b away from 0, where the hyperprior has infinite mass.
        if prior.is_none()
            && !groups.iter().any(|&[successes, trials]| 0.0 < successes && successes < trials)
        {
            return Err(Error::improper(
                &"the posterior under (a+b)^(−5/2)",
                "it needs a group with both a success and a failure, or a proper prior",
            ));
        }
        let failures: f64 = groups.iter().map(|[successes, trials]| trials - successes).sum();
        let (a, b) = prior.map_or((0.0, 0.0), |prior| (prior.a(), prior.b()));
        Ok(Self { successes: totals(groups)[0] + a, failures: failures + b, prior })
    }

    /// Moments are those of the rarer outcome's probability, since floats are coarse near 1.
    fn rarer_first(&self, [a, b]: Member) -> Member {
        if self.successes <= self.failures { [a, b] } else { [b, a] }
    }
}

impl fmt::Display for Proportions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.prior {
            None => f.write_str("p ~ beta(a,b), with hyperprior (a+b)^(−5/2)"),
            Some(mean) => write!(
                f,
                "p ~ beta(a,b), with a/(a+b) ~ beta({}) and a+b ~ lomax(0.5,1)",
                List(&[mean.a(), mean.b()])
            ),
        }
    }
}

impl Model for Proportions {
    fn bounds(&self) -> Bounds {
        let Self { successes, failures, .. } = self;
        Bounds {
            location: (successes / failures).ln(),
            loosest: -6.0,
            pooled: (successes + failures).max(1.0).ln(),
        }
    }

    fn ln_hyperprior(&self, location: f64, pooling: f64) -> f64 {
        let Some(mean) = self.prior else { return ln_logistic_density(location) - 0.5 * pooling };
        let of_mean = mean.a() * ln_1p_exp(-location) + mean.b() * ln_1p_exp(location);
        pooling - 1.5 * ln_1p_exp(pooling) - of_mean
    }

    fn population(&self, location: f64, pooling: f64) -> Member {
        [location, -location].map(|logit| pooling.exp() * logistic(logit))
    }

    fn ln_evidence(&self, [a, b]: Member, [successes, trials]: Group) -> f64 {
        ln_beta_binomial(successes, trials - successes, a, b)
    }

    fn posterior(&self, [a, b]: Member, [successes, trials]: Group) -> Member {
        [a + successes, b + (trials - successes)]
    }

    fn moments(&self, [a, b]: Member) -> [f64; 2] {
        let share = 1.0 / (a + b);
        [self.rarer_first([a, b])[0] * share, a * share * (b * share) / (a + b + 1.0)]
    }

    fn with_moments(&self, [mean, variance]: [f64; 2]) -> Member {
        let total = (mean * (1.0 - mean) / variance - 1.0).max(f64::EPSILON);
        self.rarer_first(
            [mean * total, (1.0 - mean) * total].map(|shape| shape.max(f64::MIN_POSITIVE)),
        )
    }

    fn third_moment(&self, [mean, variance]: [f64; 2]) -> f64 {
        2.0 * variance * (1.0 - 2.0 * mean) * (variance / (mean * (1.0 - mean) + variance))
    }

    fn distribution(&self, [a, b]: Member) -> Result<Box<dyn Univariate>> {
        Ok(Box::new(Beta::new(a, b)?))
    }

    fn mean(&self, location: f64) -> f64 {
        logistic(location)
    }

    fn resolution(&self, [a, b]: Member) -> f64 {
        (1.0 / a + 1.0 / b).sqrt()
    }
}
