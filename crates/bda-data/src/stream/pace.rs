//! The time that passes between the rows of a stream.

use bda_core::report::quoted;

use super::clock::Clock;
use super::{Span, StreamRow};
use crate::error::{Result, ensure};
use crate::time::{ADRIFT, Interval, NEEDS_TIME, Pace, TimeFormat, UNTIMED};
use crate::{Spacing, TimeScale, Transform};

/// A stream settles its grid once it has seen so many intervals.
const SETTLED: usize = 2_000;
/// Fewer intervals than this do not show whether days or months come first in a date.
const TELLING: usize = 12;

fn interval((earlier, later): Span) -> Interval {
    Interval::new(earlier, later)
}

/// What is kept of the rows of one sequence in a stream. It starts as the default.
#[derive(Debug, Default)]
#[doc(hidden)]
pub struct Past {
    clock: Clock,
    transforms: Vec<Option<Transform>>,
    /// The blank rows since the last that had a time.
    blanks: f64,
}

/// The pace of a stream, from the rows that have arrived so far.
#[derive(Debug)]
#[doc(hidden)]
pub struct StreamPace {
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

    /// Takes `row` into the `past` of its sequence, and transforms it. Gives the time since the row before.
    ///
    /// # Errors
    /// If its time is missing, cannot be read or runs backwards, or a transform refuses a value.
    #[inline]
    pub fn advance(&mut self, row: &mut StreamRow, past: &mut Past) -> Result<f64> {
        let has_steps = matches!(self.scale, TimeScale::Steps(_));
        let is_timed = row.time.is_some() && !row.plan.has_headings_for_times;
        let elapsed = if is_timed && !row.index.times.is_missing(row.row) {
            past.clock.advance(row)?;
            let elapsed = self.elapsed(row, &past.clock)?;
            if past.blanks > 0.0 {
                f64::max(elapsed - std::mem::take(&mut past.blanks), 1.0)
            } else {
                elapsed
            }
        } else {
            ensure!(self.scale != TimeScale::Continuous, "{}: {NEEDS_TIME}", row.at());
            if is_timed && has_steps && !self.spacing.skips_gaps {
                ensure!(row.values.iter().all(|value| value.is_nan()), "{}: {UNTIMED}", row.at());
                past.blanks += 1.0;
            }
            1.0
        };
        row.transform(&mut past.transforms, if has_steps { elapsed } else { 1.0 }).map(|()| elapsed)
    }

    /// The time that passed before `row`, to which its sequence's `clock` has just advanced.
    fn elapsed(&mut self, row: &StreamRow, clock: &Clock) -> Result<f64> {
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
        let Some((earlier, later)) = clock.interval(format) else { return Ok(1.0) };
        let is_counted = self.scale != TimeScale::Ignored && !self.spacing.skips_gaps;
        ensure!(
            !is_counted || !later.is_adrift_from(earlier),
            "{}: {} {ADRIFT}",
            row.at(),
            quoted(row.time.unwrap_or_default())
        );
        Ok(self.pace.elapsed(Interval::new(earlier, later)))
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

    /// What to tell the user, if its times have followed no grid.
    pub fn unevenness(&self) -> Option<&'static str> {
        (self.pace == Pace::Uneven).then_some(Pace::UNEVEN)
    }
}
