//! The probability of a change at each row, given all the data.
//!
//! Given a change at a row, the segment before it has the filter's distribution at the row before,
//! whatever came later. So one backward sweep over the filter's probabilities smooths them. They
//! are too many to keep, so each stretch is filtered again from a checkpoint.

use std::ops::Range;

use bda_conjugate::Conjugate;
use rayon::prelude::*;

use super::filter::{Filter, Series};
use super::runs::Merger;
use crate::Result;

/// Stretches that are filtered again side by side, at most. Each holds its record in memory.
const MOST_AT_ONCE: usize = 8;

/// What the filter held just before each row of a stretch.
#[derive(Default)]
struct Record {
    /// The probabilities of the candidates, row after row.
    probabilities: Vec<f64>,
    /// Each row's among those, and what then became of the candidates.
    steps: Vec<(Range<usize>, Option<Vec<Merger>>)>,
}

/// Each of `checkpoints` is a stretch of the `series` and the filter before it. `last` is the filter's
/// probabilities after the last row.
pub(super) fn change_probabilities<P: Conjugate>(
    checkpoints: &[(Range<usize>, Filter<P>)],
    series: Series,
    last: Vec<f64>,
) -> Result<Vec<f64>> {
    let mut smoothed = last;
    let mut changes = Vec::with_capacity(series.rows.len());
    let at_once = rayon::current_num_threads().min(MOST_AT_ONCE);
    let mut records: Vec<_> = (0..at_once).map(|_| Record::default()).collect();
    for batch in checkpoints.rchunks(at_once) {
        let jobs = batch.par_iter().zip(&mut records);
        jobs.try_for_each(|((stretch, filter), record)| {
            record.fill(filter.clone(), series, stretch.clone())
        })?;
        for Record { probabilities, steps } in records[..batch.len()].iter().rev() {
            for (filtered, mergers) in steps.iter().rev() {
                changes.push(step_back(
                    &mut smoothed,
                    &probabilities[filtered.clone()],
                    mergers.as_deref(),
                ));
            }
        }
    }
    changes.reverse();
    if let Some(first) = changes.first_mut() {
        *first = 0.0;
    }
    Ok(changes)
}

impl Record {
    fn fill<P: Conjugate>(
        &mut self,
        mut filter: Filter<P>,
        series: Series,
        stretch: Range<usize>,
    ) -> Result<()> {
        self.probabilities.clear();
        self.steps.clear();
        let mut row = Vec::new();
        for index in stretch {
            let first = self.probabilities.len();
            self.probabilities.extend_from_slice(&filter.candidates().probabilities);
            self.steps.push((first..self.probabilities.len(), filter.make_room()));
            filter.advance_in(series, index, &mut row)?;
        }
        Ok(())
    }
}

/// Turns the smoothed probabilities of a row's candidates into those of the row before, and returns
/// the probability of a change between the two.
fn step_back(smoothed: &mut Vec<f64>, filtered: &[f64], mergers: Option<&[Merger]>) -> f64 {
    let change = smoothed.pop().unwrap_or(0.0);
    if let Some(mergers) = mergers {
        *smoothed = mergers.iter().map(|merger| smoothed[merger.survivor] * merger.share).collect();
    }
    for (smoothed, filtered) in smoothed.iter_mut().zip(filtered) {
        *smoothed += change * filtered;
    }
    change.min(1.0)
}
