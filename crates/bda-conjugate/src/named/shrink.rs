//! Each group's posterior, when the groups come from one population.

use std::collections::HashMap;

use bda_core::report::{
    Report, Table, counted, fixed, interval, number, number_within, percent, quoted,
};
use bda_core::{Rows, Summary};
use serde::Serialize;

use super::sample::with_words;
use super::variability::{Variability, rate};
use super::{FamilyName, usage, within};
use crate::hierarchy::{GroupFamily, Hierarchy, MeanPrior, Population, Quantiles};
use crate::known::KnownSd;
use crate::syntax::{DistributionSpec, single};
use crate::{BinomialPrior, Error, ExposurePrior, NormalMeanPrior, Result};

/// The figures of a hierarchical model. It serialises as `bda shrink --json` prints it.
#[derive(Debug, Clone, Serialize)]
pub struct Shrinkage {
    /// The prior of the population.
    pub prior: String,
    /// The groups, in order of appearance.
    pub groups: Vec<ShrunkGroup>,
    /// The population.
    pub population: Population,
    /// How many times as much the rows of a group vary as the family allows, if that is more than chance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variance_ratio: Option<f64>,
    /// Sentences on what may change how it is read.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// One group in a [`Shrinkage`].
#[derive(Debug, Clone, Serialize)]
pub struct ShrunkGroup {
    /// Its name.
    pub name: String,
    /// The estimate from the group's own data.
    pub unpooled: f64,
    /// The summary of its posterior.
    #[serde(flatten)]
    pub summary: Summary,
}

fn mean_prior(family: GroupFamily, spec: &DistributionSpec) -> Result<MeanPrior> {
    let proper = match family {
        GroupFamily::Binomial => {
            single::<BinomialPrior>(spec, &Default::default())?.p().map(MeanPrior::Binomial)
        }
        GroupFamily::Poisson => {
            single::<ExposurePrior>(spec, &Default::default())?.rate().map(MeanPrior::Poisson)
        }
        GroupFamily::Normal => single::<NormalMeanPrior>(spec, &KnownSd::new(0.0, 1.0)?)?
            .location()
            .map(MeanPrior::Normal),
    };
    proper.map_err(within("in the prior of the population's mean"))
}

impl FamilyName {
    /// The same family in a hierarchy, whose rows may have sizes and may have groups.
    ///
    /// # Errors
    /// If it has no hierarchy, or the rows would say nothing of their groups.
    #[doc(hidden)]
    pub fn in_hierarchy(self, has_sizes: bool, has_groups: bool) -> Result<GroupFamily> {
        match (self, has_sizes || has_groups) {
            (Self::Binomial, true) => Ok(GroupFamily::Binomial),
            (Self::Binomial, false) => {
                Err(usage("binomial needs --trials, or --group to gather rows of 0 and 1"))
            }
            (Self::Normal, true) => Ok(GroupFamily::Normal),
            (Self::Normal, false) => Err(usage(
                "normal needs --se, the column of standard errors, or --group to gather measurements",
            )),
            (Self::Poisson, _) => Ok(GroupFamily::Poisson),
            _ => Err(usage(format!(
                "only binomial, poisson and normal groups can be shrunk, not {self}"
            ))),
        }
    }
}

impl Shrinkage {
    /// The figures for `rows`, and the posterior that they come from. A row is an outcome, then its
    /// trials, exposure or standard error if that column has a name in `size`, and then any group's
    /// index. `name_of` names the group that begins at a row.
    ///
    /// # Errors
    /// If a value or the prior does not suit the family, or the posterior is improper.
    pub fn new(
        family: GroupFamily,
        prior: Option<&DistributionSpec>,
        rows: Rows,
        size: Option<&str>,
        name_of: &dyn Fn(usize) -> String,
        level: f64,
    ) -> Result<(Self, Hierarchy)> {
        let numbers = 1 + usize::from(size.is_some());
        ensure!(
            (numbers..=numbers + 1).contains(&rows.width()),
            "a hierarchy cannot take {} columns",
            rows.width()
        );
        let kept: Vec<_> =
            (0..rows.len()).filter(|&row| rows.row(row).all(|value| !value.is_nan())).collect();
        let left_out = Some(rows.len() - kept.len()).filter(|&count| count > 0);
        let mut warnings = Vec::from_iter(
            left_out
                .map(|count| format!("left out {} with a missing value", counted(count, "row"))),
        );
        let (mut names, mut seen) = (Vec::new(), HashMap::new());
        let mut begin = |row| {
            names.push(name_of(row));
            names.len() - 1
        };
        let group_of = |&row: &usize| match rows.width() > numbers {
            true => *seen.entry(rows.column(numbers)[row] as usize).or_insert_with(|| begin(row)),
            false => begin(row),
        };
        let groups: Vec<usize> = kept.iter().map(group_of).collect();
        let value =
            |column, row: usize| if column < numbers { rows.column(column)[row] } else { 1.0 };
        let [outcomes, sizes] =
            [0, 1].map(|column| kept.iter().map(|row| value(column, *row)).collect::<Vec<_>>());
        let hierarchy = match (prior.map(|spec| mean_prior(family, spec)).transpose()?, family) {
            (Some(MeanPrior::Normal(prior)), _) if size.is_none() => {
                Hierarchy::measurements(&outcomes, &groups, Some(prior))
            }
            (None, GroupFamily::Normal) if size.is_none() => {
                Hierarchy::measurements(&outcomes, &groups, None)
            }
            (Some(prior), _) => Hierarchy::with_prior(prior, [&outcomes, &sizes], &groups),
            (None, _) => Hierarchy::from_rows(family, [&outcomes, &sizes], &groups),
        };
        let hierarchy = hierarchy.map_err(|error| match error {
            Error::Core(error @ bda_core::Error::Value { row, .. }) => {
                let beside = |row| {
                    size.map_or(String::new(), |size| {
                        format!(" ({} is {})", quoted(size), value(1, row))
                    })
                };
                with_words(error.offset(kept[row] - row, 0), beside)
            }
            Error::Improper { cause, .. } if cause.ends_with("proper prior") => {
                Error::Invalid(format!("{error} (--prior)"))
            }
            other => other,
        })?;
        let has_repeats =
            names.len() < kept.len() && (size.is_some() || family != GroupFamily::Normal);
        let varied =
            has_repeats.then(|| variability(family, [&outcomes, &sizes], &groups)).flatten();
        let variance_ratio = varied.map(|found| found.ratio);
        warnings.extend(variance_ratio.map(|ratio| format!(
            "within groups the rows vary {} times as much as the family allows, so the intervals are too narrow and the groups seem to differ more than they do; `bda compare` allows for that{}",
            fixed(ratio, 1),
            if family == GroupFamily::Poisson { ", with negative-binomial" } else { "" }
        )));
        let estimates = hierarchy.unpooled().into_iter().zip(hierarchy.summaries(level)?);
        let group = |(name, (unpooled, summary))| ShrunkGroup { name, unpooled, summary };
        let groups = names.into_iter().zip(estimates).map(group).collect();
        Ok((
            Self {
                prior: hierarchy.prior(),
                groups,
                population: hierarchy.population(level)?,
                variance_ratio,
                warnings,
            },
            hierarchy,
        ))
    }

