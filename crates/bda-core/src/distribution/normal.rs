//! The normal distribution.

use rand::Rng;
use serde::Serialize;

use super::{Univariate, draw};
use crate::special::{LN_SQRT_TAU, normal_cdf, normal_quantile};
use crate::{Result, require};

/// The normal distribution, with density exp(−z²/2) / (sd √(2π)) at z = (x − mean) / sd.
///
/// ```
/// use bda_core::{Univariate, distribution::Normal};
///
/// let height = Normal::new(170.0, 10.0)?;
/// assert!((height.quantile(0.975) - 189.6).abs() < 0.01);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Normal {
    mean: f64,
    sd: f64,
}

parameters!(Normal {
    /// The mean.
    mean: f64,
    /// The standard deviation.
    sd: f64,
});

impl Normal {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless both are finite and `sd` is positive.
    pub fn new(mean: f64, sd: f64) -> Result<Self> {
        Ok(Self { mean: require::finite("mean", mean)?, sd: require::positive("sd", sd)? })
    }

    fn standardize(&self, x: f64) -> f64 {
        (x - self.mean) / self.sd
    }
}

impl Univariate for Normal {
    fn ln_pdf(&self, x: f64) -> f64 {
        let z = self.standardize(x);
        -0.5 * z * z - self.sd.ln() - LN_SQRT_TAU
    }

    /// A mixture asks this of every component, most of them far away.
    fn pdf(&self, x: f64) -> f64 {
        match self.standardize(x).abs() {
            z @ ..37.0 => (-0.5 * z * z - LN_SQRT_TAU).exp() / self.sd,
            // Past this the density underflows, however small the sd is.
            55.0.. => 0.0,
            _ => self.ln_pdf(x).exp(),
        }
    }

    fn cdf(&self, x: f64) -> f64 {
        normal_cdf(self.standardize(x))
    }

    fn sf(&self, x: f64) -> f64 {
        normal_cdf(-self.standardize(x))
    }

    fn quantile(&self, p: f64) -> f64 {
        self.mean + self.sd * normal_quantile(p)
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.mean - self.sd * normal_quantile(p)
    }

    fn mean(&self) -> Option<f64> {
        Some(self.mean)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.sd * self.sd)
    }

    fn sd(&self) -> Option<f64> {
        Some(self.sd)
    }

    fn mode(&self) -> Option<f64> {
        Some(self.mean)
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.mean + self.sd * draw::normal(rng)
    }
}
