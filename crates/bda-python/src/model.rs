//! A model of any kind, from its specification to its verbs.

use std::sync::Arc;

use bda_core::SeededRng;
use bda_core::rand::SeedableRng;
use bda_core::report::{Report, quoted};
use bda_data::CellReader;
use bda_model::{
    self as model, Column, Details, Emission, ExtraColumns, ForecastOptions, Given, ModelFile,
    Outlook, Transform,
};
use numpy::PyArray2;
use pyo3::prelude::*;

use crate::data::{
    PyColumn, from_json, in_python_terms, room_for, table, to_json, to_python, value_error,
};
use crate::distribution::Distribution;
use crate::frame::{Data, Frame, warnings};
use crate::threads::{run, run_fit};

type Table<'py> = Bound<'py, PyArray2<f64>>;

/// The names of the columns of Gibbs draws, and their values.
type Draws<'py> = Option<(Vec<String>, Table<'py>)>;

/// At each step, the distribution of each column that is a number.
type Distributions = Vec<Vec<Option<Distribution>>>;

/// The columns, the rows, the length of each sequence, and any warnings.
type Simulated<'py> = (Vec<PyColumn>, Table<'py>, Vec<usize>, Vec<String>);

/// What to fit.
#[pyclass(module = "bda._native")]
pub(crate) struct Specification(model::Specification);

#[pymethods]
impl Specification {
    /// `kind` is the JSON of a [`model::Kind`].
    #[new]
    fn new(
        kind: &str,
        weights: Option<String>,
        condition_on: Option<usize>,
        seed: u64,
        level: f64,
    ) -> PyResult<Self> {
        let plain = model::Specification::new(from_json(kind)?, Vec::new());
        Ok(Self(model::Specification { weights, condition_on, seed, level, ..plain }))
    }

    /// Adds the columns of `NAME[,NAME…][:FAMILY[(OPTIONS)]]`.
    fn describe(&mut self, columns: &str) -> PyResult<()> {
        self.0.emissions.extend(Emission::parse(columns).map_err(value_error)?);
        Ok(())
    }

    fn other_columns(&self) -> Vec<String> {
        self.0.other_columns()
    }

    /// The model, the fit's JSON, its report, its warnings and any draws.
    fn fit<'py>(
        &self,
        py: Python<'py>,
        frame: &Frame,
        init: Option<&Model>,
    ) -> PyResult<(Model, String, String, Vec<String>, Draws<'py>)> {
        let options = init
            .map_or_else(|| frame.options.clone(), |init| frame.options.remembering(&init.0.index));
        let mut specification = self.0.clone();
        let mut series = run(py, frame.rows(), || {
            specification.read(frame.data(), &options).map_err(value_error)
        })?;
        let (fitted, json, report) = run_fit(py, |mut watch| {
            let fitted = specification.fit_series(&mut series, &mut watch).map_err(value_error)?;
            let json = to_json(&fitted)?;
            let report = fitted.report(&in_python_terms(series.describe())).to_string();
            Ok((fitted, json, report))
        })?;
        let draws = match &fitted.details {
            Details::Hmm(details) => details
                .draws()
                .map(|draws| Ok::<_, PyErr>((details.draw_names(), matrix(py, &draws.values)?))),
            _ => None,
        };
        let warnings = warnings(&series.table, &fitted.warnings);
        Ok((Model(fitted.file()), json, report, warnings, draws.transpose()?))
    }
}

fn matrix<'py>(py: Python<'py>, values: &bda_core::nalgebra::DMatrix<f64>) -> PyResult<Table<'py>> {
    table(py, values.transpose().data.into(), values.ncols())
}

