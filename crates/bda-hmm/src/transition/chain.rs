//! The chain itself, and what can be asked of it.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use bda_core::ensure;
use bda_core::report::counted;
use bda_core::special::x_over_y;
use bda_core::{IntoMatrix, Rows, require};
use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};

use super::kind::{self, Clock, Kind, LastMove, Transitions};
use super::stays::Stays;
use super::{Predictor, equilibrium};
use crate::engine::{Extent, Trellis, Unroll};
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
/// | For moves that are | Use |
/// |---|---|
/// | one matrix | [`new`](Self::new) |
/// | none, as in a mixture | [`independent`](Self::independent) |
/// | rates, for rows at uneven times | [`continuous`](Self::continuous) |
/// | one matrix, or to the end of the sequence | [`ending`](Self::ending) |
/// | a matrix in each row of the data | [`given`](Self::given) |
/// | a function of your own parameters | [`from_moves`](Self::from_moves) |
///
/// Then add [predictors](Self::with_predictors) of the moves, or [stays](Self::with_stays) that are not
/// geometric, or both. With emissions it makes an [`Hmm`](crate::Hmm). It also answers the same questions
/// from a table of your own log-densities: see [`ln_likelihood`](Self::ln_likelihood).
#[derive(Debug, Clone)]
pub struct Chain {
    pub(super) initial: DVector<f64>,
    pub(super) moves: Kind,
    pub(super) stays: Option<Arc<Stays>>,
    /// What each row of the moves' matrix leaves of 1.
    pub(super) ends: Option<DVector<f64>>,
}

impl Chain {
    pub(super) fn of(initial: &[f64], moves: impl Transitions) -> Self {
        Self {
            initial: DVector::from_column_slice(initial),
            moves: Arc::new(moves),
            stays: None,
            ends: None,
        }
    }

    /// Its moves, if they are of the kind `T`. Only that kind's own file asks.
    pub(super) fn kind<T: Transitions>(&self) -> Option<&T> {
        (&*self.moves as &dyn Any).downcast_ref()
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
        self.moves.matrix()
    }

