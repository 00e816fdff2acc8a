//! Inference from a user's own table of log-densities, with no emissions at all.

use bda_core::Rows;
use bda_core::simd::{self, pass};
use nalgebra::{DMatrix, DVector};
use rand::Rng;

use super::Path;
use super::model::check_labels;
use crate::engine::{Engine, Memo};
use crate::{Chain, Error, ExpectedCounts, Probabilities, Result, Sequences};

/// The derivatives of a table's log-likelihood by the logs of all that it is made of.
#[derive(Debug, Clone, PartialEq)]
pub struct TableGradient {
    /// ln p(x), summed over the sequences by their weights.
    pub ln_likelihood: f64,
    /// By each log-density of the table: γ, times its sequence's weight.
    pub ln_densities: Probabilities,
    /// By the log of each probability of starting.
    pub ln_initial: DVector<f64>,
    /// By the log of each entry of the matrix, changed at every row at once.
    pub ln_transitions: DMatrix<f64>,
    /// If the matrix varies by row, by the log of each entry of each row's: ξ, times its sequence's
    /// weight. Entry (j, k) is in column j·K + k.
    pub ln_transitions_by_row: Option<Probabilities>,
}

/// Each of these takes a table with a column of log-densities for each state, and then any columns
/// that the transitions read. −∞ rules a state out, and a row of NaN is missing.
impl Chain {
    /// ln p(x), summed over the sequences by their weights. It is −∞ for impossible data.
    ///
    /// This is the way in for a neural network, or any other source of densities.
    ///
    /// ```
    /// use bda_hmm::{Chain, Sequences};
    ///
    /// let chain = Chain::new([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]])?;
    /// let table = Sequences::from_rows(&[[0.0, f64::NEG_INFINITY], [-7.0, -1.0]])?;
    /// let likelihood = 0.5 * (0.9 * (-7f64).exp() + 0.1 * (-1f64).exp());
    /// assert!((chain.ln_likelihood(&table)? - likelihood.ln()).abs() < 1e-14);
    /// assert_eq!(chain.viterbi(&table)?.states, [0, 1]);
    /// # Ok::<(), bda_hmm::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the table has the wrong columns, +∞, or a row that is only partly NaN.
    pub fn ln_likelihood(&self, table: &Sequences) -> Result<f64> {
        self.engine(table)?.score(false, &mut Memo::default()).defined()
    }

    /// γ: the probability of each state at each row, given the row's whole sequence.
    ///
    /// # Errors
    /// As [`ln_likelihood`](Self::ln_likelihood), or [`Error::Impossible`](crate::Error::Impossible).
    pub fn posteriors(&self, table: &Sequences) -> Result<Probabilities> {
        Ok(self.engine(table)?.smoothed_table()?.1)
    }

    /// The probability of each state at each row, given its sequence up to that row.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn filtered(&self, table: &Sequences) -> Result<Probabilities> {
        self.engine(table)?.filtered_table()
    }

    /// The most probable path.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn viterbi(&self, table: &Sequences) -> Result<Path> {
        Path::best(self.engine(table)?)
    }

    /// A path drawn from the posterior.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors).
    pub fn sample_path(&self, table: &Sequences, rng: &mut impl Rng) -> Result<Vec<u32>> {
        Path::random(self.engine(table)?, rng.next_u64())
    }

    /// The log-likelihood and its gradient, for a backward pass of automatic differentiation.
    ///
    /// # Errors
    /// As [`posteriors`](Self::posteriors), or if a table by row would pass 2³⁰ entries.
    pub fn gradient(&self, table: &Sequences) -> Result<TableGradient> {
        let engine = self.engine(table)?;
        let weighted = |mut probabilities: Probabilities| {
            table
                .ranges()
                .enumerate()
                .for_each(|(sequence, rows)| probabilities.scale(rows, table.weight(sequence)));
            probabilities
        };
        let ((ln_likelihood, posteriors), ExpectedCounts { starts, moves, .. }) =
            (engine.smoothed_table()?, self.expect(engine)?.counts);
        let varies = engine.trellis(0).matrices().is_some();
        Ok(TableGradient {
            ln_likelihood,
            ln_densities: weighted(posteriors),
            ln_initial: starts,
            ln_transitions: moves,
            ln_transitions_by_row: varies.then(|| engine.pair_table()).transpose()?.map(weighted),
        })
    }

    fn engine<'a>(&'a self, table: &'a Sequences) -> Result<Engine<'a>> {
        let (rows, states) = (table.rows(), self.states());
        Error::require_width(states + self.columns(), rows.width())?;
        for column in 0..states {
            let is_bad = |(value, first): (&f64, &f64)| {
                *value == f64::INFINITY || value.is_nan() != first.is_nan()
            };
            if let Some(row) = rows.column(column).iter().zip(rows.column(0)).position(is_bad) {
                let (value, expected) = (
                    rows.column(column)[row],
                    "a log-density below +∞, and NaN only if its whole row is",
                );
                return Err(bda_core::Error::Value { row, column, value, expected }.into());
            }
        }
        self.check(table)?;
        check_labels(table, states)?;
        Ok(Engine { chain: self, densities: &copy_densities, data: table, is_finished: true })
    }
}

fn copy_densities(rows: Rows, out: &mut [f64]) {
    for (state, out) in out.chunks_exact_mut(rows.len()).enumerate() {
        pass!(out, [rows.column(state)] => |_, [log]| simd::observed(log, log));
    }
}
