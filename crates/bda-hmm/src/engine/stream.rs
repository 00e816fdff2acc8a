//! The forward recursion on one row at a time.

use super::arithmetic::Arithmetic;
use super::chunk::Chunk;
use super::moves::Direction;
use super::recursion::{Densities, Recursion};
use super::sweep::Swept;
use crate::chain::Chain;

/// A filter that keeps nothing but its last vector.
#[derive(Debug, Clone)]
pub(crate) struct Stream<'a> {
    recursion: Recursion<'a>,
    chunk: Chunk,
    swept: Swept,
    vector: Vec<f64>,
    attempt: Vec<f64>,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(chain: &'a Chain) -> Self {
        // A leak can be checked only by looking ahead.
        let arithmetic =
            if Recursion::needs_leak(chain) { Arithmetic::Log } else { Arithmetic::Scaled };
        let vector = vec![arithmetic.encode(1.0); chain.states()];
        Self {
            recursion: Recursion::new(chain, arithmetic),
            chunk: Chunk::default(),
            swept: Swept::default(),
            attempt: vector.clone(),
            vector,
        }
    }

    /// Returns the row's log predictive density, and takes the row in if that is finite.
    pub(crate) fn push(
        &mut self,
        densities: &dyn Densities,
        row: &[f64],
        starts_sequence: bool,
    ) -> f64 {
        let densities = self.chunk.load_row(densities, &self.recursion, row, starts_sequence);
        self.attempt.copy_from_slice(&self.vector);
        self.swept.sweep(
            &self.recursion,
            &self.chunk,
            &densities,
            Direction::Forward,
            &mut self.attempt,
        );
        let total = self.swept.totals[0];
        let ln_predictive =
            self.chunk.shifts[0] + if self.is_scaled() { total.ln() } else { total };
        if ln_predictive.is_finite() {
            std::mem::swap(&mut self.vector, &mut self.attempt);
        }
        ln_predictive
    }

    /// The probability of each state at the last row taken in.
    pub(crate) fn probabilities(&self) -> impl Iterator<Item = f64> {
        self.vector.iter().map(|&value| if self.is_scaled() { value } else { value.exp() })
    }

    fn is_scaled(&self) -> bool {
        self.recursion.arithmetic == Arithmetic::Scaled
    }
}
