//! The ways in which text spells times.

use jiff::{SignedDuration, Span, SpanRelativeTo};

use super::scanner::{Scanner, without_point_zero};
use super::{DECIMALS, TICKS, TICKS_PER_NANOSECOND, Time};
use crate::layout::{is_number, plain_spelling};
use crate::options::{DateOrder, Decimal};

/// The first years of the centuries within which programs and people read a year of two digits.
const CENTURIES: [i16; 6] = [1950, 1969, 1940, 1930, 1926, 1900];

/// One way of writing times. All the times of a column must be written in the same way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TimeFormat {
    Number(Decimal),
    /// A date, perhaps with a time of day and a zone.
    Date {
        /// Its parts in order: `y`, `m`, `d`, `q` for a quarter or `w` for an ISO week. Any marks may separate them.
        /// `M` is a month as two decimals of a number, so that October is `.1`.
        parts: &'static str,
        /// The first year that two digits can stand for.
        century: i16,
    },
    Duration,
    TimeOfDay,
}

/// Whether a reading is far-fetched, whether it is a number, and its longest step over its shortest.
pub(crate) type Rank = (bool, bool, u64);

impl TimeFormat {
    pub(crate) const ISO: Self = Self::Date { parts: "ymd", century: CENTURIES[0] };

    /// The formats that read most of the `labels`, the more usual first.
    pub(crate) fn candidates(labels: &[&str], order: Option<DateOrder>) -> Vec<Self> {
        let is_dotted = labels
            .first()
            .is_some_and(|label| label.split(' ').next().is_some_and(|date| date.contains('.')));
        let full: &[_] = match order {
            Some(DateOrder::Ymd) => &["ymd"],
            Some(DateOrder::Mdy) => &["mdy"],
            Some(DateOrder::Dmy) => &["dmy"],
            None if is_dotted => &["dmy", "mdy", "ymd"],
            None => &["mdy", "dmy", "ymd"],
        };
        let reads_most = |format: &Self| {
            2 * labels.iter().filter(|label| format.read(label).is_some()).count() > labels.len()
        };
        let mut formats = Vec::new();
        for &parts in full.iter().chain(&["ym", "yM", "my", "yq", "qy", "yw", "y", "md", "dm"]) {
            let format = |century| Self::Date { parts, century };
            let read = |century| labels.iter().find_map(|label| format(century).read(label));
            let centuries = if read(1900) == read(2000) { 1 } else { CENTURIES.len() };
            formats.extend(CENTURIES[..centuries].iter().copied().map(format).filter(reads_most));
        }
        let numbers = [Decimal::Point, Decimal::Comma].map(Self::Number);
        formats
            .extend(numbers.into_iter().chain([Self::Duration, Self::TimeOfDay]).find(reads_most));
        formats.sort_by_key(|format| format.is_far_fetched(labels[0]));
        formats
    }

    /// Of two formats that read times such as `label` as running the same way, the likelier has the
    /// lower rank: it is the more usual, and then its `steps` from row to row are the more even.
    pub(crate) fn rank(self, label: &str, steps: impl Iterator<Item = f64>) -> Rank {
        let steps = steps.filter(|step| *step > 0.0);
        let (longest, least) = steps
            .fold((0.0, f64::MAX), |(longest, least), step| (step.max(longest), step.min(least)));
        (
            self.is_far_fetched(label),
            matches!(self, Self::Number(_)),
            (longest / least).round() as u64,
        )
    }

