//! The forward recursion on one row at a time.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use bda_core::Rows;
use bda_core::ensure;
use nalgebra::DVector;
use serde::{Deserialize, Serialize};

use super::arithmetic::{Arithmetic, NEGLIGIBLE};
use super::pass::Piece;
use super::plan::Memo;
use super::recursion::{Densities, Engine, Recursion};
use super::smooth::Collector;
use super::smoothed::Smoothed;
use super::trellis::{Extent, Moves, Trellis, Unroll};
use super::window::Direction;
use crate::{Error, Result};

/// A sparse chain crosses a hole step by step, until it has forgotten, which may take this long.
const LONGEST_WALK: usize = 1_000_000;
/// It has forgotten if so many steps change nothing. A prime is out of step with any shorter cycle.
const STRIDE: usize = 257;

/// A filter that keeps nothing but its last message. Its clones share the rest.
#[derive(Debug, Clone)]
pub(crate) struct Stream {
    recursion: Arc<Recursion>,
    depth: u32,
    /// α̂ at the last row, as the arithmetic holds it.
    alpha: Vec<f64>,
    attempt: Vec<f64>,
    /// The columns of the last row that the transitions read.
    predictors: Vec<f64>,
    /// The number of rows taken in since the sequence began.
    pub(crate) rows: usize,
}

/// α̂ at each of some rows to come, and the log predictive density of each.
#[doc(hidden)]
pub struct Messages {
    alphas: Vec<f64>,
    ln_predictives: Vec<f64>,
}

/// All that a [`Filter`](crate::Filter) knows beyond its model, to be saved and
/// [resumed](crate::Hmm::resume).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FilterState {
    rows: usize,
    depth: u32,
    /// `None` stands for the log of 0, which JSON cannot hold.
    alpha: Vec<Option<f64>>,
    /// `None` is a missing value.
    predictors: Vec<Option<f64>>,
}

impl Stream {
    pub(crate) fn new(chain: &dyn Unroll) -> Self {
        Self::at_depth(chain, 0)
    }

    fn at_depth(chain: &dyn Unroll, depth: u32) -> Self {
        let trellis = chain.trellis(Extent::endless(depth));
        // The transition floor can be checked only by looking ahead.
        let arithmetic = if Recursion::needs_floor(&trellis, true) {
            Arithmetic::Log
        } else {
            Arithmetic::Scaled
        };
        let alpha: Vec<_> = trellis.initial.iter().map(|&p| arithmetic.encode(p)).collect();
        let predictors = vec![f64::NAN; trellis.columns];
        let recursion = Recursion::new(trellis, arithmetic, true, false).into();
        Self { recursion, depth, attempt: alpha.clone(), alpha, predictors, rows: 0 }
    }

    /// Begins a new sequence.
    pub(crate) fn restart(&mut self) {
        let Recursion { trellis, arithmetic, .. } = &*self.recursion;
        self.alpha
            .iter_mut()
            .zip(&trellis.initial)
            .for_each(|(alpha, &p)| *alpha = arithmetic.encode(p));
        self.rows = 0;
    }

    pub(crate) fn state(&self) -> FilterState {
        let finite = |values: &[f64]| values.iter().map(|&x| x.is_finite().then_some(x)).collect();
        let Self { rows, depth, .. } = *self;
        FilterState {
            rows,
            depth,
            alpha: finite(&self.alpha),
            predictors: finite(&self.predictors),
        }
    }

    pub(crate) fn resume(chain: &dyn Unroll, state: &FilterState) -> Result<Self> {
        let fresh = Self::at_depth(chain, state.depth);
        let filled = |values: &[Option<f64>], gap| {
            values.iter().map(|x| x.unwrap_or(gap)).collect::<Vec<_>>()
        };
        let (alpha, predictors) =
            (filled(&state.alpha, f64::NEG_INFINITY), filled(&state.predictors, f64::NAN));
        let shares = || alpha.iter().map(|&value| fresh.recursion.arithmetic.decode(value));
        let suits = (alpha.len(), predictors.len()) == (fresh.alpha.len(), fresh.predictors.len())
            && shares().all(|share| share >= 0.0)
            && (shares().sum::<f64>() - 1.0).abs() < 1e-5;
        ensure!(suits, "the state of the filter does not belong to this model");
        Ok(Self { alpha, predictors, rows: state.rows, ..fresh })
    }

