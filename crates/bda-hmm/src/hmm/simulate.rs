//! Ancestral sampling of states and rows.

use std::sync::Arc;

use bda_core::Rows;
use bda_core::distribution::Categorical;
use bda_core::ensure;
use nalgebra::DMatrix;
use rand::{Rng, RngExt};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Hmm;
use super::filter::Saved;
use super::model::Shared;
use crate::Result;
use crate::emission::{Emissions, Product};
use crate::transition::{Clock, LastMove};

/// One simulated sequence.
#[derive(Debug, Clone, PartialEq)]
pub struct Simulation {
    /// The state at each row, from 0.
    pub states: Vec<u32>,
    /// The rows, in the columns that the model takes.
    pub rows: DMatrix<f64>,
}

impl<E: Emissions> Hmm<E> {
    /// Draws a sequence of states, and a row from each. A chain with ends may stop short of `length`.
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

    /// A sampler at the start of a sequence.
    pub fn sampler(&self) -> Sampler<E> {
        let position = Position {
            step_length: 1.0,
            elapsed: 0.0,
            last: None,
            predictors: Vec::new(),
            has_ended: false,
        };
        Sampler::at(Shared::new(self), position)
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
    #[doc(hidden)]
    pub fn check_conditions(&self, rows: Rows) -> Result<()> {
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

    /// Draws the path of states into a first row.
    fn draw_first_path(&self, rng: &mut dyn Rng) -> Result<usize> {
        let mut state = rng.sample(&Categorical::from_weights(self.initial().as_slice())?);
        let mut path = state;
        let presample = (self.paths() > 1).then(|| self.chain.presample()).flatten();
        for lag in 1..=self.emissions.memory() {
            if let Some(moves) = &presample {
                state = rng
                    .sample(&Categorical::from_weights(moves.row(state).transpose().as_slice())?);
            }
            path += state * self.states().pow(lag as u32);
        }
        Ok(path)
    }

    fn fill_in(&self, mut rows: DMatrix<f64>, rng: &mut dyn Rng) -> Result<Simulation> {
        let (mut sampler, mut row) = (self.sampler(), vec![0.0; rows.ncols()]);
        let mut states = Vec::with_capacity(rows.nrows());
        while states.len() < rows.nrows() && !sampler.has_ended() {
            let mut place = rows.row_mut(states.len());
            row.iter_mut().zip(place.iter()).for_each(|(value, given)| *value = *given);
            states.push(sampler.next_state(rng, &row)? as u32);
            sampler.emit(rng, &mut row);
            place.copy_from_slice(&row);
        }
        Ok(Simulation { rows: rows.resize_vertically(states.len(), 0.0), states })
    }
}

/// Draws one row after another, in constant memory. It owns its model, and can be saved with serde.
///
/// ```
/// use bda_hmm::{Hmm, SeededRng, distribution::Poisson, rand::SeedableRng};
///
/// let emissions = vec![Poisson::new(0.0)?, Poisson::new(50.0)?];
/// let mut sampler = Hmm::new([1.0, 0.0], [[0.0, 1.0], [1.0, 0.0]], emissions)?.sampler();
/// let (mut rng, mut row) = (SeededRng::seed_from_u64(1), [f64::NAN]);
/// assert_eq!((sampler.draw(&mut rng, &mut row)?, row), (0, [0.0]));
/// assert_eq!(sampler.draw(&mut rng, &mut row)?, 1);
/// # Ok::<(), bda_hmm::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Sampler<E = Product> {
    model: Arc<Shared<E>>,
    /// What each path of states emits.
    emissions: Arc<Product>,
    /// The distribution of the state after each state, if it is always the same.
    next: Arc<[Option<Categorical>]>,
    position: Position,
}

/// Where a sampler is.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Position {
    step_length: f64,
    /// The last row's path of states, and how many rows before it were of the same stay.
    last: Option<(usize, usize)>,
    /// The chain's columns: in continuous time those of the last row, and otherwise those that opened its stay.
    predictors: Vec<f64>,
    /// The time from the row before to the last one.
    elapsed: f64,
    has_ended: bool,
}

impl<E> Sampler<E> {
    fn at(model: Arc<Shared<E>>, position: Position) -> Self {
        let chain = &model.erased.chain;
        let is_constant = chain.is_homogeneous();
        let emissions = Arc::new(
            model.erased.path_emissions().as_deref().unwrap_or(&model.erased.emissions).clone(),
        );
        let after = |from| chain.next_states(from, 0, &[], position.step_length);
        let rows: Vec<_> = (0..chain.states()).filter(|_| is_constant).map(after).collect();
        let next = rows.iter().map(|row| Categorical::from_weights(row).ok()).collect();
        Self { model, emissions, next, position }
    }

