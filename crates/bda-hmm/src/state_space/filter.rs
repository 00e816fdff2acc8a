//! Filtering a stream, and forecasting from where it stands.

use std::fmt;

use bda_core::distribution::{Normal, PointMass};
use bda_core::{Rows, Univariate};
use nalgebra::{DMatrix, DVector};

use super::kalman::{Recursion, recursion};
use super::model::StateSpace;
use super::require;
use crate::error::ensure;
use crate::{Result, Sequences};

/// Tracks the state as rows arrive, in constant memory.
pub struct Filter<'a> {
    model: &'a StateSpace,
    recursion: Box<dyn Recursion + 'a>,
    /// The number of rows taken in, over all sequences.
    rows: usize,
}

impl Clone for Filter<'_> {
    fn clone(&self) -> Self {
        Self { recursion: self.recursion.fork(), ..*self }
    }
}

impl fmt::Debug for Filter<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Filter").field("state", &self.state()).finish_non_exhaustive()
    }
}

/// The joint normal distributions of a future state, and of its row.
#[derive(Debug, Clone, PartialEq)]
pub struct Forecast {
    /// The state's mean.
    pub state_mean: DVector<f64>,
    /// The state's covariance.
    pub state_covariance: DMatrix<f64>,
    /// The row's mean.
    pub mean: DVector<f64>,
    /// The row's covariance, with the noise of observation.
    pub covariance: DMatrix<f64>,
}

impl Forecast {
    /// The distribution of one column: a normal, or a point if the model leaves it no noise.
    ///
    /// # Errors
    /// If there is no such column.
    pub fn column(&self, column: usize) -> Result<Box<dyn Univariate>> {
        ensure!(column < self.mean.len(), "there is no column {column} among {}", self.mean.len());
        Ok(match (self.mean[column], self.covariance[(column, column)]) {
            (mean, 0.0) => Box::new(PointMass::new(mean)?),
            (mean, variance) => Box::new(Normal::new(mean, variance.sqrt())?),
        })
    }
}

impl StateSpace {
    /// A filter at the start of a sequence.
    pub fn filter(&self) -> Filter<'_> {
        Filter { model: self, recursion: recursion(self), rows: 0 }
    }

    /// The distributions of the `steps` rows after the last sequence of `data`.
    ///
    /// # Errors
    /// As for [`posteriors`](Self::posteriors) and [`Filter::forecast`].
    pub fn forecast(&self, data: &Sequences, steps: usize) -> Result<Vec<Forecast>> {
        require::rows(data.rows(), self.width())?;
        let (last, mut filter) = (data.ranges().last().unwrap_or_default(), self.filter());
        if !filter.recursion.run(data.rows().slice(last)).ln_density().is_finite() {
            return Err(self.first_fault(data, |x| !x.is_finite()));
        }
        filter.forecast(steps)
    }
}

impl Filter<'_> {
    /// Takes in a row, in which NaN is a missing value, and returns its log-density given the rows
    /// before it. That is 0 for a row that is missing, or that goes to pin down a diffuse start.
    ///
    /// # Errors
    /// If the row has the wrong width or an infinite value, and the filter is then unchanged. Also
    /// if it is impossible or the state overflows, and the filter must then be restarted.
    pub fn update(&mut self, row: &[f64]) -> Result<f64> {
        let row = Rows::from_row(row);
        require::rows(row, self.model.width())
            .map_err(|error| error.relocated(|_| self.rows, |column| column))?;
        let ln_density = self.recursion.run(row).ln_density();
        self.rows += 1;
        require::possible(ln_density, self.rows - 1)?;
        Ok(ln_density)
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        self.recursion.restart();
    }

    /// The mean and covariance of the latest row's state, given the rows so far. A coordinate that
    /// they have not pinned down has an infinite variance and an arbitrary mean.
    pub fn state(&self) -> (DVector<f64>, DMatrix<f64>) {
        self.recursion.state()
    }

    /// The distributions of the next `steps` rows.
    ///
    /// # Errors
    /// If the rows so far have not pinned down a diffuse start, the variance overflows, or the
    /// forecasts would hold more than 2²⁸ numbers.
    pub fn forecast(&self, steps: usize) -> Result<Vec<Forecast>> {
        let (model, mut ahead) = (self.model, self.recursion.fork());
        require::room(steps, (model.width() + model.dimensions() + 3).pow(2))?;
        let (missing, loadings) = (vec![f64::NAN; model.width()], model.observation().transpose());
        let forecast = |step: usize| {
            let overflows = ahead.run(Rows::from_row(&missing)).ln_density().is_nan();
            ensure!(!overflows, "the forecast overflows at step {step}");
            let mut each = loadings.as_slice().chunks(model.dimensions());
            let is_known = each.all(|loading| ahead.prediction(loading).1.is_finite());
            ensure!(is_known, "there are too few values to forecast from");
            let (directions, variances) = ahead.factors();
            let root = (model.observation() * directions)
                .map_with_location(|_, axis, reach| reach * variances[axis].sqrt());
            let spread = (&root * root.transpose()).symmetric_part();
            let (state_mean, state_covariance) = ahead.state();
            let mean = model.observation() * &state_mean + model.observation_offset();
            let covariance = spread + model.observation_covariance();
            Ok(Forecast { state_mean, state_covariance, mean, covariance })
        };
        (1..=steps).map(forecast).collect()
    }
}
