//! Forecasts of named columns, with lags and with the parameters' uncertainty.

use bda_core::Rows;
use bda_core::distribution::Mixture;
use bda_core::ensure;
use bda_hmm::internal::{Component, Components, Marginal, mixture, plain_marginal, require_steps};
use bda_hmm::{Forecast, Hmm};
use nalgebra::{DMatrix, DVector};

use super::autoregression::Autoregression;
use super::hmm::{NamedHmm, Uncertainty};
use crate::design::History;
use crate::{Error, Result, Sequences};

/// The most components that a forecast may hold, over all its steps and responses.
const MAX_COMPONENTS: usize = 20_000_000;

/// One step's weights and components for each response, which the draws add to in turn.
#[derive(Clone)]
struct Pool {
    states: DVector<f64>,
    responses: Vec<(Vec<f64>, Vec<Component>)>,
}

/// The probability of each state, and the distribution of each response.
type Step = (DVector<f64>, Vec<Result<Mixture<Component>>>);

impl NamedHmm {
    /// The distribution of each of the next `steps` rows, after the last sequence of `data`.
    ///
    /// `future` has the model's columns, of which only those that are not responses are read; it is
    /// needed if there are any. A model from variational Bayes predicts with its emissions' posterior
    /// predictive, and one from Gibbs sampling averages over its draws.
    ///
    /// # Errors
    /// As [`Hmm::posteriors`], or if a needed value is missing. [`Error::Future`] points into `future`.
    pub fn forecast(
        &self,
        data: &Sequences,
        steps: usize,
        future: Option<Rows>,
    ) -> Result<Vec<Forecast>> {
        let whole = |(states, responses): Step| {
            Ok(Forecast { states, responses: responses.into_iter().collect::<Result<_>>()? })
        };
        self.forecast_steps(data, steps, future)?.into_iter().map(whole).collect()
    }

    /// The same, in which a response fails alone if no state that is then possible shows it.
    pub(crate) fn forecast_steps(
        &self,
        data: &Sequences,
        steps: usize,
        future: Option<Rows>,
    ) -> Result<Vec<Step>> {
        require_steps(steps)?;
        self.require_outside_predictors()?;
        let models = if let Uncertainty::Draws(draws) = &self.uncertainty {
            &draws[..]
        } else {
            std::slice::from_ref(&self.hmm)
        };
        let responses = self.hmm.emissions().response_columns().len();
        let paths = self.hmm.states() * self.hmm.paths();
        Error::require_few_steps(
            steps,
            MAX_COMPONENTS / (models.len() * paths * responses).max(1),
        )?;
        let future = self.future_rows(data, steps, future)?;
        let mut pools = vec![
            Pool {
                states: DVector::zeros(self.hmm.states()),
                responses: vec![Default::default(); responses]
            };
            steps
        ];
        self.design.run(data, |design| {
            models.iter().try_for_each(|model| {
                self.add_forecast(model, design, (&future).into(), models.len(), &mut pools)
            })
        })?;
        let finish = |Pool { states, responses }: Pool| {
            let responses = responses
                .into_iter()
                .map(|(weights, components): (Vec<_>, _)| mixture(&weights, components));
            (states / models.len() as f64, responses.collect())
        };
        Ok(pools.into_iter().map(finish).collect())
    }

