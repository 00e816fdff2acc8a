//! The product for a single lane, in which vectors run across the states instead.

use bda_core::dispatch;
use bda_core::simd::{LANES, Simd, f64x8, prelude::*};

use super::{Layout, MatrixProduct};
use crate::engine::arithmetic::Semiring;
use crate::engine::lane::Lanes;

/// A row of weights for each source, filled out to whole vectors.
#[derive(Clone, Copy)]
pub(crate) struct ByRow<'a>(&'a [[f64; LANES]]);

impl<'a> ByRow<'a> {
    pub(crate) fn new(layout: &'a Layout) -> Option<Self> {
        if let Layout::Rows(rows) = layout { Some(Self(rows.as_chunks().0)) } else { None }
    }
}

impl MatrixProduct for ByRow<'_> {
    #[inline(always)]
    fn multiply<S: Copy, V: Lanes<S>, A: Semiring>(
        self,
        _: S,
        vector: &[V::Cell],
        _: usize,
        out: &mut [V::Cell],
    ) {
        let (vector, out) = (V::values(vector), V::values_mut(out));
        dispatch!(simd => multiply_rows::<_, A>(simd, self.0, vector, out));
    }
}

#[inline(always)]
fn multiply_rows<S: Simd, A: Semiring>(
    simd: S,
    rows: &[[f64; LANES]],
    vector: &[f64],
    out: &mut [f64],
) {
    for (block, out) in out.chunks_mut(4 * LANES).enumerate() {
        let rows = &rows[4 * block..];
        match out.len().div_ceil(LANES) {
            1 => multiply_block::<S, A, 1>(simd, rows, vector, out),
            2 => multiply_block::<S, A, 2>(simd, rows, vector, out),
            3 => multiply_block::<S, A, 3>(simd, rows, vector, out),
            _ => multiply_block::<S, A, 4>(simd, rows, vector, out),
        }
    }
}

/// A few vectors of targets, whose sums stay in registers.
#[inline(always)]
fn multiply_block<S: Simd, A: Semiring, const WIDTH: usize>(
    simd: S,
    rows: &[[f64; LANES]],
    vector: &[f64],
    out: &mut [f64],
) {
    let (mut sums, pitch) = ([f64x8::splat(simd, A::ZERO); WIDTH], vector.len().div_ceil(LANES));
    for (source, &value) in vector.iter().enumerate() {
        let (value, weights) = (f64x8::splat(simd, value), &rows[source * pitch..][..WIDTH]);
        for index in 0..WIDTH {
            sums[index] = A::plus_product(sums[index], value, f64x8::read(simd, &weights[index]));
        }
    }
    let mut cells = [[0.0; LANES]; WIDTH];
    for index in 0..WIDTH {
        sums[index].write(&mut cells[index]);
    }
    out.copy_from_slice(&cells.as_flattened()[..out.len()]);
}
