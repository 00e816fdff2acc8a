//! From a block of lines to values. Streams and tables both read through here.

use anyhow::{Error, Result, anyhow};

use super::cell::NOT_UTF8;
use super::convert::{Converter, Fault};
use super::field::Field;
use super::index::Index;
use super::plan::Plan;
use super::records::{Grid, Record, Records};
use super::split::Cells;
use super::symbols::standard_spelling;
use super::text::line_too_long;
use super::verdict::Verdict;
use crate::failure::quoted;
use crate::limits;

/// The rows of a block, as far as it could be parsed. One batch serves for block after block.
#[derive(Debug, Default)]
pub(super) struct Batch {
    pub(super) columns: Vec<Vec<f64>>,
    pub(super) converters: Vec<Converter>,
    pub(super) index: Index,
    /// The line at which the next block, or `unfinished`, starts.
    pub(super) next_line: usize,
    /// A last record whose quotes are still open, to put before the next block.
    pub(super) unfinished: Vec<u8>,
    /// What is wrong with the row after the last.
    pub(super) fault: Option<Error>,
    cells: Cells,
}

impl Batch {
    /// Replaces the rows with those of `block`, which starts at `line`.
    pub(super) fn parse(&mut self, plan: &Plan, block: &[u8], line: usize) {
        self.converters.resize_with(plan.columns.len(), Converter::default);
        self.columns.resize_with(plan.columns.len(), Vec::new);
        self.columns.iter_mut().for_each(Vec::clear);
        self.index.clear();
        let mut cells = std::mem::take(&mut self.cells);
        let mut records = Records::new(block, plan.layout.delimiter, line, &mut cells);
        self.fault = self.add_records(plan, &mut records).err();
        let (end, next_line) = records.position();
        if self.fault.is_none() && block.len() - end > limits::LINE_BYTES {
            self.fault = Some(plan.unclosed_quote(next_line).context(line_too_long()));
        }
        (self.next_line, self.unfinished) = (next_line, block[end..].to_vec());
        self.cells = cells;
    }

    fn add_records(&mut self, plan: &Plan, records: &mut Records) -> Result<()> {
        let leads = Verdict::plain_leads(plan);
        while let Some(record) = records.next() {
            match Verdict::of(record, plan)? {
                Verdict::Row => {
                    let leads = if record.len() <= plan.layout.names.len() {
                        &leads
                    } else {
                        &[false; 256]
                    };
                    let is_row = |next: Record| matches!(Verdict::of(next, plan), Ok(Verdict::Row));
                    self.add_rows(plan, records.grid_from(record, leads, &is_row))?;
                }
                Verdict::Missing => self.add_missing(plan, record.line),
                Verdict::LeftOut(what) => self.index.leave_out(record.line, what),
                Verdict::Nothing => {}
            }
        }
        Ok(())
    }

    /// Adds the rows of `grid`, up to the first with a bad cell.
    fn add_rows(&mut self, plan: &Plan, grid: Grid) -> Result<()> {
        let index = &mut self.index;
        let columns = self.converters.iter_mut().zip(&mut self.columns).zip(&plan.columns);
        let results = columns
            .map(|((converter, values), (place, parser))| {
                (*place, converter.convert(parser, grid, *place, values))
            })
            .chain(plan.time.map(|place| (place, add_times(index, place, grid))))
            .chain(plan.sequence.map(|place| (place, add_runs(index, place, grid))));
        let faults = results.filter_map(|(place, result)| Some((place, result.err()?)));
        let fault = faults.min_by_key(|(_, (row, _))| *row);
        let good = fault.as_ref().map_or(grid.len, |(_, (row, _))| *row);
        if good > 0 {
            index.trailing_blanks = 0;
            index.add_lines(grid.first_line, good);
        }
        let Some((place, (row, cause))) = fault else { return Ok(()) };
        Err(self.bad_cell(plan, grid.field(row, place), grid.first_line + row, place, &cause))
    }

    fn add_missing(&mut self, plan: &Plan, line: usize) {
        self.columns.iter_mut().for_each(|column| column.push(f64::NAN));
        if plan.time.is_some() {
            self.index.times.push("");
        }
        self.index.first_blank.get_or_insert(self.index.len);
        self.index.trailing_blanks += 1;
        self.index.add_lines(line, 1);
    }

    fn bad_cell(&self, plan: &Plan, field: Field, line: usize, place: usize, cause: &str) -> Error {
        let (cell, first_line) = (field.text(), plan.layout.start.1);
        let is_first_row = (first_line..first_line + 2).contains(&line)
            && self.index.len == self.index.trailing_blanks;
        let hint = match is_first_row {
            _ if cell.contains(&0) => "; if the file is UTF-16, give its --encoding".to_owned(),
            true => format!("; if this line names the columns, pass --header-line {line}"),
            false => String::new(),
        };
        anyhow!("{}: {} {cause}{hint}", plan.at_cell(line, place), quoted(cell))
    }
}

fn label(text: &[u8], row: usize) -> Result<&str, Fault> {
    str::from_utf8(text).map_err(|_| (row, NOT_UTF8.to_owned()))
}

fn add_times(index: &mut Index, place: usize, grid: Grid) -> Result<(), Fault> {
    for (row, field) in grid.column(place).enumerate() {
        index.times.push(label(&field.text(), row)?);
    }
    Ok(())
}

fn add_runs(index: &mut Index, place: usize, grid: Grid) -> Result<(), Fault> {
    let mut last = None;
    for (row, field) in grid.column(place).enumerate() {
        let cell = Some(field.packed().ok_or(field.raw()));
        if cell != std::mem::replace(&mut last, cell) {
            let text = field.text();
            let name = label(&text, row)?;
            if matches!(name, "" | "NA" | "NaN") {
                return Err((row, "is missing, but each row needs a sequence".to_owned()));
            }
            let sequence = index.sequences.intern(&standard_spelling(name));
            index.note_run(index.len + row, sequence);
        }
    }
    Ok(())
}
