//! The Weibull distribution.

use rand::Rng;
use serde::Serialize;

use super::domain::{impossible, probability_or_nan};
use super::{Univariate, draw};
use crate::special::{ln_gamma, ln_ratio, x_ln_y};
use crate::{Result, require};

/// The Weibull distribution, with P(X > x) = exp(−(x / scale)^shape).
///
/// ```
/// use bda_core::{Univariate, distribution::Weibull};
///
/// let lifetime = Weibull::new(2.0, 10.0)?;
/// assert!((lifetime.sf(20.0) - (-4f64).exp()).abs() < 1e-15);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Weibull {
    shape: f64,
    scale: f64,
}

parameters!(Weibull {
    /// The shape: the hazard rises with x if it is above 1.
    shape: f64,
    /// The scale, which 1 − 1/e of the values are below.
    scale: f64,
});

impl Weibull {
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

    /// −ln P(X > x).
    fn hazard(&self, x: f64) -> f64 {
        (x.clamp(0.0, f64::INFINITY) / self.scale).powf(self.shape)
    }

    fn at_hazard(&self, hazard: f64) -> f64 {
        self.scale * hazard.powf(self.shape.recip())
    }
}

impl Univariate for Weibull {
    fn ln_pdf(&self, x: f64) -> f64 {
        let ln_power = match x {
            0.0 => x_ln_y(self.shape - 1.0, 0.0),
            0.0..f64::INFINITY => (self.shape - 1.0) * ln_ratio(x, self.scale),
            _ => return impossible(x),
        };
        (ln_ratio(self.shape, self.scale) + ln_power - self.hazard(x)).max(f64::NEG_INFINITY)
    }

    fn cdf(&self, x: f64) -> f64 {
        -(-self.hazard(x)).exp_m1()
    }

    fn sf(&self, x: f64) -> f64 {
        (-self.hazard(x)).exp()
    }

    fn quantile(&self, p: f64) -> f64 {
        self.at_hazard(-(-probability_or_nan(p)).ln_1p())
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.at_hazard(probability_or_nan(p).ln().abs())
    }

    fn mean(&self) -> Option<f64> {
        Some(self.scale * ln_gamma(1.0 + self.shape.recip()).exp()).filter(|mean| mean.is_finite())
    }

    fn variance(&self) -> Option<f64> {
        let step = self.shape.recip();
        // ln Γ(1 + 2h) − 2 ln Γ(1 + h) = ζ(2) h² − 2 ζ(3) h³ + 3.5 ζ(4) h⁴ − …, which would cancel.
        let excess = if step < 1e-4 {
            step * step
                * (1.644_934_066_848_226 + step * (3.788_131_318 * step - 2.404_113_806_319_188))
        } else {
            ln_gamma(1.0 + 2.0 * step) - 2.0 * ln_gamma(1.0 + step)
        };
        self.mean().map(|mean| mean * mean * excess.exp_m1())
    }

    fn mode(&self) -> Option<f64> {
        Some(self.at_hazard((1.0 - self.shape.recip()).max(0.0)))
    }

    fn support(&self) -> (f64, f64) {
        (0.0, f64::INFINITY)
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.at_hazard(draw::exponential(rng))
    }
}
