//! The intervals between the times that were read, and the pace of a stream.

use anyhow::{Result, ensure};
use bda_model::{Interval, Pace, Spacing, TimeScale};

use crate::failure::quoted;
use crate::input::{Clock, StreamRow, Time, TimeFormat};

/// A stream settles its grid once it has seen so many intervals.
const SETTLED: usize = 2_000;
/// Fewer intervals than this do not show whether days or months come first in a date.
const TELLING: usize = 12;

pub(super) fn interval((earlier, later): (Time, Time)) -> Interval {
    let weekday = |time: Time| Some(time.local?.weekday().to_monday_zero_offset() as u8);
    let weekdays = weekday(earlier).zip(weekday(later)).map(Into::into);
    Interval { length: later.since(earlier), weekdays }
}

/// The pace of a stream, from the rows that have arrived so far.
pub(crate) struct StreamPace {
    scale: TimeScale,
    spacing: Spacing,
    /// The intervals so far under each format that reads them, the likeliest first.
    readings: Vec<(TimeFormat, Vec<Interval>)>,
    pace: Pace,
}

impl StreamPace {
    pub(crate) fn new(scale: TimeScale, spacing: Spacing) -> Self {
        Self { pace: Pace::of(&[], scale, &spacing), scale, spacing, readings: Vec::new() }
    }

    /// The time that passed before `row`, to which its sequence's `clock` has just advanced.
    pub(crate) fn elapsed(&mut self, row: &StreamRow, clock: &Clock) -> Result<f64> {
        if self.scale != TimeScale::Ignored && self.seen() < SETTLED {
            self.look_ahead(row, clock);
        }
        if self.scale == TimeScale::Continuous {
            ensure!(clock.is_running(), "{}: {NEEDS_TIME}", row.at());
            // With no grid to go by, a wrong reading would give a wrong answer that cannot be taken back.
            let label = row.time.unwrap_or_default();
            ensure!(
                !row.came_alone() || self.seen() >= TELLING || !self.is_ambiguous(label, clock),
                "{}: {} can be read in several ways; say which with --date-order dmy, mdy or ymd",
                row.at(),
                quoted(label)
            );
        }
        let format = self.readings.first().map(|(format, _)| *format);
        Ok(clock.interval(format).map_or(1.0, |span| self.pace.elapsed(interval(span))))
    }

    /// Whether a rival of the likeliest reading gives the interval that ends at `label` another length.
    fn is_ambiguous(&self, label: &str, clock: &Clock) -> bool {
        let Some(((own, _), others)) = self.readings.split_first() else { return false };
        let length = |format| clock.interval(Some(format)).map(|span| interval(span).length);
        others.iter().any(|&(other, _)| {
            own.rivals(other) && !other.is_far_fetched(label) && length(other) != length(*own)
        })
    }

    fn seen(&self) -> usize {
        self.readings.first().map_or(0, |(_, intervals)| intervals.len())
    }

    /// Takes in the intervals of the rows that arrived with `row`, if it is their first. They are
    /// ranked as a whole file's are, with the model's own step among them.
    fn look_ahead(&mut self, row: &StreamRow, clock: &Clock) {
        let Some((label, mut ahead)) = row.time.zip(row.readings_ahead(SETTLED)) else { return };
        ahead.retain(|(format, _)| clock.allows(*format));
        if ahead.is_empty() {
            return;
        }
        let mut before = std::mem::take(&mut self.readings);
        for (format, spans) in ahead {
            let own = before.iter().position(|(own, _)| *own == format);
            let mut intervals = own.map_or_else(Vec::new, |own| before.swap_remove(own).1);
            intervals.extend(clock.interval(Some(format)).into_iter().chain(spans).map(interval));
            self.readings.push((format, intervals));
        }
        self.readings.sort_by_cached_key(|(format, intervals)| {
            format.rank(label, intervals.iter().map(|each| each.length).chain(self.spacing.step))
        });
        self.pace = Pace::of(&self.readings[0].1, self.scale, &self.spacing);
    }

    /// Whether its times have followed no grid.
    pub(crate) fn is_uneven(&self) -> bool {
        self.pace == Pace::Uneven
    }
}

pub(super) const NEEDS_TIME: &str =
    "a model in continuous time needs a --time for each row, as a number or a date";
