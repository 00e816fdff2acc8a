//! The gradient of the log-likelihood, by one pass back through the filter.
//!
//! The pass carries the slope and curvature of the later rows' log-density with respect to the
//! predicted state (r and N in Durbin and Koopman's disturbance smoother). No covariance is
//! inverted, so the gradient keeps its accuracy as a variance goes to 0.

use std::ops::Add;

use bda_core::Rows;
use nalgebra::{DMatrix, DVector};

use super::covariance::{Covariance, Gain};
use super::disturbance::{cross_reading, is_unchanged};
use super::filter::Filter;
use super::observations::ScalarObservation;
use super::padded::{Matrix, Vector, unpadded};
use super::steps::LnLikelihood;
use crate::model::StateSpace;

/// The derivatives of the log-likelihood. Those by the two maps need a start that is not diffuse.
pub(crate) struct Gradient {
    pub(crate) ln_likelihood: LnLikelihood,
    pub(crate) transition: DMatrix<f64>,
    pub(crate) transition_covariance: DMatrix<f64>,
    pub(crate) observation: DMatrix<f64>,
    pub(crate) observation_covariance: DMatrix<f64>,
    pub(crate) observation_offset: DVector<f64>,
    pub(crate) start_covariance: DMatrix<f64>,
}

impl Add for Gradient {
    type Output = Self;
    fn add(mut self, other: Self) -> Self {
        self.ln_likelihood += other.ln_likelihood;
        self.transition += other.transition;
        self.transition_covariance += other.transition_covariance;
        self.observation += other.observation;
        self.observation_covariance += other.observation_covariance;
        self.observation_offset += other.observation_offset;
        self.start_covariance += other.start_covariance;
        self
    }
}

/// The backward pass. Its sums for covariances are twice the derivatives, and not yet symmetric.
pub(super) struct Pass<const N: usize> {
    ln_likelihood: LnLikelihood,
    transition: Matrix<N>,
    transposed: Matrix<N>,
    slope: Vector<N>,
    curvature: Matrix<N>,
    by_transition: Matrix<N>,
    by_state_noise: Matrix<N>,
    by_start: Matrix<N>,
    by_observation: Vec<Vector<N>>,
    by_noise: Vec<f64>,
    by_offset: Vec<f64>,
    /// Scratch: minus the slope with respect to each column of the row.
    pulls: Vec<f64>,
    /// Scratch: the covariance of the slope with each observation's pull.
    pull_covariances: Vec<Vector<N>>,
}

impl<const N: usize> Pass<N> {
    pub(super) fn new(model: &StateSpace) -> Self {
        let (width, zeros) = (model.width(), Matrix::zeros(model.dimensions()));
        Self {
            ln_likelihood: LnLikelihood::default(),
            transition: Matrix::new(model.transition()),
            transposed: Matrix::new(&model.transition().transpose()),
            slope: Vector::ZERO,
            curvature: zeros,
            by_transition: zeros,
            by_state_noise: zeros,
            by_start: zeros,
            by_observation: vec![Vector::ZERO; width],
            by_noise: vec![0.0; width * width],
            by_offset: vec![0.0; width],
            pulls: vec![0.0; width],
            pull_covariances: vec![Vector::ZERO; width],
        }
    }

    /// Adds the gradient of one sequence, times `weight`, and returns its log-likelihood.
    pub(super) fn add(&mut self, filter: &mut Filter<N>, rows: Rows, weight: f64) -> LnLikelihood {
        (self.slope, self.curvature) = (Vector::ZERO, Matrix::zeros(self.transition.len()));
        let ln_likelihood = filter.play_backwards(rows, &mut |filter, _| self.play(filter, weight));
        self.by_start.add_outer(&(self.slope * weight), &self.slope);
        self.by_start.add_scaled(&self.curvature, -weight);
        self.ln_likelihood += ln_likelihood.times(weight);
        ln_likelihood
    }

    pub(super) fn finish(self) -> Gradient {
        let (width, size) = (self.pulls.len(), self.transition.len());
        Gradient {
            ln_likelihood: self.ln_likelihood,
            transition: self.by_transition.unpadded(),
            transition_covariance: halved(self.by_state_noise.unpadded()),
            observation: unpadded(&self.by_observation, size).transpose(),
            observation_covariance: halved(DMatrix::from_vec(width, width, self.by_noise)),
            observation_offset: self.by_offset.into(),
            start_covariance: halved(self.by_start.unpadded()),
        }
    }

