//! The records in a block of lines.

use super::field::Field;
use super::split::{Cells, is_plain_comment};
use crate::limits;

/// The delimiter of a file with one column: a control character that text does not hold.
pub(super) const NO_DELIMITER: u8 = 0x1f;

/// One record, which is one line unless a quoted cell spans several.
#[derive(Debug, Clone, Copy)]
pub(super) struct Record<'a> {
    /// The number of its first line.
    pub(super) line: usize,
    block: &'a [u8],
    /// Where each of its cells starts, and those after.
    starts: &'a [u32],
    len: usize,
}

impl<'a> Record<'a> {
    /// The number of cells. A record with more than the limit counts as one past it.
    pub(super) fn len(&self) -> usize {
        self.len.min(limits::FILE_COLUMNS + 1)
    }

    /// The first byte, which is the line end if the line is empty.
    pub(super) fn first_byte(&self) -> u8 {
        self.block[self.starts[0] as usize]
    }

    /// Its text as in the file, with one byte of line end.
    pub(super) fn raw(&self) -> &'a [u8] {
        &self.block[self.starts[0] as usize..self.starts[self.len] as usize]
    }

    /// A cell; empty if there is no such cell.
    pub(super) fn field(&self, index: usize) -> Field<'a> {
        match self.starts[..=self.len].get(index..index + 2) {
            Some(&[start, next]) => Field::new(self.block, start, next),
            _ => Field::default(),
        }
    }

    /// Whether it is only spaces and delimiters. A lone `""` is how pandas writes a missing value.
    pub(super) fn is_blank(&self) -> bool {
        (0..self.len()).all(|index| self.field(index).trimmed().is_empty())
            && !(self.len() == 1 && self.first_byte() == b'"')
    }

    /// Whether it spans lines through a quote that closes in the middle of a cell, which is how a
    /// quote left open swallows rows.
    pub(super) fn has_stray_quote(&self, delimiter: u8) -> bool {
        let goes_on = |after: &[u8]| {
            after.first().is_some_and(|next| *next != delimiter && !next.is_ascii_whitespace())
        };
        line_ends(self.raw()) > 1
            && self.raw().split(|byte| *byte == b'"').step_by(2).skip(1).any(goes_on)
    }

    /// Whether it is a comment or a Markdown fence, in a table of `width` columns. A row may itself
    /// start with `#`, as `#N/A` and `#1` do.
    pub(super) fn is_comment(&self, width: usize) -> bool {
        match self.raw() {
            raw @ [b'#', ..] => self.len() != width || is_plain_comment(raw),
            raw => raw.starts_with(b"```"),
        }
    }
}

/// Records that are on consecutive lines and have one shape, so that a column is quick to walk.
#[derive(Debug, Clone, Copy)]
pub(super) struct Grid<'a> {
    pub(super) first_line: usize,
    pub(super) len: usize,
    block: &'a [u8],
    starts: &'a [u32],
    stride: usize,
}

impl<'a> Grid<'a> {
    /// The cell at `place` in each record.
    #[inline(always)]
    pub(super) fn column(self, place: usize) -> impl Iterator<Item = Field<'a>> {
        (0..self.len).map(move |row| self.field(row, place))
    }

    #[inline(always)]
    pub(super) fn field(self, row: usize, place: usize) -> Field<'a> {
        let cell = &self.starts[row * self.stride + place..][..2];
        Field::new(self.block, cell[0], cell[1])
    }
}

/// The records of a block, blank lines included.
pub(super) struct Records<'a> {
    block: &'a [u8],
    delimiter: u8,
    /// Those of the cells to come.
    starts: &'a [u32],
    span_lines: bool,
    line: usize,
}

impl<'a> Records<'a> {
    /// The records of `block`, which ends in a line end and starts at `line`. `cells` is room to
    /// work in.
    pub(super) fn new(block: &'a [u8], delimiter: u8, line: usize, cells: &'a mut Cells) -> Self {
        cells.find(block, delimiter);
        Self { block, delimiter, starts: &cells.starts, span_lines: cells.span_lines, line }
    }

    /// The place in the block, and the line, of what has not been read. After the last record, that
    /// is one whose quotes are still open.
    pub(super) fn position(&self) -> (usize, usize) {
        (self.starts[0] as usize, self.line)
    }

