//! The error function and the standard normal distribution.

use ::special::Error as _;

/// The error function.
pub fn erf(x: f64) -> f64 {
    x.error()
}

/// 1 − erf x, accurate for large x.
pub fn erfc(x: f64) -> f64 {
    x.compl_error()
}

/// P(Z ≤ z) for a standard normal Z.
pub fn normal_cdf(z: f64) -> f64 {
    0.5 * erfc(-z * std::f64::consts::FRAC_1_SQRT_2)
}

/// ln P(Z ≤ z), which stays in range far into the lower tail.
pub fn ln_normal_cdf(z: f64) -> f64 {
    xsf::log_ndtr(z)
}

/// The inverse of [`normal_cdf`].
pub fn normal_quantile(p: f64) -> f64 {
    xsf::ndtri(p)
}
