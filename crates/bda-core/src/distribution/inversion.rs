//! Quantiles by inverting a distribution's tails.

use crate::numeric::float_midpoint;
use crate::special::Tail;

/// Enough for every third step to halve the number of floats in the bracket, until none is left.
const MAX_STEPS: usize = 220;
const MOST_APPROACHES: usize = 12;

/// The search for the point that leaves probability `p` in `tail`.
pub(super) struct Inversion<'a> {
    pub(super) tail: Tail,
    pub(super) p: f64,
    /// The probability in that tail of a point.
    pub(super) mass: &'a dyn Fn(f64) -> f64,
    pub(super) support: (f64, f64),
}

impl Inversion<'_> {
    /// The one of `atoms`, which are in order, at which the tail steps over `p`.
    pub(super) fn among_atoms(&self, atoms: &[f64]) -> Option<f64> {
        let is_short = |x: f64| self.tail.sign() * ((self.mass)(x) - self.p) < 0.0;
        let first = *atoms.get(atoms.partition_point(|&atom| is_short(atom)))?;
        is_short(first.next_down()).then_some(first)
    }

    /// Brings a count near the answer by Newton's method, which spares a wide search most of its steps.
    pub(super) fn approach(&self, ln_pdf: &dyn Fn(f64) -> f64, mut count: f64) -> f64 {
        let (lower, upper) = self.support;
        for _ in 0..MOST_APPROACHES {
            let mass = (self.mass)(count);
            let step = self.tail.sign() * (self.p / mass).ln() * (mass.ln() - ln_pdf(count)).exp();
            let next = (count + step).max(lower.midpoint(count)).min(upper.midpoint(count)).round();
            if !(step.is_finite() && next.abs() < 1e15) {
                break;
            }
            count = next;
            if step.abs() < 4.0 {
                break;
            }
        }
        count
    }

    /// Strides away from `guess` until the count is bracketed, and then bisects.
    pub(super) fn among_counts(&self, guess: f64) -> f64 {
        let Self { tail, p, mass, support: (lower, upper) } = *self;
        // A tail that equals p on paper may miss it by rounding, of itself or of 1 − p.
        let slack = 1e-14 * p + f64::EPSILON.min(1e-9 * p) * tail.pick(0.0, 1.0);
        let is_enough = |k: f64| tail.sign() * (mass(k) - p) >= -slack;
        let (mut short, mut enough) = (lower - 1.0, upper);
        let (mut k, mut stride) = (guess, (guess.abs() * f64::EPSILON).ceil().max(1.0));
        for step in 0..MAX_STEPS {
            if is_enough(k) {
                (enough, k) = (k, k - stride);
            } else {
                (short, k) = (k, k + stride);
            }
            stride *= 4.0;
            if !(short < k && k < enough) {
                let is_wide = step > 80 || !(enough - short).is_finite();
                k = if is_wide { float_midpoint(short, enough) } else { short.midpoint(enough) };
                k = k.floor().max(short + 1.0);
                stride = f64::INFINITY;
            } else if step > 30 {
                stride = f64::INFINITY;
            }
            if !(short < k && k < enough) {
                break;
            }
        }
        enough
    }

    /// Newton's method on the log of the tail, inside a bracket that bisection falls back on.
    pub(super) fn by_newton(&self, ln_pdf: &dyn Fn(f64) -> f64, guess: f64) -> f64 {
        let Self { tail, p, support: (mut lower, mut upper), .. } = *self;
        let (mut x, mut last_miss, mut bisections) = (guess, f64::INFINITY, 0);
        for step in 0..MAX_STEPS {
            let mass = (self.mass)(x);
            let miss = (mass / p).ln() * tail.sign();
            if miss == 0.0 {
                return x;
            }
            *(if miss < 0.0 { &mut lower } else { &mut upper }) = x;
            let next = x - miss * (mass.ln() - ln_pdf(x)).exp();
            if miss.abs() < 1e-9 && lower <= next && next <= upper {
                return next;
            }
            let is_gaining = miss.abs() < 0.7 * last_miss && (step < 20 || step % 3 != 0);
            last_miss = miss.abs();
            if is_gaining && lower < next && next < upper {
                x = next;
                continue;
            }
            bisections += 1;
            let by_width = step < 20 && bisections % 3 != 0 && (upper - lower).is_finite();
            x = if by_width { lower.midpoint(upper) } else { float_midpoint(lower, upper) };
            last_miss = f64::INFINITY;
            if !(lower < x && x < upper) {
                break;
            }
        }
        upper
    }
}
