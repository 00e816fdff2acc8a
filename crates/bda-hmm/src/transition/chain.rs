//! The chain itself: a start, and transitions of some kind.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use bda_core::ensure;
use bda_core::family::{Domain, Parameter};
use bda_core::special::x_over_y;
use bda_core::{IntoMatrix, Rows, require};
use nalgebra::{DMatrix, DVector};
use rand::Rng;

use super::fixed::{self, Fixed};
use super::kind::{self, Kind, LastMove, Limits, Transitions};
use super::{ExpectedCounts, Predictor, Sums};
use crate::engine::{Extent, Smoothed, Trellis, Unroll};
use crate::{Error, Result, Sequences};

/// The most states that a model may have.
pub const MAX_STATES: usize = 1024;
/// The most states for which a hole is crossed by a power of the matrix.
#[doc(hidden)]
pub const MAX_STATES_ACROSS_HOLES: usize = 128;

/// The distribution of the hidden states: p(z₁) and p(zₙ | zₙ₋₁).
///
/// ```
/// use bda_hmm::Chain;
///
/// let chain = Chain::new([1.0, 0.0], [[0.9, 0.1], [0.3, 0.7]])?;
/// assert!((chain.stationary()?[0] - 0.75).abs() < 1e-15);
/// assert!((chain.dwell_times()[0] - 10.0).abs() < 1e-12);
/// # Ok::<(), bda_hmm::Error>(())
/// ```
///
/// | For | Use |
/// |---|---|
/// | one matrix | [`new`](Self::new) |
/// | a mixture | [`independent`](Self::independent) |
/// | moves that depend on other columns | [`with_predictors`](Self::with_predictors) |
/// | your own matrix for each row | [`given`](Self::given) |
/// | rows at uneven times | [`continuous`](Self::continuous) |
/// | stays that are not geometric | [`with_stays`](Self::with_stays) |
/// | sequences that end of themselves | [`ending`](Self::ending) |
///
/// With emissions it makes an [`Hmm`](crate::Hmm). It also answers the same questions from a table
/// of your own log-densities: see [`ln_likelihood`](Self::ln_likelihood).
#[derive(Debug, Clone)]
pub struct Chain {
    pub(super) initial: DVector<f64>,
    pub(super) kind: Kind,
}

impl Chain {
    pub(super) fn of(initial: &[f64], kind: impl Transitions) -> Self {
        Self { initial: DVector::from_column_slice(initial), kind: Arc::new(kind) }
    }

    /// Its transitions, if they are of the kind `T`.
    pub(super) fn kind<T: Transitions>(&self) -> Option<&T> {
        (&*self.kind as &dyn Any).downcast_ref()
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.initial.len()
    }

    /// The distribution of the first state, or a mixture's weights.
    pub fn initial(&self) -> &DVector<f64> {
        &self.initial
    }

    /// The probability of each move, from row to column.
    ///
    /// In a mixture each row is the weights. With predictors, it is the matrix at their centres. In
    /// continuous time it spans one unit. With stays, it is the move at the end of one.
    pub fn transitions(&self) -> &DMatrix<f64> {
        self.kind.matrix()
    }

