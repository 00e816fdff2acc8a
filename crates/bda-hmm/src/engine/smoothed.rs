//! The posterior over one chunk, as a collector sees it.

use bda_core::simd::{self, LANES, Scratch, Simd, f64x8, prelude::*};
use bda_core::{Rows, dispatch};
use nalgebra::DMatrix;

use super::arithmetic::{Arithmetic, Log, Scaled, Semiring};
use super::backward::{Backward, Column};
use super::chunk::Chunk;
use super::lane::Lanes;
use super::matrices::{self, Matrices};
use super::recursion::Recursion;
use super::trellis::{Move, Moves, Sparse, Steps, Trellis};

/// Some rows in no useful order, and their posteriors. Rows that only fill it out have weight 0.
/// What it says of a move is of the move out of each row.
pub(crate) struct Smoothed<'a> {
    recursion: &'a Recursion,
    pub(super) chunk: &'a Chunk,
    backward: &'a Backward,
    /// γ by state and by path, unless the columns of the backward pass are already so.
    by_state: Option<Scratch>,
    by_path: Option<Scratch>,
    /// If a move crosses a hole, the expected number of each move: a column for each entry.
    through_holes: Option<Scratch>,
}

/// A move's weight, as the arithmetic holds it: a fixed factor, and any that varies by row.
#[derive(Clone, Copy)]
struct Weight<'a> {
    fixed: f64,
    by_row: &'a [f64],
}

impl<'a> Smoothed<'a> {
    pub(super) fn new(
        recursion: &'a Recursion,
        chunk: &'a Chunk,
        backward: &'a Backward,
        has_moves: bool,
    ) -> Self {
        let (trellis, posteriors) = (&recursion.trellis, backward.columns(Column::Posterior));
        let by_state =
            trellis.hazards().is_none().then(|| trellis.columns_by_state(posteriors)).flatten();
        let by_path = (trellis.memory > 0).then(|| trellis.columns_by_path(posteriors)).flatten();
        let mut smoothed =
            Self { recursion, chunk, backward, by_state, by_path, through_holes: None };
        if has_moves && !chunk.single_steps.is_empty() {
            let each = recursion.nodes() * chunk.window.len();
            let mut moves = Scratch::new(recursion.nodes() * each);
            moves
                .chunks_exact_mut(each)
                .enumerate()
                .for_each(|(from, out)| smoothed.fill_pairs(from, out));
            let (single, elapsed) =
                (chunk.outgoing(&chunk.single_steps), smoothed.steps().elapsed());
            matrices::count_in_holes(
                single,
                elapsed,
                smoothed.messages(),
                recursion.arithmetic,
                &mut moves,
            );
            smoothed.through_holes = Some(moves);
        }
        smoothed
    }

    pub(crate) fn trellis(&self) -> &Trellis {
        &self.recursion.trellis
    }

    pub(crate) fn arithmetic(&self) -> Arithmetic {
        self.recursion.arithmetic
    }

