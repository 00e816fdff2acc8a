//! The product move by move: for a sparse chain, for matrices that vary by row, and for logs.

use bda_core::simd::Scratch;

use super::layout::{Edge, Edges, Layout, VaryingEdge};
use super::{MatrixProduct, Varying};
use crate::engine::arithmetic::{Max, Scaled, Semiring, TRANSITION_FLOOR};
use crate::engine::lane::Lanes;
use crate::engine::window::Direction;

/// A sum of probabilities above this owes nothing that matters to terms that were too small to keep.
const TRUSTED: f64 = TRANSITION_FLOOR * 1e20;

/// The possible moves. A mixture has no list, and leaves `out` as it was.
#[derive(Clone, Copy)]
pub(crate) struct ByEdge<'a, P> {
    into: &'a [Vec<Edge>],
    /// The same product on probabilities, which logs try first.
    shortcut: Option<P>,
    varying: Varying<'a>,
    layout: &'a Layout,
}

impl<'a, P> ByEdge<'a, P> {
    /// `shortcut` makes the product for the moves' layout as probabilities, if they have one.
    pub(crate) fn new(
        layout: &'a Layout,
        varying: Varying<'a>,
        shortcut: impl Fn(&'a Layout) -> Option<P>,
    ) -> Self {
        match layout {
            Layout::Edges(Edges { into, scaled }) => {
                Self { into, shortcut: scaled.as_deref().and_then(shortcut), varying, layout }
            }
            _ => Self { into: &[], shortcut: None, varying, layout },
        }
    }
}

#[inline(always)]
fn multiply_varying<S: Copy, V: Lanes<S>, A: Semiring>(
    simd: S,
    Varying { weights, direction }: Varying,
    vector: &[V::Cell],
    step: usize,
    out: &mut [V::Cell],
) {
    let (weights, states) = (V::cells(weights), vector.len());
    let column = weights.len() / (states * states);
    let (by_source, by_target) = match direction {
        Direction::Forward => (column * states, column),
        Direction::Backward => (column, column * states),
    };
    for (target, cell) in out.iter_mut().enumerate() {
        let weights = &weights[target * by_target + step..];
        A::sum(
            simd,
            states,
            #[inline(always)]
            |source| {
                let weight = V::read(simd, &weights[source * by_source]);
                A::times(V::read(simd, &vector[source]), weight)
            },
        )
        .write(cell);
    }
}

#[inline(always)]
fn multiply_varying_edges<S: Copy, V: Lanes<S>, A: Semiring>(
    simd: S,
    (into, entries): (&[Vec<VaryingEdge>], usize),
    varying: Varying,
    vector: &[V::Cell],
    step: usize,
    out: &mut [V::Cell],
) {
    let weights = V::cells(varying.weights);
    let column = weights.len() / entries;
    for (edges, cell) in into.iter().zip(out) {
        A::sum(
            simd,
            edges.len(),
            #[inline(always)]
            |index| {
                let (Edge { source, weight }, entry) = edges[index];
                let term = A::times(V::read(simd, &vector[source as usize]), V::all(simd, weight));
                match entry {
                    Some(entry) => {
                        A::times(term, V::read(simd, &weights[entry as usize * column + step]))
                    }
                    None => term,
                }
            },
        )
        .write(cell);
    }
}

impl<P: MatrixProduct> MatrixProduct for ByEdge<'_, P> {
    #[inline(always)]
    fn multiply<S: Copy, V: Lanes<S>, A: Semiring>(
        self,
        simd: S,
        vector: &[V::Cell],
        step: usize,
        out: &mut [V::Cell],
    ) {
        if let Layout::VaryingEdges { into, entries } = self.layout {
            return multiply_varying_edges::<S, V, A>(
                simd,
                (into, *entries),
                self.varying,
                vector,
                step,
                out,
            );
        }
        if !self.varying.weights.is_empty() {
            return multiply_varying::<S, V, A>(simd, self.varying, vector, step, out);
        }
        if let Some(stays) = self.layout.stays() {
            return stays.multiply::<S, V, A>(simd, vector, out);
        }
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
                _ => A::sum(
                    simd,
                    edges.len(),
                    #[inline(always)]
                    |index| {
                        let Edge { source, weight } = edges[index];
                        A::times(V::read(simd, &vector[source as usize]), V::all(simd, weight))
                    },
                ),
            }
            .write(cell);
        }
    }
}
