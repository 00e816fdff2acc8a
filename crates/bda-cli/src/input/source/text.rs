//! From a file or a pipe to blocks of whole lines of UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::input::options::ReadOptions;
use crate::limits;

/// Large enough to be worth a thread's while, and small enough to stay in its cache.
/// It is no multiple of a page: some processors copy five times slower when each read lands a few
/// bytes further into a page than it starts.
pub(crate) const BLOCK_BYTES: usize = 130_001;

/// Whole lines, each with its line end.
#[derive(Debug, Default)]
pub(crate) struct Lines {
    pub(crate) bytes: Vec<u8>,
    /// The number of the first.
    pub(crate) line: usize,
}

/// The text of a file.
pub(crate) struct Text {
    /// Its size in bytes as it is stored, or 0 for a pipe.
    pub(crate) size: usize,
    /// Whether it starts with `>` and a line of letters.
    pub(super) is_like_fasta: bool,
    reader: Box<dyn Read + Send>,
    /// The start of a line whose end has not been read, and its number.
    partial: Lines,
    /// Whether the last block ended in CR, so that an LF now is the rest of that line end.
    after_return: bool,
}

pub(super) fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

impl Text {
    /// Opens `path`, or standard input for `-`.
    pub(super) fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        if path == Path::new("-") {
            return Self::new(Box::new(io::stdin()), options);
        }
        let file = File::open(path)?;
        let size = file.metadata().map_or(0, |metadata| metadata.len() as usize);
        Ok(Self { size, ..Self::new(Box::new(file), options)? })
    }

    pub(super) fn new(bytes: Box<dyn Read + Send>, options: &ReadOptions) -> Result<Self> {
        let mut bytes = BufReader::new(bytes);
        let start = bytes.fill_buf()?;
        let second = start.split(|byte| *byte == b'\n').nth(1).unwrap_or_default().trim_ascii();
        let is_like_fasta = start.starts_with(b">")
            && (second.len() > 3 && second.iter().all(u8::is_ascii_uppercase)
                || second.len() > 20 && second.iter().all(u8::is_ascii_alphabetic));
        let bytes: Box<dyn Read + Send> = match start {
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                bail!("it is a zip file or a workbook, whose name must end in .xlsx, .xls or .ods")
            }
            [b'P', b'A', b'R', b'1', 0x15, ..] => {
                bail!("it is Parquet, whose name must end in .parquet")
            }
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(bytes)),
            _ => Box::new(bytes),
        };
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(options.encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        let (reader, partial) = (Box::new(decoder.build(bytes)), Lines { bytes: vec![], line: 1 });
        Ok(Self { size: 0, is_like_fasta, reader, partial, after_return: false })
    }

    pub(super) fn into_reader(self) -> Box<dyn Read + Send> {
        self.reader
    }

    /// Fills `lines` as [`Source::next`](super::Source::next) says.
    pub(super) fn read(&mut self, lines: &mut Lines, least: usize) -> Result<bool> {
        // The old bytes are written over, which spares clearing room for the new.
        let block = &mut lines.bytes;
        let (mut filled, mut whole, mut more) = (self.partial.bytes.len(), 0, true);
        block.resize(filled + BLOCK_BYTES, 0);
        block[..filled].copy_from_slice(&self.partial.bytes);
        while more && (filled < least || whole == 0) {
            ensure!(filled - whole <= limits::LINE_BYTES, line_too_long());
            block.resize(block.len().max(filled + BLOCK_BYTES / 2), 0);
            let count = self.reader.read(&mut block[filled..])?;
            if let Some(last) = memchr::memrchr2(b'\n', b'\r', &block[filled..filled + count]) {
                whole = filled + last + 1;
            }
            (filled, more) = (filled + count, count > 0);
        }
        block.truncate(filled);
        if more {
            self.partial.bytes = block.split_off(whole);
        } else if whole < filled {
            block.push(b'\n');
        }
        let split_line_end = self.after_return && block.first() == Some(&b'\n');
        self.after_return = block.last() == Some(&b'\r');
        if split_line_end {
            block.remove(0);
        }
        lines.line = self.partial.line;
        self.partial.line += line_ends(block);
        Ok(more)
    }
}

/// The number of LFs, CRLFs and lone CRs.
pub(super) fn line_ends(text: &[u8]) -> usize {
    let returns = memchr::memchr_iter(b'\r', text);
    let lone_returns = returns.filter(|place| text.get(place + 1) != Some(&b'\n'));
    memchr::memchr_iter(b'\n', text).count() + lone_returns.count()
}

/// All the text of a file that is not a table, decoded as data are, up to `limit` bytes.
pub(crate) fn read_whole(path: &Path, limit: usize) -> Result<String> {
    let (name, mut bytes) = (name_of(path), Vec::new());
    Text::open(path, &ReadOptions::default())
        .and_then(|text| Ok(text.reader.take(limit as u64 + 1).read_to_end(&mut bytes)?))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() <= limit, "{name} is larger than the limit of {} MiB", limit >> 20);
    String::from_utf8(bytes).with_context(|| format!("{name} is not UTF-8"))
}

pub(crate) fn line_too_long() -> String {
    format!("a line is longer than the limit of {} MiB", limits::LINE_BYTES >> 20)
}
