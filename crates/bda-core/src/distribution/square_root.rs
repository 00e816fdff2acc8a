//! The square root of a random variable.

use rand::Rng;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::domain::impossible;
use super::{Univariate, turning_points};
use crate::numeric::integrate;
use crate::special::normal_cdf;
use crate::{Result, require};

/// The distribution of √X: that of a standard deviation, given that of the variance X.
///
/// Its density at x is 2x times that of X at x².
///
/// ```
/// use bda_core::{Univariate, distribution::{InverseGamma, SquareRoot}};
///
/// let sd = SquareRoot::new(InverseGamma::new(3.0, 8.0)?)?;
/// assert_eq!(sd.cdf(2.0), sd.square().cdf(4.0));
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SquareRoot<D> {
    square: D,
}

impl<D: Univariate> SquareRoot<D> {
    /// The distribution of the root of `square`.
    ///
    /// # Errors
    /// If `square` can be negative, or is a count that can take several values.
    pub fn new(square: D) -> Result<Self> {
        let (lower, upper) = square.support();
        require::non_negative("the least value of a square", lower)?;
        let has_density = !square.is_discrete() || lower == upper;
        require::that(has_density, "the greatest value of a count", upper, "its only one")?;
        Ok(Self { square })
    }

    /// The distribution of the square.
    pub fn square(&self) -> &D {
        &self.square
    }

    /// Quantiles from far in one tail to far in the other.
    fn grid(&self) -> Vec<f64> {
        let tails = (0..=14).map(|step| normal_cdf(-0.5 * f64::from(step)));
        let mut grid = tails.flat_map(|p| [self.quantile(p), self.upper_quantile(p)]).collect();
        turning_points::tidy(&mut grid);
        grid
    }

    /// E[(√X − median)^power], or `None` if the tail is too heavy for it.
    fn moment_about_median(&self, power: i32) -> Option<f64> {
        let (lower, upper) = self.support();
        if lower == upper {
            return Some(0.0);
        }
        // With P(√X > x) ∝ x^(−index) far out, the moments below the index exist.
        let (far, farther) = (self.upper_quantile(1e-20), self.upper_quantile(1e-30));
        let index = 1e10_f64.ln() / (farther / far).ln();
        let excess = index - f64::from(power);
        if excess.is_nan() || excess < 1e-6 {
            return None;
        }
        let median = self.median();
        let mut breaks = self.grid();
        breaks.extend([lower, far, farther]);
        turning_points::tidy(&mut breaks);
        // By parts, on a log scale: the tails are bounded where a density need not be.
        let integrand = |ln_ratio: f64| {
            let x = median * ln_ratio.exp();
            let tail = if ln_ratio < 0.0 { -self.cdf(x) } else { self.sf(x) };
            tail * x * f64::from(power) * (x - median).powi(power - 1)
        };
        breaks.iter_mut().for_each(|x| *x = (*x / median).ln());
        let beyond = 1e-30 * f64::from(power) * (farther - median).powi(power) / excess;
        Some(integrate(integrand, &breaks, 1e-10).value + beyond)
    }
}

impl<D: Univariate> Univariate for SquareRoot<D> {
    fn ln_pdf(&self, x: f64) -> f64 {
        if !(0.0..f64::INFINITY).contains(&x) {
            return impossible(x);
        }
        // At 0 the product may be ∞ × 0, whose limit a nearby point shows.
        let x = if x == 0.0 { f64::MIN_POSITIVE.sqrt() } else { x };
        self.square.ln_pdf(x * x) + x.ln() + std::f64::consts::LN_2
    }

    fn cdf(&self, x: f64) -> f64 {
        self.square.cdf(x * x.abs())
    }

    fn sf(&self, x: f64) -> f64 {
        self.square.sf(x * x.abs())
    }

    fn quantile(&self, p: f64) -> f64 {
        self.square.quantile(p).sqrt()
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.square.upper_quantile(p).sqrt()
    }

    fn mean(&self) -> Option<f64> {
        Some(self.median() + self.moment_about_median(1)?)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.moment_about_median(2)? - self.moment_about_median(1)?.powi(2))
    }

    fn mode(&self) -> Option<f64> {
        turning_points::highest_point(self)
    }

    fn turning_points(&self) -> Vec<f64> {
        let mut grid = self.grid();
        grid.extend(self.square.turning_points().into_iter().map(f64::sqrt));
        turning_points::find_turning_points(self, grid)
    }

    fn atoms(&self) -> Vec<f64> {
        self.square.atoms().into_iter().map(f64::sqrt).collect()
    }

    fn support(&self) -> (f64, f64) {
        let (lower, upper) = self.square.support();
        (lower.sqrt(), upper.sqrt())
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.square.draw(rng).sqrt()
    }
}

sample_through_draw!(SquareRoot<D>);

impl<'de, D: Univariate + Deserialize<'de>> Deserialize<'de> for SquareRoot<D> {
    fn deserialize<F: Deserializer<'de>>(from: F) -> Result<Self, F::Error> {
        #[derive(Deserialize)]
        struct Fields<D> {
            square: D,
        }
        Self::new(Fields::deserialize(from)?.square).map_err(de::Error::custom)
    }
}
