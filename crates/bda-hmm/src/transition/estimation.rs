//! The chain as a fit sees it. Its parameters are the start, a row of the moves for each state, any slopes,
//! and then those of any stays. With ends, each row is followed by its probability of ending.

use std::borrow::Cow;
use std::sync::Arc;

use bda_core::ensure;
use bda_core::family::{Domain, Parameter};
use bda_core::parameters::values_of;
use bda_core::special::x_over_y;
use nalgebra::{DMatrix, DVector};

use super::fixed::{self, Fixed};
use super::kind::{self, Kind, Limits};
use super::{Chain, ChainSums, ExpectedCounts, ending, stationary};
use crate::Result;
use crate::engine::Smoothed;

/// Its parameters.
impl Chain {
    pub(super) fn with(&self, initial: DVector<f64>, moves: Option<Kind>) -> Self {
        let moves = moves.unwrap_or_else(|| self.moves.clone());
        let moves = moves.with_initial(&initial).unwrap_or(moves);
        Self { initial, moves, stays: self.stays.clone(), ends: self.ends.clone() }
    }

    #[doc(hidden)]
    pub fn with_initial(&self, initial: DVector<f64>) -> Self {
        self.with(initial, None)
    }

    /// The transitions, with any ends as one more column.
    pub(crate) fn outcomes(&self) -> DMatrix<f64> {
        ending::beside(self.transitions(), self.ends.as_ref().map_or(&[], |ends| ends.as_slice()))
    }

    /// The same kind of chain with another start and other [`outcomes`](Self::outcomes), unchecked.
    pub(crate) fn with_probabilities(&self, initial: DVector<f64>, outcomes: DMatrix<f64>) -> Self {
        let states = self.states();
        let ends = self.ends.as_ref().map(|_| outcomes.column(states).into_owned());
        let moves = self.moves.with_matrix(outcomes.resize_horizontally(states, 0.0));
        Self { ends, ..self.with(initial, moves) }
    }

    /// The same chain, with no move out of these `states`. Any stay in one ends with the sequence.
    pub(crate) fn absorbed_in(&self, states: &[usize]) -> Self {
        let mut outcomes = self.outcomes();
        for &state in states {
            let end = self
                .ends
                .as_ref()
                .map_or(0.0, |ends| if self.stays.is_some() { 1.0 } else { ends[state] });
            outcomes.row_mut(state).fill(end);
            outcomes.view_mut((state, 0), (1, self.states())).fill(0.0);
            outcomes[(state, state)] = 1.0 - end;
        }
        let chain = self.with_probabilities(self.initial.clone(), outcomes);
        Self { stays: self.stays.as_ref().map(|stays| stays.under(chain.transitions())), ..chain }
    }

    /// The same chain, starting in any state that it could have reached after so many `rows`, if those
    /// are more than it can start in.
    pub(crate) fn starting_after(&self, rows: usize) -> Option<Self> {
        if rows == 0 || !self.has_moves() || self.initial.iter().all(|&p| p > 0.0) {
            return None;
        }
        let steps = if self.clock() == kind::Clock::Continuous {
            self.states()
        } else {
            rows.min(self.states())
        };
        let possible = self.possible_moves();
        let is_positive = |weight: f64| f64::from(weight > 0.0);
        let first = self.initial.map(is_positive);
        let step =
            |reached: DVector<f64>, _| (possible.tr_mul(&reached) + reached).map(is_positive);
        let reached = (0..steps).fold(first.clone(), step);
        (reached != first).then(|| self.with_initial(&reached / reached.sum()))
    }

    /// The chain whose state k is this one's state `order[k]`.
    pub(crate) fn reordered(&self, order: &[usize]) -> Self {
        Self {
            stays: self.stays.as_ref().map(|stays| stays.reordered(order)),
            ends: self.ends.as_ref().map(|ends| ends.select_rows(order)),
            ..self.with(self.initial.select_rows(order), Some(self.moves.reordered(order)))
        }
    }

