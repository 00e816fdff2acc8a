//! `exp` and `ln` on vectors, good to two units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::{Simd, f64x8, prelude::*};

/// ln 2 in two parts. The first has 32 bits, so its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0x1f_ffff);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

/// Adding 1.5 × 2⁵² rounds to a whole number, and leaves that number in the low bits.
pub(super) const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// Adding this instead leaves the bits of that power of two, but for a shift.
const TO_EXPONENT: f64 = ROUNDER + 1023.0;

/// (r/2) coth(r/2) as a ratio of quadratics in r², highest power first. They agree with it at
/// Chebyshev's points on |r| ≤ ln 2 / 2, which makes eʳ good to 1e-17.
const COTH_ABOVE: [f64; 3] = [15.007514104656375, 1681.3531412758941, 15132.629720578085];
const COTH_BELOW: [f64; 2] = [420.30066456112115, 15132.629720578085];

/// Splits eˣ into (1 + the first part) × 2ⁿ. The second part is n + [`TO_EXPONENT`].
///
/// A series would need five more multiplications, and leave the divider idle.
#[inline(always)]
fn exp_parts<S: Simd>(x: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    let rounded = x.mul_add(LOG2_E, TO_EXPONENT);
    let power = rounded - TO_EXPONENT;
    let r = power.mul_add(-LN_2_LOW, power.mul_add(-LN_2_HIGH, x));
    let r2 = r * r;
    let even = r2.mul_add(COTH_ABOVE[0], COTH_ABOVE[1]).mul_add(r2, COTH_ABOVE[2]);
    let odd = (r2 + COTH_BELOW[0]).mul_add(r2, COTH_BELOW[1]) * r;
    (odd / odd.mul_add(-0.5, even), rounded)
}

/// 2ⁿ from n + [`TO_EXPONENT`]. At n = −1023 it is 0.
#[inline(always)]
fn power_of_two<S: Simd>(rounded: f64x8<S>) -> f64x8<S> {
    f64x8::from_bits(rounded.to_bits() << 52)
}

/// eˣ for x ≤ 0, which is all that shifted log-densities need. It is 0 below −708.8, where the
/// result would be subnormal, and at NaN, which is what −∞ shifted by −∞ gives.
#[inline(always)]
pub fn exp_nonpositive<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let lowest = f64x8::splat(x.simd, -709.0);
    let (excess, rounded) = exp_parts(x.simd_gt(lowest).select(x, lowest));
    excess.mul_add(power_of_two(rounded), power_of_two(rounded))
}

/// eˣ for any x.
#[inline(always)]
pub fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (excess, rounded) = exp_parts(x.max(-750.0).min(750.0));
    // The power of two goes on in halves, so that the product overflows and underflows as it should.
    let half = (rounded - TO_EXPONENT).mul_add(0.5, TO_EXPONENT);
    let other = rounded - half + TO_EXPONENT;
    x.simd_eq(x).select((excess + 1.0) * power_of_two(half) * power_of_two(other), x)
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
    let power = f64x8::from_bits((moved >> 52) + ROUNDER.to_bits()) - (halvings + TO_EXPONENT);
    // ln m = 2 artanh s = 2s + 2s³/3 + …, and 2s = f − fs keeps the leading term exact.
    let f = m - 1.0;
    let s = f / (m + 1.0);
    // Odd and even terms apart, to halve the chain of dependent steps.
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
