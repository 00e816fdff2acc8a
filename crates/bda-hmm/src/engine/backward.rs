//! The backward pass: it finds each step's β, and with it makes the forward vector a posterior.

use bda_core::simd::{Buffer, LANES, Scratch, Simd, f64x8, prelude::*, zero_unless};
use bda_core::{Rows, dispatch};

use super::arithmetic::{Arithmetic, Log, NEGLIGIBLE, Scaled, Semiring, TOLERATED_LEAK};
use super::chunk::{Chunk, MOST_STEPS};
use super::kernel::{Kernel, specialise};
use super::lane::Lanes;
use super::moves::Direction;
use super::product::Product;
use super::recursion::Recursion;
use super::sweep::Swept;

type Cell = [f64; LANES];

/// A state's columns, by [`Column`]. They are an odd number of cache lines apart, and so fall in
/// different sets of the cache.
type Columns = [[Cell; MOST_STEPS | 1]; 3];

/// What is known of one state at each place. For the move out of that place,
/// ξ(i, j) = `Before`(i) × A(i, j) × `After`(j).
#[derive(Clone, Copy)]
pub(super) enum Column {
    /// γ, as a probability in any arithmetic.
    Posterior,
    Before,
    After,
}

/// The results of the backward pass over one chunk, state by state.
#[derive(Debug, Default)]
pub(super) struct Backward {
    table: Buffer,
    states: usize,
    len: usize,
}

/// A chunk that has been swept forward, and what is wanted of it.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) recursion: &'a Recursion<'a>,
    pub(super) chunk: &'a Chunk,
    pub(super) forward: &'a Swept,
    /// What each place's posterior is multiplied by.
    pub(super) weights: &'a [Cell],
    /// Whether the factors of ξ are wanted too.
    pub(super) moves: bool,
}

impl Backward {
    /// Smooths a chunk. `carry` is density × β at the step after it, at any scale, and is replaced
    /// by that at its first step, normalised. Returns whether the leak was negligible.
    pub(super) fn smooth(&mut self, request: Request, carry: &mut [f64]) -> bool {
        let Request { recursion, chunk, .. } = request;
        (self.states, self.len) = (recursion.states(), chunk.window.len());
        let table = self.table.resize(self.states * size_of::<Columns>() / size_of::<f64>());
        let table = table.as_chunks_mut().0.as_chunks_mut().0.as_chunks_mut().0;
        let mut sound = true;
        let smoothing =
            Smoothing { request, carry: carry.as_chunks_mut().0, table, sound: &mut sound };
        let moves = recursion.moves(Direction::Backward, LANES);
        match recursion.arithmetic {
            Arithmetic::Scaled => specialise::<Scaled>(smoothing, moves, &chunk.varying),
            _ => specialise::<Log>(smoothing, moves, &chunk.varying),
        }
        sound
    }

    /// One kind of column, for every state.
    pub(super) fn columns(&self, column: Column) -> Rows<'_> {
        let first = column as usize * (MOST_STEPS | 1) * LANES;
        Rows::from_columns(&self.table, self.states).slice(first..first + self.len)
    }
}

struct Smoothing<'a> {
    request: Request<'a>,
    carry: &'a mut [Cell],
    table: &'a mut [Columns],
    sound: &'a mut bool,
}

impl Kernel for Smoothing<'_> {
    fn run<A: Semiring, const K: usize>(self, product: impl Product) {
        let spare = &mut Scratch::new(self.carry.len() * LANES)[..];
        dispatch!(simd => self.steps::<_, A, K>(simd, product, spare.as_chunks_mut().0));
    }
}

impl Smoothing<'_> {
    #[inline(always)]
    fn steps<S: Simd, A: Semiring, const K: usize>(
        self,
        simd: S,
        product: impl Product,
        spare: &mut [Cell],
    ) {
        let Request { recursion, chunk, forward, weights, moves } = self.request;
        let (states, steps) = (if K == 0 { self.carry.len() } else { K }, weights.len());
        assert!(steps <= MOST_STEPS);
        let (onward, table) = (&mut self.carry[..states], &mut self.table[..states]);
        let mut local = [[0.0; LANES]; K];
        let betas = if K == 0 { &mut spare[..states] } else { &mut local[..] };
        let (alphas, densities) = (forward.vectors.as_chunks().0, forward.densities.as_chunks().0);
        let (totals, ends) = (&forward.totals.as_chunks().0[..steps], &chunk.ends[..steps]);
        let (leak, every) = (recursion.leak, chunk.always_reset);
        let [zero, none, one] = [0.0, A::ZERO, A::ONE].map(
            #[inline(always)]
            |value| f64x8::splat(simd, value),
        );
        // Subnormal weights would slow every statistic, and what may be leak must come out as 0.
        let least = if leak > 0.0 { NEGLIGIBLE } else { 1e-290 };

        for step in (0..steps).rev() {
            let (alphas, densities) =
                (&alphas[step * states..][..states], &densities[step * states..][..states]);
            product.multiply::<S, f64x8<S>, A>(simd, onward, step + 1, betas);
            if ends[step] | every != 0 {
                f64x8::replace_each(simd, betas, ends[step] | every, one);
                f64x8::replace_each(simd, onward, ends[step] | every, none);
            }
            let mut leaked = zero;
            if leak > 0.0 {
                leaked = Scaled::total::<S, f64x8<S>>(simd, onward) * leak;
                for beta in betas.iter_mut() {
                    (f64x8::read(simd, beta) + leaked).write(beta);
                }
            }
            // Once β has been scaled to it, Σ αβ is the forward total, which is known in advance.
            // In logs, rounding is not small enough to rely on that.
            let total = f64x8::read(simd, &totals[step]);
            let mut evidence = total;
            if A::IN_LOGS || step + 1 == steps {
                evidence = A::sum(
                    simd,
                    states,
                    #[inline(always)]
                    |at| A::times(f64x8::read(simd, &alphas[at]), f64x8::read(simd, &betas[at])),
                );
            }
            let (inverse, weight) = (A::inverse(simd, evidence), f64x8::read(simd, &weights[step]));
            if leak > 0.0 {
                *self.sound &= (leaked * (total * inverse)).simd_le(TOLERATED_LEAK).all_true();
            }
            let (scale, least) = (A::times(inverse, A::encode(weight)), weight * least);
            for state in 0..states {
                let ([posteriors, befores, afters], beta) =
                    (&mut table[state], f64x8::read(simd, &betas[state]));
                let before = A::times(f64x8::read(simd, &alphas[state]), scale);
                let posterior = A::decode(A::times(before, beta));
                zero_unless(posterior.simd_gt(least), posterior.min(weight))
                    .write(&mut posteriors[step]);
                if moves {
                    before.write(&mut befores[step]);
                    afters[step] = onward[state];
                }
                A::times(A::times(f64x8::read(simd, &densities[state]), inverse), beta)
                    .write(&mut onward[state]);
            }
        }
        A::normalise::<S, f64x8<S>>(simd, onward);
    }
}