    /// The parts of its dates, in order.
    pub(crate) fn parts(self) -> Option<&'static str> {
        if let Self::Date { parts, .. } = self { Some(parts) } else { None }
    }

    /// Whether both are dates, with their parts in different orders.
    pub(crate) fn rivals(self, other: Self) -> bool {
        matches!((self, other), (Self::Date { parts, .. }, Self::Date { parts: others, .. }) if parts != others)
    }

    /// Whether this is a reading of `label` that may show rows to be in order, but never sorts them:
    /// a time of day, a date with no year, or one that looks like a number and does not start with its century.
    pub(crate) fn is_far_fetched(self, label: &str) -> bool {
        let Self::Date { parts, .. } = self else { return self == Self::TimeOfDay };
        let label = without_point_zero(label);
        if parts == "yM" {
            return !["18", "19", "20"].iter().any(|century| label.starts_with(century));
        }
        // As in `199001`, `19900131` and `1990.01`.
        let has_mark = parts == "ym" && label.as_bytes().get(4) == Some(&b'.');
        let is_compact = (parts.starts_with("ym") || parts == "yw")
            && label.len() == 2 * parts.len() + 2 + usize::from(has_mark)
            && ["18", "19", "20"].iter().any(|century| label.starts_with(century))
            && (has_mark || !label.contains(['.', ',']));
        !parts.contains('y') || is_number(label) && !is_compact
    }

    /// The time that `text` spells.
    pub(crate) fn read(self, text: &str) -> Option<Time> {
        match self {
            Self::Number(decimal) => {
                let whole = text.parse::<i64>().ok().map(|whole| i128::from(whole) * TICKS);
                let ticks = whole.or_else(|| ticks(&plain_spelling(text, decimal)?))?;
                Some(Time { ticks, ..Time::ZERO })
            }
            Self::Date { parts, century } => Scanner::new(text).time(parts, century),
            Self::Duration => Some(Time::duration(duration(text)?.as_nanos())),
            Self::TimeOfDay => Some(Time::duration(Scanner::new(text).time_of_day()?.as_nanos())),
        }
    }

    /// What spells a time as the last of `labels` is spelt. The others show whether it pads with zeros.
    pub(crate) fn speller(self, labels: &[&str]) -> Option<impl Fn(Time) -> String + use<>> {
        let (mut pattern, mut decimals) = (String::new(), 0);
        if let Self::Date { parts, century } = self {
            let scan = |text| Scanner::new(text).parts(parts, century);
            let all: Vec<_> = labels.iter().filter_map(|label| scan(label)).flatten().collect();
            let is_short = |kinds: &str| {
                all.iter().any(|(part, place)| kinds.contains(*part) && place.len() == 1)
            };
            let (label, mut end) = (*labels.iter().max_by_key(|label| label.contains(':'))?, 0);
            for (part, place) in scan(label)? {
                let flag = match part {
                    'd' | 'm' if is_short("dm") && parts != "yM" => "-".to_owned(),
                    'H' if is_short("H") => "-".to_owned(),
                    'f' => place.len().to_string(),
                    _ => String::new(),
                };
                let part = if part == 'H' && all.iter().any(|(part, _)| *part == 'p') {
                    'I'
                } else {
                    part
                };
                pattern += &format!("{}%{flag}{part}", label[end..place.start].replace('%', "%%"));
                end = place.end;
            }
            // The last day of a week is not spelt.
            pattern += &Some(&label[end..])
                .filter(|rest| !rest.starts_with('/'))
                .unwrap_or("")
                .replace('%', "%%");
        }
        let mark = if self == Self::Number(Decimal::Comma) { "," } else { "." };
        for fraction in labels.iter().filter_map(|label| Some(label.split_once(mark)?.1)) {
            decimals = decimals.max(fraction.len().min(DECIMALS as usize));
        }
        Some(move |time: Time| match time.local {
            Some(local) => local.strftime(&pattern).to_string(),
            None if !time.is_number => spell_duration(time, self == Self::TimeOfDay),
            None => {
                let unit = 10_u128.pow(DECIMALS - decimals as u32);
                let digits =
                    format!("{:01$}", (time.ticks.unsigned_abs() + unit / 2) / unit, decimals + 1);
                let (whole, fraction) = digits.split_at(digits.len() - decimals);
                let (sign, mark) =
                    (if time.ticks < 0 { "-" } else { "" }, if decimals > 0 { mark } else { "" });
                format!("{sign}{whole}{mark}{fraction}")
            }
        })
    }
}

/// Whether `text` is surely a date.
pub(crate) fn is_date(text: &str) -> bool {
    let is_read = |parts| TimeFormat::Date { parts, century: 1950 }.read(text).is_some();
    text.bytes().filter(u8::is_ascii_digit).count() > 3
        && ["ymd", "mdy", "dmy", "ym", "yq"].into_iter().any(is_read)
}

/// A number in plain spelling, as ticks. Digits beyond the last tick are dropped.
fn ticks(text: &str) -> Option<i128> {
    let (digits, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let shift = i32::from(power.parse::<i16>().ok()?) + DECIMALS as i32 - fraction.len() as i32;
    let count: i128 = [whole, fraction].concat().parse().ok()?;
    let ticks = match 10_i128.checked_pow(shift.unsigned_abs()) {
        scale if shift < 0 => scale.map_or(0, |scale| count / scale),
        scale => count.checked_mul(scale?)?,
    };
    // Any two then have a difference.
    ticks.checked_mul(2).map(|_| ticks)
}

/// The duration that `text` spells as pandas, Python or ISO 8601 does: `3 days 06:00:00` or `P3DT6H`.
pub(crate) fn duration(text: &str) -> Option<SignedDuration> {
    if text.trim_start_matches('-').starts_with('P') {
        return text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    }
    let (days, clock) = text.split_once(" day")?;
    let days = SignedDuration::from_hours(24 * i64::from(days.parse::<i32>().ok()?));
    match clock.trim_start_matches(['s', ',', ' ', '+']) {
        "" => Some(days),
        clock => Some(days + Scanner::new(clock).time_of_day()?),
    }
}

/// A duration as pandas spells it, or just as a clock would if it `is_time_of_day`.
pub(super) fn spell_duration(time: Time, is_time_of_day: bool) -> String {
    const DAY: i128 = 86_400 * TICKS;
    let since_midnight = (time.ticks.rem_euclid(DAY) / TICKS_PER_NANOSECOND) as i64;
    let clock = jiff::civil::Time::MIN.wrapping_add(SignedDuration::from_nanos(since_midnight));
    match (time.ticks.div_euclid(DAY), is_time_of_day) {
        (_, true) => clock.to_string(),
        (days, _) if days < 0 => format!("{days} days +{clock}"),
        (days, _) => format!("{days} days {clock}"),
    }
}
