//! The marginal and conditional distributions of partly missing rows, with a state in each lane.
//!
//! With W = L⁻¹, the values that best fill a row's gaps are those that make |W(x − mean)| least: a
//! small least-squares problem in the missing columns of W. Its solution is the conditional mean,
//! its residual gives the marginal density, and its R factor gives the conditional covariance. No
//! covariance is factored again, and rows with the same gaps share one QR decomposition.

use super::gaps::Gaps;
use crate::distribution::MultivariateNormal;
use crate::simd::{self, LANES, Simd, f64x8, prelude::*};
use crate::special::LN_SQRT_TAU;
use crate::{Rows, dispatch};

/// One number for each of up to [`LANES`] states.
pub(super) type Lanes = [f64; LANES];

/// For each partly observed row, in the order of `gaps`: the squared distance at which a complete
/// row would have its marginal density.
pub(super) fn equivalent_squares(
    states: &[MultivariateNormal],
    rows: Rows,
    gaps: &Gaps,
) -> Vec<Lanes> {
    let mut squares = Vec::with_capacity(gaps.partial().len());
    dispatch!(s => {
        let mut solver = Solver::new(s, states);
        for (missing, alike) in gaps.patterns() {
            solver.decompose(missing);
            let change = solver.ln_peak_change();
            for &row in alike {
                squares.push((solver.project(rows, row, missing) - change - change).to_array());
            }
        }
    });
    squares
}

/// What the states expect of the gaps in a block.
pub(super) struct Expectations {
    /// The conditional mean of each gap, in the order of [`Gaps::cells`].
    pub(super) means: Vec<Lanes>,
    /// The weighted sum of the conditional covariances: the lower triangle of a matrix by column.
    pub(super) covariance: Vec<Lanes>,
}

/// `weights` has a column for each of `states`.
pub(super) fn expectations(
    states: &[MultivariateNormal],
    rows: Rows,
    gaps: &Gaps,
    weights: Rows,
) -> Expectations {
    let width = rows.width();
    let (mut means, mut covariance) = (Vec::new(), vec![[0.0; LANES]; width * width]);
    dispatch!(s => {
        let mut solver = Solver::new(s, states);
        for (missing, alike) in gaps.patterns() {
            solver.decompose(missing);
            let mut weight = [0.0; LANES];
            for &row in alike {
                weight.iter_mut().zip(weights.row(row)).for_each(|(sum, w)| *sum += w);
                solver.project(rows, row, missing);
                solver.solve(missing.len());
                for (&column, &offset) in missing.iter().zip(&solver.along) {
                    means.push((solver.mean[column] - offset).to_array());
                }
            }
            solver.add_covariance(missing, f64x8::load_array(s, weight), &mut covariance);
        }
    });
    Expectations { means, covariance }
}

struct Solver<S: Simd> {
    zero: f64x8<S>,
    mean: Vec<f64x8<S>>,
    /// The lower triangle of W, row by row.
    whitening: Vec<f64x8<S>>,
    /// The columns of Q, end to end. W is triangular and its columns are taken last first, so each
    /// of these is 0 above its own missing column, and that part is left out.
    basis: Vec<f64x8<S>>,
    /// R by column, packed, with reciprocals on its diagonal.
    triangle: Vec<f64x8<S>>,
    vector: Vec<f64x8<S>>,
    /// How much of each column of Q the last vector had.
    along: Vec<f64x8<S>>,
}

impl<S: Simd> Solver<S> {
    #[inline(always)]
    fn new(simd: S, states: &[MultivariateNormal]) -> Self {
        let (width, zero) = (states[0].dimension(), f64x8::splat(simd, 0.0));
        let (mut mean, mut whitening) = (vec![zero; width], vec![zero; width * (width + 1) / 2]);
        // Spare lanes repeat the states, so that they too hold ordinary numbers.
        for (lane, state) in states.iter().cycle().take(LANES).enumerate() {
            mean.iter_mut().zip(state.mean().as_slice()).for_each(|(all, &own)| all[lane] = own);
            for row in 0..width {
                let entries =
                    whitening[row * (row + 1) / 2..].iter_mut().zip(&state.whitening(row)[..=row]);
                entries.for_each(|(all, &own)| all[lane] = own);
            }
        }
        let (vector, along) = (vec![zero; width], vec![zero; width]);
        Self { zero, mean, whitening, basis: Vec::new(), triangle: Vec::new(), vector, along }
    }

