//! A family's rows, checked, with the names that reports and errors use.

use bda_core::distribution::{Exponential, Normal, Poisson};
use bda_core::family::{Bernoulli, BinomialWithTrials, PoissonWithExposure};
use bda_core::report::quoted;
use bda_core::{LogDensity, Rows};

use super::FamilyName;
use crate::{Error, Result};

/// Rows that a family can produce. Binomial and Poisson rows have their trials or exposure, and a
/// categorical row may have a count beside its symbol.
#[derive(Debug, Clone)]
pub struct Sample<'a> {
    /// The family.
    pub family: FamilyName,
    values: Values<'a>,
    /// One name per column.
    pub columns: Vec<String>,
    /// The symbols that a categorical column indexes.
    pub symbols: Vec<String>,
}

#[derive(Debug, Clone)]
enum Values<'a> {
    Borrowed(Rows<'a>),
    /// The columns, end to end.
    Owned(Vec<f64>),
}

impl<'a> Sample<'a> {
    /// `rows`, with a name for each column. Counts with no trials or exposures get 1 of each.
    ///
    /// # Errors
    /// If the family takes other columns, or cannot produce a value.
    pub fn new(
        family: FamilyName,
        rows: Rows<'a>,
        columns: Vec<String>,
        symbols: Vec<String>,
    ) -> Result<Self> {
        let (width, most) = (
            rows.width(),
            match family {
                FamilyName::Regression | FamilyName::MultivariateNormal => usize::MAX,
                _ => 1 + usize::from(family.has_sizes() || family == FamilyName::Categorical),
            },
        );
        ensure!(
            width == columns.len() && (1..=most).contains(&width),
            "{family} cannot take {width} columns"
        );
        let mut sample = Self { family, values: Values::Borrowed(rows), columns, symbols };
        sample.check()?;
        if width == 1 && family.has_sizes() {
            sample.values = Values::Owned([rows.column(0), &vec![1.0; rows.len()]].concat());
            sample.columns.push(String::new());
        }
        Ok(sample)
    }

    /// The same, with a copy of the rows.
    #[doc(hidden)]
    pub fn into_owned(self) -> Sample<'static> {
        self.select(&Vec::from_iter(0..self.rows().len()))
    }

    /// The rows.
    pub fn rows(&self) -> Rows<'_> {
        match &self.values {
            Values::Borrowed(rows) => *rows,
            Values::Owned(values) => Rows::from_columns(values, self.columns.len()),
        }
    }

    /// Just these rows.
    pub fn select(&self, chosen: &[usize]) -> Sample<'static> {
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

    /// What people call each value of the family's parameters, in the library's order.
    #[doc(hidden)]
    pub fn parameter_names(&self) -> Vec<String> {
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

    /// Restates an error by the columns' names.
    pub fn explain(&self, error: Error) -> Error {
        match error {
            Error::Collinear { predictor } => Error::Invalid(format!(
                "column {} is constant, or collinear with the predictors before it: leave it out with --predictors",
                quoted(&self.columns[predictor + 1])
            )),
            other => other,
        }
    }

    fn check(&self) -> Result<()> {
        let rows = self.rows();
        let checked = match (self.family, rows.width()) {
            (FamilyName::Binomial, 1) => {
                let hint =
                    |error| with_words(error, |_| "; counts of successes need --trials".into());
                return Bernoulli::default().check(rows).map_err(hint);
            }
            (FamilyName::Binomial, _) => return self.check_pairs(&BinomialWithTrials::default()),
            (FamilyName::Poisson | FamilyName::NegativeBinomial, 1) => {
                Poisson::default().check(rows)
            }
            (FamilyName::Poisson | FamilyName::NegativeBinomial, _) => {
                return self.check_pairs(&PoissonWithExposure::default());
            }
            (FamilyName::Exponential | FamilyName::LogNormal, _) => {
                Exponential::default().check(rows)
            }
            (FamilyName::Categorical, 1) => Ok(()),
            (FamilyName::Categorical, _) => {
                self.require_beside()?;
                Poisson::default().check(rows.columns(1..2)).map_err(|error| error.offset(0, 1))
            }
            _ => Normal::default().check(rows),
        };
        Ok(checked?)
    }

    /// Checks counts against their trials or exposures, and names both values of a bad pair.
    fn check_pairs(&self, family: &dyn LogDensity) -> Result<()> {
        let beside = |row: usize| {
            format!(" ({} is {})", quoted(&self.columns[1]), self.rows().column(1)[row])
        };
        family.check(self.rows()).map_err(|error| with_words(error, beside))?;
        self.require_beside()
    }

    /// Requires a value in the second column wherever the first has one, lest data vanish unnoticed.
    fn require_beside(&self) -> Result<()> {
        let mut pairs = self.rows().column(0).iter().zip(self.rows().column(1));
        let lone = pairs.position(|(first, second)| !first.is_nan() && second.is_nan());
        let expected = format!("given, as {} is", quoted(&self.columns[0]));
        lone.map_or(Ok(()), |row| Err(Error::Cell { row, column: 1, expected }))
    }
}

/// `error`, with some `words` on its row added if it is about a value in the first column.
pub(super) fn with_words(error: bda_core::Error, words: impl Fn(usize) -> String) -> Error {
    match error {
        bda_core::Error::Value { row, column: 0, expected, .. } => {
            Error::Cell { row, column: 0, expected: format!("{expected}{}", words(row)) }
        }
        other => other.into(),
    }
}
