//! Telling the header from the titles above it and the data below it.

use foldhash::HashSet;
use unicode_normalization::UnicodeNormalization;

use super::sample::{self, Row, commonest, mostly};
use super::{cell, time};
use crate::failure::{quoted, warn};

/// A name without its case, spaces, underscores and dots.
pub(super) fn loosely(name: &str) -> String {
    let kept = name.nfkc().filter(|each| !each.is_whitespace() && !"_-.'".contains(*each));
    kept.flat_map(char::to_lowercase).collect()
}

/// Whether `row` holds all the `wanted` names. Small numbers are places of columns, not names.
pub(super) fn has_names(row: &Row, wanted: &[&str]) -> bool {
    let is_place = |name: &str| name.parse().is_ok_and(|place: usize| place <= row.cells.len());
    let cells: HashSet<_> = row.cells.iter().map(|cell| loosely(cell)).collect();
    let holds = |name: &str| cells.contains(&loosely(name));
    !wanted.is_empty() && wanted.iter().all(|name| !is_place(name) && holds(name))
}

/// Whether `text` is surely data: a number, a date or a truth.
fn is_value(text: &str) -> bool {
    cell::is_number(text) || time::is_date(text) || text.len() > 1 && cell::truth(text).is_some()
}

/// Whether `text`, at the top of a column, is one of its values and not its name.
fn is_first_value(text: &str, column: usize, below: &[Row]) -> bool {
    // `success` or `no` may well be a name, unless the column goes on in the same words.
    if let Some(pair) = cell::truth_pair(text) {
        let goes_on = || below.iter().any(|row| cell::truth_pair(row.cell(column)) == Some(pair));
        return pair[0] == "true" || text.len() > 1 && (below.is_empty() || goes_on());
    }
    // A number with one slip, such as `1.5O`, is to be refused and not taken for a name.
    let is_slip = text.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit())
        && text.chars().filter(|each| !each.is_ascii_digit() && !"-.,".contains(*each)).count()
            == 1
        && mostly(below, column, cell::is_number);
    is_slip || is_value(text)
}

/// The first row of the table, below any titles.
pub(super) fn top_row(rows: &[Row], wanted: &[&str]) -> usize {
    const MOST_TITLES: usize = 100;
    let filled = commonest(rows.iter().map(Row::filled)).0;
    // R's header is quoted, and one cell short of rows that are named 1, 2 and so on.
    let is_from_r = rows.first().is_some_and(|row| row.is_quoted)
        && rows.get(1).is_some_and(|row| row.is_quoted && row.cell(0) == "1");
    let is_full = |row: &Row| {
        row.filled() >= filled || (row.filled() > 1 || is_from_r) && row.filled() + 1 == filled
    };
    let is_alone = |row: &Row| rows.iter().filter(|other| other.cells == row.cells).count() == 1;
    let is_named = |row: &Row| is_full(row) && has_names(row, wanted) && is_alone(row);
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
    let has_gap = header.line > title.next.1;
    let stands_apart = has_gap || title.cell(0).contains([' ', ':']);
    let is_name = |(column, text): (usize, &String)| {
        text.starts_with(char::is_alphabetic)
            && !cell::is_missing_number(text)
            && !is_first_value(text, column, below)
            && below.iter().all(|row| row.cell(column) != text)
    };
    let heads_values = (0..header.filled()).any(|column| mostly(below, column, is_value));
    (stands_apart || header.filled() > 1)
        && !is_value(title.cell(0))
        && header.cells[..header.filled()].iter().enumerate().all(is_name)
        && (heads_values || has_gap && title.filled() == 1 && title.cell(0).contains(' '))
}

/// Whether the first of `rows` names the columns of the others.
pub(super) fn is_header(rows: &[Row]) -> bool {
    let [first, below @ ..] = rows else { return false };
    let mut cells =
        first.cells.iter().enumerate().filter(|(_, text)| !cell::is_missing_number(text));
    let is_data = |(column, text): (usize, &String)| is_first_value(text, column, below);
    let is_name = |cell: (usize, &String)| !is_data(cell) && mostly(below, cell.0, is_value);
    let is_index =
        first.cell(0).is_empty() && below.iter().take(2).map(|row| row.cell(0)).eq(["0", "1"]);
    if is_index || cells.clone().any(is_name) {
        return true;
    }
    if cells.clone().next().is_none() || cells.clone().any(is_data) {
        return false;
    }
    let recurs = cells.all(|(column, text)| below.iter().any(|row| row.cell(column) == text));
    let (line, text) = (first.line, quoted(first.cell(0)));
    if recurs {
        warn(format!(
            "line {line} is read as data, since {text} recurs below it; \
             pass --header-line {line} if it is the header, or --header-line 0 if it is not"
        ));
    } else if (0..first.filled()).all(|column| has_lone_text(below, column)) {
        warn(format!(
            "line {line}, {text}, is taken for the header; pass --header-line 0 if it is data, \
             or --header-line {line} if it is not"
        ));
    }
    !recurs
}

/// Whether some text occurs just once in a column, so that the text above it may be another such.
fn has_lone_text(rows: &[Row], column: usize) -> bool {
    let mut texts: Vec<_> = sample::values(rows, column).filter(|text| !is_value(text)).collect();
    texts.sort_unstable();
    texts.chunk_by(|a, b| a == b).any(|run| run.len() == 1)
}

/// The names in a comment just above the rows, where NumPy puts them.
pub(super) fn commented_names(above: &[u8], delimiter: u8, width: usize) -> Option<Vec<String>> {
    let line = above.trim_ascii_end().rsplit(|byte| b"\r\n".contains(byte)).next()?;
    let line = [line.strip_prefix(b"# ")?, b"\n"].concat();
    let names = sample::rows(&line, delimiter, 1).pop()?.cells;
    let is_name = |name: &String| !name.contains([' ', ':']) && !is_value(name);
    (names.len() == width && names.iter().all(is_name)).then_some(names)
}

/// Whether `row` holds only units such as `[m]`, or dashes in their place.
pub(super) fn is_units(row: &Row) -> bool {
    let is_unit = |text: &String| {
        let in_brackets = text.starts_with(['[', '(']) && text.ends_with([']', ')']);
        matches!(text.as_str(), "" | "-") || in_brackets && !text.contains(char::is_numeric)
    };
    row.cells.iter().all(is_unit)
}
