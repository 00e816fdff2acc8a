//! From a file or a pipe to blocks of whole lines of UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::options::ReadOptions;
use crate::limits;

/// Large enough to be worth a thread's while, and small enough to stay in its cache.
/// It is no multiple of a page: some processors copy five times slower when each read lands a few
/// bytes further into a page than it starts.
pub(super) const BLOCK_BYTES: usize = 130_001;

/// The text of a data file.
pub(super) struct Text {
    /// What messages call the file.
    pub(super) name: String,
    /// Its size in bytes as it is stored, or 0 if that is not known.
    pub(super) size: usize,
    source: Box<dyn Read + Send>,
    /// The start of a line whose end has not been read.
    partial: Vec<u8>,
    /// Whether the last block ended in CR, so that an LF now is the rest of that line end.
    after_return: bool,
    ended: bool,
}

impl Text {
    /// Opens `path`, or standard input for `-`.
    pub(super) fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        if path == Path::new("-") {
            return Self::new("standard input".to_owned(), Box::new(io::stdin()), options);
        }
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let size = file.metadata().map_or(0, |metadata| metadata.len() as usize);
        Ok(Self { size, ..Self::new(path.display().to_string(), Box::new(file), options)? })
    }

    pub(super) fn new(
        name: String,
        bytes: Box<dyn Read + Send>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let mut bytes = BufReader::new(bytes);
        let start = bytes.fill_buf().with_context(|| format!("cannot read {name}"))?;
        ensure!(
            !start.starts_with(b"PK\x03\x04"),
            "{name} is a workbook or a zip file: save it as CSV"
        );
        let bytes: Box<dyn Read + Send> = match start {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(bytes)),
            _ => Box::new(bytes),
        };
        let source = DecodeReaderBytesBuilder::new()
            .encoding(options.encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes);
        let source = Box::new(source);
        Ok(Self { name, size: 0, source, partial: Vec::new(), after_return: false, ended: false })
    }

    /// Fills `block` with the next whole lines. It waits for `least` bytes, or for one line end if
    /// that comes later. The last line of the file is given a line end if it lacks one.
    pub(super) fn read_block(&mut self, block: &mut Vec<u8>, least: usize) -> Result<()> {
        // The old bytes are written over, which spares clearing room for the new.
        let (mut filled, mut whole) = (self.partial.len(), 0);
        block.resize(filled + BLOCK_BYTES, 0);
        block[..filled].copy_from_slice(&self.partial);
        while !self.ended && (filled < least || whole == 0) {
            block.resize(block.len().max(filled + BLOCK_BYTES / 2), 0);
            let count =
                self.read(&mut block[filled..], filled - whole).inspect_err(|_| block.clear())?;
            if let Some(last) = memchr::memrchr2(b'\n', b'\r', &block[filled..filled + count]) {
                whole = filled + last + 1;
            }
            filled += count;
        }
        block.truncate(filled);
        self.partial = if self.ended { Vec::new() } else { block.split_off(whole) };
        if whole < block.len() {
            block.push(b'\n');
        }
        let split_line_end = self.after_return && block.first() == Some(&b'\n');
        self.after_return = block.last() == Some(&b'\r');
        if split_line_end {
            block.remove(0);
        }
        Ok(())
    }

    /// Adds the next block to `text`, as [`read_block`](Self::read_block) finds it.
    pub(super) fn append_block(&mut self, text: &mut Vec<u8>, least: usize) -> Result<()> {
        let mut block = Vec::new();
        self.read_block(&mut block, least)?;
        text.extend_from_slice(&block);
        Ok(())
    }

    /// Whether all of the text has been handed out.
    pub(super) fn has_ended(&self) -> bool {
        self.ended
    }

    /// Reads on in a line that is already `line_bytes` long.
    fn read(&mut self, room: &mut [u8], line_bytes: usize) -> Result<usize> {
        ensure!(line_bytes <= limits::LINE_BYTES, "{}: {}", self.name, line_too_long());
        let count = self.source.read(room).with_context(|| format!("cannot read {}", self.name))?;
        self.ended = count == 0;
        Ok(count)
    }
}

/// All the text of a file that is not a table, decoded as data are, up to `limit` bytes.
pub(crate) fn read_whole(path: &Path, limit: usize) -> Result<String> {
    let Text { name, source, .. } = Text::open(path, &ReadOptions::default())?;
    let mut bytes = Vec::new();
    source
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() <= limit, "{name} is larger than the limit of {} MiB", limit >> 20);
    String::from_utf8(bytes).with_context(|| format!("{name} is not UTF-8"))
}

pub(super) fn line_too_long() -> String {
    format!("a line is longer than the limit of {} MiB", limits::LINE_BYTES >> 20)
}