    /// The record that has just been read, with those next that have its shape and are wanted. A
    /// record is wanted if `leads` has its first byte after any quote, or else if it passes `test`.
    pub(super) fn grid_from(
        &mut self,
        first: Record<'a>,
        leads: &[bool; 256],
        test: &dyn Fn(Record) -> bool,
    ) -> Grid<'a> {
        let (block, stride) = (self.block, first.starts.len() - self.starts.len());
        let mut len = 1;
        let alike = if self.span_lines { 1 } else { self.count_alike(first, stride) };
        while len < alike {
            let starts = &first.starts[len * stride..];
            let start = starts[0] as usize;
            let lead = block[start + usize::from(block[start] == b'"')];
            if !leads[usize::from(lead)] && !test(Record { starts, ..first }) {
                break;
            }
            len += 1;
        }
        (self.starts, self.line) = (&first.starts[len * stride..], self.line + len - 1);
        Grid { first_line: first.line, len, block, starts: first.starts, stride }
    }

    /// How many records in a row, from `first`, have as many cells and the same line end.
    #[inline(never)]
    fn count_alike(&self, first: Record, stride: usize) -> usize {
        /// So few stay in the cache while each column is walked.
        const MOST_ROWS: usize = 256;
        let (block, nexts) = (self.block, &first.starts[1..]);
        let nexts = &nexts[..nexts.len().min(MOST_ROWS * stride)];
        let is_alike = |(above, next): &(&u32, &u32)| {
            block[**above as usize - 1] == block[**next as usize - 1]
        };
        let alike = 1 + nexts.iter().zip(&nexts[stride..]).take_while(is_alike).count() / stride;
        if first.raw().ends_with(b"\n") {
            return alike;
        }
        let ends = nexts[first.len - 1..].iter().step_by(stride).take(alike);
        ends.take_while(|end| is_crlf(block, **end) == (stride > first.len)).count()
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    fn next(&mut self) -> Option<Record<'a>> {
        let (block, starts) = (self.block, self.starts);
        let ends_line = |next: &u32| block[*next as usize - 1] != self.delimiter;
        let len = 1 + starts[1..].iter().position(ends_line)?;
        let record = Record { line: self.line, block, starts, len };
        // Between the two bytes of a CRLF there is an empty cell.
        self.starts = &starts[len + usize::from(is_crlf(block, starts[len]))..];
        self.line += if self.span_lines { line_ends(record.raw()) } else { 1 };
        Some(record)
    }
}

/// Whether the byte before `place` begins a CRLF.
#[inline(always)]
fn is_crlf(block: &[u8], place: u32) -> bool {
    block[place as usize - 1..].starts_with(b"\r\n")
}

fn line_ends(text: &[u8]) -> usize {
    let is_first_of_pair = |place: usize| text[place..].starts_with(b"\r\n");
    memchr::memchr2_iter(b'\n', b'\r', text).filter(|place| !is_first_of_pair(*place)).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// Repeats make the text longer than the parser's buffer.
        #[test]
        fn records_are_those_of_the_csv_crate(
            lines in r#"((|a|1\.5|5'1"|a"b"|"(a|,|\n|\r\n|""){0,3}"b?)(,|,|\n|\r|\r\n)){1,20}"#,
            open in r#"("(a|,|\n|""){0,3}\n)?"#,
            repeats in prop_oneof![9 => Just(1), 1 => 500..1_000_usize],
        ) {
            let whole = (lines + "\n").repeat(repeats).into_bytes();
            let block = [&whole, open.as_bytes()].concat();
            let mut builder = csv::ReaderBuilder::new();
            let reader = builder.has_headers(false).flexible(true).from_reader(&whole[..]);
            let expected = reader.into_byte_records().map(|record| {
                record.unwrap().iter().map(|cell| cell.trim_ascii().to_vec()).collect::<Vec<_>>()
            });
            let mut cells = Cells::default();
            let mut records = Records::new(&block, b',', 0, &mut cells);
            let found = records.by_ref().filter(|record| record.raw().len() > 1).map(|record| {
                (0..record.len()).map(|index| record.field(index).text().to_vec()).collect::<Vec<_>>()
            });
            prop_assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
            prop_assert_eq!(records.position(), (whole.len(), line_ends(&whole)));
        }
    }
}
