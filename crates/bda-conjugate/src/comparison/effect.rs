//! A group against a control.

use bda_core::{Summary, Univariate};
use serde::Serialize;

use super::{Contrast, standings};
use crate::Result;

/// A control that is below 0 no more often than this is taken to be positive.
const NEGLIGIBLE: f64 = 1e-6;

/// How a group differs from a control.
///
/// ```
/// use bda_conjugate::comparison::Effect;
/// use bda_core::distribution::Beta;
///
/// let effect = Effect::new(&Beta::new(341.0, 9661.0)?, &Beta::new(301.0, 9701.0)?, 0.95)?;
/// assert!((effect.lift.unwrap().median - 0.133).abs() < 0.001);
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Effect {
    /// The probability that the group's value is above the control's.
    pub probability_above_control: f64,
    /// The group less the control, unless [`Contrast::difference`] has none.
    pub difference: Option<Summary>,
    /// That difference over the control, unless the control may be negative.
    pub lift: Option<Summary>,
}

impl Effect {
    /// Compares two independent posteriors, with intervals that hold a probability of `level`.
    ///
    /// # Errors
    /// Unless `level` is between 0 and 1, or as [`standings`].
    pub fn new(group: &dyn Univariate, control: &dyn Univariate, level: f64) -> Result<Self> {
        let summary = |contrast: Result<Contrast>| {
            contrast.ok().map(|of| Summary::new(&of, level)).transpose()
        };
        let is_all_but_positive = control.support().0 < 0.0 && control.cdf(0.0) < NEGLIGIBLE;
        let truncated =
            is_all_but_positive.then(|| Truncated(control, control.quantile(NEGLIGIBLE)));
        let ratio = summary(Contrast::ratio(group, truncated.as_ref().map_or(control, |of| of)))?;
        let less_one = |ends: [f64; 2]| ends.map(|end| end - 1.0);
        Ok(Self {
            probability_above_control: standings(&[group, control])?[0].probability_best,
            difference: summary(Contrast::difference(group, control))?,
            lift: ratio.map(|ratio| Summary {
                mean: ratio.mean.map(|mean| mean - 1.0),
                median: ratio.median - 1.0,
                central: less_one(ratio.central),
                hdi: ratio.hdi.iter().copied().map(less_one).collect(),
                ..ratio
            }),
        })
    }
}

/// A distribution without the `NEGLIGIBLE` part of it that lies below a value.
#[derive(Debug)]
struct Truncated<'a>(&'a dyn Univariate, f64);

impl Univariate for Truncated<'_> {
    fn ln_pdf(&self, x: f64) -> f64 {
        if x < self.1 { f64::NEG_INFINITY } else { self.0.ln_pdf(x) + NEGLIGIBLE }
    }

    fn cdf(&self, x: f64) -> f64 {
        (self.0.cdf(x) - NEGLIGIBLE).max(0.0) / (1.0 - NEGLIGIBLE)
    }

    fn quantile(&self, p: f64) -> f64 {
        self.0.quantile(NEGLIGIBLE + p * (1.0 - NEGLIGIBLE))
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.0.upper_quantile(p * (1.0 - NEGLIGIBLE))
    }

    fn mean(&self) -> Option<f64> {
        self.0.mean()
    }

    fn variance(&self) -> Option<f64> {
        self.0.variance()
    }

    fn support(&self) -> (f64, f64) {
        (self.1, self.0.support().1)
    }
}
