//! Arithmetic on numbers held as their logs. A log of −∞ is the number 0, and NaN propagates.
//!
//! ```
//! use bda_core::log_space::ln_sum_exp;
//!
//! assert_eq!(ln_sum_exp(&[-1000.0, -1000.0]), -1000.0 + 2f64.ln());
//! assert_eq!(ln_sum_exp(&[]), f64::NEG_INFINITY);
//! ```

use std::f64::consts::LN_2;

use rayon::prelude::*;

use crate::simd::{self, Simd, f64x8, prelude::*};

/// So many values stay in the first-level cache between the two passes over them.
const BLOCK: usize = 2048;
/// One thread's share. It is fixed, so that the thread count cannot change the sum.
const TASK: usize = 32 * BLOCK;

/// ln(eᵃ + eᵇ).
#[inline]
pub fn ln_add_exp(a: f64, b: f64) -> f64 {
    if a == b {
        return a + LN_2;
    }
    let (low, high) = if a < b { (a, b) } else { (b, a) };
    high + (low - high).exp().ln_1p()
}

/// ln(eᵃ − eᵇ), for a ≥ b.
pub fn ln_sub_exp(a: f64, b: f64) -> f64 {
    if b == f64::NEG_INFINITY { a } else { a + ln_1m_exp(b - a) }
}

/// ln(1 + eˣ).
#[inline]
pub fn ln_1p_exp(x: f64) -> f64 {
    ln_add_exp(0.0, x)
}

/// ln(1 − eˣ), for x ≤ 0.
pub fn ln_1m_exp(x: f64) -> f64 {
    if x > -LN_2 { (-x.exp_m1()).ln() } else { (-x.exp()).ln_1p() }
}

/// ln Σ eˣ, vectorised and, for long inputs, threaded.
pub fn ln_sum_exp(values: &[f64]) -> f64 {
    if values.len() < simd::LANES {
        return values.iter().copied().collect::<LnSum>().value();
    }
    if values.len() <= TASK {
        return LnSum::of_blocks(values).value();
    }
    let parts: Vec<LnSum> = values.par_chunks(TASK).map(LnSum::of_blocks).collect();
    parts.into_iter().fold(LnSum::new(), LnSum::merged).value()
}

/// ln Σ w eˣ, for weights from 0 up. A value of weight 0 is ignored, whatever it is.
///
/// # Panics
/// If the lengths differ.
pub fn ln_weighted_sum_exp(values: &[f64], weights: &[f64]) -> f64 {
    assert_eq!(values.len(), weights.len(), "each value needs one weight");
    let terms = values.iter().zip(weights).filter(|(_, weight)| **weight != 0.0);
    terms.map(|(value, weight)| value + weight.ln()).collect::<LnSum>().value()
}

/// Turns log-weights into probabilities, and returns the log of their former total.
///
/// Weights that tie at +∞ share everything. If all are −∞, the probabilities are all 0.
pub fn softmax(values: &mut [f64]) -> f64 {
    let largest = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    for value in values.iter_mut() {
        let is_infinite = *value == f64::INFINITY;
        *value = if is_infinite { 1.0 } else { (*value - largest.max(f64::MIN)).exp() };
    }
    let total: f64 = values.iter().sum();
    if total != 0.0 {
        values.iter_mut().for_each(|value| *value /= total);
    }
    largest + total.ln()
}

/// A running ln Σ eˣ, for values that arrive one at a time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LnSum {
    largest: f64,
    /// Σ exp(x − largest) without the largest term's 1, which would swamp a small remainder.
    rest: f64,
}

impl LnSum {
    /// The sum of nothing.
    pub const fn new() -> Self {
        Self { largest: f64::NEG_INFINITY, rest: 0.0 }
    }

    /// Adds eˣ.
    #[inline]
    pub fn add(&mut self, x: f64) {
        *self = self.merged(Self { largest: x, rest: 0.0 });
    }

    /// The sum of both sums.
    #[inline]
    #[must_use]
    pub fn merged(self, other: Self) -> Self {
        let (low, high) = if self.largest < other.largest { (self, other) } else { (other, self) };
        let scale =
            if low.largest == high.largest { 1.0 } else { (low.largest - high.largest).exp() };
        Self { largest: high.largest, rest: high.rest + (1.0 + low.rest) * scale }
    }

    /// The log of the sum so far.
    #[inline]
    pub fn value(&self) -> f64 {
        self.largest + self.rest.ln_1p()
    }

    fn of_blocks(values: &[f64]) -> Self {
        let of_block = |block| crate::dispatch!(simd => Self::of_block(simd, block));
        values.chunks(BLOCK).map(of_block).fold(Self::new(), Self::merged)
    }

    #[inline(always)]
    fn of_block<S: Simd>(simd: S, values: &[f64]) -> Self {
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let (tops, present) = simd::fold(
            simd,
            (zero + f64::NEG_INFINITY, zero),
            [values],
            #[inline(always)]
            |(top, present), [x]| (x.simd_gt(top).select(x, top), present + simd::observed(x, one)),
        );
        if present.reduce_sum() < values.len() as f64 {
            return Self { largest: f64::NAN, rest: f64::NAN };
        }
        let largest = tops.reduce_max();
        let (below, ties) = simd::fold(
            simd,
            (zero, zero),
            [values],
            #[inline(always)]
            |(below, ties), [x]| {
                let is_tie = x.simd_eq(largest);
                let term = simd::exp_nonpositive(x - largest);
                (below + is_tie.select(zero, term), ties + is_tie.select(one, zero))
            },
        );
        Self { largest, rest: below.reduce_sum() + (ties.reduce_sum() - 1.0) }
    }
}

impl Default for LnSum {
    fn default() -> Self {
        Self::new()
    }
}

impl FromIterator<f64> for LnSum {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut sum = Self::new();
        values.into_iter().for_each(|x| sum.add(x));
        sum
    }
}
