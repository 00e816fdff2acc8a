//! Passes over whole columns, of which the simpler kernels are made.

use crate::simd::{self, Scratch, Simd, f64x8, prelude::*};
use crate::{Rows, dispatch};

/// A new column, as a vector expression of others: `derived!([x, y] => |[x, y]| x * y)`.
macro_rules! derived {
    ([$($input:expr),+] => |$values:pat_param| $body:expr) => {{
        let inputs: [&[f64]; _] = [$($input),+];
        let mut column = $crate::simd::Scratch::new(inputs[0].len());
        $crate::simd::pass!(&mut column, inputs => |_, $values| $body);
        column
    }};
}

/// Writes a vector expression of some columns to `$out`, and 0 wherever the first is missing.
macro_rules! write_observed {
    ($out:expr, $inputs:expr => |$values:pat_param| $body:expr) => {
        $crate::simd::pass!($out, $inputs => |_, inputs @ $values| $crate::simd::observed(inputs[0], $body))
    };
}

/// Adds a vector expression of some columns to `$out`, wherever the first of them is observed.
macro_rules! add_observed {
    ($out:expr, $inputs:expr => |$values:pat_param| $body:expr) => {
        $crate::simd::pass!($out, $inputs => |sum, inputs @ $values| sum + $crate::simd::observed(inputs[0], $body))
    };
}

pub(crate) use {add_observed, derived, write_observed};

/// Pairs each state with its column of `out`.
pub(crate) fn with_columns<'a, T>(
    states: &'a [T],
    rows: Rows,
    out: &'a mut [f64],
) -> impl Iterator<Item = (&'a T, &'a mut [f64])> + use<'a, T> {
    states.iter().zip(out.chunks_exact_mut(rows.len().max(1)))
}

/// `value` in every lane, in the instruction set of `like`.
#[inline(always)]
pub(crate) fn splat<S: Simd>(like: f64x8<S>, value: f64) -> f64x8<S> {
    f64x8::splat(like.simd, value)
}

/// `count` × `value`, where none of anything is 0, even of −∞.
#[inline(always)]
pub(crate) fn times<S: Simd>(count: f64x8<S>, value: f64x8<S>) -> f64x8<S> {
    simd::zero_unless(count.simd_gt(0.0), count * value)
}

/// A log-density whose terms may have overflowed into ∞ − ∞, which only a far outlier can cause.
#[inline(always)]
pub(crate) fn or_impossible<S: Simd>(ln_density: f64x8<S>) -> f64x8<S> {
    ln_density.simd_lt(f64::INFINITY).select(ln_density, splat(ln_density, f64::NEG_INFINITY))
}

/// Over the rows where the first of `columns` is observed: the sum of the weights, and the weighted
/// sum of each column.
pub(crate) fn weighted_sums<const N: usize>(
    weights: &[f64],
    columns: [&[f64]; N],
) -> (f64, [f64; N]) {
    dispatch!(s => {
        let zero = f64x8::splat(s, 0.0);
        let (weight, sums) = simd::fold_weighted(s, (zero, [zero; N]), weights, columns,
            #[inline(always)] |(weight, mut sums), w, values| {
                let counted = w.simd_gt(0.0) & values[0].simd_eq(values[0]);
                for (sum, value) in sums.iter_mut().zip(values) {
                    *sum += simd::zero_unless(counted, w * value);
                }
                (weight + simd::zero_unless(counted, w), sums)
            });
        let mut totals = [0.0; N];
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = sum.reduce_sum();
        }
        (weight.reduce_sum(), totals)
    })
}

/// The logarithm of each value.
pub(crate) fn logarithms(values: &[f64]) -> Scratch {
    derived!([values] => |[x]| simd::ln(x))
}

/// Whether any of `values` is missing.
pub(crate) fn any_missing(values: &[f64]) -> bool {
    dispatch!(_ => values.iter().filter(|x| x.is_nan()).count()) > 0
}

/// The largest value that is not missing, or −∞.
pub(crate) fn largest(values: &[f64]) -> f64 {
    dispatch!(s => {
        let start = f64x8::splat(s, f64::NEG_INFINITY);
        simd::fold(s, start, [values], #[inline(always)] |most, [x]| x.simd_gt(most).select(x, most))
            .reduce_max()
    })
}

/// The sum of `values`, which is NaN if any of them is.
pub(crate) fn sum(values: &[f64]) -> f64 {
    let (whole, rest) = values.split_at(values.len() / simd::LANES * simd::LANES);
    let of_whole = dispatch!(s => {
        simd::fold(s, f64x8::splat(s, 0.0), [whole], #[inline(always)] |sum, [x]| sum + x).reduce_sum()
    });
    of_whole + rest.iter().sum::<f64>()
}

/// Runs `task` on a copy of `rows` whose first column is `responses`.
pub(crate) fn with_responses<T>(rows: Rows, responses: &[f64], task: impl FnOnce(Rows) -> T) -> T {
    if rows.width() == 1 {
        return task(responses.into());
    }
    let mut copy = Scratch::new(rows.len() * rows.width());
    for (column, out) in copy.chunks_exact_mut(rows.len().max(1)).enumerate() {
        out.copy_from_slice(if column == 0 { responses } else { rows.column(column) });
    }
    task(Rows::from_columns(&copy, rows.width()))
}
