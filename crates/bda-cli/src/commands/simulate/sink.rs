//! Where simulated rows go: out as CSV in constant memory, and the first of them into a picture.

use anyhow::Result;
use bda_hmm::model::{Column, Model};

use crate::common::Common;
use crate::output::{Destination, distinct_name, numbered, write_header, write_rows};
use crate::plot::{Color, Figure, Mark, Panel};
use crate::series::pictures::{MOST_PANELS, of_state, place, ticks};
use crate::series::state_names;

/// Values that are held, and then written together.
const HELD: usize = 1 << 19;
const PICTURED_ROWS: usize = 2_000;

pub(super) struct Sink<'a> {
    common: &'a Common,
    out: Destination,
    /// The columns of the hidden state, and then the model's.
    columns: Vec<Column>,
    hidden: usize,
    length: usize,
    /// The rows not yet written, one after another.
    held: Vec<f64>,
    written: usize,
}

impl<'a> Sink<'a> {
    /// A sink for sequences of `length` rows from `model`.
    pub(super) fn new(model: &Model, length: usize, common: &'a Common) -> Result<Self> {
        let observed = model.columns();
        let taken: Vec<_> = observed.iter().map(|column| column.name.clone()).collect();
        let state = |name: &str, symbols| Column {
            name: distinct_name(name, &taken),
            symbols,
            is_response: false,
        };
        let mut columns = match model {
            Model::Hmm(named) => vec![state("state", Some(state_names(named)))],
            Model::Markov(_) => Vec::new(),
            Model::StateSpace(named) => {
                numbered("state", named.model.dimensions()).map(|name| state(&name, None)).collect()
            }
        };
        let hidden = columns.len();
        columns.extend(observed);
        Ok(Self {
            common,
            out: common.csv_destination()?,
            columns,
            hidden,
            length,
            held: Vec::new(),
            written: 0,
        })
    }

    /// Takes a value for each column.
    pub(super) fn push(&mut self, row: impl IntoIterator<Item = f64>) -> Result<()> {
        self.held.extend(row);
        if self.held.len() >= HELD { self.write_held() } else { Ok(()) }
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.write_held()?;
        self.out.finish()
    }

    fn write_held(&mut self) -> Result<()> {
        if self.written == 0 {
            self.common.draw(|| Ok(self.figure()))?;
            let mut names: Vec<_> = self.columns.iter().map(|column| column.name.clone()).collect();
            names.insert(0, distinct_name("sequence", &names));
            write_header(&mut self.out, &names)?;
        }
        let Self { out, columns, length, held, written, .. } = self;
        let (width, rows) = (columns.len(), held.len() / columns.len());
        write_rows(out, rows, width, |row, line| {
            line.count((*written + row) / *length + 1);
            for (column, value) in columns.iter().zip(&held[row * width..]) {
                match &column.symbols {
                    Some(symbols) => line.text(&symbols[*value as usize]),
                    None => line.number(*value),
                }
            }
        })?;
        *written += rows;
        held.clear();
        Ok(())
    }

    /// The start of the first sequence.
    fn figure(&self) -> Figure {
        let rows = self.held.chunks(self.columns.len()).take(self.length.min(PICTURED_ROWS));
        let states = self.columns[..self.hidden].first().and_then(|state| state.symbols.as_ref());
        let panel = |(index, column): (usize, &Column)| {
            let points = |state: Option<usize>| {
                let chosen = rows
                    .clone()
                    .enumerate()
                    .filter(move |(_, row)| state.is_none_or(|state| row[0] == state as f64));
                chosen.map(move |(step, row)| (place(step), row[index]))
            };
            let panel = match &column.symbols {
                Some(symbols) => Panel::new("row", &column.name).y_ticks(ticks(symbols)),
                None => Panel::new("row", &column.name)
                    .mark(Mark::line(points(None)).color(Color::Muted)),
            };
            match states {
                Some(names) => panel.marks(
                    (0..names.len())
                        .map(|state| of_state(Mark::points(points(Some(state))), state, names)),
                ),
                None => panel.mark(Mark::points(points(None))),
            }
        };
        let responses = self.columns.iter().enumerate().filter(|(_, column)| column.is_response);
        Figure::new("Simulated rows", responses.take(MOST_PANELS).map(panel))
    }
}
