//! From the times of rows to the time that passes between them: steps of a grid, or continuous time.

use bda_core::report::counted;

use super::{Days, Grid, Spacing, Time, TimeScale, TimeUnit};

pub(crate) const NEEDS_TIME: &str =
    "a model in continuous time needs a --time for each row, as a number, a date or a duration";

const DAY: f64 = 86_400.0;
/// The most open days in a row that a market is taken to have been shut for.
const LONGEST_HOLIDAY: f64 = 4.0;

/// The time from one row of a sequence to the next.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Interval {
    /// In seconds, unless the times are numbers.
    pub(crate) length: f64,
    /// The seconds by which the clocks went forward.
    pub(super) clock_change: i32,
    pub(super) is_in_seconds: bool,
    /// For dates, the days of the week of the two rows in their own zone, from 0 for Monday.
    pub(super) weekdays: Option<[u8; 2]>,
}

impl Interval {
    pub(crate) fn new(earlier: Time, later: Time) -> Self {
        let weekday = |time: Time| Some(time.local?.weekday().to_monday_zero_offset() as u8);
        Self {
            length: later.since(earlier),
            clock_change: later.clock_change(earlier),
            is_in_seconds: !later.is_number,
            weekdays: weekday(earlier).zip(weekday(later)).map(Into::into),
        }
    }

    /// Its steps on a `grid`, which may be one of the clock, as that of every second hour is.
    fn steps(self, grid: Grid) -> f64 {
        let misfit = |length: f64| (length / grid.step - grid.steps(length)).abs();
        let on_the_clock = self.length + f64::from(self.clock_change);
        let is_nearer = self.clock_change != 0 && misfit(on_the_clock) + 0.1 < misfit(self.length);
        grid.steps(if is_nearer { on_the_clock } else { self.length })
    }

    /// The days after the earlier row, up to the later one, that are not `closed`.
    fn open_days(self, closed: [bool; 7]) -> f64 {
        let (days, first) =
            ((self.length / DAY).round(), self.weekdays.map_or(0, |[first, _]| first as usize));
        let open = |days: usize| (1..=days).filter(|day| !closed[(first + day) % 7]).count() as f64;
        (days / 7.0).floor() * open(7) + open((days % 7.0) as usize)
    }
}

/// How intervals are counted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    /// Each is one step.
    Rows,
    /// The same, because the times follow no grid.
    Uneven,
    /// In steps of a grid.
    Grid(Grid),
    /// In days that are not on these days of the week, and are not holidays.
    TradingDays([bool; 7]),
    /// In days that are not on these days of the week.
    WorkingDays([bool; 7]),
    /// Dates count in this unit.
    Continuous(TimeUnit),
}

impl Pace {
    /// What to tell a user whose times are [`Uneven`](Self::Uneven).
    pub(crate) const UNEVEN: &str = "the times follow no grid, so each row counts as one step; `fit hmm` and `fit markov` take --continuous";

    /// The pace of rows with these `intervals`, for a model that asks for `scale` and `spacing`.
    pub(crate) fn of(intervals: &[Interval], scale: TimeScale, spacing: &Spacing) -> Self {
        let days = match scale {
            TimeScale::Continuous => {
                return Self::Continuous(spacing.unit.unwrap_or(TimeUnit::Days));
            }
            TimeScale::Steps(days) if !spacing.skips_gaps && !intervals.is_empty() => days,
            _ => return Self::Rows,
        };
        let (lengths, has_dates): (Vec<_>, _) =
            (intervals.iter().map(|each| each.length).collect(), intervals[0].weekdays.is_some());
        let known = spacing.step.map(|step| Grid { step }).filter(|grid| grid.holds(&lengths));
        let found = || {
            Grid::of(&lengths)
                .map(|grid| if has_dates { by_calendar(grid, &lengths) } else { grid })
        };
        match known.or_else(found) {
            Some(grid) if has_dates && is_daily(grid) && !spacing.has_weekends => {
                match (closed_days(intervals), days) {
                    (Some(closed), Days::Trading) => Self::TradingDays(closed),
                    (Some(closed), Days::Working) => Self::WorkingDays(closed),
                    _ => Self::Grid(grid),
                }
            }
            Some(grid) => Self::Grid(grid),
            None => Self::Uneven,
        }
    }

