//! Exact inference and change points, by the name of a family.

use std::sync::Arc;

use bda_changepoint::named::{self as changes, RowNames, Search};
use bda_conjugate::hierarchy::Hierarchy;
use bda_conjugate::named::{
    Comparison, FamilyName, Findings, Inference, Options, Request, Sample, Shrinkage, groups,
    update_each,
};
use pyo3::prelude::*;

use crate::data::{Data, in_python_terms, to_json, value_error};
use crate::distribution::Distribution;
use crate::threads::run;

/// A result's JSON, its report and its warnings, and then what JSON cannot hold.
type Shown<T> = (String, String, Vec<String>, T);

type Named = Vec<(String, Distribution)>;

fn shown<T>(
    json: &impl serde::Serialize,
    report: impl ToString,
    warnings: &[String],
    rest: T,
) -> PyResult<Shown<T>> {
    Ok((to_json(json)?, report.to_string(), warnings.iter().map(in_python_terms).collect(), rest))
}

/// A family, with its prior and options.
#[pyclass(frozen, module = "bda._native")]
pub(crate) struct Family {
    name: FamilyName,
    options: Options,
}

impl Family {
    /// The first `width` columns of `data`.
    fn sample<'a>(&self, data: &'a Data, width: usize) -> PyResult<Sample<'a>> {
        let columns = data.columns[..width].iter().map(|column| column.name.clone()).collect();
        let symbols = data.columns[0].symbols.clone().unwrap_or_default();
        Sample::new(self.name, data.sequences.rows().columns(0..width), columns, symbols)
            .map_err(|error| data.explain(error.into()))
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
    ) -> PyResult<Self> {
        let name: FamilyName = name.parse().map_err(value_error)?;
        let given: Vec<_> = given.iter().map(|option| (option.as_str(), true)).collect();
        name.require_own(&given).map_err(value_error)?;
        let prior = prior.map(str::parse).transpose().map_err(value_error)?;
        Ok(Self { name, options: Options { prior, known_sd, zeros } })
    }

    /// With the distribution of each parameter, and of each thing that is predicted.
    fn posterior(
        &self,
        py: Python,
        data: &Data,
        request: (Option<f64>, Option<Vec<f64>>, Option<f64>, Option<String>),
        level: f64,
    ) -> PyResult<Shown<(Named, Named)>> {
        run(py, usize::MAX, || {
            let (sample, (predict, at, above, parameter)) =
                (self.sample(data, data.columns.len())?, request);
            let inference = Inference::new(&self.options, &sample)
                .map_err(|error| data.explain(error.into()))?;
            let request = Request { predict, at, above, parameter };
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
            let report = findings.report(&format!("Model: {}, on {}", self.name, data.describe()));
            shown(
                &findings,
                report,
                &findings.warnings,
                (parameters.collect(), predicted.collect()),
            )
        })
    }

    /// The last column has each row's group. With each group's distribution.
    fn compare(
        &self,
        py: Python,
        data: &Data,
        parameter: Option<&str>,
        control: Option<&str>,
        level: f64,
    ) -> PyResult<Shown<Vec<Distribution>>> {
        run(py, usize::MAX, || {
            let (width, explain) =
                (data.columns.len() - 1, |error: bda_conjugate::Error| data.explain(error.into()));
            let names = data.columns[width].symbols.as_deref().unwrap_or_default();
            let samples = groups(
                &self.sample(data, width)?,
                data.sequences.rows().column(width),
                names,
                width,
            );
            let groups = update_each(&self.options, &samples.map_err(explain)?).map_err(explain)?;
            let comparison =
                Comparison::new(&groups, parameter, control, level).map_err(explain)?;
            let place = groups[0].1.find(parameter).map_err(explain)?;
            let each =
                groups.iter().map(|(_, own)| Distribution(own.parameters[place].posterior.clone()));
            let warnings: Vec<_> =
                groups.iter().filter_map(|(_, own)| own.warning.clone()).collect();
            let report =
                comparison.report(&format!("Model: {}, on {}", self.name, data.describe()));
            shown(&comparison, report, &warnings, each.collect())
        })
    }

    /// A row is an outcome, then any size, and then any group. A row that is its own group is named
    /// by its number.
    fn shrink(
        &self,
        py: Python,
        data: &Data,
        has_sizes: bool,
        level: f64,
    ) -> PyResult<Shown<Groups>> {
        run(py, usize::MAX, || {
            let (rows, numbers) = (data.sequences.rows(), 1 + usize::from(has_sizes));
            let names = data.columns.get(numbers).and_then(|column| column.symbols.as_ref());
            let family = self.name.in_hierarchy(has_sizes, names.is_some()).map_err(value_error)?;
            let name = |row: usize| {
                names.map_or(row.to_string(), |names| {
                    names[rows.column(numbers)[row] as usize].clone()
                })
            };
            let size = has_sizes.then(|| data.columns[1].name.as_str());
            let found =
                Shrinkage::new(family, self.options.prior.as_ref(), rows, size, &name, level);
            let (found, hierarchy) = found.map_err(|error| data.explain(error.into()))?;
            shown(&found, found.report(&data.describe(), level), &found.warnings, Groups(hierarchy))
        })
    }

    /// With the probability of a change at each row.
    fn changepoints(
        &self,
        py: Python,
        data: &Data,
        names: (Option<String>, Vec<String>, Vec<String>),
        sizes: (f64, usize),
        level: f64,
    ) -> PyResult<Shown<Vec<f64>>> {
        run(py, usize::MAX, || {
            let (sample, options) = (&self.sample(data, data.columns.len())?, &self.options);
            let lengths = &data.sequences.ranges().map(|rows| rows.len()).collect::<Vec<_>>();
            let (expected_length, min_length) = sizes;
            let search = Search {
                options,
                sample,
                lengths,
                elapsed: data.sequences.elapsed(),
                expected_length,
                min_length,
            };
            let found = search.run().map_err(|error| data.explain(error))?;
            let names = Names {
                order: data.order.as_deref(),
                time: names.0,
                times: names.1,
                sequences: names.2,
            };
            let findings =
                changes::Findings::new(&search, &found, &names, level).map_err(value_error)?;
            shown(
                &findings,
                findings.report(&data.describe()),
                found.warning.as_slice(),
                findings.probabilities.to_vec(),
            )
        })
    }
}

/// What Python calls the rows, which it counts from 0.
#[derive(Debug)]
struct Names<'a> {
    order: Option<&'a [usize]>,
    time: Option<String>,
    /// In the user's order.
    times: Vec<String>,
    sequences: Vec<String>,
}

impl RowNames for Names<'_> {
    fn number(&self, row: usize) -> usize {
        self.order.map_or(row, |order| order[row])
    }

    fn time(&self, row: usize) -> Option<&str> {
        self.times.get(self.number(row)).map(String::as_str)
    }

    fn time_name(&self) -> Option<&str> {
        self.time.as_deref()
    }

    fn sequence(&self, sequence: usize) -> Option<&str> {
        self.sequences.get(sequence).map(String::as_str)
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
