//! The one recursion: carry a vector over states through a chunk of steps.
//!
//! Forward, it is the filter or Viterbi's recursion. Backward it is the same thing, with the
//! matrix transposed.

use std::marker::PhantomData;

use bda_core::dispatch;
use bda_core::simd::{LANES, f64x8};

use super::arithmetic::{Arithmetic, Log, Max, Scaled, Semiring};
use super::lane::Lanes;
use super::moves::{Direction, Edge, Moves, tile_width};

/// What a sweep reads. Tables hold one state after another, and within it one step after another.
#[derive(Clone, Copy)]
pub(super) struct Sweep<'a> {
    pub(super) arithmetic: Arithmetic,
    pub(super) direction: Direction,
    pub(super) moves: &'a Moves,
    pub(super) leak: f64,
    pub(super) lanes: usize,
    pub(super) densities: &'a [f64],
    /// For each step, the lanes in which the recursion starts afresh.
    pub(super) resets: &'a [u8],
    /// The weight of each move into each step and the one after. Empty if the weights never vary.
    pub(super) varying: &'a [f64],
}

/// What a sweep writes. The tables have a slot for the incoming vector before those of the steps.
pub(super) struct Outputs<'a> {
    /// The normalised vector at the neighbouring step, replaced by that at the far end.
    pub(super) carry: &'a mut [f64],
    /// As long as `carry`.
    pub(super) spare: &'a mut [f64],
    /// Forward, α: the vector with the step's density in it. Backward, β: the vector without.
    pub(super) table: &'a mut [f64],
    /// The sum of each step's vector, with its density.
    pub(super) totals: &'a mut [f64],
}

impl Sweep<'_> {
    pub(super) fn run(self, outputs: Outputs) {
        match (self.arithmetic, self.moves) {
            (Arithmetic::Scaled, Moves::Dense(packed)) => self.run_dense::<Scaled>(packed, outputs),
            (Arithmetic::Max, Moves::Dense(packed)) => self.run_dense::<Max>(packed, outputs),
            (Arithmetic::Scaled, _) => self.run_with::<Scaled, 0>(self.sparse(), outputs),
            (Arithmetic::Max, _) => self.run_with::<Max, 0>(self.sparse(), outputs),
            (Arithmetic::Log, _) => self.run_with::<Log, 0>(self.sparse(), outputs),
        }
    }

    fn sparse(&self) -> Sparse<'_> {
        let edges = if let Moves::Sparse(edges) = self.moves { Some(&edges[..]) } else { None };
        Sparse { edges, varying: self.varying, stride: self.resets.len() + 1 }
    }

    /// With few states, loops cost more than sums do, so the compiler is told how many there are.
    fn run_dense<A: Semiring>(self, packed: &[f64], outputs: Outputs) {
        match outputs.carry.len() / self.lanes {
            2 => self.run_with::<A, 2>(Dense(packed), outputs),
            3 => self.run_with::<A, 3>(Dense(packed), outputs),
            4 => self.run_with::<A, 4>(Dense(packed), outputs),
            5 => self.run_with::<A, 5>(Dense(packed), outputs),
            6 => self.run_with::<A, 6>(Dense(packed), outputs),
            _ => self.run_with::<A, 0>(Dense(packed), outputs),
        }
    }

    fn run_with<A: Semiring, const K: usize>(self, product: impl Product, outputs: Outputs) {
        if self.lanes == LANES {
            dispatch!(simd => self.steps::<_, f64x8<_>, A, K>(simd, product, outputs));
        } else {
            self.steps::<_, f64, A, K>((), product, outputs);
        }
    }

    /// `K` is the number of states, or 0 if that is known only at run time.
    #[inline(always)]
    fn steps<S: Copy, V: Lanes<S>, A: Semiring, const K: usize>(
        self,
        simd: S,
        product: impl Product,
        outputs: Outputs,
    ) {
        let (carry, steps) = (V::cells_mut(outputs.carry), self.resets.len());
        let states = if K == 0 { carry.len() } else { K };
        let (carry, spare) = (&mut carry[..states], &mut V::cells_mut(outputs.spare)[..states]);
        // Vectors of known length are copied to where the compiler can keep them in registers.
        let (mut local, mut local_next) = ([carry[0]; K], [carry[0]; K]);
        local.copy_from_slice(&carry[..K]);
        let (vector, next) =
            if K == 0 { (&mut *carry, spare) } else { (&mut local[..], &mut local_next[..]) };

        let densities = &V::cells(self.densities)[..states * steps];
        let table = &mut V::cells_mut(outputs.table)[..states * (steps + 1)];
        let totals = &mut V::cells_mut(outputs.totals)[..steps + 1];
        let (one, leak) = (V::all(simd, A::ONE), V::all(simd, self.leak));
        let forward = self.direction == Direction::Forward;
        for (state, cell) in vector.iter().enumerate() {
            table[state * (steps + 1)] = *cell;
        }
        one.write(&mut totals[0]);

        // Normalising is put off until after the next product, which hides the division.
        let mut inverse = one;
        for index in 0..steps {
            let step = if forward { index } else { steps - 1 - index };
            let into = if forward { step } else { step + 1 };
            product.multiply::<S, V, A>(simd, vector, into, next);
            let resets = if product.is_none() { u8::MAX } else { self.resets[step] };
            let mut total = V::all(simd, A::ZERO);
            for (state, (sum, cell)) in next.iter().zip(vector.iter_mut()).enumerate() {
                let sum = V::read(simd, sum);
                let mut predicted =
                    if A::IN_LOGS { sum + inverse } else { sum.times_plus(inverse, leak) };
                if resets != 0 {
                    predicted = predicted.replace(resets, one);
                }
                let joint = A::times(predicted, V::read(simd, &densities[state * steps + step]));
                joint.write(cell);
                if forward { joint } else { predicted }
                    .write(&mut table[state * (steps + 1) + step + 1]);
                total = if state == 0 { joint } else { A::plus(total, joint) };
            }
            if !A::SUMS_IN_PAIRS {
                total = A::sum(
                    simd,
                    states,
                    #[inline(always)]
                    |state| V::read(simd, &vector[state]),
                );
            }
            total.write(&mut totals[step + 1]);
            inverse = A::inverse(simd, total);
        }
        for cell in vector.iter_mut() {
            A::times(V::read(simd, cell), inverse).write(cell);
        }
        carry[..K].copy_from_slice(&local);
    }
}

