//! The weight, mean and centred sum of squares of one column.

use serde::{Deserialize, Serialize};

use super::{HEAVY_CANCELLATION, MOST_PASSES, blend};
use crate::family::delegate::Weighted;
use crate::family::kernels::weighted_sums;
use crate::simd::{self, LANES, f64x8, prelude::*};
use crate::{Rows, Statistic, dispatch};

/// The weight, mean and centred sum of squares of some numbers.
///
/// ```
/// use bda_core::family::Moments;
///
/// let mut moments = Moments::default();
/// moments.add(&[1e9 + 1.0, f64::NAN, 1e9 + 3.0], &[1.0, 1.0, 1.0]);
/// assert_eq!((moments.weight, moments.mean, moments.squares), (2.0, 1e9 + 2.0, 2.0));
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Moments {
    /// Σ w.
    pub weight: f64,
    /// Σ w x / Σ w, or 0 with no weight.
    pub mean: f64,
    /// Σ w (x − mean)², which is ∞ if it overflows.
    pub squares: f64,
}

impl Moments {
    /// Takes in the `values` that are not missing, each with its weight.
    pub fn add(&mut self, values: &[f64], weights: &[f64]) {
        self.add_near(0.0, values, weights);
    }

    /// [`add`](Self::add), which takes one pass if `guess` is near the mean.
    pub(crate) fn add_near(&mut self, guess: f64, values: &[f64], weights: &[f64]) {
        let centre = self.centre(guess);
        self.add_sums(centre, sums_about::<true>(centre, values, weights), values, weights);
    }

    /// [`add_near`](Self::add_near), which is faster if `values` have no gaps.
    pub(crate) fn add_complete(&mut self, guess: f64, values: &[f64], weights: &[f64]) {
        let (centre, whole) = (self.centre(guess), values.len() / LANES * LANES);
        let sums = sums_about::<false>(centre, &values[..whole], weights);
        let done = if sums[2].is_finite() { whole } else { 0 };
        if done > 0 {
            self.add_sums(centre, sums, &values[..whole], weights);
        }
        if done < values.len() {
            self.add_near(guess, &values[done..], &weights[done..]);
        }
    }

    /// [`add_near`](Self::add_near) for each column of `rows`. It is faster, if they have no gaps.
    pub(crate) fn add_complete_columns(
        columns: &mut [Self],
        guesses: &[f64],
        rows: Rows,
        weights: &[f64],
    ) {
        let weight = weighted_sums(weights, [weights]).0;
        for (first, pair) in (0..).step_by(2).zip(columns.chunks_mut(2)) {
            let ends = [0, pair.len() - 1];
            let centres = ends.map(|at| pair[at].centre(guesses[first + at]));
            let values = ends.map(|at| rows.column(first + at));
            let sums = unmasked_sums_about(centres, values, weights);
            for (at, (moments, [sum, squares])) in pair.iter_mut().zip(sums).enumerate() {
                if squares.is_finite() {
                    moments.add_sums(centres[at], [weight, sum, squares], values[at], weights);
                } else {
                    moments.add_near(centres[at], values[at], weights);
                }
            }
        }
    }

    fn centre(&self, guess: f64) -> f64 {
        if self.weight > 0.0 { self.mean } else { guess }
    }

    /// Takes in `values`, given their [`sums_about`] `centre`.
    #[inline]
    fn add_sums(&mut self, mut centre: f64, mut sums: [f64; 3], values: &[f64], weights: &[f64]) {
        for pass in 1..=MOST_PASSES {
            let [weight, sum, squares] = sums;
            if weight == 0.0 {
                return;
            }
            let shift = sum / weight;
            let centred =
                if squares.is_finite() { (squares - sum * shift).max(0.0) } else { squares };
            let mut merged = *self;
            merged.merge(&Self { weight, mean: centre + shift, squares: centred });
            let accurate = squares.is_finite() && merged.squares >= HEAVY_CANCELLATION * squares;
            if accurate || pass == MOST_PASSES || centre + shift == centre || !shift.is_finite() {
                *self = merged;
                return;
            }
            centre += shift;
            sums = sums_about::<true>(centre, values, weights);
        }
    }

    /// Σ w (x − `centre`)².
    pub fn squares_about(&self, centre: f64) -> f64 {
        self.squares + self.weight * (self.mean - centre) * (self.mean - centre)
    }
}

/// Σ w, Σ w d and Σ w d², where d is a value's distance from `centre`.
fn sums_about<const MASKED: bool>(centre: f64, values: &[f64], weights: &[f64]) -> [f64; 3] {
    dispatch!(s => {
        let zero = f64x8::splat(s, 0.0);
        let [weight, sum, squares] = simd::fold(s, [zero; 3], [values, weights],
            #[inline(always)] |[weight, sum, squares], [x, w]| {
                let d = x - centre;
                // Missing values fail this test, and so does a distance that overflows.
                let counted = d.abs().simd_lt(f64::INFINITY);
                let (d, w) = if MASKED { (counted.select(d, zero), counted.select(w, zero)) } else { (d, w) };
                let wd = w * d;
                [weight + w, sum + wd, wd.mul_add(d, squares)]
            });
        [weight.reduce_sum(), sum.reduce_sum(), squares.reduce_sum()]
    })
}

/// Σ w d and Σ w d² for two columns at once. They are NaN for one that has a gap.
fn unmasked_sums_about(centres: [f64; 2], values: [&[f64]; 2], weights: &[f64]) -> [[f64; 2]; 2] {
    let whole = weights.len() / LANES * LANES;
    let mut totals = dispatch!(s => {
        let start = [[f64x8::splat(s, 0.0); 2]; 2];
        let [a, b] = simd::fold_weighted(s, start, &weights[..whole], values,
            #[inline(always)] |[a, b], w, [x, y]| {
                let (dx, dy) = (x - centres[0], y - centres[1]);
                let (wx, wy) = (w * dx, w * dy);
                [[a[0] + wx, wx.mul_add(dx, a[1])], [b[0] + wy, wy.mul_add(dy, b[1])]]
            });
        [[a[0].reduce_sum(), a[1].reduce_sum()], [b[0].reduce_sum(), b[1].reduce_sum()]]
    });
    for (([sum, squares], centre), values) in totals.iter_mut().zip(centres).zip(values) {
        for (x, w) in values[whole..].iter().zip(&weights[whole..]) {
            *sum += w * (x - centre);
            *squares += w * (x - centre) * (x - centre);
        }
    }
    totals
}

impl Statistic for Moments {
    fn merge(&mut self, other: &Self) {
        if self.weight == 0.0 {
            *self = *other;
        } else if other.weight > 0.0 {
            let weight = self.weight + other.weight;
            let (share, own_share) = (other.weight / weight, self.weight / weight);
            let gap = other.mean - self.mean;
            self.squares += other.squares + self.weight * share * gap * gap;
            self.mean = blend(self.mean, other.mean, share, own_share);
            self.weight = weight;
        }
    }
}

impl Weighted for Moments {
    fn total_weight(&self) -> f64 {
        self.weight
    }
}

impl Weighted for Vec<Moments> {
    fn total_weight(&self) -> f64 {
        self.iter().map(|column| column.weight).sum()
    }
}
