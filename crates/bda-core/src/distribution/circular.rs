//! Distributions of angles, on one turn of the circle.

use rand::Rng;

use super::Univariate;
use crate::numeric::integrate;
use crate::{Error, Result};

/// The circle on which a distribution of angles lies.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Circle {
    /// The angle of a full turn: 2π or 360.
    pub turn: f64,
    /// The expected cosine and sine of the angle: its first trigonometric moment.
    pub moment: [f64; 2],
}

impl Circle {
    /// The same direction as `angle`, within half a turn of `centre`.
    pub fn wrap(&self, angle: f64, centre: f64) -> f64 {
        angle - self.turn * ((angle - centre) / self.turn).round()
    }

    /// The mean direction, within half a turn of 0.
    pub fn mean_direction(&self) -> f64 {
        self.moment[1].atan2(self.moment[0]) * (self.turn / std::f64::consts::TAU)
    }
}

/// A distribution of angles, with the circle cut open half a turn from a centre.
///
/// Each part of a mixture of angles has a turn of its own, about its own mean. This puts them all on
/// one, so that tails and quantiles have a meaning. Its mean is the mean direction.
///
/// ```
/// use bda_core::Univariate;
/// use bda_core::distribution::{Circular, Mixture, VonMises};
///
/// // Two headings on either side of due south.
/// let both = Mixture::new([0.5, 0.5], vec![VonMises::new(3.0, 50.0)?, VonMises::new(-3.0, 50.0)?])?;
/// let heading = Circular::new(both)?;
/// assert!(heading.quantile(0.975) - heading.quantile(0.025) < 1.0);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Circular<D> {
    angles: D,
    circle: Circle,
    centre: f64,
}

impl<D: Univariate> Circular<D> {
    /// The turn that is centred on the mean direction of `angles`.
    ///
    /// # Errors
    /// Unless they have a [`circle`](Univariate::circle).
    pub fn new(angles: D) -> Result<Self> {
        let not_angles = || Error::Invalid("the distribution is not one of angles".into());
        let circle = angles.circle().ok_or_else(not_angles)?;
        Ok(Self { angles, circle, centre: circle.mean_direction() })
    }

    /// The turn that is centred on 0.
    #[must_use]
    #[doc(hidden)]
    pub fn about_zero(self) -> Self {
        Self { centre: 0.0, ..self }
    }

    /// The same direction as `angle`, on this turn.
    pub fn wrap(&self, angle: f64) -> f64 {
        self.circle.wrap(angle, self.centre)
    }

    /// The probability of the arc from `from` up to `to`, over every turn that the parts lie on.
    fn arc(&self, from: f64, to: f64) -> f64 {
        let ((lower, upper), turn) = (self.angles.support(), self.circle.turn);
        let turns = ((lower - to) / turn).ceil() as i64..=((upper - from) / turn).floor() as i64;
        let mass = |turns: i64| {
            let [from, to] = [from, to].map(|end| end + turns as f64 * turn);
            match self.angles.cdf(from) {
                below @ ..0.5 => self.angles.cdf(to) - below,
                _ => self.angles.sf(from) - self.angles.sf(to),
            }
        };
        turns.map(mass).sum::<f64>().clamp(0.0, 1.0)
    }
}

impl<D: Univariate> Univariate for Circular<D> {
    fn ln_pdf(&self, x: f64) -> f64 {
        self.angles.ln_pdf(x)
    }

    fn cdf(&self, x: f64) -> f64 {
        let (lower, upper) = self.support();
        if x.is_nan() { x } else { self.arc(lower, x.clamp(lower, upper)) }
    }

    fn sf(&self, x: f64) -> f64 {
        let (lower, upper) = self.support();
        if x.is_nan() { x } else { self.arc(x.clamp(lower, upper), upper) }
    }

    fn mean(&self) -> Option<f64> {
        Some(self.wrap(self.circle.mean_direction()))
    }

    fn variance(&self) -> Option<f64> {
        let ((lower, upper), mean) = (self.support(), self.mean()?);
        // Breaks that close in on each peak, so that none is too narrow to be seen.
        let mut breaks = vec![lower, upper];
        for peak in self.turning_points() {
            let width = self.pdf(peak).recip();
            breaks.extend([-8.0, -2.0, 0.0, 2.0, 8.0].map(|widths| peak + widths * width));
        }
        breaks.retain(|x| (lower..=upper).contains(x));
        breaks.sort_by(f64::total_cmp);
        breaks.dedup();
        let square = |x: f64| (self.circle.wrap(x, mean) - mean).powi(2) * self.pdf(x);
        Some(integrate(square, &breaks, 1e-10).value)
    }

    fn mode(&self) -> Option<f64> {
        self.angles.mode().map(|mode| self.wrap(mode))
    }

    fn turning_points(&self) -> Vec<f64> {
        let (lower, upper) = self.angles.support();
        let points = self.angles.turning_points().into_iter().chain([lower, upper]);
        let mut points: Vec<_> = points.map(|x| self.wrap(x)).collect();
        points.retain(|x| (x - self.centre).abs() < (0.5 - 1e-9) * self.circle.turn);
        points.sort_by(f64::total_cmp);
        points.dedup();
        points
    }

    fn support(&self) -> (f64, f64) {
        (self.centre - 0.5 * self.circle.turn, self.centre + 0.5 * self.circle.turn)
    }

    fn circle(&self) -> Option<Circle> {
        Some(self.circle)
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.wrap(self.angles.draw(rng))
    }
}
