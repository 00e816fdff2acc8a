//! What the text of one cell means: a number, a truth, or that the value is missing.

use crate::options::{Decimal, ReadOptions};
use crate::source::{Delimiter, trimmed};
use crate::time::duration;

/// What a column holds, which decides the text that is a missing value in it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Among {
    Names,
    Symbols,
    Numbers,
}

/// Whether `text` is a usual spelling of a missing value.
pub(crate) fn is_missing(text: &str, among: Among) -> bool {
    const NO_SYMBOLS: [&str; 11] =
        ["NA", "N/A", "n/a", "NaN", "nan", "NAN", "#N/A", "<NA>", "NULL", "null", "\\N"];
    const NO_NUMBERS: [&str; 15] = [
        "na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", ".", "..", "-", "--", "?",
        "–", "—",
    ];
    text.is_empty()
        || among >= Among::Symbols && NO_SYMBOLS.contains(&text)
        || among == Among::Numbers && is_one_of(text, &NO_NUMBERS)
}

/// Whether a `cell` among names or symbols is missing.
#[inline]
pub(crate) fn is_missing_cell(cell: &[u8], among: Among) -> bool {
    let cell = trimmed(cell);
    cell.len() <= 4 && str::from_utf8(cell).is_ok_and(|text| is_missing(text, among))
}

/// The further spellings of `--missing`.
#[derive(Debug)]
pub(crate) struct Codes {
    texts: Vec<String>,
    /// Those that are numbers, also as single precision stores them.
    pub(crate) numbers: Vec<f64>,
}

impl Codes {
    pub(crate) fn new(texts: &[String]) -> Self {
        let read =
            |text: &String| number(text, Decimal::Point).or(number(text.trim(), Decimal::Comma));
        let numbers = texts.iter().filter_map(read).flat_map(|code| [code, f64::from(code as f32)]);
        Self { texts: texts.to_vec(), numbers: numbers.collect() }
    }

    pub(crate) fn has(&self, text: &str) -> bool {
        self.texts.iter().any(|code| code == text)
            || !self.numbers.is_empty()
                && plain_number(text.as_bytes()).is_some_and(|value| self.numbers.contains(&value))
    }
}

/// The text of a symbol or a label. Bytes that are not in the file's encoding would merge symbols.
pub(crate) fn decoded(cell: &[u8]) -> Result<&str, String> {
    let text =
        str::from_utf8(cell).ok().filter(|text| text.is_ascii() || !text.contains('\u{fffd}'));
    let fault = || "has bytes that are no text: give the file's --encoding, such as windows-1252";
    text.ok_or_else(|| fault().to_owned())
}

/// The words for true and for false.
const TRUTHS: [[&str; 2]; 6] = [
    ["true", "false"],
    ["yes", "no"],
    ["t", "f"],
    ["y", "n"],
    ["on", "off"],
    ["success", "failure"],
];

/// The pair of words for true and false that `text` is one of.
pub(super) fn truth_pair(text: &str) -> Option<[&'static str; 2]> {
    TRUTHS.into_iter().find(|pair| is_one_of(text, pair))
}

/// The truth that a word such as `yes` or `FALSE` spells.
pub(super) fn truth(text: &str) -> Option<bool> {
    truth_pair(text).map(|[word, _]| text.eq_ignore_ascii_case(word))
}

/// Whether `cell` starts with `#`, and is not what a spreadsheet puts in a failed cell.
pub(super) fn is_hashed(cell: &[u8]) -> bool {
    cell.starts_with(b"#") && cell != b"#N/A" && !matches!(cell, [_, b'A'..=b'Z', .., b'!' | b'?'])
}

/// Whether a line that starts with `cell` is a comment or a Markdown fence. One that `is_full`, with
/// a cell for each column, may be a row that starts with `#1`.
pub(super) fn is_comment(cell: &[u8], is_full: bool) -> bool {
    cell.starts_with(b"# ") || cell.starts_with(b"```") || !is_full && is_hashed(cell)
}

