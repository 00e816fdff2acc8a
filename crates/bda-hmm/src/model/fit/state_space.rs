//! Fitting a state-space model from its specification.

use bda_core::report::{Report, Table, counted, distinct_name, number, quoted, with_error};
use serde_json::{Map, Value, json};

use super::{Candidate, Details, FittedModel, OnProgress, Reported};
use crate::error::usage;
use crate::model::{
    Column, Dataset, Emission, Model, NamedStateSpace, Specification, StateSpaceOptions, Warning,
};
use crate::state_space::{Component, Estimate, Fit, Fitted, Role, Start, Structure};
use crate::{Error, Result, Sequences, StandardError, Stop};

/// The most rows and columns of a matrix that the report shows.
const SHOWN: usize = 10;

/// What is reported of a state-space model alone.
#[derive(Debug, Clone)]
pub struct StateSpaceDetails {
    /// The fit.
    pub fit: Fitted,
    /// The parameters, with their standard errors. A predictor's coefficient has its column's name.
    pub estimates: Vec<Estimate>,
    columns: Vec<String>,
    /// The rows with values that the likelihood does not count.
    uncounted: usize,
}

impl StateSpaceOptions {
    fn start(&self) -> Result<Option<&NamedStateSpace>> {
        usage!(
            self.fix.is_empty() || self.init.is_some(),
            "--fix needs --init, which gives the values"
        );
        match &self.init {
            None => Ok(None),
            Some(Model::StateSpace(named)) => Ok(Some(named)),
            Some(other) => Err(Error::Specification(format!(
                "--init holds a {}, which this fit cannot start from",
                other.title()
            ))),
        }
    }

    /// The responses, and then any predictors.
    pub(in crate::model) fn columns(&self, emissions: &[Emission]) -> Result<Vec<Column>> {
        let (mut columns, mut predictors) = (Vec::new(), Vec::new());
        for emission in emissions {
            let own = Emission { predictors: Vec::new(), ..emission.clone() };
            usage!(
                ["", "normal"].into_iter().any(|family| own == Emission::new(family, &own.columns)),
                "this model's columns are normal, with no option but predictors, so it cannot take {}",
                quoted(emission.written_family())
            );
            columns.extend(own.columns.iter().map(|name| Column::response(name, None)));
            predictors.extend(emission.predictors.iter().map(|name| Column::given(name, None)));
        }
        usage!(
            predictors.is_empty() || columns.len() == 1 && self.dimensions.is_none(),
            "predictors need one --column and a --structure"
        );
        columns.append(&mut predictors);
        let Some(start) = self.start()? else { return Ok(columns) };
        let own = start.data_columns();
        usage!(own.starts_with(&columns), "--init has other columns or predictors than --column");
        Ok(own)
    }

    fn structure(&self, predictors: usize) -> Result<Structure> {
        let text = match (self.dimensions, self.structure.as_deref()) {
            (Some(dimensions), None) => return Ok(Structure::General(dimensions)),
            (Some(_), Some(_)) => {
                return Err(Error::Specification(
                    "give --structure or --dimensions, not both".into(),
                ));
            }
            (None, text) => text.unwrap_or("level"),
        };
        usage!(
            !text.contains("regression"),
            "name predictors in --column, as in 'y:normal(predictors=a+b)'"
        );
        match predictors {
            0 => text.parse(),
            _ => format!("{text}+{}", Component::Regression(predictors)).parse(),
        }
    }

