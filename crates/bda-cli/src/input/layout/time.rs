//! Times, read exactly.

use std::ops::Range;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, ISOWeekDate, Weekday};
use jiff::tz::Offset;

use super::value;
use crate::input::options::{DateOrder, Decimal};

/// The ticks in a second of a date, or in 1 of a number.
const TICKS: i128 = 10_i128.pow(DECIMALS);
const DECIMALS: u32 = 18;

/// The first years of the centuries within which programs and people read a year of two digits.
const CENTURIES: [i16; 6] = [1950, 1969, 1940, 1930, 1926, 1900];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
/// The hours by which some zones are ahead of UTC. Any other name is taken to hold throughout.
const ZONES: [(&str, i32); 20] = [
    ("PST", -8),
    ("PDT", -7),
    ("MST", -7),
    ("MDT", -6),
    ("CST", -6),
    ("CDT", -5),
    ("EST", -5),
    ("EDT", -4),
    ("AST", -4),
    ("ADT", -3),
    ("BST", 1),
    ("WEST", 1),
    ("CET", 1),
    ("CEST", 2),
    ("EET", 2),
    ("EEST", 3),
    ("AEST", 10),
    ("AEDT", 11),
    ("NZST", 12),
    ("NZDT", 13),
];

/// A number, or an instant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Time {
    /// The number, or the seconds since 1970 in UTC, times 10¹⁸.
    pub(crate) ticks: i128,
    /// For a date, what the calendar and the clock showed. With no zone, that is taken for UTC.
    pub(crate) local: Option<DateTime>,
    /// The seconds by which its zone is ahead of UTC.
    offset: i32,
}

impl Time {
    /// The number of so many ticks.
    pub(crate) fn number(ticks: i128) -> Self {
        Self { ticks, local: None, offset: 0 }
    }

    /// The instant at which the clock shows `local` in this one's zone.
    pub(crate) fn at(self, local: DateTime) -> Option<Self> {
        let instant = Offset::from_seconds(self.offset).ok()?.to_timestamp(local).ok()?;
        Some(Self {
            ticks: instant.as_nanosecond() * (TICKS / 1_000_000_000),
            local: Some(local),
            ..self
        })
    }

    /// How much later it is than `earlier`: in seconds, for dates.
    pub(crate) fn since(self, earlier: Self) -> f64 {
        (self.ticks - earlier.ticks) as f64 / TICKS as f64
    }

    /// Whether it can come after `earlier`, as it can when clocks go back on a Sunday night.
    pub(crate) fn follows(self, earlier: Self) -> bool {
        let may_go_back = |local: DateTime| {
            local.weekday() == Weekday::Sunday
                && local.hour() < 4
                && [4, 10, 11].contains(&local.month())
        };
        self.ticks >= earlier.ticks
            || [self, earlier]
                .iter()
                .all(|time| time.local.is_some_and(may_go_back) && time.offset == 0)
                && (1_800.0..3_600.0).contains(&earlier.since(self))
    }
}

/// One way of writing times. All the times of a column must be written in the same way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TimeFormat {
    Number(Decimal),
    /// A date, perhaps with a time of day and a zone.
    Date {
        /// Its parts in order: `y`, `m`, `d`, `q` for a quarter or `w` for an ISO week. Any marks may separate them.
        parts: &'static str,
        /// The first year that two digits can stand for.
        century: i16,
    },
}

/// Whether a reading is far-fetched, whether it is a number, and its longest step over its shortest.
pub(crate) type Rank = (bool, bool, u64);

impl TimeFormat {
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
        for &parts in full.iter().chain(&["ym", "my", "yq", "qy", "yw", "y", "md", "dm"]) {
            let format = |century| Self::Date { parts, century };
            let read = |century| labels.iter().find_map(|label| format(century).read(label));
            let centuries = if read(1900) == read(2000) { 1 } else { CENTURIES.len() };
            formats.extend(CENTURIES[..centuries].iter().copied().map(format).filter(reads_most));
        }
        let numbers = [Decimal::Point, Decimal::Comma].map(Self::Number);
        formats.extend(numbers.into_iter().find(reads_most));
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

    /// Whether both are dates, with their parts in different orders.
    pub(crate) fn rivals(self, other: Self) -> bool {
        matches!((self, other), (Self::Date { parts, .. }, Self::Date { parts: others, .. }) if parts != others)
    }

    /// Whether this is a reading of `label` that may show rows to be in order, but never sorts them:
    /// a date with no year, or one that looks like a number and does not start with its century.
    pub(crate) fn is_far_fetched(self, label: &str) -> bool {
        let Self::Date { parts, .. } = self else { return false };
        // As in `199001`, `19900131` and `1990.01`.
        let has_mark = parts == "ym" && label.as_bytes().get(4) == Some(&b'.');
        let is_compact = (parts.starts_with("ym") || parts == "yw")
            && label.len() == 2 * parts.len() + 2 + usize::from(has_mark)
            && ["18", "19", "20"].iter().any(|century| label.starts_with(century))
            && (has_mark || !label.contains(['.', ',']));
        !parts.contains('y') || value::is_number(label) && !is_compact
    }