/// Whether the first cell of a row marks it as the sum of the others.
pub(super) fn is_total(cell: &[u8]) -> bool {
    let words = ["total", "totals", "total:", "grand total", "sum"];
    cell.first().is_some_and(u8::is_ascii_alphabetic)
        && words.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

fn is_one_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// A finite number as a program writes it.
#[inline(always)]
pub(super) fn plain_number(cell: &[u8]) -> Option<f64> {
    fast_float2::parse(cell).ok().filter(|value: &f64| value.is_finite())
}

/// A finite number as a person or a spreadsheet writes it, with this decimal mark.
pub(super) fn number(text: &str, decimal: Decimal) -> Option<f64> {
    plain_number(plain_spelling(text, decimal)?.as_bytes())
}

/// `text` with a decimal point, an ASCII sign and no groups of digits, if those are in their places.
pub(crate) fn plain_spelling(text: &str, decimal: Decimal) -> Option<String> {
    const LONGEST: usize = 400;
    let (mark, other_mark) = match decimal {
        Decimal::Point => ('.', ','),
        Decimal::Comma => (',', '.'),
    };
    let (sign, text) = match text.strip_prefix(['-', '−']) {
        Some(rest) => ("-", rest),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    if text.len() > LONGEST || text.starts_with(['-', '+']) || fraction.contains(other_mark) {
        return None;
    }
    let is_separator =
        |each: char| each == other_mark || " '’\u{a0}\u{202f}\u{2009}".contains(each);
    if whole.contains(is_separator) && !is_grouped(&whole.split(is_separator).collect::<Vec<_>>()) {
        return None;
    }
    let mut plain = String::with_capacity(text.len() + 1);
    plain.push_str(sign);
    plain.extend(whole.chars().filter(|each| !is_separator(*each)));
    if text.len() > whole.len() {
        plain.extend([".", fraction]);
    }
    Some(plain)
}

/// Whether `groups` are the digits of a whole number, in thousands or in Indian lakhs.
fn is_grouped(groups: &[&str]) -> bool {
    let [first, middle @ .., last] = groups else { return false };
    groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && [3, 2].iter().any(|size| middle.iter().all(|group| group.len() == *size))
}

/// How a cell reads under each decimal mark.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Reading {
    /// It is a number under neither.
    Text,
    /// It is the same number under both.
    Either(f64),
    /// It is a number under just this one.
    Only(Decimal, f64),
    /// It is one number with a decimal point and another with a decimal comma, as `1,234` is.
    Ambiguous { point: f64, comma: f64 },
}

impl Reading {
    fn of(text: &str) -> Self {
        // Only a point that has three digits after it can be grouping thousands.
        if let Some(value) = plain_number(text.as_bytes())
            && text.split_once('.').is_some_and(|(_, rest)| rest.len() != 3)
        {
            return Self::Only(Decimal::Point, value);
        }
        match (number(text, Decimal::Point), number(text, Decimal::Comma)) {
            (None, None) => Self::Text,
            (Some(value), None) => Self::Only(Decimal::Point, value),
            (None, Some(value)) => Self::Only(Decimal::Comma, value),
            (Some(point), Some(comma)) if point == comma => Self::Either(point),
            (Some(point), Some(comma)) => Self::Ambiguous { point, comma },
        }
    }
}

pub(crate) fn is_number(text: &str) -> bool {
    plain_number(text.as_bytes()).is_some() || Reading::of(text) != Reading::Text
}

/// The decimal mark that most of `cells` call for, if any does.
fn decimal_of<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Decimal> {
    let (mut points, mut commas) = (0, 0);
    for text in cells.filter(|text| text.contains(['.', ','])) {
        match Reading::of(text) {
            Reading::Only(Decimal::Point, _) => points += 1,
            Reading::Only(Decimal::Comma, _) => commas += 1,
            _ => {}
        }
    }
    (points + commas > 0).then_some(if commas > points { Decimal::Comma } else { Decimal::Point })
}

/// How to read the numbers of one column, which has one decimal mark.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct NumberFormat {
    /// The mark, once the user, the first rows or a later cell has settled it.
    pub(crate) decimal: Option<Decimal>,
    /// Until then, the mark that `1.234` is taken to show, and that `1,234` is. `None` is a doubt.
    presumed: [Option<Decimal>; 2],
    /// Whether `yes` and `no` stand for 1 and 0.
    takes_truth: bool,
    /// The seconds in the unit that a duration counts in.
    pub(crate) unit: f64,
}

