//! Hierarchical models: groups whose parameters are drawn from one population.
//!
//! The population's centre and spread are integrated out, so each group's posterior carries their
//! uncertainty. Plugging in estimates of them would give far too narrow intervals on alike groups.
//!
//! ```
//! use bda_conjugate::hierarchy::Hierarchy;
//!
//! // The eight schools of BDA3, section 5.5.
//! let effects = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
//! let standard_errors = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
//! let schools = Hierarchy::normal(&effects, &standard_errors)?;
//! assert!((schools.summaries(0.95)?[0].median - 10.24).abs() < 0.01);
//! # Ok::<(), bda_conjugate::Error>(())
//! ```

mod binomial;
mod family;
mod grid;
mod merge;
mod model;
mod negative_binomial;
mod normal;
mod poisson;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use bda_core::distribution::{Mixture, Normal};
use bda_core::log_space::softmax;
use bda_core::summary::central_interval;
use bda_core::{Summary, Univariate};
use rayon::prelude::*;
use serde::Serialize;

pub use self::family::{GroupFamily, MeanPrior};
use self::grid::Grid;
use self::model::{Group, Model};
pub use self::negative_binomial::NegativeBinomialPosterior;
use self::normal::Means;
use crate::tabulated::{LogTabulated, Tabulated, walk};
use crate::{Error, Result};

/// The most groups that a [`Hierarchy`] takes.
pub const MOST_GROUPS: usize = 1_000_000;
/// With more degrees of freedom, taking the sd within groups as known moves no probability by 2e-5.
const ALL_BUT_KNOWN: f64 = 10_000.0;

/// The joint posterior of some groups and of the population that they come from.
///
/// A group's tail probabilities are right to about 5e-5.
#[derive(Debug, Clone)]
pub struct Hierarchy {
    family: GroupFamily,
    /// The groups with distinct data, each with the number that have those data.
    distinct: Vec<(Group, f64)>,
    /// Where each group is among those.
    places: Vec<usize>,
    /// There is one, unless the sd within groups is unknown.
    layers: Vec<Layer>,
    within_sd: Option<LogTabulated>,
}

/// The posterior of the population at one value of the sd within groups.
#[derive(Debug, Clone)]
struct Layer {
    weight: f64,
    model: Arc<dyn Model>,
    grid: Grid,
}

/// The median and central interval of a quantity that may have no mean.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Quantiles {
    /// The median.
    pub median: f64,
    /// The central interval.
    pub central: [f64; 2],
}

/// What the groups say of their population.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Population {
    /// The mean of the groups' parameters.
    pub mean: Quantiles,
    /// How alike they are: a + b for proportions, or the gamma's shape for rates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concentration: Option<Quantiles>,
    /// Their standard deviation τ, for the normal model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sd: Option<Quantiles>,
    /// The standard deviation within a group, for raw measurements.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within_sd: Option<Quantiles>,
    /// The parameter of a further group, not yet seen.
    pub new_group: Quantiles,
}

impl Hierarchy {
    /// Proportions drawn from beta(a, b), under the hyperprior (a + b)^(−5/2).
    ///
    /// # Errors
    /// For a value that is not a count, more successes than trials, or an improper posterior: some
    /// group needs both a success and a failure.
    pub fn binomial(successes: &[f64], trials: &[f64]) -> Result<Self> {
        Self::fit(GroupFamily::Binomial, GroupFamily::Binomial.rows(successes, trials)?, None)
    }

    /// Rates drawn from a gamma distribution, under a proper hyperprior that has no unit of exposure.
    ///
    /// The rates' coefficient of variation is half-Cauchy, and mean / (mean + r) is uniform, where
    /// r = (all counts + ½) / all exposure.
    ///
    /// # Errors
    /// For a value that is not a count, a count with no exposure, or no exposure at all.
    pub fn poisson(counts: &[f64], exposures: &[f64]) -> Result<Self> {
        Self::fit(GroupFamily::Poisson, GroupFamily::Poisson.rows(counts, exposures)?, None)
    }

    /// Means drawn from normal(μ, τ), under a hyperprior that is flat on (μ, τ).
    ///
    /// # Errors
    /// For a value that is not finite, a standard error that is not positive, or an improper
    /// posterior: there must be three groups or more.
    pub fn normal(estimates: &[f64], standard_errors: &[f64]) -> Result<Self> {
        Self::fit(GroupFamily::Normal, GroupFamily::Normal.rows(estimates, standard_errors)?, None)
    }

