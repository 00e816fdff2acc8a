//! The forward recursion, with scaling (Bishop, PRML, section 13.2.4):
//!
//! ```text
//! cₙ α̂(zₙ) = p(xₙ | zₙ) Σ α̂(zₙ₋₁) p(zₙ | zₙ₋₁)        ln p(x) = Σ ln cₙ
//! ```
//!
//! It is the loop in [`Sweep::steps`]. With the maximum for the sum, it is Viterbi's. On the
//! transposed matrix it runs backward, which is how the first β of a segment is found.
//!
//! It runs over the nodes of a [trellis](super::trellis). A node is a state, or with stays one age
//! of a state. The constant `K` is their number where it is known to the compiler, and otherwise 0.

use std::ops::Range;

use bda_core::dispatch;
use bda_core::simd::{self, Buffer, LANES, Scratch, Simd, f64x8, prelude::*};

use super::arithmetic::{Arithmetic, Log, Max, Scaled, Semiring};
use super::chunk::Chunk;
use super::lane::Lanes;
use super::product::{ByEdge, ByRow, Kernel, Layout, MatrixProduct, Varying, specialise};
use super::recursion::Recursion;
use super::window::Direction;

/// The forward messages of a chunk, step by step in the order of the sweep.
#[derive(Debug, Clone, Default)]
pub(super) struct Forward {
    /// cₙ α̂(zₙ): each step's message, before it is normalised.
    pub(super) alphas: Buffer,
    /// cₙ: the sum of each message.
    pub(super) scales: Buffer,
    /// Each step's densities, which the backward pass can then read in order. Viterbi keeps none.
    pub(super) densities: Buffer,
}

impl Forward {
    /// The number of values that it has room for.
    pub(super) fn capacity(&self) -> usize {
        self.alphas.capacity() + self.densities.capacity()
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
            floor: recursion.floor,
            emissions: &recursion.emissions,
            carry,
            densities,
            copies: self.densities.resize(copied),
            alphas: self.alphas.resize(recursion.nodes() * chunk.window.len()),
            scales: self.scales.resize(chunk.window.len()),
        };
        let layout = recursion.layout(direction, chunk.window.lanes);
        match recursion.arithmetic {
            Arithmetic::Scaled => sweep.run_on::<Scaled>(layout),
            Arithmetic::Max => sweep.run_on::<Max>(layout),
            Arithmetic::Log => sweep.run_on::<Log>(layout),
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
        let scales = &self.scales.as_chunks().0[steps];
        if arithmetic != Arithmetic::Scaled {
            return Scaled::total::<S, f64x8<S>>(simd, scales);
        }
        let (mut sum, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let mut product = one;
        for scale in scales {
            product *= f64x8::read(simd, scale);
            // A logarithm is taken only when the product could soon leave the range.
            if (product.simd_lt(1e-150) | product.simd_gt(1e150)).any_true() {
                (sum, product) = (sum + simd::ln(product), one);
            }
        }
        sum + simd::ln(product)
    }
}

struct Sweep<'a> {
    chunk: &'a Chunk,
    direction: Direction,
    /// What is added to every move, so that no node underflows: see [`Recursion::floor`].
    floor: f64,
    emissions: &'a [u32],
    carry: &'a mut [f64],
    densities: &'a [f64],
    copies: &'a mut [f64],
    alphas: &'a mut [f64],
    scales: &'a mut [f64],
}

impl Kernel for Sweep<'_> {
    fn run<A: Semiring, const K: usize>(self, product: impl MatrixProduct) {
        let spare = &mut Scratch::new(self.carry.len())[..];
        dispatch!(simd => self.steps::<_, f64x8<_>, A, K>(simd, product, spare));
    }
}

