//! Any prior over a finite set, where the evidence is a sum.

use bda_core::distribution::{Categorical, Finite, Mixture};
use bda_core::log_space::ln_sum_exp;
use bda_core::require;
use rand::{Rng, RngExt};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, Result};

/// A prior or posterior over a finite set of values, which may be numbers or any hypotheses.
///
/// ```
/// use bda_conjugate::FinitePrior;
///
/// // A carrier's son is unaffected with probability one half, and she has two who are.
/// let mother = FinitePrior::uniform(["carrier", "not a carrier"])?;
/// let posterior = mother.update(|&state| if state == "carrier" { 0.25f64.ln() } else { 0.0 })?;
/// assert!((posterior.probability(|&state| state == "carrier") - 0.2).abs() < 1e-15);
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct FinitePrior<T> {
    values: Vec<T>,
    /// In logs, so that a value far behind can still come back.
    ln_probabilities: Vec<f64>,
}

impl<T: Clone> FinitePrior<T> {
    /// The prior that gives each value a probability in proportion to its weight.
    ///
    /// # Errors
    /// Unless the weights are finite and 0 or more, and one is positive.
    pub fn new(weighted: impl IntoIterator<Item = (T, f64)>) -> Result<Self> {
        let (values, weights): (Vec<T>, Vec<f64>) = weighted.into_iter().unzip();
        let ln_weight = |weight| Ok(require::non_negative("a weight", weight)?.ln());
        Self::normalized(values, weights.into_iter().map(ln_weight).collect::<Result<_>>()?)
    }

    /// The prior under which these values are equally probable.
    ///
    /// # Errors
    /// If there are none.
    pub fn uniform(values: impl IntoIterator<Item = T>) -> Result<Self> {
        Self::new(values.into_iter().map(|value| (value, 1.0)))
    }

    /// The posterior, given data with this log-likelihood.
    ///
    /// # Errors
    /// If the data are impossible under every value, or a log-likelihood is NaN or +∞.
    pub fn update(&self, ln_likelihood: impl Fn(&T) -> f64) -> Result<Self> {
        Self::normalized(self.values.clone(), self.ln_joint(ln_likelihood)?)
    }

    /// ln p(data), for data with this log-likelihood. From a posterior, it is the log predictive.
    ///
    /// # Errors
    /// If a log-likelihood is NaN or +∞.
    pub fn ln_evidence(&self, ln_likelihood: impl Fn(&T) -> f64) -> Result<f64> {
        Ok(ln_sum_exp(&self.ln_joint(ln_likelihood)?))
    }

    /// Each value, with its probability.
    pub fn iter(&self) -> impl Iterator<Item = (&T, f64)> {
        self.values.iter().zip(self.ln_probabilities.iter().map(|ln| ln.exp()))
    }

    /// The probability that the value passes `test`.
    pub fn probability(&self, test: impl Fn(&T) -> bool) -> f64 {
        self.iter().filter(|(value, _)| test(value)).fold(0.0, |sum, (_, p)| sum + p).min(1.0)
    }

    /// The most probable value.
    pub fn mode(&self) -> &T {
        let height = |index: &usize| self.ln_probabilities[*index];
        &self.values[(0..self.values.len())
            .rev()
            .max_by(|a, b| height(a).total_cmp(&height(b)))
            .unwrap_or(0)]
    }

    /// A random value.
    pub fn draw(&self, rng: &mut dyn Rng) -> &T {
        let weights: Vec<f64> = self.iter().map(|(_, probability)| probability).collect();
        &self.values[rng.sample(Categorical::from_weights(&weights).expect("the weights sum to 1"))]
    }

    /// The distribution of a new value, which has the distribution `given` this one.
    ///
    /// # Errors
    /// Any that `given` returns.
    pub fn predictive<D>(&self, given: impl Fn(&T) -> bda_core::Result<D>) -> Result<Mixture<D>> {
        let components = self.values.iter().map(given).collect::<bda_core::Result<_>>()?;
        Ok(Mixture::from_ln_weights(self.ln_probabilities.clone(), components)?)
    }

    fn ln_joint(&self, ln_likelihood: impl Fn(&T) -> f64) -> Result<Vec<f64>> {
        let joint = |(value, ln_prior): (&T, &f64)| {
            let ln = ln_likelihood(value);
            Ok(ln_prior
                + require::that(ln < f64::INFINITY, "a log-likelihood", ln, "a number below ∞")?)
        };
        self.values.iter().zip(&self.ln_probabilities).map(joint).collect()
    }

    fn normalized(values: Vec<T>, mut ln_probabilities: Vec<f64>) -> Result<Self> {
        let total = ln_sum_exp(&ln_probabilities);
        if !total.is_finite() {
            return Err(Error::Invalid("no value has a probability above 0".into()));
        }
        ln_probabilities.iter_mut().for_each(|ln| *ln -= total);
        Ok(Self { values, ln_probabilities })
    }
}

impl FinitePrior<f64> {
    /// The distribution of the number itself, for its moments and intervals.
    ///
    /// # Errors
    /// If a value is not finite.
    pub fn distribution(&self) -> Result<Finite> {
        Ok(Finite::new(Vec::from_iter(
            self.iter().map(|(&value, probability)| (value, probability)),
        ))?)
    }
}

/// A list of pairs: each value and its probability.
impl<T: Clone + Serialize> Serialize for FinitePrior<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.iter())
    }
}

impl<'de, T: Clone + Deserialize<'de>> Deserialize<'de> for FinitePrior<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::new(Vec::<(T, f64)>::deserialize(from)?).map_err(de::Error::custom)
    }
}
