//! Arrays on their way in and out, and errors in Python's terms.

use std::fmt::Display;

use bda_core::Rows;
use bda_core::report::{counted, quoted};
use bda_hmm::{Error, Sequences};
use bda_model::{Column, Pace, Spacing, Transform};
use numpy::{IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::time::{Clock, Times};

/// `message`, with each option such as `--max-steps` spelt as the argument `max_steps`.
pub(crate) fn in_python_terms(message: impl Display) -> String {
    let word = |word: &str| match word.split_once("--") {
        Some((before @ ("" | "(" | "`"), option)) if option.starts_with(char::is_alphabetic) => {
            format!("{before}{}", option.replace('-', "_"))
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

/// Named columns, with each sequence's rows together and in order.
#[pyclass(frozen, module = "bda._native")]
pub(crate) struct Data {
    pub(crate) columns: Vec<Column>,
    pub(crate) sequences: Sequences<'static>,
    /// Where each row stood among the user's, if they were moved.
    pub(crate) order: Option<Vec<usize>>,
    /// Each column that was made from another, with its transform as the last sequence left it.
    pub(crate) transforms: Vec<(usize, Transform)>,
    pub(crate) spacing: Spacing,
    pace: Pace,
}

#[pymethods]
impl Data {
    /// The values of the `transformed` columns are those that they are to be made from.
    #[new]
    #[allow(clippy::too_many_arguments, reason = "they are Python's")]
    fn new(
        py: Python,
        columns: Vec<PyColumn>,
        values: PyReadonlyArray2<f64>,
        lengths: Option<Vec<usize>>,
        order: Option<numpy::PyReadonlyArray1<usize>>,
        transformed: Vec<usize>,
        clock: Option<&Clock>,
        times: Option<Times>,
    ) -> PyResult<Self> {
        let column = |(name, symbols, is_response): PyColumn| Column {
            is_response,
            ..Column::given(&name, symbols)
        };
        let array = Array::of(&values)?;
        let sequences = crate::threads::run(py, array.values.len(), || {
            array.sequences(lengths.as_deref()).map(Sequences::into_owned).map_err(value_error)
        })?;
        let order = order.map(|order| order.as_array().to_vec());
        let columns: Vec<_> = columns.into_iter().map(column).collect();
        let lengths = lengths.unwrap_or_else(|| vec![sequences.len()]);
        let timed = clock.map(|clock| clock.count(times.as_ref(), &lengths)).transpose()?;
        let (pace, spacing, elapsed) = timed.unwrap_or((Pace::Rows, Spacing::default(), None));
        let mut data = Self {
            transforms: transforms(&columns, &transformed),
            columns,
            sequences,
            order,
            spacing,
            pace,
        };
        if !data.transforms.is_empty() {
            let holes = elapsed.as_deref().filter(|_| !matches!(pace, Pace::Continuous(_)));
            data.transform(holes).map_err(|error| data.explain(error))?;
        }
        data.sequences = elapsed
            .into_iter()
            .try_fold(data.sequences, Sequences::with_elapsed)
            .map_err(value_error)?;
        Ok(data)
    }

    /// The same rows without their last column, which has their labels.
    fn labelled(&self) -> PyResult<Self> {
        Ok(Self {
            columns: self.columns[..self.columns.len().saturating_sub(1)].to_vec(),
            sequences: self.sequences.labelled_by_last_column().map_err(value_error)?.into_owned(),
            order: self.order.clone(),
            transforms: self.transforms.clone(),
            spacing: self.spacing.clone(),
            pace: self.pace,
        })
    }

    /// What a user should know of how the times were counted.
    fn warnings(&self) -> Vec<String> {
        (self.pace == Pace::Uneven).then(|| in_python_terms(Pace::UNEVEN)).into_iter().collect()
    }
}

/// The transform that the name of each of the `transformed` columns spells.
pub(crate) fn transforms(columns: &[Column], transformed: &[usize]) -> Vec<(usize, Transform)> {
    transformed
        .iter()
        .filter_map(|&place| Some((place, Transform::parse(&columns.get(place)?.name)?)))
        .collect()
}

/// The column that `name` is made from, if it spells a transform such as `diff(log(close))`.
#[pyfunction]
pub(crate) fn source_of(name: &str) -> Option<String> {
    Transform::parse(name).map(|transform| transform.column)
}

impl Data {
    /// No change is taken across a hole, which is a row more than one of these `steps` after the last.
    fn transform(&mut self, steps: Option<&[f64]>) -> bda_hmm::Result<()> {
        let mut values = self.sequences.rows().as_matrix().into_owned();
        for &mut (column, ref mut transform) in &mut self.transforms {
            for rows in self.sequences.ranges() {
                transform.restart();
                for row in rows {
                    if steps.is_some_and(|steps| steps[row] > 1.0) {
                        transform.restart();
                    }
                    let (value, expected) = (values[(row, column)], Transform::EXPECTED);
                    values[(row, column)] = transform
                        .apply(value)
                        .ok_or(bda_core::Error::Value { row, column, value, expected })?;
                }
            }
        }
        let lengths: Vec<_> = self.sequences.ranges().map(|rows| rows.len()).collect();
        self.sequences = Sequences::from_matrix(values).with_lengths(&lengths)?;
        Ok(())
    }

    pub(crate) fn describe(&self) -> String {
        let rows = self.sequences.rows();
        let missing = match rows.as_matrix().iter().filter(|value| value.is_nan()).count() {
            0 => "no values".into(),
            count => counted(count, "value"),
        };
        let read = format!("{}, {missing} missing", counted(rows.len(), "row"));
        in_python_terms(self.pace.describe(read, self.sequences.elapsed()))
    }

    /// Restates an error by the names of these columns, and the user's own numbers for the rows.
    pub(crate) fn explain(&self, error: Error) -> PyErr {
        let own = |row: usize| {
            self.order.as_ref().and_then(|order| order.get(row)).map_or(row, |row| *row)
        };
        let name = |column: usize| {
            self.columns.get(column).map_or(column.to_string(), |each| quoted(&each.name))
        };
        value_error(match error.relocated(own, |column| column) {
            Error::Domain(bda_core::Error::Value { row, column, value, expected }) => {
                format!("row {row} of column {} is {value}, but must be {expected}", name(column))
            }
            Error::Cell { row, column, expected } => {
                format!("row {} of column {} must be {expected}", row, name(column))
            }
            Error::Column { column, cause } => format!("column {} {cause}", name(column)),
            other => other.to_string(),
        })
    }
}
