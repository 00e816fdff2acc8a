//! The distribution of a known number.

use rand::Rng;
use serde::Serialize;

use super::Univariate;
use super::domain::impossible;
use crate::{Result, require};

/// All the probability on one value. In a [`Mixture`](super::Mixture) it makes a spike, such as excess zeros.
///
/// ```
/// use bda_core::{Univariate, distribution::PointMass};
///
/// let zero = PointMass::new(0.0)?;
/// assert!(zero.cdf(-0.1) == 0.0 && zero.cdf(0.0) == 1.0);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct PointMass {
    value: f64,
}

parameters!(PointMass {
    /// The value.
    value: f64,
});

impl PointMass {
    /// The distribution with this parameter.
    ///
    /// # Errors
    /// Unless it is finite.
    pub fn new(value: f64) -> Result<Self> {
        Ok(Self { value: require::finite("value", value)? })
    }
}

impl Univariate for PointMass {
    fn ln_pdf(&self, x: f64) -> f64 {
        if x == self.value { 0.0 } else { impossible(x) }
    }

    fn cdf(&self, x: f64) -> f64 {
        if x.is_nan() { x } else { f64::from(x >= self.value) }
    }

    fn mean(&self) -> Option<f64> {
        Some(self.value)
    }

    fn variance(&self) -> Option<f64> {
        Some(0.0)
    }

    fn mode(&self) -> Option<f64> {
        Some(self.value)
    }

    fn support(&self) -> (f64, f64) {
        (self.value, self.value)
    }

    fn is_discrete(&self) -> bool {
        self.value.fract() == 0.0
    }

    fn atoms(&self) -> Vec<f64> {
        vec![self.value]
    }

    fn draw(&self, _: &mut dyn Rng) -> f64 {
        self.value
    }
}
