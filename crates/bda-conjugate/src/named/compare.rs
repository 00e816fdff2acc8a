//! Which group is best, and what choosing each would cost.

use bda_core::report::{
    Report, Table, fixed, interval, listed, number, number_within, percent, probability, quoted,
    summary_table,
};
use bda_core::{Summary, Univariate};
use rayon::prelude::*;
use serde::Serialize;

use super::variability::allowances;
use super::{Belief, FamilyName, Inference, Options, Sample, usage, within};
use crate::comparison::{Contrast, Effect, MOST_GROUPS, Standing, standings};
use crate::{Error, Overdispersion, Result};

/// How groups stand. It serialises as `bda compare --json` prints it.
#[derive(Debug, Clone, Serialize)]
pub struct Comparison<'a> {
    /// The prior in each group.
    pub prior: &'a Belief,
    /// The parameter that is compared.
    pub parameter: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    control: Option<&'a str>,
    /// The groups, in the order given.
    pub groups: Vec<Group<'a>>,
    /// Of two groups: the second less the first, or the other less the control.
    #[serde(skip_serializing_if = "Option::is_none")]
    difference: Option<Summary>,
    /// Of two groups whose parameter is positive: their ratio, the same way round, unless either is
    /// too near 0 for floats.
    #[serde(skip_serializing_if = "Option::is_none")]
    ratio: Option<Summary>,
    level: f64,
}

/// One group in a [`Comparison`].
#[derive(Debug, Clone, Serialize)]
pub struct Group<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its probability of being the largest, and the loss from choosing it.
    #[serde(flatten)]
    pub standing: Standing,
    /// The summary of its parameter.
    #[serde(flatten)]
    pub summary: Summary,
    /// How it differs from the control.
    #[serde(flatten)]
    pub effect: Option<Effect>,
    posterior: &'a Belief,
    /// How many of its rows are worth one, if they vary more than the family allows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variance_ratio: Option<f64>,
    /// The distribution of its parameter.
    #[serde(skip)]
    pub distribution: &'a dyn Univariate,
}

impl<'a> Comparison<'a> {
    /// Compares a `parameter`, or the first, of the `groups` from [`update_each`].
    ///
    /// # Errors
    /// If there is no such parameter or `control` group.
    pub fn new(
        groups: &'a [(String, Inference)],
        parameter: Option<&str>,
        control: Option<&str>,
        level: f64,
    ) -> Result<Self> {
        ensure!(!groups.is_empty(), "there are no groups to compare");
        let names: Vec<_> = groups.iter().map(|(name, _)| name).collect();
        let place = |control: &str| {
            let missing =
                || usage(format!("there is no group {} among {}", quoted(control), listed(&names)));
            names.iter().position(|name| *name == control).ok_or_else(missing)
        };
        let (control, parameter) = (control.map(place).transpose()?, groups[0].1.find(parameter)?);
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
            let distribution = of(group);
            let tempering = group.1.parameters[parameter].tempering.as_ref();
            Ok(Group {
                name: &group.0,
                standing,
                summary: Summary::new(distribution, level)?,
                effect,
                posterior: tempering.map_or(&group.1.posterior, |(_, posterior)| posterior),
                variance_ratio: tempering.map(|(ratio, _)| *ratio),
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
        })
    }

    /// The report, under this `title`.
    pub fn report(&self, title: &str) -> Report {
        let mut report = Report::new(title);
        report.line(format!("Prior: {} in each group", self.prior.text));
        let ratios = self.groups.iter().filter_map(|group| group.variance_ratio);
        if let Some((least, most)) = ratios.clone().reduce(f64::min).zip(ratios.reduce(f64::max)) {
            let mut ends = vec![fixed(least, 1), fixed(most, 1)];
            ends.dedup();
            report.line(format!(
                "The rows vary more than the family allows, so every {} of them count as one",
                ends.join(" to ")
            ));
        }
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
}

/// The rows of each group, where `of` is each row's place among the `names`, or NaN.
///
/// # Errors
/// If there are too many groups, or an observed row has none. That fault is put in `column`.
pub fn groups(
    sample: &Sample,
    of: &[f64],
    names: &[String],
    column: usize,
) -> Result<Vec<(String, Sample<'static>)>> {
    require_few(names.len().max(names.len() * sample.symbols.len() / 100))?;
    let mut members = vec![Vec::new(); names.len()];
    for (row, (&group, value)) in of.iter().zip(sample.rows().column(0)).enumerate() {
        match members.get_mut(group as usize).filter(|_| !group.is_nan()) {
            Some(members) => members.push(row),
            None if value.is_nan() => {}
            None => {
                return Err(Error::Cell { row, column, expected: "the name of a group".into() });
            }
        }
    }
    Ok(names.iter().cloned().zip(members.iter().map(|rows| sample.select(rows))).collect())
}

/// Updates the same prior with each group's rows. If those vary more than the family allows, they
/// count for less, so that each parameter's uncertainty is the one that they show.
///
/// # Errors
/// As [`Inference::new`], if there are too few groups or too many, or if counts vary too much for
/// a Poisson.
#[doc(hidden)]
pub fn update_each(
    options: &Options,
    groups: &[(String, Sample)],
) -> Result<Vec<(String, Inference)>> {
    ensure!(
        groups.len() >= 2,
        "a comparison needs two groups or more, but there is {}",
        groups.len()
    );
    require_few(groups.len())?;
    if groups[0].1.family == FamilyName::Poisson {
        let rows: Vec<_> = groups.iter().map(|(_, sample)| sample.rows()).collect();
        Overdispersion::within_groups(&rows).require_poisson()?;
    }
    let update = |(name, sample): &(String, Sample)| {
        Ok((
            name.clone(),
            Inference::new(options, sample).map_err(within(format!("group {}", quoted(name))))?,
        ))
    };
    let mut updated: Vec<_> = groups.iter().map(update).collect::<Result<_>>()?;
    let parameters = updated.iter().map(|(_, each)| each.parameters.len()).min().unwrap_or(0);
    for place in 0..parameters {
        let pairs =
            groups.iter().zip(&updated).map(|((_, sample), (_, inference))| (sample, inference));
        let allowances = allowances(options, &pairs.collect::<Vec<_>>(), place);
        for (((name, sample), (_, inference)), allowance) in
            groups.iter().zip(&mut updated).zip(allowances)
        {
            let tempered = inference.temper(place, sample, allowance);
            tempered.map_err(within(format!("group {}", quoted(name))))?;
        }
    }
    Ok(updated)
}

fn require_few(groups: usize) -> Result<()> {
    ensure!(
        groups <= MOST_GROUPS,
        "there are too many groups: the limit is {MOST_GROUPS}, and lower with over 100 symbols"
    );
    Ok(())
}
