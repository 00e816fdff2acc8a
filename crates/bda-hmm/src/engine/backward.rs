//! The backward recursion, with scaling (Bishop, PRML, section 13.2.4), and the posteriors:
//!
//! ```text
//! cₙ₊₁ β̂(zₙ) = Σ β̂(zₙ₊₁) p(xₙ₊₁ | zₙ₊₁) p(zₙ₊₁ | zₙ)        γ(zₙ) = α̂(zₙ) β̂(zₙ)
//! ```

use bda_core::simd::{Buffer, LANES, Scratch, Simd, f64x8, prelude::*, zero_unless};
use bda_core::{Rows, dispatch};

use super::arithmetic::{Arithmetic, Log, NEGLIGIBLE, Scaled, Semiring, TOLERATED_FLOOR_USE};
use super::chunk::{Chunk, MOST_STEPS};
use super::forward::Forward;
use super::lane::Lanes;
use super::matrices::Cell;
use super::product::{Kernel, MatrixProduct, Varying, specialise};
use super::recursion::Recursion;
use super::window::Direction;

/// A state's columns, by [`Column`]. They are an odd number of cache lines apart, and so fall in
/// different sets of the cache.
type Columns = [[Cell; MOST_STEPS | 1]; 3];

/// What is known of one state at each place. For the move out of that place,
/// ξ(i, j) = `Alpha`(i) × A(i, j) × `Beta`(j). With stays, that is the move from the end of one stay to
/// the start of the next.
#[derive(Clone, Copy)]
pub(super) enum Column {
    /// γ, as a probability in any arithmetic.
    Posterior,
    /// The forward message.
    Alpha,
    /// The backward message of the next row, times that row's density.
    Beta,
}

/// The results of the backward pass over one chunk, state by state.
#[derive(Debug, Default)]
pub(super) struct Backward {
    table: Buffer,
    states: usize,
    len: usize,
    /// With stays, each age's γ summed over the chunk's rows, and over those that end a sequence.
    pub(super) ages: Vec<[Cell; 2]>,
}

/// A chunk that has been swept forward, and what is wanted of it.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) recursion: &'a Recursion,
    pub(super) chunk: &'a Chunk,
    pub(super) forward: &'a Forward,
    /// What each place's posterior is multiplied by.
    pub(super) weights: &'a [Cell],
    /// Whether the factors of ξ are wanted too.
    pub(super) moves: bool,
}

