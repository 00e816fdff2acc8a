//! Stays (sojourns) of any length: a hidden semi-Markov model.
//!
//! Each state is split into *ticks*, which tell how far its stay has got. They are its [`ages`], or with
//! predictors a [`countdown`]. They are cut off where hardly any stay lasts, and the engine asks for more
//! if the data need them.

mod ages;
mod countdown;
mod families;
mod known;
mod table;
mod ticks;

use std::sync::Arc;

use bda_core::family::{Constraints, Parameter};
use bda_core::parameters::values_of;
use bda_core::special::x_over_y;
use bda_core::{Family, Univariate, ensure, require};
use nalgebra::{DMatrix, DVector};

pub(super) use self::families::StayFields;
pub use self::known::KnownStay;
use super::kind::{self, Clock};
use super::{Chain, ChainSums};
use crate::Result;
use crate::emission::{Block, BlockGradient, Nudge};
use crate::engine::Smoothed;

impl Chain {
    /// Gives each state a distribution for the length of its stays: a stay is 1 + a draw from it. The
    /// first stay of a sequence begins at its first row, and the last may go on past its end.
    ///
    /// The transitions then say which state follows a stay, so each has 0 on the diagonal, or 1 if the
    /// state is never left. Any [`Family`] will do whose [`marginal`](Family::marginal) is a
    /// distribution of counts, and [`KnownStay`] for one that is not to be fitted.
    ///
    /// ```
    /// use bda_hmm::{Chain, distribution::Poisson};
    ///
    /// let stays = vec![Poisson::new(9.0)?, Poisson::new(29.0)?];
    /// let chain = Chain::new([1.0, 0.0], [[0.0, 1.0], [1.0, 0.0]])?.with_stays(stays)?;
    /// assert!((chain.stationary()?[0] - 0.25).abs() < 1e-15);
    /// # Ok::<(), bda_hmm::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless the chain moves in steps and has such a diagonal, and each state has a distribution of counts.
    #[doc(alias = "sojourn", alias = "semi-Markov")]
    pub fn with_stays<F: Family>(self, stays: Vec<F>) -> Result<Self> {
        self.with_stay_block(Arc::new(stays), Vec::new())
    }

    /// The same for a regression, such as [`GeneralizedRegression`](bda_core::family::GeneralizedRegression).
    /// A stay's length then depends on the predictors in its first row, which are the last columns of the data.
    /// `centres` are typical values of them, at which [`dwell_times`](Self::dwell_times) are given.
    ///
    /// # Errors
    /// As [`with_stays`](Self::with_stays), or unless there is a finite centre for each predictor.
    pub fn with_predicted_stays<F: Family>(
        self,
        stays: Vec<F>,
        centres: impl Into<Vec<f64>>,
    ) -> Result<Self> {
        self.with_stay_block(Arc::new(stays), centres.into())
    }

    pub(crate) fn with_stay_block(
        self,
        lengths: Arc<dyn Block>,
        centres: Vec<f64>,
    ) -> Result<Self> {
        let states = self.states();
        let is_stepwise = self.clock() == Clock::Steps && self.moves.intensities().is_some();
        ensure!(is_stepwise, "{} cannot have stays", self.description());
        ensure!(
            lengths.states() == states,
            "there are {} stays for {states} states",
            lengths.states()
        );
        centres.iter().try_for_each(|&centre| require::finite("a centre", centre).map(drop))?;
        for state in 0..states {
            let place = state + 1;
            let has_columns =
                lengths.responses() == 1 && lengths.density(state).width() == 1 + centres.len();
            let counts = has_columns.then(|| marginal(&*lengths, state, &centres)).flatten();
            ensure!(
                counts.is_some_and(|counts| counts.is_discrete() && counts.support().0 >= 0.0),
                "the stays of state {place} of {states} have no marginal distribution of counts, given {} predictors",
                centres.len()
            );
            ensure!(
                [0.0, 1.0].contains(&self.transitions()[(state, state)]),
                "in row {place} of {states} of transitions: with stays the diagonal must be 0, or 1 for a state that is never left"
            );
        }
        let stays = Stays::new(lengths, centres, |state| self.transitions()[(state, state)] == 0.0);
        Ok(Self { stays: Some(Arc::new(stays)), ..self })
    }

