//! Per-row results as CSV.

use std::io::Write;
use std::ops::Range;

use anyhow::Result;

use bda_data::pipeline;

/// Lines of CSV in the making.
#[derive(Default)]
pub(crate) struct CsvRow {
    bytes: Vec<u8>,
    room: [Digits; 8],
}

impl CsvRow {
    /// Adds a number, with the fewest digits that read back exactly. NaN is written `NA`.
    #[inline]
    pub(crate) fn number(&mut self, value: f64) {
        self.plain(Digits::default().of(value));
    }

    /// Adds each of `values`.
    pub(crate) fn numbers(&mut self, values: &[f64]) {
        // Copying digits that have only just been written stalls, so several are made first.
        for values in values.chunks(self.room.len()) {
            let mut cells = [""; 8];
            for ((cell, digits), value) in cells.iter_mut().zip(&mut self.room).zip(values) {
                *cell = digits.of(*value);
            }
            cells[..values.len()].iter().for_each(|cell| push_cell(&mut self.bytes, cell));
        }
    }

    /// Adds a whole number.
    pub(crate) fn count(&mut self, value: usize) {
        self.plain(itoa::Buffer::new().format(value));
    }

    /// Adds a user's text. What a spreadsheet would run as a formula gets a leading apostrophe,
    /// which the reader takes off again.
    pub(crate) fn text(&mut self, text: &str) {
        if text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return self.plain(text);
        }
        let guard = if bda_data::is_formula(text) { "'" } else { "" };
        // Semicolons and tabs separate cells in some locales, and `#` may start a comment.
        if text.contains([',', ';', '\t', '"', '\n', '\r']) || text.starts_with('#') {
            self.plain(&format!("\"{guard}{}\"", text.replace('"', "\"\"")));
        } else {
            self.bytes.extend_from_slice(guard.as_bytes());
            self.plain(text);
        }
    }

    #[inline]
    fn plain(&mut self, cell: &str) {
        push_cell(&mut self.bytes, cell);
    }

    /// Ends the line.
    pub(crate) fn end(&mut self) {
        self.bytes.pop_if(|last| *last == b',');
        self.bytes.push(b'\n');
    }
}

#[inline]
fn push_cell(line: &mut Vec<u8>, cell: &str) {
    line.extend_from_slice(cell.as_bytes());
    line.push(b',');
}

/// Room for the text of a number.
#[derive(Default)]
struct Digits(itoa::Buffer, zmij::Buffer);

impl Digits {
    #[inline]
    fn of(&mut self, value: f64) -> &str {
        let whole = value as i64;
        match value {
            _ if value.is_nan() => "NA",
            _ if value.abs() < 1e16 && whole as f64 == value => self.0.format(whole),
            _ => self.1.format(value),
        }
    }
}

/// The rows of `width` cells that make a piece worth a thread's while.
pub(crate) fn piece_rows(width: usize) -> usize {
    (16_384 / width).max(1)
}

/// Writes the line of column names.
pub(crate) fn write_header(out: &mut dyn Write, names: &[impl AsRef<str>]) -> Result<()> {
    let mut line = CsvRow::default();
    names.iter().for_each(|name| line.text(name.as_ref()));
    line.end();
    Ok(out.write_all(&line.bytes)?)
}

/// Writes pieces of results as they come. `take` makes the next and says whether more may follow,
/// and `format` makes lines of several at once.
pub(crate) fn write_pieces<Piece: Default + Send>(
    out: &mut (dyn Write + Send),
    mut take: impl FnMut(&mut Piece) -> Result<bool> + Send,
    format: impl Fn(&Piece, &mut CsvRow) + Sync,
) -> Result<()> {
    let write = |(_, lines): &mut (Piece, CsvRow)| {
        out.write_all(&lines.bytes)?;
        lines.bytes.clear();
        Ok(out.flush()?)
    };
    pipeline::run(|(piece, _)| take(piece), |(piece, lines)| format(piece, lines), write)
}

/// Writes the `header`, and then `rows` lines whose cells `fill` adds.
pub(crate) fn write_table(
    out: &mut (dyn Write + Send),
    header: &[impl AsRef<str>],
    rows: usize,
    fill: impl Fn(usize, &mut CsvRow) + Sync,
) -> Result<()> {
    write_header(out, header)?;
    write_lines(out, header.len(), 0..rows, &fill)
}

/// Writes a line of about `width` cells for each of `rows`, which `fill` adds.
pub(crate) fn write_lines(
    out: &mut (dyn Write + Send),
    width: usize,
    rows: Range<usize>,
    fill: &(dyn Fn(usize, &mut CsvRow) + Sync),
) -> Result<()> {
    let (mut end, rows, step) = (rows.start, rows.end, piece_rows(width));
    let take = |piece: &mut Range<usize>| {
        *piece = end..rows.min(end + step);
        end = piece.end;
        Ok(end < rows)
    };
    write_pieces(out, take, |piece, line| {
        for row in piece.clone() {
            fill(row, line);
            line.end();
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_in_a_spreadsheet() {
        let mut out = Vec::new();
        write_header(&mut out, &["=1+1", "-3", "@x", "a,\"b\"", "-", "x;=1"]).unwrap();
        assert_eq!(out, b"'=1+1,-3,'@x,\"a,\"\"b\"\"\",-,\"x;=1\"\n");
    }

    #[test]
    fn many_rows_come_out_in_order() {
        let mut out = Vec::new();
        write_table(&mut out, &["x"], 50_000, |row, line| line.number(row as f64 / 2.0)).unwrap();
        let mut expected = "x\n".to_owned();
        expected.extend((0..50_000).map(|row| format!("{}\n", f64::from(row) / 2.0)));
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