    /// The report, with these words on the `data`, for intervals that hold `level`.
    pub fn report(&self, data: &str, level: f64) -> Report {
        let central = format!("{} central", percent(level));
        let mut groups = Table::new(["group", "unpooled", "mean", "sd", "median", &central]);
        for ShrunkGroup { name, unpooled, summary } in &self.groups {
            let [low, high] = summary.central;
            let [unpooled, mean, median] =
                [*unpooled, summary.mean.unwrap_or(f64::NAN), summary.median]
                    .map(|x| number_within(x, high - low));
            groups.row([
                name.clone(),
                unpooled,
                mean,
                number(summary.sd.unwrap_or(f64::NAN)),
                median,
                interval(low, high),
            ]);
        }
        let Population { mean, concentration, sd, within_sd, new_group } = self.population;
        let mut population = Table::new(["population", "median", &central]);
        for (name, quantiles) in [
            ("mean", Some(mean)),
            ("concentration", concentration),
            ("sd", sd),
            ("sd within a group", within_sd),
            ("a new group", Some(new_group)),
        ] {
            if let Some(Quantiles { median, central: [low, high] }) = quantiles {
                population.row([
                    name.to_owned(),
                    number_within(median, high - low),
                    interval(low, high),
                ]);
            }
        }
        let mut report =
            Report::new(format!("Hierarchical model of {}", counted(self.groups.len(), "group")));
        report.line(format!("Data: {data}")).line(format!("Prior: {}", self.prior));
        report.table(&groups).table(&population);
        report
    }
}

/// That of the outcomes and their sizes within `groups`, if it is more than the `family` allows.
fn variability(family: GroupFamily, columns: [&[f64]; 2], groups: &[usize]) -> Option<Variability> {
    let mut order = Vec::from_iter((0..groups.len()).filter(|&row| columns[1][row] > 0.0));
    order.sort_by_key(|row| groups[*row]);
    let of_group = |rows: &[usize]| {
        let pairs = Vec::from_iter(rows.iter().map(|&row| columns.map(|column| column[row])));
        match family {
            GroupFamily::Binomial => Variability::of_proportion(&pairs),
            GroupFamily::Poisson => Variability::of_rate(&pairs, rate(&pairs), 0.0),
            GroupFamily::Normal => Variability::of_estimates(&pairs),
        }
    };
    let each: Vec<_> = order.chunk_by(|a, b| groups[*a] == groups[*b]).map(of_group).collect();
    Variability::excessive(&each)
}
