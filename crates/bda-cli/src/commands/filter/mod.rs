//! `bda filter`: the hidden state given the rows up to and including each, a line out for each line in.

mod open;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use bda_model as model;
use clap::Args;

use self::open::{OpenSequences, Slot};
use crate::common::Common;
use crate::failure::{note, usage, warn};
use crate::output::{CsvRow, piece_rows, write_header, write_pieces};
use crate::series::{ModelArgs, RowLabels};
use bda_data::{Labels, Past, Stream, StreamPace, StreamRow};

/// Give each row's state from the rows up to and including it, and what is known of the next, as CSV
#[derive(Debug, Args)]
#[command(after_help = "Examples:
  bda filter model.json readings.csv --time date
  tail -n +1 -f readings.csv | bda filter model.json -")]
pub(crate) struct Filter {
    #[command(flatten)]
    model: ModelArgs,

    /// The data file, or - for standard input
    data: PathBuf,

    /// Also give this quantile of the next row, such as 0.05; may repeat
    #[arg(long = "quantile", value_name = "P", value_delimiter = ',')]
    quantiles: Vec<f64>,
}

impl Filter {
    pub(crate) fn run(self, common: &Common) -> Result<()> {
        common.refuse_plot("filter")?;
        let applied = self.model.read()?;
        let next = applied.file.model.next_row(&self.quantiles).map_err(usage)?;
        let options = common.read.remembering(&applied.file.index);
        let columns = model::Column::to_read(&applied.file.model.columns());
        let mut stream =
            Stream::open(&self.data, &options, &columns, applied.file.model.time_scale())?;
        let labels = applied.label_column(|name| stream.has(name))?;
        let is_labelled = labels.is_some();
        model::Column::to_read(labels.as_slice())
            .into_iter()
            .try_for_each(|column| stream.add_column(column))?;
        applied.note_start();
        let mut out = common.csv_destination()?;
        let results = [applied.file.model.filter_columns(), next.names()].concat();
        let width = results.len();
        write_header(&mut out, &RowLabels::header(&stream.index_columns(), results))?;
        out.flush()?;
        out.survive_interrupt();

        let mut follower = Follower {
            sequences: OpenSequences::default(),
            slots: vec![(applied.file.model.filter(), Past::default())],
            pace: stream.pace()?,
            is_labelled,
            next,
            count: 0,
            waiting: (0, Vec::new()),
        };
        let answer = |answers: &mut Answers| {
            stream.warnings().iter().for_each(warn);
            answers.restart(follower.count + 1);
            for left in (0..piece_rows(width)).rev() {
                let Some(mut row) = stream.next_row()? else { return Ok(false) };
                row.sequence.into_iter().for_each(|name| answers.sequences.push(name));
                row.time.into_iter().for_each(|time| answers.times.push(time));
                let is_last = row.is_latest || left == 0;
                follower.take(&mut row, is_last, (&mut answers.results, width))?;
                if is_last {
                    break;
                }
            }
            Ok(true)
        };
        let outcome = write_pieces(&mut out, answer, |answers, lines| answers.write(width, lines));
        stream.warnings().iter().for_each(warn);
        follower.pace.unevenness().into_iter().for_each(note);
        // A pipe cannot be read again, so its answers are kept up to a fault.
        if outcome.is_ok() || follower.count > 1 && !self.data.is_file() {
            out.finish()?;
        }
        outcome
    }
}

/// Follows each sequence of a stream. Rows that have arrived together are answered together.
struct Follower {
    sequences: OpenSequences,
    slots: Vec<(model::Filter, Past)>,
    pace: StreamPace,
    /// Whether a row's last value is its label.
    is_labelled: bool,
    next: model::NextRow,
    /// The number of rows taken.
    count: usize,
    /// A slot, and the values of its last few rows, which are yet to be answered.
    waiting: (usize, Vec<f64>),
}

/// The results of one row after another, and the number that each has.
type Results<'a> = (&'a mut Vec<f64>, usize);

impl Follower {
    /// Takes a row. Its answer may wait for those that follow it, unless it `is_last` for now.
    fn take(
        &mut self,
        row: &mut StreamRow,
        is_last: bool,
        (results, width): Results,
    ) -> Result<()> {
        const TOGETHER: usize = 256;
        self.count += 1;
        let placed = self.place(row);
        if placed.as_ref().ok() != Some(&(self.waiting.0, 1.0)) {
            self.answer_waiting(row, 1, (results, width))?;
        }
        let (slot, elapsed) = placed?;
        if elapsed != 1.0 || self.is_labelled {
            let filter = &mut self.slots[slot].0;
            let (values, known) =
                row.values.split_at(row.values.len() - usize::from(self.is_labelled));
            let known = known.first().filter(|label| !label.is_nan()).map(|label| *label as u32);
            let answered = filter.answer_labelled(elapsed, values, known, results);
            answered.map_err(|error| locate(error, row, self.count, elapsed))?;
            self.next.describe(filter, results);
            return Ok(());
        }
        self.waiting.0 = slot;
        self.waiting.1.extend_from_slice(row.values);
        if is_last || self.waiting.1.len() == TOGETHER * row.values.len() {
            self.answer_waiting(row, 0, (results, width))?;
        }
        Ok(())
    }

    /// Transforms the row, and gives the slot of its sequence and the time since that one's last row.
    fn place(&mut self, row: &mut StreamRow) -> Result<(usize, f64)> {
        let found = row.sequence.map(|name| self.sequences.slot(name, &|| row.at())).transpose()?;
        let (Slot::Resumed(slot) | Slot::Begun(slot)) =
            *found.as_ref().unwrap_or(&Slot::Resumed(0));
        if found == Some(Slot::Begun(slot)) {
            // Clones of a filter share all that they can.
            if slot == self.slots.len() {
                self.slots.push((self.slots[0].0.clone(), Past::default()));
            }
            self.slots[slot].0.restart();
            self.slots[slot].1 = Past::default();
        }
        Ok((slot, self.pace.advance(row, &mut self.slots[slot].1)?))
    }

    /// Answers the waiting rows, the last of which is `back` rows before `row`.
    fn answer_waiting(
        &mut self,
        row: &mut StreamRow,
        back: usize,
        (results, width): Results,
    ) -> Result<()> {
        let ((slot, values), before) = (&mut self.waiting, results.len());
        if let Err(error) = self.slots[*slot].0.answer_all(values, &self.next, results) {
            let unanswered = &values[(results.len() - before) / width * row.values.len()..];
            let back = back + unanswered.len() / row.values.len() - 1;
            row.go_back(back, unanswered);
            return Err(locate(error, row, self.count - back, 1.0));
        }
        values.clear();
        Ok(())
    }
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
    let error = match error {
        bda_hmm::Error::Domain(bda_core::Error::Value { column, expected, .. }) => {
            return row.bad_value(column, expected).into();
        }
        bda_hmm::Error::Impossible { row } if elapsed == 0.0 => {
            bda_hmm::Error::Simultaneous { row }
        }
        other => other,
    };
    error.relocated(|_| count, |column| column).within(&row.at()).into()
}
