//! A Dirichlet prior that learns from plain counts.

use std::fmt::{self, Display, Formatter};

use bda_core::distribution::{Beta, Dirichlet, PointMass};
use bda_core::special::{digamma, ln_rising};
use bda_core::{Univariate, require};
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use crate::display::List;
use crate::stored::stored_as;
use crate::{Error, Result};

/// How near to 0 a mode takes a probability whose density is unbounded there.
pub(crate) const EDGE: f64 = f64::EPSILON;

/// A distribution of probabilities that sum to 1, such as a row of a transition matrix.
///
/// An outcome whose shape is 0 is impossible: its probability is 0 in the mean, the mode and every
/// draw, whatever is counted. So this prior is always proper. For rows of data, see
/// [`CategoricalPrior`](crate::CategoricalPrior).
///
/// ```
/// use bda_conjugate::DirichletPrior;
///
/// let stay_or_advance = DirichletPrior::new([1.0, 1.0, 0.0])?;
/// assert_eq!(stay_or_advance.posterior(&[5.0, 1.0, 0.0]).mean(), [0.75, 0.25, 0.0]);
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
///
/// # Panics
/// Each method that takes a slice panics unless it has one value per outcome.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct DirichletPrior {
    alpha: Vec<f64>,
}

stored_as! {
    /// The serialised form of every Dirichlet prior.
    pub(crate) Dirichlet { alpha: Vec<f64> }
}

impl DirichletPrior {
    /// The prior with these shapes.
    ///
    /// # Errors
    /// Unless they are 0 or more, with a sum that is positive and finite.
    pub fn new(alpha: impl Into<Vec<f64>>) -> Result<Self> {
        let alpha = alpha.into();
        require_shapes(&alpha)?;
        require::positive("the sum of alpha", alpha.iter().sum())?;
        Ok(Self { alpha })
    }

    /// The prior that gives each of `outcomes` the shape `alpha`.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn symmetric(outcomes: usize, alpha: f64) -> Result<Self> {
        Self::new(vec![alpha; outcomes])
    }

    /// The shapes.
    pub fn alpha(&self) -> &[f64] {
        &self.alpha
    }

    /// The posterior, given `counts` that are finite and 0 or more. They need not be whole.
    #[must_use]
    pub fn posterior(&self, counts: &[f64]) -> Self {
        let add = |(shape, count)| if shape > 0.0 { shape + count } else { 0.0 };
        Self { alpha: self.beside(counts).map(add).collect() }
    }

    /// The log-probability of one sequence of outcomes that has these `counts`.
    pub fn ln_evidence(&self, counts: &[f64]) -> f64 {
        let term =
            |(shape, count)| if shape > 0.0 { ln_rising(shape, count) } else { f64::NEG_INFINITY };
        let terms: f64 = self.beside(counts).filter(|&(_, count)| count > 0.0).map(term).sum();
        terms - ln_rising(self.total(), counts.iter().sum())
    }

    /// The log-density over the possible outcomes. Under a shape below 1, a probability counts as
    /// no less than the 2⁻⁵² at which [`mode`](Self::mode) stops, so the result is never +∞.
    pub fn ln_pdf(&self, probabilities: &[f64]) -> f64 {
        let possible = self.beside(probabilities).filter(|&(shape, _)| shape > 0.0);
        let capped: Vec<f64> = possible.map(|(shape, p)| capped(shape, p)).collect();
        self.over_possible().map_or(f64::NAN, |dirichlet| dirichlet.ln_pdf(&capped))
    }

    /// The probabilities at which [`ln_pdf`](Self::ln_pdf) is greatest.
    pub fn mode(&self) -> Vec<f64> {
        let largest = self.alpha.iter().copied().fold(0.0, f64::max);
        let first_largest = self.alpha.iter().position(|&shape| shape == largest);
        // With no shape above 1 the density is flat along an edge, or highest in a corner.
        let weight = |(index, &shape): (usize, &f64)| match largest {
            1.0 => f64::from(shape == 1.0),
            ..1.0 => f64::from(Some(index) == first_largest),
            _ => (shape - 1.0).max(0.0),
        };
        let weights: Vec<f64> = self.alpha.iter().enumerate().map(weight).collect();
        let total: f64 = weights.iter().sum();
        let probability =
            |(shape, weight)| if shape > 0.0 { capped(shape, weight / total) } else { 0.0 };
        self.beside(&weights).map(probability).collect()
    }

    /// The mean, which is also the predictive of the next outcome.
    pub fn mean(&self) -> Vec<f64> {
        let total = self.total();
        self.alpha.iter().map(|shape| shape / total).collect()
    }

    /// Random probabilities. That of a possible outcome never rounds to 0.
    pub fn draw(&self, rng: &mut dyn Rng) -> Vec<f64> {
        let drawn = self.over_possible().map(|dirichlet| rng.sample(dirichlet));
        let mut drawn = drawn.into_iter().flatten().map(|p| p.max(f64::MIN_POSITIVE));
        let next = |&shape: &f64| (shape > 0.0).then(|| drawn.next()).flatten().unwrap_or(0.0);
        self.alpha.iter().map(next).collect()
    }

    /// E ln p of each outcome: −∞ if it is impossible. Their exponentials sum to less than 1.
    #[doc(hidden)]
    pub fn expected_ln_probabilities(&self) -> Vec<f64> {
        let whole = digamma(self.total());
        let expected =
            |&shape: &f64| if shape > 0.0 { digamma(shape) - whole } else { f64::NEG_INFINITY };
        self.alpha.iter().map(expected).collect()
    }

    /// KL(`self` ‖ `prior`), which is ∞ unless the same outcomes are impossible in both.
    #[doc(hidden)]
    pub fn kl_divergence(&self, prior: &Self) -> f64 {
        let terms = self.beside(&prior.alpha).map(|shapes| match shapes {
            (0.0, 0.0) => 0.0,
            (0.0, _) | (_, 0.0) => f64::INFINITY,
            (shape, before) => shape_divergence(shape, before),
        });
        terms.sum::<f64>() - shape_divergence(self.total(), prior.total())
    }

    /// The distribution of each probability.
    pub fn marginals(&self) -> Vec<Box<dyn Univariate>> {
        let marginal = |(own, rest): (f64, f64)| -> Option<Box<dyn Univariate>> {
            Some(match Beta::new(own, rest) {
                Ok(beta) => Box::new(beta),
                Err(_) => Box::new(PointMass::new(f64::from(own > 0.0)).ok()?),
            })
        };
        self.beside(&sums_of_others(&self.alpha)).filter_map(marginal).collect()
    }

    fn total(&self) -> f64 {
        self.alpha.iter().sum()
    }

    fn beside<'a>(&'a self, values: &'a [f64]) -> impl Iterator<Item = (f64, f64)> + 'a {
        assert_eq!(values.len(), self.alpha.len(), "there must be one value per outcome");
        self.alpha.iter().copied().zip(values.iter().copied())
    }

    fn over_possible(&self) -> bda_core::Result<Dirichlet> {
        Dirichlet::new(self.alpha.iter().copied().filter(|&shape| shape > 0.0).collect::<Vec<_>>())
    }
}

