//! Pictures of exact inference.

use bda_conjugate::named::{Comparison, Findings, Group, Inference, Shrinkage, ShrunkGroup};
use bda_core::report::{percent, span};

use super::{Color, Figure, Mark, Panel, density_mark, density_panel};

/// The most parameters, and the most predictions, that get a panel each.
const MOST_PANELS: usize = 8;
/// More groups than this are drawn as intervals, since their densities would hide one another.
const MOST_DENSITIES: usize = 8;

/// The posterior of each parameter over its prior, and the predictions.
pub fn posterior(subject: &str, inference: &Inference, findings: &Findings) -> Figure {
    let parameters = inference.parameters.iter().zip(&findings.parameters.0).enumerate();
    let parameters = parameters.take(MOST_PANELS).map(|(index, (parameter, (_, summary)))| {
        let prior =
            parameter.prior.iter().map(|prior| density_mark(prior, span(&parameter.posterior)));
        let threshold =
            findings.above.filter(|above| above.0 == index).map(|above| Mark::vertical([above.1]));
        density_panel(&parameter.name, &parameter.posterior, summary)
            .marks(prior.map(|mark| mark.color(Color::Muted).label("prior")))
            .marks(threshold)
    });
    let parts = findings.predictive.parts.iter().take(MOST_PANELS);
    let predictions =
        parts.map(|part| density_panel(&part.label, &part.distribution, &part.summary));
    Figure::new(format!("{subject}: posterior and predictive"), parameters.chain(predictions))
}

/// The posterior of each group.
pub fn comparison(comparison: &Comparison) -> Figure {
    let title = format!("Posterior of each group's {}", comparison.parameter);
    if comparison.groups.len() <= MOST_DENSITIES {
        let density = |(index, group): (usize, &Group)| {
            density_mark(group.distribution, span(group.distribution))
                .color(Color::Series(index))
                .label(group.name)
        };
        return Figure::new(
            title,
            [Panel::new(comparison.parameter, "density")
                .marks(comparison.groups.iter().enumerate().map(density))],
        );
    }
    let placed =
        || comparison.groups.iter().enumerate().map(|(index, group)| (-(index as f64), group));
    let panel = Panel::new(comparison.parameter, "group")
        .mark(Mark::intervals(
            placed().map(|(y, group)| (y, group.summary.central[0], group.summary.central[1])),
        ))
        .mark(Mark::points(placed().map(|(y, group)| (group.summary.median, y))))
        .y_ticks(placed().map(|(y, group)| (y, group.name.to_owned())));
    Figure::new(title, [panel.height(2.0)])
}

/// Each group's `quantity`, alone and with the others, in an interval that holds `level`.
pub fn shrinkage(found: &Shrinkage, quantity: &str, level: f64) -> Figure {
    let mut groups: Vec<&ShrunkGroup> = found.groups.iter().collect();
    groups.sort_by(|a, b| a.summary.median.total_cmp(&b.summary.median));
    let placed = || groups.iter().enumerate().map(|(place, group)| (place as f64, *group));
    let intervals =
        placed().map(|(y, group)| (y, group.summary.central[0], group.summary.central[1]));
    let panel = Panel::new(quantity, "group")
        .mark(Mark::vertical([found.population.mean.median]).label("population mean"))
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
    Figure::new(format!("Each group's posterior, with its {} interval", percent(level)), [panel])
}
