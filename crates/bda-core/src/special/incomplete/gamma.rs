//! The incomplete gamma function.

use super::fraction::continued_fraction;
use super::inverse::{Local, bracket, invert};
use super::temme;
use crate::special::gamma::ln_factorial;
use crate::special::normal::normal_quantile;
use crate::special::saddle_point::GammaKernel;
use crate::special::tail::Tail;

/// Below this shape the lower tail is so near 1 that the upper cannot be had by subtraction.
const LEAST_SHAPE: f64 = 0.1;
/// Above this shape the series for the lower tail is longer than the fraction.
const LONGEST_SERIES: f64 = 50.0;

/// The tails of a gamma distribution. A shape that is not positive gives NaN.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct IncompleteGamma {
    pub(crate) kernel: GammaKernel,
}

impl IncompleteGamma {
    pub(crate) fn new(shape: f64) -> Self {
        Self { kernel: GammaKernel::new(shape) }
    }

    /// A tail at rate × x. The factors come apart, since rounding them would show at large shapes.
    pub(crate) fn tail(&self, tail: Tail, rate: f64, x: f64) -> f64 {
        let (shape, scaled) = (self.kernel.shape, rate * x);
        if x.is_nan() || !self.kernel.is_valid() {
            return f64::NAN;
        }
        if x <= 0.0 || scaled == f64::INFINITY {
            return tail.given(if x <= 0.0 { Tail::Lower } else { Tail::Upper }, 0.0);
        }
        if shape >= temme::LEAST_SHAPE {
            let far = if rate.mul_add(-x, shape) > 0.0 { Tail::Lower } else { Tail::Upper };
            if let Some(mass) = temme::far_tail(shape, far, self.kernel.deviance(rate, x)) {
                return tail.given(far, mass);
            }
        }
        if scaled < f64::MIN_POSITIVE {
            let ln_lower = shape * (rate.ln() + x.ln()) - ln_factorial(shape);
            return tail.pick(ln_lower.exp(), -ln_lower.exp_m1());
        }
        self.tail_given(tail, scaled, self.kernel.at(rate, x).exp())
    }

    /// A tail at rate 1, given the kernel at `x`.
    fn tail_given(&self, tail: Tail, x: f64, kernel: f64) -> f64 {
        let shape = self.kernel.shape;
        if shape < LEAST_SHAPE {
            return tail.pick(xsf::gammainc as fn(_, _) -> _, xsf::gammaincc)(shape, x);
        }
        let (far, over_kernel): (_, fn(f64, f64) -> f64) = match x <= shape + 2.0 {
            true if shape <= LONGEST_SERIES => (Tail::Lower, lower_series),
            true => (Tail::Lower, lower_fraction),
            false => (Tail::Upper, upper_fraction),
        };
        tail.given(far, if kernel == 0.0 { 0.0 } else { kernel * over_kernel(shape, x) })
    }

    /// A quantile at rate 1.
    pub(crate) fn quantile(&self, tail: Tail, p: f64) -> f64 {
        let Some((tail, p)) = tail.smaller(p).filter(|_| self.kernel.is_valid()) else {
            return f64::NAN;
        };
        if p == 0.0 {
            return tail.pick(0.0, f64::INFINITY);
        }
        let shape = self.kernel.shape;
        let local = |x: f64| {
            let density = self.kernel.at(1.0, x).exp();
            let is_small = shape < temme::LEAST_SHAPE && density > 0.0;
            let mass =
                if is_small { self.tail_given(tail, x, density) } else { self.tail(tail, 1.0, x) };
            Local { mass, density, slopes: [shape - x, -x, -x, -x] }
        };
        let quick = invert((tail, p), self.guess(tail, p), local, |x, step| x * step.exp());
        quick.unwrap_or_else(|| bracket(&|x| self.tail(tail, 1.0, x), p, f64::INFINITY))
    }

    /// Roughly the quantile at rate 1.
    pub(super) fn guess(&self, tail: Tail, p: f64) -> f64 {
        let shape = self.kernel.shape;
        if shape < 3.0 || p < 1e-6 {
            // Near 0 the lower tail is a power of x, with a series that inverts simply.
            let leading = ((Tail::Lower.given(tail, p).ln() + ln_factorial(shape)) / shape).exp();
            let share = leading / (shape + 1.0);
            if share < 0.3 || (shape < 0.3 && share < 0.5) {
                return leading
                    / (1.0 - share - share * share * (shape + 1.0) / (2.0 * shape + 4.0));
            }
        }
        // Wilson and Hilferty: the cube root is nearly normal.
        let variance = 1.0 / (9.0 * shape.max(0.3));
        shape.max(0.3)
            * (1.0 - variance + tail.sign() * normal_quantile(p) * variance.sqrt()).max(0.1).powi(3)
    }
}

/// The lower tail over the kernel: Σ xⁿ / (shape (shape + 1) … (shape + n)).
fn lower_series(shape: f64, x: f64) -> f64 {
    let (mut sum, mut term, mut factor) = (1.0, 1.0, shape);
    // Two terms share each division.
    while term > 0.25 * f64::EPSILON * sum {
        let part = term * (x / ((factor + 1.0) * (factor + 2.0)));
        factor += 2.0;
        term = part * x;
        sum += part * factor + term;
    }
    sum / shape
}

/// The lower tail over the kernel: the limit of the beta's fraction as its second shape grows.
fn lower_fraction(shape: f64, x: f64) -> f64 {
    let (mut reciprocal, gap) = (1.0 / (shape + 1.0), shape - x + 1.0);
    continued_fraction(shape * gap * reciprocal, |m| {
        let scaled = x * reciprocal;
        reciprocal = 1.0 / (shape + 2.0 * m + 1.0);
        let top = (shape + m - 1.0) * m * scaled * scaled;
        (top, m + m * scaled + (shape + m) * (gap + 2.0 * m) * reciprocal)
    })
}

/// The upper tail over the kernel, by Legendre's fraction.
fn upper_fraction(shape: f64, x: f64) -> f64 {
    let gap = x - shape + 1.0;
    continued_fraction(gap, |m| (m * (shape - m), gap + 2.0 * m))
}
