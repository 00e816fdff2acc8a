//! The plan for reading some columns of a file, and the words that point into it.

use std::fmt::Display;

use crate::error::{Error, Result, Warnings, bail, ensure, invalid};
use crate::{IndexColumns, Transform};

use super::header::is_value;
use super::symbols::Symbols;
use super::value::{self, Codes, NumberFormat};
use super::{Head, Layout, WIDE, sample};
use crate::limits;
use crate::options::{BlankRows, DateOrder};
use crate::source::{Record, Records, trimmed};
use bda_core::report::quoted;

/// What a column should hold.
#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    /// Numbers, with true and false as 1 and 0.
    Number,
    /// Any symbols, which are numbered in natural order.
    Symbol,
    /// Any names, which are numbered in order of appearance, as groups are. `NA` is one.
    Name,
    /// Just these symbols, numbered in this order.
    Known(Vec<String>),
}

/// A column to read.
#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    /// Its name or its position from 1, or a [`Transform`] of one.
    pub name: String,
    /// What it should hold.
    pub kind: Kind,
}

impl Column {
    /// The column `name`, holding `kind`.
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self { name: name.into(), kind }
    }

    /// A column of numbers.
    pub fn number(name: impl Into<String>) -> Self {
        Self::new(name, Kind::Number)
    }
}

pub(crate) fn require_few_columns(used: usize) -> Result<()> {
    let limit = limits::USED_COLUMNS;
    ensure!(used <= limit, "{used} columns are more than the limit of {limit}");
    Ok(())
}

/// How the cells of one column become values.
#[derive(Debug)]
pub(crate) enum Parser {
    Number(NumberFormat),
    Symbol,
    Name,
    Known(Symbols),
}

/// Everything needed to turn any block of a file into values.
#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) file: String,
    unit: &'static str,
    /// The number of the first row, which is 0 in memory and 1 in a file.
    pub(crate) first_row: usize,
    pub(crate) warnings: Warnings,
    pub(crate) layout: Layout,
    /// The place in a row, and the parser, of each column asked for.
    pub(crate) columns: Vec<(usize, Parser)>,
    /// The name by which each was asked for.
    pub(crate) asked: Vec<String>,
    /// What is to be made of each, once its rows are in order.
    pub(crate) transforms: Vec<Option<Transform>>,
    pub(crate) time: Option<usize>,
    /// Whether the times are only the headings of `--wide`, which neither order nor space the steps.
    pub(crate) has_headings_for_times: bool,
    pub(crate) lengths: Option<Vec<usize>>,
    pub(crate) date_order: Option<DateOrder>,
    pub(crate) usual_dates: Option<&'static str>,
    pub(crate) sequence: Option<usize>,
    pub(crate) codes: Codes,
    /// `None` where a blank row is ambiguous.
    pub(crate) blank_rows: Option<BlankRows>,
    /// Whether a row of empty cells, as against an empty line, is a missing step though no option says so.
    pub(crate) has_outages: bool,
    /// The cells that a row must have: those up to the last that has a name.
    least_cells: usize,
    /// Whether the first column holds text, so that a full row which starts with `#` is data.
    starts_with_text: bool,
    skips_totals: bool,
    /// The line of the first row, if that might instead be the header.
    header_in_doubt: Option<usize>,
}

