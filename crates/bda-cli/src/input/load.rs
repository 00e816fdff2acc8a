//! Parsing the blocks of a file side by side, and joining them.

use anyhow::{Result, ensure};

use super::batch::Batch;
use super::index::Index;
use super::plan::Plan;
use super::store::Store;
use super::symbols::{Symbols, renumber};
use super::text::{BLOCK_BYTES, Text};
use crate::{limits, pipeline};

/// The rows of a file, in its order.
pub(super) struct Loaded {
    pub(super) values: Store,
    /// For each column of open symbols, those that its values index, in order of appearance.
    pub(super) symbols: Vec<Symbols>,
    /// The number of missing values in each column.
    pub(super) missing: Vec<usize>,
    pub(super) index: Index,
    /// The line at which the next block, or `unfinished`, starts.
    line: usize,
    /// Text from a record whose quotes were still open, and how much of it has been parsed.
    unfinished: Vec<u8>,
    tried: usize,
}

/// What one thread works on.
#[derive(Default)]
struct Piece {
    block: Vec<u8>,
    batch: Batch,
    /// For each column, the file's index of each of the batch's symbols.
    places: Vec<Vec<usize>>,
}

impl Loaded {
    /// Reads the rows of the `first` block and of the rest of `text`, which are about `expected`.
    pub(super) fn read(
        plan: &Plan,
        first: Vec<u8>,
        mut text: Text,
        expected: usize,
    ) -> Result<Self> {
        let width = plan.columns.len();
        let room = Store::new(width, (expected + expected / 8).min(limits::VALUES / width));
        let mut all = Self {
            values: room.or_else(|_| Store::new(width, 0))?,
            symbols: vec![Symbols::default(); width],
            missing: vec![0; width],
            index: Index::default(),
            line: plan.layout.start.1,
            unfinished: Vec::new(),
            tried: 0,
        };
        let mut first = Some(first);
        let read = |piece: &mut Piece| {
            match first.take() {
                Some(block) => piece.block = block,
                None => text.read_block(&mut piece.block, BLOCK_BYTES)?,
            }
            Ok(!text.has_ended())
        };
        let parse = |piece: &mut Piece| piece.batch.parse(plan, &piece.block, 0);
        pipeline::run(read, parse, |piece| all.add(plan, piece))?;
        if all.unfinished.len() > all.tried {
            all.parse_unfinished(plan)?;
        }
        ensure!(all.unfinished.is_empty(), plan.unclosed_quote(all.line));

        all.missing.iter_mut().for_each(|missing| *missing -= all.index.trailing_blanks);
        all.index.trim();
        all.values.resize(all.index.len)?;
        Ok(all)
    }

    /// Adds a block that was parsed from line 0, on the guess that no quoted cell runs into it. If
    /// that was wrong, or a fault needs its true line, the block is parsed again.
    fn add(&mut self, plan: &Plan, piece: &mut Piece) -> Result<()> {
        if piece.batch.fault.is_none() && self.unfinished.is_empty() {
            return self.join(plan, piece);
        }
        self.unfinished.extend(&std::mem::take(piece).block);
        // Waiting for the text to double keeps a quote that never closes from costing its square.
        if self.unfinished.len() < 2 * self.tried { Ok(()) } else { self.parse_unfinished(plan) }
    }

    fn parse_unfinished(&mut self, plan: &Plan) -> Result<()> {
        let mut piece = Piece::default();
        piece.batch.parse(plan, &self.unfinished, std::mem::take(&mut self.line));
        self.join(plan, &mut piece)
    }

    fn join(&mut self, plan: &Plan, piece: &mut Piece) -> Result<()> {
        if let Some(fault) = piece.batch.fault.take() {
            return Err(fault);
        }
        let (start, limit) = (self.index.len, limits::VALUES);
        self.index.append(&piece.batch.index, self.line);
        self.line += piece.batch.next_line;
        self.unfinished = std::mem::take(&mut piece.batch.unfinished);
        self.tried = self.unfinished.len();
        let values = self.index.len * plan.columns.len();
        ensure!(values <= limit, "{} has more values than the limit of {limit}", plan.file);
        self.values.resize(self.index.len)?;

        piece.places.resize(plan.columns.len(), Vec::new());
        for (column, places) in piece.places.iter_mut().enumerate() {
            let (symbols, names) =
                (&mut self.symbols[column], piece.batch.converters[column].symbols.names());
            places.extend((places.len()..names.len()).map(|new| symbols.intern(names.get(new))));
            ensure!(
                symbols.names().len() <= limits::SYMBOLS,
                "{}: there are more symbols than the limit of {}",
                plan.at_cell(self.line - 1, plan.columns[column].0),
                limits::SYMBOLS
            );
            let values = &mut self.values.column_mut(column)[start..];
            values.copy_from_slice(&piece.batch.columns[column]);
            renumber(values, places);
            self.missing[column] += values.iter().filter(|value| value.is_nan()).count();
        }
        Ok(())
    }
}
