//! The negative binomial distribution.

use rand::Rng;
use serde::Serialize;

use super::beta::share;
use super::domain::{impossible, is_count};
use super::{Univariate, draw};
use crate::special::{beta_cdf, beta_sf, ln_binomial, ln_ratio};
use crate::{Result, require};

/// The number of failures before the r-th success, in trials that succeed with probability p.
///
/// r may be any positive number: this is also a Poisson count whose rate is gamma distributed.
///
/// P(k) = Γ(k + r) / (k! Γ(r)) · pʳ (1 − p)ᵏ.
///
/// ```
/// use bda_core::{Univariate, distribution::NegativeBinomial};
///
/// let visits = NegativeBinomial::from_mean(1.0, 6.0)?;
/// assert!((visits.variance().unwrap() - 42.0).abs() < 1e-12);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Serialize)]
pub struct NegativeBinomial {
    r: f64,
    p: f64,
    /// 1 − p. Whichever of the two is smaller is the one to compute with.
    #[serde(skip)]
    q: f64,
}

/// `q` only adds digits, and is not stored.
impl PartialEq for NegativeBinomial {
    fn eq(&self, other: &Self) -> bool {
        (self.r, self.p) == (other.r, other.p)
    }
}

parameters!(NegativeBinomial {
    /// The number of successes to wait for.
    r: f64,
    /// The probability of success.
    p: f64,
});

impl NegativeBinomial {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless `r` is positive and finite, and `p` is above 0 and at most 1.
    pub fn new(r: f64, p: f64) -> Result<Self> {
        require::positive("r", r)?;
        require::that(p > 0.0 && p <= 1.0, "p", p, "above 0 and at most 1")?;
        Ok(Self { r, p, q: 1.0 - p })
    }

    /// The distribution with this mean. It stays accurate where p is too near 1 to tell from it.
    ///
    /// # Errors
    /// Unless both are finite, `r` is positive and `mean` is 0 or more.
    pub fn from_mean(r: f64, mean: f64) -> Result<Self> {
        require::non_negative("mean", mean)?;
        Ok(Self { q: share(mean, r), ..Self::new(r, share(r, mean))? })
    }
}

impl Univariate for NegativeBinomial {
    fn ln_pdf(&self, x: f64) -> f64 {
        if !is_count(x, f64::MAX) {
            return impossible(x);
        }
        let Self { r, p, q } = *self;
        let in_any_order = if p <= q { ln_binomial(r, x, p) } else { ln_binomial(x, r, q) };
        in_any_order + ln_ratio(r, r + x)
    }

    fn cdf(&self, x: f64) -> f64 {
        match x {
            ..0.0 => 0.0,
            f64::INFINITY => 1.0,
            _ if self.p <= self.q => beta_cdf(self.r, x.floor() + 1.0, self.p),
            _ => beta_sf(x.floor() + 1.0, self.r, self.q),
        }
    }

    fn sf(&self, x: f64) -> f64 {
        match x {
            ..0.0 => 1.0,
            f64::INFINITY => 0.0,
            _ if self.p <= self.q => beta_sf(self.r, x.floor() + 1.0, self.p),
            _ => beta_cdf(x.floor() + 1.0, self.r, self.q),
        }
    }

    fn mean(&self) -> Option<f64> {
        Some(self.r * self.q / self.p)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.r * self.q / self.p / self.p)
    }

    fn sd(&self) -> Option<f64> {
        Some((self.r * self.q).sqrt() / self.p)
    }

    fn mode(&self) -> Option<f64> {
        Some(((self.r - 1.0).max(0.0) * self.q / self.p).floor())
    }

    fn support(&self) -> (f64, f64) {
        (0.0, if self.q == 0.0 { 0.0 } else { f64::INFINITY })
    }

    fn is_discrete(&self) -> bool {
        true
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        let rate = draw::gamma(rng, self.r) * self.q / self.p;
        draw::poisson(rng, rate)
    }
}
