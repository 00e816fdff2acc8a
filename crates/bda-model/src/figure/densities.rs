//! Each state's distribution over the data: along a line, round a circle, or in a plane.

use std::f64::consts::TAU;

use bda_core::Univariate;

use super::series::{of_state, ticks};
use super::{Color, Mark, Panel};
use bda_core::report::percent;

const CURVE_POINTS: u32 = 300;
const MOST_BINS: f64 = 60.0;

/// A column, and its distribution in each state.
pub(super) struct Densities<'a> {
    pub(super) name: &'a str,
    pub(super) values: &'a [f64],
    pub(super) states: &'a [Box<dyn Univariate>],
    /// Each state's share of the rows, and its name.
    pub(super) shares: &'a [f64],
    pub(super) names: &'a [String],
}

impl Densities<'_> {
    /// The histogram, under each state's density times its share of the rows.
    pub(super) fn panel(&self) -> Option<Panel> {
        let mut sorted: Vec<_> =
            self.values.iter().copied().filter(|value| !value.is_nan()).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let bins = (2.0 * (sorted.len() as f64).sqrt()).clamp(1.0, MOST_BINS).round();
        if let Some(circle) = self.states[0].circle() {
            return Some(self.round_circle(&sorted, circle.turn));
        }
        let at = |share: f64| {
            sorted.get((share * (sorted.len() as f64 - 1.0)).round() as usize).copied()
        };
        let (least, median, most) = (at(0.0)?, at(0.5)?, at(1.0)?);
        let (is_discrete, count) = (self.states[0].is_discrete(), sorted.len() as f64);
        let positive = &sorted[sorted.partition_point(|value| *value <= 0.0)..];
        let is_skewed = least >= 0.0 && most > 10.0 * median && at(0.9)? > 4.0 * median;
        if is_skewed && !is_discrete && self.states[0].support().0 >= 0.0 && positive.len() > 1 {
            return Some(self.on_log_scale(positive, count, bins));
        }
        // A few wild values must not squeeze the rest into one bar.
        let (inner_low, inner_high) = (at(0.01)?, at(0.99)?);
        let reach = if inner_high > inner_low { inner_high - inner_low } else { f64::INFINITY };
        let shown = &sorted[sorted.partition_point(|value| *value < inner_low - reach)..];
        let shown = &shown[..shown.partition_point(|value| *value <= inner_high + reach)];
        let (low, high) = (shown[0], shown[shown.len() - 1]);
        // Rounded values would fall unevenly into bars that are not a whole number of their steps.
        let gaps = sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|gap| *gap > 0.0);
        let step = gaps.reduce(f64::min).filter(|_| !is_discrete).unwrap_or(1.0);
        let left = low - step / 2.0;
        let width = step * ((high - low) / bins / step).ceil().max(1.0);
        let label = match sorted.len() - shown.len() {
            0 => self.name.to_owned(),
            beyond => format!("{} ({beyond} beyond the axis)", self.name),
        };
        let mut places: Vec<_> =
            grid(low, high).map(|x| if is_discrete { x.round() } else { x }).collect();
        places.dedup();
        let panel = Panel::new(label, if is_discrete { "probability" } else { "density" });
        Some(self.over(
            panel,
            (histogram(shown.iter().copied(), left, width, count), width),
            &places,
            |own, x| own.pdf(x),
        ))
    }

    /// The density of the logs of the `positive` values, among `count` in all.
    fn on_log_scale(&self, positive: &[f64], count: f64, bins: f64) -> Panel {
        let (low, high) = (positive[0].log10(), positive[positive.len() - 1].log10());
        let width = ((high - low) / bins).max(1e-9) * (1.0 + 1e-9);
        let digits: &[u8] = if high - low < 3.0 { &[1, 2, 5] } else { &[1] };
        let powers = (low.floor() as i32..=high.ceil() as i32)
            .flat_map(|power| digits.iter().map(move |digit| format!("{digit}e{power}")));
        let name = |text: String| {
            let value: f64 = text.parse().ok()?;
            Some((
                value.log10(),
                if (1e-4..1e7).contains(&value) { value.to_string() } else { text },
            ))
        };
        let label = match count as usize - positive.len() {
            0 => format!("{} (log scale)", self.name),
            zeros => format!("{} (log scale; {zeros} at 0)", self.name),
        };
        let panel = Panel::new(label, "density per factor of 10").x_ticks(powers.filter_map(name));
        let bars = histogram(positive.iter().map(|value| value.log10()), low, width, count);
        self.over(panel, (bars, width), &grid(low, high).collect::<Vec<_>>(), |own, power| {
            let value = 10_f64.powf(power);
            own.pdf(value) * value * std::f64::consts::LN_10
        })
    }

    fn over(
        &self,
        panel: Panel,
        (bars, width): (Vec<(f64, f64)>, f64),
        places: &[f64],
        density: impl Fn(&dyn Univariate, f64) -> f64,
    ) -> Panel {
        let curves = self.curves(places, density);
        // A density that is unbounded at an edge must not flatten the rest.
        let tallest =
            |points: &[(f64, f64)]| points.iter().map(|point| point.1).fold(0.0, f64::max);
        let top = tallest(&curves[0]).clamp(tallest(&bars), 2.0 * tallest(&bars));
        let data = Mark::bars(bars, 0.95 * width).color(Color::Muted).label("data");
        panel
            .y_range(0.0, 1.05 * top)
            .mark(data)
            .marks(self.named(curves.into_iter().map(Mark::line)))
    }

    /// A rose diagram. The radius is the root of the density, so that area stands for probability.
    fn round_circle(&self, angles: &[f64], turn: f64) -> Panel {
        const SECTORS: f64 = 24.0;
        let width = turn / SECTORS;
        let wrapped =
            angles.iter().map(|angle| (angle + width / 2.0).rem_euclid(turn) - width / 2.0);
        let bars = histogram(wrapped, -width / 2.0, width * (1.0 + 1e-12), angles.len() as f64);
        let places: Vec<_> = grid(-turn / 2.0, turn / 2.0).collect();
        let curves = self.curves(&places, |own, angle| own.pdf(angle));
        let top = bars.iter().chain(&curves[0]).map(|point| point.1).fold(0.0, f64::max);
        let polar = |(angle, density): (f64, f64)| {
            let ((sin, cos), radius) = ((angle * TAU / turn).sin_cos(), (density / top).sqrt());
            (radius * cos, radius * sin)
        };
        let wedge = |&(middle, height): &(f64, f64)| {
            [
                (0.0, 0.0),
                polar((middle - 0.48 * width, height)),
                polar((middle + 0.48 * width, height)),
            ]
        };
        let quarters = if turn == TAU {
            ["0", "π/2", "±π", "−π/2"]
        } else {
            ["0°", "90°", "180°", "270°"]
        };
        let names = (0..4).map(|quarter| {
            (polar((turn * quarter as f64 / 4.0, 1.35 * top)), quarters[quarter].to_owned())
        });
        Panel::square(self.name, 1.25)
            .mark(
                Mark::path(places.iter().map(|angle| polar((*angle, 1.05 * top))))
                    .color(Color::Muted),
            )
            .mark(Mark::polygon(bars.iter().flat_map(wedge)).color(Color::Muted).label("data"))
            .marks(
                self.named(
                    curves.into_iter().map(|curve| Mark::path(curve.into_iter().map(polar))),
                ),
            )
            .mark(Mark::names(names))
    }

    /// The total at each of `places`, and then each state's part of it.
    fn curves(
        &self,
        places: &[f64],
        density: impl Fn(&dyn Univariate, f64) -> f64,
    ) -> Vec<Vec<(f64, f64)>> {
        let part = |(own, share): (_, &f64)| {
            places.iter().map(|&x| (x, share * density(own, x))).collect()
        };
        let mut curves: Vec<Vec<_>> =
            self.states.iter().map(Box::as_ref).zip(self.shares).map(part).collect();
        let total = places
            .iter()
            .enumerate()
            .map(|(index, &x)| (x, curves.iter().map(|curve| curve[index].1).sum()));
        curves.insert(0, total.collect());
        curves
    }

    /// Colours and names the marks of the [`curves`](Self::curves).
    fn named(&self, marks: impl Iterator<Item = Mark>) -> impl Iterator<Item = Mark> {
        marks.enumerate().map(|(index, mark)| match index.checked_sub(1) {
            None => mark.color(Color::Ink).label("all states"),
            Some(state) => of_state(mark, state, self.names),
        })
    }

    /// Each state's probability of each symbol, side by side.
    pub(super) fn symbol_bars(&self, symbols: &[String]) -> Panel {
        let width = 0.8 / self.states.len() as f64;
        let bars = self.states.iter().enumerate().map(|(state, each)| {
            let places = (0..symbols.len()).map(|symbol| symbol as f64);
            let tops = places
                .map(|symbol| (symbol - 0.4 + width * (state as f64 + 0.5), each.pdf(symbol)));
            of_state(Mark::bars(tops, width), state, self.names)
        });
        Panel::new(self.name, "probability").x_ticks(ticks(symbols)).marks(bars)
    }

    /// These values against the `other`'s, each row in the colour of its state. Each state is a normal
    /// with one of the `correlations`, and its ellipse holds `level` of it.
    pub(super) fn scatter(
        &self,
        other: &Self,
        rows: &[(usize, u32)],
        correlations: &[f64],
        level: f64,
    ) -> Panel {
        let radius = (-2.0 * (-level).ln_1p()).sqrt();
        let points = (0..self.states.len()).map(|state| {
            let own = rows.iter().filter(|(_, own)| *own as usize == state);
            of_state(
                Mark::points(own.map(|(row, _)| (self.values[*row], other.values[*row]))),
                state,
                self.names,
            )
        });
        let ellipses = correlations.iter().enumerate().map(|(state, correlation)| {
            let along = |own: &dyn Univariate, angle: f64| {
                own.median() + radius * own.sd().unwrap_or(f64::NAN) * angle.cos()
            };
            let phase = correlation.clamp(-1.0, 1.0).acos();
            let point = |angle| {
                (along(&self.states[state], angle), along(&other.states[state], angle + phase))
            };
            let ellipse = Mark::path(grid(0.0, TAU).map(point)).color(Color::Series(state));
            if state == 0 {
                ellipse.label(format!("{} of a state", percent(level)))
            } else {
                ellipse
            }
        });
        Panel::new(self.name, other.name).marks(points).marks(ellipses).height(1.8)
    }
}

fn grid(low: f64, high: f64) -> impl Iterator<Item = f64> {
    (0..=CURVE_POINTS)
        .map(move |step| low + (high - low) * f64::from(step) / f64::from(CURVE_POINTS))
}

/// The middle and the height of each bar that is not empty, as a density among `count` values.
fn histogram(
    values: impl Iterator<Item = f64>,
    left: f64,
    width: f64,
    count: f64,
) -> Vec<(f64, f64)> {
    let mut heights = vec![0.0; MOST_BINS as usize + 2];
    values.for_each(|x| {
        heights[(((x - left) / width) as usize).min(MOST_BINS as usize + 1)] +=
            1.0 / (count * width)
    });
    let bars = heights
        .iter()
        .enumerate()
        .map(|(bin, height)| (left + width * (bin as f64 + 0.5), *height));
    bars.filter(|(_, height)| *height > 0.0).collect()
}
