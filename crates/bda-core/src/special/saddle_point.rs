//! Log-densities in Loader's saddle-point form.
//!
//! A sum of ln Γ terms cancels to a few digits at large shapes. Here the large parts cancel on
//! paper, leaving Stirling errors and deviances, which are small and accurate.

use super::elementary::{ln_ratio, x_ln_1p_y, x_ln_y};
use super::gamma::{LARGE, LN_SQRT_TAU, ln_beta, ln_factorial, ln_gamma, stirling_error};

/// x ln(x / mean) + mean − x, which is half a Poisson deviance. It is accurate when x ≈ mean.
#[doc(hidden)]
pub fn deviance(x: f64, mean: f64) -> f64 {
    deviance_with_excess(x, mean, x - mean)
}

/// [`deviance`], for a caller who knows x − mean better than the rounded mean tells it.
#[inline]
fn deviance_with_excess(x: f64, mean: f64, excess: f64) -> f64 {
    let ratio = 0.5 * excess / (0.5 * x + 0.5 * mean);
    if ratio.abs() < 0.25 {
        // ln(x / mean) = 2 artanh(ratio), whose first term cancels against the excess.
        let square = ratio * ratio;
        let terms = if square < 2e-3 { 6 } else { ARTANH_SERIES.len() };
        let rest = ARTANH_SERIES[..terms].iter().rev().fold(0.0, |sum, term| sum * square + term);
        ratio * (excess + x * (square * rest))
    } else if x == 0.0 || mean == f64::INFINITY {
        mean
    } else {
        x * ln_ratio(x, mean) - excess
    }
}

/// 2/3, 2/5, 2/7, …
const ARTANH_SERIES: [f64; 13] = {
    let mut series = [0.0; 13];
    let mut index = 0;
    while index < series.len() {
        series[index] = 2.0 / (2 * index + 3) as f64;
        index += 1;
    }
    series
};

/// The Poisson log-probability of `count`, which may be any real number from 0 up.
#[doc(hidden)]
pub fn ln_poisson(count: f64, mean: f64) -> f64 {
    if mean == f64::INFINITY {
        return f64::NEG_INFINITY;
    }
    if count < LARGE {
        return x_ln_y(count, mean) - mean - ln_factorial(count);
    }
    -deviance(count, mean) - stirling_error(count) - 0.5 * count.ln() - LN_SQRT_TAU
}

/// ln(yᵃ e⁻ʸ / Γ(a)) at y = rate × x: the log-density of ln X for a gamma variable X.
pub fn ln_gamma_kernel(shape: f64, rate: f64, x: f64) -> f64 {
    GammaKernel::new(shape).at(rate, x)
}

/// [`ln_gamma_kernel`], with the part that depends only on the shape worked out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct GammaKernel {
    pub(crate) shape: f64,
    /// −ln Γ(shape) for a small shape, and otherwise the kernel's peak.
    constant: f64,
}

impl GammaKernel {
    pub(crate) fn new(shape: f64) -> Self {
        let constant = if shape < LARGE {
            -ln_gamma(shape)
        } else {
            0.5 * shape.ln() - LN_SQRT_TAU - stirling_error(shape)
        };
        Self { shape, constant }
    }

    pub(super) fn is_valid(&self) -> bool {
        self.constant.is_finite()
    }

    #[inline]
    pub(crate) fn at(&self, rate: f64, x: f64) -> f64 {
        let scaled = rate * x;
        if scaled == f64::INFINITY {
            f64::NEG_INFINITY
        } else if self.shape >= LARGE {
            self.constant - self.deviance(rate, x)
        } else {
            let ln_scaled = if scaled.is_normal() { scaled.ln() } else { rate.ln() + x.ln() };
            self.shape * ln_scaled - scaled + self.constant
        }
    }

    /// How far the kernel lies below its peak.
    #[inline]
    pub(super) fn deviance(&self, rate: f64, x: f64) -> f64 {
        let (shape, scaled) = (self.shape, rate * x);
        if scaled.is_normal() {
            deviance_with_excess(shape, scaled, rate.mul_add(-x, shape))
        } else {
            shape * (shape.ln() - rate.ln() - x.ln() - 1.0)
        }
    }
}

