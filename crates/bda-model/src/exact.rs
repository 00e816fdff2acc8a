//! The columns of an exact analysis, from any [`Source`]: what [`bda_conjugate::named`] and
//! [`bda_changepoint::named`] take.
//!
//! ```
//! use bda_model::bda_conjugate::named::FamilyName;
//! use bda_model::exact::Roles;
//! use bda_model::{Frame, ReadOptions};
//!
//! let data = Frame::new().with("y", [1.0, 2.5, 2.0, 4.5]).with("shop", [7, 9, 7, 9]);
//! let roles = Roles { responses: vec!["y".into()], predictors: Some(vec!["factor(shop)".into()]), ..Roles::default() };
//! let table = roles.read(FamilyName::Regression, data, &ReadOptions::new())?;
//! assert_eq!(roles.sample(FamilyName::Regression, &table)?.columns, ["y", "factor(shop)=9"]);
//! # Ok::<(), bda_model::Error>(())
//! ```

use std::borrow::Cow;

use bda_changepoint::named::RowNames;
use bda_conjugate::named::{FamilyName, Sample, groups};
use bda_core::report::{listed, quoted};
use bda_core::{Rows, ensure, usage};
use bda_data::{CellReader, Column, Kind, Original, Reader, Regressor, Table, Term};

use crate::{Days, Error, ReadOptions, Result, Series, Source, TimeScale};

/// What each column is for. A table has them in the order of these fields.
#[derive(Debug, Clone, Default)]
pub struct Roles {
    /// The data. The default is the only column that is free, or all of them for a multivariate normal.
    pub responses: Vec<String>,
    /// The trials, the exposures, the standard errors, or how often each symbol was seen.
    pub size: Option<String>,
    /// The [`Term`]s of a regression. The default is every other column.
    pub predictors: Option<Vec<String>>,
    /// The name of each row's group.
    pub group: Option<String>,
}

impl Roles {
    /// The columns after the responses, but for the group.
    fn further(&self) -> Vec<String> {
        self.size.iter().cloned().chain(Term::columns(self.predictors.iter().flatten())).collect()
    }

    /// Every column that is named.
    pub fn named(&self) -> Vec<String> {
        self.responses.iter().cloned().chain(self.further()).chain(self.group.clone()).collect()
    }

    /// Reads rows whose order does not matter.
    ///
    /// # Errors
    /// If the data cannot be read, or it is not clear which column to use.
    pub fn read(
        &self,
        family: FamilyName,
        source: impl Into<Source>,
        options: &ReadOptions,
    ) -> Result<Table> {
        let (reader, columns) = self.open(family, source.into(), options)?;
        reader.load(&columns)
    }

    /// Reads rows in order of time.
    ///
    /// # Errors
    /// As [`read`](Self::read).
    #[doc(hidden)]
    pub fn read_series(
        &self,
        family: FamilyName,
        source: impl Into<Source>,
        options: &ReadOptions,
    ) -> Result<Series> {
        let (reader, columns) = self.open(family, source.into(), options)?;
        reader.load_series(&columns, TimeScale::Steps(Days::Trading))
    }

    fn open(
        &self,
        family: FamilyName,
        source: Source,
        options: &ReadOptions,
    ) -> Result<(Reader, Vec<Column>)> {
        let mut reader = Reader::open(
            source,
            options,
            &Vec::from_iter(self.named().into_iter().map(Column::number)),
        )?;
        let further = self.further();
        let taken = Vec::from_iter(further.iter().chain(&self.group).map(String::as_str));
        let mut names = match (family, &self.responses[..]) {
            (FamilyName::MultivariateNormal, []) => reader.other_columns(&taken)?,
            (_, []) => vec![reader.only_column(&taken)?],
            (_, responses) => responses.to_vec(),
        };
        ensure!(!names.is_empty(), "there is no column of data");
        let is_regression = family == FamilyName::Regression;
        usage!(
            names.len() == 1 || is_regression || family == FamilyName::MultivariateNormal,
            "{family} takes one column, not {}",
            listed(&names)
        );
        if is_regression && self.predictors.is_none() {
            names.extend(reader.other_columns(
                &[taken.clone(), names.iter().map(String::as_str).collect()].concat(),
            )?);
        }
        usage!(
            names.len() == 1 || self.predictors.is_none(),
            "a regression has one response, not {}",
            listed(&names)
        );
        names.extend(further.iter().cloned());
        reader.require_distinct(names.iter().chain(&self.group).map(String::as_str))?;
        let mut columns = Vec::from_iter(names.into_iter().map(Column::number));
        for column in columns.iter_mut().skip(1).filter(|_| is_regression) {
            column.kind = reader.kind_of(&column.name)?;
        }
        if family == FamilyName::Categorical {
            // A table of counts has its own order, which a prior's shapes follow.
            columns[0].kind = if self.size.is_some() { Kind::Name } else { Kind::Symbol };
        }
        columns.extend(self.group.iter().map(|name| Column::new(name, Kind::Name)));
        Ok((reader, columns))
    }

