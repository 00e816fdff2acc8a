//! Backtracking: picking each row's state, given the next row's: the best one, or a random one.

use bda_core::dispatch;
use bda_core::simd::{LANES, Simd, f64x8, prelude::*};

use super::arithmetic::{Arithmetic, Log, Max, Scaled, Semiring};
use super::chunk::Chunk;
use super::lane::Lanes;
use super::pass::Piece;
use super::recursion::Recursion;
use super::trellis::Moves;

/// A state in each lane. The number of states stands for none: no row follows.
pub(super) type States = [u32; LANES];

pub(super) struct Backtracker<'a> {
    recursion: &'a Recursion,
    /// The weights of the moves into each state, and then ones, for a row that nothing follows.
    /// It is empty unless the chain has one matrix.
    columns: Vec<f64>,
    /// For a sparse chain, the source and weight of each move into each node.
    edges: Vec<Vec<(usize, f64, Option<usize>)>>,
    /// Each state as a number, since converting one takes longer than loading it.
    numbers: Vec<f64>,
    seed: u64,
}

impl<'a> Backtracker<'a> {
    pub(super) fn new(recursion: &'a Recursion, seed: u64) -> Self {
        let (nodes, arithmetic) = (recursion.nodes(), recursion.arithmetic);
        let (mut columns, mut edges) = (Vec::new(), Vec::new());
        match &recursion.trellis.moves {
            Moves::Independent => columns = vec![arithmetic.encode(1.0); nodes * (nodes + 1)],
            Moves::Matrix(matrix) => {
                let ones = std::iter::repeat_n(&1.0, nodes);
                columns.extend(matrix.iter().chain(ones).map(|&p| arithmetic.encode(p)));
            }
            Moves::Sparse(_) | Moves::Stays(_) => {
                edges = vec![Vec::new(); nodes];
                for each in recursion.trellis.edges().iter() {
                    edges[each.to].push((
                        each.from,
                        arithmetic.encode_ln(each.ln_weight),
                        each.entry,
                    ));
                }
            }
            Moves::ByRow(_) => {}
        }
        let numbers = (0..nodes).map(|node| node as f64).collect();
        Self { recursion, columns, edges, numbers, seed }
    }

    /// Whether the weights of `chunk` must be gathered anew at each step.
    fn gathers(&self, chunk: &Chunk) -> bool {
        self.columns.is_empty() || !chunk.varying.is_empty()
    }

    /// Writes the piece's states as far as `out` goes, which begins at its first row, and returns
    /// those of its first step.
    pub(super) fn trace(&self, piece: &Piece, next: States, out: &mut [u32]) -> States {
        let fixed = if self.gathers(&piece.chunk) { 0 } else { self.recursion.nodes() };
        let trace = match (self.recursion.arithmetic, fixed) {
            (Arithmetic::Max, 2) => Self::trace_with::<Max, false, 2>,
            (Arithmetic::Max, 3) => Self::trace_with::<Max, false, 3>,
            (Arithmetic::Max, 4) => Self::trace_with::<Max, false, 4>,
            (Arithmetic::Max, 5) => Self::trace_with::<Max, false, 5>,
            (Arithmetic::Max, 6) => Self::trace_with::<Max, false, 6>,
            (Arithmetic::Max, _) => Self::trace_with::<Max, false, 0>,
            (Arithmetic::Scaled, _) => Self::trace_with::<Scaled, true, 0>,
            (Arithmetic::Log, _) => Self::trace_with::<Log, true, 0>,
        };
        trace(self, piece, next, out)
    }

    fn trace_with<A: Semiring, const RANDOM: bool, const K: usize>(
        &self,
        piece: &Piece,
        next: States,
        out: &mut [u32],
    ) -> States {
        dispatch!(simd => self.steps::<_, A, RANDOM, K>(simd, piece, next, out))
    }

