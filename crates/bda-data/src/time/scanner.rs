//! Reading a date from left to right.

use std::ops::Range;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, ISOWeekDate, Weekday};

use super::{Time, Zone};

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

/// The index of the name that `word` is, or is short for.
fn name_in(names: &[&str], word: &str) -> Option<usize> {
    let is_it =
        |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    names.iter().position(is_it).filter(|_| word.len() >= 3)
}

/// `text` without the `.0` that follows a date such as 202401 once it has been a floating-point number.
pub(super) fn without_point_zero(text: &str) -> &str {
    let is_compact =
        |digits: &&str| digits.len() >= 6 && digits.bytes().all(|byte| byte.is_ascii_digit());
    text.strip_suffix(".0").filter(is_compact).unwrap_or(text)
}

pub(super) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    /// If it is wanted, the `strftime` letter and the place of each part that has been read.
    parts: Option<Vec<(char, Range<usize>)>>,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        // pandas writes a week as its first and last days.
        let is_week =
            text.len() == 21 && text.as_bytes()[10] == b'/' && text.matches('-').count() == 4;
        Self {
            text: if is_week { &text[..10] } else { without_point_zero(text) },
            at: 0,
            parts: None,
        }
    }

    /// The date, with these `parts` in order, and any time of day and zone.
    pub(super) fn time(&mut self, parts: &str, century: i16) -> Option<Time> {
        let local = DateTime::from(self.date(parts, century)?).checked_add(self.clock()?).ok()?;
        self.in_zone(local)
    }

    /// The `strftime` letter and the place of each part of that.
    pub(super) fn parts(mut self, parts: &str, century: i16) -> Option<Vec<(char, Range<usize>)>> {
        self.parts = Some(Vec::new());
        self.time(parts, century).and(self.parts)
    }

    /// The time since midnight, if that is all that there is.
    pub(super) fn time_of_day(mut self) -> Option<SignedDuration> {
        self.text.find(':').filter(|colon| *colon <= 2)?;
        self.clock().filter(|_| self.at == self.text.len())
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
                (b'M', _) => 'm',
                _ => part.into(),
            };
            self.note(letter, number.1);
            match (part, number) {
                (_, (_, digits)) if follows_digit && (!is_compact || digits < 2) => return None,
                (b'y', (value, 4)) if parts != "y" => year = value as i16,
                (b'y', (value, 2)) => year = century + (value as i16 - century).rem_euclid(100),
                (b'm', (value, _)) => month = value,
                (b'M', (value, digits))
                    if &self.text[start..self.at - digits] == "." && self.at == self.text.len() =>
                {
                    month = if digits == 1 { 10 * value } else { value };
                }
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
        let is_iso = self.text.as_bytes()[..self.at].ends_with(b"T");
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

    /// The instant at which the clock showed `local`, in the zone that follows. Nothing else may
    /// follow an offset, but its name.
    fn in_zone(&mut self, local: DateTime) -> Option<Time> {
        self.skip(b" ");
        let name = self.text.get(self.at..)?;
        self.take(usize::MAX, u8::is_ascii_alphabetic);
        let sign = [(b"+", 1), (b"-", -1)].into_iter().find(|(mark, _)| self.skip(*mark));
        let is_name = |text: &str| {
            text.starts_with(|first: char| first.is_alphabetic() || "[(".contains(first))
        };
        if let Some((_, sign)) = sign {
            let (hours, _) = self.number(2)?;
            self.skip(b":");
            let minutes = 60 * hours + self.number(2).map_or(0, |minutes| minutes.0);
            let rest = self.text.get(self.at..)?.trim_start();
            return Time::date(local, sign * 60 * minutes, Zone::Offset)
                .filter(|_| rest.is_empty() || is_name(rest));
        }
        if !is_name(name) {
            return Time::date(local, 0, Zone::None).filter(|_| name.is_empty());
        }
        let name = name.trim_matches(['[', ']', '(', ')']);
        if name.contains('/') {
            let offset = jiff::tz::db().get(name).ok()?.to_zoned_datetime(local).ok()?.offset();
            return Time::date(local, offset.seconds(), Zone::Offset);
        }
        let abbreviation = name.split(' ').next().filter(|word| !word.contains(char::is_lowercase));
        let (zone, offset) = Zone::called(abbreviation.unwrap_or(name));
        Time::date(local, offset, zone)
    }
}
