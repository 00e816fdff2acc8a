//! Likelihoods, posteriors and paths.

use bda_core::Rows;
use bda_core::ensure;
use nalgebra::DMatrix;
use rand::Rng;

use super::Hmm;
use crate::emission::Emissions;
use crate::engine::{Collector, Densities, Engine, Memo, Moves, Smoothed, Trellis};
use crate::transition::ChainStatistic;
use crate::{Chain, ExpectedCounts, Probabilities, Result, Score, Sequences};

/// A state for every row.
#[derive(Debug, Clone, PartialEq)]
pub struct Path {
    /// The states, from 0.
    pub states: Vec<u32>,
    /// ln p(x, z): the joint log-density of the path and the data.
    pub ln_joint: f64,
}

impl Path {
    pub(super) fn best(engine: Engine) -> Result<Self> {
        let (likelihood, states) = engine.best_path();
        Ok(Self { ln_joint: likelihood.possible()?, states })
    }

    pub(super) fn random(engine: Engine, seed: u64) -> Result<Vec<u32>> {
        let (likelihood, states) = engine.random_path(seed, &mut Memo::default());
        likelihood.possible().map(|_| states)
    }
}

impl<E: Emissions> Hmm<E> {
    /// ln p(x), summed over the sequences by their weights. It is −∞ for impossible data.
    ///
    /// # Errors
    /// If the data have the wrong columns, or a value that the emissions' family cannot have.
    pub fn ln_likelihood(&self, data: &Sequences) -> Result<f64> {
        self.for_data(data)?.engine(data).score(false, &mut Memo::default()).defined()
    }

    /// The log-likelihood of each sequence, and of all together, given the first `condition_on`
    /// rows of each.
    ///
    /// # Errors
    /// As [`ln_likelihood`](Self::ln_likelihood), or if no sequence is longer than `condition_on`.
    pub fn score(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        self.for_data(data)?.score_checked(data, condition_on)
    }

    /// γ: the probability of each state (column) at each row, given the row's whole sequence.
    ///
    /// # Errors
    /// As [`ln_likelihood`](Self::ln_likelihood), or [`Error::Impossible`](crate::Error::Impossible).
    pub fn posteriors(&self, data: &Sequences) -> Result<Probabilities> {
        Ok(self.for_data(data)?.engine(data).smoothed_table()?.1)
    }

    /// Shows the [`posteriors`](Self::posteriors) to `visit` in order, in blocks of about `cells`
    /// values, each with its first row. More than one block takes twice the time, and little memory.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors), before any visit; or the first that `visit` gives.
    pub fn posteriors_in_blocks(
        &self,
        data: &Sequences,
        cells: usize,
        visit: &mut dyn FnMut(usize, Probabilities) -> Result<()>,
    ) -> Result<()> {
        self.for_data(data)?.engine(data).smoothed_blocks(cells, visit)
    }

    /// α: the probability of each state at each row, given its sequence up to that row. For rows
    /// that arrive one at a time, see [`filter`](Self::filter).
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn filtered(&self, data: &Sequences) -> Result<Probabilities> {
        self.for_data(data)?.engine(data).filtered_table()
    }

    /// ξ: in row n and column j·K + k, the probability that the states at rows n − 1 and n are j and
    /// k. The first row of a sequence is 0. For their sum alone, see
    /// [`expected_counts`](Self::expected_counts).
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors), or if the table would pass 2³⁰ entries.
    pub fn pair_posteriors(&self, data: &Sequences) -> Result<Probabilities> {
        self.for_data(data)?.engine(data).pair_table()
    }

    /// The sums of γ(z₁) and of ξ over the sequences, by their weights.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn expected_counts(&self, data: &Sequences) -> Result<ExpectedCounts> {
        Ok(self.chain.expect(self.for_data(data)?.engine(data))?.counts)
    }

    /// The chain with its predictors averaged over `data`: each row's transitions count as much as
    /// its state is likely to have been the one that they leave. Its long-run shares and mean stays
    /// describe the data, which those at the predictors' centres need not. A chain with no
    /// predictors is returned as it is.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    #[doc(hidden)]
    pub fn average_chain(&self, data: &Sequences) -> Result<Chain> {
        if self.chain.predictors().is_empty() || data.is_empty() {
            return Ok(self.chain.clone());
        }
        let seen = self.chain.expect(self.for_data(data)?.engine(data))?;
        Ok(self.chain.averaged(&seen.counts, &seen.sums))
    }

    /// EM's Q function: the expectation of `other`'s ln p(x, z), over this model's p(z | x).
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors), or if `other` has other states or columns, or another
    /// kind of chain; or for a chain with stays.
    #[doc(hidden)]
    pub fn expected_ln_joint(&self, other: &Self, data: &Sequences) -> Result<f64> {
        ensure!(
            other.states() == self.states()
                && other.chain.description() == self.chain.description(),
            "the two models differ in their states or their kind of chain"
        );

        let (model, other) = (self.for_data(data)?, other.for_data(data)?);
        let trellis = &other.engine(data).trellis(0);
        ensure!(
            !trellis.has_substates() && model.paths() == 1,
            "Q is not offered for a chain with stays, or for emissions with memory"
        );
        let q = |_| QFunction { densities: &other.emissions, trellis, sum: 0.0 };
        let (likelihood, parts) = model.engine(data).smooth(&mut Memo::default(), 0, q);
        likelihood.possible()?;
        Ok(parts.iter().map(|part| part.sum).sum())
    }

    /// The most probable path. Of equally probable paths, it prefers lower states, from the end back.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn viterbi(&self, data: &Sequences) -> Result<Path> {
        Path::best(self.for_data(data)?.engine(data))
    }

    /// A path drawn from p(z | x).
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn sample_path(&self, data: &Sequences, rng: &mut impl Rng) -> Result<Vec<u32>> {
        Path::random(self.for_data(data)?.engine(data), rng.next_u64())
    }

    /// ln p(x, z) for a given path.
    ///
    /// # Errors
    /// As [`ln_likelihood`](Self::ln_likelihood), or unless `states` has a state for each row.
    pub fn ln_joint(&self, data: &Sequences, states: &[u32]) -> Result<f64> {
        let differs = |(row, state)| data.label(row).is_some_and(|known| known != state);
        let contradicted = states.iter().copied().enumerate().any(differs);
        let ln_joint = self.ln_likelihood(&data.borrowed().with_labels(states)?)?;
        Ok(if contradicted { f64::NEG_INFINITY } else { ln_joint })
    }
}

