//! The conjugate prior of any exponential family.

use std::fmt::Debug;

use bda_core::distribution::{Categorical, Numerical};
use bda_core::{Statistic, require};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::DensityPrior;
use crate::{Error, Result};

/// A family p(y | θ) = f(y) g(θ) exp(φ(θ)ᵀu(y)), where u has `N` entries.
///
/// Writing it down gives it a [`NaturalPrior`].
///
/// ```
/// use bda_conjugate::{ExponentialFamily, NaturalPrior};
/// use bda_core::Univariate;
///
/// /// Rayleigh wind speeds: p(y | θ) = y θ exp(−θ y² / 2).
/// #[derive(Clone)]
/// struct Rayleigh;
///
/// impl ExponentialFamily<1> for Rayleigh {
///     type Observation = f64;
///     fn domain(&self) -> Vec<(f64, f64)> { vec![(0.0, f64::INFINITY)] }
///     fn sufficient(&self, y: f64) -> [f64; 1] { [y * y / 2.0] }
///     fn natural(&self, theta: &[f64]) -> [f64; 1] { [-theta[0]] }
///     fn ln_data_factor(&self, y: f64) -> f64 { y.ln() }
///     fn ln_parameter_factor(&self, theta: &[f64]) -> f64 { theta[0].ln() }
/// }
///
/// let posterior = NaturalPrior::new(Rayleigh, 0.0, [1.0])?.observe([2.0, 4.0])?;
/// assert!((posterior.distribution()?.mean().unwrap() - 3.0 / 11.0).abs() < 1e-10);
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
pub trait ExponentialFamily<const N: usize>: Clone + Send + Sync + 'static {
    /// What y is.
    type Observation: Copy + Debug;

    /// The least and greatest value of each entry of θ. They may be infinite.
    fn domain(&self) -> Vec<(f64, f64)>;

    /// u(y).
    fn sufficient(&self, y: Self::Observation) -> [f64; N];

    /// φ(θ).
    fn natural(&self, theta: &[f64]) -> [f64; N];

    /// ln f(y), which is −∞ for a y that the family cannot produce.
    fn ln_data_factor(&self, y: Self::Observation) -> f64;

    /// ln g(θ).
    fn ln_parameter_factor(&self, theta: &[f64]) -> f64;

    /// ln ∫ g(θ)^count exp(φ(θ)ᵀsums) dθ, which is ∞ where it diverges. With one parameter it can
    /// be left to quadrature.
    fn ln_normalizer(&self, _totals: &NaturalTotals<N>) -> Option<f64> {
        None
    }
}

/// The number of some observations and their Σ u(y), each with its weight.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NaturalTotals<const N: usize> {
    /// Σ w.
    pub count: f64,
    /// Σ w u(y).
    pub sums: [f64; N],
}

impl<const N: usize> Statistic for NaturalTotals<N> {
    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.sums.merge(&other.sums);
    }
}

/// The prior p(θ) ∝ g(θ)^η exp(φ(θ)ᵀν), whose posterior has η + n and ν + Σ u(y).
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NaturalPrior<F, const N: usize> {
    family: F,
    totals: NaturalTotals<N>,
}

impl<F: ExponentialFamily<N>, const N: usize> NaturalPrior<F, N> {
    /// The prior worth η = `count` observations whose u(y) add up to ν = `sums`. It may be improper.
    ///
    /// # Errors
    /// Unless they are finite.
    pub fn new(family: F, count: f64, sums: [f64; N]) -> Result<Self> {
        sums.iter().try_for_each(|&sum| require::finite("a sum", sum).map(drop))?;
        Ok(Self { family, totals: NaturalTotals { count: require::finite("count", count)?, sums } })
    }

    /// η and ν.
    pub fn totals(&self) -> NaturalTotals<N> {
        self.totals
    }

    /// The statistic of observations that each come with a weight.
    ///
    /// # Errors
    /// If the family cannot produce one, or a weight is not finite and 0 or more.
    pub fn statistic(
        &self,
        weighted: impl IntoIterator<Item = (F::Observation, f64)>,
    ) -> Result<NaturalTotals<N>> {
        let mut totals = NaturalTotals { count: 0.0, sums: [0.0; N] };
        for (index, (y, weight)) in weighted.into_iter().enumerate() {
            let (count, own) =
                (require::non_negative("a weight", weight)?, self.family.sufficient(y));
            if !(self.family.ln_data_factor(y).is_finite() && own.iter().all(|u| u.is_finite())) {
                return Err(Error::Invalid(format!(
                    "observation {index} is {y:?}, which the family cannot produce"
                )));
            }
            totals.merge(&NaturalTotals { count, sums: own.map(|u| u * count) });
        }
        Ok(totals)
    }

