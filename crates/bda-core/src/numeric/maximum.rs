//! The maximum of a function of one number.

/// (3 − √5) / 2.
const GOLDEN_SECTION: f64 = 0.381_966_011_250_105_1;
const MAX_STEPS: usize = 200;

/// The top of a peak.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Maximum {
    /// Where it is.
    pub at: f64,
    /// The function's value there.
    pub value: f64,
}

/// A local maximum of `f` between two finite ends, by Brent's method. NaN counts as −∞.
///
/// It is placed to about 1e-9 of the interval's width, and the ends are never evaluated.
pub fn maximize(mut f: impl FnMut(f64) -> f64, lower: f64, upper: f64) -> Maximum {
    brent(&mut |at| Maximum { at, value: f(at).max(f64::NEG_INFINITY) }, lower, upper)
}

fn brent(probe: &mut dyn FnMut(f64) -> Maximum, mut lower: f64, mut upper: f64) -> Maximum {
    let resolution = 1e-9 * upper - 1e-9 * lower;
    let mut best = probe((1.0 - GOLDEN_SECTION) * lower + GOLDEN_SECTION * upper);
    let (mut second, mut third) = (best, best);
    let (mut step, mut earlier_step) = (0.0_f64, 0.0_f64);
    for _ in 0..MAX_STEPS {
        let least = resolution + f64::EPSILON * best.at.abs();
        let (below, above) = (best.at - lower, upper - best.at);
        if below.max(above) <= 2.0 * least {
            break;
        }
        let wider_side = if below < above { above } else { -below };
        let to_vertex = vertex_offset(best, second, third);
        let is_inside = -below < to_vertex && to_vertex < above;
        (earlier_step, step) = if is_inside && to_vertex.abs() < 0.5 * earlier_step.abs() {
            let is_near_end = (below + to_vertex).min(above - to_vertex) < 2.0 * least;
            (step, if is_near_end { least.copysign(wider_side) } else { to_vertex })
        } else {
            (wider_side, GOLDEN_SECTION * wider_side)
        };
        let next = probe(best.at + step.abs().max(least).copysign(step));
        let loser = if next.value > best.value { std::mem::replace(&mut best, next) } else { next };
        *(if loser.at < best.at { &mut lower } else { &mut upper }) = loser.at;
        if loser.value >= second.value || second.at == best.at {
            (third, second) = (second, loser);
        } else if loser.value >= third.value || third.at == best.at || third.at == second.at {
            third = loser;
        }
    }
    best
}

/// The distance from `a` to the vertex of the parabola through three points.
fn vertex_offset(a: Maximum, b: Maximum, c: Maximum) -> f64 {
    let (to_b, to_c) = (b.at - a.at, c.at - a.at);
    let (by_b, by_c) = (to_b * (a.value - c.value), to_c * (a.value - b.value));
    0.5 * (to_b * by_b - to_c * by_c) / (by_b - by_c)
}
