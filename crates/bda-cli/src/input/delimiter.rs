//! Which character separates the cells.

use super::cell;
use super::records::NO_DELIMITER;
use super::sample::{self, commonest};

/// In order of preference: a comma is the likeliest to be part of a cell.
pub(super) const CANDIDATES: [u8; 4] = [b'\t', b';', b'|', b','];
const ROWS: usize = 100;

/// The delimiter that splits the most rows of `block` into one number of cells.
pub(super) fn detect(block: &[u8]) -> u8 {
    if let [b's', b'e', b'p', b'=', declared @ (b'\t' | b' '..=b'~'), b'\r' | b'\n', ..] = block {
        return *declared;
    }
    let agreement = |delimiter: u8| {
        let rows = sample::rows(block, delimiter, ROWS);
        let mut widths = rows.iter().map(|row| row.cells.len());
        let (width, count) = commonest(widths.clone().filter(|width| *width > 1));
        // Titles may outnumber the rows of a short table, which then ends the file.
        let is_table = 2 * count > rows.len() || count > 1 && widths.next_back() == Some(width);
        is_table.then_some((count, delimiter))
    };
    match CANDIDATES.into_iter().rev().filter_map(agreement).max_by_key(|(count, _)| *count) {
        Some((_, b',')) if is_one_column_of_numbers(block) => NO_DELIMITER,
        Some((_, delimiter)) => delimiter,
        None => NO_DELIMITER,
    }
}

/// Whether `block` is one name above numbers such as `1,5`, whose commas then separate nothing.
fn is_one_column_of_numbers(block: &[u8]) -> bool {
    let lines = sample::rows(block, NO_DELIMITER, ROWS);
    if sample::rows(block, b',', ROWS).iter().any(|row| row.is_quoted && row.cells.len() > 1) {
        return false;
    }
    let is_value = |text: &str| cell::is_number(text) || cell::is_missing_number(text);
    let name = lines.iter().rposition(|line| !is_value(line.cell(0)));
    name.is_some_and(|name| name + 1 < lines.len() && !lines[name].cell(0).contains(','))
}
