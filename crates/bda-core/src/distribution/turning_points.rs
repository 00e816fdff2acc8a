//! The peaks and troughs of a density that has no formula for them.

use super::Univariate;
use crate::numeric::maximize;

const SHOULDER_HALVINGS: usize = 3;

/// Sorts `points`, and drops repeats and any that are not finite.
pub(super) fn tidy(points: &mut Vec<f64>) {
    points.retain(|x| x.is_finite());
    points.sort_by(f64::total_cmp);
    points.dedup();
}

/// The turning points that show on `grid`, each refined between its neighbours there.
///
/// This is [`Univariate::turning_points`] for a density that may have several peaks.
pub fn find_turning_points(distribution: &dyn Univariate, mut grid: Vec<f64>) -> Vec<f64> {
    tidy(&mut grid);
    let height = |x: f64| (x, distribution.ln_pdf(x));
    let mut heights: Vec<_> = grid.into_iter().map(height).collect();
    // A shoulder, where the slope eases and steepens again, may hide a trough and a peak.
    for _ in 0..SHOULDER_HALVINGS {
        let slopes: Vec<f64> = heights
            .windows(2)
            .map(|ends| (ends[1].1 - ends[0].1) / (ends[1].0 - ends[0].0))
            .collect();
        let eases = |own: f64, other: f64| own * other > 0.0 && own.abs() < other.abs();
        let shoulders = (2..slopes.len()).filter(|&end| {
            eases(slopes[end - 1], slopes[end - 2]) && eases(slopes[end - 1], slopes[end])
        });
        let middle = |index: usize| heights[index].0.midpoint(heights[index + 1].0);
        let snap = |x: f64| if distribution.is_discrete() { x.floor() } else { x };
        let more: Vec<_> =
            shoulders.flat_map(|end| end - 2..=end).map(middle).map(snap).map(height).collect();
        heights.extend(more);
        heights.sort_by(|a, b| a.0.total_cmp(&b.0));
        heights.dedup_by_key(|point| point.0);
    }
    scan(&|x| distribution.ln_pdf(x), distribution.is_discrete(), &heights)
}

/// The turning points of `ln_pdf`, given its `heights` at some points in order.
pub(super) fn scan(
    ln_pdf: &dyn Fn(f64) -> f64,
    is_discrete: bool,
    heights: &[(f64, f64)],
) -> Vec<f64> {
    let mut points = Vec::new();
    let mut last_move: Option<(usize, bool)> = None;
    for (index, pair) in heights.windows(2).enumerate() {
        let rise = pair[1].1 - pair[0].1;
        // Rounding would otherwise put a turn at every point of a flat stretch.
        if rise.is_nan() || rise.abs() < 1e-13 * pair[0].1.abs().clamp(1.0, 1e300) {
            continue;
        }
        if let Some((start, was_rising)) = last_move.filter(|last| last.1 != (rise > 0.0)) {
            let sign = if was_rising { 1.0 } else { -1.0 };
            let around = [heights[start].0, pair[0].0, pair[1].0];
            points.push(refine(&|x| sign * ln_pdf(x), is_discrete, around));
        }
        last_move = Some((index, rise > 0.0));
    }
    tidy(&mut points);
    points
}

/// The peak of `height`, given three points of which the middle is the highest.
fn refine(height: &dyn Fn(f64) -> f64, is_discrete: bool, [lower, seen, upper]: [f64; 3]) -> f64 {
    if !is_discrete {
        let top = maximize(height, lower, upper);
        return if top.value > height(seen) { top.at } else { seen };
    }
    let (mut rising, mut falling) = (lower, upper);
    loop {
        let middle = rising.midpoint(falling).floor();
        if middle <= rising || middle >= falling {
            return if height(falling) > height(seen) { falling } else { seen };
        }
        *(if height(middle + 1.0) > height(middle) { &mut rising } else { &mut falling }) = middle;
    }
}

/// The highest of the turning points and the finite ends, unless two are unbounded or all are level.
pub fn highest_point(distribution: &dyn Univariate) -> Option<f64> {
    let (lower, upper) = distribution.support();
    let mut points = distribution.turning_points();
    points.extend([lower, upper]);
    tidy(&mut points);
    let heights: Vec<f64> = points.iter().map(|&x| distribution.ln_pdf(x)).collect();
    let top = heights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let ties = heights.iter().filter(|height| **height == top).count();
    let is_ambiguous = ties > 1 && (top == f64::INFINITY || points == [lower, upper]);
    heights.iter().position(|height| *height == top).filter(|_| !is_ambiguous).map(|at| points[at])
}