    /// The steps in `interval`, or its length in continuous time.
    pub(crate) fn elapsed(self, interval: Interval) -> f64 {
        match self {
            Self::Rows | Self::Uneven => 1.0,
            Self::Grid(grid) => interval.steps(grid),
            Self::TradingDays(closed) => Some(interval.open_days(closed))
                .filter(|days| *days > LONGEST_HOLIDAY + 1.0)
                .unwrap_or(1.0),
            Self::WorkingDays(closed) => interval.open_days(closed).max(1.0),
            // Only an hour that the clocks repeat can seem to run backward.
            Self::Continuous(unit) if interval.is_in_seconds => {
                (interval.length + if interval.length < 0.0 { 3_600.0 } else { 0.0 })
                    / unit.seconds()
            }
            Self::Continuous(_) => interval.length,
        }
    }

    /// What a model is to remember of the spacing that was `asked` for, once it has this pace and
    /// its rows have times like the `first`.
    pub(crate) fn spacing(self, asked: Spacing, first: Option<Time>) -> Spacing {
        let has_dates = first.is_some_and(|time| time.local.is_some());
        let is_in_seconds = first.is_some_and(|time| !time.is_number);
        let unit = match self {
            Self::Continuous(unit) => asked.unit.or(is_in_seconds.then_some(unit)),
            _ => asked.unit,
        };
        let has_weekends = has_dates && matches!(self, Self::Grid(grid) if is_daily(grid));
        Spacing { step: self.step(), has_weekends, unit, ..asked }
    }

    /// What was `read`, for a report, with what was made of the times that `elapsed`.
    pub(crate) fn describe(self, read: String, elapsed: Option<&[f64]>) -> String {
        let holes = elapsed.into_iter().flatten().filter(|&&steps| steps > 1.0);
        let (count, steps) =
            (holes.clone().count(), holes.map(|steps| steps - 1.0).sum::<f64>() as usize);
        match self {
            Self::Uneven => format!("{read}; {}", Self::UNEVEN),
            _ if self.step().is_some() && count > 0 => {
                let (steps, holes) = (counted(steps, "step"), counted(count, "hole"));
                format!("{read}; {steps} missing in {holes} (--gaps skip ignores them)")
            }
            _ => read,
        }
    }

    /// The step of its grid, if it has one.
    pub(crate) fn step(self) -> Option<f64> {
        match self {
            Self::Grid(grid) => Some(grid.step),
            Self::TradingDays(_) | Self::WorkingDays(_) => Some(DAY),
            _ => None,
        }
    }
}

fn is_daily(grid: Grid) -> bool {
    (grid.step / DAY - 1.0).abs() < 0.05
}

/// A grid of dates whose step is near a whole number of months is one of the calendar's months, unless
/// enough of its steps are of one length to show otherwise.
fn by_calendar(grid: Grid, lengths: &[f64]) -> Grid {
    let month = TimeUnit::Months.seconds();
    let months = (grid.step / month).round();
    let single: Vec<_> = lengths.iter().filter(|&&length| grid.steps(length) == 1.0).collect();
    let is_even =
        single.len() > 4 && single.iter().all(|&&length| (length - grid.step).abs() < DAY / 2.0);
    let is_near = months > 0.0 && (grid.step - months * month).abs() < 2.5 * DAY;
    if is_near && !is_even { Grid { step: months * month } } else { grid }
}

/// The days of the week that daily rows skip, if those are a weekend and the rows cross one.
fn closed_days(intervals: &[Interval]) -> Option<[bool; 7]> {
    const FRIDAY: usize = 4;
    let mut counts = [0usize; 7];
    intervals
        .iter()
        .flat_map(|each| each.weekdays)
        .flatten()
        .for_each(|day| counts[day as usize] += 1);
    let most = counts.into_iter().max()?;
    let mut closed: [bool; 7] = std::array::from_fn(|day| day >= FRIDAY && 20 * counts[day] < most);
    closed[FRIDAY] &= !closed[6];
    let crosses = |each: &Interval| {
        each.length < 7.5 * DAY && each.open_days(closed) < (each.length / DAY).round()
    };
    intervals.iter().any(crosses).then_some(closed)
}
