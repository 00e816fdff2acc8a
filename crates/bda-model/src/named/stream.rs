//! Filtering and simulating named columns, a row at a time.

use std::borrow::Cow;
use std::sync::Arc;

use bda_core::ensure;
use bda_core::{Rows, Univariate};
use bda_hmm::Sampler;
use bda_hmm::internal::Messages;
use bda_hmm::internal::{Component, mixture};
use bda_hmm::{Filter, FilterState};
use nalgebra::{DMatrix, DVector};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::autoregression::Linear;
use super::hmm::NamedHmm;
use crate::Model;
use crate::design::History;
use crate::kinds::{RowFilter, SequenceModel};
use crate::{Error, Result};

/// A [`Filter`] for a [`NamedHmm`], which keeps the rows that its lags need. It owns its model, and can
/// be saved with serde.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "Saved", try_from = "Saved")]
pub struct NamedFilter {
    model: Arc<NamedHmm>,
    filter: Filter,
    history: History,
    row: Vec<f64>,
    /// The number of rows taken in since the sequence began.
    rows: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    model: Model,
    state: FilterState,
    /// `None` is a missing value.
    history: Vec<Vec<Option<f64>>>,
    rows: usize,
}

impl From<NamedFilter> for Saved {
    fn from(NamedFilter { model, filter, history, rows, .. }: NamedFilter) -> Self {
        let present = |row: &Vec<f64>| row.iter().map(|&x| (!x.is_nan()).then_some(x)).collect();
        let history = history.0.iter().map(present).collect();
        Self {
            model: Model::Hmm(Arc::unwrap_or_clone(model)),
            state: filter.state(),
            history,
            rows,
        }
    }
}

impl TryFrom<Saved> for NamedFilter {
    type Error = Error;

    fn try_from(Saved { model, state, history, rows }: Saved) -> Result<Self> {
        let fits = |named: &NamedHmm| history.iter().all(|row| row.len() == named.design.width);
        match model {
            Model::Hmm(named) if fits(&named) => {
                let filled =
                    |row: &Vec<Option<f64>>| row.iter().map(|x| x.unwrap_or(f64::NAN)).collect();
                let history = History(history.iter().map(filled).collect());
                Ok(Self { filter: named.hmm.resume(&state)?, history, rows, ..named.filter() })
            }
            _ => {
                Err(Error::Invalid("the state of the filter does not belong to this model".into()))
            }
        }
    }
}

impl NamedFilter {
    /// As [`Filter::update`]. A row that serves only as a lag gives 0.
    ///
    /// # Errors
    /// As [`Filter::update`].
    pub fn update(&mut self, named: &[f64]) -> Result<f64> {
        self.update_after(1.0, named)
    }

    /// As [`Filter::update_after`].
    ///
    /// # Errors
    /// As [`Filter::update_after`].
    pub fn update_after(&mut self, elapsed: f64, named: &[f64]) -> Result<f64> {
        self.update_labelled(elapsed, named, None)
    }

    /// As [`Filter::update_labelled`].
    ///
    /// # Errors
    /// As [`Filter::update_labelled`].
    pub fn update_labelled(
        &mut self,
        elapsed: f64,
        named: &[f64],
        label: Option<u32>,
    ) -> Result<f64> {
        let (lags, chain) = (self.model.design.lags, &self.model.hmm.chain());
        if lags == 0 || self.rows == 0 || !chain.is_hole(elapsed) {
            return self.take(elapsed, named, label);
        }
        // The lags of the row, and of those after it, are missing where they fall in the hole.
        let (mut crossed, mut missing, steps) =
            (self.clone(), named.to_vec(), (elapsed as usize - 1).min(lags + 1));
        missing
            .iter_mut()
            .take(self.model.hmm.emissions().response_columns().len())
            .for_each(|value| *value = f64::NAN);
        let within: f64 =
            (0..steps).map(|_| crossed.take(1.0, &missing, None)).sum::<Result<_>>()?;
        let ln_predictive = within + crossed.take(elapsed - steps as f64, named, label)?;
        *self = crossed;
        Ok(ln_predictive)
    }

    fn take(&mut self, elapsed: f64, named: &[f64], label: Option<u32>) -> Result<f64> {
        let (design, index) = (&self.model.design, self.rows);
        design.require_width(named.len())?;
        design.fill(named, &self.history, &mut self.row);
        let ln_predictive = match index < design.lags {
            true => self.model.hmm.emissions().check(Rows::from_row(&self.row)).map(|()| 0.0),
            false => self.filter.update_labelled(elapsed, &self.row, label),
        };
        let ln_predictive = ln_predictive.map_err(|error| design.locate(error, |_| index))?;
        design.remember(named, &mut self.history);
        self.rows += 1;
        Ok(if index < self.model.order() { 0.0 } else { ln_predictive })
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        self.filter.restart();
        (self.history, self.rows) = (History::default(), 0);
    }

