//! The end of each column, and the fan of what may follow.

use crate::Result;
use crate::{Column, Forecast, Model, Outlook, Series};
use bda_core::summary::central_interval;

use super::series::{MOST_PANELS, along_times, position, stacked, subject, values};
use super::{Color, Figure, Mark, Panel};
use bda_core::report::{counted, percent};

/// The probability of the fan's inner band.
const INNER: f64 = 0.5;

impl Forecast {
    /// A picture of it, after the last rows of the `series` that the `model` self.
    ///
    /// # Errors
    /// If a distribution has no quantiles.
    pub fn figure(&self, model: &Model, series: &Series) -> Result<Figure> {
        let table = &series.table;
        // The columns after the responses are those that the responses were made from.
        let responses = model.responses().len();
        let ahead = series.upcoming(self.steps.len(), model.inner().step_length());
        let times = &Vec::from_iter(ahead.into_iter().flatten().map(|each| each.time));
        let (end, sequence) = (table.len(), table.lengths().last().copied().unwrap_or(0));
        let (past, steps) =
            (end - sequence.min((4 * self.steps.len()).max(50))..end, self.steps.len());
        let panel = |(index, Column { name, symbols, .. }): (usize, &Column)| {
            let outlooks: Vec<_> = self.steps.iter().map(|step| &step.columns[index]).collect();
            let Some(symbols) = symbols else {
                let original = table
                    .originals()
                    .iter()
                    .find(|each| index >= responses && each.transform.column == *name);
                let column = original.map_or_else(|| table.column(index), |each| &each.values);
                let data = Mark::line(values(table, column, past.clone()));
                let panel = along_times(table, past.start..end + steps, times, name);
                return fan(
                    panel.mark(data.color(Color::Ink).label("data")),
                    position(table, end),
                    &outlooks,
                    self.level,
                );
            };
            let panel =
                along_times(table, end..end + steps, times, &format!("probability of {name}"));
            Ok(shares(panel, position(table, end), symbols, &outlooks))
        };
        let panels = self.columns.iter().enumerate().take(MOST_PANELS).map(panel);
        let states = self.states.as_ref().filter(|names| names.len() > 1).map(|names| {
            let outlooks: Vec<_> = self
                .steps
                .iter()
                .filter_map(|step| step.states.clone().map(Outlook::Symbol))
                .collect();
            let panel = along_times(table, end..end + steps, times, "probability of each state");
            Ok(shares(panel, position(table, end), names, &outlooks.iter().collect::<Vec<_>>())
                .height(0.6))
        });
        let title =
            format!("Forecast of {}, {} ahead", subject(&self.columns), counted(steps, "step"));
        Ok(Figure::new(title, panels.chain(states).collect::<Result<Vec<_>>>()?))
    }
}

fn fan(panel: Panel, first: f64, outlooks: &[&Outlook], level: f64) -> Result<Panel> {
    let (mut outer, mut inner, mut medians) = (Vec::new(), Vec::new(), Vec::new());
    for (step, outlook) in outlooks.iter().enumerate() {
        let Outlook::Number(distribution, summary) = outlook else { continue };
        let [low, high] = central_interval(distribution, INNER)?;
        // A lone step is widened, since a band through one point has no area.
        let sides: &[f64] = if outlooks.len() == 1 { &[-0.4, 0.4] } else { &[0.0] };
        for x in sides.iter().map(|side| first + step as f64 + side) {
            outer.push((x, summary.central[0], summary.central[1]));
            inner.push((x, low, high));
            medians.push((x, summary.median));
        }
    }
    Ok(panel
        .mark(Mark::band(outer).label(format!(
            "{} and {} intervals",
            percent(INNER),
            percent(level)
        )))
        .mark(Mark::band(inner))
        .mark(Mark::line(medians).label("median")))
}

fn shares(panel: Panel, first: f64, symbols: &[String], outlooks: &[&Outlook]) -> Panel {
    let steps: Vec<_> = outlooks.iter().map(|outlook| outlook.probabilities()).collect();
    let shares = (0..symbols.len()).map(|symbol| steps.iter().map(move |step| step[symbol]));
    let areas = stacked(|| (0..steps.len()).map(|step| first + step as f64), shares);
    let labelled = areas.into_iter().zip(symbols).map(|(area, symbol)| area.label(symbol));
    panel.marks(labelled).y_range(0.0, 1.0)
}
