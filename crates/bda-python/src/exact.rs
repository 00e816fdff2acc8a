//! Exact inference and change points, by the name of a family.

use std::sync::Arc;

use bda_changepoint::named::{self as changes, Search};
use bda_conjugate::hierarchy::Hierarchy;
use bda_conjugate::named::{
    Comparison, FamilyName, Findings, Inference, Options, Request, Shrinkage, update_each,
};
use bda_data::Table;
use bda_model::exact::{Roles, TableNames};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::data::{in_python_terms, to_json, value_error};
use crate::distribution::Distribution;
use crate::frame::{Frame, places, warnings};
use crate::threads::run;

/// A result's JSON, its report and its warnings, and then what JSON cannot hold.
type Shown<T> = (String, String, Vec<String>, T);

type Named = Vec<(String, Distribution)>;

/// The responses, any size, any predictors and any group.
type PyRoles = (Vec<String>, Option<String>, Option<Vec<String>>, Option<String>);

/// The probability of a change at each row, and the [`places`] of the rows.
type Changes<'py> = (Vec<f64>, Option<Bound<'py, PyArray1<usize>>>);

fn located(table: &Table) -> impl Fn(bda_conjugate::Error) -> PyErr + Copy {
    |error| value_error(table.locate(error.into()))
}

/// A family, with its prior, its options and its columns.
#[pyclass(frozen, module = "bda._native")]
pub(crate) struct Family {
    name: FamilyName,
    options: Options,
    roles: Roles,
}

impl Family {
    fn read(&self, py: Python, frame: &Frame) -> PyResult<Table> {
        run(py, frame.rows(), || {
            self.roles.read(self.name, frame.data(), &frame.options).map_err(value_error)
        })
    }

    fn title(&self, table: &Table) -> String {
        format!("Model: {}, on {}", self.name, table.describe())
    }
}

#[pymethods]
impl Family {
    /// `given` names the options that give further columns.
    #[new]
    fn new(
        name: &str,
        prior: Option<&str>,
        known_sd: Option<f64>,
        zeros: bool,
        given: Vec<String>,
        roles: PyRoles,
    ) -> PyResult<Self> {
        let name: FamilyName = name.parse().map_err(value_error)?;
        let given: Vec<_> = given.iter().map(|option| (option.as_str(), true)).collect();
        name.require_own(&given).map_err(value_error)?;
        let prior = prior.map(str::parse).transpose().map_err(value_error)?;
        let (responses, size, predictors, group) = roles;
        Ok(Self {
            name,
            options: Options { prior, known_sd, zeros },
            roles: Roles { responses, size, predictors, group },
        })
    }

    /// With the distribution of each parameter, and of each thing that is predicted.
    fn posterior(
        &self,
        py: Python,
        frame: &Frame,
        request: (Option<f64>, Option<Vec<String>>, Option<f64>, Option<String>),
        level: f64,
    ) -> PyResult<Shown<(Named, Named)>> {
        let table = self.read(py, frame)?;
        run(py, usize::MAX, || {
            let sample = self.roles.sample(self.name, &table).map_err(value_error)?;
            let inference = Inference::new(&self.options, &sample).map_err(located(&table))?;
            let (predict, at, above, parameter) = request;
            let design_row = |at: Vec<String>| match self.name {
                FamilyName::Regression => self.roles.design_row(&table, &at),
                _ => Ok(Vec::new()),
            };
            let request = Request {
                predict,
                at: at.map(design_row).transpose().map_err(value_error)?,
                above,
                parameter,
            };
            let findings =
                Findings::new(&inference, &sample, &request, level).map_err(value_error)?;
            let parameters = inference
                .parameters
                .iter()
                .map(|each| (each.name.clone(), Distribution(each.posterior.clone())));
            let predicted = findings
                .predictive
                .parts
                .iter()
                .map(|each| (each.key.clone(), Distribution(each.distribution.clone())));
            let report = findings.report(&self.title(&table)).to_string();
            Ok((
                to_json(&findings)?,
                report,
                warnings(&table, &findings.warnings),
                (parameters.collect(), predicted.collect()),
            ))
        })
    }

