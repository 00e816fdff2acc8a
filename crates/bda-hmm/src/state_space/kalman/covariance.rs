//! A covariance in factored form, and the two things that happen to one: a step, and a reading.
//!
//! The factors are Bierman and Thornton's U D Uᵀ. A diffuse start adds directions of infinite
//! variance, which are kept apart and removed one by one as readings pin them down.

use nalgebra::DMatrix;

use super::padded::{Matrix, Vector, widened};
use crate::state_space::decorrelate::decorrelate;

/// A sum that cancels to this share of its terms is taken to be exactly 0.
const CANCELLED: f64 = 1e-11;

/// A relative change, per dimension, that is no more than the rounding error of one step.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

/// `sum`, or 0 if it is only what rounding left of terms whose sizes add up to `bound`.
#[inline(always)]
pub(super) fn unless_cancelled(sum: f64, bound: f64) -> f64 {
    if sum.abs() <= CANCELLED * bound { 0.0 } else { sum }
}

/// What a scalar reading does to the mean.
#[derive(Clone, Copy)]
pub(super) struct Gain<const N: usize> {
    /// The move of the mean, per unit by which the reading exceeds its prediction.
    pub(super) vector: Vector<N>,
    /// The variance of the prediction: infinite if the reading went to pin down a diffuse
    /// direction, and 0 if it was known already.
    pub(super) variance: f64,
    /// 1 / `variance`, but 0 in both of those cases, where the reading has no density.
    pub(super) precision: f64,
}

/// The covariance of a sum of independent terms, each along a direction.
#[derive(Clone)]
pub(super) struct Covariance<const N: usize> {
    /// Upper triangular, with a unit diagonal.
    pub(super) directions: Matrix<N>,
    pub(super) variances: Vector<N>,
    /// Directions of infinite variance.
    unknown: Vec<Vector<N>>,
}

impl<const N: usize> Covariance<N> {
    pub(super) fn new(covariance: &DMatrix<f64>) -> Self {
        let zero = Self::zero(covariance.nrows());
        let mut terms = zero.clone();
        for (index, part) in decorrelate(covariance).iter().enumerate() {
            terms.directions[index] = Vector::new(&part.direction);
            terms.variances[index] = part.variance;
        }
        zero.mapped(&zero.directions, &terms)
    }

    pub(super) fn diffuse(size: usize) -> Self {
        Self { unknown: Matrix::identity(size).to_vec(), ..Self::zero(size) }
    }

    fn zero(size: usize) -> Self {
        Self { directions: Matrix::identity(size), variances: Vector::ZERO, unknown: Vec::new() }
    }

    /// The covariance of `map` × this + `noise`, by weighted Gram-Schmidt. Neither term need be
    /// triangular.
    #[inline]
    pub(super) fn mapped(&self, map: &Matrix<N>, noise: &Self) -> Self {
        widened::<N, _>(
            #[inline(always)]
            || self.orthogonalise(map, noise),
        )
    }

    #[inline(always)]
    fn orthogonalise(&self, map: &Matrix<N>, noise: &Self) -> Self {
        let mut terms = [map.product(&self.directions), noise.directions];
        let weights = [&self.variances, &noise.variances];
        let (mut directions, mut variances) = (Matrix::zeros(map.len()), Vector::ZERO);
        for axis in (0..map.len()).rev() {
            let mut shared = Vector::<N>::ZERO;
            for (terms, weights) in terms.iter().zip(weights) {
                for (term, weight) in terms.iter().zip(weights.iter()) {
                    shared += *term * (weight * term[axis]);
                }
            }
            // Subnormal variances are dropped: they are slow, and their reciprocals overflow.
            let variance = if shared[axis] < f64::MIN_POSITIVE { 0.0 } else { shared[axis] };
            let mut direction =
                if variance > 0.0 { shared * variance.recip() } else { Vector::ZERO };
            direction[axis] = 1.0;
            (directions[axis], variances[axis]) = (direction, variance);
            if axis > 0 {
                for terms in &mut terms {
                    for term in terms.iter_mut() {
                        *term -= direction * term[axis];
                    }
                }
            }
        }
        let known = self.unknown.is_empty() && noise.unknown.is_empty();
        let unknown = if known { Vec::new() } else { self.mapped_unknown(map, noise) };
        Self { directions, variances, unknown }
    }

    #[cold]
    fn mapped_unknown(&self, map: &Matrix<N>, noise: &Self) -> Vec<Vector<N>> {
        let image = |direction: &Vector<N>| {
            let bound = map.iter().zip(direction.iter()).fold(Vector::ZERO, |sum, (column, x)| {
                sum.zip_with(column, |sum, entry| sum + (entry * x).abs())
            });
            rescaled(map.times(direction).zip_with(&bound, unless_cancelled))
        };
        self.unknown.iter().filter_map(image).chain(noise.unknown.iter().copied()).collect()
    }

    /// Conditions on a reading of `loading` · state, with an error of variance `noise`.
    #[inline]
    pub(super) fn observe(&mut self, loading: &Vector<N>, noise: f64) -> Gain<N> {
        if !self.unknown.is_empty()
            && let Some(gain) = self.observe_unknown(loading, noise)
        {
            return gain;
        }
        if noise == 0.0 && self.is_certain_along(loading) {
            return Gain { vector: Vector::ZERO, variance: 0.0, precision: 0.0 };
        }
        widened::<N, _>(
            #[inline(always)]
            || self.observe_finite(loading, noise),
        )
    }

