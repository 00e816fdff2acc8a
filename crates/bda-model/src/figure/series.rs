//! Panels whose x axis runs along the rows.

use std::ops::Range;

use crate::Result;
use crate::{Column, DecodedStates, NamedHmm};
use bda_core::distribution::Normal;
use bda_core::summary::central_interval;
use bda_state_space::{Posteriors, StateSpace};

use super::ticks::round_dates;
use super::{Color, Mark, Panel, round_ticks};
use bda_core::report::percent;
use bda_data::{Table, Time};

/// The most columns, or dimensions of a state, that get a panel each.
pub(crate) const MOST_PANELS: usize = 4;

const TICKS: usize = 10;

/// Where a row lies along the axis.
pub(crate) fn place(row: usize) -> f64 {
    row as f64 + 1.0
}

/// The same for a row of `table`, or for a step after them, with room for any holes.
pub(crate) fn position(table: &Table, row: usize) -> f64 {
    place(row) + table.room_before(row)
}

/// The names of the first few responses among `columns`, for a title.
pub(crate) fn subject(columns: &[Column]) -> String {
    let mut names: Vec<_> = columns
        .iter()
        .filter(|column| column.is_response)
        .map(|column| column.name.as_str())
        .collect();
    if names.len() > 3 {
        names.splice(2.., ["others"]);
    }
    match names.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// An empty panel over `rows`, labelled by any `--time`.
pub(crate) fn along_time(table: &Table, rows: Range<usize>, label: &str) -> Panel {
    along_times(table, rows, &[], label)
}

/// Round times at their places among `rows`, if those are in order of time throughout.
fn round_times(
    table: &Table,
    rows: Range<usize>,
    time: impl Fn(usize) -> Option<Time>,
) -> Option<Vec<(f64, String)>> {
    const PROBES: usize = 2_000;
    let probes = rows.clone().step_by(rows.len().div_ceil(PROBES).max(1)).chain([rows.end - 1]);
    let times: Vec<_> = probes.filter_map(|row| Some((position(table, row), time(row)?))).collect();
    let (first, last) = (times.first()?.1, times.last()?.1);
    let since = |time: Time| time.since(first);
    let ticks: Vec<_> = match first.local().zip(last.local()) {
        _ if since(last) <= 0.0 || !times.is_sorted_by(|a, b| b.1.follows(a.1)) => return None,
        Some((from, to)) => (round_dates(from, to, TICKS).into_iter())
            .filter_map(|(date, name)| Some((since(first.at(date)?), name)))
            .collect(),
        None => {
            let origin = first.since(Time::ZERO);
            let ticks = round_ticks(origin, origin + since(last), TICKS.min(times.len() - 1));
            ticks.into_iter().map(|(value, name)| (value - origin, name)).collect()
        }
    };
    let located = ticks.into_iter().map(|(at, name)| {
        let after = times.partition_point(|(_, time)| since(*time) < at).clamp(1, times.len() - 1);
        let ((left, early), (right, late)) = (times[after - 1], times[after]);
        (left + (right - left) * (at - since(early)) / late.since(early), name)
    });
    Some(located.collect())
}

/// An empty panel over `rows`, which may run past the data to the `future` times.
pub(crate) fn along_times(
    table: &Table,
    rows: Range<usize>,
    future: &[Time],
    label: &str,
) -> Panel {
    const MOST_BOUNDARIES: usize = 40;
    let time = |row: usize| match row.checked_sub(table.len()) {
        Some(step) => future.get(step).copied(),
        None => table.instant(row),
    };
    let mut panel = Panel::new(table.time_name().unwrap_or("row"), label)
        .x_range(position(table, rows.start) - 1.0, position(table, rows.end));
    if table.time_name().is_some() {
        let marked =
            (rows.start..rows.end.min(table.len())).step_by(rows.len().div_ceil(TICKS).max(1));
        let labels =
            marked.filter_map(|row| Some((position(table, row), table.time(row)?.into_owned())));
        panel = panel
            .x_ticks(round_times(table, rows.clone(), time).unwrap_or_else(|| labels.collect()));
    }
    let starts = table
        .ranges()
        .map(|each| each.start)
        .filter(|start| (rows.start + 1..rows.end).contains(start));
    let boundaries: Vec<_> = starts.map(|start| position(table, start) - 0.5).collect();
    if boundaries.len() <= MOST_BOUNDARIES { panel.mark(Mark::vertical(boundaries)) } else { panel }
}

/// Each of `names` at its index, as the ticks of an axis.
pub(crate) fn ticks(names: &[String]) -> impl Iterator<Item = (f64, String)> {
    names.iter().enumerate().map(|(index, name)| (index as f64, name.clone()))
}

/// The `(x, value)` of each of `rows` in a column of `values`, with a NaN to break a line at each hole.
pub(crate) fn values(
    table: &Table,
    values: &[f64],
    rows: Range<usize>,
) -> impl Iterator<Item = (f64, f64)> {
    rows.flat_map(move |row| {
        let gap = table.follows_hole(row).then(|| (position(table, row) - 1.0, f64::NAN));
        gap.into_iter().chain([(position(table, row), values[row])])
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
            points[*state as usize].push((position(table, row), table.column(column)[row]));
        }
        let mut panel = along_time(table, all.clone(), table.name(column));
        match table.symbols(column) {
            Some(symbols) => panel = panel.y_ticks(ticks(symbols)),
            None if table.len() <= LONGEST_LINE => {
                panel = panel.mark(
                    Mark::line(values(table, table.column(column), all.clone()))
                        .color(Color::Muted),
                );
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
        .marks(stacked(|| rows().map(|row| position(table, row)), shares))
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
/// A model with several components has those instead, under the data and their sum.
pub(crate) fn smoothed_states(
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
    let data = |column| {
        Mark::points(values(table, table.column(column), all.clone()))
            .color(Color::Muted)
            .label("data")
    };
    let panel = |each: usize, label: &str, column: Option<usize>| {
        let pinned = all.clone().filter(|row| sds[(*row, each)].is_finite());
        let points =
            pinned.map(|row| (position(table, row), means[(row, each)], reach * sds[(row, each)]));
        let band = Mark::band(points.clone().map(|(x, mean, half)| (x, mean - half, mean + half)));
        let line = Mark::line(points.map(|(x, mean, _)| (x, mean)));
        let (band, line) = match column.is_some() || model.components().len() <= 1 {
            true => (band.label(format!("{} interval", percent(level))), line.label("smoothed")),
            false => (band, line),
        };
        along_time(table, all.clone(), label).marks(column.map(data)).mark(band).mark(line)
    };
    if model.components().len() > 1
        && let [parts @ .., _signal] = &model.component_names()[..]
    {
        let each = parts.iter().enumerate().map(|(each, name)| panel(each, name, None).height(0.5));
        return Ok([panel(parts.len(), table.name(0), Some(0))].into_iter().chain(each).collect());
    }
    let unread = (0..model.width())
        .filter(|column| (0..model.dimensions()).all(|each| read_by(each) != Some(*column)));
    let mut panels: Vec<_> = unread
        .take(MOST_PANELS)
        .map(|column| along_time(table, all.clone(), table.name(column)).mark(data(column)))
        .collect();
    for dimension in 0..model.dimensions().min(MOST_PANELS) {
        let column = read_by(dimension);
        let label = column.map_or_else(
            || format!("state {}", dimension + 1),
            |column| table.name(column).to_owned(),
        );
        panels.push(panel(dimension, &label, column));
    }
    Ok(panels)
}
