//! Multiplying a vector by the transition matrix.

use super::arithmetic::Semiring;
use super::lane::Lanes;

/// A way to multiply a vector by the transition matrix.
pub(super) trait Product: Copy {
    /// `step` is the later of the two steps that the move joins.
    fn multiply<S: Copy, V: Lanes<S>, A: Semiring>(
        self,
        simd: S,
        vector: &[V::Cell],
        step: usize,
        out: &mut [V::Cell],
    );
}
