//! `bda fit state-space`.

use anyhow::Result;
use bda_core::nalgebra::DMatrix;
use bda_hmm::Stop;
use bda_hmm::model::{Model, NamedStateSpace};
use bda_hmm::state_space::{Fit, MAX_DIMENSIONS, StateSpace, Structure};
use clap::{Args, ValueEnum};
use serde_json::json;

use super::outcome::{Candidate, Outcome};
use super::source::Source;
use crate::common::{Common, count};
use crate::failure::warn;
use crate::input::Kind;
use crate::plot::Figure;
use crate::report::{Report, Table, number};
use crate::series::pictures;

/// The most rows and columns of a matrix that the report shows.
const SHOWN: usize = 10;

/// Fit a linear-Gaussian state-space model
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda fit state-space nile.csv --column volume --structure level --plot level.png")]
pub(super) struct FitStateSpace {
    #[command(flatten)]
    source: Source,

    /// What each column's state is
    #[arg(long, default_value = "level")]
    structure: Shape,

    /// Fit every matrix, for a state of N dimensions
    #[arg(long, value_name = "N", conflicts_with = "structure", value_parser = count(1, MAX_DIMENSIONS))]
    dimensions: Option<usize>,

    /// Random starts for --dimensions, beside those taken from the data
    #[arg(long, value_name = "N", value_parser = count(0, 10_000))]
    starts: Option<usize>,

    /// The most steps of one climb
    #[arg(long, value_name = "N")]
    max_steps: Option<usize>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Shape {
    /// A level that takes a random walk
    Level,
    /// A level and a slope that both do
    Trend,
}

impl FitStateSpace {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let (columns, series) = self.source.load(common, "normal", &Kind::Number)?;
        let (structure, words) = match (self.dimensions, self.structure) {
            (Some(dimensions), _) => {
                (Structure::General(dimensions), "general, from a stationary start")
            }
            (None, Shape::Level) => (Structure::Level, "local level, from a diffuse start"),
            (None, Shape::Trend) => (Structure::Trend, "local linear trend, from a diffuse start"),
        };
        let options = Fit::new().condition_on(self.source.condition_on.unwrap_or(0));
        let options = self.starts.into_iter().fold(options.seed(common.seed), Fit::starts);
        let options = self.max_steps.into_iter().fold(options, Fit::max_steps);
        let fit = series.run(|data| options.search(structure, data))?;
        let stop = fit.stop;
        if stop != Stop::Converged {
            warn(format!("the fit {stop}; raise --max-steps"));
        }
        if fit.collinear {
            warn("a column is a linear function of the others, so the likelihood means little");
        }
        common.draw(|| {
            let smoothed = series.run(|data| fit.model.posteriors(data))?;
            Ok(Figure::new(
                "Smoothed state",
                pictures::smoothed_states(&fit.model, &series.table, &smoothed, common.level)?,
            ))
        })?;
        let candidate = Candidate::new(fit.model.dimensions(), fit.criteria);
        let outcome = Outcome {
            model: Model::StateSpace(NamedStateSpace {
                columns: columns.clone(),
                model: fit.model.clone(),
            }),
            data: &series.table,
            method: "maximum likelihood",
            size_name: "dimensions",
            candidates: vec![Candidate { flaw: fit.collinear.then_some("collinear"), ..candidate }],
            chosen: 0,
            remarks: vec![format!("Structure: {words}"), format!("Search: {stop}")],
            details: json!({"stop": stop, "steps": fit.steps}),
        };
        outcome.deliver(common, |report| describe(report, &fit.model, structure, &columns))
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
