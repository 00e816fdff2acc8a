//! What `bda changepoints` found, as JSON, as a report and as CSV.

use std::ops::Range;

use anyhow::Result;
use bda_hmm::changepoint::Segmentation;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::common::Common;
use crate::exact::{Belief, FamilyName, Sample};
use crate::input::Table;
use crate::report::{self, Report, counted, fixed, number, number_within, probability};
use crate::series::write_per_row;

/// The most segments in a report.
const MOST_SEGMENTS: usize = 100;
/// The most parameters of each.
const MOST_COLUMNS: usize = 6;

#[derive(Serialize)]
pub(super) struct Findings {
    pub(super) prior: Belief,
    expected_length: f64,
    changes: Vec<Change>,
    pub(super) segments: Vec<Segment>,
    expected_changes: f64,
    ln_evidence: f64,
    /// Whether no candidates were merged.
    exact: bool,
    /// Of a change at each row of the table.
    #[serde(skip)]
    pub(super) probabilities: Vec<f64>,
    #[serde(skip)]
    family: FamilyName,
    #[serde(skip)]
    names: Vec<String>,
    #[serde(skip)]
    is_default_prior: bool,
}

/// A row, as the file numbers and labels it.
#[derive(Clone, Serialize)]
struct Place {
    row: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sequence: Option<String>,
}

#[derive(Serialize)]
struct Change {
    #[serde(flatten)]
    place: Place,
    probability: f64,
}

#[derive(Serialize)]
pub(super) struct Segment {
    #[serde(flatten)]
    start: Place,
    length: usize,
    /// Each parameter's posterior mean.
    parameters: Map<String, Value>,
    /// In the table.
    #[serde(skip)]
    pub(super) rows: Range<usize>,
    #[serde(skip)]
    pub(super) means: Vec<f64>,
    /// Whether a change starts it, as opposed to the start of a sequence.
    #[serde(skip)]
    pub(super) follows_change: bool,
}

impl Findings {
    pub(super) fn new(
        sample: &Sample,
        prior: Belief,
        is_default_prior: bool,
        expected_length: f64,
    ) -> Self {
        Self {
            prior,
            expected_length,
            changes: Vec::new(),
            segments: Vec::new(),
            expected_changes: 0.0,
            ln_evidence: 0.0,
            exact: true,
            probabilities: Vec::new(),
            family: sample.family,
            names: sample.parameter_names(),
            is_default_prior,
        }
    }

    /// Adds what was `found`, with the parameters' `means` in each segment.
    pub(super) fn add(&mut self, table: &Table, found: &Segmentation, means: Vec<Vec<f64>>) {
        let firsts: Vec<_> = table.ranges().map(|rows| rows.start).collect();
        let sequence = |row| firsts.partition_point(|&first| first <= row) - 1;
        let place = |row: usize| Place {
            row: table.file_row(row) + 1,
            time: table.time(row).map(String::from),
            sequence: table.sequence_names().map(|names| names.get(sequence(row)).to_owned()),
        };
        self.changes.extend(
            found
                .changes()
                .iter()
                .map(|change| Change { place: place(change.row), probability: change.probability }),
        );
        self.segments.extend(found.segments().zip(means).map(|(rows, means)| Segment {
            start: place(rows.start),
            length: rows.len(),
            parameters:
                self.names.iter().cloned().zip(means.iter().map(|&mean| mean.into())).collect(),
            follows_change: rows.start > firsts[sequence(rows.start)],
            rows,
            means,
        }));
        self.probabilities.extend(found.change_probabilities());
        self.expected_changes += found.expected_changes();
        self.ln_evidence += found.ln_evidence();
        self.exact &= found.is_exact();
    }

    pub(super) fn report(&self, table: &Table) -> Report {
        let mut report =
            Report::new(format!("Model: {} segments, on {}", self.family, table.describe()));
        let origin = if self.is_default_prior { ", scaled to the data" } else { "" };
        report.line(format!(
            "Prior: {}{origin}; a change every {} rows",
            self.prior.text,
            number(self.expected_length)
        ));
        let caption = format!(
            "The most probable segmentation has {}:",
            counted(self.changes.len(), "change")
        );
        report.captioned(caption, &self.segment_table(table));
        if self.segments.len() > MOST_SEGMENTS || self.segments[0].means.len() > MOST_COLUMNS {
            report.line("--json has every segment and every parameter.");
        }
        report.line(format!(
            "Expected number of changes, over all segmentations: {}",
            fixed(self.expected_changes, 2)
        ));
        report.line(format!("Log evidence: {}", fixed(self.ln_evidence, 3)));
        if !self.exact {
            report.line("The series is long, so nearly alike candidates were merged: the figures are approximate.");
        }
        report
    }

    fn segment_table(&self, table: &Table) -> report::Table {
        let shown = &self.segments[..self.segments.len().min(MOST_SEGMENTS)];
        let columns = shown[0].means.len().min(MOST_COLUMNS);
        let labels =
            table.sequence_names().map(|_| "sequence").into_iter().chain(table.time_name());
        let names = self.names[..columns].iter().map(String::as_str);
        let mut lines =
            report::Table::new(labels.chain(["first row", "rows", "P(change there)"]).chain(names));
        // Digits enough to tell the segments apart.
        let range = |column: usize| {
            shown
                .iter()
                .map(|each| (each.means[column] - shown[0].means[column]).abs())
                .fold(0.0, f64::max)
        };
        for Segment { start, length, rows, means, follows_change, .. } in shown {
            let change = if *follows_change { self.probabilities[rows.start] } else { f64::NAN };
            let labels = start.sequence.iter().chain(&start.time).cloned();
            let means = (0..columns).map(|column| number_within(means[column], range(column)));
            lines.row(
                labels
                    .chain([start.row.to_string(), length.to_string(), probability(change)])
                    .chain(means),
            );
        }
        lines
    }

    /// Writes each row's segment, counted from 1, and the probability of a change there.
    pub(super) fn write_rows(&self, table: &Table, common: &Common) -> Result<()> {
        let header = ["segment", "probability"].map(String::from).to_vec();
        write_per_row(common.destination()?, table, &common.read, header, |row, line| {
            line.count(self.segments.partition_point(|segment| segment.rows.start <= row));
            line.number(self.probabilities[row]);
        })
    }
}
