//! The Poisson distribution.

use rand::Rng;
use serde::Serialize;

use super::domain::{impossible, is_count};
use super::{Univariate, draw};
use crate::special::{gamma_cdf, gamma_sf, ln_poisson};
use crate::{Result, require};

/// The Poisson distribution, with P(k) = rateᵏ e^(−rate) / k!.
///
/// ```
/// use bda_core::{Univariate, distribution::Poisson};
///
/// let calls = Poisson::new(2.0)?;
/// assert!((calls.pdf(0.0) - (-2f64).exp()).abs() < 1e-15);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Poisson {
    rate: f64,
}

parameters!(Poisson {
    /// The mean count.
    rate: f64,
});

impl Poisson {
    /// The distribution with this parameter.
    ///
    /// # Errors
    /// Unless it is finite, and 0 or more.
    pub fn new(rate: f64) -> Result<Self> {
        Ok(Self { rate: require::non_negative("rate", rate)? })
    }
}

impl Univariate for Poisson {
    fn ln_pdf(&self, x: f64) -> f64 {
        if is_count(x, f64::MAX) { ln_poisson(x, self.rate) } else { impossible(x) }
    }

    fn cdf(&self, x: f64) -> f64 {
        match x {
            ..0.0 => 0.0,
            f64::INFINITY => 1.0,
            _ => gamma_sf(x.floor() + 1.0, self.rate),
        }
    }

    fn sf(&self, x: f64) -> f64 {
        match x {
            ..0.0 => 1.0,
            f64::INFINITY => 0.0,
            _ => gamma_cdf(x.floor() + 1.0, self.rate),
        }
    }

    fn mean(&self) -> Option<f64> {
        Some(self.rate)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.rate)
    }

    fn mode(&self) -> Option<f64> {
        Some(self.rate.floor())
    }

    fn support(&self) -> (f64, f64) {
        (0.0, if self.rate == 0.0 { 0.0 } else { f64::INFINITY })
    }

    fn is_discrete(&self) -> bool {
        true
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        draw::poisson(rng, self.rate)
    }
}
