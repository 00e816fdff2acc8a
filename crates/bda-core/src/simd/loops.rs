//! Loops over columns, eight values at a time.
//!
//! Each has one call of its kernel, for whole vectors and the remainder alike, which halves the
//! code to compile.

use fearless_simd::{Simd, f64x8, prelude::*};

/// The number of values in a vector, on every processor.
pub const LANES: usize = 8;

/// `value` where `x` is observed, and 0 where it is missing. A product would not do: 0 × NaN is NaN.
#[inline(always)]
pub fn observed<S: Simd>(x: f64x8<S>, value: f64x8<S>) -> f64x8<S> {
    x.simd_eq(x).select(value, f64x8::splat(x.simd, 0.0))
}

/// Dispatches an [`update`]: `pass!(out, [x, y] => |sum, [x, y]| sum + x * y)`.
#[doc(hidden)]
#[macro_export]
macro_rules! __pass {
    ($out:expr, $inputs:expr => |$old:pat_param, $values:pat_param| $new:expr) => {{
        let (out, inputs): (&mut [f64], [&[f64]; _]) = ($out, $inputs);
        $crate::dispatch!(s => $crate::simd::update(s, out, inputs, #[inline(always)] move |$old, $values| $new))
    }};
}

pub use __pass as pass;

/// Replaces each value of `out` with `f(that value, the inputs' values in that row)`.
///
/// Panics if an input is shorter than `out`.
#[inline(always)]
pub fn update<S: Simd, const N: usize>(
    simd: S,
    out: &mut [f64],
    inputs: [&[f64]; N],
    mut f: impl FnMut(f64x8<S>, [f64x8<S>; N]) -> f64x8<S>,
) {
    let (columns, vectors) = (Columns::new(inputs, out.len()), out.len().div_ceil(LANES));
    let (whole, rest) = out.as_chunks_mut::<LANES>();
    for index in 0..vectors {
        let (old, values) = match whole.get(index) {
            Some(old) => (f64x8::load_array_ref(simd, old), columns.whole(simd, index)),
            None => (padded(simd, rest), columns.rest(simd)),
        };
        let new = f(old, values);
        match whole.get_mut(index) {
            Some(out) => new.store_array(out),
            None => store_leading(new, rest),
        }
    }
}

/// Folds the rows of `inputs` into `state`. The last vector is filled out with missing values.
///
/// Panics if an input is shorter than the first.
#[inline(always)]
pub fn fold<S: Simd, const N: usize, T>(
    simd: S,
    state: T,
    inputs: [&[f64]; N],
    mut f: impl FnMut(T, [f64x8<S>; N]) -> T,
) -> T {
    fold_weighted(
        simd,
        state,
        inputs[0],
        inputs,
        #[inline(always)]
        |state, _, values| f(state, values),
    )
}

/// [`fold`] with a column of weights beside the `inputs`.
#[inline(always)]
pub(crate) fn fold_weighted<S: Simd, const N: usize, T>(
    simd: S,
    mut state: T,
    weights: &[f64],
    inputs: [&[f64]; N],
    mut f: impl FnMut(T, f64x8<S>, [f64x8<S>; N]) -> T,
) -> T {
    let columns = Columns::new(inputs, weights.len());
    let (whole, rest) = weights.as_chunks::<LANES>();
    for index in 0..weights.len().div_ceil(LANES) {
        let (weights, values) = match whole.get(index) {
            Some(weights) => (f64x8::load_array_ref(simd, weights), columns.whole(simd, index)),
            None => (padded(simd, rest), columns.rest(simd)),
        };
        state = f(state, weights, values);
    }
    state
}

/// Columns of one length, split into whole vectors and a remainder.
struct Columns<'a, const N: usize>([(&'a [[f64; LANES]], &'a [f64]); N]);

// Plain loops: `array::map` is not reliably inlined.
impl<'a, const N: usize> Columns<'a, N> {
    #[inline(always)]
    fn new(inputs: [&'a [f64]; N], len: usize) -> Self {
        let mut parts = [(&[][..], &[][..]); N];
        for (part, input) in parts.iter_mut().zip(inputs) {
            *part = input[..len].as_chunks();
        }
        Self(parts)
    }

    #[inline(always)]
    fn whole<S: Simd>(&self, simd: S, index: usize) -> [f64x8<S>; N] {
        let mut vectors = [f64x8::splat(simd, 0.0); N];
        for (vector, (whole, _)) in vectors.iter_mut().zip(&self.0) {
            *vector = f64x8::load_array_ref(simd, &whole[index]);
        }
        vectors
    }

    #[inline(always)]
    fn rest<S: Simd>(&self, simd: S) -> [f64x8<S>; N] {
        let mut vectors = [f64x8::splat(simd, 0.0); N];
        for (vector, (_, rest)) in vectors.iter_mut().zip(&self.0) {
            *vector = padded(simd, rest);
        }
        vectors
    }
}

#[inline(always)]
fn padded<S: Simd>(simd: S, values: &[f64]) -> f64x8<S> {
    // Lane by lane: a copy of unknown length is a call, and stalls the load that follows it.
    f64x8::from_fn(
        simd,
        #[inline(always)]
        |lane| values.get(lane).copied().unwrap_or(f64::NAN),
    )
}

#[inline(always)]
fn store_leading<S: Simd>(vector: f64x8<S>, out: &mut [f64]) {
    for (lane, value) in vector.to_array().into_iter().enumerate() {
        if let Some(out) = out.get_mut(lane) {
            *out = value;
        }
    }
}
