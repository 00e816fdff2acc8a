//! The named model itself, and its likelihood, states and residuals.

use std::fmt;
use std::sync::Arc;

use bda_core::Univariate;
use bda_core::distribution::Circular;
use bda_core::ensure;
use bda_core::parameters::values_of;
use bda_hmm::internal::Durations;
use bda_hmm::{Chain, Dwell, Hmm, Probabilities};
use bda_hmm::{Emissions, internal::BlockPrior};
use nalgebra::{DMatrix, DVector};
use rand::Rng;

use super::Contexts;
use crate::design::Design;
use crate::reading::require_distinct;
use crate::schema::Schema;
use crate::{Result, Score, Sequences};

/// A hidden Markov model or a mixture that takes the [`columns`](Schema::columns) of its schema.
///
/// With lags, the first rows of each sequence are conditioned on, and the chain starts after them.
#[derive(Debug, Clone)]
pub struct NamedHmm {
    pub(super) schema: Schema,
    pub(super) design: Design,
    pub(super) hmm: Hmm,
    pub(super) state_names: Option<Vec<String>>,
    /// The column of labels that its data should have.
    pub(super) label_column: Option<String>,
    pub(super) fitted_start: Option<FittedStart>,
    pub(super) uncertainty: Uncertainty,
    /// If it is a Markov chain in plain sight, the symbols that each state stands for.
    pub(super) contexts: Contexts,
    /// The time between the rows of a forecast or a simulation.
    pub(super) step_length: f64,
}

/// What a freely fitted start rests on.
#[derive(Debug, Clone)]
pub(super) struct FittedStart {
    pub(super) sequences: usize,
    /// The states that the topology lets a sequence start in.
    pub(super) allowed: Vec<bool>,
}

/// What a Bayesian fit leaves for forecasts to draw on.
#[derive(Clone)]
pub(super) enum Uncertainty {
    None,
    /// The variational posterior of each block of the emissions.
    Beliefs(Vec<Arc<dyn BlockPrior>>),
    /// Models drawn from the posterior.
    Draws(Vec<Hmm>),
}

impl fmt::Debug for Uncertainty {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => formatter.write_str("None"),
            Self::Beliefs(_) => formatter.write_str("Beliefs"),
            Self::Draws(draws) => write!(formatter, "{} draws", draws.len()),
        }
    }
}

/// The states of the rows that a model describes: all but the first [`lags`](Schema::lags) of each
/// sequence.
#[derive(Debug, Clone, PartialEq)]
pub struct DecodedStates {
    /// The rows, a range for each sequence. The other fields have them end to end.
    pub rows: Vec<std::ops::Range<usize>>,
    /// The most probable path.
    pub states: Vec<u32>,
    /// The probability of each state, given the whole sequence.
    pub probabilities: Probabilities,
    /// The place among those of each range's first row, unless no row is left out.
    places: Vec<usize>,
}

impl DecodedStates {
    fn new(
        rows: Vec<std::ops::Range<usize>>,
        states: Vec<u32>,
        probabilities: Probabilities,
    ) -> Self {
        let is_whole = rows.last().is_none_or(|last| last.end == states.len());
        let first = |next: &mut usize, own: &std::ops::Range<usize>| {
            Some(std::mem::replace(next, *next + own.len()))
        };
        let places = if is_whole { Vec::new() } else { rows.iter().scan(0, first).collect() };
        Self { rows, states, probabilities, places }
    }

    /// The same, for the data that are only these `rows` of its own, in order.
    pub(crate) fn select_rows(&self, rows: &[usize]) -> Self {
        let kept: Vec<_> = rows.iter().filter_map(|&row| self.place_of(row)).collect();
        let among = |row: usize| rows.partition_point(|&own| own < row);
        let ranges = self.rows.iter().map(|own| among(own.start)..among(own.end)).collect();
        Self::new(
            ranges,
            kept.iter().map(|&place| self.states[place]).collect(),
            self.probabilities.select_rows(&kept),
        )
    }

