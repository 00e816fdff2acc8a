//! Where the table is in a file, and what its columns are called.

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};

use super::header::{commented_names, has_names, is_header, is_units, loosely, top_row};
use super::options::ReadOptions;
use super::records::NO_DELIMITER;
use super::sample::{self, Row, SAMPLE_ROWS, commonest};
use super::{cell, delimiter};
use crate::failure::{listed, quoted, warn};
use crate::limits;

/// The shape of a table.
#[derive(Debug, Clone)]
pub(super) struct Layout {
    pub(super) delimiter: u8,
    /// The name of each cell of a row. An index column has an empty one.
    pub(super) names: Vec<String>,
    pub(super) has_header: bool,
    /// The place in the first block, and the line, at which the rows start.
    pub(super) start: (usize, usize),
}

impl Layout {
    /// Judges the layout from the first block of a file, in which the header should have the
    /// `wanted` names. Also gives the first rows of data.
    pub(super) fn detect(
        block: &[u8],
        options: &ReadOptions,
        wanted: &[&str],
    ) -> Result<(Self, Vec<Row>)> {
        let delimiter = options.delimiter.unwrap_or_else(|| delimiter::detect(block));
        let mut rows = sample::rows(block, delimiter, SAMPLE_ROWS);
        rows.retain(|row| row.filled() > 0 && (row.line > 1 || !block.starts_with(b"sep=")));
        let width = commonest(rows.iter().map(|row| row.cells.len())).0;
        let is_hashed = |row: &Row| {
            block[row.start] == b'#' && !cell::is_spreadsheet_error(row.cell(0).as_bytes())
        };
        // In one column, a comment is as wide as a row. Only a column of such cells holds data.
        let hashes_are_data =
            width > 1 || 2 * rows.iter().filter(|row| is_hashed(row)).count() > rows.len();
        rows.retain(|row| !is_hashed(row) || hashes_are_data && row.cells.len() == width);
        ensure!(!rows.is_empty(), "there are no rows{}", open_quote_hint(block));

        let top = top_row(&rows, wanted);
        let header = match options.header_line {
            Some(0) => None,
            Some(line) => match rows.iter().position(|row| row.line == line) {
                None => bail!("--header-line is {line}, but that line names no columns"),
                header => header,
            },
            None => (has_names(&rows[top], wanted) || is_header(&rows[top..])).then_some(top),
        };
        let layout = match header {
            Some(header) => {
                rows.drain(..header);
                Self::below_header(&mut rows, delimiter)?
            }
            None => {
                // Text above the table is a title, but a short row of numbers is a fault to report.
                let has_number = |row: &Row| cell::is_number(row.cell(0));
                rows.drain(..rows[..top].iter().position(has_number).unwrap_or(top));
                let layout = Self::unnamed(&rows[0], width, delimiter, wanted)?;
                let names = commented_names(&block[..rows[0].start], delimiter, width);
                Self { names: names.unwrap_or(layout.names), ..layout }
            }
        };
        Ok((layout, rows))
    }

    /// Takes the header, and any row of units, off the top of `rows`.
    fn below_header(rows: &mut Vec<Row>, delimiter: u8) -> Result<Self> {
        let header = rows.remove(0);
        let mut layout = Self::named(&header, delimiter)?;
        let width = layout.names.len();
        if let [units, below @ ..] = &rows[..]
            && is_units(units)
            && !below.iter().any(is_units)
        {
            warn(format!("line {} is taken for a row of units, and left out", units.line));
            layout.start = rows.remove(0).next;
        }
        // R leaves out the heading of its row names. Unquoted decimal commas look the same.
        if rows.iter().all(|row| row.cells.len() == width + 1)
            && rows.iter().any(|row| row.filled() > width)
            && (header.is_quoted || delimiter != b',')
        {
            layout.names.insert(0, String::new());
        }
        Ok(layout)
    }

