//! Loops over columns, eight values at a time.
//!
//! Each runs over the whole vectors and then over a padded copy of what is left, so that its kernel
//! is compiled once.

use fearless_simd::{Simd, f64x8, i64x8, mask64x8, prelude::*};

/// The number of values in a vector, on every processor.
pub const LANES: usize = 8;

/// `value` where `x` is observed, and 0 where it is missing. A product would not do: 0 × NaN is NaN.
#[inline(always)]
pub fn observed<S: Simd>(x: f64x8<S>, value: f64x8<S>) -> f64x8<S> {
    zero_unless(x.simd_eq(x), value)
}

/// `value` in the `kept` lanes, and 0 in the others. It is one step where a select is two.
#[inline(always)]
pub fn zero_unless<S: Simd>(kept: mask64x8<S>, value: f64x8<S>) -> f64x8<S> {
    (kept.to_vector() & value.bitcast::<i64x8<S>>()).bitcast()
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
    let (columns, mut last) =
        (Columns::new(inputs, out.len()), Columns::new([out], out.len()).last);
    let (whole, rest) = out.as_chunks_mut::<LANES>();
    for part in 0..columns.parts {
        let out = if part == 0 { &mut *whole } else { &mut last };
        let inputs = columns.part(part, out.len());
        for (index, out) in out.iter_mut().enumerate() {
            f(f64x8::load_array_ref(simd, out), load(simd, inputs, index)).store_array(out);
        }
    }
    if !rest.is_empty() {
        store_leading(&last[0], rest);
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
    let (columns, len) = (Columns::new(inputs, weights.len()), weights.len());
    let weights = Columns::new([weights], len);
    for part in 0..columns.parts {
        let vectors = if part == 0 { len / LANES } else { 1 };
        let (inputs, [weights]) = (columns.part(part, vectors), weights.part(part, vectors));
        for (index, weights) in weights.iter().enumerate() {
            state = f(state, f64x8::load_array_ref(simd, weights), load(simd, inputs, index));
        }
    }
    state
}

type Vector = [f64; LANES];

/// Columns of one length in one or two parts: their whole vectors, and any padded last one.
struct Columns<'a, const N: usize> {
    whole: [&'a [Vector]; N],
    last: [Vector; N],
    parts: usize,
}

// Plain loops: `array::map` is not reliably inlined.
impl<'a, const N: usize> Columns<'a, N> {
    #[inline(always)]
    fn new(inputs: [&'a [f64]; N], len: usize) -> Self {
        let (mut whole, mut last) = ([&[][..]; N], [[0.0; LANES]; N]);
        for column in 0..N {
            let rest;
            (whole[column], rest) = inputs[column][..len].as_chunks();
            if !rest.is_empty() {
                last[column] = padded(rest);
            }
        }
        Self { whole, last, parts: if len.is_multiple_of(LANES) { 1 } else { 2 } }
    }

    /// Stating the number of `vectors` spares the loop its bounds checks.
    #[inline(always)]
    fn part(&self, part: usize, vectors: usize) -> [&[Vector]; N] {
        let mut columns = self.whole;
        for (column, last) in columns.iter_mut().zip(&self.last) {
            *column = &(if part == 0 { *column } else { std::slice::from_ref(last) })[..vectors];
        }
        columns
    }
}

#[inline(always)]
fn load<S: Simd, const N: usize>(simd: S, columns: [&[Vector]; N], index: usize) -> [f64x8<S>; N] {
    let mut vectors = [f64x8::splat(simd, 0.0); N];
    for column in 0..N {
        vectors[column] = f64x8::load_array_ref(simd, &columns[column][index]);
    }
    vectors
}

/// Inlined, since a vector that is stored in pieces stalls the load that follows. A stream pays
/// that at every row.
#[inline(always)]
fn padded(values: &[f64]) -> Vector {
    let mut vector = [f64::NAN; LANES];
    for (lane, value) in vector.iter_mut().enumerate() {
        *value = values.get(lane).copied().unwrap_or(f64::NAN);
    }
    vector
}

#[inline(never)]
fn store_leading(vector: &Vector, out: &mut [f64]) {
    out.iter_mut().zip(vector).for_each(|(out, &value)| *out = value);
}
