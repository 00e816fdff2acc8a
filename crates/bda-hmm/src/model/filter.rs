//! The hidden state given the rows up to and including each, a row at a time.

use bda_core::report::numbered;

use super::decode::{estimate_names, estimates};
use super::{Model, NamedFilter};
use crate::{Error, Result, Sequences, markov, state_space};

/// Follows a stream of rows under any kind of model, in constant memory. Clones share the model.
#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "all the filters of a run are of one variant")]
pub enum Filter<'a> {
    /// Of a hidden Markov model or a mixture.
    Hmm(NamedFilter<'a>),
    /// Of a Markov chain.
    Markov(markov::Filter),
    /// Of a state-space model.
    Kalman(state_space::Filter),
}

impl Model {
    /// A filter at the start of a sequence.
    pub fn filter(&self) -> Filter<'_> {
        match self {
            Self::Hmm(named) => Filter::Hmm(named.filter()),
            Self::Markov(named) => Filter::Markov(named.chain.filter()),
            Self::StateSpace(named) => Filter::Kalman(named.model.filter()),
        }
    }

    /// The names of the results that [`Filter::answer`] gives for each row.
    pub fn filter_columns(&self) -> Vec<String> {
        let mut names: Vec<_> = match self {
            Self::Hmm(named) => numbered("p", named.hmm().states()).collect(),
            Self::Markov(named) => {
                named.symbols.iter().map(|symbol| format!("next_{symbol}")).collect()
            }
            Self::StateSpace(named) => estimate_names(named.model.dimensions()).collect(),
        };
        names.push("ln_predictive".to_owned());
        names
    }

    /// The first row that cannot follow those before it, which is why data score −∞.
    pub fn first_impossible_row(&self, data: &Sequences) -> Option<usize> {
        let (mut filter, mut values) = (self.filter(), Vec::new());
        let counted =
            data.ranges().enumerate().filter(|(sequence, _)| data.weight(*sequence) > 0.0);
        counted.into_iter().find_map(|(_, mut rows)| {
            filter.restart();
            rows.find(|&row| {
                values.clear();
                values.extend(data.rows().row(row));
                matches!(
                    filter.update(&values),
                    Ok(f64::NEG_INFINITY) | Err(Error::Impossible { .. })
                )
            })
        })
    }
}

impl Filter<'_> {
    /// Takes in a row of the model's columns, and returns its log-density given those before it.
    ///
    /// # Errors
    /// If the row is invalid or, for a model with hidden states, impossible.
    pub fn update(&mut self, row: &[f64]) -> Result<f64> {
        match self {
            Self::Hmm(filter) => filter.update(row),
            Self::Markov(filter) => filter.update(row),
            Self::Kalman(filter) => filter.update(row),
        }
    }

    /// Takes in a row, and adds what is then known to `results`: see [`Model::filter_columns`].
    ///
    /// # Errors
    /// As [`update`](Self::update).
    pub fn answer(&mut self, row: &[f64], results: &mut Vec<f64>) -> Result<()> {
        let ln_predictive = self.update(row)?;
        match self {
            Self::Hmm(filter) => results.extend(filter.probabilities()),
            Self::Markov(filter) => results.extend(&filter.next_probabilities()?),
            Self::Kalman(filter) => {
                let (means, covariance) = filter.state();
                let part = |each: usize| (means[each], covariance[(each, each)].sqrt());
                results.extend(estimates((0..means.len()).map(part)));
            }
        }
        results.push(ln_predictive);
        Ok(())
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        match self {
            Self::Hmm(filter) => filter.restart(),
            Self::Markov(filter) => filter.restart(),
            Self::Kalman(filter) => filter.restart(),
        }
    }
}
