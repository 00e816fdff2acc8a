//! Solves L z = x − mean for a block of rows, where L is a state's Cholesky factor.

use crate::distribution::MultivariateNormal;
use crate::simd::{LANES, Scratch, Simd, f64x8, prelude::*};
use crate::{Rows, dispatch};

/// Rows advance in tiles of this many vectors. With their sums of squares they fill the registers.
const VECTORS: usize = 3;
const TILE: usize = VECTORS * LANES;

/// One column of one tile.
type Strip = [[f64; LANES]; VECTORS];

/// A block of rows in tiles, and what the last state made of them.
pub(super) struct Whitener {
    width: usize,
    /// By tile, then by column.
    values: Scratch,
    /// The z of one tile.
    whitened: Scratch,
    squares: Scratch,
}

impl Whitener {
    pub(super) fn new(rows: Rows) -> Self {
        let (width, tiles) = (rows.width(), rows.len().div_ceil(TILE));
        let mut values = Scratch::new(tiles * width * TILE);
        let strips = values.as_chunks_mut::<TILE>().0;
        for column in 0..width {
            let (whole, rest) = rows.column(column).as_chunks::<TILE>();
            for (tile, strip) in whole.iter().enumerate() {
                strips[tile * width + column] = *strip;
            }
            if !rest.is_empty() {
                let last = &mut strips[whole.len() * width + column];
                last.fill(0.0);
                last[..rest.len()].copy_from_slice(rest);
            }
        }
        let (whitened, squares) = (Scratch::new(width * TILE), Scratch::new(tiles * TILE));
        Self { width, values, whitened, squares }
    }

    /// Each row's |z|² under `state`. That is NaN where a value is missing or z overflows, and
    /// padding follows the last row.
    pub(super) fn squares(&mut self, state: &MultivariateNormal) -> &mut [f64] {
        let factor = packed_factor(state);
        let (factor, mean) = (&factor[..], state.mean().as_slice());
        let whitened = strips_mut(&mut self.whitened);
        let tiles = strips_mut(&mut self.values).chunks_exact(self.width);
        dispatch!(s => for (tile, squares) in tiles.zip(strips_mut(&mut self.squares)) {
            solve(s, factor, mean, tile, whitened, squares);
        });
        &mut self.squares
    }
}

fn strips_mut(values: &mut [f64]) -> &mut [Strip] {
    values.as_chunks_mut().0.as_chunks_mut().0
}

/// The factor row by row, as the solve reads it: negated entries, then the diagonal's reciprocal.
pub(super) fn packed_factor(state: &MultivariateNormal) -> Scratch {
    let (width, factor) = (state.mean().len(), state.cholesky().as_slice());
    let mut packed = Scratch::new(width * (width + 1) / 2);
    for i in 0..width {
        let row = &mut packed[i * (i + 1) / 2..][..=i];
        row.iter_mut().zip(factor.chunks_exact(width)).for_each(|(out, column)| *out = -column[i]);
        row[i] = -1.0 / row[i];
    }
    packed
}

/// Forward substitution on one tile.
#[inline(always)]
fn solve<S: Simd>(
    simd: S,
    mut factor: &[f64],
    mean: &[f64],
    tile: &[Strip],
    whitened: &mut [Strip],
    out: &mut Strip,
) {
    let zero = f64x8::splat(simd, 0.0);
    let mut squares = [zero; VECTORS];
    for (i, (strip, &mean)) in tile.iter().zip(mean).enumerate() {
        let (row, later) = factor.split_at(i + 1);
        factor = later;
        let mut sums = [zero; VECTORS];
        for (sum, x) in sums.iter_mut().zip(strip) {
            *sum = f64x8::load_array_ref(simd, x) - mean;
        }
        for (&entry, earlier) in row[..i].iter().zip(&*whitened) {
            for (sum, z) in sums.iter_mut().zip(earlier) {
                *sum = f64x8::load_array_ref(simd, z).mul_add(entry, *sum);
            }
        }
        for ((sum, square), out) in sums.iter().zip(&mut squares).zip(&mut whitened[i]) {
            let z = *sum * row[i];
            z.store_array(out);
            *square = z.mul_add(z, *square);
        }
    }
    for (square, out) in squares.iter().zip(out) {
        square.store_array(out);
    }
}
