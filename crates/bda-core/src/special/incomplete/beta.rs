//! The incomplete beta function.

use super::fraction::continued_fraction;
use super::gamma::IncompleteGamma;
use super::inverse::{Local, bracket, invert};
use crate::special::normal::normal_quantile;
use crate::special::saddle_point::{BetaKernel, beta_excess};
use crate::special::tail::Tail;

/// Below this shape one tail is so near 1 that the other cannot be had by subtraction.
const LEAST_SHAPE: f64 = 0.1;
/// Above this, the fraction's terms could overflow.
const GREATEST_SHAPE: f64 = 1e15;
/// With both shapes above this, an asymptotic expansion is quicker than the fraction.
const ASYMPTOTIC: f64 = 5000.0;

/// The tails of beta(a, b). Shapes that are not positive give NaN.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct IncompleteBeta {
    pub(crate) kernel: BetaKernel,
}

impl IncompleteBeta {
    pub(crate) fn new(a: f64, b: f64) -> Self {
        Self { kernel: BetaKernel::new(a, b) }
    }

    pub(crate) fn tail(&self, tail: Tail, x: f64) -> f64 {
        match x {
            _ if x.is_nan() || !self.kernel.is_valid() => f64::NAN,
            ..=0.0 => tail.pick(0.0, 1.0),
            1.0.. => tail.pick(1.0, 0.0),
            _ => self.tail_given(tail, x, self.kernel.at(x).exp()),
        }
    }

    fn is_moderate(&self) -> bool {
        let BetaKernel { a, b, .. } = self.kernel;
        a.min(b) >= LEAST_SHAPE && a.max(b) <= GREATEST_SHAPE
    }

    /// A tail, given the kernel at `x`.
    fn tail_given(&self, tail: Tail, x: f64, kernel: f64) -> f64 {
        let BetaKernel { a, b, .. } = self.kernel;
        let excess = beta_excess(a, b, x);
        if kernel == 0.0 && a.min(b) > ASYMPTOTIC {
            return tail.given(if excess > 0.0 { Tail::Lower } else { Tail::Upper }, 0.0);
        }
        if !self.is_moderate() || a.min(b) > ASYMPTOTIC {
            return tail.pick(xsf::betainc as fn(_, _, _) -> _, xsf::betaincc)(a, b, x);
        }
        // The fraction from the nearer end is the quicker, until somewhat past the mean.
        let margin = (0.5 + a.min(b)).min(1.5) * (b - a) / (a + b + 2.0);
        if excess > -margin {
            tail.given(Tail::Lower, kernel * fraction(a, b, x, excess))
        } else {
            tail.given(Tail::Upper, kernel * fraction(b, a, 1.0 - x, -excess))
        }
    }

    pub(crate) fn quantile(&self, tail: Tail, p: f64) -> f64 {
        let Some((tail, p)) = tail.smaller(p).filter(|_| self.kernel.is_valid()) else {
            return f64::NAN;
        };
        if p == 0.0 {
            return tail.pick(0.0, 1.0);
        }
        self.quick_quantile(tail, p).unwrap_or_else(|| bracket(&|x| self.tail(tail, x), p, 1.0))
    }

    /// Solves for the nearer of x and 1 − x, since floats are coarse near 1.
    fn quick_quantile(&self, tail: Tail, p: f64) -> Option<f64> {
        let mirrored = Self { kernel: self.kernel.mirrored() };
        let BetaKernel { a, b, .. } = self.kernel;
        let odds = if a <= b {
            self.guess_odds(tail, p)
        } else {
            1.0 / mirrored.guess_odds(tail.opposite(), p)
        };
        if odds <= 1.0 {
            self.refine(tail, p, odds / (1.0 + odds))
        } else {
            mirrored.refine(tail.opposite(), p, 1.0 / (1.0 + odds)).map(|rest| 1.0 - rest)
        }
    }

    /// Roughly x / (1 − x) at a quantile, for a ≤ b.
    fn guess_odds(&self, tail: Tail, p: f64) -> f64 {
        let BetaKernel { a, b, .. } = self.kernel;
        if a < 2.0 {
            // −ln(1 − X) is nearly gamma distributed.
            let rate = if b > 1.0 { b + 0.5 * (a - 1.0) } else { b };
            return (IncompleteGamma::new(a).guess(tail, p) / rate).exp_m1();
        }
        // Carter's form of the Cornish–Fisher expansion of half the logit.
        let z = tail.sign() * normal_quantile(p);
        let (left, right) = (1.0 / (2.0 * a - 1.0), 1.0 / (2.0 * b - 1.0));
        let (harmonic, bend) = (2.0 / (left + right), (z * z - 3.0) / 6.0);
        let skew = (left - right) * (bend + 5.0 / 6.0 - (left + right) / 3.0);
        a / b * (2.0 * (z * (harmonic + bend).sqrt() / harmonic - skew)).exp()
    }

    fn refine(&self, tail: Tail, p: f64, guess: f64) -> Option<f64> {
        let BetaKernel { a, b, .. } = self.kernel;
        let local = |x: f64| {
            let (density, spread) = (self.kernel.at(x).exp(), x * (1.0 - x));
            let curve = -(a + b) * spread;
            let slopes =
                [a - (a + b) * x, curve, curve * (1.0 - 2.0 * x), curve * (1.0 - 6.0 * spread)];
            let mass = if density > 0.0 { self.tail_given(tail, x, density) } else { 0.0 };
            Local { mass, density, slopes }
        };
        let moved = |x: f64, step: f64| {
            let grown = x * step.exp();
            grown / (1.0 - x + grown)
        };
        invert((tail, p), guess, local, moved).filter(|x| *x < 0.9)
    }
}

/// The lower tail over the kernel. This is the even part of the usual fraction, written in terms
/// of `excess` = a − (a + b) x so that nothing cancels.
fn fraction(a: f64, b: f64, x: f64, excess: f64) -> f64 {
    let mut reciprocal = 1.0 / (a + 1.0);
    continued_fraction(a * (excess + 1.0) * reciprocal, |m| {
        let scaled = x * reciprocal;
        reciprocal = 1.0 / (a + 2.0 * m + 1.0);
        let shared = m * (b - m) * scaled;
        let top = (a + m - 1.0) * (a + b + m - 1.0) * scaled * shared;
        (top, m + shared + (a + m) * (excess + 1.0 + m * (2.0 - x)) * reciprocal)
    })
}