    /// Writes the probability of each state at the last row or, before any, at the first.
    pub(crate) fn write_probabilities(&self, out: &mut [f64]) {
        let Recursion { trellis, arithmetic, .. } = &*self.recursion;
        for (state, out) in out.iter_mut().enumerate() {
            *out = self.alpha[trellis.nodes_of(state)]
                .iter()
                .map(|&value| arithmetic.decode(value))
                .sum();
        }
    }

    /// The probability of each node at the last row.
    pub(crate) fn by_node(&self) -> Vec<f64> {
        self.alpha.iter().map(|&value| self.recursion.arithmetic.decode(value)).collect()
    }

    /// The probability of each path of states into the last row.
    pub(crate) fn by_path(&self) -> Vec<f64> {
        self.trellis().sum_by_path(&self.by_node())
    }

    /// The probability that the sequence ends after the last row, if the trellis has ends.
    pub(crate) fn end_probability(&self) -> f64 {
        self.trellis().ends.iter().zip(self.by_node()).map(|(end, share)| end * share).sum()
    }

    pub(crate) fn trellis(&self) -> &Trellis {
        &self.recursion.trellis
    }

    pub(crate) fn probabilities(&self) -> DVector<f64> {
        let mut probabilities = DVector::zeros(self.recursion.trellis.states());
        self.write_probabilities(probabilities.as_mut_slice());
        probabilities
    }

    /// Takes in a row that comes `elapsed` after the last, and returns its log predictive density.
    /// `row` has the emissions' columns, and then those that the transitions read.
    ///
    /// After an error, the stream is as it was before.
    pub(crate) fn push(
        &mut self,
        chain: &dyn Unroll,
        densities: &dyn Densities,
        row: &[f64],
        elapsed: f64,
        label: Option<u32>,
    ) -> Result<f64> {
        let (values, predictors) = row.split_at(row.len() - self.predictors.len());
        let observed = f64::from(label.is_some() || values.iter().any(|value| !value.is_nan()));
        self.take(chain, densities, values, predictors, [elapsed, observed], label)
    }

    /// What [`push`](Self::push) would make of `rows`, each one step after the last, found in one
    /// sweep. It is `None` if any of them needs more care than that.
    pub(crate) fn look_ahead(&self, densities: &dyn Densities, rows: Rows) -> Option<Messages> {
        let recursion @ Recursion { trellis, arithmetic, .. } = &*self.recursion;
        if trellis.is_continuous() || !trellis.truncated.is_empty() {
            return None;
        }
        let emitted = rows.width() - self.predictors.len();
        let parts = [rows.columns(0..emitted), rows.columns(emitted..rows.width())];
        let gather = |piece: &Piece| {
            let mut alphas = piece.forward.alphas.to_vec();
            for (alpha, &scale) in
                alphas.chunks_exact_mut(trellis.nodes()).zip(piece.forward.scales.iter())
            {
                let inverse =
                    if *arithmetic == Arithmetic::Scaled { scale.recip() } else { -scale };
                alpha.iter_mut().for_each(|value| *value = arithmetic.times(*value, inverse));
            }
            let ln_predictives = (0..rows.len()).map(|step| ln_predictive(recursion, piece, step));
            Messages { alphas, ln_predictives: ln_predictives.collect() }
        };
        let found = sweep(
            recursion,
            densities,
            (parts, [1.0; 2], self.rows == 0, None),
            &mut self.alpha.clone(),
            gather,
        );
        found.ln_predictives.iter().all(|each| each.is_finite()).then_some(found)
    }

    /// Takes in the row of this `index` among those that gave `messages`, as `push` would.
    pub(crate) fn push_known(&mut self, messages: &Messages, index: usize) -> f64 {
        let nodes = self.alpha.len();
        self.alpha.copy_from_slice(&messages.alphas[index * nodes..][..nodes]);
        self.rows += 1;
        messages.ln_predictives[index]
    }

