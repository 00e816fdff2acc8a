//! FASTA, as a table with a row for each letter: the name of its record, and the letter.

use std::io::Read;

use crate::error::Result;
use foldhash::HashSet;
use needletail::parser::{FastaReader, FastxReader};

use super::Records;
use super::decode::{Decoded, decode};

const BLOCK_LETTERS: usize = 1 << 15;

pub(crate) struct Fasta {
    reader: FastaReader<Box<dyn Read + Send>>,
    names: HashSet<String>,
    /// The current record's name, and its letters that are yet to be handed out.
    name: String,
    letters: std::vec::IntoIter<u8>,
    count: usize,
}

impl Fasta {
    pub(super) fn new(text: Box<dyn Read + Send>) -> Self {
        let (names, name, letters) = Default::default();
        Self { reader: FastaReader::new(text), names, name, letters, count: 0 }
    }

    /// The next rows, and whether more may follow. Lower case only marks a letter, so it is dropped.
    pub(super) fn read(&mut self) -> Result<(Records, bool)> {
        let mut rows = Records::default();
        while rows.list.len() < BLOCK_LETTERS {
            if let Some(letter) = self.letters.find(|letter| !letter.is_ascii_whitespace()) {
                self.count += 1;
                rows.push(self.count, [self.name.as_bytes(), &[letter.to_ascii_uppercase()]]);
            } else if !decode("FASTA", || self.next_record())? {
                return Ok((rows, false));
            }
        }
        Ok((rows, true))
    }

    /// A record is named by its first word, and also by its number if an earlier one has that word.
    fn next_record(&mut self) -> Decoded<bool> {
        let Some(record) = self.reader.next().transpose()? else { return Ok(false) };
        let title = String::from_utf8_lossy(record.id());
        self.name = title.split_whitespace().next().unwrap_or("record").to_owned();
        if self.names.contains(&self.name) {
            self.name = format!("{} ({})", self.name, self.names.len() + 1);
        }
        self.names.insert(self.name.clone());
        self.letters = record.raw_seq().to_vec().into_iter();
        Ok(true)
    }
}
