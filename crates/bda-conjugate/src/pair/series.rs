//! What scales a default prior for the segments of a series: its noise, with its outliers left out.
//!
//! The pooled spread will not do: one huge step inflates it, and so hides every other change.

use bda_core::Rows;
use nalgebra::DMatrix;

use super::spread::Spread;
use super::weak::{WEAK_COUNT, WEAK_SPREAD};
use crate::rows::check;
use crate::{DefaultPrior, Result};

/// A step this many times the median one is not noise. For normal rows that is four sds.
const LARGEST_STEP: f64 = 6.0;
/// The median step between normal rows, in their sds.
const MEDIAN_STEP: f64 = 0.954;
/// The residuals added to the prior for each row of a chance run of ties. A run that long then
/// lowers the variance by a ninth, which is too little to pay for a segment.
const RESIDUALS_PER_TIE: f64 = 8.0;
/// The least noise, as a share of the smallest step. It is a little over the error of rounding,
/// 1 / √12, so that a lone flicker of the last digit is no change, even in the first or last row.
const LEAST_STEP_SHARE: f64 = 1.0 / 3.0;
/// The least share of the pooled spread that noise can be, so that its square does not underflow.
const LEAST_SHARE: f64 = 1e-100;
/// An outlier is this many sds from the median of the five rows around it.
const OUTLYING: f64 = 5.5;
/// The steps on each side of a row that show how noisy the series is there.
const NEARBY_STEPS: usize = 24;
/// Enough rows to give their rate to about a quarter.
pub(super) const STRETCH: usize = 16;

/// The steps between a series' observed rows.
pub(super) struct Steps {
    /// The sd of a row, from the steps that are noise.
    pub sd: f64,
    /// The size of the largest such step.
    pub largest: f64,
    /// The least sd that the rounding of the rows allows.
    rounding_sd: f64,
    longest_chance_run: f64,
}

impl Steps {
    /// `None` for a constant series.
    pub(super) fn of(series: &[f64]) -> Option<Self> {
        let observed = || series.iter().filter(|value| !value.is_nan());
        let mut moves: Vec<f64> =
            observed().zip(observed().skip(1)).map(|(from, to)| (to - from).abs()).collect();
        let steps = moves.len() as f64;
        moves.retain(|&step| step > 0.0);
        let resolution = moves.iter().copied().reduce(f64::min)?;
        let (ties, median) = (steps - moves.len() as f64, median(&mut moves));
        moves.retain(|&step| step <= LARGEST_STEP * median);
        let squares: f64 = moves.iter().map(|step| (step / median).powi(2)).sum();
        Some(Self {
            sd: median * (0.5 * squares / (moves.len() as f64 + ties)).sqrt(),
            largest: LARGEST_STEP * median,
            rounding_sd: LEAST_STEP_SHARE * resolution,
            longest_chance_run: steps.ln() / (steps / ties).ln(),
        })
    }
}

fn median(values: &mut [f64]) -> f64 {
    *values.select_nth_unstable_by((values.len() - 1) / 2, f64::total_cmp).1
}

/// The rows of `series` that stand far from their neighbours, singly or in pairs, by Hampel's filter.
///
/// The noise is the greatest of that before the row, after it and overall, so a volatile stretch
/// keeps its rows.
pub(super) fn outliers(series: &[f64]) -> Vec<usize> {
    let observed = series.iter().copied().enumerate().filter(|(_, value)| !value.is_nan());
    let (rows, values): (Vec<usize>, Vec<f64>) = observed.unzip();
    let Some(steps) = Steps::of(&values).filter(|_| values.len() >= 8) else { return Vec::new() };
    let sd_of = |some: &[f64]| {
        let mut moves: Vec<f64> = some.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
        if moves.len() < 6 { 0.0 } else { median(&mut moves) / MEDIAN_STEP }
    };
    let is_outlier = |&index: &usize| {
        let first = index.saturating_sub(2).min(values.len() - 5);
        let mut around: [f64; 5] = std::array::from_fn(|offset| values[first + offset]);
        let sd_needed = (values[index] - median(&mut around)).abs() / OUTLYING;
        let before = &values[index.saturating_sub(NEARBY_STEPS + 1)..index];
        let after = &values[index + 1..values.len().min(index + NEARBY_STEPS + 2)];
        steps.sd.max(steps.rounding_sd) < sd_needed && sd_of(before).max(sd_of(after)) < sd_needed
    };
    (0..values.len()).filter(is_outlier).map(|index| rows[index]).collect()
}

/// The outliers among rows of a count and any exposure, whose root has a steady noise.
pub(super) fn outlying_counts(rows: Rows) -> Vec<usize> {
    let root = |row| rows.row(row).reduce(|count, exposure| count / exposure).map(f64::sqrt);
    outliers(&Vec::from_iter((0..rows.len()).filter_map(root)))
}

/// A copy of `rows` in which some are missing.
pub fn without_rows(rows: Rows, missing: &[usize]) -> DMatrix<f64> {
    let mut copy = rows.as_matrix().into_owned();
    missing.iter().for_each(|&row| copy.row_mut(row).fill(f64::NAN));
    copy
}

/// The `rows`, once they are checked, without their outliers.
pub(crate) fn ordinary_rows<P: DefaultPrior>(
    family: &P::Family,
    rows: Rows,
) -> Result<DMatrix<f64>> {
    check(family, rows, false)?;
    Ok(without_rows(rows, &P::outliers(rows)))
}

/// How a prior that was scaled to the pooled rows must change to suit the segments of a series.
#[derive(Debug, Clone, Copy)]
pub(super) struct Noise {
    /// The sd of the noise over the pooled sd.
    pub share: f64,
    /// Further residuals of the noise's size, lest a run of rounded rows pass for a calm segment.
    pub residuals: f64,
}

impl Noise {
    /// Measures `series` by its steps. `weak` is the pooled prior's spread.
    pub(super) fn of(series: &[f64], weak: Spread) -> Self {
        let Some(Steps { sd, rounding_sd, longest_chance_run, .. }) = Steps::of(series) else {
            return Self { share: 1.0, residuals: 0.0 };
        };
        let pooled_sd = weak.scale() / WEAK_SPREAD;
        Self {
            share: (sd.min(pooled_sd).max(rounding_sd) / pooled_sd).max(LEAST_SHARE),
            residuals: RESIDUALS_PER_TIE * (longest_chance_run - 1.0).max(0.0),
        }
    }

    /// The rows that a location's prior is worth, so that it still spans the whole series.
    pub(super) fn count(self) -> f64 {
        WEAK_COUNT * self.share.min(1.0).powi(2)
    }

    /// What the root of the pooled prior's squares is multiplied by.
    pub(super) fn stretch(self) -> f64 {
        self.share * (1.0 + self.residuals / WEAK_SPREAD.powi(2)).sqrt()
    }
}