    /// The emissions' columns.
    pub(crate) fn rows(&self) -> Rows<'_> {
        self.chunk.rows()
    }

    /// γ, with a column per state.
    pub(crate) fn states(&self) -> Rows<'_> {
        match &self.by_state {
            Some(sums) => Rows::from_columns(sums, self.trellis().states()),
            None => self.nodes(),
        }
    }

    /// γ as the statistics of a family with this `memory` take it: by state, or else by path.
    pub(crate) fn weights(&self, memory: usize) -> Rows<'_> {
        match &self.by_path {
            _ if memory == 0 => self.states(),
            Some(sums) => Rows::from_columns(sums, self.trellis().paths()),
            None => self.nodes(),
        }
    }

    /// The expected number of rows in `node`.
    pub(crate) fn rows_in(&self, node: usize) -> f64 {
        match self.backward.ages.get(node) {
            Some([all, _]) => all.iter().sum(),
            None => total(self.nodes().column(node)),
        }
    }

    /// γ, with a column per node, or per state if the trellis has hazards.
    pub(crate) fn nodes(&self) -> Rows<'_> {
        self.backward.columns(Column::Posterior)
    }

    /// The factors α and β of ξ(i, j) = α(i) × A(i, j) × β(j), as the arithmetic holds them.
    fn messages(&self) -> [Rows<'_>; 2] {
        [Column::Alpha, Column::Beta].map(|column| self.backward.columns(column))
    }

    /// ξ(i, j) over A(i, j) at one `vector` of rows, with the target j as the row.
    pub(crate) fn pair_factors(&self, vector: usize) -> Matrices {
        let arithmetic = self.arithmetic();
        let Moves::Sparse(Sparse { moves, .. }) = &self.trellis().moves else {
            return Matrices::of_messages(self.messages(), vector, arithmetic);
        };
        let states = self.trellis().states();
        let [alpha, beta] = self.messages();
        let mut sums = vec![[arithmetic.encode(0.0); LANES]; states * states];
        for (each, entry) in moves.iter().filter_map(|each| Some((each, each.entry?))) {
            for (sum, place) in sums[entry].iter_mut().zip(vector * LANES..) {
                *sum = arithmetic.plus(
                    *sum,
                    arithmetic.times(alpha.column(each.from)[place], beta.column(each.to)[place]),
                );
            }
        }
        Matrices::from_fn(states, arithmetic, |to, from| sums[from * states + to])
    }

    /// The columns that the trellis reads, at each row.
    pub(crate) fn chain_columns(&self) -> Rows<'_> {
        self.chunk.steps().predictors().slice(0..self.chunk.window.len())
    }

    /// For transitions that vary by row, what they depend on.
    pub(crate) fn steps(&self) -> Steps<'_> {
        self.chunk.outgoing_steps()
    }

    /// Adds the expected number of sequences that start in each state. In a mixture every row does.
    pub(crate) fn add_starts(&self, counts: &mut [f64]) {
        if self.trellis().memory == 0 {
            return add_marked(self.states(), &self.chunk.starts, self.chunk.always_reset, counts);
        }
        self.first_paths()
            .into_iter()
            .enumerate()
            .for_each(|(path, count)| counts[path % counts.len()] += count);
    }

    /// The expected number of sequences whose first row is on each path.
    fn first_paths(&self) -> Vec<f64> {
        let mut counts = vec![0.0; self.trellis().paths()];
        add_marked(self.weights(self.trellis().memory), &self.chunk.starts, 0, &mut counts);
        counts
    }

    /// The expected number of each move along the paths into first rows.
    pub(crate) fn presample_moves(&self) -> DMatrix<f64> {
        let states = self.trellis().states();
        let mut counts = DMatrix::zeros(states, states);
        for (mut path, first) in self.first_paths().into_iter().enumerate() {
            for _ in 0..self.trellis().memory {
                counts[(path % states, path / states % states)] += first;
                path /= states;
            }
        }
        counts
    }

    /// Whether the likelihood has each sequence's probability of ending where it does.
    pub(crate) fn counts_ends(&self) -> bool {
        !self.recursion.ln_ends.is_empty()
    }

    /// Adds the expected number of sequences whose last row is in each node.
    pub(crate) fn add_ends(&self, counts: &mut [f64]) {
        if self.backward.ages.is_empty() {
            return add_marked(self.nodes(), &self.chunk.ends, 0, counts);
        }
        for (count, [_, last]) in counts.iter_mut().zip(&self.backward.ages) {
            *count += last.iter().sum::<f64>();
        }
    }

    /// Adds the expected number of moves between each pair of states, those within holes included.
    pub(crate) fn add_moves(&self, counts: &mut DMatrix<f64>) {
        let (states, len) = (counts.nrows(), self.chunk.window.len());
        match (&self.trellis().moves, self.recursion.few_moves()) {
            (Moves::Independent, _) => {}
            (Moves::Sparse(Sparse { moves, .. }), _) => {
                for each in moves {
                    let pair =
                        (self.trellis().state_of(each.from), self.trellis().state_of(each.to));
                    counts[pair] +=
                        self.visit_pair(each.from, each.to, self.weight_of(each), &mut []);
                }
            }
            (Moves::Stays(_), _) => {
                for from in 0..states {
                    for to in 0..states {
                        counts[(from, to)] +=
                            self.visit_pair(from, to, self.weight(from, to), &mut []);
                    }
                    let older = self.trellis().nodes_of(from).skip(1);
                    counts[(from, from)] += older.map(|node| self.rows_in(node)).sum::<f64>();
                }
            }
            (Moves::Matrix(matrix), None) if self.chunk.varying.is_empty() => {
                let ([alpha, beta], mut sums) = (self.messages(), DMatrix::zeros(states, states));
                simd::add_cross_products(alpha, beta, &mut sums);
                counts.zip_zip_apply(&sums, &**matrix, |count, sum, p| *count += sum * p);
            }
            (_, Some(moves)) if self.chunk.varying.is_empty() => {
                for &(from, to) in moves {
                    counts[(from, to)] += self.visit_pair(from, to, self.weight(from, to), &mut []);
                }
            }
            _ => {
                let mut moves = Scratch::new(states * len);
                (0..states).for_each(|from| self.fill_moves(from, &mut moves, counts));
            }
        }
    }

    /// Writes the expected number of moves from `from` to each state, with a column per target, and
    /// adds their sums to `counts`. It is ξ, except that a hole may hold many moves.
    pub(crate) fn fill_moves(&self, from: usize, out: &mut [f64], counts: &mut DMatrix<f64>) {
        match &self.through_holes {
            Some(moves) => out.copy_from_slice(&moves[from * out.len()..][..out.len()]),
            None => self.fill_pairs(from, out),
        }
        for (to, column) in out.chunks_exact(self.chunk.window.len()).enumerate() {
            counts[(from, to)] += total(column);
        }
    }

    /// Writes ξ(from, to) for each state `to`, with a column each.
    pub(super) fn fill_pairs(&self, from: usize, out: &mut [f64]) {
        let (trellis, len) = (self.trellis(), self.chunk.window.len());
        let Moves::Sparse(Sparse { moves, .. }) = &trellis.moves else {
            for (to, column) in out.chunks_exact_mut(len).enumerate() {
                self.visit_pair(from, to, self.weight(from, to), column);
            }
            if trellis.hazards().is_some() {
                // A stay that does not end goes on, unless its sequence ends.
                for (place, &posterior) in self.states().column(from).iter().enumerate() {
                    let ending: f64 = out[place..].iter().step_by(len).sum();
                    if self.chunk.ends[place / LANES] >> (place % LANES) & 1 == 0 {
                        out[from * len + place] += (posterior - ending).max(0.0);
                    }
                }
            }
            return;
        };
        let mut pair = Scratch::new(len);
        out.fill(0.0);
        for each in moves.iter().filter(|each| trellis.nodes_of(from).contains(&each.from)) {
            self.visit_pair(each.from, each.to, self.weight_of(each), &mut pair);
            simd::pass!(&mut out[trellis.state_of(each.to) * len..][..len], [&pair] => |sum, [pair]| sum + pair);
        }
    }

    /// For transitions that vary by row, the probability of one step from `from` to `to`.
    pub(crate) fn fill_probabilities(&self, from: usize, to: usize, out: &mut [f64]) {
        let Chunk { single_steps, varying, .. } = self.chunk;
        let weights =
            self.chunk.outgoing(if single_steps.is_empty() { varying } else { single_steps });
        out.copy_from_slice(weights.column(from * self.trellis().states() + to));
        if self.arithmetic() != Arithmetic::Scaled {
            simd::pass!(out, [] => |ln_probability, []| simd::exp_nonpositive(ln_probability));
        }
    }

    /// The weight of the move between two states.
    fn weight(&self, from: usize, to: usize) -> Weight<'_> {
        let fixed = |p: f64| Weight { fixed: self.arithmetic().encode(p), by_row: &[] };
        match &self.trellis().moves {
            Moves::Matrix(matrix) if self.chunk.varying.is_empty() => fixed(matrix[(from, to)]),
            Moves::Stays(hazards) => fixed(hazards.jumps[(from, to)]),
            _ => Weight { by_row: self.varying(from * self.trellis().states() + to), ..fixed(1.0) },
        }
    }

    fn weight_of(&self, each: &Move) -> Weight<'_> {
        let by_row = each.entry.map_or(&[][..], |entry| self.varying(entry));
        Weight { fixed: self.arithmetic().encode_ln(each.ln_weight), by_row }
    }

    fn varying(&self, entry: usize) -> &[f64] {
        self.chunk.outgoing(&self.chunk.varying).column(entry)
    }

    /// Sums the ξ of two nodes over the rows, and writes it as far as `out` goes.
    fn visit_pair(&self, from: usize, to: usize, weight: Weight, out: &mut [f64]) -> f64 {
        let [alpha, beta] = self.messages();
        let (alpha, beta) = (alpha.column(from), beta.column(to));
        match self.arithmetic() {
            Arithmetic::Scaled => {
                dispatch!(simd => visit::<_, Scaled>(simd, alpha, weight, beta, out))
            }
            _ => dispatch!(simd => visit::<_, Log>(simd, alpha, weight, beta, out)),
        }
    }
}

