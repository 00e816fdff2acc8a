//! A model of any kind, from its specification to its verbs.

use std::sync::Arc;

use bda_core::rand::SeedableRng;
use bda_core::report::{Report, quoted};
use bda_core::{Rows, SeededRng};
use bda_model::{
    self as model, Dataset, Details, Emission, IndexColumns, ModelFile, Outlook, Transform,
};
use numpy::PyArray2;
use pyo3::prelude::*;

use crate::data::{
    Data, PyColumn, from_json, in_python_terms, room_for, table, to_json, to_python, transforms,
    value_error,
};
use crate::distribution::Distribution;
use crate::threads::{run, run_fit};
use crate::time::Clock;

type Table<'py> = Bound<'py, PyArray2<f64>>;

/// The names of the columns of Gibbs draws, and their values.
type Draws<'py> = Option<(Vec<String>, Table<'py>)>;

/// At each step, the distribution of each column that is a number.
type Distributions = Vec<Vec<Option<Distribution>>>;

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

    fn clock(
        &self,
        gaps: Option<&str>,
        unit: Option<&str>,
        init: Option<&Model>,
    ) -> PyResult<Clock> {
        let known = init.map(|model| model.0.index.spacing.clone()).unwrap_or_default();
        Clock::new(self.0.time_scale(), known, gaps, unit)
    }

    fn other_columns(&self) -> Vec<&str> {
        self.0.other_columns()
    }

    fn columns(&self, is_text: Bound<PyAny>) -> PyResult<Vec<PyColumn>> {
        // A column that cannot be judged is reported when it is read.
        let is_text = |name: &str| {
            is_text.call1((name,)).and_then(|answer| answer.is_truthy()).unwrap_or(false)
        };
        self.0.columns(&is_text).map(to_python).map_err(value_error)
    }

    /// The model, the fit's JSON, its report, its warnings and any draws.
    fn fit<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
        sequence: Option<String>,
        time: Option<String>,
    ) -> PyResult<(Model, String, String, Vec<String>, Draws<'py>)> {
        let (fitted, json, report) = run_fit(py, |mut watch| {
            let mut dataset = Dataset::new(data.columns.clone(), data.sequences.borrowed());
            dataset.index = IndexColumns { sequence, time, spacing: data.spacing.clone() };
            let fitted = model::Model::fit_watched(&self.0, &dataset, &mut watch)
                .map_err(|error| data.explain(error))?;
            let (json, report) = (to_json(&fitted)?, fitted.report(&data.describe()).to_string());
            Ok((fitted, json, report))
        })?;
        let draws = match &fitted.details {
            Details::Hmm(details) => details
                .draws()
                .map(|draws| Ok::<_, PyErr>((details.draw_names(), matrix(py, &draws.values)?))),
            _ => None,
        };
        let warnings = fitted.warnings.iter().map(in_python_terms).collect();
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
    future: Option<&Data>,
    seed: u64,
) -> PyResult<(Vec<f64>, Vec<usize>)> {
    let rows = length.saturating_mul(sequences);
    let expected = if model.models_lengths() { sequences } else { rows };
    let mut values = room_for(expected, model.simulated_columns().len())?;
    let lengths = run(py, rows, || {
        let (given, mut rng) =
            (future.map(|future| future.sequences.rows()), SeededRng::seed_from_u64(seed));
        let lengths = model.simulator(length, given).and_then(|mut simulator| {
            (0..sequences)
                .map(|_| simulator.draw_within_sequence(length, &mut rng, &mut values))
                .collect()
        });
        lengths.map_err(|error| explain(error, None, future))
    })?;
    Ok((values, lengths))
}

