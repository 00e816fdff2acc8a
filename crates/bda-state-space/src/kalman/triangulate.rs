//! Brings a sum of independent terms to triangular form, by Householder reflections.

use super::lanes::Lanes;
use super::padded::{Matrix, Vector};

/// A reflection onto a term with a share s of the variance loses the digits of √s, so onto one with
/// less than this it is not made.
const LEAST_SHARE: f64 = 1e-4;

/// A variance, and how far each axis moves with it.
#[derive(Clone, Copy)]
struct Term<const N: usize> {
    direction: Vector<N>,
    variance: f64,
}

/// Each of the `axes` is a combination of terms with these `variances`, plus noise whose factors are
/// triangular already. From the last axis to the first, those terms are folded into the axis's own
/// term of the noise, which makes one column of the result.
#[inline(always)]
pub(super) fn triangulate<const N: usize>(
    lanes: impl Lanes,
    (axes, mut variances): (&mut Matrix<N>, Vector<N>),
    noise: (&Matrix<N>, &Vector<N>),
    out: (&mut Matrix<N>, &mut Vector<N>),
) {
    for axis in (0..axes.len()).rev() {
        let mut target = Term { direction: noise.0[axis], variance: noise.1[axis] };
        let mut weighted = axes[axis].zip_with(&variances, |x, variance| x * variance);
        let variance = target.variance + lanes.dot(&axes[axis], &weighted);
        let direction = &mut out.0[axis][..axis];
        // Subnormal variances are dropped: they are slow, and their reciprocals overflow.
        if variance < f64::MIN_POSITIVE {
            out.1[axis] = 0.0;
            direction.fill(0.0);
            continue;
        }
        out.1[axis] = variance;
        // With no noise at all, the reflection is a projection, which loses nothing.
        if axis > 0 && target.variance > 0.0 && target.variance < LEAST_SHARE * variance {
            target = exchange(&mut axes[..=axis], &mut variances, target);
            weighted = axes[axis].zip_with(&variances, |x, variance| x * variance);
        }
        let (own, between) = (axes[axis], target.variance.sqrt() * variance.sqrt());
        let (reflection, precision) = (-(variance + between).recip(), variance.recip());
        let earlier = axes[..axis].iter_mut().zip(&target.direction[..axis]);
        for ((earlier, of_target), share) in earlier.zip(direction).rev() {
            let shared = of_target * target.variance + lanes.dot(earlier, &weighted);
            *share = shared * precision;
            lanes.add_scaled(earlier, &own, (shared + of_target * between) * reflection);
        }
    }
}

/// Takes out the term that moves the last of the `axes` the most, and puts `small` in its place.
#[inline]
fn exchange<const N: usize>(
    axes: &mut [Vector<N>],
    variances: &mut Vector<N>,
    small: Term<N>,
) -> Term<N> {
    let own = axes[axes.len() - 1];
    let part = |term: usize| own[term] * variances[term] * own[term];
    let largest = (1..N).fold(0, |best, term| if part(term) > part(best) { term } else { best });
    let (mut large, scale) = (Term { variance: part(largest), ..small }, own[largest].recip());
    for (axis, entry) in axes.iter_mut().zip(large.direction.iter_mut()) {
        *entry = std::mem::replace(&mut axis[largest], *entry) * scale;
    }
    variances[largest] = small.variance;
    large
}
