//! Distributions in a report: their summaries in a table, and a density in one line of text.

use std::fmt::Display;

use super::{Table, interval, number, number_within, percent};
use crate::{Summary, Univariate};

/// The probability that a picture leaves out on each side.
const TAIL: f64 = 1e-3;
const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// One bar per height, scaled to the tallest finite one.
pub fn sketch(heights: &[f64]) -> String {
    let tallest = heights.iter().copied().filter(|height| height.is_finite()).fold(0.0, f64::max);
    // The cast takes NaN to 0, and an infinite height to the top.
    let bar = |height: &f64| BARS[((height / tallest * 8.0).round() as usize).min(8)];
    heights.iter().map(bar).collect()
}

/// A sketch of `density` from `low` to `high`, between those two numbers.
pub fn sketch_density(low: f64, high: f64, density: impl Fn(f64) -> f64) -> String {
    const WIDTH: u32 = 32;
    let middle = |bar| low + (high - low) * (f64::from(bar) + 0.5) / f64::from(WIDTH);
    let heights: Vec<_> = (0..WIDTH).map(middle).map(density).collect();
    let end = |value| number_within(value, high - low);
    format!("{} {} {}", end(low), sketch(&heights), end(high))
}

/// A table with a row for each named summary, under the `heading` of the names.
pub fn summary_table<'a>(
    heading: &str,
    level: f64,
    rows: impl IntoIterator<Item = (impl Display, &'a Summary)>,
) -> Table {
    let [central, hdi] =
        ["central", "highest density"].map(|kind| format!("{} {kind}", percent(level)));
    let mut table = Table::new([heading, "mean", "sd", "median", &central, &hdi]);
    for (name, summary) in rows {
        let [low, high] = summary.central;
        let centre = |value: f64| number_within(value, high - low);
        let pieces: Vec<_> = summary.hdi.iter().map(|&[low, high]| interval(low, high)).collect();
        table.row([
            name.to_string(),
            centre(summary.mean.unwrap_or(f64::NAN)),
            number(summary.sd.unwrap_or(f64::NAN)),
            centre(summary.median),
            interval(low, high),
            pieces.join(" "),
        ]);
    }
    table
}

/// The range that shows a distribution: nearly all of it, but not the far end of a heavy tail.
pub fn span(distribution: &dyn Univariate) -> (f64, f64) {
    let (first, third) = (distribution.quantile(0.25), distribution.upper_quantile(0.25));
    let reach = 8.0 * (third - first) + if distribution.is_discrete() { 8.0 } else { 0.0 };
    (
        distribution.quantile(TAIL).max(first - reach),
        distribution.upper_quantile(TAIL).min(third + reach),
    )
}

/// The density in one line of text.
pub fn sketch_of(distribution: &dyn Univariate) -> String {
    let (low, high) = span(distribution);
    let snap = |x: f64| if distribution.is_discrete() { x.round() } else { x };
    sketch_density(low, high, |x| distribution.pdf(snap(x)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_scaled_to_the_tallest() {
        assert_eq!(sketch(&[0.0, 1.0, 2.0, f64::INFINITY, f64::NAN]), " ▄██ ");
    }
}
