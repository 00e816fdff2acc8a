//! The first rows of a file, from which its delimiter, its header and its columns are judged.

use super::header::{has_names, is_value};
use super::value::{self, Among, is_missing};
use crate::options::Decimal;
use crate::source::{Delimiter, Lines, Records};

/// The most rows that are looked at.
pub(crate) const SAMPLE_ROWS: usize = 1_000;

/// A record that is not blank, with its cells as text.
#[derive(Debug, Clone, Default)]
pub(crate) struct Row {
    pub(super) line: usize,
    pub(super) cells: Vec<String>,
    /// Whether its first cell is in quotes.
    pub(super) is_quoted: bool,
}

impl Row {
    /// A cell; empty if there is no such cell.
    pub(crate) fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", String::as_str)
    }

    /// The number of cells up to the last that is not empty.
    pub(super) fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub(super) fn is_hashed(&self) -> bool {
        !self.is_quoted && value::is_hashed(self.cell(0).as_bytes())
    }

    /// Whether it is a comment in a table of `width` columns, whatever those hold.
    pub(super) fn is_comment(&self, width: usize) -> bool {
        !self.is_quoted && value::is_comment(self.cell(0).as_bytes(), self.cells.len() == width)
    }
}

/// The first of `records` that are not blank.
pub(super) fn rows(records: &Records) -> Vec<Row> {
    let rows = records.list.iter().map(|record| {
        let cells =
            records.cells_of(record).map(|cell| String::from_utf8_lossy(cell).trim().into());
        Row { line: record.line, cells: cells.collect(), is_quoted: record.is_quoted }
    });
    rows.filter(|row| row.filled() > 0).take(SAMPLE_ROWS).collect()
}

/// The rows among the first `most` records of `lines`.
pub(super) fn split(lines: &Lines, delimiter: Delimiter, most: usize) -> Vec<Row> {
    let mut records = Records::default();
    records.split(lines, delimiter, most);
    rows(&records)
}

/// The commonest of `sizes` and its count. The largest wins a tie.
pub(super) fn commonest(sizes: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut sizes: Vec<_> = sizes.collect();
    sizes.sort_unstable();
    let runs = sizes.chunk_by(usize::eq).map(|run| (run[0], run.len()));
    runs.max_by_key(|(_, count)| *count).unwrap_or((0, 0))
}

/// The cells of a column that are not missing.
pub(super) fn values(rows: &[Row], column: usize) -> impl Iterator<Item = &str> + Clone {
    rows.iter().map(move |row| row.cell(column)).filter(|text| !is_missing(text, Among::Numbers))
}

/// Whether the column has values, and at least half of them pass `test`.
pub(super) fn mostly(rows: &[Row], column: usize, test: impl Fn(&str) -> bool) -> bool {
    let passed = values(rows, column).filter(|text| test(text)).count();
    passed > 0 && 2 * passed >= values(rows, column).count()
}

/// Whether the last of `rows` is called a total, and is the sum of the others in some column.
pub(super) fn ends_in_total(rows: &[Row]) -> bool {
    let [others @ .., last] = rows else { return false };
    let is_sum = |column: usize, decimal: Decimal| {
        let sum: f64 = values(others, column).filter_map(|text| value::number(text, decimal)).sum();
        value::number(last.cell(column), decimal)
            .is_some_and(|total| (total - sum).abs() <= 1e-3 * sum.abs())
    };
    value::is_total(last.cell(0).as_bytes())
        && (1..last.cells.len())
            .any(|column| is_sum(column, Decimal::Point) || is_sum(column, Decimal::Comma))
}

/// The delimiter that splits the most of `lines` into one number of cells. One that shows the
/// `wanted` names comes first.
pub(super) fn delimiter(lines: &Lines, chosen: Option<u8>, wanted: &[String]) -> Delimiter {
    const RECORDS: usize = 200;
    let candidates = match (chosen, &lines.bytes[..]) {
        (Some(b' '), _) => vec![Delimiter::Byte(b' '), Delimiter::Spaces],
        (Some(byte), _) | (None, &[b's', b'e', b'p', b'=', byte, b'\r' | b'\n', ..]) => {
            return Delimiter::Byte(byte);
        }
        // The last wins a tie, and a comma is the likeliest to be part of a cell.
        _ => [Delimiter::Spaces].into_iter().chain(b",|;\t".map(Delimiter::Byte)).collect(),
    };
    let rows_by = |delimiter| {
        let mut rows = split(lines, delimiter, RECORDS);
        let is_comment =
            |row: &Row| row.is_hashed() && (row.cells.len() == 1 || row.cell(0) == "#");
        rows.retain(|row| !is_comment(row) && !row.is_comment(row.cells.len()));
        rows
    };
    let whole = rows_by(Delimiter::None);
    let merit = |delimiter: Delimiter| {
        let rows = rows_by(delimiter);
        let mut widths = rows.iter().map(|row| row.cells.len());
        let (width, count) = commonest(widths.clone().filter(|width| *width > 1));
        // Titles may outnumber the rows of a short table, which then ends the file.
        let is_table = 2 * count > rows.len() || count > 1 && widths.next_back() == Some(width);
        let is_named = rows.iter().any(|row| row.cells.len() == width && has_names(row, wanted));
        let is_doubtful = match delimiter {
            _ if chosen.is_some() => false,
            Delimiter::Spaces => !is_lined_up(&rows, &whole, width, is_named),
            Delimiter::Byte(b',') => !is_named && is_one_column_of_numbers(&rows, &whole),
            _ => false,
        };
        // Tabs that do part the cells may have empty cells between them, and spaces within them.
        let is_plain = delimiter != Delimiter::Spaces || !lines.bytes.contains(&b'\t');
        (is_table && !is_doubtful).then_some(((is_named, is_plain, count), delimiter))
    };
    let best = candidates.into_iter().filter_map(merit).max_by_key(|(merit, _)| *merit);
    best.map_or(Delimiter::None, |(_, delimiter)| delimiter)
}

/// Whether the `whole` lines are one name above numbers such as `1,5`, whose commas then separate
/// nothing.
fn is_one_column_of_numbers(rows: &[Row], whole: &[Row]) -> bool {
    let is_number =
        |row: &Row| value::is_number(row.cell(0)) || is_missing(row.cell(0), Among::Numbers);
    let Some(first @ 1..) = whole.iter().position(is_number) else { return false };
    !whole[first - 1].cell(0).contains(',')
        && mostly(&whole[first..], 0, value::is_number)
        && !rows.iter().any(|row| row.is_quoted && row.cells.len() > 1)
}

/// Whether the spaces in the `whole` lines separate the `width` cells of `rows`, and are not those
/// of words, of dates, of thousands or of padding.
fn is_lined_up(rows: &[Row], whole: &[Row], width: usize, is_named: bool) -> bool {
    let Some(top) = rows.iter().position(|row| row.cells.len() == width) else { return false };
    let (table, is_number) = (&rows[top..], |text: &String| value::is_number(text));
    let is_padded = |text: &String| text.ends_with([',', ';', '|']);
    let has_numbers = || {
        let is_even = table.iter().all(|row| row.cells.len() == width);
        let numbers = table[0].cells.iter().filter(|text| is_number(text)).count();
        is_even
            && (numbers == 0 || numbers == width)
            && (0..width).any(|column| mostly(table, column, value::is_number))
            && !whole.iter().skip(top + 1).all(|row| is_value(row.cell(0)))
    };
    !table.iter().any(|row| row.cells.iter().any(is_padded)) && (is_named || has_numbers())
}