/// The rows of so many `sequences`, one after another, and the length of each.
pub(crate) fn simulated(
    py: Python,
    model: &model::Model,
    length: usize,
    sequences: usize,
    future: Option<&Given>,
    seed: u64,
) -> PyResult<(Vec<f64>, Vec<usize>)> {
    let rows = length.saturating_mul(sequences);
    let expected = if model.models_lengths() { sequences } else { rows };
    let mut values = room_for(expected, model.simulated_columns().len())?;
    let lengths = run(py, rows, || {
        let mut rng = SeededRng::seed_from_u64(seed);
        let lengths =
            model.simulator(length, future.and_then(Given::rows)).and_then(|mut simulator| {
                (0..sequences)
                    .map(|_| simulator.draw_within_sequence(length, &mut rng, &mut values))
                    .collect()
            });
        lengths.map_err(|error| {
            value_error(future.into_iter().fold(error, |error, future| future.locate(error)))
        })
    })?;
    Ok((values, lengths))
}

/// What a model file holds.
#[pyclass(frozen, module = "bda._native")]
pub(crate) struct Model(ModelFile);

impl Model {
    fn report(&self, task: &str) -> Report {
        Report::new(format!("{task}: {}", self.0.model.title()))
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        text.parse().map(Self).map_err(value_error)
    }

    fn to_json(&self) -> PyResult<String> {
        Ok(format!("{:#}", self.0.to_json().map_err(value_error)?))
    }

    fn save(&self, path: std::path::PathBuf) -> std::io::Result<()> {
        self.0.save(path)
    }

    fn title(&self) -> String {
        self.0.model.title()
    }

    fn columns(&self) -> Vec<PyColumn> {
        to_python(self.0.model.columns())
    }

    /// The columns that its own are made from.
    fn sources(&self) -> Vec<String> {
        self.0.model.columns().iter().map(|column| Transform::source(&column.name)).collect()
    }

    fn label_column(&self) -> Option<&str> {
        self.0.model.label_column()
    }

    fn read(
        &self,
        py: Python,
        frame: &Frame,
        labels: Option<&str>,
        weights: Option<&str>,
    ) -> PyResult<Data> {
        run(py, frame.rows(), || {
            let read =
                self.0.read_with(frame.data(), &frame.options, ExtraColumns { labels, weights });
            let (series, warning) = read.map_err(value_error)?;
            let others = warning
                .map(|each| each.to_string())
                .into_iter()
                .chain(series.unevenness().map(String::from));
            Ok(Data { warnings: warnings(&series.table, others), series })
        })
    }

    fn with_step_length(&self, length: f64) -> PyResult<Self> {
        let model = self.0.model.clone().with_step_length(length).map_err(value_error)?;
        Ok(Self(ModelFile { model, index: self.0.index.clone() }))
    }

    fn for_new_data(&self) -> Self {
        Self(ModelFile {
            model: self.0.model.clone().for_new_data().0,
            index: self.0.index.clone(),
        })
    }

    /// If the data are `weighted`, that is by their last column. The first impossible row comes as
    /// a warning.
    fn score(
        &self,
        py: Python,
        data: &Data,
        condition_on: usize,
        weighted: bool,
    ) -> PyResult<(f64, usize, Vec<f64>, Option<String>)> {
        let (model, series) = (&self.0.model, &data.series);
        let (score, impossible) = data.run(py, series.table.len(), |rows| {
            let rows = if weighted { model.weighted(rows)? } else { rows.borrowed() };
            let score = model.score(&rows, condition_on)?;
            let is_impossible = score.ln_likelihood == f64::NEG_INFINITY;
            Ok((score, is_impossible.then(|| model.first_impossible_row(&rows)).flatten()))
        })?;
        let warning =
            impossible.map(|row| series.table.locate(model::Error::Impossible { row }).to_string());
        Ok((score.ln_likelihood, score.n_observations, score.sequences, warning))
    }