    /// The transitions into a row whose predictors have these values.
    pub fn transitions_at(&self, predictors: &[f64]) -> Cow<'_, DMatrix<f64>> {
        self.kind.matrix_at(predictors, 1.0)
    }

    /// Makes the transitions depend on further columns, which follow the emissions' in the data.
    ///
    /// # Errors
    /// For a mixture or a chain with stays or ends, for too many predictors, or unless each has
    /// finite slopes for every move.
    pub fn with_predictors(self, predictors: Vec<Predictor>) -> Result<Self> {
        if predictors.is_empty() && self.predictors().is_empty() {
            return Ok(self);
        }
        Predictor::require_valid(&predictors, self.states())?;
        Ok(Self { kind: self.kind.with_predictors(predictors)?, ..self })
    }

    /// The effect of each predictor on the transitions.
    pub fn predictors(&self) -> &[Predictor] {
        self.kind.predictors()
    }

    /// The long-run share of time in each state. If sequences end, it is the share of their rows.
    ///
    /// # Errors
    /// If that depends on where the chain starts.
    pub fn stationary(&self) -> Result<DVector<f64>> {
        self.kind.long_run_shares(&self.initial)
    }

    /// The expected length of a stay in each state, which is infinite if it is never left. It is
    /// NaN for a [`given`](Self::given) chain, whose moves are in the data.
    pub fn dwell_times(&self) -> DVector<f64> {
        self.kind.mean_stays()
    }

    /// A matrix with its mean stays and the same jumps between states, and the time that one step of
    /// that matrix stands for. It ends up where this chain does, as soon on average.
    pub(crate) fn uniformised(&self) -> (DMatrix<f64>, f64) {
        let (stays, moves) = (
            self.dwell_times(),
            kind::off_diagonal(&self.rates().unwrap_or_else(|| self.transitions().clone())),
        );
        let (step, totals) =
            (if self.is_continuous() { stays.min().min(1e300) } else { 1.0 }, moves.column_sum());
        let jumps = moves.map_with_location(|from, _, weight| {
            x_over_y(weight, totals[from]) * step / stays[from]
        });
        (
            DMatrix::from_diagonal(&jumps.column_sum().map(|leaving| (1.0 - leaving).max(0.0)))
                + jumps,
            step,
        )
    }

    /// A chain of this kind, as a message names it.
    #[doc(hidden)]
    pub fn description(&self) -> &'static str {
        self.kind.description()
    }

    /// The kind and size of a model on it, whose states may be `observed`.
    #[doc(hidden)]
    pub fn title(&self, observed: bool) -> String {
        self.kind.title(if observed { "Markov chain" } else { "hidden Markov model" })
    }

    /// Whether the move between two rows reads the predictors of the earlier one.
    #[doc(hidden)]
    pub fn reads_earlier_row(&self) -> bool {
        self.kind.by_row().is_some_and(|matrices| matrices.is_continuous())
    }

    /// Whether steps are missing between two rows that are so far apart.
    #[doc(hidden)]
    pub fn is_hole(&self, elapsed: f64) -> bool {
        elapsed > 1.0 && !self.is_continuous()
    }

    /// Whether its long-run shares and mean stays follow from its parameters alone, with no other columns.
    #[doc(hidden)]
    pub fn has_own_durations(&self) -> bool {
        self.columns() == 0 && !self.is_independent()
    }

    /// Whether it gives a probability to the end of a sequence.
    pub fn models_lengths(&self) -> bool {
        self.kind.models_lengths()
    }

    /// See [`Transitions::draw_end`].
    pub(crate) fn draw_end(&self, rng: &mut dyn Rng, state: usize) -> bool {
        self.kind.draw_end(rng, state)
    }

    /// See [`Transitions::draw_elapsed`].
    pub(crate) fn draw_elapsed(&self, rng: &mut dyn Rng, last: LastMove) -> f64 {
        self.kind.draw_elapsed(rng, last)
    }

    /// The number of columns of the data that it reads.
    #[doc(hidden)]
    pub fn columns(&self) -> usize {
        self.kind.by_row().map_or(0, |matrices| matrices.columns())
    }

    /// See [`Transitions::matrix_at`].
    #[doc(hidden)]
    pub fn matrix_at(&self, predictors: &[f64], elapsed: f64) -> Cow<'_, DMatrix<f64>> {
        self.kind.matrix_at(predictors, elapsed)
    }

    /// See [`Transitions::next_states`].
    pub(crate) fn next_states(
        &self,
        from: usize,
        age: usize,
        predictors: &[f64],
        elapsed: f64,
    ) -> Vec<f64> {
        self.kind.next_states(from, age, predictors, elapsed)
    }

    /// See [`Transitions::is_homogeneous`].
    pub(crate) fn is_homogeneous(&self) -> bool {
        self.kind.is_homogeneous()
    }

    /// See [`Transitions::cost`].
    pub(crate) fn cost(&self) -> usize {
        self.kind.cost()
    }

    /// Requires the times of `data` to suit it, and its own columns, the last, to be valid.
    pub(crate) fn check(&self, data: &Sequences) -> Result<()> {
        let rows = data.rows();
        for column in rows.width() - self.columns()..rows.width() {
            for (row, &value) in rows.column(column).iter().enumerate() {
                if !self.accepts(value) {
                    let own = data.range(data.sequence_of(row));
                    let unread = if self.is_continuous() { own.end - 1 } else { own.start };
                    self.require_value(value, row == unread, row, column)?;
                }
            }
        }
        if let Some(elapsed) = data.elapsed().filter(|_| !self.is_continuous()) {
            data.ranges_after(1)
                .flatten()
                .try_for_each(|row| self.require_step(elapsed[row], row))?;
            ensure!(
                !data.has_holes() || self.crosses_holes() || self.is_independent(),
                "a chain with stays, or with over {MAX_STATES_ACROSS_HOLES} states, needs a row of missing values for each step of a hole"
            );
        }
        Ok(())
    }

    /// exp(Q × `elapsed`), if time is continuous and no predictor changes the rates.
    pub(crate) fn continuous_step(&self, elapsed: f64) -> Option<Cow<'_, DMatrix<f64>>> {
        (self.is_continuous() && self.columns() == 0).then(|| self.matrix_at(&[], elapsed))
    }

    /// Whether the engine can cross a hole in one step, by a power of its matrix.
    #[doc(hidden)]
    pub fn crosses_holes(&self) -> bool {
        self.states() <= MAX_STATES_ACROSS_HOLES && !self.has_stays()
    }

    /// As [`check`](Self::check), for one row of a stream, which is number `index` of its sequence.
    pub(crate) fn check_row(&self, row: Rows, elapsed: f64, index: usize) -> Result<()> {
        for column in row.width() - self.columns()..row.width() {
            let may_lack = index == 0 && !self.is_continuous();
            self.require_value(row.column(column)[0], may_lack, index, column)?;
        }
        if index > 0 { self.require_step(elapsed, index) } else { Ok(()) }
    }

    fn accepts(&self, value: f64) -> bool {
        // The engine multiplies two weights together before it scales them.
        if self.predictors().is_empty() {
            (0.0..=1e100).contains(&value)
        } else {
            value.is_finite()
        }
    }

    fn require_value(&self, value: f64, may_lack: bool, row: usize, column: usize) -> Result<()> {
        let expected = match self.predictors() {
            _ if self.accepts(value) || may_lack && value.is_nan() => return Ok(()),
            [] => "a number from 0 to 1e100, since it is the weight of a move into this row",
            _ if self.is_continuous() => {
                "a finite number, since it predicts the move out of this row"
            }
            _ => "a finite number, since it predicts the move into this row",
        };
        Err(bda_core::Error::Value { row, column, value, expected }.into())
    }

    /// Requires a time that may pass before `row`.
    pub(crate) fn require_step(&self, elapsed: f64, row: usize) -> Result<()> {
        let is_step = elapsed >= 1.0 && elapsed.fract() == 0.0;
        let is_valid =
            if self.is_continuous() { elapsed >= 0.0 && elapsed.is_finite() } else { is_step };
        if is_valid { Ok(()) } else { Err(Error::Interval { row, elapsed }) }
    }
}

