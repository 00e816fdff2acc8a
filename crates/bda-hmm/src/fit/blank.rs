//! The model that a search begins with: the right kind and shape, and nothing learnt.

use std::sync::Arc;

use bda_core::Family;
use bda_core::{ensure, usage};
use nalgebra::{DMatrix, DVector};

use super::options::{Fit, Topology};
use crate::emission::{Block, Product};
use crate::transition::{PredictorRange, require_states};
use crate::{Chain, Hmm, Predictor, Result, Sequences};

/// How the chain of a new model moves in time.
#[derive(Debug, Clone, Default)]
pub(super) struct Timing {
    is_continuous: bool,
    exact: Vec<usize>,
    is_event_history: bool,
    /// The only moves between different states, if they are listed.
    allowed: Option<Vec<(usize, usize)>>,
    /// One state's.
    stays: Option<Arc<dyn Block>>,
    has_ends: bool,
}

/// These choose the chain of a [`search`](Self::search). A model that is given to
/// [`refine`](Self::refine) has its own.
impl Fit<'_> {
    /// Fits rates in [continuous](Chain::continuous) time, to data that have [times](Sequences::with_times).
    ///
    /// ```
    /// use bda_hmm::{Fit, Sequences, distribution::Poisson};
    ///
    /// let counts = [2.0, 1.0, 3.0, 21.0, 19.0, 20.0, 2.0, 1.0];
    /// let data = Sequences::new(&counts).with_times(&[0.0, 0.4, 1.0, 3.5, 3.6, 4.0, 7.0, 7.2])?;
    /// let fitted = Fit::new().continuous().search(vec![Poisson::default(); 2], &data)?;
    /// assert!(fitted.model.chain().rates().is_some_and(|rates| rates[(0, 1)] > 0.0));
    /// # Ok::<(), bda_hmm::Error>(())
    /// ```
    pub fn continuous(mut self) -> Self {
        self.timing.is_continuous = true;
        self
    }

    /// Declares that `state` is absorbing, and that its time of entry is [known](Chain::with_exact).
    pub fn exact(mut self, state: usize) -> Self {
        self.timing.exact.push(state);
        self
    }

    /// Declares that every move has a row at its moment, as in an [event history](Chain::with_exact).
    /// Each row that has a value needs a label.
    pub fn event_history(mut self) -> Self {
        self.timing.is_event_history = true;
        self
    }

    /// Allows no move between different states but these, each from one state to another.
    pub fn allow(mut self, moves: impl IntoIterator<Item = (usize, usize)>) -> Self {
        self.timing.allowed.get_or_insert_default().extend(moves);
        self
    }

    /// Fits [stays](Chain::with_stays) of this `family`, whose own parameters do not matter.
    pub fn stays(mut self, family: impl Family) -> Self {
        self.timing.stays = Some(Arc::new(vec![family]));
        self
    }

    /// Fits a probability of [ending](Chain::ending) the sequence in each state.
    pub fn ends(mut self) -> Self {
        self.timing.has_ends = true;
        self
    }
}

impl Timing {
    /// `plain`, with only the moves that are allowed.
    fn restrict(&self, plain: Chain) -> Result<Chain> {
        let kinds = [self.is_continuous, self.stays.is_some(), self.has_ends]
            .iter()
            .filter(|&&is| is)
            .count();
        ensure!(
            kinds <= 1,
            "a chain can have continuous time, stays or ends, but only one of them"
        );
        ensure!(
            self.exact.is_empty() && !self.is_event_history || self.is_continuous,
            "an exact time of entry needs continuous time"
        );
        if kinds == 0 && self.allowed.is_none() {
            return Ok(plain);
        }
        ensure!(!plain.is_independent(), "a mixture has no moves, and so no rates, stays or ends");
        let (states, listed) = (plain.states(), self.allowed.iter().flatten());
        for &(from, to) in listed.clone() {
            let (source, target) = (from.saturating_add(1), to.saturating_add(1));
            ensure!(
                from.max(to) < states,
                "the move from state {source} to {target} is allowed, but there are {states} states"
            );
            ensure!(
                !self.exact.contains(&from) || from == to,
                "state {source} is exact, so no move from it can be allowed"
            );
        }
        let is_listed =
            |from, to| self.allowed.as_ref().is_none_or(|moves| moves.contains(&(from, to)));
        let mut moves = plain.transitions().map_with_location(|from, to, p| {
            p * f64::from(from == to || is_listed(from, to) && !self.exact.contains(&from))
        });
        moves.row_iter_mut().for_each(|mut row| row /= row.sum());
        Chain::new(plain.initial().as_slice(), moves)
    }

