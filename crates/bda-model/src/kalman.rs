//! A state-space model with named columns, whose predictors may be factors or cyclic terms.

use std::sync::Arc;

use bda_core::ensure;
use bda_core::report::numbered;
use bda_core::{Rows, Univariate};
use bda_data::{Regressor, Term};
use bda_hmm::internal::Component;
use bda_state_space::{self as state_space, StateSpace};
use serde::{Deserialize, Serialize};

use super::decode::estimates;
use super::design::{Design, History};
use super::emission::{Input, Levels, regressors};
use super::kinds::{RowFilter, require_no_label};
use super::reading::require_distinct;
use super::{Column, Model};
use crate::{Error, Result, Sequences};

/// A state-space model of some columns.
#[derive(Debug, Clone, Serialize)]
pub struct NamedStateSpace {
    /// The name of each of the model's columns.
    pub columns: Vec<String>,
    /// The [`Term`]s of its predictors, and then the names of its controls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
    /// The levels of each predictor that is a factor.
    #[serde(skip_serializing_if = "Levels::is_empty")]
    pub levels: Levels,
    /// The model.
    #[serde(flatten)]
    pub model: StateSpace,
}

/// The names of a state-space model's columns, which a fit knows before it has a model.
#[derive(Clone, Copy)]
pub(super) struct Names<'a> {
    pub(super) responses: &'a [String],
    pub(super) inputs: &'a [String],
    pub(super) levels: &'a Levels,
}

impl<'a> Names<'a> {
    /// The columns that the data must have.
    pub(super) fn columns(self) -> Vec<Column> {
        let mut columns: Vec<_> =
            self.responses.iter().map(|name| Column::response(name, None)).collect();
        for name in &Term::columns(self.inputs) {
            if columns.iter().all(|column| column.name != *name) {
                columns.push(Column::given(name, self.levels.get(name).cloned()));
            }
        }
        columns
    }

    /// The inputs that the model itself takes.
    pub(super) fn regressors(self) -> Result<Vec<Regressor>> {
        let read = Term::columns(self.inputs);
        require_distinct("column", self.responses.iter().chain(&read))?;
        require_distinct("column", self.inputs)?;
        regressors(self.inputs, self.levels)
    }

    pub(super) fn design(self) -> Design {
        let responses = self.responses.iter().map(|name| Input::Lag(name, 0));
        let inputs = self.regressors().unwrap_or_default().into_iter();
        Design::of(&self.columns(), responses.chain(inputs.map(|each| Input::Regressor(each, 0))))
    }
}

impl NamedStateSpace {
    pub(super) fn names(&self) -> Names<'_> {
        Names { responses: &self.columns, inputs: &self.inputs, levels: &self.levels }
    }

    /// Requires a name for each of the model's columns and inputs.
    pub(super) fn checked(self) -> Result<Self> {
        for (name, levels) in &self.levels {
            ensure!(
                Term::columns(&self.inputs).contains(name) && !levels.is_empty(),
                "in levels: `{name}` is not a predictor with levels"
            );
            require_distinct("level", levels)?;
        }
        let (given, needed) = (self.names().regressors()?.len(), self.model.inputs());
        ensure!(
            given == needed,
            "there are {given} inputs, but the model has {needed} predictors and controls"
        );
        let (given, needed) = (self.columns.len(), self.model.width());
        ensure!(given == needed, "there are {given} columns, but observation has {needed} rows");
        Ok(self)
    }

    /// Runs `task` on the model's own columns, and has any error point into `data`.
    pub(super) fn run<T>(
        &self,
        data: &Sequences,
        task: impl FnOnce(&Sequences) -> Result<T>,
    ) -> Result<T> {
        self.names().design().run(data, task)
    }

    /// The same for rows to come, and an [`Error::Future`].
    pub(super) fn given<T>(&self, future: Rows, task: impl FnOnce(Rows) -> Result<T>) -> Result<T> {
        let design = self.names().design();
        task(design.apply(&Sequences::new(future))?.rows()).map_err(|error| match error {
            Error::Future(error) => Error::Future(Box::new(design.locate(*error, |row| row))),
            other => other,
        })
    }

    /// Whether its results are components. Those of a level or a trend alone are its state.
    pub(super) fn has_components(&self) -> bool {
        self.model.components().len() > 1
    }

    /// The names of the means of its components or its state, and then of their sds.
    pub(super) fn estimate_names(&self) -> Vec<String> {
        match self.has_components() {
            true => with_sds(self.model.component_names()),
            false => ["mean", "sd"]
                .into_iter()
                .flat_map(|kind| numbered(kind, self.model.dimensions()))
                .collect(),
        }
    }

    /// A filter at the start of a sequence.
    pub fn filter(&self) -> NamedKalmanFilter {
        NamedKalmanFilter {
            model: Arc::new((self.clone(), self.names().design())),
            filter: self.model.filter(),
            row: Vec::new(),
        }
    }
}

