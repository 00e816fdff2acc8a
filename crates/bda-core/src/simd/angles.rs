//! Sine and cosine on vectors.

use std::f64::consts::{FRAC_1_PI, PI};

use fearless_simd::{Simd, f64x8, prelude::*};

/// π in two parts. The first has 32 bits, so its product with a count of half turns is exact.
const PI_HIGH: f64 = f64::from_bits(PI.to_bits() & !0x1f_ffff);
const PI_LOW: f64 = (PI - PI_HIGH) + 1.224_646_799_147_353_2e-16;
/// Beyond this many radians the two parts would not do.
const FAR: f64 = 1e6;

/// ±1/n!, as the terms of sine and cosine have it.
const TAYLOR: [f64; 22] = {
    let (mut terms, mut n) = ([1.0; 22], 2);
    while n < terms.len() {
        terms[n] = -terms[n - 2] / (n * (n - 1)) as f64;
        n += 1;
    }
    terms
};

/// The sine and cosine of any x, to within 1e-15.
#[inline(always)]
pub fn sin_cos<S: Simd>(x: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    if x.abs().simd_gt(FAR).any_true() {
        let (sines, cosines) = far_sin_cos(x.to_array());
        let (far, near) = (x.abs().simd_gt(FAR), near_sin_cos(x));
        let load = f64x8::load_array;
        return (
            far.select(load(x.simd, sines), near.0),
            far.select(load(x.simd, cosines), near.1),
        );
    }
    near_sin_cos(x)
}

#[cold]
fn far_sin_cos(x: [f64; 8]) -> ([f64; 8], [f64; 8]) {
    (x.map(f64::sin), x.map(f64::cos))
}

#[inline(always)]
fn near_sin_cos<S: Simd>(x: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    let rounded = x.mul_add(FRAC_1_PI, super::math::ROUNDER);
    let half_turns = rounded - super::math::ROUNDER;
    let r = half_turns.mul_add(-PI_LOW, half_turns.mul_add(-PI_HIGH, x));
    let square = r * r;
    let (mut sine, mut cosine) =
        (f64x8::splat(x.simd, TAYLOR[21]), f64x8::splat(x.simd, TAYLOR[20]));
    for pair in (0..10).rev() {
        sine = sine.mul_add(square, TAYLOR[2 * pair + 1]);
        cosine = cosine.mul_add(square, TAYLOR[2 * pair]);
    }
    // An odd number of half turns changes both signs.
    let sign = rounded.to_bits() << 63;
    (f64x8::from_bits((sine * r).to_bits() ^ sign), f64x8::from_bits(cosine.to_bits() ^ sign))
}
