//! Draws from any kind of model.

use bda_core::Rows;
use bda_core::report::{distinct_name, numbered};
use nalgebra::DMatrix;
use rand::Rng;

use super::{Column, Model, NamedSimulator};
use crate::error::ensure;
use crate::{Error, Result};

/// Draws sequences of one length, end to end, any number of rows at a time.
pub struct Simulator<'a> {
    model: &'a Model,
    future: Option<Rows<'a>>,
    length: usize,
    /// The place of the next row in its sequence.
    step: usize,
    /// An HMM is drawn a row at a time.
    hmm: Option<NamedSimulator<'a>>,
    row: Vec<f64>,
    /// Other models are drawn a sequence at a time, in tables that stand side by side.
    sequence: Vec<DMatrix<f64>>,
}

impl Model {
    /// The columns of a simulated row: those of the hidden state, and then the model's.
    pub fn simulated_columns(&self) -> Vec<Column> {
        let observed = self.columns();
        let taken: Vec<_> = observed.iter().map(|column| column.name.clone()).collect();
        let state = |name: &str| Column::given(&distinct_name(name, &taken), self.state_names());
        let hidden = match self {
            Self::Hmm(_) => vec![state("state")],
            Self::Markov(_) => Vec::new(),
            Self::StateSpace(named) => {
                numbered("state", named.model.dimensions()).map(|name| state(&name)).collect()
            }
        };
        [hidden, observed].concat()
    }

    /// A simulator of sequences with `length` rows. `future` is as for [`forecast`](Self::forecast),
    /// and serves each sequence.
    ///
    /// # Errors
    /// If `future` is needed and is short of rows, or one response is a predictor of another.
    pub fn simulator<'a>(
        &'a self,
        length: usize,
        future: Option<Rows<'a>>,
    ) -> Result<Simulator<'a>> {
        let row = vec![f64::NAN; self.columns().len()];
        ensure!(length > 0, "a simulated sequence needs at least one row");
        if let Some(future) = future {
            let (given, width) = (future.len(), row.len());
            ensure!(
                future.width() == width,
                "the future values must have the model's {width} columns"
            );
            ensure!(given >= length, "--length is {length}, but --future has only {given} rows");
        }
        let hmm = if let Self::Hmm(named) = self { Some(named.simulator()?) } else { None };
        Ok(Simulator { model: self, future, length, step: 0, hmm, row, sequence: Vec::new() })
    }
}

impl Simulator<'_> {
    /// Adds the next `rows` to `values`, one after another, in the [`Model::simulated_columns`].
    ///
    /// # Errors
    /// If a draw overflows, or as [`Error::Future`] if a future value is missing or invalid.
    pub fn draw(
        &mut self,
        rows: usize,
        mut rng: &mut dyn Rng,
        values: &mut Vec<f64>,
    ) -> Result<()> {
        for _ in 0..rows {
            let step = self.step;
            self.step = if step + 1 == self.length { 0 } else { step + 1 };
            match self.model {
                _ if step > 0 => {}
                Model::Hmm(_) => self.hmm.iter_mut().for_each(NamedSimulator::restart),
                Model::Markov(named) => {
                    self.sequence = vec![named.chain.simulate(self.length, &mut rng)?.rows]
                }
                Model::StateSpace(named) => {
                    let drawn = named.model.simulate(self.length, &mut rng)?;
                    self.sequence = vec![drawn.states, drawn.rows];
                }
            }
            let Some(hmm) = &mut self.hmm else {
                self.sequence.iter().for_each(|table| values.extend(table.row(step)));
                continue;
            };
            if let Some(future) = self.future {
                self.row.iter_mut().zip(future.row(step)).for_each(|(to, from)| *to = from);
            }
            let in_future = |error: Error| match error.row() {
                Some(_) => Error::Future(Box::new(error)),
                None => error,
            };
            values.push(hmm.draw(rng, &mut self.row).map_err(in_future)? as f64);
            values.extend(&self.row);
        }
        Ok(())
    }
}