    /// Each parameter but the start, after the state whose moves it governs.
    fn parameters_of_moves(&self, units: &[f64]) -> Vec<(usize, Parameter)> {
        let mut parameters = self.moves.parameters(units);
        for ((_, row), &end) in parameters.iter_mut().zip(self.ends.iter().flatten()) {
            row.values.push(end);
        }
        parameters.extend(self.stays.iter().flat_map(|stays| stays.parameters()));
        parameters
    }

    /// Its parameters. `units` are those of the slopes.
    pub(crate) fn parameters(&self, units: &[f64]) -> Vec<Parameter> {
        [self.start()]
            .into_iter()
            .chain(self.parameters_of_moves(units).into_iter().map(|(_, each)| each))
            .collect()
    }

    fn start(&self) -> Parameter {
        Parameter::new(self.start_name(), self.initial.as_slice(), Domain::Simplex)
    }

    pub(crate) fn start_name(&self) -> &'static str {
        if self.has_moves() { "initial" } else { "weights" }
    }

    /// Its values as the model file has them.
    #[doc(hidden)]
    pub fn reported(&self) -> Vec<Parameter> {
        let mut reported = [vec![self.start()], self.moves.reported()].concat();
        if let Some(ends) = &self.ends {
            reported[1..=ends.len()].iter_mut().for_each(|row| row.domain = Domain::Probability);
            reported.push(Parameter::new("ends", ends.as_slice(), Domain::Probability));
        }
        reported
            .extend(self.stays.iter().flat_map(|stays| stays.parameters()).map(|(_, each)| each));
        reported
    }

    /// The path of each parameter but the start, after the state whose moves it governs.
    pub(crate) fn paths_of_moves(&self) -> Vec<(usize, String)> {
        self.parameters_of_moves(&[]).into_iter().map(|(from, each)| (from, each.name)).collect()
    }

    /// The values of its parameters, end to end.
    pub(crate) fn values(&self) -> Vec<f64> {
        let mut values = self.initial.as_slice().to_vec();
        self.parameters_of_moves(&[]).into_iter().for_each(|(_, each)| values.extend(each.values));
        values
    }

    /// The chain with the leading `values`, which are then taken off.
    pub(crate) fn with_values(&self, values: &mut &[f64]) -> Result<Self> {
        let states = self.states();
        let initial = DVector::from_column_slice(values.split_off(..states).unwrap_or_default());
        let mut chain = match &self.ends {
            None => self.with(initial, self.moves.with_values(values)?),
            Some(_) => {
                let count = values_of(&self.moves.reported()).len() + states;
                let (ends, of_moves) =
                    ending::take_ends(states, values.split_off(..count).unwrap_or_default());
                Self {
                    ends: Some(ends),
                    ..self.with(initial, self.moves.with_values(&mut &of_moves[..])?)
                }
            }
        };
        chain.stays = self.stays.as_ref().map(|stays| stays.with_values(values)).transpose()?;
        Ok(chain)
    }

    /// Whether a Dirichlet is the conjugate prior of its start and of each row of its outcomes.
    pub(crate) fn is_conjugate(&self) -> bool {
        self.moves.is_conjugate() && self.stays.is_none()
    }

    /// See [`Transitions::numbers_states`](kind::Transitions::numbers_states).
    pub(crate) fn numbers_states(&self) -> bool {
        self.moves.numbers_states()
    }

    /// Whether it would be as free with its states in any other order.
    pub(crate) fn is_exchangeable(&self) -> bool {
        !self.numbers_states()
            && self.possible_moves().iter().chain(&self.initial).all(|&p| p > 0.0)
    }

    /// A matrix that is above 0 for each move that can be made directly, staying put included.
    #[doc(hidden)]
    pub fn possible_moves(&self) -> DMatrix<f64> {
        let possible = self.moves.possible_moves();
        match self.stays {
            Some(_) => {
                possible.map_with_location(|from, to, jump| f64::from(from == to || jump > 0.0))
            }
            None => possible,
        }
    }
}

/// The starts of a search.
impl Chain {
    /// This blank chain, made to move about as often as `moves` count. A mixture takes the states' `shares`
    /// of the rows instead.
    #[doc(hidden)]
    pub fn resembling(&self, shares: &DVector<f64>, moves: &DMatrix<f64>) -> Result<Self> {
        let initial = if self.has_moves() { self.initial.clone() } else { shares / shares.sum() };
        let stays = self.stays.as_ref().map(|stays| stays.resembling(moves)).transpose()?;
        Ok(Self { stays, ..self.with(initial, self.moves.resembling(moves)) }
            .leaving_room_to_end(|_| true))
    }

