//! Quantiles by inverting a distribution's tails.

use super::Univariate;
use crate::numeric::float_midpoint;
use crate::special::{Tail, normal_quantile};

/// Enough for every third step to halve the number of floats in the bracket, until none is left.
const MAX_STEPS: usize = 220;

fn mass_in(tail: Tail, distribution: &dyn Univariate, x: f64) -> f64 {
    if tail == Tail::Lower { distribution.cdf(x) } else { distribution.sf(x) }
}

/// The point that leaves probability `p` in `tail`.
pub(super) fn quantile(distribution: &dyn Univariate, tail: Tail, p: f64) -> f64 {
    let Some((tail, p)) = tail.smaller(p) else { return f64::NAN };
    let (lower, upper) = distribution.support();
    if p == 0.0 || lower == upper {
        return tail.pick(lower, upper);
    }
    let spread = distribution.sd().filter(|sd| sd.is_finite()).unwrap_or(1.0);
    let centre = distribution.mean().unwrap_or(0.0);
    let guess = centre + spread * normal_quantile(p) * tail.sign();
    let guess = guess.max(lower.max(f64::MIN)).min(upper.min(f64::MAX));
    if distribution.is_discrete() {
        return search_counts(distribution, tail, p, guess.round());
    }
    let reaches = |x: f64| tail.sign() * (mass_in(tail, distribution, x) - p);
    let holds_quantile = |x: &f64| reaches(*x) >= 0.0 && reaches(x.next_down()) < 0.0;
    let atom = distribution.atoms().into_iter().find(holds_quantile);
    atom.unwrap_or_else(|| newton(distribution, tail, p, guess))
}

fn search_counts(distribution: &dyn Univariate, tail: Tail, p: f64, guess: f64) -> f64 {
    // A tail that equals p on paper may miss it by rounding, of itself or of 1 − p.
    let slack = 1e-14 * p + f64::EPSILON.min(1e-9 * p) * tail.pick(0.0, 1.0);
    let is_enough = |k: f64| tail.sign() * (mass_in(tail, distribution, k) - p) >= -slack;
    let (lower, upper) = distribution.support();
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
fn newton(distribution: &dyn Univariate, tail: Tail, p: f64, guess: f64) -> f64 {
    let (mut lower, mut upper) = distribution.support();
    let (mut x, mut last_miss, mut bisections) = (guess, f64::INFINITY, 0);
    for step in 0..MAX_STEPS {
        let mass = mass_in(tail, distribution, x);
        let miss = (mass / p).ln() * tail.sign();
        if miss == 0.0 {
            return x;
        }
        *(if miss < 0.0 { &mut lower } else { &mut upper }) = x;
        let next = x - miss * (mass.ln() - distribution.ln_pdf(x)).exp();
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