    /// The distribution of each state's stays less 1, if it has stays of the family `F`.
    pub fn stays<F: Family>(&self) -> Option<&[F]> {
        self.stays.as_ref()?.lengths.members()
    }

    /// Whether its stays have distributions of their own.
    pub fn has_stays(&self) -> bool {
        self.stays.is_some()
    }

    /// The centre of each predictor of its stays.
    pub fn stay_centres(&self) -> &[f64] {
        self.stays.as_ref().map_or(&[], |stays| &stays.centres)
    }

    /// The distribution of the length less 1 of a stay in `state`, that begins at a row with these `predictors`.
    /// `None` unless the chain has stays with so many predictors, and the state is ever left.
    pub fn stay_at(&self, state: usize, predictors: &[f64]) -> Option<Box<dyn Univariate>> {
        let stays = self.stays.as_ref().filter(|stays| stays.centres.len() == predictors.len())?;
        stays
            .at_centres
            .get(state)?
            .as_ref()
            .and_then(|_| marginal(&*stays.lengths, state, predictors))
    }
}

fn marginal(lengths: &dyn Block, state: usize, predictors: &[f64]) -> Option<Box<dyn Univariate>> {
    lengths.marginal(state, 0, &[&[f64::NAN], predictors].concat())
}

#[derive(Debug)]
pub(super) struct Stays {
    /// The distribution of a stay's length less 1.
    lengths: Arc<dyn Block>,
    centres: Vec<f64>,
    /// That distribution at the centres, or `None` for a state that is never left.
    at_centres: Vec<Option<Box<dyn Univariate>>>,
}

impl Stays {
    fn new(lengths: Arc<dyn Block>, centres: Vec<f64>, is_left: impl Fn(usize) -> bool) -> Self {
        let of_state = |state| marginal(&*lengths, state, &centres).filter(|_| is_left(state));
        Self { at_centres: (0..lengths.states()).map(of_state).collect(), lengths, centres }
    }

    /// The stays with other `lengths`, which must have a distribution wherever these have.
    fn with(&self, lengths: Arc<dyn Block>) -> Result<Arc<Self>> {
        let stays = Self::new(lengths, self.centres.clone(), |state| self.is_left(state));
        ensure!(stays.left_states().eq(self.left_states()), "the mean of a stay is out of range");
        Ok(Arc::new(stays))
    }

    /// The same distributions, for a chain with these `jumps`.
    pub(super) fn under(&self, jumps: &DMatrix<f64>) -> Arc<Self> {
        Arc::new(Self::new(self.lengths.clone(), self.centres.clone(), |state| {
            jumps[(state, state)] == 0.0
        }))
    }

    pub(super) fn centred_on(&self, centres: &[f64]) -> Self {
        Self::new(self.lengths.clone(), centres.to_vec(), |state| self.is_left(state))
    }

    pub(super) fn reordered(&self, order: &[usize]) -> Arc<Self> {
        Arc::new(Self::new(self.lengths.select(order), self.centres.clone(), |state| {
            self.is_left(order[state])
        }))
    }

    fn states(&self) -> usize {
        self.at_centres.len()
    }

    fn is_left(&self, state: usize) -> bool {
        self.at_centres[state].is_some()
    }

    pub(super) fn left_states(&self) -> impl Iterator<Item = usize> {
        (0..self.states()).filter(|&state| self.is_left(state))
    }

    /// The mean stay in each state.
    pub(super) fn means(&self) -> DVector<f64> {
        let mean = |state: usize| self.at_centres[state].as_ref()?.mean();
        DVector::from_fn(self.states(), |state, _| {
            mean(state).map_or(f64::INFINITY, |mean| mean + 1.0)
        })
    }

    /// The probability that a stay which has reached `age` ends there.
    pub(super) fn hazard(&self, state: usize, age: usize, predictors: &[f64]) -> f64 {
        let Some(usual) = &self.at_centres[state] else { return 1.0 };
        let predicted =
            (!predictors.is_empty()).then(|| marginal(&*self.lengths, state, predictors)).flatten();
        let counts = predicted.as_ref().unwrap_or(usual);
        let age = age as f64;
        match counts.sf(age - 1.0) {
            reached if reached > 1e-290 => (counts.pdf(age) / reached).min(1.0),
            // So far out, the probabilities fall as a geometric distribution's do.
            _ => 1.0 - (counts.ln_pdf(age + 1.0) - counts.ln_pdf(age)).exp().min(1.0),
        }
    }

