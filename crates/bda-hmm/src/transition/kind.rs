//! What each kind of transitions must provide.

use std::any::Any;
use std::borrow::Cow;
use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bda_core::family::{Domain, Parameter};
use nalgebra::{DMatrix, DVector};
use rand::Rng;

use super::{ChainFields, ExpectedCounts, Predictor, PredictorRange, Sums};
use crate::engine::{RowMatrices, Smoothed, Trellis, one_matrix};
use crate::{Error, Result};

/// A state with less expected weight than this keeps its moves as they are.
pub(super) const UNVISITED: f64 = 1e-30;

pub(super) type Kind = Arc<dyn Transitions>;

/// The values that a column may have, and how a message says so.
pub(super) type Rule = (RangeInclusive<f64>, &'static str);

/// What a chain makes of the time between two rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum Clock {
    /// Nothing: each row's state is drawn afresh.
    Ignored,
    /// A whole number of steps.
    Steps,
    /// Any time.
    Continuous,
}

/// What an M-step may change.
#[derive(Clone, Copy)]
pub(crate) struct Limits<'a> {
    /// Whether each of the chain's parameters is held: the start, the moves from each state, and
    /// then any slopes or stays.
    pub(crate) held: &'a [bool],
    /// Whether the start is tied to the transitions, as their stationary distribution.
    pub(crate) stationary: bool,
    pub(crate) ranges: &'a [PredictorRange],
}

impl Limits<'_> {
    /// Whether the parameter at this `place` among those of the transitions is fitted. The first
    /// are the moves from each state.
    pub(super) fn frees(&self, place: usize) -> bool {
        !self.held[place + 1]
    }

    /// Whether the moves `from` one of so many `states` are fitted, and then each predictor's slopes.
    pub(super) fn free_terms(&self, from: usize, states: usize) -> Vec<bool> {
        self.held[1 + from..].iter().step_by(states).map(|held| !held).collect()
    }
}

/// The move into the latest row of a simulation.
#[derive(Clone, Copy)]
pub(crate) struct LastMove<'a> {
    /// `None` at the start of a sequence.
    pub(crate) from: Option<usize>,
    pub(crate) to: usize,
    pub(crate) predictors: &'a [f64],
    pub(crate) elapsed: f64,
}

/// How states follow one another. A method that returns `None` leaves the transitions as they are.
pub(super) trait Transitions: Any + Debug + Send + Sync {
    /// A chain of this kind, as a message names it.
    fn description(&self) -> &'static str;

    /// A `model` of this `size` on such a chain.
    fn title(&self, model: &str, size: &str) -> String {
        format!("{model} with {size}")
    }

    fn clock(&self) -> Clock {
        Clock::Steps
    }

    /// What [`Chain::transitions`](super::Chain::transitions) gives.
    fn matrix(&self) -> &DMatrix<f64>;

    /// The chain as the engine runs it.
    fn trellis(self: Arc<Self>, initial: &[f64]) -> Trellis;

    /// Adds its part of the model file to `fields`, which has the start.
    fn write(&self, fields: &mut ChainFields) -> Result<()>;

    /// Each parameter, with the state whose moves it governs. `units` are those of the slopes.
    fn parameters(&self, _units: &[f64]) -> Vec<(usize, Parameter)> {
        Vec::new()
    }

    /// The transitions with the leading `values`, which are then taken off.
    fn with_values(&self, _values: &mut &[f64]) -> Result<Option<Kind>> {
        Ok(None)
    }

    /// Its values as the model file has them.
    fn reported(&self) -> Vec<Parameter> {
        self.parameters(&[]).into_iter().map(|(_, each)| each).collect()
    }

    /// The transitions whose state k is this one's state `order[k]`.
    fn reordered(&self, order: &[usize]) -> Kind;

    /// The transitions with another [`matrix`](Self::matrix), or as near as the kind comes to it.
    fn with_matrix(&self, _matrix: DMatrix<f64>) -> Option<Kind> {
        None
    }

