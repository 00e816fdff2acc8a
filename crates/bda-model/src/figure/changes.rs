//! The series with its segments, above the probability of a change at each row.

use bda_changepoint::named::{Findings, Segment};
use bda_conjugate::named::{FamilyName, Sample};

use super::series::{along_time, position, ticks};
use super::{Color, Figure, Mark};
use bda_data::Table;

/// The `findings` in a `sample`, which was read from `table`.
pub fn change_points(findings: &Findings, sample: &Sample, table: &Table) -> Figure {
    let rows = sample.rows();
    let is_share = sample.family.has_sizes();
    let height =
        |row: usize| rows.column(0)[row] / if is_share { rows.column(1)[row] } else { 1.0 };
    let label = match &sample.columns[..] {
        [count, per] if is_share && !per.is_empty() => format!("{count} / {per}"),
        columns => columns[0].clone(),
    };
    let level = |segment: &Segment| match sample.family {
        FamilyName::Categorical | FamilyName::Regression => f64::NAN,
        FamilyName::Exponential => segment.mean(0).recip(),
        _ => segment.mean(0),
    };
    let edge = |row| position(table, row) - 0.5;
    let levels = findings
        .segments
        .iter()
        .map(|each| ((edge(each.rows.start), level(each)), (edge(each.rows.end), level(each))));
    let changes = findings
        .segments
        .iter()
        .filter(|each| each.follows_change)
        .map(|each| edge(each.rows.start));

    let ordinary = (0..rows.len()).filter(|row| findings.outlying_rows.binary_search(row).is_err());
    let mut series = along_time(table, 0..rows.len(), &label)
        .mark(
            Mark::points(ordinary.clone().map(|row| (position(table, row), height(row))))
                .color(Color::Muted),
        )
        .mark(Mark::vertical(changes))
        .mark(Mark::segments(levels));
    if !findings.outlying_rows.is_empty() {
        // At their own heights they would flatten the rest.
        let [low, high] =
            [f64::min, f64::max].map(|pick| ordinary.clone().map(height).fold(f64::NAN, pick));
        let margin = 0.1 * (high - low);
        let at_edge =
            |&row: &usize| (position(table, row), height(row).max(low - margin).min(high + margin));
        let outliers = Mark::points(findings.outlying_rows.iter().map(at_edge));
        series = series
            .mark(outliers.color(Color::Series(1)).label("outlier, at the edge if beyond it"));
    }
    if sample.family == FamilyName::Categorical {
        series = series.y_ticks(ticks(&sample.symbols));
    }
    let tops = findings
        .probabilities
        .iter()
        .enumerate()
        .map(|(row, &probability)| (position(table, row), probability));
    let probabilities = along_time(table, 0..rows.len(), "P(change)")
        .mark(Mark::line(tops))
        .y_range(0.0, 1.0)
        .height(0.6);

    Figure::new(format!("Change points in {label}"), [series, probabilities])
}
