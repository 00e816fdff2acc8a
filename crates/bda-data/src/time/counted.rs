//! Times that a typed source holds as whole numbers.

use std::time::Duration;

use bda_core::report::quoted;
use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, Timestamp};

use super::format::spell_duration;
use super::{Interval, TICKS, TICKS_PER_NANOSECOND, Time, TimeFormat, Zone};
use crate::Decimal;
use crate::error::{Result, bail, invalid};

/// The count of a missing time, as in NumPy.
pub(crate) const NO_COUNT: i64 = i64::MIN;

const DAY: Duration = Duration::from_secs(86_400);

/// What the whole numbers of a column of times count.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Counted {
    /// Ticks since 1970, and their zone if they have one.
    Instants(Duration, Option<TimeZone>),
    /// Periods of so many months since 1970, and the pattern that spells them.
    Months(i64, &'static str),
    Durations(Duration),
    /// Nothing: they are numbers.
    Units,
    /// Ticks since midnight.
    #[cfg_attr(not(feature = "parquet"), expect(dead_code, reason = "only Parquet has them"))]
    TimesOfDay(Duration),
}

impl Counted {
    pub(crate) const DAYS: Self = Self::Instants(DAY, None);

    pub(crate) fn instants(tick: Duration, zone: Option<&str>) -> Result<Self> {
        let parse = |name| {
            let zone = DateTimeParser::new().parse_time_zone(name);
            zone.map_err(|_| invalid!("there is no time zone {}", quoted(name)))
        };
        Ok(Self::Instants(tick, zone.map(parse).transpose()?))
    }

    /// What pandas' `ordinals` count at some `frequency`, once those of weeks and working days are
    /// restated in days. Years become plain numbers.
    pub(crate) fn periods(ordinals: &mut [i64], frequency: &str) -> Result<Option<Self>> {
        const WEEK_ENDS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
        let name = frequency.trim_start_matches(char::is_numeric);
        let (name, anchor) = name.split_once('-').unwrap_or((name, ""));
        let mut restate = |by: &dyn Fn(i64) -> i64| {
            // Beyond this an ordinal is no date, and is refused when it is read.
            let valid = ordinals.iter_mut().filter(|ordinal| ordinal.unsigned_abs() < 1 << 40);
            valid.for_each(|ordinal| *ordinal = by(*ordinal));
        };
        let tick = match name {
            "Y" | "A" => {
                restate(&|year| year + 1970);
                return Ok(None);
            }
            "Q" => return Ok(Some(Self::Months(3, "%YQ%q"))),
            "M" => return Ok(Some(Self::Months(1, "%Y-%m"))),
            "W" => {
                let end = WEEK_ENDS.iter().position(|day| *day == anchor).unwrap_or(0);
                restate(&|week| 7 * week - 10 + end as i64);
                DAY
            }
            "B" => {
                restate(&|day| 7 * (day + 3).div_euclid(5) + (day + 3).rem_euclid(5) - 3);
                DAY
            }
            "D" => DAY,
            "h" | "H" => Duration::from_secs(3_600),
            "min" | "T" => Duration::from_secs(60),
            "s" | "S" => Duration::from_secs(1),
            "ms" | "L" => Duration::from_millis(1),
            "us" | "U" => Duration::from_micros(1),
            "ns" | "N" => Duration::from_nanos(1),
            _ => bail!("there are no periods of frequency {}", quoted(frequency)),
        };
        Ok(Some(Self::Instants(tick, None)))
    }

    pub(crate) fn format(&self) -> TimeFormat {
        match self {
            Self::Instants(..) | Self::Months(..) => TimeFormat::ISO,
            Self::Durations(_) => TimeFormat::Duration,
            Self::Units => TimeFormat::Number(Decimal::Point),
            Self::TimesOfDay(_) => TimeFormat::TimeOfDay,
        }
    }

    /// The time that `count` stands for, unless it is missing or out of range.
    #[inline]
    pub(crate) fn time(&self, count: i64) -> Option<Time> {
        let nanoseconds = |tick: &Duration| {
            let all = i128::from(count).checked_mul(tick.as_nanos().cast_signed());
            all.filter(|all| count != NO_COUNT && all.unsigned_abs() < 1 << 95)
        };
        match self {
            Self::Instants(tick, zone) => instant(nanoseconds(tick)?, zone.as_ref()),
            Self::Months(months, _) => {
                let span = Span::new().try_months(count.checked_mul(*months)?).ok()?;
                Time::date(Date::constant(1970, 1, 1).checked_add(span).ok()?.into(), 0, Zone::None)
            }
            Self::Units => {
                (count != NO_COUNT).then(|| Time { ticks: i128::from(count) * TICKS, ..Time::ZERO })
            }
            Self::Durations(tick) | Self::TimesOfDay(tick) => nanoseconds(tick).map(Time::duration),
        }
    }

