//! Draws from the chain, which begin with the contexts that the fitted sequences did.

use bda_core::distribution::Categorical;
use bda_core::ensure;
use nalgebra::DMatrix;
use rand::{Rng, RngExt};

use super::chain::MarkovChain;
use super::counting::count_windows;
use super::counts::Packing;
use super::table::Row;
use crate::{Result, Simulation};

const MAX_LENGTH: usize = 1 << 28;

impl MarkovChain {
    /// Draws a sequence, whose states are its symbols. It begins as one of the fitted sequences
    /// did or, if none is known, with a context drawn as often as it was seen.
    ///
    /// # Errors
    /// If it is longer than 2²⁸.
    pub fn simulate(&self, length: usize, rng: &mut impl Rng) -> Result<Simulation> {
        self.simulate_with(length, rng)
    }

    fn simulate_with(&self, length: usize, rng: &mut dyn Rng) -> Result<Simulation> {
        ensure!(length <= MAX_LENGTH, "a simulation may have at most {MAX_LENGTH} rows");
        let mut states = Vec::with_capacity(length);
        states.extend(self.draw_start(rng)?.iter().take(length));
        while states.len() < length {
            let first = states.len().checked_sub(self.order());
            let context = first.map_or(Row::Unseen, |first| self.table.row(&states[first..]));
            states.push(self.table.pick(context, rng.random()));
        }
        let rows = DMatrix::from_vec(length, 1, states.iter().copied().map(f64::from).collect());
        Ok(Simulation { states, rows })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Starts {
    /// In sorted order, with how often each was seen.
    pub(super) counted: Vec<(Vec<u32>, f64)>,
    shares: Option<Categorical>,
}

impl Starts {
    /// Adds up weighted `contexts` of one `order`.
    pub(super) fn of(packing: Packing, order: usize, contexts: Vec<(&[u32], f64)>) -> Result<Self> {
        let counts = (order > 0).then(|| count_windows(packing, order, contexts)).transpose()?;
        Self::new(counts.iter().flat_map(|counts| counts.unpacked()).collect())
    }

    pub(super) fn new(counted: Vec<(Vec<u32>, f64)>) -> Result<Self> {
        let counts: Vec<_> = counted.iter().map(|(_, count)| *count).collect();
        let shares =
            (!counts.is_empty()).then(|| Categorical::from_weights(&counts)).transpose()?;
        Ok(Self { counted, shares })
    }

    /// One of them, as often as it was seen.
    pub(super) fn draw(&self, rng: &mut dyn Rng) -> Option<&[u32]> {
        let place: usize = rng.sample(self.shares.as_ref()?);
        Some(&self.counted[place].0)
    }
}
