//! From the times of rows to the time that passes between them: steps of a grid, or continuous time.

use anyhow::{Result, bail};
use bda_hmm::model::{Grid, Spacing, TimeScale, TimeUnit};

use crate::input::{Clock, StreamRow, Time, TimeFormat};

const DAY: f64 = 86_400.0;
/// The most open days in a row that a market is taken to have been shut for.
const LONGEST_HOLIDAY: f64 = 4.0;
/// A stream settles its grid once it has seen so many intervals.
const SETTLED: usize = 2_000;

/// The time from one row of a sequence to the next.
#[derive(Debug, Clone, Copy)]
pub(super) struct Interval {
    /// For dates, in seconds.
    length: f64,
    /// For dates, the days of the week of the two rows, from 0 for Monday.
    weekdays: Option<[u8; 2]>,
}

impl Interval {
    pub(super) fn new(earlier: Time, later: Time) -> Self {
        let weekday = |time: Time| Some(time.local?.weekday().to_monday_zero_offset() as u8);
        Self {
            length: later.since(earlier),
            weekdays: weekday(earlier).zip(weekday(later)).map(Into::into),
        }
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
pub(super) enum Pace {
    /// Each is one step.
    Rows,
    /// The same, because the times follow no grid.
    Uneven,
    Grid(Grid),
    /// In days that are not on these days of the week, and are not holidays.
    TradingDays([bool; 7]),
    /// Dates count in this unit.
    Continuous(TimeUnit),
}

impl Pace {
    /// The pace of rows with these `intervals`, for a model that asks for `scale` and `spacing`.
    pub(super) fn of(intervals: &[Interval], scale: TimeScale, spacing: &Spacing) -> Self {
        if scale == TimeScale::Continuous {
            return Self::Continuous(spacing.unit.unwrap_or(TimeUnit::Days));
        }
        if scale == TimeScale::Ignored || spacing.skips_gaps || intervals.is_empty() {
            return Self::Rows;
        }
        let (lengths, has_dates): (Vec<_>, _) =
            (intervals.iter().map(|each| each.length).collect(), intervals[0].weekdays.is_some());
        let known = spacing.step.map(|step| Grid { step }).filter(|grid| grid.holds(&lengths));
        let found = || {
            Grid::of(&lengths)
                .map(|grid| if has_dates { by_calendar(grid, &lengths) } else { grid })
        };
        match known.or_else(found) {
            Some(grid) if has_dates && (grid.step / DAY - 1.0).abs() < 0.05 => {
                closed_days(intervals).map_or(Self::Grid(grid), Self::TradingDays)
            }
            Some(grid) => Self::Grid(grid),
            None => Self::Uneven,
        }
    }

    /// The steps in `interval`, or its length in continuous time.
    pub(super) fn elapsed(self, interval: Interval) -> f64 {
        match self {
            Self::Rows | Self::Uneven => 1.0,
            Self::Grid(grid) => grid.steps(interval.length),
            Self::TradingDays(closed) => Some(interval.open_days(closed))
                .filter(|days| *days > LONGEST_HOLIDAY + 1.0)
                .unwrap_or(1.0),
            // Only an hour that the clocks repeat can seem to run backward.
            Self::Continuous(unit) if interval.weekdays.is_some() => {
                (interval.length + if interval.length < 0.0 { 3_600.0 } else { 0.0 })
                    / unit.seconds()
            }
            Self::Continuous(_) => interval.length,
        }
    }

    /// The step of its grid, if it has one.
    pub(super) fn step(self) -> Option<f64> {
        match self {
            Self::Grid(grid) => Some(grid.step),
            Self::TradingDays(_) => Some(DAY),
            _ => None,
        }
    }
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

/// The pace of a stream, from the rows that have arrived so far.
pub(crate) struct StreamPace {
    scale: TimeScale,
    spacing: Spacing,
    format: Option<TimeFormat>,
    intervals: Vec<Interval>,
    pace: Pace,
}

impl StreamPace {
    pub(crate) fn new(scale: TimeScale, spacing: Spacing) -> Self {
        Self {
            pace: Pace::of(&[], scale, &spacing),
            scale,
            spacing,
            format: None,
            intervals: Vec::new(),
        }
    }

    /// The time that passed before `row`, to which its sequence's `clock` has just advanced.
    pub(crate) fn elapsed(&mut self, row: &StreamRow, clock: &Clock) -> Result<f64> {
        let interval = |(earlier, later)| Interval::new(earlier, later);
        if self.scale == TimeScale::Steps
            && self.intervals.len() < SETTLED
            && let Some((format, ahead)) = row.intervals_ahead(SETTLED)
        {
            self.format = format.or(self.format);
            self.intervals
                .extend(clock.interval(self.format).into_iter().chain(ahead).map(interval));
            self.pace = Pace::of(&self.intervals, self.scale, &self.spacing);
        }
        if self.scale == TimeScale::Continuous {
            if !clock.is_running() {
                bail!("{}: {NEEDS_TIME}", row.at());
            }
            self.format = self.format.or_else(|| row.intervals_ahead(SETTLED)?.0);
        }
        Ok(clock.interval(self.format).map_or(1.0, |pair| self.pace.elapsed(interval(pair))))
    }

    /// Whether its times have followed no grid.
    pub(crate) fn is_uneven(&self) -> bool {
        self.pace == Pace::Uneven
    }
}

pub(super) const NEEDS_TIME: &str =
    "a model in continuous time needs a --time for each row, as a number or a date";
pub(crate) const UNEVEN: &str = "the times follow no grid, so each row counts as one step; `fit hmm` and `fit markov` take --continuous";
