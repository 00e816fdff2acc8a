//! Filtering a stream, and forecasting from where it stands.

use std::fmt;
use std::sync::Arc;

use bda_core::distribution::{Normal, PointMass};
use bda_core::ensure;
use bda_core::{IntoMatrix, IntoVector, Rows, Univariate};
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::covariances::Parts;
use super::kalman::{Recursion, Snapshot, recursion};
use super::model::StateSpace;
use super::require;
use crate::{Error, Result, Sequences};

/// The Kalman filter, which tracks the state as rows arrive, in constant memory. It owns its model,
/// and can be saved and resumed. `examples/tracker.rs` follows an object over uneven steps.
///
/// ```
/// use bda_state_space::StateSpace;
///
/// let mut filter = StateSpace::local_level(1.0, 2.0)?.filter();
/// filter.set_state([10.0], [[1.0]])?;
/// filter.predict(&[])?;
/// assert_eq!(filter.state().1[0], 2.0);
/// filter.update(&[14.0])?;
/// assert_eq!(filter.state().0[0], 12.0);
/// # Ok::<(), bda_state_space::Error>(())
/// ```
#[derive(Serialize, Deserialize)]
#[serde(into = "Saved", try_from = "Saved")]
pub struct Filter {
    model: StateSpace,
    recursion: Box<dyn Recursion>,
    /// The weights on the state of each of the model's components.
    parts: Arc<[DVector<f64>]>,
    /// The number of rows taken in, over all sequences.
    rows: usize,
    phase: Phase,
}

/// What the filter's state is of.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Phase {
    /// A sequence's first row, which is still to come.
    Start,
    /// The next row, after a call of `predict`.
    Predicted,
    /// The latest row.
    Updated,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    model: StateSpace,
    state: Snapshot,
    rows: usize,
    phase: Phase,
}

impl From<Filter> for Saved {
    fn from(Filter { model, recursion, rows, phase, .. }: Filter) -> Self {
        Self { model, state: recursion.snapshot(), rows, phase }
    }
}

impl TryFrom<Saved> for Filter {
    type Error = Error;

    fn try_from(Saved { model, state, rows, phase }: Saved) -> Result<Self> {
        let size = model.dimensions();
        require::matrix("directions", &state.directions, (size, size))?;
        let diffuse = state.diffuse.iter().map(|(_, direction)| direction);
        for vector in [&state.mean, &state.variances].into_iter().chain(diffuse) {
            require::vector("a vector of the state", &vector.into_vector(), size)?;
        }
        ensure!(state.variances.iter().all(|&x| x >= 0.0), "the state has a negative variance");
        ensure!(state.diffuse.iter().all(|(axis, _)| *axis < size), "the state has no such axis");
        let mut filter = Self { rows, ..model.filter() };
        filter.restore(&state, phase);
        Ok(filter)
    }
}

impl Clone for Filter {
    fn clone(&self) -> Self {
        Self {
            model: self.model.clone(),
            recursion: self.recursion.fork(),
            parts: self.parts.clone(),
            ..*self
        }
    }
}

impl fmt::Debug for Filter {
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
    /// The mean and sd of each of the [`StateSpace::component_names`].
    pub components: Vec<(f64, f64)>,
}

impl Forecast {
    /// The distribution of one column: a normal, or a point if the model leaves it no noise.
    ///
    /// # Errors
    /// If there is no such column, or the data leave it unknown.
    pub fn column(&self, column: usize) -> Result<Box<dyn Univariate>> {
        ensure!(column < self.mean.len(), "there is no column {column} among {}", self.mean.len());
        normal_or_point(self.mean[column], self.covariance[(column, column)])
    }
}

impl StateSpace {
    /// A filter at the start of a sequence.
    pub fn filter(&self) -> Filter {
        let parts = self.parts().into_iter().map(|(_, weights)| weights).collect();
        Filter {
            model: self.clone(),
            recursion: recursion(self),
            parts,
            rows: 0,
            phase: Phase::Start,
        }
    }

    /// The distributions of the `steps` rows after the last sequence of `data`.
    ///
    /// # Errors
    /// As for [`posteriors`](Self::posteriors) and [`Filter::forecast`].
    pub fn forecast(&self, data: &Sequences, steps: usize) -> Result<Vec<Forecast>> {
        self.filter_after(data)?.forecast(steps)
    }

    /// A forecast for each row of `future`, which gives its predictors and controls. Its other
    /// columns are ignored.
    ///
    /// # Errors
    /// As for [`posteriors`](Self::posteriors) and [`Filter::forecast_given`].
    pub fn forecast_given<'a>(
        &self,
        data: &Sequences,
        future: impl Into<Rows<'a>>,
    ) -> Result<Vec<Forecast>> {
        self.filter_after(data)?.forecast_given(future)
    }

    fn filter_after(&self, data: &Sequences) -> Result<Filter> {
        self.on_checked(data, |model, data| {
            let (last, mut filter) = (data.ranges().last().unwrap_or_default(), model.filter());
            if !filter.recursion.run(data.rows().slice(last)).ln_density().is_finite() {
                return Err(model.first_fault(data, |x| !x.is_finite()));
            }
            if !model.is(self) {
                filter.phase = Phase::Updated;
                filter.set_model(self)?;
            }
            Ok(filter)
        })
    }
}

