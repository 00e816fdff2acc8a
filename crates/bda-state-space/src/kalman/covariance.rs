//! A covariance in factored form, and the two things that happen to one: a step, and a reading.
//!
//! The factors are Bierman's U D Uᵀ. Directions of infinite variance are kept apart.

use std::f64::consts::TAU;

use nalgebra::DMatrix;

use super::diffuse::{CANCELLED, DiffuseDirections};
use super::lanes::{Lanes, widened};
use super::padded::{Matrix, Vector};
use super::seam::Seam;
use super::triangulate::triangulate;
use crate::covariances::Parts;

/// A relative change, per dimension, that is no more than the rounding error of one step.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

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

impl<const N: usize> Gain<N> {
    /// That of a reading that was known already.
    pub(super) const NONE: Self = Self { vector: Vector::ZERO, variance: 0.0, precision: 0.0 };
}

/// The covariance of a sum of independent terms, each along a direction.
#[derive(Clone)]
pub(super) struct Covariance<const N: usize> {
    /// Upper triangular, with a unit diagonal.
    pub(super) directions: Matrix<N>,
    pub(super) variances: Vector<N>,
    pub(super) unknown: DiffuseDirections<N>,
}

impl<const N: usize> Covariance<N> {
    pub(super) fn new(covariance: &DMatrix<f64>) -> Self {
        let Parts { directions, variances, .. } = Parts::of(covariance);
        Self::of_terms(&Matrix::new(&directions.transpose()), Vector::new(variances.as_slice()))
    }

    /// That of `map`ᵀ × independent terms with these `variances`.
    pub(super) fn of_terms(map: &Matrix<N>, variances: Vector<N>) -> Self {
        let (zero, mut sum) = (Self::zero(map.len()), Self::zero(map.len()));
        sum.set_mapped(&Self { variances, ..zero.clone() }, map, &zero);
        sum
    }

    pub(super) fn zero(size: usize) -> Self {
        let unknown = DiffuseDirections::default();
        Self { directions: Matrix::identity(size), variances: Vector::ZERO, unknown }
    }

