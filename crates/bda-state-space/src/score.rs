//! The likelihood of data, and the errors of one-step prediction.

use bda_core::ensure;
use nalgebra::DMatrix;

use super::kalman::{Recursion, recursion};
use super::model::StateSpace;
use super::passes::{ln_likelihoods, spans};
use super::require;
use super::structural::augmented::{Design, System};
use crate::{Error, Result, Score, Sequences};

impl StateSpace {
    /// The log-likelihood, summed over the sequences by their weights. It is −∞ for impossible data.
    ///
    /// # Errors
    /// As for [`score`](Self::score).
    pub fn ln_likelihood(&self, data: &Sequences) -> Result<f64> {
        Ok(self.score(data, 0)?.ln_likelihood)
    }

    /// The log-likelihood of each sequence, given its first `condition_on` rows. Rows that are
    /// wholly missing, or that go to pin down a diffuse start, are not counted.
    ///
    /// # Errors
    /// If the data have the wrong columns or an infinite value, no sequence is longer than
    /// `condition_on`, or the state overflows.
    pub fn score(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        if condition_on > 0 {
            data.require_longer_than(condition_on)?;
        }
        self.on_checked(data, |model, data| {
            let each = ln_likelihoods(model, data.rows(), &spans(data), condition_on);
            let score = Score::of(data, each.iter().map(|own| (own.ln_density(), own.rows)));
            match score.sequences.iter().position(|value| value.is_nan()) {
                None => Ok(score),
                Some(_) => Err(model.first_fault(data, |ln_density| ln_density.is_nan())),
            }
        })
    }

    /// Each value's distance from its prediction given the rows before it, in standard deviations.
    /// If the model is right, each column of them is independent standard normal draws. They are
    /// NaN where the value is missing, or its prediction is diffuse or exact.
    ///
    /// # Errors
    /// As for [`posteriors`](Self::posteriors).
    pub fn residuals(&self, data: &Sequences) -> Result<DMatrix<f64>> {
        let rows = data.rows();
        let mut residuals = DMatrix::zeros(rows.len(), self.width());
        self.row_by_row(data, &mut |filter, row, ln_density| {
            for column in 0..self.width() {
                let (mean, variance) = filter.prediction(column);
                let error = rows.column(column)[row] - mean;
                residuals[(row, column)] =
                    if variance.is_normal() { error / variance.sqrt() } else { f64::NAN };
            }
            require::possible(ln_density, row)
        })?;
        Ok(residuals)
    }

    /// A structural model's auxiliary residuals (Harvey and Koopman, 1992): for each row, the t
    /// statistic of an outlier there, and that of a shift in the level from there on. One is NaN
    /// where the data or the model leave nothing to test.
    ///
    /// # Errors
    /// Unless the model is structural, with a diffuse start and no controls or offset in its steps,
    /// and gives the data a density. Each step of a hole must be a row of missing values.
    pub fn auxiliary_residuals(&self, data: &Sequences) -> Result<Vec<[f64; 2]>> {
        require::rows(data.rows(), self)?;
        ensure!(!data.has_holes(), "auxiliary residuals need a row for each step of a hole");
        let fault =
            || Error::Invalid("auxiliary residuals need a structural model with noise".into());
        let structural = self.purely_structural().ok_or_else(fault)?;
        let (system, mut all) = (System::new(structural).ok_or_else(fault)?, Vec::new());
        for range in data.ranges() {
            let design = Design::new(structural, data.rows().slice(range));
            all.extend(system.filter(&design).ok_or_else(fault)?.score().1);
        }
        Ok(all)
    }

    /// Filters the data, and calls `visit` after each row, with its index and log-density.
    pub(super) fn row_by_row(
        &self,
        data: &Sequences,
        visit: &mut dyn FnMut(&dyn Recursion, usize, f64) -> Result<()>,
    ) -> Result<()> {
        self.on_checked(data, |model, data| {
            let (rows, mut filter) = (data.rows(), recursion(model));
            for sequence in data.ranges() {
                filter.restart();
                for row in sequence {
                    let ln_density = filter.run(rows.slice(row..row + 1)).ln_density();
                    visit(&*filter, row, ln_density)?;
                }
            }
            Ok(())
        })
    }

    /// The error for the first row whose log-density is a fault, in data known to have one.
    pub(super) fn first_fault(&self, data: &Sequences, is_fault: fn(f64) -> bool) -> Error {
        let found = self.row_by_row(data, &mut |_, row, ln_density| {
            if is_fault(ln_density) { require::possible(ln_density, row) } else { Ok(()) }
        });
        let overflow =
            || Error::Invalid("the state overflows: rescale the data or the model".into());
        found.err().unwrap_or_else(overflow)
    }
}
