//! Keeps only what the eye could tell apart, so that a million rows make a small file.

use std::collections::HashSet;

use super::axis::Scale;
use bda_model::figure::Point;

/// Strips across the panel, each about two pixels wide as shown.
const STRIPS: f64 = 500.0;
/// The most dots or strokes in one mark.
const MOST_ITEMS: usize = 2_000;

fn strip(scale: &Scale, x: f64) -> usize {
    (scale.fraction(x) * STRIPS) as usize
}

pub(super) fn is_finite((x, y): Point) -> bool {
    x.is_finite() && y.is_finite()
}

/// The unbroken pieces of a line, through the lowest and highest point of each strip.
pub(super) fn line(points: &[Point], x: &Scale) -> Vec<Vec<Point>> {
    let mut pieces = vec![Vec::new()];
    for run in points.chunk_by(|a, b| strip(x, a.0) == strip(x, b.0)) {
        let shown = || run.iter().copied().filter(|point| is_finite(*point));
        let by_height = |a: &Point, b: &Point| a.1.total_cmp(&b.1);
        let piece = pieces.last_mut().expect("there is always a piece");
        match shown().min_by(by_height).zip(shown().max_by(by_height)) {
            Some((low, high)) if low == high => piece.push(low),
            Some((low, high)) if low.0 <= high.0 => piece.extend([low, high]),
            Some((low, high)) => piece.extend([high, low]),
            None => pieces.push(Vec::new()),
        }
    }
    pieces.retain(|piece| !piece.is_empty());
    pieces
}

/// The outline of a band, averaged over each strip so that stacked bands still meet.
pub(super) fn band(spans: &[(f64, f64, f64)], x: &Scale) -> Vec<Point> {
    let (mut lower, mut upper) = (Vec::new(), Vec::new());
    for run in spans.chunk_by(|a, b| strip(x, a.0) == strip(x, b.0)) {
        let shown = run.iter().filter(|(x, low, high)| x.is_finite() && !(low + high).is_nan());
        let count = shown.clone().count() as f64;
        if count > 0.0 {
            lower.push((run[0].0, shown.clone().map(|span| span.1 / count).sum()));
            upper.push((run[0].0, shown.map(|span| span.2 / count).sum()));
        }
    }
    lower.extend(upper.into_iter().rev());
    lower
}

/// The bar that reaches furthest in each strip.
pub(super) fn bars(tops: &[Point], x: &Scale) -> Vec<Point> {
    let furthest = |run: &[Point]| {
        let shown = run.iter().copied().filter(|top| is_finite(*top) && top.1 != 0.0);
        shown.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))
    };
    tops.chunk_by(|a, b| strip(x, a.0) == strip(x, b.0)).filter_map(furthest).collect()
}

/// One item for each cell of the finest grid that leaves few enough. Outliers always stay.
pub(super) fn scattered<T: Copy>(
    items: impl Iterator<Item = T>,
    (x, y): (&Scale, &Scale),
    place: impl Fn(T) -> Point,
) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    let mut cells = STRIPS;
    while items.len() > MOST_ITEMS {
        let mut taken = HashSet::with_hasher(foldhash::fast::FixedState::default());
        items.retain(|item| {
            let point = place(*item);
            let cell = (x.fraction(point.0) * cells, y.fraction(point.1) * cells / 3.0);
            taken.insert((cell.0 as u16, cell.1 as u16))
        });
        cells /= 1.25;
    }
    items
}