pub(super) fn with_sds(names: Vec<String>) -> Vec<String> {
    names.iter().cloned().chain(names.iter().map(|name| format!("{name}_sd"))).collect()
}

/// A [`state_space::Filter`] for a [`NamedStateSpace`]. It owns its model, and can be saved with serde.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "Saved", try_from = "Saved")]
pub struct NamedKalmanFilter {
    model: Arc<(NamedStateSpace, Design)>,
    filter: state_space::Filter,
    /// The last row, in the model's own columns.
    row: Vec<f64>,
}

impl NamedKalmanFilter {
    /// As [`state_space::Filter::update_after`].
    ///
    /// # Errors
    /// As there.
    pub fn update_after(&mut self, steps: f64, named: &[f64]) -> Result<f64> {
        let design = &self.model.1;
        design.require_width(named.len())?;
        design.fill(named, &History::default(), &mut self.row);
        self.filter.update_after(steps, &self.row).map_err(|error| design.locate(error, |row| row))
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        self.filter.restart();
    }

    /// The filter of the model's own columns.
    #[doc(hidden)]
    pub fn inner(&self) -> &state_space::Filter {
        &self.filter
    }

    /// The mean and sd of each of the [`NamedStateSpace::estimate_names`], at the last row.
    fn estimates(&self) -> Vec<(f64, f64)> {
        if self.model.0.has_components() {
            return self.filter.components(self.row.get(1..).unwrap_or_default());
        }
        let (means, covariance) = self.filter.state();
        means
            .iter()
            .zip(&covariance.diagonal())
            .map(|(&mean, variance)| (mean, variance.sqrt()))
            .collect()
    }
}

impl RowFilter for NamedKalmanFilter {
    fn update(&mut self, elapsed: f64, row: &[f64], label: Option<u32>) -> Result<f64> {
        require_no_label(label)?;
        self.update_after(elapsed, row)
    }

    fn restart(&mut self) {
        self.restart();
    }

    fn add_state(&self, results: &mut Vec<f64>) -> Result<()> {
        results.extend(estimates(self.estimates().into_iter()));
        Ok(())
    }

    fn next_distribution(
        &self,
        response: usize,
        named: &[f64],
        _: Option<&[Component]>,
    ) -> Result<Box<dyn Univariate>> {
        let mut row = Vec::new();
        self.model.1.require_width(named.len())?;
        self.model.1.fill(named, &History::default(), &mut row);
        row[..self.model.0.columns.len()].fill(f64::NAN);
        self.filter.next_column(response, &row)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    model: Model,
    filter: state_space::Filter,
}

impl From<NamedKalmanFilter> for Saved {
    fn from(NamedKalmanFilter { model, filter, .. }: NamedKalmanFilter) -> Self {
        Self { model: Model::StateSpace(model.0.clone()), filter }
    }
}

impl TryFrom<Saved> for NamedKalmanFilter {
    type Error = Error;

    fn try_from(Saved { model, filter }: Saved) -> Result<Self> {
        match model {
            Model::StateSpace(named) if named.model == *filter.model() => {
                Ok(Self { filter, ..named.filter() })
            }
            _ => {
                Err(Error::Invalid("the state of the filter does not belong to this model".into()))
            }
        }
    }
}
