//! The options that say how to read data.

use serde::Deserialize;

use crate::error::{Result, usage};
use crate::{Spacing, TimeUnit};

/// How to read data. Most are needed only when an error asks for them.
#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Reading data"))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The column that labels the rows, and puts them in order [default: the model's]
    #[cfg_attr(feature = "clap", arg(long, global = true, value_name = "COL"))]
    pub time: Option<String>,

    /// The column whose rows of one value form one sequence [default: the model's]
    #[cfg_attr(feature = "clap", arg(long, global = true, value_name = "COL"))]
    pub sequence: Option<String>,

    /// Each row is a sequence, and these columns are its steps: they become the column `value`
    #[cfg_attr(feature = "clap", arg(long, global = true, value_name = "FIRST..LAST"))]
    pub wide: Option<String>,

    /// What a hole in evenly spaced times is [default: missing, or the model's]
    #[cfg_attr(feature = "clap", arg(long, global = true, value_name = "MEANING"))]
    pub gaps: Option<Gaps>,

    /// What durations count in, and dates in continuous time: seconds, minutes, hours, days, weeks, months or years
    /// [default: days, or the model's]
    #[cfg_attr(feature = "clap", arg(long, global = true, value_name = "UNIT"))]
    pub time_unit: Option<TimeUnit>,

    /// One more spelling of a missing value, such as -9999; may repeat
    #[cfg_attr(
        feature = "clap",
        arg(long, global = true, value_name = "CODE", allow_hyphen_values = true)
    )]
    pub missing: Vec<String>,

    /// The sheet of a workbook, by name or number [default: the first]
    #[cfg_attr(feature = "clap", arg(long, global = true, value_name = "NAME"))]
    pub sheet: Option<String>,

    /// The order of day, month and year in --time [default: detected]
    #[cfg_attr(feature = "clap", arg(long, global = true, value_name = "ORDER"))]
    pub date_order: Option<DateOrder>,

    /// What a blank row inside a series is
    #[cfg_attr(feature = "clap", arg(long, global = true, value_name = "MEANING"))]
    pub blank_rows: Option<BlankRows>,

    /// The character between cells, or `tab` or `space` [default: detected]
    #[cfg_attr(feature = "clap", arg(long, global = true, value_name = "CHAR", value_parser = delimiter))]
    pub delimiter: Option<u8>,

    /// The decimal mark [default: detected]
    #[cfg_attr(feature = "clap", arg(long, global = true, value_name = "MARK"))]
    pub decimal: Option<Decimal>,

    /// The line that names the columns, or 0 if none does [default: detected]
    #[cfg_attr(feature = "clap", arg(long, global = true, value_name = "N"))]
    pub header_line: Option<usize>,

    /// The encoding of a file with no byte-order mark, such as windows-1252 [default: utf-8]
    #[cfg_attr(feature = "clap", arg(long, global = true, value_name = "NAME"))]
    pub encoding: Option<String>,

    /// The number of rows in each sequence, in place of a column that names them.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub lengths: Option<Vec<usize>>,

    /// Whether the table stands beside the data, and need not be arranged as they are.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    pub(crate) is_beside_data: bool,

    /// The order of the parts of those data's dates, which settles a doubt about its own.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    pub(crate) usual_dates: Option<&'static str>,

    /// A model's columns, which stand in for `--sequence` and `--time` where the data have them.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    pub(crate) remembered: IndexColumns,
}

/// The columns that arranged the rows of a model's data.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct IndexColumns {
    /// The column whose rows of one value formed one sequence.
    pub sequence: Option<String>,
    /// The column that put the rows in order.
    pub time: Option<String>,
    /// How its times were counted.
    pub spacing: Spacing,
}

impl ReadOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// With this column of times. An empty name asks for none.
    #[must_use]
    pub fn time(self, column: &str) -> Self {
        Self { time: Some(column.into()), ..self }
    }

    /// With this column of sequences. An empty name asks for none.
    #[must_use]
    pub fn sequence(self, column: &str) -> Self {
        Self { sequence: Some(column.into()), ..self }
    }

    /// These options, for the data of a model that remembers `index`.
    #[must_use]
    #[doc(hidden)]
    pub fn remembering(&self, index: &IndexColumns) -> Self {
        Self { remembered: index.clone(), ..self.clone() }
    }

    /// These options, for a second table beside the data: it need have neither their sequences nor their times.
    pub(crate) fn beside_data(&self) -> Self {
        let remembered = IndexColumns {
            sequence: self.sequence.clone().or(self.remembered.sequence.clone()),
            time: self.time.clone().or(self.remembered.time.clone()),
            spacing: self.remembered.spacing.clone(),
        };
        Self {
            remembered,
            sequence: None,
            time: None,
            wide: None,
            sheet: None,
            lengths: None,
            is_beside_data: true,
            ..self.clone()
        }
    }

    /// The columns that arrange a file that `has` some columns. An empty name asks for none.
    pub(crate) fn index_columns(&self, has: impl Fn(&str) -> bool) -> IndexColumns {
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

    /// The seconds in the unit that durations count in.
    pub(crate) fn unit_of_durations(&self) -> f64 {
        self.time_unit.or(self.remembered.spacing.unit).unwrap_or(TimeUnit::Days).seconds()
    }

    /// How times are to be counted.
    pub(crate) fn spacing(&self) -> Result<Spacing> {
        let Spacing { step, skips_gaps, has_weekends, unit } = self.remembered.spacing;
        if let Some((known, asked)) = unit.zip(self.time_unit) {
            usage!(
                known == asked,
                "the model's rates are per {}, so it can take no other --time-unit",
                known.name()
            );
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

/// What a blank row inside a series is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum BlankRows {
    /// A step whose values are missing
    Missing,
    /// Nothing
    Skip,
}

/// A decimal mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Decimal {
    Point,
    Comma,
}

/// The order of the year, the month and the day in a date.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum DateOrder {
    Ymd,
    Mdy,
    Dmy,
}

/// What a hole in evenly spaced times is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Gaps {
    /// So many missing steps
    Missing,
    /// Nothing: each row is one step
    Skip,
}

#[cfg(feature = "clap")]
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
