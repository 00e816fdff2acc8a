//! The resolution of a column: how finely its values were recorded.

use std::f64::consts::TAU;

use bda_core::Rows;

use super::support::sorted_sample;
use crate::{Error, Result};

/// Beyond these, variances overflow or underflow.
const LARGEST: f64 = 1e140;
const FINEST: f64 = 1e-140;
/// About how many values stand for the column.
const SAMPLE: usize = 1024;
/// Values that differ by less than this share of the column's spread differ only by the rounding
/// error of floats, as 2.53 − 2.52 and 2.52 − 2.51 do.
const ROUNDING_ERROR: f64 = 1e-9;
const SINGLE_ROUNDING_ERROR: f64 = 1e-4;

/// What a column's values say of the precision with which they are known.
#[derive(Debug, Clone)]
pub(super) struct Resolution {
    /// The step of the grid that the values lie on. Where there is none, it is that of floats.
    step: f64,
    /// A sample of the rows, and of the different values, each in order.
    sample: Vec<f64>,
    values: Vec<f64>,
}

impl Resolution {
    pub(super) fn of(rows: Rows, column: usize) -> Result<Self> {
        let within = "within ±1e140 for a spread to be fitted: rescale it, or leave it out";
        rows.require(column, within, |x| x.abs() <= LARGEST)?;
        let sample = sorted_sample(rows.column(column), SAMPLE);
        let mut values = sample.clone();
        values.dedup();
        if values.len() < SAMPLE / 16 {
            add_rare_values(&mut values, rows.column(column));
        }
        if values.len() > 1 && values[values.len() - 1] - values[0] < FINEST {
            let cause = "varies by less than 1e-140: rescale it".into();
            return Err(Error::Column { column, cause });
        }
        let tolerance = tolerance(&values);
        values.dedup_by(|next, last| *next - *last <= tolerance);
        let smallest = sorted_gaps(&values).into_iter().take(16);
        let step = smallest.reduce(|step, gap| common_divisor(step, gap, tolerance));
        Ok(Self { step: step.unwrap_or(tolerance), sample, values })
    }

    /// The least sd that a state may have. A normal density as narrow as that gives its own step of
    /// the grid a probability of 1.
    pub(super) fn floor(&self) -> f64 {
        self.step / TAU.sqrt()
    }

    /// The distance from `x` to the nearest other value. Logs and ratios of rounded data lie on no
    /// even grid, and this is their resolution there.
    pub(super) fn gap_at(&self, x: f64) -> f64 {
        let distances = self.values.iter().map(|value| (value - x).abs());
        distances.filter(|&gap| gap > 0.5 * self.step).reduce(f64::min).unwrap_or(self.step)
    }

    /// The sd of the column, or of its values other than `x` if that is less. Ties at `x` are known
    /// at least so well, however far off the next value is.
    pub(super) fn sd_around(&self, x: f64) -> f64 {
        let sd = |values: &[f64]| nalgebra::DVectorView::from(values).variance().sqrt();
        let others =
            self.sample.iter().copied().filter(|value| (value - x).abs() > 0.5 * self.step);
        sd(&self.sample).min(sd(&others.collect::<Vec<_>>()))
    }

    /// If a `share` of the rows were rounded to `x`, how far they came from: the distance within
    /// which half as many lie on one side. `None` if either side has too few for `x` to be among the rest.
    pub(super) fn reach_of_heap(&self, x: f64, share: f64) -> Option<f64> {
        let half = (0.5 * share * self.sample.len() as f64).ceil() as usize;
        let below = self.sample.partition_point(|&value| value < x - 0.5 * self.step);
        let above = self.sample.partition_point(|&value| value <= x + 0.5 * self.step);
        Some(
            (x - self.sample.get(below.checked_sub(half)?)?)
                .min(self.sample.get(above + half)? - x),
        )
    }
}

/// Adds those values of a heavily tied `column` that its sample missed.
fn add_rare_values(values: &mut Vec<f64>, column: &[f64]) {
    for &x in column.iter().filter(|x| !x.is_nan()) {
        let place = values.partition_point(|&value| value < x);
        if values.get(place) != Some(&x) {
            values.insert(place, x);
            if values.len() >= SAMPLE {
                break;
            }
        }
    }
}

fn sorted_gaps(values: &[f64]) -> Vec<f64> {
    let mut gaps: Vec<_> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_by(f64::total_cmp);
    gaps
}

/// The largest difference between `values` that is only rounding error. Wild values do not move it.
fn tolerance(values: &[f64]) -> f64 {
    let median = |sorted: &[f64]| sorted.get(sorted.len() / 2).copied().unwrap_or(0.0);
    let centre = median(values);
    let mut deviations: Vec<_> = values.iter().map(|x| (x - centre).abs()).collect();
    deviations.sort_by(f64::total_cmp);
    let (spread, gaps) = (median(&deviations), sorted_gaps(values));
    // Single precision errs by more. It shows as a few near twins of each of several values.
    let twins = gaps.partition_point(|&gap| gap <= SINGLE_ROUNDING_ERROR * spread);
    let is_single = twins > 0
        && gaps.len() >= twins + (twins / 8).max(5)
        && gaps[twins] > 100.0 * gaps[twins - 1];
    (if is_single { 8.0 * gaps[twins - 1] } else { 0.0 })
        .max(ROUNDING_ERROR * spread)
        .max(8.0 * f64::EPSILON * centre.abs())
        .max(1e-10 * FINEST)
}

/// Euclid's algorithm, in which a remainder within `tolerance` is none.
fn common_divisor(step: f64, gap: f64, tolerance: f64) -> f64 {
    let (mut divisor, mut remainder) = (gap, step);
    while remainder > tolerance {
        let rest = divisor - remainder * (divisor / remainder).round();
        (divisor, remainder) = (remainder, rest.abs());
    }
    // Dividing afresh drops the error that the remainders have gathered.
    gap / (gap / divisor).round()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(values: &[f64]) -> f64 {
        Resolution::of(Rows::from_columns(values, 1), 0).unwrap().step
    }

    #[test]
    fn the_step_is_found_through_rounding_error_wild_values_and_ties() {
        let plain_steps = [2.5, 2.53, 2.52, 2.51, 2.51, 2.55, 2.54, 2.57, 2.59, 2.56, 2.57];
        let changes: Vec<_> = plain_steps.windows(2).map(|pair| pair[1] - pair[0]).collect();
        assert!((step(&changes) - 0.01).abs() < 1e-12);
        assert!((step(&[0.0, 0.5, 1.2, 1.2, 3.0, 1e30]) - 0.1).abs() < 1e-12);
        let mut seldom_on = vec![0.0; 100_000];
        seldom_on[501..504].copy_from_slice(&[48.25, 51.5, 53.0]);
        assert_eq!(step(&seldom_on), 0.25);
        assert!(step(&[1f64, 2.0, 3.0, 5.0, 7.0].map(f64::ln)) < 1e-6);
    }
}
