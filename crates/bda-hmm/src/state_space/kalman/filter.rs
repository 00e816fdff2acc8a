//! The Kalman filter's means, and its results played back from the last row to the first.

use bda_core::Rows;

use super::padded::{Matrix, Vector};
use super::sensors::Sensor;
use super::steps::{START, Step, Steps};
use super::tally::Tally;
use super::tape::Tape;
use crate::state_space::model::StateSpace;

/// A reading that the model fixes exactly may still be out by this share, from rounding.
const SLACK: f64 = 1e-9;

/// Summing in blocks keeps the rounding error of a long sequence small.
const BLOCK: usize = 1024;

#[derive(Clone)]
pub(super) struct Filter<const N: usize> {
    pub(super) transition: Matrix<N>,
    offsets: Vec<f64>,
    start: Vector<N>,
    pub(super) steps: Steps<N>,
    pub(super) tape: Tape<N>,
    /// The latest row's mean, before and after it was seen.
    pub(super) predicted: Vector<N>,
    pub(super) filtered: Vector<N>,
    /// The latest row, less the offsets.
    centred: Vec<f64>,
}

impl<const N: usize> Filter<N> {
    pub(super) fn new(model: &StateSpace) -> Self {
        let start = Vector::new(model.start_mean().as_slice());
        Self {
            transition: Matrix::new(model.transition()),
            offsets: model.observation_offset().as_slice().to_vec(),
            start,
            steps: Steps::new(model),
            tape: Tape::default(),
            predicted: start,
            filtered: start,
            centred: vec![0.0; model.width()],
        }
    }

    pub(super) fn restart(&mut self) {
        self.steps.restart(Tape::<N>::ROWS / 4);
        (self.predicted, self.filtered) = (self.start, self.start);
    }

    /// The latest row's covariances.
    pub(super) fn step(&self) -> &Step<N> {
        self.steps.at(self.steps.latest)
    }

    /// Takes in rows, and if it `records` them, makes them the chunk on the tape.
    #[inline(never)]
    pub(super) fn run(&mut self, rows: Rows, records: bool) -> Tally {
        if records {
            self.tape.rewind(rows.len(), rows.width());
            self.steps.reserve(rows.len());
        }
        let mut total = Tally::default();
        for first in (0..rows.len()).step_by(BLOCK) {
            let mut block = Tally::default();
            for row in first..rows.len().min(first + BLOCK) {
                block += self.take(rows, row, records);
            }
            total += block;
        }
        total
    }

    #[inline(always)]
    fn take(&mut self, rows: Rows, row: usize, records: bool) -> Tally {
        let mut gaps = 0;
        for (column, (centred, offset)) in self.centred.iter_mut().zip(&self.offsets).enumerate() {
            *centred = rows.column(column)[row] - offset;
            if centred.is_nan() {
                gaps |= 1 << column;
            }
        }
        let is_first = self.steps.latest == START;
        self.steps.advance(gaps, records);
        let predicted = if is_first { self.start } else { self.transition.times(&self.filtered) };
        let (slot, mut shift, mut squares) = (self.steps.latest, Vector::ZERO, 0.0);
        let (step, sensors, gains) = self.steps.readings(slot);
        for (index, (sensor, gain)) in sensors.iter().zip(gains).enumerate() {
            let terms =
                sensor.weights.iter().map(|&(column, weight)| weight * self.centred[column]);
            let error = terms.sum::<f64>() - sensor.loading.dot(&(predicted + shift));
            shift.add_scaled(&gain.vector, error);
            squares += error * (error * gain.precision);
            if gain.variance == 0.0 && !is_rounding(error, sensor, &self.centred, predicted) {
                squares = f64::INFINITY;
            }
            if records {
                self.tape.innovations[row * rows.width() + index] = error;
            }
        }
        if records {
            self.tape.push(slot, predicted, shift);
        }
        (self.predicted, self.filtered) = (predicted, predicted + shift);
        Tally { squares, ..step.peak }
    }

    /// Filters a sequence, and calls `visit` with each chunk on the tape and its first row, last
    /// chunk first. The filter is left at the end of the sequence.
    ///
    /// A first pass notes where the filter stood after each chunk, and each but the last is then
    /// filtered again while it is needed.
    pub(super) fn play_backwards(
        &mut self,
        rows: Rows,
        visit: &mut dyn FnMut(&mut Self, usize),
    ) -> Tally {
        let (length, mut total, mut checkpoints) = (Tape::<N>::ROWS, Tally::default(), Vec::new());
        let chunk = |index: usize| rows.slice(index * length..rows.len().min((index + 1) * length));
        let last = rows.len().saturating_sub(1) / length;
        self.restart();
        for index in 0..=last {
            total += self.run(chunk(index), index == last);
            if last > 0 {
                checkpoints.push((self.step().clone(), self.filtered));
            }
        }
        visit(self, last * length);
        for index in (0..last).rev() {
            self.resume(checkpoints[..index].last());
            self.run(chunk(index), true);
            visit(self, index * length);
        }
        if last > 0 {
            self.resume(checkpoints.last());
        }
        total
    }

    fn resume(&mut self, checkpoint: Option<&(Step<N>, Vector<N>)>) {
        let Some((step, mean)) = checkpoint else { return self.restart() };
        self.steps.resume(step.clone());
        self.filtered = *mean;
    }
}

/// Whether `error`, in a reading that the model fixes exactly, is no more than rounding.
#[cold]
fn is_rounding<const N: usize>(
    error: f64,
    sensor: &Sensor<N>,
    row: &[f64],
    mean: Vector<N>,
) -> bool {
    let terms = sensor.weights.iter().map(|&(column, weight)| (weight * row[column]).abs());
    error.abs() <= SLACK * (terms.sum::<f64>() + sensor.loading.dot_bound(&mean))
}
