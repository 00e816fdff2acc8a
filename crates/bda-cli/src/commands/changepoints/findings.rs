//! What `bda changepoints` found, as JSON, as a report and as CSV.

use std::ops::Range;

use anyhow::Result;
use bda_core::summary::central_interval;
use bda_hmm::changepoint::Segmentation;
use serde::Serialize;

use crate::common::Common;
use crate::exact::{Belief, ModelOptions};
use crate::failure::printable;
use crate::input::Table;
use crate::output::ByName;
use crate::report::{self, Report, counted, fixed, number, number_within, percent, probability};
use crate::series::write_per_row;

/// The most segments in a report.
const MOST_SEGMENTS: usize = 100;
/// The most parameters of each.
const MOST_COLUMNS: usize = 6;
/// The most outliers that it names.
const MOST_OUTLIERS: usize = 20;

#[derive(Serialize)]
pub(super) struct Findings<'a> {
    pub(super) prior: &'a Belief,
    expected_length: f64,
    changes: Vec<Change<'a>>,
    pub(super) segments: Vec<Segment<'a>>,
    outliers: Vec<Place<'a>>,
    expected_changes: f64,
    ln_evidence: f64,
    /// Whether no candidates were merged.
    exact: bool,
    level: f64,
    /// In the table.
    #[serde(skip)]
    pub(super) outlying_rows: &'a [usize],
    /// Of a change at each row of the table.
    #[serde(skip)]
    pub(super) probabilities: &'a [f64],
}

/// A row, as the file numbers and labels it.
#[derive(Serialize)]
struct Place<'a> {
    row: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sequence: Option<&'a str>,
}

#[derive(Serialize)]
struct Change<'a> {
    #[serde(flatten)]
    place: Place<'a>,
    probability: f64,
    /// An interval for its row, and the same as times.
    central: [usize; 2],
    #[serde(skip_serializing_if = "Option::is_none")]
    central_time: Option<[&'a str; 2]>,
}

#[derive(Serialize)]
pub(super) struct Segment<'a> {
    #[serde(flatten)]
    start: Place<'a>,
    length: usize,
    /// Each parameter's posterior mean.
    parameters: ByName<'a, f64>,
    /// In the table.
    #[serde(skip)]
    pub(super) rows: Range<usize>,
    /// Whether a change starts it, as opposed to the start of a sequence.
    #[serde(skip)]
    pub(super) follows_change: bool,
}

impl Segment<'_> {
    pub(super) fn mean(&self, parameter: usize) -> f64 {
        self.parameters.0[parameter].1
    }
}

/// What the search gives under any prior.
pub(super) struct Found {
    pub(super) prior: Belief,
    pub(super) segmentation: Segmentation,
    /// The names of the parameters, and their means in each segment.
    pub(super) names: Vec<String>,
    pub(super) means: Vec<Vec<f64>>,
}

impl<'a> Findings<'a> {
    pub(super) fn new(
        found: &'a Found,
        table: &'a Table,
        expected_length: f64,
        level: f64,
    ) -> Result<Self> {
        let Found { prior, segmentation, names, means } = found;
        let firsts: Vec<_> = table.ranges().map(|rows| rows.start).collect();
        let sequence = |row| firsts.partition_point(|&first| first <= row) - 1;
        let place = |row: usize| Place {
            row: table.file_row(row) + 1,
            time: table.time(row),
            sequence: table.sequence_names().map(|names| names.get(sequence(row))),
        };
        let changes =
            segmentation.changes().iter().zip(segmentation.places()).map(|(change, row)| {
                let [first, last] = central_interval(row, level)?.map(|row| place(row as usize));
                Ok(Change {
                    place: place(change.row),
                    probability: change.probability,
                    central: [first.row, last.row],
                    central_time: first.time.zip(last.time).map(Into::into),
                })
            });
        let segments = segmentation.segments().zip(means).map(|(rows, means)| Segment {
            start: place(rows.start),
            length: rows.len(),
            parameters: ByName::new(names, means.iter().copied()),
            follows_change: rows.start > firsts[sequence(rows.start)],
            rows,
        });
        Ok(Self {
            prior,
            expected_length,
            changes: changes.collect::<Result<_>>()?,
            outliers: segmentation.outliers().iter().copied().map(place).collect(),
            outlying_rows: segmentation.outliers(),
            level,
            segments: segments.collect(),
            expected_changes: segmentation.expected_changes(),
            ln_evidence: segmentation.ln_evidence(),
            exact: segmentation.is_exact(),
            probabilities: segmentation.change_probabilities(),
        })
    }

    pub(super) fn report(&self, model: &ModelOptions, table: &Table) -> Report {
        let mut report =
            Report::new(format!("Model: {} segments, on {}", model.family, table.describe()));
        let origin = if model.prior.is_none() { ", scaled to the data" } else { "" };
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
        if self.segments.len() > MOST_SEGMENTS || self.segments[0].parameters.0.len() > MOST_COLUMNS
        {
            report.line("--json has every segment and every parameter.");
        }
        if !self.outliers.is_empty() {
            let name = |place: &Place| {
                place.time.map_or_else(|| format!("row {}", place.row), String::from)
            };
            let names: Vec<_> = self.outliers.iter().take(MOST_OUTLIERS).map(name).collect();
            let more = if self.outliers.len() > MOST_OUTLIERS { ", …" } else { "" };
            let count = counted(self.outliers.len(), "outlier");
            report.line(format!("Set aside {count}: {}{more}", printable(&names.join(", "))));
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
        let columns = shown[0].parameters.0.len().min(MOST_COLUMNS);
        let labels =
            table.sequence_names().map(|_| "sequence").into_iter().chain(table.time_name());
        let names = shown[0].parameters.0[..columns].iter().map(|(name, _)| *name);
        let central = format!("{} central", percent(self.level));
        let mut lines = report::Table::new(
            labels.chain(["first row", "rows", "P(change there)", &central]).chain(names),
        );
        let mut changes = self.changes.iter();
        // Digits enough to tell the segments apart.
        let range = |column: usize| {
            shown
                .iter()
                .map(|each| (each.mean(column) - shown[0].mean(column)).abs())
                .fold(0.0, f64::max)
        };
        for segment @ Segment { start, length, follows_change, .. } in shown {
            let (chance, central) = match follows_change.then(|| changes.next()).flatten() {
                Some(change) => {
                    let [first, last] = change
                        .central_time
                        .map_or(change.central.map(|row| row.to_string()), |times| {
                            times.map(String::from)
                        });
                    (change.probability, format!("[{first}, {last}]"))
                }
                None => (f64::NAN, "-".into()),
            };
            let labels = start.sequence.iter().chain(&start.time).map(|label| label.to_string());
            let means =
                (0..columns).map(|column| number_within(segment.mean(column), range(column)));
            lines.row(
                labels
                    .chain([
                        start.row.to_string(),
                        length.to_string(),
                        probability(chance),
                        central,
                    ])
                    .chain(means),
            );
        }
        lines
    }

    /// Writes each row's segment, counted from 1, and the probability of a change there.
    pub(super) fn write_rows(&self, table: &Table, common: &Common) -> Result<()> {
        let header = ["segment", "probability"].map(String::from).to_vec();
        write_per_row(common.destination()?, table, header, |row, line| {
            line.count(self.segments.partition_point(|segment| segment.rows.start <= row));
            line.number(self.probabilities[row]);
        })
    }
}
