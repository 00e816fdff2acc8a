//! `bda decode`: the hidden states, given the whole of each sequence.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use bda_model::{Column, Decoded, Model};
use clap::Args;

use crate::common::Common;
use crate::series::{ModelArgs, PerRow, Series, write_value};

/// Give each row's hidden state, using the whole sequence, as CSV
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda decode model.json returns.csv --time date --plot regimes.png -o states.csv")]
pub(crate) struct Decode {
    #[command(flatten)]
    model: ModelArgs,

    /// The data file, or - for standard input
    data: PathBuf,
}

impl Decode {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let applied = self.model.read()?;
        let series = applied.data(&self.data, common)?;
        common.draw(|| {
            let decoded = series.run(|data| applied.file.model.decode(data))?;
            Ok(decoded.figure(&applied.file.model, &series.table, common.level)?)
        })?;
        applied.note_start();
        let mut lines = PerRow::new(common.csv_destination()?, &series.table);
        if lines.is_reordered() {
            write_reordered(&applied.file.model, &series, &mut lines)?;
        } else {
            each_block(&applied.file.model, &series, |rows, block| {
                lines.write(rows.clone(), names(&block.columns), |row, line| {
                    block.visit_row(row - rows.start, |column, value| {
                        write_value(line, column, value)
                    });
                })
            })?;
        }
        lines.finish()
    }
}

/// Rows that the file has in another order are gathered for as many of its lines as fit in memory,
/// and the data are decoded again for the next.
fn write_reordered(model: &Model, series: &Series, lines: &mut PerRow) -> Result<()> {
    const GATHERED: usize = 1 << 26;
    let (table, mut done) = (&series.table, 0);
    while done < table.len() {
        let (mut columns, mut values, mut window) = (Vec::new(), Vec::new(), 0..0);
        each_block(model, series, |rows, block| {
            columns.clone_from(&block.columns);
            window = done..table.len().min(done + GATHERED / columns.len());
            values.resize(window.len() * columns.len(), 0.0);
            for row in rows.clone().filter(|row| window.contains(&table.file_row(*row))) {
                let mut places = values[(table.file_row(row) - done) * columns.len()..].iter_mut();
                block.visit_row(row - rows.start, |_, value| {
                    places.next().into_iter().for_each(|place| *place = value)
                });
            }
            Ok(())
        })?;
        lines.write(window.clone(), names(&columns), |row, line| {
            let own = &values[(table.file_row(row) - done) * columns.len()..];
            columns.iter().zip(own).for_each(|(column, value)| write_value(line, column, *value));
        })?;
        done = window.end;
    }
    Ok(())
}

fn each_block(
    model: &Model,
    series: &Series,
    mut visit: impl FnMut(Range<usize>, &Decoded) -> Result<()>,
) -> Result<()> {
    // The library stops at any error, but cannot carry one that is not its own.
    let mut fault = None;
    let outcome = series.run(|data| {
        model.decode_in_blocks(data, bda_hmm::BLOCK_CELLS, &mut |rows, block| {
            visit(rows, block)
                .map_err(|error| bda_hmm::Error::Invalid(fault.insert(error).to_string()))
        })
    });
    fault.map_or(outcome.map_err(Into::into), Err)
}

fn names(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}
