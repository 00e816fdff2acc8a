//! Panels whose x axis runs along the rows.

use std::ops::Range;

use anyhow::Result;
use bda_core::distribution::Normal;
use bda_core::summary::central_interval;
use bda_hmm::model::{Decoded, DecodedStates, Hidden, Model, NamedHmm};
use bda_hmm::state_space::{Posteriors, StateSpace};

use crate::input::Table;
use crate::plot::{Color, Figure, Mark, Panel};
use crate::report::percent;

/// The most columns, or dimensions of a state, that get a panel each.
pub(crate) const MOST_PANELS: usize = 4;

/// Where a row lies along the axis.
pub(crate) fn place(row: usize) -> f64 {
    row as f64 + 1.0
}

/// An empty panel over `rows`, which may run past the data, labelled by any `--time`.
pub(crate) fn along_time(table: &Table, rows: Range<usize>, label: &str) -> Panel {
    const TICKS: usize = 10;
    const MOST_BOUNDARIES: usize = 40;
    let mut panel = Panel::new(table.time_name().unwrap_or("row"), label)
        .x_range(place(rows.start) - 1.0, place(rows.end));
    if table.time_name().is_some() {
        let marked =
            (rows.start..rows.end.min(table.len())).step_by(rows.len().div_ceil(TICKS).max(1));
        panel =
            panel.x_ticks(marked.filter_map(|row| Some((place(row), table.time(row)?.to_owned()))));
    }
    let starts = table
        .ranges()
        .map(|each| each.start)
        .filter(|start| (rows.start + 1..rows.end).contains(start));
    let boundaries: Vec<_> = starts.map(|start| place(start) - 0.5).collect();
    if boundaries.len() <= MOST_BOUNDARIES { panel.mark(Mark::vertical(boundaries)) } else { panel }
}

/// Each of `names` at its index, as the ticks of an axis.
pub(crate) fn ticks(names: &[String]) -> impl Iterator<Item = (f64, String)> {
    names.iter().enumerate().map(|(index, name)| (index as f64, name.clone()))
}

/// The `(x, value)` of each of `rows` in a column.
pub(crate) fn values(
    table: &Table,
    column: usize,
    rows: Range<usize>,
) -> impl Iterator<Item = (f64, f64)> {
    let values = table.column(column);
    rows.map(move |row| (place(row), values[row]))
}

/// The hidden states of any model that has them.
pub(crate) fn decoded(
    model: &Model,
    table: &Table,
    decoded: &Decoded,
    level: f64,
) -> Result<Figure> {
    Ok(match (model, &decoded.hidden) {
        (Model::Hmm(named), Hidden::States(states)) => {
            Figure::new("Decoded states", regimes(named, table, states))
        }
        (Model::StateSpace(named), Hidden::Smoothed(smoothed)) => {
            Figure::new("Smoothed state", smoothed_states(&named.model, table, smoothed, level)?)
        }
        _ => unreachable!("the model decoded them"),
    })
}

/// Each response, coloured by its most probable state, above the states' probabilities.
pub(crate) fn regimes(named: &NamedHmm, table: &Table, decoded: &DecodedStates) -> Vec<Panel> {
    const LONGEST_LINE: usize = 2_000;
    let (names, all) = (named.state_labels(), 0..table.len());
    let rows = || decoded.rows.iter().cloned().flatten();
    let series = |column: usize| {
        let mut points = vec![Vec::new(); names.len()];
        for (row, state) in rows().zip(&decoded.states) {
            points[*state as usize].push((place(row), table.column(column)[row]));
        }
        let mut panel = along_time(table, all.clone(), table.name(column));
        match table.symbols(column) {
            Some(symbols) => panel = panel.y_ticks(ticks(symbols)),
            None if table.len() <= LONGEST_LINE => {
                panel =
                    panel.mark(Mark::line(values(table, column, all.clone())).color(Color::Muted));
            }
            None => {}
        }
        panel.marks(
            points
                .into_iter()
                .enumerate()
                .map(|(state, points)| of_state(Mark::points(points), state, &names)),
        )
    };
    let responses = named.schema().columns().iter().filter(|column| column.is_response).count();
    let shares = (0..names.len()).map(|state| decoded.probabilities.column(state));
    let probabilities = along_time(table, all.clone(), "probability")
        .marks(stacked(|| rows().map(place), shares))
        .y_range(0.0, 1.0)
        .height(0.6);
    (0..responses.min(MOST_PANELS)).map(series).chain([probabilities]).collect()
}

