//! The log-densities of normal columns.

use super::tiles::{Strip, write_by_tiles};
use crate::simd::{self, Simd, f64x8, prelude::*};
use crate::special::LN_SQRT_TAU;
use crate::{Rows, dispatch};

/// The rows of a tile, in vectors: enough sums to hide the latency of adding to them.
const VECTORS: usize = 4;

/// A normal log-density as `peak − ((x − mean) × slope)²`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Parabola {
    pub(crate) mean: f64,
    pub(crate) slope: f64,
    pub(crate) peak: f64,
}

impl Parabola {
    pub(crate) fn new(mean: f64, sd: f64) -> Self {
        let slope = (std::f64::consts::FRAC_1_SQRT_2 / sd).min(f64::MAX);
        Self { mean, slope, peak: -sd.ln() - LN_SQRT_TAU }
    }

    #[inline(always)]
    pub(crate) fn at<S: Simd>(self, x: f64x8<S>) -> f64x8<S> {
        self.fall_from(f64x8::splat(x.simd, self.peak), x)
    }

    #[inline(always)]
    fn fall_from<S: Simd>(self, height: f64x8<S>, x: f64x8<S>) -> f64x8<S> {
        let z = (x - self.mean) * self.slope;
        (-z).mul_add(z, height)
    }
}

/// Writes the log-densities of independent columns, for states that have a parabola per column.
pub(crate) fn write_independent(states: &[&[Parabola]], rows: Rows, out: &mut [f64]) {
    let peak = |state: &&[Parabola]| state.iter().map(|parabola| parabola.peak).sum();
    let peaks: Vec<f64> = states.iter().map(peak).collect();
    dispatch!(s => write_by_tiles(s, rows, out, #[inline(always)] |state, tile, has_gaps| {
        if has_gaps {
            sum_columns::<_, true>(f64x8::splat(s, 0.0), states[state], tile)
        } else {
            sum_columns::<_, false>(f64x8::splat(s, peaks[state]), states[state], tile)
        }
    }));
}

/// With no `GAPS`, the peaks are left to `start`.
#[inline(always)]
fn sum_columns<S: Simd, const GAPS: bool>(
    start: f64x8<S>,
    parabolas: &[Parabola],
    tile: &[Strip<VECTORS>],
) -> [f64x8<S>; VECTORS] {
    let mut sums = [start; VECTORS];
    for (parabola, strip) in parabolas.iter().zip(tile) {
        for (sum, x) in sums.iter_mut().zip(strip) {
            let x = f64x8::load_array_ref(start.simd, x);
            *sum = if GAPS {
                *sum + simd::observed(x, parabola.at(x))
            } else {
                parabola.fall_from(*sum, x)
            };
        }
    }
    sums
}
