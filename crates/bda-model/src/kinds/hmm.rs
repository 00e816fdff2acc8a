//! Hidden Markov models and mixtures, and the Markov chains that are fitted as those are.

use std::sync::Arc;

use bda_core::report::{counted, numbered};
use bda_core::{Rows, Univariate};
use bda_data::Table;
use bda_hmm::Method;
use bda_hmm::internal::{Clock, MAX_STATES_ACROSS_HOLES};
use nalgebra::DMatrix;
use rand::Rng;
use serde_json::Value;

use super::{Options, Predictive, SequenceModel, VisitDecoded};
use crate::figure::{self, Figure};
use crate::fit::OnProgress;
use crate::holes::Crossing;
use crate::{
    Check, Column, Dataset, Decoded, DecodedStates, Emission, Filter, FittedModel, Hidden,
    HmmOptions, Model, NamedHmm, NamedSimulator, Result, Score, Sequences, Specification, Stays,
    TimeScale, Warning,
};

impl NamedHmm {
    fn decoded(&self, states: DecodedStates) -> Decoded {
        let mut columns = vec![Column::given("state", Some(self.state_labels()))];
        columns.extend(numbered("p", self.hmm().states()).map(|name| Column::given(&name, None)));
        Decoded { columns, hidden: Hidden::States(states) }
    }
}

impl SequenceModel for NamedHmm {
    fn kind(&self) -> &'static str {
        match (self.hmm().chain().has_moves(), self.is_observed()) {
            (false, _) => "mixture",
            (true, true) => "markov",
            (true, false) => "hmm",
        }
    }

    fn title(&self) -> String {
        if self.order() <= 1 {
            return self.hmm().chain().title(self.is_observed());
        }
        let symbols =
            counted(self.schema().columns()[0].symbols.as_ref().map_or(0, Vec::len), "symbol");
        let ends = if self.models_lengths() { ", with ends" } else { "" };
        format!("Markov chain of order {} on {symbols}{ends}", self.order())
    }

    fn columns(&self) -> Vec<Column> {
        self.schema().columns()
    }

    fn fields(&self) -> Result<Value> {
        self.to_fields()
    }

    fn crossing(&self) -> Crossing {
        let chain = self.hmm().chain();
        match (chain.clock(), self.lags()) {
            (Clock::Ignored, 0) => Crossing::None(TimeScale::Ignored),
            (Clock::Continuous, _) => Crossing::None(TimeScale::Continuous),
            (_, lags) if chain.crosses_holes() && self.hmm().paths() == 1 => {
                Crossing::Direct { lags }
            }
            _ => Crossing::Stepwise,
        }
    }

    fn lags(&self) -> usize {
        self.schema().lags()
    }

    fn score(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        self.score(data, condition_on)
    }

    fn residuals(&self, data: &Sequences, mut rng: &mut dyn Rng) -> Result<DMatrix<f64>> {
        self.residuals(data, &mut rng)
    }

    fn complete_check(
        &self,
        check: &mut Check,
        data: &Sequences,
        mut rng: &mut dyn Rng,
    ) -> Result<()> {
        let chain = self.hmm().chain();
        if chain.is_event_history() {
            check.residuals.truncate(1);
            check.residuals.iter_mut().for_each(|(name, _)| *name = "waiting time".into());
        } else if chain.has_moves() && chain.states() > 1 && self.order() <= 1 {
            let stays = self.state_labels().into_iter().zip(self.dwells(data, &mut rng)?);
            check.dwell_times = stays.map(|(state, lengths)| Stays { state, lengths }).collect();
        }
        Ok(())
    }

    fn decode(&self, data: &Sequences) -> Result<Decoded> {
        Ok(self.decoded(self.decode(data)?))
    }

    fn decode_in_blocks(&self, data: &Sequences, cells: usize, visit: VisitDecoded) -> Result<()> {
        self.decode_in_blocks(data, cells, &mut |rows, states| visit(rows, self.decoded(states)))
    }

    fn decoded_figure(&self, table: &Table, decoded: &Decoded, _: f64) -> Option<Result<Figure>> {
        let Hidden::States(states) = &decoded.hidden else { return None };
        Some(Ok(Figure::new(
            format!("States of {}", figure::subject(&self.columns())),
            figure::regimes(self, table, states),
        )))
    }

    fn predict(
        &self,
        data: &Sequences,
        steps: usize,
        future: Option<Rows>,
    ) -> Result<Vec<Predictive>> {
        let steps =
            self.forecast_steps(data, steps, future)?.into_iter().map(|(states, responses)| {
                Predictive {
                    states: self.hides_states().then(|| states.as_slice().to_vec()),
                    responses: responses
                        .into_iter()
                        .map(|each| Some(Arc::new(each.ok()?) as _))
                        .collect(),
                    components: Vec::new(),
                }
            });
        Ok(steps.collect())
    }

    fn filter(&self) -> Filter {
        Filter::Hmm(self.filter())
    }

    fn filter_columns(&self) -> Vec<String> {
        numbered("p", self.hmm().states()).collect()
    }

    fn foresees_moves(&self) -> bool {
        self.hmm().chain().predictors().is_empty() || self.hmm().chain().reads_earlier_row()
    }

    fn hidden_columns(&self) -> Vec<String> {
        let labels = self.label_column().filter(|name| *name != "state");
        ["state"]
            .into_iter()
            .chain(labels)
            .filter(|_| self.hides_states())
            .map(String::from)
            .collect()
    }

    fn row_simulator(&self) -> Result<Option<NamedSimulator>> {
        self.simulator().map(Some)
    }

    fn models_lengths(&self) -> bool {
        self.hmm().chain().models_lengths()
    }

    fn step_length(&self) -> f64 {
        self.step_length()
    }

    fn with_step_length(&self, length: f64) -> Option<Model> {
        (self.hmm().chain().clock() == Clock::Continuous)
            .then(|| Model::Hmm(self.clone().stepping_by(length)))
    }

    fn for_new_data(&self) -> Option<(Model, Option<Warning>)> {
        let sequences = self.fitted_sequences()?;
        let warning = (self.hmm().states() > 1).then_some(Warning::StartHedged { sequences });
        Some((Model::Hmm(self.clone().for_new_data()), warning))
    }

    fn state_names(&self) -> Option<Vec<String>> {
        Some(self.state_labels())
    }

    fn hides_states(&self) -> bool {
        !self.is_observed()
    }

    fn label_column(&self) -> Option<&str> {
        self.label_column()
    }

    fn needs_label(&self, state: usize) -> bool {
        self.hmm().emissions().visibility.needs_label(state)
    }

    fn silent_states(&self, response: usize) -> Vec<usize> {
        self.silent_states(response).collect()
    }

    fn state_distributions(&self, column: &str) -> Option<Vec<Box<dyn Univariate>>> {
        self.state_distributions(column)
    }

    fn joint_family(&self, columns: [&str; 2]) -> Option<&str> {
        let [first, second] = columns.map(|name| self.schema().block_of(name).ok());
        first
            .filter(|_| first == second)
            .map(|block| self.schema().emissions()[block].family.as_str())
    }
}

