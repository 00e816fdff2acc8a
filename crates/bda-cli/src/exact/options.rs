//! The family, its columns and its prior.

use std::path::Path;

use anyhow::{Result, ensure};
use bda_conjugate::named::{FamilyName, Options, Sample};
use bda_conjugate::syntax::{Regressor, Term};
use bda_core::report::{listed, quoted};
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::common::Common;
use crate::failure::usage;
use crate::input::{Column, Kind, Reader, Table};
use crate::syntax::DistributionSpec;

fn families() -> impl TypedValueParser<Value = FamilyName> {
    let value = |(family, name, help)| {
        PossibleValue::new(name)
            .help(help)
            .aliases((family == FamilyName::Binomial).then_some("bernoulli"))
    };
    PossibleValuesParser::new(FamilyName::ALL.map(value)).try_map(|name| name.parse())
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

    /// Refuses an option that belongs to another family.
    pub(crate) fn check(&self, family: FamilyName) -> Result<()> {
        Ok(family.require_own(&[
            ("trials", self.trials.is_some()),
            ("exposure", self.exposure.is_some()),
        ])?)
    }
}

/// The options that describe the model of a row.
#[derive(Debug, Args)]
pub(crate) struct ModelOptions {
    /// The family of the data
    #[arg(value_parser = families())]
    pub(crate) family: FamilyName,

    /// The prior, such as 'beta(2,2)' or '0.8*gamma(20,10)+0.2*gamma(1,0.5)'
    #[arg(long, value_name = "DISTRIBUTION")]
    pub(crate) prior: Option<DistributionSpec>,

    #[command(flatten)]
    columns: ColumnOptions,

    /// For categorical: the column that says how often each row's symbol was seen
    #[arg(long, value_name = "COL")]
    pub(crate) counts: Option<String>,

    /// For regression: columns, or cyclic(COL,PERIOD) [default: every other column]
    #[arg(long, value_name = "COL,…", value_parser = |text: &str| anyhow::Ok(Term::list(&[text.into()])))]
    predictors: Option<Vec<Vec<String>>>,

    /// For normal: the rows' sd, if it is known; the prior is then normal(mean,sd)
    #[arg(long, value_name = "SD", allow_negative_numbers = true)]
    known_sd: Option<f64>,

    /// For log-normal: values may be exactly 0, and the mean counts those too
    #[arg(long)]
    zeros: bool,
}

impl ModelOptions {
    /// Refuses an option that belongs to another family.
    pub(super) fn check(&self) -> Result<()> {
        self.columns.check(self.family)?;
        self.family.require_own(&[
            ("counts", self.counts.is_some()),
            ("predictors", self.predictors.is_some()),
        ])?;
        Ok(self.options().check(self.family)?)
    }

    pub(crate) fn options(&self) -> Options {
        Options { prior: self.prior.clone(), known_sd: self.known_sd, zeros: self.zeros }
    }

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

    /// The columns that the options name, after the response.
    fn further(&self) -> impl Iterator<Item = &str> {
        let mut names: Vec<_> =
            self.columns.size().into_iter().chain(self.counts.as_deref()).collect();
        for name in self.terms().map(Term::column_of) {
            names.extend((!names.contains(&name)).then_some(name));
        }
        names.into_iter()
    }

    fn terms(&self) -> impl Iterator<Item = &str> {
        self.predictors.iter().flatten().flatten().map(String::as_str)
    }

    /// The columns of a regression's design matrix, from the first `width` columns of `table`.
    fn regressors<'a>(&'a self, table: &'a Table, width: usize) -> Result<Vec<Regressor<'a>>> {
        let (mut regressors, all) = (Vec::new(), (1..width).filter(|_| self.predictors.is_none()));
        for term in self.terms().chain(all.map(|column| table.name(column))) {
            let term = Term::parse(term)?;
            let column = (1..width).find(|&column| table.name(column) == term.column);
            regressors.extend(term.regressors(column.and_then(|column| table.symbols(column)))?);
        }
        Ok(regressors)
    }

    /// The first `width` columns of `table`, once they are checked.
    pub(crate) fn sample<'a>(&self, table: &'a Table, width: usize) -> Result<Sample<'a>> {
        let columns = (0..width).map(|column| table.name(column).to_owned()).collect();
        let symbols = table.symbols(0).unwrap_or_default().to_vec();
        let sample = Sample::new(self.family, table.rows().columns(0..width), columns, symbols)
            .map_err(|error| super::locate(error, Some(table)))?;
        if self.family != FamilyName::Regression {
            return Ok(sample);
        }
        Ok(sample.with_regressors(&self.regressors(table, width)?)?)
    }

    /// The row of the design matrix `at` a number or a level of each predictor in `table`.
    pub(crate) fn design_row(&self, table: &Table, at: &[String]) -> Result<Vec<f64>> {
        let names: Vec<_> = (1..table.rows().width()).map(|column| table.name(column)).collect();
        ensure!(
            at.len() == names.len(),
            usage(format!("--at needs one value for each of {}", listed(&names)))
        );
        let value = |regressor: &Regressor| {
            let place = names.iter().position(|name| *name == regressor.column).unwrap_or(0);
            let (text, levels) = (at[place].trim(), table.symbols(place + 1));
            let value = levels.map_or(text.parse().ok(), |levels| {
                Some(levels.iter().position(|level| level == text)? as f64)
            });
            let expected =
                levels.map_or("a number".into(), |levels| format!("one of {}", listed(levels)));
            let fault = || {
                usage(format!(
                    "in --at, {} is {}, not {expected}",
                    quoted(regressor.column),
                    quoted(text)
                ))
            };
            Ok(regressor.basis.at(value.ok_or_else(fault)?))
        };
        self.regressors(table, names.len() + 1)?.iter().map(value).collect()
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
    fn columns(&self, reader: &Reader, group: Option<&str>) -> Result<Vec<Column>> {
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
        if self.family == FamilyName::Regression {
            columns[1..].iter_mut().for_each(|column| {
                column.kind = reader.kind_of(&column.name).unwrap_or(Kind::Number)
            });
        }
        if self.family == FamilyName::Categorical {
            // A table of counts has its own order, which a prior's shapes follow.
            columns[0].kind = if self.counts.is_some() { Kind::Name } else { Kind::Symbol };
        }
        Ok(columns)
    }
}