/// What a record is.
pub(crate) enum Verdict {
    Row,
    Blank,
    /// A row of empty cells, which is a missing step if a row follows it.
    Outage,
    Nothing,
    /// It might have been a row, so the user is told what it was taken for.
    LeftOut(&'static str),
}

impl Plan {
    /// Plans the reading of `columns`. A blank row matters only in a `series`.
    pub(crate) fn new(head: &Head, columns: &[Column], is_series: bool) -> Result<Self> {
        require_few_columns(columns.len())?;
        let Head { layout, rows, given: options, .. } = head;
        let mut transforms = Vec::new();
        let plan_column = |column: &Column| {
            let (place, transform) = head.source_of(&column.name)?;
            let (name, is_numeric) = (quoted(&column.name), column.kind == Kind::Number);
            let is = |test: fn(&Transform) -> bool| transform.as_ref().is_some_and(test);
            ensure!(
                is_numeric || !is(Transform::computes),
                "{name} makes numbers, and symbols are needed"
            );
            ensure!(
                !is_numeric || !is(Transform::is_factor),
                "{name} makes symbols, and numbers are needed"
            );
            transforms.push(transform);
            let parser = match &column.kind {
                Kind::Number => {
                    let own = head.texts(place)?;
                    let other = rows.iter().take(50).flat_map(|row| &row.cells).map(String::as_str);
                    Parser::Number(NumberFormat::new(
                        own.iter().map(String::as_str),
                        other,
                        layout.delimiter,
                        options,
                    ))
                }
                Kind::Symbol => Parser::Symbol,
                Kind::Name => Parser::Name,
                Kind::Known(names) => Parser::Known(Symbols::known(names)),
            };
            Ok((place, parser))
        };
        let is_lone_column = layout.columns().len() == 1 && layout.columns()[0] == layout.names[0];
        let starts_with_text = !sample::mostly(rows, 0, |text| {
            text.trim_start_matches(['-', '.']).starts_with(char::is_numeric)
        });
        let may_be_header = |row: &&sample::Row| {
            let is_word = |text: &String| {
                text.starts_with(char::is_alphabetic) && text.parse::<f64>().is_err()
            };
            !row.cells.iter().any(|text| is_value(text))
                && (!layout.has_header || row.cells.iter().all(is_word))
                && options.header_line.is_none()
                && (!layout.has_header || head.wanted.names.is_empty())
        };
        let IndexColumns { sequence, time, .. } = head.index_columns();
        let asked = columns.iter().map(|column| column.name.clone()).collect();
        let columns: Vec<_> = columns.iter().map(plan_column).collect::<Result<_>>()?;
        let has_headings_for_times = layout.wide.is_some() && time.is_none();
        let time = time.map(|name| head.position(&name)).transpose()?;
        let is_arranged = time.is_some() || sequence.is_some();
        let plan = Self {
            file: head.source.name.clone(),
            unit: head.source.unit(),
            first_row: head.source.first_row,
            warnings: head.source.warnings.clone(),
            layout: layout.clone(),
            has_outages: is_series
                && !is_arranged
                && !is_lone_column
                && options.blank_rows.is_none()
                && !head.has_counter(&Vec::from_iter(columns.iter().map(|(place, _)| *place))),
            columns,
            asked,
            transforms,
            time: time.or(has_headings_for_times.then(|| layout.width() + 1)),
            has_headings_for_times,
            lengths: options.lengths.clone(),
            date_order: options.date_order,
            usual_dates: options.usual_dates,
            sequence: sequence.map(|name| head.position(&name)).transpose()?,
            codes: Codes::new(&options.missing),
            blank_rows: options
                .blank_rows
                .or((!is_lone_column || !is_series).then_some(BlankRows::Skip)),
            least_cells: layout.names[..layout.width()]
                .iter()
                .rposition(|name| !name.is_empty())
                .map_or(0, |last| last + 1),
            starts_with_text,
            skips_totals: layout.columns().len() > 1
                && (!starts_with_text || sample::ends_in_total(rows)),
            header_in_doubt: rows.first().filter(may_be_header).map(|row| row.line),
        };
        layout
            .warnings
            .iter()
            .for_each(|warning| plan.warnings.add(format!("{}: {warning}", plan.file)));
        Ok(plan)
    }

    /// Tells a row from the titles, comments, totals and blank lines around it.
    #[inline(always)]
    pub(crate) fn verdict(&self, records: &Records, record: &Record) -> Result<Verdict> {
        let is_plain = record.len == self.layout.width()
            && record.line >= self.layout.first_line
            && !record.has_stray_quote
            && match records.cells.get(record.first).first() {
                Some(b'-'..=b'9') => true,
                Some(b'A'..=b'Z' | b'a'..=b'z') => {
                    !self.skips_totals
                        && (record.len == 1 || !records.cells.get(record.first + 1).is_empty())
                }
                _ => false,
            };
        if is_plain || self.layout.first_line == 0 {
            Ok(Verdict::Row)
        } else {
            self.examine(records, record)
        }
    }

