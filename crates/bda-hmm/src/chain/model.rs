//! The chain itself, and its parameters.

use bda_core::family::{Domain, Parameter};
use bda_core::require;
use nalgebra::{DMatrix, DVector};

use super::{Predictor, stationary_distribution};
use crate::error::ensure;
use crate::{Error, Result};

/// The most states that a model may have.
pub const MAX_STATES: usize = 1024;

/// The distribution of the hidden states: p(z₁) and p(zₙ | zₙ₋₁).
///
/// ```
/// use bda_hmm::{Chain, nalgebra::dmatrix};
///
/// let chain = Chain::new([1.0, 0.0], dmatrix![0.9, 0.1; 0.3, 0.7])?;
/// assert!((chain.stationary()?[0] - 0.75).abs() < 1e-15);
/// assert!((chain.dwell_times()[0] - 10.0).abs() < 1e-12);
/// # Ok::<(), bda_hmm::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Chain {
    pub(super) initial: DVector<f64>,
    pub(super) transitions: DMatrix<f64>,
    pub(super) independent: bool,
    pub(super) predictors: Vec<Predictor>,
}

impl Chain {
    /// A Markov chain. Row j of `transitions` is the distribution of the state after state j.
    ///
    /// # Errors
    /// Unless the sizes agree, and `initial` and each row are probabilities that sum to 1.
    pub fn new(initial: impl AsRef<[f64]>, transitions: DMatrix<f64>) -> Result<Self> {
        let (initial, (rows, columns)) = (initial.as_ref(), transitions.shape());
        let states = require_states(initial.len())?;
        ensure!(
            (rows, columns) == (states, states),
            "transitions has {rows} rows of {columns}, but initial has {states} states"
        );
        require::simplex("initial", initial)?;
        for (state, row) in transitions.row_iter().enumerate() {
            require::simplex("transitions", row.transpose().as_slice()).map_err(|cause| {
                Error::Invalid(format!("in row {} of {states} of transitions: {cause}", state + 1))
            })?;
        }
        let initial = DVector::from_column_slice(initial);
        Ok(Self { initial, transitions, independent: false, predictors: Vec::new() })
    }

    /// The chain of a mixture: each row's state is drawn afresh with these weights.
    ///
    /// # Errors
    /// Unless the weights are probabilities that sum to 1.
    pub fn independent(weights: impl AsRef<[f64]>) -> Result<Self> {
        let weights = weights.as_ref();
        require_states(weights.len())?;
        require::simplex("weights", weights)?;
        let empty = Self {
            initial: DVector::zeros(0),
            transitions: DMatrix::zeros(0, 0),
            independent: true,
            predictors: Vec::new(),
        };
        Ok(empty.with_probabilities(DVector::from_column_slice(weights), DMatrix::zeros(0, 0)))
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.initial.len()
    }

    /// The distribution of the first state, or a mixture's weights.
    pub fn initial(&self) -> &DVector<f64> {
        &self.initial
    }

    /// The probability of each move, from row to column. In a mixture each row is the weights.
    /// With predictors, it is the matrix at their centres.
    pub fn transitions(&self) -> &DMatrix<f64> {
        &self.transitions
    }

    /// Whether this is the chain of a mixture.
    pub fn is_independent(&self) -> bool {
        self.independent
    }

    /// The long-run share of time in each state.
    ///
    /// # Errors
    /// If that depends on where the chain starts.
    pub fn stationary(&self) -> Result<DVector<f64>> {
        stationary_distribution(&self.transitions)
    }

    /// The expected length of a stay in each state, which is infinite if it is never left.
    pub fn dwell_times(&self) -> DVector<f64> {
        // The sum of the ways out keeps the digits that 1 − A(k, k) would lose.
        let leaving =
            |from| (0..self.states()).filter(move |&to| to != from).map(move |to| (from, to));
        let rate = |from| leaving(from).fold(0.0, |sum, entry| sum + self.transitions[entry]);
        DVector::from_fn(self.states(), |from, _| 1.0 / rate(from))
    }