    /// Roughly, the multiplications that an E-step spends on each row.
    pub(super) fn cost(&self) -> usize {
        let ages = self
            .at_centres
            .iter()
            .flatten()
            .map(|counts| counts.upper_quantile(1e-14).min(ticks::MAX_AGES as f64));
        (ages.sum::<f64>() as usize + 1) * (10 + 6 * self.states())
    }

    /// The parameters of the states that are left, each after its state.
    pub(super) fn parameters(&self) -> Vec<(usize, Parameter)> {
        let of_state = |state| {
            let parameters = self.lengths.parameters(state).into_iter();
            parameters.map(move |each| (state, each.within(format_args!("stays.states.{state}"))))
        };
        self.left_states().flat_map(of_state).collect()
    }

    /// The stays with the leading `values`, which are then taken off.
    pub(super) fn with_values(&self, values: &mut &[f64]) -> Result<Arc<Self>> {
        let mut all = Vec::new();
        for state in 0..self.states() {
            let old = values_of(&self.lengths.parameters(state));
            all.extend(if self.is_left(state) {
                values.split_off(..old.len()).unwrap_or_default()
            } else {
                &old
            });
        }
        self.with(self.lengths.with_values(&mut &all[..])?)
    }

    /// Of something about each value of every state, the part for the states that are left.
    fn of_left_states(&self, all: &[f64]) -> Vec<f64> {
        let each = all.len() / self.states();
        self.left_states().flat_map(|state| &all[state * each..][..each]).copied().collect()
    }

    /// A start for a fit: these blank stays, made about as long as `moves` count.
    pub(super) fn resembling(&self, moves: &DMatrix<f64>) -> Result<Arc<Self>> {
        let means = moves.diagonal().zip_map(&kind::leaving(moves), |stayed, left| {
            (stayed / (left + 1e-9)).clamp(0.2, 5e3)
        });
        if self.centres.is_empty() { self.fitted_around(&means) } else { self.with_means(&means) }
    }

    /// The E-step.
    pub(super) fn accumulate(&self, chunk: &Smoothed, sums: &mut ChainSums) {
        if self.centres.is_empty() {
            ages::accumulate(chunk, &mut sums.ages)
        } else {
            self.accumulate_openings(chunk, sums)
        }
    }

    /// The M-step. `held` says which of the [`parameters`](Self::parameters) are.
    pub(super) fn maximize(&self, sums: &ChainSums, held: &[bool]) -> Result<Arc<Self>> {
        let names = self.left_states().flat_map(|state| {
            self.lengths.parameters(state).into_iter().map(move |each| (each.name, state))
        });
        let held = names.zip(held).filter(|(_, is_held)| **is_held).map(|(name, _)| name).collect();
        let constraints = Constraints { held, ..Constraints::default() };
        match &sums.lengths {
            Some(BlockGradient::Closed(statistics)) => {
                self.with(self.lengths.maximize(&**statistics, &constraints)?)
            }
            _ => self.fitted(&self.completed(&sums.ages), &constraints),
        }
    }

    /// The derivative of the log-likelihood by each value.
    pub(super) fn gradient(&self, sums: &ChainSums) -> Result<Vec<f64>> {
        if let Some(gradient) = &sums.lengths {
            return Ok(self.of_left_states(&gradient.values(&*self.lengths)));
        }
        let mut gradient = BlockGradient::new(&*self.lengths)?;
        let (lengths, weights) = self.sample(&self.completed(&sums.ages));
        gradient.accumulate(&*self.lengths, (&lengths).into(), (&weights).into());
        Ok(self.of_left_states(&gradient.values(&*self.lengths)))
    }

    /// The derivative by each value, from that by each of the [`means`](Self::means).
    pub(super) fn pull_back(&self, by_means: &DVector<f64>) -> Result<Vec<f64>> {
        let each = values_of(&self.lengths.parameters(0)).len();
        let mut gradient = vec![0.0; self.states() * each];
        for Nudge { place, blocks: [up, down], widths } in Nudge::all(&*self.lengths)? {
            let rise = self.with(up)?.means() - self.with(down)?.means();
            for state in self.left_states() {
                gradient[state * each + place] =
                    by_means[state] * x_over_y(rise[state], widths[state]);
            }
        }
        Ok(self.of_left_states(&gradient))
    }
}
