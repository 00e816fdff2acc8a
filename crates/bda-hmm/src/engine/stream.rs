//! The forward recursion on one row at a time.

use std::cell::Cell;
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

/// A stream's trellis is built as for this many rows.
const PLANNED_ROWS: usize = 1 << 20;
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
        let trellis = chain.trellis(Extent { rows: PLANNED_ROWS, longest: usize::MAX, depth });
        // The transition floor can be checked only by looking ahead.
        let arithmetic = if Recursion::needs_floor(&trellis, true) {
            Arithmetic::Log
        } else {
            Arithmetic::Scaled
        };
        let alpha: Vec<_> = trellis.initial.iter().map(|&p| arithmetic.encode(p)).collect();
        let predictors = vec![f64::NAN; trellis.predictors()];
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
            && matches!(recursion.trellis.moves, Moves::Sparse(_) | Moves::Stays(_))
        {
            let (mut walked, mut earlier) = (self.clone(), Vec::new());
            for step in 1..elapsed as usize {
                ensure!(
                    step <= LONGEST_WALK,
                    "a hole of {elapsed} steps is too long for this model"
                );
                walked.advance(chain, predictors, 1.0)?;
                if step % STRIDE == 0 {
                    let agree = |(&a, &b)| walked.recursion.arithmetic.agree(a, b);
                    if earlier.len() == walked.alpha.len()
                        && earlier.iter().zip(&walked.alpha).all(agree)
                    {
                        break;
                    }
                    earlier.clone_from(&walked.alpha);
                }
            }
            walked.rows = row;
            let ln_predictive =
                walked.take(chain, densities, values, predictors, [1.0, observed], label)?;
            *self = walked;
            return Ok(ln_predictive);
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
            *self = Self::holding(chain, self.depth + 1, &recursion.trellis, &self.attempt)?;
        } else {
            std::mem::swap(&mut self.alpha, &mut self.attempt);
        }
        self.predictors.copy_from_slice(predictors);
        self.rows = row + 1;
        Ok(ln_predictive)
    }

    /// A stream of at least this `depth`, with room for `ln_alpha`, a message over the nodes of `other`.
    fn holding(
        chain: &dyn Unroll,
        mut depth: u32,
        other: &Trellis,
        ln_alpha: &[f64],
    ) -> Result<Self> {
        let mut nodes = 0;
        loop {
            let mut stream = Self::at_depth(chain, depth);
            let Recursion { trellis, arithmetic, .. } = &*stream.recursion;
            let mut has_room = true;
            stream.alpha.fill(arithmetic.encode(0.0));
            for state in 0..trellis.states() {
                let (own, given) = (trellis.nodes_of(state), &ln_alpha[other.nodes_of(state)]);
                let exact = own.len() - usize::from(trellis.truncated.contains(&(own.end - 1)));
                has_room &= given.iter().skip(exact).all(|value| value.exp() <= NEGLIGIBLE);
                stream.alpha[own]
                    .iter_mut()
                    .zip(given)
                    .for_each(|(alpha, &value)| *alpha = arithmetic.encode_ln(value));
            }
            if has_room {
                return Ok(stream);
            }
            ensure!(
                trellis.nodes() > nodes,
                "a stay in one state is too long for the model to follow"
            );
            (nodes, depth) = (trellis.nodes(), depth + 1);
        }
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
    let may_vary = leading[0] > 1.0 || matches!(recursion.trellis.moves, Moves::ByRow(_));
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
        let (likelihood, parts) = self.unfinished().smooth(&mut memo, 0, |_| LastRow(Vec::new()));
        likelihood.possible()?;
        let ln_alpha: Vec<_> = parts[parts.len() - 1].0.iter().map(|share| share.ln()).collect();
        let mut stream =
            Stream::holding(self.chain, memo.depth, &self.trellis(memo.depth), &ln_alpha)?;
        stream.predictors = rows.row(row).skip(rows.width() - stream.predictors.len()).collect();
        stream.rows = rows.len();
        Ok(stream)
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
