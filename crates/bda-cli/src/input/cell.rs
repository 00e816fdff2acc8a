//! What the text of one cell means.

use super::options::Decimal;

pub(super) const NOT_UTF8: &str = "is not UTF-8: give the file's --encoding, such as windows-1252";

/// Spellings of a missing value that no one would choose as a symbol.
pub(super) fn is_missing_symbol(text: &str) -> bool {
    const SPELLINGS: [&str; 12] =
        ["", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "#N/A", "<NA>", "NULL", "null", "\\N"];
    SPELLINGS.contains(&text)
}

/// Spellings of a missing value where a number is expected.
pub(super) fn is_missing_number(text: &str) -> bool {
    const SPELLINGS: [&str; 13] =
        ["na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", ".", "..", "-", "--", "?"];
    is_missing_symbol(text) || matches!(text, "–" | "—") || is_one_of(text, &SPELLINGS)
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

/// Whether `text` is what a spreadsheet puts in a failed cell, such as `#N/A` or `#DIV/0!`.
pub(super) fn is_spreadsheet_error(text: &[u8]) -> bool {
    text == b"#N/A" || matches!(text, [b'#', b'A'..=b'Z', .., b'!' | b'?'])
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
    plain_number(plain.as_bytes())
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
pub(super) enum Reading {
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
    pub(super) fn of(text: &str) -> Self {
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

pub(super) fn is_number(text: &str) -> bool {
    plain_number(text.as_bytes()).is_some() || Reading::of(text) != Reading::Text
}

/// How to read the numbers of one column.
#[derive(Debug, Clone, Copy)]
pub(super) struct NumberFormat {
    /// The decimal mark, if the user or the first rows have settled it.
    pub(super) decimal: Option<Decimal>,
    /// Otherwise, the mark that the delimiter makes likely.
    pub(super) likely: Option<Decimal>,
    /// Whether `1.234` is in doubt, although a point is usually the decimal mark.
    pub(super) doubts_point: bool,
    /// Whether `yes` and `no` stand for 1 and 0.
    pub(super) takes_truth: bool,
}

impl NumberFormat {
    /// The value of `cell`, which is NaN if it is missing, or else what is wrong with it.
    #[inline(always)]
    pub(super) fn parse(&self, cell: &[u8]) -> Result<f64, String> {
        let point_is_safe = self.decimal != Some(Decimal::Comma) && !self.doubts_point;
        match plain_number(cell) {
            Some(value) if point_is_safe || !cell.contains(&b'.') => Ok(value),
            _ => self.plain_with_comma(cell).map_or_else(|| self.parse_slowly(cell), Ok),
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
    fn parse_slowly(&self, cell: &[u8]) -> Result<f64, String> {
        const SETTLE: &str = "say which with --decimal point or --decimal comma";
        let text = String::from_utf8_lossy(cell);
        let text = text.trim();
        if is_missing_number(text) {
            return Ok(f64::NAN);
        }
        if let Some(value) = self.decimal.and_then(|decimal| number(text, decimal)) {
            return Ok(value);
        }
        match Reading::of(text) {
            Reading::Text => match truth(text).filter(|_| self.takes_truth) {
                Some(truth) => Ok(f64::from(truth)),
                None if text.parse::<f64>().is_ok() => Err("is not a finite number".to_owned()),
                None => Err("is not a number".to_owned()),
            },
            _ if self.decimal.is_some() => {
                Err(format!("has another decimal mark than the column: correct it, or {SETTLE}"))
            }
            Reading::Either(value) | Reading::Only(_, value) => Ok(value),
            Reading::Ambiguous { point, comma } => match self.likely {
                Some(Decimal::Point) => Ok(point),
                Some(Decimal::Comma) if text.contains(',') => Ok(comma),
                _ => Err(format!("may be {point} or {comma}: {SETTLE}")),
            },
        }
    }
}
