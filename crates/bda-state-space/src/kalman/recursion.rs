//! The interface to the recursions, which hides the size that they are padded to.

use std::ops::Range;

use bda_core::{Rows, lists};
use nalgebra::{DMatrix, DVector};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::covariance::Covariance;
use super::diffuse::DiffuseDirections;
use super::filter::Filter;
use super::filter::Tape;
use super::gradient::{Gradient, Pass};
use super::padded::{Matrix, Vector};
use super::seam::Seam;
use super::smoother::{Output, Smoother};
use super::steps::LnLikelihood;
use crate::model::StateSpace;
use crate::require::MAX_DIMENSIONS;

/// How much vaguer than the posterior a start must be for it to tell nothing.
const VAGUE: f64 = 1e10;

/// A filter's state in full: its covariance U D Uᵀ, and its diffuse directions with their pivots.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub(crate) mean: Vec<f64>,
    #[serde(with = "lists::matrix")]
    pub(crate) directions: DMatrix<f64>,
    pub(crate) variances: Vec<f64>,
    pub(crate) diffuse: Vec<(usize, Vec<f64>)>,
}

/// A filter, and the passes back over what it has filtered.
pub(crate) trait Recursion: Send + Sync {
    /// Goes back to the start of a sequence.
    fn restart(&mut self);
    /// Takes in rows, and returns their log-likelihood.
    fn run(&mut self, rows: Rows) -> LnLikelihood;
    /// The mean and covariance of the latest state. An unknown coordinate has infinite variance.
    fn state(&self) -> (DVector<f64>, DMatrix<f64>);
    /// Writes the mean and the standard deviation of each of its coordinates.
    fn write_marginals(&self, means: &mut [f64], sds: &mut [f64]);
    /// The same state, to compare with another filter's.
    fn seam(&self) -> Seam;
    /// The mean and variance of a column of the latest row, before it was seen.
    fn prediction(&self, column: usize) -> (f64, f64);
    /// The mean and sd of a combination of the latest state.
    fn combination(&self, weights: &[f64]) -> (f64, f64);
    fn snapshot(&self) -> Snapshot;
    /// Sets the latest state. If it `stays`, the next row is at the same time.
    fn restore(&mut self, state: &Snapshot, stays: bool);
    /// Another filter that stands where this one does.
    fn fork(&self) -> Box<dyn Recursion>;

    /// Smooths a sequence, and writes its `own` rows to `out`. The seams are the states at the
    /// first of those and after the last, where the sequence goes on.
    fn smooth(&mut self, rows: Rows, own: Range<usize>, out: Output) -> (LnLikelihood, [Seam; 2]);
    /// Draws the states of a sequence into `path`, one after another. `None` if one is not known.
    fn sample(&mut self, rows: Rows, rng: &mut dyn Rng, path: &mut [f64]) -> Option<LnLikelihood>;
    /// Adds the gradient of a sequence, times `weight`, to a sum. Returns the sequence's log-likelihood.
    fn add_gradient(&mut self, rows: Rows, weight: f64) -> LnLikelihood;
    /// That sum, which then starts again from 0.
    fn take_gradient(&mut self) -> Gradient;
}

type Constructor = fn(&StateSpace) -> Box<dyn Recursion>;

