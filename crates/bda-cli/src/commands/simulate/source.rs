//! Simulated rows from any kind of model, a few at a time.

use std::ops::Range;

use anyhow::Result;
use bda_core::SeededRng;
use bda_core::nalgebra::DMatrix;
use bda_hmm::model::{Column, Model, Simulator};

use crate::output::{distinct_name, numbered};
use crate::series::{Future, state_names};

/// The columns of a simulated row: those of the hidden state, and then the model's.
pub(super) fn columns(model: &Model) -> Vec<Column> {
    let observed = model.columns();
    let taken: Vec<_> = observed.iter().map(|column| column.name.clone()).collect();
    let state = |name: &str, symbols| Column {
        name: distinct_name(name, &taken),
        symbols,
        is_response: false,
    };
    let hidden = match model {
        Model::Hmm(named) => vec![state("state", Some(state_names(named)))],
        Model::Markov(_) => Vec::new(),
        Model::StateSpace(named) => {
            numbered("state", named.model.dimensions()).map(|name| state(&name, None)).collect()
        }
    };
    [hidden, observed].concat()
}

/// Sequences of one length, end to end.
pub(super) struct Source<'a> {
    model: &'a Model,
    future: Option<&'a Future>,
    length: usize,
    rng: SeededRng,
    /// An HMM is drawn a row at a time.
    simulator: Option<Simulator<'a>>,
    row: Vec<f64>,
    /// Other models are drawn a sequence at a time, in tables that stand side by side.
    sequence: Vec<DMatrix<f64>>,
}

impl<'a> Source<'a> {
    pub(super) fn new(
        model: &'a Model,
        future: Option<&'a Future>,
        length: usize,
        rng: SeededRng,
    ) -> Result<Self> {
        let simulator = if let Model::Hmm(named) = model { Some(named.simulator()?) } else { None };
        let row = vec![f64::NAN; model.columns().len()];
        Ok(Self { model, future, length, rng, simulator, row, sequence: Vec::new() })
    }

    /// Adds to `values` the `rows` that come next.
    pub(super) fn draw(&mut self, rows: Range<usize>, values: &mut Vec<f64>) -> Result<()> {
        for step in (0..self.length).cycle().skip(rows.start % self.length).take(rows.len()) {
            if step == 0 {
                self.begin_sequence()?;
            }
            let Some(simulator) = &mut self.simulator else {
                self.sequence.iter().for_each(|table| values.extend(table.row(step)));
                continue;
            };
            if let Some(future) = self.future {
                self.row.iter_mut().zip(future.rows.row(step)).for_each(|(to, from)| *to = *from);
            }
            let state = simulator.draw(&mut self.rng, &mut self.row).map_err(|error| match self
                .future
            {
                Some(future) => future.locate(error),
                None => error.into(),
            })?;
            values.push(state as f64);
            values.extend(&self.row);
        }
        Ok(())
    }

    fn begin_sequence(&mut self) -> Result<()> {
        self.sequence.clear();
        match self.model {
            Model::Hmm(_) => self.simulator.iter_mut().for_each(Simulator::restart),
            Model::Markov(named) => {
                self.sequence.push(named.chain.simulate(self.length, &mut self.rng)?.rows);
            }
            Model::StateSpace(named) => {
                let drawn = named.model.simulate(self.length, &mut self.rng)?;
                self.sequence.extend([drawn.states, drawn.rows]);
            }
        }
        Ok(())
    }
}