    /// A blank chain that is much cheaper to fit, and whose optimum is a good start for this one.
    pub(crate) fn simplified(&self) -> Option<Self> {
        /// The chance that a sequence ends after a row, from which EM soon moves.
        const END: f64 = 0.05;
        if self.stays.is_none() || self.columns() > 0 || self.numbers_states() {
            return None;
        }
        let possible = self.possible_moves();
        let plain = Self {
            initial: self.initial.clone(),
            moves: Fixed::kind(kind::normalised(&possible, &possible, |_| true)),
            stays: None,
            ends: self.ends.as_ref().map(|ends| ends.map(|end| END * f64::from(end > 0.0))),
        };
        Some(plain.leaving_room_to_end(|_| true))
    }

    /// The blank chains that it contains, each simpler in one part.
    pub(crate) fn nested(&self) -> Vec<Self> {
        let mut nested = Vec::new();
        if !self.predictors().is_empty() {
            nested.extend(self.clone().with_predictors(Vec::new()));
        }
        if let Some(stays) = &self.stays {
            nested.extend(self.simplified().filter(|_| stays.may_be_geometric()));
            nested.extend(
                stays.nested().into_iter().map(|stays| Self { stays: Some(stays), ..self.clone() }),
            );
        }
        nested
    }

    /// Whether its E-step is so slow that a search should set out only from the [`nested`](Self::nested) optima.
    pub(crate) fn is_costly(&self) -> bool {
        self.stays.is_some() && self.columns() > 0
    }

    /// The chain like this blank one that behaves as a `nested` one does.
    pub(crate) fn embedding(&self, nested: &Self) -> Result<Self> {
        let initial = nested.initial.clone();
        let mut chain = match self.moves.embedding(&*nested.moves) {
            Some(moves) => self.with(initial, Some(moves)),
            None => {
                self.with_probabilities(initial, kind::masked(&nested.outcomes(), &self.outcomes()))
            }
        };
        if !nested.predictors().is_empty() {
            chain = chain.with_predictors(nested.predictors().to_vec())?;
        }
        chain.stays = self.stays.as_ref().map(|stays| stays.embedding(nested)).transpose()?;
        Ok(chain)
    }
}

/// EM, and the gradient.
impl Chain {
    /// Whether EM has a step for it.
    pub(crate) fn has_step(&self) -> bool {
        self.moves.has_step()
    }

    /// Whether it has one when its start is tied to its transitions.
    pub(crate) fn has_tied_step(&self) -> bool {
        self.is_conjugate()
    }

    /// Requires that its start can be tied to its transitions.
    pub(crate) fn require_tiable(&self) -> Result<()> {
        let is_ever_final = (0..self.states()).any(|state| self.moves.is_final(state));
        ensure!(
            self.ends.is_none() && !is_ever_final,
            "a chain whose sequences end cannot return, so it cannot have a stationary start"
        );
        self.intensities().map(drop)
    }

    /// The E-step.
    pub(crate) fn accumulate(
        &self,
        chunk: &Smoothed,
        counts: &mut ExpectedCounts,
        sums: &mut ChainSums,
    ) {
        let trellis = chunk.trellis();
        chunk.add_starts(counts.starts.as_mut_slice());
        self.moves.accumulate(chunk, counts, &mut sums.moves);
        if trellis.memory > 0 && self.presample().is_some() {
            let moves = chunk.presample_moves();
            self.moves.accumulate_at_centres(&moves, counts, &mut sums.moves);
            *sums.presample.at(0, self.states(), 1) += moves.column_sum();
        }
        if self.ends.is_some() && chunk.counts_ends() {
            let mut by_node = vec![0.0; trellis.nodes()];
            chunk.add_ends(&mut by_node);
            counts.ends += DVector::from_vec(trellis.sum_by_state(&by_node));
        }
        if let Some(stays) = &self.stays {
            stays.accumulate(chunk, sums);
        }
    }