    /// Judges the layout from the lines of a stream so far. `None` means that neither the header
    /// nor a row of values has arrived.
    pub(super) fn of_stream(
        block: &[u8],
        options: &ReadOptions,
        wanted: &[&str],
        is_value: impl Fn(&str) -> bool,
    ) -> Result<Option<Self>> {
        let delimiters = match options.delimiter {
            Some(delimiter) => vec![delimiter],
            None => [&delimiter::CANDIDATES[..], &[NO_DELIMITER]].concat(),
        };
        let is_header = |row: &Row| match options.header_line {
            Some(line) => row.line == line,
            None => has_names(row, wanted),
        };
        let is_data = |row: &Row| {
            options.header_line.unwrap_or(0) == 0 && row.cells.iter().all(|text| is_value(text))
        };
        let first_telling_row = |&delimiter: &u8| {
            let splits = |row: &Row| row.cells.len() > 1 || Some(&delimiter) == delimiters.last();
            let mut rows = sample::rows(block, delimiter, SAMPLE_ROWS).into_iter().enumerate();
            let (above, row) =
                rows.find(|(_, row)| splits(row) && (is_header(row) || is_data(row)))?;
            Some((above, row, delimiter))
        };
        let rows = delimiters.iter().filter_map(first_telling_row);
        let layout = match rows.min_by_key(|(_, row, _)| {
            (row.line, row.cells.len() != wanted.len() && !is_header(row))
        }) {
            None => return Ok(None),
            Some((_, row, delimiter)) if is_header(&row) => Self::named(&row, delimiter)?,
            Some((0, row, delimiter)) => Self::unnamed(&row, row.cells.len(), delimiter, wanted)?,
            Some(_) => Self::detect(block, options, wanted)?.0,
        };
        Ok(Some(layout))
    }

    fn named(header: &Row, delimiter: u8) -> Result<Self> {
        check_width(header.cells.len())?;
        let name = |text: &String| if text == "Unnamed: 0" { String::new() } else { text.clone() };
        let names = header.cells.iter().map(name).collect();
        Ok(Self { delimiter, names, has_header: true, start: header.next })
    }

    /// With no header, columns go by number, or take the `wanted` names if those are just enough.
    fn unnamed(first: &Row, width: usize, delimiter: u8, wanted: &[&str]) -> Result<Self> {
        check_width(width)?;
        let names = match wanted.len() == width && !wanted.iter().any(|name| cell::is_number(name))
        {
            true => wanted.iter().map(|name| (*name).to_owned()).collect(),
            false => (1..=width).map(|number| number.to_string()).collect(),
        };
        Ok(Self { delimiter, names, has_header: false, start: (first.start, first.line) })
    }

    /// The names of the columns that have one.
    pub(super) fn columns(&self) -> Vec<&str> {
        self.names.iter().map(String::as_str).filter(|name| !name.is_empty()).collect()
    }

    /// The cells that a row must have: those up to the last that has a name.
    pub(super) fn least_cells(&self) -> usize {
        self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)
    }

    /// The place of the column called `name`, exactly or else but for case and punctuation.
    pub(super) fn position(&self, name: &str) -> Result<usize> {
        let spellings: [fn(&str) -> Cow<str>; 3] =
            [|name| name.into(), |name| name.to_lowercase().into(), |name| loosely(name).into()];
        for spell in spellings {
            let wanted = spell(name);
            let matches =
                |index: &usize| !wanted.is_empty() && spell(&self.names[*index]) == wanted;
            match (0..self.names.len()).filter(matches).collect::<Vec<_>>()[..] {
                [] => {}
                [index] => return Ok(index),
                [first, second, ..] => bail!(
                    "columns {} and {} are both called {}: rename one",
                    first + 1,
                    second + 1,
                    quoted(name)
                ),
            }
        }
        let hint = match self.names.iter().any(|name| name.contains(['\u{fffd}', '\0'])) {
            true => {
                ". The file is not UTF-8: give its --encoding, such as windows-1252 or utf-16le"
            }
            false => "",
        };
        bail!(
            "there is no column {}; the columns are {}{hint}",
            quoted(name),
            listed(&self.columns())
        )
    }
}

fn check_width(width: usize) -> Result<()> {
    let limit = limits::FILE_COLUMNS;
    ensure!(width <= limit, "there are more columns than the limit of {limit}");
    Ok(())
}

fn open_quote_hint(block: &[u8]) -> &'static str {
    if block.contains(&b'"') { ", or a quote is never closed" } else { "" }
}
