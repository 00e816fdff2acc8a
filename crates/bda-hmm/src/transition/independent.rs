//! No transitions at all: the states of a mixture.

use std::sync::Arc;

use bda_core::require;
use nalgebra::{DMatrix, DVector};

use super::kind::{self, Clock, Kind, Transitions};
use super::{Chain, ChainFields, ExpectedCounts, Sums, require_states};
use crate::Result;
use crate::engine::{Moves, Smoothed, Trellis};

impl Chain {
    /// The chain of a mixture: each row's state is drawn afresh with these weights.
    ///
    /// # Errors
    /// Unless the weights are probabilities that sum to 1.
    pub fn independent(weights: impl AsRef<[f64]>) -> Result<Self> {
        let weights = weights.as_ref();
        require_states(weights.len())?;
        require::simplex("weights", weights)?;
        Ok(Self::of(weights, Independent::new(weights)))
    }

    /// Whether this is the chain of a mixture.
    pub fn is_independent(&self) -> bool {
        self.kind::<Independent>().is_some()
    }
}

/// Each row is the weights, which are the chain's start.
#[derive(Debug)]
struct Independent(DMatrix<f64>);

impl Independent {
    fn new(weights: &[f64]) -> Self {
        Self(DMatrix::from_fn(weights.len(), weights.len(), |_, to| weights[to]))
    }
}

impl Transitions for Independent {
    fn description(&self) -> &'static str {
        "a mixture"
    }

    fn title(&self, _: &str, size: &str) -> String {
        format!("mixture of {size}")
    }

    fn clock(&self) -> Clock {
        Clock::Ignored
    }

    fn matrix(&self) -> &DMatrix<f64> {
        &self.0
    }

    fn trellis(self: Arc<Self>, initial: &[f64]) -> Trellis {
        Trellis::new(initial, Moves::Independent)
    }

    fn write(&self, fields: &mut ChainFields) -> Result<()> {
        fields.weights = fields.initial.take();
        Ok(())
    }

    fn reordered(&self, order: &[usize]) -> Kind {
        Arc::new(Self(kind::permuted(&self.0, order)))
    }

    fn with_initial(&self, weights: &DVector<f64>) -> Option<Kind> {
        Some(Arc::new(Self::new(weights.as_slice())))
    }

    /// Under emissions with memory the engine sees moves, of which each is a draw by the weights.
    fn accumulate(&self, chunk: &Smoothed, counts: &mut ExpectedCounts, sums: &mut Sums) {
        if chunk.trellis().memory > 0 {
            let mut moves = DMatrix::zeros(self.0.nrows(), self.0.ncols());
            chunk.add_moves(&mut moves);
            self.accumulate_at_centres(&moves, counts, sums);
        }
    }

    fn accumulate_at_centres(
        &self,
        moves: &DMatrix<f64>,
        counts: &mut ExpectedCounts,
        _: &mut Sums,
    ) {
        counts.starts += moves.row_sum_tr();
    }

    fn is_conjugate(&self) -> bool {
        true
    }

    fn cost(&self) -> usize {
        self.0.nrows()
    }
}
