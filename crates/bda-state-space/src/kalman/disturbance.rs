//! The smoother in Durbin and Koopman's form, for large states.
//!
//! It carries back the slope r and the curvature N of the later rows' log-density. A state filtered to
//! (m, P) is then smoothed to (m + P r, P − P N P). That needs no gain, and a sparse transition costs only
//! its non-zeros. But it subtracts, so it gives up at the first row where that would cost digits.

use super::covariance::{Covariance, Gain};
use super::observations::ScalarObservation;
use super::padded::{Matrix, Vector};
use crate::model::StateSpace;

/// A variance may be this many times smaller than the terms that it is the difference of.
const MOST_CANCELLATION: f64 = 1e4;

/// What the rows after one row say of its state.
#[derive(Clone)]
pub(super) struct Later<const N: usize> {
    slope: Vector<N>,
    pub(super) curvature: Matrix<N>,
}

impl<const N: usize> Later<N> {
    /// At the last row.
    pub(super) fn nothing(model: &StateSpace) -> Self {
        Self { slope: Vector::ZERO, curvature: Matrix::zeros(model.dimensions()) }
    }

    /// Goes back over a row's readings, and the `transition` into it. A `steady` curvature is left as it is.
    pub(super) fn step_back(
        &mut self,
        (observations, gains, innovations): (&[ScalarObservation<N>], &[Gain<N>], &[f64]),
        transition: &Matrix<N>,
        steady: bool,
    ) {
        for ((observation, gain), innovation) in
            observations.iter().zip(gains).zip(innovations).rev()
        {
            let pull = innovation * gain.precision - gain.vector.dot(&self.slope);
            self.slope.add_scaled(&observation.loading, pull);
            if !steady {
                cross_reading(&mut self.curvature, &observation.loading, gain);
            }
        }
        self.slope = transition.dots(&self.slope);
        if !steady {
            self.curvature = self.curvature.product(transition).transposed().product(transition);
            self.curvature.mirror();
        }
    }

    /// The move from the `filtered` mean to the smoothed one.
    pub(super) fn shift(&self, filtered: &Covariance<N>) -> Vector<N> {
        filtered.times_terms(&filtered.directions.dots(&self.slope))
    }

    /// Writes the smoothed sd of each combination, given by its `reaches` along the directions of the
    /// `filtered` covariance. Returns whether all are accurate.
    pub(super) fn write_sds(
        &self,
        filtered: &Covariance<N>,
        reaches: &dyn Fn(usize) -> Vector<N>,
        sds: &mut [f64],
    ) -> bool {
        let mut sizes = Vector::ZERO;
        self.curvature
            .iter()
            .enumerate()
            .for_each(|(axis, column)| sizes[axis] = column[axis].abs().sqrt());
        sds.iter_mut().enumerate().all(|(index, sd)| {
            let reaches = reaches(index);
            let (spread, prior) = (
                filtered.times_terms(&reaches),
                reaches.zip_with(&reaches, |a, b| a * b).dot(&filtered.variances),
            );
            let variance = prior - spread.dot(&self.curvature.times(&spread));
            *sd = variance.sqrt();
            // It is NaN for a part whose predictor is missing.
            prior.is_nan() || spread.abs().dot(&sizes).powi(2) <= MOST_CANCELLATION * variance
        })
    }

    /// The whole smoothed covariance.
    #[cold]
    pub(super) fn covariance(&self, filtered: &Covariance<N>) -> Covariance<N> {
        let (prior, curvature) = (filtered.unpadded(), self.curvature.unpadded());
        Covariance::new(&(&prior - &prior * curvature * &prior).symmetric_part())
    }
}

/// Takes a `curvature` back over a reading. Returns the variance of the reading's pull on the slope, and
/// the covariance of the two.
#[inline(always)]
pub(super) fn cross_reading<const N: usize>(
    curvature: &mut Matrix<N>,
    loading: &Vector<N>,
    gain: &Gain<N>,
) -> (f64, Vector<N>) {
    let bent = curvature.times(&gain.vector);
    let variance = gain.precision + gain.vector.dot(&bent);
    let covariance = *loading * variance - bent;
    curvature.add_outer(&covariance, loading);
    curvature.add_outer(&(*loading * -1.0), &bent);
    (variance, covariance)
}

/// Whether a curvature has come to rest.
pub(super) fn is_unchanged<const N: usize>(before: &Matrix<N>, after: &Matrix<N>) -> bool {
    let scale = |axis: usize| after[axis][axis].abs().sqrt();
    (0..after.len()).all(|column| {
        let change = after[column] - before[column];
        (0..after.len()).all(|row| change[row].abs() <= 1e-13 * scale(row) * scale(column))
    })
}
