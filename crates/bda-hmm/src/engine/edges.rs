//! The product move by move: for weights that vary, and for logs.

use bda_core::simd::Scratch;

use super::arithmetic::{LEAK, Max, Scaled, Semiring};
use super::lane::Lanes;
use super::moves::{Edge, Edges, Moves};
use super::product::Product;

/// A sum of probabilities above this owes nothing that matters to terms that were too small to keep.
const TRUSTED: f64 = LEAK * 1e20;

/// The possible moves. A mixture has no list, and leaves `out` as it was.
#[derive(Clone, Copy)]
pub(super) struct ByEdge<'a, P> {
    into: &'a [Vec<Edge>],
    /// The same product on probabilities, which logs try first.
    shortcut: Option<P>,
    varying: &'a [f64],
    /// The number of values in each move's column of `varying`.
    stride: usize,
}

impl<'a, P> ByEdge<'a, P> {
    /// `shortcut` makes the product for the moves' layout as probabilities, if they have one.
    pub(super) fn new(
        moves: &'a Moves,
        varying: &'a [f64],
        shortcut: impl Fn(&'a Moves) -> Option<P>,
    ) -> Self {
        let Moves::Edges(Edges { into, scaled }) = moves else {
            unreachable!("logs are always laid out by edge")
        };
        let (shortcut, stride) =
            (scaled.as_deref().and_then(shortcut), varying.len() / into.len().pow(2).max(1));
        Self { into, shortcut, varying, stride }
    }

    #[inline(always)]
    fn sum<S: Copy, V: Lanes<S>, A: Semiring>(
        &self,
        simd: S,
        vector: &[V::Cell],
        step: usize,
        edges: &[Edge],
    ) -> V {
        let (varying, stride) = (V::cells(self.varying), self.stride / V::COUNT);
        A::sum(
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
        )
    }
}

impl<P: Product> Product for ByEdge<'_, P> {
    #[inline(always)]
    fn multiply<S: Copy, V: Lanes<S>, A: Semiring>(
        self,
        simd: S,
        vector: &[V::Cell],
        step: usize,
        out: &mut [V::Cell],
    ) {
        // In logs, the shortcut takes an exponential for each state and not for each move.
        let mut shift = None;
        if const { !A::SUMS_IN_PAIRS }
            && let Some(shortcut) = self.shortcut
        {
            let top = V::all(simd, f64::MIN).larger(Max::total::<S, V>(simd, vector));
            let mut shares = Scratch::copy_of(V::values(vector));
            for share in V::cells_mut(&mut shares) {
                (V::read(simd, share) - top).exp_nonpositive().write(share);
            }
            shortcut.multiply::<S, V, Scaled>(simd, V::cells(&shares), step, out);
            shift = Some(top);
        }
        for (edges, cell) in self.into.iter().zip(out) {
            match shift {
                Some(top) if V::read(simd, cell).all_above(TRUSTED) => {
                    top + V::read(simd, cell).ln()
                }
                _ => self.sum::<S, V, A>(simd, vector, step, edges),
            }
            .write(cell);
        }
    }
}
