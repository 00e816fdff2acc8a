//! The first rows of a file, from which its layout and the types of its columns are judged.

use super::cell::{self, NumberFormat, Reading};
use super::options::Decimal;
use super::records::{Record, Records};
use super::split::Cells;

/// The most rows that are looked at.
pub(super) const SAMPLE_ROWS: usize = 1_000;

/// A record that is not blank, with its cells as text.
#[derive(Debug, Clone)]
pub(super) struct Row {
    pub(super) line: usize,
    /// The place in the block of its first byte.
    pub(super) start: usize,
    /// The place in the block, and the line, at which the next record starts.
    pub(super) next: (usize, usize),
    pub(super) cells: Vec<String>,
    /// Whether its first cell is in quotes.
    pub(super) is_quoted: bool,
}

impl Row {
    fn new(record: &Record, start: usize, next: (usize, usize)) -> Self {
        let text = |index| String::from_utf8_lossy(&record.field(index).text()).trim().to_owned();
        let cells = (0..record.len()).map(text).collect();
        Self { line: record.line, start, next, cells, is_quoted: record.first_byte() == b'"' }
    }

    /// A cell; empty if there is no such cell.
    pub(super) fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", String::as_str)
    }

    /// The number of cells up to the last that is not empty.
    pub(super) fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

/// Up to `most` rows from the first `block` of a file.
pub(super) fn rows(block: &[u8], delimiter: u8, most: usize) -> Vec<Row> {
    let (mut rows, mut cells) = (Vec::new(), Cells::default());
    let (mut offset, mut line, mut end) = (0, 1, 0);
    // The block is split in parts that double, since a few rows are seldom more than its start.
    while rows.len() < most && end < block.len() {
        let least = block.len().min(2 * end + 4_096);
        end = memchr::memchr(b'\n', &block[least..]).map_or(block.len(), |place| least + place + 1);
        let mut records = Records::new(&block[offset..end], delimiter, line, &mut cells);
        let base = offset;
        while rows.len() < most
            && let Some(record) = records.next()
        {
            let start = offset;
            (offset, line) = (base + records.position().0, records.position().1);
            if !record.is_blank() && !record.is_comment(record.len()) {
                rows.push(Row::new(&record, start, (offset, line)));
            }
        }
    }
    rows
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
    rows.iter().map(move |row| row.cell(column)).filter(|text| !cell::is_missing_number(text))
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
        let sum: f64 = values(others, column).filter_map(|text| cell::number(text, decimal)).sum();
        cell::number(last.cell(column), decimal)
            .is_some_and(|total| (total - sum).abs() <= 1e-3 * sum.abs())
    };
    cell::is_total(last.cell(0).as_bytes())
        && (1..last.cells.len())
            .any(|column| is_sum(column, Decimal::Point) || is_sum(column, Decimal::Comma))
}

/// The decimal mark that most of `cells` call for, if any does.
fn decimal_of<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Decimal> {
    let (mut points, mut commas) = (0, 0);
    for text in cells.filter(|text| text.contains(['.', ','])) {
        match Reading::of(text) {
            Reading::Only(Decimal::Point, _) => points += 1,
            Reading::Only(Decimal::Comma, _) => commas += 1,
            _ => {}
        }
    }
    (points + commas > 0).then_some(if commas > points { Decimal::Comma } else { Decimal::Point })
}

/// How to read a column of numbers, judged by `rows`, of which a stream has none.
pub(super) fn number_format(
    rows: &[Row],
    column: usize,
    delimiter: u8,
    chosen: Option<Decimal>,
) -> NumberFormat {
    let values = values(rows, column);
    let is_ambiguous = |text: &str| matches!(Reading::of(text), Reading::Ambiguous { .. });
    let from_other_columns = || {
        let cells = rows.iter().take(50).flat_map(|row| &row.cells).map(String::as_str);
        values.clone().any(is_ambiguous).then(|| decimal_of(cells)).flatten()
    };
    let decimal = chosen.or_else(|| decimal_of(values.clone())).or_else(from_other_columns);
    let likely = match delimiter {
        b',' => Some(Decimal::Point),
        b';' => Some(Decimal::Comma),
        _ => None,
    };
    // Like semicolons, `963` beside `1.120` suggests that the point groups thousands.
    let has_hundreds = values.clone().any(|text| text.len() == 3 && text.parse::<u16>().is_ok());
    let is_outcome = |text: &str| cell::truth(text).is_some() || matches!(text, "0" | "1");
    NumberFormat {
        decimal,
        likely,
        doubts_point: decimal.is_none()
            && (delimiter == b';' || delimiter != b',' && has_hundreds)
            && values.clone().any(is_ambiguous),
        takes_truth: rows.is_empty() || mostly(rows, column, is_outcome),
    }
}
