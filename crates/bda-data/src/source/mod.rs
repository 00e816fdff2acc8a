//! Sources of cells and of typed values. Each format is known by its first bytes, and read by a library.

mod cells;
mod csv;
#[cfg(any(feature = "fasta", feature = "parquet", feature = "workbook"))]
mod decode;
#[cfg(feature = "fasta")]
mod fasta;
#[cfg(feature = "parquet")]
mod parquet;
mod text;
#[cfg(feature = "workbook")]
mod workbook;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::bufread::MultiGzDecoder;

pub(crate) use self::cells::{CellType, Cells, Record, Records, trimmed};
pub(crate) use self::csv::Delimiter;
use self::text::Text;
pub(crate) use self::text::{BLOCK_BYTES, Lines, line_too_long};
use crate::error::{Result, Warnings, Within, bail, ensure, foreign, usage};
use crate::{Columns, ReadOptions};

/// Where data come from. A path, a [`Frame`](crate::Frame) or other [`Columns`] converts into one.
#[derive(Clone)]
pub enum Source {
    /// A file, a folder of Parquet files, or `-` for standard input.
    Path(PathBuf),
    /// Columns in memory, with what messages call them.
    Columns(Arc<dyn Columns>, &'static str),
}

macro_rules! paths {
    ($($path:ty),*) => {$(
        impl From<$path> for Source {
            fn from(path: $path) -> Self {
                Self::Path(path.into())
            }
        }
    )*};
}
paths!(&str, &String, &Path, &PathBuf, PathBuf);

impl<C: Columns + 'static> From<C> for Source {
    fn from(columns: C) -> Self {
        Self::Columns(Arc::new(columns), "the data")
    }
}

/// An open source.
pub(crate) struct Input {
    /// What messages call it.
    pub(crate) name: String,
    pub(crate) format: Format,
    /// The number that messages give the first row of typed columns.
    pub(crate) first_row: usize,
    pub(crate) warnings: Warnings,
    /// Blocks that have been looked at and are yet to be handed out, and whether more may follow each.
    ahead: VecDeque<(Block, bool)>,
}

pub(crate) enum Format {
    Text(Text),
    /// The cells of a sheet, until they are handed out.
    #[cfg_attr(not(feature = "workbook"), expect(dead_code, reason = "it is not read"))]
    Sheet(Records),
    /// The columns, and their next row.
    Typed(Arc<dyn Columns>, usize),
    #[cfg(feature = "fasta")]
    Fasta(fasta::Fasta),
}

/// A part of a source. The work of finding its cells is left to whichever thread takes it.
pub(crate) enum Block {
    Lines(Lines),
    Records(Records),
    Typed(Arc<dyn Columns>, Range<usize>),
}

impl Default for Block {
    fn default() -> Self {
        Self::Lines(Lines::default())
    }
}

type Bytes = Box<dyn BufRead + Send>;

/// The first bytes of formats that are not read, and what to say of each.
const REFUSED: [(&[u8], &str); 8] = [
    (b"\xfd7zXZ\0", "it is compressed with xz: unpack it, or use gzip"),
    (b"\x28\xb5\x2f\xfd", "it is compressed with Zstandard: unpack it, or use gzip"),
    (b"BZh91AY", "it is compressed with bzip2: unpack it, or use gzip"),
    (b"ARROW1\0", "it is an Arrow or Feather file: save it as Parquet"),
    (b"\x89HDF\r\n", "it is an HDF5 file: save the table as Parquet or CSV"),
    (b"\x93NUMPY", "it is a NumPy array: save it as CSV, or pass it to bda in Python"),
    (b"SQLite format 3\0", "it is an SQLite database: save the table as CSV"),
    (b"PARE\x1c", "it is encrypted Parquet"),
];