    #[inline(always)]
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.directions.copy_from_slice(&other.directions);
        self.variances = other.variances;
        if self.is_diffuse() || other.is_diffuse() {
            self.unknown = other.unknown.clone();
        }
    }

    /// Becomes the covariance of `map`ᵀ × `from` + `noise`.
    #[inline]
    pub(super) fn set_mapped(&mut self, from: &Self, map: &Matrix<N>, noise: &Self) {
        let axes = &mut from.directions.transposed_upper().product(map);
        let (added, out) =
            ((&noise.directions, &noise.variances), (&mut self.directions, &mut self.variances));
        widened!(N, lanes => triangulate(lanes, (axes, from.variances), added, out));
        if self.is_diffuse() || from.is_diffuse() || noise.is_diffuse() {
            self.unknown = from.unknown.mapped(map, &noise.unknown);
        }
    }

    /// Conditions on a reading of `loading` · state, with an error of variance `noise`. One with
    /// no error is ignored if its variance is rounding error, or is below `negligible`.
    #[inline]
    pub(super) fn observe(
        &mut self,
        loading: &Vector<N>,
        noise: f64,
        negligible: f64,
        gain: &mut Gain<N>,
    ) {
        if self.is_diffuse()
            && let Some(vector) = self.unknown.pin_down(loading)
        {
            let vector = self.unknown.orthogonal_part(vector);
            self.follow(vector, loading, noise);
            *gain = Gain { vector, variance: f64::INFINITY, precision: 0.0 };
            return;
        }
        let reaches = self.directions.dots(loading);
        widened!(N, lanes => {
            if noise == 0.0 && self.is_certain(lanes, loading, &reaches, negligible) {
                *gain = Gain::NONE;
            } else {
                *gain = self.observe_finite(lanes, &reaches, noise);
            }
        });
    }

    #[inline(always)]
    fn observe_finite(&mut self, lanes: impl Lanes, reaches: &Vector<N>, noise: f64) -> Gain<N> {
        let (mut shared, mut variance, mut precision) = (Vector::ZERO, noise, 0.0);
        for (axis, direction) in self.directions.iter_mut().enumerate() {
            let (before, old, reach, own) =
                (variance, *direction, reaches[axis], self.variances[axis]);
            if reach == 0.0 && precision > 0.0 {
                continue;
            }
            lanes.add_scaled(direction, &shared, -reach * precision);
            lanes.add_scaled(&mut shared, &old, own * reach);
            variance += own * reach * reach;
            if variance >= f64::MIN_POSITIVE {
                precision = variance.recip();
                self.variances[axis] = own * (before * precision);
            }
        }
        Gain { vector: shared * precision, variance, precision }
    }

    #[inline(always)]
    fn is_certain(
        &self,
        lanes: impl Lanes,
        loading: &Vector<N>,
        reaches: &Vector<N>,
        negligible: f64,
    ) -> bool {
        let (loading, mut variance, mut bound) = (loading.abs(), 0.0, 0.0);
        for (axis, direction) in self.directions.iter().enumerate() {
            variance += self.variances[axis] * reaches[axis].powi(2);
            bound += self.variances[axis] * lanes.dot(&direction.abs(), &loading).powi(2);
        }
        variance < negligible || variance <= CANCELLED * CANCELLED * bound
    }

    /// Rows that barely tell diffuse directions apart, as the first days do for a year's harmonics,
    /// would pin them down with variances too vast for any digit to survive. So those directions get
    /// a vague normal prior instead. Returns their number, and what the log-likelihood must gain to be
    /// that of a flat prior.
    #[cold]
    pub(super) fn soften(&mut self, loading: &Vector<N>, noise: f64) -> (usize, f64) {
        let mut unknown = std::mem::take(&mut self.unknown);
        let (size, variance) = (self.directions.len(), noise + self.variance_along(loading));
        let seen = if variance > 0.0 { unknown.take_barely_seen(loading) } else { Vec::new() };
        if !seen.is_empty() {
            let (mut map, mut variances) = (Matrix::zeros(size), Vector::ZERO);
            for (term, (direction, _)) in seen.iter().enumerate() {
                map.iter_mut().zip(direction.iter()).for_each(|(axis, &entry)| axis[term] = entry);
                variances[term] = variance;
            }
            self.set_mapped(
                &self.clone(),
                &Matrix::identity(size),
                &Self::of_terms(&map, variances),
            );
        }
        self.unknown = unknown;
        (seen.len(), seen.iter().map(|(_, sd)| sd.ln() + 0.5 * (TAU * variance).ln()).sum())
    }

    /// Gives the finite part the effect of a reading that pinned down a direction: the state's
    /// error becomes (I − gain loadingᵀ) × error − gain × the reading's error.
    #[cold]
    fn follow(&mut self, gain: Vector<N>, loading: &Vector<N>, noise: f64) {
        let (size, first) = (self.directions.len(), Vector::new(&[1.0]));
        let (mut map, mut spread) = (Matrix::identity(size), Matrix::zeros(size));
        map.add_outer(&(*loading * -1.0), &gain);
        spread.add_outer(&first, &gain);
        let unknown = std::mem::take(&mut self.unknown);
        self.set_mapped(&self.clone(), &map, &Self::of_terms(&spread, first * noise));
        self.unknown = unknown;
    }

    /// The variance of `loading` · state.
    pub(super) fn variance_along(&self, loading: &Vector<N>) -> f64 {
        if self.unknown.hides(loading) {
            return f64::INFINITY;
        }
        let terms = self.directions.iter().zip(self.variances.iter());
        terms.map(|(direction, variance)| variance * direction.dot(loading).powi(2)).sum()
    }

    /// The covariance of the state with a combination that has these `reaches` along the directions.
    #[inline]
    pub(super) fn times_terms(&self, reaches: &Vector<N>) -> Vector<N> {
        self.directions
            .times(&reaches.zip_with(&self.variances, |reach, variance| reach * variance))
    }

    /// The variance of each coordinate.
    #[inline]
    pub(super) fn diagonal(&self) -> Vector<N> {
        self.unknown.added_to(widened!(N, lanes => {
            let mut diagonal = Vector::ZERO;
            for (direction, &variance) in self.directions.iter().zip(self.variances.iter()) {
                let weighted = direction.zip_with(direction, |x, _| variance * x * x);
                lanes.add_scaled(&mut diagonal, &weighted, 1.0);
            }
            diagonal
        }))
    }

    /// The matrix, without the diffuse directions.
    #[inline]
    pub(super) fn finite_part(&self) -> Matrix<N> {
        let mut weighted = self.directions;
        for (direction, &variance) in weighted.iter_mut().zip(self.variances.iter()) {
            *direction = *direction * variance;
        }
        weighted.product(&self.directions.transposed_upper())
    }

    /// The matrix, with an infinite variance for each coordinate that is not known.
    pub(super) fn unpadded(&self) -> DMatrix<f64> {
        mirrored(self.finite_part().unpadded(), &self.diagonal()[..])
    }

    /// The state with this covariance and `mean`, in a form that compares with another.
    pub(super) fn seam(&self, mean: Vector<N>) -> Seam {
        let size = self.directions.len();
        Seam::new(&mean[..size], &self.variances[..size], &self.unpadded())
    }

    #[inline(always)]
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

#[inline(never)]
fn mirrored(mut upper: DMatrix<f64>, diagonal: &[f64]) -> DMatrix<f64> {
    upper.fill_lower_triangle_with_upper_triangle();
    upper.set_partial_diagonal(diagonal.iter().copied());
    upper
}
