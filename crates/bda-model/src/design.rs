//! From the named columns to the columns that the model itself takes, lags included.

use std::collections::{HashMap, VecDeque};

use bda_data::Basis;
use nalgebra::DMatrix;

use super::emission::Input;
use super::schema::{Column, Schema};
use crate::{Error, Result, Sequences};

/// Where each of the model's own columns comes from.
#[derive(Debug, Clone)]
pub(super) struct Design {
    sources: Vec<Source>,
    /// The number of named columns.
    pub(super) width: usize,
    pub(super) lags: usize,
}

#[derive(Debug, Clone, PartialEq)]
enum Source {
    Column {
        index: usize,
        lag: usize,
    },
    /// The product of functions of columns, so many rows back.
    Product(Vec<(usize, Basis)>, usize),
    Constant(f64),
}

impl Design {
    pub(super) fn new(schema: &Schema) -> Self {
        Self { lags: schema.lags(), ..Self::of(&schema.columns(), schema.inputs()) }
    }

    /// The design that makes `inputs` from the named `columns`, with no rows set aside as lags.
    pub(super) fn of<'a>(columns: &[Column], inputs: impl Iterator<Item = Input<'a>>) -> Self {
        let places: HashMap<_, _> =
            columns.iter().map(|column| column.name.as_str()).zip(0..).collect();
        let source = |input| match input {
            Input::Regressor(regressor, lag) => match &regressor.parts[..] {
                [(name, Basis::Identity)] => Source::Column { index: places[&**name], lag },
                parts => Source::Product(
                    parts.iter().map(|(name, basis)| (places[&**name], *basis)).collect(),
                    lag,
                ),
            },
            Input::Lag(name, lag) => Source::Column { index: places[name], lag },
            Input::Constant(value) => Source::Constant(value),
        };
        Self { sources: inputs.map(source).collect(), width: places.len(), lags: 0 }
    }

    pub(super) fn require_width(&self, width: usize) -> Result<()> {
        Error::require_width(self.width, width)
    }

    /// The model's columns, from the first row of each sequence that has all its lags.
    pub(super) fn apply<'a>(&self, data: &'a Sequences) -> Result<Sequences<'a>> {
        self.require_width(data.rows().width())?;
        if self.lags == 0
            && self
                .sources
                .iter()
                .enumerate()
                .all(|(index, source)| *source == Source::Column { index, lag: 0 })
        {
            return Ok(data.borrowed());
        }
        if self.lags > 0 && !data.is_empty() {
            data.require_longer_than(self.lags)?;
        }
        let (kept, mut values) = (data.ranges_after(self.lags).collect::<Vec<_>>(), Vec::new());
        let len: usize = kept.iter().map(|rows| rows.len()).sum();
        values.reserve_exact(len * self.sources.len());
        for source in &self.sources {
            match *source {
                Source::Constant(value) => values.resize(values.len() + len, value),
                Source::Product(ref parts, lag) => {
                    let start = values.len();
                    values.resize(start + len, 1.0);
                    for (index, basis) in parts {
                        let column = kept.iter().filter(|rows| !rows.is_empty()).flat_map(|rows| {
                            &data.rows().column(*index)[rows.start - lag..rows.end - lag]
                        });
                        column
                            .zip(&mut values[start..])
                            .for_each(|(x, product)| *product *= basis.at(*x));
                    }
                }
                Source::Column { index, lag } => {
                    kept.iter().filter(|rows| !rows.is_empty()).for_each(|rows| {
                        values.extend_from_slice(
                            &data.rows().column(index)[rows.start - lag..rows.end - lag],
                        );
                    })
                }
            }
        }
        Ok(data.excerpt_with(kept, DMatrix::from_vec(len, self.sources.len(), values)))
    }

    /// Runs `task` on the model's columns, and has any error point into `data`.
    pub(super) fn run<T>(
        &self,
        data: &Sequences,
        task: impl FnOnce(&Sequences) -> Result<T>,
    ) -> Result<T> {
        task(&self.apply(data)?)
            .map_err(|error| self.locate(error, |row| data.row_after(self.lags, row)))
    }

    pub(super) fn locate(&self, error: Error, to_row: impl Fn(usize) -> usize) -> Error {
        // A constant can only be the trials of the column before it.
        let source = |column: usize| {
            let named =
                self.sources.iter().take(column + 1).rev().find_map(|source| match *source {
                    Source::Column { index, lag } => Some((index, lag)),
                    Source::Product(ref parts, lag) => Some((parts[0].0, lag)),
                    Source::Constant(_) => None,
                });
            named.unwrap_or_default()
        };
        let lag = if let Error::Domain(bda_core::Error::Value { column, .. }) = error {
            source(column).1
        } else {
            0
        };
        error.relocated(|row| to_row(row).saturating_sub(lag), |column| source(column).0)
    }

    /// The model's row, from a row of the named columns and those before it, latest first.
    pub(super) fn fill(&self, named: &[f64], history: &History, row: &mut Vec<f64>) {
        row.clear();
        let at = |index: usize, lag: usize| match lag.checked_sub(1) {
            None => named[index],
            Some(back) => history.0.get(back).map_or(f64::NAN, |earlier| earlier[index]),
        };
        row.extend(self.sources.iter().map(|source| match *source {
            Source::Column { index, lag } => at(index, lag),
            Source::Product(ref parts, lag) => {
                parts.iter().map(|(index, basis)| basis.at(at(*index, lag))).product()
            }
            Source::Constant(value) => value,
        }));
    }

    /// The model's row at each of these `values` of the named column at `index`. What does not read that
    /// column is NaN, and the other parts of an interaction are at their means in `data`.
    pub(super) fn rows_along(
        &self,
        index: usize,
        values: &[f64],
        data: &Sequences,
    ) -> Vec<Vec<f64>> {
        let mean = |(column, basis): &(usize, Basis)| {
            let seen = data.rows().column(*column).iter().filter(|x| !x.is_nan());
            seen.clone().map(|x| basis.at(*x)).sum::<f64>() / seen.count() as f64
        };
        let mut rows = vec![Vec::new(); values.len()];
        for source in &self.sources {
            let (varied, scale) = match source {
                Source::Column { index: own, lag: 0 } if *own == index => {
                    (vec![Basis::Identity], 1.0)
                }
                Source::Product(parts, 0) if parts.iter().any(|(own, _)| *own == index) => (
                    parts
                        .iter()
                        .filter(|(own, _)| *own == index)
                        .map(|(_, basis)| *basis)
                        .collect(),
                    parts.iter().filter(|(own, _)| *own != index).map(mean).product(),
                ),
                Source::Constant(value) => (Vec::new(), *value),
                _ => (Vec::new(), f64::NAN),
            };
            for (row, value) in rows.iter_mut().zip(values) {
                row.push(varied.iter().fold(scale, |product, basis| product * basis.at(*value)));
            }
        }
        rows
    }

    /// Remembers `named` for as long as a lag needs it.
    pub(super) fn remember(&self, named: &[f64], history: &mut History) {
        if self.lags > 0 {
            history.0.truncate(self.lags - 1);
            history.0.push_front(named.to_vec());
        }
    }
}

/// The last few rows of a sequence, latest first.
#[derive(Debug, Clone, Default)]
pub(super) struct History(pub(super) VecDeque<Vec<f64>>);
