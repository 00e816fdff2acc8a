//! The beta-binomial distribution.

use rand::Rng;
use serde::Serialize;

use super::beta::share;
use super::domain::{impossible, is_count};
use super::{Beta, Univariate, draw};
use crate::numeric::integrate;
use crate::special::{beta_cdf, beta_sf, ln_beta_binomial, ln_beta_kernel, ln_ratio, logistic};
use crate::{Result, require};

/// A tail of more terms than this is integrated, which takes the same time for any number of trials.
const LONGEST_SUM: f64 = 20_000.0;
/// The recurrence between terms restarts from an exact one this often, before its errors build up.
const RUN: usize = 128;

/// The number of successes in trials that share one beta(a, b) probability of success.
///
/// P(k) = C(n, k) B(a + k, b + n − k) / B(a, b), for n trials.
///
/// ```
/// use bda_core::{Univariate, distribution::BetaBinomial};
///
/// let successes = BetaBinomial::new(9, 1.0, 1.0)?;
/// assert!((successes.pdf(4.0) - 0.1).abs() < 1e-14);
/// # Ok::<(), bda_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct BetaBinomial {
    trials: u64,
    a: f64,
    b: f64,
}

parameters!(BetaBinomial {
    /// The number of trials.
    trials: u64,
    /// The shape that counts successes.
    a: f64,
    /// The shape that counts failures.
    b: f64,
});

impl BetaBinomial {
    /// The distribution with these parameters.
    ///
    /// # Errors
    /// Unless `a` and `b` are positive and finite, and `trials` is at most 2⁵³.
    pub fn new(trials: u64, a: f64, b: f64) -> Result<Self> {
        Ok(Self {
            trials: require::exact_count("trials", trials)?,
            a: require::positive("a", a)?,
            b: require::positive("b", b)?,
        })
    }

    /// P(X ≤ x) and P(X > x). The smaller is computed, and the other is its complement.
    fn tails(&self, x: f64) -> (f64, f64) {
        let (k, n) = (x.floor(), self.trials as f64);
        if !(0.0..n).contains(&k) {
            return if k.is_nan() { (k, k) } else { (f64::from(k >= n), f64::from(k < n)) };
        }
        let failures = Self { a: self.b, b: self.a, ..*self };
        let lower = || {
            let mass = self.lower_tail(k);
            (mass, 1.0 - mass)
        };
        let upper = || {
            let mass = failures.lower_tail(n - k - 1.0);
            (1.0 - mass, mass)
        };
        // The tail away from the mean is the smaller, unless the distribution is very skewed.
        if k < n * share(self.a, self.b) {
            Some(lower()).filter(|tails| tails.0 < 0.9).unwrap_or_else(upper)
        } else {
            Some(upper()).filter(|tails| tails.1 < 0.9).unwrap_or_else(lower)
        }
    }

    fn lower_tail(&self, k: f64) -> f64 {
        (if k <= LONGEST_SUM { self.sum_down_from(k) } else { self.integrate_up_to(k) }).min(1.0)
    }

    fn sum_down_from(&self, k: f64) -> f64 {
        let (n, Self { a, b, .. }) = (self.trials as f64, *self);
        let mut sum = 0.0;
        for top in (0..=k as usize).rev().step_by(RUN) {
            let mut term = self.pdf(top as f64);
            let mut run = term;
            for count in (top.saturating_sub(RUN - 1)..top).rev().map(|count| count as f64) {
                term *= (count + 1.0) * (n - count - 1.0 + b) / ((n - count) * (count + a));
                // A ratio of extreme shapes can leave the range although the term does not.
                if !term.is_normal() {
                    term = self.pdf(count);
                }
                run += term;
            }
            sum += run;
            // With a ≥ 1, terms that have begun to fall go on falling.
            if a >= 1.0 && term * (top as f64) <= 1e-18 * sum {
                break;
            }
        }
        sum
    }

    /// X ≤ k when the probability of success is below the (k + 1)-th smallest of n uniform draws.
    /// That is one beta variable below another, which is integrated over the narrower one's logit.
    fn integrate_up_to(&self, k: f64) -> f64 {
        let (mut below, mut above) = ((self.a, self.b), (k + 1.0, self.trials as f64 - k));
        let variance = |(a, b): (f64, f64)| 1.0 / a + 1.0 / b;
        if variance(below) < variance(above) {
            (below, above) = ((above.1, above.0), (below.1, below.0));
        }
        let integrand = |logit: f64| {
            let nearer_end = logistic(-logit.abs());
            if logit < 0.0 {
                ln_beta_kernel(above.0, above.1, nearer_end).exp()
                    * beta_cdf(below.0, below.1, nearer_end)
            } else {
                ln_beta_kernel(above.1, above.0, nearer_end).exp()
                    * beta_sf(below.1, below.0, nearer_end)
            }
        };
        let own_centre = ln_ratio(above.0, above.1);
        let pull = (ln_ratio(below.0, below.1) - own_centre).max(0.0);
        let centre = own_centre + pull / (1.0 + variance(below) / variance(above));
        let breaks = [-60.0, -20.0, -8.0, -3.0, 0.0, 3.0, 8.0, 20.0, 60.0]
            .map(|z| centre + z * variance(above).sqrt());
        integrate(integrand, &breaks, 1e-9).value
    }
}

impl Univariate for BetaBinomial {
    fn ln_pdf(&self, x: f64) -> f64 {
        let n = self.trials as f64;
        if is_count(x, n) {
            ln_beta_binomial(x, n - x, self.a, self.b).min(0.0)
        } else {
            impossible(x)
        }
    }

    fn cdf(&self, x: f64) -> f64 {
        self.tails(x).0
    }

    fn sf(&self, x: f64) -> f64 {
        self.tails(x).1
    }

    fn mean(&self) -> Option<f64> {
        Some(self.trials as f64 * share(self.a, self.b))
    }

    fn variance(&self) -> Option<f64> {
        let (n, Self { a, b, .. }) = (self.trials as f64, *self);
        Some(n * share(a, b) * share(b, a) * (1.0 + (n - 1.0) / (a + b + 1.0)).max(0.0))
    }

    fn mode(&self) -> Option<f64> {
        let Self { a, b, .. } = *self;
        if a > 1.0 && b > 1.0 {
            return self.turning_points().pop();
        }
        (a != b).then_some(if a < b { 0.0 } else { self.trials as f64 })
    }

    fn turning_points(&self) -> Vec<f64> {
        let (n, Self { a, b, .. }) = (self.trials as f64, *self);
        let turn = ((n + 1.0) * share((a - 1.0).abs(), (b - 1.0).abs())).floor().min(n);
        if (a - 1.0) * (b - 1.0) > 0.0 { vec![turn] } else { Vec::new() }
    }

    fn support(&self) -> (f64, f64) {
        (0.0, self.trials as f64)
    }

    fn is_discrete(&self) -> bool {
        true
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        let p = Beta::new(self.a, self.b).map_or(0.0, |beta| beta.draw(rng));
        draw::binomial(rng, self.trials, p) as f64
    }
}
