//! What the M-steps of shapes and concentrations have in common.

use crate::numeric::find_increasing_root;
use crate::special::digamma;

/// ln x − ψ(x), which keeps its digits where the two are nearly equal.
pub(super) fn digamma_gap(x: f64) -> f64 {
    /// B₂ₖ / 2k, for the Bernoulli numbers B.
    const SERIES: [f64; 7] = [
        1.0 / 12.0,
        -1.0 / 120.0,
        1.0 / 252.0,
        -1.0 / 240.0,
        1.0 / 132.0,
        -691.0 / 32760.0,
        1.0 / 12.0,
    ];
    if x < 10.0 {
        return x.ln() - digamma(x);
    }
    let square = (x * x).recip();
    0.5 / x + SERIES.iter().rev().fold(0.0, |sum, term| (sum + term) * square)
}

/// The top of a function of a positive number that has one peak, given its `slope`. The search
/// begins at `start`, and goes above it no further than `most`.
pub(super) fn best_shape(slope: impl Fn(f64) -> f64, start: f64, most: f64) -> f64 {
    // Staying put must be allowed, or EM would not be monotone.
    let most = most.max(start);
    if slope(most) >= 0.0 {
        return most;
    }
    let at = |steps: f64| (start * steps.exp()).clamp(f64::MIN_POSITIVE, most);
    find_increasing_root(|steps| -slope(at(steps)), 0.0, 0.25).map_or(start, at)
}

/// The least coefficient of variation for a state about `mean`, in a column with this `floor`.
///
/// Positive data may span many decades, so a state narrower than the floor is sound if it is wide
/// beside its own mean. At the other end, doubles cannot resolve much less than the lower limit.
pub(super) fn relative_floor(floor: f64, mean: f64) -> f64 {
    (floor / mean.max(f64::MIN_POSITIVE)).clamp(1e-12, 1e-3)
}
