//! From a file or a pipe to blocks of whole lines of UTF-8.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Bytes;
use crate::error::{Error, Result, ensure, foreign};
use crate::{ReadOptions, limits};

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
    pub(super) reader: Bytes,
    /// The start of a line whose end has not been read, and its number.
    partial: Lines,
    /// Whether the last block ended in CR, so that an LF now is the rest of that line end.
    after_return: bool,
}

impl Text {
    pub(super) fn new(bytes: Bytes, size: usize, options: &ReadOptions) -> Result<Self> {
        let find = |name: &String| {
            Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
                Error::Specification(
                    "--encoding must name an encoding, such as windows-1252, shift_jis or utf-16le"
                        .into(),
                )
            })
        };
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(options.encoding.as_ref().map(find).transpose()?);
        decoder.bom_override(true).utf8_passthru(true).strip_bom(true);
        // The decoder hands over the bytes that it looked at for a mark on their own.
        let mut decoded = BufReader::new(decoder.build(bytes));
        let mut start = decoded.fill_buf().map_err(foreign)?.to_vec();
        decoded.consume(start.len());
        if matches!(start.trim_ascii_start(), [] | [b'>', ..]) {
            let more = decoded.fill_buf().map_err(foreign)?;
            start.extend_from_slice(more);
            let read = more.len();
            decoded.consume(read);
        }
        let reader = Box::new(std::io::Cursor::new(start).chain(decoded));
        Ok(Self { size, reader, partial: Lines { bytes: vec![], line: 1 }, after_return: false })
    }

    /// Whether it starts with `>`, and then has a line of letters or a name that says so.
    pub(super) fn is_fasta(&mut self, path: &Path) -> Result<bool> {
        const EXTENSIONS: [&str; 7] = [".fa", ".fasta", ".fna", ".faa", ".ffn", ".fas", ".fsa"];
        let name = path.to_string_lossy().to_lowercase();
        let start = self.reader.fill_buf().map_err(foreign)?.trim_ascii_start();
        let second = start.split(|byte| *byte == b'\n').nth(1).unwrap_or_default().trim_ascii();
        let is_short_code = |letter: &u8| letter.is_ascii_uppercase() || b"acgtun".contains(letter);
        Ok(start.starts_with(b">")
            && (second.len() > 3 && second.iter().all(is_short_code)
                || second.len() > 20
                    && second
                        .iter()
                        .all(|each| each.is_ascii_alphabetic() || b"*-".contains(each))
                || EXTENSIONS.iter().any(|end| name.trim_end_matches(".gz").ends_with(end))))
    }

    #[cfg(feature = "fasta")]
    pub(super) fn after_blank_lines(mut self) -> Result<Box<dyn Read + Send>> {
        let start = self.reader.fill_buf().map_err(foreign)?;
        let blank = start.len() - start.trim_ascii_start().len();
        self.reader.consume(blank);
        Ok(self.reader)
    }

    /// Fills `lines` as [`Input::next`](super::Input::next) says.
    pub(super) fn read(&mut self, lines: &mut Lines, least: usize) -> Result<bool> {
        // The old bytes are written over, which spares clearing room for the new.
        let block = &mut lines.bytes;
        let (mut filled, mut whole, mut more) = (self.partial.bytes.len(), 0, true);
        block.resize(filled + BLOCK_BYTES, 0);
        block[..filled].copy_from_slice(&self.partial.bytes);
        while more && (filled < least || whole == 0) {
            ensure!(filled - whole <= limits::LINE_BYTES, "{}", line_too_long());
            block.resize(block.len().max(filled + BLOCK_BYTES / 2), 0);
            let count = self.reader.read(&mut block[filled..]).map_err(foreign)?;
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

pub(crate) fn line_too_long() -> String {
    format!("a line is longer than the limit of {} MiB", limits::LINE_BYTES >> 20)
}