/// The chain as a fit sees it.
impl Chain {
    fn with(&self, initial: DVector<f64>, kind: Option<Kind>) -> Self {
        let kind = kind.unwrap_or_else(|| self.kind.clone());
        Self { kind: kind.with_initial(&initial).unwrap_or(kind), initial }
    }

    /// The same kind of chain with other probabilities, unchecked. A mixture ignores `transitions`.
    pub(crate) fn with_probabilities(
        &self,
        initial: DVector<f64>,
        transitions: DMatrix<f64>,
    ) -> Self {
        self.with(initial, self.kind.with_matrix(transitions))
    }

    #[doc(hidden)]
    pub fn with_initial(&self, initial: DVector<f64>) -> Self {
        self.with(initial, None)
    }

    /// The same chain, starting in any state that it could have reached after so many `rows`, if those
    /// are more than it can start in.
    pub(crate) fn starting_after(&self, rows: usize) -> Option<Self> {
        if rows == 0 || self.is_independent() || self.initial.iter().all(|&p| p > 0.0) {
            return None;
        }
        let steps = if self.is_continuous() { self.states() } else { rows.min(self.states()) };
        let possible = self.possible_moves();
        let is_positive = |weight: f64| f64::from(weight > 0.0);
        let first = self.initial.map(is_positive);
        let step =
            |reached: DVector<f64>, _| (possible.tr_mul(&reached) + reached).map(is_positive);
        let reached = (0..steps).fold(first.clone(), step);
        (reached != first).then(|| self.with_initial(&reached / reached.sum()))
    }

