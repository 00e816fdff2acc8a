//! The distribution of rows that have yet to come.

use std::sync::Arc;

use bda_core::distribution::{Circular, Mixture};
use bda_core::ensure;
use bda_core::{Rows, Univariate};
use nalgebra::{DMatrix, DVector};

use super::Hmm;
use super::marginals::{Component, Components, plain_marginal};
use crate::emission::Emissions;
use crate::engine::Stream;
use crate::{Error, Result, Sequences};

/// The most steps that one forecast may have.
pub const MAX_FORECAST_STEPS: usize = 100_000;

/// What is expected of one future row.
#[derive(Debug, Clone)]
pub struct Forecast {
    /// The probability of each state. What they leave of 1 is that of the sequence's having ended.
    pub states: DVector<f64>,
    /// The distribution of each response, given that the row has a value of it. That of a categorical one is over the symbols' indices.
    pub responses: Vec<Mixture<Arc<dyn Univariate>>>,
}

/// The hidden states over the steps of a forecast, and the nodes of the trellis behind them.
#[doc(hidden)]
pub struct Prospect {
    /// At each step, the probability of each path of states that the emissions tell apart.
    pub paths: Vec<DVector<f64>>,
    /// The filter at the first step, on a trellis that is deep enough for all.
    first: Stream,
    /// Those that the chain reads.
    columns: DMatrix<f64>,
    reads_earlier_row: bool,
    step_length: f64,
}

impl Prospect {
    pub fn nodes(&self) -> usize {
        self.first.trellis().nodes()
    }

    pub fn path_of(&self, node: usize) -> usize {
        self.first.trellis().substate(node).path
    }

    /// For each node, where it may go at this `step`, and the probability. The first step comes from just one.
    pub fn successors(&self, step: usize) -> Vec<Vec<(usize, f64)>> {
        if step == 0 {
            let lasting = self.paths[0].sum();
            return vec![
                self.first.by_node().into_iter().map(|share| share * lasting).enumerate().collect(),
            ];
        }
        let read = self.columns.row(step - usize::from(self.reads_earlier_row)).transpose();
        self.first.trellis().successors(read.as_slice(), self.step_length)
    }
}

impl<E: Emissions> Hmm<E> {
    /// p(xₙ₊ₕ | x₁…xₙ) for h from 1 to `steps`, after the last sequence of `data`.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors), or if the model is conditional on other columns: see
    /// [`forecast_given`](Self::forecast_given).
    pub fn forecast(&self, data: &Sequences, steps: usize) -> Result<Vec<Forecast>> {
        let model = self.erased();
        model.require_unconditional("forecasting")?;
        require_steps(steps)?;
        model.forecast_given(data, &DMatrix::zeros(steps, model.width()))
    }

    /// A forecast for each row of `future`, which gives its predictors, trials and exposures. Its
    /// other columns are ignored.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors), or if `future` lacks a valid value that is needed.
    pub fn forecast_given<'a>(
        &self,
        data: &Sequences,
        future: impl Into<Rows<'a>>,
    ) -> Result<Vec<Forecast>> {
        self.forecast_every(1.0, data, future)
    }

    /// As [`forecast_given`](Self::forecast_given), for rows that come `step_length` apart: so many
    /// steps, or so long in continuous time.
    ///
    /// # Errors
    /// As [`forecast_given`](Self::forecast_given), or if no such time can pass.
    #[doc(hidden)]
    pub fn forecast_every<'a>(
        &self,
        step_length: f64,
        data: &Sequences,
        future: impl Into<Rows<'a>>,
    ) -> Result<Vec<Forecast>> {
        let model = self.erased();
        let future = future.into();
        model.check_conditions(future)?;
        let emissions = model.path_emissions()?;
        let mut components = Components::new(&emissions, plain_marginal(&emissions));
        let step = |(step, states): (usize, DVector<f64>)| {
            let each = components.at(&future.row(step).collect::<Vec<_>>())?;
            let mixed = |(response, each): (usize, &Vec<Component>)| {
                mixture(&emissions.showing(response, states.as_slice()), each.clone())
            };
            let responses = each.iter().enumerate().map(mixed).collect::<Result<_>>()?;
            Ok(Forecast { states: model.collapsed(states), responses })
        };
        model.prospect(data, future, step_length)?.paths.into_iter().enumerate().map(step).collect()
    }
}

