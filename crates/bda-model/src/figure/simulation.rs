//! A simulated sequence.

use crate::Column;

use super::series::{MOST_PANELS, of_state, place, subject, ticks};
use super::{Color, Figure, Mark, Panel};

/// A figure of simulated `values`, which are one row of `columns` after another.
pub fn simulation(columns: &[Column], values: &[f64]) -> Figure {
    let states = columns[0].symbols.as_ref().filter(|_| !columns[0].is_response);
    let panel = |(index, column): (usize, &Column)| {
        let points = |state: Option<usize>| {
            let rows = values.chunks(columns.len()).enumerate();
            let chosen =
                rows.filter(move |(_, row)| state.is_none_or(|state| row[0] == state as f64));
            chosen.map(move |(step, row)| (place(step), row[index]))
        };
        let panel = Panel::new("row", &column.name);
        let panel = match &column.symbols {
            Some(symbols) => panel.y_ticks(ticks(symbols)),
            None => panel.mark(Mark::line(points(None)).color(Color::Muted)),
        };
        let dots = |state| Mark::points(points(state));
        match states {
            Some(names) => {
                panel.marks((0..names.len()).map(|state| of_state(dots(Some(state)), state, names)))
            }
            None => panel.mark(dots(None)),
        }
    };
    let responses = columns.iter().enumerate().filter(|(_, column)| column.is_response);
    Figure::new(format!("Simulated {}", subject(columns)), responses.take(MOST_PANELS).map(panel))
}
