//! A family's rows, checked, with the names that reports and errors use.

use std::path::Path;

use anyhow::{Error, Result, anyhow};
use bda_core::distribution::{Exponential, Normal, Poisson};
use bda_core::family::{Bernoulli, BinomialWithTrials, PoissonWithExposure};
use bda_core::{LogDensity, Rows};

use super::{FamilyName, ModelOptions};
use crate::common::Common;
use crate::failure::quoted;
use crate::input::{Column, Kind, Reader, Table};

/// Rows that a family can produce. Binomial and Poisson rows have their trials or exposure, and a
/// categorical row may have a count beside its symbol.
#[derive(Debug)]
pub(crate) struct Sample<'a> {
    pub(crate) family: FamilyName,
    pub(super) values: Values<'a>,
    /// One name per column.
    pub(crate) columns: Vec<String>,
    /// The symbols that a categorical column indexes.
    pub(crate) symbols: Vec<String>,
}

#[derive(Debug)]
pub(super) enum Values<'a> {
    Borrowed(Rows<'a>),
    /// The columns, end to end.
    Owned(Vec<f64>),
}

impl ModelOptions {
    /// Reads the family's columns and then any `group`, in order of time if they are a `series`.
    pub(crate) fn read(
        &self,
        path: &Path,
        group: Option<&str>,
        series: bool,
        common: &Common,
    ) -> Result<Table> {
        self.check()?;
        let wanted: Vec<&str> = self.named().into_iter().chain(group).collect();
        let reader = Reader::open(path, &common.read, &wanted)?;
        let mut columns = self.columns(&reader, group)?;
        columns.extend(group.map(|name| Column::new(name, Kind::Name)));
        if series { reader.load_series(&columns) } else { reader.load(&columns) }
    }
}

impl<'a> Sample<'a> {
    /// The first `width` columns of `table`, once they are checked.
    pub(crate) fn of(family: FamilyName, table: &'a Table, width: usize) -> Result<Self> {
        check(family, table, width)?;
        let mut sample = Self {
            family,
            values: Values::Borrowed(table.rows().columns(0..width)),
            columns: (0..width).map(|column| table.name(column).to_owned()).collect(),
            symbols: table.symbols(0).unwrap_or_default().to_vec(),
        };
        if width == 1 && family.has_sizes() {
            let mut values = vec![1.0; 2 * table.len()];
            values[..table.len()].copy_from_slice(table.column(0));
            sample.values = Values::Owned(values);
            sample.columns.push(String::new());
        }
        Ok(sample)
    }

    pub(crate) fn rows(&self) -> Rows<'_> {
        match &self.values {
            Values::Borrowed(rows) => *rows,
            Values::Owned(values) => Rows::from_columns(values, self.columns.len()),
        }
    }

    /// Just these rows.
    pub(crate) fn select(&self, chosen: &[usize]) -> Sample<'static> {
        let rows = self.rows();
        let values = (0..rows.width())
            .flat_map(|column| chosen.iter().map(move |&row| rows.column(column)[row]));
        Sample {
            family: self.family,
            values: Values::Owned(values.collect()),
            columns: self.columns.clone(),
            symbols: self.symbols.clone(),
        }
    }

    /// What the command line calls each value of the family's parameters, in the library's order.
    pub(crate) fn parameter_names(&self) -> Vec<String> {
        let columns = &self.columns;
        match self.family {
            FamilyName::Binomial => vec!["p".into()],
            FamilyName::Poisson | FamilyName::Exponential => vec!["rate".into()],
            FamilyName::NegativeBinomial => vec!["mean".into(), "dispersion".into()],
            FamilyName::LogNormal => {
                ["mean", "ln_mean", "ln_sd", "zero_probability"].map(String::from).into()
            }
            FamilyName::Normal => vec!["mean".into(), "sd".into()],
            FamilyName::Categorical => self.symbols.clone(),
            FamilyName::Regression => {
                let slope = |name: &String| match name.as_str() {
                    "intercept" | "sd" => format!("{name} (predictor)"),
                    _ => name.clone(),
                };
                ["intercept".into()]
                    .into_iter()
                    .chain(columns[1..].iter().map(slope))
                    .chain(["sd".into()])
                    .collect()
            }
            FamilyName::MultivariateNormal => {
                let entry = |a, b| {
                    if a == b { format!("variance.{a}") } else { format!("covariance.{a}.{b}") }
                };
                let covariance =
                    columns.iter().flat_map(|a| columns.iter().map(move |b| entry(a, b)));
                columns.iter().map(|name| format!("mean.{name}")).chain(covariance).collect()
            }
        }
    }

    /// Restates a library's error in the columns' names, and in the lines of the `table` that the
    /// rows came from.
    pub(crate) fn explain(&self, error: bda_conjugate::Error, table: Option<&Table>) -> Error {
        match (error, table) {
            (bda_conjugate::Error::Collinear { predictor }, _) => anyhow!(
                "column {} is constant, or collinear with the predictors before it: leave it out with --predictors",
                quoted(&self.columns[predictor + 1])
            ),
            (bda_conjugate::Error::Core(error), Some(table)) => table.locate(error),
            (other, _) => other.into(),
        }
    }
}

fn check(family: FamilyName, table: &Table, width: usize) -> Result<()> {
    let rows = table.rows().columns(0..width);
    let checked = match (family, width) {
        (FamilyName::Binomial, 1) => {
            let hint =
                |error| anyhow!("{}; counts of successes need --trials", table.locate(error));
            return Bernoulli::default().check(rows).map_err(hint);
        }
        (FamilyName::Binomial, _) => return check_pairs(&BinomialWithTrials::default(), table),
        (FamilyName::Poisson | FamilyName::NegativeBinomial, 1) => Poisson::default().check(rows),
        (FamilyName::Poisson | FamilyName::NegativeBinomial, _) => {
            return check_pairs(&PoissonWithExposure::default(), table);
        }
        (FamilyName::Exponential | FamilyName::LogNormal, _) => Exponential::default().check(rows),
        (FamilyName::Categorical, 1) => Ok(()),
        (FamilyName::Categorical, _) => {
            require_beside(table)?;
            Poisson::default().check(rows.columns(1..2)).map_err(|error| error.offset(0, 1))
        }
        _ => Normal::default().check(rows),
    };
    checked.map_err(|error| table.locate(error))
}

/// Checks counts against their trials or exposures, and names both values of a bad pair.
fn check_pairs(family: &dyn LogDensity, table: &Table) -> Result<()> {
    family.check(table.rows().columns(0..2)).map_err(|error| match error {
        bda_core::Error::Value { row, column: 0, .. } => {
            anyhow!(
                "{} ({} is {})",
                table.locate(error),
                quoted(table.name(1)),
                table.column(1)[row]
            )
        }
        other => table.locate(other),
    })?;
    require_beside(table)
}

/// Requires a value in the second column wherever the first has one, lest data vanish unnoticed.
fn require_beside(table: &Table) -> Result<()> {
    let mut pairs = table.column(0).iter().zip(table.column(1));
    match pairs.position(|(first, second)| !first.is_nan() && second.is_nan()) {
        Some(row) => {
            Err(table.bad_value(row, 1, format!("given, as {} is", quoted(table.name(0)))))
        }
        None => Ok(()),
    }
}
