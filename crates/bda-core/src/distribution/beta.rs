//! The beta distribution.

use rand::Rng;
use serde::Serialize;

use super::domain::impossible;
use super::{Univariate, draw};
use crate::special::{IncompleteBeta, Tail, logistic};
use crate::{Result, require};

/// The beta distribution, with density xᵃ⁻¹ (1 − x)ᵇ⁻¹ / B(a, b) from 0 to 1.
///
/// ```
/// use bda_core::{Univariate, distribution::Beta};
///
/// let share = Beta::new(2.0, 1.0)?;
/// assert!((share.cdf(0.5) - 0.25).abs() < 1e-15);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Beta {
    a: f64,
    b: f64,
    #[serde(skip)]
    function: IncompleteBeta,
}

parameters!(Beta {
    /// The shape that counts successes.
    a: f64,
    /// The shape that counts failures.
    b: f64,
});

impl Beta {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless both are positive and finite.
    pub fn new(a: f64, b: f64) -> Result<Self> {
        let (a, b) = (require::positive("a", a)?, require::positive("b", b)?);
        Ok(Self { a, b, function: IncompleteBeta::new(a, b) })
    }
}

impl Univariate for Beta {
    fn ln_pdf(&self, x: f64) -> f64 {
        if (0.0..=1.0).contains(&x) { self.function.kernel.ln_pdf(x) } else { impossible(x) }
    }

    fn cdf(&self, x: f64) -> f64 {
        self.function.tail(Tail::Lower, x)
    }

    fn sf(&self, x: f64) -> f64 {
        self.function.tail(Tail::Upper, x)
    }

    fn quantile(&self, p: f64) -> f64 {
        self.function.quantile(Tail::Lower, p)
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.function.quantile(Tail::Upper, p)
    }

    fn mean(&self) -> Option<f64> {
        Some(share(self.a, self.b))
    }

    fn variance(&self) -> Option<f64> {
        Some(share(self.a, self.b) * share(self.b, self.a) / (self.a + self.b + 1.0))
    }

    fn mode(&self) -> Option<f64> {
        let Self { a, b, .. } = *self;
        if a > 1.0 && b > 1.0 {
            Some(share(a - 1.0, b - 1.0))
        } else if a == b || a.max(b) < 1.0 {
            None
        } else {
            Some(if a < b { 0.0 } else { 1.0 })
        }
    }

    fn turning_points(&self) -> Vec<f64> {
        let is_u_shaped = self.a.max(self.b) < 1.0;
        let trough = is_u_shaped.then(|| share(1.0 - self.a, 1.0 - self.b));
        trough.or(self.mode()).into_iter().collect()
    }

    fn support(&self) -> (f64, f64) {
        (0.0, 1.0)
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        logistic(draw::ln_gamma(rng, self.a) - draw::ln_gamma(rng, self.b))
    }
}

/// a / (a + b), even if the sum overflows.
pub(super) fn share(a: f64, b: f64) -> f64 {
    if (a + b).is_finite() { a / (a + b) } else { 0.5 * a / a.midpoint(b) }
}
