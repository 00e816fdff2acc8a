//! `bda simulate`: draws from a saved model.

mod picture;

use std::path::PathBuf;

use anyhow::Result;
use bda_hmm::model::Column;
use clap::Args;

use crate::common::{Common, count};
use crate::failure::usage;
use crate::limits::SIMULATED_ROWS;
use crate::output::{CsvRow, Destination, distinct_name, piece_rows, write_pieces};
use crate::series::{Future, ModelArgs, write_value};

const USUAL_LENGTH: usize = 100;

/// Draw sequences from a model, as CSV
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda simulate model.json --length 1000 --sequences 5 -o draws.csv")]
pub(crate) struct Simulate {
    #[command(flatten)]
    model: ModelArgs,

    /// Rows in each sequence [default: 100, or the rows of --future]
    #[arg(long, value_name = "N", value_parser = count(1, SIMULATED_ROWS))]
    length: Option<usize>,

    /// Sequences to draw
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1, SIMULATED_ROWS))]
    sequences: usize,

    /// A CSV file with each row's predictors, trials and exposures, if the model has any
    #[arg(long, value_name = "FILE")]
    future: Option<PathBuf>,
}

impl Simulate {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let applied = self.model.read()?;
        let future = Future::read(&applied.model, self.future.as_deref(), common)?;
        let given = future.as_ref().map(Future::rows);
        let length = self.length.or(given.map(|rows| rows.len())).unwrap_or(USUAL_LENGTH);
        if length.saturating_mul(self.sequences) > SIMULATED_ROWS {
            return Err(usage(format!(
                "--length times --sequences is above the limit of {SIMULATED_ROWS} rows"
            )));
        }
        applied.note_start();

        let (columns, future) = (applied.model.simulated_columns(), future.as_ref());
        let source = || -> Result<_> {
            let (mut simulator, mut rng) = (applied.model.simulator(length, given)?, common.rng());
            Ok(move |rows, values: &mut Vec<f64>| {
                simulator
                    .draw(rows, &mut rng, values)
                    .map_err(|error| Future::explain(future, error, Into::into))
            })
        };
        common.draw(|| {
            let mut values = Vec::new();
            source()?(length.min(picture::ROWS), &mut values)?;
            Ok(picture::figure(&columns, &values))
        })?;
        write(source()?, &columns, length, self.sequences, common.csv_destination()?)
    }
}

/// Consecutive simulated rows.
#[derive(Default)]
struct Piece {
    first_row: usize,
    values: Vec<f64>,
}

fn write(
    mut source: impl FnMut(usize, &mut Vec<f64>) -> Result<()> + Send,
    columns: &[Column],
    length: usize,
    sequences: usize,
    mut out: Destination,
) -> Result<()> {
    let mut header: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
    header.insert(0, distinct_name("sequence", &header));
    let (mut end, rows) = (0, length * sequences);
    let draw = |piece: &mut Piece| {
        (piece.first_row, end) = (end, rows.min(end + piece_rows(header.len())));
        piece.values.clear();
        source(end - piece.first_row, &mut piece.values).inspect_err(|_| piece.values.clear())?;
        Ok(end < rows)
    };
    let format = |piece: &Piece, line: &mut CsvRow| {
        for (values, row) in piece.values.chunks(columns.len()).zip(piece.first_row..) {
            // A model that fails at once leaves no output.
            if row == 0 {
                header.iter().for_each(|name| line.text(name));
                line.end();
            }
            line.count(row / length + 1);
            columns
                .iter()
                .zip(values)
                .for_each(|(column, value)| write_value(line, column, *value));
            line.end();
        }
    };
    write_pieces(&mut out, draw, format)?;
    out.finish()
}
