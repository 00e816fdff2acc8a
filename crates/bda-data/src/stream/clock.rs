//! The times of one sequence in a stream.

use bda_core::report::quoted;

use super::{Span, StreamRow};
use crate::Time;
use crate::error::{Result, bail, ensure};
use crate::time::TimeFormat;

/// The latest time of one sequence in a stream, which cannot be put in order afterwards.
#[derive(Debug, Default)]
pub(super) struct Clock {
    /// The latest time and any before it, under each format that has read the labels so far as
    /// running forwards.
    readings: Vec<(TimeFormat, Time, Option<Time>)>,
}

impl Clock {
    /// Whether the latest label was read as a time.
    pub(super) fn is_running(&self) -> bool {
        !self.readings.is_empty()
    }

    /// Whether `format` has read all its times as running forwards.
    pub(super) fn allows(&self, format: TimeFormat) -> bool {
        self.readings.iter().any(|(own, ..)| *own == format)
    }

    /// The last two times, as the `preferred` format reads them if it does.
    pub(super) fn interval(&self, preferred: Option<TimeFormat>) -> Option<Span> {
        let reading = self.readings.iter().find(|(format, ..)| Some(*format) == preferred);
        let &(_, latest, before) = reading.or(self.readings.first())?;
        Some((before?, latest))
    }

    /// Moves on to the time of `row`, and refuses one that runs backwards.
    pub(super) fn advance(&mut self, row: &StreamRow) -> Result<()> {
        let (Some(label), Some(place)) = (row.time, row.plan.time) else { return Ok(()) };
        if self.readings.is_empty() {
            let formats = TimeFormat::candidates(&[label], row.plan.date_order).into_iter();
            self.readings
                .extend(formats.filter_map(|format| Some((format, format.read(label)?, None))));
            return Ok(());
        }
        // The likeliest format comes first.
        let (likeliest, _, before) = self.readings[0];
        let mut is_read = false;
        let mut runs_backwards = false;
        self.readings.retain_mut(|(format, latest, before)| {
            let Some(time) = format.read(label) else { return false };
            is_read = true;
            let follows = time.follows(*before.insert(std::mem::replace(latest, time)));
            runs_backwards |= !follows && !format.is_far_fetched(label);
            follows
        });
        let at = || row.plan.at_cell(row.index.line(row.row), place);
        ensure!(
            is_read || before.is_none() || likeliest.is_far_fetched(label),
            "{}: {} is not a time like the others",
            at(),
            quoted(label)
        );
        if runs_backwards && self.readings.is_empty() {
            bail!(
                "{}: {} is earlier than the row before, and a stream cannot be reordered; \
                 put the rows oldest first, or pass --time '' to take them as they come",
                at(),
                quoted(label)
            );
        }
        Ok(())
    }
}
