//! From a block of lines to values. Streams and tables both read through here.

use anyhow::{Error, Result, anyhow, bail, ensure};
use foldhash::HashMap;

use super::batch::Batch;
use super::cell;
use super::column::{Parser, Plan};
use super::options::BlankRows;
use super::records::{Record, Records};
use super::symbols::standard_spelling;
use super::text::line_too_long;
use crate::failure::{listed, quoted};
use crate::limits;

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
        if record.raw[0] == b'#' && plan.skips_hashed && !cell::is_spreadsheet_error(record.cell(0))
        {
            self.batch.leave_out(record.line, "as a comment, each line that starts with #");
            return Ok(());
        }
        if record.has_stray_quote(plan.layout.delimiter) {
            bail!("{}: a stray quote joins this line to the next", plan.at_line(record.line));
        }
        if record.is_blank() {
            if plan.blank_rows != Some(BlankRows::Skip) {
                self.push_blank(record.line);
            }
            return Ok(());
        }
        if plan.skips_totals && cell::is_total(record.cell(0)) {
            self.batch.leave_out(record.line, "a row of totals");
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
        let (line, first_line) = (record.line, self.plan.layout.start.1);
        let hint = match cell {
            _ if cell.contains(&0) => "; if the file is UTF-16, give its --encoding".to_owned(),
            _ if (first_line..first_line + 2).contains(&line)
                && self.batch.len == self.batch.trailing_blanks =>
            {
                format!("; if this line names the columns, pass --header-line {line}")
            }
            _ => String::new(),
        };
        anyhow!("{}: {} {fault}{hint}", self.plan.at_cell(record.line, place), quoted(cell))
    }
}

const NOT_UTF8: &str = "is not UTF-8: give the file's --encoding, such as windows-1252";

fn is_padding(character: char) -> bool {
    character.is_whitespace() || character == '\0'
}