    /// `counts`, less the rows at which a stay goes on and so no move is made.
    fn without_stays<'a>(&self, counts: &'a ExpectedCounts) -> Cow<'a, ExpectedCounts> {
        let mut counts = Cow::Borrowed(counts);
        for state in self.stays.iter().flat_map(|stays| stays.left_states()) {
            counts.to_mut().moves[(state, state)] = 0.0;
        }
        counts
    }

    /// The M-step.
    pub(crate) fn maximize(
        &self,
        counts: &ExpectedCounts,
        sums: &ChainSums,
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
        let counts = self.without_stays(counts);
        let mut chain = self.with(initial, self.moves.maximize(&counts, &sums.moves, limits)?);
        if let Some(stays) = &self.stays {
            chain.stays =
                Some(stays.maximize(sums, &limits.held[1 + self.moves.parameters(&[]).len()..])?);
        }
        if let Some(ends) = &mut chain.ends {
            ending::maximize(ends, &counts, sums, limits);
        }
        Ok(chain.leaving_room_to_end(|from| limits.frees(from)))
    }

    /// The derivative of the log-likelihood by each of its [`values`](Self::values), from an E-step.
    /// If the start is `stationary`, those by the other values allow for how it follows them.
    pub(crate) fn value_gradient(
        &self,
        counts: &ExpectedCounts,
        sums: &ChainSums,
        stationary: bool,
    ) -> Result<Vec<f64>> {
        let by_start = counts.starts.zip_map(&self.initial, x_over_y);
        let mut by_others = self.moves.gradient(&self.without_stays(counts), &sums.moves);
        if let Some(ends) = &self.ends {
            ending::add_gradient(ends, counts, sums, &mut by_others);
        }
        if let Some(stays) = &self.stays {
            by_others.extend(stays.gradient(sums)?);
        }
        if stationary {
            by_others
                .iter_mut()
                .zip(self.gradient_through_shares(&by_start)?)
                .for_each(|(sum, more)| *sum += more);
        }
        Ok([by_start.as_slice(), &by_others].concat())
    }

    /// The derivative of `by_start` · the long-run shares, by each value after the start.
    fn gradient_through_shares(&self, by_start: &DVector<f64>) -> Result<Vec<f64>> {
        let intensities = self.intensities()?;
        let by_intensities = stationary::gradient(&intensities, &self.initial, by_start);
        let Some(stays) = &self.stays else { return Ok(self.moves.pull_back(&by_intensities)) };
        let means = stays.means();
        let by_jumps = by_intensities.map_with_location(|from, _, slope| slope / means[from]);
        let by_means = -by_jumps.component_mul(&intensities).column_sum();
        Ok([self.moves.pull_back(&by_jumps), stays.pull_back(&by_means)?].concat())
    }

    /// The chain with the predictors of its moves averaged over the rows of an E-step.
    pub(crate) fn averaged(&self, counts: &ExpectedCounts, sums: &ChainSums) -> Self {
        let moves = self.moves.averaged(&self.without_stays(counts), &sums.moves);
        self.with(self.initial.clone(), moves).leaving_room_to_end(|_| true)
    }

    /// The chain whose moves are this one's on average over some weighted `values` of its columns, and whose
    /// stays are centred on their mean.
    pub(crate) fn averaged_over(&self, values: &[(f64, Vec<f64>)]) -> Result<Self> {
        let total: f64 = values.iter().map(|(weight, _)| weight).sum();
        let read = self.moves.width();
        let mut intensities = DMatrix::zeros(self.states(), self.states());
        let mut centres = DVector::zeros(self.columns() - read);
        for (weight, values) in values {
            intensities += weight / total * self.moves.intensities_at(&values[..read]);
            centres += weight / total * DVector::from_column_slice(&values[read..]);
        }
        ensure!(intensities.iter().all(|each| each.is_finite()), "a rate is out of range");
        let plain = self.clone().with_predictors(Vec::new())?;
        let moves = plain.moves.with_values(&mut &kind::by_rows(&intensities)[..])?;
        let stays = self.stays.as_ref().map(|stays| Arc::new(stays.centred_on(centres.as_slice())));
        Ok(Self { stays, ..plain.with(self.initial.clone(), moves) })
    }
}
