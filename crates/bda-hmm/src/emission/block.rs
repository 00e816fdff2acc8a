//! One family's states over some columns, with the family's type hidden.

use std::any::Any;
use std::sync::Arc;

use bda_core::family::{Constraints, Domain, Parameter};
use bda_core::{Family, LogDensity, Result, Rows, Statistic, Univariate};
use rand::Rng;

/// The methods of [`Family`], for all states at once. `Vec<F>` is its only implementation.
#[doc(hidden)]
pub trait Block: Any + Send + Sync {
    fn states(&self) -> usize;
    fn type_name(&self) -> &'static str;
    fn density(&self, state: usize) -> &dyn LogDensity;
    fn write_ln_densities(&self, rows: Rows, out: &mut [f64]);
    fn empty_statistics(&self) -> Box<dyn Statistics>;
    fn accumulate(&self, statistics: &mut dyn Statistics, rows: Rows, weights: Rows);
    fn maximize(
        &self,
        statistics: &dyn Statistics,
        constraints: &Constraints,
    ) -> Result<Arc<dyn Block>>;
    /// The derivative by each value, state by state, if the family gives it.
    fn gradient(&self, statistics: &dyn Statistics) -> Option<Vec<f64>>;
    fn marginal_reads_responses(&self) -> bool;
    fn parameters(&self, state: usize) -> Vec<Parameter>;
    /// The block with the leading `values`, which are then taken off.
    fn with_values(&self, values: &mut &[f64]) -> Result<Arc<dyn Block>>;
    fn draw(&self, state: usize, rng: &mut dyn Rng, row: &mut [f64]);
    fn marginal(&self, state: usize, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>>;
    fn spread(&self, state: usize, constraints: &Constraints) -> Option<f64>;
    /// The block whose state k is a copy of this one's state `states[k]`.
    fn select(&self, states: &[usize]) -> Arc<dyn Block>;
    /// One state with no memory, which emits as the first of a `path` of states does after the others.
    fn given_path(&self, path: &[usize]) -> Option<Arc<dyn Block>>;
    /// Its states, and then those of `others` of the same family.
    fn followed_by(&self, others: &mut dyn Iterator<Item = &dyn Block>) -> Arc<dyn Block>;
}

impl std::fmt::Debug for dyn Block {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_list()
            .entries((0..self.states()).map(|state| self.parameters(state)))
            .finish()
    }
}

impl dyn Block {
    pub(crate) fn width(&self) -> usize {
        self.density(0).width()
    }

    #[doc(hidden)]
    pub fn responses(&self) -> usize {
        self.density(0).responses()
    }

    /// The number of columns after the responses that have coefficients.
    pub(crate) fn predictors(&self) -> usize {
        let parameters = self.parameters(0);
        let size = |name: &str| {
            parameters.iter().find(|each| each.name.ends_with(name)).map(|each| each.values.len())
        };
        size("coefficients").unwrap_or(0) / size("intercept").unwrap_or(1).max(1)
    }

    /// Whether a `row` of its own columns adds to the likelihood: it has a response, and all that
    /// the responses are conditional on.
    pub(crate) fn counts(&self, rows: Rows, row: usize) -> bool {
        let mut present = rows.row(row).map(|value| !value.is_nan());
        present.by_ref().take(self.responses()).filter(|&present| present).count() > 0
            && present.all(|present| present)
    }

    /// A state's numbers of columns and of responses, and the size of each of its parameters.
    #[doc(hidden)]
    pub fn shape(&self, state: usize) -> (usize, usize, Vec<usize>) {
        let sizes = self.parameters(state).iter().map(|each| each.values.len()).collect();
        (self.density(state).width(), self.density(state).responses(), sizes)
    }

    /// Whether its likelihood grows without limit as a state narrows onto equal values.
    pub(crate) fn can_collapse(&self) -> bool {
        self.spread(0, &Constraints::default()).is_some()
    }

    /// The number of symbols, if the response is one.
    pub(crate) fn symbols(&self) -> Option<usize> {
        let first = self.parameters(0).into_iter().next().filter(|_| self.responses() == 1)?;
        match first.domain {
            Domain::Simplex if first.name == "probabilities" => Some(first.values.len()),
            // Several log-odds against the first symbol.
            Domain::Real { .. } if first.name == "intercept" && first.values.len() > 1 => {
                Some(first.values.len() + 1)
            }
            _ => None,
        }
    }

    /// The states, if they are of the family `F`.
    #[doc(hidden)]
    pub fn members<F: Family>(&self) -> Option<&[F]> {
        (self as &dyn Any).downcast_ref::<Vec<F>>().map(Vec::as_slice)
    }
}

