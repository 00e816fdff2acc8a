//! The log-normal distribution.

use rand::Rng;
use serde::Serialize;

use super::domain::impossible;
use super::{Univariate, draw};
use crate::special::{LN_SQRT_TAU, normal_cdf, normal_quantile};
use crate::{Result, require};

/// The distribution of a positive number whose log is normal.
///
/// The density is exp(−z²/2) / (x ln_sd √(2π)) at z = (ln x − ln_mean) / ln_sd.
///
/// ```
/// use bda_core::{Univariate, distribution::LogNormal};
///
/// let income = LogNormal::new(0.0, 2.0)?;
/// assert!(income.median() == 1.0 && income.mean() > Some(7.0));
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct LogNormal {
    ln_mean: f64,
    ln_sd: f64,
}

parameters!(LogNormal {
    /// The mean of ln X.
    ln_mean: f64,
    /// The standard deviation of ln X.
    ln_sd: f64,
});

impl LogNormal {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless both are finite and `ln_sd` is positive.
    pub fn new(ln_mean: f64, ln_sd: f64) -> Result<Self> {
        Ok(Self {
            ln_mean: require::finite("ln_mean", ln_mean)?,
            ln_sd: require::positive("ln_sd", ln_sd)?,
        })
    }

    fn standardize(&self, x: f64) -> f64 {
        (x.clamp(0.0, f64::INFINITY).ln() - self.ln_mean) / self.ln_sd
    }

    /// The value whose log is `z` standard deviations above its mean.
    fn at(&self, z: f64) -> f64 {
        (self.ln_mean + self.ln_sd * z).exp()
    }
}

impl Univariate for LogNormal {
    fn ln_pdf(&self, x: f64) -> f64 {
        if x <= 0.0 {
            return impossible(x);
        }
        let z = self.standardize(x);
        -0.5 * z * z - x.ln() - self.ln_sd.ln() - LN_SQRT_TAU
    }

    fn cdf(&self, x: f64) -> f64 {
        normal_cdf(self.standardize(x))
    }

    fn sf(&self, x: f64) -> f64 {
        normal_cdf(-self.standardize(x))
    }

    fn quantile(&self, p: f64) -> f64 {
        self.at(normal_quantile(p))
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.at(-normal_quantile(p))
    }

    fn mean(&self) -> Option<f64> {
        Some(self.at(0.5 * self.ln_sd))
    }

    fn variance(&self) -> Option<f64> {
        self.sd().map(|sd| sd * sd)
    }

    fn sd(&self) -> Option<f64> {
        Some(self.at(self.ln_sd) * (-(-self.ln_sd * self.ln_sd).exp_m1()).sqrt())
    }

    fn mode(&self) -> Option<f64> {
        Some(self.at(-self.ln_sd))
    }

    fn support(&self) -> (f64, f64) {
        (0.0, f64::INFINITY)
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.at(draw::normal(rng))
    }
}
