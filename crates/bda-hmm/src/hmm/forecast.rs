//! The distribution of rows that have yet to come.

use std::sync::Arc;

use bda_core::distribution::{Circular, Mixture};
use bda_core::{Rows, Univariate};
use nalgebra::{DMatrix, DVector};

use super::Hmm;
use super::marginals::{Component, Components, plain_marginal};
use crate::emission::Emissions;
use crate::error::ensure;
use crate::{Result, Sequences};

/// The most steps that one forecast may have.
pub const MAX_FORECAST_STEPS: usize = 100_000;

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
        let own = data.sequence(data.count() - 1);
        let (tally, table) = self.engine(&own).smoothed_table(last - rows.start);
        tally
            .possible()
            .map_err(|error| error.relocated(|row| rows.start + row, |column| column))?;
        Ok(Some(DVector::from_column_slice(table.row(0))))
    }

    /// The distribution of the state at each row of `future`, after a row where it was `last`.
    pub(crate) fn future_states(
        &self,
        mut last: Option<DVector<f64>>,
        future: Rows,
    ) -> Vec<DVector<f64>> {
        let predictors = future.columns(self.emissions.width()..future.width());
        let step = |row| {
            last.insert(self.chain.advance(
                last.as_ref().map(DVector::as_slice),
                &predictors.row(row).collect::<Vec<_>>(),
            ))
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

/// The mixture of those `components` that have any weight. Angles are put on one turn of the
/// circle, about their mean direction.
pub(crate) fn mixture(weights: &[f64], components: Vec<Component>) -> Result<Mixture<Component>> {
    let total: f64 = weights.iter().sum();
    let kept = weights.iter().zip(components).filter(|(weight, _)| **weight > 0.0);
    let (weights, components): (Vec<_>, _) =
        kept.map(|(weight, component)| (weight / total, component)).unzip();
    let mixture = Mixture::new(weights, components)?;
    match mixture.circle() {
        Some(_) => Ok(Mixture::new([1.0], vec![Arc::new(Circular::new(mixture)?) as Component])?),
        None => Ok(mixture),
    }
}