impl Filter {
    /// Moves on to the next row, unless [`predict`](Self::predict) has, and takes it in. NaN is a
    /// missing value. After `predict` the row has no controls.
    ///
    /// Returns its log-density given the rows before it. That is 0 for a row that is missing, or
    /// that goes to pin down a diffuse start.
    ///
    /// # Errors
    /// If the row has the wrong width or an infinite value, and the filter is then unchanged. Also
    /// if it is impossible or the state overflows, and the filter must then be restarted.
    pub fn update(&mut self, row: &[f64]) -> Result<f64> {
        let ln_density = match self.phase {
            Phase::Predicted => {
                require::values(Rows::from_row(row), self.model.width() + self.model.predictors())?;
                self.take(&[row, &vec![0.0; self.model.control().ncols()]].concat())
            }
            _ => self.take(row),
        }?;
        (self.rows, self.phase) = (self.rows + 1, Phase::Updated);
        Ok(ln_density)
    }

    /// As [`update`](Self::update), for a row that comes so many `steps` after the last. A sequence's
    /// first row ignores them, and so does one that has been predicted.
    ///
    /// # Errors
    /// As [`update`](Self::update), or unless `steps` is a whole number from 1.
    pub fn update_after(&mut self, steps: f64, row: &[f64]) -> Result<f64> {
        if steps == 1.0 || self.phase != Phase::Updated {
            return self.update(row);
        }
        if steps < 1.0 || steps.fract() != 0.0 {
            return Err(Error::Interval { row: self.rows, elapsed: steps });
        }
        let model = self.model.clone();
        self.set_model(&model.across(steps)?)?;
        let ln_density = self.update(row);
        self.set_model(&model).and(ln_density)
    }

    /// Moves on to the next row without seeing it, under these `controls`. Called again before an
    /// [`update`](Self::update), it skips a row. The start is the state at the first row, so the
    /// first call of a sequence moves nothing.
    ///
    /// # Errors
    /// Unless there is a finite value for each control, or if the state overflows.
    pub fn predict(&mut self, controls: &[f64]) -> Result<()> {
        require::vector("controls", &controls.into_vector(), self.model.control().ncols())?;
        if self.phase == Phase::Predicted {
            self.restore(&self.recursion.snapshot(), Phase::Updated);
        }
        let unseen = vec![f64::NAN; self.model.width() + self.model.predictors()];
        self.take(&[&unseen, controls].concat())?;
        self.restore(&self.recursion.snapshot(), Phase::Predicted);
        Ok(())
    }

    fn take(&mut self, row: &[f64]) -> Result<f64> {
        let row = Rows::from_row(row);
        require::rows(row, &self.model)
            .map_err(|error| error.relocated(|_| self.rows, |column| column))?;
        let ln_density = self.recursion.run(row).ln_density();
        require::possible(ln_density, self.rows).map(|()| ln_density)
    }

    fn restore(&mut self, state: &Snapshot, phase: Phase) {
        self.recursion.restore(state, phase != Phase::Updated);
        self.phase = phase;
    }

    /// Replaces the state, from which the next row is one step on. After
    /// [`predict`](Self::predict) it replaces the prediction.
    ///
    /// # Errors
    /// Unless the mean and the covariance are valid for the model's dimensions.
    pub fn set_state(&mut self, mean: impl IntoVector, covariance: impl IntoMatrix) -> Result<()> {
        let (mean, size) = (mean.into_vector(), self.model.dimensions());
        require::vector("mean", &mean, size)?;
        let covariance = require::covariance("covariance", covariance.into_matrix()?, size)?;
        let Parts { directions, variances, .. } = Parts::of(&covariance);
        let (mean, variances) = (mean.data.into(), variances.data.into());
        let phase = if self.phase == Phase::Start { Phase::Updated } else { self.phase };
        self.restore(&Snapshot { mean, directions, variances, diffuse: Vec::new() }, phase);
        Ok(())
    }

    /// Keeps the state, and goes on with the matrices of another model: those for a step of another
    /// length, say, or for another instrument's columns.
    ///
    /// # Errors
    /// If its state has other dimensions.
    pub fn set_model(&mut self, model: &StateSpace) -> Result<()> {
        let (given, size) = (model.dimensions(), self.model.dimensions());
        ensure!(given == size, "the model has {given} dimensions, but the state has {size}");
        let state = self.recursion.snapshot();
        *self = Self { rows: self.rows, phase: self.phase, ..model.filter() };
        self.restore(&state, self.phase);
        Ok(())
    }

    /// The model that it filters with.
    pub fn model(&self) -> &StateSpace {
        &self.model
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        self.recursion.restart();
        self.phase = Phase::Start;
    }

