//! The log-densities of normal columns.

use super::{add_observed, any_missing};
use crate::simd::{LANES, Simd, f64x8, prelude::*};
use crate::special::LN_SQRT_TAU;
use crate::{Rows, dispatch};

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

    pub(crate) fn add_to(self, x: &[f64], out: &mut [f64]) {
        add_observed!(out, [x] => |[x]| self.at(x));
    }
}

/// Adds the log-densities of complete rows, in runs of `VECTORS` vectors that stay in registers
/// while the columns go by. Gives the number of rows that this covers.
#[inline(always)]
fn add_runs<S: Simd, const VECTORS: usize>(
    simd: S,
    parabolas: &[Parabola],
    rows: Rows,
    out: &mut [f64],
) -> usize {
    let peak: f64 = parabolas.iter().map(|parabola| parabola.peak).sum();
    let runs = out.as_chunks_mut::<LANES>().0.as_chunks_mut::<VECTORS>().0;
    for (run, out) in runs.iter_mut().enumerate() {
        let mut sums = [f64x8::splat(simd, 0.0); VECTORS];
        for (sum, out) in sums.iter_mut().zip(&*out) {
            *sum = f64x8::load_array_ref(simd, out) + peak;
        }
        for (column, parabola) in parabolas.iter().enumerate() {
            let values = &rows.column(column).as_chunks::<LANES>().0[run * VECTORS..][..VECTORS];
            for (sum, x) in sums.iter_mut().zip(values) {
                *sum = parabola.fall_from(*sum, f64x8::load_array_ref(simd, x));
            }
        }
        for (sum, out) in sums.iter().zip(out) {
            sum.store_array(out);
        }
    }
    runs.len() * VECTORS * LANES
}

/// Whether no value is missing.
pub(crate) fn is_complete(rows: Rows) -> bool {
    !(0..rows.width()).any(|column| any_missing(rows.column(column)))
}

/// Adds the log-densities of independent columns, which may have gaps unless they are `complete`.
pub(crate) fn add_densities(parabolas: &[Parabola], rows: Rows, complete: bool, out: &mut [f64]) {
    let mut done = 0;
    if complete {
        done = dispatch!(s => {
            let done = add_runs::<_, 4>(s, parabolas, rows, out);
            done + add_runs::<_, 1>(s, parabolas, rows.slice(done..rows.len()), &mut out[done..])
        });
    }
    for (column, parabola) in parabolas.iter().enumerate().filter(|_| done < rows.len()) {
        parabola.add_to(&rows.column(column)[done..], &mut out[done..]);
    }
}
