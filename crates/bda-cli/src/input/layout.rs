//! Where the table is in a file, and what its columns are called.

use anyhow::{Result, bail, ensure};
use unicode_normalization::UnicodeNormalization;

use super::options::ReadOptions;
use super::records::NO_DELIMITER;
use super::sample::{self, Row, SAMPLE_ROWS, commonest, mostly};
use super::{cell, delimiter, time};
use crate::failure::{listed, quoted, warn};
use crate::limits;

/// The shape of a table.
#[derive(Debug, Clone)]
pub(super) struct Layout {
    pub(super) delimiter: u8,
    /// The name of each cell of a row. An index column has an empty one.
    pub(super) names: Vec<String>,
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
        rows.retain(|row| row.line > 1 || !block.starts_with(b"sep="));
        let width = commonest(rows.iter().map(|row| row.cells.len())).0;
        rows.retain(|row| block[row.start] != b'#' || row.cells.len() == width);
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
                let mut layout = Self::named(&rows[header], delimiter)?;
                let is_quoted = block[rows[header].start] == b'"';
                rows.drain(..=header);
                // R leaves out the heading of its row names.
                let has_extra = |row: &Row| row.cells.len() == layout.names.len() + 1;
                let filled = rows.iter().any(|row| row.filled() > layout.names.len());
                if filled && rows.iter().all(has_extra) && (is_quoted || delimiter != b',') {
                    layout.names.insert(0, String::new());
                }
                layout
            }
            None => {
                // Text above the table is a title, but a short row of numbers is a fault to report.
                let has_number = |row: &Row| cell::is_number(row.cell(0));
                let first = rows[..top].iter().position(has_number).unwrap_or(top);
                rows.drain(..first);
                let mut layout = Self::unnamed(&rows[0], width, delimiter, wanted)?;
                if let Some(names) = commented_names(&block[..rows[0].start], delimiter, width) {
                    layout.names = names;
                }
                layout
            }
        };
        Ok((layout, rows))
    }

    /// Judges the layout from the lines of a stream so far. `None` means
    /// that neither the header nor a row has arrived.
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
        let mut found = Vec::new();
        for &delimiter in &delimiters {
            let is_header = |row: &Row| match options.header_line {
                Some(line) => row.line == line,
                None => has_names(row, wanted),
            };
            let is_data = |row: &Row| {
                options.header_line.unwrap_or(0) == 0
                    && row.cells.len() == wanted.len()
                    && row.cells.iter().all(|text| is_value(text))
            };
            let splits = |row: &Row| row.cells.len() > 1 || Some(&delimiter) == delimiters.last();
            let rows = sample::rows(block, delimiter, SAMPLE_ROWS);
            let row = rows.into_iter().find(|row| splits(row) && (is_header(row) || is_data(row)));
            found.extend(row.map(|row| (!is_header(&row), row, delimiter)));
        }
        let first = found.into_iter().min_by_key(|(is_data, row, _)| (row.line, *is_data));
        first
            .map(|(is_data, row, delimiter)| match is_data {
                true => Self::unnamed(&row, wanted.len(), delimiter, wanted),
                false => Self::named(&row, delimiter),
            })
            .transpose()
    }

    fn named(header: &Row, delimiter: u8) -> Result<Self> {
        check_width(header.cells.len())?;
        let name = |text: &String| if text == "Unnamed: 0" { String::new() } else { text.clone() };
        Ok(Self { delimiter, names: header.cells.iter().map(name).collect(), start: header.next })
    }

    /// With no header, columns go by number, or take the `wanted` names if those are just enough.
    fn unnamed(first: &Row, width: usize, delimiter: u8, wanted: &[&str]) -> Result<Self> {
        check_width(width)?;
        let names = match wanted.len() == width && !wanted.iter().any(|name| cell::is_number(name))
        {
            true => wanted.iter().map(|name| (*name).to_owned()).collect(),
            false => (1..=width).map(|number| number.to_string()).collect(),
        };
        Ok(Self { delimiter, names, start: (first.start, first.line) })
    }

    /// The names of the columns that have one.
    pub(super) fn columns(&self) -> Vec<&str> {
        self.names.iter().map(String::as_str).filter(|name| !name.is_empty()).collect()
    }

    /// The place of the column called `name`, exactly or else but for case and punctuation.
    pub(super) fn position(&self, name: &str) -> Result<usize> {
        let spellings: [fn(&str) -> String; 3] = [str::to_owned, str::to_lowercase, loosely];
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

/// A name without its case, spaces, underscores and dots.
fn loosely(name: &str) -> String {
    let kept = name.nfkc().filter(|each| !each.is_whitespace() && !"_-.'".contains(*each));
    kept.flat_map(char::to_lowercase).collect()
}

/// Whether `row` holds all the `wanted` names. Small numbers are places of columns, not names.
fn has_names(row: &Row, wanted: &[&str]) -> bool {
    let is_place = |name: &str| name.parse().is_ok_and(|place: usize| place <= row.cells.len());
    let holds = |name: &str| {
        let name = loosely(name);
        row.cells.iter().any(|cell| loosely(cell) == name)
    };
    !wanted.is_empty() && wanted.iter().all(|name| !is_place(name) && holds(name))
}

/// Whether `text` is surely data: a number, a date or a truth.
fn is_value(text: &str) -> bool {
    cell::is_number(text) || time::is_date(text) || text.len() > 1 && cell::truth(text).is_some()
}

/// The first row of the table, below any titles.
fn top_row(rows: &[Row], wanted: &[&str]) -> usize {
    const MOST_TITLES: usize = 100;
    let filled = commonest(rows.iter().map(Row::filled)).0;
    let is_full =
        |row: &Row| row.filled() >= filled || row.filled() > 1 && row.filled() + 1 == filled;
    let is_named = |row: &Row| is_full(row) && has_names(row, wanted);
    let first_value =
        rows.iter().position(|row| is_full(row) && row.cells.iter().all(|text| is_value(text)));
    let above_values = first_value.map_or(MOST_TITLES, |first| MOST_TITLES.min(first + 1));
    if let Some(named) = rows.iter().take(above_values).position(is_named) {
        return named;
    }
    let mut top = rows.iter().position(is_full).unwrap_or(0);
    while top < MOST_TITLES && is_title(&rows[top..]) {
        top += 1;
    }
    top
}

/// Whether the first of `rows` is a title as wide as the table, with the header next.
fn is_title(rows: &[Row]) -> bool {
    let [title, header, below @ ..] = rows else { return false };
    let stands_apart = header.line > title.next.1 || title.cell(0).contains([' ', ':']);
    let is_name =
        |text: &String| text.starts_with(char::is_alphabetic) && !cell::is_missing_number(text);
    (stands_apart || header.filled() > 1)
        && !is_value(title.cell(0))
        && header.cells[..header.filled()].iter().all(|text| is_name(text) && !is_value(text))
        && (0..header.filled()).any(|column| mostly(below, column, cell::is_number))
}

/// Whether the first of `rows` names the columns of the others.
fn is_header(rows: &[Row]) -> bool {
    let [first, below @ ..] = rows else { return false };
    let mut cells =
        first.cells.iter().enumerate().filter(|(_, text)| !cell::is_missing_number(text));
    let is_name = |(column, text): (usize, &String)| match is_value(text) {
        true => false,
        false => mostly(below, column, is_value),
    };
    let is_index =
        first.cell(0).is_empty() && below.iter().take(2).map(|row| row.cell(0)).eq(["0", "1"]);
    if is_index || cells.clone().any(is_name) {
        return true;
    }
    if cells.clone().next().is_none() || cells.clone().any(|(_, text)| is_value(text)) {
        return false;
    }
    let recurs = cells.all(|(column, text)| below.iter().any(|row| row.cell(column) == text));
    if recurs {
        let (line, text) = (first.line, quoted(first.cell(0)));
        warn(format!(
            "line {line} is read as data, since {text} recurs below it; \
             pass --header-line {line} if it is the header, or --header-line 0 if it is not"
        ));
    }
    !recurs
}

/// The names in a comment just above the rows, where NumPy puts them.
fn commented_names(above: &[u8], delimiter: u8, width: usize) -> Option<Vec<String>> {
    let line = above.trim_ascii_end().rsplit(|byte| b"\r\n".contains(byte)).next()?;
    let line = [line.strip_prefix(b"# ")?, b"\n"].concat();
    let names = sample::rows(&line, delimiter, 1).pop()?.cells;
    let is_name = |name: &String| !name.contains([' ', ':']) && !is_value(name);
    (names.len() == width && names.iter().all(is_name)).then_some(names)
}
