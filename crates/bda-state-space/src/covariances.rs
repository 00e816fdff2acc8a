//! Factors of covariance matrices that may be singular, and the discrete Lyapunov equation.

use nalgebra::{DMatrix, DVector};

/// A variance that elimination has cut to this share of itself is rounding error.
const SINGULAR: f64 = 1e-14;

/// The independent parts of a random vector, a column each: the pivoted LDLᵀ factorisation of its
/// covariance, which may be singular. The change of variables has determinant ±1, so it leaves
/// densities as they are.
pub(super) struct Parts {
    /// The vector is the sum of its parts, each along its direction.
    pub(super) directions: DMatrix<f64>,
    pub(super) variances: DVector<f64>,
    /// Each part is this entry of the vector, less what the parts before it put there.
    pivots: Vec<usize>,
}

impl Parts {
    pub(super) fn of(covariance: &DMatrix<f64>) -> Self {
        let size = covariance.nrows();
        let (mut directions, mut variances) = (vec![0.0; size * size], DVector::zeros(size));
        let (mut pivots, mut left) = (Vec::from_iter(0..size), covariance.diagonal());
        let scales = left.map(|variance| if variance > 0.0 { variance } else { 1.0 });
        for part in 0..size {
            // Pivoting on the share that is left, and not on size, is the same in any units.
            let shares = (part..size).rev().map(|at| (at, left[pivots[at]] / scales[pivots[at]]));
            let (best, share) = shares.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
            pivots[part..=best].rotate_right(1);
            let (pivot, (done, rest)) = (pivots[part], directions.split_at_mut(part * size));
            let direction = &mut rest[..size];
            if share > SINGULAR {
                variances[part] = left[pivot];
                direction.copy_from_slice(&covariance.as_slice()[pivot * size..][..size]);
                for (earlier, variance) in done.chunks_exact(size).zip(variances.as_slice()) {
                    subtract(direction, earlier, earlier[pivot] * variance);
                }
                for (entry, left) in direction.iter_mut().zip(left.as_mut_slice()) {
                    let shared = std::mem::replace(entry, *entry / variances[part]);
                    *left -= *entry * shared;
                }
                pivots[..part].iter().for_each(|&taken| direction[taken] = 0.0);
            }
            direction[pivot] = 1.0;
        }
        Self { directions: DMatrix::from_vec(size, size, directions), variances, pivots }
    }

    /// Each part is the dot product of the vector with its column of these.
    pub(super) fn weights(&self) -> DMatrix<f64> {
        let size = self.pivots.len();
        let mut weights = vec![0.0; size * size];
        for (part, &pivot) in self.pivots.iter().enumerate() {
            let (done, own) = weights.split_at_mut(part * size);
            own[pivot] = 1.0;
            for (index, earlier) in done.chunks_exact(size).enumerate() {
                subtract(own, earlier, self.directions[(pivot, index)]);
            }
        }
        DMatrix::from_vec(size, size, weights)
    }
}

#[inline(always)]
fn subtract(values: &mut [f64], terms: &[f64], factor: f64) {
    if factor != 0.0 {
        values.iter_mut().zip(terms).for_each(|(value, term)| *value -= factor * term);
    }
}

/// A matrix whose product with its own transpose is `covariance`.
pub(super) fn square_root(covariance: &DMatrix<f64>) -> DMatrix<f64> {
    let Parts { directions, variances, .. } = Parts::of(covariance);
    directions.map_with_location(|_, part, entry| entry * variances[part].sqrt())
}

/// Solves P = A P Aᵀ + Q, by doubling the number of terms of Σ Aᵏ Q Aᵀᵏ. `None` if A is not stable.
pub(super) fn stationary_covariance(
    transition: &DMatrix<f64>,
    noise: &DMatrix<f64>,
) -> Option<DMatrix<f64>> {
    let (mut power, mut sum) = (transition.clone(), noise.clone());
    for _ in 0..50 {
        sum += &power * &sum * power.transpose();
        power = &power * &power;
        // Far below rounding, because the entries carry the ratios of the states' units.
        if power.iter().all(|entry| entry.abs() < 1e-100) {
            return sum.iter().all(|entry| entry.is_finite()).then(|| sum.symmetric_part());
        }
    }
    None
}