    /// The place in the other fields of a `row` of the data, unless it serves only as a lag.
    #[inline]
    #[doc(hidden)]
    pub fn place_of(&self, row: usize) -> Option<usize> {
        if self.places.is_empty() {
            return Some(row);
        }
        let sequence = self.rows.partition_point(|rows| rows.end <= row);
        Some(self.places[sequence] + row.checked_sub(self.rows[sequence].start)?)
    }
}

impl NamedHmm {
    /// Names the columns of `hmm`.
    ///
    /// # Errors
    /// Unless its emissions have the families and sizes that `schema` describes.
    pub fn new(schema: Schema, hmm: &Hmm<impl Emissions>) -> Result<Self> {
        let mut hmm = hmm.erased();
        let chain = hmm.chain();
        let predictors = [schema.transition_regressors().len(), schema.stay_regressors().len()];
        ensure!(
            hmm.emissions().blocks.len() == schema.emissions().len()
                && predictors == [chain.predictors().len(), chain.stay_centres().len()]
                && predictors.iter().sum::<usize>() == chain.columns(),
            "the model and its schema differ in their blocks, or in the predictors of the transitions or the stays"
        );
        let mut emissions = hmm.emissions().clone();
        for (emission, block) in schema.emissions().iter().zip(&mut emissions.blocks) {
            let (family, columns) = (&emission.family, emission.columns.join(", "));
            let form = emission.form()?;
            let placeholder = emission.blank(schema.levels())?;
            ensure!(
                form.holds(&**block) || form.is_spelt_by(&**block),
                "the states of {columns} are not of the family {family}"
            );
            ensure!(
                placeholder.shape(0) == block.shape(0),
                "the states of {columns} do not have the size that its columns, symbols and options call for"
            );
            if !form.holds(&**block) {
                let parameters =
                    Vec::from_iter((0..block.states()).flat_map(|state| block.parameters(state)));
                *block = placeholder
                    .select(&vec![0; block.states()])
                    .with_values(&mut &values_of(&parameters)[..])?;
            }
        }
        hmm = Hmm::from_chain(hmm.chain().clone(), emissions)?;
        let design = Design::new(&schema);
        Ok(Self {
            schema,
            design,
            hmm,
            state_names: None,
            label_column: None,
            fitted_start: None,
            uncertainty: Uncertainty::None,
            contexts: Contexts::default(),
            step_length: 1.0,
        })
    }

    /// Gives the states names.
    ///
    /// # Errors
    /// Unless there is a different one for each state.
    pub fn with_state_names(self, names: Vec<String>) -> Result<Self> {
        let states = self.hmm.states();
        ensure!(names.len() == states, "there are {} state names for {states} states", names.len());
        require_distinct("state name", &names)?;
        Ok(Self { state_names: Some(names), ..self })
    }

    /// The model that remembers its `column` of labels, if any of the states that are `labelled` there
    /// can be told in no other way: it is exact, or it is silent.
    pub(crate) fn remembering_labels(mut self, column: &str, labelled: &[usize]) -> Self {
        let exact = self.hmm.chain().exact().iter().filter(|state| labelled.contains(state));
        let exact: Vec<_> = exact.copied().collect();
        self.hmm.announce(&exact);
        let visibility = &self.hmm.emissions().visibility;
        let is_needed = labelled.iter().any(|&state| visibility.needs_label(state));
        Self { label_column: is_needed.then(|| column.to_owned()), ..self }
    }

    /// See [`Model::label_column`](crate::Model::label_column).
    pub fn label_column(&self) -> Option<&str> {
        self.label_column.as_deref()
    }

    /// The states that never show the `response`, counted among the model's columns. They have no
    /// distribution for it, and any parameters that they seem to have are placeholders.
    #[doc(hidden)]
    pub fn silent_states(&self, response: usize) -> impl Iterator<Item = usize> {
        self.hmm.emissions().silent_states(response)
    }

    pub(crate) fn stepping_by(self, step_length: f64) -> Self {
        Self { step_length, ..self }
    }

