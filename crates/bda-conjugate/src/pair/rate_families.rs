//! The families whose one parameter is a rate.

use std::fmt::Debug;

use bda_core::distribution::{Exponential, Lomax, NegativeBinomial, Poisson};
use bda_core::family::{EventTotals, Moments, PoissonWithExposure};
use bda_core::{Family, Univariate, require};

use super::checks::{boxed, condition};
use super::weak::WEAK_SPREAD;
use crate::Result;

/// What a gamma prior needs to know of its family, beyond [`Family`]. The likelihood of some rows is
/// a constant × rate^count × exp(−rate × exposure).
pub trait RateFamily: Family + Debug + Default {
    /// Whether a row is the wait for one event, as opposed to a count of events.
    const WAITS: bool = false;

    /// The rate.
    fn value(&self) -> f64;

    /// The terms of the likelihood.
    fn totals(statistic: &Self::Statistic) -> EventTotals;

    /// The exposure per event that a default prior starts from.
    fn weak_exposure(pooled: &EventTotals) -> f64 {
        pooled.exposure / pooled.count.max(1.0)
    }

    /// The response's distribution when the rate is gamma(`shape`, `rate`).
    fn predictive(shape: f64, rate: f64, row: &[f64]) -> Result<Box<dyn Univariate>>;
}

/// The distribution of the events in `exposure`, when their rate is gamma(`shape`, `rate`).
pub(super) fn events_in(exposure: f64, shape: f64, rate: f64) -> Result<NegativeBinomial> {
    let exposure = require::non_negative("exposure", exposure)?;
    Ok(NegativeBinomial::from_mean(shape, shape / rate * exposure)?)
}

impl RateFamily for Poisson {
    fn value(&self) -> f64 {
        self.rate()
    }

    fn totals(statistic: &EventTotals) -> EventTotals {
        *statistic
    }

    fn predictive(shape: f64, rate: f64, _: &[f64]) -> Result<Box<dyn Univariate>> {
        boxed(events_in(1.0, shape, rate))
    }
}

impl RateFamily for PoissonWithExposure {
    fn value(&self) -> f64 {
        self.rate()
    }

    fn totals(statistic: &EventTotals) -> EventTotals {
        *statistic
    }

    fn predictive(shape: f64, rate: f64, row: &[f64]) -> Result<Box<dyn Univariate>> {
        boxed(events_in(condition(row, 1), shape, rate))
    }
}

impl RateFamily for Exponential {
    const WAITS: bool = true;

    fn value(&self) -> f64 {
        self.rate()
    }

    fn totals(waits: &Moments) -> EventTotals {
        EventTotals { count: waits.weight, exposure: waits.weight * waits.mean, ln_constant: 0.0 }
    }

    fn weak_exposure(pooled: &EventTotals) -> f64 {
        WEAK_SPREAD * pooled.exposure / pooled.count
    }

    fn predictive(shape: f64, rate: f64, _: &[f64]) -> Result<Box<dyn Univariate>> {
        boxed(Lomax::new(shape, rate))
    }
}
