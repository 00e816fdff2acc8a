//! Arrays on their way in and out, and errors in Python's terms.

use std::fmt::Display;

use bda_core::Rows;
use bda_model::{Column, Sequences};
use numpy::{IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// `message`, with each option such as `--max-steps` spelt as the argument `max_steps`.
pub(crate) fn in_python_terms(message: impl Display) -> String {
    let word = |word: &str| match word.split_once("--") {
        Some((before @ ("" | "(" | "`"), option)) if option.starts_with(char::is_alphabetic) => {
            let (name, value) = option.split_at(option.find('=').unwrap_or(option.len()));
            format!("{before}{}{value}", name.replace('-', "_"))
        }
        _ => word.to_owned(),
    };
    message.to_string().split(' ').map(word).collect::<Vec<_>>().join(" ")
}

pub(crate) fn value_error(message: impl Display) -> PyErr {
    PyValueError::new_err(in_python_terms(message))
}

pub(crate) fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> PyResult<T> {
    // By way of a value, so that an error names no place in text that the user never saw.
    serde_json::from_str(text).and_then(serde_json::from_value).map_err(value_error)
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(value_error)
}

/// A column's name, its symbols if it has any, and whether the model describes it.
pub(crate) type PyColumn = (String, Option<Vec<String>>, bool);

pub(crate) fn to_python(columns: Vec<Column>) -> Vec<PyColumn> {
    columns
        .into_iter()
        .map(|Column { name, symbols, is_response, .. }| (name, symbols, is_response))
        .collect()
}

/// Room for a table, or an error where a failed allocation would end the process.
pub(crate) fn room_for(rows: usize, width: usize) -> PyResult<Vec<f64>> {
    let mut values = Vec::new();
    let reserved = values.try_reserve_exact(rows.saturating_mul(width));
    reserved.map_err(|_| value_error(format!("{rows} rows of {width} do not fit in memory")))?;
    Ok(values)
}

/// The array whose rows of this `width` lie end to end in `values`.
pub(crate) fn table(py: Python, values: Vec<f64>, width: usize) -> PyResult<Bound<PyArray2<f64>>> {
    let rows = values.len() / width.max(1);
    values.into_pyarray(py).reshape([rows, width])
}

/// The values of a contiguous array in either order, which other threads may read.
#[derive(Clone, Copy)]
pub(crate) struct Array<'a> {
    pub(crate) values: &'a [f64],
    width: usize,
    by_column: bool,
}

impl<'a> Array<'a> {
    pub(crate) fn of(array: &'a PyReadonlyArray2<f64>) -> PyResult<Self> {
        let values = array.as_slice().map_err(value_error)?;
        Ok(Self { values, width: array.shape()[1], by_column: array.is_fortran_contiguous() })
    }

    pub(crate) fn sequences(self, lengths: Option<&[usize]>) -> bda_hmm::Result<Sequences<'a>> {
        let data = match self.by_column {
            true => Sequences::new(Rows::from_columns(self.values, self.width)),
            false => Sequences::from_row_major(self.values, self.width)?,
        };
        lengths.into_iter().try_fold(data, Sequences::with_lengths)
    }
}
