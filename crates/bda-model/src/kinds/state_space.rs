//! Linear-Gaussian state-space models.

use std::sync::Arc;

use bda_core::report::{counted, numbered};
use bda_core::{Rows, ensure};
use bda_data::Table;
use bda_state_space::Component;
use nalgebra::DMatrix;
use rand::Rng;
use serde_json::Value;

use super::{Options, Predictive, SequenceModel};
use crate::figure::{self, Figure};
use crate::fit::OnProgress;
use crate::kalman::with_sds;
use crate::misfit::{interventions, seasonal_lag};
use crate::{
    Check, Column, Dataset, Days, Decoded, Emission, Filter, FittedModel, Hidden, NamedStateSpace,
    Result, Score, Sequences, Specification, StateSpaceOptions,
};

fn periods(components: &[Component]) -> Vec<f64> {
    components.iter().filter_map(Component::period).collect()
}

impl SequenceModel for NamedStateSpace {
    fn kind(&self) -> &'static str {
        "state-space"
    }

    fn title(&self) -> String {
        format!("state-space model with {}", counted(self.model.dimensions(), "dimension"))
    }

    fn columns(&self) -> Vec<Column> {
        self.names().columns()
    }

    fn fields(&self) -> Result<Value> {
        Ok(serde_json::to_value(self)?)
    }

    /// Those that keep its seasonals in phase.
    fn days(&self) -> Days {
        Days::for_seasons(&periods(self.model.components()))
    }

    fn score(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        self.run(data, |rows| self.model.score(rows, condition_on))
    }

    fn residuals(&self, data: &Sequences, _: &mut dyn Rng) -> Result<DMatrix<f64>> {
        self.run(data, |rows| self.model.residuals(rows))
    }

    fn complete_check(&self, check: &mut Check, data: &Sequences, _: &mut dyn Rng) -> Result<()> {
        for (name, column) in
            self.columns.iter().zip(check.values.as_slice().chunks(data.len().max(1)))
        {
            let lag = seasonal_lag(&data.ranges().map(|rows| &column[rows]).collect::<Vec<_>>());
            check.seasonal_lags.extend(lag.map(|lag| (name.clone(), lag)));
        }
        check.interventions = self.run(data, |rows| Ok(interventions(&self.model, rows)))?;
        check.seasonals = Some(periods(self.model.components()));
        Ok(())
    }

    fn decode(&self, data: &Sequences) -> Result<Decoded> {
        let model = &self.model;
        let mut names = self.estimate_names();
        let smoothed = if self.has_components() {
            self.run(data, |rows| model.decompose(rows))?
        } else {
            // The components of a level or a trend alone are its state over again.
            names.extend(with_sds(
                model.component_names().into_iter().take(model.dimensions()).collect(),
            ));
            self.run(data, |rows| model.posteriors(rows))?
        };
        let columns = names.iter().map(|name| Column::given(name, None)).collect();
        Ok(Decoded { columns, hidden: Hidden::Smoothed(smoothed) })
    }

    fn decoded_figure(
        &self,
        table: &Table,
        decoded: &Decoded,
        level: f64,
    ) -> Option<Result<Figure>> {
        let Hidden::Smoothed(smoothed) = &decoded.hidden else { return None };
        let title = format!("{}, smoothed", figure::subject(&self.names().columns()));
        Some(
            figure::smoothed_states(&self.model, table, smoothed, level)
                .map(|panels| Figure::new(title, panels)),
        )
    }

    fn predict(
        &self,
        data: &Sequences,
        steps: usize,
        future: Option<Rows>,
    ) -> Result<Vec<Predictive>> {
        let forecasts = match future {
            Some(future) => {
                ensure!(
                    future.len() >= steps,
                    "--steps is {steps}, but --future has only {} rows",
                    future.len()
                );
                self.given(future.slice(0..steps), |future| {
                    self.run(data, |rows| self.model.forecast_given(rows, future))
                })?
            }
            None => self.run(data, |rows| self.model.forecast(rows, steps))?,
        };
        let step = |each: bda_state_space::Forecast| Predictive {
            states: None,
            responses: (0..self.model.width())
                .map(|column| each.column(column).ok().map(Arc::from))
                .collect(),
            components: each.components,
        };
        Ok(forecasts.into_iter().map(step).collect())
    }

    fn component_names(&self) -> Vec<String> {
        self.model.component_names()
    }

    fn filter(&self) -> Filter {
        Filter::Kalman(self.filter())
    }

    fn filter_columns(&self) -> Vec<String> {
        self.estimate_names()
    }

    fn hidden_columns(&self) -> Vec<String> {
        numbered("state", self.model.dimensions()).collect()
    }

    fn simulate(
        &self,
        length: usize,
        future: Option<Rows>,
        mut rng: &mut dyn Rng,
    ) -> Result<Vec<DMatrix<f64>>> {
        let drawn = match future {
            Some(future) => {
                self.given(future, |future| self.model.simulate_given(future, &mut rng))?
            }
            None => self.model.simulate(length, &mut rng)?,
        };
        let given = future.map(|rows| rows.as_matrix().columns_range(self.model.width()..).into());
        Ok([drawn.states, drawn.rows].into_iter().chain(given).collect())
    }
}

impl Options for StateSpaceOptions {
    fn columns(
        &self,
        emissions: &[Emission],
        is_text: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Column>> {
        self.columns(emissions, is_text)
    }

    fn has_start(&self) -> bool {
        self.init.is_some()
    }

    fn days(&self) -> Days {
        Days::for_seasons(&periods(&self.components()))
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