    pub(crate) fn step_length(&self) -> f64 {
        self.step_length
    }

    /// Its columns and families.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The model itself.
    pub fn hmm(&self) -> &Hmm {
        &self.hmm
    }

    /// The names of the states, if they have any.
    pub fn state_names(&self) -> Option<&[String]> {
        self.state_names.as_deref()
    }

    /// What to call each state: its name, or else its number from 1.
    #[doc(hidden)]
    pub fn state_labels(&self) -> Vec<String> {
        let numbers = || (1..=self.hmm.states()).map(|number| number.to_string()).collect();
        self.state_names.clone().unwrap_or_else(numbers)
    }

    /// The correlation of two columns in each state, if one multivariate normal or t describes both.
    #[doc(hidden)]
    pub fn state_correlations(&self, first: &str, second: &str) -> Option<Vec<f64>> {
        let index = self.schema.block_of(first).ok()?;
        let emission = &self.schema.emissions()[index];
        let place = |name: &str| emission.columns.iter().position(|own| own == name);
        let (first, second, width) = (place(first)?, place(second)?, emission.columns.len());
        let correlation = |state| {
            let parameters = self.hmm.emissions().blocks[index].parameters(state);
            let full = parameters
                .iter()
                .find(|own| own.domain.is_covariance() && own.values.len() == width * width);
            full.map_or(0.0, |full| {
                let entry = |row: usize, column: usize| full.values[row * width + column];
                entry(first, second) / (entry(first, first) * entry(second, second)).sqrt()
            })
        };
        (emission.is_linear() && width > 1)
            .then(|| (0..self.hmm.states()).map(correlation).collect())
    }

    /// The number of sequences that the start was fitted to, if it was fitted freely.
    pub fn fitted_sequences(&self) -> Option<usize> {
        self.fitted_start.as_ref().map(|start| start.sequences)
    }

    /// The model to apply to other data. A start fitted to one sequence is all on one state, which
    /// says little of where another starts. So a start π that was fitted to N sequences becomes
    /// (N·π + 1/K) / (N + 1), over the K states that the topology allows.
    #[must_use]
    pub fn for_new_data(mut self) -> Self {
        if let Some(FittedStart { sequences, allowed }) = self.fitted_start.take() {
            let open = DVector::from_iterator(allowed.len(), allowed.into_iter().map(f64::from));
            let initial = (self.hmm.initial() * sequences as f64 + &open / open.sum())
                / (sequences as f64 + 1.0);
            self.hmm.set_initial(initial);
        }
        self
    }

    /// As [`Hmm::score`]. The rows that serve as lags are among the first `condition_on`.
    ///
    /// # Errors
    /// If the data do not suit the model.
    pub fn score(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        let (lags, condition_on) = (self.design.lags, condition_on.max(self.order()));
        if condition_on > 0 {
            data.require_longer_than(condition_on)?;
        }
        let mut score = self
            .design
            .run(data, |design| self.hmm.score(design, condition_on.saturating_sub(lags)))?;
        let mut scored = score.sequences.into_iter();
        score.sequences = data
            .ranges()
            .map(|rows| if rows.len() > lags { scored.next().unwrap_or(0.0) } else { 0.0 })
            .collect();
        Ok(score)
    }

    /// The most probable path, and the probability of each state.
    ///
    /// # Errors
    /// As [`Hmm::posteriors`].
    pub fn decode(&self, data: &Sequences) -> Result<DecodedStates> {
        self.design.run(data, |design| {
            let rows = data.ranges_after(self.design.lags).collect();
            Ok(DecodedStates::new(
                rows,
                self.hmm.viterbi(design)?.states,
                self.hmm.posteriors(design)?,
            ))
        })
    }