    /// The transitions that go with another start.
    fn with_initial(&self, _initial: &DVector<f64>) -> Option<Kind> {
        None
    }

    /// If the chain `has_ends`, each row of the matrix must keep its sum whatever the predictors are.
    fn with_predictors(&self, _predictors: Vec<Predictor>, _has_ends: bool) -> Result<Kind> {
        Err(Error::Invalid(format!(
            "{} can have no predictors of the transitions",
            self.description()
        )))
    }

    /// A start for a fit: this blank chain, made to move about as often as `moves` count.
    fn resembling(&self, moves: &DMatrix<f64>) -> Option<Kind> {
        self.with_matrix(masked(moves, self.matrix()))
    }

    /// The E-step. It adds to the moves of `counts`, and to whatever `sums` it needs.
    fn accumulate(&self, chunk: &Smoothed, counts: &mut ExpectedCounts, _sums: &mut Sums) {
        chunk.add_moves(&mut counts.moves);
    }

    /// The same for further `moves`, at which any predictors are at their centres.
    fn accumulate_at_centres(
        &self,
        moves: &DMatrix<f64>,
        counts: &mut ExpectedCounts,
        _sums: &mut Sums,
    ) {
        counts.moves += moves;
    }

    /// Whether [`maximize`](Self::maximize) moves all its parameters.
    fn has_step(&self) -> bool {
        true
    }

    /// The M-step: transitions under which Q is at its highest, or at least no lower.
    fn maximize(
        &self,
        _counts: &ExpectedCounts,
        _sums: &Sums,
        _limits: Limits,
    ) -> Result<Option<Kind>> {
        Ok(None)
    }

    /// The derivative of Q, and so of the log-likelihood, by each value of its parameters.
    fn gradient(&self, _counts: &ExpectedCounts, _sums: &Sums) -> Vec<f64> {
        Vec::new()
    }

    /// Its probabilities or its rates, at the centres of any predictors. `None` if they are in the data.
    fn intensities(&self) -> Option<&DMatrix<f64>> {
        Some(self.matrix())
    }

    /// The same at these `predictors`.
    fn intensities_at(&self, predictors: &[f64]) -> DMatrix<f64> {
        self.matrix_at(predictors, 1.0).into_owned()
    }

    /// The derivative by each value, from that by each of the [`intensities`](Self::intensities).
    fn pull_back(&self, by_intensities: &DMatrix<f64>) -> Vec<f64> {
        let mut gradient = by_rows(by_intensities);
        gradient.resize(by_intensities.len() * (1 + self.predictors().len()), 0.0);
        gradient
    }

    /// The transitions with their predictors averaged over the rows that were accumulated.
    fn averaged(&self, _counts: &ExpectedCounts, _sums: &Sums) -> Option<Kind> {
        None
    }

    /// Its matrices, if they vary by row.
    fn by_row(&self) -> Option<&dyn RowMatrices> {
        None
    }

    /// The number of columns that those read.
    fn width(&self) -> usize {
        self.by_row().map_or(0, RowMatrices::columns)
    }

    fn rule(&self) -> Rule {
        (f64::MIN..=f64::MAX, "a finite number, since it predicts the move into this row")
    }

    /// Whether it tells the states apart in a way that no fit can reorder.
    fn numbers_states(&self) -> bool {
        false
    }

    fn predictors(&self) -> &[Predictor] {
        &[]
    }

    /// Whether each row of its matrix is a parameter whose conjugate prior is a Dirichlet.
    fn is_conjugate(&self) -> bool {
        false
    }

    /// A matrix that is above 0 for each move that can be made directly, staying put included.
    fn possible_moves(&self) -> DMatrix<f64> {
        self.matrix().clone()
    }

    /// Transitions like these blank ones that behave as `nested` ones do, unless their matrix says it all.
    fn embedding(&self, _nested: &dyn Transitions) -> Option<Kind> {
        None
    }