    /// With each group's distribution.
    fn compare(
        &self,
        py: Python,
        frame: &Frame,
        parameter: Option<&str>,
        control: Option<&str>,
        level: f64,
    ) -> PyResult<Shown<Vec<Distribution>>> {
        let table = self.read(py, frame)?;
        run(py, usize::MAX, || {
            let samples = self.roles.groups(self.name, &table).map_err(value_error)?;
            let groups = update_each(&self.options, &samples).map_err(value_error)?;
            let comparison =
                Comparison::new(&groups, parameter, control, level).map_err(value_error)?;
            let place = groups[0].1.find(parameter).map_err(value_error)?;
            let each = groups
                .iter()
                .map(|(_, group)| Distribution(group.parameters[place].posterior.clone()));
            let warnings =
                warnings(&table, groups.iter().filter_map(|(_, group)| group.warning.as_ref()));
            Ok((
                to_json(&comparison)?,
                comparison.report(&self.title(&table)).to_string(),
                warnings,
                each.collect(),
            ))
        })
    }

    /// A row that is its own group is named by its number.
    fn shrink(&self, py: Python, frame: &Frame, level: f64) -> PyResult<Shown<Groups>> {
        let table = self.read(py, frame)?;
        run(py, usize::MAX, || {
            let has_sizes = self.roles.size.is_some();
            let family = self
                .name
                .in_hierarchy(has_sizes, self.roles.group.is_some())
                .map_err(value_error)?;
            let last = table.rows().width() - 1;
            let name = |row: usize| match table.symbols(last) {
                Some(names) => names[table.column(last)[row] as usize].clone(),
                None => table.row_number(row).to_string(),
            };
            let size = has_sizes.then(|| table.name(1));
            let found = Shrinkage::new(
                family,
                self.options.prior.as_ref(),
                table.rows(),
                size,
                &name,
                level,
            );
            let (found, hierarchy) = found.map_err(located(&table))?;
            let report = found.report(&table.describe(), level).to_string();
            Ok((to_json(&found)?, report, warnings(&table, &found.warnings), Groups(hierarchy)))
        })
    }

    fn changepoints<'py>(
        &self,
        py: Python<'py>,
        frame: &Frame,
        expected_length: f64,
        min_length: usize,
        level: f64,
    ) -> PyResult<Shown<Changes<'py>>> {
        let series = run(py, frame.rows(), || {
            self.roles.read_series(self.name, frame.data(), &frame.options).map_err(value_error)
        })?;
        let table = &series.table;
        let (json, report, warnings, probabilities) = run(py, usize::MAX, || {
            let sample = &self.roles.sample(self.name, table).map_err(value_error)?;
            let search = Search {
                options: &self.options,
                sample,
                lengths: table.lengths(),
                elapsed: series.elapsed(),
                expected_length,
                min_length,
            };
            let found = search.run().map_err(|error| value_error(table.locate(error)))?;
            let names = TableNames(table);
            let findings =
                changes::Findings::new(&search, &found, &names, level).map_err(value_error)?;
            let report = findings.report(&in_python_terms(series.describe())).to_string();
            Ok((
                to_json(&findings)?,
                report,
                warnings(table, &found.warning),
                findings.probabilities.to_vec(),
            ))
        })?;
        Ok((json, report, warnings, (probabilities, places(py, table))))
    }
}

/// The posterior of a hierarchical model, which makes each group's when it is asked for.
#[pyclass(frozen, module = "bda._native")]
pub(crate) struct Groups(Hierarchy);

#[pymethods]
impl Groups {
    fn group(&self, py: Python, index: usize) -> PyResult<Distribution> {
        run(py, 0, || Ok(Distribution(Arc::new(self.0.group(index).map_err(value_error)?))))
    }
}
