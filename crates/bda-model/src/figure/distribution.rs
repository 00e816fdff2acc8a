//! Distributions in pictures.

use bda_core::report::span;
use bda_core::{Summary, Univariate};

use super::{Mark, Panel};

/// Points along a drawn density, and the most bars for a count.
const POINTS: u32 = 400;

fn curve(
    distribution: &dyn Univariate,
    (low, high): (f64, f64),
) -> impl Iterator<Item = (f64, f64)> {
    let places =
        (0..=POINTS).map(move |step| low + (high - low) * f64::from(step) / f64::from(POINTS));
    let snap = |x: f64| if distribution.is_discrete() { x.round() } else { x };
    // Where a density has no bound, its tip would flatten all else in the picture.
    let ends = <[f64; 2]>::from(distribution.support());
    let is_unbounded = ends.map(|end| distribution.ln_pdf(end) == f64::INFINITY);
    let (median, ceiling) = (distribution.median(), 4.0 * distribution.pdf(distribution.median()));
    let is_shown =
        move |&(x, y): &(f64, f64)| y <= ceiling || !is_unbounded[usize::from(x > median)];
    places.map(snap).map(|x| (x, distribution.pdf(x))).filter(is_shown)
}

/// The density over `range` as a line, or as bars for a count with few values there.
#[doc(hidden)]
pub fn density_mark(distribution: &dyn Univariate, range: (f64, f64)) -> Mark {
    let mut points: Vec<_> = curve(distribution, range).collect();
    points.dedup_by_key(|point| point.0);
    if has_bars(distribution, range) { Mark::bars(points, 0.8) } else { Mark::line(points) }
}

fn has_bars(distribution: &dyn Univariate, (low, high): (f64, f64)) -> bool {
    distribution.is_discrete() && high - low <= f64::from(POINTS) / 4.0
}

/// A panel of the density of `label`, with its central interval marked.
#[doc(hidden)]
pub fn density_panel(label: &str, distribution: &dyn Univariate, summary: &Summary) -> Panel {
    let (range, [low, high]) = (span(distribution), summary.central);
    let panel =
        Panel::new(label, if distribution.is_discrete() { "probability" } else { "density" });
    if has_bars(distribution, range) {
        let counts =
            (range.0 as i64..=range.1 as i64).map(|count| (count as f64, count.to_string()));
        return panel
            .x_ticks(counts)
            .mark(density_mark(distribution, range))
            .mark(Mark::vertical([low - 0.5, high + 0.5]));
    }
    let inside =
        curve(distribution, (low.max(range.0), high.min(range.1))).map(|(x, y)| (x, 0.0, y));
    panel.mark(Mark::band(inside)).mark(density_mark(distribution, range))
}
