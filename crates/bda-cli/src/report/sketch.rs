//! A density in one line of text.

use super::digits::number_within;

const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// One bar per height, scaled to the tallest finite one.
pub(crate) fn sketch(heights: &[f64]) -> String {
    let tallest = heights.iter().copied().filter(|height| height.is_finite()).fold(0.0, f64::max);
    // The cast takes NaN to 0, and an infinite height to the top.
    let bar = |height: &f64| BARS[((height / tallest * 8.0).round() as usize).min(8)];
    heights.iter().map(bar).collect()
}

/// A sketch of `density` from `low` to `high`, between those two numbers.
pub(crate) fn sketch_density(low: f64, high: f64, density: impl Fn(f64) -> f64) -> String {
    const WIDTH: u32 = 32;
    let middle = |bar| low + (high - low) * (f64::from(bar) + 0.5) / f64::from(WIDTH);
    let heights: Vec<_> = (0..WIDTH).map(middle).map(density).collect();
    let end = |value| number_within(value, high - low);
    format!("{} {} {}", end(low), sketch(&heights), end(high))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_scaled_to_the_tallest() {
        assert_eq!(sketch(&[0.0, 1.0, 2.0, f64::INFINITY, f64::NAN]), " ▄██ ");
    }
}
