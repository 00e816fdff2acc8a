//! The gamma distribution.

use rand::Rng;
use serde::Serialize;

use super::domain::impossible;
use super::{Univariate, draw};
use crate::special::{IncompleteGamma, Tail, x_ln_y};
use crate::{Result, require};

/// The gamma distribution, with density ∝ x^(shape − 1) e^(−rate x).
///
/// ```
/// use bda_core::{Univariate, distribution::Gamma};
///
/// let rate = Gamma::new(6.0, 7.0)?;
/// assert!((rate.sf(1.0) - 0.3007).abs() < 1e-4);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Gamma {
    shape: f64,
    rate: f64,
    #[serde(skip)]
    function: IncompleteGamma,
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
        require::positive("shape", shape)?;
        require::positive("rate", rate)?;
        Ok(Self { shape, rate, function: IncompleteGamma::new(shape) })
    }
}

impl Univariate for Gamma {
    fn ln_pdf(&self, x: f64) -> f64 {
        match x {
            0.0 => x_ln_y(self.shape - 1.0, 0.0) + self.rate.ln(),
            0.0..f64::INFINITY => self.function.kernel.at(self.rate, x) - x.ln(),
            _ => impossible(x),
        }
    }

    fn cdf(&self, x: f64) -> f64 {
        self.function.tail(Tail::Lower, self.rate, x)
    }

    fn sf(&self, x: f64) -> f64 {
        self.function.tail(Tail::Upper, self.rate, x)
    }

    fn quantile(&self, p: f64) -> f64 {
        self.function.quantile(Tail::Lower, p) / self.rate
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.function.quantile(Tail::Upper, p) / self.rate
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

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        draw::gamma(rng, self.shape) / self.rate
    }
}