    fn decode<'py>(&self, py: Python<'py>, data: &Data) -> PyResult<(Vec<PyColumn>, Table<'py>)> {
        let rows = data.series.table.len();
        let (columns, values) = run(py, rows, || {
            let decoded = data.series.run(|rows| self.0.model.decode(rows)).map_err(value_error)?;
            let mut values = room_for(rows, decoded.columns.len())?;
            (0..rows).for_each(|row| decoded.visit_row(row, |_, value| values.push(value)));
            Ok((decoded.columns, values))
        })?;
        let values = table(py, values, columns.len())?;
        Ok((to_python(columns), values))
    }

    /// Each row's results have these `quantiles` of the next row.
    fn filter(&self, quantiles: Vec<f64>) -> PyResult<Filter> {
        let model = &self.0.model;
        let next = model.next_row(&quantiles).map_err(value_error)?;
        let names = [model.filter_columns(), next.names()].concat();
        let columns = model.columns();
        let transforms = columns.iter().map(|column| Transform::parse(&column.name)).collect();
        let read = columns.into_iter().chain(model.labels_in("label").ok());
        Ok(Filter {
            readers: Column::to_read(&Vec::from_iter(read)).iter().map(CellReader::new).collect(),
            filter: model.filter(),
            has_steps: matches!(model.time_scale(), model::TimeScale::Steps(_)),
            next,
            transforms,
            names,
        })
    }

    /// The JSON of its steps, its report and its distributions.
    fn forecast(
        &self,
        py: Python,
        data: &Data,
        steps: Option<usize>,
        future: Option<&Frame>,
        level: f64,
        seed: u64,
    ) -> PyResult<(String, String, Vec<String>, Distributions)> {
        let read = future.map(|future| future.options.clone()).unwrap_or_default();
        let options = ForecastOptions {
            steps,
            future: future.map(|future| future.source("future")),
            read,
            level,
            seed,
        };
        let forecast =
            run(py, usize::MAX, || self.0.forecast(&data.series, &options).map_err(value_error))?;
        let mut report = self.report("Forecast");
        forecast.add_tables(&mut report);
        let distribution = |outlook: &Outlook| match outlook {
            Outlook::Number(distribution, _) => Some(Distribution(Arc::clone(distribution))),
            Outlook::Symbol(_) | Outlook::Unknown => None,
        };
        let distributions =
            forecast.steps.iter().map(|step| step.columns.iter().map(distribution).collect());
        Ok((
            to_json(&forecast)?,
            report.to_string(),
            forecast.warnings.iter().map(in_python_terms).collect(),
            distributions.collect(),
        ))
    }

    fn simulate<'py>(
        &self,
        py: Python<'py>,
        length: Option<usize>,
        sequences: usize,
        future: Option<&Frame>,
        seed: u64,
    ) -> PyResult<Simulated<'py>> {
        let options = future.map(|future| future.options.clone()).unwrap_or_default();
        let given = run(py, future.map_or(0, Frame::rows), || {
            self.0
                .given(future.map(|future| future.source("future")), &options)
                .map_err(value_error)
        })?;
        let length =
            length.or(given.rows().map(|rows| rows.len())).unwrap_or(self.0.model.usual_length());
        let columns = self.0.model.simulated_columns();
        let (values, lengths) =
            simulated(py, &self.0.model, length, sequences, Some(&given), seed)?;
        let values = table(py, values, columns.len())?;
        Ok((
            to_python(columns),
            values,
            lengths,
            given.warnings().iter().map(in_python_terms).collect(),
        ))
    }

    /// Its JSON, its report and the residuals.
    fn check<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
        lags: usize,
        level: f64,
        seed: u64,
    ) -> PyResult<(String, String, Table<'py>)> {
        let mut check = data.run(py, usize::MAX, |rows| {
            self.0.model.check(rows, lags, &mut SeededRng::seed_from_u64(seed))
        })?;
        // In Python a row is counted from 0, in the user's own order.
        for each in &mut check.interventions {
            each.time = data.series.table.time(each.row - 1).map(String::from);
            each.row = data.series.table.row_number(each.row - 1);
        }
        let mut report = self.report("Check");
        check.add_tables(&mut report, level);
        Ok((to_json(&check)?, report.to_string(), matrix(py, &check.values)?))
    }
}

