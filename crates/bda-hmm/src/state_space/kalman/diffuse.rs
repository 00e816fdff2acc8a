//! The directions in which a state has infinite variance.

use super::padded::{Matrix, Vector};

/// A sum that cancels to this share of its terms is taken to be exactly 0.
pub(super) const CANCELLED: f64 = 1e-11;

/// `sum`, or 0 if it is only what rounding left of terms whose sizes add up to `bound`.
#[inline(always)]
pub(super) fn unless_cancelled(sum: f64, bound: f64) -> f64 {
    if sum.abs() <= CANCELLED * bound { 0.0 } else { sum }
}

/// A diffuse start has one for each dimension, and readings pin them down one by one.
#[derive(Clone, Default)]
pub(super) struct Unknown<const N: usize>(Vec<Vector<N>>);

impl<const N: usize> Unknown<N> {
    pub(super) fn everything(size: usize) -> Self {
        Self(Matrix::identity(size).to_vec())
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those of `map`ᵀ × this state + `noise`.
    #[cold]
    pub(super) fn mapped(&self, map: &Matrix<N>, noise: &Self) -> Self {
        let image = |direction: &Vector<N>| {
            let reaches: Vec<_> = map.iter().map(|loading| reach(direction, loading)).collect();
            rescaled(Vector::new(&reaches))
        };
        Self(self.0.iter().filter_map(image).chain(noise.0.iter().copied()).collect())
    }

    /// Spends a reading of `loading` · state on a direction, if it sees one, and returns its gain.
    #[cold]
    pub(super) fn pin_down(&mut self, loading: &Vector<N>) -> Option<Vector<N>> {
        let reaches = self.0.iter().map(|direction| reach(direction, loading)).enumerate();
        let (pivot, largest) = reaches
            .filter(|(_, reach)| *reach != 0.0)
            .max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
        let gain = self.0.swap_remove(pivot) * largest.recip();
        let unseen_part = |direction: &Vector<N>| {
            let seen = gain * reach(direction, loading);
            rescaled(direction.zip_with(&seen, |a, b| unless_cancelled(a - b, a.abs())))
        };
        self.0 = self.0.iter().filter_map(unseen_part).collect();
        Some(gain)
    }

    /// Whether `loading` · state is unknown.
    pub(super) fn hides(&self, loading: &Vector<N>) -> bool {
        self.0.iter().any(|direction| reach(direction, loading) != 0.0)
    }

    /// Makes the variance of each unknown coordinate infinite.
    #[inline(always)]
    pub(super) fn added_to(&self, variances: Vector<N>) -> Vector<N> {
        self.0.iter().fold(variances, |variances, direction| {
            variances.zip_with(direction, |sum, x| if x == 0.0 { sum } else { f64::INFINITY })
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
