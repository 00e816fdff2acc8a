//! Splits correlated noise into independent parts.

use nalgebra::{DMatrix, DVector};

/// A variance that elimination has cut to this share of itself is rounding error.
const SINGULAR: f64 = 1e-14;

/// One of the independent parts of a random vector.
pub(super) struct Part {
    /// The part is the dot product of the vector with these.
    pub(super) weights: DVector<f64>,
    /// The vector is the sum of its parts, each along its direction.
    pub(super) direction: DVector<f64>,
    pub(super) variance: f64,
}

/// The pivoted LDLᵀ factorisation of a covariance, which may be singular. The change of variables
/// has determinant ±1, so it leaves densities as they are.
pub(super) fn decorrelate(covariance: &DMatrix<f64>) -> Vec<Part> {
    let size = covariance.nrows();
    let mut rest = covariance.clone();
    let mut weights = DMatrix::identity(size, size);
    let mut pending: Vec<usize> = (0..size).rev().collect();
    let mut parts = Vec::with_capacity(size);
    // Pivoting on the share that is left, and not on size, is the same in any units.
    let share = |rest: &DMatrix<f64>, i: usize| (rest[(i, i)] / covariance[(i, i)]).max(0.0);
    while let Some(&pivot) =
        pending.iter().max_by(|&&a, &&b| share(&rest, a).total_cmp(&share(&rest, b)))
    {
        pending.retain(|&index| index != pivot);
        let variance = if share(&rest, pivot) > SINGULAR { rest[(pivot, pivot)] } else { 0.0 };
        let own = weights.column(pivot).into_owned();
        let shared = rest.column(pivot).into_owned();
        let mut direction = DVector::zeros(size);
        direction[pivot] = 1.0;
        for &index in pending.iter().filter(|&&index| variance > 0.0 && shared[index] != 0.0) {
            direction[index] = shared[index] / variance;
            weights.column_mut(index).axpy(-direction[index], &own, 1.0);
            rest.column_mut(index).axpy(-direction[index], &shared, 1.0);
        }
        parts.push(Part { weights: own, direction, variance });
    }
    parts
}

/// A matrix whose product with its own transpose is `covariance`.
pub(super) fn square_root(covariance: &DMatrix<f64>) -> DMatrix<f64> {
    let parts = decorrelate(covariance).into_iter();
    let columns: Vec<_> = parts.map(|part| part.direction * part.variance.sqrt()).collect();
    DMatrix::from_columns(&columns)
}
