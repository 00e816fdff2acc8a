//! Crossing a hole in one step, whose matrices are those of many steps together.

use std::collections::HashMap;

use bda_core::Rows;
use nalgebra::DMatrix;

use super::model::StateSpace;
use super::require;
use crate::{Result, Sequences};

/// Rows with holes between them, as a model that varies by row takes them.
pub(super) struct Holes {
    /// Each different number of steps into a row, from 1.
    lengths: Vec<f64>,
    /// The rows, and in a last column the place among those of each one's number.
    pub(super) rows: DMatrix<f64>,
}

impl Holes {
    /// `elapsed` has the whole number of steps into each of the `rows`.
    pub(super) fn new(rows: Rows, elapsed: &[f64]) -> Self {
        let (mut lengths, mut places) = (vec![1.0], HashMap::new());
        let mut numbered = rows.as_matrix().into_owned().insert_column(rows.width(), 0.0);
        for (row, &steps) in elapsed.iter().enumerate().filter(|(_, steps)| **steps > 1.0) {
            numbered[(row, rows.width())] = *places.entry(steps.to_bits()).or_insert_with(|| {
                lengths.push(steps);
                (lengths.len() - 1) as f64
            });
        }
        Self { lengths, rows: numbered }
    }

    /// The form of `model` that takes these rows.
    pub(super) fn model(&self, model: &StateSpace) -> Result<StateSpace> {
        let each = self.lengths.iter().map(|&steps| model.across(steps));
        Ok(StateSpace::by_row(each.collect::<Result<_>>()?))
    }
}

impl StateSpace {
    /// Checks `data`, and runs `task` on them and the model, in a form that has no holes.
    pub(super) fn on_checked<T>(
        &self,
        data: &Sequences,
        task: impl FnOnce(&Self, &Sequences) -> Result<T>,
    ) -> Result<T> {
        require::rows(data.rows(), self)?;
        // A model for each row has its own steps.
        let Some(elapsed) = data.holes()?.filter(|_| self.row_models().is_empty()) else {
            return task(self, data);
        };
        let holes = Holes::new(data.rows(), elapsed);
        task(&holes.model(self)?, &data.excerpt_with(data.ranges().collect(), holes.rows))
    }
}
