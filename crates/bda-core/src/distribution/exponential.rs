//! The exponential distribution.

use rand::Rng;
use serde::Serialize;

use super::domain::{impossible, probability_or_nan};
use super::{Univariate, draw};
use crate::{Result, require};

/// The exponential distribution, with P(X > x) = e^(−rate x).
///
/// ```
/// use bda_core::{Univariate, distribution::Exponential};
///
/// let wait = Exponential::new(0.5)?;
/// assert!((wait.median() - 4f64.ln()).abs() < 1e-14);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Exponential {
    rate: f64,
}

parameters!(Exponential {
    /// The rate, which is 1 / mean.
    rate: f64,
});

impl Exponential {
    /// The distribution with this parameter.
    ///
    /// # Errors
    /// Unless it is positive and finite.
    pub fn new(rate: f64) -> Result<Self> {
        Ok(Self { rate: require::positive("rate", rate)? })
    }

    fn ln_sf(&self, x: f64) -> f64 {
        -self.rate * x.clamp(0.0, f64::INFINITY)
    }
}

impl Univariate for Exponential {
    fn ln_pdf(&self, x: f64) -> f64 {
        if x >= 0.0 { self.rate.ln() - self.rate * x } else { impossible(x) }
    }

    fn cdf(&self, x: f64) -> f64 {
        -self.ln_sf(x).exp_m1()
    }

    fn sf(&self, x: f64) -> f64 {
        self.ln_sf(x).exp()
    }

    fn quantile(&self, p: f64) -> f64 {
        -(-probability_or_nan(p)).ln_1p() / self.rate
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        probability_or_nan(p).ln().abs() / self.rate
    }

    fn mean(&self) -> Option<f64> {
        Some(1.0 / self.rate)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.rate.powi(-2))
    }

    fn sd(&self) -> Option<f64> {
        Some(1.0 / self.rate)
    }

    fn mode(&self) -> Option<f64> {
        Some(0.0)
    }

    fn support(&self) -> (f64, f64) {
        (0.0, f64::INFINITY)
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        draw::exponential(rng) / self.rate
    }
}
