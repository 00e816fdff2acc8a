//! From a block of lines to values. Streams and tables both read through here.

use anyhow::{Error, Result, anyhow, bail, ensure};
use foldhash::HashMap;

use super::cell;
use super::column::{Parser, Plan};
use super::labels::Labels;
use super::options::BlankRows;
use super::records::{Record, Records};
use super::symbols::{Symbols, standard_spelling};
use super::text::line_too_long;
use crate::failure::{listed, quoted};
use crate::limits;

/// The line of each row, stored only where it is not one more than the line before.
#[derive(Debug, Default)]
pub(super) struct Lines(Vec<(usize, usize)>);

impl Lines {
    #[inline]
    fn push(&mut self, row: usize, line: usize) {
        if self.0.last().is_none_or(|(first_row, first_line)| line + first_row != row + first_line)
        {
            self.0.push((row, line));
        }
    }

    pub(super) fn of(&self, row: usize) -> usize {
        let (first_row, first_line) =
            self.0[self.0.partition_point(|(first, _)| *first <= row) - 1];
        first_line + row - first_row
    }
}

/// The values of consecutive rows, in the file's order.
#[derive(Debug, Default)]
pub(super) struct Batch {
    pub(super) len: usize,
    pub(super) values: Vec<Vec<f64>>,
    /// For each column of open symbols, those that its values index.
    pub(super) symbols: Vec<Symbols>,
    pub(super) times: Labels,
    /// The name and the first row of each run of rows from one sequence.
    pub(super) run_names: Labels,
    pub(super) run_starts: Vec<usize>,
    pub(super) lines: Lines,
    /// The first row that came from a blank line, and how many such rows end the batch.
    pub(super) first_blank: Option<usize>,
    pub(super) trailing_blanks: usize,
    /// The line of a row of totals that was left out.
    pub(super) total_line: Option<usize>,
}

/// A block, parsed as far as it could be.
#[derive(Debug)]
pub(super) struct Parsed {
    pub(super) batch: Batch,
    /// The line at which the next block, or `unfinished`, starts.
    pub(super) next_line: usize,
    /// A last record whose quotes are still open, to put before the next block.
    pub(super) unfinished: Vec<u8>,
    /// What is wrong with the row after the batch.
    pub(super) fault: Option<Error>,
}

impl Parsed {
    /// Parses `block`, which starts at `line`.
    pub(super) fn new(plan: &Plan, block: &[u8], line: usize) -> Self {
        let mut builder = Builder::new(plan);
        let mut records = Records::new(block, plan.layout.delimiter, line);
        let mut fault = None;
        while let Some(record) = records.next() {
            if let Err(error) = builder.push(record) {
                fault = Some(error);
                break;
            }
        }
        if fault.is_none() && records.rest().len() > limits::LINE_BYTES {
            fault = Some(unclosed_quote(plan, records.line()).context(line_too_long()));
        }
        let (next_line, unfinished) = (records.line(), records.rest().to_vec());
        Self { batch: builder.batch, next_line, unfinished, fault }
    }
}

pub(super) fn unclosed_quote(plan: &Plan, line: usize) -> Error {
    anyhow!("{}: a quote is opened and never closed", plan.at_line(line))
}

impl Batch {
    pub(super) fn new(width: usize) -> Self {
        let symbols = vec![Symbols::default(); width];
        Self { values: vec![Vec::new(); width], symbols, ..Self::default() }
    }

    /// Adds the rows of `other`, whose line numbers are short by `line_offset`.
    pub(super) fn append(&mut self, other: &Self, line_offset: usize) {
        for (column, values) in self.values.iter_mut().enumerate() {
            let symbols = &mut self.symbols[column];
            let places: Vec<_> =
                other.symbols[column].names().iter().map(|name| symbols.intern(name)).collect();
            let start = values.len();
            values.extend_from_slice(&other.values[column]);
            renumber(&mut values[start..], &places);
        }
        self.times.extend(other.times.iter());
        for (name, start) in other.run_names.iter().zip(&other.run_starts) {
            self.continue_run(name, self.len + start);
        }
        for (row, line) in &other.lines.0 {
            self.lines.push(self.len + row, line + line_offset);
        }
        self.first_blank = self.first_blank.or(other.first_blank.map(|row| self.len + row));
        let all_blank = other.trailing_blanks == other.len;
        self.trailing_blanks =
            other.trailing_blanks + if all_blank { self.trailing_blanks } else { 0 };
        self.total_line = other.total_line.map(|line| line + line_offset).or(self.total_line);
        self.len += other.len;
    }

    /// Drops the blank rows at the end, which are not steps of a series.
    pub(super) fn trim(&mut self) {
        self.len -= std::mem::take(&mut self.trailing_blanks);
        self.values.iter_mut().for_each(|values| values.truncate(self.len));
        self.times.truncate(self.times.len().min(self.len));
        self.first_blank = self.first_blank.filter(|row| *row < self.len);
    }

    fn continue_run(&mut self, name: &str, row: usize) {
        if self.run_names.last() != Some(name) {
            self.run_names.push(name);
            self.run_starts.push(row);
        }
    }
}

/// Replaces each symbol's index with its entry in `places`. Numbers have no places.
pub(super) fn renumber(values: &mut [f64], places: &[usize]) {
    if places.iter().enumerate().any(|(index, place)| index != *place) {
        for value in values.iter_mut().filter(|value| !value.is_nan()) {
            *value = places[*value as usize] as f64;
        }
    }
}

