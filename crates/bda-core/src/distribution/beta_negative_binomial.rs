//! The beta negative binomial distribution.

use rand::Rng;
use serde::Serialize;

use super::domain::{impossible, is_count};
use super::{BetaBinomial, Univariate, draw};
use crate::special::ln_beta_binomial;
use crate::{Result, require};

/// The most trials that are counted exactly.
const MOST_TRIALS: u64 = 1 << 53;

/// The failures before so many successes, in trials that share one beta(a, b) probability.
///
/// P(k) = C(k + r − 1, k) B(a + r, b + k) / B(a, b), for r successes. Its tail is a power law.
///
/// ```
/// use bda_core::{Univariate, distribution::BetaNegativeBinomial};
///
/// let failures = BetaNegativeBinomial::new(1, 3.0, 1.0)?;
/// assert!((failures.pdf(0.0) - 0.75).abs() < 1e-14);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct BetaNegativeBinomial {
    successes: u64,
    a: f64,
    b: f64,
}

parameters!(BetaNegativeBinomial {
    /// The number of successes to wait for.
    successes: u64,
    /// The shape that counts successes.
    a: f64,
    /// The shape that counts failures.
    b: f64,
});

impl BetaNegativeBinomial {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless all three are positive and finite, and `successes` is below 2⁵².
    pub fn new(successes: u64, a: f64, b: f64) -> Result<Self> {
        let is_countable = (1..MOST_TRIALS / 2).contains(&successes);
        require::that(is_countable, "successes", successes as f64, "above 0 and below 2^52")?;
        Ok(Self { successes, a: require::positive("a", a)?, b: require::positive("b", b)? })
    }

    fn parameters(&self) -> (f64, f64, f64) {
        (self.successes as f64, self.a, self.b)
    }

    /// P(X ≤ x) and P(X > x). There are at most x failures if that many more trials hold enough successes.
    fn tails(&self, x: f64) -> (f64, f64) {
        let (successes, a, b) = self.parameters();
        if x.is_nan() || x < 0.0 {
            return if x.is_nan() { (x, x) } else { (0.0, 1.0) };
        }
        let trials = successes + x.floor();
        let counted = trials.min(MOST_TRIALS as f64);
        let Ok(within) = BetaBinomial::new(counted as u64, a, b) else {
            return (f64::NAN, f64::NAN);
        };
        if trials == counted {
            return (within.sf(successes - 1.0), within.cdf(successes - 1.0));
        }
        // That far out, the tail is a power law.
        let above = within.cdf(successes - 1.0) * (counted / trials).powf(a);
        (1.0 - above, above)
    }
}

impl Univariate for BetaNegativeBinomial {
    fn ln_pdf(&self, x: f64) -> f64 {
        let (successes, a, b) = self.parameters();
        if is_count(x, f64::MAX) {
            return ln_beta_binomial(successes, x, a, b) - (x / successes).ln_1p();
        }
        impossible(x)
    }

    fn cdf(&self, x: f64) -> f64 {
        self.tails(x).0
    }

    fn sf(&self, x: f64) -> f64 {
        self.tails(x).1
    }

    fn mean(&self) -> Option<f64> {
        let (successes, a, b) = self.parameters();
        (a > 1.0).then(|| successes * b / (a - 1.0))
    }

    fn variance(&self) -> Option<f64> {
        let (successes, a, b) = self.parameters();
        let inflation = (successes + a - 1.0) / (a - 1.0) * ((a + b - 1.0) / (a - 2.0));
        self.mean().filter(|_| a > 2.0).map(|mean| mean * inflation)
    }

    fn mode(&self) -> Option<f64> {
        let (successes, a, b) = self.parameters();
        Some(((successes - 1.0) * (b - 1.0) / (a + 1.0)).floor().max(0.0))
    }

    fn support(&self) -> (f64, f64) {
        (0.0, f64::INFINITY)
    }

    fn is_discrete(&self) -> bool {
        true
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        let (successes, a, b) = self.parameters();
        let ln_odds_against = draw::ln_gamma(rng, b) - draw::ln_gamma(rng, a);
        let rate = draw::gamma(rng, successes) * ln_odds_against.exp();
        draw::poisson(rng, rate.min(f64::MAX))
    }
}
