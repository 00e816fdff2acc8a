//! Finds the peak of a costly log-density, and tabulates it, in few evaluations.

use std::collections::VecDeque;

const MAX_FITS: usize = 200;
/// A table ends where the log-density is this far below its top, which leaves out about 1e-8.
pub(crate) const DEPTH: f64 = 17.0;
/// The most nodes on one side of a table's start.
const LONGEST_WALK: usize = 2000;

/// A normal approximation, good to a fraction of its width.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Peak {
    pub(crate) at: f64,
    pub(crate) sd: f64,
    pub(crate) height: f64,
}

impl Peak {
    /// A guess to start from.
    pub(crate) fn near(at: f64, sd: f64) -> Self {
        Self { at, sd, height: 0.0 }
    }

    /// Fits parabolas, starting from `self`, until one is as wide as the points it was fitted to.
    pub(crate) fn refit(self, ln_density: &mut dyn FnMut(f64) -> f64, widest: f64) -> Self {
        let (mut peak, mut stride) = (self, 2.0);
        for _ in 0..MAX_FITS {
            let Self { at, sd, height } = peak;
            // The rounding of a huge log-density would hide the bend between points one sd apart.
            let reach = (sd * (1e-10 * height.abs()).max(1.0).sqrt()).min(widest);
            let [left, middle, right] = [at - reach, at, at + reach].map(&mut *ln_density);
            let (slope, bend) = (0.5 * (right - left), (2.0 * middle - left - right).max(1e-6));
            let shift = (slope / bend * reach).min(stride * widest).max(-stride * widest);
            let fitted_sd = (reach / bend.sqrt()).min(widest);
            peak = Self {
                at: at + shift,
                sd: fitted_sd,
                height: middle + 0.5 * slope * shift / reach,
            };
            let is_settled = (0.5 * sd..2.0 * sd).contains(&fitted_sd)
                && (shift.abs() < reach || slope.abs() < 0.1);
            if is_settled || !peak.height.is_finite() {
                break;
            }
            // Each long stride is shorter than the last, so that they cannot cycle.
            stride *= 0.98;
        }
        peak
    }

    pub(crate) fn ln_mass(&self) -> f64 {
        self.height + self.sd.ln()
    }
}

/// Evaluates nodes `step` apart, over all of `cover` and on until their `height` is negligible.
/// It gives the place of the first, and all of them in order.
pub(crate) fn walk<T>(
    start: f64,
    step: f64,
    cover: [f64; 2],
    mut node: impl FnMut(f64, Option<&T>) -> T,
    height: impl Fn(&T) -> f64,
) -> (f64, Vec<T>) {
    let mut nodes = VecDeque::from([node(start, None)]);
    let (mut top, mut first) = (height(&nodes[0]), start);
    for is_up in [true, false] {
        for count in 1..LONGEST_WALK {
            let x = start + count as f64 * if is_up { step } else { -step };
            let next = node(x, if is_up { nodes.back() } else { nodes.front() });
            let reached = height(&next);
            if !reached.is_finite() {
                break;
            }
            top = top.max(reached);
            if is_up {
                nodes.push_back(next);
            } else {
                nodes.push_front(next);
                first = x;
            }
            if reached < top - DEPTH && !(cover[0]..=cover[1]).contains(&x) {
                break;
            }
        }
    }
    (first, nodes.into())
}
