//! From the times of rows to the time that passes between them: steps of a grid, or continuous time.

use bda_core::report::counted;

use super::{Days, Grid, Spacing, TimeScale, TimeUnit};

const DAY: f64 = 86_400.0;
/// The most open days in a row that a market is taken to have been shut for.
const LONGEST_HOLIDAY: f64 = 4.0;

/// The time from one row of a sequence to the next.
#[derive(Debug, Clone, Copy)]
pub struct Interval {
    /// For dates, in seconds.
    pub length: f64,
    /// For dates, the days of the week of the two rows, from 0 for Monday.
    pub weekdays: Option<[u8; 2]>,
}

impl Interval {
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
pub enum Pace {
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
    pub const UNEVEN: &str = "the times follow no grid, so each row counts as one step; `fit hmm` and `fit markov` take --continuous";

    /// The pace of rows with these `intervals`, for a model that asks for `scale` and `spacing`.
    pub fn of(intervals: &[Interval], scale: TimeScale, spacing: &Spacing) -> Self {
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
    pub fn elapsed(self, interval: Interval) -> f64 {
        match self {
            Self::Rows | Self::Uneven => 1.0,
            Self::Grid(grid) => grid.steps(interval.length),
            Self::TradingDays(closed) => Some(interval.open_days(closed))
                .filter(|days| *days > LONGEST_HOLIDAY + 1.0)
                .unwrap_or(1.0),
            Self::WorkingDays(closed) => interval.open_days(closed).max(1.0),
            // Only an hour that the clocks repeat can seem to run backward.
            Self::Continuous(unit) if interval.weekdays.is_some() => {
                (interval.length + if interval.length < 0.0 { 3_600.0 } else { 0.0 })
                    / unit.seconds()
            }
            Self::Continuous(_) => interval.length,
        }
    }

    /// What [`Sequences::with_elapsed`](crate::Sequences::with_elapsed) takes for sequences of these
    /// `lengths`, unless each of the `intervals` within them is one step.
    pub fn elapsed_by_row(self, intervals: &[Interval], lengths: &[usize]) -> Option<Vec<f64>> {
        let mut each = intervals.iter().map(|&each| self.elapsed(each));
        if !matches!(self, Self::Continuous(_)) && each.clone().all(|steps| steps <= 1.0) {
            return None;
        }
        let mut elapsed = Vec::with_capacity(intervals.len() + lengths.len());
        for length in lengths {
            elapsed.push(0.0);
            elapsed.extend(each.by_ref().take(length.saturating_sub(1)));
        }
        Some(elapsed)
    }

    /// What a model is to remember of the spacing that was `asked` for, once it has this pace.
    pub fn spacing(self, asked: Spacing, has_dates: bool) -> Spacing {
        let unit = match self {
            Self::Continuous(unit) => asked.unit.or(has_dates.then_some(unit)),
            _ => None,
        };
        let has_weekends = has_dates && matches!(self, Self::Grid(grid) if is_daily(grid));
        Spacing { step: self.step(), has_weekends, unit, ..asked }
    }

    /// What was `read`, for a report, with what was made of the times that `elapsed`.
    pub fn describe(self, read: String, elapsed: Option<&[f64]>) -> String {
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
    pub fn step(self) -> Option<f64> {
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
