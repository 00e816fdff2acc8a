//! The forecast of any kind of model, in one shape.

use anyhow::Result;
use bda_core::{Rows, Summary, Univariate};
use bda_hmm::Sequences;
use bda_hmm::model::Model;
use rayon::prelude::*;
use serde::Serialize;

use crate::output::ByName;
use crate::series::{Applied, Future, Series};

#[derive(Serialize)]
pub(super) struct Findings<'a> {
    n_rows: usize,
    n_missing: usize,
    pub(super) steps: Vec<Step<'a>>,
}

#[derive(Serialize)]
pub(super) struct Step<'a> {
    /// How far ahead, from 1.
    pub(super) step: usize,
    /// The probability of each state, if the model has states.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) states: Option<Vec<f64>>,
    pub(super) columns: ByName<'a, Outlook<'a>>,
}

/// What is expected of one column at one step.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Outlook<'a> {
    Number {
        #[serde(flatten)]
        summary: Summary,
        #[serde(skip)]
        distribution: Box<dyn Univariate>,
    },
    Symbol {
        probabilities: ByName<'a, f64>,
    },
}

impl<'a> Outlook<'a> {
    fn new(
        distribution: Box<dyn Univariate>,
        symbols: Option<&'a [String]>,
        level: f64,
    ) -> Result<Self> {
        Ok(match symbols {
            Some(symbols) => {
                let probabilities = (0..symbols.len()).map(|index| distribution.pdf(index as f64));
                Self::Symbol { probabilities: ByName::new(symbols, probabilities) }
            }
            None => Self::Number { summary: Summary::new(&distribution, level)?, distribution },
        })
    }

    /// The probability of each symbol; none for a number.
    pub(super) fn probabilities(&self) -> Vec<f64> {
        match self {
            Self::Symbol { probabilities } => {
                probabilities.0.iter().map(|(_, each)| *each).collect()
            }
            Self::Number { .. } => Vec::new(),
        }
    }
}

/// The probabilities of any states, and the distribution of each response.
type Predictive = (Option<Vec<f64>>, Vec<Box<dyn Univariate>>);

impl<'a> Findings<'a> {
    pub(super) fn new(
        applied: &'a Applied,
        series: &'a Series,
        steps: usize,
        future: Option<&Future>,
        level: f64,
    ) -> Result<Self> {
        let given = future.map(|future| Rows::from(&future.rows));
        let predicted =
            series.run(|data| match (predict(&applied.model, data, steps, given), future) {
                (Err(bda_hmm::Error::Future(error)), Some(future)) => {
                    Ok(Err(future.locate(*error)))
                }
                (result, _) => result.map(Ok),
            })??;
        let table = &series.table;
        let summarise = |(index, (states, responses)): (usize, Predictive)| {
            let outlook = |(column, each)| Outlook::new(each, table.symbols(column), level);
            let outlooks: Vec<_> =
                responses.into_iter().enumerate().map(outlook).collect::<Result<_>>()?;
            Ok(Step { step: index + 1, states, columns: ByName::new(&applied.responses, outlooks) })
        };
        let steps = predicted
            .into_par_iter()
            .enumerate()
            .with_min_len(16)
            .map(summarise)
            .collect::<Result<_>>()?;
        Ok(Self { n_rows: table.len(), n_missing: table.missing(), steps })
    }
}

fn predict(
    model: &Model,
    data: &Sequences,
    steps: usize,
    future: Option<Rows>,
) -> bda_hmm::Result<Vec<Predictive>> {
    fn boxed(each: impl Univariate + 'static) -> Box<dyn Univariate> {
        Box::new(each)
    }
    match model {
        Model::Hmm(named) => {
            let step = |each: bda_hmm::Forecast| {
                (
                    Some(each.states.as_slice().to_vec()),
                    each.responses.into_iter().map(boxed).collect(),
                )
            };
            Ok(named.forecast(data, steps, future)?.into_iter().map(step).collect())
        }
        Model::Markov(named) => {
            let forecasts = named.chain.forecast(data, steps)?;
            Ok(forecasts.into_iter().map(|each| (None, vec![boxed(each)])).collect())
        }
        Model::StateSpace(named) => {
            let step = |each: &bda_hmm::state_space::Forecast| {
                Ok((
                    None,
                    (0..named.model.width())
                        .map(|column| each.column(column))
                        .collect::<bda_hmm::Result<_>>()?,
                ))
            };
            named.model.forecast(data, steps)?.iter().map(step).collect()
        }
    }
}
