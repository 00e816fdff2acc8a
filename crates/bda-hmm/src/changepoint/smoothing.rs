//! The probability of a change at each row, given all the data.
//!
//! Given a change at a row, the segment before it has the filter's distribution at the row before,
//! whatever came later. So one backward sweep over the filter's probabilities smooths them. They
//! are too many to keep, so each stretch is filtered again from a checkpoint.

use std::ops::Range;

use bda_conjugate::Conjugate;
use bda_core::Rows;
use rayon::prelude::*;

use super::filter::Filter;
use super::runs::Fate;
use crate::Result;

/// Stretches that are filtered again side by side, at most. Each holds its record in memory.
const MOST_AT_ONCE: usize = 8;

/// What the filter held just before a row.
struct Step {
    probabilities: Vec<f64>,
    fates: Option<Vec<Fate>>,
}

/// Each of `checkpoints` is a stretch of `rows` and the filter before it. `last` is the filter's
/// probabilities after the last row.
pub(super) fn change_probabilities<P: Conjugate>(
    checkpoints: &[(Range<usize>, Filter<P>)],
    rows: Rows,
    last: Vec<f64>,
) -> Result<Vec<f64>> {
    let mut smoothed = last;
    let mut changes = Vec::with_capacity(rows.len());
    for batch in checkpoints.rchunks(rayon::current_num_threads().min(MOST_AT_ONCE)) {
        let records: Vec<Vec<Step>> = batch
            .par_iter()
            .map(|(stretch, filter)| record(filter.clone(), rows.slice(stretch.clone())))
            .collect::<Result<_>>()?;
        changes.extend(records.iter().flatten().rev().map(|step| step_back(&mut smoothed, step)));
    }
    changes.reverse();
    if let Some(first) = changes.first_mut() {
        *first = 0.0;
    }
    Ok(changes)
}

fn record<P: Conjugate>(mut filter: Filter<P>, rows: Rows) -> Result<Vec<Step>> {
    let step = |index| {
        let probabilities = filter.candidates().probabilities.clone();
        let fates = filter.make_room();
        filter.advance(&rows.row(index).collect::<Vec<_>>())?;
        Ok(Step { probabilities, fates })
    };
    (0..rows.len()).map(step).collect()
}

/// Turns the smoothed probabilities of a row's candidates into those of the row before, and returns
/// the probability of a change between the two.
fn step_back(smoothed: &mut Vec<f64>, step: &Step) -> f64 {
    let change = smoothed.pop().unwrap_or(0.0);
    if let Some(fates) = &step.fates {
        *smoothed = fates.iter().map(|fate| smoothed[fate.heir] * fate.share).collect();
    }
    for (smoothed, filtered) in smoothed.iter_mut().zip(&step.probabilities) {
        *smoothed += change * filtered;
    }
    change.min(1.0)
}
