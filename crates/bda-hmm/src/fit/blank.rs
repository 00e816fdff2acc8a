//! The model that a search begins with: the right kind and shape, and nothing learnt.

use std::sync::Arc;

use bda_core::Family;
use bda_core::{ensure, usage};
use nalgebra::{DMatrix, DVector};

use super::options::{Fit, Topology};
use crate::emission::{Block, Product};
use crate::transition::{PredictorRange, require_states};
use crate::{Chain, Hmm, MoveModel, Predictor, Result, Sequences};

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
    /// The user's own moves, with a uniform start.
    custom: Option<Result<Chain, String>>,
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

    /// Fits [stays](Chain::with_stays) of this `family`, whose own parameters do not matter. The
    /// predictors of a regression are the last columns of the data.
    pub fn stays(mut self, family: impl Family) -> Self {
        self.timing.stays = Some(Arc::new(vec![family]));
        self
    }

    /// Fits `moves` of your own, from their present values. They say which moves are possible.
    pub fn moves(mut self, moves: impl MoveModel) -> Self {
        let states = moves.matrix(&moves.centres()).nrows();
        let chain = Chain::from_moves(vec![1.0 / states as f64; states], moves);
        self.timing.custom = Some(chain.map_err(|error| error.to_string()));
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
        let is_stepwise = self.stays.is_some() || self.has_ends;
        usage!(
            !(self.is_continuous && is_stepwise),
            "stays and ends count rows, so a chain in continuous time has neither"
        );
        ensure!(
            self.exact.is_empty() && !self.is_event_history || self.is_continuous,
            "an exact time of entry needs continuous time"
        );
        if !self.is_continuous && !is_stepwise && self.allowed.is_none() {
            return Ok(plain);
        }
        ensure!(plain.has_moves(), "a mixture has no moves, and so no rates, stays or ends");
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
        } else if self.stays.is_some() {
            /// The chance that a stay is its sequence's last, from which EM soon moves.
            const END: f64 = 0.2;
            let is_last = jumps.column_sum().map(|targets| targets == 0.0);
            let ends =
                is_last.map(|is_last| f64::from(self.has_ends) * if is_last { 1.0 } else { END });
            for (state, mut row) in jumps.row_iter_mut().enumerate() {
                row[state] = f64::from(is_last[state]);
                row *= (1.0 - ends[state]) / row.sum();
            }
            if self.has_ends {
                Chain::ending(initial, jumps, ends)
            } else {
                Chain::new(initial, jumps)
            }
        } else if self.has_ends {
            let end = data.count() as f64 / (data.len() + 1) as f64;
            Chain::ending(initial, moves * (1.0 - end), vec![end; initial.len()])
        } else {
            Ok(plain)
        }
    }

    fn stay_predictors(&self) -> usize {
        self.stays.as_ref().map_or(0, |stays| stays.width().saturating_sub(1))
    }

    /// `chain` with any stays, whose predictors are centred on their means in `data`.
    fn with_stays(&self, chain: Chain, data: &Sequences) -> Result<Chain> {
        let Some(stays) = &self.stays else { return Ok(chain) };

        let columns = data.rows().width() - self.stay_predictors()..data.rows().width();
        let centres = columns
            .map(|column| Ok(PredictorRange::of(data.rows(), column)?.mean))
            .collect::<Result<_>>()?;
        let lengths = stays.select(&vec![0; chain.states()]);
        chain.with_stay_block(lengths, centres)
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
        if let Some(custom) = &self.timing.custom {
            return self.blank_with(
                custom.clone().map_err(crate::Error::Invalid)?,
                emissions,
                data,
            );
        }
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
        crate::Error::require_width(
            first.saturating_add(self.predictors).saturating_add(self.timing.stay_predictors()),
            width,
        )?;
        let predictor = |column| {
            Ok(Predictor {
                centre: PredictorRange::of(data.rows(), column)?.mean,
                slopes: DMatrix::zeros(states, states),
            })
        };
        let plain =
            self.with_absorbing(Hmm::from_chain(self.timing.restrict(chain)?, emissions)?, data)?;
        let predictors = (first..first + self.predictors).map(predictor).collect::<Result<_>>()?;
        let chain = self.timing.chain(plain.chain, data)?.with_predictors(predictors)?;
        let chain = self.timing.with_stays(chain, data)?;
        Ok(Hmm { chain: chain.starting_after(self.lags).unwrap_or(chain), ..plain })
    }

    /// Refuses predictors of the transitions that could do nothing in the `blank` model.
    pub(super) fn require_choice_of_moves(&self, blank: &Hmm) -> Result<()> {
        let has_choice = || {
            blank.transitions().row_iter().any(|row| row.iter().filter(|&&p| p > 0.0).count() > 1)
        };
        usage!(
            self.timing.stays.is_none()
                || self.predictors == 0
                || self.is_candidate
                || has_choice(),
            "with stays, --transition-predictors govern where a stay leads, and no state here can lead to two others; \
             for its length, give the stays predictors, as in --stays 'poisson(predictors=x)'"
        );
        Ok(())
    }

    /// The same for a `chain` with the user's own moves.
    fn blank_with(&self, chain: Chain, emissions: Product, data: &Sequences) -> Result<Hmm> {
        let Timing { is_continuous, allowed, has_ends, .. } = &self.timing;
        let is_shaped =
            *is_continuous || *has_ends || allowed.is_some() || self.topology != Topology::Full;
        ensure!(
            !is_shaped && self.predictors == 0 && self.absorbing.declared.is_empty(),
            "moves of your own give the whole matrix, so no other option can shape it"
        );
        crate::Error::require_width(
            emissions.width() + chain.columns() + self.timing.stay_predictors(),
            data.rows().width(),
        )?;
        Hmm::from_chain(self.timing.with_stays(chain, data)?, emissions)
    }
}
