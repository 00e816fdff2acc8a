//! The Student-t distribution.

use rand::Rng;
use serde::Serialize;

use super::{Univariate, draw};
use crate::special::{ln_beta, student_t_cdf, student_t_quantile};
use crate::{Result, require};

/// The Student-t distribution, with density ∝ (1 + z²/df)^(−(df + 1)/2) at z = (x − location) / scale.
///
/// ```
/// use bda_core::{Univariate, distribution::StudentT};
///
/// let error = StudentT::new(10.0, 0.0, 1.0)?;
/// assert!((error.quantile(0.975) - 2.228).abs() < 1e-3);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct StudentT {
    df: f64,
    location: f64,
    scale: f64,
    #[serde(skip)]
    ln_peak: f64,
}

parameters!(StudentT {
    /// The degrees of freedom.
    df: f64,
    /// The centre.
    location: f64,
    /// The scale, which is less than the standard deviation.
    scale: f64,
});

impl StudentT {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless all are finite, and `df` and `scale` are positive.
    pub fn new(df: f64, location: f64, scale: f64) -> Result<Self> {
        require::positive("df", df)?;
        require::finite("location", location)?;
        require::positive("scale", scale)?;
        let ln_peak = -ln_beta((0.5 * df).max(f64::from_bits(1)), 0.5) - 0.5 * df.ln() - scale.ln();
        Ok(Self { df, location, scale, ln_peak })
    }

    fn standardize(&self, x: f64) -> f64 {
        (x - self.location) / self.scale
    }
}

impl Univariate for StudentT {
    fn ln_pdf(&self, x: f64) -> f64 {
        let reduced = self.standardize(x).abs() / self.df.sqrt();
        let ln_base =
            if reduced < 1e100 { (reduced * reduced).ln_1p() } else { 2.0 * reduced.ln() };
        self.ln_peak - 0.5 * (self.df + 1.0) * ln_base
    }

    fn cdf(&self, x: f64) -> f64 {
        student_t_cdf(self.df, self.standardize(x))
    }

    fn sf(&self, x: f64) -> f64 {
        student_t_cdf(self.df, -self.standardize(x))
    }

    fn quantile(&self, p: f64) -> f64 {
        self.location + self.scale * student_t_quantile(self.df, p)
    }

    fn upper_quantile(&self, p: f64) -> f64 {
        self.location - self.scale * student_t_quantile(self.df, p)
    }

    fn mean(&self) -> Option<f64> {
        (self.df > 1.0).then_some(self.location)
    }

    fn variance(&self) -> Option<f64> {
        self.sd().map(|sd| sd * sd)
    }

    fn sd(&self) -> Option<f64> {
        (self.df > 2.0).then(|| self.scale * (self.df / (self.df - 2.0)).sqrt())
    }

    fn mode(&self) -> Option<f64> {
        Some(self.location)
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.location + self.scale * (draw::normal(rng) * draw::t_factor(rng, self.df))
    }
}
