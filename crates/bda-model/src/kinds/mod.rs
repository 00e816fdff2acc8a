//! What each kind of model provides: its [options](Options), the [model](SequenceModel) and its [filter](RowFilter).
//!
//! The verbs are written once on these traits, and deal with reading, holes, transforms, intervals and
//! reports. A kind sees data that have its [`columns`](SequenceModel::columns), and no hole that it cannot cross.

mod hmm;
mod markov;
mod state_space;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bda_core::{Rows, Univariate};
use bda_data::Table;
use bda_hmm::internal::{Component, Messages};
use nalgebra::{DMatrix, DVector};
use rand::Rng;
use serde_json::Value;

pub use self::markov::NamedMarkov;
use crate::figure::Figure;
use crate::fit::OnProgress;
use crate::holes::Crossing;
use crate::{
    Check, Column, Dataset, Days, Decoded, Emission, Error, Filter, FittedModel, Kind, Model,
    NamedSimulator, Result, Score, Sequences, Specification, Warning,
};

/// What is expected of one future row.
#[derive(Default)]
pub(crate) struct Predictive {
    /// The probability of each hidden state, if they are discrete.
    pub(crate) states: Option<Vec<f64>>,
    /// The distribution of each response, unless the data do not determine it.
    pub(crate) responses: Vec<Option<Arc<dyn Univariate>>>,
    /// The mean and sd of each component.
    pub(crate) components: Vec<(f64, f64)>,
}

/// Is shown the decoding of one range of rows after another.
pub(crate) type VisitDecoded<'a> = &'a mut dyn FnMut(Range<usize>, Decoded) -> Result<()>;

/// A fitted model of sequences. Where a method is named for a verb of [`Model`], that has its documentation.
pub(crate) trait SequenceModel {
    fn kind(&self) -> &'static str;

    fn title(&self) -> String;

    fn columns(&self) -> Vec<Column>;

    /// Its part of the model file.
    fn fields(&self) -> Result<Value>;

    fn crossing(&self) -> Crossing {
        Crossing::Direct { lags: 0 }
    }

    /// The days that it steps through.
    fn days(&self) -> Days {
        Days::for_seasons(&[])
    }

    /// The rows at the start of each sequence that serve only as lags.
    fn lags(&self) -> usize {
        0
    }

    fn score(&self, data: &Sequences, condition_on: usize) -> Result<Score>;

    fn residuals(&self, data: &Sequences, rng: &mut dyn Rng) -> Result<DMatrix<f64>>;

    /// Adds its own tests to a `check` that has the residuals.
    fn complete_check(
        &self,
        _check: &mut Check,
        _data: &Sequences,
        _rng: &mut dyn Rng,
    ) -> Result<()> {
        Ok(())
    }

    fn decode(&self, _data: &Sequences) -> Result<Decoded> {
        Err(Error::Invalid("a Markov chain has no hidden state to decode; try `filter`".into()))
    }

    /// The same in blocks of about `cells` values.
    fn decode_in_blocks(&self, data: &Sequences, _cells: usize, visit: VisitDecoded) -> Result<()> {
        visit(0..data.len(), self.decode(data)?)
    }

    /// A picture of what it `decoded` from the rows of `table`, unless that is another kind's result.
    fn decoded_figure(
        &self,
        _table: &Table,
        _decoded: &Decoded,
        _level: f64,
    ) -> Option<Result<Figure>> {
        None
    }

    fn predict(
        &self,
        data: &Sequences,
        steps: usize,
        future: Option<Rows>,
    ) -> Result<Vec<Predictive>>;

    /// The names of the parts that a forecast is the sum of.
    fn component_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn filter(&self) -> Filter;

    /// The names of what its filter [knows](RowFilter::add_state) at each row.
    fn filter_columns(&self) -> Vec<String>;

    /// The responses whose next value its filter can [describe](RowFilter::next_distribution).
    fn foretold(&self) -> Vec<Column> {
        self.columns().into_iter().filter(|column| column.is_response).collect()
    }

    /// Whether the next row's state can be foretold with none of that row's values.
    fn foresees_moves(&self) -> bool {
        true
    }

    /// The names of the columns that come first in a simulation.
    fn hidden_columns(&self) -> Vec<String> {
        Vec::new()
    }

    /// What draws it a row at a time, if anything does.
    fn row_simulator(&self) -> Result<Option<NamedSimulator>> {
        Ok(None)
    }

    /// Otherwise, a whole sequence, in tables that stand side by side.
    fn simulate(
        &self,
        _length: usize,
        _future: Option<Rows>,
        _rng: &mut dyn Rng,
    ) -> Result<Vec<DMatrix<f64>>> {
        Ok(Vec::new())
    }

    fn models_lengths(&self) -> bool {
        false
    }

    /// The time from each row of a forecast or a simulation to the next.
    fn step_length(&self) -> f64 {
        1.0
    }

    /// The same model with another, if its time is continuous.
    fn with_step_length(&self, _length: f64) -> Option<Model> {
        None
    }

    /// The model to apply to other data than its own, if that differs, and any warning.
    fn for_new_data(&self) -> Option<(Model, Option<Warning>)> {
        None
    }

