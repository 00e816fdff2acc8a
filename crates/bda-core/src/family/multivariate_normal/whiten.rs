//! Solves L z = x − mean for a block of rows, where L is a state's Cholesky factor.

use crate::distribution::MultivariateNormal;
use crate::simd::{self, LANES, Scratch, Simd, f64x8, prelude::*};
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
    /// Each z, laid out as `values` is. Only a block with gaps keeps more than one tile of them.
    whitened: Scratch,
    squares: Scratch,
    gaps: bool,
}

impl Whitener {
    pub(super) fn new(rows: Rows, gaps: bool) -> Self {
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
        let whitened = Scratch::new(if gaps { values.len() } else { width * TILE });
        Self { width, values, whitened, squares: Scratch::new(tiles * TILE), gaps }
    }

    /// Whitens the rows for `state`, with its mean in place of whatever is missing, and gives
    /// each one's |z|². That is NaN where it overflows, and padding follows the last row.
    pub(super) fn whiten(&mut self, state: &MultivariateNormal) -> &mut [f64] {
        let (factor, width) = (packed(state), self.width);
        let (factor, mean) = (&factor[..], state.mean().as_slice());
        let whitened = strips_mut(&mut self.whitened);
        let tiles =
            strips_mut(&mut self.values).chunks_exact(width).zip(strips_mut(&mut self.squares));
        if self.gaps {
            dispatch!(s => for ((tile, squares), z) in tiles.zip(whitened.chunks_exact_mut(width)) {
                solve::<_, true>(s, factor, mean, tile, z, squares);
            });
        } else {
            dispatch!(s => for (tile, squares) in tiles {
                solve::<_, false>(s, factor, mean, tile, whitened, squares);
            });
        }
        &mut self.squares
    }

    /// The z of one row of a block with gaps.
    pub(super) fn copy_row(&self, row: usize, z: &mut [f64]) {
        let strips = &self.whitened.as_chunks::<TILE>().0[row / TILE * self.width..];
        z.iter_mut().zip(strips).for_each(|(z, strip)| *z = strip[row % TILE]);
    }
}

fn strips_mut(values: &mut [f64]) -> &mut [Strip] {
    values.as_chunks_mut().0.as_chunks_mut().0
}

/// The factor row by row, as the solve reads it: negated entries, then the diagonal's reciprocal.
fn packed(state: &MultivariateNormal) -> Scratch {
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
fn solve<S: Simd, const GAPS: bool>(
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
            let x = f64x8::load_array_ref(simd, x);
            *sum = if GAPS { simd::observed(x, x - mean) } else { x - mean };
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
