//! The trait of distributions over single numbers.

use std::fmt::Debug;
use std::sync::Arc;

use rand::{Rng, RngExt};
use rand_distr::Open01;

use super::Circle;
use super::inversion::Inversion;
use crate::numeric::maximize;
use crate::special::{Tail, normal_quantile};

/// With an sd above this, a normal guess at the quantile of a count may be many values off.
const WIDE_COUNT: f64 = 30.0;

/// A distribution over single numbers. Every method gives NaN for NaN, and a quantile is NaN
/// outside 0 to 1.
///
/// Four methods are required. The others assume a continuous density with one peak on the whole
/// line, and work numerically: override those that do not hold, or that have a closed form.
pub trait Univariate: Debug + Send + Sync {
    /// The log of the density, or of the probability if the distribution is discrete.
    fn ln_pdf(&self, x: f64) -> f64;

    /// P(X ≤ x).
    fn cdf(&self, x: f64) -> f64;

    /// The mean, if it is finite.
    fn mean(&self) -> Option<f64>;

    /// The variance, if it is finite.
    fn variance(&self) -> Option<f64>;

    /// The least and greatest possible values, which may be infinite.
    fn support(&self) -> (f64, f64) {
        (f64::NEG_INFINITY, f64::INFINITY)
    }

    /// Whether it takes only whole numbers.
    fn is_discrete(&self) -> bool {
        false
    }

    /// The density, or the probability if the distribution is discrete.
    fn pdf(&self, x: f64) -> f64 {
        self.ln_pdf(x).exp()
    }

    /// P(X > x). The built-in distributions keep it accurate in the upper tail.
    fn sf(&self, x: f64) -> f64 {
        1.0 - self.cdf(x)
    }

    /// The least x with P(X ≤ x) ≥ `p`.
    fn quantile(&self, p: f64) -> f64 {
        invert(&self, Tail::Lower, p)
    }

    /// The least x with P(X > x) ≤ `p`: the quantile at 1 − `p`, without rounding that difference.
    fn upper_quantile(&self, p: f64) -> f64 {
        invert(&self, Tail::Upper, p)
    }

    /// The quantile at one half.
    fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// The standard deviation, if it is finite.
    fn sd(&self) -> Option<f64> {
        self.variance().map(f64::sqrt)
    }

    /// Where the density is highest. It is `None` if the density is flat, or unbounded at both ends.
    fn mode(&self) -> Option<f64> {
        let snap = |x: f64| if self.is_discrete() { x.round() } else { x };
        let (lower, upper) = (self.quantile(1e-6), self.upper_quantile(1e-6));
        Some(snap(maximize(|x| self.ln_pdf(snap(x)), lower, upper).at))
    }

    /// The density's peaks, troughs and jumps, in order: it is monotone from each to the next.
    fn turning_points(&self) -> Vec<f64> {
        self.mode().into_iter().collect()
    }

    /// The values that have a probability of their own, in order. A count need not list its values.
    fn atoms(&self) -> Vec<f64> {
        Vec::new()
    }

    /// The n of a count from 0 to n. It is above the support if the parameters rule out n itself.
    fn largest_count(&self) -> f64 {
        self.support().1
    }

    /// The circle, if it is a distribution of angles. Its density is then periodic, and its support
    /// and tails are on the line: see [`Circular`](super::Circular).
    fn circle(&self) -> Option<Circle> {
        None
    }

    /// A random value. This is `rng.sample`, for use behind `dyn`.
    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.quantile(rng.sample(Open01))
    }
}

/// The point that leaves probability `p` in `tail`.
fn invert(distribution: &dyn Univariate, tail: Tail, p: f64) -> f64 {
    let Some((tail, p)) = tail.smaller(p) else { return f64::NAN };
    let support @ (lower, upper) = distribution.support();
    if p == 0.0 || lower == upper {
        return tail.pick(lower, upper);
    }
    let spread = distribution.sd().filter(|sd| sd.is_finite()).unwrap_or(1.0);
    let centre = distribution.mean().unwrap_or(0.0);
    let guess = centre + spread * normal_quantile(p) * tail.sign();
    let guess = guess.max(lower.max(f64::MIN)).min(upper.min(f64::MAX));
    let mass = |x| if tail == Tail::Lower { distribution.cdf(x) } else { distribution.sf(x) };
    let inversion = Inversion { tail, p, mass: &mass, support };
    let ln_pdf = |x| distribution.ln_pdf(x);
    if distribution.is_discrete() {
        let (guess, is_wide) = (guess.round(), spread > WIDE_COUNT);
        return inversion.among_counts(if is_wide {
            inversion.approach(&ln_pdf, guess)
        } else {
            guess
        });
    }
    let atom = inversion.among_atoms(&distribution.atoms());
    atom.unwrap_or_else(|| inversion.by_newton(&ln_pdf, guess))
}

/// Implements the trait for pointers to a distribution.
macro_rules! forward {
    ($($pointer:ty),+) => {$(
        impl<D: Univariate + ?Sized> Univariate for $pointer {
            forward! { @methods
                ln_pdf(x: f64) -> f64;
                cdf(x: f64) -> f64;
                mean() -> Option<f64>;
                variance() -> Option<f64>;
                support() -> (f64, f64);
                is_discrete() -> bool;
                pdf(x: f64) -> f64;
                sf(x: f64) -> f64;
                quantile(p: f64) -> f64;
                upper_quantile(p: f64) -> f64;
                median() -> f64;
                sd() -> Option<f64>;
                mode() -> Option<f64>;
                turning_points() -> Vec<f64>;
                atoms() -> Vec<f64>;
                largest_count() -> f64;
                circle() -> Option<Circle>;
                draw(rng: &mut dyn Rng) -> f64;
            }
        }
    )+};
    (@methods $($method:ident($($argument:ident: $type:ty)?) -> $output:ty;)+) => {$(
        fn $method(&self $(, $argument: $type)?) -> $output {
            (**self).$method($($argument)?)
        }
    )+};
}

forward!(&D, Box<D>, Arc<D>);
