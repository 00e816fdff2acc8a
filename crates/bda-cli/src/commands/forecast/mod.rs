//! `bda forecast`: the distribution of the next rows.

mod findings;
mod picture;

use std::path::PathBuf;

use anyhow::Result;
use bda_hmm::MAX_FORECAST_STEPS;
use bda_hmm::model::Model;
use clap::Args;

use self::findings::{Findings, Outlook, Step};
use crate::common::{Common, count};
use crate::describe::summary_table;
use crate::failure::quoted;
use crate::report::{Report, Table, probability};
use crate::series::{Applied, Future, ModelArgs, Series, state_names};

const USUAL_STEPS: usize = 10;
/// The most steps, and the most states or symbols, that the report shows.
const SHOWN_STEPS: usize = 24;
const SHOWN_OUTCOMES: usize = 12;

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

    /// A CSV file with each step's predictors, trials and exposures, if the model has any
    #[arg(long, value_name = "FILE")]
    future: Option<PathBuf>,
}

impl Forecast {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let applied = self.model.read()?;
        let future = Future::read(&applied.model, self.future.as_deref(), common)?;
        let steps =
            self.steps.or(future.as_ref().map(|future| future.rows.nrows())).unwrap_or(USUAL_STEPS);
        let series = applied.data(&self.data, common)?;
        let findings = Findings::new(&applied, &series, steps, future.as_ref(), common.level)?;
        common.draw(|| picture::figure(&findings, &series.table, common.level))?;
        applied
            .present(common, &findings, || report(&applied, &series, &findings.steps, common.level))
    }
}

fn report(applied: &Applied, series: &Series, steps: &[Step], level: f64) -> Report {
    let mut report = applied.report("Forecast", series);
    let (table, last) = (&series.table, series.table.len() - 1);
    if let Some(names) = table.sequence_names() {
        report.line(format!("Sequence: {}, the last", quoted(names.get(names.len() - 1))));
    }
    if let Some(time) = table.time(last) {
        report.line(format!("Steps count from {time}"));
    }
    let stride = steps.len().div_ceil(SHOWN_STEPS);
    let is_shown = |step: &&Step| {
        step.step == 1 || step.step.is_multiple_of(stride) || step.step == steps.len()
    };
    let shown = || steps.iter().filter(is_shown);
    for (index, (name, _)) in steps[0].columns.0.iter().enumerate() {
        let outlooks = || shown().map(|step| (step.step, &step.columns.0[index].1));
        let rows = match table.symbols(index) {
            Some(symbols) => probability_table(
                symbols,
                outlooks().map(|(step, outlook)| (step, outlook.probabilities())),
            ),
            None => summary_table(
                "step",
                level,
                outlooks().filter_map(|(step, outlook)| match outlook {
                    Outlook::Number { summary, .. } => Some((step, summary)),
                    Outlook::Symbol { .. } => None,
                }),
            ),
        };
        report.captioned(name, &rows);
    }
    if let Model::Hmm(named) = &applied.model {
        let rows = shown().map(|step| (step.step, step.states.clone().unwrap_or_default()));
        report
            .captioned("Probability of each state", &probability_table(&state_names(named), rows));
    }
    report
}

fn probability_table(names: &[String], steps: impl Iterator<Item = (usize, Vec<f64>)>) -> Table {
    let shown = names.iter().take(SHOWN_OUTCOMES).map(String::as_str);
    let mut table = Table::new(
        ["step"].into_iter().chain(shown).chain((names.len() > SHOWN_OUTCOMES).then_some("…")),
    );
    for (step, probabilities) in steps {
        table.row(
            [step.to_string()]
                .into_iter()
                .chain(probabilities.into_iter().take(SHOWN_OUTCOMES).map(probability)),
        );
    }
    table
}
