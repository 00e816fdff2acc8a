//! `bda filter`: the hidden state given the rows up to and including each, a line out for each line in.

mod open;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use bda_hmm::model;
use clap::Args;

use self::open::{OpenSequences, Slot};
use crate::common::Common;
use crate::failure::{note, usage};
use crate::input::{Clock, Labels, Stream, StreamRow};
use crate::output::{CsvRow, piece_rows, write_header, write_pieces};
use crate::series::pace::{StreamPace, UNEVEN};
use crate::series::{ModelArgs, RowLabels, columns_to_read, explain};

/// Give each row's state from the rows up to and including it, and what is known of the next, as CSV
#[derive(Debug, Args)]
#[command(after_help = "Examples:
  bda filter model.json readings.csv --time date
  tail -n +1 -f readings.csv | bda filter model.json -")]
pub(crate) struct Filter {
    #[command(flatten)]
    model: ModelArgs,

    /// The CSV file, or - for standard input
    data: PathBuf,

    /// Also give this quantile of the next row, such as 0.05; may repeat
    #[arg(long = "quantile", value_name = "P", value_delimiter = ',')]
    quantiles: Vec<f64>,
}

impl Filter {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        common.refuse_plot("filter")?;
        let applied = self.model.read()?;
        let next = applied.model.next_row(&self.quantiles).map_err(usage)?;
        let options = common.read.remembering(&applied.index);
        let mut stream =
            Stream::open(&self.data, &options, &columns_to_read(applied.model.columns()))?;
        applied.note_start();
        let mut out = common.csv_destination()?;
        let results = [applied.model.filter_columns(), next.names()].concat();
        let width = results.len();
        write_header(&mut out, &RowLabels::header(&stream.index_columns(), results))?;
        out.flush()?;
        out.survive_interrupt();

        let (mut sequences, mut count) = (OpenSequences::default(), 0);
        let mut slots = vec![(applied.model.filter(), Past::default())];
        let mut pace = StreamPace::new(applied.model.time_scale(), options.spacing()?);
        let answer = |answers: &mut Answers| {
            answers.restart(count + 1);
            for _ in 0..piece_rows(width) {
                let Some(mut row) = stream.next_row()? else { return Ok(false) };
                count += 1;
                let slot =
                    row.sequence.map(|name| sequences.slot(name, &|| row.at())).transpose()?;
                let (filter, past) = match slot.unwrap_or(Slot::Resumed(0)) {
                    Slot::Resumed(slot) => &mut slots[slot],
                    Slot::Begun(slot) => begin(&mut slots, slot),
                };
                past.clock.advance(&row)?;
                row.transform(&mut past.transforms)?;
                let elapsed = pace.elapsed(&row, &past.clock)?;
                let answered = filter.answer_after(elapsed, row.values, &mut answers.results);
                answered.map_err(|error| locate(error, &row, count, elapsed))?;
                next.describe(filter, &mut answers.results);
                row.sequence.into_iter().for_each(|name| answers.sequences.push(name));
                row.time.into_iter().for_each(|time| answers.times.push(time));
                if row.is_latest {
                    break;
                }
            }
            Ok(true)
        };
        let outcome = write_pieces(&mut out, answer, |answers, lines| answers.write(width, lines));
        if pace.is_uneven() {
            note(UNEVEN);
        }
        // A pipe cannot be read again, so its answers are kept up to a fault.
        if outcome.is_ok() || count > 1 && !self.data.is_file() {
            out.finish()?;
        }
        outcome
    }
}

/// What is kept of one sequence's rows, besides its filter.
#[derive(Default)]
struct Past {
    clock: Clock,
    transforms: Vec<Option<model::Transform>>,
}

/// Readies a slot for a new sequence. Clones of a filter share all that they can.
fn begin<'s, 'a>(
    slots: &'s mut Vec<(model::Filter<'a>, Past)>,
    slot: usize,
) -> &'s mut (model::Filter<'a>, Past) {
    if slot == slots.len() {
        slots.push((slots[0].0.clone(), Past::default()));
    }
    let begun = &mut slots[slot];
    begun.0.restart();
    begun.1 = Past::default();
    begun
}

/// The answers to consecutive rows.
#[derive(Default)]
struct Answers {
    first_row: usize,
    sequences: Labels,
    times: Labels,
    /// Those of one row after another.
    results: Vec<f64>,
}

impl Answers {
    fn restart(&mut self, first_row: usize) {
        self.first_row = first_row;
        self.sequences.truncate(0);
        self.times.truncate(0);
        self.results.clear();
    }

    fn write(&self, width: usize, line: &mut CsvRow) {
        let (mut sequences, mut times) = (self.sequences.iter(), self.times.iter());
        for (results, row) in self.results.chunks_exact(width).zip(self.first_row..) {
            RowLabels { row, sequence: sequences.next(), time: times.next() }.write(line);
            line.numbers(results);
            line.end();
        }
    }
}

fn locate(error: bda_hmm::Error, row: &StreamRow, count: usize, elapsed: f64) -> anyhow::Error {
    match error {
        bda_hmm::Error::Impossible { row: index } if elapsed == 0.0 => {
            explain(bda_hmm::Error::Simultaneous { row: index }, row.at(), count)
        }
        bda_hmm::Error::Domain(bda_core::Error::Value { column, expected, .. }) => {
            row.bad_value(column, expected)
        }
        other => explain(other, row.at(), count),
    }
}
