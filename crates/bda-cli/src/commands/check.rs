//! `bda check`: whether the data look like draws from the model.

use std::path::PathBuf;

use anyhow::Result;
use bda_model as model;
use clap::Args;
use serde::Serialize;

use crate::common::{Common, count};
use crate::output::{Destination, OutputPath};
use crate::series::{ModelArgs, write_per_row};

/// Check a model against data, by pseudo-residuals and the lengths of stays
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda check model.json returns.csv --plot check.png")]
pub(crate) struct Check {
    #[command(flatten)]
    model: ModelArgs,

    /// The data file, or - for standard input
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
    #[serde(flatten)]
    check: &'a model::Check,
}

impl Check {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let applied = self.model.read()?;
        let series = applied.data(&self.data, common)?;
        let mut check =
            series.run(|data| applied.file.model.check(data, self.lags, &mut common.rng()))?;
        let table = &series.table;
        for each in &mut check.interventions {
            each.time = table.time(each.row - 1).map(String::from);
        }
        if let Some(path) = &self.save_residuals {
            let names = check.residuals.iter().map(|(name, _)| name.clone()).collect();
            write_per_row(Destination::open(Some(path))?, table, names, |row, line| {
                check.values.row(row).iter().for_each(|value| line.number(*value))
            })?;
        }
        common.draw(|| Ok(check.figure(common.level)?))?;
        let findings = Findings { n_rows: table.len(), n_missing: table.missing(), check: &check };
        applied.present(common, &findings, || {
            let mut report = applied.report("Check", &series);
            check.add_tables(&mut report, common.level);
            report
        })
    }
}
