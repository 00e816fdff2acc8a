//! Telling the header from the titles above it and the data below it.

use crate::Transform;
use crate::error::{Result, ensure};
use foldhash::HashSet;
use unicode_normalization::UnicodeNormalization;

use super::Wanted;
use super::sample::{self, Row, commonest, mostly};
use super::value::{self, Among, is_missing};
use crate::source::{Delimiter, Lines};
use crate::time;
use bda_core::report::quoted;

/// A name without its case, spaces, underscores and dots.
pub(super) fn loosely(name: &str) -> String {
    let kept = name.nfkc().filter(|each| !each.is_whitespace() && !"_-.'".contains(*each));
    kept.flat_map(char::to_lowercase).collect()
}

/// Whether `row` holds all the `wanted` names. Small numbers are places of columns, not names.
pub(super) fn has_names(row: &Row, wanted: &[String]) -> bool {
    let is_place = |name: &&String| name.parse().is_ok_and(|place: usize| place <= row.cells.len());
    let cells: HashSet<_> = row.cells.iter().map(|cell| loosely(cell)).collect();
    let holds = |name: &String| {
        cells.contains(&loosely(name)) || cells.contains(&loosely(&Transform::source(name)))
    };
    let mut names = wanted.iter().filter(|name| !is_place(name)).peekable();
    names.peek().is_some() && names.all(holds)
}

/// Whether `text` is surely data: a number, a date or a truth.
pub(super) fn is_value(text: &str) -> bool {
    value::is_number(text) || time::is_date(text) || text.len() > 1 && value::truth(text).is_some()
}

/// Whether `text`, at the top of a column, is one of its values and not its name.
fn is_first_value(text: &str, column: usize, below: &[Row]) -> bool {
    // `success` or `no` may well be a name, unless the column goes on in the same words.
    if let Some(pair) = value::truth_pair(text) {
        let goes_on = || below.iter().any(|row| value::truth_pair(row.cell(column)) == Some(pair));
        return pair[0] == "true" || text.len() > 1 && (below.is_empty() || goes_on());
    }
    // A number with one slip, such as `1.5O`, is to be refused and not taken for a name.
    let is_slip = text.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit())
        && text.chars().filter(|each| !each.is_ascii_digit() && !"-.,".contains(*each)).count()
            == 1
        && mostly(below, column, value::is_number);
    is_slip || is_value(text)
}

/// The first row of the table, below any titles.
pub(super) fn top_row(rows: &[Row], wanted: &[String]) -> usize {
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
    let has_gap = header.line > title.line + 1;
    let stands_apart = has_gap || title.cell(0).contains([' ', ':']);
    let is_name = |(column, text): (usize, &String)| {
        text.starts_with(char::is_alphabetic)
            && !is_missing(text, Among::Numbers)
            && !is_first_value(text, column, below)
            && below.iter().all(|row| row.cell(column) != text)
    };
    let heads_values = (0..header.filled()).any(|column| mostly(below, column, is_value));
    (stands_apart || header.filled() > 1)
        && !is_value(title.cell(0))
        && header.cells[..header.filled()].iter().collect::<HashSet<_>>().len() == header.filled()
        && header.cells[..header.filled()].iter().enumerate().all(is_name)
        && (heads_values || has_gap && title.filled() == 1 && title.cell(0).contains(' '))
}

