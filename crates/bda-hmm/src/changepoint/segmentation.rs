//! The most probable segmentation of a whole series.

use std::ops::Range;

use bda_conjugate::Conjugate;
use bda_core::Rows;
use serde::Serialize;

use super::filter::Filter;
use super::smoothing;
use crate::{Result, Sequences};

/// The start of a new segment.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Change {
    /// The segment's first row, counted from 0.
    pub row: usize,
    /// The probability of a change at exactly that row, given all the data.
    pub probability: f64,
}

/// What a whole series says of its changes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Segmentation {
    /// The first row of each segment.
    starts: Vec<usize>,
    changes: Vec<Change>,
    probabilities: Vec<f64>,
    ln_evidence: f64,
    merged: bool,
}

impl Segmentation {
    /// Puts those of each sequence of `data` end to end.
    pub(super) fn joined(data: &Sequences, parts: Vec<Result<Self>>) -> Result<Self> {
        let mut all = Self::default();
        for (sequence, part) in parts.into_iter().enumerate() {
            let (part, first) = (part?, all.probabilities.len());
            all.starts.extend(part.starts.iter().map(|start| first + start));
            all.changes.extend(part.changes.iter().map(|at| Change { row: first + at.row, ..*at }));
            all.probabilities.extend(part.probabilities);
            all.ln_evidence += data.weight(sequence) * part.ln_evidence;
            all.merged |= part.merged;
        }
        Ok(all)
    }

    /// The changes of the most probable segmentation, in order.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The rows of each of its segments, in order.
    pub fn segments(&self) -> impl Iterator<Item = Range<usize>> {
        let ends = self.starts.iter().copied().skip(1).chain([self.probabilities.len()]);
        self.starts.iter().zip(ends).map(|(&start, end)| start..end)
    }

    /// For each row, the probability that it starts a new segment, given all the data. A sequence's first
    /// row has 0.
    pub fn change_probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// The mean number of changes. It counts those whose row is too uncertain to be probable.
    pub fn expected_changes(&self) -> f64 {
        self.probabilities.iter().sum()
    }

    /// The log-density of the data, summed over segmentations and their parameters.
    pub fn ln_evidence(&self) -> f64 {
        self.ln_evidence
    }

    /// Whether the series fitted the capacity, so that no candidates were merged.
    pub fn is_exact(&self) -> bool {
        !self.merged
    }
}

/// Runs `filter` over checked `rows`, keeping a copy of it every `stretch` rows for the smoother.
pub(super) fn segment<P: Conjugate>(
    mut filter: Filter<P>,
    rows: Rows,
    stretch: usize,
) -> Result<Segmentation> {
    let mut checkpoints = Vec::new();
    let mut last_starts = Vec::with_capacity(rows.len());
    let mut row = Vec::new();
    for index in 0..rows.len() {
        if index % stretch == 0 {
            checkpoints.push((index..rows.len().min(index + stretch), filter.clone()));
        }
        row.clear();
        row.extend(rows.row(index));
        filter.make_room();
        filter.advance(&row)?;
        last_starts.push(filter.candidates().best_path_start());
    }
    let last = filter.candidates().probabilities.clone();
    let probabilities = smoothing::change_probabilities(&checkpoints, rows, last)?;
    let change = |row| Change { row, probability: probabilities[row] };
    let changes = trace_back(&last_starts);
    Ok(Segmentation {
        starts: [&[0], &changes[..]].concat(),
        changes: changes.into_iter().map(change).collect(),
        probabilities,
        ln_evidence: filter.ln_evidence(),
        merged: !filter.is_exact(),
    })
}

/// The changes, given for each row the start of the last segment of the best path that ends there.
fn trace_back(last_starts: &[usize]) -> Vec<usize> {
    let before = |&start: &usize| Some(last_starts[start.checked_sub(1)?]);
    let starts = std::iter::successors(last_starts.last().copied(), before);
    let mut changes: Vec<usize> = starts.filter(|&start| start > 0).collect();
    changes.reverse();
    changes
}
