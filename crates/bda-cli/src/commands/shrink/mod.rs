//! `bda shrink`: each group's posterior, when the groups come from one population.

mod findings;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use bda_conjugate::hierarchy::{GroupFamily, Hierarchy};
use clap::{Args, ValueEnum};
use foldhash::HashMap;

use self::findings::{Findings, Group};
use crate::common::Common;
use crate::exact::{ColumnOptions, FamilyName};
use crate::failure::{quoted, usage, warn};
use crate::input::{self, Column, Kind, Reader};
use crate::report::counted;

/// Estimate many groups at once, each borrowing strength from the others
#[derive(Debug, Args)]
#[command(after_help = "Examples:
  bda shrink binomial rats.csv --column y --trials n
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

    /// Rows with one value here form one group [default: each row is a group, named by the first
    /// column of text]
    #[arg(long, value_name = "COL")]
    group: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum Family {
    /// Proportions, from successes in --trials
    Binomial,
    /// Rates, from counts in an --exposure
    Poisson,
    /// Means, from estimates with an --se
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
            (Family::Normal, None) => {
                Err(usage("normal needs --se, the column of standard errors"))
            }
            (Family::Binomial, None) if self.group.is_none() => {
                Err(usage("binomial needs --trials, or --group to gather rows of 0 and 1"))
            }
            (_, size) => Ok(size),
        }
    }

    /// The outcomes, then any sizes, then any names.
    fn read(&self, size: Option<&str>, common: &Common) -> Result<input::Table> {
        let mut taken: Vec<&str> = size.into_iter().chain(self.group.as_deref()).collect();
        let wanted = [&taken[..], self.columns.column.as_deref().as_slice()].concat();
        let reader = Reader::open(&self.data, &common.read, &wanted)?;
        let is_text =
            |name: &String| reader.kind_of(name).is_ok_and(|kind| !matches!(kind, Kind::Number));
        let label = reader
            .other_columns(&wanted)?
            .into_iter()
            .find(is_text)
            .filter(|_| self.group.is_none());
        taken.extend(label.as_deref());
        let outcome = reader.column_or_only(self.columns.column.as_deref(), &taken)?;
        reader.require_distinct([&taken[..], &[&outcome]].concat())?;
        let mut columns: Vec<_> =
            [outcome.as_str()].into_iter().chain(size).map(Column::number).collect();
        columns.extend(self.group.clone().or(label).map(|name| Column::new(name, Kind::Name)));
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
        let (mut names, mut seen) = (Vec::new(), HashMap::default());
        let group_of = |&row: &usize| {
            let key = if self.group.is_some() { table.column(numbers)[row] as usize } else { row };
            *seen.entry(key).or_insert_with(|| {
                names.push(name_of(table, numbers, row));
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
            other => anyhow!(other).context(table.file().to_owned()),
        };
        Ok((names, Hierarchy::from_rows(family, [&outcomes, &sizes], &groups).map_err(located)?))
    }
}

/// A row's symbol in `column` if there is one, and otherwise its time or its number.
fn name_of(table: &input::Table, column: usize, row: usize) -> String {
    let symbol = (column < table.rows().width())
        .then(|| table.column(column)[row])
        .filter(|index| !index.is_nan());
    let name = symbol.and_then(|index| Some(table.symbols(column)?[index as usize].as_str()));
    name.or(table.time(row)).map_or_else(|| (table.file_row(row) + 1).to_string(), String::from)
}
