//! Keeping the times of a stream in order.

use anyhow::{Result, bail};

use super::stream::StreamRow;
use super::time::{FORMATS, TimeFormat};
use crate::failure::quoted;

/// The latest time of one sequence in a stream, which cannot be put in order afterwards.
#[derive(Debug, Default)]
pub(crate) struct Clock {
    /// The latest key under each format that has read the times so far as running forwards.
    readings: Vec<(TimeFormat, f64)>,
}

impl Clock {
    /// Moves on to the time of `row`, and refuses one that runs backwards.
    pub(crate) fn advance(&mut self, row: &StreamRow) -> Result<()> {
        let Some(time) = row.time else { return Ok(()) };
        if self.readings.is_empty() {
            self.readings
                .extend(FORMATS.iter().filter_map(|format| Some((*format, format.key(time)?))));
            return Ok(());
        }
        let mut runs_backwards = false;
        self.readings.retain_mut(|(format, latest)| {
            let Some(key) = format.key(time) else { return false };
            runs_backwards |= key < *latest;
            key >= std::mem::replace(latest, key)
        });
        if runs_backwards && self.readings.is_empty() {
            bail!(
                "{}: {} is earlier than the row before, and a stream cannot be reordered; \
                 put the rows oldest first",
                row.at_time(),
                quoted(time)
            );
        }
        Ok(())
    }
}