impl Sweep<'_> {
    fn run_on<A: Semiring>(self, layout: &Layout) {
        let varying = Varying { weights: &self.chunk.varying, direction: self.direction };
        if self.chunk.window.lanes == LANES {
            return specialise::<A>(self, layout, varying);
        }
        let spare = &mut Scratch::new(self.carry.len())[..];
        match ByRow::new(layout) {
            Some(rows) if const { A::SUMS_IN_PAIRS } && varying.weights.is_empty() => {
                self.steps::<_, f64, A, 0>((), rows, spare)
            }
            _ => self.steps::<_, f64, A, 0>((), ByEdge::new(layout, varying, ByRow::new), spare),
        }
    }

    #[inline(always)]
    fn steps<S: Copy, V: Lanes<S>, A: Semiring, const K: usize>(
        self,
        simd: S,
        product: impl MatrixProduct,
        spare: &mut [f64],
    ) {
        let (carry, densities) = (V::cells_mut(self.carry), V::cells(self.densities));
        let states = if K == 0 { carry.len() } else { K };
        // Sums of known number go where the compiler can keep them in registers.
        let mut local = [carry[0]; K];
        let sums = if K == 0 { &mut V::cells_mut(spare)[..states] } else { &mut local[..] };
        let forward = self.direction == Direction::Forward;
        // The lanes in which a sequence starts, as bits: at each step, and at every step of a mixture.
        let (resets, every) = (self.chunk.resets(self.direction), self.chunk.always_reset);
        let (steps, copies) = (resets.len(), V::cells_mut(self.copies));
        let (one, none) = (V::all(simd, A::ONE), V::all(simd, A::ZERO));
        let (emissions, width) =
            (&self.emissions[..states], if K == 0 { densities.len() / steps } else { K });

        // Normalising is put off until after the next product, which hides the division.
        let (mut previous, mut inverse) = (&carry[..states], one);
        let (mut alphas, scales) = (V::cells_mut(self.alphas), V::cells_mut(self.scales));
        for (index, stored_scale) in scales[..steps].iter_mut().enumerate() {
            let alpha;
            (alpha, alphas) = alphas.split_at_mut(states);
            let step = if forward { index } else { steps - 1 - index };
            let copies = if A::SMOOTHS { &mut copies[index * width..][..width] } else { &mut [] };
            let resets = resets[step] | every;
            // Σ α̂(zₙ₋₁) p(zₙ | zₙ₋₁). A first row has ones instead, and p(z₁) among its densities.
            product.multiply::<S, V, A>(
                simd,
                previous,
                if forward { step } else { step + 1 },
                sums,
            );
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
            let mut floor = V::all(simd, self.floor);
            if width < states && forward && resets != 0 {
                // A sequence starts with a new stay, and so at the first age of its state.
                floor = floor.replace(resets, none);
                for (sum, pair) in sums[1..].iter_mut().zip(emissions.windows(2)) {
                    if pair[0] == pair[1] {
                        V::read(simd, sum).replace(resets, none).write(sum);
                    }
                }
            }
            // Times p(xₙ | zₙ), and summed to give cₙ.
            let mut scale = one;
            for state in 0..states {
                let sum = V::read(simd, &sums[state]);
                let predicted =
                    if A::IN_LOGS { sum + inverse } else { sum.times_plus(inverse, floor) };
                let emission = if K == 0 { emissions[state] as usize } else { state };
                let density = V::read(simd, &densities[emission * steps + step]);
                if A::SMOOTHS {
                    density.write(&mut copies[emission]);
                }
                let joint = A::times(predicted, density);
                joint.write(&mut alpha[state]);
                scale = if state == 0 { joint } else { A::plus(scale, joint) };
            }
            if !A::SUMS_IN_PAIRS {
                scale = A::total::<S, V>(simd, alpha);
            }
            scale.write(stored_scale);
            (previous, inverse) = (alpha, A::inverse(simd, scale));
        }
        sums.copy_from_slice(previous);
        for (cell, last) in carry.iter_mut().zip(sums) {
            A::times(V::read(simd, last), inverse).write(cell);
        }
    }
}
