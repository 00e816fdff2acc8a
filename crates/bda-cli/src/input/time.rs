//! Times, as numbers that can be put in order.

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::tz::Offset;

use super::cell;
use super::options::Decimal;

/// One way of writing times. All the times of a column must be written in the same way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TimeFormat {
    Number(Decimal),
    /// ISO 8601 dates and times, months such as `2024-01`, and quarters such as `2024Q1`.
    Iso,
    /// A date in this `strftime` pattern, perhaps followed by a time of day.
    Pattern(&'static str),
}

/// The formats that are tried, in order.
pub(super) const FORMATS: [TimeFormat; 11] = [
    TimeFormat::Number(Decimal::Point),
    TimeFormat::Number(Decimal::Comma),
    TimeFormat::Iso,
    TimeFormat::Pattern("%m/%d/%Y"),
    TimeFormat::Pattern("%d/%m/%Y"),
    TimeFormat::Pattern("%Y/%m/%d"),
    TimeFormat::Pattern("%d.%m.%Y"),
    TimeFormat::Pattern("%d-%m-%Y"),
    TimeFormat::Pattern("%d %b %Y"),
    TimeFormat::Pattern("%d-%b-%Y"),
    TimeFormat::Pattern("%b %d, %Y"),
];

impl TimeFormat {
    /// A number that grows with the time that `text` spells.
    pub(super) fn key(self, text: &str) -> Option<f64> {
        match self {
            Self::Number(Decimal::Point) => cell::plain_number(text.as_bytes()),
            Self::Number(decimal) => cell::number(text, decimal),
            Self::Iso => iso(text),
            Self::Pattern(pattern) => {
                let (parts, used) = strtime::BrokenDownTime::parse_prefix(pattern, text).ok()?;
                let time = match text.get(used..)?.trim_start() {
                    "" => jiff::civil::Time::midnight(),
                    rest if rest.find(':') == Some(1) => format!("0{rest}").parse().ok()?,
                    rest => rest.parse().ok()?,
                };
                seconds(parts.to_date().ok()?.to_datetime(time))
            }
        }
    }
}

/// Whether `text` is a date in a format that is read.
pub(super) fn is_date(text: &str) -> bool {
    let mut dates = FORMATS.iter().filter(|format| !matches!(format, TimeFormat::Number(_)));
    text.contains(|each: char| each.is_ascii_digit())
        && dates.any(|format| format.key(text).is_some())
}

fn iso(text: &str) -> Option<f64> {
    const DATE_LENGTH: usize = "2024-01-31".len();
    if text.len() < DATE_LENGTH {
        return seconds(period(text)?.into());
    }
    if text.get(DATE_LENGTH..)?.contains(['Z', 'z', '+', '-']) {
        return Some(text.parse::<jiff::Timestamp>().ok()?.as_duration().as_secs_f64());
    }
    seconds(text.parse().ok()?)
}

/// The first day of a month or a quarter.
fn period(text: &str) -> Option<Date> {
    let (year, rest) = text.split_at_checked(4)?;
    let month = match rest.trim_start_matches(['-', ' ']).strip_prefix(['Q', 'q']) {
        Some(quarter) => quarter.parse::<i8>().ok()?.checked_mul(3)?.checked_sub(2)?,
        None => rest.strip_prefix(['-', 'M'])?.parse().ok()?,
    };
    Date::new(year.parse().ok()?, month, 1).ok()
}

fn seconds(time: DateTime) -> Option<f64> {
    Some(Offset::UTC.to_timestamp(time).ok()?.as_duration().as_secs_f64())
}
