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
pub(super) const BLOCK_BYTES: usize = 256 << 10;

/// The text of a data file.
pub(super) struct Text {
    /// What messages call the file.
    pub(super) name: String,
    source: BufReader<Box<dyn Read + Send>>,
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
        Self::new(path.display().to_string(), Box::new(file), options)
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
        // One read usually brings a full block and the broken line after it.
        let source = BufReader::with_capacity(BLOCK_BYTES + (16 << 10), Box::new(source) as _);
        Ok(Self { name, source, partial: Vec::new(), after_return: false, ended: false })
    }

    /// The next whole lines, waiting for no more than `least` bytes of them. The last line of the
    /// file is given a line end if it lacks one.
    pub(super) fn block(&mut self, least: usize) -> Result<Option<Vec<u8>>> {
        let mut block = std::mem::take(&mut self.partial);
        let mut whole = 0;
        while !self.ended && whole < least {
            let start = block.len();
            ensure!(start - whole <= limits::LINE_BYTES, "{}: {}", self.name, line_too_long());
            self.read_more(&mut block).with_context(|| format!("cannot read {}", self.name))?;
            if let Some(last) = memchr::memrchr2(b'\n', b'\r', &block[start..]) {
                whole = start + last + 1;
            }
        }
        if !self.ended {
            self.partial = block.split_off(whole);
        } else if whole < block.len() {
            block.push(b'\n');
        }
        let split_line_end = self.after_return && block.first() == Some(&b'\n');
        self.after_return = block.last() == Some(&b'\r');
        if split_line_end {
            block.remove(0);
        }
        Ok((!self.ended || !block.is_empty()).then_some(block))
    }

    /// Whether all of the text has been handed out.
    pub(super) fn has_ended(&self) -> bool {
        self.ended
    }

    fn read_more(&mut self, block: &mut Vec<u8>) -> io::Result<()> {
        let arrived = self.source.fill_buf()?;
        let count = arrived.len();
        block.extend_from_slice(arrived);
        self.source.consume(count);
        self.ended = count == 0;
        Ok(())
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