impl Input {
    pub(crate) fn open(source: Source, options: &ReadOptions) -> Result<Self> {
        let (warnings, mut sheet) = (Warnings::default(), String::new());
        let (name, format, first_row) = match source {
            Source::Columns(columns, name) => (name.to_owned(), Format::Typed(columns, 0), 0),
            Source::Path(path) => {
                let name = name_of(&path);
                let format = Format::of(&path, options, &warnings, &mut sheet);
                (name.clone() + &sheet, format.within(|| format!("cannot read {name}"))?, 1)
            }
        };
        usage!(
            matches!(format, Format::Sheet(_)) || options.sheet.is_none(),
            "--sheet is for workbooks, and {name} is not one"
        );
        Ok(Self { name, format, first_row, warnings, ahead: VecDeque::new() })
    }

    /// A pipe of delimited text with these `bytes`.
    #[cfg(test)]
    pub(crate) fn of(bytes: impl Read + Send + 'static, options: &ReadOptions) -> Self {
        let (bytes, _) = unpacked(Box::new(BufReader::new(bytes))).unwrap();
        let format = Format::Text(Text::new(bytes, 0, options).unwrap());
        let (warnings, ahead) = Default::default();
        Self { name: "x.csv".to_owned(), format, first_row: 1, warnings, ahead }
    }

    /// Whether it is FASTA, whose rows are letters.
    pub(crate) fn is_fasta(&self) -> bool {
        !matches!(self.format, Format::Text(_) | Format::Sheet(_) | Format::Typed(..))
    }

    /// Whether its rows may be slow to arrive.
    pub(crate) fn is_pipe(&self) -> bool {
        matches!(&self.format, Format::Text(text) if text.size == 0)
    }

    /// What messages call the place of a row.
    pub(crate) fn unit(&self) -> &'static str {
        match self.format {
            Format::Text(_) => "line",
            _ if self.is_fasta() => "letter",
            _ => "row",
        }
    }

    /// Replaces `block` with the next, and says whether more may follow. Of text it waits for
    /// `least` bytes, or for one line end if that comes later.
    pub(crate) fn next(&mut self, block: &mut Block, least: usize) -> Result<bool> {
        let more;
        (*block, more) = match self.ahead.pop_front() {
            Some(next) => next,
            None => self.read(std::mem::take(block), least)?,
        };
        Ok(more)
    }

    /// Reads as far as the block that has so many `before` it, which is kept for [`next`](Self::next),
    /// and says whether more may follow. There must be one.
    pub(crate) fn peek(&mut self, before: usize) -> Result<bool> {
        while self.ahead.len() <= before {
            let next = self.read(Block::default(), BLOCK_BYTES)?;
            self.ahead.push_back(next);
        }
        Ok(self.ahead[before].1)
    }

    /// A block that [`peek`](Self::peek) has read.
    pub(crate) fn peeked(&self, before: usize) -> &Block {
        &self.ahead[before].0
    }

    fn read(&mut self, spare: Block, least: usize) -> Result<(Block, bool)> {
        let next = match &mut self.format {
            Format::Text(text) => {
                let mut lines =
                    if let Block::Lines(lines) = spare { lines } else { Lines::default() };
                text.read(&mut lines, least).map(|more| (Block::Lines(lines), more))
            }
            Format::Sheet(records) => Ok((Block::Records(std::mem::take(records)), false)),
            Format::Typed(columns, next) => {
                let start = std::mem::replace(next, columns.block_end(*next));
                Ok((Block::Typed(columns.clone(), start..*next), *next < columns.rows()))
            }
            #[cfg(feature = "fasta")]
            Format::Fasta(fasta) => fasta.read().map(|(rows, more)| (Block::Records(rows), more)),
        };
        next.within(|| format!("cannot read {}", self.name))
    }
}

