//! Markov chains of counts.

use std::sync::Arc;

use bda_core::report::counted;
use bda_core::{Rows, usage};
use bda_hmm::markov::{self, MarkovChain};
use nalgebra::DMatrix;
use rand::Rng;
use serde::Serialize;
use serde_json::Value;

use super::{Options, Predictive, RowFilter, SequenceModel, require_no_label};
use crate::fit::OnProgress;
use crate::holes::Crossing;
use crate::specification::plain_columns;
use crate::{
    Column, Dataset, Emission, Filter, FittedModel, MarkovOptions, Result, Score, Sequences,
    Specification, TimeScale,
};

/// A Markov chain over the symbols of one column.
#[derive(Debug, Clone, Serialize)]
pub struct NamedMarkov {
    /// The column's name.
    pub column: String,
    /// The name of each of the chain's symbols.
    pub symbols: Vec<String>,
    /// The chain.
    #[serde(flatten)]
    pub chain: MarkovChain,
}

impl SequenceModel for NamedMarkov {
    fn kind(&self) -> &'static str {
        "markov"
    }

    fn title(&self) -> String {
        format!(
            "Markov chain of order {} on {}",
            self.chain.order(),
            counted(self.symbols.len(), "symbol")
        )
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::response(&self.column, Some(self.symbols.clone()))]
    }

    fn fields(&self) -> Result<Value> {
        Ok(serde_json::to_value(self)?)
    }

    fn score(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        self.chain.score(data, condition_on)
    }

    fn residuals(&self, data: &Sequences, mut rng: &mut dyn Rng) -> Result<DMatrix<f64>> {
        self.chain.residuals(data, &mut rng)
    }

    fn predict(&self, data: &Sequences, steps: usize, _: Option<Rows>) -> Result<Vec<Predictive>> {
        let step = |symbols| Predictive {
            responses: vec![Some(Arc::new(symbols) as _)],
            ..Predictive::default()
        };
        Ok(self.chain.forecast(data, steps)?.into_iter().map(step).collect())
    }

    fn filter(&self) -> Filter {
        Filter::Markov(self.chain.filter())
    }

    fn filter_columns(&self) -> Vec<String> {
        self.symbols.iter().map(|symbol| format!("next_{symbol}")).collect()
    }

    /// Its filter says all that there is to say already.
    fn foretold(&self) -> Vec<Column> {
        Vec::new()
    }

    fn simulate(
        &self,
        length: usize,
        _: Option<Rows>,
        mut rng: &mut dyn Rng,
    ) -> Result<Vec<DMatrix<f64>>> {
        Ok(vec![self.chain.simulate(length, &mut rng)?.rows])
    }
}

impl RowFilter for markov::Filter {
    fn update(&mut self, elapsed: f64, row: &[f64], label: Option<u32>) -> Result<f64> {
        require_no_label(label)?;
        self.update_after(elapsed, row)
    }

    fn restart(&mut self) {
        self.restart();
    }

    fn add_state(&self, results: &mut Vec<f64>) -> Result<()> {
        results.extend(&self.next_probabilities()?);
        Ok(())
    }
}

impl Options for MarkovOptions {
    fn columns(
        &self,
        emissions: &[Emission],
        is_text: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Column>> {
        usage!(emissions.len() == 1, "a Markov chain describes one --column");
        let columns = plain_columns(emissions, "categorical", Some(Vec::new()))?;
        usage!(columns.len() == 1, "a Markov chain describes one --column");
        Ok(self.schema(&columns[0], &|name| is_text(name).then(Vec::new))?.columns())
    }

    fn terms(&self) -> Vec<String> {
        self.transition_predictors.clone()
    }

    fn crossing(&self, _: &[Emission]) -> Crossing {
        if self.timing.continuous {
            Crossing::None(TimeScale::Continuous)
        } else {
            Crossing::Direct { lags: 0 }
        }
    }

    fn imputes_holes(&self) -> bool {
        self.is_by_likelihood()
    }

    fn fit(
        &self,
        specification: &Specification,
        data: &Dataset,
        rows: &Sequences,
        on_progress: OnProgress,
    ) -> Result<FittedModel> {
        match self.is_by_likelihood() {
            true => self.fit_by_likelihood(specification, data, rows, on_progress),
            false => self.fit_by_counts(specification, data, rows),
        }
    }
}