/// The binomial log-probability of so many successes and failures, which may be real numbers.
#[doc(hidden)]
pub fn ln_binomial(successes: f64, failures: f64, p: f64) -> f64 {
    if successes == 0.0 || failures == 0.0 {
        return x_ln_y(successes, p) + x_ln_1p_y(failures, -p);
    }
    ln_beta_kernel(successes, failures, p) - ln_harmonic(successes, failures)
}

/// ln(xᵃ (1 − x)ᵇ / B(a, b)): the log-density of logit X for a beta variable X.
pub fn ln_beta_kernel(a: f64, b: f64, x: f64) -> f64 {
    BetaKernel::new(a, b).at(x)
}

/// [`ln_beta_kernel`], with the part that depends only on the shapes worked out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct BetaKernel {
    pub(crate) a: f64,
    pub(crate) b: f64,
    /// −ln B(a, b) if a shape is small, and otherwise the kernel's peak.
    constant: f64,
}

impl BetaKernel {
    pub(crate) fn new(a: f64, b: f64) -> Self {
        if a.min(b) < LARGE {
            return Self { a, b, constant: -ln_beta(a, b) };
        }
        let correction = stirling_error(a + b) - stirling_error(a) - stirling_error(b);
        Self { a, b, constant: correction + 0.5 * ln_harmonic(a, b) - LN_SQRT_TAU }
    }

    pub(super) fn is_valid(&self) -> bool {
        self.constant.is_finite() && self.a.is_finite() && self.b.is_finite()
    }

    /// The kernel of 1 − X.
    pub(super) fn mirrored(&self) -> Self {
        Self { a: self.b, b: self.a, ..*self }
    }

    #[inline]
    pub(crate) fn at(&self, x: f64) -> f64 {
        let Self { a, b, constant } = *self;
        if a.min(b) < LARGE {
            return a * x.ln() + b * (-x).ln_1p() + constant;
        }
        let (excess, rest) = (beta_excess(a, b, x), 1.0 - x);
        constant
            - deviance_with_excess(a, a * x + b * x, excess)
            - deviance_with_excess(b, a * rest + b * rest, -excess)
    }

    /// The log-density of X itself, from 0 to 1.
    #[inline]
    pub(crate) fn ln_pdf(&self, x: f64) -> f64 {
        let Self { a, b, constant } = *self;
        if a.min(b) < LARGE || x == 0.0 || x == 1.0 {
            return x_ln_y(a - 1.0, x) + x_ln_1p_y(b - 1.0, -x) + constant;
        }
        self.at(x) - (x * (1.0 - x)).ln()
    }
}

/// a − (a + b) x, with neither the sum nor the product rounded.
#[inline]
pub(super) fn beta_excess(a: f64, b: f64, x: f64) -> f64 {
    let total = a + b;
    if total == f64::INFINITY {
        return a * (1.0 - x) - b * x;
    }
    let lost = a.min(b) - (total - a.max(b));
    total.mul_add(-x, a) - lost * x
}

/// ln(ab / (a + b)).
fn ln_harmonic(a: f64, b: f64) -> f64 {
    let (small, large) = (a.min(b), a.max(b));
    (small / (1.0 + small / large)).ln()
}

/// The beta-binomial log-probability of so many successes and failures, which may be real numbers.
#[doc(hidden)]
pub fn ln_beta_binomial(successes: f64, failures: f64, a: f64, b: f64) -> f64 {
    let (a_after, b_after) = (a + successes, b + failures);
    if a_after > b_after {
        return ln_beta_binomial(failures, successes, b, a);
    }
    // Evidence = likelihood × prior / posterior at any p, and nothing cancels at the posterior mean.
    let odds = a_after / b_after;
    let p = (odds / (1.0 + odds)).max(f64::MIN_POSITIVE);
    let update = ln_beta_kernel(a, b, p) - ln_beta_kernel(a_after, b_after, p);
    ln_binomial(successes, failures, p) + update
}
