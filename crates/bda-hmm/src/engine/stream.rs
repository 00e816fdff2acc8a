//! The forward recursion on one row at a time.

use std::cell::Cell;
use std::sync::Arc;

use super::arithmetic::Arithmetic;
use super::moves::Direction;
use super::pass::Piece;
use super::recursion::{Densities, Recursion};
use crate::chain::Chain;

/// A filter that keeps nothing but its last vector. Its clones share the rest.
#[derive(Debug, Clone)]
pub(crate) struct Stream<'a> {
    recursion: Arc<Recursion<'a>>,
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
            recursion: Recursion::new(chain, arithmetic).into(),
            attempt: vector.clone(),
            vector,
        }
    }

    /// Returns the row's log predictive density. If that is finite, the row is taken in, and
    /// `probabilities` become those of its state.
    pub(crate) fn push(
        &mut self,
        densities: &dyn Densities,
        row: &[f64],
        starts_sequence: bool,
        probabilities: &mut [f64],
    ) -> f64 {
        thread_local!(static KEPT: Cell<Option<Box<Piece>>> = Cell::default());
        let mut piece = KEPT.take().unwrap_or_default();
        let (Piece { chunk, swept }, recursion) = (&mut *piece, &*self.recursion);
        let densities = chunk.load_row(densities, recursion, row, starts_sequence);
        self.attempt.copy_from_slice(&self.vector);
        swept.sweep(recursion, chunk, &densities, Direction::Forward, &mut self.attempt);
        let (total, scaled) = (swept.totals[0], recursion.arithmetic == Arithmetic::Scaled);
        let ln_predictive = chunk.shifts[0] + if scaled { total.ln() } else { total };
        KEPT.set(Some(piece));
        if ln_predictive.is_finite() {
            std::mem::swap(&mut self.vector, &mut self.attempt);
            for (probability, &value) in probabilities.iter_mut().zip(&self.vector) {
                *probability = if scaled { value } else { value.exp() };
            }
        }
        ln_predictive
    }
}