    #[inline(always)]
    fn observe_finite(&mut self, loading: &Vector<N>, noise: f64) -> Gain<N> {
        let (mut shared, mut variance, mut precision) = (Vector::ZERO, noise, 0.0);
        for (direction, own) in self.directions.iter_mut().zip(self.variances.iter_mut()) {
            let (before, old) = (variance, *direction);
            let reach = old.dot(loading);
            *direction -= shared * (reach * precision);
            shared += old * (*own * reach);
            variance += *own * (reach * reach);
            if variance >= f64::MIN_POSITIVE {
                precision = variance.recip();
                *own *= before * precision;
            }
        }
        Gain { vector: shared * precision, variance, precision }
    }

    /// Spends the reading on a diffuse direction, if it sees one.
    #[cold]
    fn observe_unknown(&mut self, loading: &Vector<N>, noise: f64) -> Option<Gain<N>> {
        let reaches = self.unknown.iter().map(|direction| reach(direction, loading)).enumerate();
        let (pivot, largest) = reaches
            .filter(|(_, reach)| *reach != 0.0)
            .max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
        let mut unknown = std::mem::take(&mut self.unknown);
        let vector = unknown.swap_remove(pivot) * largest.recip();
        // The state's error becomes (I − gain loadingᵀ) × error − gain × the reading's error.
        let mut map = Matrix::identity(self.directions.len());
        map.add_outer(vector * -1.0, loading);
        let mut error = Self::zero(map.len());
        (error.directions[0], error.variances[0]) = (vector, noise);
        *self = self.mapped(&map, &error);
        let unseen_part = |direction: &Vector<N>| {
            let seen = vector * reach(direction, loading);
            rescaled(direction.zip_with(&seen, |a, b| unless_cancelled(a - b, a.abs())))
        };
        self.unknown = unknown.iter().filter_map(unseen_part).collect();
        Some(Gain { vector, variance: f64::INFINITY, precision: 0.0 })
    }

    fn is_certain_along(&self, loading: &Vector<N>) -> bool {
        let bound = self.sum_of_squares(|direction| direction.dot_bound(loading));
        self.sum_of_squares(|direction| direction.dot(loading)) <= CANCELLED * CANCELLED * bound
    }

    #[inline(always)]
    fn sum_of_squares(&self, reach: impl Fn(&Vector<N>) -> f64) -> f64 {
        let terms = self.directions.iter().zip(self.variances.iter());
        terms.map(|(direction, variance)| variance * reach(direction).powi(2)).sum()
    }

    /// The variance of `loading` · state.
    pub(super) fn variance_along(&self, loading: &Vector<N>) -> f64 {
        if self.unknown.iter().any(|direction| reach(direction, loading) != 0.0) {
            return f64::INFINITY;
        }
        self.sum_of_squares(|direction| direction.dot(loading))
    }

    /// The variance of each coordinate.
    #[inline]
    pub(super) fn diagonal(&self) -> Vector<N> {
        let mut diagonal = Vector::ZERO;
        for (direction, variance) in self.directions.iter().zip(self.variances.iter()) {
            diagonal = diagonal.zip_with(direction, |sum, x| sum + variance * x * x);
        }
        self.unknown.iter().fold(diagonal, |diagonal, direction| {
            diagonal.zip_with(direction, |sum, x| if x == 0.0 { sum } else { f64::INFINITY })
        })
    }

    /// The matrix, without the diffuse directions.
    #[inline]
    pub(super) fn finite_part(&self) -> Matrix<N> {
        let mut matrix = Matrix::zeros(self.directions.len());
        for (direction, &variance) in self.directions.iter().zip(self.variances.iter()) {
            matrix.add_outer(*direction * variance, direction);
        }
        matrix
    }

    /// The matrix, with an infinite variance for each coordinate that is not known.
    pub(super) fn unpadded(&self) -> DMatrix<f64> {
        let mut matrix = self.finite_part().unpadded();
        matrix.fill_lower_triangle_with_upper_triangle();
        matrix.set_partial_diagonal(self.diagonal().iter().copied());
        matrix
    }

    pub(super) fn is_diffuse(&self) -> bool {
        !self.unknown.is_empty()
    }

    /// Whether the two differ by no more than rounding, so that a recursion has come to rest.
    #[inline]
    pub(super) fn matches(&self, other: &Self) -> bool {
        let tolerance = ROUNDING * self.directions.len() as f64;
        let mut variances = self.variances.iter().zip(other.variances.iter());
        variances.all(|(ours, theirs)| (ours - theirs).abs() <= tolerance * ours)
            && !(self.is_diffuse() || other.is_diffuse())
            && self.directions_match(other, tolerance)
    }

    fn directions_match(&self, other: &Self, tolerance: f64) -> bool {
        let allowed = self.diagonal() * (tolerance * tolerance);
        let pairs = self.directions.iter().zip(other.directions.iter());
        pairs.zip(self.variances.iter()).all(|((&ours, &theirs), variance)| {
            (ours - theirs).iter().zip(allowed.iter()).all(|(x, limit)| variance * x * x <= *limit)
        })
    }
}

/// How far a reading moves when the state moves along `direction`.
fn reach<const N: usize>(direction: &Vector<N>, loading: &Vector<N>) -> f64 {
    unless_cancelled(direction.dot(loading), direction.dot_bound(loading))
}

/// The same direction with a largest entry of 1, so that it never overflows. `None` if it is 0.
fn rescaled<const N: usize>(direction: Vector<N>) -> Option<Vector<N>> {
    let largest = direction.iter().fold(0.0, |largest, x| x.abs().max(largest));
    (largest > 0.0).then(|| direction * largest.recip())
}
