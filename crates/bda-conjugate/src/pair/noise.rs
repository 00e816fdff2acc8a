//! The noise in a series, which scales a default prior for its segments.
//!
//! The pooled spread will not do: one huge step inflates it, and so hides every other change.

use super::spread::Spread;
use super::weak::{WEAK_COUNT, WEAK_SPREAD};

/// A step this many times the median one is not noise. For normal rows that is four sds.
const LARGEST_STEP: f64 = 6.0;
/// The residuals added to the prior for each row of a chance run of ties. A run that long then
/// lowers the variance by a ninth, which is too little to pay for a segment.
const RESIDUALS_PER_TIE: f64 = 8.0;
/// The least noise, as a share of the smallest step. It is a little over the error of rounding,
/// 1 / √12, so that a lone flicker of the last digit is no change, even in the first or last row.
const LEAST_STEP_SHARE: f64 = 1.0 / 3.0;
/// The least share of the pooled spread that noise can be, so that its square does not underflow.
const LEAST_SHARE: f64 = 1e-100;

/// How a prior that was scaled to the pooled rows must change to suit the segments of a series.
#[derive(Debug, Clone, Copy)]
pub(super) struct Noise {
    /// The sd of the noise over the pooled sd.
    pub share: f64,
    /// Further residuals of the noise's size, lest a run of rounded rows pass for a calm segment.
    pub residuals: f64,
}

impl Noise {
    /// Measures `series` by the steps between its observed rows. `weak` is the pooled prior's spread.
    pub(super) fn of(series: &[f64], weak: Spread) -> Self {
        let observed = || series.iter().filter(|value| !value.is_nan());
        let mut moves: Vec<f64> =
            observed().zip(observed().skip(1)).map(|(from, to)| (to - from).abs()).collect();
        let steps = moves.len() as f64;
        moves.retain(|&step| step > 0.0);
        let Some(resolution) = moves.iter().copied().reduce(f64::min) else {
            return Self { share: 1.0, residuals: 0.0 };
        };
        let (ties, middle) = (steps - moves.len() as f64, (moves.len() - 1) / 2);
        let median = *moves.select_nth_unstable_by(middle, f64::total_cmp).1;
        moves.retain(|&step| step <= LARGEST_STEP * median);
        let squares: f64 = moves.iter().map(|step| (step / median).powi(2)).sum();
        let sd = median * (0.5 * squares / (moves.len() as f64 + ties)).sqrt();
        let (pooled_sd, rounding_sd) = (weak.scale() / WEAK_SPREAD, LEAST_STEP_SHARE * resolution);
        let longest_chance_run = steps.ln() / (steps / ties).ln();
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
