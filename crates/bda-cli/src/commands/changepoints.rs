//! `bda changepoints`: where a series changes.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use bda_changepoint::named::{Findings, Search};
use bda_model::exact::TableNames;
use clap::Args;

use crate::common::{Common, count};
use crate::exact::ModelOptions;
use crate::failure::{usage, warn};
use crate::series::{told, write_per_row};

/// Find where a series changes: the most probable segments, and the probability of each change
#[derive(Debug, Args)]
#[command(
    after_help = "Each segment draws its parameters from the prior, which must be proper. The default is weak, and
scaled to the data; under it a wild value is set aside as an outlier.

Examples:
  bda changepoints normal nile.csv --column volume --time year --plot nile.png
  bda changepoints poisson counts.csv --prior 'gamma(1,1)' --expected-length 50"
)]
pub(crate) struct Changepoints {
    #[command(flatten)]
    model: ModelOptions,

    /// A data file, or `-` for standard input
    data: PathBuf,

    /// The rows in a segment, on average and before seeing the data
    #[arg(long, default_value_t = 100.0, value_name = "ROWS", allow_negative_numbers = true)]
    expected_length: f64,

    /// The fewest rows in a segment
    #[arg(long, default_value_t = 1, value_name = "ROWS", value_parser = count(1, 10_000))]
    min_length: usize,

    /// Write CSV in place of the report: each row's segment and probability of a change
    #[arg(long, conflicts_with = "json")]
    each_row: bool,
}

impl Changepoints {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        ensure!(
            self.model.counts.is_none(),
            usage("a series has one symbol to a row, so --counts does not apply")
        );
        let roles = self.model.roles(None)?;
        let series = told(roles.read_series(self.model.family, &self.data, &common.read)?);
        let (table, options) = (&series.table, &self.model.options());
        let sample = &roles.sample(self.model.family, table)?;
        let Self { expected_length, min_length, .. } = self;
        let search = Search {
            options,
            sample,
            lengths: table.lengths(),
            elapsed: series.elapsed(),
            expected_length,
            min_length,
        };
        let found = search.run().map_err(|error| table.locate(error))?;
        found.warning.iter().for_each(warn);
        let names = TableNames(table);
        let findings = Findings::new(&search, &found, &names, common.level)?;
        common.draw(|| Ok(bda_model::figure::change_points(&findings, sample, table)))?;
        if !self.each_row {
            return common.present(&findings, || findings.report(&series.describe()));
        }
        let header = ["segment", "probability"].map(String::from).to_vec();
        write_per_row(common.destination()?, table, header, |row, line| {
            line.count(findings.segments.partition_point(|segment| segment.rows.start <= row));
            line.number(findings.probabilities[row]);
        })
    }
}
