//! The plan for reading some columns of a file, and the words that point into it.

use std::fmt::Display;

use anyhow::{Result, anyhow, ensure};
use bda_hmm::model::IndexColumns;

use super::cell::{self, NumberFormat};
use super::column::{Column, Kind};
use super::layout::Layout;
use super::options::{BlankRows, ReadOptions};
use super::sample::{self, Row};
use super::symbols::Symbols;
use crate::failure::{quoted, warn};
use crate::limits;

pub(super) fn require_few_columns(used: usize) -> Result<()> {
    let limit = limits::USED_COLUMNS;
    ensure!(used <= limit, "{used} columns are more than the limit of {limit}");
    Ok(())
}

/// How the cells of one column become values.
#[derive(Debug)]
pub(super) enum Parser {
    Number(NumberFormat),
    Open { sorted: bool },
    Known(Symbols),
}

/// Everything needed to turn any block of a file into values.
#[derive(Debug)]
pub(super) struct Plan {
    pub(super) file: String,
    pub(super) layout: Layout,
    /// The place in a row, and the parser, of each column asked for.
    pub(super) columns: Vec<(usize, Parser)>,
    pub(super) time: Option<usize>,
    pub(super) sequence: Option<usize>,
    /// `None` where a blank row is ambiguous.
    pub(super) blank_rows: Option<BlankRows>,
    /// Whether a row that starts with `Total` is to be left out.
    pub(super) skips_totals: bool,
    /// Whether a row that starts with `#` is a comment, even if it has all its cells.
    pub(super) skips_hashed: bool,
}

impl Plan {
    /// Plans the reading of `columns`, given the first `rows` if they can be seen.
    pub(super) fn new(
        file: &str,
        layout: Layout,
        rows: &[Row],
        columns: &[Column],
        options: &ReadOptions,
    ) -> Result<Self> {
        require_few_columns(columns.len())?;
        let position =
            |name: &str| layout.position(name).map_err(|error| anyhow!("{file}: {error}"));
        let plan_column = |column: &Column| {
            let place = position(&column.name)?;
            let parser = match &column.kind {
                Kind::Number => Parser::Number(sample::number_format(
                    rows,
                    place,
                    layout.delimiter,
                    options.decimal,
                )),
                Kind::Symbol => Parser::Open { sorted: true },
                Kind::Name => Parser::Open { sorted: false },
                Kind::Known(names) => Parser::Known(Symbols::known(names)),
            };
            Ok((place, parser))
        };
        let is_lone_column = layout.columns().len() == 1 && !layout.names[0].is_empty();
        // A stream has no rows to judge by, so only what it is asked to read can show names.
        let is_first = |name: &String| layout.position(name).is_ok_and(|place| place == 0);
        let symbolic = columns.iter().filter(|column| column.kind != Kind::Number);
        let starts_with_names = match rows {
            [] => symbolic.map(|column| &column.name).chain(&options.sequence).any(is_first),
            _ => !sample::mostly(rows, 0, |text| {
                text.trim_start_matches(['-', '.']).starts_with(char::is_numeric)
            }),
        };
        let has_hashed_names = match layout.names.len() {
            1 => {
                rows.iter()
                    .filter(|row| !cell::is_missing_symbol(row.cell(0)))
                    .any(|row| row.cell(0).starts_with('#'))
                    && starts_with_names
            }
            _ => starts_with_names,
        };
        Ok(Self {
            file: file.to_owned(),
            columns: columns.iter().map(plan_column).collect::<Result<_>>()?,
            time: options.time.as_deref().map(position).transpose()?,
            sequence: options.sequence.as_deref().map(position).transpose()?,
            blank_rows: options.blank_rows.or((!is_lone_column).then_some(BlankRows::Skip)),
            skips_totals: layout.columns().len() > 1
                && (!starts_with_names || sample::ends_in_total(rows)),
            skips_hashed: !has_hashed_names,
            layout,
        })
    }

    pub(super) fn index_columns(&self) -> IndexColumns {
        let name = |place: usize| self.layout.names[place].clone();
        IndexColumns { sequence: self.sequence.map(name), time: self.time.map(name) }
    }

    /// The words that lead a message about a line.
    pub(super) fn at_line(&self, line: usize) -> String {
        format!("{}, line {line}", self.file)
    }

    /// The words that lead a message about the cell at `place` in a line.
    pub(super) fn at_cell(&self, line: usize, place: usize) -> String {
        format!("{}, column {}", self.at_line(line), quoted(&self.layout.names[place]))
    }

    /// The error for a `value` in one of the columns asked for, which is not as `expected`.
    pub(super) fn bad_value(
        &self,
        line: usize,
        column: usize,
        value: f64,
        symbol: Option<&str>,
        expected: &dyn Display,
    ) -> anyhow::Error {
        let shown = match symbol {
            _ if value.is_nan() => "missing".to_owned(),
            Some(symbol) => quoted(symbol),
            None if value != 0.0 && !(1e-6..1e16).contains(&value.abs()) => format!("{value:e}"),
            None => value.to_string(),
        };
        let at = self.at_cell(line, self.columns[column].0);
        anyhow!("{at}: the value is {shown}, but must be {expected}")
    }

    /// Says which lines, that might have been rows, were left out.
    pub(super) fn warn_of(&self, left_out: &[(usize, &str)]) {
        for (line, what) in left_out {
            warn(format!("{}: {what} is left out", self.at_line(*line)));
        }
    }

    pub(super) fn unclosed_quote(&self, line: usize) -> anyhow::Error {
        anyhow!("{}: a quote is opened and never closed", self.at_line(line))
    }

    /// The error for a blank `line` that rows follow, when the user has not said what it is.
    pub(super) fn ambiguous_blank(&self, line: usize) -> anyhow::Error {
        anyhow!(
            "{}: a blank row in a one-column series may be a missing step or nothing; \
             say which with --blank-rows missing or --blank-rows skip",
            self.at_line(line)
        )
    }
}
