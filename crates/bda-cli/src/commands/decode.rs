//! `bda decode`: the hidden states, given the whole of each sequence.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::common::Common;
use crate::series::{ModelArgs, pictures, write_per_row, write_value};

/// Give each row's hidden state, using the whole sequence, as CSV
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda decode model.json returns.csv --time date --plot regimes.png -o states.csv")]
pub(crate) struct Decode {
    #[command(flatten)]
    model: ModelArgs,

    /// The CSV file, or - for standard input
    data: PathBuf,
}

impl Decode {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let applied = self.model.read()?;
        let series = applied.data(&self.data, common)?;
        let decoded = series.run(|data| applied.model.decode(data))?;
        applied.note_start();
        common.draw(|| pictures::decoded(&applied.model, &series.table, &decoded, common.level))?;
        let header = decoded.columns.iter().map(|column| column.name.clone()).collect();
        write_per_row(common.csv_destination()?, &series.table, header, |row, line| {
            decoded.visit_row(row, |column, value| write_value(line, column, value));
        })
    }
}
