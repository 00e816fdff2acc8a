//! Vectorising across many posteriors at once, for `predict_and_update`.

use bda_core::simd::{self, LANES, Simd, f64x8, prelude::*};

/// Whole numbers up to this give a rising factorial faster as a product.
const LONGEST_PRODUCT: f64 = 12.0;
/// From here on, the asymptotic series below are good to the last place.
const STIRLING_FROM: f64 = 10.0;

/// Calls `step` on each belief, and writes `score` of the numbers that it returns to `out`.
#[inline(always)]
pub(super) fn step_and_score<S: Simd, P, const N: usize>(
    simd: S,
    beliefs: &mut [P],
    out: &mut [f64],
    mut step: impl FnMut(&mut P) -> [f64; N],
    score: impl Fn([f64x8<S>; N]) -> f64x8<S>,
) {
    // Gathering a batch before scoring it keeps the vector loads clear of the scalar stores.
    const BATCH: usize = 8 * LANES;
    let mut columns = [[STIRLING_FROM; BATCH]; N];
    for (beliefs, out) in beliefs.chunks_mut(BATCH).zip(out.chunks_mut(BATCH)) {
        for (index, belief) in beliefs.iter_mut().enumerate() {
            for (column, value) in columns.iter_mut().zip(step(belief)) {
                column[index] = value;
            }
        }
        let mut inputs = [&[][..]; N];
        for (input, column) in inputs.iter_mut().zip(&columns) {
            *input = column;
        }
        simd::update(
            simd,
            out,
            inputs,
            #[inline(always)]
            |_, values| score(values),
        );
    }
}

/// ln Γ(a + x) − ln Γ(a), for a > 0 and x ≥ 0, without the cancellation of that difference.
#[inline(always)]
pub(super) fn ln_rising<S: Simd>(a: f64x8<S>, x: f64) -> f64x8<S> {
    if x == 0.0 {
        return f64x8::splat(a.simd, 0.0);
    }
    if x <= LONGEST_PRODUCT && x == f64::from(x as u8) && !a.simd_gt(1e20).any_true() {
        return simd::ln(rising(a, x));
    }
    let small = a.simd_lt(STIRLING_FROM);
    if !small.any_true() {
        return by_stirling(a, x);
    }
    let ratio = rising(a, STIRLING_FROM) / rising(a + x, STIRLING_FROM);
    let shift = small.select(simd::ln(ratio), f64x8::splat(a.simd, 0.0));
    by_stirling(small.select(a + STIRLING_FROM, a), x) + shift
}

/// Γ(a + ½) / Γ(a) as √`square` × exp(`rest`), so that its logarithm can share a call with another.
#[inline(always)]
pub(super) fn half_rising<S: Simd>(a: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    let small = a.simd_lt(STIRLING_FROM);
    let (mut large, mut square) = (a, a);
    if small.any_true() {
        let ratio = rising(a, STIRLING_FROM) / rising(a + 0.5, STIRLING_FROM);
        large = small.select(a + STIRLING_FROM, a);
        square = small.select(large * ratio * ratio, a);
    }
    let coefficients = [
        691.0 / 180_224.0,
        -31.0 / 18_432.0,
        17.0 / 14_336.0,
        -1.0 / 640.0,
        1.0 / 192.0,
        -1.0 / 8.0,
    ];
    (square, odd_series(f64x8::splat(a.simd, 1.0) / large, coefficients))
}

/// a (a + 1) … (a + terms − 1).
#[inline(always)]
fn rising<S: Simd>(a: f64x8<S>, terms: f64) -> f64x8<S> {
    let mut product = a;
    for step in 1..terms as u8 {
        product *= a + f64::from(step);
    }
    product
}

#[inline(always)]
fn by_stirling<S: Simd>(a: f64x8<S>, x: f64) -> f64x8<S> {
    let one = f64x8::splat(a.simd, 1.0);
    let (inverse, sum) = (one / a, a + x);
    let errors = stirling_error(one / sum) - stirling_error(inverse);
    (a - 0.5).mul_add(simd::ln_1p(inverse * x), (simd::ln(sum) - 1.0).mul_add(x, errors))
}

/// What Stirling's formula lacks of ln Γ(z), given 1 / z.
#[inline(always)]
fn stirling_error<S: Simd>(inverse: f64x8<S>) -> f64x8<S> {
    odd_series(
        inverse,
        [-691.0 / 360_360.0, 1.0 / 1188.0, -1.0 / 1680.0, 1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0],
    )
}

/// The polynomial in odd powers of `x` with these coefficients, highest first.
#[inline(always)]
fn odd_series<S: Simd>(x: f64x8<S>, [highest, lower @ ..]: [f64; 6]) -> f64x8<S> {
    let (square, mut series) = (x * x, f64x8::splat(x.simd, highest));
    for coefficient in lower {
        series = series.mul_add(square, coefficient);
    }
    series * x
}
