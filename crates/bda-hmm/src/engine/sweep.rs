//! The filter: carry a vector over states through a chunk of steps.
//!
//! Forward, it gives α or Viterbi's scores. On the transposed matrix it runs backward, which is how
//! the smoother's first vector is found.

use bda_core::dispatch;
use bda_core::simd::{Buffer, LANES, Scratch, f64x8};

use super::arithmetic::{Arithmetic, Log, Max, Scaled, Semiring};
use super::chunk::Chunk;
use super::lane::Lanes;
use super::moves::Direction;
use super::product::{Kernel, Product, specialise};
use super::recursion::Recursion;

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
        let (moves, varying) = (recursion.moves(direction), &chunk.varying);
        match recursion.arithmetic {
            Arithmetic::Scaled => specialise::<Scaled>(sweep, moves, varying),
            Arithmetic::Max => specialise::<Max>(sweep, moves, varying),
            Arithmetic::Log => specialise::<Log>(sweep, moves, varying),
        }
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
        let spare = &mut if K == 0 { Some(Scratch::new(self.carry.len())) } else { None };
        let spare = spare.as_deref_mut().unwrap_or_default();
        if self.chunk.window.lanes == LANES {
            dispatch!(simd => self.steps::<_, f64x8<_>, A, K>(simd, product, spare));
        } else {
            self.steps::<_, f64, A, K>((), product, spare);
        }
    }
}

impl Sweep<'_> {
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
            if resets != 0 {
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
