//! From blocks of cells to rows of values. Streams and tables both read through here.

use std::mem;

use anyhow::{Context, Error, Result, anyhow, ensure};
use bda_core::Rows;
use foldhash::HashMap;

use super::index::Index;
use super::sentinels::Sentinels;
use crate::failure::{listed, quoted, warn};
use crate::input::layout::{
    Among, NumberFormat, Parser, Plan, Symbols, Verdict, decoded, is_missing, renumber,
    standard_spelling,
};
use crate::input::options::BlankRows;
use crate::input::source::{
    Block, Lines, Parquet, Record, Records, Values, line_too_long, trimmed,
};
use crate::limits;

/// The most spellings of symbols whose values are remembered.
const MOST_SPELLINGS: usize = 100_000;

/// A block, and its rows as far as they could be read. One batch serves for block after block.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) block: Block,
    pub(super) columns: Vec<Converter>,
    pub(super) index: Index,
    /// What is wrong with the row after the last.
    pub(super) fault: Option<Error>,
    /// A last record whose quotes are still open.
    unfinished: Lines,
    /// The line of a blank row that is an error if any row follows it.
    held_blank: Option<usize>,
    /// The first line of each kind that was left out although it looks like a row, and that kind.
    left_out: Vec<(usize, &'static str)>,
    /// Room to work in.
    records: Records,
    rows: Vec<Record>,
}

/// The values of one column.
#[derive(Default)]
pub(super) struct Converter {
    pub(super) values: Vec<f64>,
    /// The symbols or names that the values index, unless the plan knows them.
    symbols: Symbols,
    /// The index in the whole file of each of those that have been copied.
    places: Vec<usize>,
    spellings: HashMap<Box<[u8]>, f64>,
    format: Option<NumberFormat>,
}

/// The row of a bad cell, and what is wrong with it.
type Fault = (usize, String);

impl Batch {
    /// Replaces the rows with those of the block, as if nothing came before it.
    pub(super) fn read(&mut self, plan: &Plan) {
        self.columns.resize_with(plan.columns.len(), Converter::default);
        self.columns.iter_mut().for_each(|column| column.values.clear());
        self.index.clear();
        (self.unfinished, self.held_blank, self.left_out, self.fault) = Default::default();
        let (block, mut records) = (mem::take(&mut self.block), mem::take(&mut self.records));
        match (&block, plan.layout.delimiter) {
            (Block::Lines(lines), Some(delimiter)) => {
                self.unfinished = records.split(lines, delimiter, usize::MAX);
                self.read_records(plan, &records);
            }
            (Block::Lines(_), None) => {}
            (Block::Records(records), _) => self.read_records(plan, records),
            (Block::RowGroup(file, group), _) => {
                if let Err(fault) = self.read_row_group(plan, file, *group) {
                    (self.fault, self.index.len) = (Some(fault), 0);
                }
            }
        }
        (self.block, self.records) = (block, records);
    }

    fn read_records(&mut self, plan: &Plan, records: &Records) {
        let mut rows = mem::take(&mut self.rows);
        rows.clear();
        self.fault = self.choose_rows(plan, records, &mut rows).err();
        for (target, place) in targets(plan) {
            let cell = |row: &Record| {
                if place < row.len { records.cells.get(row.first + place) } else { b"" }
            };
            let rows = &rows[..self.index.len];
            self.convert(plan, target, place, |row| cell(&rows[row]), |row| rows[row].len == 0);
        }
        self.rows = rows;
    }

