//! Per-row results as CSV.

use std::io::{self, Write};

use rayon::prelude::*;

/// Lines of CSV in the making.
#[derive(Debug, Default)]
pub(crate) struct CsvRow {
    bytes: Vec<u8>,
}

impl CsvRow {
    /// Adds a number, with the fewest digits that read back exactly. NaN is written `NA`.
    pub(crate) fn number(&mut self, value: f64) {
        if value.is_nan() {
            return self.plain("NA");
        }
        let mut buffer = zmij::Buffer::new();
        let digits = buffer.format(value);
        self.plain(digits.strip_suffix(".0").unwrap_or(digits));
    }

    /// Adds each of `values`.
    pub(crate) fn numbers<'a>(&mut self, values: impl IntoIterator<Item = &'a f64>) {
        values.into_iter().for_each(|value| self.number(*value));
    }

    /// Adds a whole number.
    pub(crate) fn count(&mut self, value: usize) {
        self.plain(itoa::Buffer::new().format(value));
    }

    /// Adds a user's text. What a spreadsheet would run as a formula gets a leading apostrophe,
    /// which the reader takes off again.
    pub(crate) fn text(&mut self, text: &str) {
        let guard = if crate::syntax::is_formula(text) { "'" } else { "" };
        // Semicolons and tabs separate cells in some locales, and `#` may start a comment.
        if text.contains([',', ';', '\t', '"', '\n', '\r']) || text.starts_with('#') {
            self.plain(&format!("\"{guard}{}\"", text.replace('"', "\"\"")));
        } else {
            self.bytes.extend_from_slice(guard.as_bytes());
            self.plain(text);
        }
    }

    fn plain(&mut self, cell: &str) {
        self.bytes.extend_from_slice(cell.as_bytes());
        self.bytes.push(b',');
    }

    /// Ends the line.
    pub(crate) fn end(&mut self) {
        self.bytes.pop_if(|last| *last == b',');
        self.bytes.push(b'\n');
    }

    /// Writes the lines so far, and forgets them.
    pub(crate) fn drain_to(&mut self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.bytes)?;
        self.bytes.clear();
        Ok(())
    }
}

/// `name`, with underscores added until it is none of the `taken` names.
pub(crate) fn distinct_name(name: &str, taken: &[String]) -> String {
    let mut name = name.to_owned();
    while taken.contains(&name) {
        name.push('_');
    }
    name
}

/// The column names `stem_1` to `stem_count`.
pub(crate) fn numbered(stem: &str, count: usize) -> impl Iterator<Item = String> {
    (1..=count).map(move |number| format!("{stem}_{number}"))
}

/// Writes the line of column names.
pub(crate) fn write_header(out: &mut dyn Write, names: &[impl AsRef<str>]) -> io::Result<()> {
    let mut line = CsvRow::default();
    names.iter().for_each(|name| line.text(name.as_ref()));
    line.end();
    line.drain_to(out)
}

/// Writes `rows` lines of about `width` cells, which `fill` formats in parallel.
pub(crate) fn write_rows(
    out: &mut (dyn Write + Send),
    rows: usize,
    width: usize,
    fill: impl Fn(usize, &mut CsvRow) + Sync,
) -> io::Result<()> {
    const CELLS_PER_PIECE: usize = 16_384;
    let piece_rows = (CELLS_PER_PIECE / width.max(1)).max(1);
    let format = |piece: &mut CsvRow, start: usize| {
        for row in start..rows.min(start + piece_rows) {
            fill(row, piece);
            piece.end();
        }
    };
    if rows <= piece_rows {
        let mut piece = CsvRow::default();
        format(&mut piece, 0);
        return piece.drain_to(out);
    }

    // One set of pieces is written while the other is formatted.
    let count = 8 * rayon::current_num_threads();
    let pieces = || (0..count).map(|_| CsvRow::default()).collect::<Vec<_>>();
    let (mut ready, mut next) = (pieces(), pieces());
    let mut write = |set: &mut [CsvRow]| set.iter_mut().try_for_each(|piece| piece.drain_to(out));
    for start in (0..rows).step_by(count * piece_rows) {
        let format_next = || {
            let pieces = next.par_iter_mut().enumerate().with_max_len(1);
            pieces.for_each(|(index, piece)| format(piece, start + index * piece_rows));
        };
        rayon::join(|| write(&mut ready), format_next).0?;
        std::mem::swap(&mut ready, &mut next);
    }
    write(&mut ready)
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
        write_rows(&mut out, 5_000, 1_000, |row, line| line.number(row as f64 / 2.0)).unwrap();
        let expected: String =
            (0..5_000).map(|row| format!("{}\n", f64::from(row) / 2.0)).collect();
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