    /// The time that `text` spells.
    pub(crate) fn read(self, text: &str) -> Option<Time> {
        match self {
            Self::Number(decimal) => {
                let whole = text.parse::<i64>().ok().map(|whole| i128::from(whole) * TICKS);
                let ticks = whole.or_else(|| ticks(&value::plain_spelling(text, decimal)?))?;
                Some(Time::number(ticks))
            }
            Self::Date { parts, century } => {
                Scanner { text, at: 0, parts: None }.time(parts, century)
            }
        }
    }

    /// What spells a time as the last of `labels` is spelt. The others show whether it pads with zeros.
    pub(crate) fn speller(self, labels: &[&str]) -> Option<impl Fn(Time) -> String + use<>> {
        let (mut pattern, mut decimals) = (String::new(), 0);
        if let Self::Date { parts, century } = self {
            let scan = |text| {
                let mut scanner = Scanner { text, at: 0, parts: Some(Vec::new()) };
                scanner.time(parts, century).and(scanner.parts)
            };
            let all: Vec<_> = labels.iter().filter_map(|label| scan(label)).flatten().collect();
            let is_short = |kinds: &str| {
                all.iter().any(|(part, place)| kinds.contains(*part) && place.len() == 1)
            };
            let (label, mut end) = (*labels.iter().max_by_key(|label| label.contains(':'))?, 0);
            for (part, place) in scan(label)? {
                let flag = match part {
                    'd' | 'm' if is_short("dm") => "-".to_owned(),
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
            pattern += &label[end..].replace('%', "%%");
        }
        let mark = if self == Self::Number(Decimal::Comma) { "," } else { "." };
        for fraction in labels.iter().filter_map(|label| Some(label.split_once(mark)?.1)) {
            decimals = decimals.max(fraction.len().min(DECIMALS as usize));
        }
        Some(move |time: Time| match time.local {
            Some(local) => local.strftime(&pattern).to_string(),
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
pub(super) fn is_date(text: &str) -> bool {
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

/// The index of the name that `word` is, or is short for.
fn name_in(names: &[&str], word: &str) -> Option<usize> {
    let is_it =
        |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    names.iter().position(is_it).filter(|_| word.len() >= 3)
}

/// Reads a date from left to right.
struct Scanner<'a> {
    text: &'a str,
    at: usize,
    /// If it is wanted, the `strftime` letter and the place of each part that has been read.
    parts: Option<Vec<(char, Range<usize>)>>,
}

impl Scanner<'_> {
    fn time(&mut self, parts: &str, century: i16) -> Option<Time> {
        let local = DateTime::from(self.date(parts, century)?).checked_add(self.clock()?).ok()?;
        Time { offset: self.zone()?, ..Time::number(0) }.at(local)
    }

    /// Notes that the last so many bytes were a `part`.
    fn note(&mut self, part: char, len: usize) {
        self.parts.iter_mut().for_each(|parts| parts.push((part, self.at - len..self.at)));
    }

    /// Passes up to `most` bytes that pass `test`.
    fn take(&mut self, most: usize, test: impl Fn(&u8) -> bool) -> Range<usize> {
        let start = self.at;
        self.at +=
            self.text.as_bytes()[start..].iter().take(most).take_while(|byte| test(byte)).count();
        start..self.at
    }

    fn skip(&mut self, marks: &[u8]) -> bool {
        !self.take(usize::MAX, |byte| marks.contains(byte)).is_empty()
    }

    fn number(&mut self, most: usize) -> Option<(i32, usize)> {
        let digits = self.take(most, u8::is_ascii_digit);
        Some((self.text.get(digits.clone())?.parse().ok()?, digits.len()))
    }

    /// Passes the next word if `meaning` has one for it.
    fn word<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let word = self.take(usize::MAX, u8::is_ascii_alphabetic);
        let found = self.text.get(word.clone()).and_then(meaning);
        self.at = if found.is_some() { word.end } else { word.start };
        found
    }

    /// Passes the marks between the parts of a date, which may be those of any script.
    fn skip_marks(&mut self) {
        self.take(usize::MAX, |byte| b" -/.,'".contains(byte) || !byte.is_ascii());
    }

    fn date(&mut self, parts: &str, century: i16) -> Option<Date> {
        if self.word(|word| name_in(&WEEKDAYS, word)).is_some() {
            self.note(if self.at > 3 { 'A' } else { 'a' }, self.at);
            self.skip_marks();
        }
        // With no marks between the parts, each has two digits, or four for a year.
        let run = self.text.bytes().take_while(u8::is_ascii_digit).count();
        let is_compact = run > 4;
        let year_digits = if is_compact && run == 2 * parts.len() { 2 } else { 4 };
        let (mut year, mut month, mut day, mut week) = (2000, 1, 1, None);
        for (index, part) in parts.bytes().enumerate() {
            let start = self.at;
            if index > 0 {
                self.skip_marks();
            }
            // As in `2024Q1`, `2024M01` and `2024-W05`.
            let is_letter =
                |word: &str| word.as_bytes().eq_ignore_ascii_case(&[part]).then_some(());
            let is_lettered = matches!(part, b'q' | b'm' | b'w') && self.word(is_letter).is_some();
            if part == b'm'
                && let Some((index, len)) =
                    self.word(|word| Some((name_in(&MONTHS, word)?, word.len())))
            {
                self.note(if len > 3 { 'B' } else { 'b' }, len);
                month = index as i32 + 1;
                continue;
            }
            let follows_digit =
                index > 0 && self.at == start && self.text.as_bytes()[start - 1].is_ascii_digit();
            let number = self.number(if part == b'y' { year_digits } else { 2 })?;
            let letter = match (part, number.1) {
                (_, 4) if parts == "yw" => 'G',
                (_, 4) => 'Y',
                (b'w', _) => 'V',
                _ => part.into(),
            };
            self.note(letter, number.1);
            match (part, number) {
                (_, (_, digits)) if follows_digit && (!is_compact || digits < 2) => return None,
                (b'y', (value, 4)) if parts != "y" => year = value as i16,
                (b'y', (value, 2)) => year = century + (value as i16 - century).rem_euclid(100),
                (b'm', (value, _)) => month = value,
                (b'q', (value, 1)) if is_lettered => month = 3 * value - 2,
                (b'w', (value, _)) if is_lettered || run == 6 => week = Some(value as i8),
                (b'd', (value, _)) => day = value,
                _ => return None,
            }
            self.word(|word| ["st", "nd", "rd", "th"].contains(&word).then_some(()));
        }
        let is_cut_short =
            !is_compact && self.text.as_bytes().get(self.at).is_some_and(u8::is_ascii_digit);
        let date = match week {
            Some(week) => ISOWeekDate::new(year, week, Weekday::Monday).map(ISOWeekDate::date),
            None => Date::new(year, month as i8, day as i8),
        };
        date.ok().filter(|_| !is_cut_short)
    }

    /// The time since midnight, which is 0 if there is none. `24:00` ends the day.
    fn clock(&mut self) -> Option<SignedDuration> {
        self.skip(if self.text.as_bytes()[self.at..].starts_with(b". ") { b"." } else { b"" });
        self.take(usize::MAX, |byte| b" ,T_".contains(byte) || !byte.is_ascii());
        if matches!(&self.text.as_bytes()[self.at..], b"" | b".") {
            self.at = self.text.len();
            return Some(SignedDuration::ZERO);
        }
        let is_iso = self.text.as_bytes()[self.at - 1] == b'T';
        let (mut hour, digits) = self.number(2)?;
        self.note('H', digits);
        let mut next = |part| {
            self.skip(b":.");
            self.number(2)
                .filter(|(_, digits)| *digits == 2)
                .inspect(|_| self.note(part, 2))
                .map(|(value, _)| value)
        };
        let (minute, second) = (next('M'), next('S'));
        let fraction = self.skip(b".,").then(|| self.number(9)).flatten();
        fraction.iter().for_each(|(_, digits)| self.note('f', *digits));
        self.take(usize::MAX, u8::is_ascii_digit);
        self.take(usize::MAX, |byte| *byte == b' ' || !byte.is_ascii());
        let rest = self.text.get(self.at..)?.split(' ').next()?;
        match ["am", "pm", "a.m.", "p.m."].iter().position(|half| rest.eq_ignore_ascii_case(half)) {
            Some(half) if (1..=12).contains(&hour) => {
                self.at += rest.len();
                self.note('p', rest.len());
                hour = hour % 12 + 12 * (half % 2) as i32;
            }
            None if minute.is_some() || is_iso => {}
            _ => return None,
        }
        let (minute, second) = (minute.unwrap_or(0), second.unwrap_or(0));
        let seconds = i64::from(60 * (60 * hour + minute) + second);
        let nanoseconds =
            fraction.map_or(0, |(value, digits)| value * 10_i32.pow(9 - digits as u32));
        (minute < 60 && second <= 60 && seconds <= 86_400)
            .then(|| SignedDuration::new(seconds, nanoseconds))
    }

    /// The seconds by which the zone is ahead of UTC. Nothing else may follow, but its name.
    fn zone(&mut self) -> Option<i32> {
        self.skip(b" ");
        let hours_of =
            |word: &str| ZONES.iter().find(|zone| zone.0 == word).map_or(0, |zone| zone.1);
        let mut seconds = 3_600 * self.word(|word| Some(hours_of(word)))?;
        if let Some(sign) = [(b"+", 1), (b"-", -1)].iter().find(|(mark, _)| self.skip(*mark)) {
            let (hours, _) = self.number(2)?;
            self.skip(b":");
            seconds = sign.1 * 60 * (60 * hours + self.number(2).map_or(0, |minutes| minutes.0));
        }
        let rest = self.text.get(self.at..)?.trim_start();
        (rest.is_empty()
            || rest.starts_with(|first: char| first.is_alphabetic() || "[(".contains(first)))
        .then_some(seconds)
    }
}
