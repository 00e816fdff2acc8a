//! Sequences, grouped into jobs for threads.

use std::ops::Range;

use crate::Sequences;

/// The rows of a sequence, and its weight.
pub(super) type Span = (Range<usize>, f64);

/// How many sequences make a job that is worth handing to a thread. It depends on the data alone,
/// so sums come out the same on any number of threads.
pub(super) fn batch_length(spans: &[Span]) -> usize {
    let rows: usize = spans.iter().map(|(range, _)| range.len()).sum();
    (4096 * spans.len() / rows.max(1)).max(1)
}

pub(super) fn spans(data: &Sequences) -> Vec<Span> {
    data.ranges().enumerate().map(|(sequence, range)| (range, data.weight(sequence))).collect()
}
