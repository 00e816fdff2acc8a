//! The one door to the recursions, which hides the size that they are padded to.

use std::ops::Range;

use bda_core::Rows;
use nalgebra::{DMatrix, DVector};
use rand::Rng;

use super::filter::Filter;
use super::gradient::{Gradient, Pass};
use super::padded::Vector;
use super::seam::Seam;
use super::smoother::{Estimate, Smoother};
use super::tally::Tally;
use super::tape::Tape;
use crate::state_space::model::StateSpace;
use crate::state_space::require::MAX_DIMENSIONS;

/// A filter, and the passes back over what it has filtered.
pub(crate) trait Recursion: Send + Sync {
    /// Goes back to the start of a sequence.
    fn restart(&mut self);
    /// Takes in rows, and returns their tally.
    fn run(&mut self, rows: Rows) -> Tally;
    /// The mean and covariance of the latest state. An unknown coordinate has infinite variance.
    fn state(&self) -> (DVector<f64>, DMatrix<f64>);
    /// Writes the mean and the standard deviation of each of its coordinates.
    fn write_marginals(&self, means: &mut [f64], sds: &mut [f64]);
    /// The same state, to compare with another filter's.
    fn seam(&self) -> Seam;
    /// The mean and variance of `loading` · the latest state, before its row was seen.
    fn prediction(&self, loading: &[f64]) -> (f64, f64);
    /// The finite part of the latest state's covariance: directions, and the variance along each.
    fn factors(&self) -> (DMatrix<f64>, &[f64]);
    /// Another filter that stands where this one does.
    fn fork<'b>(&self) -> Box<dyn Recursion + 'b>
    where
        Self: 'b;

    /// Smooths a sequence, and writes its `own` rows to `out`. The seams are the states at the
    /// first of those and after the last, where the sequence goes on.
    fn smooth(&mut self, rows: Rows, own: Range<usize>, out: Estimate) -> (Tally, [Seam; 2]);
    /// Draws the states of a sequence into `path`, one after another. `None` if one is not known.
    fn sample(&mut self, rows: Rows, rng: &mut dyn Rng, path: &mut [f64]) -> Option<Tally>;
    /// Adds the gradient of a sequence, times `weight`, to a sum. Returns the sequence's tally.
    fn add_gradient(&mut self, rows: Rows, weight: f64) -> Tally;
    /// That sum, which then starts again from 0.
    fn take_gradient(&mut self) -> Gradient;
}

type Constructor = fn(&StateSpace) -> Box<dyn Recursion + '_>;

/// The recursion of the least size that holds the state, and the rows on its tape.
fn padding(model: &StateSpace) -> (Constructor, usize) {
    fn of<const N: usize>() -> (Constructor, usize) {
        (|model| Padded::<N>::boxed(model, Filter::new(model)), Tape::<N>::ROWS)
    }
    match model.dimensions() {
        1 => of::<1>(),
        2 => of::<2>(),
        3..=4 => of::<4>(),
        5..=8 => of::<8>(),
        9..=12 => of::<12>(),
        13..=16 => of::<16>(),
        17..=24 => of::<24>(),
        25..=40 => of::<40>(),
        _ => of::<MAX_DIMENSIONS>(),
    }
}

/// A filter at the start of a sequence.
pub(crate) fn recursion(model: &StateSpace) -> Box<dyn Recursion + '_> {
    padding(model).0(model)
}

/// The most rows that a pass can go back over without filtering them twice.
pub(crate) fn tape_rows(model: &StateSpace) -> usize {
    padding(model).1
}

struct Padded<'a, const N: usize> {
    model: &'a StateSpace,
    filter: Filter<N>,
    /// These two are made when they are first needed.
    smoother: Option<Box<Smoother<N>>>,
    gradient: Option<Box<Pass<N>>>,
}

impl<'a, const N: usize> Padded<'a, N> {
    fn boxed(model: &'a StateSpace, filter: Filter<N>) -> Box<dyn Recursion + 'a> {
        Box::new(Self { model, filter, smoother: None, gradient: None })
    }
}

impl<const N: usize> Recursion for Padded<'_, N> {
    fn restart(&mut self) {
        self.filter.restart();
    }

    fn run(&mut self, rows: Rows) -> Tally {
        self.filter.run(rows, false)
    }

    fn state(&self) -> (DVector<f64>, DMatrix<f64>) {
        let mean = &self.filter.filtered[..self.model.dimensions()];
        (DVector::from_column_slice(mean), self.filter.step().filtered.unpadded())
    }

    fn write_marginals(&self, means: &mut [f64], sds: &mut [f64]) {
        means.copy_from_slice(&self.filter.filtered[..means.len()]);
        let variances = self.filter.step().filtered.diagonal();
        sds.iter_mut().zip(variances.iter()).for_each(|(sd, variance)| *sd = variance.sqrt());
    }

    fn seam(&self) -> Seam {
        self.filter.step().filtered.seam(self.filter.filtered)
    }

    fn prediction(&self, loading: &[f64]) -> (f64, f64) {
        let (filter, loading) = (&self.filter, Vector::new(loading));
        (loading.dot(&filter.predicted), filter.step().predicted.variance_along(&loading))
    }

    fn factors(&self) -> (DMatrix<f64>, &[f64]) {
        let state = &self.filter.step().filtered;
        (state.directions.unpadded(), &state.variances[..self.model.dimensions()])
    }

    fn fork<'b>(&self) -> Box<dyn Recursion + 'b>
    where
        Self: 'b,
    {
        Self::boxed(self.model, self.filter.clone())
    }

    fn smooth(&mut self, rows: Rows, own: Range<usize>, out: Estimate) -> (Tally, [Seam; 2]) {
        let smoother = self.smoother.get_or_insert_with(|| Smoother::new(self.model));
        smoother.smooth(&mut self.filter, rows, own, out)
    }

    fn sample(&mut self, rows: Rows, rng: &mut dyn Rng, path: &mut [f64]) -> Option<Tally> {
        let smoother = self.smoother.get_or_insert_with(|| Smoother::new(self.model));
        smoother.sample(&mut self.filter, rows, rng, path)
    }

    fn add_gradient(&mut self, rows: Rows, weight: f64) -> Tally {
        let pass = self.gradient.get_or_insert_with(|| Pass::new(self.model).into());
        pass.add(&mut self.filter, rows, weight)
    }

    fn take_gradient(&mut self) -> Gradient {
        self.gradient.take().unwrap_or_else(|| Pass::new(self.model).into()).finish()
    }
}