/// A value of a column of numbers, or any other as a file would spell it.
#[derive(FromPyObject)]
enum Cell {
    Number(f64),
    Text(String),
}

/// Follows a stream of rows.
#[pyclass(module = "bda._native")]
pub(crate) struct Filter {
    filter: model::Filter,
    /// Whether a longer time between rows is a hole.
    has_steps: bool,
    next: model::NextRow,
    /// One for each column, and then one for any labels.
    readers: Vec<CellReader>,
    transforms: Vec<Option<Transform>>,
    /// The names of the results of a row.
    #[pyo3(get)]
    names: Vec<String>,
}

impl Filter {
    fn answer(
        &mut self,
        elapsed: f64,
        row: &[f64],
        label: Option<u32>,
        results: &mut Vec<f64>,
    ) -> bda_hmm::Result<()> {
        self.filter.answer_labelled(elapsed, row, label, results)?;
        self.next.describe(&self.filter, results);
        Ok(())
    }
}

#[pymethods]
impl Filter {
    /// Takes in the `cells` of one row. Its `transformed` columns are still to be made.
    fn update(
        &mut self,
        py: Python,
        cells: Vec<Cell>,
        transformed: Vec<usize>,
        elapsed: f64,
        label: Option<&str>,
    ) -> PyResult<Vec<f64>> {
        let width = self.transforms.len();
        if cells.len() != width {
            return Err(value_error(format!(
                "the model takes {width} values, not {}",
                cells.len()
            )));
        }
        let read = |(cell, reader): (&Cell, &mut CellReader)| match cell {
            Cell::Number(value) => Ok(*value),
            Cell::Text(text) => reader.read(text).map_err(value_error),
        };
        let mut row: Vec<_> =
            cells.iter().zip(&mut self.readers).map(read).collect::<PyResult<_>>()?;
        let label = match (label, self.readers.get_mut(width)) {
            (Some(text), Some(reader)) => reader.read(text).map_err(value_error)?,
            (Some(text), None) if !text.is_empty() => {
                return Err(value_error("the model has no hidden states for labels to name"));
            }
            _ => f64::NAN,
        };
        let label = (!label.is_nan()).then_some(label as u32);
        let mut results = Vec::new();
        let mut transforms = self.transforms.clone();
        for column in transformed {
            let Some(Some(transform)) = transforms.get_mut(column) else { continue };
            transform.cross(if self.has_steps { elapsed } else { 1.0 });
            let value = row[column];
            row[column] = transform.apply(value).ok_or_else(|| {
                value_error(format!(
                    "{} is {value}, but must be {}",
                    quoted(&transform.column),
                    transform.expected()
                ))
            })?;
        }
        run(py, 0, || self.answer(elapsed, &row, label, &mut results).map_err(value_error))?;
        self.transforms = transforms;
        Ok(results)
    }

    /// Takes in each sequence of `data` from its start.
    fn run<'py>(&mut self, py: Python<'py>, data: &Data) -> PyResult<Table<'py>> {
        let len = data.series.table.len();
        let mut values = Vec::new();
        let mut results = room_for(len, self.names.len())?;
        data.run(py, len, |sequences| {
            for rows in sequences.ranges() {
                self.restart();
                for row in rows {
                    values.clear();
                    values.extend(sequences.rows().row(row));
                    let answered = self.answer(
                        sequences.elapsed_before(row),
                        &values,
                        sequences.label(row),
                        &mut results,
                    );
                    answered.map_err(|error| error.relocated(|_| row, |column| column))?;
                }
            }
            Ok(())
        })?;
        table(py, results, self.names.len())
    }

    fn restart(&mut self) {
        self.filter.restart();
        self.transforms.iter_mut().flatten().for_each(Transform::restart);
    }
}