    /// The same kind of chain with other probabilities, unchecked. A mixture ignores `transitions`.
    pub(crate) fn with_probabilities(
        &self,
        initial: DVector<f64>,
        mut transitions: DMatrix<f64>,
    ) -> Self {
        if self.independent {
            transitions = DMatrix::from_fn(initial.len(), initial.len(), |_, to| initial[to]);
        }
        Self {
            initial,
            transitions,
            independent: self.independent,
            predictors: self.predictors.clone(),
        }
    }

    pub(crate) fn with_initial(&self, initial: DVector<f64>) -> Self {
        self.with_probabilities(initial, self.transitions.clone())
    }

    /// The chain whose state k is this one's state `order[k]`.
    pub(crate) fn reordered(&self, order: &[usize]) -> Self {
        let permuted = |matrix: &DMatrix<f64>| matrix.select_rows(order).select_columns(order);
        let mut chain =
            self.with_probabilities(self.initial.select_rows(order), permuted(&self.transitions));
        chain
            .predictors
            .iter_mut()
            .for_each(|predictor| predictor.slopes = permuted(&predictor.slopes));
        chain
    }

    /// The start, each row of the transitions, and each predictor's slopes, which have `units`.
    pub(crate) fn parameters(&self, units: &[f64]) -> Vec<Parameter> {
        let name = if self.independent { "weights" } else { "initial" };
        let mut parameters = vec![Parameter::new(name, self.initial.as_slice(), Domain::Simplex)];
        let by_row = self.transitions.transpose();
        for (from, row) in by_row.column_iter().enumerate().take(self.free_rows()) {
            parameters.push(Parameter::new(
                format!("transitions.{from}"),
                row.as_slice(),
                Domain::Simplex,
            ));
        }
        for (index, predictor) in self.predictors.iter().enumerate() {
            let unit = units.get(index).copied().unwrap_or(1.0);
            for from in 0..self.states() {
                let free = self.sloped_moves(from);
                let units =
                    (0..self.states()).map(|to| if free.contains(&to) { unit } else { 0.0 });
                let values: Vec<_> = predictor.slopes.row(from).iter().copied().collect();
                let name = format!("transition_predictors.{index}.slopes.{from}");
                parameters.push(Parameter::new(
                    name,
                    values,
                    Domain::Real { units: units.collect() },
                ));
            }
        }
        parameters
    }

    /// The number of rows of the transitions that are parameters in their own right.
    pub(crate) fn free_rows(&self) -> usize {
        if self.independent { 0 } else { self.states() }
    }

    /// The values of its parameters, end to end.
    pub(crate) fn values(&self) -> Vec<f64> {
        let mut values = self.initial.as_slice().to_vec();
        for matrix in
            [&self.transitions].into_iter().chain(self.predictors.iter().map(|each| &each.slopes))
        {
            matrix.row_iter().take(self.free_rows()).for_each(|row| values.extend(row));
        }
        values
    }

    /// The chain with the leading `values`, in the order of its parameters, and the rest of them.
    pub(crate) fn with_values<'a>(&self, values: &'a [f64]) -> (Self, &'a [f64]) {
        let states = self.states();
        let (initial, mut rest) = values.split_at(states);
        let mut matrix = |rows: usize| {
            let taken;
            (taken, rest) = rest.split_at(rows * states);
            DMatrix::from_row_slice(rows, states, taken)
        };
        let mut chain =
            self.with_probabilities(DVector::from_column_slice(initial), matrix(self.free_rows()));
        chain.predictors.iter_mut().for_each(|predictor| predictor.slopes = matrix(states));
        (chain, rest)
    }
}

/// Requires a number of states within the limits.
pub(crate) fn require_states(states: usize) -> Result<usize> {
    ensure!(
        (1..=MAX_STATES).contains(&states),
        "a model has 1 to {MAX_STATES} states, not {states}"
    );
    Ok(states)
}
