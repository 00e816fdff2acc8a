//! The posterior over one chunk, as a collector sees it.

use bda_core::simd::{self, LANES, Simd, f64x8, prelude::*};
use bda_core::{Rows, dispatch};
use nalgebra::DMatrix;

use super::arithmetic::{Arithmetic, Log, Scaled, Semiring};
use super::backward::{Backward, Column};
use super::chunk::Chunk;
use super::lane::Lanes;

use super::recursion::Recursion;

/// Some rows in no useful order, and their posteriors. Rows that only fill it out have weight 0.
pub(crate) struct Smoothed<'a> {
    pub(super) recursion: &'a Recursion<'a>,
    pub(super) chunk: &'a Chunk,
    pub(super) backward: &'a Backward,
}

impl Smoothed<'_> {
    /// The emissions' columns.
    pub(crate) fn rows(&self) -> Rows<'_> {
        self.chunk.rows()
    }

    /// γ, with a column per state.
    pub(crate) fn states(&self) -> Rows<'_> {
        self.backward.columns(Column::Posterior)
    }

    /// The predictors of the move out of each row.
    pub(crate) fn predictors(&self) -> Rows<'_> {
        self.chunk.next_predictors()
    }

    /// Adds the expected number of sequences that start in each state. In a mixture every row does.
    pub(crate) fn add_starts(&self, counts: &mut [f64]) {
        dispatch!(simd => self.add_starts_with(simd, counts));
    }

    #[inline(always)]
    fn add_starts_with<S: Simd>(&self, simd: S, counts: &mut [f64]) {
        let every = self.chunk.always_reset;
        if self.chunk.starts.iter().fold(every, |any, lanes| any | lanes) == 0 {
            return;
        }
        let (zero, states) = (f64x8::splat(simd, 0.0), self.states());
        for (state, count) in counts.iter_mut().enumerate() {
            let mut sum = zero;
            for (cell, &lanes) in states.column(state).as_chunks().0.iter().zip(&self.chunk.starts)
            {
                if lanes | every != 0 {
                    sum += zero.replace(lanes | every, f64x8::read(simd, cell));
                }
            }
            *count += sum.reduce_sum();
        }
    }

    fn factors(&self) -> (Rows<'_>, Rows<'_>) {
        (self.backward.columns(Column::Before), self.backward.columns(Column::After))
    }

    /// Adds the expected number of moves between each pair of states.
    pub(crate) fn add_moves(&self, counts: &mut DMatrix<f64>) {
        let Recursion { chain, .. } = self.recursion;
        if chain.is_independent() {
            return;
        }
        if let Some(moves) = self.recursion.few_moves() {
            moves
                .iter()
                .for_each(|&(from, to)| counts[(from, to)] += self.visit_move(from, to, &mut []));
        } else {
            let ((before, after), mut sums) =
                (self.factors(), DMatrix::zeros(chain.states(), chain.states()));
            simd::add_cross_products(before, after, &mut sums);
            counts.zip_zip_apply(&sums, chain.transitions(), |count, sum, p| *count += sum * p);
        }
    }

    /// For a chain with predictors, the probability of the move from `from` to each state, out of
    /// each row: a column per target.
    pub(crate) fn fill_probabilities(&self, from: usize, out: &mut [f64]) {
        let (states, len) = (self.recursion.states(), self.chunk.window.len());
        let weights =
            Rows::from_columns(&self.chunk.varying, states * states).slice(LANES..LANES + len);
        for (to, out) in out.chunks_exact_mut(len).enumerate() {
            out.copy_from_slice(weights.column(from * states + to));
        }
        if self.recursion.arithmetic != Arithmetic::Scaled {
            simd::pass!(out, [] => |ln_probability, []| simd::exp_nonpositive(ln_probability));
        }
    }

    /// Writes ξ(from, to) for the move out of each row.
    pub(crate) fn fill_move(&self, from: usize, to: usize, out: &mut [f64]) {
        self.visit_move(from, to, out);
    }

    /// Sums ξ(from, to) over the rows, and writes it as far as `out` goes.
    fn visit_move(&self, from: usize, to: usize, out: &mut [f64]) -> f64 {
        match self.recursion.arithmetic {
            Arithmetic::Scaled => {
                dispatch!(simd => self.visit_move_with::<_, Scaled>(simd, from, to, out))
            }
            _ => dispatch!(simd => self.visit_move_with::<_, Log>(simd, from, to, out)),
        }
    }

    #[inline(always)]
    fn visit_move_with<S: Simd, A: Semiring>(
        &self,
        simd: S,
        from: usize,
        to: usize,
        out: &mut [f64],
    ) -> f64 {
        let (Recursion { chain, arithmetic, .. }, (before, after)) =
            (self.recursion, self.factors());
        let fixed = arithmetic.encode(chain.transitions()[(from, to)]);
        let first = (from * chain.states() + to) * (self.chunk.window.steps + 1) + 1;
        let varying = self.chunk.varying.as_chunks().0.get(first..).unwrap_or_default();
        let (before, after) = (before.column(from).as_chunks().0, after.column(to).as_chunks().0);
        let (out, mut sum) = (out.as_chunks_mut().0, f64x8::splat(simd, 0.0));
        for (step, (before, after)) in before.iter().zip(after).enumerate() {
            let weight = match varying.get(step) {
                Some(cell) => f64x8::read(simd, cell),
                None => f64x8::splat(simd, fixed),
            };
            let pair = A::decode(A::times(
                A::times(f64x8::read(simd, before), f64x8::read(simd, after)),
                weight,
            ));
            sum += pair;
            if let Some(cell) = out.get_mut(step) {
                pair.write(cell);
            }
        }
        sum.reduce_sum()
    }
}
