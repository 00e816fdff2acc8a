//! The probability of data, and their residuals.

use nalgebra::DMatrix;
use rand::Rng;

use super::chain::MarkovChain;
use super::counting::MAX_TABLE;
use super::runs::{BLOCK_ROWS, Reader, Run};
use super::table::Row;
use crate::residuals::randomised_residual;
use crate::{Result, Score, Sequences};

impl MarkovChain {
    /// The log-probability of the data, given the first `order` rows of each sequence.
    ///
    /// # Errors
    /// As for [`score`](Self::score).
    pub fn ln_likelihood(&self, data: &Sequences) -> Result<f64> {
        Ok(self.score(data, 0)?.ln_likelihood)
    }

    /// The log-probability of each sequence, given its first `condition_on` rows or its first
    /// `order` if that is more. A row counts if it and its whole context are observed.
    ///
    /// # Errors
    /// Unless the data are one column of the chain's symbols, with a sequence longer than
    /// `condition_on`.
    pub fn score(&self, data: &Sequences, condition_on: usize) -> Result<Score> {
        if condition_on > 0 {
            data.require_longer_than(condition_on)?;
        }
        let (reader, table) = (self.reader(data, condition_on), &self.table);
        let size = table.counts.packing.table_size(reader.length(), MAX_TABLE.min(data.len()));
        let every = size.map(|size| table.ln_probability_of_every_window(size));
        let blocks = reader.map_blocks(BLOCK_ROWS, |block| {
            let mut runs = Vec::new();
            block.for_each_run(|Run { sequence, symbols, .. }| {
                let sum = match &every {
                    Some(every) => (table.counts.packing.windows(symbols, reader.length()))
                        .map(|number| every[number as usize])
                        .sum(),
                    None => self.ln_probability_of_run(symbols),
                };
                runs.push((sequence, sum, symbols.len() - self.order()));
            });
            runs
        })?;
        let mut totals = vec![(0.0, 0.0); data.count()];
        for (sequence, sum, rows) in blocks.into_iter().flatten() {
            totals[sequence].0 += sum;
            totals[sequence].1 += rows as f64;
        }
        Ok(Score::of(data, totals.into_iter()))
    }

    /// Looks up a batch of windows a stage at a time, so that their misses in the cache overlap.
    fn ln_probability_of_run(&self, symbols: &[u32]) -> f64 {
        const BATCH: usize = 64;
        let (table, order) = (&self.table, self.order());
        let (mut contexts, mut probabilities, mut sum) = ([Row::Unseen; BATCH], [0.0; BATCH], 0.0);
        for (batch, next) in symbols[order..].chunks(BATCH).enumerate() {
            let contexts = &mut contexts[..next.len()];
            table.find_rows(&symbols[batch * BATCH..][..order + next.len()], contexts);
            for ((probability, context), &next) in probabilities.iter_mut().zip(contexts).zip(next)
            {
                *probability = table.probability(*context, next);
            }
            sum += probabilities[..next.len()].iter().map(|p| p.ln()).sum::<f64>();
        }
        sum
    }

    /// Randomised quantile residuals, with the symbols in the order of their indices. If the chain
    /// is right they are independent standard normal draws. They are NaN at rows that do not count.
    ///
    /// # Errors
    /// Unless the data are one column of the chain's symbols.
    pub fn residuals(&self, data: &Sequences, rng: &mut impl Rng) -> Result<DMatrix<f64>> {
        self.residuals_with(data, rng)
    }

    fn residuals_with(&self, data: &Sequences, rng: &mut dyn Rng) -> Result<DMatrix<f64>> {
        let (table, order) = (&self.table, self.order());
        let mut residuals = DMatrix::repeat(data.len(), 1, f64::NAN);
        for block in self.reader(data, 0).map_blocks(BLOCK_ROWS, |block| block)? {
            block.for_each_run(|run| {
                for (row, window) in (run.first_row..).zip(run.symbols.windows(order + 1)) {
                    let (context, symbol) = (table.row(&window[..order]), window[order]);
                    let below = table.probability_below(context, symbol);
                    let own = table.probability(context, symbol);
                    let above = (1.0 - below - own).max(0.0);
                    residuals[row] =
                        randomised_residual([below, below + own], || [above, above + own], rng);
                }
            });
        }
        Ok(residuals)
    }

    fn reader<'a>(&self, data: &'a Sequences, skipped: usize) -> Reader<'a> {
        Reader { data, n_symbols: self.n_symbols(), order: self.order(), skipped }
    }
}
