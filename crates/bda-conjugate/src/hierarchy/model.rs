//! What the integration needs to know of a hierarchical model.

use std::fmt::{Debug, Display};

use bda_core::Univariate;

use crate::Result;

/// One group's data: an outcome, and its trials, exposure or standard error.
pub(super) type Group = [f64; 2];

/// The two parameters of a beta, gamma or normal distribution, in a form that the model chooses.
pub(super) type Member = [f64; 2];

/// A population is given by two unbounded numbers. Its *location* is the logit, the log or the
/// value of its mean. Its *pooling* is the log of its concentration, or of 1/τ².
pub(super) trait Model: Debug + Display + Send + Sync {
    /// Where to start looking.
    fn bounds(&self) -> Bounds;

    /// The hyperprior's log-density over location and pooling, up to a constant.
    fn ln_hyperprior(&self, location: f64, pooling: f64) -> f64;

    fn population(&self, location: f64, pooling: f64) -> Member;

    /// The log-probability of a group's data with its parameter integrated out, up to a constant.
    fn ln_evidence(&self, population: Member, group: Group) -> f64;

    fn posterior(&self, population: Member, group: Group) -> Member;

    /// The mean and the variance.
    fn moments(&self, member: Member) -> [f64; 2];

    fn with_moments(&self, moments: [f64; 2]) -> Member;

    /// The third central moment of the member with this mean and variance.
    fn third_moment(&self, moments: [f64; 2]) -> f64;

    fn distribution(&self, member: Member) -> Result<Box<dyn Univariate>>;

    /// The population's mean, in the data's units.
    fn mean(&self, location: f64) -> f64;

    /// The population's concentration or standard deviation, as it is reported.
    fn spread(&self, pooling: f64) -> f64 {
        pooling.exp()
    }

    /// The change of location that moves a population by its own standard deviation.
    fn resolution(&self, population: Member) -> f64;

    /// Whether the location, and each group's parameter, are exactly normal given the pooling.
    fn is_normal(&self) -> bool {
        false
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Bounds {
    /// The location of all the groups taken as one.
    pub(super) location: f64,
    /// A pooling below which the posterior has no further peak.
    pub(super) loosest: f64,
    /// The pooling at which the population holds as much information as all the data.
    pub(super) pooled: f64,
}

/// Requires that every group's value in `column` is `valid`.
pub(super) fn require_each(
    groups: &[Group],
    column: usize,
    expected: &'static str,
    valid: impl Fn(Group) -> bool,
) -> Result<()> {
    let fault =
        |row: usize| bda_core::Error::Value { row, column, value: groups[row][column], expected };
    groups.iter().position(|group| !valid(*group)).map_or(Ok(()), |row| Err(fault(row).into()))
}

/// Requires that `column` holds counts which an `f64` holds exactly.
pub(super) fn require_counts(groups: &[Group], column: usize) -> Result<()> {
    let is_count =
        |group: Group| (0.0..=9e15).contains(&group[column]) && group[column].fract() == 0.0;
    require_each(groups, column, "a whole number from 0 to 9e15", is_count)
}

pub(super) fn totals(groups: &[Group]) -> Group {
    [0, 1].map(|column| groups.iter().map(|group| group[column]).sum())
}

/// The log-density of the logit of a uniform number.
pub(super) fn ln_logistic_density(x: f64) -> f64 {
    x - 2.0 * bda_core::log_space::ln_1p_exp(x)
}

/// The log-density of −2 ln x, for a standard half-Cauchy x.
pub(super) fn ln_half_cauchy_density(pooling: f64) -> f64 {
    0.5 * ln_logistic_density(pooling) - std::f64::consts::PI.ln()
}
