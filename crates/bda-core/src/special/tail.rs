//! The two sides of a point.

/// One side of a point.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Tail {
    /// At or below it.
    Lower,
    /// Above it.
    Upper,
}

impl Tail {
    /// This tail's part of a pair of lower and upper values.
    #[inline]
    pub(crate) fn pick<T>(self, lower: T, upper: T) -> T {
        if self == Self::Lower { lower } else { upper }
    }

    #[inline]
    pub(crate) fn opposite(self) -> Self {
        self.pick(Self::Upper, Self::Lower)
    }

    /// The sign of the tail's change as the point moves up.
    #[inline]
    pub(crate) fn sign(self) -> f64 {
        self.pick(1.0, -1.0)
    }

    /// This tail's probability, given that of the tail `known`.
    #[inline]
    pub(crate) fn given(self, known: Self, p: f64) -> f64 {
        if self == known { p } else { 1.0 - p }
    }

    /// The same point, named by its smaller tail: only that is known to full relative accuracy.
    /// It is `None` unless `p` is a probability.
    #[inline]
    pub(crate) fn smaller(self, p: f64) -> Option<(Self, f64)> {
        (0.0..=1.0)
            .contains(&p)
            .then(|| if p > 0.5 { (self.opposite(), 1.0 - p) } else { (self, p) })
    }
}
