//! The densities of complete rows, from z = W (x − mean), where W undoes a state's covariance.

use crate::distribution::MultivariateNormal;
use crate::family::kernels::or_impossible;
use crate::family::kernels::tiles::{Strip, write_by_tiles};
use crate::simd::{Simd, f64x8, prelude::*};
use crate::{Rows, dispatch};

/// The rows of a tile, in vectors. With more, two entries of z would not fit in the registers.
const VECTORS: usize = 2;

/// Writes each state's log-densities, which are −∞ in rows with gaps, and tells if there are any.
pub(super) fn write_complete(states: &[MultivariateNormal], rows: Rows, out: &mut [f64]) -> bool {
    dispatch!(s => write_by_tiles(s, rows, out, #[inline(always)] |index, tile, _| {
        let (state, odd) = (&states[index], tile.len() % 2);
        let mut sums = [f64x8::splat(s, 0.0); VECTORS];
        if odd == 1 {
            add_squares::<_, 1>(s, state, &tile[..1], &mut sums);
        }
        for pairs in 1..tile.len() / 2 + 1 {
            add_squares::<_, 2>(s, state, &tile[..odd + 2 * pairs], &mut sums);
        }
        for sum in &mut sums {
            *sum = or_impossible(sum.mul_add(-0.5, state.ln_peak()));
        }
        sums
    }))
}

/// Adds the squares of the last `ENTRIES` of z that the `leading` columns determine. They share
/// each load of a column.
#[inline(always)]
fn add_squares<S: Simd, const ENTRIES: usize>(
    simd: S,
    state: &MultivariateNormal,
    leading: &[Strip<VECTORS>],
    sums: &mut [f64x8<S>; VECTORS],
) {
    let mean = &state.mean().as_slice()[..leading.len()];
    let (mut z, mut rows) = ([[f64x8::splat(simd, 0.0); VECTORS]; ENTRIES], [mean; ENTRIES]);
    for (entry, row) in rows.iter_mut().enumerate() {
        *row = &state.whitening(leading.len() - ENTRIES + entry)[..leading.len()];
    }
    // Counted loops unroll, which keeps z in registers.
    for column in 0..leading.len() {
        for vector in 0..VECTORS {
            let distance = f64x8::load_array_ref(simd, &leading[column][vector]) - mean[column];
            for entry in 0..ENTRIES {
                z[entry][vector] = distance.mul_add(rows[entry][column], z[entry][vector]);
            }
        }
    }
    for z in z {
        for vector in 0..VECTORS {
            sums[vector] = z[vector].mul_add(z[vector], sums[vector]);
        }
    }
}