impl NumberFormat {
    /// Judges by the column's first `values`, and failing those by the `other` cells beside them.
    pub(crate) fn new<'a>(
        values: impl Iterator<Item = &'a str> + Clone,
        other: impl Iterator<Item = &'a str>,
        delimiter: Option<Delimiter>,
        options: &ReadOptions,
    ) -> Self {
        let is_ambiguous = |text: &str| matches!(Reading::of(text), Reading::Ambiguous { .. });
        let from_others = || values.clone().any(is_ambiguous).then(|| decimal_of(other)).flatten();
        let decimal = options.decimal.or_else(|| decimal_of(values.clone())).or_else(from_others);
        // Like semicolons, `963` beside `1.120` suggests that the point groups thousands.
        let has_hundreds =
            values.clone().any(|text| text.len() == 3 && text.parse::<u16>().is_ok());
        let presumed = match delimiter {
            Some(Delimiter::Byte(b',')) => [Some(Decimal::Point); 2],
            Some(Delimiter::Byte(b';')) => [None, Some(Decimal::Comma)],
            Some(_) if has_hundreds && values.clone().any(is_ambiguous) => [None; 2],
            _ => [Some(Decimal::Point), None],
        };
        let is_outcome = |text: &&str| truth(text).is_some() || matches!(*text, "0" | "1");
        let takes_truth = 2 * values.clone().filter(is_outcome).count() >= values.count();
        Self { decimal, presumed, takes_truth, unit: options.unit_of_durations() }
    }

    /// The value of `cell`, which is NaN if it is missing, or else what is wrong with it.
    #[inline(always)]
    pub(crate) fn parse(&mut self, cell: &[u8], codes: &Codes) -> Result<f64, String> {
        if let [digit @ b'0'..=b'9'] = cell {
            return Ok(f64::from(digit - b'0'));
        }
        let cell = trimmed(cell);
        match plain_number(cell) {
            Some(value) if self.decimal == Some(Decimal::Point) || !cell.contains(&b'.') => {
                Ok(value)
            }
            _ => self.plain_with_comma(cell).map_or_else(|| self.parse_slowly(cell, codes), Ok),
        }
    }

    /// A number with a decimal comma and nothing else unusual.
    fn plain_with_comma(&self, cell: &[u8]) -> Option<f64> {
        let mut buffer = [0; 32];
        let copy = buffer.get_mut(..cell.len()).filter(|_| self.decimal == Some(Decimal::Comma))?;
        copy.copy_from_slice(cell);
        copy[cell.iter().position(|byte| *byte == b',')?] = b'.';
        plain_number(copy)
    }

    #[inline(never)]
    fn parse_slowly(&mut self, cell: &[u8], codes: &Codes) -> Result<f64, String> {
        const SETTLE: &str = "say which with --decimal point or --decimal comma";
        let text = String::from_utf8_lossy(cell);
        let text = text.trim();
        if is_missing(text, Among::Numbers) || codes.has(text) {
            return Ok(f64::NAN);
        }
        if let Some(value) = self.decimal.and_then(|decimal| number(text, decimal)) {
            return Ok(value);
        }
        match Reading::of(text) {
            Reading::Text => match truth(text).filter(|_| self.takes_truth) {
                Some(truth) => Ok(f64::from(truth)),
                None if text.parse::<f64>().is_ok() => Err("is not a finite number".to_owned()),
                None => duration(text)
                    .map(|length| length.as_secs_f64() / self.unit)
                    .ok_or_else(|| "is not a number".to_owned()),
            },
            _ if self.decimal.is_some() => {
                Err(format!("has another decimal mark than the column: correct it, or {SETTLE}"))
            }
            Reading::Either(value) => Ok(value),
            Reading::Only(decimal, value) => {
                self.decimal = Some(decimal);
                Ok(value)
            }
            Reading::Ambiguous { point, comma } => {
                self.decimal = self.presumed[usize::from(text.contains(','))];
                let value = self.decimal.and_then(|decimal| number(text, decimal));
                value.ok_or_else(|| format!("may be {point} or {comma}: {SETTLE}"))
            }
        }
    }
}
