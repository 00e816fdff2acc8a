//! Sources of cells. Each format is read by a library, which the file's extension chooses.

mod csv;
mod fasta;
mod parquet;
mod text;
mod workbook;

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::{Arc, Once};

use anyhow::{Context, Result, anyhow, ensure};

pub(super) use self::csv::Delimiter;
use self::fasta::Fasta;
pub(super) use self::parquet::{Parquet, Values};
use self::text::Text;
pub(crate) use self::text::read_whole;
pub(super) use self::text::{BLOCK_BYTES, Lines, line_too_long};
use super::options::ReadOptions;
use crate::failure::usage;

const WORKBOOKS: [&str; 5] = ["xlsx", "xlsm", "xlsb", "xls", "ods"];
const FASTA: [&str; 7] = ["fa", "fasta", "fna", "faa", "ffn", "fas", "fsa"];

/// An open file.
pub(super) struct Source {
    /// What messages call it.
    pub(super) name: String,
    pub(super) format: Format,
}

pub(super) enum Format {
    Text(Text),
    /// The cells of a sheet, until they are handed out.
    Sheet(Records),
    /// The file, and its next row group.
    Parquet(Arc<Parquet>, usize),
    Fasta(Fasta),
}

/// A part of a file. The work of finding its cells is left to whichever thread takes it.
pub(super) enum Block {
    Lines(Lines),
    Records(Records),
    RowGroup(Arc<Parquet>, usize),
}

impl Default for Block {
    fn default() -> Self {
        Self::Lines(Lines::default())
    }
}

impl Source {
    /// Opens `path`, or standard input for `-`.
    pub(super) fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        let mut name = text::name_of(path);
        let lower = name.to_lowercase();
        let extension = lower.trim_end_matches(".gz").rsplit_once('.').unwrap_or_default().1;
        let is_workbook = WORKBOOKS.contains(&extension);
        ensure!(
            is_workbook || options.sheet.is_none(),
            usage(format!("--sheet is for workbooks, and {name} is not one"))
        );
        let format = match extension {
            _ if is_workbook => workbook::read(path, options, &mut name).map(Format::Sheet),
            "parquet" | "pq" => Parquet::open(path).map(|file| Format::Parquet(file.into(), 0)),
            _ => Text::open(path, options).map(|text| match text.is_like_fasta {
                false if !FASTA.contains(&extension) => Format::Text(text),
                _ => Format::Fasta(Fasta::new(text.into_reader())),
            }),
        };
        Ok(Self { format: format.with_context(|| format!("cannot read {name}"))?, name })
    }

    /// A file of delimited text with these `bytes`.
    #[cfg(test)]
    pub(super) fn of(bytes: impl std::io::Read + Send + 'static, options: &ReadOptions) -> Self {
        let format = Format::Text(Text::new(Box::new(bytes), options).unwrap());
        Self { name: "x.csv".to_owned(), format }
    }

    /// What messages call the place of a row.
    pub(super) fn unit(&self) -> &'static str {
        match self.format {
            Format::Text(_) => "line",
            Format::Sheet(_) | Format::Parquet(..) => "row",
            Format::Fasta(_) => "letter",
        }
    }

    /// Replaces `block` with the next, and says whether more may follow. Of text it waits for
    /// `least` bytes, or for one line end if that comes later.
    pub(super) fn next(&mut self, block: &mut Block, least: usize) -> Result<bool> {
        let mut lines = match std::mem::take(block) {
            Block::Lines(lines) => lines,
            _ => Lines::default(),
        };
        let next = match &mut self.format {
            Format::Text(text) => {
                text.read(&mut lines, least).map(|more| (Block::Lines(lines), more))
            }
            Format::Sheet(records) => Ok((Block::Records(std::mem::take(records)), false)),
            Format::Parquet(file, group) => {
                *group += 1;
                Ok((Block::RowGroup(file.clone(), *group - 1), *group < file.groups()))
            }
            Format::Fasta(fasta) => fasta.read().map(|(rows, more)| (Block::Records(rows), more)),
        };
        let (next, more) = next.with_context(|| format!("cannot read {}", self.name))?;
        *block = next;
        Ok(more)
    }
}

/// Byte strings, end to end. Both lists may have spare room after the last.
#[derive(Debug)]
pub(super) struct Cells {
    bytes: Vec<u8>,
    /// Where each cell starts, and then where the next would.
    bounds: Vec<usize>,
    len: usize,
}

impl Default for Cells {
    fn default() -> Self {
        Self { bytes: Vec::new(), bounds: vec![0], len: 0 }
    }
}

impl Cells {
    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.bounds[index]..self.bounds[index + 1]]
    }

    #[inline]
    fn push(&mut self, cell: &[u8]) {
        let start = self.bounds[self.len];
        self.reserve(cell.len(), 1);
        self.bytes[start..start + cell.len()].copy_from_slice(cell);
        self.len += 1;
        self.bounds[self.len] = start + cell.len();
    }

    /// Makes room for so many more bytes and cells.
    #[inline]
    fn reserve(&mut self, bytes: usize, cells: usize) {
        if self.bytes.len() < self.bounds[self.len] + bytes {
            self.bytes.resize(self.bounds[self.len] + bytes + (self.bytes.len() >> 3), 0);
        }
        if self.bounds.len() <= self.len + cells {
            self.bounds.resize(2 * (self.len + cells), 0);
        }
    }
}

/// Rows of cells as they stand in a file, with any titles, comments and blank lines.
#[derive(Debug, Default)]
pub(super) struct Records {
    pub(super) cells: Cells,
    pub(super) list: Vec<Record>,
}

/// One line, unless a quoted cell spans several.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Record {
    pub(super) line: usize,
    /// The index of its first cell, and the number of its cells.
    pub(super) first: usize,
    pub(super) len: usize,
    /// Whether its first cell is in quotes.
    pub(super) is_quoted: bool,
    /// Whether a quote that was left open has swallowed the next lines.
    pub(super) has_stray_quote: bool,
}

impl Records {
    /// The cells of one of the records, without the spaces around them.
    pub(super) fn cells_of(&self, record: &Record) -> impl Iterator<Item = &[u8]> + Clone {
        (record.first..record.first + record.len).map(|index| trimmed(self.cells.get(index)))
    }

    fn push(&mut self, line: usize, cells: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let first = self.cells.len;
        cells.into_iter().for_each(|cell| self.cells.push(cell.as_ref()));
        self.list.push(Record { line, first, len: self.cells.len - first, ..Record::default() });
    }
}

/// `cell` without the spaces around it, or any quotes just within those.
#[inline(always)]
pub(super) fn trimmed(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] if cell[0] != b'"' => inner.trim_ascii(),
        text => text,
    }
}

/// Calls a library that reads `what`. It may meet a damaged file with a panic, which is an error here.
fn decode<T>(what: &str, call: impl FnOnce() -> Result<T>) -> Result<T> {
    thread_local!(static IS_DECODING: Cell<bool> = const { Cell::new(false) });
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_DECODING.get() {
                usual(panic);
            }
        }));
    });
    IS_DECODING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    IS_DECODING.set(false);
    let result = result.unwrap_or_else(|_| Err(anyhow!("its parts do not fit together")));
    result.map_err(|cause| anyhow!("it is damaged, or is not {what} ({cause})"))
}