#[inline(always)]
fn visit<S: Simd, A: Semiring>(
    simd: S,
    alpha: &[f64],
    weight: Weight,
    beta: &[f64],
    out: &mut [f64],
) -> f64 {
    let fixed = f64x8::splat(simd, weight.fixed);
    let by_row = weight.by_row.as_chunks().0;
    let (out, mut sum) = (out.as_chunks_mut().0, f64x8::splat(simd, 0.0));
    for (step, (alpha, beta)) in alpha.as_chunks().0.iter().zip(beta.as_chunks().0).enumerate() {
        let weight = match by_row.get(step) {
            Some(cell) => A::times(f64x8::read(simd, cell), fixed),
            None => fixed,
        };
        let pair = A::decode(A::times(
            A::times(f64x8::read(simd, alpha), f64x8::read(simd, beta)),
            weight,
        ));
        sum += pair;
        if let Some(cell) = out.get_mut(step) {
            pair.write(cell);
        }
    }
    sum.reduce_sum()
}

fn total(column: &[f64]) -> f64 {
    dispatch!(simd => Scaled::total::<_, f64x8<_>>(simd, column.as_chunks().0).reduce_sum())
}

/// Adds to each count the sum of its column, over the lanes that `marks` or `every` name.
fn add_marked(columns: Rows, marks: &[u8], every: u8, counts: &mut [f64]) {
    if marks.iter().fold(every, |any, lanes| any | lanes) == 0 {
        return;
    }
    dispatch!(simd => for (index, count) in counts.iter_mut().enumerate() {
        let zero = f64x8::splat(simd, 0.0);
        let mut sum = zero;
        for (cell, &lanes) in columns.column(index).as_chunks::<LANES>().0.iter().zip(marks) {
            if lanes | every != 0 {
                sum += zero.replace(lanes | every, f64x8::read(simd, cell));
            }
        }
        *count += sum.reduce_sum();
    });
}
