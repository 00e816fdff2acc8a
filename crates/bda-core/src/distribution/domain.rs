//! Arguments that a distribution may not take.

/// Whether `x` is a whole number from 0 to `most`.
pub(super) fn is_count(x: f64, most: f64) -> bool {
    x >= 0.0 && x <= most && x.fract() == 0.0
}

/// The log-density at an `x` outside the support.
pub(super) fn impossible(x: f64) -> f64 {
    if x.is_nan() { x } else { f64::NEG_INFINITY }
}

/// `p` if it is a probability, and otherwise NaN.
pub(super) fn probability_or_nan(p: f64) -> f64 {
    if (0.0..=1.0).contains(&p) { p } else { f64::NAN }
}
