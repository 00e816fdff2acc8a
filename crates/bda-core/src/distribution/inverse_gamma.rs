//! The inverse gamma distribution.

use rand::Rng;
use serde::Serialize;

use super::domain::impossible;
use super::{Univariate, draw};
use crate::special::{IncompleteGamma, Tail};
use crate::{Result, require};

/// The distribution of 1 / X for a gamma variable X, with density ∝ x^(−shape − 1) e^(−scale / x).
///
/// The scaled inverse χ² with ν degrees of freedom and scale s² has shape ν/2 and scale νs²/2.
///
/// ```
/// use bda_core::{Univariate, distribution::InverseGamma};
///
/// let variance = InverseGamma::new(3.0, 8.0)?;
/// assert_eq!(variance.mean(), Some(4.0));
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct InverseGamma {
    shape: f64,
    scale: f64,
    #[serde(skip)]
    function: IncompleteGamma,
}

parameters!(InverseGamma {
    /// The shape.
    shape: f64,
    /// The scale, which is the rate of 1 / X.
    scale: f64,
});

impl InverseGamma {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless both are positive and finite.
    pub fn new(shape: f64, scale: f64) -> Result<Self> {
        require::positive("shape", shape)?;
        require::positive("scale", scale)?;
        Ok(Self { shape, scale, function: IncompleteGamma::new(shape) })
    }

    /// A tail of 1 / X, at 1 / x.
    fn reciprocal_tail(&self, tail: Tail, x: f64) -> f64 {
        self.function.tail(tail, self.scale, if x <= 0.0 { f64::INFINITY } else { x.recip() })
    }
}

impl Univariate for InverseGamma {
    fn ln_pdf(&self, x: f64) -> f64 {
        if x <= 0.0 || x == f64::INFINITY {
            return impossible(x);
        }
        self.function.kernel.at(self.scale, x.recip()) - x.ln()
    }

    fn cdf(&self, x: f64) -> f64 {
        self.reciprocal_tail(Tail::Upper, x)
    }

    fn sf(&self, x: f64) -> f64 {
        self.reciprocal_tail(Tail::Lower, x)
    }

    fn quantile(&self, p: f64) -> f64 {
        self.scale / self.function.quantile(Tail::Upper, p)
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.scale / self.function.quantile(Tail::Lower, p)
    }

    fn mean(&self) -> Option<f64> {
        (self.shape > 1.0).then(|| self.scale / (self.shape - 1.0))
    }

    fn variance(&self) -> Option<f64> {
        self.sd().map(|sd| sd * sd)
    }

    fn sd(&self) -> Option<f64> {
        self.mean().filter(|_| self.shape > 2.0).map(|mean| mean / (self.shape - 2.0).sqrt())
    }

    fn mode(&self) -> Option<f64> {
        Some(self.scale / (self.shape + 1.0))
    }

    fn support(&self) -> (f64, f64) {
        (0.0, f64::INFINITY)
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.scale / draw::gamma(rng, self.shape)
    }
}
