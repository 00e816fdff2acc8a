//! What is known of the next row, from the rows up to and including the last.

use std::sync::Arc;

use bda_core::report::numbered;
use bda_core::{Univariate, require};
use bda_hmm::internal::Component;

use super::{Column, Filter, Model};
use crate::{Error, Result};

/// The most symbols of a column whose probabilities are given.
const MOST_SYMBOLS: usize = 20;

/// Describes the row that a [`Filter`] has not yet seen. A back-test may act on this, and on nothing
/// later. What depends on that row's own predictors, trials or exposure is NaN.
///
/// ```
/// use bda_model::Model;
///
/// let model: Model = r#"{"format": 1, "model": "hmm",
///     "initial": [1, 0], "transitions": [[0.9, 0.1], [0.1, 0.9]],
///     "emissions": [{"family": "poisson", "columns": ["n"], "states": [{"rate": 2}, {"rate": 12}]}]
/// }"#.parse()?;
/// let (mut filter, next, mut known) = (model.filter(), model.next_row(&[0.5])?, Vec::new());
/// filter.update(&[3.0])?;
/// next.describe(&filter, &mut known);
/// assert_eq!(next.names()[..3], ["next_1", "next_2", "next_mean_n"]);
/// assert!((known[2] - 3.0).abs() < 1e-12);
/// # Ok::<(), bda_model::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct NextRow {
    states: usize,
    /// Each response, with its distribution in each state if that is the same in every row.
    responses: Vec<(Column, Option<States>)>,
    quantiles: Vec<f64>,
    /// Whether the move into the next row needs none of that row's values.
    is_foreseen: bool,
    /// A row of the model's columns, all missing.
    unknown: Vec<f64>,
}

/// The distribution of a response in each state, with its mean and variance, or NaN.
#[derive(Debug, Clone)]
struct States {
    each: Vec<Component>,
    moments: Vec<(f64, f64)>,
}

impl States {
    fn new(each: Vec<Box<dyn Univariate>>) -> Self {
        let moments = |own: &dyn Univariate| {
            (own.mean().unwrap_or(f64::NAN), own.variance().unwrap_or(f64::NAN))
        };
        Self {
            moments: each.iter().map(|own| moments(own)).collect(),
            each: each.into_iter().map(Arc::from).collect(),
        }
    }

    /// The mean and sd of their mixture, by the law of total variance.
    fn mixed(&self, weights: &[f64]) -> [f64; 2] {
        let parts = || weights.iter().zip(&self.moments).filter(|(weight, _)| **weight != 0.0);
        let mean: f64 = parts().map(|(weight, (own, _))| weight * own).sum();
        let variance: f64 = parts()
            .map(|(weight, (own, variance))| weight * (variance + (own - mean).powi(2)))
            .sum();
        [mean, variance.sqrt()]
    }
}

impl Model {
    /// What describes the next row: its states, and each column's mean, sd and these `quantiles`.
    /// A Markov chain's filter says all that there is to say already.
    ///
    /// # Errors
    /// Unless each quantile is between 0 and 1, and the model has a column of numbers for it.
    pub fn next_row(&self, quantiles: &[f64]) -> Result<NextRow> {
        quantiles.iter().try_for_each(|p| require::fraction("quantile", *p).map(drop))?;
        let model = self.inner();
        let states = self.state_names().map_or(0, |names| names.len());
        let in_states = |column: Column| {
            let states = model.state_distributions(&column.name).map(States::new);
            (column, states)
        };
        let responses = Vec::from_iter(model.foretold().into_iter().map(in_states));
        if !quantiles.is_empty() && responses.iter().all(|(column, _)| column.symbols.is_some()) {
            return Err(Error::Invalid("symbols have no quantiles".into()));
        }
        let is_foreseen = model.foresees_moves();
        let unknown = vec![f64::NAN; self.columns().len()];
        Ok(NextRow { states, responses, quantiles: quantiles.to_vec(), is_foreseen, unknown })
    }
}

impl NextRow {
    /// The number of the model's columns.
    pub(super) fn width(&self) -> usize {
        self.unknown.len()
    }

    /// The names of the figures that [`describe`](Self::describe) gives.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = numbered("next", self.states).collect();
        for (Column { name, symbols, .. }, _) in &self.responses {
            match symbols {
                Some(symbols) if symbols.len() > MOST_SYMBOLS => {}
                Some(symbols) => {
                    names.extend(symbols.iter().map(|symbol| format!("next_{name}_{symbol}")))
                }
                None => {
                    names.extend([format!("next_mean_{name}"), format!("next_sd_{name}")]);
                    names
                        .extend(self.quantiles.iter().map(|p| format!("next_quantile_{p}_{name}")));
                }
            }
        }
        names
    }

    /// Adds to `figures` what `filter` knows of its next row.
    pub fn describe(&self, filter: &Filter, figures: &mut Vec<f64>) {
        let weights =
            self.is_foreseen.then(|| filter.inner().next_probabilities(&self.unknown)).flatten();
        match &weights {
            Some(weights) => figures.extend_from_slice(weights.as_slice()),
            None => figures.resize(figures.len() + self.states, f64::NAN),
        }
        for (index, (column, states)) in self.responses.iter().enumerate() {
            let whole = || {
                self.is_foreseen.then(|| self.distribution(filter, index, &self.unknown).ok())?
            };
            let weights =
                weights.as_ref().and_then(|all| filter.inner().given_shown(index, all.as_slice()));
            match (&column.symbols, states, weights.as_deref()) {
                (Some(symbols), ..) if symbols.len() > MOST_SYMBOLS => {}
                (Some(symbols), ..) => figures.extend((0..symbols.len()).map(|symbol| {
                    let parts = states
                        .iter()
                        .flat_map(|states| &states.each)
                        .zip(weights.as_deref().unwrap_or_default());
                    parts
                        .map(|(own, weight)| weight * own.pdf(symbol as f64))
                        .reduce(|a, b| a + b)
                        .unwrap_or(f64::NAN)
                })),
                // The usual case needs no mixture to be built.
                (None, Some(states), Some(weights))
                    if self.quantiles.is_empty() && states.each[0].circle().is_none() =>
                {
                    figures.extend(states.mixed(weights));
                }
                (None, ..) => {
                    let own = whole();
                    let figure = |of: &dyn Fn(&dyn Univariate) -> Option<f64>| {
                        own.as_deref().and_then(of).unwrap_or(f64::NAN)
                    };
                    figures.extend([figure(&|own| own.mean()), figure(&|own| own.sd())]);
                    figures.extend(
                        self.quantiles.iter().map(|p| figure(&|own| Some(own.quantile(*p)))),
                    );
                }
            }
        }
    }

    /// The distribution of the `response` in the next row, of which the columns that are not
    /// responses are `given`.
    ///
    /// # Errors
    /// If it depends on a value that is missing, or the rows so far say too little.
    pub fn distribution(
        &self,
        filter: &Filter,
        response: usize,
        given: &[f64],
    ) -> Result<Box<dyn Univariate>> {
        let (_, states) = self.responses.get(response).ok_or_else(|| {
            Error::Invalid(format!("the model has no hidden state behind a column {response}"))
        })?;
        filter.inner().next_distribution(
            response,
            given,
            states.as_ref().map(|states| &states.each[..]),
        )
    }
}