    fn examine(&self, records: &Records, record: &Record) -> Result<Verdict> {
        let (cells, len, width) = (records.cells_of(record), record.len, self.layout.width());
        let first = cells.clone().next().unwrap_or_default();
        let shown = || {
            let cells: Vec<_> = cells.clone().take(60).collect();
            format!("{}: {}", self.at_line(record.line), quoted(cells.join(&b", "[..])))
        };
        Ok(match () {
            _ if record.line < self.layout.first_line => Verdict::Nothing,
            _ if !record.is_quoted && value::is_comment(first, len == width) => Verdict::Nothing,
            _ if !record.is_quoted && value::is_hashed(first) && !self.starts_with_text => {
                Verdict::LeftOut("as a comment, each line that starts with #")
            }
            _ if record.has_stray_quote => {
                bail!("{}: a stray quote joins this line to the next", self.at_line(record.line))
            }
            // A lone `""` is how pandas writes a missing value.
            _ if cells.clone().all(<[u8]>::is_empty) && !(len == 1 && record.is_quoted) => {
                if self.has_outages && len == width { Verdict::Outage } else { Verdict::Blank }
            }
            _ if self.skips_totals && value::is_total(first) => Verdict::LeftOut("a row of totals"),
            _ if width > 1
                && cells.clone().skip(1).all(<[u8]>::is_empty)
                && self.is_footnote(first) =>
            {
                Verdict::LeftOut("as a note, each line that has only words in its first cell")
            }
            _ if len < self.least_cells => bail!("{} has only {len} of the {width} cells", shown()),
            _ if cells.clone().skip(width).any(|extra| !extra.is_empty()) => bail!(
                "{} has {len} cells, but there are {width} columns; \
                 quote a cell that holds the delimiter, or give the right --delimiter",
                shown()
            ),
            _ => Verdict::Row,
        })
    }

    /// Whether a `cell` that is alone in its row is words, such as `Source: NOAA`, and no value of the first column.
    fn is_footnote(&self, cell: &[u8]) -> bool {
        let text = String::from_utf8_lossy(trimmed(cell));
        let is_phrase = text.contains(": ") || !self.starts_with_text && text.contains(' ');
        is_phrase
            && text.starts_with(|first: char| first.is_alphabetic() || first == '*')
            && !is_value(&text)
    }

    /// Whether `--wide` gives the sequences their names.
    pub(crate) fn numbers_sequences(&self) -> bool {
        self.layout.wide.is_some() && self.sequence == Some(self.layout.width() + WIDE.len() - 1)
    }

    pub(crate) fn index_columns(&self) -> IndexColumns {
        let name = |place: usize| self.layout.name(place);
        IndexColumns {
            sequence: self.sequence.map(name),
            time: self.time.map(name),
            ..IndexColumns::default()
        }
    }

    /// The words that lead a message about a line.
    pub(crate) fn at_line(&self, line: usize) -> String {
        format!("{}, {}", self.file, self.line_name(line))
    }

    pub(crate) fn line_name(&self, line: usize) -> String {
        format!("{} {line}", self.unit)
    }

    /// The words that lead a message about the cell at `place` in a line.
    pub(crate) fn at_cell(&self, line: usize, place: usize) -> String {
        format!("{}, column {}", self.at_line(line), quoted(self.layout.name(place)))
    }

    /// The error for a `cell` that cannot be read.
    pub(crate) fn bad_cell(&self, line: usize, place: usize, cell: &[u8], cause: &str) -> Error {
        let hint = if cell.contains(&0) {
            "; if the file is UTF-16, give its --encoding".to_owned()
        } else if self.header_in_doubt == Some(line) && !cause.contains("--") {
            format!("; if this line names the columns, pass --header-line {line}")
        } else if !cause.contains("--") && cell.iter().all(u8::is_ascii_punctuation) {
            "; if it marks a missing value, name it with --missing".to_owned()
        } else {
            String::new()
        };
        invalid!("{}: {} {cause}{hint}", self.at_cell(line, place), quoted(trimmed(cell)))
    }

    /// The error for a `value` in one of the columns asked for, which is not as `expected`.
    pub(crate) fn bad_value(
        &self,
        line: usize,
        column: usize,
        value: f64,
        symbol: Option<&str>,
        expected: &dyn Display,
    ) -> Error {
        let shown = match symbol {
            _ if value.is_nan() => "missing".to_owned(),
            Some(symbol) => quoted(symbol),
            None if value != 0.0 && !(1e-6..1e16).contains(&value.abs()) => format!("{value:e}"),
            None => value.to_string(),
        };
        let at = self.at_cell(line, self.columns[column].0);
        let what =
            self.transforms[column].as_ref().filter(|made| expected.to_string() != made.expected());
        let what = what.map_or_else(|| "the value".to_owned(), Transform::to_string);
        invalid!("{at}: {what} is {shown}, but must be {expected}")
    }

    /// The error for a blank `line` that rows follow, when the user has not said what it is.
    pub(crate) fn ambiguous_blank(&self, line: usize) -> Error {
        invalid!(
            "{}: a blank row in a one-column series may be a missing step or nothing; \
             say which with --blank-rows missing or --blank-rows skip",
            self.at_line(line)
        )
    }
}
