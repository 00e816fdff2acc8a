//! Asymptotic series on vectors.

use fearless_simd::{Simd, f64x8, prelude::*};

use crate::special::STIRLING_SERIES;

/// The first `TERMS` of [`stirling_error`](crate::special::stirling_error), given 1 / x. Six are
/// enough from 10 up, and three from 200.
#[inline(always)]
pub fn stirling_error<S: Simd, const TERMS: usize>(inverse: f64x8<S>) -> f64x8<S> {
    odd_series(inverse, &STIRLING_SERIES[..TERMS])
}

/// The sum of x, x³, x⁵, …, each times its coefficient.
#[inline(always)]
pub fn odd_series<S: Simd>(x: f64x8<S>, coefficients: &[f64]) -> f64x8<S> {
    let (lower, highest) = coefficients.split_at(coefficients.len() - 1);
    let mut series = f64x8::splat(x.simd, highest[0]);
    for &coefficient in lower.iter().rev() {
        series = series.mul_add(x * x, coefficient);
    }
    series * x
}
