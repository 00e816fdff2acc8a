//! Multiplying a vector by the transition matrix, and giving a kernel the product that suits it.

use std::marker::PhantomData;

use bda_core::dispatch;
use bda_core::simd::{LANES, f64x8};

use super::arithmetic::Semiring;
use super::lane::Lanes;
use super::moves::{Edge, Moves, WIDEST_TILE, tile_width};

/// From this many states on, one product takes long enough for threads to share it.
pub(super) const SHARED_FROM: usize = 128;

/// A way to multiply a vector by the transition matrix.
pub(super) trait Product: Copy {
    /// `step` is the later of the two steps that the move joins.
    fn multiply<S: Copy, V: Lanes<S>, A: Semiring>(
        self,
        simd: S,
        vector: &[V::Cell],
        step: usize,
        out: &mut [V::Cell],
    );
}

/// A loop over steps, each of which takes a product.
pub(super) trait Kernel {
    /// `K` is the number of states, or 0 if that is known only at run time.
    fn run<A: Semiring, const K: usize>(self, product: impl Product);
}

/// Runs `kernel` on `moves`, whose weights are those of `varying` if there are any.
///
/// With few states, loops cost more than sums do, so the compiler is told how many there are.
pub(super) fn specialise<A: Semiring>(kernel: impl Kernel, moves: &Moves, varying: &[f64]) {
    match moves {
        Moves::Dense(packed) if const { A::SUMS_IN_PAIRS } => match packed.len().isqrt() {
            2 => kernel.run::<A, 2>(Few(packed)),
            3 => kernel.run::<A, 3>(Few(packed)),
            4 => kernel.run::<A, 4>(Few(packed)),
            5 => kernel.run::<A, 5>(Few(packed)),
            6 => kernel.run::<A, 6>(Few(packed)),
            _ => kernel.run::<A, 0>(Many(packed)),
        },
        _ => kernel.run::<A, 0>(Sparse::new(moves, varying)),
    }
}

/// A dense matrix of one tile.
#[derive(Clone, Copy)]
struct Few<'a>(&'a [f64]);

impl Product for Few<'_> {
    #[inline(always)]
    fn multiply<S: Copy, V: Lanes<S>, A: Semiring>(
        self,
        simd: S,
        vector: &[V::Cell],
        _: usize,
        out: &mut [V::Cell],
    ) {
        multiply_tiles::<S, V, A>(simd, self.0, vector, out);
    }
}

/// A dense matrix of any size.
#[derive(Clone, Copy)]
struct Many<'a>(&'a [f64]);

impl Product for Many<'_> {
    #[inline(always)]
    fn multiply<S: Copy, V: Lanes<S>, A: Semiring>(
        self,
        simd: S,
        vector: &[V::Cell],
        _: usize,
        out: &mut [V::Cell],
    ) {
        if vector.len() >= SHARED_FROM {
            multiply_shared::<A>(self.0, V::values(vector), V::values_mut(out));
        } else {
            multiply_tiles::<S, V, A>(simd, self.0, vector, out);
        }
    }
}

/// Offers half of the targets to any idle thread, as there is when the data fill few batches.
fn multiply_shared<A: Semiring>(packed: &[f64], vector: &[f64], out: &mut [f64]) {
    let (states, targets) = (vector.len() / LANES, out.len() / LANES);
    if targets * states < SHARED_FROM.pow(2) {
        let (vector, out) = (vector.as_chunks().0, out.as_chunks_mut().0);
        return dispatch!(simd => multiply_tiles::<_, f64x8<_>, A>(simd, packed, vector, out));
    }
    let half = (targets / 2).next_multiple_of(WIDEST_TILE);
    let (packed, out) = (packed.split_at(half * states), out.split_at_mut(half * LANES));
    rayon::join(
        || multiply_shared::<A>(packed.0, vector, out.0),
        || multiply_shared::<A>(packed.1, vector, out.1),
    );
}

#[inline(always)]
fn multiply_tiles<S: Copy, V: Lanes<S>, A: Semiring>(
    simd: S,
    packed: &[f64],
    vector: &[V::Cell],
    out: &mut [V::Cell],
) {
    let (states, mut first) = (vector.len(), 0);
    while first < out.len() {
        let width = tile_width(out.len() - first);
        let weights = &packed[first * states..][..width * states];
        let tile = Tile::<S, V, A> { simd, vector, weights, arithmetic: PhantomData };
        match width {
            1 => tile.multiply::<1>(&mut out[first..]),
            2 => tile.multiply::<2>(&mut out[first..]),
            3 => tile.multiply::<3>(&mut out[first..]),
            4 => tile.multiply::<4>(&mut out[first..]),
            5 => tile.multiply::<5>(&mut out[first..]),
            _ => tile.multiply::<WIDEST_TILE>(&mut out[first..]),
        }
        first += width;
    }
}

/// A few targets, whose sums stay in registers.
struct Tile<'a, S: Copy, V: Lanes<S>, A> {
    simd: S,
    vector: &'a [V::Cell],
    weights: &'a [f64],
    arithmetic: PhantomData<A>,
}

impl<S: Copy, V: Lanes<S>, A: Semiring> Tile<'_, S, V, A> {
    #[inline(always)]
    fn multiply<const WIDTH: usize>(self, out: &mut [V::Cell]) {
        let (simd, weights) = (self.simd, self.weights.as_chunks::<WIDTH>().0);
        let mut sums = [V::read(simd, &self.vector[0]); WIDTH];
        for (sum, &weight) in sums.iter_mut().zip(&weights[0]) {
            *sum = A::times(*sum, V::all(simd, weight));
        }
        for (cell, weights) in self.vector[1..].iter().zip(&weights[1..]) {
            let value = V::read(simd, cell);
            for (sum, &weight) in sums.iter_mut().zip(weights) {
                *sum = A::plus_product(*sum, value, V::all(simd, weight));
            }
        }
        for (sum, cell) in sums.into_iter().zip(&mut out[..WIDTH]) {
            sum.write(cell);
        }
    }
}

/// The possible moves alone. A mixture has no list, and leaves `out` as it was.
#[derive(Clone, Copy)]
pub(super) struct Sparse<'a> {
    edges: &'a [Vec<Edge>],
    varying: &'a [f64],
    /// The number of values in each move's column of `varying`.
    stride: usize,
}

impl<'a> Sparse<'a> {
    pub(super) fn new(moves: &'a Moves, varying: &'a [f64]) -> Self {
        match moves {
            Moves::Sparse(edges) => {
                Self { edges, varying, stride: varying.len() / edges.len().pow(2) }
            }
            Moves::None => Self { edges: &[], varying, stride: 0 },
            Moves::Dense(_) | Moves::Rows(_) => unreachable!("logs are always laid out as sparse"),
        }
    }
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
        let (varying, stride) = (V::cells(self.varying), self.stride / V::COUNT);
        for (edges, cell) in self.edges.iter().zip(out) {
            let sum = A::sum(
                simd,
                edges.len(),
                #[inline(always)]
                |index| {
                    let edge = edges[index];
                    let weight = match varying {
                        [] => V::all(simd, edge.weight),
                        _ => V::read(simd, &varying[edge.entry as usize * stride + step]),
                    };
                    A::times(V::read(simd, &vector[edge.source as usize]), weight)
                },
            );
            sum.write(cell);
        }
    }
}
