//! Likelihoods, posteriors and paths.

use bda_core::Rows;
use nalgebra::{DMatrix, DVector};
use rand::Rng;

use super::Hmm;
use crate::emission::Emissions;
use crate::engine::{Collector, Densities, Memo, Smoothed};
use crate::error::ensure;
use crate::{Chain, Posteriors, Result, Score, Sequences};

/// A state for every row.
#[derive(Debug, Clone, PartialEq)]
pub struct Path {
    /// The states, from 0.
    pub states: Vec<u32>,
    /// ln p(x, z): the joint log-density of the path and the data.
    pub ln_joint: f64,
}

/// How often the chain is expected to have started in each state, and made each move.
#[derive(Debug, Clone, PartialEq)]
pub struct ExpectedCounts {
    /// Σ γ(z₁) over the sequences. In a mixture, every row counts as a start.
    pub starts: DVector<f64>,
    /// Σ ξ(zₙ₋₁, zₙ), from row to column. In a mixture, it is 0.
    pub moves: DMatrix<f64>,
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
    pub fn posteriors(&self, data: &Sequences) -> Result<Posteriors> {
        let (tally, table) = self.for_data(data)?.engine(data).smoothed_table(0);
        tally.possible().map(|_| table)
    }

    /// α: the probability of each state at each row, given its sequence up to that row. For rows
    /// that arrive one at a time, see [`filter`](Self::filter).
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn filtered(&self, data: &Sequences) -> Result<Posteriors> {
        let (tally, table) = self.for_data(data)?.engine(data).filtered_table();
        tally.possible().map(|_| table)
    }

    /// ξ: in row n and column j·K + k, the probability that the states at rows n − 1 and n are j and
    /// k. The first row of a sequence is 0. For their sum alone, see
    /// [`expected_counts`](Self::expected_counts).
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors), or if the table would pass 2³⁰ entries.
    pub fn pair_posteriors(&self, data: &Sequences) -> Result<Posteriors> {
        let entries = data.len().saturating_mul(self.states().pow(2));
        ensure!(
            entries <= 1 << 30,
            "the pair posteriors would have {entries} entries; the limit is 2³⁰"
        );
        let mut model = self.for_data(data)?;
        if model.chain.is_independent() {
            // The engine follows no moves in a mixture, but does in the chain that equals it.
            model.chain = Chain::new(self.initial().as_slice(), self.transitions().clone())?;
        }
        let (tally, table) = model.engine(data).pair_table();
        tally.possible().map(|_| table)
    }

    /// The sums of γ(z₁) and of ξ over the sequences, by their weights.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn expected_counts(&self, data: &Sequences) -> Result<ExpectedCounts> {
        let (model, none) = (self.for_data(data)?, ExpectedCounts::zeros(self.states()));
        let bytes = size_of_val(none.moves.as_slice());
        let (tally, parts) =
            model.engine(data).smooth(&mut Memo::default(), bytes, |_| none.clone());
        tally.possible()?;
        Ok(parts.iter().fold(none, ExpectedCounts::merged))
    }

    /// The chain with its predictors averaged over `data`: each row's transitions count as much as
    /// its state is likely to have been the one that they leave. Its long-run shares and mean stays
    /// describe the data, which those at the predictors' centres need not. A chain with no
    /// predictors is returned as it is.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn average_chain(&self, data: &Sequences) -> Result<Chain> {
        if !self.chain.varies() {
            return Ok(self.chain.clone());
        }
        let (posteriors, states) = (self.posteriors(data)?, self.states());
        let columns = data.rows().width() - self.chain.predictors().len()..data.rows().width();
        let mut moves = self.transitions() * 1e-30;
        for (sequence, rows) in data.ranges().enumerate() {
            for row in rows.skip(1) {
                let values: Vec<_> = data.rows().columns(columns.clone()).row(row).collect();
                let matrix = self.chain.transitions_at(&values);
                moves += DMatrix::from_fn(states, states, |from, to| {
                    data.weight(sequence) * posteriors[(row - 1, from)] * matrix[(from, to)]
                });
            }
        }
        moves.row_iter_mut().for_each(|mut row| row /= row.sum());
        Chain::new(self.initial().as_slice(), moves)
    }

    /// EM's Q function: the expectation of `other`'s ln p(x, z), over this model's p(z | x).
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors), or if `other` has other states or columns.
    pub fn expected_ln_joint(&self, other: &Self, data: &Sequences) -> Result<f64> {
        ensure!(
            other.states() == self.states()
                && other.chain.is_independent() == self.chain.is_independent(),
            "the two models differ in their states"
        );
        let (model, other) = (self.for_data(data)?, other.for_data(data)?);
        let (tally, parts) = model
            .engine(data)
            .smooth(&mut Memo::default(), 0, |_| QFunction { other: &other, sum: 0.0 });
        tally.possible()?;
        Ok(parts.iter().map(|part| part.sum).sum())
    }

    /// The most probable path. Of equally probable paths, it prefers lower states, from the end back.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn viterbi(&self, data: &Sequences) -> Result<Path> {
        let (tally, states) = self.for_data(data)?.engine(data).best_path();
        Ok(Path { ln_joint: tally.possible()?, states })
    }

    /// A path drawn from p(z | x).
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn sample_path(&self, data: &Sequences, rng: &mut impl Rng) -> Result<Vec<u32>> {
        let (tally, states) =
            self.for_data(data)?.engine(data).random_path(rng.next_u64(), &mut Memo::default());
        tally.possible().map(|_| states)
    }

    /// ln p(x, z) for a given path.
    ///
    /// # Errors
    /// As [`ln_likelihood`](Self::ln_likelihood), or unless `states` has a state for each row.
    pub fn ln_joint(&self, data: &Sequences, states: &[u32]) -> Result<f64> {
        let labels: Vec<_> = states.iter().map(|&state| f64::from(state)).collect();
        let mut known = data.labels().unwrap_or_default().iter().zip(&labels);
        let contradicted = known.any(|(known, state)| !known.is_nan() && known != state);
        let ln_joint = self.ln_likelihood(&data.borrowed().with_labels(labels)?)?;
        Ok(if contradicted { f64::NEG_INFINITY } else { ln_joint })
    }
}

