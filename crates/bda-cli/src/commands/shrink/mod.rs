//! `bda shrink`: each group's posterior, when the groups come from one population.

mod findings;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use bda_conjugate::hierarchy::{GroupFamily, Hierarchy, MeanPrior};
use bda_conjugate::known::KnownSd;
use bda_conjugate::{BinomialPrior, ExposurePrior, NormalMeanPrior, Overdispersion};
use bda_core::Rows;
use clap::{Args, ValueEnum};
use foldhash::HashMap;

use self::findings::{Findings, Group};
use crate::common::Common;
use crate::exact::{ColumnOptions, FamilyName};
use crate::failure::{quoted, usage, warn};
use crate::input::{self, Column, Kind, Reader};
use crate::priors;
use crate::report::counted;
use crate::syntax::DistributionSpec;

/// Estimate many groups at once, each borrowing strength from the others
#[derive(Debug, Args)]
#[command(after_help = "Examples:
  bda shrink binomial rats.csv --column y --trials n
  bda shrink normal looms.csv --column breaks --group tension
  bda shrink normal schools.csv --column effect --se error --plot schools.png")]
pub(crate) struct Shrink {
    /// The family of each group's data
    family: Family,

    /// A CSV file with a row for each group, or - for standard input
    data: PathBuf,

    #[command(flatten)]
    columns: ColumnOptions,

    /// For normal: the column of standard errors
    #[arg(long, value_name = "COL")]
    se: Option<String>,

    /// A proper prior for the population's mean: beta(a,b), gamma(shape,rate) or normal(mean,sd). The
    /// prior of its spread is then proper too
    #[arg(long, value_name = "DISTRIBUTION")]
    prior: Option<DistributionSpec>,

    /// Rows with one value here form one group [default: each row is a group, named by the first
    /// column of text that has no repeats]
    #[arg(long, value_name = "COL")]
    group: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum Family {
    /// Proportions, from successes in --trials
    Binomial,
    /// Rates, from counts in an --exposure
    Poisson,
    /// Means, from estimates with an --se, or from measurements in a --group
    Normal,
}

impl Shrink {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let size = self.size_column()?;
        let table = self.read(size, common)?;
        let (names, hierarchy) = self.fit(&table, size.is_some())?;
        let estimates = hierarchy.unpooled().into_iter().zip(hierarchy.summaries(common.level)?);
        let group = |(name, (unpooled, summary))| Group { name, unpooled, summary };
        let findings = Findings {
            prior: hierarchy.prior(),
            groups: names.into_iter().zip(estimates).map(group).collect(),
            population: hierarchy.population(common.level)?,
        };
        common.draw(|| Ok(findings.figure(table.name(0), common.level)))?;
        common.present(&findings, || findings.report(&table, common.level))
    }

    /// The column of trials, exposures or standard errors.
    fn size_column(&self) -> Result<Option<&str>> {
        let family = match self.family {
            Family::Binomial => FamilyName::Binomial,
            Family::Poisson => FamilyName::Poisson,
            Family::Normal => FamilyName::Normal,
        };
        self.columns.check(family, &[("--se", self.se.is_some(), FamilyName::Normal)])?;
        match (self.family, self.columns.size().or(self.se.as_deref())) {
            (Family::Normal, None) if self.group.is_none() => Err(usage(
                "normal needs --se, the column of standard errors, or --group to gather measurements",
            )),
            (Family::Binomial, None) if self.group.is_none() => {
                Err(usage("binomial needs --trials, or --group to gather rows of 0 and 1"))
            }
            (_, size) => Ok(size),
        }
    }

    fn prior(&self) -> Result<Option<MeanPrior>> {
        let Some(spec) = &self.prior else { return Ok(None) };
        let proper = match self.family {
            Family::Binomial => priors::single::<BinomialPrior>(spec, &Default::default())?
                .p()
                .map(MeanPrior::Binomial),
            Family::Poisson => priors::single::<ExposurePrior>(spec, &Default::default())?
                .rate()
                .map(MeanPrior::Poisson),
            Family::Normal => priors::single::<NormalMeanPrior>(spec, &KnownSd::new(0.0, 1.0)?)?
                .location()
                .map(MeanPrior::Normal),
        };
        proper.map(Some).context("in the prior of the population's mean")
    }

    /// The outcomes, then any sizes, then the group or every column that might name the rows.
    fn read(&self, size: Option<&str>, common: &Common) -> Result<input::Table> {
        let mut taken: Vec<&str> = size.into_iter().chain(self.group.as_deref()).collect();
        let wanted = [&taken[..], self.columns.column.as_deref().as_slice()].concat();
        let reader = Reader::open(&self.data, &common.read, &wanted)?;
        let is_text =
            |name: &String| reader.kind_of(name).is_ok_and(|kind| !matches!(kind, Kind::Number));
        let mut labels = reader.other_columns(&wanted)?;
        labels.retain(|name| self.group.is_none() && is_text(name));
        taken.extend(labels.iter().map(String::as_str));
        let outcome = reader.column_or_only(self.columns.column.as_deref(), &taken)?;
        reader.require_distinct([&taken[..], &[&outcome]].concat())?;
        let mut columns: Vec<_> =
            [outcome.as_str()].into_iter().chain(size).map(Column::number).collect();
        columns.extend(self.group.iter().chain(&labels).map(|name| Column::new(name, Kind::Name)));
        reader.load(&columns)
    }

