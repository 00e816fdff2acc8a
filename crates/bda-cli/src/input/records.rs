//! The records in a block of lines.

use csv_core::{ReadRecordResult, ReaderBuilder};

use super::marks::Marks;
use crate::limits;

/// The delimiter of a file with one column: a control character that text does not hold.
pub(super) const NO_DELIMITER: u8 = 0x1f;

/// One record, which is one line unless a quoted cell spans several.
#[derive(Debug, Clone, Copy)]
pub(super) struct Record<'a> {
    /// The number of its first line.
    pub(super) line: usize,
    /// Its text as in the file, with one byte of line end.
    pub(super) raw: &'a [u8],
    /// The cells, each `gap` bytes after the end of the one before.
    cells: &'a [u8],
    ends: &'a [usize],
    gap: usize,
}

impl<'a> Record<'a> {
    /// The number of cells. A record with more than the limit counts as one past it.
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// A cell without its surrounding spaces; empty if there is no such cell.
    #[inline(always)]
    pub(super) fn cell(&self, index: usize) -> &'a [u8] {
        let Some(&end) = self.ends.get(index) else { return &[] };
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before] + self.gap);
        match &self.cells[start..end] {
            cell @ ([b'!'..=0xff] | [b'!'..=0xff, .., b'!'..=0xff]) => cell,
            cell => trimmed(cell),
        }
    }

    /// Whether it is only spaces and delimiters. A lone `""` is how pandas writes a missing value.
    #[inline(always)]
    pub(super) fn is_blank(&self) -> bool {
        !matches!(self.raw[0], b'-'..=b'9')
            && (0..self.len()).all(|index| self.cell(index).is_empty())
            && !(self.len() == 1 && self.raw[0] == b'"')
    }

    /// Whether it spans lines through a quote that closes in the middle of a cell, which is how a
    /// quote left open swallows rows.
    #[inline(always)]
    pub(super) fn has_stray_quote(&self, delimiter: u8) -> bool {
        let goes_on = |after: &[u8]| {
            after.first().is_some_and(|next| *next != delimiter && !next.is_ascii_whitespace())
        };
        self.gap == 0
            && self.ends.last().is_some_and(|end| line_ends(&self.cells[..*end]) > 0)
            && self.raw.split(|byte| *byte == b'"').step_by(2).skip(1).any(goes_on)
    }

    /// Whether it is a comment or a Markdown fence, in a table of `width` columns. A row may itself
    /// start with `#`, as `#N/A` and `#1` do.
    #[inline]
    pub(super) fn is_comment(&self, width: usize) -> bool {
        match self.raw {
            [b'#', ..] => self.len() != width || is_plain_comment(self.raw),
            _ => self.raw.starts_with(b"```"),
        }
    }
}

fn trimmed(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        // The parser takes a quote that follows a space as text.
        [b'"', inner @ .., b'"'] if cell[0] == b' ' => inner.trim_ascii(),
        text => text,
    }
}

fn is_plain_comment(line: &[u8]) -> bool {
    matches!(line, [b'#', b' ' | b'#' | b'\r' | b'\n', ..])
}

/// Splits a block into records, keeping the blank lines and the line numbers that the parser drops.
pub(super) struct Records<'a> {
    rest: &'a [u8],
    line: usize,
    delimiter: u8,
    block_len: usize,
    marks: Marks,
    /// Built at the first quote, which many files never reach.
    parser: Option<csv_core::Reader>,
    cells: Vec<u8>,
    ends: Vec<usize>,
}

impl<'a> Records<'a> {
    /// The records of `block`, which ends in a line end and starts at `line`.
    pub(super) fn new(block: &'a [u8], delimiter: u8, line: usize) -> Self {
        let (cells, ends) = (vec![0; 1024], vec![0; 64]);
        Self {
            rest: block,
            line,
            delimiter,
            block_len: block.len(),
            marks: Marks::new(block, delimiter),
            parser: None,
            cells,
            ends,
        }
    }

    /// What has not been read. After the last record, it is one whose quotes are still open.
    pub(super) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// The line at which [`rest`](Self::rest) starts.
    pub(super) fn line(&self) -> usize {
        self.line
    }

    #[inline(always)]
    pub(super) fn next(&mut self) -> Option<Record<'_>> {
        let (text, line) = (self.rest, self.line);
        // A line with no quotes needs no parser and no copy, which halves the time of a large file.
        if let Some((read, count)) = self.split() {
            let raw = self.take(read);
            return Some(Record { line, raw, cells: raw, ends: &self.ends[..count], gap: 1 });
        }
        let (read, written, count) = match is_plain_comment(text) {
            // A comment's quotes need not pair up, so the parser must not see them.
            true => (memchr::memchr2(b'\n', b'\r', text)? + 1, 0, 0),
            false => self.parse()?,
        };
        let raw = self.take(read);
        self.line += line_ends(&self.cells[..written]);
        Some(Record { line, raw, cells: &self.cells, ends: &self.ends[..count], gap: 0 })
    }

    /// Moves past a record of `length` bytes, and past the LF of a CRLF.
    #[inline(always)]
    fn take(&mut self, length: usize) -> &'a [u8] {
        let (raw, rest) = self.rest.split_at(length);
        self.rest = match (raw, rest) {
            ([.., b'\r'], [b'\n', after @ ..]) => after,
            _ => rest,
        };
        self.line += 1;
        raw
    }

    /// Finds the cells of a line that has no quotes, and gives its length and their number.
    #[inline(always)]
    fn split(&mut self) -> Option<(usize, usize)> {
        let start = self.block_len - self.rest.len();
        for (count, place) in self.marks.from(start).enumerate() {
            let end = place - start;
            *self.ends.get_mut(count)? = end;
            match *self.rest.get(end)? {
                b'"' => break,
                b'\n' | b'\r' => return Some((end + 1, (count + 1).min(limits::FILE_COLUMNS + 1))),
                _ => {}
            }
        }
        None
    }

    /// Parses any record, and gives the bytes read, the bytes written and the number of cells.
    fn parse(&mut self) -> Option<(usize, usize, usize)> {
        let (mut read, mut written, mut count) = (0, 0, 0);
        while read < self.rest.len() {
            let build = || ReaderBuilder::new().delimiter(self.delimiter).build();
            let parser = self.parser.get_or_insert_with(build);
            let (cells, ends) = (&mut self.cells[written..], &mut self.ends[count..]);
            let (result, more_read, more_written, more_cells) =
                parser.read_record(&self.rest[read..], cells, ends);
            (read, written, count) = (read + more_read, written + more_written, count + more_cells);
            match result {
                ReadRecordResult::Record => {
                    return Some((read, written, count.min(limits::FILE_COLUMNS + 1)));
                }
                ReadRecordResult::OutputFull => self.cells.resize(2 * self.cells.len(), 0),
                ReadRecordResult::OutputEndsFull if count > limits::FILE_COLUMNS + 1 => {
                    count = limits::FILE_COLUMNS + 1;
                }
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::InputEmpty | ReadRecordResult::End => break,
            }
        }
        None
    }
}

fn line_ends(text: &[u8]) -> usize {
    let is_first_of_pair = |place: usize| text[place..].starts_with(b"\r\n");
    memchr::memchr2_iter(b'\n', b'\r', text).filter(|place| !is_first_of_pair(*place)).count()
}
