//! Products with a sparse transition, at a cost in proportion to its non-zeros.
//!
//! Most states of a seasonal or an autoregression only take over the value of the state before
//! them. For a whole matrix, those are one move in memory. The other states are *computed*.

use std::ops::{Index, IndexMut, Range};

use bda_core::simd::Simd;
use bda_core::simd::fearless_simd::{f64x8, prelude::*};
use nalgebra::DMatrix;

const LANES: usize = 8;

/// The length of a row that holds so many values, and then zeros up to a whole vector.
pub(super) fn padded(len: usize) -> usize {
    len.next_multiple_of(LANES)
}

/// Adds `factor` × `term` to `sum`. Both are padded.
#[inline(always)]
pub(super) fn add_scaled<S: Simd>(simd: S, sum: &mut [f64], term: &[f64], factor: f64) {
    for (sum, term) in sum.as_chunks_mut::<LANES>().0.iter_mut().zip(term.as_chunks().0) {
        let before = f64x8::load_array_ref(simd, sum);
        f64x8::load_array_ref(simd, term).mul_add(factor, before).store_array(sum);
    }
}

/// The dot product of two padded rows.
#[inline(always)]
pub(super) fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let mut sums = f64x8::splat(simd, 0.0);
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks().0) {
        sums = f64x8::load_array_ref(simd, a).mul_add(f64x8::load_array_ref(simd, b), sums);
    }
    sums.reduce_sum()
}

/// A matrix of padded rows, each of which starts on a cache line.
pub(super) struct Table {
    values: Vec<f64>,
    first: usize,
    rows: usize,
    stride: usize,
}

impl Table {
    pub(super) fn zeros(rows: usize, columns: usize) -> Self {
        let values = vec![0.0; rows * padded(columns) + LANES];
        let first = values.as_ptr().align_offset(LANES * size_of::<f64>()) % LANES;
        Self { values, first, rows, stride: padded(columns) }
    }

    #[inline(always)]
    fn all(&mut self) -> &mut [f64] {
        &mut self.values[self.first..][..self.rows * self.stride]
    }

    /// Writes the sum of the rows from `first` on, each times its weight.
    #[inline(always)]
    pub(super) fn combine<S: Simd>(&self, simd: S, first: usize, weights: &[f64], out: &mut [f64]) {
        let rows = self.values[self.first + first * self.stride..].as_chunks::<LANES>().0;
        let step = self.stride / LANES;
        for (chunk, out) in out.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            let mut sum = f64x8::splat(simd, 0.0);
            for (row, &weight) in weights.iter().enumerate() {
                sum = f64x8::load_array_ref(simd, &rows[row * step + chunk]).mul_add(weight, sum);
            }
            sum.store_array(out);
        }
    }

    /// Adds `factor` × `left` × `right`ᵀ, with its corner at a row and a padded column.
    #[inline(always)]
    pub(super) fn add_outer<S: Simd>(
        &mut self,
        simd: S,
        (row, column): (usize, usize),
        factor: f64,
        [left, right]: [&[f64]; 2],
    ) {
        let (step, corner) = (self.stride / LANES, row * self.stride + column);
        let rows = self.all()[corner..].as_chunks_mut::<LANES>().0;
        for (chunk, right) in right.as_chunks::<LANES>().0.iter().enumerate() {
            let right = f64x8::load_array_ref(simd, right) * factor;
            for (row, &weight) in left.iter().enumerate() {
                let sum = &mut rows[row * step + chunk];
                right.mul_add(weight, f64x8::load_array_ref(simd, sum)).store_array(sum);
            }
        }
    }

    /// Moves every value so many places on.
    #[inline(always)]
    fn shift_on(&mut self, places: usize) {
        let all = self.all();
        all.copy_within(..all.len().saturating_sub(places), places.min(all.len()));
    }

    /// Moves every value so many places back, and leaves zeros behind.
    #[inline(always)]
    fn shift_back(&mut self, places: usize) {
        let all = self.all();
        let (places, len) = (places.min(all.len()), all.len());
        all.copy_within(places.., 0);
        all[len - places..].fill(0.0);
    }
}

impl Index<usize> for Table {
    type Output = [f64];
    #[inline(always)]
    fn index(&self, row: usize) -> &[f64] {
        &self.values[self.first + row * self.stride..][..self.stride]
    }
}

impl IndexMut<usize> for Table {
    #[inline(always)]
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[self.first + row * self.stride..][..self.stride]
    }
}

/// The transition's row for a computed state.
struct Computed {
    state: usize,
    coefficients: Vec<f64>,
    /// Where those are not 0, and the same out to whole vectors.
    support: Range<usize>,
    vectors: Range<usize>,
}