    fn next_row(&self, named: &[f64]) -> Vec<f64> {
        let mut row = Vec::new();
        self.model.design.fill(named, &self.history, &mut row);
        row
    }

    /// As [`Filter::end_probability`].
    pub fn end_probability(&self) -> f64 {
        self.filter.end_probability()
    }

    /// As [`Filter::probabilities`].
    pub fn probabilities(&self) -> &DVector<f64> {
        self.filter.probabilities()
    }
}

impl RowFilter for NamedFilter {
    fn update(&mut self, elapsed: f64, row: &[f64], label: Option<u32>) -> Result<f64> {
        self.update_labelled(elapsed, row, label)
    }

    fn restart(&mut self) {
        self.restart();
    }

    fn add_state(&self, results: &mut Vec<f64>) -> Result<()> {
        results.extend(self.probabilities());
        Ok(())
    }

    fn next_probabilities(&self, named: &[f64]) -> Option<DVector<f64>> {
        if self.model.foresees_moves() {
            return Some(self.filter.probabilities_after(self.model.step_length, &[]));
        }
        let row = self.next_row(named);
        let predictors = &row[self.model.hmm.emissions().width()..];
        // Those of the stays change the length of the next one, and not its state.
        (!predictors[..self.model.hmm.chain().predictors().len()]
            .iter()
            .any(|value| value.is_nan()))
        .then(|| self.filter.probabilities_after(self.model.step_length, predictors))
    }

    fn given_shown<'a>(&self, response: usize, probabilities: &'a [f64]) -> Option<Cow<'a, [f64]>> {
        let mut showing = self.model.hmm.emissions().showing(response, probabilities);
        let total: f64 = showing.iter().sum();
        if let Cow::Owned(weights) = &mut showing {
            weights.iter_mut().for_each(|weight| *weight /= total);
        }
        (total > 0.0).then_some(showing)
    }

    fn next_in_states(&self, response: usize, named: &[f64]) -> Option<Vec<Component>> {
        let (row, hmm) = (self.next_row(named), &self.model.hmm);
        let predictors = &row[hmm.emissions().width()..];
        let (block, columns, own) = hmm.emissions().response(response)?;
        let row = Some(&row[columns])
            .filter(|row| !row[block.responses()..].iter().any(|value| value.is_nan()))?;
        if block.density(0).memory() == 0 {
            return (0..hmm.states())
                .map(|state| block.marginal(state, own, row).map(Component::from))
                .collect();
        }
        let (emissions, weights, paths) = (
            hmm.path_emissions().ok()?,
            self.filter.next_paths(self.model.step_length, predictors)?,
            hmm.paths(),
        );
        let block = emissions.response(response)?.0;
        let of_state = |(state, weights): (usize, &[f64])| {
            let parts = (0..paths)
                .map(|path| block.marginal(state * paths + path, own, row).map(Component::from));
            let weights: Vec<_> = weights.iter().map(|weight| weight.max(1e-300)).collect();
            Some(Arc::new(mixture(&weights, parts.collect::<Option<_>>()?).ok()?) as Component)
        };
        weights.chunks(paths).enumerate().map(of_state).collect()
    }

    fn look_ahead(&mut self, named: &[f64]) -> Option<Messages> {
        let (design, mut history) = (&self.model.design, self.history.clone());
        if self.rows < design.lags || self.model.is_observed() {
            return None;
        }
        let mut rows = DMatrix::zeros(named.len() / design.width, self.model.hmm.width());
        for (index, named) in named.chunks_exact(design.width).enumerate() {
            design.fill(named, &history, &mut self.row);
            design.remember(named, &mut history);
            self.row.iter().enumerate().for_each(|(column, value)| rows[(index, column)] = *value);
        }
        self.filter.look_ahead((&rows).into())
    }

    fn update_known(&mut self, messages: &Messages, index: usize, named: &[f64]) -> Result<f64> {
        self.model.design.remember(named, &mut self.history);
        self.rows += 1;
        Ok(self.filter.update_known(messages, index))
    }

    fn next_distribution(
        &self,
        response: usize,
        row: &[f64],
        known: Option<&[Component]>,
    ) -> Result<Box<dyn Univariate>> {
        let unknown = || Error::Invalid("the next row depends on a value that is missing".into());
        let silent =
            || Error::Invalid("no state that the next row can be in shows the column".into());
        let weights = self.next_probabilities(row).ok_or_else(unknown)?;
        let weights = self.given_shown(response, weights.as_slice()).ok_or_else(silent)?;
        let in_states = known
            .map(<[_]>::to_vec)
            .or_else(|| self.next_in_states(response, row))
            .ok_or_else(unknown)?;
        Ok(Box::new(mixture(&weights, in_states)?))
    }
}

