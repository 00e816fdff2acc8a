//! The range and the ticks of an axis.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::failure::printable;
use bda_model::figure::{Axis, Panel, round_ticks};

/// An axis with a finite, non-empty range and its ticks chosen.
#[derive(Debug, Clone)]
pub(super) struct Scale {
    pub(super) low: f64,
    pub(super) high: f64,
    ticks: Vec<(f64, String)>,
}

impl Scale {
    /// The x and y scales of `panel`, which has room for `rows` names on its y axis.
    pub(super) fn of(panel: &Panel, rows: usize) -> (Self, Self) {
        const EMPTY: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);
        let (mut x, mut y) = (EMPTY, EMPTY);
        let widen = |(low, high): &mut (f64, f64), value: f64| {
            if value.is_finite() {
                (*low, *high) = (low.min(value), high.max(value));
            }
        };
        for mark in &panel.marks {
            mark.extent(|point| {
                widen(&mut x, point.0);
                widen(&mut y, point.1);
            });
        }
        let longest = panel.x.ticks.iter().flatten().map(|(_, name)| name.chars().count()).max();
        let columns = 100 / (longest.unwrap_or(0).min(LONGEST_NAME) + 3);
        (
            Self::new(&panel.x, x, 0.01, (10, columns)),
            Self::new(&panel.y, y, 0.05, (rows / 2, rows)),
        )
    }

    fn new(axis: &Axis, data: (f64, f64), margin: f64, (numbers, names): (usize, usize)) -> Self {
        let margin = margin * data.1 - margin * data.0;
        let padded = (
            if data.0 == 0.0 && axis.ticks.is_none() { 0.0 } else { data.0 - margin },
            data.1 + margin,
        );
        let (low, high) = drawable(axis.range.unwrap_or(padded));
        let ticks = match &axis.ticks {
            Some(ticks) => {
                let inside = ticks.iter().filter(|(place, _)| (low..=high).contains(place));
                let step = inside.clone().count().div_ceil(names.max(1)).max(1);
                inside.step_by(step).map(|(place, name)| (*place, shortened(name))).collect()
            }
            None => round_ticks(low, high, numbers.clamp(3, 10)),
        };
        Self { low, high, ticks }
    }

    /// How far along the axis `value` lies, from 0 to 1.
    pub(super) fn fraction(&self, value: f64) -> f64 {
        ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// The characters in the longest tick.
    pub(super) fn longest_tick(&self) -> usize {
        self.ticks.iter().map(|(_, name)| name.chars().count()).max().unwrap_or(0)
    }
}

const LONGEST_NAME: usize = 26;

/// A user's text, safe for SVG and short enough for an axis or a legend.
pub(super) fn shortened(name: &str) -> String {
    let name = printable(name);
    match name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name,
    }
}

/// The nearest range whose width is finite and not lost in rounding.
fn drawable((low, high): (f64, f64)) -> (f64, f64) {
    if low.is_nan() || high.is_nan() || low > high {
        return (0.0, 1.0);
    }
    let (low, high) = (low.clamp(-1e300, 1e300), high.clamp(-1e300, 1e300));
    let size = low.abs().max(high.abs());
    if high - low > (size * 1e-14).max(1e-300) {
        return (low, high);
    }
    let half = if size > 1e-290 { size / 10.0 } else { 1.0 };
    (low - half, high + half)
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        start + (self.fraction(*value) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = self.ticks.iter().filter(|_| !hint.weight().allow_light_points());
        ticks.map(|(place, _)| *place).collect()
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|(place, _)| place == value);
        tick.map(|(_, name)| name.clone()).unwrap_or_default()
    }
}
