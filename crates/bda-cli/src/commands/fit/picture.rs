//! The picture of a fit: the states' densities and the decoded series, a sampler's traces, or a
//! Markov chain's transitions.

use anyhow::Result;
use bda_core::Univariate;
use bda_hmm::Draws;
use bda_hmm::model::{Details, FittedModel, HmmDetails, Transition};

use crate::plot::{Color, Figure, Mark, Panel};
use crate::report::percent;
use crate::series::Series;
use crate::series::pictures::{self, MOST_PANELS, of_state, place, regimes, ticks};

const CURVE_POINTS: u32 = 300;
const MOST_BINS: f64 = 60.0;
const MOST_TRANSITIONS: usize = 36;

pub(super) fn figure(fitted: &FittedModel, series: &Series, level: f64) -> Result<Figure> {
    match &fitted.details {
        Details::Hmm(details) => states(details, series),
        Details::Markov(details) => Ok(transitions(&details.transitions(MOST_TRANSITIONS), level)),
        Details::StateSpace(_) => {
            let decoded = series.run(|data| fitted.model.decode(data))?;
            pictures::decoded(&fitted.model, &series.table, &decoded, level)
        }
    }
}

fn states(details: &HmmDetails, series: &Series) -> Result<Figure> {
    let named = &details.fit.model;
    let (table, names) = (&series.table, named.state_labels());
    let decoded = series.run(|data| named.decode(data))?;
    let shares = decoded.probabilities.matrix().row_mean();
    let mut panels = Vec::new();
    for (index, column) in named.schema().columns().iter().enumerate().take(MOST_PANELS) {
        let Some(states) = named.state_distributions(&column.name) else { continue };
        panels.push(match &column.symbols {
            Some(symbols) => symbol_bars(&column.name, symbols, &states, &names),
            None => {
                densities(&column.name, table.column(index), &states, shares.as_slice(), &names)
            }
        });
    }
    if let Some(draws) = details.draws() {
        panels.extend(traces(draws, &details.draw_names()));
    } else if panels.is_empty() || !named.hmm().chain().is_independent() {
        panels.extend(regimes(named, table, &decoded));
    }
    Ok(Figure::new("Fitted states", panels))
}

/// The histogram of a column, under each state's density times its share of the rows.
fn densities(
    name: &str,
    values: &[f64],
    states: &[Box<dyn Univariate>],
    shares: &[f64],
    names: &[String],
) -> Panel {
    let is_discrete = states[0].is_discrete();
    let observed = || values.iter().copied().filter(|value| !value.is_nan());
    let (low, high) =
        observed().fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
    let count = observed().count() as f64;
    let width = (high - low) / (2.0 * count.sqrt()).clamp(1.0, MOST_BINS).round();
    let (left, width) = if is_discrete || width <= 0.0 {
        (low - 0.5, width.ceil().max(1.0))
    } else {
        (low, width * (1.0 + 1e-9))
    };
    let mut heights = vec![0.0; MOST_BINS as usize + 2];
    observed().for_each(|x| {
        heights[(((x - left) / width) as usize).min(MOST_BINS as usize + 1)] +=
            1.0 / (count * width)
    });
    let bins = heights
        .iter()
        .enumerate()
        .map(|(bin, height)| (left + width * (bin as f64 + 0.5), *height));
    let bins: Vec<_> = bins.filter(|(_, height)| *height > 0.0).collect();

    let places = (0..=CURVE_POINTS)
        .map(|step| low + (high - low) * f64::from(step) / f64::from(CURVE_POINTS));
    let mut places: Vec<_> = places.map(|x| if is_discrete { x.round() } else { x }).collect();
    places.dedup();
    let part = |state: usize, x: f64| shares[state] * states[state].pdf(x);
    let total: Vec<_> = places
        .iter()
        .map(|&x| (x, (0..states.len()).map(|state| part(state, x)).sum::<f64>()))
        .collect();
    let curves = (0..states.len()).map(|state| {
        of_state(Mark::line(places.iter().map(|&x| (x, part(state, x)))), state, names)
    });
    // A density that is unbounded at an edge must not flatten the rest.
    let tallest = |points: &[(f64, f64)]| points.iter().map(|point| point.1).fold(0.0, f64::max);
    let top = tallest(&total).clamp(tallest(&bins), 2.0 * tallest(&bins));
    Panel::new(name, if is_discrete { "probability" } else { "density" })
        .y_range(0.0, 1.05 * top)
        .mark(Mark::bars(bins, 0.95 * width).color(Color::Muted).label("data"))
        .mark(Mark::line(total).color(Color::Ink).label("all states"))
        .marks(curves)
}

fn symbol_bars(
    name: &str,
    symbols: &[String],
    states: &[Box<dyn Univariate>],
    names: &[String],
) -> Panel {
    let width = 0.8 / states.len() as f64;
    let bars = states.iter().enumerate().map(|(state, each)| {
        let places = (0..symbols.len()).map(|symbol| symbol as f64);
        let tops =
            places.map(|symbol| (symbol - 0.4 + width * (state as f64 + 0.5), each.pdf(symbol)));
        of_state(Mark::bars(tops, width), state, names)
    });
    Panel::new(name, "probability").x_ticks(ticks(symbols)).marks(bars)
}

/// Each chain's draws of the first few parameters that vary, those of the emissions first.
fn traces(draws: &Draws, names: &[String]) -> Vec<Panel> {
    let length = draws.values.nrows() / draws.chains;
    let mut columns: Vec<_> = draws
        .names
        .iter()
        .zip(names)
        .zip(draws.values.as_slice().chunks(draws.values.nrows()))
        .collect();
    columns.retain(|(_, values)| values.iter().any(|value| *value != values[0]));
    columns.sort_by_key(|((path, _), _)| {
        (!path.starts_with("emissions"), path.starts_with("initial"))
    });
    let panel = |((_, name), values): ((_, &String), &[f64])| {
        let chains = values.chunks(length).enumerate().map(|(chain, values)| {
            let line =
                Mark::line(values.iter().enumerate().map(|(draw, value)| (place(draw), *value)));
            line.color(Color::Series(chain)).label(format!("chain {}", chain + 1))
        });
        Panel::new("draw", name).marks(chains).height(0.6)
    };
    columns.into_iter().take(MOST_PANELS).map(panel).collect()
}

fn transitions(transitions: &[Transition], level: f64) -> Figure {
    let shown = || transitions.iter().rev().enumerate().map(|(place, each)| (place as f64, each));
    let names: Vec<_> = shown().map(|(_, each)| each.name()).collect();
    let intervals = shown().filter_map(|(y, each)| each.central.map(|[low, high]| (y, low, high)));
    let panel = Panel::new("probability", "transition")
        .x_range(0.0, 1.0)
        .y_range(-0.5, names.len() as f64 - 0.5)
        .y_ticks(ticks(&names))
        .height((names.len() as f64 / 20.0).max(0.5))
        .mark(Mark::intervals(intervals).label(format!("{} interval", percent(level))))
        .mark(Mark::points(shown().map(|(y, each)| (each.probability, y))).label("posterior mean"));
    Figure::new("Transition probabilities", [panel])
}
