//! What the engine is given, and the model made ready for one arithmetic.

use std::sync::OnceLock;

use bda_core::Rows;

use super::arithmetic::{Arithmetic, LEAK};
use super::moves::{Direction, Matrix, Moves};
use crate::Sequences;
use crate::chain::Chain;

/// All that the engine knows of the emissions. It is a trait object, so the engine compiles once.
pub(crate) trait Densities: Sync {
    /// Writes each state's log-density of `rows` to that state's column of `out`.
    fn write(&self, rows: Rows, out: &mut [f64]);
}

impl<F: Fn(Rows, &mut [f64]) + Sync> Densities for F {
    fn write(&self, rows: Rows, out: &mut [f64]) {
        self(rows, out);
    }
}

/// A model and data that have been checked against each other.
#[derive(Clone, Copy)]
pub(crate) struct Engine<'a> {
    /// Its probabilities may sum to less than 1, as variational Bayes needs.
    pub(crate) chain: &'a Chain,
    pub(crate) densities: &'a dyn Densities,
    /// The emissions' columns, and then any predictors of the transitions.
    pub(crate) data: &'a Sequences<'a>,
}

/// A chain in the form that the kernels want.
#[derive(Debug, Clone)]
pub(super) struct Recursion<'a> {
    pub(super) chain: &'a Chain,
    pub(super) arithmetic: Arithmetic,
    pub(super) ln_initial: Vec<f64>,
    /// [`LEAK`] or 0.
    pub(super) leak: f64,
    /// For eight lanes and for one, by direction. Each is laid out when first needed.
    moves: [[OnceLock<Moves>; 2]; 2],
    few_moves: OnceLock<Option<Vec<(usize, usize)>>>,
}

impl<'a> Recursion<'a> {
    pub(super) fn new(chain: &'a Chain, arithmetic: Arithmetic) -> Self {
        let leaks = arithmetic == Arithmetic::Scaled && Self::needs_leak(chain);
        let ln_initial = chain.initial().iter().map(|p| p.ln()).collect();
        let leak = if leaks { LEAK } else { 0.0 };
        Self {
            chain,
            arithmetic,
            ln_initial,
            leak,
            moves: Default::default(),
            few_moves: OnceLock::new(),
        }
    }

    /// Whether a state could underflow in scaled arithmetic.
    pub(super) fn needs_leak(chain: &Chain) -> bool {
        !chain.is_independent()
            && (chain.varies() || chain.transitions().as_slice().iter().any(|&p| p < LEAK))
    }

    pub(super) fn states(&self) -> usize {
        self.ln_initial.len()
    }

    pub(super) fn moves(&self, direction: Direction, lanes: usize) -> &Moves {
        let moves = &self.moves[usize::from(lanes == 1)][direction as usize];
        moves.get_or_init(|| self.matrix(direction).lay_out(lanes))
    }

    /// See [`Matrix::few_moves`].
    pub(super) fn few_moves(&self) -> Option<&[(usize, usize)]> {
        self.few_moves.get_or_init(|| self.matrix(Direction::Forward).few_moves()).as_deref()
    }

    fn matrix(&self, direction: Direction) -> Matrix<'_> {
        Matrix { chain: self.chain, arithmetic: self.arithmetic, direction }
    }
}