/// The statistic of each state of a [`Block`].
#[doc(hidden)]
pub trait Statistics: Any + Send + Sync {
    fn merge(&mut self, other: &dyn Statistics);
    fn select(&self, state: usize) -> Box<dyn Statistics>;
    fn followed_by(&self, others: &mut dyn Iterator<Item = &dyn Statistics>)
    -> Box<dyn Statistics>;
}

const OWN_STATISTICS: &str = "statistics go back only to the kind of block that made them";

impl dyn Statistics {
    pub(crate) fn of<S: Statistic>(&self) -> &[S] {
        (self as &dyn Any).downcast_ref::<Vec<S>>().expect(OWN_STATISTICS)
    }
}

impl<S: Statistic> Statistics for Vec<S> {
    fn merge(&mut self, other: &dyn Statistics) {
        self.iter_mut().zip(other.of::<S>()).for_each(|(sum, part)| sum.merge(part));
    }

    fn select(&self, state: usize) -> Box<dyn Statistics> {
        Box::new(vec![self[state].clone()])
    }

    fn followed_by(
        &self,
        others: &mut dyn Iterator<Item = &dyn Statistics>,
    ) -> Box<dyn Statistics> {
        let mut all = self.clone();
        others.for_each(|other| all.extend_from_slice(other.of()));
        Box::new(all)
    }
}

impl<F: Family> Block for Vec<F> {
    fn states(&self) -> usize {
        self.len()
    }

    fn type_name(&self) -> &'static str {
        std::any::type_name::<F>()
    }

    fn density(&self, state: usize) -> &dyn LogDensity {
        &self[state]
    }

    fn write_ln_densities(&self, rows: Rows, out: &mut [f64]) {
        F::write_state_ln_densities(self, rows, out);
    }

    fn empty_statistics(&self) -> Box<dyn Statistics> {
        Box::new(self.iter().map(F::empty_statistic).collect::<Vec<_>>())
    }

    fn accumulate(&self, statistics: &mut dyn Statistics, rows: Rows, weights: Rows) {
        let statistics = (statistics as &mut dyn Any).downcast_mut::<Vec<F::Statistic>>();
        F::accumulate_states(self, statistics.expect(OWN_STATISTICS), rows, weights);
    }

    fn maximize(
        &self,
        statistics: &dyn Statistics,
        constraints: &Constraints,
    ) -> Result<Arc<dyn Block>> {
        Ok(Arc::new(F::maximize_states(self, statistics.of(), constraints)?))
    }

    fn gradient(&self, statistics: &dyn Statistics) -> Option<Vec<f64>> {
        F::gradient_of_states(self, statistics.of())
    }

    fn marginal_reads_responses(&self) -> bool {
        self[0].marginal_reads_responses()
    }

    fn parameters(&self, state: usize) -> Vec<Parameter> {
        self[state].parameters()
    }

    fn with_values(&self, values: &mut &[f64]) -> Result<Arc<dyn Block>> {
        let rebuilt = self.iter().map(|state| {
            let count = state.parameters().iter().map(|parameter| parameter.values.len()).sum();
            state.with_parameters(values.split_off(..count).unwrap_or_default())
        });
        Ok(Arc::new(rebuilt.collect::<Result<Vec<_>, _>>()?))
    }

    fn draw(&self, state: usize, rng: &mut dyn Rng, row: &mut [f64]) {
        self[state].draw_row(rng, row);
    }

    fn marginal(&self, state: usize, response: usize, row: &[f64]) -> Option<Box<dyn Univariate>> {
        self[state].marginal(response, row)
    }

    fn spread(&self, state: usize, constraints: &Constraints) -> Option<f64> {
        self[state].spread(constraints)
    }

    fn select(&self, states: &[usize]) -> Arc<dyn Block> {
        Arc::new(states.iter().map(|&state| self[state].clone()).collect::<Vec<_>>())
    }

    fn given_path(&self, path: &[usize]) -> Option<Arc<dyn Block>> {
        if self[0].memory() == 0 {
            return Some(self.select(&path[..1]));
        }
        Some(Arc::new(vec![F::along_path(&Vec::from_iter(
            path.iter().map(|&state| &self[state]),
        ))?]))
    }

    fn followed_by(&self, others: &mut dyn Iterator<Item = &dyn Block>) -> Arc<dyn Block> {
        let mut all = self.clone();
        others.for_each(|other| all.extend_from_slice(other.members().unwrap_or_default()));
        Arc::new(all)
    }
}
