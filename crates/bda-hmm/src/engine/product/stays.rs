//! The product for stays. Each age passes to the next or ends the stay, and all the stays that end in
//! one state then jump alike. So it costs a few operations for each age, however many states there are.

use std::ops::Range;

use crate::engine::arithmetic::{Arithmetic, Semiring, TRANSITION_FLOOR};
use crate::engine::lane::Lanes;
use crate::engine::trellis::Hazards;
use crate::engine::window::Direction;

/// [`Hazards`], as one arithmetic holds them.
#[derive(Debug, Clone)]
pub(crate) struct Stays {
    bounds: Vec<usize>,
    ends: Vec<f64>,
    goes_on: Vec<f64>,
    /// Row by row.
    jumps: Vec<f64>,
    direction: Direction,
}

impl Stays {
    pub(super) fn new(
        hazards: &Hazards,
        bounds: &[usize],
        arithmetic: Arithmetic,
        direction: Direction,
    ) -> Self {
        let encode = |ln_weight: f64| match arithmetic.encode_ln(ln_weight) {
            weight if arithmetic == Arithmetic::Scaled && weight < TRANSITION_FLOOR => 0.0,
            weight => weight,
        };
        let [ends, goes_on] =
            [0, 1].map(|which| hazards.ln_by_node.iter().map(|both| encode(both[which])).collect());
        let jumps = hazards.jumps.transpose().iter().map(|jump| encode(jump.ln())).collect();
        Self { bounds: bounds.to_vec(), ends, goes_on, jumps, direction }
    }

    #[inline(always)]
    pub(crate) fn nodes_of(&self, state: usize) -> Range<usize> {
        self.bounds[state]..self.bounds[state + 1]
    }

    /// The part of a forward message whose stay in `state` ends at this row.
    #[inline(always)]
    pub(crate) fn ending<S: Copy, V: Lanes<S>, A: Semiring>(
        &self,
        simd: S,
        state: usize,
        vector: &[V::Cell],
    ) -> V {
        let (vector, ends) = (&vector[self.nodes_of(state)], &self.ends[self.nodes_of(state)]);
        A::sum(
            simd,
            vector.len(),
            #[inline(always)]
            |age| A::times(V::read(simd, &vector[age]), V::all(simd, ends[age])),
        )
    }

    #[inline(always)]
    pub(super) fn multiply<S: Copy, V: Lanes<S>, A: Semiring>(
        &self,
        simd: S,
        vector: &[V::Cell],
        out: &mut [V::Cell],
    ) {
        let firsts = &self.bounds[..self.bounds.len() - 1];
        if self.direction == Direction::Forward {
            for &first in firsts {
                V::all(simd, A::ZERO).write(&mut out[first]);
            }
        }
        for (state, jumps) in self.jumps.chunks_exact(firsts.len()).enumerate() {
            let nodes = self.nodes_of(state);
            let (own, goes_on, last) =
                (&vector[nodes.clone()], &self.goes_on[nodes.clone()], nodes.len() - 1);
            if self.direction == Direction::Forward {
                for ((cell, value), &weight) in
                    out[nodes.clone()][1..].iter_mut().zip(own).zip(goes_on)
                {
                    A::times(V::read(simd, value), V::all(simd, weight)).write(cell);
                }
                let oldest = A::times(V::read(simd, &own[last]), V::all(simd, goes_on[last]));
                A::add(simd, V::read(simd, &out[nodes.end - 1]), oldest)
                    .write(&mut out[nodes.end - 1]);
                let ending = self.ending::<S, V, A>(simd, state, vector);
                for (&first, &jump) in firsts.iter().zip(jumps) {
                    let arriving = A::times(ending, V::all(simd, jump));
                    A::add(simd, V::read(simd, &out[first]), arriving).write(&mut out[first]);
                }
            } else {
                let after_ending = A::sum(
                    simd,
                    firsts.len(),
                    #[inline(always)]
                    |to| A::times(V::read(simd, &vector[firsts[to]]), V::all(simd, jumps[to])),
                );
                for (age, (cell, &ends)) in
                    out[nodes.clone()].iter_mut().zip(&self.ends[nodes]).enumerate()
                {
                    let older = A::times(
                        V::read(simd, &own[last.min(age + 1)]),
                        V::all(simd, goes_on[age]),
                    );
                    A::add(simd, older, A::times(after_ending, V::all(simd, ends))).write(cell);
                }
            }
        }
    }
}