    /// The probability of each state one step on, if one matrix over the states gives it.
    pub(crate) fn plain_prediction(&self, probabilities: &DVector<f64>) -> Option<DVector<f64>> {
        let trellis = &self.recursion.trellis;
        match &trellis.moves {
            Moves::Matrix(matrix)
                if self.rows > 0 && !trellis.has_substates() && trellis.ends.is_empty() =>
            {
                Some(matrix.tr_mul(probabilities))
            }
            Moves::Independent if !trellis.has_substates() => {
                Some(DVector::from_column_slice(&trellis.initial))
            }
            _ => None,
        }
    }

    /// Moves on to a row that is yet to be seen, and returns the log-probability that there is one.
    pub(crate) fn advance(
        &mut self,
        chain: &dyn Unroll,
        predictors: &[f64],
        elapsed: f64,
    ) -> Result<f64> {
        let unseen = |_: Rows, out: &mut [f64]| out.fill(0.0);
        self.take(chain, &unseen, &[], predictors, [elapsed, f64::NAN], None)
    }

    /// `leading` has the first columns of the row's [`Steps`](super::Steps).
    fn take(
        &mut self,
        chain: &dyn Unroll,
        densities: &dyn Densities,
        values: &[f64],
        predictors: &[f64],
        leading @ [elapsed, observed]: [f64; 2],
        label: Option<u32>,
    ) -> Result<f64> {
        let (recursion, row) = (&*self.recursion, self.rows);
        if row > 0
            && elapsed > 1.0
            && recursion.trellis.has_substates()
            && !recursion.trellis.is_continuous()
        {
            let mut walked = self.clone();
            let ln_going_on = walked.walk(chain, predictors, elapsed as usize - 1)?;
            walked.rows = row;
            let ln_predictive =
                walked.take(chain, densities, values, predictors, [1.0, observed], label)?;
            *self = walked;
            return Ok(ln_going_on + ln_predictive);
        }
        let read = if recursion.trellis.is_continuous() { &self.predictors } else { predictors };
        let rows = [values, read].map(Rows::from_row);
        self.attempt.copy_from_slice(&self.alpha);
        let ln_predictive = sweep(
            recursion,
            densities,
            (rows, leading, row == 0, label),
            &mut self.attempt,
            |piece| ln_predictive(recursion, piece, 0),
        );
        if !ln_predictive.is_finite() {
            let is_impossible = ln_predictive == f64::NEG_INFINITY;
            return Err(if is_impossible {
                Error::Impossible { row }
            } else {
                Error::UndefinedDensity { row }
            });
        }
        let is_used = |&node: &usize| recursion.arithmetic.decode(self.attempt[node]) > NEGLIGIBLE;
        if recursion.trellis.truncated.iter().any(is_used) {
            let mut deeper = self.carried_to(Self::at_depth(chain, self.depth + 1));
            ensure!(
                deeper.alpha.len() > self.alpha.len(),
                "a stay in one state is too long for the model to follow"
            );
            let ln_predictive =
                deeper.take(chain, densities, values, predictors, leading, label)?;
            *self = deeper;
            return Ok(ln_predictive);
        }
        std::mem::swap(&mut self.alpha, &mut self.attempt);
        self.predictors.copy_from_slice(predictors);
        self.rows = row + 1;
        Ok(ln_predictive)
    }

    /// Moves on by so many `steps` of a hole, and returns the log-probability that the sequence lasts them.
    fn walk(&mut self, chain: &dyn Unroll, predictors: &[f64], steps: usize) -> Result<f64> {
        let counts_ends = f64::from(!self.trellis().ends.is_empty());
        let mut ln_going_on = 0.0;
        let mut earlier = Vec::new();
        for step in 1..=steps {
            ensure!(
                step <= LONGEST_WALK,
                "a hole of {} steps is too long for this model",
                steps + 1
            );
            let ln_step = counts_ends * self.advance(chain, predictors, 1.0)?;
            ln_going_on += ln_step;
            if step % STRIDE == 0 {
                let agree = |(&a, &b)| self.recursion.arithmetic.agree(a, b);
                if earlier.len() == self.alpha.len() && earlier.iter().zip(&self.alpha).all(agree) {
                    return Ok(ln_going_on + (steps - step) as f64 * ln_step);
                }
                earlier.clone_from(&self.alpha);
            }
        }
        Ok(ln_going_on)
    }

