//! Delimited text, split by `csv-core`.

use csv_core::{ReadRecordResult, ReaderBuilder};
use memchr::{memchr, memchr2};

use super::text::{Lines, line_ends};
use super::{Record, Records};
use crate::limits;

/// What separates the cells of a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delimiter {
    Byte(u8),
    /// Any run of spaces and tabs, as between columns that are lined up.
    Spaces,
    /// Nothing: there is one column.
    None,
}

impl Records {
    /// Replaces the records with those of `lines`, up to `most` that are not blank. A blank line, and a comment that starts
    /// with `# `, are records of one cell. Returns the lines that are left, which short of `most`
    /// are those of a record whose quotes are still open.
    pub(crate) fn split(&mut self, lines: &Lines, delimiter: Delimiter, most: usize) -> Lines {
        let byte = match delimiter {
            Delimiter::Byte(byte) => byte,
            Delimiter::Spaces => b' ',
            // UTF-8 has no such byte.
            Delimiter::None => 0xff,
        };
        let spaced: Vec<_>;
        let mut rest = &lines.bytes[..];
        if delimiter == Delimiter::Spaces {
            spaced = rest.iter().map(|byte| if *byte == b'\t' { b' ' } else { *byte }).collect();
            rest = &spaced;
        }
        let mut parser = ReaderBuilder::new().delimiter(byte).build();
        let (mut line, has_quotes) = (lines.line, memchr(b'"', rest).is_some());
        let mut blanks = 0;
        self.list.clear();
        self.cells.len = 0;
        self.cells.reserve(rest.len() + 1, 1);
        while !rest.is_empty() && self.list.len() - blanks < most {
            let used = if let [b'\r' | b'\n', ..] | [b'#', b' ', ..] = rest {
                let end = memchr2(b'\r', b'\n', rest).expect("each line has its end");
                self.push(line, [&rest[..end]]);
                end + 1
            } else {
                let first = self.cells.len;
                let Some(used) = self.parse(&mut parser, rest, delimiter) else { break };
                let (raw, len) = (&rest[..used - 1], self.cells.len - first);
                let spans_lines = has_quotes && memchr2(b'\r', b'\n', raw).is_some();
                let has_stray_quote = spans_lines && closes_within_a_cell(raw, byte);
                let is_quoted = rest[0] == b'"';
                self.list.push(Record { line, first, len, is_quoted, has_stray_quote });
                line += if spans_lines { line_ends(raw) } else { 0 };
                used
            };
            rest = &rest[used + usize::from(rest[used - 1..].starts_with(b"\r\n"))..];
            line += 1;
            if most < usize::MAX {
                blanks += usize::from(self.list.last().is_some_and(|last| self.is_blank(last)));
            }
        }
        Lines { bytes: rest.to_vec(), line }
    }

    /// Adds the cells of the record that `text` starts with, and gives its length if it is whole.
    /// Cells beyond one past the limit on columns are dropped.
    #[inline(always)]
    fn parse(
        &mut self,
        parser: &mut csv_core::Reader,
        text: &[u8],
        delimiter: Delimiter,
    ) -> Option<usize> {
        let cells = &mut self.cells;
        let (first, start) = (cells.len, cells.bounds[cells.len]);
        let (mut used, mut written) = (0, start);
        loop {
            let (bytes, ends) = (&mut cells.bytes[written..], &mut cells.bounds[cells.len + 1..]);
            let (result, read, wrote, ended) = parser.read_record(&text[used..], bytes, ends);
            (used, written) = (used + read, written + wrote);
            for index in cells.len + 1..=cells.len + ended {
                let end = start + cells.bounds[index];
                if delimiter != Delimiter::Spaces || end > cells.bounds[cells.len] {
                    cells.len += 1;
                    cells.bounds[cells.len] = end;
                }
            }
            cells.len = cells.len.min(first + limits::FILE_COLUMNS + 1);
            match result {
                ReadRecordResult::Record => return Some(used),
                ReadRecordResult::OutputEndsFull => cells.reserve(0, 64),
                _ => return None,
            }
        }
    }
}

/// Whether text follows a closing quote in `record`, as when a quote left open meets the next.
fn closes_within_a_cell(record: &[u8], delimiter: u8) -> bool {
    let mut after_quotes = record.split(|byte| *byte == b'"').step_by(2).skip(1);
    after_quotes.any(|after| {
        after.first().is_some_and(|next| *next != delimiter && !next.is_ascii_whitespace())
    })
}
