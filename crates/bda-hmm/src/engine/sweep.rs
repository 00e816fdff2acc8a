//! The filter: carry a vector over states through a chunk of steps.
//!
//! Forward, it gives α or Viterbi's scores. On the transposed matrix it runs backward, which is how
//! the smoother's first vector is found.

use std::ops::Range;

use bda_core::dispatch;
use bda_core::simd::{self, Buffer, LANES, Scratch, Simd, f64x8, prelude::*};

use super::arithmetic::{Arithmetic, Log, Max, Scaled, Semiring};
use super::chunk::Chunk;
use super::edges::ByEdge;
use super::kernel::{Kernel, specialise};
use super::lane::Lanes;
use super::moves::{Direction, Moves};
use super::product::Product;
use super::recursion::Recursion;
use super::rows::ByRow;

/// The results of a sweep, step by step in the order in which it took them.
#[derive(Debug, Clone, Default)]
pub(super) struct Swept {
    /// Each step's vector, with the step's density in it and not yet normalised.
    pub(super) vectors: Buffer,
    /// The sum of each vector.
    pub(super) totals: Buffer,
    /// Each step's densities, which the backward pass can then read in order. Viterbi keeps none.
    pub(super) densities: Buffer,
}

impl Swept {
    /// The number of values that it has room for.
    pub(super) fn capacity(&self) -> usize {
        self.vectors.capacity() + self.densities.capacity()
    }

    /// Sweeps `chunk`, which has these `densities`. `carry` is the normalised vector at the
    /// neighbouring step, and is replaced by that at the far end.
    pub(super) fn sweep(
        &mut self,
        recursion: &Recursion,
        chunk: &Chunk,
        densities: &[f64],
        direction: Direction,
        carry: &mut [f64],
    ) {
        let copied = if recursion.arithmetic == Arithmetic::Max { 0 } else { densities.len() };
        let sweep = Sweep {
            chunk,
            direction,
            leak: recursion.leak,
            carry,
            densities,
            copies: self.densities.resize(copied),
            vectors: self.vectors.resize(densities.len()),
            totals: self.totals.resize(chunk.window.len()),
        };
        let moves = recursion.moves(direction, chunk.window.lanes);
        match recursion.arithmetic {
            Arithmetic::Scaled => sweep.run_on::<Scaled>(moves),
            Arithmetic::Max => sweep.run_on::<Max>(moves),
            Arithmetic::Log => sweep.run_on::<Log>(moves),
        }
    }

    /// For each of eight lanes, the log of all that normalising took out over some `steps`.
    #[inline(always)]
    pub(super) fn ln_scale<S: Simd>(
        &self,
        simd: S,
        arithmetic: Arithmetic,
        steps: Range<usize>,
    ) -> f64x8<S> {
        let totals = &self.totals.as_chunks().0[steps];
        if arithmetic != Arithmetic::Scaled {
            return Scaled::total::<S, f64x8<S>>(simd, totals);
        }
        let (mut sum, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let mut product = one;
        for total in totals {
            product *= f64x8::read(simd, total);
            // A logarithm is taken only when the product could soon underflow.
            if product.simd_lt(1e-150).any_true() {
                (sum, product) = (sum + simd::ln(product), one);
            }
        }
        sum + simd::ln(product)
    }
}

struct Sweep<'a> {
    chunk: &'a Chunk,
    direction: Direction,
    leak: f64,
    carry: &'a mut [f64],
    densities: &'a [f64],
    copies: &'a mut [f64],
    vectors: &'a mut [f64],
    totals: &'a mut [f64],
}

impl Kernel for Sweep<'_> {
    fn run<A: Semiring, const K: usize>(self, product: impl Product) {
        let spare = &mut Scratch::new(self.carry.len())[..];
        dispatch!(simd => self.steps::<_, f64x8<_>, A, K>(simd, product, spare));
    }
}

impl Sweep<'_> {
    fn run_on<A: Semiring>(self, moves: &Moves) {
        let Chunk { window, varying, .. } = self.chunk;
        if window.lanes == LANES {
            return specialise::<A>(self, moves, varying);
        }
        let spare = &mut Scratch::new(self.carry.len())[..];
        match ByRow::new(moves) {
            Some(rows) if const { A::SUMS_IN_PAIRS } => self.steps::<_, f64, A, 0>((), rows, spare),
            _ => self.steps::<_, f64, A, 0>((), ByEdge::new(moves, varying, ByRow::new), spare),
        }
    }

    #[inline(always)]
    fn steps<S: Copy, V: Lanes<S>, A: Semiring, const K: usize>(
        self,
        simd: S,
        product: impl Product,
        spare: &mut [f64],
    ) {
        let (carry, densities) = (V::cells_mut(self.carry), V::cells(self.densities));
        let states = if K == 0 { carry.len() } else { K };
        // Sums of known number go where the compiler can keep them in registers.
        let mut local = [carry[0]; K];
        let sums = if K == 0 { &mut V::cells_mut(spare)[..states] } else { &mut local[..] };
        let forward = self.direction == Direction::Forward;
        let (resets, every) = (self.chunk.resets(self.direction), self.chunk.always_reset);
        let (steps, copies) = (resets.len(), V::cells_mut(self.copies));
        let (one, leak) = (V::all(simd, A::ONE), V::all(simd, self.leak));

        // Normalising is put off until after the next product, which hides the division.
        let (mut before, mut inverse) = (&carry[..states], one);
        let (mut vectors, totals) = (V::cells_mut(self.vectors), V::cells_mut(self.totals));
        for (index, sum) in totals[..steps].iter_mut().enumerate() {
            let vector;
            (vector, vectors) = vectors.split_at_mut(states);
            let step = if forward { index } else { steps - 1 - index };
            let copies = if A::SMOOTHS { &mut copies[index * states..][..states] } else { &mut [] };
            let resets = resets[step] | every;
            product.multiply::<S, V, A>(simd, before, if forward { step } else { step + 1 }, sums);
            if resets == u8::MAX {
                // Then no step waits for the last, which is all of a mixture's work.
                inverse = one;
                sums.iter_mut().for_each(
                    #[inline(always)]
                    |sum| one.write(sum),
                );
            } else if resets != 0 {
                inverse = inverse.replace(resets, one);
                V::replace_each(simd, sums, resets, one);
            }
            let mut total = one;
            for state in 0..states {
                let sum = V::read(simd, &sums[state]);
                let predicted =
                    if A::IN_LOGS { sum + inverse } else { sum.times_plus(inverse, leak) };
                let density = V::read(simd, &densities[state * steps + step]);
                if A::SMOOTHS {
                    density.write(&mut copies[state]);
                }
                let joint = A::times(predicted, density);
                joint.write(&mut vector[state]);
                total = if state == 0 { joint } else { A::plus(total, joint) };
            }
            if !A::SUMS_IN_PAIRS {
                total = A::total::<S, V>(simd, vector);
            }
            total.write(sum);
            (before, inverse) = (vector, A::inverse(simd, total));
        }
        sums.copy_from_slice(before);
        for (cell, last) in carry.iter_mut().zip(sums) {
            A::times(V::read(simd, last), inverse).write(cell);
        }
    }
}
