//! `bda forecast`: the distribution of the next rows.

use std::path::PathBuf;

use anyhow::Result;
use bda_hmm::MAX_FORECAST_STEPS;
use bda_model as model;
use clap::Args;
use serde::Serialize;

use crate::common::{Common, count};
use crate::failure::{quoted, warn};
use crate::series::ModelArgs;

/// Give the distribution of the rows that follow the data
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda forecast model.json returns.csv --steps 12 --plot fan.png")]
pub(crate) struct Forecast {
    #[command(flatten)]
    model: ModelArgs,

    /// The data file, or - for standard input. The forecast follows its last sequence
    data: PathBuf,

    /// How far ahead [default: 10, or the rows of --future]
    #[arg(long, value_name = "N", value_parser = count(1, MAX_FORECAST_STEPS))]
    steps: Option<usize>,

    /// The time from each step to the next, for a model in continuous time [default: 1]
    #[arg(long, value_name = "TIME")]
    step_length: Option<f64>,

    /// A data file with each step's predictors, trials and exposures, if the model has any
    #[arg(long, value_name = "FILE")]
    future: Option<PathBuf>,
}

impl Forecast {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let applied = self.model.read()?.with_step_length(self.step_length)?;
        let series = applied.data(&self.data, common)?;
        let options = model::ForecastOptions {
            steps: self.steps,
            future: self.future.map(Into::into),
            read: common.read.clone(),
            level: common.level,
            seed: common.seed,
        };
        let forecast = applied.file.forecast(&series, &options)?;
        forecast.warnings.iter().for_each(warn);
        let table = &series.table;
        common.draw(|| Ok(forecast.figure(&applied.file.model, &series)?))?;
        let findings =
            Findings { n_rows: table.len(), n_missing: table.missing(), steps: &forecast };
        applied.present(common, &findings, || {
            let mut report = applied.report("Forecast", &series);
            if let Some(names) = table.sequence_names() {
                report.line(format!("Sequence: {}, the last", quoted(names.get(names.len() - 1))));
            }
            if let Some(time) = table.time(table.len() - 1) {
                report.line(format!("Steps count from {time}"));
            }
            forecast.add_tables(&mut report);
            report
        })
    }
}

#[derive(Serialize)]
struct Findings<'a> {
    n_rows: usize,
    n_missing: usize,
    steps: &'a model::Forecast,
}
