//! Hidden Markov models as plain arrays, which is how `bda.hmm` keeps them.

use std::ops::ControlFlow;

use bda_core::nalgebra::DMatrix;
use bda_hmm::{Chain, Fit, Probabilities, Progress, Stop, Topology};
use bda_model::{self as model, NamedFit, NamedHmm, Schema};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::{Array, from_json, table, value_error};
use crate::model::simulated;
use crate::threads::{run, run_fit};

/// The start, the transitions and the emissions' values; the log-likelihood at each step; and
/// whether the fit converged.
type Outcome = (Vec<f64>, Vec<f64>, Vec<f64>, Vec<f64>, bool);

fn outcome(fit: bda_hmm::Result<NamedFit>) -> PyResult<Outcome> {
    let fit = fit.map_err(value_error)?;
    let (hmm, best) = (fit.model.hmm(), fit.fits.best());
    let emitted = fit.model.parameters().into_iter().filter(|(id, _)| id.block.is_some());
    Ok((
        hmm.initial().as_slice().to_vec(),
        hmm.transitions().transpose().as_slice().to_vec(),
        emitted.flat_map(|(_, parameter)| parameter.values).collect(),
        best.trace.clone(),
        best.stop == Stop::Converged,
    ))
}

fn matrix(array: &PyReadonlyArray2<f64>) -> DMatrix<f64> {
    let rows = array.as_array();
    DMatrix::from_row_iterator(rows.nrows(), rows.ncols(), rows.iter().copied())
}

#[pyfunction]
pub(crate) fn stationary(transitions: PyReadonlyArray2<f64>) -> PyResult<Vec<f64>> {
    let transitions = matrix(&transitions);
    let start = vec![1.0 / transitions.nrows() as f64; transitions.nrows()];
    let shares = Chain::new(start, transitions).and_then(|chain| chain.stationary());
    Ok(shares.map_err(value_error)?.as_slice().to_vec())
}

/// The families of a model's columns.
#[pyclass(frozen, module = "bda._native")]
pub(crate) struct Emissions(Schema);

#[pymethods]
impl Emissions {
    /// From the JSON of a model file's `emissions`, without their states.
    #[new]
    fn new(blocks: &str) -> PyResult<Self> {
        Schema::new(from_json(blocks)?, Vec::new()).map(Self).map_err(value_error)
    }

    fn hmm(
        this: Py<Self>,
        initial: PyReadonlyArray1<f64>,
        transitions: PyReadonlyArray2<f64>,
        values: PyReadonlyArray1<f64>,
    ) -> PyResult<Hmm> {
        let chain =
            Chain::new(initial.as_array().to_vec(), matrix(&transitions)).map_err(value_error)?;
        let hmm = this
            .get()
            .0
            .hmm(chain, values.as_slice().map_err(value_error)?)
            .map_err(value_error)?;
        Ok(Hmm { emissions: this, hmm })
    }

    #[allow(clippy::too_many_arguments, reason = "they are Python's")]
    fn search(
        &self,
        py: Python,
        rows: PyReadonlyArray2<f64>,
        lengths: Option<Vec<usize>>,
        states: usize,
        left_right: bool,
        max_steps: Option<usize>,
        seed: u64,
    ) -> PyResult<Outcome> {
        let rows = Array::of(&rows)?;
        run_fit(py, |watch| {
            let fit = Fit::new().seed(seed).topology(if left_right {
                Topology::LeftRight
            } else {
                Topology::Full
            });
            let fit = max_steps.into_iter().fold(fit, Fit::max_steps).on_progress(watch);
            outcome(
                rows.sequences(lengths.as_deref())
                    .and_then(|data| self.0.fit(fit, states..=states, &data)),
            )
        })
    }
}

/// A model with its parameters.
#[pyclass(frozen, module = "bda._native")]
pub(crate) struct Hmm {
    emissions: Py<Emissions>,
    hmm: bda_hmm::Hmm,
}

impl Hmm {
    fn named(&self) -> PyResult<NamedHmm> {
        NamedHmm::new(self.emissions.get().0.clone(), &self.hmm).map_err(value_error)
    }

    fn ask<T: Send>(
        &self,
        rows: &PyReadonlyArray2<f64>,
        lengths: Option<Vec<usize>>,
        question: impl FnOnce(&bda_hmm::Hmm, &bda_hmm::Sequences) -> bda_hmm::Result<T> + Send,
    ) -> PyResult<T> {
        let array = Array::of(rows)?;
        run(rows.py(), array.values.len() * self.hmm.states(), || {
            array
                .sequences(lengths.as_deref())
                .and_then(|data| question(&self.hmm, &data))
                .map_err(value_error)
        })
    }
}

#[pymethods]
impl Hmm {
    fn score(&self, rows: PyReadonlyArray2<f64>, lengths: Option<Vec<usize>>) -> PyResult<f64> {
        self.ask(&rows, lengths, |hmm, data| hmm.ln_likelihood(data))
    }

    fn viterbi<'py>(
        &self,
        rows: PyReadonlyArray2<'py, f64>,
        lengths: Option<Vec<usize>>,
    ) -> PyResult<(f64, Bound<'py, PyArray1<u32>>)> {
        let path = self.ask(&rows, lengths, |hmm, data| hmm.viterbi(data))?;
        Ok((path.ln_joint, path.states.into_pyarray(rows.py())))
    }

    fn posteriors(
        &self,
        rows: PyReadonlyArray2<f64>,
        lengths: Option<Vec<usize>>,
    ) -> PyResult<Table> {
        self.ask(&rows, lengths, |hmm, data| hmm.posteriors(data)).map(Table)
    }

    /// Each row's state, and then its values.
    fn simulate<'py>(
        &self,
        py: Python<'py>,
        length: usize,
        seed: u64,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let model = model::Model::Hmm(self.named()?);
        table(py, simulated(py, &model, length, 1, None, seed)?.0, model.simulated_columns().len())
    }

    /// Fits from here, but for the parameters named in `held`. With `steps`, it makes at most so
    /// many plain ones, and stops after the first that follows a gain of less than `tolerance`.
    fn refine(
        &self,
        rows: PyReadonlyArray2<f64>,
        lengths: Option<Vec<usize>>,
        held: Vec<String>,
        steps: Option<usize>,
        tolerance: f64,
    ) -> PyResult<Outcome> {
        let (named, array) = (self.named()?, Array::of(&rows)?);
        run_fit(rows.py(), |watch| {
            let (mut before, mut gain) = (f64::NAN, f64::NAN);
            let watch = move |now: &Progress| {
                let is_done = steps.is_some() && gain < tolerance;
                gain = now.objective - std::mem::replace(&mut before, now.objective);
                if is_done { ControlFlow::Break(()) } else { watch(now) }
            };
            let options = named.fixing(Fit::new(), &held).map_err(value_error)?;
            let fit = steps.into_iter().fold(options, Fit::em_steps);
            outcome(
                array
                    .sequences(lengths.as_deref())
                    .and_then(|data| named.refine(fit.on_progress(watch), &data)),
            )
        })
    }
}

/// Probabilities that NumPy takes over without a copy. Nothing here reads them again.
#[pyclass(frozen, module = "bda._native")]
pub(crate) struct Table(Probabilities);

#[pymethods]
impl Table {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (interface, matrix) = (PyDict::new(py), self.0.matrix());
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "=f8")?;
        interface.set_item("shape", matrix.shape())?;
        interface.set_item("data", (matrix.as_ptr().expose_provenance(), false))?;
        Ok(interface)
    }
}