/// The recursion of the least size that holds the state, and the rows on its tape.
fn padding(model: &StateSpace) -> (Constructor, usize) {
    fn of<const N: usize>() -> (Constructor, usize) {
        (|model| Padded::<N>::boxed(Filter::new(model)), Tape::<N>::ROWS)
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
pub(crate) fn recursion(model: &StateSpace) -> Box<dyn Recursion> {
    padding(model).0(model)
}

/// The most rows that a pass can go back over without filtering them twice.
pub(crate) fn tape_rows(model: &StateSpace) -> usize {
    padding(model).1
}

struct Padded<const N: usize> {
    filter: Filter<N>,
    /// These two are made when they are first needed.
    smoother: Option<Box<Smoother<N>>>,
    gradient: Option<Box<Pass<N>>>,
}

impl<const N: usize> Padded<N> {
    fn boxed(filter: Filter<N>) -> Box<dyn Recursion> {
        Box::new(Self { filter, smoother: None, gradient: None })
    }
}

impl<const N: usize> Recursion for Padded<N> {
    fn restart(&mut self) {
        self.filter.restart();
    }

    fn run(&mut self, rows: Rows) -> LnLikelihood {
        self.filter.run(rows, false)
    }

    fn state(&self) -> (DVector<f64>, DMatrix<f64>) {
        let mean = &self.filter.filtered[..self.filter.model.dimensions()];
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

    fn prediction(&self, column: usize) -> (f64, f64) {
        let Filter { steps, predicted, current, .. } = &self.filter;
        let loading = &steps.observations.loadings[column];
        let variance = self.filter.step().predicted.variance_along(loading);
        let mean = loading.dot(predicted) + current.observation_offset()[column];
        (mean, variance + current.observation_covariance()[(column, column)])
    }

    fn combination(&self, weights: &[f64]) -> (f64, f64) {
        let weights = Vector::new(weights);
        (
            weights.dot(&self.filter.filtered),
            self.filter.step().filtered.variance_along(&weights).sqrt(),
        )
    }

    fn snapshot(&self) -> Snapshot {
        let Covariance { directions, variances, unknown } = &self.filter.step().filtered;
        let cut = |vector: &Vector<N>| vector[..directions.len()].to_vec();
        Snapshot {
            mean: cut(&self.filter.filtered),
            directions: directions.unpadded(),
            variances: cut(variances),
            diffuse: unknown.0.iter().map(|(axis, direction)| (*axis, cut(direction))).collect(),
        }
    }

    fn restore(&mut self, state: &Snapshot, stays: bool) {
        let diffuse = state.diffuse.iter().map(|(axis, direction)| (*axis, Vector::new(direction)));
        let terms = Matrix::new(&state.directions.transpose());
        let mut covariance = Covariance::of_terms(&terms, Vector::new(&state.variances));
        covariance.unknown = DiffuseDirections(diffuse.collect());
        self.filter.set_state(Vector::new(&state.mean), covariance, stays);
    }

    fn fork(&self) -> Box<dyn Recursion> {
        Self::boxed(self.filter.clone())
    }

    /// Rows that barely pin down a diffuse start give it vast variances, whose rounding stays in the
    /// results. One step of iterative refinement removes it: the sequence is smoothed again, from a
    /// start around the first answer that is vague but not vast.
    fn smooth(
        &mut self,
        rows: Rows,
        own: Range<usize>,
        mut out: Output,
    ) -> (LnLikelihood, [Seam; 2]) {
        let smoother = self.smoother.get_or_insert_with(|| Smoother::new(&self.filter.model));
        let (ln_likelihood, seams) =
            smoother.smooth(&mut self.filter, rows, own.clone(), out.reborrow());
        let size = self.filter.model.dimensions();
        let vague = smoother.rough_start.and_then(|[mean, variances]| {
            self.filter.model.starting_near(&mean[..size], &variances[..size], VAGUE)
        });
        let Some(model) = vague else { return (ln_likelihood, seams) };
        (
            ln_likelihood,
            Smoother::<N>::new(&model).smooth(&mut Filter::new(&model), rows, own, out).1,
        )
    }

    fn sample(&mut self, rows: Rows, rng: &mut dyn Rng, path: &mut [f64]) -> Option<LnLikelihood> {
        let smoother = self.smoother.get_or_insert_with(|| Smoother::new(&self.filter.model));
        smoother.sample(&mut self.filter, rows, rng, path)
    }

    fn add_gradient(&mut self, rows: Rows, weight: f64) -> LnLikelihood {
        let pass = self.gradient.get_or_insert_with(|| Pass::new(&self.filter.model).into());
        pass.add(&mut self.filter, rows, weight)
    }

    fn take_gradient(&mut self) -> Gradient {
        self.gradient.take().unwrap_or_else(|| Pass::new(&self.filter.model).into()).finish()
    }
}