    /// The groups' names, and their joint posterior.
    fn fit(&self, table: &input::Table, has_sizes: bool) -> Result<(Vec<String>, Hierarchy)> {
        let numbers = 1 + usize::from(has_sizes);
        let needed = numbers + usize::from(self.group.is_some());
        let is_complete =
            |row: &usize| table.rows().row(*row).take(needed).all(|value| !value.is_nan());
        let rows: Vec<usize> = (0..table.len()).filter(is_complete).collect();
        if rows.len() < table.len() {
            warn(format!(
                "left out {} with a missing value",
                counted(table.len() - rows.len(), "row")
            ));
        }
        let named_by =
            if self.group.is_some() { Some(numbers) } else { naming_column(table, numbers) };
        let (mut names, mut seen) = (Vec::new(), HashMap::default());
        let group_of = |&row: &usize| {
            let key = if self.group.is_some() { table.column(numbers)[row] as usize } else { row };
            *seen.entry(key).or_insert_with(|| {
                names.push(name_of(table, named_by, row));
                names.len() - 1
            })
        };
        let groups: Vec<usize> = rows.iter().map(group_of).collect();
        let value =
            |column, row: usize| if column < numbers { table.column(column)[row] } else { 1.0 };
        let [outcomes, sizes] =
            [0, 1].map(|column| rows.iter().map(|row| value(column, *row)).collect::<Vec<_>>());
        let family = match self.family {
            Family::Binomial => GroupFamily::Binomial,
            Family::Poisson => GroupFamily::Poisson,
            Family::Normal => GroupFamily::Normal,
        };
        let located = |error| match error {
            bda_conjugate::Error::Core(bda_core::Error::Value {
                row, column, expected, ..
            }) => {
                let beside = (has_sizes && column == 0)
                    .then(|| format!(" ({} is {})", quoted(table.name(1)), sizes[row]));
                table.bad_value(
                    rows[row],
                    column,
                    format!("{expected}{}", beside.unwrap_or_default()),
                )
            }
            error @ bda_conjugate::Error::Improper { cause, .. }
                if cause.ends_with("proper prior") =>
            {
                anyhow!("{}: {error} (--prior)", table.file())
            }
            other => anyhow!(other).context(table.file().to_owned()),
        };
        let hierarchy = match (self.prior()?, family) {
            (Some(MeanPrior::Normal(prior)), _) if !has_sizes => {
                Hierarchy::measurements(&outcomes, &groups, Some(prior))
            }
            (None, GroupFamily::Normal) if !has_sizes => {
                Hierarchy::measurements(&outcomes, &groups, None)
            }
            (Some(prior), _) => Hierarchy::with_prior(prior, [&outcomes, &sizes], &groups),
            (None, _) => Hierarchy::from_rows(family, [&outcomes, &sizes], &groups),
        };
        let hierarchy = hierarchy.map_err(located)?;
        if family == GroupFamily::Poisson && names.len() < rows.len() {
            warn_of_overdispersion([&outcomes, &sizes], &groups);
        }
        Ok((names, hierarchy))
    }
}

fn warn_of_overdispersion(columns: [&[f64]; 2], groups: &[usize]) {
    let mut order = Vec::from_iter(0..groups.len());
    order.sort_by_key(|row| groups[*row]);
    let own = |rows: &[usize]| {
        Vec::from_iter(columns.iter().flat_map(|column| rows.iter().map(|row| column[*row])))
    };
    let tables: Vec<_> = order.chunk_by(|a, b| groups[*a] == groups[*b]).map(own).collect();
    let rows: Vec<_> = tables.iter().map(|table| Rows::from_columns(table, 2)).collect();
    if let Err(error) = Overdispersion::within_groups(&rows).require_poisson() {
        warn(format!("within groups {error} in `bda compare`"));
    }
}

/// The first column of text, from `first` on, in which no value repeats.
fn naming_column(table: &input::Table, first: usize) -> Option<usize> {
    let named = |column: usize| table.column(column).iter().filter(|index| !index.is_nan()).count();
    let is_distinct =
        |column: &usize| table.symbols(*column).is_some_and(|names| names.len() == named(*column));
    let found = (first..table.rows().width()).find(is_distinct);
    if found.is_none() && first < table.rows().width() {
        let name = quoted(table.name(first));
        warn(format!(
            "each row is taken as a group, though values repeat in {name}: --group {name} gathers them"
        ));
    }
    found
}

/// A row's symbol in `column` if there is one, and otherwise its time or its number.
fn name_of(table: &input::Table, column: Option<usize>, row: usize) -> String {
    let name = column.and_then(|column| {
        let index = Some(table.column(column)[row]).filter(|index| !index.is_nan())?;
        Some(table.symbols(column)?[index as usize].as_str())
    });
    name.or(table.time(row)).map_or_else(|| (table.file_row(row) + 1).to_string(), String::from)
}