    /// The probability of each state after a move `from` one.
    fn next_states(&self, from: usize, predictors: &[f64], elapsed: f64) -> Vec<f64> {
        self.matrix_at(predictors, elapsed).row(from).iter().copied().collect()
    }

    /// Whether a row in `state` is sure to be the last of its sequence.
    fn is_final(&self, _state: usize) -> bool {
        false
    }

    /// Draws how long the `last` move of a simulation took, which is at most a whole step.
    fn draw_elapsed(&self, _rng: &mut dyn Rng, last: LastMove) -> f64 {
        last.elapsed
    }

    /// The matrix of one move. Only continuous time reads `elapsed`.
    fn matrix_at(&self, predictors: &[f64], elapsed: f64) -> Cow<'_, DMatrix<f64>> {
        match self.by_row().filter(|matrices| matrices.columns() == predictors.len()) {
            Some(matrices) => {
                Cow::Owned(one_matrix(matrices, self.matrix().nrows(), predictors, elapsed))
            }
            None => Cow::Borrowed(self.matrix()),
        }
    }

    /// Roughly, the multiplications that an E-step spends on each row.
    fn cost(&self) -> usize {
        3 * self.matrix().len()
    }
}

/// The sum of each row but for its diagonal. It keeps the digits that 1 − A(k, k) would lose.
pub(super) fn leaving(matrix: &DMatrix<f64>) -> DVector<f64> {
    off_diagonal(matrix).column_sum()
}

pub(super) fn off_diagonal(matrix: &DMatrix<f64>) -> DMatrix<f64> {
    matrix.map_with_location(|from, to, entry| if from == to { 0.0 } else { entry })
}

pub(super) fn permuted(matrix: &DMatrix<f64>, order: &[usize]) -> DMatrix<f64> {
    matrix.select_rows(order).select_columns(order)
}

/// Each row of `weights` over its sum, but the row of `old` for a state that is unvisited or not `free`.
pub(super) fn normalised(
    weights: &DMatrix<f64>,
    old: &DMatrix<f64>,
    free: impl Fn(usize) -> bool,
) -> DMatrix<f64> {
    let totals = weights.column_sum();
    old.map_with_location(|from, to, old| match free(from) && totals[from] > UNVISITED {
        true => weights[(from, to)] / totals[from],
        false => old,
    })
}

/// Probabilities in proportion to `moves`, which are above 0 just where `allowed` is.
pub(super) fn masked(moves: &DMatrix<f64>, allowed: &DMatrix<f64>) -> DMatrix<f64> {
    let weights =
        moves.zip_map(allowed, |count, allowed| (count + 1e-9) * f64::from(allowed > 0.0));
    normalised(&weights, allowed, |_| true)
}

/// The entries of `matrix`, row by row.
pub(super) fn by_rows(matrix: &DMatrix<f64>) -> Vec<f64> {
    matrix.transpose().data.into()
}

/// The derivative of Σ counts × ln probabilities by each of them, row by row.
pub(super) fn count_gradient(counts: &DMatrix<f64>, probabilities: &DMatrix<f64>) -> Vec<f64> {
    by_rows(&counts.zip_map(probabilities, bda_core::special::x_over_y))
}

/// Each row of `matrix` as a parameter called `name` and its number.
pub(super) fn row_parameters(
    name: &str,
    matrix: &DMatrix<f64>,
    domain: &Domain,
) -> Vec<(usize, Parameter)> {
    let row = |from| matrix.row(from).iter().copied().collect::<Vec<_>>();
    (0..matrix.nrows())
        .map(|from| (from, Parameter::new(format!("{name}.{from}"), row(from), domain.clone())))
        .collect()
}

/// Takes a matrix of the shape of `like` off the front of `values`, row by row.
pub(super) fn take_matrix(like: &DMatrix<f64>, values: &mut &[f64]) -> DMatrix<f64> {
    DMatrix::from_row_slice(
        like.nrows(),
        like.ncols(),
        values.split_off(..like.len()).unwrap_or_default(),
    )
}