struct Builder<'a> {
    plan: &'a Plan,
    batch: Batch,
    /// For each column of symbols, the value of each spelling met so far.
    spellings: Vec<HashMap<Box<[u8]>, f64>>,
    /// The cells that a row must have: those up to the last that has a name.
    least_cells: usize,
}

impl<'a> Builder<'a> {
    fn new(plan: &'a Plan) -> Self {
        let width = plan.columns.len();
        let last_named = plan.layout.names.iter().rposition(|name| !name.is_empty());
        let least_cells = last_named.map_or(0, |last| last + 1);
        Self {
            plan,
            batch: Batch::new(width),
            spellings: vec![HashMap::default(); width],
            least_cells,
        }
    }

    #[inline(always)]
    fn push(&mut self, record: Record) -> Result<()> {
        let plan = self.plan;
        if record.is_comment(plan.layout.names.len()) {
            return Ok(());
        }
        if record.is_blank() {
            if plan.blank_rows != Some(BlankRows::Skip) {
                self.push_blank(record.line);
            }
            return Ok(());
        }
        if plan.skips_totals && cell::is_total(record.cell(0)) {
            self.batch.total_line = Some(record.line);
            return Ok(());
        }
        if record.len() != self.least_cells {
            self.check_width(record)?;
        }
        for (column, (place, parser)) in plan.columns.iter().enumerate() {
            let cell = record.cell(*place);
            let value = match parser {
                Parser::Number(format) => format.parse(cell),
                _ => self.symbol(column, cell),
            };
            let value = value.map_err(|fault| self.bad_cell(record, *place, &fault))?;
            self.batch.values[column].push(value);
        }
        self.push_labels(record)?;
        self.batch.trailing_blanks = 0;
        self.end_row(record.line);
        Ok(())
    }

    #[inline]
    fn push_labels(&mut self, record: Record) -> Result<()> {
        if let Some(place) = self.plan.time {
            let time = self.label(record, place)?;
            self.batch.times.push(time);
        }
        if let Some(place) = self.plan.sequence
            && self.batch.run_names.last().map(str::as_bytes) != Some(record.cell(place))
        {
            let name = self.label(record, place)?;
            if matches!(name, "" | "NA" | "NaN") {
                return Err(self.bad_cell(
                    record,
                    place,
                    "is missing, but each row needs a sequence",
                ));
            }
            self.batch.continue_run(&standard_spelling(name), self.batch.len);
        }
        Ok(())
    }

    fn push_blank(&mut self, line: usize) {
        self.batch.values.iter_mut().for_each(|values| values.push(f64::NAN));
        if self.plan.time.is_some() {
            self.batch.times.push("");
        }
        self.batch.first_blank.get_or_insert(self.batch.len);
        self.batch.trailing_blanks += 1;
        self.end_row(line);
    }

    #[inline]
    fn end_row(&mut self, line: usize) {
        self.batch.lines.push(self.batch.len, line);
        self.batch.len += 1;
    }

    fn check_width(&self, record: Record) -> Result<()> {
        let (at, cells) = (|| self.plan.at_line(record.line), record.len());
        let width = self.plan.layout.names.len();
        let text = || quoted(record.raw.trim_ascii());
        ensure!(
            cells >= self.least_cells,
            "{}: {} has only {cells} of the {width} cells",
            at(),
            text()
        );
        if (width..cells).any(|extra| !record.cell(extra).is_empty()) {
            bail!(
                "{}: {} has {cells} cells, but there are {width} columns; \
                 quote a cell that holds the delimiter, or give the right --delimiter",
                at(),
                text()
            );
        }
        Ok(())
    }

    fn symbol(&mut self, column: usize, cell: &[u8]) -> Result<f64, String> {
        if let Some(value) = self.spellings[column].get(cell) {
            return Ok(*value);
        }
        let text = str::from_utf8(cell).map_err(|_| NOT_UTF8)?.trim_matches(is_padding);
        let is_missing = cell::is_missing_symbol(text);
        let index = match &self.plan.columns[column].1 {
            Parser::Known(symbols) => match symbols.find(text) {
                None if !is_missing => {
                    return Err(format!("is not one of the symbols {}", listed(symbols.names())));
                }
                index => index,
            },
            _ => (!is_missing).then(|| self.batch.symbols[column].intern(&standard_spelling(text))),
        };
        let value = index.map_or(f64::NAN, |index| index as f64);
        self.spellings[column].insert(cell.into(), value);
        Ok(value)
    }

    fn label<'r>(&self, record: Record<'r>, place: usize) -> Result<&'r str> {
        str::from_utf8(record.cell(place)).map_err(|_| self.bad_cell(record, place, NOT_UTF8))
    }

    #[cold]
    fn bad_cell(&self, record: Record, place: usize, fault: &str) -> Error {
        let cell = record.cell(place);
        let hint =
            if cell.contains(&0) { "; if the file is UTF-16, give its --encoding" } else { "" };
        anyhow!("{}: {} {fault}{hint}", self.plan.at_cell(record.line, place), quoted(cell))
    }
}

const NOT_UTF8: &str = "is not UTF-8: give the file's --encoding, such as windows-1252";

fn is_padding(character: char) -> bool {
    character.is_whitespace() || character == '\0'
}