    /// The posterior, given the observations that `statistic` summarises.
    #[must_use]
    pub fn posterior(&self, statistic: &NaturalTotals<N>) -> Self {
        let mut posterior = self.clone();
        posterior.totals.merge(statistic);
        posterior
    }

    /// The posterior, given `observations`.
    ///
    /// # Errors
    /// If the family cannot produce one.
    pub fn observe(&self, observations: impl IntoIterator<Item = F::Observation>) -> Result<Self> {
        Ok(self.posterior(&self.statistic(observations.into_iter().map(|y| (y, 1.0)))?))
    }

    /// The log of the unnormalised density at θ.
    #[doc(hidden)]
    pub fn ln_kernel(&self, theta: &[f64]) -> f64 {
        // A factor to the power 0 is 1, even where it is 0 or infinite itself.
        let power = |(ln_factor, exponent): (f64, f64)| {
            if exponent == 0.0 { 0.0 } else { exponent * ln_factor }
        };
        let natural = self.family.natural(theta).into_iter().zip(self.totals.sums);
        natural
            .chain([(self.family.ln_parameter_factor(theta), self.totals.count)])
            .map(power)
            .sum()
    }

    /// The log of that density's integral: the family's own, or else by quadrature.
    ///
    /// # Errors
    /// If the prior is improper, or has several parameters and no normaliser.
    pub fn ln_normalizer(&self) -> Result<f64> {
        match self.family.ln_normalizer(&self.totals) {
            Some(ln) if ln.is_finite() => Ok(ln),
            Some(_) => Err(Error::improper(
                &format_args!("the prior with {:?}", self.totals),
                "its integral is infinite",
            )),
            None => Ok(self.distribution()?.ln_normalizer()),
        }
    }

    /// ln p(observations). From a posterior, it is the log predictive of new ones.
    ///
    /// # Errors
    /// As [`ln_normalizer`](Self::ln_normalizer) and [`observe`](Self::observe).
    pub fn ln_evidence(&self, observations: &[F::Observation]) -> Result<f64> {
        let (before, after) = (self.ln_normalizer()?, self.observe(observations.iter().copied())?);
        let data: f64 = observations.iter().map(|&y| self.family.ln_data_factor(y)).sum();
        Ok(after.ln_normalizer()? - before + data)
    }

    /// The distribution of the one parameter, by quadrature.
    ///
    /// # Errors
    /// If it is improper, or there are several.
    pub fn distribution(&self) -> Result<Numerical> {
        let [(lower, upper)] = self.family.domain()[..] else {
            return Err(Error::Invalid("quadrature needs a family with one parameter".into()));
        };
        let prior = self.clone();
        DensityPrior::new(move |theta| prior.ln_kernel(&[theta]), lower, upper).distribution()
    }
}

impl<F: ExponentialFamily<N, Observation = f64>, const N: usize> NaturalPrior<F, N> {
    /// The distribution of a new observation, which has a density from `lower` to `upper`.
    ///
    /// # Errors
    /// As [`ln_normalizer`](Self::ln_normalizer).
    pub fn predictive_density(&self, lower: f64, upper: f64) -> Result<Numerical> {
        Ok(Numerical::new(self.ln_predictive()?, lower, upper)?)
    }

    /// The distribution of a new observation, which is a count up to `most`.
    ///
    /// # Errors
    /// As [`ln_normalizer`](Self::ln_normalizer), or if greater counts have a probability above 1e-6.
    pub fn predictive_counts(&self, most: u32) -> Result<Categorical> {
        let probabilities = (0..=most).map(f64::from).map(self.ln_predictive()?).map(f64::exp);
        Ok(Categorical::new(probabilities.collect::<Vec<_>>())?)
    }

    fn ln_predictive(&self) -> Result<impl Fn(f64) -> f64 + Send + Sync + use<F, N>> {
        let (prior, before) = (self.clone(), self.ln_normalizer()?);
        Ok(move |y| match prior.observe([y]).and_then(|after| after.ln_normalizer()) {
            Ok(after) => after - before + prior.family.ln_data_factor(y),
            Err(_) => f64::NEG_INFINITY,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Fields<F> {
    family: F,
    count: f64,
    sums: Vec<f64>,
}

impl<F: Serialize, const N: usize> Serialize for NaturalPrior<F, N> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let NaturalTotals { count, sums } = self.totals;
        Fields { family: &self.family, count, sums: sums.to_vec() }.serialize(to)
    }
}

impl<'de, F, const N: usize> Deserialize<'de> for NaturalPrior<F, N>
where
    F: ExponentialFamily<N> + Deserialize<'de>,
{
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Fields { family, count, sums } = Fields::deserialize(from)?;
        let sums = bda_core::family::exactly(&sums).map_err(de::Error::custom)?;
        Self::new(family, count, sums).map_err(de::Error::custom)
    }
}
