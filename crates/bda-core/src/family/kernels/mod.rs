//! The vector loops that several families share.

pub(super) mod counts;
pub(super) mod lookup;
pub(super) mod parabola;
pub(super) mod split;

use crate::simd::{self, Scratch, Simd, f64x8, prelude::*};
use crate::{Result, Rows, dispatch};

/// A new column, as a vector expression of others: `derived!([x, y] => |[x, y]| x * y)`.
macro_rules! derived {
    ([$first:expr $(, $rest:expr)*] => |$values:pat_param| $body:expr) => {{
        let inputs: [&[f64]; _] = [$first $(, $rest)*];
        let mut column = $crate::simd::Scratch::new(inputs[0].len());
        let out = &mut column[..];
        $crate::dispatch!(s => $crate::simd::update(s, out, inputs, #[inline(always)] |_, $values| $body));
        column
    }};
}

/// Adds a vector expression of some columns to `$out`, wherever the first of them is observed.
macro_rules! add_observed {
    ($out:expr, [$($input:expr),+] => |$values:pat_param| $body:expr) => {{
        let (out, inputs): (&mut [f64], [&[f64]; _]) = ($out, [$($input),+]);
        $crate::dispatch!(s => $crate::simd::update(s, out, inputs, #[inline(always)] move |sum, inputs| {
            let $values = inputs;
            sum + $crate::simd::observed(inputs[0], $body)
        }));
    }};
}

pub(super) use {add_observed, derived};

/// Pairs each state with its column of `out`.
pub(super) fn with_columns<'a, T>(
    states: &'a [T],
    rows: Rows,
    out: &'a mut [f64],
) -> impl Iterator<Item = (&'a T, &'a mut [f64])> + use<'a, T> {
    states.iter().zip(out.chunks_exact_mut(rows.len().max(1)))
}

/// `value` in every lane, in the instruction set of `like`.
#[inline(always)]
pub(super) fn splat<S: Simd>(like: f64x8<S>, value: f64) -> f64x8<S> {
    f64x8::splat(like.simd, value)
}

/// `count` × `value`, where none of anything is 0, even of −∞.
#[inline(always)]
pub(super) fn times<S: Simd>(count: f64x8<S>, value: f64x8<S>) -> f64x8<S> {
    count.simd_gt(0.0).select(count * value, splat(count, 0.0))
}

/// A log-density whose terms may have overflowed into ∞ − ∞, which only a far outlier can cause.
#[inline(always)]
pub(super) fn or_impossible<S: Simd>(ln_density: f64x8<S>) -> f64x8<S> {
    ln_density.simd_lt(f64::INFINITY).select(ln_density, splat(ln_density, f64::NEG_INFINITY))
}

/// Over the rows where the first of `columns` is observed: the sum of the weights, and the weighted
/// sum of each column.
pub(super) fn weighted_sums<const N: usize>(
    weights: &[f64],
    columns: [&[f64]; N],
) -> (f64, [f64; N]) {
    dispatch!(s => {
        let zero = f64x8::splat(s, 0.0);
        let (weight, sums) = simd::fold_weighted(s, (zero, [zero; N]), weights, columns,
            #[inline(always)] |(weight, mut sums), w, values| {
                let counted = w.simd_gt(0.0) & values[0].simd_eq(values[0]);
                for (sum, value) in sums.iter_mut().zip(values) {
                    *sum += counted.select(w * value, zero);
                }
                (weight + counted.select(w, zero), sums)
            });
        let mut totals = [0.0; N];
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = sum.reduce_sum();
        }
        (weight.reduce_sum(), totals)
    })
}

/// The logarithm of each value.
pub(super) fn logarithms(values: &[f64]) -> Scratch {
    derived!([values] => |[x]| simd::ln(x))
}

pub(super) fn require_non_negative(rows: Rows, column: usize) -> Result<()> {
    rows.require(column, "finite, and 0 or more", |x| (0.0..f64::INFINITY).contains(&x))
}

pub(super) fn require_positive(rows: Rows, column: usize) -> Result<()> {
    rows.require(column, "positive and finite", |x| (x > 0.0) & (x < f64::INFINITY))
}

/// Whether any of `values` is missing.
pub(super) fn any_missing(values: &[f64]) -> bool {
    dispatch!(_ => values.iter().fold(false, |any, x| any | x.is_nan()))
}

/// The largest value that is not missing, or −∞.
pub(super) fn largest(values: &[f64]) -> f64 {
    dispatch!(s => {
        let start = f64x8::splat(s, f64::NEG_INFINITY);
        simd::fold(s, start, [values], #[inline(always)] |most, [x]| x.simd_gt(most).select(x, most))
            .reduce_max()
    })
}