    /// A start for a fit: this blank chain, made to move about as often as `moves` count. A mixture
    /// takes the states' `shares` of the rows instead.
    #[doc(hidden)]
    pub fn resembling(&self, shares: &DVector<f64>, moves: &DMatrix<f64>) -> Result<Self> {
        let initial =
            if self.is_independent() { shares / shares.sum() } else { self.initial.clone() };
        Ok(self.with(initial, self.kind.resembling(moves)?))
    }

    /// The chain whose state k is this one's state `order[k]`.
    pub(crate) fn reordered(&self, order: &[usize]) -> Self {
        self.with(self.initial.select_rows(order), Some(self.kind.reordered(order)))
    }

    /// The start, and then the parameters of the transitions. `units` are those of the slopes.
    pub(crate) fn parameters(&self, units: &[f64]) -> Vec<Parameter> {
        let start = Parameter::new(self.start_name(), self.initial.as_slice(), Domain::Simplex);
        [start]
            .into_iter()
            .chain(self.kind.parameters(units).into_iter().map(|(_, each)| each))
            .collect()
    }

    pub(crate) fn start_name(&self) -> &'static str {
        if self.is_independent() { "weights" } else { "initial" }
    }

    /// Its values as the model file has them.
    #[doc(hidden)]
    pub fn reported(&self) -> Vec<Parameter> {
        self.parameters(&[]).into_iter().take(1).chain(self.kind.reported()).collect()
    }

    /// The path of each parameter but the start, after the state whose moves it governs.
    pub(crate) fn paths_of_moves(&self) -> Vec<(usize, String)> {
        self.kind.parameters(&[]).into_iter().map(|(from, each)| (from, each.name)).collect()
    }

    /// Whether a Dirichlet is the conjugate prior of its start and of each row of its transitions.
    pub(crate) fn is_conjugate(&self) -> bool {
        self.kind.is_conjugate()
    }

    /// Whether it would be as free with its states in any other order.
    pub(crate) fn is_exchangeable(&self) -> bool {
        // The states of a given matrix are told apart by the data's columns.
        self.columns() == self.predictors().len()
            && self.possible_moves().iter().chain(&self.initial).all(|&p| p > 0.0)
    }

    /// See [`Transitions::possible_moves`].
    #[doc(hidden)]
    pub fn possible_moves(&self) -> DMatrix<f64> {
        self.kind.possible_moves()
    }

    /// See [`Transitions::simplified`].
    pub(crate) fn simplified(&self) -> Option<Self> {
        Some(Self { initial: self.initial.clone(), kind: self.kind.simplified()? })
    }

    /// See [`Transitions::nested`].
    pub(crate) fn nested(&self) -> Vec<Self> {
        let with = |kind| Self { initial: self.initial.clone(), kind };
        self.kind.nested().into_iter().map(with).collect()
    }

    /// See [`Transitions::embedding`].
    pub(crate) fn embedding(&self, nested: &Self) -> Result<Self> {
        Ok(self.with(nested.initial.clone(), self.kind.embedding(nested)?))
    }

    /// Whether EM has a step for it.
    pub(crate) fn has_step(&self) -> bool {
        true
    }

    /// Whether it has one when its start is tied to its transitions.
    pub(crate) fn has_tied_step(&self) -> bool {
        true
    }

    /// Requires that its start can be tied to its transitions.
    pub(crate) fn require_tiable(&self) -> Result<()> {
        ensure!(
            self.kind::<Fixed>().is_some(),
            "{} cannot have a stationary start",
            self.description()
        );
        Ok(())
    }

    /// The values of its parameters, end to end.
    pub(crate) fn values(&self) -> Vec<f64> {
        let mut values = self.initial.as_slice().to_vec();
        self.kind.parameters(&[]).into_iter().for_each(|(_, each)| values.extend(each.values));
        values
    }

    /// The chain with the leading `values`, which are then taken off.
    pub(crate) fn with_values(&self, values: &mut &[f64]) -> Result<Self> {
        let initial =
            DVector::from_column_slice(values.split_off(..self.states()).unwrap_or_default());
        Ok(self.with(initial, self.kind.with_values(values)?))
    }

    /// The E-step.
    pub(crate) fn accumulate(
        &self,
        chunk: &Smoothed,
        counts: &mut ExpectedCounts,
        sums: &mut Sums,
    ) {
        chunk.add_starts(counts.starts.as_mut_slice());
        self.kind.accumulate(chunk, counts, sums);
    }

    /// The M-step.
    pub(crate) fn maximize(
        &self,
        counts: &ExpectedCounts,
        sums: &Sums,
        limits: Limits,
    ) -> Result<Self> {
        if limits.stationary {
            return Ok(fixed::raise_tied(self, counts, limits));
        }
        let initial = if limits.held[0] {
            self.initial.clone()
        } else {
            &counts.starts / counts.starts.sum()
        };
        Ok(self.with(initial, self.kind.maximize(counts, sums, limits)?))
    }

    /// The derivative of the log-likelihood by each of its [`values`](Self::values), from an E-step.
    /// If the start is `stationary`, those by the transitions allow for how it follows them.
    pub(crate) fn value_gradient(
        &self,
        counts: &ExpectedCounts,
        sums: &Sums,
        stationary: bool,
    ) -> Result<Vec<f64>> {
        let tied = stationary.then(|| fixed::tied_counts(self, counts));
        let by_moves = self.kind.gradient(tied.as_ref().unwrap_or(counts), sums)?;
        Ok([counts.starts.zip_map(&self.initial, x_over_y).as_slice(), &by_moves].concat())
    }

    /// The chain with its predictors averaged over the rows of an E-step.
    pub(crate) fn averaged(&self, counts: &ExpectedCounts, sums: &Sums) -> Self {
        self.with(self.initial.clone(), self.kind.averaged(counts, sums))
    }
}

