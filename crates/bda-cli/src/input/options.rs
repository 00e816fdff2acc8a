//! The options that say how to read a file.

use bda_hmm::model::IndexColumns;
use clap::{Args, ValueEnum};
use encoding_rs::Encoding;

/// How to read DATA. Most are needed only when an error asks for them.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Reading data")]
pub(crate) struct ReadOptions {
    /// The column that labels the rows, and puts them in order [default: the model's]
    #[arg(long, global = true, value_name = "COL")]
    pub(super) time: Option<String>,

    /// The column whose rows of one value form one sequence [default: the model's]
    #[arg(long, global = true, value_name = "COL")]
    pub(super) sequence: Option<String>,

    /// One more spelling of a missing value, such as -9999; may repeat
    #[arg(long, global = true, value_name = "CODE", allow_hyphen_values = true)]
    pub(super) missing: Vec<String>,

    /// The sheet of a workbook, by name or number [default: the first]
    #[arg(long, global = true, value_name = "NAME")]
    pub(super) sheet: Option<String>,

    /// The order of day, month and year in --time [default: detected]
    #[arg(long, global = true, value_name = "ORDER")]
    pub(super) date_order: Option<DateOrder>,

    /// What a blank row inside a series is
    #[arg(long, global = true, value_name = "MEANING")]
    pub(super) blank_rows: Option<BlankRows>,

    /// The character between cells, or `tab` or `space` [default: detected]
    #[arg(long, global = true, value_name = "CHAR", value_parser = delimiter)]
    pub(super) delimiter: Option<u8>,

    /// The decimal mark [default: detected]
    #[arg(long, global = true, value_name = "MARK")]
    pub(super) decimal: Option<Decimal>,

    /// The line that names the columns, or 0 if none does [default: detected]
    #[arg(long, global = true, value_name = "N")]
    pub(super) header_line: Option<usize>,

    /// The encoding of a file with no byte-order mark, such as windows-1252 [default: utf-8]
    #[arg(long, global = true, value_name = "NAME", value_parser = encoding)]
    pub(super) encoding: Option<&'static Encoding>,

    /// A model's columns, which stand in for `--sequence` and `--time` where the data have them.
    #[arg(skip)]
    pub(super) remembered: IndexColumns,
}

impl ReadOptions {
    /// These options, for the data of a model that remembers `index`.
    pub(crate) fn remembering(&self, index: &IndexColumns) -> Self {
        Self { remembered: index.clone(), ..self.clone() }
    }

    /// These options, for a second file beside the data: one sequence, which need have no `--time`.
    pub(crate) fn beside_data(&self) -> Self {
        let remembered = IndexColumns { sequence: None, time: self.time.clone() };
        Self { remembered, sequence: None, time: None, sheet: None, ..self.clone() }
    }

    /// The columns that arrange a file that `has` some columns. An empty name asks for none.
    pub(super) fn index_columns(&self, has: impl Fn(&str) -> bool) -> IndexColumns {
        let choose = |given: &Option<String>, remembered: &Option<String>| {
            let remembered = remembered.clone().filter(|name| has(name));
            given.clone().or(remembered).filter(|name| !name.is_empty())
        };
        IndexColumns {
            sequence: choose(&self.sequence, &self.remembered.sequence),
            time: choose(&self.time, &self.remembered.time),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum BlankRows {
    Missing,
    Skip,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Decimal {
    Point,
    Comma,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum DateOrder {
    Ymd,
    Mdy,
    Dmy,
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        b"comma" => Ok(b','),
        b"semicolon" => Ok(b';'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("it must be one ASCII character, `tab` or `space`"),
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("it must name an encoding, such as windows-1252, shift_jis or utf-16le")
}
