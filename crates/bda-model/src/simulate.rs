//! Draws from any kind of model.

use std::sync::Arc;

use bda_core::Rows;
use bda_core::ensure;
use bda_core::report::distinct_name;
use nalgebra::DMatrix;
use rand::Rng;

use super::{Column, Model, NamedSimulator, TimeScale};
use crate::recursion::Recursion;
use crate::{Error, Result};

/// Lags of the responses start from so many rows for each step that they reach back, all drawn as first rows.
const BURN_IN: usize = 50;

/// Draws sequences end to end, any number of rows at a time. They are of one length, unless the model
/// ends them sooner. It owns its model, which its clones share.
#[derive(Debug, Clone)]
pub struct Simulator {
    model: Arc<Model>,
    future: Option<Arc<DMatrix<f64>>>,
    length: usize,
    /// The place of the next row in its sequence.
    step: usize,
    /// In continuous time, that of the last row.
    time: f64,
    /// An HMM is drawn a row at a time.
    hmm: Option<NamedSimulator>,
    row: Vec<f64>,
    recursion: Recursion,
    /// The same, as each sequence finds it.
    settled: Recursion,
    /// Other models are drawn a sequence at a time, in tables that stand side by side.
    sequence: Vec<DMatrix<f64>>,
}

impl Model {
    /// The columns of a simulated row: those of the hidden state, any [`label_column`](Self::label_column),
    /// the `time` if it is continuous, and then the model's.
    #[doc(hidden)]
    pub fn simulated_columns(&self) -> Vec<Column> {
        let observed = self.columns();
        let taken: Vec<_> = observed.iter().map(|column| column.name.clone()).collect();
        let state = |name: &str| Column::given(&distinct_name(name, &taken), self.state_names());
        let hidden = Vec::from_iter(self.inner().hidden_columns().iter().map(|name| state(name)));
        let time = (self.time_scale() == TimeScale::Continuous)
            .then(|| Column::given(&distinct_name("time", &taken), None));
        [hidden, time.into_iter().collect(), observed].concat()
    }

    /// The `length` of a [`simulator`](Self::simulator) that is asked for none: 100, or a million if
    /// the model ends its sequences itself.
    #[doc(hidden)]
    pub fn usual_length(&self) -> usize {
        if self.models_lengths() { 1_000_000 } else { 100 }
    }

    /// Whether it gives a probability to the end of a sequence.
    #[doc(hidden)]
    pub fn models_lengths(&self) -> bool {
        self.inner().models_lengths()
    }

    /// A simulator of sequences with `length` rows. `future` is as for [`forecast`](Self::forecast),
    /// and serves each sequence.
    ///
    /// # Errors
    /// If `future` is needed and is short of rows, or one response is a predictor of another.
    pub fn simulator(&self, length: usize, future: Option<Rows>) -> Result<Simulator> {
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
        let hmm = self.inner().row_simulator()?;
        let mut recursion = Recursion::of_names(&self.columns());
        let is_given = |column: usize| future.is_some_and(|rows| !rows.column(column)[0].is_nan());
        ensure!(
            hmm.is_some()
                || (0..row.len()).all(|column| !recursion.makes(column) || is_given(column)),
            "a state-space model cannot be simulated with a lag of its own column for a predictor; an ar component can"
        );
        recursion.settle(self, &future.map_or_else(|| row.clone(), |rows| rows.row(0).collect()));
        Ok(Simulator {
            settled: recursion.clone(),
            recursion,
            model: Arc::new(self.clone()),
            future: future.map(|rows| Arc::new(rows.slice(0..length).as_matrix().into_owned())),
            length,
            step: 0,
            time: 0.0,
            hmm,
            row,
            sequence: Vec::new(),
        })
    }
}

impl Simulator {
    /// Adds the next `rows` to `values`, one after another, in the [`Model::simulated_columns`].
    ///
    /// # Errors
    /// If a draw overflows, or as [`Error::Future`] if a future value is missing or invalid.
    pub fn draw(
        &mut self,
        mut rows: usize,
        rng: &mut dyn Rng,
        values: &mut Vec<f64>,
    ) -> Result<()> {
        while rows > 0 {
            rows -= self.draw_within_sequence(rows, rng, values)?;
        }
        Ok(())
    }

    /// Whether the next row begins a sequence.
    #[doc(hidden)]
    pub fn is_at_start(&self) -> bool {
        self.step == 0
    }

    /// As [`draw`](Self::draw), but it stops at the end of a sequence. It returns the rows drawn.
    ///
    /// # Errors
    /// As [`draw`](Self::draw).
    #[doc(hidden)]
    pub fn draw_within_sequence(
        &mut self,
        rows: usize,
        rng: &mut dyn Rng,
        values: &mut Vec<f64>,
    ) -> Result<usize> {
        let hidden_columns = self.model.inner().hidden_columns().len();
        let has_time = self.model.time_scale() == TimeScale::Continuous;
        let future = self.future.as_deref().map(Rows::from);
        let has_lags = self.recursion.known_steps().is_some();
        for drawn in 0..rows {
            if drawn > 0 && self.is_at_start() {
                return Ok(drawn);
            }
            let step = self.step;
            self.step = if step + 1 == self.length { 0 } else { step + 1 };
            match &mut self.hmm {
                _ if step > 0 => {}
                Some(hmm) => hmm.restart(),
                None => self.sequence = self.model.inner().simulate(self.length, future, rng)?,
            }
            let Some(hmm) = &mut self.hmm else {
                self.sequence.iter().for_each(|table| values.extend(table.row(step)));
                continue;
            };
            let mut draw = |hmm: &mut NamedSimulator, recursion: &mut Recursion| {
                match future {
                    Some(future) => {
                        self.row.iter_mut().zip(future.row(step)).for_each(|(to, from)| *to = from)
                    }
                    None if has_lags => self.row.fill(f64::NAN),
                    None => {}
                }
                let in_future = |error: Error| {
                    if error.row().is_some() { Error::Future(Box::new(error)) } else { error }
                };
                recursion.fill(&mut self.row);
                let state = hmm.draw(rng, &mut self.row).map_err(in_future)?;
                if has_lags { recursion.take(&self.row).map(|_| state) } else { Ok(state) }
            };
            if step == 0 && has_lags {
                self.recursion.clone_from(&self.settled);
                for _ in 0..BURN_IN * self.settled.memory() {
                    draw(hmm, &mut self.recursion)?;
                    hmm.restart();
                }
            }
            let state = draw(hmm, &mut self.recursion)?;
            self.time = if step == 0 { 0.0 } else { self.time + hmm.elapsed() };
            values.extend((hidden_columns > 0).then_some(state as f64));
            if hidden_columns > 1 {
                let is_labelled = self.model.inner().needs_label(state);
                values.push(if is_labelled { state as f64 } else { f64::NAN });
            }
            values.extend(has_time.then_some(self.time));
            values.extend(&self.row);
            if hmm.has_ended() {
                self.step = 0;
            }
        }
        Ok(rows)
    }
}