pub(crate) fn require_shapes(alpha: &[f64]) -> Result<()> {
    alpha.iter().try_for_each(|&shape| require::non_negative("alpha", shape).map(drop))?;
    Ok(())
}

/// `probability`, kept off the boundary if `shape` makes the density unbounded there.
pub(crate) fn capped(shape: f64, probability: f64) -> f64 {
    if shape < 1.0 { probability.max(EDGE) } else { probability }
}

/// KL(gamma(`shape`, 1) ‖ gamma(`before`, 1)).
pub(crate) fn shape_divergence(shape: f64, before: f64) -> f64 {
    let gain = shape - before;
    gain * digamma(shape) - ln_rising(shape.min(before), gain.abs()) * gain.signum()
}

/// For each value, the sum of all the others. A subtraction would lose it beside a dominant value.
fn sums_of_others(values: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; values.len()];
    let (mut before, mut after) = (0.0, 0.0);
    for (forward, backward) in (0..values.len()).zip((0..values.len()).rev()) {
        sums[forward] += before;
        sums[backward] += after;
        before += values[forward];
        after += values[backward];
    }
    sums
}

/// Writes `dirichlet(1)` for equal shapes, and otherwise lists them.
pub(crate) fn display(alpha: &[f64], to: &mut Formatter) -> fmt::Result {
    let all_equal = alpha.windows(2).all(|pair| pair[0] == pair[1]);
    write!(to, "dirichlet({})", List(if all_equal { &alpha[..1] } else { alpha }))
}

impl Display for DirichletPrior {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        display(&self.alpha, to)
    }
}

impl From<DirichletPrior> for Fields {
    fn from(prior: DirichletPrior) -> Self {
        Self { family: Name::Dirichlet, alpha: prior.alpha }
    }
}

impl TryFrom<Fields> for DirichletPrior {
    type Error = Error;

    fn try_from(Fields { alpha, .. }: Fields) -> Result<Self> {
        Self::new(alpha)
    }
}