    /// Finds the records that are rows. A blank one that counts is given no cells.
    fn choose_rows(
        &mut self,
        plan: &Plan,
        records: &Records,
        rows: &mut Vec<Record>,
    ) -> Result<()> {
        for record in &records.list {
            match (plan.verdict(records, record)?, plan.blank_rows) {
                (Verdict::Row, _) => {
                    self.held_blank.map_or(Ok(()), |line| Err(plan.ambiguous_blank(line)))?;
                    rows.push(*record);
                    self.index.add_rows(record.line, 1);
                    self.index.trailing_blanks = 0;
                }
                (Verdict::Blank, Some(BlankRows::Missing)) => {
                    rows.push(Record { len: 0, ..*record });
                    self.index.add_rows(record.line, 1);
                    self.index.trailing_blanks += 1;
                }
                (Verdict::Blank, None) => self.held_blank = self.held_blank.or(Some(record.line)),
                (Verdict::LeftOut(what), _)
                    if self.left_out.iter().all(|(_, old)| *old != what) =>
                {
                    self.left_out.push((record.line, what));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn read_row_group(&mut self, plan: &Plan, file: &Parquet, group: usize) -> Result<()> {
        let (start, end) = (file.rows_in(group), file.rows_in(group + 1));
        self.index.add_rows(start + 1, end - start);
        for (target, place) in targets(plan) {
            let room = match target {
                Target::Column(column) if matches!(plan.columns[column].1, Parser::Number(_)) => {
                    Some(mem::take(&mut self.columns[column].values))
                }
                _ => None,
            };
            let values = file.column((group, place), end - start, room);
            match (values.with_context(|| format!("cannot read {}", plan.file))?, target) {
                (Values::Numbers(numbers), Target::Column(column)) => {
                    let checked =
                        Rows::from_columns(&numbers, 1).require(0, "finite", f64::is_finite);
                    if let Err(bda_core::Error::Value { row, value, expected, .. }) = checked {
                        return Err(plan.bad_value(
                            start + row + 1,
                            column,
                            value,
                            None,
                            &expected,
                        ));
                    }
                    self.columns[column].values = numbers;
                    self.columns[column].blank_codes(plan);
                }
                (Values::Text(cells), _) => {
                    self.convert(plan, target, place, |row| cells.get(row), |_| false)
                }
                (Values::Numbers(_), _) => unreachable!("only a column is asked for as numbers"),
            }
        }
        Ok(())
    }

    /// Reads the `cell` of each row into `target`. At a bad one, the batch ends with that fault.
    fn convert<'a>(
        &mut self,
        plan: &Plan,
        target: Target,
        place: usize,
        cell: impl Fn(usize) -> &'a [u8],
        is_blank: impl Fn(usize) -> bool,
    ) {
        let (mut cells, index) = ((0..self.index.len).map(&cell).enumerate(), &mut self.index);
        let result = match target {
            Target::Column(column) => self.columns[column].convert(plan, column, cells),
            Target::Time => cells.try_for_each(|(row, cell)| {
                index.times.push(decoded(trimmed(cell)).map_err(|cause| (row, cause))?);
                Ok(())
            }),
            Target::Sequence => add_runs(index, plan, cells.filter(|(row, _)| !is_blank(*row))),
        };
        if let Err((row, cause)) = result {
            self.fault = Some(plan.bad_cell(self.index.line(row), place, cell(row), &cause));
            self.index.len = row;
        }
    }
}

/// What the cells of a column are read for.
#[derive(Clone, Copy)]
enum Target {
    Column(usize),
    Time,
    Sequence,
}

fn targets(plan: &Plan) -> impl Iterator<Item = (Target, usize)> {
    let columns = plan.columns.iter().enumerate();
    (columns.map(|(column, (place, _))| (Target::Column(column), *place)))
        .chain(plan.time.map(|place| (Target::Time, place)))
        .chain(plan.sequence.map(|place| (Target::Sequence, place)))
}

fn add_runs<'a>(
    index: &mut Index,
    plan: &Plan,
    cells: impl Iterator<Item = (usize, &'a [u8])>,
) -> Result<(), Fault> {
    let mut last = None;
    for (row, cell) in cells.filter(|(_, cell)| last.replace(*cell) != Some(*cell)) {
        let name = decoded(trimmed(cell)).map_err(|cause| (row, cause))?;
        if is_missing(name, Among::Names) || plan.codes.has(name) {
            return Err((row, "is missing, but each row needs a --sequence".to_owned()));
        }
        let sequence = index.sequences.intern(&standard_spelling(name));
        index.note_run(row, sequence);
    }
    Ok(())
}

impl Converter {
    /// Copies the values to `column`, as indices of the whole file's `symbols` if they are not numbers.
    pub(super) fn copy_to(&mut self, column: &mut [f64], symbols: &mut Symbols) {
        let names = self.symbols.names();
        self.places
            .extend((self.places.len()..names.len()).map(|new| symbols.intern(names.get(new))));
        column.copy_from_slice(&self.values[..column.len()]);
        renumber(column, &self.places);
    }

    #[inline(never)]
    fn convert<'a>(
        &mut self,
        plan: &Plan,
        column: usize,
        cells: impl ExactSizeIterator<Item = (usize, &'a [u8])>,
    ) -> Result<(), Fault> {
        self.values.resize(cells.len(), f64::NAN);
        let parser = &plan.columns[column].1;
        if let Parser::Number(planned) = parser {
            let format = self.format.get_or_insert(*planned);
            let result = cells.zip(&mut self.values).try_for_each(|((row, cell), value)| {
                *value = format.parse(cell, &plan.codes).map_err(|cause| (row, cause))?;
                Ok(())
            });
            self.blank_codes(plan);
            return result;
        }
        for (row, cell) in cells {
            self.values[row] = match self.spellings.get(cell) {
                Some(value) => *value,
                None => self.learn(plan, parser, cell).map_err(|cause| (row, cause))?,
            };
        }
        Ok(())
    }

    /// Makes missing the numbers that `--missing` names, however they were spelt.
    fn blank_codes(&mut self, plan: &Plan) {
        for code in &plan.codes.numbers {
            self.values
                .iter_mut()
                .filter(|value| *value == code)
                .for_each(|value| *value = f64::NAN);
        }
    }

    /// The index of the symbol that `cell` spells, or NaN.
    #[cold]
    fn learn(&mut self, plan: &Plan, parser: &Parser, cell: &[u8]) -> Result<f64, String> {
        let text =
            decoded(trimmed(cell))?.trim_matches(|each: char| each.is_whitespace() || each == '\0');
        let among = if matches!(parser, Parser::Name) { Among::Names } else { Among::Symbols };
        let index = match parser {
            _ if plan.codes.has(text) => None,
            Parser::Known(symbols) => match symbols.find(text) {
                None if !is_missing(text, among) => {
                    let names: Vec<_> = symbols.names().iter().collect();
                    return Err(format!("is not one of the symbols {}", listed(&names)));
                }
                index => index,
            },
            _ => (!is_missing(text, among)).then(|| self.symbols.intern(&standard_spelling(text))),
        };
        if self.spellings.len() == MOST_SPELLINGS {
            self.spellings.clear();
        }
        let value = index.map_or(f64::NAN, |index| index as f64);
        self.spellings.insert(cell.into(), value);
        Ok(value)
    }
}

/// What the blocks so far mean for the next. Blocks are read side by side, and joined here in order.
#[derive(Default)]
pub(super) struct Joiner {
    unfinished: Lines,
    held_blank: Option<usize>,
    /// For each column, its format if a cell has settled its decimal mark, and its extremes.
    columns: Vec<(Option<NumberFormat>, Sentinels)>,
    told: Vec<&'static str>,
}

impl Joiner {
    /// Takes in the next `batch`. If a quoted cell runs into it, or earlier rows have settled a
    /// decimal mark, it is read again.
    pub(super) fn join(&mut self, plan: &Plan, batch: &mut Batch) -> Result<()> {
        self.columns.resize_with(plan.columns.len(), Default::default);
        let mut columns = self.columns.iter().zip(&batch.columns);
        let mut is_stale = columns.any(|((settled, _), own)| {
            settled.is_some() && own.format.is_some() && own.format != *settled
        });
        if let (Block::Lines(lines), false) = (&mut batch.block, self.unfinished.bytes.is_empty()) {
            self.unfinished.bytes.extend(&lines.bytes);
            let may_close = lines.bytes.contains(&b'"');
            *lines = if may_close { mem::take(&mut self.unfinished) } else { Lines::default() };
            is_stale = true;
        }
        if is_stale {
            // What a wrong reading took for symbols is forgotten.
            let fresh =
                |(format, _): &(_, _)| Converter { format: *format, ..Converter::default() };
            batch.columns = self.columns.iter().map(fresh).collect();
            batch.read(plan);
        }
        if !batch.unfinished.bytes.is_empty() {
            self.unfinished = mem::take(&mut batch.unfinished);
        }
        if self.unfinished.bytes.len() > limits::LINE_BYTES {
            return self.finish(plan).context(line_too_long());
        }
        if let Some(line) = self.held_blank.filter(|_| batch.index.len > 0) {
            return Err(plan.ambiguous_blank(line));
        }
        self.held_blank = self.held_blank.or(batch.held_blank);
        for (line, what) in &batch.left_out {
            if !self.told.contains(what) {
                warn(format!("{}: {what} is left out", plan.at_line(*line)));
                self.told.push(what);
            }
        }
        let columns = self.columns.iter_mut().zip(&batch.columns).zip(&plan.columns);
        for (((settled, sentinels), own), (_, parser)) in columns {
            *settled = settled.or(own.format.filter(|format| format.decimal.is_some()));
            if matches!(parser, Parser::Number(_)) {
                sentinels.add(&own.values[..batch.index.len], |row| batch.index.line(row));
            }
        }
        Ok(())
    }

    /// Refuses a number that, in the rows so far, is plainly a code for a missing value.
    pub(super) fn require_no_sentinel(&self, plan: &Plan) -> Result<()> {
        let mut columns = self.columns.iter().zip(&plan.columns);
        let found =
            columns.find_map(|((_, sentinels), (place, _))| Some((sentinels.found()?, *place)));
        found.filter(|_| !plan.codes.has("none")).map_or(Ok(()), |((code, line), place)| {
            Err(anyhow!(
                "{}: {} repeats, far from all the other values; pass --missing={code} if it marks \
                 a missing value, or --missing none if it is a reading",
                plan.at_cell(line, place),
                quoted(&code)
            ))
        })
    }

    /// Requires the last record to be whole.
    pub(super) fn finish(&self, plan: &Plan) -> Result<()> {
        let Lines { bytes, line } = &self.unfinished;
        ensure!(bytes.is_empty(), "{}: a quote is opened and never closed", plan.at_line(*line));
        Ok(())
    }
}
