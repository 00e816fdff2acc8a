//! The pieces of every distribution of counts.
//!
//! Below [`LARGE`] a log-probability is the plain sum of its terms, with ln x! from a table. Above
//! it those terms would cancel, so it is a constant less a [`deviance`], as in Loader's method.

use std::sync::LazyLock;

use super::lookup::{gather, indices};
use super::{any_missing, derived, splat, times};
use crate::Rows;
use crate::simd::{self, Scratch, Simd, f64x8, prelude::*};
use crate::special::{LN_SQRT_TAU, ln_factorial, ln_poisson};

/// The smallest count that takes the careful form. Below it the plain one keeps 1e-12.
pub(crate) const LARGE: f64 = TABLE as f64;
const TABLE: usize = 1024;

/// ln x!, and what is left of it after x ln x − x.
struct Tables {
    ln_factorial: [f64; TABLE],
    remainder: [f64; TABLE],
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| Tables {
    ln_factorial: std::array::from_fn(|x| ln_factorial(x as f64)),
    remainder: std::array::from_fn(|x| -ln_poisson(x as f64, x as f64)),
});

/// ln x! − (x ln x − x) for any real x above 200, by Stirling's series.
#[inline(always)]
pub(crate) fn stirling_remainder<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    simd::ln(x).mul_add(0.5, simd::stirling_error::<_, 3>(x.recip()) + LN_SQRT_TAU)
}

/// x ln(x / mean) + mean − x, with an error like that of rounding the mean.
#[inline(always)]
pub(crate) fn deviance<S: Simd>(x: f64x8<S>, mean: f64x8<S>) -> f64x8<S> {
    let ratio = mean / x;
    x.simd_gt(0.0).select(x * ((ratio - 1.0) - simd::ln(ratio)), mean)
}

/// ln x! of each count. Any value may stand where `counts` is missing.
pub(crate) fn ln_factorials(counts: &[f64]) -> Scratch {
    let table = &TABLES.ln_factorial;
    derived!([counts] => |[x]| {
        let (small, large) = (gather(x.simd, table, &indices(x, TABLE)), x.simd_ge(LARGE));
        if large.all_false() {
            return small;
        }
        large.select(x.mul_add(simd::ln(x) - 1.0, stirling_remainder(x)), small)
    })
}

/// ln x! − (x ln x − x) of each count.
pub(crate) fn remainders(counts: &[f64]) -> Scratch {
    let table = &TABLES.remainder;
    derived!([counts] => |[x]| {
        let small = gather(x.simd, table, &indices(x, TABLE));
        x.simd_ge(LARGE).select(stirling_remainder(x), small)
    })
}

/// `counts`, missing wherever the column that they are conditional on is.
pub(crate) fn given(counts: &[f64], condition: &[f64]) -> Scratch {
    derived!([counts, condition] => |[x, on]| on.simd_eq(on).select(x, on))
}

/// The first column, missing wherever any of the others is.
pub(crate) fn usable_responses(rows: Rows) -> Scratch {
    let holed = (1..rows.width()).map(|j| rows.column(j)).filter(|column| any_missing(column));
    holed.fold(Scratch::copy_of(rows.column(0)), |responses, column| given(&responses, column))
}

/// `count` × ln(`count` / `total`), without the cancellation of two logarithms.
#[inline(always)]
pub(crate) fn times_ln_share<S: Simd>(count: f64x8<S>, total: f64x8<S>) -> f64x8<S> {
    let most = (count + count).simd_gt(total);
    let near_one = simd::ln_1p(most.select((count - total) / total, splat(count, 0.0)));
    times(count, most.select(near_one, simd::ln(count / total)))
}
