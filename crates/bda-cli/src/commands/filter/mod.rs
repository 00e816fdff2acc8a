//! `bda filter`: the hidden state given only the past, a line out for each line in.

mod open;
mod tracker;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use self::open::OpenSequences;
use self::tracker::Tracker;
use crate::common::Common;
use crate::input::{Clock, Stream, StreamRow};
use crate::output::{CsvRow, write_header};
use crate::series::{ModelArgs, RowLabels, columns_to_read, explain};

/// Give each row's hidden state as it arrives, using only the past, as CSV
#[derive(Debug, Args)]
#[command(after_help = "Examples:
  bda filter model.json readings.csv --time date
  tail -n +1 -f readings.csv | bda filter model.json -")]
pub(crate) struct Filter {
    #[command(flatten)]
    model: ModelArgs,

    /// The CSV file, or - for standard input
    data: PathBuf,
}

impl Filter {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        common.refuse_plot("filter")?;
        let applied = self.model.read()?;
        let stream =
            Stream::open(&self.data, &common.read, &columns_to_read(applied.model.columns()))?;
        applied.note_start();
        let mut out = common.csv_destination()?;
        write_header(&mut out, &RowLabels::header(&common.read, Tracker::header(&applied.model)))?;
        out.flush()?;

        let mut sequences = OpenSequences::new(|| (Tracker::new(&applied.model), Clock::default()));
        let (mut line, mut count) = (CsvRow::default(), 0);
        stream.for_each(|row| {
            count += 1;
            let (tracker, clock) =
                sequences.get(row.sequence.unwrap_or_default()).with_context(|| row.at())?;
            clock.advance(row)?;
            RowLabels { row: count, sequence: row.sequence, time: row.time }.write(&mut line);
            tracker.answer(row.values, &mut line).map_err(|error| locate(error, row, count))?;
            line.end();
            line.drain_to(&mut out)?;
            if row.is_latest {
                out.flush()?;
            }
            Ok(())
        })?;
        out.finish()
    }
}

fn locate(error: bda_hmm::Error, row: &StreamRow, count: usize) -> anyhow::Error {
    match error {
        bda_hmm::Error::Domain(bda_core::Error::Value { column, expected, .. }) => {
            row.bad_value(column, expected)
        }
        other => explain(other, row.at(), count),
    }
}
