//! Each filtered state, given the state after it.
//!
//! The next state is one more set of readings, so singular noise and a diffuse start need nothing
//! beyond what the filter has.

use super::covariance::{Covariance, Gain};
use super::padded::{Matrix, Vector};
use super::sensors::{Sensor, loadings, sensors};
use super::steps::{Step, Steps};
use crate::state_space::model::StateSpace;

/// An exact reading of the next state that has only this share of its variance left is ignored. Its
/// news would be mostly rounding error, which the pass back would amplify without limit.
const SPENT: f64 = 1e-18;

/// The mean moves by `gain`ᵀ × the next state's distance from its prediction.
#[derive(Clone)]
pub(super) struct Link<const N: usize> {
    pub(super) gain: Matrix<N>,
    pub(super) remaining: Covariance<N>,
}

/// The links of a filter's steps. Those of its opening are worked out only once.
pub(super) struct Links<const N: usize> {
    /// The sensors of the next state, each with its weights as a vector.
    next: Vec<(Sensor<N>, Vector<N>)>,
    opening: Vec<Link<N>>,
    latest: Link<N>,
}

impl<const N: usize> Links<N> {
    pub(super) fn new(model: &StateSpace) -> Self {
        let size = model.dimensions();
        let with_weights = |sensor: Sensor<N>| {
            let mut weights = Vector::ZERO;
            sensor.weights.iter().for_each(|&(axis, weight)| weights[axis] = weight);
            (sensor, weights)
        };
        let next = sensors(&loadings(model.transition()), model.transition_covariance(), 0);
        Self {
            next: next.into_iter().map(with_weights).collect(),
            opening: Vec::new(),
            latest: Link { gain: Matrix::zeros(size), remaining: Covariance::zero(size) },
        }
    }

    #[inline(always)]
    pub(super) fn at(&mut self, steps: &Steps<N>, slot: usize) -> &Link<N> {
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
        let Link { gain, remaining } = &mut self.latest;
        remaining.copy_from(&step.filtered);
        gain.fill(Vector::ZERO);
        let (mut variances, mut pull) = (None, Gain::NONE);
        for (sensor, weights) in &self.next {
            let mut negligible = 0.0;
            if sensor.noise == 0.0 && !step.predicted.is_diffuse() {
                let variances = variances.get_or_insert_with(|| step.predicted.diagonal());
                let terms = sensor.weights.iter().map(|&(axis, x)| x * x * variances[axis]);
                negligible = SPENT * terms.sum::<f64>();
            }
            remaining.observe(&sensor.loading, sensor.noise, negligible, &mut pull);
            gain.add_outer(&(*weights - gain.times(&sensor.loading)), &pull.vector);
        }
    }
}