impl Hmm {
    pub(crate) fn score_checked(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        let by_sequence = |data: &Sequences| {
            let tally = self.engine(data).score(true, &mut Memo::default());
            tally.defined().map(|_| tally.by_sequence(data.count()))
        };
        let mut sequences = by_sequence(data)?;
        if condition_on > 0 {
            data.require_longer_than(condition_on)?;
            let heads = data.excerpt(
                data.ranges().map(|rows| rows.start..rows.end.min(rows.start + condition_on)),
            );
            for ((whole, head), rows) in
                sequences.iter_mut().zip(by_sequence(&heads)?).zip(data.ranges())
            {
                *whole = if rows.len() <= condition_on { 0.0 } else { *whole - head.max(f64::MIN) };
            }
        }
        Ok(Score::of(data, sequences.into_iter().zip(self.counted_rows(data, condition_on))))
    }
}

impl ExpectedCounts {
    pub(crate) fn zeros(states: usize) -> Self {
        Self { starts: DVector::zeros(states), moves: DMatrix::zeros(states, states) }
    }

    pub(crate) fn merged(self, other: &Self) -> Self {
        Self { starts: self.starts + &other.starts, moves: self.moves + &other.moves }
    }
}

impl Collector for ExpectedCounts {
    const MOVES: bool = true;
    const WEIGHTED: bool = true;

    fn restart(&mut self) {
        self.starts.fill(0.0);
        self.moves.fill(0.0);
    }

    fn collect(&mut self, chunk: &Smoothed) {
        chunk.add_starts(self.starts.as_mut_slice());
        chunk.add_moves(&mut self.moves);
    }
}

struct QFunction<'a> {
    other: &'a Hmm,
    sum: f64,
}

impl QFunction<'_> {
    /// Σ weight × log, in which 0 × −∞ is 0.
    fn add(&mut self, weights: &[f64], logs: impl IntoIterator<Item = f64>) {
        let terms = weights.iter().zip(logs).filter(|(weight, _)| **weight > 0.0);
        self.sum += terms.map(|(weight, log)| weight * log).sum::<f64>();
    }

    fn add_varying_moves(&mut self, chain: &Chain, chunk: &Smoothed) {
        let (states, rows) = (chain.states(), chunk.rows().len());
        let (mut logs, mut pair) = (vec![0.0; states * states * rows], vec![0.0; rows]);
        chain.fill_transitions(chunk.predictors(), true, &mut logs);
        for (entry, logs) in logs.chunks_exact(rows).enumerate() {
            chunk.fill_move(entry / states, entry % states, &mut pair);
            self.add(&pair, logs.iter().copied());
        }
    }
}

impl Collector for QFunction<'_> {
    const MOVES: bool = true;
    const WEIGHTED: bool = true;

    fn restart(&mut self) {
        self.sum = 0.0;
    }

    fn collect(&mut self, chunk: &Smoothed) {
        let Hmm { chain, emissions } = self.other;
        let mut counts = ExpectedCounts::zeros(chain.states());
        counts.collect(chunk);
        self.add(counts.starts.as_slice(), chain.initial().iter().map(|p| p.ln()));
        if chain.predictors().is_empty() {
            self.add(counts.moves.as_slice(), chain.transitions().iter().map(|p| p.ln()));
        } else {
            self.add_varying_moves(chain, chunk);
        }
        let mut logs = vec![0.0; chain.states() * chunk.rows().len()];
        emissions.write(chunk.rows(), &mut logs);
        let logs = Rows::from_columns(&logs, chain.states());
        for state in 0..chain.states() {
            self.add(chunk.states().column(state), logs.column(state).iter().copied());
        }
    }
}
