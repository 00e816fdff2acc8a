//! The Kalman filter's means, and its results played back from the last row to the first.

use std::ops::Range;

use bda_core::Rows;

use super::covariance::Covariance;
use super::observations::{Gaps, ScalarObservation};
use super::padded::{Matrix, Vector};
use super::steps::LnLikelihood;
use super::steps::{Step, Steps};
use crate::model::StateSpace;

/// A reading that the model fixes exactly may still be out by this share, from rounding.
const SLACK: f64 = 1e-9;

/// Summing in blocks keeps the rounding error of a long sequence small.
const BLOCK: usize = 1024;

#[derive(Clone)]
pub(super) struct Filter<const N: usize> {
    pub(super) model: StateSpace,
    /// The model of the latest row, if that varies.
    pub(super) current: StateSpace,
    pub(super) transition: Matrix<N>,
    offsets: Vec<f64>,
    /// What the offset and the controls add to the latest state, if the model has either.
    drift: Option<Vector<N>>,
    /// Whether anything is read from a row besides its responses.
    has_inputs: bool,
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
        let has_offset = model.transition_offset().iter().any(|&offset| offset != 0.0);
        Self {
            model: model.clone(),
            current: model.clone(),
            drift: has_offset.then(|| Vector::new(model.transition_offset().as_slice())),
            has_inputs: model.inputs() > 0,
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

    /// Sets the latest state. If it `stays`, the next row is at the same time.
    pub(super) fn set_state(&mut self, mean: Vector<N>, covariance: Covariance<N>, stays: bool) {
        self.steps.set_covariance(covariance, stays);
        (self.predicted, self.filtered) = (mean, mean);
    }

    /// Takes up a row's own model, predictors and controls. Says whether it has all its predictors.
    #[inline(never)]
    fn load(&mut self, rows: Rows, row: usize) -> bool {
        if let Some(own) = self.model.of_row(rows, row).filter(|own| !own.is(&self.current)) {
            self.transition = Matrix::new(own.transition());
            self.offsets.copy_from_slice(own.observation_offset().as_slice());
            self.steps.set_model(own);
            self.current = own.clone();
        }
        let (model, predictors) = (&self.current, self.current.predictors());
        let mut drift = Vector::new(model.transition_offset().as_slice());
        let effects = model.control().as_slice().chunks(model.dimensions());
        for (effect, value) in effects.zip(rows.row(row).skip(model.width() + predictors)) {
            drift.add_scaled(&Vector::new(effect), value);
        }
        self.drift = Some(drift);
        if predictors == 0 {
            return true;
        }
        let loading = Vector::new(model.observation().as_slice());
        let loading = loading.zip_with(&factors(model, rows, row), |a, b| a * b);
        self.steps.set_loading(loading);
        loading.iter().all(|entry| !entry.is_nan())
    }

    /// The latest row's covariances.
    pub(super) fn step(&self) -> &Step<N> {
        self.steps.at(self.steps.latest)
    }

    /// Takes in rows, and if it `records` them, makes them the chunk on the tape.
    #[inline(never)]
    pub(super) fn run(&mut self, rows: Rows, records: bool) -> LnLikelihood {
        if records {
            self.tape.rewind(rows.len(), self.offsets.len());
            self.steps.reserve(rows.len());
        }
        let mut total = LnLikelihood::default();
        for first in (0..rows.len()).step_by(BLOCK) {
            let mut block = LnLikelihood::default();
            for row in first..rows.len().min(first + BLOCK) {
                block += self.take(rows, row, records);
            }
            total += block;
        }
        total
    }

    #[inline(always)]
    fn take(&mut self, rows: Rows, row: usize, records: bool) -> LnLikelihood {
        // A response whose predictor is missing is missing too.
        let mut gaps = Gaps::from(self.has_inputs && !self.load(rows, row));
        for (column, (centred, offset)) in self.centred.iter_mut().zip(&self.offsets).enumerate() {
            *centred = rows.column(column)[row] - offset;
            if centred.is_nan() {
                gaps |= 1 << column;
            }
        }
        let predicted = match &self.drift {
            _ if self.steps.stays => self.filtered,
            None => self.transition.times(&self.filtered),
            Some(drift) => self.transition.times(&self.filtered) + *drift,
        };
        self.steps.advance(gaps, records);
        let (slot, mut shift, mut squares) = (self.steps.latest, Vector::ZERO, 0.0);
        let (step, observations, gains) = self.steps.readings(slot);
        for (index, (observation, gain)) in observations.iter().zip(gains).enumerate() {
            let terms =
                observation.weights.iter().map(|&(column, weight)| weight * self.centred[column]);
            let error = terms.sum::<f64>() - observation.loading.dot(&(predicted + shift));
            shift.add_scaled(&gain.vector, error);
            squares += error * (error * gain.precision);
            if gain.variance == 0.0 && !is_rounding(error, observation, &self.centred, predicted) {
                squares = f64::INFINITY;
            }
            if records {
                self.tape.innovations[row * self.offsets.len() + index] = error;
            }
        }
        if records {
            self.tape.push(slot, predicted, shift);
        }
        (self.predicted, self.filtered) = (predicted, predicted + shift);
        LnLikelihood { squares, ..step.peak }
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
    ) -> LnLikelihood {
        let (length, mut total, mut checkpoints) =
            (Tape::<N>::ROWS, LnLikelihood::default(), Vec::new());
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

/// The factor on each state's loadings in a row: its predictor for a coefficient, and else 1.
pub(super) fn factors<const N: usize>(model: &StateSpace, rows: Rows, row: usize) -> Vector<N> {
    let (mut factors, size) = (Vector::ZERO, model.dimensions());
    factors.fill(1.0);
    let coefficients = factors[size - model.predictors()..size].iter_mut();
    coefficients.zip(rows.row(row).skip(1)).for_each(|(factor, value)| *factor = value);
    factors
}

/// Whether `error`, in a reading that the model fixes exactly, is no more than rounding.
#[cold]
fn is_rounding<const N: usize>(
    error: f64,
    observation: &ScalarObservation<N>,
    row: &[f64],
    mean: Vector<N>,
) -> bool {
    let terms = observation.weights.iter().map(|&(column, weight)| (weight * row[column]).abs());
    error.abs() <= SLACK * (terms.sum::<f64>() + observation.loading.dot_bound(&mean))
}

/// What the filter notes of a chunk of rows, for a pass back over them.
#[derive(Clone, Default)]
pub(super) struct Tape<const N: usize> {
    /// Runs of rows that share a step: its slot, and the rows, counted from the start of the chunk.
    stretches: Vec<(usize, Range<usize>)>,
    /// Each row's predicted mean, and the shift from there to its filtered mean.
    pub(super) means: Vec<(Vector<N>, Vector<N>)>,
    /// By how much each observation's reading exceeded its prediction. There is a place for each column
    /// of each row, filled from the left.
    pub(super) innovations: Vec<f64>,
}

impl<const N: usize> Tape<N> {
    /// The most rows of a chunk. Their covariances take about 5 MB at most.
    pub(super) const ROWS: usize = if N <= 8 { 4096 } else { (1 << 18) / (N * N) };

    /// Makes ready for so many rows, of `width` columns.
    pub(super) fn rewind(&mut self, rows: usize, width: usize) {
        self.stretches.clear();
        self.means.clear();
        self.innovations.resize(rows * width, 0.0);
    }

    #[inline(always)]
    pub(super) fn push(&mut self, slot: usize, predicted: Vector<N>, shift: Vector<N>) {
        let row = self.means.len();
        match self.stretches.last_mut() {
            Some((latest, rows)) if *latest == slot => rows.end = row + 1,
            _ => self.stretches.push((slot, row..row + 1)),
        }
        self.means.push((predicted, shift));
    }

    #[inline(always)]
    pub(super) fn stretches(&self) -> impl DoubleEndedIterator<Item = (usize, Range<usize>)> {
        self.stretches.iter().cloned()
    }
}
