//! The distribution of rows that have yet to come.

use std::sync::Arc;

use bda_core::distribution::Mixture;
use bda_core::{Rows, Univariate};
use nalgebra::{DMatrix, DVector};

use super::Hmm;
use crate::emission::{Block, Emissions, catalogue};
use crate::error::ensure;
use crate::{Error, Result, Sequences};

/// The most steps that one forecast may have.
pub const MAX_FORECAST_STEPS: usize = 100_000;

/// A distribution that several mixtures can share.
pub(crate) type Component = Arc<dyn Univariate>;

/// What is expected of one future row.
#[derive(Debug, Clone)]
pub struct Forecast {
    /// The probability of each state.
    pub states: DVector<f64>,
    /// The distribution of each response. That of a categorical one is over the symbols' indices.
    pub responses: Vec<Mixture<Arc<dyn Univariate>>>,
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
        let (model, future) = (self.erased(), future.into());
        model.check_conditions(future)?;
        let mut components = Components::new(&model, plain_marginal(&model));
        let step = |(step, states): (usize, DVector<f64>)| {
            let each = components.at(&future.row(step).collect::<Vec<_>>())?;
            let responses = each
                .iter()
                .map(|each| mixture(states.as_slice(), each.clone()))
                .collect::<Result<_>>()?;
            Ok(Forecast { states, responses })
        };
        model
            .future_states(model.last_state(data)?, future)
            .into_iter()
            .enumerate()
            .map(step)
            .collect()
    }
}

impl Hmm {
    /// The distribution of the state at the last row, if there is one.
    pub(crate) fn last_state(&self, data: &Sequences) -> Result<Option<DVector<f64>>> {
        let Some(last) = data.len().checked_sub(1) else { return Ok(None) };
        self.check(data)?;
        let rows = data.range(data.count() - 1);
        let posteriors = self.posteriors(&data.excerpt([rows.clone()].into_iter()));
        let posteriors =
            posteriors.map_err(|error| error.relocated(|row| rows.start + row, |column| column))?;
        Ok(Some(posteriors.matrix().row(last - rows.start).transpose()))
    }

    /// The distribution of the state at each row of `future`, after a row where it was `last`.
    pub(crate) fn future_states(
        &self,
        mut last: Option<DVector<f64>>,
        future: Rows,
    ) -> Vec<DVector<f64>> {
        let predictors = future.columns(self.emissions.width()..future.width());
        let step = |row| {
            last.insert(self.chain.advance(last.as_ref(), &predictors.row(row).collect::<Vec<_>>()))
                .clone()
        };
        (0..future.len()).map(step).collect()
    }
}

pub(crate) fn require_steps(steps: usize) -> Result<()> {
    ensure!(
        steps <= MAX_FORECAST_STEPS,
        "a forecast has at most {MAX_FORECAST_STEPS} steps, not {steps}"
    );
    Ok(())
}

/// The mixture of those `components` that have any weight.
pub(crate) fn mixture(weights: &[f64], components: Vec<Component>) -> Result<Mixture<Component>> {
    let total: f64 = weights.iter().sum();
    let kept = weights.iter().zip(components).filter(|(weight, _)| **weight > 0.0);
    let (weights, components): (Vec<_>, _) =
        kept.map(|(weight, component)| (weight / total, component)).unzip();
    Ok(Mixture::new(weights, components)?)
}

/// Gives the distribution of a response from its block, its state, its index and the block's columns.
pub(crate) type Marginal<'a> =
    Box<dyn Fn(usize, usize, usize, &[f64]) -> Result<Box<dyn Univariate>> + 'a>;

pub(crate) fn plain_marginal(model: &Hmm) -> Marginal<'_> {
    Box::new(|block, state, response, row| {
        let block: &dyn Block = &*model.emissions.blocks[block];
        let missing = || {
            Error::Invalid(format!(
                "the family {} gives no distribution for this row",
                catalogue::family_name(block)
            ))
        };
        block.marginal(state, response, row).ok_or_else(missing)
    })
}

/// The distribution of each response in each state, worked out again only when its row changes.
pub(crate) struct Components<'a> {
    model: &'a Hmm,
    marginal: Marginal<'a>,
    row: Vec<f64>,
    each: Vec<Vec<Component>>,
}

impl<'a> Components<'a> {
    pub(crate) fn new(model: &'a Hmm, marginal: Marginal<'a>) -> Self {
        let each = vec![Vec::new(); model.emissions.response_columns().len()];
        Self { model, marginal, row: vec![f64::NAN; model.width()], each }
    }

    /// By response and then by state. A response has none if `row` lacks a value that it needs.
    pub(crate) fn at(&mut self, row: &[f64]) -> Result<&[Vec<Component>]> {
        let mut responses = self.each.iter_mut();
        for (index, (block, columns)) in self.model.emissions.layout().enumerate() {
            // A multinomial's responses give the number of trials that they are conditional on.
            let is_total = block.members::<bda_core::family::MultinomialCounts>().is_some();
            let given = columns.start + if is_total { 0 } else { block.responses() }..columns.end;
            for (response, each) in responses.by_ref().take(block.responses()).enumerate() {
                if each.is_empty() || row[given.clone()] != self.row[given.clone()] {
                    let lacks_one = !is_total && row[given.clone()].iter().any(|x| x.is_nan());
                    let states = 0..if lacks_one { 0 } else { block.states() };
                    let one = |state| {
                        (self.marginal)(index, state, response, &row[columns.clone()])
                            .map(Arc::from)
                    };
                    *each = states.map(one).collect::<Result<_>>()?;
                }
            }
        }
        self.row.copy_from_slice(row);
        Ok(&self.each)
    }
}
