//! The difference or the ratio of two independent quantities.

use bda_core::Univariate;
use bda_core::distribution::{find_turning_points, highest_point};
use bda_core::rand::Rng;
use bda_core::special::normal_cdf;

use super::mesh::{Mesh, TOLERANCE, sliver};
use crate::{Error, Result};

/// The most probability that a term of a ratio may have nearer to 0 than floats can resolve.
const MOST_UNRESOLVED: f64 = 0.005;
/// The largest relative error that an integral is ever allowed.
const LOOSEST_TOLERANCE: f64 = 1e-2;

/// The distribution of first − second, or of first / second, when they are independent.
#[derive(Debug, Clone)]
pub struct Contrast<'a> {
    operation: Operation,
    first: &'a dyn Univariate,
    second: &'a dyn Univariate,
    first_mesh: Mesh,
    second_mesh: Mesh,
    mean: Option<f64>,
    variance: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Operation {
    Subtract,
    Divide,
}

impl Operation {
    fn apply(self, first: f64, second: f64) -> f64 {
        match self {
            Self::Subtract => first - second,
            Self::Divide if first == 0.0 => 0.0,
            Self::Divide => first / second.abs(),
        }
    }

    /// The first operand, given the result and the second.
    fn undo(self, result: f64, second: f64) -> f64 {
        if self == Self::Subtract { result + second } else { result * second }
    }
}

impl<'a> Contrast<'a> {
    /// The distribution of `first` − `second`.
    ///
    /// # Errors
    /// Unless `first` has a density. The two may not pile up on different values more tightly than
    /// floats can resolve, as beta(0.001, 10) and beta(10, 0.001) do.
    pub fn difference(first: &'a dyn Univariate, second: &'a dyn Univariate) -> Result<Self> {
        let piled = |term: &dyn Univariate, at: f64, width: f64| {
            term.cdf(at + width) - term.cdf(at - width) > MOST_UNRESOLVED
        };
        let is_unresolved = |a: f64, b: f64| {
            let width = 4.0 * f64::EPSILON * (a - b).abs();
            piled(first, a, width) && piled(second, b, width)
        };
        if poles(first).any(|a| poles(second).any(|b| is_unresolved(a, b))) {
            return Err(Error::Invalid(
                "the difference is too often too near one value for floats".into(),
            ));
        }
        Ok(Self {
            mean: first.mean().zip(second.mean()).map(|(first, second)| first - second),
            variance: first.variance().zip(second.variance()).map(|(first, second)| first + second),
            ..Self::without_moments(Operation::Subtract, first, second)?
        })
    }

    /// The distribution of `first` / `second`.
    ///
    /// # Errors
    /// Unless `first` has a density, and `second` is positive. Neither may often be within
    /// 10⁻³⁰⁰ of 0, as beta(0.001, 10) is.
    pub fn ratio(first: &'a dyn Univariate, second: &'a dyn Univariate) -> Result<Self> {
        if second.support().0 < 0.0 || second.cdf(0.0) > 0.0 {
            return Err(Error::Invalid(
                "a ratio needs a denominator that is always positive".into(),
            ));
        }
        let unresolved = |term: &dyn Univariate| term.cdf(sliver(0.0)) - term.cdf(-sliver(0.0));
        if unresolved(first).max(unresolved(second)) > MOST_UNRESOLVED {
            return Err(Error::Invalid(
                "a term of the ratio is too often too near 0 for floats".into(),
            ));
        }
        let ratio = Self::without_moments(Operation::Divide, first, second)?;
        // With P(second < x) ∝ x^index near 0, its reciprocal has the moments below the index.
        let (near, nearer) = (second.quantile(1e-20), second.quantile(1e-30));
        let index = 1e10_f64.ln() / (near / nearer).ln() - 1e-6;
        let expect = |f: &dyn Fn(f64) -> f64| {
            ratio.second_mesh.expectation(second, f, std::iter::empty(), TOLERANCE)
        };
        let reciprocal = (index > 1.0).then(|| expect(&f64::recip));
        let spread =
            reciprocal.filter(|_| index > 2.0).map(|mean| expect(&|y| (y.recip() - mean).powi(2)));
        let variance = || {
            Some(
                first.variance()? * (spread? + reciprocal?.powi(2))
                    + first.mean()?.powi(2) * spread?,
            )
        };
        Ok(Self {
            mean: first.mean().zip(reciprocal).map(|(a, b)| a * b),
            variance: variance(),
            ..ratio
        })
    }

    fn without_moments(
        operation: Operation,
        first: &'a dyn Univariate,
        second: &'a dyn Univariate,
    ) -> Result<Self> {
        if first.is_discrete() || !first.atoms().is_empty() {
            return Err(Error::Invalid(
                "a difference or ratio needs a first term with a density".into(),
            ));
        }
        let (first_mesh, second_mesh) = (Mesh::new(&[first])?, Mesh::new(&[second])?);
        Ok(Self { operation, first, second, first_mesh, second_mesh, mean: None, variance: None })
    }