fn explain(error: bda_hmm::Error, data: Option<&Data>, future: Option<&Data>) -> PyErr {
    match (error, data, future) {
        (bda_hmm::Error::Future(error), _, Some(future)) => future.explain(*error),
        (error, Some(data), _) => data.explain(error),
        (error, ..) => value_error(error),
    }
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

    fn usual_length(&self) -> usize {
        self.0.model.usual_length()
    }

    fn title(&self) -> String {
        self.0.model.title()
    }

    fn columns(&self) -> Vec<PyColumn> {
        to_python(self.0.model.columns())
    }

    /// The column of labels that it remembers, and what to say of data that lack it.
    fn label_column(&self) -> Option<(&str, String)> {
        let name = self.0.model.label_column()?;
        Some((name, in_python_terms(model::Warning::NoLabels { column: name.into() })))
    }

    fn labels_in(&self, name: &str) -> PyResult<PyColumn> {
        Ok(to_python(vec![self.0.model.labels_in(name).map_err(value_error)?]).remove(0))
    }

    /// The sequence and time columns that it remembers.
    fn index(&self) -> (Option<&str>, Option<&str>) {
        (self.0.index.sequence.as_deref(), self.0.index.time.as_deref())
    }

    /// The step that it remembers is of no use for another `time` column.
    fn clock(&self, time: Option<&str>, gaps: Option<&str>, unit: Option<&str>) -> PyResult<Clock> {
        let mut known = self.0.index.spacing.clone();
        known.step = known.step.filter(|_| time == self.0.index.time.as_deref());
        Clock::new(self.0.model.time_scale(), known, gaps, unit)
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
        let (model, rows) = (&self.0.model, &data.sequences);
        let (score, impossible) = run(py, rows.len(), || {
            let rows = if weighted { model.weighted(rows) } else { Ok(rows.borrowed()) };
            let answer = rows.and_then(|rows| {
                let score = model.score(&rows, condition_on)?;
                let is_impossible = score.ln_likelihood == f64::NEG_INFINITY;
                Ok((score, is_impossible.then(|| model.first_impossible_row(&rows)).flatten()))
            });
            answer.map_err(|error| data.explain(error))
        })?;
        let warning = impossible
            .map(|row| data.explain(bda_hmm::Error::Impossible { row }).value(py).to_string());
        Ok((score.ln_likelihood, score.n_observations, score.sequences, warning))
    }

    fn decode<'py>(&self, py: Python<'py>, data: &Data) -> PyResult<(Vec<PyColumn>, Table<'py>)> {
        let rows = data.sequences.len();
        let (columns, values) = run(py, rows, || {
            let decoded =
                self.0.model.decode(&data.sequences).map_err(|error| data.explain(error))?;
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
        let transforms = transforms(&columns, &Vec::from_iter(0..columns.len()));
        Ok(Filter {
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
        steps: usize,
        future: Option<&Data>,
        level: f64,
        seed: u64,
    ) -> PyResult<(String, String, Distributions)> {
        let given: Option<Rows> = future.map(|future| future.sequences.rows());
        let forecast = run(py, usize::MAX, || {
            let (model, rows) = (&self.0.model, &data.sequences);
            let forecast = model.forecast(rows, steps, given, level).and_then(|mut forecast| {
                for (column, transform) in data.transforms.iter() {
                    let is_known =
                        forecast.columns.iter().any(|known| known.name == transform.column);
                    if data.columns[*column].is_response && !is_known {
                        model.restore_units(
                            &mut forecast,
                            (*column, transform),
                            (rows, given),
                            seed,
                        )?;
                    }
                }
                Ok(forecast)
            });
            forecast.map_err(|error| explain(error, Some(data), future))
        })?;
        let mut report = self.report("Forecast");
        forecast.add_tables(&mut report);
        let distribution = |outlook: &Outlook| match outlook {
            Outlook::Number(distribution, _) => Some(Distribution(Arc::clone(distribution))),
            Outlook::Symbol(_) | Outlook::Unknown => None,
        };
        let distributions =
            forecast.steps.iter().map(|step| step.columns.iter().map(distribution).collect());
        Ok((to_json(&forecast)?, report.to_string(), distributions.collect()))
    }

    fn simulate<'py>(
        &self,
        py: Python<'py>,
        length: usize,
        sequences: usize,
        future: Option<&Data>,
        seed: u64,
    ) -> PyResult<(Vec<PyColumn>, Table<'py>, Vec<usize>)> {
        let columns = self.0.model.simulated_columns();
        let (values, lengths) = simulated(py, &self.0.model, length, sequences, future, seed)?;
        let values = table(py, values, columns.len())?;
        Ok((to_python(columns), values, lengths))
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
        let mut check = run(py, usize::MAX, || {
            let check =
                self.0.model.check(&data.sequences, lags, &mut SeededRng::seed_from_u64(seed));
            check.map_err(|error| data.explain(error))
        })?;
        // In Python a row is counted from 0, in the user's own order.
        for each in &mut check.interventions {
            each.row = data.order.as_ref().map_or(each.row - 1, |order| order[each.row - 1]);
        }
        let mut report = self.report("Check");
        check.add_tables(&mut report, level);
        Ok((to_json(&check)?, report.to_string(), matrix(py, &check.values)?))
    }
}

/// Follows a stream of rows.
#[pyclass(module = "bda._native")]
pub(crate) struct Filter {
    filter: model::Filter,
    /// Whether a longer time between rows is a hole.
    has_steps: bool,
    next: model::NextRow,
    transforms: Vec<(usize, Transform)>,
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
    /// Takes in one row, whose `transformed` columns are still to be made.
    fn update(
        &mut self,
        py: Python,
        mut row: Vec<f64>,
        transformed: Vec<usize>,
        elapsed: f64,
        label: Option<u32>,
    ) -> PyResult<Vec<f64>> {
        let (mut results, mut transforms) = (Vec::new(), self.transforms.clone());
        for (column, transform) in
            transforms.iter_mut().filter(|(column, _)| transformed.contains(column))
        {
            if elapsed > 1.0 && self.has_steps {
                transform.restart();
            }
            let (value, expected) = (row[*column], Transform::EXPECTED);
            let made = transform.apply(value);
            row[*column] = made.ok_or_else(|| {
                value_error(format!(
                    "{} is {value}, but must be {expected}",
                    quoted(&transform.column)
                ))
            })?;
        }
        run(py, 0, || self.answer(elapsed, &row, label, &mut results).map_err(value_error))?;
        self.transforms = transforms;
        Ok(results)
    }

    /// Takes in each sequence of `data` from its start.
    fn run<'py>(&mut self, py: Python<'py>, data: &Data) -> PyResult<Table<'py>> {
        let (sequences, mut values) = (&data.sequences, Vec::new());
        let mut results = room_for(sequences.len(), self.names.len())?;
        run(py, sequences.len(), || {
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
                    answered
                        .map_err(|error| data.explain(error.relocated(|_| row, |column| column)))?;
                }
            }
            Ok(())
        })?;
        table(py, results, self.names.len())
    }

    fn restart(&mut self) {
        self.filter.restart();
        self.transforms.iter_mut().for_each(|(_, transform)| transform.restart());
    }
}
