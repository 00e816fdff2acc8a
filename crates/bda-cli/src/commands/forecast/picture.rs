//! The end of each column, and the fan of what may follow.

use anyhow::Result;
use bda_core::summary::central_interval;
use bda_hmm::model::{Forecast, Outlook};

use crate::input::Table;
use crate::plot::{Color, Figure, Mark, Panel};
use crate::report::percent;
use crate::series::pictures::{MOST_PANELS, along_time, place, stacked, values};

/// The probability of the fan's inner band.
const INNER: f64 = 0.5;

pub(super) fn figure(forecast: &Forecast, table: &Table) -> Result<Figure> {
    let panel = |column: usize| {
        let outlooks: Vec<_> = forecast.steps.iter().map(|step| &step.columns[column]).collect();
        match table.symbols(column) {
            Some(symbols) => Ok(shares(table.name(column), symbols, &outlooks)),
            None => fan(table, column, &outlooks, forecast.level),
        }
    };
    let columns = forecast.columns.len().min(MOST_PANELS);
    Ok(Figure::new("Forecast", (0..columns).map(panel).collect::<Result<Vec<_>>>()?))
}

fn fan(table: &Table, column: usize, outlooks: &[&Outlook], level: f64) -> Result<Panel> {
    let (end, sequence) = (table.len(), table.lengths().last().copied().unwrap_or(0));
    let past = end - sequence.min((4 * outlooks.len()).max(50))..end;
    let (mut outer, mut inner, mut medians) = (Vec::new(), Vec::new(), Vec::new());
    for (step, outlook) in outlooks.iter().enumerate() {
        let Outlook::Number(distribution, summary) = outlook else { continue };
        let [low, high] = central_interval(distribution, INNER)?;
        // A lone step is widened, since a band through one point has no area.
        let sides: &[f64] = if outlooks.len() == 1 { &[-0.4, 0.4] } else { &[0.0] };
        for x in sides.iter().map(|side| place(end + step) + side) {
            outer.push((x, summary.central[0], summary.central[1]));
            inner.push((x, low, high));
            medians.push((x, summary.median));
        }
    }
    Ok(along_time(table, past.start..end + outlooks.len(), table.name(column))
        .mark(Mark::line(values(table, column, past)).color(Color::Ink).label("data"))
        .mark(Mark::band(outer).label(format!(
            "{} and {} intervals",
            percent(INNER),
            percent(level)
        )))
        .mark(Mark::band(inner))
        .mark(Mark::line(medians).label("median")))
}

fn shares(name: &str, symbols: &[String], outlooks: &[&Outlook]) -> Panel {
    let steps: Vec<_> = outlooks.iter().map(|outlook| outlook.probabilities()).collect();
    let shares = (0..symbols.len()).map(|symbol| steps.iter().map(move |step| step[symbol]));
    let areas = stacked(|| (0..steps.len()).map(place), shares);
    let labelled = areas.into_iter().zip(symbols).map(|(area, symbol)| area.label(symbol));
    Panel::new("step", format!("probability of {name}")).marks(labelled).y_range(0.0, 1.0)
}
