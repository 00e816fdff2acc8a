//! Draws from the model.

use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::decorrelate::square_root;
use super::model::StateSpace;
use super::require;
use crate::Result;
use crate::error::ensure;

/// A simulated sequence. Both matrices have a row for each step.
#[derive(Debug, Clone, PartialEq)]
pub struct Simulation {
    /// The hidden states.
    pub states: DMatrix<f64>,
    /// What is observed.
    pub rows: DMatrix<f64>,
}

impl StateSpace {
    /// Draws one sequence. If the start is diffuse, it begins at that start's origin.
    ///
    /// # Errors
    /// If the state overflows, or the result would hold more than 2²⁸ numbers.
    pub fn simulate(&self, length: usize, rng: &mut impl Rng) -> Result<Simulation> {
        let (width, size) = self.observation().shape();
        require::room(length, width + size)?;
        let mut noise = |covariance: &DMatrix<f64>, rows: usize| {
            let normals = DMatrix::<f64>::from_fn(rows, covariance.nrows(), |_, _| {
                rng.sample(StandardNormal)
            });
            normals * square_root(covariance).transpose()
        };
        let mut state = self.start_mean();
        if let Some(covariance) = self.start_covariance() {
            state += noise(covariance, 1).transpose();
        }
        // Each row starts as the noise of the step that leaves it.
        let mut states = noise(self.transition_covariance(), length);
        let mut next = DVector::zeros(size);
        for mut row in states.row_iter_mut() {
            next.tr_copy_from(&row);
            next.gemv(1.0, self.transition(), &state, 1.0);
            row.tr_copy_from(&state);
            std::mem::swap(&mut state, &mut next);
        }
        let mut rows = noise(self.observation_covariance(), length);
        rows.gemm(1.0, &states, &self.observation().transpose(), 1.0);
        for (mut column, &offset) in rows.column_iter_mut().zip(self.observation_offset()) {
            column.add_scalar_mut(offset);
        }
        let finite = rows.iter().all(|x| x.is_finite());
        ensure!(finite, "the state overflows within {length} steps, as the transition is unstable");
        Ok(Simulation { states, rows })
    }
}
