//! The weight, mean and centred sum of squares of one column.

use serde::{Deserialize, Serialize};

use super::Weighted;
use super::centring::{HEAVY_CANCELLATION, MOST_PASSES};
use crate::simd::{self, LANES, Simd, f64x8, prelude::*};
use crate::special::weighted_mean;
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
        self.add_sums(centre, sums_about(centre, values, weights), values, weights);
    }

    /// [`add_near`](Self::add_near) for each state's moments and guess, with a column of `weights`.
    pub(crate) fn add_to_each<'a>(
        each: impl Iterator<Item = (&'a mut Self, f64)>,
        values: &[f64],
        weights: Rows,
    ) {
        let mut complete = true;
        for (state, (moments, guess)) in each.enumerate() {
            let moments = std::slice::from_mut(moments);
            Self::add_together(moments, &[guess], [values], weights.column(state), &mut complete);
        }
    }

    /// [`add_to_each`](Self::add_to_each), for states with moments and a guess for each column.
    pub(crate) fn add_columns_to_each(
        each: &mut [(&mut [Self], &[f64])],
        rows: Rows,
        weights: Rows,
    ) {
        // A pair of columns stays in the first-level cache while the states go by.
        for first in (0..rows.width()).step_by(2) {
            let mut complete = true;
            for (state, (moments, guesses)) in each.iter_mut().enumerate() {
                let (moments, guesses) = (&mut moments[first..], &guesses[first..]);
                let (values, weights) = (rows.column(first), weights.column(state));
                if first + 1 < rows.width() {
                    let pair = [values, rows.column(first + 1)];
                    Self::add_together(moments, guesses, pair, weights, &mut complete);
                } else {
                    Self::add_together(moments, guesses, [values], weights, &mut complete);
                }
            }
        }
    }

    /// Adds `columns` to the leading `moments`. They are taken to be `complete`, which is twice as
    /// fast, until their sums show otherwise.
    fn add_together<const N: usize>(
        moments: &mut [Self],
        guesses: &[f64],
        columns: [&[f64]; N],
        weights: &[f64],
        complete: &mut bool,
    ) {
        let centres = std::array::from_fn(|j| moments[j].centre(guesses[j]));
        let quick = complete.then(|| unmasked_sums_about(centres, columns, weights));
        let quick = quick.filter(|all| all.iter().all(|sums| sums[2].is_finite()));
        *complete = quick.is_some();
        for (j, (centre, values)) in centres.into_iter().zip(columns).enumerate() {
            let sums = quick.map_or_else(|| sums_about(centre, values, weights), |all| all[j]);
            moments[j].add_sums(centre, sums, values, weights);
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
            sums = sums_about(centre, values, weights);
        }
    }

    /// Σ w (x − `centre`)².
    #[doc(hidden)]
    pub fn squares_about(&self, centre: f64) -> f64 {
        self.squares + self.weight * (self.mean - centre) * (self.mean - centre)
    }
}

/// Σ w, Σ w d and Σ w d², where d is a value's distance from `centre`.
fn sums_about(centre: f64, values: &[f64], weights: &[f64]) -> [f64; 3] {
    dispatch!(s => {
        let zero = f64x8::splat(s, 0.0);
        totals(simd::fold(s, [zero; 3], [values, weights], #[inline(always)] |sums, [x, w]| {
            // Missing values fail this test, and so does a distance that overflows.
            let counted = (x - centre).abs().simd_lt(f64::INFINITY);
            with_row(sums, simd::zero_unless(counted, w), simd::zero_unless(counted, x - centre))
        }))
    })
}

/// [`sums_about`] for several columns at once. They may be NaN for one that has a gap.
fn unmasked_sums_about<const N: usize>(
    centres: [f64; N],
    columns: [&[f64]; N],
    weights: &[f64],
) -> [[f64; 3]; N] {
    let (whole, mut all) = (weights.len() / LANES * LANES, [[0.0; 3]; N]);
    dispatch!(s => {
        let start = [[f64x8::splat(s, 0.0); 3]; N];
        let sums = simd::fold_weighted(s, start, &weights[..whole], columns, #[inline(always)] |mut sums, w, x| {
            for j in 0..N {
                sums[j] = with_row(sums[j], w, x[j] - centres[j]);
            }
            sums
        });
        for j in 0..N {
            // The columns have one weight, which is then summed only once.
            all[j] = totals([sums[0][0], sums[j][1], sums[j][2]]);
        }
    });
    for j in (0..N).filter(|_| whole < weights.len()) {
        all[j].merge(&sums_about(centres[j], &columns[j][whole..], &weights[whole..]));
    }
    all
}

#[inline(always)]
fn with_row<S: Simd>(
    [weight, sum, squares]: [f64x8<S>; 3],
    w: f64x8<S>,
    d: f64x8<S>,
) -> [f64x8<S>; 3] {
    [weight + w, sum + w * d, (w * d).mul_add(d, squares)]
}

#[inline(always)]
fn totals<S: Simd>([weight, sum, squares]: [f64x8<S>; 3]) -> [f64; 3] {
    [weight.reduce_sum(), sum.reduce_sum(), squares.reduce_sum()]
}

impl Moments {
    /// The derivatives of a normal's log-likelihood by its `mean` and its `sd`.
    pub(crate) fn normal_gradient(&self, mean: f64, sd: f64) -> [f64; 2] {
        [
            self.weight * (self.mean - mean) / sd / sd,
            (self.squares_about(mean) / sd / sd - self.weight) / sd,
        ]
    }
}

impl Statistic for Moments {
    fn merge(&mut self, other: &Self) {
        if self.weight == 0.0 {
            *self = *other;
        } else if other.weight > 0.0 {
            let weight = self.weight + other.weight;
            let (share, gap) = (other.weight / weight, other.mean - self.mean);
            self.squares += other.squares + self.weight * share * gap * gap;
            self.mean = weighted_mean((self.mean, self.weight), (other.mean, other.weight));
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
