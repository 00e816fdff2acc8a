//! The picture of a fit: the states' densities and the decoded series, a sampler's traces, or a
//! Markov chain's transitions.

use crate::Result;
use crate::{Effect, Hidden, HmmDetails, Model, Transition};
use bda_hmm::Draws;

use super::densities::Densities;
use super::series::{MOST_PANELS, place, regimes, subject, ticks};
use super::{Color, Figure, Mark, Panel};
use crate::Series;
use bda_core::report::percent;

pub(crate) fn states(
    details: &HmmDetails,
    model: &Model,
    series: &Series,
    level: f64,
) -> Result<Figure> {
    let named = &details.fit.model;
    let (table, names) = (&series.table, named.state_labels());
    let Hidden::States(decoded) = series.run(|data| model.decode(data))?.hidden else {
        unreachable!("an HMM has discrete states")
    };
    let shares = decoded.probabilities.matrix().row_mean();
    let columns = named.schema().columns();
    // The states of a Markov chain show only themselves.
    let described = columns
        .iter()
        .enumerate()
        .filter(|_| !named.is_observed())
        .filter_map(|(index, column)| Some((index, named.state_distributions(&column.name)?)));
    let described: Vec<_> = described.take(MOST_PANELS).collect();
    // A state that never shows a column has no share of it, and is left out if it comes last.
    let showing = |(index, _): &(usize, _)| {
        let mut showing = shares.as_slice().to_vec();
        named.silent_states(*index).for_each(|state| showing[state] = 0.0);
        while named.silent_states(*index).any(|state| state + 1 == showing.len()) {
            showing.pop();
        }
        let total: f64 = showing.iter().sum();
        showing.into_iter().map(|share| share / total).collect()
    };
    let shares: Vec<Vec<_>> = described.iter().map(showing).collect();
    let densities: Vec<_> = (described.iter().zip(&shares))
        .map(|((index, states), shares)| Densities {
            name: &columns[*index].name,
            values: table.column(*index),
            states: &states[..shares.len()],
            shares,
            names: &names[..shares.len()],
        })
        .collect();
    let mut panels = Vec::new();
    if let [first, second, ..] = &densities[..]
        && let Some(correlations) = named.state_correlations(first.name, second.name)
    {
        let rows: Vec<_> =
            decoded.rows.iter().cloned().flatten().zip(decoded.states.iter().copied()).collect();
        panels.push(first.scatter(second, &rows, &correlations, level));
    }
    for (own, (index, _)) in densities.iter().zip(&described) {
        panels.extend(
            columns[*index]
                .symbols
                .as_ref()
                .map_or_else(|| own.panel(), |symbols| Some(own.symbol_bars(symbols))),
        );
    }
    let effects = series.run(|data| details.fit.effects(data, level))?;
    panels.extend(effects.iter().take(2 * MOST_PANELS).map(effect));
    if let Some(draws) = details.draws() {
        panels.extend(traces(draws, &details.draw_names()));
    } else if panels.is_empty() || named.hmm().chain().has_moves() {
        panels.extend(regimes(named, table, &decoded));
    }
    Ok(Figure::new(format!("{}: {}", subject(&columns), model.title()), panels))
}

/// A line and a band for each curve or, against a factor, points with whiskers.
fn effect(Effect { predictor, values, response, curves }: &Effect) -> Panel {
    let figure =
        response.as_ref().map_or("probability of moving".into(), |name| format!("mean of {name}"));
    let mut panel = Panel::new(&predictor.name, figure).height(0.7);
    for (index, (name, curve)) in curves.iter().enumerate() {
        let points = || values.iter().copied().zip(curve.iter().copied());
        let aside = 0.4 * ((index as f64 + 0.5) / curves.len() as f64 - 0.5);
        let [spread, estimate] = match predictor.symbols {
            None => [
                Mark::band(
                    points()
                        .map(|(x, [_, low, high])| (x, low, high))
                        .filter(|span| span.2.is_finite()),
                ),
                Mark::line(points().map(|(x, [y, ..])| (x, y))),
            ],
            Some(_) => [
                Mark::segments(
                    points()
                        .filter(|(_, y)| y[2].is_finite())
                        .map(|(x, [_, low, high])| ((x + aside, low), (x + aside, high))),
                ),
                Mark::points(points().map(|(x, [y, ..])| (x + aside, y))),
            ],
        };
        let label = if response.is_some() { format!("state {name}") } else { name.clone() };
        panel = panel
            .marks([spread, estimate.label(label)].map(|mark| mark.color(Color::Series(index))));
    }
    match &predictor.symbols {
        Some(levels) => panel.x_range(-0.5, levels.len() as f64 - 0.5).x_ticks(ticks(levels)),
        None => panel,
    }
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

pub(crate) fn transitions(transitions: &[Transition], level: f64) -> Figure {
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
