//! Multiplying a vector by the transition matrix, in the way that suits the matrix.

mod edges;
mod layout;
mod rows;
mod stays;
mod tiles;

pub(super) use self::edges::ByEdge;
use self::layout::Tile;
pub(super) use self::layout::{Layout, Matrix};
pub(super) use self::rows::ByRow;
pub(super) use self::tiles::SHARED_FROM;
use self::tiles::{Few, Many};
use super::arithmetic::Semiring;
use super::lane::Lanes;
use super::window::Direction;

/// A way to multiply a vector by the transition matrix.
pub(super) trait MatrixProduct: Copy {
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
    fn run<A: Semiring, const K: usize>(self, product: impl MatrixProduct);
}

/// Runs `kernel` on the `varying` matrices if there are any, and else on `layout`.
///
/// With few states, loops cost more than sums do, so the compiler is told how many there are.
pub(super) fn specialise<A: Semiring>(kernel: impl Kernel, layout: &Layout, varying: Varying) {
    match layout {
        Layout::Tiles(tiles) if const { A::SUMS_IN_PAIRS } && varying.weights.is_empty() => {
            match &tiles[..] {
                [Tile { width: 2, weights, .. }] => kernel.run::<A, 2>(Few::<2>(weights)),
                [Tile { width: 3, weights, .. }] => kernel.run::<A, 3>(Few::<3>(weights)),
                [Tile { width: 4, weights, .. }] => kernel.run::<A, 4>(Few::<4>(weights)),
                [Tile { width: 5, weights, .. }] => kernel.run::<A, 5>(Few::<5>(weights)),
                [Tile { width: 6, weights, .. }] => kernel.run::<A, 6>(Few::<6>(weights)),
                _ => kernel.run::<A, 0>(Many(tiles)),
            }
        }
        _ => kernel.run::<A, 0>(ByEdge::new(layout, varying, Many::new)),
    }
}

/// The matrix into each step of a chunk, if they differ: a column for each entry, row by row.
#[derive(Clone, Copy)]
pub(super) struct Varying<'a> {
    /// Empty if every step has the chain's one matrix.
    pub(super) weights: &'a [f64],
    pub(super) direction: Direction,
}