impl Options for HmmOptions {
    fn columns(
        &self,
        emissions: &[Emission],
        is_text: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Column>> {
        self.columns(emissions, is_text)
    }

    fn terms(&self) -> Vec<String> {
        [&self.transition_predictors, self.timing.stay_predictors()].concat()
    }

    fn label_column(&self) -> Option<&str> {
        self.label_column()
    }

    fn has_start(&self) -> bool {
        self.init.is_some()
    }

    fn has_independent_rows(&self) -> bool {
        self.is_mixture()
    }

    fn crossing(&self, emissions: &[Emission]) -> Crossing {
        let lags = emissions.iter().map(|emission| emission.lags).max().unwrap_or(0);
        let is_centred = emissions.iter().any(|emission| emission.centred);
        let is_large =
            self.states.as_ref().is_some_and(|states| *states.end() > MAX_STATES_ACROSS_HOLES);
        let crossing = match &self.init {
            Some(start) => start.inner().crossing(),
            None if self.is_mixture() && lags == 0 => Crossing::None(TimeScale::Ignored),
            None if self.timing.continuous => Crossing::None(TimeScale::Continuous),
            None if self.timing.asks_for_stays() || is_large || is_centred => Crossing::Stepwise,
            None => Crossing::Direct { lags },
        };
        match crossing {
            Crossing::Direct { .. } if self.method == Method::Gibbs => Crossing::Stepwise,
            other => other,
        }
    }

    fn imputes_holes(&self) -> bool {
        true
    }

    fn fit(
        &self,
        specification: &Specification,
        data: &Dataset,
        rows: &Sequences,
        on_progress: OnProgress,
    ) -> Result<FittedModel> {
        self.fit(specification, data, rows, on_progress)
    }
}
