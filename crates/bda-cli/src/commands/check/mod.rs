//! `bda check`: whether the data look like draws from the model.

mod picture;

use std::path::PathBuf;

use anyhow::Result;
use bda_hmm::model::Model;
use bda_hmm::{Dwell, ResidualSummary};
use clap::Args;
use serde::Serialize;

use crate::common::{Common, count};
use crate::output::{ByName, Destination, OutputPath};
use crate::report::{Report, Table, fixed, probability};
use crate::series::{Applied, ModelArgs, Series, state_names, write_per_row};

/// The most states whose stays the report shows.
const SHOWN_STATES: usize = 12;

/// Check a model against data, by pseudo-residuals and the lengths of stays
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda check model.json returns.csv --plot check.png")]
pub(crate) struct Check {
    #[command(flatten)]
    model: ModelArgs,

    /// The CSV file, or - for standard input
    data: PathBuf,

    /// The longest lag of the autocorrelations
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = count(1, 1_000))]
    lags: usize,

    /// Also write each row's pseudo-residuals to a CSV file
    #[arg(long, value_name = "FILE")]
    save_residuals: Option<OutputPath>,
}

#[derive(Serialize)]
struct Findings<'a> {
    n_rows: usize,
    n_missing: usize,
    residuals: ByName<'a, ResidualSummary>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dwell_times: Vec<Stays>,
}

#[derive(Serialize)]
struct Stays {
    state: String,
    lengths: Vec<Dwell>,
}

impl Check {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let (applied, mut rng) = (self.model.read()?, common.rng());
        let series = applied.data(&self.data, common)?;
        let (table, residuals) =
            (&series.table, series.run(|data| applied.model.residuals(data, &mut rng))?);
        let columns: Vec<_> = residuals.as_slice().chunks(table.len()).collect();
        let summarise = |column: &&[f64]| {
            ResidualSummary::new(
                &table.ranges().map(|rows| &column[rows]).collect::<Vec<_>>(),
                self.lags,
            )
        };
        let dwell_times = match &applied.model {
            Model::Hmm(named)
                if !named.hmm().chain().is_independent() && named.hmm().states() > 1 =>
            {
                let stays = state_names(named)
                    .into_iter()
                    .zip(series.run(|data| named.dwells(data, &mut rng))?);
                stays.map(|(state, lengths)| Stays { state, lengths }).collect()
            }
            _ => Vec::new(),
        };
        let findings = Findings {
            n_rows: table.len(),
            n_missing: table.missing(),
            residuals: ByName::new(&applied.responses, columns.iter().map(summarise)),
            dwell_times,
        };
        if let Some(path) = &self.save_residuals {
            let out = Destination::open(Some(path))?;
            write_per_row(out, table, applied.responses.clone(), |row, line| {
                residuals.row(row).iter().for_each(|value| line.number(*value))
            })?;
        }
        common.draw(|| picture::figure(&findings, &columns, common.level))?;
        applied.present(common, &findings, || findings.report(&applied, &series, common.level))
    }
}

impl Findings<'_> {
    fn report(&self, applied: &Applied, series: &Series, level: f64) -> Report {
        let mut table = Table::new([
            "",
            "mean",
            "sd",
            "skewness",
            "excess kurtosis",
            "lag 1",
            "normal p",
            "independent p",
        ]);
        for (name, summary) in &self.residuals.0 {
            let first_lag = summary.autocorrelation.first().copied().unwrap_or(f64::NAN);
            let figures =
                [summary.mean, summary.sd, summary.skewness, summary.excess_kurtosis, first_lag];
            let tests = [summary.normality_p, summary.independence_p].map(probability);
            table.row(
                [(*name).to_owned()]
                    .into_iter()
                    .chain(figures.map(|figure| fixed(figure, 3)))
                    .chain(tests),
            );
        }
        let mut report = applied.report("Check", series);
        report.captioned(
            "Pseudo-residuals, which are independent standard normal if the model is right",
            &table,
        );
        for (name, summary) in &self.residuals.0 {
            report.line(format!("{name}: {}", verdict(summary, 1.0 - level)));
        }
        if !self.dwell_times.is_empty() {
            report.captioned("Stays by length: observed (expected)", &self.stays());
        }
        report
    }

    fn stays(&self) -> Table {
        let states = &self.dwell_times[..self.dwell_times.len().min(SHOWN_STATES)];
        let mut table = Table::new(
            ["length".to_owned()]
                .into_iter()
                .chain(states.iter().map(|each| format!("state {}", each.state))),
        );
        let longest =
            states.iter().map(|each| &each.lengths[..]).max_by_key(|lengths| lengths.len());
        for (index, range) in longest.unwrap_or_default().iter().enumerate() {
            let cell = |stays: &Stays| match stays.lengths.get(index) {
                Some(dwell) => format!("{} ({})", dwell.observed, fixed(dwell.expected, 1)),
                None => String::new(),
            };
            table.row([length_name(range)].into_iter().chain(states.iter().map(cell)));
        }
        table
    }
}

fn length_name(range: &Dwell) -> String {
    match range.longest - range.shortest {
        0 => range.shortest.to_string(),
        _ => format!("{}-{}", range.shortest, range.longest),
    }
}

/// What the tests say at the significance level `size`.
fn verdict(summary: &ResidualSummary, size: f64) -> &'static str {
    match (summary.normality_p < size, summary.independence_p < size) {
        _ if summary.normality_p.is_nan() => "too few residuals to judge",
        (true, true) => "neither normal nor independent; try another family, more states or lags",
        (true, false) => "not normal; try another family or more states",
        (false, true) => {
            "not independent; the model misses some memory, so try more states or lags"
        }
        (false, false) => "no sign of misfit in shape or memory",
    }
}
