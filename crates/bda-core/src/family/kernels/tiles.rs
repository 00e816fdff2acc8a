//! Densities of several columns, a tile of rows at a time.
//!
//! A tile stays in the first-level cache while every state reads it, and a state's results for it
//! stay in registers while the columns go by.

use crate::Rows;
use crate::simd::{LANES, Scratch, Simd, f64x8, prelude::*};

/// One column of a tile, which has so many `VECTORS` of rows.
pub(crate) type Strip<const VECTORS: usize> = [[f64; LANES]; VECTORS];

/// Fills each state's column of `out` with `kernel(state, tile, whether the tile has gaps)`, and
/// tells whether any tile had.
#[inline(always)]
pub(crate) fn write_by_tiles<S: Simd, const VECTORS: usize>(
    simd: S,
    rows: Rows,
    out: &mut [f64],
    mut kernel: impl FnMut(usize, &[Strip<VECTORS>], bool) -> [f64x8<S>; VECTORS],
) -> bool {
    let (mut tile, mut any_gaps) = (Scratch::new(rows.width() * VECTORS * LANES), false);
    let tile: &mut [Strip<VECTORS>] = tile.as_chunks_mut().0.as_chunks_mut().0;
    for start in (0..rows.len()).step_by(VECTORS * LANES) {
        let has_gaps = load(simd, rows.slice(start..rows.len()), tile);
        for (state, out) in out.chunks_exact_mut(rows.len()).enumerate() {
            store(kernel(state, tile, has_gaps), &mut out[start..]);
        }
        any_gaps |= has_gaps;
    }
    any_gaps
}

/// Fills `tile` with the leading `rows` and then zeros, and tells whether it has gaps.
#[inline(always)]
fn load<S: Simd, const VECTORS: usize>(simd: S, rows: Rows, tile: &mut [Strip<VECTORS>]) -> bool {
    let mut gaps = f64x8::splat(simd, 0.0).is_nan();
    for (column, strip) in tile.iter_mut().enumerate() {
        let values = rows.column(column);
        match values.as_chunks().0.first_chunk() {
            Some(whole) => *strip = *whole,
            None => {
                *strip = [[0.0; LANES]; VECTORS];
                strip.as_flattened_mut()[..values.len()].copy_from_slice(values);
            }
        }
        for x in &*strip {
            gaps |= f64x8::load_array_ref(simd, x).is_nan();
        }
    }
    gaps.any_true()
}

/// Writes as much of `results` as `out` has room for.
#[inline(always)]
fn store<S: Simd, const VECTORS: usize>(results: [f64x8<S>; VECTORS], out: &mut [f64]) {
    let mut strip = [[0.0; LANES]; VECTORS];
    for (result, vector) in results.iter().zip(&mut strip) {
        result.store_array(vector);
    }
    match out.as_chunks_mut().0.first_chunk_mut() {
        Some(whole) => *whole = strip,
        None => out.copy_from_slice(&strip.as_flattened()[..out.len()]),
    }
}
