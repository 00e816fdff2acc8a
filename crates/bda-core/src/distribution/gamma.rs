//! The gamma distribution.

use rand::Rng;
use serde::Serialize;

use super::univariate::impossible;
use super::{Univariate, draw};
use crate::special::{
    gamma_cdf, gamma_quantile, gamma_sf, gamma_upper_quantile, ln_gamma_kernel, x_ln_y,
};
use crate::{Result, require};

/// The gamma distribution, with density ∝ x^(shape − 1) e^(−rate x).
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Gamma {
    shape: f64,
    rate: f64,
}

parameters!(Gamma {
    /// The shape.
    shape: f64,
    /// The rate, which is 1 / scale.
    rate: f64,
});

impl Gamma {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless both are positive and finite.
    pub fn new(shape: f64, rate: f64) -> Result<Self> {
        Ok(Self {
            shape: require::positive("shape", shape)?,
            rate: require::positive("rate", rate)?,
        })
    }

    /// rate × x, and the probability that rounding it has moved, which shows at large shapes.
    fn standardize(&self, x: f64) -> (f64, f64) {
        let scaled = self.rate * x.clamp(0.0, f64::INFINITY);
        if !((1e4..1e20).contains(&self.shape) && scaled.is_normal()) {
            return (scaled, 0.0);
        }
        let rounding = self.rate.mul_add(x, -scaled) / scaled;
        (scaled, rounding * ln_gamma_kernel(self.shape, 1.0, scaled).exp())
    }
}

impl Univariate for Gamma {
    fn ln_pdf(&self, x: f64) -> f64 {
        match x {
            0.0 => x_ln_y(self.shape - 1.0, 0.0) + self.rate.ln(),
            0.0..f64::INFINITY => ln_gamma_kernel(self.shape, self.rate, x) - x.ln(),
            _ => impossible(x),
        }
    }

    fn cdf(&self, x: f64) -> f64 {
        let (scaled, lost) = self.standardize(x);
        (gamma_cdf(self.shape, scaled) + lost).clamp(0.0, 1.0)
    }

    fn sf(&self, x: f64) -> f64 {
        let (scaled, lost) = self.standardize(x);
        (gamma_sf(self.shape, scaled) - lost).clamp(0.0, 1.0)
    }

    fn quantile(&self, p: f64) -> f64 {
        gamma_quantile(self.shape, p) / self.rate
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        gamma_upper_quantile(self.shape, p) / self.rate
    }

    fn mean(&self) -> Option<f64> {
        Some(self.shape / self.rate)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.shape / self.rate / self.rate)
    }

    fn sd(&self) -> Option<f64> {
        Some(self.shape.sqrt() / self.rate)
    }

    fn mode(&self) -> Option<f64> {
        Some((self.shape - 1.0).max(0.0) / self.rate)
    }

    fn support(&self) -> (f64, f64) {
        (0.0, f64::INFINITY)
    }

    fn draw_value(&self, rng: &mut dyn Rng) -> f64 {
        draw::gamma(rng, self.shape) / self.rate
    }
}