    pub(super) fn fit(
        &self,
        specification: &Specification,
        data: &Dataset,
        rows: &Sequences,
        on_progress: OnProgress,
    ) -> Result<FittedModel> {
        let options = Fit::new().condition_on(specification.condition_on.unwrap_or(0));
        let options = self.starts.into_iter().fold(options.seed(specification.seed), Fit::starts);
        let options = self.max_steps.into_iter().fold(options, Fit::max_steps);
        let options = self.fix.iter().fold(options, |options, name| options.hold(name));
        let options = options.on_progress(on_progress);
        let mut columns: Vec<_> =
            data.columns[..rows.rows().width()].iter().map(|column| column.name.clone()).collect();
        let inputs =
            columns.split_off(data.columns.iter().filter(|column| column.is_response).count());
        let structure = self.structure(inputs.len());
        let fit = match self.start()? {
            None => options.search(structure?, rows)?,
            Some(NamedStateSpace { model, .. }) => {
                usage!(
                    self.starts.is_none(),
                    "--init is the only start, so there are no other --starts"
                );
                let is_same = |structure: Structure| match structure {
                    Structure::General(size) => {
                        size == model.dimensions() && model.diffuse_states().is_empty()
                    }
                    Structure::Components(components) => components == model.components(),
                    plain => {
                        model.components().len() <= 1
                            && model.diffuse_states().len()
                                == model.width() * (1 + usize::from(plain == Structure::Trend))
                    }
                };
                let is_given = self.structure.is_some() || self.dimensions.is_some();
                usage!(!is_given || is_same(structure?), "--init has another structure");
                options.refine(model, rows)?
            }
        };
        let mut estimates = options.estimates(&fit.model, rows)?;
        let taken: Vec<_> = estimates
            .iter()
            .filter(|each| each.role == Role::Coefficient)
            .map(|each| each.name.clone())
            .collect();
        for each in &mut estimates {
            if let Role::Predictor(index) = each.role {
                each.name = distinct_name(&inputs[index], &taken);
            }
        }
        let (stop, collinear) = (fit.stop, fit.collinear);
        let candidate = Candidate::new(fit.model.dimensions(), fit.criteria);
        let has_values = |row: &usize| {
            let values = || rows.rows().row(*row);
            values().take(columns.len()).any(f64::is_finite)
                && values().skip(columns.len()).all(f64::is_finite)
        };
        let counts = |(sequence, own): (usize, std::ops::Range<usize>)| {
            rows.weight(sequence) * own.filter(has_values).count() as f64
        };
        let with_values = rows.ranges().enumerate().map(counts).sum::<f64>().round() as usize;
        let uncounted = with_values.saturating_sub(fit.criteria.n_observations);
        let model = Model::StateSpace(NamedStateSpace {
            columns: columns.clone(),
            inputs,
            model: fit.model.clone(),
        });
        let details = Details::StateSpace(StateSpaceDetails { fit, estimates, columns, uncounted });
        let mut fitted = FittedModel::new(model, details, stop, data);
        fitted.candidates.push(Candidate { flaw: collinear.then_some("collinear"), ..candidate });
        fitted.warnings.extend(collinear.then_some(Warning::Collinear));
        Ok(fitted)
    }
}

impl StateSpaceDetails {
    fn structure(&self) -> String {
        let model = &self.fit.model;
        let own =
            model.components().iter().filter(|each| !matches!(each, Component::Regression(_)));
        let (own, is_diffuse) = (
            own.map(Component::to_string).collect::<Vec<_>>().join("+"),
            !model.diffuse_states().is_empty(),
        );
        let is_identity = model.observation().is_identity(0.0);
        let name = match (own.as_str(), model.dimensions() / model.width()) {
            ("level", _) => "local level",
            ("trend", _) => "local linear trend",
            ("", 1) if is_diffuse && is_identity && model.transition().is_identity(0.0) => {
                "local level"
            }
            ("", 2) if is_diffuse && is_identity => "local linear trend",
            ("", _) => "general",
            (own, _) => own,
        };
        let start = match model.start() {
            Start::Diffuse { .. } => "diffuse",
            Start::Stationary => "stationary",
            Start::Normal { .. } => "given",
        };
        format!("{name}, from a {start} start")
    }

    /// The estimates of each matrix that is not wholly fixed, by its name.
    fn matrices(&self) -> impl Iterator<Item = &[Estimate]> {
        let all = self.estimates.chunk_by(|a, b| a.name == b.name);
        all.filter(|own| matches!(own[0].role, Role::Entry(..)))
            .filter(|own| own.iter().any(|each| each.standard_error != StandardError::Fixed))
    }

    fn variances(&self) -> impl Iterator<Item = &Estimate> {
        self.estimates.iter().filter(|each| each.role == Role::Variance)
    }

    fn coefficients(&self) -> impl Iterator<Item = &Estimate> {
        self.estimates
            .iter()
            .filter(|each| matches!(each.role, Role::Coefficient | Role::Predictor(_)))
    }