/// Whether the first of `rows` names the columns of the others. Where all is text that is a guess,
/// and the `doubt` is put in words.
pub(super) fn is_header(rows: &[Row], wanted: &Wanted, doubt: &mut Vec<String>) -> Result<bool> {
    const MANY: usize = 30;
    let [first, below @ ..] = rows else { return Ok(false) };
    let cells =
        first.cells.iter().enumerate().filter(|(_, text)| !is_missing(text, Among::Numbers));
    let is_data = |(column, text): (usize, &String)| {
        is_first_value(text, column, below) || wanted.symbols.contains(text)
    };
    let is_name = |cell: (usize, &String)| !is_data(cell) && mostly(below, cell.0, is_value);
    let is_index =
        first.cell(0).is_empty() && below.iter().take(2).map(|row| row.cell(0)).eq(["0", "1"]);
    if is_index || cells.clone().any(is_name) {
        return Ok(true);
    }
    if cells.clone().next().is_none() || cells.clone().any(is_data) {
        return Ok(false);
    }
    let (line, text) = (first.line, quoted(first.cell(0)));
    let settle =
        format!("pass --header-line {line} if it is the header, or --header-line 0 if it is data");
    if cells.clone().all(|(column, text)| below.iter().any(|row| row.cell(column) == text)) {
        doubt.push(format!("line {line} is read as data, since {text} recurs below it; {settle}"));
        return Ok(false);
    }
    // A value that never recurs is likely among many others such, or among codes of its own form.
    let may_be_value = |(column, text): (usize, &String)| {
        let mut others: Vec<_> = sample::values(below, column).collect();
        others.sort_unstable();
        let lone = others.chunk_by(|a, b| a == b).filter(|run| run.len() == 1).count();
        let is_code = !text.contains(char::is_lowercase) || text.contains(char::is_numeric);
        others.len() >= MANY && 10 * lone >= others.len()
            || is_code && mostly(below, column, |other| form(other).eq(form(text)))
    };
    ensure!(
        !wanted.names.is_empty() || !cells.clone().all(may_be_value),
        "line {line}, {text}, is like the lines below it; {settle}"
    );
    doubt.push(format!("line {line}, {text}, is taken for the header; {settle}"));
    Ok(true)
}

/// The kind of each character of `text`.
fn form(text: &str) -> impl Iterator<Item = [bool; 3]> {
    text.chars().map(|each| [each.is_uppercase(), each.is_lowercase(), each.is_numeric()])
}

/// The names in a `comment` just above the rows, where NumPy puts them.
pub(super) fn commented_names(
    comment: &Row,
    delimiter: Delimiter,
    width: usize,
) -> Option<Vec<String>> {
    let bytes = format!("{}\n", comment.cell(0).strip_prefix("# ")?).into_bytes();
    let names = sample::split(&Lines { bytes, line: 1 }, delimiter, 1).pop()?.cells;
    let is_name = |name: &String| !name.contains([' ', ':']) && !is_value(name);
    (names.len() == width && names.iter().all(is_name)).then_some(names)
}

/// How many of the `rows` below a header are more of it: units, or the further lines of names that
/// pandas writes. Their text stands where the other rows have values.
pub(super) fn further_lines(rows: &[Row]) -> usize {
    const MOST: usize = 4;
    let is_further = |index: &usize| {
        let [row, below @ ..] = &rows[*index..] else { return false };
        let texts =
            row.cells.iter().enumerate().filter(|(_, text)| !is_missing(text, Among::Numbers));
        let is_misplaced = |(column, text): (usize, &String)| {
            !is_first_value(text, column, below) && mostly(below, column, is_value)
        };
        is_units(row) && !below.iter().any(is_units)
            || (texts.clone().count() > usize::from(*index == 0)
                || row.filled() == 1 && row.cells.len() > 1)
                && texts.clone().all(is_misplaced)
    };
    (0..MOST.min(rows.len())).take_while(is_further).count()
}

/// Whether `row` holds only units such as `[m]`, or dashes in their place.
fn is_units(row: &Row) -> bool {
    let is_unit = |text: &str| {
        text.starts_with(['[', '('])
            && text.ends_with([']', ')'])
            && !text.contains(char::is_numeric)
    };
    // Dashes alone may be a row of missing values, unless the row lacks its labels too.
    let has = |cell: &str| row.cells.iter().any(|text| text == cell);
    (row.cells.iter().any(|text| is_unit(text)) || has("-") && has(""))
        && row.cells.iter().all(|text| is_unit(text) || matches!(text.as_str(), "" | "-"))
}
