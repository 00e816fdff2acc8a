//! What `bda shrink` found, as JSON, a report and a picture.

use bda_conjugate::hierarchy::{Population, Quantiles};
use bda_core::Summary;
use serde::Serialize;

use crate::input;
use crate::plot::{Color, Figure, Mark, Panel};
use crate::report::{Report, Table, counted, interval, number, number_within, percent};

#[derive(Serialize)]
pub(super) struct Findings {
    pub(super) prior: String,
    pub(super) groups: Vec<Group>,
    pub(super) population: Population,
}

#[derive(Serialize)]
pub(super) struct Group {
    pub(super) name: String,
    /// The estimate from the group's own data.
    pub(super) unpooled: f64,
    #[serde(flatten)]
    pub(super) summary: Summary,
}

impl Findings {
    pub(super) fn report(&self, data: &input::Table, level: f64) -> Report {
        let central = format!("{} central", percent(level));
        let mut groups = Table::new(["group", "unpooled", "mean", "sd", "median", &central]);
        for Group { name, unpooled, summary } in &self.groups {
            let [low, high] = summary.central;
            let [unpooled, mean, median] =
                [*unpooled, summary.mean.unwrap_or(f64::NAN), summary.median]
                    .map(|x| number_within(x, high - low));
            groups.row([
                name.clone(),
                unpooled,
                mean,
                number(summary.sd.unwrap_or(f64::NAN)),
                median,
                interval(low, high),
            ]);
        }
        let Population { mean, concentration, sd, within_sd, new_group } = self.population;
        let mut population = Table::new(["population", "median", &central]);
        for (name, quantiles) in [
            ("mean", Some(mean)),
            ("concentration", concentration),
            ("sd", sd),
            ("sd within a group", within_sd),
            ("a new group", Some(new_group)),
        ] {
            if let Some(Quantiles { median, central: [low, high] }) = quantiles {
                population.row([
                    name.to_owned(),
                    number_within(median, high - low),
                    interval(low, high),
                ]);
            }
        }
        let mut report =
            Report::new(format!("Hierarchical model of {}", counted(self.groups.len(), "group")));
        report.line(format!("Data: {}", data.describe())).line(format!("Prior: {}", self.prior));
        report.table(&groups).table(&population);
        report
    }

    /// The groups in order of their medians, each beside its own estimate.
    pub(super) fn figure(&self, column: &str, level: f64) -> Figure {
        let mut groups: Vec<&Group> = self.groups.iter().collect();
        groups.sort_by(|a, b| a.summary.median.total_cmp(&b.summary.median));
        let placed = || groups.iter().enumerate().map(|(place, group)| (place as f64, *group));
        let intervals =
            placed().map(|(y, group)| (y, group.summary.central[0], group.summary.central[1]));
        let panel = Panel::new(format!("parameter of {column}"), "group")
            .mark(Mark::vertical([self.population.mean.median]).label("population mean"))
            .mark(
                Mark::points(placed().map(|(y, group)| (group.unpooled, y)))
                    .color(Color::Muted)
                    .label("unpooled"),
            )
            .mark(Mark::intervals(intervals))
            .mark(
                Mark::points(placed().map(|(y, group)| (group.summary.median, y)))
                    .label("posterior median"),
            )
            .y_ticks(placed().map(|(y, group)| (y, group.name.clone())))
            .height((groups.len() as f64 / 25.0).clamp(1.0, 3.0));
        Figure::new(
            format!("Each group's posterior, with its {} interval", percent(level)),
            [panel],
        )
    }
}
