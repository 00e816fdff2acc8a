//! The highest-density interval around one smooth peak, in a few steps from the central one.

use crate::Univariate;

const MAX_STEPS: usize = 20;
/// The ends' log-densities, and the probability between them, must be right to this. The step that
/// follows gains several more digits.
const TOLERANCE: f64 = 1e-9;

/// One end of the interval.
#[derive(Clone, Copy)]
struct End {
    x: f64,
    height: f64,
    /// The slope of the log-density, from the last two places.
    slope: f64,
}

/// Moves both ends at once, by the secant method. It gives up on a density that is level, cut off
/// or otherwise unlike a bell.
pub(super) fn interval(
    distribution: &dyn Univariate,
    level: f64,
    peak: f64,
    start: [f64; 2],
) -> Option<[f64; 2]> {
    let ((lower, upper), top) = (distribution.support(), distribution.ln_pdf(peak));
    let [mut left, mut right] = start.map(|x| {
        let height = distribution.ln_pdf(x);
        End { x, height, slope: 2.0 * (height - top) / (x - peak) }
    });
    for _ in 0..MAX_STEPS {
        let is_sloped =
            left.slope > 0.0 && right.slope < 0.0 && (left.slope - right.slope).is_finite();
        if !(is_sloped && left.x < peak && peak < right.x) {
            return None;
        }
        let shortfall = distribution.cdf(left.x) + distribution.sf(right.x) - (1.0 - level);
        // The probability that each end takes in as the cut falls by 1.
        let [left_gain, right_gain] = [left, right].map(|end| end.height.exp() / end.slope.abs());
        let gap = right.height - left.height;
        let cut = left.height + (right_gain * gap - shortfall) / (left_gain + right_gain);
        let [to_left, to_right] = [left, right].map(|end| end.x + (cut - end.height) / end.slope);
        if gap.abs() < TOLERANCE && shortfall.abs() < TOLERANCE * level.min(1.0 - level) {
            return Some([to_left.max(lower), to_right.min(upper)]);
        }
        left = left.moved(distribution, to_left, lower, peak);
        right = right.moved(distribution, to_right, peak, upper);
    }
    None
}

impl End {
    /// Moves to `target`, or most of the way to whichever bound that lies beyond.
    fn moved(self, distribution: &dyn Univariate, target: f64, lower: f64, upper: f64) -> Self {
        let x = target.max(0.1 * self.x + 0.9 * lower).min(0.1 * self.x + 0.9 * upper);
        let height = distribution.ln_pdf(x);
        let is_resolved = (height - self.height).abs() > 1e-11;
        Self {
            x,
            height,
            slope: if is_resolved { (height - self.height) / (x - self.x) } else { self.slope },
        }
    }
}
