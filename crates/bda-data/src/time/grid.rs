//! Time: how a model counts it, and the grid that rows lie on.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// What a model makes of the times of its rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeScale {
    /// Nothing: it is a mixture.
    Ignored,
    /// They count steps, and a step that has no row is a missing one.
    Steps(Days),
    /// They are in the unit of its rates.
    Continuous,
}

/// The days that are steps, where daily rows skip the weekends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Days {
    /// Neither weekends nor holidays.
    Trading,
    /// Holidays too, so that a week always has as many steps.
    Working,
    /// All of them.
    Calendar,
}

impl Days {
    /// Those that keep seasonals of these `periods` in phase.
    #[doc(hidden)]
    pub fn for_seasons(periods: &[f64]) -> Self {
        let has = |is_it: fn(f64) -> bool| periods.iter().copied().any(is_it);
        if has(|period| matches!(period, 7.0 | 14.0 | 28.0..=31.0 | 300.0..)) {
            Self::Calendar
        } else if has(|period| matches!(period, 5.0 | 6.0 | 10.0 | 260.0..=262.0)) {
            Self::Working
        } else {
            Self::Trading
        }
    }
}

/// What a model file remembers of how the times of its data were counted.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spacing {
    /// The [`Grid::step`], which for dates is in seconds.
    pub step: Option<f64>,
    /// Whether each row was one step, whatever its time.
    pub skips_gaps: bool,
    /// Whether the rows were daily, weekends included, so that a weekend without rows is a hole.
    pub has_weekends: bool,
    /// What durations count in, and dates in continuous time.
    pub unit: Option<TimeUnit>,
}

/// A unit of continuous time. A month and a year are those of the Gregorian calendar on average.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", try_from = "String")]
#[allow(missing_docs)]
pub enum TimeUnit {
    Seconds,
    Minutes,
    Hours,
    Days,
    Weeks,
    Months,
    Years,
}

impl TimeUnit {
    /// Its length in seconds.
    pub const fn seconds(self) -> f64 {
        [1.0, 60.0, 3_600.0, 86_400.0, 604_800.0, 2_629_746.0, 31_556_952.0][self as usize]
    }

    /// The name of one, such as `day`.
    pub fn name(self) -> &'static str {
        ["second", "minute", "hour", "day", "week", "month", "year"][self as usize]
    }
}

/// From its name, in the singular or the plural.
impl FromStr for TimeUnit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        use TimeUnit::{Days, Hours, Minutes, Months, Seconds, Weeks, Years};
        let name = text.strip_suffix('s').unwrap_or(text);
        let mut units = [Seconds, Minutes, Hours, Days, Weeks, Months, Years].into_iter();
        units.find(|unit| unit.name() == name).ok_or_else(|| {
            Error::Specification(
                "a unit of time must be seconds, minutes, hours, days, weeks, months or years"
                    .into(),
            )
        })
    }
}

impl TryFrom<String> for TimeUnit {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// Evenly spaced times, at some of which there are rows.
///
/// ```
/// use bda_data::Grid;
///
/// // Hourly fixes, each a few seconds off, with two lost.
/// let grid = Grid::of(&[3600.0, 3604.0, 3597.0, 10_799.0, 3600.0]).unwrap();
/// assert_eq!(grid.steps(10_799.0), 3.0);
/// assert_eq!(Grid::of(&[0.31, 1.0, 0.47, 0.85, 2.2]), None);
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Grid {
    /// The time from one to the next.
    pub step: f64,
}

impl Grid {
    /// An interval is on the grid if it is within this share of a step of a whole number of them.
    const TOLERANCE: f64 = 0.2;
    /// The least share of the intervals that must be one step, and the most that may be off the grid.
    const SINGLE: f64 = 0.15;
    const STRAY: f64 = 0.02;
    /// Over more steps than this, an error in the step itself could add up to the tolerance.
    const CHECKED_STEPS: f64 = 100.0;

    /// The grid of rows with these `intervals` between them, if they have one. Its step is the shortest
    /// interval that is common, and nearly all the others are whole numbers of it.
    pub fn of(intervals: &[f64]) -> Option<Self> {
        let mut sorted: Vec<_> = intervals.iter().copied().filter(|&each| each > 0.0).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let spread = (1.0 + Self::TOLERANCE) / (1.0 - Self::TOLERANCE);
        let count = (Self::SINGLE * intervals.len() as f64).ceil().max(1.0) as usize;
        let shortest = sorted.windows(count).position(|run| run[count - 1] <= spread * run[0])?;
        let within = |limit: f64| &sorted[shortest..sorted.partition_point(|&each| each <= limit)];
        // A stray interval may come just before the rest, so their middle says how far they reach.
        let near = within(spread * sorted[shortest]);
        let single = within((1.0 + Self::TOLERANCE) * near[(near.len() - 1) / 2]);
        let median = single[(single.len() - 1) / 2];
        // Errors in the times cancel in the mean, but for those at the ends of each run of single steps.
        // Within what those leave, a value that most intervals have is exact.
        let mean = single.iter().sum::<f64>() / single.len() as f64;
        let (runs, jitter) =
            (intervals.len() - single.len() + 1, single[single.len() - 1] - single[0]);
        let is_exact = 2 * single.iter().filter(|&&each| each == median).count() > single.len()
            && (mean - median).abs() * single.len() as f64 <= 2.0 * jitter * (runs as f64).sqrt();
        Some(Self { step: if is_exact || jitter == 0.0 { median } else { mean } })
            .filter(|grid| grid.holds(intervals))
    }

    /// Whether nearly all the `intervals` are whole numbers of steps.
    pub fn holds(self, intervals: &[f64]) -> bool {
        let is_stray = |interval: &&f64| {
            let steps = self.steps(**interval);
            steps <= Self::CHECKED_STEPS && (**interval / self.step - steps).abs() > Self::TOLERANCE
        };
        intervals.iter().filter(is_stray).count() as f64 <= Self::STRAY * intervals.len() as f64
    }

    /// The number of steps in an `interval`, which is at least 1.
    pub fn steps(self, interval: f64) -> f64 {
        if interval == self.step { 1.0 } else { (interval / self.step).round().max(1.0) }
    }
}
