//! Inverts a tail of a log-concave density, mostly from one or two evaluations of it.

use crate::numeric::find_root;
use crate::special::tail::Tail;

const MAX_STEPS: usize = 30;
/// A step this small, in units of the density's own scale, leaves an error of its sixth power.
const LAST_STEP: f64 = 2e-3;

/// What is known at one point, on the scale where the density is log-concave.
pub(super) struct Local {
    pub(super) mass: f64,
    pub(super) density: f64,
    /// The first four derivatives of the log-density.
    pub(super) slopes: [f64; 4],
}

/// The point with `p` in `tail`, unless the search underflows. `moved` takes a step on that scale.
#[inline]
pub(super) fn invert(
    (tail, p): (Tail, f64),
    mut x: f64,
    local: impl Fn(f64) -> Local,
    moved: impl Fn(f64, f64) -> f64,
) -> Option<f64> {
    for _ in 0..MAX_STEPS {
        let Local { mass, density, slopes } = local(x);
        if !(mass.is_normal() && density.is_normal() && x.is_normal()) {
            return None;
        }
        let newton = tail.sign() * (p - mass) / density;
        let size = newton.abs() * (slopes[0].abs() + slopes[1].abs().max(1.0).sqrt());
        // Far from the root, Newton's method on the log of the tail is the one that always converges.
        let step = if size < 0.7 {
            taylor_step(newton, slopes)
        } else {
            tail.sign() * (p / mass).ln() * mass / density
        };
        x = moved(x, step);
        if size < LAST_STEP {
            return Some(x);
        }
    }
    None
}

/// The Taylor series of the quantile function to the fifth order, given its first term.
#[inline]
fn taylor_step(newton: f64, [first, second, third, fourth]: [f64; 4]) -> f64 {
    let square = newton * newton;
    let (a, b, c, d) =
        (first * newton, second * square, third * square * newton, fourth * square * square);
    let terms = [
        -a * 0.5,
        (2.0 * a * a - b) * (1.0 / 6.0),
        (7.0 * a * b - 6.0 * a * a * a - c) * (1.0 / 24.0),
        (a * a * (24.0 * a * a - 46.0 * b) + 11.0 * a * c + 7.0 * b * b - d) * (1.0 / 120.0),
    ];
    newton + newton * terms.iter().sum::<f64>()
}

/// The slow and sure way: where `mass` is `p`, between 0 and `upper`. A subnormal answer is 0.
pub(super) fn bracket(mass: &dyn Fn(f64) -> f64, p: f64, upper: f64) -> f64 {
    let root = find_root(|x| (mass(x) / p).ln(), 0.0, upper).unwrap_or(f64::NAN);
    if root.is_subnormal() { 0.0 } else { root }
}
