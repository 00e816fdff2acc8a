//! The Kalman filter.

use std::f64::consts::TAU;
use std::ops::AddAssign;

use bda_core::Rows;
use nalgebra::{DMatrix, DVector};

use super::covariance::{Covariance, Gain};
use super::padded::{Matrix, Vector, with_padding};
use super::sensors::{Gaps, Sensor, SensorCache};
use crate::state_space::model::StateSpace;

/// A reading that the model fixes exactly may still be out by this share, from rounding.
const SLACK: f64 = 1e-9;

/// The log-density of some rows, in parts.
#[derive(Clone, Copy, Default)]
pub(in crate::state_space) struct Tally {
    /// The log-density if every value had been just as predicted.
    pub(in crate::state_space) ln_peak: f64,
    /// The sum of the squared standardised errors of prediction.
    pub(in crate::state_space) squares: f64,
    /// The number of rows that have a density.
    pub(in crate::state_space) rows: f64,
}

impl Tally {
    /// −∞ for impossible rows, and NaN if the state overflowed.
    pub(in crate::state_space) fn ln_density(&self) -> f64 {
        self.ln_peak - 0.5 * self.squares
    }

    pub(in crate::state_space) fn times(self, weight: f64) -> Self {
        let Self { ln_peak, squares, rows } = self;
        Self { ln_peak: weight * ln_peak, squares: weight * squares, rows: weight * rows }
    }
}

impl AddAssign for Tally {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.ln_peak += other.ln_peak;
        self.squares += other.squares;
        self.rows += other.rows;
    }
}

/// Where the filter stands after a row.
#[derive(Clone)]
pub(super) struct Position<const N: usize> {
    /// The number of rows taken in since the start.
    rows: usize,
    /// Whether the covariances have stopped changing, for as long as `gaps` stays the same.
    steady: bool,
    /// The row's tally, but for its squares.
    peak: Tally,
    pub(super) gaps: Gaps,
    pub(super) predicted: Covariance<N>,
    pub(super) filtered: Covariance<N>,
    pub(super) gains: Vec<Gain<N>>,
    pub(super) predicted_mean: Vector<N>,
    /// The filtered mean less the predicted one.
    pub(super) shift: Vector<N>,
}

#[derive(Clone)]
pub(super) struct Filter<const N: usize> {
    pub(super) transition: Matrix<N>,
    noise: Covariance<N>,
    start: (Vector<N>, Covariance<N>),
    offsets: Vec<f64>,
    pub(super) sensors: SensorCache<N>,
    pub(super) position: Position<N>,
    /// The latest row, less the offsets.
    centred: Vec<f64>,
    /// By how much each sensor's latest reading exceeded its prediction.
    pub(super) innovations: Vec<f64>,
}

impl<const N: usize> Filter<N> {
    pub(super) fn new(model: &StateSpace) -> Self {
        let mean = Vector::new(&model.start_mean());
        let covariance = model
            .start_covariance()
            .map_or_else(|| Covariance::diffuse(model.dimensions()), Covariance::new);
        Self {
            transition: Matrix::new(model.transition()),
            noise: Covariance::new(model.transition_covariance()),
            offsets: model.observation_offset().as_slice().to_vec(),
            sensors: SensorCache::new(model.observation(), model.observation_covariance()),
            position: Position {
                rows: 0,
                steady: false,
                peak: Tally::default(),
                gaps: 0,
                predicted: covariance.clone(),
                filtered: covariance.clone(),
                gains: Vec::new(),
                predicted_mean: mean,
                shift: Vector::ZERO,
            },
            start: (mean, covariance),
            centred: vec![0.0; model.width()],
            innovations: vec![0.0; model.width()],
        }
    }

    /// Takes in one row. Also says whether the covariances and gains differ from the last row's.
    #[inline(always)]
    pub(super) fn step(&mut self, rows: Rows, row: usize) -> (Tally, bool) {
        let mut gaps = 0;
        for (column, (centred, offset)) in self.centred.iter_mut().zip(&self.offsets).enumerate() {
            *centred = rows.column(column)[row] - offset;
            if centred.is_nan() {
                gaps |= 1 << column;
            }
        }
        let changed = !(self.position.steady && self.position.gaps == gaps) && self.advance(gaps);
        let at = &mut self.position;
        if at.rows > 0 {
            at.predicted_mean = self.transition.times(&(at.predicted_mean + at.shift));
        }
        let (mut shift, mut squares) = (Vector::ZERO, 0.0);
        let readings = self.sensors.get(gaps).iter().zip(&at.gains).zip(&mut self.innovations);
        for ((sensor, gain), innovation) in readings {
            let terms =
                sensor.weights.iter().map(|&(column, weight)| weight * self.centred[column]);
            let error = terms.sum::<f64>() - sensor.loading.dot(&(at.predicted_mean + shift));
            shift += gain.vector * error;
            squares += error * (error * gain.precision);
            if gain.variance == 0.0
                && !is_rounding(error, sensor, &self.centred, &at.predicted_mean)
            {
                squares = f64::INFINITY;
            }
            *innovation = error;
        }
        (at.shift, at.rows) = (shift, at.rows + 1);
        (Tally { squares, ..at.peak }, changed)
    }