    /// The transitions into a row whose predictors have these values.
    pub fn transitions_at(&self, predictors: &[f64]) -> Cow<'_, DMatrix<f64>> {
        self.moves.matrix_at(predictors, 1.0)
    }

    /// Makes the transitions depend on further columns, which follow the emissions' in the data. With
    /// stays, they govern where a stay leads. The probability of ending does not depend on them.
    ///
    /// # Errors
    /// For a mixture, for too many predictors, or unless each has finite slopes for every move.
    #[doc(alias = "covariates")]
    pub fn with_predictors(self, predictors: Vec<Predictor>) -> Result<Self> {
        if predictors.is_empty() && self.predictors().is_empty() {
            return Ok(self);
        }
        Predictor::require_valid(&predictors, &self.moves.possible_moves())?;
        Ok(Self { moves: self.moves.with_predictors(predictors, self.ends.is_some())?, ..self })
    }

    /// The effect of each predictor on the transitions.
    pub fn predictors(&self) -> &[Predictor] {
        self.moves.predictors()
    }

    /// The long-run share of time in each state. If sequences end, it is the share of their rows.
    ///
    /// # Errors
    /// If that depends on where the chain starts.
    pub fn stationary(&self) -> Result<DVector<f64>> {
        equilibrium(&self.intensities()?)
    }

    /// The rate of each move between different states, per unit of time in the first. A sequence that
    /// ends is followed by another.
    pub(super) fn intensities(&self) -> Result<DMatrix<f64>> {
        let lacks =
            || Error::Invalid(format!("{} has no long-run shares of its own", self.description()));
        let mut intensities = self.moves.intensities().ok_or_else(lacks)?.clone();
        if let Some(ends) = &self.ends {
            intensities += ends * self.initial.transpose();
        }
        Ok(match self.stays.as_ref().map(|stays| stays.means()) {
            Some(means) => intensities.map_with_location(|from, _, jump| jump / means[from]),
            None => intensities,
        })
    }

    /// The expected length of a stay in each state, which is infinite if it is never left. Any predictors
    /// are at their centres. It is NaN for a [`given`](Self::given) chain, whose moves are in the data.
    #[doc(alias = "sojourn")]
    pub fn dwell_times(&self) -> DVector<f64> {
        match (&self.stays, self.moves.intensities()) {
            (Some(stays), _) => stays.means(),
            (None, Some(intensities)) => self
                .ends
                .iter()
                .fold(kind::leaving(intensities), |sum, ends| sum + ends)
                .map(f64::recip),
            (None, None) => DVector::repeat(self.states(), f64::NAN),
        }
    }

    /// A matrix with its mean stays and the same jumps between states, and the time that one step of
    /// that matrix stands for. It ends up where this chain does, as soon on average.
    pub(crate) fn uniformised(&self) -> (DMatrix<f64>, f64) {
        let stays = self.dwell_times();
        let moves = kind::off_diagonal(self.moves.intensities().unwrap_or(self.transitions()));
        let step = if self.clock() == Clock::Continuous { stays.min().min(1e300) } else { 1.0 };
        let totals = moves.column_sum();
        let jumps = moves.map_with_location(|from, _, weight| {
            x_over_y(weight, totals[from]) * step / stays[from]
        });
        let staying = jumps.column_sum().map(|leaving| (1.0 - leaving).max(0.0));
        (DMatrix::from_diagonal(&staying) + jumps, step)
    }

    /// A chain of this kind, as a message names it.
    #[doc(hidden)]
    pub fn description(&self) -> String {
        let parts = [(self.stays.is_some(), "stays"), (self.ends.is_some(), "ends")];
        let parts = Vec::from_iter(parts.into_iter().filter_map(|(has, part)| has.then_some(part)));
        match (&parts[..], self.predictors()) {
            ([], _) => self.moves.description().into(),
            (_, []) => format!("a chain with {}", parts.join(" and ")),
            _ => format!("{} and {}", self.moves.description(), parts.join(" and ")),
        }
    }

    /// What one of its states is called.
    #[doc(hidden)]
    pub fn noun(&self) -> &'static str {
        if self.has_moves() { "state" } else { "component" }
    }

    /// The kind and size of a model on it, whose states may be `observed`.
    #[doc(hidden)]
    pub fn title(&self, observed: bool) -> String {
        let model = match (observed, &self.stays) {
            (true, _) => "Markov chain",
            (false, None) => "hidden Markov model",
            (false, Some(_)) => "hidden semi-Markov model",
        };
        let title = self.moves.title(model, &counted(self.states(), self.noun()));
        if self.ends.is_some() { title + " and ends" } else { title }
    }

    /// What it makes of the time between rows.
    #[doc(hidden)]
    pub fn clock(&self) -> Clock {
        self.moves.clock()
    }

    /// Whether a row's state depends on the one before. If not, the start governs every row.
    #[doc(hidden)]
    pub fn has_moves(&self) -> bool {
        self.clock() != Clock::Ignored
    }

    /// Whether the move between two rows reads the predictors of the earlier one.
    #[doc(hidden)]
    pub fn reads_earlier_row(&self) -> bool {
        self.clock() == Clock::Continuous
    }

    /// Whether steps are missing between two rows that are so far apart.
    #[doc(hidden)]
    pub fn is_hole(&self, elapsed: f64) -> bool {
        elapsed > 1.0 && self.clock() != Clock::Continuous
    }

    /// Whether its long-run shares and mean stays follow from its parameters alone, with no other columns.
    #[doc(hidden)]
    pub fn has_own_durations(&self) -> bool {
        self.columns() == 0 && self.has_moves()
    }

    /// Whether it gives a probability to the end of a sequence.
    pub fn models_lengths(&self) -> bool {
        self.ends.is_some()
    }

    /// The number of columns of the data that it reads: those of its moves, and then those of its stays.
    #[doc(hidden)]
    pub fn columns(&self) -> usize {
        self.moves.width() + self.stay_centres().len()
    }

    /// Gives `columns`, which are those of a move, the stays' columns from the row that `opened` the stay.
    pub(crate) fn carry_opening(&self, columns: &mut [f64], opened: impl Iterator<Item = f64>) {
        columns
            .iter_mut()
            .zip(opened)
            .skip(self.moves.width())
            .for_each(|(column, value)| *column = value);
    }

    /// The probability that a stay in `state` ends after `age` + 1 rows. It is 1 if every row makes a move.
    fn hazard(&self, state: usize, age: usize, columns: &[f64]) -> f64 {
        let predictors = columns.get(self.moves.width()..).unwrap_or_default();
        self.stays.as_ref().map_or(1.0, |stays| stays.hazard(state, age, predictors))
    }

    /// The probability of each state at the next row, after `age` + 1 rows in `from`. What they leave of
    /// 1 is the probability that the sequence ends. See [`carry_opening`](Self::carry_opening) for the `columns`.
    pub(crate) fn next_states(
        &self,
        from: usize,
        age: usize,
        columns: &[f64],
        elapsed: f64,
    ) -> Vec<f64> {
        let hazard = self.hazard(from, age, columns);
        let mut next = self.moves.next_states(
            from,
            &columns[..self.moves.width().min(columns.len())],
            elapsed,
        );
        next.iter_mut().for_each(|jump| *jump *= hazard);
        next[from] += 1.0 - hazard;
        next
    }

    /// Whether [`next_states`](Self::next_states) depends on nothing but the state and the time.
    pub(crate) fn is_homogeneous(&self) -> bool {
        self.columns() == 0 && self.stays.is_none()
    }

    /// Draws whether a simulated sequence ends after `age` + 1 rows in `state`.
    pub(crate) fn draw_end(
        &self,
        rng: &mut dyn Rng,
        state: usize,
        age: usize,
        columns: &[f64],
    ) -> bool {
        match &self.ends {
            Some(ends) => rng.random::<f64>() < ends[state] * self.hazard(state, age, columns),
            None => self.moves.is_final(state),
        }
    }

    /// See [`Transitions::draw_elapsed`].
    pub(crate) fn draw_elapsed(&self, rng: &mut dyn Rng, last: LastMove) -> f64 {
        self.moves.draw_elapsed(rng, last)
    }

    /// The moves among the rows before a sequence's first, for emissions that remember those. Predictors
    /// are at their centres, and no sequence ends. `None` if those rows are taken to be in the first row's state.
    pub(crate) fn presample(&self) -> Option<DMatrix<f64>> {
        let matrix = (self.stays.is_none() && self.clock() != Clock::Continuous)
            .then(|| self.transitions())?;
        let staying = DMatrix::identity(self.states(), self.states());
        Some(if self.ends.is_some() {
            kind::normalised(matrix, &staying, |_| true)
        } else {
            matrix.clone()
        })
    }

    /// Roughly, the multiplications that an E-step spends on each row.
    pub(crate) fn cost(&self) -> usize {
        let is_plain = self.columns() == 0 && self.ends.is_none();
        self.moves.cost()
            + self.stays.as_ref().map_or(0, |stays| stays.cost() * if is_plain { 1 } else { 4 })
    }

    /// Requires the times of `data` to suit it, and its own columns, the last, to be valid.
    pub(crate) fn check(&self, data: &Sequences) -> Result<()> {
        let rows = data.rows();
        for (index, column) in (rows.width() - self.columns()..rows.width()).enumerate() {
            let (accepted, expected) = self.rule_of(index);
            for (row, &value) in rows
                .column(column)
                .iter()
                .enumerate()
                .filter(|(_, value)| !accepted.contains(value))
            {
                let sequence = data.range(data.sequence_of(row));
                let unread =
                    if self.reads_earlier_row() { sequence.end - 1 } else { sequence.start };
                if !(value.is_nan() && row == unread && index < self.moves.width()) {
                    return Err(bda_core::Error::Value { row, column, value, expected }.into());
                }
            }
        }
        if let Some(elapsed) = data.elapsed().filter(|_| self.clock() != Clock::Continuous) {
            data.ranges_after(1)
                .flatten()
                .try_for_each(|row| self.require_step(elapsed[row], row))?;
            ensure!(
                !data.has_holes() || self.crosses_holes() || !self.has_moves(),
                "a chain with stays, or with over {MAX_STATES_ACROSS_HOLES} states, needs a row of missing values for each step of a hole"
            );
        }
        Ok(())
    }

    /// exp(Q × `elapsed`), if time is continuous and no predictor changes the rates.
    pub(crate) fn continuous_step(&self, elapsed: f64) -> Option<Cow<'_, DMatrix<f64>>> {
        (self.clock() == Clock::Continuous && self.columns() == 0)
            .then(|| self.moves.matrix_at(&[], elapsed))
    }

    /// Whether the engine can cross a hole in one step, by a power of its matrix.
    #[doc(hidden)]
    pub fn crosses_holes(&self) -> bool {
        self.states() <= MAX_STATES_ACROSS_HOLES && self.stays.is_none()
    }

    /// As [`check`](Self::check), for one row of a stream, which is number `row` of its sequence.
    pub(crate) fn check_row(&self, values: Rows, elapsed: f64, row: usize) -> Result<()> {
        for (index, column) in (values.width() - self.columns()..values.width()).enumerate() {
            let (accepted, expected) = self.rule_of(index);
            let value = values.column(column)[0];
            let is_unread = row == 0 && !self.reads_earlier_row() && index < self.moves.width();
            if !(accepted.contains(&value) || value.is_nan() && is_unread) {
                return Err(bda_core::Error::Value { row, column, value, expected }.into());
            }
        }
        if row > 0 { self.require_step(elapsed, row) } else { Ok(()) }
    }

    fn rule_of(&self, column: usize) -> kind::Rule {
        match column < self.moves.width() {
            true => self.moves.rule(),
            false => (
                f64::MIN..=f64::MAX,
                "a finite number, since it predicts a stay that begins at this row",
            ),
        }
    }

    /// Requires a time that may pass before `row`.
    pub(crate) fn require_step(&self, elapsed: f64, row: usize) -> Result<()> {
        let is_valid = match self.clock() {
            Clock::Continuous => elapsed >= 0.0 && elapsed.is_finite(),
            _ => elapsed >= 1.0 && elapsed.fract() == 0.0,
        };
        if is_valid { Ok(()) } else { Err(Error::Interval { row, elapsed }) }
    }
}

impl Unroll for Chain {
    fn states(&self) -> usize {
        self.initial.len()
    }

    fn trellis(&self, extent: Extent) -> Trellis {
        let mut plain = self.moves.clone().trellis(self.initial.as_slice());
        plain.ends.extend(self.ends.iter().flatten());
        match &self.stays {
            Some(stays) => stays.unroll(plain, self.transitions(), extent),
            None => plain,
        }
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