/// Draws the rows of a [`NamedHmm`] one after another, in constant memory.
///
/// A column with lags starts as if it had long been at its mean in the first state.
#[derive(Debug, Clone)]
pub struct NamedSimulator {
    model: Arc<NamedHmm>,
    sampler: Sampler,
    /// For each of the named columns that is a response, the model's own column.
    responses: Vec<usize>,
    history: History,
    row: Vec<f64>,
    rows: usize,
}

impl NamedSimulator {
    /// Fills in the responses of `named`, given its other columns, and returns their state.
    ///
    /// # Errors
    /// If it lacks a valid value that the model is conditional on, or a draw overflows.
    pub fn draw(&mut self, rng: &mut dyn Rng, named: &mut [f64]) -> Result<usize> {
        let (model, index) = (Arc::clone(&self.model), self.rows);
        let NamedHmm { design, hmm, .. } = &*model;
        design.require_width(named.len())?;
        named[..self.responses.len()].fill(f64::NAN);
        design.fill(named, &self.history, &mut self.row);
        let state = self.sampler.next_state(rng, &self.row);
        if index == 0 && design.lags > 0 {
            self.settle(named, *state.as_ref().unwrap_or(&0));
            design.fill(named, &self.history, &mut self.row);
        }
        if named.len() > self.responses.len() {
            hmm.check_conditions(Rows::from_row(&self.row))
                .map_err(|error| design.locate(error, |_| index))?;
        }
        let state = state?;
        self.sampler.emit_from_every_block(rng, &mut self.row);
        named
            .iter_mut()
            .zip(&self.responses)
            .for_each(|(value, &column)| *value = self.row[column]);
        ensure!(
            named.iter().all(|value| value.is_finite()),
            "a simulated value overflows after {index} rows"
        );
        design.remember(named, &mut self.history);
        // What a silent state drew served only to keep any lags going.
        for (response, value) in named.iter_mut().enumerate().take(self.responses.len()) {
            if hmm.emissions().silent_states(response).any(|silent| silent == state) {
                *value = f64::NAN;
            }
        }
        self.rows += 1;
        Ok(state)
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        self.sampler.restart();
        self.rows = 0;
    }

    /// As [`Sampler::has_ended`].
    pub fn has_ended(&self) -> bool {
        self.sampler.has_ended()
    }

    /// As [`Sampler::elapsed`].
    pub fn elapsed(&self) -> f64 {
        self.sampler.elapsed()
    }

    /// Fills the history with each autoregression's long-run mean in `state`, or 0 if it has none.
    fn settle(&mut self, named: &[f64], state: usize) {
        let (NamedHmm { design, hmm, schema, .. }, mut settled) = (&*self.model, named.to_vec());
        // The predictors, too, have long been as they are.
        (0..design.lags).for_each(|_| design.remember(named, &mut self.history));
        let mut row = Vec::new();
        design.fill(named, &self.history, &mut row);
        for ((block, columns), emission) in hmm.emissions().layout().zip(schema.emissions()) {
            let Some(line) = Linear::of(emission, block, state) else { continue };
            let size = emission.columns.len();
            let mean = line
                .long_run_mean(&row[columns.start + size + emission.lagged_values()..columns.end]);
            let place = self.responses.partition_point(|&column| column < columns.start);
            settled[place..place + size]
                .copy_from_slice(mean.unwrap_or_else(|| DVector::zeros(size)).as_slice());
        }
        (0..design.lags).for_each(|_| design.remember(&settled, &mut self.history));
    }
}

impl NamedHmm {
    /// A filter at the start of a sequence.
    pub fn filter(&self) -> NamedFilter {
        NamedFilter {
            model: Arc::new(self.clone()),
            filter: self.hmm.filter(),
            history: History::default(),
            row: Vec::new(),
            rows: 0,
        }
    }

    /// A simulator at the start of a sequence.
    ///
    /// # Errors
    /// If one response is a predictor of another.
    pub fn simulator(&self) -> Result<NamedSimulator> {
        self.require_outside_predictors()?;
        let (sampler, responses) = (
            self.hmm.sampler().with_step_length(self.step_length)?,
            self.hmm.emissions().response_columns(),
        );
        Ok(NamedSimulator {
            model: Arc::new(self.clone()),
            sampler,
            responses,
            history: History::default(),
            row: Vec::new(),
            rows: 0,
        })
    }

    pub(super) fn require_outside_predictors(&self) -> Result<()> {
        for emission in self.schema.emissions() {
            for name in &emission.given_columns() {
                let column = &emission.columns[0];
                ensure!(
                    self.schema.block_of(name).is_err(),
                    "`{column}` depends on `{name}`, which the model also describes, so it cannot be simulated or forecast"
                );
            }
        }
        Ok(())
    }
}