impl Unroll for Chain {
    fn states(&self) -> usize {
        self.initial.len()
    }

    fn trellis(&self, extent: Extent) -> Trellis {
        self.kind.clone().trellis(self.initial.as_slice(), extent)
    }
}

impl PartialEq for Chain {
    fn eq(&self, other: &Self) -> bool {
        self.values() == other.values() && self.fields().ok() == other.fields().ok()
    }
}

/// Requires a number of states within the limits.
#[doc(hidden)]
pub fn require_states(states: usize) -> Result<usize> {
    ensure!(
        (1..=MAX_STATES).contains(&states),
        "a model has 1 to {MAX_STATES} states, not {states}"
    );
    Ok(states)
}

/// Requires a valid start, and a row and a column of `matrix` for each of its states.
pub(super) fn require_start(initial: &[f64], name: &str, matrix: &DMatrix<f64>) -> Result<()> {
    let (states, (rows, columns)) = (require_states(initial.len())?, matrix.shape());
    ensure!(
        (rows, columns) == (states, states),
        "{name} has {rows} rows of {columns}, but initial has {states} states"
    );
    Ok(require::simplex("initial", initial)?)
}

/// Requires a square matrix whose rows are probabilities.
pub(crate) fn require_transitions(matrix: impl IntoMatrix) -> Result<DMatrix<f64>> {
    let matrix = matrix.into_matrix()?;
    ensure!(matrix.is_square() && !matrix.is_empty(), "the transitions are not square");
    require_rows("transitions", &matrix).map(|()| matrix)
}

/// Requires each row of `matrix` to be probabilities that sum to 1.
pub(super) fn require_rows(name: &'static str, matrix: &DMatrix<f64>) -> Result<()> {
    matrix.row_iter().enumerate().try_for_each(|(state, row)| {
        require::simplex(name, row.transpose().as_slice()).map_err(|cause| {
            Error::Invalid(format!("in row {} of {} of {name}: {cause}", state + 1, matrix.nrows()))
        })
    })
}