/// A way to multiply a vector by the transition matrix.
trait Product: Copy {
    /// `step` is the later of the two steps that the move joins.
    fn multiply<S: Copy, V: Lanes<S>, A: Semiring>(
        self,
        simd: S,
        vector: &[V::Cell],
        step: usize,
        out: &mut [V::Cell],
    );

    /// Whether nothing passes from one step to the next.
    #[inline(always)]
    fn is_none(self) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
struct Dense<'a>(&'a [f64]);

impl Product for Dense<'_> {
    #[inline(always)]
    fn multiply<S: Copy, V: Lanes<S>, A: Semiring>(
        self,
        simd: S,
        vector: &[V::Cell],
        _: usize,
        out: &mut [V::Cell],
    ) {
        let (states, mut first) = (vector.len(), 0);
        while first < states {
            let width = tile_width(states - first);
            let weights = &self.0[first * states..][..width * states];
            let tile = Tile::<S, V, A> { simd, vector, weights, arithmetic: PhantomData };
            match width {
                1 => tile.multiply::<1>(&mut out[first..]),
                2 => tile.multiply::<2>(&mut out[first..]),
                3 => tile.multiply::<3>(&mut out[first..]),
                4 => tile.multiply::<4>(&mut out[first..]),
                5 => tile.multiply::<5>(&mut out[first..]),
                _ => tile.multiply::<6>(&mut out[first..]),
            }
            first += width;
        }
    }
}

/// A few targets, whose sums stay in registers. Not for [`Log`], which is always sparse.
struct Tile<'a, S: Copy, V: Lanes<S>, A> {
    simd: S,
    vector: &'a [V::Cell],
    weights: &'a [f64],
    arithmetic: PhantomData<A>,
}

impl<S: Copy, V: Lanes<S>, A: Semiring> Tile<'_, S, V, A> {
    #[inline(always)]
    fn multiply<const WIDTH: usize>(self, out: &mut [V::Cell]) {
        let mut sums = [V::all(self.simd, A::ZERO); WIDTH];
        for (cell, weights) in self.vector.iter().zip(self.weights.as_chunks::<WIDTH>().0) {
            let value = V::read(self.simd, cell);
            for (sum, &weight) in sums.iter_mut().zip(weights) {
                let weight = V::all(self.simd, weight);
                *sum = if A::IN_LOGS {
                    sum.larger(value + weight)
                } else {
                    value.times_plus(weight, *sum)
                };
            }
        }
        for (sum, cell) in sums.into_iter().zip(&mut out[..WIDTH]) {
            sum.write(cell);
        }
    }
}

#[derive(Clone, Copy)]
struct Sparse<'a> {
    edges: Option<&'a [Vec<Edge>]>,
    varying: &'a [f64],
    stride: usize,
}

impl Product for Sparse<'_> {
    #[inline(always)]
    fn multiply<S: Copy, V: Lanes<S>, A: Semiring>(
        self,
        simd: S,
        vector: &[V::Cell],
        step: usize,
        out: &mut [V::Cell],
    ) {
        let varying = V::cells(self.varying);
        for (edges, cell) in self.edges.unwrap_or_default().iter().zip(out) {
            let sum = A::sum(
                simd,
                edges.len(),
                #[inline(always)]
                |index| {
                    let edge = edges[index];
                    let weight = match varying {
                        [] => V::all(simd, edge.weight),
                        _ => V::read(simd, &varying[edge.entry as usize * self.stride + step]),
                    };
                    A::times(V::read(simd, &vector[edge.source as usize]), weight)
                },
            );
            sum.write(cell);
        }
    }

    #[inline(always)]
    fn is_none(self) -> bool {
        self.edges.is_none()
    }
}
