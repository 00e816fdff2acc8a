//! The options that say how to read a file.

use bda_model::{IndexColumns, Spacing, TimeUnit};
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

    /// What a hole in evenly spaced times is [default: missing, or the model's]
    #[arg(long, global = true, value_name = "MEANING")]
    pub(super) gaps: Option<Gaps>,

    /// What dates count in, in continuous time: seconds, minutes, hours, days, weeks, months or years
    /// [default: days, or the model's]
    #[arg(long, global = true, value_name = "UNIT", value_parser = time_unit)]
    pub(super) time_unit: Option<TimeUnit>,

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
        let remembered = IndexColumns {
            sequence: None,
            time: self.time.clone().or(self.remembered.time.clone()),
            ..IndexColumns::default()
        };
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
            ..IndexColumns::default()
        }
    }

    /// How times are to be counted.
    pub(crate) fn spacing(&self) -> anyhow::Result<Spacing> {
        let Spacing { step, skips_gaps, has_weekends, unit } = self.remembered.spacing;
        if let Some((own, _)) = unit.zip(self.time_unit).filter(|(own, asked)| own != asked) {
            return Err(crate::failure::usage(format!(
                "the model's rates are per {}, so it can take no other --time-unit",
                own.name()
            )));
        }
        let is_same_column = self.time.is_none() || self.time == self.remembered.time;
        Ok(Spacing {
            step: step.filter(|_| is_same_column),
            skips_gaps: self.gaps.map_or(skips_gaps, |gaps| gaps == Gaps::Skip),
            has_weekends: has_weekends && is_same_column,
            unit: unit.or(self.time_unit),
        })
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Gaps {
    /// So many missing steps
    Missing,
    /// Nothing: each row is one step
    Skip,
}

fn time_unit(text: &str) -> Result<TimeUnit, &'static str> {
    let plural = format!("{}s", text.trim_end_matches('s'));
    serde_json::from_value(plural.into())
        .map_err(|_| "it must be seconds, minutes, hours, days, weeks, months or years")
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
