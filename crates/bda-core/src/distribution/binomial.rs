//! The binomial distribution.

use rand::Rng;
use serde::Serialize;

use super::domain::{impossible, is_count};
use super::{Univariate, draw};
use crate::special::{beta_cdf, beta_sf, ln_binomial};
use crate::{Result, require};

/// The number of successes in independent trials that each succeed with probability p.
///
/// P(k) = C(n, k) pᵏ (1 − p)ⁿ⁻ᵏ, for n trials.
///
/// ```
/// use bda_core::{Univariate, distribution::Binomial};
///
/// let heads = Binomial::new(4, 0.5)?;
/// assert!((heads.pdf(2.0) - 0.375).abs() < 1e-14);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Binomial {
    trials: u64,
    p: f64,
}

parameters!(Binomial {
    /// The number of trials.
    trials: u64,
    /// The probability of success in each.
    p: f64,
});

impl Binomial {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless `p` is from 0 to 1 and `trials` is at most 2⁵³.
    pub fn new(trials: u64, p: f64) -> Result<Self> {
        Ok(Self {
            trials: require::exact_count("trials", trials)?,
            p: require::probability("p", p)?,
        })
    }
}

impl Univariate for Binomial {
    fn ln_pdf(&self, x: f64) -> f64 {
        let n = self.trials as f64;
        if is_count(x, n) { ln_binomial(x, n - x, self.p) } else { impossible(x) }
    }

    fn cdf(&self, x: f64) -> f64 {
        let (k, n) = (x.floor(), self.trials as f64);
        if k < 0.0 {
            0.0
        } else if k >= n {
            1.0
        } else {
            beta_sf(k + 1.0, n - k, self.p)
        }
    }

    fn sf(&self, x: f64) -> f64 {
        let (k, n) = (x.floor(), self.trials as f64);
        if k < 0.0 {
            1.0
        } else if k >= n {
            0.0
        } else {
            beta_cdf(k + 1.0, n - k, self.p)
        }
    }

    fn mean(&self) -> Option<f64> {
        Some(self.trials as f64 * self.p)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.trials as f64 * self.p * (1.0 - self.p))
    }

    fn mode(&self) -> Option<f64> {
        let n = self.trials as f64;
        Some(((n + 1.0) * self.p).floor().min(n))
    }

    fn support(&self) -> (f64, f64) {
        let n = self.trials as f64;
        (n * self.p.floor(), n * self.p.ceil())
    }

    fn largest_count(&self) -> f64 {
        self.trials as f64
    }

    fn is_discrete(&self) -> bool {
        true
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        draw::binomial(rng, self.trials, self.p) as f64
    }
}