    /// Shows the same to `visit` for one range of rows after another, each counted from its start.
    pub(crate) fn decode_in_blocks(
        &self,
        data: &Sequences,
        cells: usize,
        visit: &mut dyn FnMut(std::ops::Range<usize>, DecodedStates) -> Result<()>,
    ) -> Result<()> {
        let (lags, mut start) = (self.design.lags, 0);
        self.design.run(data, |design| {
            let path = self.hmm.viterbi(design)?.states;
            self.hmm.posteriors_in_blocks(design, cells, &mut |first, probabilities| {
                let next = first + probabilities.matrix().nrows();
                let end = if next < path.len() { data.row_after(lags, next) } else { data.len() };
                let block = std::mem::replace(&mut start, end)..end;
                let within = |row: usize| row.clamp(block.start, block.end) - block.start;
                let rows =
                    data.ranges_after(lags).map(|own| within(own.start)..within(own.end)).collect();
                visit(
                    block.clone(),
                    DecodedStates::new(rows, path[first..next].to_vec(), probabilities),
                )
            })
        })
    }

    /// As [`Hmm::residuals`], with NaN in the rows that serve as lags.
    ///
    /// # Errors
    /// As [`Hmm::residuals`].
    pub fn residuals(&self, data: &Sequences, rng: &mut impl Rng) -> Result<DMatrix<f64>> {
        let described = self.design.run(data, |design| self.hmm.residuals(design, rng))?;
        let mut residuals = DMatrix::repeat(data.len(), described.ncols(), f64::NAN);
        data.ranges_after(self.design.lags)
            .flatten()
            .zip(described.row_iter())
            .for_each(|(row, values)| residuals.set_row(row, &values));
        Ok(residuals)
    }

    /// As [`Hmm::average_chain`].
    ///
    /// # Errors
    /// As [`Hmm::average_chain`].
    #[doc(hidden)]
    pub fn average_chain(&self, data: &Sequences) -> Result<Chain> {
        self.design.run(data, |design| self.hmm.average_chain(design))
    }

    /// Runs `task` on the columns that the model itself takes, and has any error point into `data`.
    pub(crate) fn run<T>(
        &self,
        data: &Sequences,
        task: impl FnOnce(&Sequences) -> Result<T>,
    ) -> Result<T> {
        self.design.run(data, task)
    }

    /// As [`Hmm::durations`].
    pub(crate) fn durations(&self, data: &Sequences) -> Result<Option<Durations>> {
        self.design.run(data, |design| Ok(self.hmm.durations(design)))
    }

    /// As [`Hmm::unsupported_states`].
    pub(crate) fn unsupported_states(&self, data: &Sequences) -> Result<Vec<usize>> {
        self.design.run(data, |design| self.hmm.unsupported_states(design))
    }

    /// As [`Hmm::dwells`].
    ///
    /// # Errors
    /// As [`Hmm::dwells`].
    pub fn dwells(&self, data: &Sequences, rng: &mut impl Rng) -> Result<Vec<Vec<Dwell>>> {
        self.design.run(data, |design| self.hmm.dwells(design, rng))
    }

    /// The distribution in each state of the response `column`, unless it depends on other columns.
    /// That of a [silent](Self::silent_states) state is a placeholder.
    #[doc(hidden)]
    pub fn state_distributions(&self, column: &str) -> Option<Vec<Box<dyn Univariate>>> {
        let index = self.schema.block_of(column).ok()?;
        let (emission, block) =
            (&self.schema.emissions()[index], &self.hmm.emissions().blocks[index]);
        let mut row = Vec::new();
        self.design.fill(&vec![f64::NAN; self.design.width], &Default::default(), &mut row);
        let row = &row[self.hmm.emissions().layout().nth(index)?.1];
        let response = emission.columns.iter().position(|own| own == column)?;
        let is_known = row[block.responses()..].iter().all(|given| !given.is_nan());
        let of_state = |state| -> Option<Box<dyn Univariate>> {
            let own = block.marginal(state, response, row).filter(|_| is_known)?;
            if own.circle().is_none() {
                return Some(own);
            }
            Some(Box::new(Circular::new(own).ok()?.about_zero()))
        };
        (0..block.states()).map(of_state).collect()
    }
}
