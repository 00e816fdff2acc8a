//! Mixtures of conjugate priors, which are conjugate too.

use std::fmt::{self, Display, Formatter};

use bda_core::distribution::Mixture;
use bda_core::log_space::{LnSum, ln_sum_exp};
use bda_core::{Family, Rows, Univariate};
use rand::Rng;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::display::Short;
use crate::{Conjugate, Error, Marginals, Result, StatisticOf};

/// One of several priors, chosen by weight. The data update each, and shift the weights towards
/// those that predicted them.
///
/// ```
/// use bda_conjugate::{BinomialPrior, Conjugate, MixturePrior};
///
/// let (confident, vague) = (BinomialPrior::new(20.0, 20.0)?, BinomialPrior::new(1.0, 1.0)?);
/// let posterior = MixturePrior::new([(0.8, confident), (0.2, vague)])?.observe_row(&[18.0, 20.0])?;
/// assert!(posterior.weights()[1] > 0.89);
/// # Ok::<(), bda_conjugate::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct MixturePrior<P> {
    /// In logs, so that a component far behind can still come back.
    ln_weights: Vec<f64>,
    components: Vec<P>,
}

impl<P: Conjugate> MixturePrior<P> {
    /// The mixture of these components, each after its weight.
    ///
    /// # Errors
    /// Unless the weights sum to 1, and the components are proper and for one family. An improper
    /// one has no evidence, so its weight would mean nothing.
    pub fn new(components: impl IntoIterator<Item = (f64, P)>) -> Result<Self> {
        let (weights, components): (Vec<f64>, Vec<P>) = components.into_iter().unzip();
        bda_core::require::simplex("weights", &weights)?;
        components.iter().try_for_each(P::require_proper)?;
        let size = |each: &P| values_of(&each.family()).len();
        if let Some(other) = components.iter().find(|each| size(each) != size(&components[0])) {
            return Err(Error::Invalid(format!("{other} differs in size from {}", components[0])));
        }
        Ok(Self::normalized(weights.iter().map(|weight| weight.ln()).collect(), components))
    }

    /// The probability of each component.
    pub fn weights(&self) -> Vec<f64> {
        self.ln_weights.iter().map(|ln| ln.exp()).collect()
    }

    /// The components.
    pub fn components(&self) -> &[P] {
        &self.components
    }

    /// The mixture of what `of` makes of each component, such as its predictive.
    ///
    /// # Errors
    /// Any that `of` returns.
    pub fn mix<D>(&self, of: impl FnMut(&P) -> Result<D>) -> Result<Mixture<D>> {
        let parts = self.components.iter().map(of).collect::<Result<_>>()?;
        Ok(Mixture::from_ln_weights(self.ln_weights.clone(), parts)?)
    }

    fn normalized(mut ln_weights: Vec<f64>, components: Vec<P>) -> Self {
        let total = ln_sum_exp(&ln_weights);
        ln_weights.iter_mut().for_each(|weight| *weight -= total);
        Self { ln_weights, components }
    }

    /// Each component's log-weight plus `ln_factor` of it.
    fn weighted(&self, ln_factor: impl Fn(&P) -> Result<f64>) -> Result<Vec<f64>> {
        self.ln_weights
            .iter()
            .zip(&self.components)
            .map(|(weight, each)| Ok(weight + ln_factor(each)?))
            .collect()
    }
}

fn values_of(member: &impl Family) -> Vec<f64> {
    member.parameters().into_iter().flat_map(|parameter| parameter.values).collect()
}

impl<P: Conjugate> Conjugate for MixturePrior<P> {
    type Family = P::Family;

    const NEEDS_WHOLE_ROWS: bool = P::NEEDS_WHOLE_ROWS;

    fn family(&self) -> P::Family {
        self.components[0].family()
    }

    fn posterior(&self, statistic: &StatisticOf<P>) -> Self {
        // Evidence fails only where a component's totals overflow, which `require_proper` reports.
        let ln_weights = self.weighted(|each| each.ln_statistic_evidence(statistic));
        let components = self.components.iter().map(|each| each.posterior(statistic)).collect();
        Self::normalized(
            ln_weights.unwrap_or_else(|_| vec![f64::NAN; self.ln_weights.len()]),
            components,
        )
    }

    fn require_proper(&self) -> Result<()> {
        self.components.iter().try_for_each(P::require_proper)?;
        Ok(bda_core::require::simplex("weights", &self.weights())?)
    }

    fn ln_statistic_evidence(&self, statistic: &StatisticOf<P>) -> Result<f64> {
        Ok(ln_sum_exp(&self.weighted(|each| each.ln_statistic_evidence(statistic))?))
    }

