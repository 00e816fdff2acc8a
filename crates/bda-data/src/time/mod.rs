//! Times: how they are written or counted, and the steps between them.

mod counted;
mod format;
mod grid;
mod pace;
mod scanner;
mod zones;

use jiff::civil::{DateTime, Weekday};
use jiff::tz::Offset;

pub(crate) use self::counted::{Counted, NO_COUNT};
pub(crate) use self::format::{Rank, TimeFormat, duration, is_date};
pub use self::grid::{Days, Grid, Spacing, TimeScale, TimeUnit};
pub(crate) use self::pace::{Interval, NEEDS_TIME, Pace};
use self::zones::Zone;

/// The ticks in a second, or in 1 of a number.
const TICKS: i128 = 10_i128.pow(DECIMALS);
const DECIMALS: u32 = 18;
const TICKS_PER_NANOSECOND: i128 = TICKS / 1_000_000_000;

/// A number, a duration or an instant, held exactly.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Time {
    /// The number, the seconds, or the seconds since 1970 in UTC, times 10¹⁸.
    pub(crate) ticks: i128,
    /// For a date, what the calendar and the clock showed.
    local: Option<DateTime>,
    /// The seconds by which its zone is ahead of UTC.
    offset: i32,
    zone: Zone,
    is_number: bool,
}

impl Time {
    /// The number 0.
    pub const ZERO: Self =
        Self { ticks: 0, local: None, offset: 0, zone: Zone::None, is_number: true };

    fn duration(nanoseconds: i128) -> Self {
        Self { ticks: nanoseconds * TICKS_PER_NANOSECOND, is_number: false, ..Self::ZERO }
    }

    fn date(local: DateTime, offset: i32, zone: Zone) -> Option<Self> {
        let instant = Offset::from_seconds(offset).ok()?.to_timestamp(local).ok()?;
        Some(Self { local: Some(local), offset, zone, ..Self::duration(instant.as_nanosecond()) })
    }

    /// For a date, what the calendar and the clock showed.
    pub fn local(self) -> Option<DateTime> {
        self.local
    }

    /// The instant at which the clock shows `local`, at this one's offset from UTC.
    pub fn at(self, local: DateTime) -> Option<Self> {
        Self::date(local, self.offset, self.zone)
    }

    /// The time that is so much later: in seconds, unless it is a number.
    pub(crate) fn later(self, by: f64) -> Option<Self> {
        match self.local {
            Some(local) => self
                .at(local.checked_add(jiff::SignedDuration::try_from_secs_f64(by).ok()?).ok()?),
            None => Some(Self { ticks: self.ticks.checked_add((by * 1e18) as i128)?, ..self }),
        }
    }

    /// Whether it is in no unit.
    pub(crate) fn is_number(self) -> bool {
        self.is_number
    }

    /// Whether both are numbers, both are durations or both are dates.
    pub(crate) fn is_like(self, other: Self) -> bool {
        (self.is_number, self.local.is_some()) == (other.is_number, other.local.is_some())
    }

    /// How much later it is than `earlier`: in seconds, unless they are numbers.
    pub fn since(self, earlier: Self) -> f64 {
        self.ticks_since(earlier) as f64 / TICKS as f64
    }

    #[inline]
    fn ticks_since(self, earlier: Self) -> i128 {
        let correction = self.offset - earlier.offset - self.clock_change(earlier);
        self.ticks - earlier.ticks + i128::from(correction) * TICKS
    }

    /// The seconds by which the clocks have gone forward since `earlier`.
    #[inline]
    fn clock_change(self, earlier: Self) -> i32 {
        let known = (self.zone != earlier.zone).then(|| self.zone.ahead_of(earlier.zone));
        known.flatten().unwrap_or(self.offset - earlier.offset)
    }

    /// Whether the time since `earlier` depends on a zone that is not known.
    pub(crate) fn is_adrift_from(self, earlier: Self) -> bool {
        self.zone != earlier.zone && (self.zone.is_unknown() || earlier.zone.is_unknown())
    }

    /// Whether it can come after `earlier`, as it can when clocks go back on a Sunday night.
    pub fn follows(self, earlier: Self) -> bool {
        let may_go_back = |local: DateTime| {
            local.weekday() == Weekday::Sunday
                && local.hour() < 4
                && [4, 10, 11].contains(&local.month())
        };
        self.ticks_since(earlier) >= 0
            || [self, earlier]
                .iter()
                .all(|time| time.local.is_some_and(may_go_back) && time.offset == 0)
                && (1_800.0..3_600.0).contains(&earlier.since(self))
    }
}

/// What follows the label of a time that [`is_adrift_from`](Time::is_adrift_from) the one before.
pub(crate) const ADRIFT: &str = "is in another zone than the row before, and one of the two is not known; \
    write offsets such as +01:00, or a name such as Europe/Berlin";

/// What follows the place of a time that is missing.
pub(crate) const UNTIMED: &str = "the time is missing, so the row has no place in the series; \
    give it one, or pass --gaps skip to count each row as one step";
