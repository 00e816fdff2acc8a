//! Rows of which a part is missing.
//!
//! With W = L⁻¹, the values that best fill a row's gaps are those that make |W(x − mean)| least: a
//! small least-squares problem in the missing columns of W. Its solution is the conditional mean,
//! its residual gives the marginal density, and its R factor gives the conditional covariance. No
//! covariance is factored again, and rows with the same gaps share one QR decomposition.

use std::ops::Range;

use nalgebra::DMatrix;

use crate::Rows;
use crate::distribution::MultivariateNormal;
use crate::family::kernels::any_missing;
use crate::special::LN_SQRT_TAU;

/// The rows of a block that have gaps.
pub(super) struct Gaps {
    /// The rows with nothing observed.
    pub(super) blank: Vec<usize>,
    /// The others, with equal patterns side by side.
    rows: Vec<usize>,
    /// The missing columns of each pattern, and its part of `rows`.
    patterns: Vec<(Range<usize>, Range<usize>)>,
    columns: Vec<usize>,
}

impl Gaps {
    /// `None` if nothing is missing.
    pub(super) fn find(rows: Rows) -> Option<Self> {
        let holed: Vec<_> = (0..rows.width()).filter(|&j| any_missing(rows.column(j))).collect();
        if holed.is_empty() {
            return None;
        }
        // One bit per column, so that sorting brings equal patterns together.
        let words = rows.width().div_ceil(64);
        let mut bits = vec![0u64; rows.len() * words];
        for j in holed {
            for (mask, x) in bits.chunks_exact_mut(words).zip(rows.column(j)) {
                mask[j / 64] |= u64::from(x.is_nan()) << (j % 64);
            }
        }
        let mask = |&row: &usize| &bits[row * words..][..words];
        let missing =
            |row: &usize| mask(row).iter().map(|word| word.count_ones() as usize).sum::<usize>();
        let (blank, mut partial): (Vec<_>, Vec<_>) = (0..rows.len())
            .filter(|row| missing(row) > 0)
            .partition(|row| missing(row) == rows.width());
        partial.sort_by_key(mask);
        let (mut patterns, mut columns, mut start) = (Vec::new(), Vec::new(), 0);
        for alike in partial.chunk_by(|a, b| mask(a) == mask(b)) {
            let (first, mask) = (columns.len(), mask(&alike[0]));
            columns.extend((0..rows.width()).filter(|j| mask[j / 64] >> (j % 64) & 1 == 1));
            patterns.push((first..columns.len(), start..start + alike.len()));
            start += alike.len();
        }
        Some(Self { blank, rows: partial, patterns, columns })
    }

    /// The missing columns of each pattern, and the rows that have it.
    pub(super) fn patterns(&self) -> impl Iterator<Item = (&[usize], &[usize])> {
        let slices = |(columns, rows): &(Range<_>, Range<_>)| {
            (&self.columns[columns.clone()], &self.rows[rows.clone()])
        };
        self.patterns.iter().map(slices)
    }

    /// Whether any row is partly observed.
    pub(super) fn any_partial(&self) -> bool {
        !self.rows.is_empty()
    }
}

/// The QR decomposition of some columns of one state's W.
pub(super) struct Projection {
    inverse: DMatrix<f64>,
    /// The columns of Q, end to end.
    basis: Vec<f64>,
    /// R, by column.
    triangle: Vec<f64>,
    size: usize,
}

impl Projection {
    pub(super) fn new(state: &MultivariateNormal) -> Self {
        let width = state.mean().len();
        let mut inverse = DMatrix::identity(width, width);
        state.cholesky().solve_lower_triangular_unchecked_mut(&mut inverse);
        Self { inverse, basis: Vec::new(), triangle: Vec::new(), size: 0 }
    }

    /// Decomposes the `missing` columns, by modified Gram-Schmidt.
    pub(super) fn choose(&mut self, missing: &[usize]) {
        let width = self.inverse.nrows();
        self.size = missing.len();
        self.basis.clear();
        self.triangle.resize(self.size * self.size, 0.0);
        for (k, (&column, entries)) in
            missing.iter().zip(self.triangle.chunks_exact_mut(self.size)).enumerate()
        {
            self.basis.extend_from_slice(&self.inverse.as_slice()[column * width..][..width]);
            let (earlier, new) = self.basis.split_at_mut(k * width);
            entries[k] = remove(earlier, new, entries).sqrt();
            let inverse = entries[k].recip();
            new.iter_mut().for_each(|x| *x *= inverse);
        }
    }

    /// What leaving these columns out adds to the log of the density's peak.
    pub(super) fn ln_peak_change(&self) -> f64 {
        let diagonal = self.triangle.iter().step_by(self.size + 1);
        diagonal.map(|entry| LN_SQRT_TAU - entry.ln()).sum()
    }

    /// The squared Mahalanobis distance of the observed part of the row whose whitened form is
    /// `z`. Leaves Qᵀz in `along`.
    pub(super) fn distance(&self, z: &mut [f64], along: &mut [f64]) -> f64 {
        remove(&self.basis, z, along)
    }

    /// Multiplies by R⁻¹. Of Qᵀz, that makes the state's mean less the conditional mean.
    pub(super) fn solve(&self, values: &mut [f64]) {
        for (k, column) in self.triangle.chunks_exact(self.size).enumerate().rev() {
            let (earlier, rest) = values.split_at_mut(k);
            rest[0] /= column[k];
            earlier.iter_mut().zip(column).for_each(|(value, entry)| *value -= entry * rest[0]);
        }
    }
}

/// Takes the orthonormal `basis` out of `vector`, writes how much of each went to `amounts`, and
/// gives the squared length of what is left.
fn remove(basis: &[f64], vector: &mut [f64], amounts: &mut [f64]) -> f64 {
    for (direction, amount) in basis.chunks_exact(vector.len()).zip(amounts) {
        *amount = dot(direction, vector);
        vector.iter_mut().zip(direction).for_each(|(x, along)| *x -= *amount * along);
    }
    dot(vector, vector)
}

/// For vectors too short to repay a dispatch.
#[inline]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest
}