    /// Sets the time from one row to the next, for a chain in continuous time. It is 1 at first.
    ///
    /// # Errors
    /// Unless it is above 0, and either 1 or for a chain in continuous time.
    pub fn with_step_length(self, length: f64) -> Result<Self> {
        let model = &self.model.erased;
        ensure!(
            length == 1.0 || model.chain.clock() == Clock::Continuous,
            "only a chain in continuous time has steps of any length"
        );
        model.require_step_length(length)?;
        if length == self.position.step_length {
            return Ok(self);
        }
        Ok(Self::at(self.model, Position { step_length: length, ..self.position }))
    }

    /// Fills in the responses of `row`, given its other columns, and returns their state. After the
    /// end of a sequence, it begins another.
    ///
    /// # Errors
    /// If `row` has the wrong columns, or lacks a valid value that the model is conditional on.
    pub fn draw(&mut self, rng: &mut dyn Rng, row: &mut [f64]) -> Result<usize> {
        let model = &self.model.erased;
        crate::Error::require_width(model.width(), row.len())?;
        if model.emissions.layout().map(|(block, _)| block.responses()).sum::<usize>() < row.len() {
            model.check_conditions(Rows::from_row(row))?;
        }
        let state = self.next_state(rng, row)?;
        self.emit(rng, row);
        Ok(state)
    }

    /// Whether the last row that was drawn ended its sequence. That takes a chain with ends, or the
    /// entry to an absorbing state that is [exact](crate::Chain::with_exact).
    pub fn has_ended(&self) -> bool {
        self.position.has_ended
    }

    /// The time from the row before to the last one that was drawn: 0 for a first row, and otherwise the
    /// step length, or less if the row is at the entry to an exact state.
    pub fn elapsed(&self) -> f64 {
        self.position.elapsed
    }

    /// Begins a new sequence.
    pub fn restart(&mut self) {
        (self.position.last, self.position.has_ended) = (None, false);
    }

    /// Draws the state of `row`, of which it reads only the predictors of the transitions.
    #[doc(hidden)]
    pub fn next_state(&mut self, rng: &mut dyn Rng, row: &[f64]) -> Result<usize> {
        let model @ Hmm { chain, emissions } = &self.model.erased;
        let position = &mut self.position;
        let paths = model.paths();
        let columns = &row[emissions.width()..];
        let last = position.last.filter(|_| !position.has_ended);
        let mut read = Vec::new();
        if !columns.is_empty() {
            read.extend_from_slice(if chain.reads_earlier_row() {
                &position.predictors
            } else {
                columns
            });
            chain.carry_opening(&mut read, position.predictors.iter().copied());
        }
        let from = last.map(|(path, _)| path / paths);
        let (path, age) = match last {
            None => (model.draw_first_path(rng)?, 0),
            Some((path, age)) => {
                let from = path / paths;
                let state = match self.next.get(from) {
                    Some(Some(next)) => rng.sample(next),
                    _ => rng.sample(&Categorical::from_weights(&chain.next_states(
                        from,
                        age,
                        &read,
                        position.step_length,
                    ))?),
                };
                (
                    state * paths + path / chain.states(),
                    if state == from { age.saturating_add(1) } else { 0 },
                )
            }
        };
        let state = path / paths;
        if chain.reads_earlier_row() || age == 0 && !chain.stay_centres().is_empty() {
            columns.clone_into(&mut position.predictors);
        }
        let elapsed = if last.is_some() { position.step_length } else { 0.0 };
        position.has_ended = chain.draw_end(rng, state, age, &position.predictors);
        position.elapsed =
            chain.draw_elapsed(rng, LastMove { from, to: state, predictors: &read, elapsed });
        position.last = Some((path, age));
        Ok(state)
    }

    /// Fills in the responses of `row`, from the state last drawn. Those that it never shows are missing.
    fn emit(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        self.emit_from_every_block(rng, row);
        let emissions = &self.emissions;
        let (state, _) = self.position.last.unwrap_or_default();
        for (index, (block, columns)) in emissions.layout().enumerate() {
            if emissions.visibility.is_silent(index, state) {
                row[columns][..block.responses()].fill(f64::NAN);
            }
        }
    }

    /// The same, with draws from the placeholders where the state is silent.
    #[doc(hidden)]
    pub fn emit_from_every_block(&self, rng: &mut dyn Rng, row: &mut [f64]) {
        let (state, _) = self.position.last.unwrap_or_default();
        self.emissions
            .layout()
            .for_each(|(block, columns)| block.draw(state, rng, &mut row[columns]));
    }
}

impl<E: Serialize> Serialize for Sampler<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Saved { model: &self.model.typed, state: &self.position }.serialize(serializer)
    }
}

impl<'de, E: Emissions + Deserialize<'de>> Deserialize<'de> for Sampler<E> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Saved::<Hmm<E>, Position> { model, state } = Saved::deserialize(deserializer)?;
        let sampler = model
            .sampler()
            .with_step_length(state.step_length)
            .map_err(serde::de::Error::custom)?;
        if state.last.is_some_and(|(last, _)| last >= sampler.emissions.blocks[0].states()) {
            return Err(serde::de::Error::custom(
                "the state of the sampler does not belong to this model",
            ));
        }
        Ok(Self { position: state, ..sampler })
    }
}
