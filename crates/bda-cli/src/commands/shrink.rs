//! `bda shrink`: each group's posterior, when the groups come from one population.

use std::path::PathBuf;

use anyhow::Result;
use bda_conjugate::Error;
use bda_conjugate::named::{FamilyName, Shrinkage};
use clap::{Args, ValueEnum};

use crate::common::Common;
use crate::exact::{ColumnOptions, locate};
use crate::failure::{quoted, warn};
use bda_conjugate::syntax::DistributionSpec;
use bda_data::{Column, Kind, Reader};
use bda_model::figure;

/// Estimate many groups at once, each borrowing strength from the others
#[derive(Debug, Args)]
#[command(after_help = "Examples:
  bda shrink binomial rats.csv --column y --trials n
  bda shrink normal looms.csv --column breaks --group tension
  bda shrink normal schools.csv --column effect --se error --plot schools.png")]
pub(crate) struct Shrink {
    /// The family of each group's data
    family: Family,

    /// A data file with a row for each group, or - for standard input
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
        let family = match self.family {
            Family::Binomial => FamilyName::Binomial,
            Family::Poisson => FamilyName::Poisson,
            Family::Normal => FamilyName::Normal,
        };
        self.columns.check(family)?;
        family.require_own(&[("se", self.se.is_some())])?;
        let size = self.columns.size().or(self.se.as_deref());
        let family = family.in_hierarchy(size.is_some(), self.group.is_some())?;
        let (table, numbers) = (self.read(size, common)?, 1 + usize::from(size.is_some()));
        let named_by =
            if self.group.is_some() { Some(numbers) } else { naming_column(&table, numbers) };
        let rows = table.rows().columns(0..numbers + usize::from(self.group.is_some()));
        let (size, name) = (size.map(|_| table.name(1)), |row| name_of(&table, named_by, row));
        let found = Shrinkage::new(family, self.prior.as_ref(), rows, size, &name, common.level);
        let (found, _) = found.map_err(|error| match error {
            Error::Invalid(_) | Error::Improper { .. } => {
                anyhow::Error::from(error).context(table.file().to_owned())
            }
            other => locate(other, Some(&table)),
        })?;
        found.warnings.iter().for_each(warn);
        let parameter = match self.family {
            Family::Binomial => "proportion",
            Family::Normal => "mean",
            _ => "rate",
        };
        common.draw(|| {
            Ok(figure::shrinkage(
                &found,
                &format!("{parameter} of {}", table.name(0)),
                common.level,
            ))
        })?;
        common.present(&found, || found.report(&table.describe(), common.level))
    }

    /// The outcomes, then any sizes, then the group or every column that might name the rows.
    fn read(&self, size: Option<&str>, common: &Common) -> Result<bda_data::Table> {
        let mut taken: Vec<&str> = size.into_iter().chain(self.group.as_deref()).collect();
        let wanted = [&taken[..], self.columns.column.as_deref().as_slice()].concat();
        let mut reader = Reader::open(
            &self.data,
            &common.read,
            &Vec::from_iter(wanted.iter().copied().map(Column::number)),
        )?;
        let mut labels = reader.other_columns(&wanted)?;
        labels.retain(|name| {
            self.group.is_none() && reader.kind_of(name).is_ok_and(|kind| kind != Kind::Number)
        });
        taken.extend(labels.iter().map(String::as_str));
        let outcome = self.columns.column.clone().map_or_else(|| reader.only_column(&taken), Ok)?;
        reader.require_distinct([&taken[..], &[&outcome]].concat())?;
        let mut columns: Vec<_> =
            [outcome.as_str()].into_iter().chain(size).map(Column::number).collect();
        columns.extend(self.group.iter().chain(&labels).map(|name| Column::new(name, Kind::Name)));
        let table = reader.load(&columns)?;
        table.warnings().iter().for_each(warn);
        Ok(table)
    }
}

/// The first column of text, from `first` on, in which no value repeats.
fn naming_column(table: &bda_data::Table, first: usize) -> Option<usize> {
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
fn name_of(table: &bda_data::Table, column: Option<usize>, row: usize) -> String {
    let name = column.and_then(|column| {
        let index = Some(table.column(column)[row]).filter(|index| !index.is_nan())?;
        Some(table.symbols(column)?[index as usize].as_str())
    });
    name.map(Into::into)
        .or(table.time(row))
        .map_or_else(|| (table.file_row(row) + 1).to_string(), String::from)
}