    /// Adds the intervals between some `counts` to `intervals`, with no need of the calendar. It gives up
    /// at a count that is missing or far out, and on months.
    pub(crate) fn add_intervals(
        &self,
        counts: impl Iterator<Item = i64>,
        intervals: &mut Vec<Interval>,
    ) -> Option<()> {
        let (tick, zone) = match self {
            Self::Instants(tick, zone) => (*tick, zone.as_ref()),
            Self::Durations(tick) | Self::TimesOfDay(tick) => (*tick, None),
            Self::Units => (Duration::from_secs(1), None),
            Self::Months(..) => return None,
        };
        let nanoseconds = tick.as_nanos() as f64;
        let has_dates = matches!(self, Self::Instants(..));
        // The count, the offset and the day of the week of a row.
        let mut earlier: Option<(i64, i32, u8)> = None;
        for count in counts {
            let second = (count != NO_COUNT).then(|| count as f64 * nanoseconds / 1e9)?;
            let instant = if has_dates {
                Timestamp::from_second(second as i64).ok()?
            } else {
                Timestamp::UNIX_EPOCH
            };
            let offset = zone.map_or(0, |zone| zone.to_offset(instant).seconds());
            // Day 0 was a Thursday.
            let weekday = ((instant.as_second() + i64::from(offset)).div_euclid(86_400) + 3)
                .rem_euclid(7) as u8;
            if let Some((before, old_offset, old_weekday)) =
                earlier.replace((count, offset, weekday))
            {
                intervals.push(Interval {
                    length: count.checked_sub(before)? as f64 * nanoseconds / 1e9,
                    clock_change: offset - old_offset,
                    is_in_seconds: *self != Self::Units,
                    weekdays: has_dates.then_some([old_weekday, weekday]),
                });
            }
        }
        Some(())
    }

    /// `time`, with the clock and the offset that its zone then has.
    pub(crate) fn on_the_clock(&self, time: Time) -> Option<Time> {
        let Self::Instants(_, Some(zone)) = self else { return Some(time) };
        instant(time.ticks / TICKS_PER_NANOSECOND, Some(zone))
    }

    /// The instant at which the clock of its zone shows `local`, if it has a zone.
    pub(crate) fn at(&self, local: DateTime) -> Option<Time> {
        let Self::Instants(_, Some(zone)) = self else { return None };
        instant(zone.to_timestamp(local).ok()?.as_nanosecond(), Some(zone))
    }

    /// The label of a `count`, which reads back as the same time.
    pub(crate) fn label(&self, count: i64) -> String {
        match self.time(count).filter(|_| *self != Self::Units) {
            Some(time) => self.spell(time),
            None if count == NO_COUNT => String::new(),
            None => count.to_string(),
        }
    }

    pub(crate) fn spell(&self, time: Time) -> String {
        match (self, time.local) {
            (Self::Months(_, pattern), Some(local)) => local.strftime(pattern).to_string(),
            (Self::Instants(_, Some(zone)), Some(local)) if *zone == TimeZone::UTC => {
                format!("{local}Z")
            }
            (Self::Instants(_, Some(_)), Some(local)) => {
                let (sign, seconds) = (if time.offset < 0 { '-' } else { '+' }, time.offset.abs());
                format!("{local}{sign}{:02}:{:02}", seconds / 3_600, seconds / 60 % 60)
            }
            // Programs with no type for dates store them as midnight, in no zone.
            (_, Some(local)) if local == local.start_of_day() => local.date().to_string(),
            (_, Some(local)) => local.to_string(),
            (Self::Units, _) => (time.ticks + TICKS / 2).div_euclid(TICKS).to_string(),
            (_, None) => spell_duration(time, matches!(self, Self::TimesOfDay(_))),
        }
    }
}

#[inline]
fn instant(nanoseconds: i128, zone: Option<&TimeZone>) -> Option<Time> {
    let instant = Timestamp::from_nanosecond(nanoseconds).ok()?;
    let offset = zone.map_or(Offset::UTC, |zone| zone.to_offset(instant));
    Some(Time {
        local: Some(offset.to_datetime(instant)),
        offset: offset.seconds(),
        zone: if zone.is_some() { Zone::Offset } else { Zone::None },
        ..Time::duration(nanoseconds)
    })
}