    fn matrix_table(&self, entries: &[Estimate]) -> Table {
        let Role::Entry(last_row, last_column) = entries[entries.len() - 1].role else {
            return Table::new([""]);
        };
        let state = |index: usize| format!("state {}", index + 1);
        let name = entries[0].name.as_str();
        let heading = |column: usize| match name {
            "observation_covariance" => self.columns[column].clone(),
            "observation_offset" => String::new(),
            _ => state(column),
        };
        let shown = 0..SHOWN.min(last_column + 1);
        let more = (last_column >= SHOWN).then(|| "…".to_owned());
        let mut table =
            Table::new([String::new()].into_iter().chain(shown.clone().map(heading)).chain(more));
        for row in 0..=last_row {
            let label = if name.starts_with("observation") {
                self.columns[row].clone()
            } else {
                state(row)
            };
            table.row(
                [label].into_iter().chain(
                    shown.clone().map(|column| cell(&entries[column * (last_row + 1) + row])),
                ),
            );
        }
        table
    }
}

fn cell(estimate: &Estimate) -> String {
    match estimate.standard_error {
        StandardError::Value(error) => with_error(estimate.value, error),
        StandardError::Fixed if !matches!(estimate.role, Role::Entry(..)) => {
            format!("{} (fixed)", number(estimate.value))
        }
        _ => number(estimate.value),
    }
}

fn by_name<'a>(estimates: impl Iterator<Item = &'a Estimate>) -> Map<String, Value> {
    let entry = |each: &Estimate| json!({"estimate": each.value, "standard_error": each.standard_error.value()});
    estimates.map(|each| (each.name.clone(), entry(each))).collect()
}

impl Reported for StateSpaceDetails {
    fn size_name(&self) -> &'static str {
        "dimensions"
    }

    fn remarks(&self, stop: Stop) -> Vec<String> {
        let mut remarks =
            vec![format!("Structure: {}", self.structure()), format!("Search: {stop}")];
        if self.uncounted > 0 {
            remarks.push(format!(
                "Likelihood: of {}, given the other {}; it compares only with fits of the same rows (--condition-on)",
                counted(self.fit.criteria.n_observations, "row"),
                self.uncounted
            ));
        }
        remarks
    }

    fn add_tables(&self, report: &mut Report) {
        if self.variances().next().is_some() {
            let mut table = Table::new(["", "variance", "sd"]);
            for each in self.variances() {
                table.row([each.name.clone(), cell(each), number(each.value.sqrt())]);
            }
            report.captioned("Noise per step", &table);
        }
        if self.coefficients().next().is_some() {
            let mut table = Table::new(["", "estimate"]);
            for each in self.coefficients() {
                table.row([each.name.clone(), cell(each)]);
            }
            report.captioned("Coefficients", &table);
        }
        for entries in self.matrices() {
            report.captioned(&entries[0].name, &self.matrix_table(entries));
        }
        let has = |error| self.estimates.iter().any(|each| each.standard_error == error);
        let notes = [
            (true, "Estimates are ± one standard error."),
            (has(StandardError::OnBoundary), " One on its boundary has none."),
            (has(StandardError::Undetermined), " One that the data do not determine has none."),
        ];
        report.line(notes.iter().filter(|note| note.0).map(|note| note.1).collect::<String>());
    }

    fn to_json(&self) -> Result<Value> {
        let mut json = json!({"steps": self.fit.steps, "n_uncounted": self.uncounted});
        if self.variances().next().is_some() {
            json["variances"] = by_name(self.variances()).into();
            json["coefficients"] = by_name(self.coefficients()).into();
        }
        for entries in self.matrices() {
            let mut rows = Vec::<Vec<_>>::new();
            for each in entries {
                let Role::Entry(row, _) = each.role else { continue };
                rows.resize(rows.len().max(row + 1), Vec::new());
                rows[row].push(each.standard_error.value());
            }
            let name = &entries[0].name;
            json["standard_errors"][name] =
                if name.ends_with("offset") { json!(rows.concat()) } else { json!(rows) };
        }
        Ok(json)
    }
}
