//! Vectorising across many posteriors at once, for `predict_and_update`.
//!
//! A score is built up in short passes. Inlined into one kernel, it would overflow a thread's stack
//! in an unoptimised build.

use bda_core::simd::{self, LANES, Simd, f64x8, prelude::*};

/// Whole numbers up to this give a rising factorial faster as a product.
const LONGEST_PRODUCT: f64 = 12.0;
/// From here on, the asymptotic series below are good to the last place.
const STIRLING_FROM: f64 = 10.0;

/// Adds a vector expression in some columns to `$out`, in a stack frame of its own.
macro_rules! add_pass {
    ($out:expr, $columns:expr => |$values:pat_param| $term:expr) => {
        $crate::pair::lanes::in_own_frame(&mut || {
            bda_core::simd::pass!($out, $columns => |sum, $values| sum + $term)
        })
    };
}
pub(super) use add_pass;

#[inline(never)]
pub(super) fn in_own_frame(pass: &mut dyn FnMut()) {
    pass();
}

/// Calls `step` on each belief, and has `score` add a function of the numbers that it returns to
/// zeros in `out`.
pub(super) fn step_and_score<P, const N: usize>(
    beliefs: &mut [P],
    out: &mut [f64],
    mut step: impl FnMut(&mut P) -> [f64; N],
    score: impl Fn([&[f64]; N], &mut [f64]),
) {
    const BATCH: usize = 16 * LANES;
    let mut columns = [[0.0; BATCH]; N];
    for (beliefs, out) in beliefs.chunks_mut(BATCH).zip(out.chunks_mut(BATCH)) {
        for (index, belief) in beliefs.iter_mut().enumerate() {
            for (column, value) in columns.iter_mut().zip(step(belief)) {
                column[index] = value;
            }
        }
        out.fill(0.0);
        score(columns.each_ref().map(|column| &column[..out.len()]), out);
    }
}

/// Adds the log of each of `values`.
pub(super) fn add_ln(values: &[f64], out: &mut [f64]) {
    add_pass!(out, [values] => |[x]| simd::ln(x));
}

/// Adds `sign` × (ln Γ(a + x) − ln Γ(a)) for each a > 0 of `shapes`, and x ≥ 0, without the
/// cancellation of that difference.
pub(super) fn add_ln_rising(sign: f64, shapes: &[f64], x: f64, out: &mut [f64]) {
    if x == 0.0 {
        return;
    }
    let could_overflow = || shapes.iter().fold(false, |any, &a| any | (a > 1e20));
    if x <= LONGEST_PRODUCT && x == f64::from(x as u8) && !could_overflow() {
        return add_pass!(out, [shapes] => |[a]| simd::ln(rising(a, x)) * sign);
    }
    add_pass!(out, [shapes] => |[a]| {
        by_stirling(a.simd_lt(STIRLING_FROM).select(a + STIRLING_FROM, a), x) * sign
    });
    add_pass!(out, [shapes] => |[a]| shift_back(a, x) * sign);
}

/// What is lost by moving an `a` below [`STIRLING_FROM`] up by that much.
#[inline(always)]
fn shift_back<S: Simd>(a: f64x8<S>, x: f64) -> f64x8<S> {
    let (small, zero) = (a.simd_lt(STIRLING_FROM), f64x8::splat(a.simd, 0.0));
    if !small.any_true() {
        return zero;
    }
    small.select(simd::ln(rising(a, STIRLING_FROM) / rising(a + x, STIRLING_FROM)), zero)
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
        -1.0 / 8.0,
        1.0 / 192.0,
        -1.0 / 640.0,
        17.0 / 14_336.0,
        -31.0 / 18_432.0,
        691.0 / 180_224.0,
    ];
    (square, simd::odd_series(large.recip(), &coefficients))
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
    let errors = simd::stirling_error::<_, 6>(one / sum) - simd::stirling_error::<_, 6>(inverse);
    (a - 0.5).mul_add(simd::ln_1p(inverse * x), (simd::ln(sum) - 1.0).mul_add(x, errors))
}