    fn state_names(&self) -> Option<Vec<String>> {
        None
    }

    /// Whether those states are not simply seen in the data.
    fn hides_states(&self) -> bool {
        false
    }

    fn label_column(&self) -> Option<&str> {
        None
    }

    /// Whether a row in `state` can be told only by its label.
    fn needs_label(&self, _state: usize) -> bool {
        false
    }

    /// The states that never show a `response`.
    fn silent_states(&self, _response: usize) -> Vec<usize> {
        Vec::new()
    }

    /// The distribution of a `column` in each state, if it is the same in every row.
    fn state_distributions(&self, _column: &str) -> Option<Vec<Box<dyn Univariate>>> {
        None
    }

    /// The family that describes two `columns` together, if one does.
    fn joint_family(&self, _columns: [&str; 2]) -> Option<&str> {
        None
    }
}

/// Follows a stream of rows that have a model's columns.
pub(crate) trait RowFilter {
    /// See [`Filter::update_labelled`].
    fn update(&mut self, elapsed: f64, row: &[f64], label: Option<u32>) -> Result<f64>;

    fn restart(&mut self);

    /// Adds what it knows of the last row to `results`.
    fn add_state(&self, results: &mut Vec<f64>) -> Result<()>;

    /// What `rows` will give, which lie one after another, if one sweep can find it.
    fn look_ahead(&mut self, _rows: &[f64]) -> Option<Messages> {
        None
    }

    /// Takes in the `row` of this `index` among those that gave the `messages`.
    fn update_known(&mut self, _messages: &Messages, _index: usize, row: &[f64]) -> Result<f64> {
        self.update(1.0, row, None)
    }

    /// The probability of each discrete state at the next row, unless that needs a value that `row` lacks.
    fn next_probabilities(&self, _row: &[f64]) -> Option<DVector<f64>> {
        None
    }

    /// Those `probabilities`, given that the row has a value of this `response`, if it can.
    fn given_shown<'a>(
        &self,
        _response: usize,
        probabilities: &'a [f64],
    ) -> Option<Cow<'a, [f64]>> {
        Some(probabilities.into())
    }

    /// The distribution of a `response` of the next row in each of those states, with the same proviso.
    fn next_in_states(&self, _response: usize, _row: &[f64]) -> Option<Vec<Component>> {
        None
    }

    /// The distribution of a `response` of the next row, whose other columns are those of `row`. That in
    /// each state may be `known` already.
    fn next_distribution(
        &self,
        response: usize,
        _row: &[f64],
        _known: Option<&[Component]>,
    ) -> Result<Box<dyn Univariate>> {
        Err(Error::Invalid(format!("the model has no hidden state behind a column {response}")))
    }
}

/// How to fit one kind of model to some `emissions`.
pub(crate) trait Options {
    /// See [`Specification::columns`].
    fn columns(
        &self,
        emissions: &[Emission],
        is_text: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Column>>;

    /// The terms that it reads besides those of the emissions.
    fn terms(&self) -> Vec<String> {
        Vec::new()
    }

    fn label_column(&self) -> Option<&str> {
        None
    }

    /// Whether it has a model to start from, which gives the columns.
    fn has_start(&self) -> bool {
        false
    }

    /// Whether each row may have a weight of its own.
    fn has_independent_rows(&self) -> bool {
        false
    }

    /// That of the model that it will make.
    fn crossing(&self, _emissions: &[Emission]) -> Crossing {
        Crossing::Direct { lags: 0 }
    }

    /// Likewise.
    fn days(&self) -> Days {
        Days::for_seasons(&[])
    }

    /// Whether the fit imputes each step of a hole, as EM does.
    fn imputes_holes(&self) -> bool {
        false
    }

    /// Fits the `rows`, which are those of `data` with their weights and with holes filled.
    fn fit(
        &self,
        specification: &Specification,
        data: &Dataset,
        rows: &Sequences,
        on_progress: OnProgress,
    ) -> Result<FittedModel>;
}

pub(crate) fn require_no_label(label: Option<u32>) -> Result<()> {
    bda_core::ensure!(label.is_none(), "the model has no states to label");
    Ok(())
}

impl Model {
    pub(crate) fn inner(&self) -> &dyn SequenceModel {
        match self {
            Self::Hmm(named) => named,
            Self::Markov(named) => named,
            Self::StateSpace(named) => named,
        }
    }
}

impl Filter {
    pub(crate) fn inner(&self) -> &dyn RowFilter {
        match self {
            Self::Hmm(filter) => filter,
            Self::Markov(filter) => filter,
            Self::Kalman(filter) => filter,
        }
    }

    pub(crate) fn inner_mut(&mut self) -> &mut dyn RowFilter {
        match self {
            Self::Hmm(filter) => filter,
            Self::Markov(filter) => filter,
            Self::Kalman(filter) => filter,
        }
    }
}

impl Specification {
    pub(crate) fn options(&self) -> &dyn Options {
        match &self.kind {
            Kind::Hmm(options) => options,
            Kind::Markov(options) => options,
            Kind::StateSpace(options) => options,
        }
    }
}