    /// Moves the covariances on to a row with these `gaps`, and says whether they changed.
    #[inline(never)]
    fn advance(&mut self, gaps: Gaps) -> bool {
        let at = &mut self.position;
        if at.rows > 0 {
            let predicted = at.filtered.mapped(&self.transition, &self.noise);
            at.steady = gaps == at.gaps && predicted.matches(&at.predicted);
            if at.steady {
                return false;
            }
            at.filtered = predicted;
        }
        at.predicted = at.filtered.clone();
        let overflowed = !at.predicted.variances.iter().all(|variance| variance.is_finite());
        at.peak = Tally { ln_peak: if overflowed { f64::NAN } else { 0.0 }, ..Tally::default() };
        at.gaps = gaps;
        at.gains.clear();
        for sensor in self.sensors.get(gaps) {
            let gain = at.filtered.observe(&sensor.loading, sensor.noise);
            if gain.precision > 0.0 {
                at.peak.ln_peak += 0.5 * (gain.precision * TAU.recip()).ln();
                at.peak.rows = 1.0;
            }
            at.gains.push(gain);
        }
        true
    }
}

/// Whether `error`, in a reading that the model fixes exactly, is no more than rounding.
#[cold]
fn is_rounding<const N: usize>(
    error: f64,
    sensor: &Sensor<N>,
    row: &[f64],
    mean: &Vector<N>,
) -> bool {
    let terms = sensor.weights.iter().map(|&(column, weight)| (weight * row[column]).abs());
    error.abs() <= SLACK * (terms.sum::<f64>() + sensor.loading.dot_bound(mean))
}

/// The filter, whatever its padding.
pub(in crate::state_space) trait Recursion: Send + Sync {
    /// Goes back to the start of a sequence.
    fn restart(&mut self);
    /// Takes in rows, and returns their tally.
    fn run(&mut self, rows: Rows) -> Tally;
    /// The mean and covariance of the latest state. An unknown coordinate has infinite variance.
    fn state(&self) -> (DVector<f64>, DMatrix<f64>);
    /// The mean and variance of `loading` · the latest state, before its row was seen.
    fn prediction(&self, loading: &[f64]) -> (f64, f64);
    /// The covariance of `loadings`ᵀ × the latest state, unless some of it is infinite.
    fn covariance_of(&self, loadings: &DMatrix<f64>) -> Option<DMatrix<f64>>;
    fn boxed_clone(&self) -> Box<dyn Recursion>;
}

/// A filter at the start of a sequence.
pub(in crate::state_space) fn recursion(model: &StateSpace) -> Box<dyn Recursion> {
    fn boxed<const N: usize>(model: &StateSpace) -> Box<dyn Recursion> {
        Box::new(Filter::<N>::new(model))
    }
    with_padding!(model.dimensions(), boxed(model))
}

impl<const N: usize> Recursion for Filter<N> {
    fn restart(&mut self) {
        let at = &mut self.position;
        (at.rows, at.steady, at.shift) = (0, false, Vector::ZERO);
        (at.predicted_mean, at.filtered) = self.start.clone();
    }

    fn run(&mut self, rows: Rows) -> Tally {
        // Summing in blocks keeps the rounding error of a long sequence small.
        const BLOCK: usize = 1024;
        let mut total = Tally::default();
        for first in (0..rows.len()).step_by(BLOCK) {
            let mut block = Tally::default();
            for row in first..rows.len().min(first + BLOCK) {
                block += self.step(rows, row).0;
            }
            total += block;
        }
        total
    }

    fn state(&self) -> (DVector<f64>, DMatrix<f64>) {
        let Position { predicted_mean, shift, filtered, .. } = &self.position;
        let mean = &(*predicted_mean + *shift)[..self.transition.len()];
        (DVector::from_column_slice(mean), filtered.unpadded())
    }

    fn prediction(&self, loading: &[f64]) -> (f64, f64) {
        let (at, loading) = (&self.position, Vector::new(loading));
        (loading.dot(&at.predicted_mean), at.predicted.variance_along(&loading))
    }

    fn covariance_of(&self, loadings: &DMatrix<f64>) -> Option<DMatrix<f64>> {
        let state = &self.position.filtered;
        let is_known = |loading| state.variance_along(&Vector::new(loading)).is_finite();
        let root = DMatrix::from_fn(loadings.ncols(), loadings.nrows(), |column, axis| {
            let loading = Vector::new(loadings.column(column));
            state.directions[axis].dot(&loading) * state.variances[axis].sqrt()
        });
        loadings.column_iter().all(is_known).then(|| (&root * root.transpose()).symmetric_part())
    }

    fn boxed_clone(&self) -> Box<dyn Recursion> {
        Box::new(self.clone())
    }
}