impl Format {
    /// Opens `path`. If it has several sheets, `sheet` is given the words that name the one read.
    #[allow(unused_variables, clippy::ptr_arg, reason = "which are used depends on the features")]
    fn of(
        path: &Path,
        options: &ReadOptions,
        warnings: &Warnings,
        sheet: &mut String,
    ) -> Result<Self> {
        let lacking = |feature: &str| -> Result<Self> {
            bail!("it needs the feature `{feature}` of bda-data")
        };
        if path.is_dir() {
            #[cfg(feature = "parquet")]
            return Ok(Self::Typed(Arc::new(parquet::Parquet::folder(path)?), 0));
            #[cfg(not(feature = "parquet"))]
            return lacking("parquet");
        }
        let (bytes, size) = bytes_of(path)?;
        let (mut bytes, was_packed) = unpacked(bytes)?;
        match bytes.fill_buf().map_err(foreign)? {
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                #[cfg(feature = "workbook")]
                return workbook::read(whole(bytes)?, options, warnings, sheet).map(Self::Sheet);
                #[cfg(not(feature = "workbook"))]
                return lacking("workbook");
            }
            [b'P', b'A', b'R', b'1', next @ ..0x20, ..] if !next.is_ascii_whitespace() => {
                #[cfg(feature = "parquet")]
                return Ok(Self::Typed(
                    Arc::new(match size > 0 && !was_packed {
                        true => parquet::Parquet::file(path)?,
                        false => parquet::Parquet::in_memory(whole(bytes)?)?,
                    }),
                    0,
                ));
                #[cfg(not(feature = "parquet"))]
                return lacking("parquet");
            }
            start => {
                if let Some((_, cause)) = REFUSED.iter().find(|(mark, _)| start.starts_with(mark)) {
                    bail!("{cause}");
                }
            }
        }
        let mut text = Text::new(bytes, size, options)?;
        if text.is_fasta(path)? {
            #[cfg(feature = "fasta")]
            return Ok(Self::Fasta(fasta::Fasta::new(text.after_blank_lines()?)));
            #[cfg(not(feature = "fasta"))]
            return lacking("fasta");
        }
        Ok(Self::Text(text))
    }
}

fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

/// The bytes of a file or of standard input, and their number, which is 0 for a pipe.
fn bytes_of(path: &Path) -> Result<(Bytes, usize)> {
    if path == Path::new("-") {
        return Ok((Box::new(BufReader::new(io::stdin())), 0));
    }
    let file = File::open(path).map_err(foreign)?;
    let size = file.metadata().map_or(0, |metadata| metadata.len() as usize);
    Ok((Box::new(BufReader::new(file)), size))
}

/// `bytes` without any gzip around them, and whether there was any.
fn unpacked(mut bytes: Bytes) -> Result<(Bytes, bool)> {
    Ok(match bytes.fill_buf().map_err(foreign)? {
        [0x1f, 0x8b, ..] => (Box::new(BufReader::new(MultiGzDecoder::new(bytes))), true),
        _ => (bytes, false),
    })
}

/// All the `bytes` of a format that is not read from start to end.
#[cfg(any(feature = "parquet", feature = "workbook"))]
fn whole(bytes: Bytes) -> Result<Vec<u8>> {
    let (mut all, limit) = (Vec::new(), crate::limits::WHOLE_BYTES);
    bytes.take(limit + 1).read_to_end(&mut all).map_err(foreign)?;
    ensure!(all.len() as u64 <= limit, "it is larger than the limit of {} GiB", limit >> 30);
    Ok(all)
}

/// All the text of a file that is not a table, decoded as data are.
///
/// # Errors
/// If it cannot be read, is not text, or has more than `limit` bytes.
#[doc(hidden)]
pub fn read_whole(path: &Path, limit: usize) -> Result<String> {
    let (name, mut all) = (name_of(path), Vec::new());
    let mut read = || {
        let text = Text::new(unpacked(bytes_of(path)?.0)?.0, 0, &ReadOptions::default())?;
        text.reader.take(limit as u64 + 1).read_to_end(&mut all).map_err(foreign)
    };
    read().within(|| format!("cannot read {name}"))?;
    ensure!(all.len() <= limit, "{name} is larger than the limit of {} MiB", limit >> 20);
    String::from_utf8(all).map_err(foreign).within(|| format!("{name} is not UTF-8"))
}