    /// The chain of its own kind that has the moves of `plain`.
    fn chain(&self, plain: Chain, data: &Sequences) -> Result<Chain> {
        let (initial, moves) = (plain.initial().as_slice(), plain.transitions());
        let mut jumps = moves.map_with_location(|from, to, p| f64::from(from != to && p > 0.0));
        if self.is_continuous {
            let is_hidden =
                |row| data.label(row).is_none() && data.rows().column(0)[row].is_finite();
            usage!(
                !self.is_event_history || !(0..data.len()).any(is_hidden),
                "--exact all needs the state at every row: give each a label, or fit a Markov chain"
            );
            let all = Vec::from_iter(0..initial.len());
            let exact = if self.is_event_history { &all } else { &self.exact };
            Chain::continuous(initial, jumps / typical_interval(data))?.with_exact(exact)
        } else if let Some(stays) = &self.stays {
            for (state, mut row) in jumps.row_iter_mut().enumerate() {
                row[state] = f64::from(row.sum() == 0.0);
                row /= row.sum();
            }
            Chain::new(initial, jumps)?.with_stay_block(stays.select(&vec![0; initial.len()]))
        } else if self.has_ends {
            let end = data.count() as f64 / (data.len() + 1) as f64;
            Chain::ending(initial, moves * (1.0 - end), vec![end; initial.len()])
        } else {
            Ok(plain)
        }
    }
}

/// The median time from one row to the next, of those above 0.
fn typical_interval(data: &Sequences) -> f64 {
    let mut intervals: Vec<_> =
        data.elapsed().unwrap_or_default().iter().copied().filter(|&time| time > 0.0).collect();
    match intervals.len() {
        0 => 1.0,
        count => *intervals.select_nth_unstable_by(count / 2, f64::total_cmp).1,
    }
}

impl Fit<'_> {
    /// The model with a chain that is uniform over the moves that the topology allows.
    #[doc(hidden)]
    pub fn blank(&self, emissions: Product, data: &Sequences) -> Result<Hmm> {
        let states = require_states(emissions.states()?)?;
        let uniform = vec![1.0 / states as f64; states];
        let chain = match self.topology {
            Topology::Independent => Chain::independent(uniform)?,
            Topology::Full => Chain::new(&uniform, DMatrix::repeat(states, states, uniform[0]))?,
            Topology::LeftRight => {
                ensure!(
                    !self.stationary,
                    "a left-right chain starts in its first state, so its start cannot be stationary"
                );
                let onward = |from: usize, to: usize| {
                    0.5 * (f64::from(to == from) + f64::from(to == (from + 1).min(states - 1)))
                };
                Chain::new(
                    DVector::from_fn(states, |state, _| f64::from(state == 0)).as_slice(),
                    DMatrix::from_fn(states, states, onward),
                )?
            }
        };
        let (first, width) = (emissions.width(), data.rows().width());
        let needed = first.saturating_add(self.predictors);
        crate::Error::require_width(needed, width)?;
        let predictor = |column| {
            Ok(Predictor {
                centre: PredictorRange::of(data.rows(), column)?.mean,
                slopes: DMatrix::zeros(states, states),
            })
        };
        let plain =
            self.with_absorbing(Hmm::from_chain(self.timing.restrict(chain)?, emissions)?, data)?;
        let predictors = (first..width).map(predictor).collect::<Result<_>>()?;
        let chain = self.timing.chain(plain.chain, data)?.with_predictors(predictors)?;
        Ok(Hmm { chain: chain.starting_after(self.lags).unwrap_or(chain), ..plain })
    }
}
