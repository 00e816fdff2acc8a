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
mod normal;
mod peak;
mod poisson;
mod tabulated;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use bda_core::distribution::Mixture;
use bda_core::summary::central_interval;
use bda_core::{Summary, Univariate};
use rayon::prelude::*;
use serde::Serialize;

pub use self::family::GroupFamily;
use self::grid::Grid;
use self::model::{Group, Model};
use crate::{Error, Result};

/// The most groups that a [`Hierarchy`] takes.
pub const MOST_GROUPS: usize = 1_000_000;

/// The joint posterior of some groups and of the population that they come from.
///
/// A group's tail probabilities are right to about 5e-5. With only a few events in all the groups
/// together, the error can reach 3e-3.
#[derive(Debug, Clone)]
pub struct Hierarchy {
    family: GroupFamily,
    model: Arc<dyn Model>,
    /// The groups with distinct data, each with the number that have those data.
    distinct: Vec<(Group, f64)>,
    /// Where each group is among those.
    places: Vec<usize>,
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
        Self::fit(GroupFamily::Binomial, GroupFamily::Binomial.rows(successes, trials)?)
    }

    /// Rates drawn from a gamma distribution, under a proper hyperprior that has no unit of exposure.
    ///
    /// The rates' coefficient of variation is half-Cauchy, and mean / (mean + r) is uniform, where
    /// r = (all counts + ½) / all exposure.
    ///
    /// # Errors
    /// For a value that is not a count, a count with no exposure, or no exposure at all.
    pub fn poisson(counts: &[f64], exposures: &[f64]) -> Result<Self> {
        Self::fit(GroupFamily::Poisson, GroupFamily::Poisson.rows(counts, exposures)?)
    }

    /// Means drawn from normal(μ, τ), under a hyperprior that is flat on (μ, τ).
    ///
    /// # Errors
    /// For a value that is not finite, a standard error that is not positive, or an improper
    /// posterior: there must be three groups or more.
    pub fn normal(estimates: &[f64], standard_errors: &[f64]) -> Result<Self> {
        Self::fit(GroupFamily::Normal, GroupFamily::Normal.rows(estimates, standard_errors)?)
    }

    /// Any of the three models, from rows that each name their group: `groups` counts from 0. The
    /// columns are those of the model's own constructor, and a group's rows share one parameter.
    ///
    /// # Errors
    /// As for that constructor, or if a group has no row although a later one has.
    pub fn from_rows(family: GroupFamily, columns: [&[f64]; 2], groups: &[usize]) -> Result<Self> {
        Self::fit(family, family.combined(&family.rows(columns[0], columns[1])?, groups)?)
    }

    fn fit(family: GroupFamily, groups: Vec<Group>) -> Result<Self> {
        if !(1..=MOST_GROUPS).contains(&groups.len()) {
            let count = groups.len();
            return Err(Error::Invalid(format!(
                "there are {count} groups, but must be from 1 to {MOST_GROUPS}"
            )));
        }
        let model = family.model(&groups)?;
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
        let grid = Grid::new(&*model, &distinct)?;
        Ok(Self { family, model, distinct, places, grid })
    }

    /// The population's family and its hyperprior, in words.
    pub fn prior(&self) -> String {
        self.model.to_string()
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
        self.grid.posterior(&*self.model, Some(self.distinct[place].0))
    }

    /// The distribution of the parameter of a further group, not yet seen.
    ///
    /// # Errors
    /// If it is out of the range of floating point.
    pub fn new_group(&self) -> Result<Mixture<Box<dyn Univariate>>> {
        self.grid.posterior(&*self.model, None)
    }

    /// The summary of each group's posterior, in order.
    ///
    /// # Errors
    /// Unless `level` is between 0 and 1.
    pub fn summaries(&self, level: f64) -> Result<Vec<Summary>> {
        let summarize = |(group, _): &(Group, f64)| {
            Ok(Summary::new(&self.grid.posterior(&*self.model, Some(*group))?, level)?)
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
        let (model, grid) = (&*self.model, &self.grid);
        let spread = quantiles(grid.ranks(), &|rank| model.spread(grid.pooling(rank)))?;
        Ok(Population {
            mean: quantiles(&grid.locations()?, &|location| model.mean(location))?,
            concentration: (!model.is_normal()).then_some(spread),
            sd: model.is_normal().then_some(spread),
            new_group: quantiles(&self.new_group()?, &|x| x)?,
        })
    }
}
