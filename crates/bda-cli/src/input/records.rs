//! The records in a block of lines.

use csv_core::{ReadRecordResult, ReaderBuilder};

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
    /// The cells, end to end.
    cells: &'a [u8],
    ends: &'a [usize],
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
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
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

    /// Whether the parser dropped more than the delimiters and the line end.
    #[inline(always)]
    fn has_quotes(&self) -> bool {
        self.raw.len() > self.cells.len() + self.len()
    }

    /// Whether it spans lines through a quote that closes in the middle of a cell, which is how a
    /// quote left open swallows rows.
    #[inline(always)]
    pub(super) fn has_stray_quote(&self, delimiter: u8) -> bool {
        let goes_on = |after: &[u8]| {
            after.first().is_some_and(|next| *next != delimiter && !next.is_ascii_whitespace())
        };
        self.has_quotes()
            && line_ends(self.cells) > 0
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
    parser: csv_core::Reader,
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
            parser: ReaderBuilder::new().delimiter(delimiter).build(),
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
        let (read, written, count) = match text {
            [b'\n' | b'\r', ..] => {
                self.ends[0] = 0;
                (1, 0, 1)
            }
            // A comment's quotes need not pair up, so the parser must not see them.
            _ if is_plain_comment(text) => (memchr::memchr2(b'\n', b'\r', text)? + 1, 0, 0),
            _ => self.parse()?,
        };
        let raw = self.take(read);
        let record = Record { line, raw, cells: &self.cells[..written], ends: &self.ends[..count] };
        if record.has_quotes() {
            self.line += line_ends(record.cells);
        }
        Some(record)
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

    /// Parses a record, and gives the bytes read, the bytes written and the number of cells.
    #[inline(always)]
    fn parse(&mut self) -> Option<(usize, usize, usize)> {
        let (mut read, mut written, mut count) = (0, 0, 0);
        while read < self.rest.len() {
            let (cells, ends) = (&mut self.cells[written..], &mut self.ends[count..]);
            let (result, more_read, more_written, more_cells) =
                self.parser.read_record(&self.rest[read..], cells, ends);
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
