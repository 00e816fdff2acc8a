//! `bda forecast`: the distribution of the next rows.

mod picture;

use std::path::PathBuf;

use anyhow::Result;
use bda_hmm::MAX_FORECAST_STEPS;
use bda_model as model;
use clap::Args;
use serde::Serialize;

use crate::common::{Common, count};
use crate::failure::{quoted, warn};
use crate::series::calendar::{next_times, times_every};
use crate::series::{Future, ModelArgs};

const USUAL_STEPS: usize = 10;

/// Give the distribution of the rows that follow the data
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda forecast model.json returns.csv --steps 12 --plot fan.png")]
pub(crate) struct Forecast {
    #[command(flatten)]
    model: ModelArgs,

    /// The CSV file, or - for standard input. The forecast follows its last sequence
    data: PathBuf,

    /// How far ahead [default: 10, or the rows of --future]
    #[arg(long, value_name = "N", value_parser = count(1, MAX_FORECAST_STEPS))]
    steps: Option<usize>,

    /// The time from each step to the next, for a model in continuous time [default: 1]
    #[arg(long, value_name = "TIME")]
    step_length: Option<f64>,

    /// A CSV file with each step's predictors, trials and exposures, if the model has any
    #[arg(long, value_name = "FILE")]
    future: Option<PathBuf>,
}

impl Forecast {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let applied = self.model.read()?.with_step_length(self.step_length)?;
        let mut future = Future::read(&applied, self.future.as_deref(), common)?;
        let series = applied.data(&self.data, common)?;
        let last = series.table.instant(series.table.len() - 1);
        let steps = self
            .steps
            .or(future.as_ref().map(|future| future.rows_after(last)))
            .unwrap_or(USUAL_STEPS);
        let ahead = match applied.model.time_scale() {
            model::TimeScale::Continuous => {
                times_every(&series, self.step_length.unwrap_or(1.0), steps)
            }
            _ => next_times(&series, steps),
        };
        if let (Some(future), Some(ahead), Some(last)) = (&mut future, &ahead, last) {
            future.align(last, ahead, series.has_holidays())?;
        }
        let given = future.as_ref().map(Future::rows);
        let mut forecast = series
            .run(|data| Ok(applied.model.forecast(data, steps, given, common.level)))?
            .map_err(|error| {
                Future::explain(future.as_ref(), error, |error| series.locate(error))
            })?;
        let table = &series.table;
        let (mut originals, responses) = (Vec::new(), forecast.columns.len());
        for (column, transform, values) in
            table.originals().iter().filter(|each| each.0 < responses)
        {
            if forecast.columns.iter().all(|known| known.name != transform.column) {
                let restored = series.run(|data| {
                    applied.model.restore_units(
                        &mut forecast,
                        (*column, transform),
                        (data, given),
                        common.seed,
                    )
                });
                match restored {
                    Ok(()) => originals.push(&values[..]),
                    Err(cause) => {
                        warn(format!("{} is not forecast: {cause:#}", quoted(&transform.column)))
                    }
                }
            }
        }
        let (times, spelt): (Vec<_>, _) = ahead.unwrap_or_default().into_iter().unzip();
        forecast.times = future.as_ref().and_then(Future::times).unwrap_or(spelt);
        let columns: Vec<_> =
            (0..responses).map(|column| table.column(column)).chain(originals).collect();
        common.draw(|| picture::figure(&forecast, table, &columns, &times))?;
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
