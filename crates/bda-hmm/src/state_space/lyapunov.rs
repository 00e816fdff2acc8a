//! The covariance at which a stable linear system settles.

use nalgebra::DMatrix;

/// Solves P = A P Aᵀ + Q, by doubling the number of terms of Σ Aᵏ Q Aᵀᵏ. `None` if A is not stable.
pub(super) fn settled_covariance(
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