    /// With `K` states, so few that it is quicker, each lane's weight is selected in registers.
    /// `K` is 0 if they are to be loaded.
    #[inline(always)]
    fn steps<S: Simd, A: Semiring, const RANDOM: bool, const K: usize>(
        &self,
        simd: S,
        Piece { chunk, forward }: &Piece,
        next: States,
        out: &mut [u32],
    ) -> States {
        let states = if K == 0 { self.recursion.nodes() } else { K };
        let (ends, every, zero) = (&chunk.ends[..], chunk.always_reset, f64x8::splat(simd, 0.0));
        let vectors = forward.alphas.as_chunks().0;
        let gathers = K == 0 && self.gathers(chunk);
        let fixed = &self.columns[..if gathers { 0 } else { states * (states + 1) }];
        let mut terms = vec![zero; if RANDOM { states } else { 0 }];
        let mut gathered = vec![0.0; if gathers { LANES * states } else { 0 }];
        let mut next = f64x8::load_array(simd, next.map(f64::from));
        let (mut unfollowed, numbers) =
            (next.simd_eq(states as f64).to_bitmask() as u8, &self.numbers[..states]);
        let spacing = chunk.window.spacing;
        for step in (0..ends.len()).rev() {
            let (ends, forward) = (ends[step] | every, &vectors[step * states..][..states]);
            let last = ends | std::mem::take(&mut unfollowed);
            if K == 0 && last != 0 {
                next = next.replace(last, zero + states as f64);
            }
            let mut columns = [numbers; LANES];
            if K == 0 && !gathers {
                for (column, to) in columns.iter_mut().zip(whole_numbers(next)) {
                    *column = &fixed[to as usize * states..][..states];
                }
            } else if K == 0 {
                self.gather(chunk, step + 1, whole_numbers(next), &mut gathered);
                for (lane, column) in columns.iter_mut().enumerate() {
                    *column = &gathered[lane * states..][..states];
                }
            }

            let (mut best, mut choice) = (zero, zero);
            for state in 0..states {
                let mut weights = match K {
                    0 => f64x8::from_fn(
                        simd,
                        #[inline(always)]
                        |lane| columns[lane][state],
                    ),
                    _ => f64x8::splat(simd, fixed[state]),
                };
                for to in 1..K {
                    weights = next
                        .simd_eq(to as f64)
                        .select(f64x8::splat(simd, fixed[to * K + state]), weights);
                }
                if K > 0 && last != 0 {
                    weights = weights.replace(last, zero + A::ONE);
                }
                let term = A::times(f64x8::read(simd, &forward[state]), weights);
                if RANDOM {
                    terms[state] = term;
                } else if state > 0 {
                    choice = term.simd_gt(best).select(f64x8::splat(simd, numbers[state]), choice);
                }
                best = if state == 0 { term } else { term.max(best) };
            }
            if RANDOM {
                let row = |lane| chunk.window.start(lane) as u64 + step as u64;
                let uniform = f64x8::from_fn(
                    simd,
                    #[inline(always)]
                    |lane| self.uniform(row(lane)),
                );
                choice = draw::<S, A>(&mut terms, best, uniform);
            }
            next = choice;
            for (lane, state) in whole_numbers(choice).into_iter().enumerate() {
                if let Some(out) = out.get_mut(lane * spacing + step) {
                    *out = state;
                }
            }
        }
        whole_numbers(next)
    }

    /// For each lane, the weights of the moves into its `next` state at `step`.
    fn gather(&self, chunk: &Chunk, step: usize, next: States, out: &mut [f64]) {
        let (nodes, arithmetic) = (self.recursion.nodes(), self.recursion.arithmetic);
        for (lane, column) in out.chunks_exact_mut(nodes).enumerate() {
            let to = next[lane] as usize;
            let varying = |entry: usize| {
                chunk.varying[(entry * (chunk.window.steps + 1) + step) * LANES + lane]
            };
            if to == nodes {
                column.fill(arithmetic.encode(1.0));
            } else if let Some(edges) = self.edges.get(to) {
                column.fill(arithmetic.encode(0.0));
                for &(from, weight, entry) in edges {
                    column[from] =
                        entry.map_or(weight, |entry| arithmetic.times(weight, varying(entry)));
                }
            } else {
                for (from, weight) in column.iter_mut().enumerate() {
                    *weight = varying(from * nodes + to);
                }
            }
        }
    }

    /// A number in (0, 1] that belongs to the row, however the rows are cut: SplitMix64's output.
    #[inline(always)]
    fn uniform(&self, row: u64) -> f64 {
        let mut bits = self.seed.wrapping_add(row.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (((bits ^ bits >> 31) >> 11) as i64 + 1) as f64 / (1u64 << 53) as f64
    }
}

/// The first state at which the running sum of `terms` reaches `uniform` of their total.
#[inline(always)]
fn draw<S: Simd, A: Semiring>(
    terms: &mut [f64x8<S>],
    largest: f64x8<S>,
    uniform: f64x8<S>,
) -> f64x8<S> {
    let zero = f64x8::splat(uniform.simd, 0.0);
    let mut sum = zero;
    for term in terms.iter_mut() {
        sum += if A::IN_LOGS { A::decode(*term - largest) } else { *term };
        *term = sum;
    }
    let (target, mut passed) = (uniform * sum, zero);
    for running in terms {
        passed += running.simd_lt(target).select(zero + 1.0, zero);
    }
    passed
}

#[inline(always)]
fn whole_numbers<S: Simd>(values: f64x8<S>) -> States {
    let mut numbers = [0; LANES];
    // Adding 2⁵² leaves a small whole number in the low bits.
    for (number, bits) in
        numbers.iter_mut().zip((values + (1u64 << 52) as f64).to_bits().to_array())
    {
        *number = bits as u32;
    }
    numbers
}
