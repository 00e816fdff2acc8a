//! The wrapped Cauchy distribution.

use std::f64::consts::{PI, TAU};

use serde::Serialize;

use super::domain::{impossible, probability_or_nan};
use super::{Circle, Univariate};
use crate::numeric::integrate;
use crate::{Result, require};

/// The wrapped Cauchy distribution of an angle in radians, with the density
/// (1 − ρ²) / (2π (1 + ρ² − 2ρ cos(x − mean))) for a concentration ρ.
///
/// It has a sharper peak and heavier tails than a [`VonMises`](super::VonMises), and like that
/// one treats the angle as a number from mean − π to mean + π in all but its density.
///
/// ```
/// use bda_core::{Univariate, distribution::WrappedCauchy};
///
/// let turn = WrappedCauchy::new(0.0, 0.5)?;
/// assert!((turn.pdf(0.0) / turn.pdf(std::f64::consts::PI) - 9.0).abs() < 1e-12);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct WrappedCauchy {
    mean: f64,
    concentration: f64,
}

parameters!(WrappedCauchy {
    /// The mean direction.
    mean: f64,
    /// The mean of cos(x − mean): 0 is uniform.
    concentration: f64,
});

impl WrappedCauchy {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless `mean` is finite, and `concentration` is 0 or more and below 1.
    pub fn new(mean: f64, concentration: f64) -> Result<Self> {
        require::that(
            (0.0..1.0).contains(&concentration),
            "concentration",
            concentration,
            "0 or more, and below 1",
        )?;
        Ok(Self { mean: require::finite("mean", mean)?, concentration })
    }

    /// The scale of tan((x − mean) / 2), which is Cauchy.
    fn scale(&self) -> f64 {
        (1.0 - self.concentration) / (1.0 + self.concentration)
    }

    fn mass_above(&self, offset: f64) -> f64 {
        match offset {
            PI.. => 0.0,
            _ if offset <= -PI => 1.0,
            _ => self.scale().atan2((0.5 * offset).tan()) / PI,
        }
    }

    /// The offset that has this mass above it.
    fn offset_below(&self, mass: f64) -> f64 {
        let (sine, cosine) = (PI * probability_or_nan(mass)).sin_cos();
        2.0 * (self.scale() * cosine).atan2(sine)
    }
}

impl Univariate for WrappedCauchy {
    fn ln_pdf(&self, x: f64) -> f64 {
        let (offset, rho) = (x - self.mean, self.concentration);
        let squared_distance = (1.0 - rho).powi(2) + 4.0 * rho * (0.5 * offset).sin().powi(2);
        if offset.is_finite() {
            ((1.0 - rho) * (1.0 + rho) / squared_distance / TAU).ln()
        } else {
            impossible(x)
        }
    }

    fn cdf(&self, x: f64) -> f64 {
        self.mass_above(self.mean - x)
    }

    fn sf(&self, x: f64) -> f64 {
        self.mass_above(x - self.mean)
    }

    fn quantile(&self, p: f64) -> f64 {
        self.mean - self.offset_below(p)
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.mean + self.offset_below(p)
    }

    fn mean(&self) -> Option<f64> {
        Some(self.mean)
    }

    fn variance(&self) -> Option<f64> {
        Some(
            integrate(
                |offset| 4.0 * offset * self.mass_above(offset),
                &[0.0, self.scale(), PI],
                1e-12,
            )
            .value,
        )
    }

    fn mode(&self) -> Option<f64> {
        (self.concentration > 0.0).then_some(self.mean)
    }

    fn support(&self) -> (f64, f64) {
        (self.mean - PI, self.mean + PI)
    }

    fn circle(&self) -> Option<Circle> {
        let moment = [self.mean.cos(), self.mean.sin()].map(|part| self.concentration * part);
        Some(Circle { turn: TAU, moment })
    }
}
