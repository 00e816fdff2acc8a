//! The gradient of the log-likelihood, by one pass back through the filter.
//!
//! The pass carries the slope and curvature of the later rows' log-density with respect to the
//! predicted state (r and N in Durbin and Koopman's disturbance smoother). No covariance is
//! inverted, so the gradient keeps its accuracy as a variance goes to 0.

use std::ops::Add;

use bda_core::Rows;
use nalgebra::{DMatrix, DVector};

use super::covariance::Gain;
use super::filter::Tally;
use super::padded::{Matrix, Vector, with_padding};
use super::sensors::Sensor;
use super::tape::{Stretch, Tape};
use crate::state_space::batches::Span;
use crate::state_space::model::StateSpace;

/// The derivatives of the log-likelihood. Those by the two maps need a start that is not diffuse.
pub(in crate::state_space) struct Gradient {
    pub(in crate::state_space) tally: Tally,
    pub(in crate::state_space) transition: DMatrix<f64>,
    pub(in crate::state_space) transition_covariance: DMatrix<f64>,
    pub(in crate::state_space) observation: DMatrix<f64>,
    pub(in crate::state_space) observation_covariance: DMatrix<f64>,
    pub(in crate::state_space) observation_offset: DVector<f64>,
    pub(in crate::state_space) start_covariance: DMatrix<f64>,
}

impl Add for Gradient {
    type Output = Self;
    fn add(mut self, other: Self) -> Self {
        self.tally += other.tally;
        self.transition += other.transition;
        self.transition_covariance += other.transition_covariance;
        self.observation += other.observation;
        self.observation_covariance += other.observation_covariance;
        self.observation_offset += other.observation_offset;
        self.start_covariance += other.start_covariance;
        self
    }
}

/// The gradient over `sequences`, which are ranges of `rows` with their weights.
pub(in crate::state_space) fn gradient(
    model: &StateSpace,
    rows: Rows,
    sequences: &[Span],
) -> Gradient {
    with_padding!(model.dimensions(), gradient_padded(model, rows, sequences))
}

fn gradient_padded<const N: usize>(model: &StateSpace, rows: Rows, sequences: &[Span]) -> Gradient {
    let (mut tape, mut pass, mut tally) =
        (Tape::<N>::new(model), Pass::new(model), Tally::default());
    for (sequence, weight) in sequences {
        (pass.slope, pass.curvature) = (Vector::ZERO, Matrix::zeros(model.dimensions()));
        let play = |tape: &mut Tape<N>, _| pass.play(tape, *weight);
        tally += tape.play_backwards(rows.slice(sequence.clone()), play).times(*weight);
        pass.by_start.add_outer(pass.slope * *weight, &pass.slope);
        pass.by_start.add_scaled(&pass.curvature, -weight);
    }
    let (width, size) = model.observation().shape();
    Gradient {
        tally,
        transition: pass.by_transition.unpadded(),
        transition_covariance: pass.by_state_noise.unpadded().symmetric_part() * 0.5,
        observation: DMatrix::from_fn(width, size, |row, axis| pass.by_observation[row][axis]),
        observation_covariance: DMatrix::from_vec(width, width, pass.by_noise).symmetric_part()
            * 0.5,
        observation_offset: pass.by_offset.into(),
        start_covariance: pass.by_start.unpadded().symmetric_part() * 0.5,
    }
}

/// The backward pass. Its sums for covariances are twice the derivatives, and not yet symmetric.
struct Pass<const N: usize> {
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
    /// Scratch: the covariance of the slope with each sensor's pull.
    links: Vec<Vector<N>>,
}

impl<const N: usize> Pass<N> {
    fn new(model: &StateSpace) -> Self {
        let (width, zeros) = (model.width(), Matrix::zeros(model.dimensions()));
        Self {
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
            links: vec![Vector::ZERO; width],
        }
    }

    fn play(&mut self, tape: &mut Tape<N>, weight: f64) {
        for stretch in tape.stretches.iter().rev() {
            let sensors = tape.filter.sensors.get(stretch.gaps);
            let gains = &tape.gains[stretch.gains..][..sensors.len()];
            let filtered = stretch.filtered.finite_part();
            for row in stretch.rows.clone().rev() {
                let (predicted, shift) = tape.means[row];
                let innovations = &tape.innovations[row * self.pulls.len()..][..sensors.len()];
                self.step_slope(sensors, gains, innovations, predicted + shift, &filtered, weight);
            }
            self.cross_stretch(stretch, sensors, gains, &filtered, weight);
        }
    }

