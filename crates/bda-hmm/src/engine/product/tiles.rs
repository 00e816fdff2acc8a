//! The product for eight lanes, a few targets at a time.

use bda_core::simd::{LANES, dispatch, f64x8};

use super::MatrixProduct;
use super::layout::{Layout, Tile, WIDEST_TILE};
use crate::engine::arithmetic::Semiring;
use crate::engine::lane::Lanes;

/// From this many states on, one product takes long enough for threads to share it.
pub(crate) const SHARED_FROM: usize = 128;

/// The weights of a matrix of one tile.
#[derive(Clone, Copy)]
pub(crate) struct Few<'a, const K: usize>(pub(crate) &'a [f64]);

impl<const K: usize> MatrixProduct for Few<'_, K> {
    #[inline(always)]
    fn multiply<S: Copy, V: Lanes<S>, A: Semiring>(
        self,
        simd: S,
        vector: &[V::Cell],
        _: usize,
        out: &mut [V::Cell],
    ) {
        multiply_tile::<S, V, A, K>(
            simd,
            &self.0[..K * K],
            #[inline(always)]
            |source| V::read(simd, &vector[source]),
            out,
        );
    }
}

/// A matrix of any size.
#[derive(Clone, Copy)]
pub(crate) struct Many<'a>(pub(crate) &'a [Tile]);

impl<'a> Many<'a> {
    pub(crate) fn new(layout: &'a Layout) -> Option<Self> {
        if let Layout::Tiles(tiles) = layout { Some(Self(tiles)) } else { None }
    }
}

impl MatrixProduct for Many<'_> {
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
fn multiply_shared<A: Semiring>(tiles: &[Tile], vector: &[f64], out: &mut [f64]) {
    if tiles.iter().map(|tile| tile.weights.len()).sum::<usize>() < SHARED_FROM.pow(2) {
        let (vector, out) = (vector.as_chunks().0, out.as_chunks_mut().0);
        return dispatch!(simd => multiply_tiles::<_, f64x8<_>, A>(simd, tiles, vector, out));
    }
    let tiles = tiles.split_at(tiles.len() / 2);
    let out = out.split_at_mut(tiles.0.iter().map(|tile| tile.width * LANES).sum());
    rayon::join(
        || multiply_shared::<A>(tiles.0, vector, out.0),
        || multiply_shared::<A>(tiles.1, vector, out.1),
    );
}

#[inline(always)]
fn multiply_tiles<S: Copy, V: Lanes<S>, A: Semiring>(
    simd: S,
    tiles: &[Tile],
    vector: &[V::Cell],
    mut out: &mut [V::Cell],
) {
    for Tile { width, sources, weights } in tiles {
        let own;
        (own, out) = out.split_at_mut(*width);
        macro_rules! of_width {
            ($width:expr) => {
                multiply_tile::<S, V, A, $width>(
                    simd,
                    &weights[..sources.len() * $width],
                    #[inline(always)]
                    |index| V::read(simd, &vector[sources[index] as usize]),
                    own,
                )
            };
        }
        // Several tiles are never as thin as 2.
        match width {
            1 => of_width!(1),
            3 => of_width!(3),
            4 => of_width!(4),
            5 => of_width!(5),
            _ => of_width!(WIDEST_TILE),
        }
    }
}

/// A few targets, whose sums stay in registers. `value` gives the vector at each row of `weights`.
#[inline(always)]
fn multiply_tile<S: Copy, V: Lanes<S>, A: Semiring, const WIDTH: usize>(
    simd: S,
    weights: &[f64],
    value: impl Fn(usize) -> V,
    out: &mut [V::Cell],
) {
    let weights = weights.as_chunks::<WIDTH>().0;
    let mut sums = [value(0); WIDTH];
    for (sum, &weight) in sums.iter_mut().zip(&weights[0]) {
        *sum = A::times(*sum, V::all(simd, weight));
    }
    for (index, weights) in weights[1..].iter().enumerate() {
        let value = value(index + 1);
        for (sum, &weight) in sums.iter_mut().zip(weights) {
            *sum = A::plus_product(*sum, value, V::all(simd, weight));
        }
    }
    for (sum, cell) in sums.into_iter().zip(&mut out[..WIDTH]) {
        sum.write(cell);
    }
}
