//! Draws from the chain.

use nalgebra::DMatrix;
use rand::distr::weighted::WeightedIndex;
use rand::{Rng, RngExt};

use super::chain::MarkovChain;
use crate::error::ensure;
use crate::{Error, Result, Simulation};

const MAX_LENGTH: usize = 1 << 28;

impl MarkovChain {
    /// Draws a sequence, whose states are its symbols. It begins as one of the fitted sequences
    /// did or, if none is known, with a context drawn as often as it was seen.
    ///
    /// # Errors
    /// If that is more than 2²⁸ symbols.
    pub fn simulate(&self, length: usize, rng: &mut impl Rng) -> Result<Simulation> {
        let (table, total) = (&self.table, length);
        ensure!(total <= MAX_LENGTH, "a simulation may have at most {MAX_LENGTH} rows");
        let base: Vec<f64> =
            (0..self.n_symbols() as u32).map(|symbol| table.base(symbol)).collect();
        let base = WeightedIndex::new(base).map_err(|error| Error::Invalid(error.to_string()))?;
        let starts: Vec<_> = if self.starts.len() > 0 {
            self.starts.iter().collect()
        } else {
            self.contexts().collect()
        };
        let pick_start = WeightedIndex::new(starts.iter().map(|(_, count)| count)).ok();
        let mut symbols = Vec::with_capacity(total);
        while symbols.len() < total {
            let (first, end) = (symbols.len(), symbols.len() + length);
            if let Some(pick) = &pick_start {
                symbols.extend(starts[rng.sample(pick)].0.iter().take(length));
            }
            while symbols.len() < end {
                let context = &symbols[first.max(symbols.len().saturating_sub(self.order()))..];
                let own = table.find(context).and_then(|seen| {
                    let count = rng.random::<f64>() * (seen.total + table.prior_total);
                    (count < seen.total).then(|| table.symbol_at(seen, count))
                });
                symbols.push(own.unwrap_or_else(|| rng.sample(&base) as u32));
            }
        }
        let rows = DMatrix::from_iterator(length, 1, symbols.iter().copied().map(f64::from));
        Ok(Simulation { states: symbols, rows })
    }
}