    /// The same stream on the trellis of `other`, which is at least as deep.
    pub(crate) fn carried_to(&self, mut other: Self) -> Self {
        let nodes: HashMap<_, _> =
            (0..other.alpha.len()).map(|node| (other.trellis().substate(node), node)).collect();
        other.alpha.fill(self.recursion.arithmetic.encode(0.0));
        for (node, &value) in self.alpha.iter().enumerate() {
            if let Some(&place) = nodes.get(&self.trellis().substate(node)) {
                other.alpha[place] = value;
            }
        }
        Self { predictors: self.predictors.clone(), rows: self.rows, ..other }
    }
}

/// Carries `alpha` through `rows`, as [`Chunk::load_rows`](super::chunk::Chunk::load_rows) takes them,
/// and shows the result to `read`.
fn sweep<T>(
    recursion: &Recursion,
    densities: &dyn Densities,
    (rows, leading, starts, label): ([Rows; 2], [f64; 2], bool, Option<u32>),
    alpha: &mut [f64],
    read: impl FnOnce(&Piece) -> T,
) -> T {
    thread_local!(static KEPT: Cell<Option<Box<Piece>>> = Cell::default());
    let mut piece = KEPT.take().unwrap_or_default();
    let may_vary = leading[0] > 1.0 || recursion.trellis.varies();
    let Piece { chunk, forward } = &mut *piece;
    let densities =
        chunk.load_rows(densities, recursion, rows, may_vary.then_some(leading), starts, label);
    forward.sweep(recursion, chunk, &densities, Direction::Forward, alpha);
    let result = read(&piece);
    KEPT.set(Some(piece));
    result
}

fn ln_predictive(recursion: &Recursion, Piece { chunk, forward }: &Piece, step: usize) -> f64 {
    let scale = forward.scales[step];
    chunk.shifts[step] + if recursion.arithmetic == Arithmetic::Scaled { scale.ln() } else { scale }
}

impl Engine<'_> {
    /// The stream that has taken in all the rows, which must be one sequence.
    pub(crate) fn stream(&self) -> Result<Stream> {
        let (mut memo, rows) = (Memo::default(), self.data.rows());
        let row = rows.len() - 1;
        let engine = Engine { chain: &Endless(self.chain), ..self.unfinished() };
        let (likelihood, parts) = engine.smooth(&mut memo, 0, |_| LastRow(Vec::new()));
        likelihood.possible()?;
        let mut stream = Stream::at_depth(self.chain, memo.depth);
        let arithmetic = stream.recursion.arithmetic;
        stream.alpha =
            parts[parts.len() - 1].0.iter().map(|&share| arithmetic.encode(share)).collect();
        stream.predictors = rows.row(row).skip(rows.width() - stream.predictors.len()).collect();
        stream.rows = rows.len();
        Ok(stream)
    }
}

/// A chain with the trellis of a stream, whatever the data.
struct Endless<'a>(&'a dyn Unroll);

impl Unroll for Endless<'_> {
    fn states(&self) -> usize {
        self.0.states()
    }

    fn trellis(&self, extent: Extent) -> Trellis {
        self.0.trellis(Extent::endless(extent.depth))
    }
}

/// At the last row, the posterior is the forward message.
struct LastRow(Vec<f64>);

impl Collector for LastRow {
    const MOVES: bool = false;
    const WEIGHTED: bool = false;

    fn restart(&mut self) {
        self.0.clear();
    }

    fn collect(&mut self, chunk: &Smoothed) {
        self.0.resize(chunk.trellis().nodes(), 0.0);
        chunk.add_ends(&mut self.0);
    }
}
