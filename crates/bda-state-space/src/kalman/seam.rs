//! Whether two filters that began apart have come to the same state.

use nalgebra::DMatrix;

/// States agree to this share of their spread.
const TOLERANCE: f64 = 1e-12;

/// The share of a mean by which rounding alone can keep two filters apart.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

/// The most of its spread that a mean may be out by for the rounding of other, larger means.
const MOST_BLUR: f64 = 1e-9;

/// The numbers of a state, each with how far another's may lie from it. There are none at the end
/// of a sequence.
#[derive(Default)]
pub(crate) struct Seam(Vec<(f64, f64)>);

impl Seam {
    /// The spread of a coordinate is taken from its variance `given_later` ones, which is stricter
    /// than its own.
    pub(super) fn new(mean: &[f64], given_later: &[f64], covariance: &DMatrix<f64>) -> Self {
        let sds = covariance.diagonal().map(f64::sqrt);
        let largest = mean.iter().zip(&sds).fold(0.0, |most, (x, sd)| (x / sd).abs().max(most));
        let share = TOLERANCE + MOST_BLUR.min(ROUNDING * largest);
        let means = (mean.iter().zip(given_later))
            .map(|(&x, variance)| (x, share * variance.sqrt() + ROUNDING * x.abs()));
        let variances = given_later.iter().map(|&variance| (variance, TOLERANCE * variance));
        let allowed = &sds * sds.transpose() * TOLERANCE;
        let entries = covariance.iter().copied().zip(allowed.iter().copied());
        Self(means.chain(variances).chain(entries).collect())
    }

    /// A state that is partly unknown, or has overflowed, agrees with none.
    pub(crate) fn agrees(&self, other: &Self) -> bool {
        let mut pairs = self.0.iter().zip(&other.0);
        self.0.len() == other.0.len()
            && pairs.all(|((ours, allowed), (theirs, _))| {
                (ours - theirs).abs() <= *allowed && allowed.is_finite()
            })
    }
}
