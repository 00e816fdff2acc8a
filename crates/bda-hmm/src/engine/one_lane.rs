//! The product for a single lane, in which vectors run across the states instead.

use bda_core::dispatch;
use bda_core::simd::{LANES, Simd, f64x8, prelude::*};

use super::arithmetic::Semiring;
use super::lane::Lanes;
use super::moves::Moves;
use super::product::{ByEdge, Product};

/// Moves that were laid out for one lane, and their weights if those vary.
#[derive(Clone, Copy)]
pub(super) struct OneLane<'a> {
    pub(super) moves: &'a Moves,
    pub(super) varying: &'a [f64],
}

impl Product for OneLane<'_> {
    #[inline(always)]
    fn multiply<S: Copy, V: Lanes<S>, A: Semiring>(
        self,
        simd: S,
        vector: &[V::Cell],
        step: usize,
        out: &mut [V::Cell],
    ) {
        match self.moves {
            Moves::Rows(rows) if const { A::SUMS_IN_PAIRS } => {
                let (rows, vector, out) =
                    (rows.as_chunks().0, V::values(vector), V::values_mut(out));
                dispatch!(simd => multiply_rows::<_, A>(simd, rows, vector, out));
            }
            _ => ByEdge::new(self.moves, self.varying).multiply::<S, V, A>(simd, vector, step, out),
        }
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
