//! Elementary functions that the plain formula gets wrong at the edges.

/// x ln y, which is 0 when x is, whatever y is.
#[inline]
pub fn x_ln_y(x: f64, y: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x * y.ln() }
}

/// x ln(1 + y), which is 0 when x is, whatever y is.
#[inline]
#[doc(hidden)]
pub fn x_ln_1p_y(x: f64, y: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x * y.ln_1p() }
}

/// 1 / (1 + e⁻ˣ).
#[inline]
pub fn logistic(x: f64) -> f64 {
    let odds = (-x.abs()).exp();
    (if x < 0.0 { odds } else { 1.0 }) / (1.0 + odds)
}

/// ln(p / (1 − p)).
#[inline]
pub fn logit(p: f64) -> f64 {
    xsf::logit(p)
}

/// ln(x / y) for positive numbers, even if the ratio is out of range.
#[inline]
#[doc(hidden)]
pub fn ln_ratio(x: f64, y: f64) -> f64 {
    let ratio = x / y;
    if ratio.is_normal() { ratio.ln() } else { x.ln() - y.ln() }
}

/// The mean of two values, each given with its weight.
#[inline]
#[doc(hidden)]
pub fn weighted_mean(first: (f64, f64), second: (f64, f64)) -> f64 {
    // From the heavier side: the lighter may be an outlier whose rounding exceeds the result.
    let (heavy, light) = if first.1 >= second.1 { (first, second) } else { (second, first) };
    heavy.0 + (light.0 - heavy.0) * (light.1 / (first.1 + second.1))
}

/// x / y, taken to be 0 when y is 0: the derivative of [`x_ln_y`] by y, where that is finite.
#[doc(hidden)]
pub fn x_over_y(x: f64, y: f64) -> f64 {
    if y == 0.0 { 0.0 } else { x / y }
}
