//! Draws from the model.

use bda_core::Rows;
use bda_core::ensure;
use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::covariances::square_root;
use super::model::StateSpace;
use super::require;
use crate::{Error, Result};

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
    /// If the state overflows, the model has inputs, or the result would hold more than 2²⁸ numbers.
    pub fn simulate(&self, length: usize, rng: &mut impl Rng) -> Result<Simulation> {
        require::no_inputs(self, "simulating")?;
        self.draw(length, &DMatrix::zeros(length, 0), rng)
    }

    /// Draws a sequence whose predictors and controls are those of `rows`. Its other columns are
    /// ignored.
    ///
    /// # Errors
    /// As for [`simulate`](Self::simulate), and as [`Error::Future`] if one of those is missing.
    pub fn simulate_given<'a>(
        &self,
        rows: impl Into<Rows<'a>>,
        rng: &mut impl Rng,
    ) -> Result<Simulation> {
        let rows = rows.into();
        require::inputs(rows, self).map_err(|error| Error::Future(Box::new(error)))?;
        self.draw(rows.len(), &rows.as_matrix().columns_range(self.width()..).into(), rng)
    }

    fn draw(&self, length: usize, inputs: &DMatrix<f64>, rng: &mut dyn Rng) -> Result<Simulation> {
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
        let (mut next, predictors) = (DVector::zeros(size), self.predictors());
        if length > 1 && !self.control().is_empty() {
            let controls = inputs.view_range(1.., predictors..);
            states.rows_mut(0, length - 1).gemm(1.0, &controls, &self.control().transpose(), 1.0);
        }
        for mut row in states.row_iter_mut() {
            next.tr_copy_from(&row);
            next += self.transition_offset();
            next.gemv(1.0, self.transition(), &state, 1.0);
            row.tr_copy_from(&state);
            std::mem::swap(&mut state, &mut next);
        }
        let mut rows = noise(self.observation_covariance(), length);
        let own = size - predictors;
        rows.gemm(
            1.0,
            &states.columns(0, own),
            &self.observation().columns(0, own).transpose(),
            1.0,
        );
        for index in 0..predictors {
            rows += states.column(own + index).component_mul(&inputs.column(index));
        }
        for (mut column, &offset) in rows.column_iter_mut().zip(self.observation_offset()) {
            column.add_scalar_mut(offset);
        }
        let finite = rows.iter().all(|x| x.is_finite());
        ensure!(finite, "the state overflows within {length} steps, as the transition is unstable");
        Ok(Simulation { states, rows })
    }
}
