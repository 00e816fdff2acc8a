//! `exp` and `ln` on vectors, good to two units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::{Simd, f64x8, prelude::*};

/// ln 2 in two parts. The first has 32 bits, so its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0x1f_ffff);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

/// Adding 1.5 × 2⁵² rounds to a whole number, and leaves that number in the low bits.
pub(super) const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// The Chebyshev fit of (eʳ − 1 − r) / r² on |r| ≤ ln 2 / 2, highest power first.
const EXP_SERIES: [f64; 10] = [
    2.510038549551032e-08,
    2.7620088445409746e-07,
    2.7557268459997064e-06,
    2.4801521295954376e-05,
    0.00019841269863053618,
    0.0013888888917213717,
    0.008333333333330062,
    0.04166666666662413,
    0.16666666666666669,
    0.5000000000000001,
];

/// Splits eˣ into a factor near 1 and a power of two, held in the low bits of the second part.
#[inline(always)]
fn exp_parts<S: Simd>(x: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let power = rounded - ROUNDER;
    let r = power.mul_add(-LN_2_LOW, power.mul_add(-LN_2_HIGH, x));
    // Odd and even terms apart, to halve the chain of dependent steps.
    let r2 = r * r;
    let mut odd = f64x8::splat(x.simd, EXP_SERIES[0]);
    let mut even = f64x8::splat(x.simd, EXP_SERIES[1]);
    for pair in 1..EXP_SERIES.len() / 2 {
        odd = odd.mul_add(r2, EXP_SERIES[2 * pair]);
        even = even.mul_add(r2, EXP_SERIES[2 * pair + 1]);
    }
    (odd.mul_add(r, even).mul_add(r2, r) + 1.0, rounded)
}

#[inline(always)]
fn times_power_of_two<S: Simd>(factor: f64x8<S>, rounded: f64x8<S>) -> f64x8<S> {
    f64x8::from_bits(factor.to_bits() + (rounded.to_bits() << 52))
}

/// eˣ for x ≤ 0, which is all that shifted log-densities need. It is 0 below −708, where the
/// result would be subnormal, and at NaN, which is what −∞ shifted by −∞ gives.
#[inline(always)]
pub fn exp_nonpositive<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (factor, rounded) = exp_parts(x);
    x.simd_ge(-708.0).select(times_power_of_two(factor, rounded), f64x8::splat(x.simd, 0.0))
}

/// eˣ for any x.
#[inline(always)]
pub fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (factor, rounded) = exp_parts(x.max(-750.0).min(750.0));
    // The power of two goes on in halves, so that the product overflows and underflows as it should.
    let half = (rounded - ROUNDER).mul_add(0.5, ROUNDER);
    let other = times_power_of_two(f64x8::splat(x.simd, 1.0), rounded - half + ROUNDER);
    x.simd_eq(x).select(times_power_of_two(factor, half) * other, x)
}

/// ln x for any x: −∞ at 0, and NaN below it.
#[inline(always)]
pub fn ln<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    const TWO_TO_54: f64 = (1u64 << 54) as f64;
    let zero = f64x8::splat(x.simd, 0.0);
    if (x.simd_lt(f64::MIN_POSITIVE) | x.simd_eq(f64::INFINITY)).all_false() {
        return ln_of_normal(x, zero);
    }
    let subnormal = x.simd_lt(f64::MIN_POSITIVE);
    let ln = ln_of_normal(subnormal.select(x * TWO_TO_54, x), subnormal.select(zero + 54.0, zero));
    let ordinary = x.simd_gt(0.0) & x.simd_lt(f64::INFINITY);
    let at_or_below_zero = x.simd_eq(0.0).select(zero + f64::NEG_INFINITY, zero + f64::NAN);
    ordinary.select(ln, x.simd_gt(0.0).select(x, at_or_below_zero))
}

/// ln(x / 2^`halvings`), for an x that is NaN, or positive, finite and not subnormal.
#[inline(always)]
fn ln_of_normal<S: Simd>(x: f64x8<S>, halvings: f64x8<S>) -> f64x8<S> {
    // x = 2^power × m, with m between √½ and √2.
    let moved = x.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let m = f64x8::from_bits((moved & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits());
    let power =
        f64x8::from_bits((moved >> 52) + ROUNDER.to_bits()) - (halvings + (ROUNDER + 1023.0));
    // ln m = 2 artanh s = 2s + 2s³/3 + …, and 2s = f − fs keeps the leading term exact.
    let f = m - 1.0;
    let s = f / (m + 1.0);
    // Odd and even terms apart, as in `exp`.
    let (s2, s4) = (s * s, (s * s) * (s * s));
    let (mut odd, mut even) = (f64x8::splat(x.simd, 2.0 / 21.0), f64x8::splat(x.simd, 2.0 / 19.0));
    for term in [17.0, 13.0, 9.0, 5.0] {
        odd = odd.mul_add(s4, 2.0 / term);
        even = even.mul_add(s4, 2.0 / (term - 2.0));
    }
    let ln_m = s.mul_add(odd.mul_add(s2, even).mul_sub(s2, f), power.mul_add(LN_2_LOW, f));
    // The last term is 0, or carries a NaN through.
    power.mul_add(LN_2_HIGH, x.mul_add(0.0, ln_m))
}

/// ln(1 + x), accurate near 0.
#[inline(always)]
pub fn ln_1p<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let sum = x + 1.0;
    let lost_in_the_sum = (x - (sum - 1.0)) / sum;
    ln(sum) + super::observed(lost_in_the_sum, lost_in_the_sum)
}
