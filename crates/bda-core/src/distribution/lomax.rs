//! The Lomax distribution.

use rand::Rng;
use serde::Serialize;

use super::domain::{impossible, probability_or_nan};
use super::{Univariate, draw};
use crate::special::ln_ratio;
use crate::{Result, require};

/// The Lomax distribution, with P(X > x) = (1 + x / scale)^(−shape).
///
/// It predicts an exponential waiting time whose rate is gamma(shape, rate = scale).
///
/// ```
/// use bda_core::{Univariate, distribution::Lomax};
///
/// let wait = Lomax::new(2.0, 10.0)?;
/// assert!((wait.sf(10.0) - 0.25).abs() < 1e-14);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Lomax {
    shape: f64,
    scale: f64,
}

parameters!(Lomax {
    /// The power with which the tail falls.
    shape: f64,
    /// The scale.
    scale: f64,
});

impl Lomax {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless both are positive and finite.
    pub fn new(shape: f64, scale: f64) -> Result<Self> {
        Ok(Self {
            shape: require::positive("shape", shape)?,
            scale: require::positive("scale", scale)?,
        })
    }

    /// ln(1 + x / scale).
    fn ln_base(&self, x: f64) -> f64 {
        let ratio = x.clamp(0.0, f64::INFINITY) / self.scale;
        if ratio == f64::INFINITY { ln_ratio(x, self.scale) } else { ratio.ln_1p() }
    }

    /// The x at which −ln P(X > x) is `hazard`.
    fn at_hazard(&self, hazard: f64) -> f64 {
        self.scale * (hazard / self.shape).exp_m1()
    }
}

impl Univariate for Lomax {
    fn ln_pdf(&self, x: f64) -> f64 {
        if x < 0.0 {
            return impossible(x);
        }
        ln_ratio(self.shape, self.scale) - (self.shape + 1.0) * self.ln_base(x)
    }

    fn cdf(&self, x: f64) -> f64 {
        -(-self.shape * self.ln_base(x)).exp_m1()
    }

    fn sf(&self, x: f64) -> f64 {
        (-self.shape * self.ln_base(x)).exp()
    }

    fn quantile(&self, p: f64) -> f64 {
        self.at_hazard(-(-probability_or_nan(p)).ln_1p())
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.at_hazard(probability_or_nan(p).ln().abs())
    }

    fn mean(&self) -> Option<f64> {
        (self.shape > 1.0).then(|| self.scale / (self.shape - 1.0))
    }

    fn variance(&self) -> Option<f64> {
        self.sd().map(|sd| sd * sd)
    }

    fn sd(&self) -> Option<f64> {
        let mean = self.mean().filter(|_| self.shape > 2.0)?;
        Some(mean * (self.shape / (self.shape - 2.0)).sqrt())
    }

    fn mode(&self) -> Option<f64> {
        Some(0.0)
    }

    fn support(&self) -> (f64, f64) {
        (0.0, f64::INFINITY)
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.at_hazard(draw::exponential(rng))
    }
}
