//! Ancestral sampling of states and rows.

use bda_core::Rows;
use bda_core::distribution::Categorical;
use nalgebra::DMatrix;
use rand::{Rng, RngExt};

use super::Hmm;
use crate::Result;
use crate::emission::Emissions;
use crate::error::ensure;

/// One simulated sequence.
#[derive(Debug, Clone, PartialEq)]
pub struct Simulation {
    /// The state at each row, from 0.
    pub states: Vec<u32>,
    /// The rows, in the columns that the model takes.
    pub rows: DMatrix<f64>,
}

impl<E: Emissions> Hmm<E> {
    /// Draws a sequence of states, and a row from each.
    ///
    /// # Errors
    /// If the model is conditional on other columns: see [`simulate_given`](Self::simulate_given).
    pub fn simulate(&self, length: usize, rng: &mut impl Rng) -> Result<Simulation> {
        let model = self.erased();
        let width = model.width();
        model.require_unconditional("simulating")?;
        ensure!(
            length.saturating_mul(width) <= 1 << 31,
            "{length} rows are too many to hold at once"
        );
        model.fill_in(DMatrix::zeros(length, width), rng)
    }

    /// Draws a sequence whose predictors, trials and exposures are those of `rows`. Its other
    /// columns are replaced.
    ///
    /// # Errors
    /// If `rows` has the wrong columns, or lacks a valid value that the model is conditional on.
    pub fn simulate_given<'a>(
        &self,
        rows: impl Into<Rows<'a>>,
        rng: &mut impl Rng,
    ) -> Result<Simulation> {
        let (model, rows) = (self.erased(), rows.into());
        model.check_conditions(rows)?;
        model.fill_in(rows.as_matrix().into_owned(), rng)
    }
}

impl Hmm {
    pub(crate) fn require_unconditional(&self, task: &str) -> Result<()> {
        let is_alone = self.emissions.response_columns().len() == self.width();
        ensure!(
            is_alone,
            "the model is conditional on other columns, so {task} needs their values"
        );
        Ok(())
    }

    /// Requires a valid value in every column that is not a response.
    pub(crate) fn check_conditions(&self, rows: Rows) -> Result<()> {
        let (mut blanked, responses) =
            (rows.as_matrix().into_owned(), self.emissions.response_columns());
        for (column, mut values) in blanked.column_iter_mut().enumerate() {
            if responses.contains(&column) {
                values.fill(f64::NAN);
            } else if let Some(row) = values.iter().position(|value| value.is_nan()) {
                let expected = "present, since the model is conditional on it";
                return Err(
                    bda_core::Error::Value { row, column, value: f64::NAN, expected }.into()
                );
            }
        }
        self.check(&crate::Sequences::new(&blanked))
    }

    fn fill_in(&self, mut rows: DMatrix<f64>, rng: &mut dyn Rng) -> Result<Simulation> {
        let (mut sampler, mut row) = (Sampler::new(self)?, vec![0.0; rows.ncols()]);
        let states = rows.row_iter_mut().map(|mut place| {
            row.iter_mut().zip(place.iter()).for_each(|(value, given)| *value = *given);
            let state = sampler.next_state(rng, &row)?;
            sampler.emit(rng, &mut row);
            place.copy_from_slice(&row);
            Ok(state as u32)
        });
        Ok(Simulation { states: states.collect::<Result<_>>()?, rows })
    }
}

/// Draws one row after another.
pub(crate) struct Sampler<'a> {
    model: &'a Hmm,
    /// The distribution of the state after each state, and then of the first.
    next: Vec<Categorical>,
    state: usize,
}

impl<'a> Sampler<'a> {
    pub(crate) fn new(model: &'a Hmm) -> Result<Self> {
        let by_row = model.transitions().transpose();
        let rows =
            by_row.as_slice().chunks_exact(model.states()).chain([model.initial().as_slice()]);
        let next = rows.map(Categorical::from_weights).collect::<Result<_, _>>()?;
        Ok(Self { model, next, state: model.states() })
    }

    /// Begins a new sequence.
    pub(crate) fn restart(&mut self) {
        self.state = self.model.states();
    }

    /// Draws the state of `row`, of which it reads only the predictors of the transitions.
    pub(crate) fn next_state(&mut self, rng: &mut dyn Rng, row: &[f64]) -> Result<usize> {
        let Hmm { chain, emissions } = self.model;
        self.state = if !chain.varies() || self.state == chain.states() {
            rng.sample(&self.next[self.state])
        } else {
            let moves = chain.transitions_at(&row[emissions.width()..]).row(self.state).transpose();
            rng.sample(&Categorical::from_weights(moves.as_slice())?)
        };
        Ok(self.state)
    }

    /// Fills in the responses of `row`, from the state last drawn.
    pub(crate) fn emit(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        self.model
            .emissions
            .layout()
            .for_each(|(block, columns)| block.draw(self.state, rng, &mut row[columns]));
    }
}