impl Backward {
    /// Smooths a chunk. `carry` is density × β at the step after it, at any scale, and is replaced
    /// by that at its first step, normalised. Returns whether the results are exact, which they
    /// are not if the posterior relies on the [floor](Recursion::floor) that was added to each move.
    pub(super) fn smooth(&mut self, request: Request, carry: &mut [f64]) -> bool {
        let Request { recursion, chunk, .. } = request;
        (self.states, self.len) = (recursion.trellis.emissions(), chunk.window.len());
        self.ages.clear();
        self.ages.resize(
            recursion.trellis.hazards().map_or(0, |_| recursion.nodes()),
            [[0.0; LANES]; 2],
        );
        let table = self.table.resize(self.states * size_of::<Columns>() / size_of::<f64>());
        let table = table.as_chunks_mut().0.as_chunks_mut().0.as_chunks_mut().0;
        let mut sound = true;
        let (carry, ages) = (carry.as_chunks_mut().0, &mut self.ages[..]);
        let smoothing = Smoothing { request, carry, table, ages, sound: &mut sound };
        let layout = recursion.layout(Direction::Backward, LANES);
        let varying = Varying { weights: &chunk.varying, direction: Direction::Backward };
        match recursion.arithmetic {
            Arithmetic::Scaled => specialise::<Scaled>(smoothing, layout, varying),
            _ => specialise::<Log>(smoothing, layout, varying),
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
    ages: &'a mut [[Cell; 2]],
    sound: &'a mut bool,
}

impl Kernel for Smoothing<'_> {
    fn run<A: Semiring, const K: usize>(self, product: impl MatrixProduct) {
        let spare = &mut Scratch::new(self.carry.len() * LANES)[..];
        dispatch!(simd => self.steps::<_, A, K>(simd, product, spare.as_chunks_mut().0));
    }
}

impl Smoothing<'_> {
    #[inline(always)]
    fn steps<S: Simd, A: Semiring, const K: usize>(
        self,
        simd: S,
        product: impl MatrixProduct,
        spare: &mut [Cell],
    ) {
        let Request { recursion, chunk, forward, weights, moves } = self.request;
        let (states, steps) = (if K == 0 { self.carry.len() } else { K }, weights.len());
        assert!(steps <= MOST_STEPS);
        let width = if K == 0 { self.table.len() } else { K };
        let (onward, table) = (&mut self.carry[..states], &mut self.table[..width]);
        let stays = recursion.layout(Direction::Backward, LANES).stays().filter(|_| K == 0);
        let mut local = [[0.0; LANES]; K];
        let betas = if K == 0 { &mut spare[..states] } else { &mut local[..] };
        let (alphas, densities) = (forward.alphas.as_chunks().0, forward.densities.as_chunks().0);
        let (totals, ends) = (&forward.scales.as_chunks().0[..steps], &chunk.ends[..steps]);
        let (floor, every) = (recursion.floor, chunk.always_reset);
        let [zero, none, one] = [0.0, A::ZERO, A::ONE].map(
            #[inline(always)]
            |value| f64x8::splat(simd, value),
        );
        // Subnormal weights would slow every statistic, and what may be due to the floor must come out as 0.
        let least = if floor > 0.0 { NEGLIGIBLE } else { 1e-290 };

        for step in (0..steps).rev() {
            let (alphas, densities) =
                (&alphas[step * states..][..states], &densities[step * width..][..width]);
            product.multiply::<S, f64x8<S>, A>(simd, onward, step + 1, betas);
            if ends[step] | every != 0 {
                f64x8::replace_each(simd, betas, ends[step] | every, one);
                f64x8::replace_each(simd, onward, ends[step] | every, none);
            }
            let mut from_floor = zero;
            if floor > 0.0 {
                from_floor = Scaled::total::<S, f64x8<S>>(simd, onward) * floor;
                for beta in betas.iter_mut() {
                    (f64x8::read(simd, beta) + from_floor).write(beta);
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
            if floor > 0.0 {
                *self.sound &=
                    (from_floor * (total * inverse)).simd_le(TOLERATED_FLOOR_USE).all_true();
            }
            let (scale, least) = (A::times(inverse, A::encode(weight)), weight * least);
            if let Some(stays) = stays {
                for (state, [posteriors, kept_alphas, kept_betas]) in table.iter_mut().enumerate() {
                    let (nodes, mut sum) = (stays.nodes_of(state), zero);
                    if moves {
                        let ending = stays.ending::<S, f64x8<S>, A>(simd, state, alphas);
                        A::times(ending, scale).write(&mut kept_alphas[step]);
                        kept_betas[step] = onward[nodes.start];
                    }
                    let density = A::times(f64x8::read(simd, &densities[state]), inverse);
                    for node in nodes {
                        let ([all, last], beta) =
                            (&mut self.ages[node], f64x8::read(simd, &betas[node]));
                        let alpha = A::times(f64x8::read(simd, &alphas[node]), scale);
                        let posterior = posterior::<S, A>(alpha, beta, least, weight);
                        sum += posterior;
                        (f64x8::read(simd, all) + posterior).write(all);
                        if ends[step] != 0 {
                            (f64x8::read(simd, last) + zero.replace(ends[step], posterior))
                                .write(last);
                        }
                        A::times(density, beta).write(&mut onward[node]);
                    }
                    sum.min(weight).write(&mut posteriors[step]);
                }
                continue;
            }
            for state in 0..states {
                let ([posteriors, kept_alphas, kept_betas], beta) =
                    (&mut table[state], f64x8::read(simd, &betas[state]));
                let alpha = A::times(f64x8::read(simd, &alphas[state]), scale);
                posterior::<S, A>(alpha, beta, least, weight).write(&mut posteriors[step]);
                if moves {
                    alpha.write(&mut kept_alphas[step]);
                    kept_betas[step] = onward[state];
                }
                A::times(A::times(f64x8::read(simd, &densities[state]), inverse), beta)
                    .write(&mut onward[state]);
            }
        }
        A::normalise::<S, f64x8<S>>(simd, onward);
    }
}

/// γ = α β, as a probability that is 0 below `least` and never above `most`.
#[inline(always)]
fn posterior<S: Simd, A: Semiring>(
    alpha: f64x8<S>,
    beta: f64x8<S>,
    least: f64x8<S>,
    most: f64x8<S>,
) -> f64x8<S> {
    let posterior = A::decode(A::times(alpha, beta));
    zero_unless(posterior.simd_gt(least), posterior.min(most))
}
