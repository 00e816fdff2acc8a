//! The directions in which a state has infinite variance.

use super::padded::{Matrix, Vector};

/// A sum that cancels to this share of its terms is taken to be exactly 0.
pub(super) const CANCELLED: f64 = 1e-11;

/// A reading barely sees a direction if its terms along it cancel to this share.
const BARELY_SEEN: f64 = 1e-4;

/// An sd, in units of the noise, whose bias and whose rounding error are both small.
const VAGUE_SD: f64 = 1e6;

/// `sum`, or 0 if it is only what rounding left of terms whose sizes add up to `bound`.
#[inline(always)]
pub(super) fn unless_cancelled(sum: f64, bound: f64) -> f64 {
    if sum.abs() <= CANCELLED * bound { 0.0 } else { sum }
}

/// A diffuse start has one for each dimension, and readings pin them down one by one.
///
/// Only the space that they span matters. Steps would turn them all the same way, until rounding
/// hid some, so they are kept in echelon form: each has an axis on which it is 1 and the rest are 0.
#[derive(Clone, Default)]
pub(super) struct DiffuseDirections<const N: usize>(pub(super) Vec<(usize, Vector<N>)>);

impl<const N: usize> DiffuseDirections<N> {
    pub(super) fn along(axes: &[usize]) -> Self {
        let direction = |&axis: &usize| {
            let mut direction = Vector::ZERO;
            direction[axis] = 1.0;
            (axis, direction)
        };
        Self(axes.iter().map(direction).collect())
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn directions(&self) -> impl Iterator<Item = &Vector<N>> {
        self.0.iter().map(|(_, direction)| direction)
    }

    /// Those of `map`ᵀ × this state + `noise`.
    #[cold]
    pub(super) fn mapped(&self, map: &Matrix<N>, noise: &Self) -> Self {
        let mut mapped = noise.clone();
        self.directions().for_each(|direction| mapped.include(&reaches(direction, map)));
        // A space that the map leaves in place is kept as it is, or rounding would make it drift.
        let stays = mapped.0.len() == self.0.len()
            && mapped.directions().all(|direction| *self.outside(direction) == [0.0; N]);
        if stays { self.clone() } else { mapped }
    }

    /// Those that are left when `transition` × this state is known but for the `later` ones.
    #[cold]
    pub(super) fn leading_to(&self, later: &Self, transition: &Matrix<N>) -> Self {
        let mut left = self.clone();
        for axis in 0..transition.len() {
            // Each of the later ones came from one of these.
            if left.0.len() <= later.0.len() {
                break;
            }
            let mut known = Vector::ZERO;
            known[axis] = 1.0;
            later.0.iter().for_each(|(own, direction)| known[*own] -= direction[axis]);
            left.pin_down(&reaches(&known, transition));
        }
        left
    }

    /// Widens the space to hold `direction`.
    fn include(&mut self, direction: &Vector<N>) {
        let new = self.outside(direction);
        let axis = (1..N).fold(0, |best, i| if new[i].abs() > new[best].abs() { i } else { best });
        if new[axis] != 0.0 {
            let new = new.zip_with(&new, |x, _| x / new[axis]);
            self.0.iter_mut().for_each(|(_, old)| *old = less(old, &new, old[axis]));
            self.0.push((axis, new));
        }
    }

    /// What is left of `direction` when its part in the space is taken away.
    fn outside(&self, direction: &Vector<N>) -> Vector<N> {
        let (mut left, mut bound) = (*direction, direction.abs());
        for (axis, own) in &self.0 {
            left.add_scaled(own, -direction[*axis]);
            bound.add_scaled(&own.abs(), direction[*axis].abs());
        }
        left.zip_with(&bound, unless_cancelled)
    }

    /// Spends a reading of `loading` · state on a direction, if it sees one, and returns its gain.
    #[cold]
    pub(super) fn pin_down(&mut self, loading: &Vector<N>) -> Option<Vector<N>> {
        let reaches = self.directions().map(|direction| reach(direction, loading)).enumerate();
        let (pivot, largest) = reaches
            .filter(|(_, reach)| *reach != 0.0)
            .max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
        let gain = self.0.swap_remove(pivot).1 * largest.recip();
        for (_, direction) in &mut self.0 {
            *direction = less(direction, &gain, reach(direction, loading));
        }
        Some(gain)
    }

    /// `gain` less its orthogonal projection on the space. That part changes no result, but over the
    /// many steps of a long seasonal it would grow exponentially, and leave no digits for the rest.
    #[cold]
    pub(super) fn orthogonal_part(&self, gain: Vector<N>) -> Vector<N> {
        let without = |basis: &[Vector<N>], vector: Vector<N>| {
            basis.iter().fold(vector, |mut left, unit| {
                left.add_scaled(unit, -unit.dot(&left));
                left
            })
        };
        let mut basis = Vec::new();
        for direction in self.directions() {
            let left = without(&basis, *direction);
            basis.push(left * left.dot(&left).sqrt().recip());
        }
        without(&basis, gain)
    }

    /// Gives up the directions that a reading sees, if there are several and it barely sees any. Each
    /// comes with a vague sd in units of the reading's noise, and is scaled to that length.
    #[cold]
    pub(super) fn take_barely_seen(&mut self, loading: &Vector<N>) -> Vec<(Vector<N>, f64)> {
        let share =
            |direction: &Vector<N>| reach(direction, loading).abs() / direction.dot_bound(loading);
        let shares: Vec<_> = self.directions().map(share).filter(|&share| share > 0.0).collect();
        let clearest = shares.iter().copied().fold(0.0, f64::max);
        if shares.len() < 2 || clearest > BARELY_SEEN {
            return Vec::new();
        }
        let sd = VAGUE_SD.max(10.0 / clearest);
        let seen = self.0.extract_if(.., |(_, direction)| share(direction) > 0.0);
        seen.map(|(_, direction)| (direction * (sd / direction.dot_bound(loading)), sd)).collect()
    }

    /// Whether `loading` · state is unknown.
    pub(super) fn hides(&self, loading: &Vector<N>) -> bool {
        self.directions().any(|direction| reach(direction, loading) != 0.0)
    }

    /// Makes the variance of each unknown coordinate infinite.
    #[inline(always)]
    pub(super) fn added_to(&self, variances: Vector<N>) -> Vector<N> {
        self.directions().fold(variances, |variances, direction| {
            variances.zip_with(direction, |sum, x| if x == 0.0 { sum } else { f64::INFINITY })
        })
    }
}

/// How far a reading moves when the state moves along `direction`.
fn reach<const N: usize>(direction: &Vector<N>, loading: &Vector<N>) -> f64 {
    unless_cancelled(direction.dot(loading), direction.dot_bound(loading))
}

/// `map`ᵀ × `direction`, with exact zeros where it cancels.
fn reaches<const N: usize>(direction: &Vector<N>, map: &Matrix<N>) -> Vector<N> {
    Vector::new(&map.iter().map(|loading| reach(direction, loading)).collect::<Vec<_>>())
}

/// `direction` − `factor` × `other`, likewise.
fn less<const N: usize>(direction: &Vector<N>, other: &Vector<N>, factor: f64) -> Vector<N> {
    direction.zip_with(other, |a, b| unless_cancelled(a - factor * b, a.abs()))
}
