//! What `bda compare` shows: as JSON, as a report and as a picture.

use anyhow::Result;
use bda_conjugate::comparison::{Contrast, Effect, Standing, standings};
use bda_core::{Summary, Univariate};
use rayon::prelude::*;
use serde::Serialize;

use crate::describe::{density_mark, span, summary_table};
use crate::exact::{Belief, Inference};
use crate::plot::{Color, Figure, Mark, Panel};
use crate::report::{Report, Table, interval, number, number_within, percent, probability};

/// More groups than this are drawn as intervals, since their densities would hide one another.
const MOST_DENSITIES: usize = 8;

#[derive(Serialize)]
pub(super) struct Findings<'a> {
    prior: &'a Belief,
    parameter: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    control: Option<&'a str>,
    groups: Vec<Group<'a>>,
    /// Of two groups: the second less the first, or the other less the control.
    #[serde(skip_serializing_if = "Option::is_none")]
    difference: Option<Summary>,
    /// Of two groups whose parameter is positive: their ratio, the same way round, unless either is
    /// too near 0 for floats.
    #[serde(skip_serializing_if = "Option::is_none")]
    ratio: Option<Summary>,
    level: f64,
    #[serde(skip)]
    title: String,
}

#[derive(Serialize)]
struct Group<'a> {
    name: &'a str,
    #[serde(flatten)]
    standing: Standing,
    #[serde(flatten)]
    summary: Summary,
    #[serde(flatten)]
    effect: Option<Effect>,
    posterior: &'a Belief,
    #[serde(skip)]
    distribution: &'a dyn Univariate,
}

impl<'a> Findings<'a> {
    /// Compares the `parameter`-th parameter of two or more `groups`.
    pub(super) fn new(
        title: String,
        groups: &'a [(String, Inference)],
        parameter: usize,
        control: Option<usize>,
        level: f64,
    ) -> Result<Self> {
        let of = |group: &'a (String, Inference)| &*group.1.parameters[parameter].posterior;
        let distributions: Vec<&dyn Univariate> = groups.iter().map(of).collect();
        let (mut difference, mut ratio) = (None, None);
        if let [first, second] = distributions[..] {
            let (first, second) =
                if control == Some(1) { (second, first) } else { (first, second) };
            if let Ok(contrast) = Contrast::difference(second, first) {
                difference = Some(Summary::new(&contrast, level)?);
            }
            if let Ok(contrast) = Contrast::ratio(second, first) {
                ratio = Some(Summary::new(&contrast, level)?);
            }
        }
        let effect = |(index, group): (usize, &&dyn Univariate)| {
            let control = control.filter(|control| *control != index);
            control.map(|control| Effect::new(*group, distributions[control], level)).transpose()
        };
        let effects: Vec<_> =
            distributions.par_iter().enumerate().map(effect).collect::<Result<_, _>>()?;
        let describe = |((group, standing), effect): ((&'a (String, Inference), Standing), _)| {
            let (distribution, posterior) = (of(group), &group.1.posterior);
            Ok(Group {
                name: &group.0,
                standing,
                summary: Summary::new(distribution, level)?,
                effect,
                posterior,
                distribution,
            })
        };
        Ok(Self {
            prior: &groups[0].1.prior,
            parameter: &groups[0].1.parameters[parameter].name,
            control: control.map(|control| groups[control].0.as_str()),
            groups: groups
                .iter()
                .zip(standings(&distributions)?)
                .zip(effects)
                .map(describe)
                .collect::<Result<_>>()?,
            difference,
            ratio,
            level,
            title,
        })
    }

    pub(super) fn report(&self) -> Report {
        let mut report = Report::new(&self.title);
        report.line(format!("Prior: {} in each group", self.prior.text));
        let (median, central) =
            (format!("{}: median", self.parameter), format!("{} central", percent(self.level)));
        let mut table = Table::new(["group", &median, &central, "P(largest)", "expected loss"]);
        for Group { name, standing, summary, .. } in &self.groups {
            let [low, high] = summary.central;
            table.row([
                (*name).to_owned(),
                number_within(summary.median, high - low),
                interval(low, high),
                probability(standing.probability_best),
                number(standing.expected_loss.unwrap_or(f64::NAN)),
            ]);
        }
        report.table(&table);
        if let Some(control) = self.control {
            report.captioned(format!("Against {control}:"), &self.effect_table());
        } else if self.difference.is_some() {
            let label = |sign| format!("{} {sign} {}", self.groups[1].name, self.groups[0].name);
            let contrasts = [("−", &self.difference), ("/", &self.ratio)];
            let rows = contrasts
                .into_iter()
                .filter_map(|(sign, summary)| Some((label(sign), summary.as_ref()?)));
            report.table(&summary_table("", self.level, rows));
        }
        report
    }

    fn effect_table(&self) -> Table {
        let central = format!("{} central", percent(self.level));
        let mut table = Table::new([
            "group",
            "P(above)",
            "difference: median",
            &central,
            "lift: median",
            &central,
        ]);
        for (name, effect) in
            self.groups.iter().filter_map(|group| Some((group.name, group.effect.as_ref()?)))
        {
            let difference = effect.difference.as_ref().map(
                |Summary { median, central: [low, high], .. }| {
                    [number_within(*median, high - low), interval(*low, *high)]
                },
            );
            let lift =
                effect.lift.as_ref().map(|Summary { median, central: [low, high], .. }| {
                    let decimals =
                        (1.0 - (100.0 * (high - low)).log10()).ceil().clamp(1.0, 10.0) as usize;
                    let [median, low, high] =
                        [median, low, high].map(|lift| format!("{:+.decimals$}%", 100.0 * lift));
                    [median, format!("[{low}, {high}]")]
                });
            let cells = [difference, lift]
                .into_iter()
                .flat_map(|pair| pair.unwrap_or(["-", "-"].map(String::from)));
            table.row(
                [name.to_owned(), probability(effect.probability_above_control)]
                    .into_iter()
                    .chain(cells),
            );
        }
        table
    }

    pub(super) fn figure(&self) -> Figure {
        let title = format!("{}; prior {}", self.title, self.prior.text);
        if self.groups.len() <= MOST_DENSITIES {
            let density = |(index, group): (usize, &Group)| {
                density_mark(group.distribution, span(group.distribution))
                    .color(Color::Series(index))
                    .label(group.name)
            };
            return Figure::new(
                title,
                [Panel::new(self.parameter, "density")
                    .marks(self.groups.iter().enumerate().map(density))],
            );
        }
        let placed =
            || self.groups.iter().enumerate().map(|(index, group)| (-(index as f64), group));
        let panel = Panel::new(self.parameter, "group")
            .mark(Mark::intervals(
                placed().map(|(y, group)| (y, group.summary.central[0], group.summary.central[1])),
            ))
            .mark(Mark::points(placed().map(|(y, group)| (group.summary.median, y))))
            .y_ticks(placed().map(|(y, group)| (y, group.name.to_owned())));
        Figure::new(title, [panel.height(2.0)])
    }
}