    /// Finds Q and R for the `missing` columns of W, by modified Gram-Schmidt.
    #[inline(always)]
    fn decompose(&mut self, missing: &[usize]) {
        self.basis.clear();
        self.triangle.clear();
        for (k, &column) in missing.iter().enumerate() {
            for (row, entry) in self.vector.iter_mut().enumerate().skip(column) {
                *entry = self.whitening[row * (row + 1) / 2 + column];
            }
            let reciprocal = self.take_out_basis(&missing[..k], column).sqrt().recip();
            self.triangle.extend_from_slice(&self.along[..k]);
            self.triangle.push(reciprocal);
            for &entry in &self.vector[column..] {
                self.basis.push(entry * reciprocal);
            }
        }
    }

    /// Takes the columns of Q for `missing` out of `vector`, and gives the squared length of what
    /// is left from its entry `first` on.
    #[inline(always)]
    fn take_out_basis(&mut self, missing: &[usize], first: usize) -> f64x8<S> {
        let mut basis = &self.basis[..];
        for (&column, along) in missing.iter().zip(&mut self.along) {
            let vector = &mut self.vector[column..];
            let (direction, later) = basis.split_at(vector.len());
            (*along, basis) = (dot(self.zero.simd, direction, vector), later);
            let less = -*along;
            for (entry, step) in vector.iter_mut().zip(direction) {
                *entry = step.mul_add(less, *entry);
            }
        }
        dot(self.zero.simd, &self.vector[first..], &self.vector[first..])
    }

    /// What leaving out the missing columns adds to the log of the density's peak.
    #[inline(always)]
    fn ln_peak_change(&self) -> f64x8<S> {
        let (mut change, mut k) = (self.zero, 0);
        while let Some(&reciprocal) = self.triangle.get(k * (k + 3) / 2) {
            change += simd::ln(reciprocal) + LN_SQRT_TAU;
            k += 1;
        }
        change
    }

    /// The squared Mahalanobis distance of the observed part of a row.
    #[inline(always)]
    fn project(&mut self, rows: Rows, row: usize, missing: &[usize]) -> f64x8<S> {
        for (column, (entry, &mean)) in self.vector.iter_mut().zip(&self.mean).enumerate() {
            let x = f64x8::splat(mean.simd, rows.column(column)[row]);
            *entry = simd::observed(x, x - mean);
        }
        // Last first, since an entry needs only those up to itself.
        for i in (0..self.vector.len()).rev() {
            let row = &self.whitening[i * (i + 1) / 2..][..i + 1];
            self.vector[i] = dot(self.zero.simd, row, &self.vector[..i + 1]);
        }
        self.take_out_basis(missing, 0)
    }

    /// Multiplies the first `len` of `along` by R⁻¹. After a projection, that makes the state's
    /// mean less the conditional mean.
    #[inline(always)]
    fn solve(&mut self, len: usize) {
        for k in (0..len).rev() {
            let column = &self.triangle[k * (k + 1) / 2..][..=k];
            let solved = self.along[k] * column[k];
            self.along[k] = solved;
            for (value, &entry) in self.along[..k].iter_mut().zip(column) {
                *value -= entry * solved;
            }
        }
    }

    /// The conditional covariance is R⁻¹R⁻ᵀ: the sum of the outer products of R⁻¹'s columns.
    #[inline(always)]
    fn add_covariance(&mut self, missing: &[usize], weight: f64x8<S>, covariance: &mut [Lanes]) {
        for k in 0..missing.len() {
            self.along[..k].fill(self.zero);
            self.along[k] = self.zero + 1.0;
            self.solve(k + 1);
            for j in 0..=k {
                let scaled = weight * self.along[j];
                for (&column, along) in missing[j..].iter().zip(&self.along[j..=k]) {
                    let entry = &mut covariance[column * self.mean.len() + missing[j]];
                    along
                        .mul_add(scaled, f64x8::load_array_ref(weight.simd, entry))
                        .store_array(entry);
                }
            }
        }
    }
}

/// a · b, in two chains of dependent steps.
#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[f64x8<S>], b: &[f64x8<S>]) -> f64x8<S> {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<2>(), b.as_chunks::<2>());
    let (mut even, mut odd) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
    for (a, b) in a.iter().zip(b) {
        (even, odd) = (a[0].mul_add(b[0], even), a[1].mul_add(b[1], odd));
    }
    match (a_rest, b_rest) {
        ([a], [b]) => a.mul_add(*b, even + odd),
        _ => even + odd,
    }
}