    /// Takes the slope back over one row, and adds the terms that depend on the data.
    #[inline(always)]
    fn step_slope(
        &mut self,
        sensors: &[Sensor<N>],
        gains: &[Gain<N>],
        innovations: &[f64],
        mean: Vector<N>,
        filtered: &Matrix<N>,
        weight: f64,
    ) {
        let mut slope = self.transposed.times(&self.slope);
        let smoothed = mean + filtered.times(&slope);
        self.by_state_noise.add_outer(self.slope * weight, &self.slope);
        self.by_transition.add_outer(self.slope * weight, &smoothed);
        self.pulls.fill(0.0);
        for ((sensor, gain), innovation) in sensors.iter().zip(gains).zip(innovations).rev() {
            let pull = innovation * gain.precision - gain.vector.dot(&slope);
            slope += sensor.loading * pull;
            sensor.weights.iter().for_each(|&(column, share)| self.pulls[column] += share * pull);
        }
        self.slope = slope;
        for (column, pull) in self.pulls.iter().map(|pull| pull * weight).enumerate() {
            self.by_offset[column] += pull;
            self.by_observation[column] += smoothed * pull;
            let sums = &mut self.by_noise[column * self.pulls.len()..];
            sums.iter_mut().zip(&self.pulls).for_each(|(sum, other)| *sum += pull * other);
        }
    }

    /// Takes the curvature back over a stretch. Once it stops changing, one step stands for all.
    fn cross_stretch(
        &mut self,
        stretch: &Stretch<N>,
        sensors: &[Sensor<N>],
        gains: &[Gain<N>],
        filtered: &Matrix<N>,
        weight: f64,
    ) {
        let predicted = stretch.predicted.finite_part();
        let (mut left, mut steady) = (stretch.rows.len(), false);
        while left > 0 {
            let repeats = if steady { left } else { 1 };
            let (before, weight) = (self.curvature, weight * repeats as f64);
            let carried = before.product(&self.transition);
            self.by_state_noise.add_scaled(&before, -weight);
            self.by_transition.add_scaled(&carried.product(filtered), -weight);
            self.curvature = self.transposed.product(&carried);
            self.cross_readings(sensors, gains, weight);
            for (sensor, link) in sensors.iter().zip(&self.links) {
                let term = predicted.times(link) * weight;
                for &(column, share) in &sensor.weights {
                    self.by_observation[column] -= term * share;
                }
            }
            left -= repeats;
            steady = left > 0 && is_unchanged(&before, &self.curvature);
        }
    }

    /// Takes the curvature back over a row's readings, and subtracts the covariance of their pulls.
    #[inline(always)]
    fn cross_readings(&mut self, sensors: &[Sensor<N>], gains: &[Gain<N>], weight: f64) {
        let width = self.pulls.len();
        for (index, (sensor, gain)) in sensors.iter().zip(gains).enumerate().rev() {
            let bent = self.curvature.times(&gain.vector);
            let variance = gain.precision + gain.vector.dot(&bent);
            self.links[index] = sensor.loading * variance - bent;
            self.curvature.add_outer(self.links[index], &sensor.loading);
            self.curvature.add_outer(sensor.loading * -1.0, &bent);
            // Each pair is met once, so it counts double until the sum is made symmetric.
            self.pulls.fill(0.0);
            for (other, link) in sensors.iter().zip(&mut self.links).skip(index + 1) {
                let shared = -gain.vector.dot(link);
                *link += sensor.loading * shared;
                for &(column, share) in &other.weights {
                    self.pulls[column] += 2.0 * share * shared;
                }
            }
            sensor
                .weights
                .iter()
                .for_each(|&(column, share)| self.pulls[column] += share * variance);
            for &(column, share) in &sensor.weights {
                let sums = self.by_noise[column * width..].iter_mut().zip(&self.pulls);
                sums.for_each(|(sum, pull)| *sum -= weight * share * pull);
            }
        }
    }
}

fn is_unchanged<const N: usize>(before: &Matrix<N>, after: &Matrix<N>) -> bool {
    let scale = |axis: usize| after[axis][axis].abs().sqrt();
    (0..after.len()).all(|column| {
        let change = after[column] - before[column];
        (0..after.len()).all(|row| change[row].abs() <= 1e-13 * scale(row) * scale(column))
    })
}
