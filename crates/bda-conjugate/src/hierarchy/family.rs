//! The choice among the hierarchical models.

use std::sync::Arc;

use bda_core::distribution::{Beta, Gamma, Normal};

use super::model::{Group, Model};
use super::{binomial, normal, poisson};
use crate::{Error, Result};

/// The family of each group's data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GroupFamily {
    /// Successes, and trials.
    Binomial,
    /// A count, and an exposure.
    Poisson,
    /// An estimate, and its standard error.
    Normal,
}

/// A proper prior for the mean of a population. With one, the prior of its spread is proper too.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MeanPrior {
    /// For proportions. Their concentration a + b then has the density ½ (1 + a + b)^(−3/2).
    Binomial(Beta),
    /// For rates. Their coefficient of variation is half-Cauchy, as it is by default.
    Poisson(Gamma),
    /// For means. Their sd τ is then half-Cauchy, with this sd as its scale.
    Normal(Normal),
}

impl MeanPrior {
    pub(super) fn family(self) -> GroupFamily {
        match self {
            Self::Binomial(_) => GroupFamily::Binomial,
            Self::Poisson(_) => GroupFamily::Poisson,
            Self::Normal(_) => GroupFamily::Normal,
        }
    }
}

impl GroupFamily {
    /// The rows of two columns, once they are checked.
    pub(super) fn rows(self, first: &[f64], second: &[f64]) -> Result<Vec<Group>> {
        same_length(first.len(), second.len())?;
        let rows: Vec<Group> =
            first.iter().zip(second).map(|(first, second)| [*first, *second]).collect();
        match self {
            Self::Binomial => binomial::check(&rows)?,
            Self::Poisson => poisson::check(&rows)?,
            Self::Normal => normal::check(&rows)?,
        }
        Ok(rows)
    }

    /// Each group's rows, as one.
    pub(super) fn combined(self, rows: &[Group], groups: &[usize]) -> Result<Vec<Group>> {
        same_length(rows.len(), groups.len())?;
        let count = groups.iter().max().map_or(0, |last| last.saturating_add(1));
        // With more groups than rows, one of the first is certain to be empty.
        let mut combined: Vec<Option<Group>> = vec![None; count.min(rows.len())];
        for (&row, &group) in rows.iter().zip(groups) {
            let Some(so_far) = combined.get_mut(group) else { continue };
            *so_far = Some(match (*so_far, self) {
                (None, _) => row,
                (Some(so_far), Self::Normal) => normal::combine(so_far, row),
                (Some(so_far), _) => [so_far[0] + row[0], so_far[1] + row[1]],
            });
        }
        let present = |(index, group): (usize, Option<Group>)| {
            group.ok_or_else(|| Error::Invalid(format!("group {index} has no row")))
        };
        combined.into_iter().enumerate().map(present).collect()
    }

    /// The model of `groups`, under a `prior` that is for this family.
    pub(super) fn model(
        self,
        groups: &[Group],
        prior: Option<MeanPrior>,
    ) -> Result<Arc<dyn Model>> {
        use {binomial::Proportions, normal::Means, poisson::Rates};
        Ok(match (prior, self) {
            (Some(MeanPrior::Binomial(prior)), _) => {
                Arc::new(Proportions::new(groups, Some(prior))?)
            }
            (Some(MeanPrior::Poisson(prior)), _) => Arc::new(Rates::new(groups, Some(prior))?),
            (Some(MeanPrior::Normal(prior)), _) => Arc::new(Means::new(groups, Some(prior))?),
            (None, Self::Binomial) => Arc::new(Proportions::new(groups, None)?),
            (None, Self::Poisson) => Arc::new(Rates::new(groups, None)?),
            (None, Self::Normal) => Arc::new(Means::new(groups, None)?),
        })
    }

    pub(super) fn estimate(self, [outcome, size]: Group) -> f64 {
        if self == Self::Normal { outcome } else { outcome / size }
    }
}

fn same_length(one: usize, other: usize) -> Result<()> {
    if one == other {
        Ok(())
    } else {
        Err(Error::Invalid(format!(
            "the columns have {one} and {other} values, but must have as many"
        )))
    }
}