/// A transition T whose first state is computed, with room for its products.
pub(super) struct Transition {
    size: usize,
    computed: Vec<Computed>,
    /// A row for each computed state, of a square matrix and of one with other columns.
    square: Table,
    wide: Table,
    spare: Vec<f64>,
}

impl Transition {
    pub(super) fn new(matrix: &DMatrix<f64>, columns: usize) -> Self {
        let (size, mut computed) = (matrix.nrows(), Vec::new());
        for (state, row) in matrix.row_iter().enumerate() {
            if state == 0 || (0..size).any(|from| row[from] != f64::from(from + 1 == state)) {
                let first = (0..size).find(|&from| row[from] != 0.0).unwrap_or(0);
                let end = (0..size).rfind(|&from| row[from] != 0.0).map_or(0, |last| last + 1);
                let mut coefficients: Vec<_> = row.iter().copied().collect();
                coefficients.resize(padded(size), 0.0);
                let vectors = first - first % LANES..padded(end);
                computed.push(Computed { state, coefficients, support: first..end, vectors });
            }
        }
        let [square, wide] = [size, columns].map(|width| Table::zeros(computed.len(), width));
        Self { size, computed, square, wide, spare: vec![0.0; padded(size)] }
    }

    /// Writes T × `vector`.
    #[inline(always)]
    pub(super) fn times<S: Simd>(&self, simd: S, vector: &[f64], out: &mut [f64]) {
        out[1..self.size].copy_from_slice(&vector[..self.size - 1]);
        for Computed { state, coefficients, vectors, .. } in &self.computed {
            out[*state] = dot(simd, &coefficients[vectors.clone()], &vector[vectors.clone()]);
        }
    }

    /// Takes the `means` A to T A, and the `covariance` P to T P Tᵀ.
    #[inline(always)]
    pub(super) fn forward<S: Simd>(&mut self, simd: S, means: &mut Table, covariance: &mut Table) {
        for (index, Computed { coefficients, support, .. }) in self.computed.iter().enumerate() {
            let weights = &coefficients[support.clone()];
            means.combine(simd, support.start, weights, &mut self.wide[index]);
            covariance.combine(simd, support.start, weights, &mut self.square[index]);
        }
        means.shift_on(means.stride);
        // What this moves into the padding is multiplied only by zeros.
        covariance.shift_on(covariance.stride + 1);
        for (index, &Computed { state, .. }) in self.computed.iter().enumerate() {
            means[state].copy_from_slice(&self.wide[index]);
            covariance[state][self.size..].fill(0.0);
            self.times(simd, &self.square[index], &mut covariance[state]);
        }
        let (stride, all) = (covariance.stride, covariance.all());
        for &Computed { state, .. } in &self.computed {
            for other in 0..self.size {
                all[other * stride + state] = all[state * stride + other];
            }
        }
    }

    /// Takes the `slopes` R to Tᵀ R, and the `curvature` N to Tᵀ N T.
    #[inline(always)]
    pub(super) fn backward<S: Simd>(&mut self, simd: S, slopes: &mut Table, curvature: &mut Table) {
        let Self { size, computed, square, wide, spare } = self;
        for (index, &Computed { state, .. }) in computed.iter().enumerate() {
            wide[index].copy_from_slice(&slopes[state]);
            square[index].copy_from_slice(&curvature[state]);
        }
        for &Computed { state, .. } in computed.iter() {
            slopes[state].fill(0.0);
            curvature[state].fill(0.0);
            (0..*size).for_each(|other| curvature[other][state] = 0.0);
        }
        slopes.shift_back(slopes.stride);
        curvature.shift_back(curvature.stride + 1);
        for (index, Computed { coefficients, support, vectors, .. }) in computed.iter().enumerate()
        {
            // `spare` is this state's row of N times the copying part of T, and then times all of T.
            spare[..*size - 1].copy_from_slice(&square[index][1..*size]);
            spare[*size - 1] = 0.0;
            computed[1..].iter().for_each(|other| spare[other.state - 1] = 0.0);
            let pair = [&spare[..*size], &coefficients[vectors.clone()]];
            curvature.add_outer(simd, (0, vectors.start), 1.0, pair);
            for (place, other) in computed.iter().enumerate() {
                // One triangle serves for both, or a coefficient above 1 would amplify their difference.
                let factor = square[index.min(place)][computed[index.max(place)].state];
                let own = other.vectors.clone();
                add_scaled(simd, &mut spare[own.clone()], &other.coefficients[own], factor);
            }
            let weights = &coefficients[support.clone()];
            curvature.add_outer(simd, (support.start, 0), 1.0, [weights, spare]);
            slopes.add_outer(simd, (support.start, 0), 1.0, [weights, &wide[index]]);
        }
    }
}