    /// Any of the three models, from rows that each name their group: `groups` counts from 0. The
    /// columns are those of the model's own constructor, and a group's rows share one parameter.
    ///
    /// # Errors
    /// As for that constructor, or if a group has no row although a later one has.
    pub fn from_rows(family: GroupFamily, columns: [&[f64]; 2], groups: &[usize]) -> Result<Self> {
        Self::fit(family, family.combined(&family.rows(columns[0], columns[1])?, groups)?, None)
    }

    /// [`from_rows`](Self::from_rows) under a proper `prior`, which suits any data.
    ///
    /// # Errors
    /// For a value that the family cannot produce, or a group that has no row.
    pub fn with_prior(prior: MeanPrior, columns: [&[f64]; 2], groups: &[usize]) -> Result<Self> {
        let family = prior.family();
        Self::fit(
            family,
            family.combined(&family.rows(columns[0], columns[1])?, groups)?,
            Some(prior),
        )
    }

    /// The normal model of raw measurements, which each name their group. They share one unknown sd
    /// within groups, whose prior is 1/σ. The mean has any `prior`, as [`MeanPrior::Normal`].
    ///
    /// # Errors
    /// As [`normal`](Self::normal), or if no group has two values that differ.
    pub fn measurements(values: &[f64], groups: &[usize], prior: Option<Normal>) -> Result<Self> {
        let family = GroupFamily::Normal;
        let mut means = family.combined(&family.rows(values, &vec![1.0; values.len()])?, groups)?;
        let squares: f64 = values
            .iter()
            .zip(groups)
            .map(|(value, group)| (value - means[*group][0]).powi(2))
            .sum();
        let df = (values.len() - means.len()) as f64;
        let pooled_sd = (squares / df).sqrt();
        if !pooled_sd.is_normal() {
            return Err(Error::improper(
                &"the sd within groups",
                "it needs a group with two values that differ",
            ));
        }
        means.iter_mut().for_each(|[_, error]| *error *= pooled_sd);
        let (distinct, places) = tally(require_few(&means)?);
        let pooled = Means::new(&means, prior)?;
        // The density of ln(σ / the pooled sd), from the values' spread about their groups' means.
        let by_spread = |ln_ratio: f64| -df * (ln_ratio + 0.5 * (-2.0 * ln_ratio).exp_m1());
        let layer = |ln_ratio: f64| -> Result<Layer> {
            let model = Arc::new(pooled.inflated(ln_ratio.exp()));
            Ok(Layer { weight: 1.0, grid: Grid::new(&*model, &distinct)?, model })
        };
        let (step, mut layers) = ((0.5 / df).sqrt().min(0.25), vec![layer(0.0)?]);
        let (first, heights) = if df > ALL_BUT_KNOWN {
            walk(0.0, step, [0.0; 2], |at, _| by_spread(at), |height| *height)
        } else {
            let node = |at, _: Option<&_>| {
                let layer = layer(at).ok();
                (
                    by_spread(at) + layer.as_ref().map_or(f64::NAN, |of| of.grid.ranks().ln_mass()),
                    layer,
                )
            };
            let (first, nodes) =
                walk(0.0, step, [0.0; 2], node, |node: &(f64, Option<Layer>)| node.0);
            let (heights, found): (Vec<_>, Vec<_>) = nodes.into_iter().unzip();
            let mut weights = heights.clone();
            softmax(&mut weights);
            layers = found
                .into_iter()
                .flatten()
                .zip(weights)
                .map(|(layer, weight)| Layer { weight, ..layer })
                .collect();
            (first, heights)
        };
        let within_sd = Some(LogTabulated(Tabulated::new(first + pooled_sd.ln(), step, heights)));
        Ok(Self { family, distinct, places, layers, within_sd })
    }

    fn fit(family: GroupFamily, groups: Vec<Group>, prior: Option<MeanPrior>) -> Result<Self> {
        let (distinct, places) = tally(require_few(&groups)?);
        let model = family.model(&groups, prior)?;
        let layers = vec![Layer { weight: 1.0, grid: Grid::new(&*model, &distinct)?, model }];
        Ok(Self { family, distinct, places, layers, within_sd: None })
    }

    /// The posterior of a group with these data, or with none.
    fn posterior(&self, group: Option<Group>) -> Result<Mixture<Box<dyn Univariate>>> {
        let (mut ln_weights, mut components) = (Vec::new(), Vec::new());
        for Layer { weight, model, grid } in &self.layers {
            for (share, member) in grid.posterior(&**model, group) {
                if weight * share > grid::LEAST_WEIGHT {
                    ln_weights.push((weight * share).ln());
                    components.push(model.distribution(member)?);
                }
            }
        }
        Ok(Mixture::from_ln_weights(ln_weights, components)?)
    }