impl Hmm {
    /// The filter at the end of the last sequence.
    fn last_state(&self, data: &Sequences) -> Result<Stream> {
        let Some(rows) = data.ranges().last() else { return Ok(Stream::new(self)) };
        self.check(data)?;
        let (own, last) =
            (data.sequence(data.count() - 1), data.rows().slice(rows.end - 1..rows.end));
        (self.chain.check_row(last, 1.0, rows.len() - 1).and_then(|()| self.engine(&own).stream()))
            .map_err(|error| error.relocated(|row| rows.start + row, |column| column))
    }

    /// The hidden states at each row of `future`, after the last sequence of `data`.
    #[doc(hidden)]
    pub fn prospect(&self, data: &Sequences, future: Rows, step_length: f64) -> Result<Prospect> {
        self.require_step_length(step_length)?;
        let columns = future.columns(self.emissions.width()..future.width());
        let matrix = self.chain.continuous_step(step_length).filter(|_| self.paths() == 1);
        let mut stream = self.last_state(data)?;
        let mut first = stream.clone();
        let mut lasting = 1.0;
        let mut paths: Vec<DVector<f64>> = Vec::with_capacity(future.len());
        for row in 0..future.len() {
            if let Some((matrix, last)) = matrix.as_ref().zip(paths.last()) {
                paths.push(matrix.tr_mul(last));
                continue;
            }
            let ln_going_on =
                stream.advance(self, &columns.row(row).collect::<Vec<_>>(), step_length);
            if self.chain.models_lengths() {
                let ended = |_| {
                    Error::Invalid(format!(
                        "the sequence is sure to end before step {} of the forecast",
                        row + 1
                    ))
                };
                lasting = (lasting * ln_going_on.map_err(ended)?.exp()).max(1e-300);
            } else {
                ln_going_on?;
            }
            paths.push(DVector::from_vec(stream.by_path()) * lasting);
            if row == 0 {
                first = stream.clone();
            }
        }
        let reads_earlier_row = self.chain.reads_earlier_row();
        let columns = columns.as_matrix().into_owned();
        Ok(Prospect {
            paths,
            first: first.carried_to(stream),
            columns,
            reads_earlier_row,
            step_length,
        })
    }

    pub(super) fn require_step_length(&self, length: f64) -> Result<()> {
        ensure!(
            length > 0.0 && self.chain.require_step(length, 0).is_ok(),
            "the length of a step is {length}, but must be above 0, and a whole number unless time is continuous"
        );
        Ok(())
    }
}

#[doc(hidden)]
pub fn require_steps(steps: usize) -> Result<()> {
    ensure!(
        steps <= MAX_FORECAST_STEPS,
        "a forecast has at most {MAX_FORECAST_STEPS} steps, not {steps}"
    );
    Ok(())
}

/// The mixture of those `components` that have any weight. Angles are put on one turn of the
/// circle, about their mean direction.
#[doc(hidden)]
pub fn mixture(weights: &[f64], components: Vec<Component>) -> Result<Mixture<Component>> {
    let total: f64 = weights.iter().sum();
    ensure!(total != 0.0, "no state that the row can be in shows the column");
    let kept = weights.iter().zip(components).filter(|(weight, _)| **weight > 0.0);
    let (weights, components): (Vec<_>, _) =
        kept.map(|(weight, component)| (weight / total, component)).unzip();
    let mixture = Mixture::new(weights, components)?;
    match mixture.circle() {
        Some(_) => Ok(Mixture::new([1.0], vec![Arc::new(Circular::new(mixture)?) as Component])?),
        None => Ok(mixture),
    }
}
