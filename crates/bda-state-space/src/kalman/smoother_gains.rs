//! Each filtered state, given the state after it.
//!
//! The next state is one more set of readings, so singular noise and a diffuse start need nothing
//! beyond what the filter has.

use bda_core::Rows;

use super::covariance::{Covariance, Gain};
use super::observations::{ScalarObservation, loadings, observations};
use super::padded::{Matrix, Vector};
use super::steps::{Step, Steps};
use crate::model::StateSpace;

/// An exact reading of the next state that has only this share of its variance left is ignored. Its
/// news would be mostly rounding error, which the pass back would amplify without limit.
const SPENT: f64 = 1e-18;

/// The mean moves by `gain`ᵀ × the next state's distance from its prediction.
#[derive(Clone)]
pub(super) struct SmootherGain<const N: usize> {
    pub(super) gain: Matrix<N>,
    pub(super) remaining: Covariance<N>,
}

/// The smoother gains of a filter's steps. Those of its opening are worked out only once.
pub(super) struct SmootherGains<const N: usize> {
    /// The model of the move to the next state.
    model: StateSpace,
    /// The observations of the next state, each with its weights as a vector.
    next: Vec<(ScalarObservation<N>, Vector<N>)>,
    opening: Vec<SmootherGain<N>>,
    latest: SmootherGain<N>,
}

impl<const N: usize> SmootherGains<N> {
    pub(super) fn new(model: &StateSpace) -> Self {
        let size = model.dimensions();
        let with_weights = |observation: ScalarObservation<N>| {
            let mut weights = Vector::ZERO;
            observation.weights.iter().for_each(|&(axis, weight)| weights[axis] = weight);
            (observation, weights)
        };
        let next = observations(&loadings(model.transition()), model.transition_covariance(), 0);
        Self {
            model: model.clone(),
            next: next.into_iter().map(with_weights).collect(),
            opening: Vec::new(),
            latest: SmootherGain { gain: Matrix::zeros(size), remaining: Covariance::zero(size) },
        }
    }

    /// Takes up the matrices of the move out of `row`, if they are its own.
    #[inline(always)]
    pub(super) fn load(&mut self, model: &StateSpace, rows: Rows, row: usize) {
        if row + 1 < rows.len()
            && let Some(next) = model.of_row(rows, row + 1)
            && !next.is(&self.model)
        {
            *self = Self::new(next);
        }
    }

    #[inline(always)]
    pub(super) fn at(&mut self, steps: &Steps<N>, slot: usize) -> &SmootherGain<N> {
        if !steps.is_opening(slot) {
            self.work_out(steps.at(slot));
            return &self.latest;
        }
        while self.opening.len() <= slot {
            self.work_out(steps.at(self.opening.len()));
            self.opening.extend_from_slice(std::slice::from_ref(&self.latest));
        }
        &self.opening[slot]
    }

    #[inline(never)]
    fn work_out(&mut self, step: &Step<N>) {
        let SmootherGain { gain, remaining } = &mut self.latest;
        remaining.copy_from(&step.filtered);
        gain.fill(Vector::ZERO);
        let (mut variances, mut pull) = (None, Gain::NONE);
        for (observation, weights) in &self.next {
            let mut negligible = 0.0;
            if observation.noise == 0.0 && !step.predicted.is_diffuse() {
                let variances = variances.get_or_insert_with(|| step.predicted.diagonal());
                let terms = observation.weights.iter().map(|&(axis, x)| x * x * variances[axis]);
                negligible = SPENT * terms.sum::<f64>();
            }
            remaining.observe(&observation.loading, observation.noise, negligible, &mut pull);
            gain.add_outer(&(*weights - gain.times(&observation.loading)), &pull.vector);
        }
    }
}