    /// The mean and covariance of the latest row's state, given the rows so far. A coordinate that
    /// they have not pinned down has an infinite variance and an arbitrary mean.
    pub fn state(&self) -> (DVector<f64>, DMatrix<f64>) {
        self.recursion.state()
    }

    /// The mean and sd of each of the [`StateSpace::component_names`] at the latest row, which had
    /// these `predictors`. One that the rows have not pinned down has an infinite sd.
    pub fn components(&self, predictors: &[f64]) -> Vec<(f64, f64)> {
        self.components_of(&*self.recursion, predictors)
    }

    /// The distributions of the next `steps` rows. A column that the rows so far leave unknown, as in a
    /// season that has never been seen, has an infinite variance.
    ///
    /// # Errors
    /// If the model has inputs, the rows so far leave every step unknown, the variance
    /// overflows, or the forecasts would hold more than 2²⁸ numbers.
    pub fn forecast(&self, steps: usize) -> Result<Vec<Forecast>> {
        require::no_inputs(&self.model, "forecasting")?;
        self.forecast_each(steps, &|_| Vec::new())
    }

    /// A forecast for each row of `future`, which gives its predictors and controls. Its other
    /// columns are ignored.
    ///
    /// # Errors
    /// As for [`forecast`](Self::forecast), and as [`Error::Future`] if one of those is missing.
    pub fn forecast_given<'a>(&self, future: impl Into<Rows<'a>>) -> Result<Vec<Forecast>> {
        let future = future.into();
        require::inputs(future, &self.model).map_err(|error| Error::Future(Box::new(error)))?;
        self.forecast_each(future.len(), &|row| future.row(row).skip(self.model.width()).collect())
    }

    fn forecast_each(
        &self,
        steps: usize,
        inputs: &dyn Fn(usize) -> Vec<f64>,
    ) -> Result<Vec<Forecast>> {
        let (model, mut ahead) = (&self.model, self.recursion.fork());
        let ((width, size), predictors) = (model.observation().shape(), model.predictors());
        require::room(steps, (width + size + 3).pow(2))?;
        let forecast = |step: usize| {
            let row = [vec![f64::NAN; width], inputs(step)].concat();
            let overflows = ahead.run(Rows::from_row(&row)).ln_density().is_nan();
            ensure!(!overflows, "the forecast overflows at step {}", step + 1);
            let (state_mean, state_covariance) = ahead.state();
            let Snapshot { directions: mut root, variances, .. } = ahead.snapshot();
            root.column_iter_mut().zip(variances).for_each(|(mut axis, x)| axis *= x.sqrt());
            let mut loadings = model.observation().clone();
            for (state, &predictor) in (size - predictors..size).zip(&row[width..]) {
                loadings.column_mut(state).scale_mut(predictor);
            }
            let (mean, root) =
                (&loadings * &state_mean + model.observation_offset(), &loadings * root);
            let mut covariance =
                (&root * root.transpose()).symmetric_part() + model.observation_covariance();
            for column in (0..width).filter(|&column| !ahead.prediction(column).1.is_finite()) {
                covariance[(column, column)] = f64::INFINITY;
            }
            let components = self.components_of(&*ahead, &row[width..]);
            Ok(Forecast { state_mean, state_covariance, mean, covariance, components })
        };
        let forecasts: Vec<_> = (0..steps).map(forecast).collect::<Result<_>>()?;
        ensure!(
            steps == 0 || forecasts.iter().any(|each| each.covariance.trace().is_finite()),
            "there are too few values to forecast from: the last sequence needs at least {}, with every season among them and every predictor varying",
            model.diffuse_states().len()
        );
        Ok(forecasts)
    }

    /// The distribution of one `column` of the next row, whose inputs are in `row`.
    #[doc(hidden)]
    pub fn next_column(&self, column: usize, row: &[f64]) -> Result<Box<dyn Univariate>> {
        let width = self.model.width();
        ensure!(column < width, "there is no column {column} among {width}");
        require::inputs(Rows::from_row(row), &self.model)?;
        let mut ahead = self.recursion.fork();
        ahead.run(Rows::from_row(row));
        let (mean, variance) = ahead.prediction(column);
        normal_or_point(mean, variance)
    }

    fn components_of(&self, recursion: &dyn Recursion, predictors: &[f64]) -> Vec<(f64, f64)> {
        let (first, mut weights) = (self.model.dimensions() - self.model.predictors(), Vec::new());
        let component = |part: &DVector<f64>| {
            part.as_slice().clone_into(&mut weights);
            let coefficients = weights.iter_mut().skip(first).zip(predictors);
            coefficients.filter(|(weight, _)| **weight != 0.0).for_each(|(weight, x)| *weight *= x);
            recursion.combination(&weights)
        };
        self.parts.iter().map(component).collect()
    }
}

fn normal_or_point(mean: f64, variance: f64) -> Result<Box<dyn Univariate>> {
    ensure!(variance != f64::INFINITY, "the data leave this step unknown");
    Ok(match variance {
        0.0 => Box::new(PointMass::new(mean)?),
        _ => Box::new(Normal::new(mean, variance.sqrt())?),
    })
}
