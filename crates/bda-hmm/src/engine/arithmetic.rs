//! The three arithmetics in which the recursions run.

use super::lane::Lanes;

/// In scaled arithmetic, a chain with any move less likely than this has it added to every move.
///
/// No state can then underflow and be missed later, so the results are exact for the altered chain.
/// They are exact for the true one too, unless the posterior uses the added mass. The backward pass
/// measures that, and the work is then redone in logs. Its square must stay far above 1e-308.
pub(super) const TRANSITION_FLOOR: f64 = 1e-120;

/// The most posterior probability, per row, that may pass through [`TRANSITION_FLOOR`].
pub(super) const TOLERATED_FLOOR_USE: f64 = 1e-42;

/// More than the floor can add to a posterior in any data set. One below it is reported as 0.
pub(super) const NEGLIGIBLE: f64 = 1e-30;

/// How probabilities are held and combined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    /// Probabilities, rescaled at each step: the fast path.
    Scaled,
    /// Log-probabilities: slower, and never out of range.
    Log,
    /// Log-probabilities, with the maximum for a sum: Viterbi's.
    Max,
}

impl Arithmetic {
    /// A probability as this arithmetic holds it.
    #[inline]
    pub(crate) fn encode(self, probability: f64) -> f64 {
        if self == Self::Scaled { probability } else { called(f64::ln, probability) }
    }

    /// The same, from its log.
    #[inline]
    pub(super) fn encode_ln(self, ln_probability: f64) -> f64 {
        if self == Self::Scaled { ln_probability.exp() } else { ln_probability }
    }

    /// The probability that `value` stands for.
    #[inline]
    pub(crate) fn decode(self, value: f64) -> f64 {
        if self == Self::Scaled { value } else { called(f64::exp, value) }
    }

    #[inline]
    pub(crate) fn times(self, a: f64, b: f64) -> f64 {
        if self == Self::Scaled { a * b } else { a + b }
    }

    pub(super) fn plus(self, a: f64, b: f64) -> f64 {
        if self == Self::Scaled { a + b } else { Log::add((), a, b) }
    }

    /// Whether two values are equal but for rounding.
    pub(super) fn agree(self, a: f64, b: f64) -> bool {
        const RELATIVE: f64 = 1e-12;
        let allowed = match self {
            // What is nearly subnormal has lost digits, and is far below the floor.
            Self::Scaled => RELATIVE * a + 1e-170,
            Self::Log | Self::Max => RELATIVE + 8.0 * f64::EPSILON * a.abs().min(b.abs()),
        };
        a == b || (a - b).abs() <= allowed
    }
}

/// Inlined, a logarithm or an exponential would be taken before it is known to be needed.
#[inline(never)]
fn called(function: impl Fn(f64) -> f64, value: f64) -> f64 {
    function(value)
}

/// An [`Arithmetic`] as a type, so that each gets a kernel of its own.
pub(crate) trait Semiring {
    const IN_LOGS: bool;
    const ZERO: f64 = if Self::IN_LOGS { f64::NEG_INFINITY } else { 0.0 };
    const ONE: f64 = if Self::IN_LOGS { 0.0 } else { 1.0 };

    /// Whether a backward pass may follow a sweep.
    const SMOOTHS: bool = true;

    /// Whether [`plus`](Self::plus) is the whole of its sum. That of logs needs all terms at once.
    const SUMS_IN_PAIRS: bool = true;

    /// The sum, or in logs the larger.
    #[inline(always)]
    fn plus<S: Copy, V: Lanes<S>>(a: V, b: V) -> V {
        if Self::IN_LOGS { a.larger(b) } else { a + b }
    }

    /// The sum of `count` terms.
    #[inline(always)]
    fn sum<S: Copy, V: Lanes<S>>(simd: S, count: usize, term: impl Fn(usize) -> V) -> V {
        let mut sum = if count == 0 { V::all(simd, Self::ZERO) } else { term(0) };
        for index in 1..count {
            sum = Self::plus(sum, term(index));
        }
        sum
    }

    /// The sum of two terms.
    #[inline(always)]
    fn add<S: Copy, V: Lanes<S>>(simd: S, a: V, b: V) -> V {
        let larger = Self::plus(a, b);
        if Self::SUMS_IN_PAIRS {
            return larger;
        }
        larger + (((a - larger) + (b - larger)).exp_nonpositive() + V::all(simd, 1.0)).ln()
    }

    /// The sum of a vector over states.
    #[inline(always)]
    fn total<S: Copy, V: Lanes<S>>(simd: S, vector: &[V::Cell]) -> V {
        Self::sum(
            simd,
            vector.len(),
            #[inline(always)]
            |state| V::read(simd, &vector[state]),
        )
    }

    /// Scales a vector over states so that it sums to one.
    #[inline(always)]
    fn normalise<S: Copy, V: Lanes<S>>(simd: S, vector: &mut [V::Cell]) {
        let inverse = Self::inverse(simd, Self::total::<S, V>(simd, vector));
        for cell in vector {
            Self::times(V::read(simd, cell), inverse).write(cell);
        }
    }

    #[inline(always)]
    fn times<S: Copy, V: Lanes<S>>(a: V, b: V) -> V {
        if Self::IN_LOGS { a + b } else { a * b }
    }

    /// `sum` + `a` × `b`, in an arithmetic that [sums in pairs](Self::SUMS_IN_PAIRS).
    #[inline(always)]
    fn plus_product<S: Copy, V: Lanes<S>>(sum: V, a: V, b: V) -> V {
        if Self::IN_LOGS { sum.larger(a + b) } else { a.times_plus(b, sum) }
    }

    /// In logs the inverse of zero is finite, so that an impossible sequence stays at −∞.
    #[inline(always)]
    fn inverse<S: Copy, V: Lanes<S>>(simd: S, a: V) -> V {
        let one = V::all(simd, Self::ONE);
        if Self::IN_LOGS { one - V::all(simd, f64::MIN).larger(a) } else { one / a }
    }

    #[inline(always)]
    fn encode<S: Copy, V: Lanes<S>>(probability: V) -> V {
        if Self::IN_LOGS { probability.ln() } else { probability }
    }

    #[inline(always)]
    fn decode<S: Copy, V: Lanes<S>>(a: V) -> V {
        if Self::IN_LOGS { a.exp_nonpositive() } else { a }
    }
}

pub(super) struct Scaled;
pub(super) struct Log;
pub(super) struct Max;

impl Semiring for Scaled {
    const IN_LOGS: bool = false;
}

impl Semiring for Max {
    const IN_LOGS: bool = true;
    const SMOOTHS: bool = false;
}

impl Semiring for Log {
    const IN_LOGS: bool = true;
    const SUMS_IN_PAIRS: bool = false;

    #[inline(always)]
    fn sum<S: Copy, V: Lanes<S>>(simd: S, count: usize, term: impl Fn(usize) -> V) -> V {
        #[allow(clippy::redundant_closure, reason = "a call through a reference is not inlined")]
        let largest = Max::sum(
            simd,
            count,
            #[inline(always)]
            |index| term(index),
        );
        if count < 2 {
            return largest;
        }
        let shares = Scaled::sum(
            simd,
            count,
            #[inline(always)]
            |index| (term(index) - largest).exp_nonpositive(),
        );
        largest + shares.ln()
    }
}