    /// The number of the columns of `table` that come before any group.
    fn width(&self, table: &Table) -> usize {
        table.rows().width() - usize::from(self.group.is_some())
    }

    /// The place in `table` of the predictor `name`.
    fn place(&self, table: &Table, name: &str) -> usize {
        (1..self.width(table)).find(|column| table.asked_name(*column) == name).unwrap_or(0)
    }

    fn regressors(&self, table: &Table) -> Result<Vec<Regressor>> {
        let all = || {
            (1..self.width(table)).map(|column| Term::of_column(table.asked_name(column))).collect()
        };
        Term::regressors(&self.predictors.clone().unwrap_or_else(all), &|name| {
            table.symbols(self.place(table, name))
        })
    }

    /// The rows of a `table` that was [`read`](Self::read), once they are checked.
    ///
    /// # Errors
    /// If the `family` cannot produce a value. The message names its place.
    pub fn sample<'a>(&self, family: FamilyName, table: &'a Table) -> Result<Sample<'a>> {
        let locate = |error: bda_conjugate::Error| table.locate(error.into());
        let mut names =
            Vec::from_iter((0..self.width(table)).map(|column| table.name(column).to_owned()));
        if family != FamilyName::Regression {
            let symbols = table.symbols(0).unwrap_or_default().to_vec();
            return Sample::new(family, table.rows().columns(0..names.len()), names, symbols)
                .map_err(locate);
        }
        names.truncate(1);
        let mut values = table.column(0).to_vec();
        for Regressor { name, parts, .. } in self.regressors(table)? {
            let parts = Vec::from_iter(
                parts.iter().map(|(name, basis)| (table.column(self.place(table, name)), basis)),
            );
            values.extend((0..table.len()).map(|row| {
                parts.iter().map(|(column, basis)| basis.at(column[row])).product::<f64>()
            }));
            names.push(name);
        }
        Ok(Sample::new(family, Rows::from_columns(&values, names.len()), names, Vec::new())?
            .into_owned())
    }

    /// The name and the rows of each group.
    ///
    /// # Errors
    /// As [`sample`](Self::sample), or if a row has no group.
    pub fn groups(
        &self,
        family: FamilyName,
        table: &Table,
    ) -> Result<Vec<(String, Sample<'static>)>> {
        usage!(self.group.is_some(), "there is no --group");
        let width = self.width(table);
        let names = table.symbols(width).unwrap_or_default();
        groups(&self.sample(family, table)?, table.column(width), names, width)
            .map_err(|error| table.locate(error.into()))
    }

    /// The row of a regression's design matrix `at` a number or a level of each predictor in `table`.
    ///
    /// # Errors
    /// Unless there is one valid value for each.
    #[doc(hidden)]
    pub fn design_row(&self, table: &Table, at: &[String]) -> Result<Vec<f64>> {
        let names = Vec::from_iter((1..self.width(table)).map(|column| table.name(column)));
        usage!(at.len() == names.len(), "--at needs one value for each of {}", listed(&names));
        let read = |(column, text): (usize, &String)| {
            let levels = table.symbols(column);
            let kind = levels.map_or(Kind::Number, |levels| Kind::Known(levels.to_vec()));
            let mut value = CellReader::new(&Column::new("", kind))
                .read(text)
                .ok()
                .filter(|value| !value.is_nan());
            let mut expected =
                levels.map_or("a number".into(), |levels| format!("one of {}", listed(levels)));
            // A difference is given as it is, since one value of its column does not make one.
            let made = table.originals().iter().find(|each| each.column == column);
            if let Some(Original { transform, .. }) =
                made.filter(|each| each.transform.lag() == each.transform.memory())
                && let Some(given) = value
            {
                let mut transform = transform.clone();
                value = (0..=transform.lag()).try_fold(given, |_, _| transform.apply(given));
                expected = transform.expected().into();
            }
            value.ok_or_else(|| {
                Error::Specification(format!(
                    "in --at, {} is {}, not {expected}",
                    quoted(table.name(column)),
                    quoted(text.trim())
                ))
            })
        };
        let values: Vec<_> = (1..).zip(at).map(read).collect::<Result<_>>()?;
        Ok(self
            .regressors(table)?
            .iter()
            .map(|each| each.at(|name| values[self.place(table, name) - 1]))
            .collect())
    }
}

/// What a search for change points calls the rows of a table.
#[derive(Debug, Clone, Copy)]
#[doc(hidden)]
pub struct TableNames<'a>(pub &'a Table);

impl RowNames for TableNames<'_> {
    fn number(&self, row: usize) -> usize {
        self.0.row_number(row)
    }

    fn time(&self, row: usize) -> Option<Cow<'_, str>> {
        self.0.time(row)
    }

    fn time_name(&self) -> Option<&str> {
        self.0.time_name()
    }

    fn sequence(&self, sequence: usize) -> Option<&str> {
        self.0.sequence_names().map(|names| names.get(sequence))
    }
}
