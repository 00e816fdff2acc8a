//! The intervals between the times that were read, and the pace of a stream.

use anyhow::{Result, bail};
use bda_hmm::model::{Interval, Pace, Spacing, TimeScale};

use crate::input::{Clock, StreamRow, Time, TimeFormat};

/// A stream settles its grid once it has seen so many intervals.
const SETTLED: usize = 2_000;

pub(super) fn interval((earlier, later): (Time, Time)) -> Interval {
    let weekday = |time: Time| Some(time.local?.weekday().to_monday_zero_offset() as u8);
    let weekdays = weekday(earlier).zip(weekday(later)).map(Into::into);
    Interval { length: later.since(earlier), weekdays }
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
        if matches!(self.scale, TimeScale::Steps(_))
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
