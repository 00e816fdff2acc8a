//! `bda simulate`: draws from a saved model.

use std::path::PathBuf;

use anyhow::Result;
use bda_model::Column;
use clap::Args;

use crate::common::{Common, count};
use crate::failure::{usage, warn};
use crate::limits::SIMULATED_ROWS;
use crate::output::{CsvRow, Destination, distinct_name, piece_rows, write_pieces};
use crate::series::{ModelArgs, write_value};

/// The most rows of the first sequence that a picture shows.
const PICTURED_ROWS: usize = 2_000;

/// Draw sequences from a model, as CSV
#[derive(Debug, Args)]
#[command(after_help = "Example:
  bda simulate model.json --length 1000 --sequences 5 -o draws.csv")]
pub(crate) struct Simulate {
    #[command(flatten)]
    model: ModelArgs,

    /// Rows in each sequence, or the most for a model with ends [default: 100, or the rows of --future]
    #[arg(long, value_name = "N", value_parser = count(1, SIMULATED_ROWS))]
    length: Option<usize>,

    /// The time from each row to the next, for a model in continuous time [default: 1]
    #[arg(long, value_name = "TIME")]
    step_length: Option<f64>,

    /// Sequences to draw
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1, SIMULATED_ROWS))]
    sequences: usize,

    /// A data file with each row's predictors, trials and exposures, if the model has any
    #[arg(long, value_name = "FILE")]
    future: Option<PathBuf>,
}

impl Simulate {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        let applied = self.model.read()?.without_labels()?.with_step_length(self.step_length)?;
        let future = &applied.file.given(self.future.map(Into::into), &common.read)?;
        future.warnings().iter().for_each(warn);
        let given = future.rows();
        let has_ends = applied.file.model.models_lengths();
        let length = self
            .length
            .or(given.map(|rows| rows.len()))
            .unwrap_or(applied.file.model.usual_length());
        if !has_ends && length.saturating_mul(self.sequences) > SIMULATED_ROWS {
            return Err(usage(format!(
                "--length times --sequences is above the limit of {SIMULATED_ROWS} rows"
            )));
        }
        applied.note_start();

        let mut columns = applied.file.model.simulated_columns();
        // The times go under the name that the model will look for.
        let hidden = columns.len() - applied.file.model.columns().len();
        if let Some(name) = applied
            .file
            .index
            .time
            .as_ref()
            .filter(|_| applied.file.model.time_scale() == bda_model::TimeScale::Continuous)
            && columns.iter().all(|column| column.name != *name)
        {
            columns[hidden - 1].name.clone_from(name);
        }
        let source = || -> Result<_> {
            let (mut simulator, mut rng) =
                (applied.file.model.simulator(length, given)?, common.rng());
            Ok(move |rows, values: &mut Vec<f64>| {
                let drawn = simulator.draw_within_sequence(rows, &mut rng, values);
                Ok((drawn.map_err(|error| future.locate(error))?, simulator.is_at_start()))
            })
        };
        common.draw(|| {
            let mut values = Vec::new();
            source()?(length.min(PICTURED_ROWS), &mut values)?;
            Ok(bda_model::figure::simulation(&columns, &values))
        })?;
        write(source()?, &columns, self.sequences, common.csv_destination()?)
    }
}

/// Consecutive simulated rows.
#[derive(Default)]
struct Piece {
    is_first: bool,
    /// The number of each row's sequence, from 1.
    sequences: Vec<usize>,
    values: Vec<f64>,
}

/// `source` draws up to so many rows of one sequence, and says how many and whether it has ended.
fn write(
    mut source: impl FnMut(usize, &mut Vec<f64>) -> Result<(usize, bool)> + Send,
    columns: &[Column],
    sequences: usize,
    mut out: Destination,
) -> Result<()> {
    let mut header: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
    header.insert(0, distinct_name("sequence", &header));
    let (mut sequence, mut is_first, most) = (1, true, piece_rows(header.len()));
    let draw = |piece: &mut Piece| {
        piece.is_first = std::mem::take(&mut is_first);
        piece.sequences.clear();
        piece.values.clear();
        while sequence <= sequences && piece.sequences.len() < most {
            let drawn = source(most - piece.sequences.len(), &mut piece.values);
            let (rows, has_ended) = drawn.inspect_err(|_| piece.sequences.clear())?;
            piece.sequences.resize(piece.sequences.len() + rows, sequence);
            sequence += usize::from(has_ended);
        }
        Ok(sequence <= sequences)
    };
    let format = |piece: &Piece, line: &mut CsvRow| {
        // A model that fails at once leaves no output.
        if piece.is_first && !piece.sequences.is_empty() {
            header.iter().for_each(|name| line.text(name));
            line.end();
        }
        for (values, &sequence) in piece.values.chunks(columns.len()).zip(&piece.sequences) {
            line.count(sequence);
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