impl Hmm {
    pub(crate) fn score_checked(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        let by_sequence = |engine: Engine| {
            let likelihood = engine.score(true, &mut Memo::default());
            likelihood.defined().map(|_| likelihood.by_sequence(data.count()))
        };
        let mut sequences = by_sequence(self.engine(data))?;
        if condition_on > 0 {
            data.require_longer_than(condition_on)?;
            let heads = by_sequence(self.engine(&data.heads(condition_on)).unfinished())?;
            for ((whole, head), rows) in sequences.iter_mut().zip(heads).zip(data.ranges()) {
                *whole = if !self.chain.says_more(rows.len(), condition_on) {
                    0.0
                } else {
                    *whole - head.max(f64::MIN)
                };
            }
        }
        Ok(Score::of(data, sequences.into_iter().zip(self.counted_rows(data, condition_on))))
    }
}

impl Chain {
    /// Whether a sequence of this `length` adds to the likelihood, given its `first` rows. One that
    /// has just so many adds its end. One that is shorter never got to where the counting starts.
    pub(crate) fn says_more(&self, length: usize, first: usize) -> bool {
        length > first || length == first && self.models_lengths()
    }

    /// The E-step of this chain alone, which `engine` runs.
    pub(super) fn expect(&self, engine: Engine) -> Result<ChainStatistic<'_>> {
        let bytes = size_of::<f64>() * self.states().pow(2);
        let (likelihood, parts) =
            engine.smooth(&mut Memo::default(), bytes, |_| ChainStatistic::new(self));
        likelihood.possible()?;
        Ok(parts.into_iter().fold(ChainStatistic::new(self), ChainStatistic::merged))
    }
}

/// Adds up the expected log of another model's terms.
struct QFunction<'a> {
    densities: &'a dyn Densities,
    trellis: &'a Trellis,
    sum: f64,
}

impl QFunction<'_> {
    /// Σ weight × log, in which 0 × −∞ is 0.
    fn add(&mut self, weights: &[f64], logs: impl IntoIterator<Item = f64>) {
        let terms = weights.iter().zip(logs).filter(|(weight, _)| **weight > 0.0);
        self.sum += terms.map(|(weight, log)| weight * log).sum::<f64>();
    }
}

impl Collector for QFunction<'_> {
    const MOVES: bool = true;
    const WEIGHTED: bool = true;

    fn restart(&mut self) {
        self.sum = 0.0;
    }

    fn collect(&mut self, chunk: &Smoothed) {
        let (trellis, states, len) = (self.trellis, self.trellis.states(), chunk.rows().len());
        let mut moves = DMatrix::zeros(states, states);
        let [mut starts, mut ends] = [(); 2].map(|()| vec![0.0; states]);
        chunk.add_starts(&mut starts);
        chunk.add_ends(&mut ends);
        self.add(&starts, trellis.initial.iter().map(|p| p.ln()));
        self.add(&ends, trellis.ends.iter().map(|p| p.ln()));
        let mut columns = vec![0.0; states * len];
        match &trellis.moves {
            Moves::Matrix(matrix) => {
                chunk.add_moves(&mut moves);
                self.add(moves.as_slice(), matrix.iter().map(|p| p.ln()));
            }
            Moves::ByRow(matrices) => {
                let mut logs = vec![0.0; states * states * len];
                matrices.write(chunk.steps(), true, &mut logs);
                for (from, logs) in logs.chunks_exact(states * len).enumerate() {
                    chunk.fill_moves(from, &mut columns, &mut moves);
                    self.add(&columns, logs.iter().copied());
                }
            }
            Moves::Independent | Moves::Sparse(_) | Moves::Stays(_) => {}
        }
        self.densities.write(chunk.rows(), &mut columns);
        let logs = Rows::from_columns(&columns, states);
        (0..states).for_each(|state| {
            self.add(chunk.states().column(state), logs.column(state).iter().copied())
        });
    }
}
