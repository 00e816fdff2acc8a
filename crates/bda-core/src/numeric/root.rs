//! Roots of a function of one number.

/// Enough for every third step to be a [`float_midpoint`], of which 64 exhaust any bracket.
const MAX_STEPS: usize = 220;

/// Where `f` changes sign between `lower` and `upper`, to the last bits.
///
/// The ends and the values may be infinite. It is `None` if the ends have the same sign, or if `f`
/// gives NaN.
pub fn find_root(mut f: impl FnMut(f64) -> f64, lower: f64, upper: f64) -> Option<f64> {
    let ends = [(lower, f(lower)), (upper, f(upper))];
    chandrupatla(&mut f, ends)
}

/// The root of an increasing function, bracketed by ever longer strides from `start`.
pub fn find_increasing_root(mut f: impl FnMut(f64) -> f64, start: f64, step: f64) -> Option<f64> {
    let mut near = (start, f(start));
    let mut stride = step.abs().max(f64::MIN_POSITIVE).copysign(-near.1);
    while near.0.is_finite() && !near.1.is_nan() {
        let far = (near.0 + stride, f(near.0 + stride));
        if near.1 == 0.0 || (far.1 < 0.0) != (near.1 < 0.0) {
            return chandrupatla(&mut f, [near, far]);
        }
        (near, stride) = (far, 2.0 * stride);
    }
    None
}

/// An argument and the function's value there.
type Point = (f64, f64);

/// Inverse quadratic interpolation where the last three points make it safe, and else bisection.
fn chandrupatla(f: &mut dyn FnMut(f64) -> f64, ends: [Point; 2]) -> Option<f64> {
    let [mut newest, mut opposite] = ends;
    let same_sign = |a: Point, b: Point| (a.1 < 0.0) == (b.1 < 0.0);
    if let Some(end) = ends.iter().find(|end| end.1 == 0.0) {
        return Some(end.0);
    }
    if same_sign(newest, opposite) || newest.1.is_nan() || opposite.1.is_nan() {
        return None;
    }
    let (mut fraction, mut bisections) = (None, 0);
    for step in 0..MAX_STEPS {
        let width = opposite.0 - newest.0;
        let best = if newest.1.abs() < opposite.1.abs() { newest } else { opposite };
        let least = f64::EPSILON * best.0.abs().min(f64::MAX) / width.abs();
        let middle = float_midpoint(newest.0, opposite.0);
        if best.1 == 0.0 || least > 0.5 || middle == newest.0 || middle == opposite.0 {
            return Some(best.0);
        }
        bisections += usize::from(fraction.is_none());
        // Halving the width takes a thousand steps to reach a root near 1e-300.
        let is_slow = fraction.is_none() && bisections > 4 && bisections % 2 == 1;
        let x = if is_slow || !width.is_finite() || (step > 20 && step % 3 == 0) {
            middle
        } else {
            newest.0 + f64::clamp(fraction.unwrap_or(0.5), least, 1.0 - least) * width
        };
        let next = (x, f(x));
        if next.1.is_nan() {
            return None;
        }
        let dropped =
            if same_sign(next, newest) { newest } else { std::mem::replace(&mut opposite, newest) };
        newest = next;
        fraction = interpolated_fraction(newest, opposite, dropped);
    }
    Some(newest.0)
}

/// How far from `a` towards `b` the parabola through three points puts the root, if it is monotone.
fn interpolated_fraction(a: Point, b: Point, c: Point) -> Option<f64> {
    let (along, rise) = ((a.0 - b.0) / (c.0 - b.0), (a.1 - b.1) / (c.1 - b.1));
    let fraction = a.1 / (b.1 - a.1) * (c.1 / (b.1 - c.1))
        + (c.0 - a.0) / (b.0 - a.0) * (a.1 / (c.1 - a.1)) * (b.1 / (c.1 - b.1));
    let is_monotone = rise * rise < along && (1.0 - rise).powi(2) < 1.0 - along;
    (is_monotone && fraction.is_finite()).then_some(fraction)
}

/// The number with as many floats between it and `a` as between it and `b`.
pub(crate) fn float_midpoint(a: f64, b: f64) -> f64 {
    let rank = |x: f64| x.abs().to_bits().cast_signed() * if x < 0.0 { -1 } else { 1 };
    let middle = rank(a).midpoint(rank(b));
    f64::from_bits(middle.unsigned_abs()).copysign(middle as f64)
}
