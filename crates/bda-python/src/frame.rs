//! A user's columns as a source for `bda-data`, and the rows that it reads from them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bda_data::{Columns, Error, ReadOptions, Sequences, Series, Source, Table, Values};
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::data::{from_json, in_python_terms, value_error};

/// The columns of a `bda._frame.Frame`, which are asked for a block at a time.
struct Handed {
    frame: Py<PyAny>,
    names: Vec<String>,
    rows: usize,
    index: Vec<usize>,
}

fn to_vec<T: Element + Copy>(array: &Bound<PyAny>, mut room: Vec<T>) -> PyResult<Vec<T>> {
    room.clear();
    let array = array.extract::<PyReadonlyArray1<T>>()?;
    match array.as_slice() {
        Ok(values) => room.extend_from_slice(values),
        Err(_) => room.extend(array.as_array()),
    }
    Ok(room)
}

impl Handed {
    /// See `bda._frame.Block`.
    fn block(
        &self,
        py: Python,
        place: usize,
        rows: Range<usize>,
        room: Vec<f64>,
    ) -> PyResult<bda_data::Result<Values>> {
        let block = self.frame.bind(py).call_method1("block", (place, rows.start, rows.end))?;
        let (kind, array, more): (String, Bound<PyAny>, Bound<PyAny>) = block.extract()?;
        let counts = || to_vec::<i64>(&array, Vec::new());
        let codes = || to_vec::<u32>(&array, Vec::new());
        let levels = || more.extract::<Vec<String>>();
        Ok(Ok(match kind.as_str() {
            "float64" => to_vec(&array, room)?.into(),
            "float32" => {
                let values = to_vec::<f32>(&array, Vec::new())?;
                py.detach(|| values.into())
            }
            "float16" => Values::halves(to_vec(&array, Vec::new())?),
            "integers" => counts()?.into(),
            "text" => Values::dictionary(codes()?, levels()?),
            "symbols" => Values::symbols(codes()?, levels()?),
            "ordered" => Values::ordered(codes()?, levels()?),
            "durations" => Values::durations(counts()?, Duration::from_nanos(more.extract()?)),
            "periods" => return Ok(Values::periods(counts()?, &more.extract::<String>()?)),
            _ => {
                let (tick, zone): (u64, Option<String>) = more.extract()?;
                return Ok(Values::instants(
                    counts()?,
                    Duration::from_nanos(tick),
                    zone.as_deref(),
                ));
            }
        }))
    }
}

impl Columns for Handed {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn values(&self, place: usize, rows: Range<usize>) -> bda_data::Result<Values> {
        self.numbers(place, rows, Vec::new())
    }

    fn index(&self) -> Vec<usize> {
        self.index.clone()
    }

    fn has_plain_numbers(&self, place: usize) -> bool {
        Python::attach(|py| {
            self.frame.bind(py).call_method1("has_plain_numbers", (place,))?.is_truthy()
        })
        .unwrap_or(false)
    }

    fn numbers(
        &self,
        place: usize,
        rows: Range<usize>,
        room: Vec<f64>,
    ) -> bda_data::Result<Values> {
        Python::attach(|py| {
            self.block(py, place, rows, room)
                .map_err(|error| Error::Invalid(error.value(py).to_string()))?
        })
    }
}

/// A user's columns, and the options for reading them.
#[pyclass(frozen, module = "bda._native")]
pub(crate) struct Frame {
    columns: Arc<Handed>,
    pub(crate) options: ReadOptions,
}

#[pymethods]
impl Frame {
    /// `options` is the JSON of [`ReadOptions`].
    #[new]
    fn new(
        frame: Py<PyAny>,
        names: Vec<String>,
        rows: usize,
        index: Vec<usize>,
        options: &str,
        lengths: Option<Vec<usize>>,
    ) -> PyResult<Self> {
        let mut options: ReadOptions = from_json(options)?;
        options.lengths = lengths;
        Ok(Self { columns: Arc::new(Handed { frame, names, rows, index }), options })
    }
}

impl Frame {
    /// Its columns, which messages call by this `name`.
    pub(crate) fn source(&self, name: &'static str) -> Source {
        Source::Columns(self.columns.clone(), name)
    }

    pub(crate) fn data(&self) -> Source {
        self.source("the data")
    }

    pub(crate) fn rows(&self) -> usize {
        self.columns.rows
    }
}

/// What the user should know of how a `table` was read, and then these `others`.
pub(crate) fn warnings(
    table: &Table,
    others: impl IntoIterator<Item = impl ToString>,
) -> Vec<String> {
    let others = others.into_iter().map(|each| each.to_string());
    table.warnings().into_iter().chain(others).map(in_python_terms).collect()
}

/// Where each row of a `table` stands among the user's, unless each is in its place.
pub(crate) fn places<'py>(py: Python<'py>, table: &Table) -> Option<Bound<'py, PyArray1<usize>>> {
    let last = table.len() - 1;
    let is_moved = table.is_reordered() || table.row_number(last) != last;
    is_moved.then(|| Vec::from_iter((0..=last).map(|row| table.row_number(row))).into_pyarray(py))
}

/// A model's columns, with each sequence's rows together and in order.
#[pyclass(frozen, module = "bda._native")]
pub(crate) struct Data {
    pub(crate) series: Series,
    #[pyo3(get)]
    pub(crate) warnings: Vec<String>,
}

impl Data {
    /// Does `work` on about `size` of its values, and restates any error in the user's terms.
    pub(crate) fn run<T: Send>(
        &self,
        py: Python,
        size: usize,
        work: impl FnOnce(&Sequences) -> bda_data::Result<T> + Send,
    ) -> PyResult<T> {
        crate::threads::run(py, size, || self.series.run(work).map_err(value_error))
    }
}

#[pymethods]
impl Data {
    fn places<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<usize>>> {
        places(py, &self.series.table)
    }

    fn sequence_names(&self) -> Option<Vec<&str>> {
        self.series.table.sequence_names().map(|names| names.iter().collect())
    }
}
