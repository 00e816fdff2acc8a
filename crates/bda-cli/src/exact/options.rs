//! The family, its columns and its prior.

use std::fmt::{self, Display};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use crate::failure::usage;
use crate::input::{Column, Kind, Reader};
use crate::syntax::DistributionSpec;

/// A family that has a conjugate prior.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum FamilyName {
    /// Successes in --trials, or rows of 0 and 1
    #[value(alias = "bernoulli")]
    Binomial,
    /// Counts of events, in an --exposure or in one unit each
    Poisson,
    /// Counts that may vary more than a Poisson's, such as visits per person
    NegativeBinomial,
    /// Waiting times
    Exponential,
    /// Measurements
    Normal,
    /// Amounts above 0, or with --zeros from 0 up, such as revenue per visitor
    LogNormal,
    /// Symbols, one to a row or with their --counts
    Categorical,
    /// A normal response whose mean is linear in --predictors
    Regression,
    /// Several correlated measurements, as --column A,B
    MultivariateNormal,
}

impl FamilyName {
    /// Whether a row is a count and then its trials or exposure.
    pub(crate) fn has_sizes(self) -> bool {
        matches!(self, Self::Binomial | Self::Poisson | Self::NegativeBinomial)
    }
}

impl Display for FamilyName {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| to.write_str(value.get_name()))
    }
}

/// The column of data, and that of its trials or exposures.
#[derive(Debug, Args)]
pub(crate) struct ColumnOptions {
    /// The column of data [default: the only one]
    #[arg(long, value_name = "COL")]
    pub(crate) column: Option<String>,

    /// For binomial: the column of trials [default: 1 in each row]
    #[arg(long, value_name = "COL")]
    trials: Option<String>,

    /// For poisson and negative-binomial: the column of exposures [default: 1 in each row]
    #[arg(long, value_name = "COL")]
    exposure: Option<String>,
}

impl ColumnOptions {
    /// The column of trials or exposures.
    pub(crate) fn size(&self) -> Option<&str> {
        self.trials.as_deref().or(self.exposure.as_deref())
    }

    /// Refuses an option that belongs to another family. Each of the command's `others` has a name,
    /// whether it was given, and its family.
    pub(crate) fn check(
        &self,
        family: FamilyName,
        others: &[(&str, bool, FamilyName)],
    ) -> Result<()> {
        let exposed =
            if family == FamilyName::NegativeBinomial { family } else { FamilyName::Poisson };
        let own = [
            ("--trials", self.trials.is_some(), FamilyName::Binomial),
            ("--exposure", self.exposure.is_some(), exposed),
        ];
        match own.iter().chain(others).find(|&&(_, given, owner)| given && owner != family) {
            Some((option, _, owner)) => {
                Err(usage(format!("{option} is for {owner}, not {family}")))
            }
            None => Ok(()),
        }
    }
}

/// The options that describe the model of a row.
#[derive(Debug, Args)]
pub(crate) struct ModelOptions {
    /// The family of the data
    pub(crate) family: FamilyName,

    /// The prior, such as 'beta(2,2)' or '0.8*gamma(20,10)+0.2*gamma(1,0.5)'
    #[arg(long, value_name = "DISTRIBUTION")]
    pub(crate) prior: Option<DistributionSpec>,

    #[command(flatten)]
    columns: ColumnOptions,

    /// For categorical: the column that says how often each row's symbol was seen
    #[arg(long, value_name = "COL")]
    pub(crate) counts: Option<String>,

    /// For regression: the predictors [default: every other column]
    #[arg(long, value_name = "COL,…", value_delimiter = ',')]
    predictors: Option<Vec<String>>,

    /// For normal: the rows' sd, if it is known; the prior is then normal(mean,sd)
    #[arg(long, value_name = "SD", allow_negative_numbers = true)]
    pub(crate) known_sd: Option<f64>,

    /// For log-normal: values may be exactly 0, and the mean counts those too
    #[arg(long)]
    pub(crate) zeros: bool,
}

impl ModelOptions {
    /// Refuses an option that belongs to another family.
    pub(super) fn check(&self) -> Result<()> {
        let others = [
            ("--counts", self.counts.is_some(), FamilyName::Categorical),
            ("--predictors", self.predictors.is_some(), FamilyName::Regression),
            ("--known-sd", self.known_sd.is_some(), FamilyName::Normal),
            ("--zeros", self.zeros, FamilyName::LogNormal),
        ];
        self.columns.check(self.family, &others)
    }

    /// The columns that the options name, after the response.
    fn further(&self) -> impl Iterator<Item = &str> {
        let listed = self.counts.iter().chain(self.predictors.iter().flatten());
        self.columns.size().into_iter().chain(listed.map(String::as_str))
    }

    /// The responses that `--column` names.
    fn responses(&self) -> Vec<&str> {
        match (&self.columns.column, self.family) {
            (Some(names), FamilyName::MultivariateNormal) => {
                names.split(',').map(str::trim).collect()
            }
            (name, _) => name.as_deref().into_iter().collect(),
        }
    }

    /// Every column that the options name.
    pub(super) fn named(&self) -> Vec<&str> {
        self.responses().into_iter().chain(self.further()).collect()
    }

    /// The columns of a row, responses first. None of them is the `group`.
    pub(super) fn columns(&self, reader: &Reader, group: Option<&str>) -> Result<Vec<Column>> {
        let taken: Vec<&str> = self.further().chain(group).collect();
        let mut names = match (self.family, &self.columns.column) {
            (FamilyName::MultivariateNormal, None) => reader.other_columns(&taken)?,
            (_, None) => vec![reader.column_or_only(None, &taken)?],
            (_, Some(_)) => self.responses().into_iter().map(String::from).collect(),
        };
        ensure!(!names.is_empty(), "there is no column of data");
        if self.family == FamilyName::Regression && self.predictors.is_none() {
            names.extend(reader.other_columns(&[&taken[..], &[&names[0]]].concat())?);
        }
        names.extend(self.further().map(String::from));
        reader.require_distinct(names.iter().map(String::as_str).chain(group).collect())?;
        let mut columns: Vec<_> = names.into_iter().map(Column::number).collect();
        if self.family == FamilyName::Categorical {
            // A table of counts has its own order, which a prior's shapes follow.
            columns[0].kind = if self.counts.is_some() { Kind::Name } else { Kind::Symbol };
        }
        Ok(columns)
    }
}