    fn play(&mut self, Filter { steps, tape, .. }: &mut Filter<N>, weight: f64) {
        for (slot, rows) in tape.stretches().rev() {
            let (step, observations, gains) = steps.readings(slot);
            let filtered = step.filtered.finite_part();
            for row in rows.clone().rev() {
                let (predicted, shift) = tape.means[row];
                let innovations = &tape.innovations[row * self.pulls.len()..][..observations.len()];
                self.step_slope(
                    observations,
                    gains,
                    innovations,
                    predicted + shift,
                    &filtered,
                    weight,
                );
            }
            self.cross_stretch(rows.len(), &step.predicted, observations, gains, &filtered, weight);
        }
    }

    /// Takes the slope back over one row, and adds the terms that depend on the data.
    #[inline(always)]
    fn step_slope(
        &mut self,
        observations: &[ScalarObservation<N>],
        gains: &[Gain<N>],
        innovations: &[f64],
        mean: Vector<N>,
        filtered: &Matrix<N>,
        weight: f64,
    ) {
        let mut slope = self.transposed.times(&self.slope);
        let smoothed = mean + filtered.times(&slope);
        self.by_state_noise.add_outer(&(self.slope * weight), &self.slope);
        self.by_transition.add_outer(&(self.slope * weight), &smoothed);
        self.pulls.fill(0.0);
        for ((observation, gain), innovation) in
            observations.iter().zip(gains).zip(innovations).rev()
        {
            let pull = innovation * gain.precision - gain.vector.dot(&slope);
            slope.add_scaled(&observation.loading, pull);
            observation
                .weights
                .iter()
                .for_each(|&(column, share)| self.pulls[column] += share * pull);
        }
        self.slope = slope;
        for (column, pull) in self.pulls.iter().map(|pull| pull * weight).enumerate() {
            self.by_offset[column] += pull;
            self.by_observation[column].add_scaled(&smoothed, pull);
            let sums = &mut self.by_noise[column * self.pulls.len()..];
            sums.iter_mut().zip(&self.pulls).for_each(|(sum, other)| *sum += pull * other);
        }
    }

    /// Takes the curvature back over a stretch. Once it stops changing, one step stands for all.
    fn cross_stretch(
        &mut self,
        rows: usize,
        predicted: &Covariance<N>,
        observations: &[ScalarObservation<N>],
        gains: &[Gain<N>],
        filtered: &Matrix<N>,
        weight: f64,
    ) {
        let predicted = predicted.finite_part();
        let (mut left, mut steady) = (rows, false);
        while left > 0 {
            let repeats = if steady { left } else { 1 };
            let (before, weight) = (self.curvature, weight * repeats as f64);
            let carried = before.product(&self.transition);
            self.by_state_noise.add_scaled(&before, -weight);
            self.by_transition.add_scaled(&carried.product(filtered), -weight);
            self.curvature = self.transposed.product(&carried);
            self.cross_readings(observations, gains, weight);
            for (observation, covariance) in observations.iter().zip(&self.pull_covariances) {
                let term = predicted.times(covariance);
                for &(column, share) in &observation.weights {
                    self.by_observation[column].add_scaled(&term, -weight * share);
                }
            }
            left -= repeats;
            steady = left > 0 && is_unchanged(&before, &self.curvature);
        }
    }

    /// Takes the curvature back over a row's readings, and subtracts the covariance of their pulls.
    #[inline(always)]
    fn cross_readings(
        &mut self,
        observations: &[ScalarObservation<N>],
        gains: &[Gain<N>],
        weight: f64,
    ) {
        let width = self.pulls.len();
        for (index, (observation, gain)) in observations.iter().zip(gains).enumerate().rev() {
            let variance;
            (variance, self.pull_covariances[index]) =
                cross_reading(&mut self.curvature, &observation.loading, gain);
            // Each pair is met once, so it counts double until the sum is made symmetric.
            self.pulls.fill(0.0);
            for (other, covariance) in
                observations.iter().zip(&mut self.pull_covariances).skip(index + 1)
            {
                let shared = -gain.vector.dot(covariance);
                covariance.add_scaled(&observation.loading, shared);
                for &(column, share) in &other.weights {
                    self.pulls[column] += 2.0 * share * shared;
                }
            }
            observation
                .weights
                .iter()
                .for_each(|&(column, share)| self.pulls[column] += share * variance);
            for &(column, share) in &observation.weights {
                let sums = self.by_noise[column * width..].iter_mut().zip(&self.pulls);
                sums.for_each(|(sum, pull)| *sum -= weight * share * pull);
            }
        }
    }
}

#[inline(never)]
fn halved(sums: DMatrix<f64>) -> DMatrix<f64> {
    sums.symmetric_part() * 0.5
}