    /// The population's family and its hyperprior, in words.
    pub fn prior(&self) -> String {
        let within = if self.within_sd.is_some() { "; 1/σ for the sd within groups" } else { "" };
        format!("{}{within}", self.layers[0].model)
    }

    /// Each group's estimate from its own data alone, which is NaN if it has none.
    pub fn unpooled(&self) -> Vec<f64> {
        self.places.iter().map(|place| self.family.estimate(self.distinct[*place].0)).collect()
    }

    /// The posterior of one group's parameter.
    ///
    /// # Errors
    /// If there is no such group.
    pub fn group(&self, index: usize) -> Result<Mixture<Box<dyn Univariate>>> {
        let missing =
            || Error::Invalid(format!("there is no group {index} among {}", self.places.len()));
        let place = *self.places.get(index).ok_or_else(missing)?;
        self.posterior(Some(self.distinct[place].0))
    }

    /// The distribution of the parameter of a further group, not yet seen.
    ///
    /// # Errors
    /// If it is out of the range of floating point.
    pub fn new_group(&self) -> Result<Mixture<Box<dyn Univariate>>> {
        self.posterior(None)
    }

    /// The summary of each group's posterior, in order.
    ///
    /// # Errors
    /// Unless `level` is between 0 and 1.
    pub fn summaries(&self, level: f64) -> Result<Vec<Summary>> {
        let summarize = |(group, _): &(Group, f64)| {
            let posterior = self.posterior(Some(*group))?;
            Ok(match posterior.components() {
                [only] => Summary::new(only, level)?,
                _ => Summary::new(&posterior, level)?,
            })
        };
        let summaries: Vec<Summary> =
            self.distinct.par_iter().map(summarize).collect::<Result<_>>()?;
        Ok(self.places.iter().map(|place| summaries[*place].clone()).collect())
    }

    /// The posterior of the population. It gives quantiles, since a + b, for one, has no mean.
    ///
    /// # Errors
    /// Unless `level` is between 0 and 1.
    pub fn population(&self, level: f64) -> Result<Population> {
        let quantiles = |of: &dyn Univariate, scale: &dyn Fn(f64) -> f64| -> Result<Quantiles> {
            let [lower, upper] = central_interval(of, level)?.map(scale);
            Ok(Quantiles {
                median: scale(of.median()),
                central: [lower.min(upper), lower.max(upper)],
            })
        };
        let mixed = |parts: Vec<(f64, &Tabulated)>, scale: &dyn Fn(f64) -> f64| {
            let (weights, tables): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
            quantiles(&Mixture::new(weights, tables)?, scale)
        };
        // The layers share their coordinates.
        let Layer { model, grid, .. } = &self.layers[0];
        let ranks = self.layers.iter().map(|layer| (layer.weight, layer.grid.ranks()));
        let spread = mixed(ranks.collect(), &|rank| model.spread(grid.pooling(rank)))?;
        let locations = self.layers.iter().flat_map(|layer| {
            layer.grid.locations().map(|(share, table)| (layer.weight * share, table))
        });
        Ok(Population {
            mean: mixed(locations.collect(), &|location| model.mean(location))?,
            concentration: (!model.is_normal()).then_some(spread),
            sd: model.is_normal().then_some(spread),
            within_sd: self.within_sd.as_ref().map(|sd| quantiles(sd, &|x| x)).transpose()?,
            new_group: quantiles(&self.new_group()?, &|x| x)?,
        })
    }
}

fn require_few(groups: &[Group]) -> Result<&[Group]> {
    match groups.len() {
        1..=MOST_GROUPS => Ok(groups),
        count => Err(Error::Invalid(format!(
            "there are {count} groups, but must be from 1 to {MOST_GROUPS}"
        ))),
    }
}

/// The distinct `groups`, each with its number of copies, and the place of every group among those.
fn tally(groups: &[Group]) -> (Vec<(Group, f64)>, Vec<usize>) {
    let (mut distinct, mut seen) = (Vec::new(), HashMap::new());
    let place = |group: &Group| {
        let place = *seen.entry(group.map(f64::to_bits)).or_insert(distinct.len());
        if place == distinct.len() {
            distinct.push((*group, 0.0));
        }
        distinct[place].1 += 1.0;
        place
    };
    let places = groups.iter().map(place).collect();
    (distinct, places)
}
