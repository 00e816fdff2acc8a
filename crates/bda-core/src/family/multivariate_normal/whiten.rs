//! The densities of complete rows, by solving L z = x − mean, where L is a state's Cholesky factor.

use crate::distribution::MultivariateNormal;
use crate::family::kernels::or_impossible;
use crate::family::kernels::tiles::{Strip, TILE, VECTORS, strips_mut, write_by_tiles};
use crate::simd::{Scratch, Simd, f64x8, prelude::*};
use crate::{Rows, dispatch};

/// Writes each state's log-densities, which are −∞ in rows with gaps, and tells if there are any.
pub(super) fn write_complete(states: &[MultivariateNormal], rows: Rows, out: &mut [f64]) -> bool {
    let factors: Vec<_> = states.iter().map(packed_factor).collect();
    let mut whitened = Scratch::new(rows.width() * TILE);
    let whitened = strips_mut(&mut whitened);
    dispatch!(s => write_by_tiles(s, rows, out, #[inline(always)] |index, tile, _| {
        let (state, factor) = (&states[index], &factors[index][..]);
        let mean = state.mean().as_slice();
        for first in (0..tile.len() / 2).map(|pair| 2 * pair) {
            substitute::<_, 2>(s, first, factor, mean, tile, whitened);
        }
        if tile.len() % 2 == 1 {
            substitute::<_, 1>(s, tile.len() - 1, factor, mean, tile, whitened);
        }
        ln_densities(s, state.ln_peak(), whitened)
    }))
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

/// Solves for `COLUMNS` of z from `first` on. They share each load of the earlier ones.
#[inline(always)]
fn substitute<S: Simd, const COLUMNS: usize>(
    simd: S,
    first: usize,
    factor: &[f64],
    mean: &[f64],
    tile: &[Strip],
    whitened: &mut [Strip],
) {
    let (earlier, later) = whitened.split_at_mut(first);
    let (mut sums, mut rows) = ([[f64x8::splat(simd, 0.0); VECTORS]; COLUMNS], [factor; COLUMNS]);
    // Counted loops unroll, which keeps the sums in registers.
    for c in 0..COLUMNS {
        let i = first + c;
        rows[c] = &factor[i * (i + 1) / 2..][..i + 1];
        for v in 0..VECTORS {
            sums[c][v] = f64x8::load_array_ref(simd, &tile[i][v]) - mean[i];
        }
    }
    for (j, strip) in earlier.iter().enumerate() {
        for v in 0..VECTORS {
            let z = f64x8::load_array_ref(simd, &strip[v]);
            for c in 0..COLUMNS {
                sums[c][v] = z.mul_add(rows[c][j], sums[c][v]);
            }
        }
    }
    for c in 0..COLUMNS {
        for v in 0..VECTORS {
            let z = sums[c][v] * rows[c][first + c];
            z.store_array(&mut later[c][v]);
            for next in c + 1..COLUMNS {
                sums[next][v] = z.mul_add(rows[next][first + c], sums[next][v]);
            }
        }
    }
}

#[inline(always)]
fn ln_densities<S: Simd>(simd: S, peak: f64, whitened: &[Strip]) -> [f64x8<S>; VECTORS] {
    let mut sums = [f64x8::splat(simd, 0.0); VECTORS];
    for strip in whitened {
        for (sum, z) in sums.iter_mut().zip(strip) {
            let z = f64x8::load_array_ref(simd, z);
            *sum = z.mul_add(z, *sum);
        }
    }
    for sum in &mut sums {
        *sum = or_impossible(sum.mul_add(-0.5, peak));
    }
    sums
}
