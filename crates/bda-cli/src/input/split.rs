//! Where the cells of a block are. This is the one place that calls the CSV parser.
//!
//! `simd-csv` spends longer on a record than on several cells, drops blank lines, and does not end
//! a line at a lone CR. So it is shown line ends as delimiters, and finds the cells of many lines
//! at once. The byte after each cell, in the block itself, then says whether its line ends there.

use std::borrow::Cow;
use std::io::{self, Read};

use memchr::{memchr, memchr2, memchr2_iter, memrchr3};
use simd_csv::ZeroCopyReaderBuilder;

/// The cells of a block. Each has a delimiter, a CR or an LF after it.
#[derive(Debug, Default)]
pub(super) struct Cells {
    /// Where each cell starts, and then where the text after the last does.
    pub(super) starts: Vec<u32>,
    /// Whether a quoted cell may hold a line end.
    pub(super) span_lines: bool,
}

impl Cells {
    /// Finds the cells of `block`, up to any whose quotes are still open at its end.
    pub(super) fn find(&mut self, block: &[u8], delimiter: u8) {
        let has_quotes = memchr(b'"', block).is_some();
        let shown = if has_quotes {
            without_literal_quotes(block, delimiter).into()
        } else {
            Cow::from(block)
        };
        self.split(&shown, delimiter);
        let ends_line = |next: &&u32| block[**next as usize - 1] != delimiter;
        self.span_lines = has_quotes
            && self.starts[1..].iter().filter(ends_line).count()
                < memchr2_iter(b'\n', b'\r', block).count();
    }

    fn split(&mut self, block: &[u8], delimiter: u8) {
        // The parser copies its header and strips a byte-order mark from it, so it gets a dummy.
        // So is the last cell a dummy, unless a cell whose quotes are open takes it in.
        let text = b"\xff\n".chain(JoinedLines { rest: block, delimiter }).chain(&b"\xff"[..]);
        let mut builder = ZeroCopyReaderBuilder::with_capacity(16 << 10);
        let mut parser = builder.delimiter(delimiter).flexible(true).from_reader(text);
        self.starts.clear();
        self.starts.push(0);
        let mut offset = 0;
        while let Some(cells) = parser.read_byte_record().expect("memory can be read") {
            let (known, text) = (self.starts.len(), cells.as_slice());
            let end = offset + text.len() as u32 + 1;
            self.starts.resize(known + cells.len(), end);
            for (index, next) in self.starts[known..][..cells.len() - 1].iter_mut().enumerate() {
                let cell = cells.get(index).expect("the record has so many");
                *next = offset + (cell.as_ptr_range().end.addr() - text.as_ptr().addr()) as u32 + 1;
            }
            offset = end;
        }
        self.starts.pop();
    }
}

/// Text with delimiters for line ends, in records that each fill most of one read.
struct JoinedLines<'a> {
    rest: &'a [u8],
    delimiter: u8,
}

impl Read for JoinedLines<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (text, delimiter) = (&self.rest[..buffer.len().min(self.rest.len())], self.delimiter);
        // A record of one empty cell would be dropped as a blank line.
        let end = memrchr3(delimiter, b'\n', b'\r', text).filter(|end| *end > 0);
        let text = end.map_or(text, |end| &text[..=end]);
        for (shown, &byte) in buffer.iter_mut().zip(text) {
            *shown = if (byte == b'\n') | (byte == b'\r') { delimiter } else { byte };
        }
        if let Some(end) = end {
            buffer[end] = b'\n';
        }
        self.rest = &self.rest[text.len()..];
        Ok(text.len())
    }
}

/// `block` with the quotes blanked out that are only text: those within a cell, as in `5'10"`, and
/// those in comments. The parser would take them to open a quoted cell.
fn without_literal_quotes(block: &[u8], delimiter: u8) -> Vec<u8> {
    let (mut shown, mut is_quoted) = (block.to_vec(), false);
    for place in memchr2_iter(b'"', b'#', block) {
        let before = place.checked_sub(1).map_or(b'\n', |before| shown[before]);
        let (starts_line, rest) = (b"\r\n".contains(&before), &mut shown[place..]);
        if rest[0] == b'"' && (is_quoted || starts_line || before == delimiter || before == b'"') {
            is_quoted = !is_quoted;
        } else if rest[0] == b'"' {
            rest[0] = 0xff;
        } else if !is_quoted && starts_line && is_plain_comment(rest) {
            let length = memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            rest[..length].fill(0xff);
        }
    }
    shown
}

/// Whether `line` is a comment however many cells it has.
pub(super) fn is_plain_comment(line: &[u8]) -> bool {
    matches!(line, [b'#', b' ' | b'#' | b'\r' | b'\n', ..])
}