    /// The relative error to ask at `x`. Where two poles nearly meet away from 0, the integrand is a
    /// staircase of floats, and no splitting would make it smoother.
    fn tolerance(&self, x: f64) -> f64 {
        let coarseness = |(first, second): (f64, f64)| {
            let gap = (x - self.operation.apply(first, second)).abs();
            16.0 * f64::EPSILON * first.abs().max(second.abs()) / gap
        };
        let pairs = poles(self.first).flat_map(|a| poles(self.second).map(move |b| (a, b)));
        pairs.map(coarseness).fold(TOLERANCE, f64::max).min(LOOSEST_TOLERANCE)
    }

    /// Whether a difference at `x` must be averaged over the first quantity. Otherwise that one's
    /// pole would fall at −`x`, where floats are too coarse to find its probability.
    fn is_reversed(&self, x: f64) -> bool {
        self.operation == Operation::Subtract
            && x < 0.0
            && self.first_mesh.has_pole_at_zero()
            && !self.second.is_discrete()
            && self.second.atoms().is_empty()
    }

    /// The mean, over the first quantity, of `f(the second that would give a difference of x)`.
    fn reversed_average(&self, x: f64, f: &dyn Fn(f64) -> f64) -> f64 {
        let moved = self.second_mesh.marks.iter().map(|&(mark, slack)| (mark + x, slack));
        self.first_mesh.expectation(
            self.first,
            &|first| f((first - x).min(f64::MAX)),
            moved,
            self.tolerance(x),
        )
    }

    /// The mean, over the second quantity, of `f(the first that would give x, the second)`.
    fn average(&self, x: f64, f: &dyn Fn(f64, f64) -> f64) -> f64 {
        if x.is_nan() {
            return x;
        }
        let (x, operation) = (x.clamp(f64::MIN, f64::MAX), self.operation);
        let moved = |&(mark, slack): &(f64, f64)| match operation {
            Operation::Subtract => (mark - x, slack),
            Operation::Divide => (mark / x, slack / x.abs()),
        };
        let integrand =
            |second: f64| f(operation.undo(x, second).clamp(f64::MIN, f64::MAX), second);
        self.second_mesh.expectation(
            self.second,
            &integrand,
            self.first_mesh.marks.iter().map(moved),
            self.tolerance(x),
        )
    }
}

/// The ends of the support at which the density is infinite.
fn poles(distribution: &dyn Univariate) -> impl Iterator<Item = f64> {
    let ends = <[f64; 2]>::from(distribution.support());
    ends.into_iter().filter(move |&end| distribution.ln_pdf(end) == f64::INFINITY)
}

impl Univariate for Contrast<'_> {
    fn ln_pdf(&self, x: f64) -> f64 {
        if self.is_reversed(x) {
            return self.reversed_average(x, &|second| self.second.pdf(second)).ln();
        }
        let stretch = |second| if self.operation == Operation::Divide { second } else { 1.0 };
        self.average(x, &|first, second| self.first.pdf(first) * stretch(second)).ln()
    }

    fn cdf(&self, x: f64) -> f64 {
        if self.is_reversed(x) {
            return self.reversed_average(x, &|second| self.second.sf(second)).min(1.0);
        }
        self.average(x, &|first, _| self.first.cdf(first)).clamp(0.0, 1.0)
    }

    fn sf(&self, x: f64) -> f64 {
        if self.is_reversed(x) {
            return self.reversed_average(x, &|second| self.second.cdf(second)).min(1.0);
        }
        self.average(x, &|first, _| self.first.sf(first)).clamp(0.0, 1.0)
    }

    fn mean(&self) -> Option<f64> {
        self.mean
    }

    fn variance(&self) -> Option<f64> {
        self.variance
    }

    fn mode(&self) -> Option<f64> {
        highest_point(self)
    }

    fn turning_points(&self) -> Vec<f64> {
        let opposed =
            |p: f64| self.operation.apply(self.first.quantile(p), self.second.upper_quantile(p));
        let mut grid: Vec<f64> =
            (-12..=12).map(|step| opposed(normal_cdf(f64::from(step) / 3.0))).collect();
        let others = self.second.turning_points();
        for first in self.first.turning_points() {
            grid.extend(others.iter().map(|second| self.operation.apply(first, *second)));
        }
        find_turning_points(self, grid)
    }

    fn support(&self) -> (f64, f64) {
        let ((least, most), (lower, upper)) = (self.first.support(), self.second.support());
        let results = |first| [lower, upper].map(|second| self.operation.apply(first, second));
        let ([a, b], [c, d]) = (results(least), results(most));
        (a.min(b), c.max(d))
    }

    fn draw(&self, rng: &mut dyn Rng) -> f64 {
        self.operation.apply(self.first.draw(rng), self.second.draw(rng))
    }
}