    /// The model's own columns at each step. A lag that is still to come is the last value that was seen.
    fn future_rows(
        &self,
        data: &Sequences,
        steps: usize,
        future: Option<Rows>,
    ) -> Result<DMatrix<f64>> {
        let (design, columns) = (&self.design, self.schema.columns());
        design.require_width(data.rows().width())?;
        let needed: Vec<_> = columns
            .iter()
            .filter(|column| !column.is_response)
            .map(|column| column.name.as_str())
            .collect();
        let future = future.filter(|_| !needed.is_empty());
        ensure!(
            needed.is_empty() || future.is_some(),
            "the forecast needs the future values of {}",
            needed.join(", ")
        );
        if let Some(future) = future {
            design.require_width(future.width())?;
            ensure!(
                future.len() >= steps,
                "the forecast has {steps} steps, but future values are given for only {}",
                future.len()
            );
        }

        let mut history = History::default();
        let last = data.ranges().last().unwrap_or(0..0);
        ensure!(
            last.len() > design.lags || design.lags == 0,
            "the last sequence is too short to forecast from, with {} lags",
            design.lags
        );
        (last.end - design.lags..last.end).for_each(|row| {
            design.remember(&data.rows().row(row).collect::<Vec<_>>(), &mut history)
        });
        let lagged = self.schema.emissions().iter().flat_map(|emission| {
            let predictors = emission.given_columns().into_iter().filter(|_| emission.centred);
            emission.columns.iter().cloned().chain(predictors).map(move |name| (emission, name))
        });
        for (emission, name) in lagged {
            let column = columns.iter().position(|column| column.name == name).unwrap_or(0);
            if let Some(lag) =
                history.0.iter().take(emission.lags).position(|row| row[column].is_nan())
            {
                let (row, expected) =
                    (last.end - 1 - lag, "present, since the forecast is a regression on it");
                return Err(
                    bda_core::Error::Value { row, column, value: f64::NAN, expected }.into()
                );
            }
        }

        let (mut rows, mut row) = (DMatrix::zeros(steps, self.hmm.width()), Vec::new());
        for (step, mut place) in rows.row_iter_mut().enumerate() {
            let given = |(index, column): (usize, &crate::Column)| {
                future
                    .filter(|_| !column.is_response)
                    .map_or(f64::NAN, |future| future.column(index)[step])
            };
            let mut named = Vec::from_iter(columns.iter().enumerate().map(given));
            design.fill(&named, &history, &mut row);
            place.copy_from_slice(&row);
            for (value, last) in named.iter_mut().zip(history.0.front().into_iter().flatten()) {
                *value = if value.is_nan() { *last } else { *value };
            }
            design.remember(&named, &mut history);
        }
        self.hmm
            .check_conditions((&rows).into())
            .map_err(|error| Error::Future(Box::new(design.locate(error, |row| row))))?;
        Ok(rows)
    }

    /// Adds the forecast of `model`, one of `models`, to each step's pool.
    fn add_forecast(
        &self,
        model: &Hmm,
        data: &Sequences,
        future: Rows,
        models: usize,
        pools: &mut [Pool],
    ) -> Result<()> {
        let prospect = model.prospect(data, future, self.step_length)?;
        let emissions = model.path_emissions()?;
        let marginal: Marginal = match &self.uncertainty {
            Uncertainty::Beliefs(beliefs) => Box::new(|block, state, response, row| {
                beliefs[block].predictive(state, response, row)
            }),
            _ => plain_marginal(&emissions),
        };
        let mut components = Components::new(&emissions, marginal);
        let mut lagged = Autoregression::all(&emissions, &self.schema, &prospect, future, models);
        Error::require_few_steps(
            pools.len(),
            MAX_COMPONENTS / (models * prospect.nodes() * lagged.len()).max(1),
        )?;
        for (step, (states, pool)) in prospect.paths.iter().zip(pools).enumerate() {
            let row: Vec<_> = future.row(step).collect();
            if !lagged.is_empty() {
                let successors = prospect.successors(step);
                lagged.iter_mut().for_each(|block| block.advance(&successors, &row));
            }
            for (response, (each, (weights, pooled))) in
                components.at(&row)?.iter().zip(&mut pool.responses).enumerate()
            {
                match lagged.iter().find(|block| block.responses.contains(&response)) {
                    Some(block) => block.add_components(response, weights, pooled)?,
                    None => {
                        weights.extend(&*emissions.showing(response, states.as_slice()));
                        pooled.extend_from_slice(each);
                    }
                }
            }
            pool.states += model.collapsed(states.clone());
        }
        Ok(())
    }
}
