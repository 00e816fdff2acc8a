//! The most probable segmentation of a whole series.

use std::ops::Range;

use bda_conjugate::Conjugate;
use bda_core::distribution::Finite;
use bda_core::log_space::softmax;
use bda_core::{LogDensity, Rows, Univariate};
use serde::Serialize;

use super::filter::{Filter, Series, is_missing};
use super::smoothing;
use crate::{Result, Sequences};

/// The most rows together that are outliers, as opposed to a segment.
const LONGEST_OUTLIER: usize = 2;
/// A row less probable than this is left out of the distribution of a change's place.
const NEGLIGIBLE: f64 = 1e-15;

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
    places: Vec<Finite>,
    outliers: Vec<usize>,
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
            for place in &part.places {
                let moved =
                    place.atoms().into_iter().map(|row| (first as f64 + row, place.pdf(row)));
                all.places.push(Finite::new(moved.collect::<Vec<_>>())?);
            }
            all.outliers.extend(part.outliers.iter().map(|row| first + row));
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

    /// With the evidence for the rows before a change of variable, which adds `ln_jacobian`.
    pub(super) fn with_jacobian(self, ln_jacobian: f64) -> Self {
        Self { ln_evidence: self.ln_evidence + ln_jacobian, ..self }
    }

    pub(super) fn with_outliers(self, mut outliers: Vec<usize>) -> Self {
        outliers.sort_unstable();
        Self { outliers, ..self }
    }

    /// For each of those changes, the distribution of its row, given that it is the only one between
    /// the changes before and after it.
    pub fn places(&self) -> &[Finite] {
        &self.places
    }

    /// The rows that were set aside as wild, in order.
    pub fn outliers(&self) -> &[usize] {
        &self.outliers
    }

    /// The rows of each segment of that segmentation, in order.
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

/// A filter's pass over one sequence.
pub(super) struct ForwardPass<P> {
    /// Each stretch of rows and the filter before it, for the smoother.
    checkpoints: Vec<(Range<usize>, Filter<P>)>,
    last: Filter<P>,
    /// The first row of each segment of the most probable segmentation, and then the number of rows.
    bounds: Vec<usize>,
}

impl<P: Conjugate> ForwardPass<P> {
    /// Runs `filter` over a checked `series`, keeping a copy of it every `stretch` rows.
    pub(super) fn new(mut filter: Filter<P>, series: Series, stretch: usize) -> Result<Self> {
        let (rows, mut checkpoints) = (series.rows, Vec::new());
        let mut last_starts = Vec::with_capacity(rows.len());
        let mut row = Vec::new();
        for index in 0..rows.len() {
            if index % stretch == 0 {
                checkpoints.push((index..rows.len().min(index + stretch), filter.clone()));
            }
            filter.make_room();
            filter.advance_in(series, index, &mut row)?;
            last_starts.push(filter.candidates().best_path_start());
        }
        let bounds = [&[0], &trace_back(&last_starts)[..], &[rows.len()]].concat();
        Ok(Self { checkpoints, last: filter, bounds })
    }

    /// What the pass alone says: the most probable segments and the evidence, but no probabilities.
    pub(super) fn outline(mut self) -> Segmentation {
        let rows = self.bounds.pop().unwrap_or(0);
        Segmentation {
            starts: self.bounds,
            probabilities: vec![0.0; rows],
            ln_evidence: self.last.ln_evidence(),
            ..Segmentation::default()
        }
    }

    /// The one or two observed rows that make up a segment or two of their own, between longer ones.
    pub(super) fn isolated_rows(&self, rows: Rows, responses: usize) -> Vec<usize> {
        let is_observed = |row: &usize| !is_missing(&Vec::from_iter(rows.row(*row)), responses);
        let first_few = |ends: &[usize]| {
            Vec::from_iter((ends[0]..ends[1]).filter(is_observed).take(LONGEST_OUTLIER + 1))
        };
        let segments: Vec<_> = self.bounds.windows(2).map(first_few).collect();
        let is_short = |segment: &Vec<usize>| segment.len() <= LONGEST_OUTLIER;
        let together = segments.chunk_by(|a, b| is_short(a) && is_short(b));
        let among_others = together.filter(|together| together.len() < segments.len());
        among_others.map(<[_]>::concat).filter(is_short).flatten().collect()
    }

