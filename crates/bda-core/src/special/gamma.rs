//! The gamma function and its relatives, for positive arguments.

use std::f64::consts::PI;

use ::special::Gamma;

use super::elementary::ln_ratio;

/// ln √(2π).
pub const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_8;

/// From here up, Stirling's series is good to the last bit.
pub(super) const LARGE: f64 = 10.0;

/// The coefficients of 1/x, 1/x³, … in [`stirling_error`]: B₂ₖ / (2k (2k − 1)), for the Bernoulli
/// numbers B.
pub(crate) const STIRLING_SERIES: [f64; 7] = [
    1.0 / 12.0,
    -1.0 / 360.0,
    1.0 / 1260.0,
    -1.0 / 1680.0,
    1.0 / 1188.0,
    -691.0 / 360_360.0,
    1.0 / 156.0,
];

/// ln Γ(x), for x ≥ 0.
pub fn ln_gamma(x: f64) -> f64 {
    if x >= 0.0 { Gamma::ln_gamma(x).0 } else { f64::NAN }
}

/// The derivative of ln Γ, for x > 0.
pub fn digamma(x: f64) -> f64 {
    if x > 0.0 { x.digamma() } else { f64::NAN }
}

/// The second derivative of ln Γ, for x > 0.
pub fn trigamma(x: f64) -> f64 {
    if x > 0.0 { x.trigamma() } else { f64::NAN }
}

/// ln n!, for real n ≥ 0.
pub fn ln_factorial(n: f64) -> f64 {
    if n >= 0.0 { ln_gamma(n + 1.0) } else { f64::NAN }
}

/// The error of Stirling's formula, ln x! − ln(√(2πx) (x/e)ˣ), for real x > 0.
#[doc(hidden)]
pub fn stirling_error(x: f64) -> f64 {
    if x < LARGE {
        return ln_factorial(x) - (x + 0.5) * x.ln() + x - LN_SQRT_TAU;
    }
    let inverse = 1.0 / x;
    let square = inverse * inverse;
    STIRLING_SERIES.iter().rev().fold(0.0, |sum, term| sum * square + term) * inverse
}

/// ln(Γ(x + n) / Γ(x)), for x > 0 and real n ≥ 0. It keeps its digits when x dwarfs n.
pub fn ln_rising(x: f64, n: f64) -> f64 {
    if n == 0.0 {
        0.0
    } else if x < LARGE {
        ln_gamma(x + n) - ln_gamma(x)
    } else {
        let correction = stirling_error(x + n) - stirling_error(x);
        correction + ((x - 0.5) * (n / x).ln_1p() - n) + n * (x + n).ln()
    }
}

/// ln B(a, b), for positive a and b.
pub fn ln_beta(a: f64, b: f64) -> f64 {
    if !(a > 0.0 && b > 0.0) {
        return f64::NAN;
    }
    let (small, large) = (a.min(b), a.max(b));
    if small < LARGE {
        return ln_gamma(small) - ln_rising(large, small);
    }
    let correction = stirling_error(a) + stirling_error(b) - stirling_error(a + b);
    let ln_growth = (small / large).ln_1p();
    let powers = (small - 0.5) * (ln_ratio(small, large) - ln_growth) - large * ln_growth;
    powers + correction + LN_SQRT_TAU - 0.5 * large.ln()
}

/// The log of the binomial coefficient, for real n ≥ 0. It is −∞ unless 0 ≤ k ≤ n.
pub fn ln_choose(n: f64, k: f64) -> f64 {
    if k < 0.0 || k > n {
        f64::NEG_INFINITY
    } else if k == 0.0 || k == n {
        0.0
    } else {
        -n.ln_1p() - ln_beta(k + 1.0, n - k + 1.0)
    }
}

/// The log of the multivariate gamma function, for x > (dimension − 1) / 2.
pub fn ln_multivariate_gamma(dimension: usize, x: f64) -> f64 {
    let term = |index: usize| 0.5 * index as f64 * PI.ln() + ln_gamma(x - 0.5 * index as f64);
    (0..dimension).map(term).sum()
}
