//! Fitting a state-space model from its specification.

use bda_core::report::{Report, Table, number, quoted};
use nalgebra::DMatrix;
use serde_json::{Value, json};

use super::{Candidate, Details, FittedModel, Reported};
use crate::model::{Dataset, Model, NamedStateSpace, Specification, StateSpaceOptions, Warning};
use crate::state_space::{Fit, Fitted, StateSpace, Structure};
use crate::{Error, Result, Sequences, Stop};

/// The most rows and columns of a matrix that the report shows.
const SHOWN: usize = 10;

/// What is reported of a state-space model alone.
#[derive(Debug, Clone)]
pub struct StateSpaceDetails {
    /// The fit.
    pub fit: Fitted,
    /// What was fitted.
    pub structure: Structure,
    columns: Vec<String>,
}

impl StateSpaceOptions {
    fn structure(&self) -> Result<Structure> {
        let fault = match (self.dimensions, self.structure.as_deref()) {
            (Some(dimensions), None) => return Ok(Structure::General(dimensions)),
            (None, None | Some("level")) => return Ok(Structure::Level),
            (None, Some("trend")) => return Ok(Structure::Trend),
            (None, Some(other)) => {
                format!("the --structure is {}, not level or trend", quoted(other))
            }
            (Some(_), Some(_)) => "give --structure or --dimensions, not both".to_owned(),
        };
        Err(Error::Specification(fault))
    }

    pub(super) fn fit(
        &self,
        specification: &Specification,
        data: &Dataset,
        rows: &Sequences,
    ) -> Result<FittedModel> {
        let options = Fit::new().condition_on(specification.condition_on.unwrap_or(0));
        let options = self.starts.into_iter().fold(options.seed(specification.seed), Fit::starts);
        let options = self.max_steps.into_iter().fold(options, Fit::max_steps);
        let structure = self.structure()?;
        let fit = options.search(structure.clone(), rows)?;
        let responses = data.columns.iter().filter(|column| column.is_response);
        let columns: Vec<_> = responses.map(|column| column.name.clone()).collect();
        let model = Model::StateSpace(NamedStateSpace {
            columns: columns.clone(),
            model: fit.model.clone(),
        });
        let (stop, collinear) = (fit.stop, fit.collinear);
        let candidate = Candidate::new(fit.model.dimensions(), fit.criteria);
        let details = Details::StateSpace(StateSpaceDetails { fit, structure, columns });
        let mut fitted = FittedModel::new(model, details, stop, data);
        fitted.candidates.push(Candidate { flaw: collinear.then_some("collinear"), ..candidate });
        fitted.warnings.extend(collinear.then_some(Warning::Collinear));
        Ok(fitted)
    }
}

impl Reported for StateSpaceDetails {
    fn size_name(&self) -> &'static str {
        "dimensions"
    }

    fn remarks(&self, stop: Stop) -> Vec<String> {
        let words = match self.structure {
            Structure::General(_) => "general, from a stationary start",
            Structure::Components(_) => "components, from a diffuse start",
            Structure::Level => "local level, from a diffuse start",
            Structure::Trend => "local linear trend, from a diffuse start",
        };
        vec![format!("Structure: {words}"), format!("Search: {stop}")]
    }

    fn add_tables(&self, report: &mut Report) {
        describe(report, &self.fit.model, self.structure.clone(), &self.columns);
    }

    fn to_json(&self) -> Result<Value> {
        Ok(json!({"steps": self.fit.steps}))
    }
}

fn describe(report: &mut Report, model: &StateSpace, structure: Structure, columns: &[String]) {
    let of_columns = |part: &'static str| columns.iter().map(move |name| format!("{name} {part}"));
    let states: Vec<_> = match structure {
        Structure::General(dimensions) => {
            (1..=dimensions).map(|number| format!("state {number}")).collect()
        }
        _ => of_columns("level").chain(of_columns("slope")).take(model.dimensions()).collect(),
    };
    let mut noise = Table::new(["", "variance", "sd"]);
    let variances = model.transition_covariance().diagonal();
    let observed = model.observation_covariance().diagonal();
    for (name, variance) in
        states.iter().cloned().chain(of_columns("reading")).zip(variances.iter().chain(&observed))
    {
        noise.row([name, number(*variance), number(variance.sqrt())]);
    }
    report.captioned("Noise per step", &noise);
    if let Structure::General(_) = structure {
        report.captioned("Transition", &matrix(model.transition(), &states, &states));
        let mut readings = model.observation().clone().insert_column(0, 0.0);
        readings.set_column(0, model.observation_offset());
        report.captioned(
            "Observation",
            &matrix(&readings, columns, &[&["offset".to_owned()], &states[..]].concat()),
        );
    }
}

fn matrix(values: &DMatrix<f64>, rows: &[String], columns: &[String]) -> Table {
    let more = (columns.len() > SHOWN).then_some("…");
    let mut table = Table::new(
        [""].into_iter().chain(columns.iter().take(SHOWN).map(String::as_str)).chain(more),
    );
    for (name, row) in rows.iter().zip(values.row_iter()) {
        table.row([name.clone()].into_iter().chain(row.iter().take(SHOWN).copied().map(number)));
    }
    table
}