    fn ln_evidence<'a>(&self, rows: impl Into<Rows<'a>>) -> Result<f64> {
        let rows = rows.into();
        Ok(ln_sum_exp(&self.weighted(|each| each.ln_evidence(rows))?))
    }

    fn ln_pdf(&self, member: &P::Family) -> f64 {
        self.weighted(|each| Ok(each.ln_pdf(member))).map_or(f64::NAN, |terms| ln_sum_exp(&terms))
    }

    /// Found by search, and so only for a family with one parameter.
    fn mode(&self) -> Result<P::Family> {
        let [Some(marginal)] = &self.marginals()?[..] else {
            return Err(Error::Invalid(
                "a mixture over several parameters has no closed-form mode".into(),
            ));
        };
        let family = self.family();
        let peaks = marginal
            .turning_points()
            .into_iter()
            .filter_map(|at| family.with_parameters(&[at]).ok());
        let modes: Vec<_> = self.components.iter().map(P::mode).collect::<Result<_>>()?;
        let best = peaks.chain(modes).max_by(|a, b| self.ln_pdf(a).total_cmp(&self.ln_pdf(b)));
        Ok(best.unwrap_or(family))
    }

    fn mean(&self) -> Result<P::Family> {
        let means = self.mix(|each| Ok(values_of(&each.mean()?)))?;
        let weighted = || means.weights().iter().zip(means.components());
        let average =
            |index: usize| weighted().map(|(weight, values)| weight * values[index]).sum();
        let values: Vec<f64> = (0..means.components()[0].len()).map(average).collect();
        Ok(self.family().with_parameters(&values)?)
    }

    fn draw(&self, rng: &mut dyn Rng) -> Result<P::Family> {
        let places =
            Mixture::from_ln_weights(self.ln_weights.clone(), self.components.iter().collect())?;
        places.choose(rng).draw(rng)
    }

    fn predictive_of(&self, response: usize, row: &[f64]) -> Result<Box<dyn Univariate>> {
        Ok(Box::new(self.mix(|each| each.predictive_of(response, row))?))
    }

    fn predict_and_update(beliefs: &mut [Self], row: &[f64], ln_predictives: &mut [f64]) {
        // All the components step together, through their own vectorised kernel.
        let mut all = Vec::new();
        beliefs.iter_mut().for_each(|belief| all.append(&mut belief.components));
        let mut ln_densities = vec![0.0; all.len()];
        P::predict_and_update(&mut all, row, &mut ln_densities);
        let mut stepped = all.into_iter().zip(ln_densities);
        for (belief, out) in beliefs.iter_mut().zip(ln_predictives) {
            for (weight, (component, ln_density)) in belief.ln_weights.iter_mut().zip(&mut stepped)
            {
                *weight += ln_density;
                belief.components.push(component);
            }
            *out = belief.ln_weights.iter().copied().collect::<LnSum>().value();
            belief.ln_weights.iter_mut().for_each(|weight| *weight -= *out);
        }
    }

    fn marginals(&self) -> Result<Marginals> {
        let mut parts: Vec<Marginals> =
            self.components.iter().map(P::marginals).collect::<Result<_>>()?;
        let mut mixed = Marginals::new();
        for index in 0..parts[0].len() {
            let entry: Option<Vec<_>> = parts.iter_mut().map(|part| part[index].take()).collect();
            mixed.push(match entry {
                Some(entry) => {
                    Some(Box::new(Mixture::from_ln_weights(self.ln_weights.clone(), entry)?))
                }
                None => None,
            });
        }
        Ok(mixed)
    }
}

impl<P: Conjugate> Display for MixturePrior<P> {
    fn fmt(&self, to: &mut Formatter) -> fmt::Result {
        for (index, (weight, each)) in self.weights().into_iter().zip(&self.components).enumerate()
        {
            write!(to, "{}{}*{each}", if index == 0 { "" } else { "+" }, Short(weight))?;
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Name {
    Mixture,
}

#[derive(Serialize, Deserialize)]
struct Fields<C> {
    family: Name,
    weights: Vec<f64>,
    components: C,
}

impl<P: Conjugate + Serialize> Serialize for MixturePrior<P> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Fields { family: Name::Mixture, weights: self.weights(), components: &self.components }
            .serialize(to)
    }
}

impl<'de, P: Conjugate + Deserialize<'de>> Deserialize<'de> for MixturePrior<P> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Fields::<Vec<P>> { weights, components, .. } = Fields::deserialize(from)?;
        if weights.len() != components.len() {
            return Err(de::Error::custom("there must be one weight for each component"));
        }
        Self::new(weights.into_iter().zip(components)).map_err(de::Error::custom)
    }
}