/// `mark` in the colour, and under the name, of a state.
pub(crate) fn of_state(mark: Mark, state: usize, names: &[String]) -> Mark {
    mark.color(Color::Series(state)).label(format!("state {}", names[state]))
}

/// Areas that stack `shares` at `places`, each in the colour of its index.
pub(crate) fn stacked<Places: Iterator<Item = f64>, Shares: Iterator<Item = f64>>(
    places: impl Fn() -> Places,
    shares: impl Iterator<Item = Shares>,
) -> Vec<Mark> {
    /// Finer slices than so many could not be seen, so they are averaged.
    const SLICES: usize = 5_000;
    let len = places().count();
    let step = len.div_ceil(SLICES);
    let (lefts, mut tops): (Vec<_>, Vec<_>) = places().step_by(step).map(|x| (x, 0.0)).unzip();
    let area = |(index, mut shares): (usize, Shares)| {
        let slices = lefts.iter().zip(&mut tops).zip((0..len).step_by(step));
        let spans = slices.flat_map(|((x, top), first)| {
            let (count, bottom) = (step.min(len - first), *top);
            *top += shares.by_ref().take(count).sum::<f64>() / count as f64;
            [(x - 0.25, bottom, *top), (x + count as f64 - 0.75, bottom, *top)]
        });
        Mark::area(spans).color(Color::Series(index))
    };
    shares.enumerate().map(area).collect()
}

/// Each dimension of the smoothed state in its interval, over any column that reads it directly.
fn smoothed_states(
    model: &StateSpace,
    table: &Table,
    smoothed: &Posteriors,
    level: f64,
) -> Result<Vec<Panel>> {
    let [_, reach] = central_interval(&Normal::new(0.0, 1.0)?, level)?;
    let (means, sds, all) = (smoothed.means(), smoothed.sds(), 0..table.len());
    let read_by = |dimension: usize| {
        (0..model.width()).find(|column| {
            let row = model.observation().row(*column);
            row[dimension] == 1.0
                && row.abs().sum() == 1.0
                && model.observation_offset()[*column] == 0.0
        })
    };
    let data =
        |column| Mark::points(values(table, column, all.clone())).color(Color::Muted).label("data");
    let unread = (0..model.width())
        .filter(|column| (0..model.dimensions()).all(|each| read_by(each) != Some(*column)));
    let mut panels: Vec<_> = unread
        .take(MOST_PANELS)
        .map(|column| along_time(table, all.clone(), table.name(column)).mark(data(column)))
        .collect();
    for dimension in 0..model.dimensions().min(MOST_PANELS) {
        let pinned = all.clone().filter(|row| sds[(*row, dimension)].is_finite());
        let points =
            pinned.map(|row| (place(row), means[(row, dimension)], reach * sds[(row, dimension)]));
        let column = read_by(dimension);
        let label = column.map_or_else(
            || format!("state {}", dimension + 1),
            |column| table.name(column).to_owned(),
        );
        let band = Mark::band(points.clone().map(|(x, mean, half)| (x, mean - half, mean + half)));
        let line = Mark::line(points.map(|(x, mean, _)| (x, mean)));
        panels.push(
            along_time(table, all.clone(), &label)
                .marks(column.map(data))
                .mark(band.label(format!("{} interval", percent(level))))
                .mark(line.label("smoothed state")),
        );
    }
    Ok(panels)
}
