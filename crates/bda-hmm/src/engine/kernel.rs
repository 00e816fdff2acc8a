//! Giving a loop over steps the product that suits its matrix.

use super::arithmetic::Semiring;
use super::edges::ByEdge;
use super::moves::{Moves, Tile};
use super::product::Product;
use super::tiles::{Few, Many};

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
        Moves::Tiles(tiles) if const { A::SUMS_IN_PAIRS } => match &tiles[..] {
            [Tile { width: 2, weights, .. }] => kernel.run::<A, 2>(Few::<2>(weights)),
            [Tile { width: 3, weights, .. }] => kernel.run::<A, 3>(Few::<3>(weights)),
            [Tile { width: 4, weights, .. }] => kernel.run::<A, 4>(Few::<4>(weights)),
            [Tile { width: 5, weights, .. }] => kernel.run::<A, 5>(Few::<5>(weights)),
            [Tile { width: 6, weights, .. }] => kernel.run::<A, 6>(Few::<6>(weights)),
            _ => kernel.run::<A, 0>(Many(tiles)),
        },
        _ => kernel.run::<A, 0>(ByEdge::new(moves, varying, Many::new)),
    }
}