    /// Looks back over the same `series`. `ln_allowed` is the log of the prior probability of the
    /// segmentations that `min_length` allows.
    pub(super) fn smooth(
        self,
        prior: &P,
        series: Series,
        min_length: usize,
        ln_allowed: f64,
    ) -> Result<Segmentation> {
        let Self { checkpoints, last, mut bounds } = self;
        let filtered = last.candidates().probabilities.clone();
        let probabilities = smoothing::change_probabilities(&checkpoints, series, filtered)?;
        let ln_odds = |row| last.hazard_over(series.steps_into(row)).ln_odds;
        let place = |ends: &[usize]| {
            place_of_one_change(prior, series, &ln_odds, ends[0]..ends[2], min_length)
        };
        let places = bounds.windows(3).map(place).collect::<Result<_>>()?;
        bounds.pop();
        let change = |&row: &usize| Change { row, probability: probabilities[row] };
        Ok(Segmentation {
            changes: bounds[1..].iter().map(change).collect(),
            starts: bounds,
            places,
            outliers: Vec::new(),
            probabilities,
            ln_evidence: last.ln_evidence() - ln_allowed,
            merged: !last.is_exact(),
        })
    }
}

/// The distribution of the row at which the rows `within` a range change, if they do so once.
fn place_of_one_change<P: Conjugate>(
    prior: &P,
    series: Series,
    ln_odds: &dyn Fn(usize) -> f64,
    within: Range<usize>,
    min_length: usize,
) -> Result<Finite> {
    let responses = prior.family().responses();
    let mut row = Vec::new();
    let is_observed = |&index: &usize| {
        series.write_row(index, 0, &mut row);
        !is_missing(&row, responses)
    };
    let observed: Vec<_> = within.clone().filter(is_observed).collect();
    let mut take = |posterior: &mut P, index: usize, depth: usize| {
        let mut ln_predictive = [0.0];
        let ln_jacobian = series.write_row(index, depth.min(series.order()), &mut row);
        P::predict_and_update(std::slice::from_mut(posterior), &row, &mut ln_predictive);
        ln_predictive[0] + ln_jacobian
    };
    // The log evidence of a segment of the first few observed rows, from none to all.
    let mut before = vec![0.0];
    let mut posterior = prior.clone();
    for (depth, &index) in observed.iter().enumerate() {
        before.push(before[depth] + take(&mut posterior, index, depth));
    }
    // That of a segment of the rest. Its opening rows are whitened differently for each start.
    let mut after = vec![0.0; observed.len() + 1];
    let mut posterior = prior.clone();
    let mut ln_settled = 0.0;
    for start in (0..observed.len()).rev() {
        let (opening, settled) =
            observed[start..].split_at(series.order().min(observed.len() - start));
        ln_settled += settled.first().map_or(0.0, |&index| take(&mut posterior, index, usize::MAX));
        after[start] = ln_settled;
        if !opening.is_empty() {
            let mut whole = posterior.clone();
            let each =
                opening.iter().enumerate().map(|(depth, &index)| take(&mut whole, index, depth));
            after[start] += each.sum::<f64>();
        }
    }
    let ln_weight = |cut: usize| {
        let earlier = observed.partition_point(|&index| index < within.start + cut);
        before[earlier] + ln_odds(within.start + cut) + after[earlier]
    };
    let cuts = min_length..=within.len() - min_length;
    let mut weights: Vec<f64> = cuts.clone().map(ln_weight).collect();
    softmax(&mut weights);
    let weighted = cuts.map(|cut| (within.start + cut) as f64).zip(weights);
    Ok(Finite::new(Vec::from_iter(weighted.filter(|(_, weight)| *weight > NEGLIGIBLE)))?)
}

/// The changes, given for each row the start of the last segment of the best path that ends there.
fn trace_back(last_starts: &[usize]) -> Vec<usize> {
    let before = |&start: &usize| Some(last_starts[start.checked_sub(1)?]);
    let starts = std::iter::successors(last_starts.last().copied(), before);
    let mut changes: Vec<usize> = starts.filter(|&start| start > 0).collect();
    changes.reverse();
    changes
}
