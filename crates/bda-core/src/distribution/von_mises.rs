//! The von Mises distribution.

use std::f64::consts::{PI, TAU};

use rand::Rng;
use rand::RngExt;
use serde::Serialize;

use super::domain::impossible;
use super::{Circle, Univariate, draw};
use crate::numeric::integrate;
use crate::special::{bessel_ratio, ln_scaled_bessel_i0};
use crate::{Result, require};

/// The von Mises distribution of an angle in radians, with density ∝ exp(concentration × cos(x − mean)).
///
/// The density is periodic, so it takes any angle. Tails, quantiles, moments and draws treat the
/// angle as a number from mean − π to mean + π, where [`wrap`](Self::wrap) puts it. As a family
/// it takes and draws angles on one circle; [`Degrees`](crate::family::Degrees) has it in degrees.
///
/// ```
/// use bda_core::{Univariate, distribution::VonMises};
///
/// let heading = VonMises::new(3.0, 2.0)?;
/// assert!((heading.pdf(-3.0) - heading.pdf(std::f64::consts::TAU - 3.0)).abs() < 1e-15);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct VonMises {
    mean: f64,
    concentration: f64,
}

parameters!(VonMises {
    /// The mean direction.
    mean: f64,
    /// The concentration: 0 is uniform, and a large one is about 1 / variance.
    concentration: f64,
});

impl VonMises {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless both are finite and `concentration` is 0 or more.
    pub fn new(mean: f64, concentration: f64) -> Result<Self> {
        Ok(Self {
            mean: require::finite("mean", mean)?,
            concentration: require::non_negative("concentration", concentration)?,
        })
    }

    /// The same direction as `angle`, within π of the mean.
    pub fn wrap(&self, angle: f64) -> f64 {
        angle - TAU * ((angle - self.mean) / TAU).round()
    }

    fn ln_peak(&self) -> f64 {
        -TAU.ln() - ln_scaled_bessel_i0(self.concentration)
    }

    /// How far the log-density lies below its peak. The sine keeps the digits that 1 − cos loses.
    fn drop_at(&self, offset: f64) -> f64 {
        let sine = (0.5 * offset).sin();
        2.0 * (self.concentration * sine * sine)
    }

    fn mass_above(&self, offset: f64) -> f64 {
        match offset {
            PI.. => 0.0,
            0.0 => 0.5,
            0.0.. => self.integrate_from(offset, |_| 1.0),
            ..0.0 => 1.0 - self.mass_above(-offset),
            _ => f64::NAN,
        }
    }

    /// The integral of `weight` times the density, from an offset of `start` to π.
    fn integrate_from(&self, start: f64, weight: fn(f64) -> f64) -> f64 {
        let first_drop = self.drop_at(start);
        let height = (self.ln_peak() - first_drop).exp();
        if height == 0.0 {
            return 0.0;
        }
        let after_drop = |more: f64| {
            2.0 * (0.5 * (first_drop + more) / self.concentration).min(1.0).sqrt().asin()
        };
        let integrand = |offset| weight(offset) * (first_drop - self.drop_at(offset)).exp();
        height * integrate(integrand, &[start, after_drop(8.0), after_drop(45.0)], 1e-10).value
    }
}

impl Univariate for VonMises {
    fn ln_pdf(&self, x: f64) -> f64 {
        let offset = x - self.mean;
        if offset.is_finite() { self.ln_peak() - self.drop_at(offset) } else { impossible(x) }
    }

    fn cdf(&self, x: f64) -> f64 {
        self.mass_above(self.mean - x)
    }

    fn sf(&self, x: f64) -> f64 {
        self.mass_above(x - self.mean)
    }

    fn mean(&self) -> Option<f64> {
        Some(self.mean)
    }

    fn variance(&self) -> Option<f64> {
        Some(2.0 * self.integrate_from(0.0, |offset| offset * offset))
    }

    fn mode(&self) -> Option<f64> {
        (self.concentration > 0.0).then_some(self.mean)
    }

    fn support(&self) -> (f64, f64) {
        (self.mean - PI, self.mean + PI)
    }

    fn circle(&self) -> Option<Circle> {
        let (length, (sine, cosine)) = (bessel_ratio(self.concentration), self.mean.sin_cos());
        Some(Circle { turn: TAU, moment: [length * cosine, length * sine] })
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        // 1 − cos t ≥ 2t²/π², so this normal envelope holds; the uniform one suits a flat density.
        let sd = 0.5 * PI / self.concentration.sqrt();
        loop {
            let (offset, envelope_drop) = if self.concentration < 0.5 {
                (rng.random_range(-PI..PI), 0.0)
            } else {
                let z = draw::normal(rng);
                (sd * z, 0.5 * z * z)
            };
            if offset.abs() <= PI && self.drop_at(offset) - envelope_drop <= draw::exponential(rng)
            {
                return self.mean + offset;
            }
        }
    }
}
